"""The reproduction of Jones et al.: that it runs, and that the docs show its results."""

import functools

import pytest

import robustnlp as rn
from benchmarks import jones2020
from benchmarks.support import jones2020_report
from benchmarks.support.running import results_of
from tests.small_transformers import small_model, small_tokenizer

pytestmark = [pytest.mark.usefixtures("own_logging"), pytest.mark.filterwarnings("ignore::UserWarning")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Data, and a random model with no head."""
    import transformers

    folder = tmp_path_factory.mktemp("papers")
    small_model("bert", kind=transformers.AutoModel).save_pretrained(folder / "bert")
    small_tokenizer().save_pretrained(folder / "bert")
    (folder / "mnli").mkdir()
    for part, word, count in (("train", "about", 20), ("dev", "aunt", 4)):
        lines = [f"{word} at {'a' * row}\t{word}\t{row % 3}\n" for row in range(1, count + 1)]
        (folder / "mnli" / f"{part}.tsv").write_text("".join(["first\tsecond\tlabel\n", *lines]))
    return folder


@pytest.mark.parametrize("defence", ["plain", "augmentation", "scrnn", "agglomerative", "permutation", "ours"])
def test_each_defence_is_trained_attacked_and_certified(folder, defence, monkeypatch):
    monkeypatch.setattr(rn.Encoder, "build", functools.partial(rn.Encoder.build, size=300))
    monkeypatch.setattr(jones2020, "MAX_LENGTH", 32)
    result = jones2020.measure(defence, "mnli", 0, jones2020.Size(str(folder / "bert"), 1e-3), folder, attacks=True)
    assert result["training_rows"] == 20
    assert result.get("certified", 0) <= result["attack"]["accuracy"] <= result["clean"] == result["attack"]["clean"]
    assert ("certified" in result) == (defence not in ("plain", "augmentation", "scrnn"))


def test_the_paired_interval_matches_the_textbook():
    assert jones2020_report.paired_gain([[0, 1] * 50], [[1, 0] * 50]) == f"+0.0 ± {196 / 99**0.5:.1f}"
    assert jones2020_report.paired_gain([[0, 0], [1, 1]], [[1, 1], [1, 1]]) == "+50.0 ± 0.0"


def test_the_papers_encoder_is_still_the_one_that_was_measured():
    measured = results_of("jones2020")["agglomerative_sst2_seed0"]["encoder"]
    assert jones2020.encoder_for("agglomerative", []).fingerprint == measured


def test_the_page_shows_the_stored_results():
    page = jones2020_report.PAGE.read_text(encoding="utf-8")
    assert jones2020_report.filled(page, results_of("jones2020")) == page
    assert all(table in page for table in jones2020_report.tables(results_of("jones2020")).values())


def test_our_rows_join_the_tables_once_every_task_has_them():
    results = {name: run for name, run in results_of("jones2020").items() if "ours" not in name}
    ours = {name.replace("agglomerative", "ours"): run for name, run in results.items() if "agglomerative" in name}
    assert "| Gain | +0.0 ± 0.0 |" in jones2020_report.tables(results | ours)["comparison"]
    del ours["ours_rte_seed0"]
    assert "comparison" not in jones2020_report.tables(results | ours)
