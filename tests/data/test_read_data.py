import pickle

import numpy as np
import pytest

import robustnlp as rn


@pytest.mark.parametrize(
    ("content", "keywords", "expected"),
    [
        ('sentence\tlabel\n"so good\t1\nnull\t0\n', {}, (['"so good', "null"], ["1", "0"])),
        ("text,label\nfine,1\nbad,0\n", {"labels": False}, (["fine", "bad"], None)),
        ("text\nfine\nbad\n", {"header": True}, (["fine", "bad"], None)),
        ("a,b,c\nx,y,1\n", {"text_column": ["b", 1], "label_column": "c"}, ([("y", "x")], ["1"])),
        ("text,label\n", {"separator": "none", "header": False}, (["text,label"], None)),
        ('text\tlabel\n"fine"\t1\n', {"quoting": "none"}, (['"fine"'], ["1"])),
        ("text,label\nплохо,0\n", {"charset": "cp1251"}, (["плохо"], ["0"])),
    ],
)
def test_keywords_do_what_the_flags_do(tmp_path, content, keywords, expected):
    (tmp_path / "data").write_bytes(content.encode("cp1251"))
    assert rn.read_data(tmp_path / "data", **keywords) == expected


def test_labels_can_come_from_another_file(tmp_path):
    (tmp_path / "texts.txt").write_text("a fine day\na bad day\n")
    (tmp_path / "labels.txt").write_text("1\n0\n")
    assert rn.read_data(tmp_path / "texts.txt", labels_file=tmp_path / "labels.txt")[1] == ["1", "0"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"quoting": True}, "quoting must be"),
        ({"header": 0}, "header must be"),
        ({"separator": "::"}, "not a separator"),
        ({"labels": "label"}, "label_column"),
        ({"text_column": "body"}, "body"),
        ({"text_column": 0}, "column"),
        ({"text_column": 1.0}, "text_column takes"),
        ({"text_column": {"text", "label"}}, "text_column must be a list"),
        ({"label_column": [None]}, "label_column takes"),
        ({"separator": 9}, "separator is 9"),
        ({"charset": 5}, "charset is 5"),
    ],
)
def test_a_bad_keyword_is_named(tmp_path, keywords, message):
    (tmp_path / "data.csv").write_text("text,label\nfine,1\n")
    with pytest.raises(ValueError, match=message):
        rn.read_data(tmp_path / "data.csv", **keywords)


def test_the_demo_reviews_are_balanced():
    texts, labels = rn.demo_reviews()
    assert (len(set(texts)), labels.count("positive"), labels.count("negative")) == (36, 18, 18)


def test_numpy_can_number_the_columns(tmp_path):
    (tmp_path / "data.csv").write_text("text,label\ngood,1\n")
    assert rn.read_data(tmp_path / "data.csv", text_column=np.int64(1), label_column=np.array([2])) == (["good"], ["1"])


def test_a_pickle_that_names_the_released_module_opens():
    assert pickle.loads(b"crobustnlp.data._read\nread_data\n.") is rn.read_data
