import copy
import json
import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robustnlp as rn

# Every later version must still read this file.
FORMAT_1 = Path(__file__).with_name("format_1.json")
SAVED = json.loads(FORMAT_1.read_text())


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "result.json"

    def loaded(content):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return rn.CertificationResult.load(path)

    return loaded


def test_a_result_loads_whole(real, tmp_path):
    real.save(tmp_path / "result.json")
    assert rn.CertificationResult.load(tmp_path / "result.json") == real
    assert os.listdir(tmp_path) == ["result.json"]


def test_the_keys_are_the_public_attributes(mixed):
    attributes = {name for name in dir(mixed) if name[0] != "_" and not callable(getattr(mixed, name))}
    assert set(mixed.to_dict()) == attributes


def test_the_first_format_still_loads():
    result = rn.CertificationResult.load(FORMAT_1)
    assert [example.verdict for example in result.examples] == ["certified", "broken", "misclassified", "unknown"]
    assert result.examples[1].counterexample == ("un café", "a godo film")
    assert result.to_dict()["examples"] == SAVED["examples"]
    assert SAVED.keys() <= result.to_dict().keys()


def test_figures_come_from_the_examples(load):
    assert load(SAVED | {"certified_accuracy": 1.0}).certified_accuracy == 0.25


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b"\xff\x00\x80", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (FORMAT_1.read_bytes()[:-40], "damaged"),
        ([], "not a saved certification"),
        (SAVED | {"kind": "attack"}, "not a saved certification"),
        (SAVED | {"format_version": 2}, "newer.*upgrade"),
        (SAVED | {"format_version": "1"}, "format_version"),
        (SAVED | {"examples": []}, "no examples"),
        (SAVED | {"examples": SAVED["examples"][:1]}, "counts"),
        (SAVED | {"budget": -1}, "budget"),
        (SAVED | {"protect": ["spam"]}, "protect"),
        ({name: value for name, value in SAVED.items() if name != "surface"}, "surface is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_its_fault(load, content, message):
    with pytest.raises(ValueError, match=rf"result\.json.*{message}"):
        load(content)


@pytest.mark.parametrize(
    "change",
    [
        {"verdict": "fine"},
        {"verdict": "certified"},
        {"label": 0},
        {"label": None},
        {"counterexample_prediction": 2},
        {"counterexample": None},
        {"counterexample": "no pair"},
        {"text": ["a", "b", "c"]},
        {"certified_budget": 10**12},
        {"log10_encodings": float("nan")},
        {"attacked": 1},
    ],
)
def test_a_damaged_example_is_named(load, change):
    data = copy.deepcopy(SAVED)
    data["examples"][1] |= change
    with pytest.raises(ValueError, match=r"damaged: examples\[1\]"):
        load(data)


@settings(max_examples=200)
@given(
    st.data(), st.sampled_from([None, True, -1, 0, 2, 10**400, 0.5, 1e308, "", "\udc80", [], [0, 1], ["a", "b"], {}])
)
def test_whatever_loads_can_be_shown(load, data, value):
    saved = copy.deepcopy(SAVED)
    place = data.draw(st.sampled_from([saved, *saved["examples"]]))
    place[data.draw(st.sampled_from(sorted(place)))] = value
    try:
        result = load(saved)
    except ValueError:
        return
    assert b"Certified accuracy" in str(result).encode()
    assert b"Certified accuracy" in result._repr_html_().encode()
    assert load(result.to_dict()) == result


@pytest.mark.parametrize("method", ["save", "save_html"])
def test_a_failed_write_leaves_the_old_file(mixed, tmp_path, monkeypatch, method):
    def full(_):
        raise OSError("no space")

    (tmp_path / "result").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        getattr(mixed, method)(tmp_path / "result")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_json_is_not_saved_as_a_page(mixed, tmp_path):
    with pytest.raises(ValueError, match="save_html"):
        mixed.save(tmp_path / "report.HTML")
