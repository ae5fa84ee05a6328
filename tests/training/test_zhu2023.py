"""The experiments of docs/zhu2023.md: that they run and resume, and that the page shows their results."""

import dataclasses

import pytest
import transformers

from benchmarks import zhu2023
from benchmarks.support import paper_training, running, zhu2023_report
from tests.small_transformers import small_model, small_tokenizer
from tests.training.support import CONFIGURATIONS

pytestmark = pytest.mark.usefixtures("own_logging")


@pytest.fixture
def measure(tmp_path, monkeypatch):
    """The paper's profile for DeBERTa, on a tiny random one and 20 rows."""
    kind, options = CONFIGURATIONS["deberta-v3"]
    small_model(kind, kind=transformers.AutoModel, **options).save_pretrained(tmp_path / "model")
    small_tokenizer().save_pretrained(tmp_path / "model")
    for folder in ("agnews", "synonyms"):
        (tmp_path / folder).mkdir()
    for part, word in (("train", "about"), ("test", "abet")):
        rows = "".join(f"{word} at {'a' * row}\t{row % 4}\n" for row in range(1, 21))
        (tmp_path / "agnews" / f"{part}.tsv").write_text(f"text\tlabel\n{rows}")
    zhu2023.synonyms(tmp_path).write_text("word\tneighbors\nabet\taid help\n")
    trial = zhu2023.Run(model=str(tmp_path / "model"), epochs=2, passes=2, watched=(2, 2), attacked=1)
    monkeypatch.setitem(zhu2023.PROFILES, "paper-deberta", trial)
    monkeypatch.setattr(zhu2023, "ATTACK_PASSES", (2,))
    monkeypatch.setattr(running, "MODELS", tmp_path)
    return lambda method: zhu2023.measure(f"paper-deberta_agnews_{method}_flood0.1_seed0", tmp_path)


@pytest.mark.parametrize("method", ["tavat", "infobert"])
def test_a_run_that_is_interrupted_resumes_to_the_same_result(measure, monkeypatch, method):
    def first_epoch_only(*arguments):
        monkeypatch.setattr(paper_training, "shuffled_groups", lambda *_: 1 / 0)
        return groups(*arguments)

    expected, groups = measure(method), paper_training.shuffled_groups
    assert expected["held_out_robust_loss"][0] > expected["held_out_clean_loss"][0]
    assert expected["textfooler"]["rows"] == 1
    monkeypatch.setattr(paper_training, "shuffled_groups", first_epoch_only)
    with pytest.raises(ZeroDivisionError):
        measure(method)
    monkeypatch.setattr(paper_training, "shuffled_groups", first_epoch_only)
    assert measure(method) == expected


def test_a_rows_name_is_its_settings():
    changes = {"task": "agnews", "flood": 0.2, "reverses": False, "weight_decay": 10, "seed": 2}
    expected = dataclasses.replace(zhu2023.PROFILES["minilm3"], **changes)
    assert zhu2023.run_named("minilm3_agnews_freelb_flood0.2_unreversed_decay10_seed2") == expected


def test_the_page_shows_the_results():
    page = (running.ROOT / "docs" / "zhu2023.md").read_text(encoding="utf-8")
    assert [table in page for table in zhu2023_report.tables(running.results_of("zhu2023"))] == [True] * 4
