"""The experiments in benchmarks/papers: that they run, that they resume, and that the docs show their results."""

import ast
import dataclasses
import functools
import json
import sys

import pytest

from benchmarks.papers import (
    jones2020,
    jones2020_plan,
    jones2020_report,
    pages,
    runner,
    zhu2023,
    zhu2023_plan,
    zhu2023_report,
)
from tests.small_transformers import small_model, small_tokenizer

pytestmark = pytest.mark.usefixtures("own_logging")

PAPERS = {
    "jones2020": (jones2020, jones2020_plan, jones2020_report),
    "zhu2023": (zhu2023, zhu2023_plan, zhu2023_report),
}
DEBERTA_V3 = {
    "relative_attention": True,
    "position_biased_input": False,
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 8,
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
    "type_vocab_size": 0,
    "pooler_hidden_size": 16,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Data, and random models with no head for a number of classes."""
    import transformers

    folder = tmp_path_factory.mktemp("papers")
    for name, architecture, options in (("bert", "bert", {}), ("deberta", "deberta-v2", DEBERTA_V3)):
        small_model(architecture, kind=transformers.AutoModel, **options).save_pretrained(folder / name)
        small_tokenizer().save_pretrained(folder / name)
    for task, columns, classes in (("sst2", 1, 2), ("agnews", 1, 4), ("mnli", 2, 3)):
        (folder / task).mkdir()
        for part, word in (("train", "about"), ("dev", "aunt"), ("test", "abet")):
            rows = [[f"{word} at {'a' * row}"] * columns + [str(row % classes)] for row in range(1, 21)]
            lines = ["\t".join(row) for row in (["text"] * columns + ["label"], *rows)]
            (folder / task / f"{part}.tsv").write_text("\n".join(lines) + "\n")
    (folder / "synonyms").mkdir()
    (folder / "synonyms" / "counterfitted_neighbors.tsv").write_text("word\tneighbors\nabet\taid help\naunt\tuncle\n")
    return folder


@pytest.mark.parametrize("defence", ["plain", "augmentation", "scrnn", "agglomerative", "permutation", "ours"])
def test_the_paper_profile_of_jones_runs(folder, defence):
    profile = jones2020_plan.PROFILES["paper"].trial()
    profile = dataclasses.replace(profile, model=str(folder / "bert"), lexicon_size=300, max_length=32)
    result = jones2020.measures(dataclasses.replace(profile, certified_rows=6, attacked_rows=6), folder)[
        f"{defence}_mnli_seed0"
    ]()
    assert result["training_rows"] == 20
    assert result.get("certified", 0) <= result["attack"]["accuracy"] <= result["clean"] == result["attack"]["clean"]
    assert ("certified" in result) == (defence not in ("plain", "augmentation", "scrnn"))


@pytest.mark.parametrize("method", ["freelb", "tavat", "infobert"])
def test_the_paper_profile_of_zhu_runs_on_deberta_v3(folder, method):
    profile = zhu2023_plan.PROFILES["paper"].trial()
    profile = dataclasses.replace(profile, models={name: str(folder / name) for name in profile.models})
    result = zhu2023.measures(profile, folder)[f"agnews_deberta_{method}_epochs1_passes10_flood0.1_seed0"]()
    assert result["training_rows"] == 18
    assert result["held_out_robust_loss"][0] > result["held_out_clean_loss"][0]
    assert result["textfooler"]["rows"] == 1


@dataclasses.dataclass
class Settings:
    size: int


def test_runs_resume_and_a_failure_loses_nothing(tmp_path, monkeypatch):
    asked = []

    def measure(name):
        asked.append(name)
        if asked == ["first"]:
            raise MemoryError
        return {"value": 1 / 3}

    def command(size=1):
        runner.main(
            "paper",
            "",
            {"cpu": Settings(size)},
            lambda *_: {name: functools.partial(measure, name) for name in ("first", "second")},
            lambda results, _: {"values": pages.table(["run"], [[name] for name in results])},
        )

    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), "--results", str(tmp_path)])
    with pytest.raises(SystemExit, match="1 of 2 runs failed"):
        command()
    command()
    assert asked == ["first", "second", "first"]
    assert json.loads((tmp_path / "first.json").read_text())["value"] == 0.33333
    assert "| first |\n| second |" in (tmp_path / "report.md").read_text()
    with pytest.raises(SystemExit, match="other settings"):
        command(size=2)


def test_intervals_match_the_textbook():
    assert pages.sampling_error([0.5], [96]) == pytest.approx(1.96 * 0.05, abs=1e-4)
    assert pages.sampling_error([0.5] * 4, [96] * 4) == pytest.approx(1.96 * 0.025, abs=1e-4)
    assert pages.paired_error([[1, -1] * 50]) == pytest.approx(1.96 / 99**0.5, abs=1e-4)
    assert pages.over_seeds([0.1, 0.2, 0.3], as_percent=True) == "20.0 ± 10.0"


@pytest.mark.parametrize("paper", PAPERS)
def test_the_docs_show_the_stored_results(paper, tmp_path):
    command, plan, report = PAPERS[paper]
    results, profile = runner.stored(runner.documented_results(paper)), plan.PROFILES["cpu"]
    assert results.keys() <= command.measures(profile, tmp_path).keys()
    assert all(result["profile"] == runner.settings_of(profile) for result in results.values())
    page = (runner.ROOT / "docs" / f"{paper}.md").read_text(encoding="utf-8")
    assert pages.filled(page, report.blocks(results, profile), paper) == page


def test_only_public_names_are_used():
    for path in (runner.ROOT / "benchmarks" / "papers").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute):
                assert node.attr.startswith("__") or not node.attr.startswith("_"), path
            elif isinstance(node, ast.ImportFrom):
                assert not node.module.startswith("robustnlp."), path
