import argparse

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robustnlp.cli._data_options import add_data_arguments, load_dataset
from robustnlp.data._dataset import read_dataset
from robustnlp.data._labels import match_label_sets
from robustnlp.data._layout import Layout


def flags(*argv):
    parser = argparse.ArgumentParser()
    add_data_arguments(parser)
    return parser.parse_args(map(str, argv))


@pytest.mark.parametrize("names", ["sentence1,sentence2", "Premise,Hypothesis", "question,sentence", "text_a,text_b"])
def test_pairs_are_found_by_name(read, names):
    assert read("a.csv", f"id,{names},label\n7,a b,c d,1\n") == [(("a b", "c d"), "1")]


def test_flags_take_names_and_numbers(read):
    content = "left,right,stars,label\na b,c d,5,x\n"
    assert read("a.csv", content, text_columns=("RIGHT", "1"), label_columns=("3",)) == [(("c d", "a b"), "5")]


def test_the_plainest_name_wins(read):
    assert read("a.csv", "comment,text,label_text,label\nseen it,a b,good,1\n") == [("a b", "1")]


def test_unknown_names_are_a_header_if_the_rows_differ_from_them(read):
    content = "v1,v2\nham,see you soon\nspam,win a prize\nham,on my way\n"
    with pytest.warns(UserWarning, match="line 1 ..v1, v2.. for a header; give --no-header"):
        assert read("a.csv", content)[0] == ("see you soon", "ham")
    assert read("a.csv", content, header=True)[0] == ("see you soon", "ham")
    assert read("a.csv", content, header=False)[0] == ("v2", "v1")


@pytest.mark.parametrize(("text", "label"), [("Hi", "question"), ("Hi", "y"), ("Hi", "ham"), ("Message", "ham")])
def test_a_short_first_row_is_not_lost(read, text, label):
    rows = [(text, label), ("see you soon", "other"), ("where are you", label), ("on my way", "other")]
    assert read("a.tsv", "".join(f"{a}\t{b}\n" for a, b in rows)) == rows


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        ("title,body,review,label\na b,c d,e f,1\n", {}, "which of 'body', 'review' holds the texts; give --text-col"),
        ("comment,story,label\n,a b c,1\nok,d e f,0\n", {}, "which of 'comment', 'story'"),
        ("text,label,Label\na b,1,0\n", {}, "which of 'label', 'Label' holds the labels; give --label-column"),
        ("text,toxic,rude\na,1,0\nb,0,0\nc,1,1\n", {}, "--label-column toxic rude"),
        ("id,date,label\n1,2024-01-03,1\n2,2024-01-04,0\n", {}, "holds the texts"),
        ("id,text\n1,a b\n2,c d\n", {}, "no label column.*--labels-file"),
        ("good,bad\nnice one,poor one\n", {}, "--header or --no-header"),
        ("text,label\na,1\n", {"text_columns": ("txt",)}, "no column 'txt'.*'text', 'label'"),
        ("text,label\na,1\n", {"text_columns": ("0",)}, "no column '0'.*from 1"),
        ("text,label\na,1\n", {"text_columns": ("1", "text")}, "twice"),
        ("text,label\na,1\n", {"text_columns": ("1", "2", "3")}, "two for pairs"),
        ("text,label\na,1\n", {"label_columns": ("text",)}, "both text and label"),
        ("text,a,b\nx,1,0.4\n", {"label_columns": ("a", "b")}, "line 2, has '0.4' in 'b'"),
    ],
)
def test_ambiguity_names_the_flag(read, content, layout, message):
    with pytest.raises(ValueError, match=message):
        read("a.csv", content, **layout)


