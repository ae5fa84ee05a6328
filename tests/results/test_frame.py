import ast
import subprocess
import sys
from pathlib import Path

import pytest

import robustnlp.results


def test_a_row_for_each_example(real):
    frame = real.to_pandas()
    assert frame["verdict"].tolist() == [example.verdict for example in real.examples]
    assert frame["words_changed"].dtype == "Int64"


def test_classes_are_named_and_gaps_are_missing_values(result, example):
    frame = result("broken", example("misclassified", text="NA", prediction=-1)).to_pandas()
    columns = ["text", "label", "prediction", "counterexample", "counterexample_prediction", "words_changed"]
    assert frame.loc[0, columns].tolist() == ["a good film", "good", "good", "a godo film", "bad", 1]
    assert frame.loc[1, columns].isna().tolist() == [False, False, True, True, True, True]
    assert "text_pair" not in frame


def test_pairs_and_label_sets(result, example):
    labels = {"label": (1, 1), "prediction": (1, 1), "counterexample_prediction": (0, 0)}
    row = result(example("broken", text=("a", "good"), counterexample=("a", "god"), **labels)).to_pandas().loc[0]
    assert row[["text", "text_pair", "counterexample", "counterexample_pair"]].tolist() == ["a", "good", "a", "god"]
    assert (row["label"], row["counterexample_prediction"]) == (("bad", "good"), ())


def test_without_pandas_the_error_says_what_to_install(mixed, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        mixed.to_pandas()


def test_the_other_views_load_no_large_library():
    code = (
        "import sys, robustnlp; result = robustnlp.CertificationResult.load(sys.argv[1]);"
        "repr(result), result._repr_html_(); print({'pandas', 'matplotlib', 'torch'} & set(sys.modules))"
    )
    saved = Path(__file__).with_name("format_1.json")
    assert subprocess.check_output([sys.executable, "-c", code, saved], cwd=saved.parents[2], text=True) == "set()\n"


def test_results_import_no_other_layer():
    imported = {
        node.module.split(".")[1]
        for path in Path(robustnlp.results.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("robustnlp.")
    }
    assert imported == {"results", "_core", "_files", "_texts"}
