"""What a release stored still opens and does the same, and its names and flags are still there."""

import json
import pickle
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

import robustnlp as rn
from tests.released import samples

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Each was changed on purpose, and CHANGELOG.md has its upgrade step.
CHANGED = {"rn.TextFooler synonym_model", "attack --synonym-model"}
# Without --synonyms, which those releases refused here, the method is still FreeLB.
CHOSEN_LATER = {"train --method": [None, None]}
ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


def recorded(archive, name):
    with tarfile.open(archive) as stored:
        return json.load(stored.extractfile(f"./{name}"))


OUTPUTS = {archive: recorded(archive, "outputs.json") for archive in ARCHIVES}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    found = {archive: tmp_path_factory.mktemp("released") for archive in ARCHIVES}
    for archive, folder in found.items():
        with tarfile.open(archive) as stored:
            stored.extractall(folder, filter="data")
        samples.add_weights(folder)
    return found


def assert_holds(now, then, where="output"):
    """A record may have gained fields or warnings, and a model may round otherwise on another processor."""
    if isinstance(then, dict):
        for key, value in then.items():
            kept = [warning for warning in now[key] if warning in value] if key == "warnings" else now[key]
            assert_holds(kept, value, f"{where}[{key!r}]")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{index}]")
    else:
        assert now == (pytest.approx(then, abs=1e-4) if isinstance(then, float) else then), where


@pytest.mark.parametrize(
    ("archive", "name"),
    [pytest.param(archive, name, id=f"{archive.name[:7]}-{name}") for archive in ARCHIVES for name in OUTPUTS[archive]],
)
def test_it_opens_and_gives_the_same_output(archive, name, folders, monkeypatch):
    monkeypatch.chdir(folders[archive])
    now, then = json.loads(json.dumps(samples.opened(Path())[name]())), OUTPUTS[archive][name]
    if name.startswith("surface-disguise"):
        # A surface with no encoder holds no table, so it draws its samples from today's look-alikes.
        assert all(map(pickle.loads(Path(name).read_bytes()).allows, samples.TEXTS, then[1]))
        now[1] = then[1]
    assert_holds(now, then)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name[:7])
def test_what_was_certified_against_disguises_still_is(archive, folders):
    encoders = [rn.Encoder.load(path) for path in folders[archive].glob("*disguise*.encoder")]
    assert encoders
    for encoder in encoders:
        classifier = rn.Classifier(lambda texts: [[0.0, 1.0]] * len(texts), encoder=encoder)
        result = rn.certify(classifier, ["a boat"], surface=replace(encoder.surface, surface=None), progress=False)
        assert result.certified_accuracy == 1
        assert any("older table" in warning for warning in result.warnings) or archive.name != "5a13cd1.tar.xz"


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name[:7])
def test_every_name_argument_and_flag_is_still_there(archive):
    then, now = recorded(archive, "interface.json"), samples.interface()
    for name, old in then["names"].items():
        new, old = now["names"][name], [parameter for parameter in old if f"{name} {parameter[0]}" not in CHANGED]
        by_position = [parameter for parameter in old if parameter[1] == "POSITIONAL_OR_KEYWORD"]
        assert new[: len(by_position)] == by_position, name
        assert all(parameter in new for parameter in old), name
        assert all(
            default is not None or kind.startswith("VAR") for n, kind, default in new if [n, kind, default] not in old
        ), name
    for flag, (*settings, was_required, choices) in then["flags"].items():
        if flag in CHANGED:
            continue
        assert now["flags"][flag][:-2] == CHOSEN_LATER.get(flag, settings), flag
        assert was_required or not now["flags"][flag][-2], flag
        assert set(choices) <= set(now["flags"][flag][-1]), flag