def test_optional_labels(read):
    assert read("a.csv", "text,lang\na,en\nb,en\n", "optional") == ["a", "b"]
    with pytest.warns(UserWarning, match=r"took 'kind of' for the labels.*--no-labels"):
        assert read("a.csv", "kind of,text\n" + "ham,a\nspam,b\n" * 9, "optional")[1] == ("b", "spam")
    with pytest.raises(ValueError, match=r"--label-column toxic rude .*--no-labels"):
        read("a.csv", "text,toxic,rude\n" + "a,0,1\nb,1,0\n" * 9, "optional")
    assert read("a.csv", "text,label\na,\nb,\n", "optional") == ["a", "b"]
    assert read("a.csv", "text,label\na,1\n", "optional") == [("a", "1")]


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("a.csv", "text,rude,toxic\na,1,TRUE\nb,0,0\nc,1.0,0\n", ("rude", "toxic")),
        ("a.csv", "a b c d,1,1\nb c d,0,0\nc d e,0,1\n", ("2", "3")),
        ("a.json", '{"text":"a","labels":[1,1]} {"text":"b","labels":[0,0]} {"text":"c","labels":[0,1]}', ()),
        ("a.parquet", [["rude", "toxic"], [], ["rude"]], ()),
    ],
)
def test_label_sets_arrive_from_files(write, tmp_path, name, content, columns):
    if name == "a.parquet":
        pq.write_table(pa.table({"text": ["a", "b", "c"], "labels": content}), tmp_path / name)
    else:
        write(name, content)
    dataset = read_dataset(tmp_path / name, Layout(label_columns=columns))
    assert dataset.multi_label
    assert match_label_sets(dataset.labels, ["toxic", "rude"]).tolist() == [[1, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize("labels", ["y\nn\ny\n", "y\r\nn\r\ny\r\n\r\n", "y\n\nn\n\ny", "id,label\n1,y\n2,n\n3,y\n"])
def test_labels_file(read, write, labels):
    rows = read("texts.txt", "a, b\nc\nd\n", labels_file=write("labels.txt", labels))
    assert rows == [("a, b", "y"), ("c", "n"), ("d", "y")]


def test_empty_lines_never_shift_the_labels(read, write):
    with pytest.warns(UserWarning, match="empty (text|label)"):
        rows = read("texts.txt", "a\n\nc\nd\ne\n", labels_file=write("labels.txt", "1\n2\n3\n\n5\n"))
    assert rows == [("a", "1"), ("", "2"), ("c", "3"), ("d", ""), ("e", "5")]
    with pytest.raises(ValueError, match=r"has 3 texts and .* has 2 labels"):
        read("texts.txt", "a\nb\nc\n", labels_file=write("labels.txt", "1\n2\n"))


def test_ids_of_a_labels_file_must_agree(read, write):
    content = "id,text\n1,a\n2,b\n"
    assert read("a.csv", content, labels_file=write("b.csv", "ID,label\n1,x\n2,y\n")) == [("a", "x"), ("b", "y")]
    with pytest.raises(ValueError, match=r"line 2, has the id '2' where .* has '1'; sort"):
        read("a.csv", content, labels_file=write("b.csv", "ID,label\n2,y\n1,x\n"))


def test_a_survey_has_questions_for_a_header(read):
    with pytest.warns(UserWarning, match="for a header"):
        rows = read("a.csv", "What did you think of it?,How many stars would you give?\nvery good,5\nnot for me,1\n")
    assert rows == [("very good", "5"), ("not for me", "1")]


def test_the_choice_is_printed_in_one_line(write, capsys):
    path = write("a.csv", "id;Tweet;Class\n1;a b;x\n;;\n")
    load_dataset(path, flags())
    expected = "(semicolon-separated, utf-8): 1 row; text from 'Tweet', labels from 'Class'; skipped 1 empty"
    assert capsys.readouterr() == ("", f"robustnlp: {path} {expected}\n")


def test_a_second_file_has_its_own_labels(write):
    arguments = flags("--labels-file", write("train_labels.txt", "0\n1\n"))
    texts = write("texts.txt", "a b\nc d\n")
    assert load_dataset(texts, arguments).labels == ["0", "1"]
    assert load_dataset(texts, arguments, labels_file=write("dev_labels.txt", "1\n1\n")).labels == ["1", "1"]
    assert load_dataset(write("a.csv", "text,label\na,7\n"), arguments, labels_file=None).labels == ["7"]


def test_a_corpus_need_not_fit_the_flags(write):
    arguments = flags("--text-column", "body", "--label-column", "stars", "--separator", ",")
    assert load_dataset(write("a.csv", "text,body\na,b\n"), arguments, "ignore").texts == ["b"]
    assert load_dataset(write("a.txt", "well, no\nyes it is\n"), arguments, "ignore").texts == ["well, no", "yes it is"]
    assert load_dataset(write("a.tsv", "sentence\tlabel\na b\t1\n"), arguments, "ignore").texts == ["a b"]
