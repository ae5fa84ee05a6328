import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robustnlp as rn
from robustnlp._texts import from_parts, parts_of
from robustnlp.cli._encode_command import encode_lines
from robustnlp.data._columns import text_columns
from robustnlp.data._formats import open_table
from robustnlp.data._layout import Layout
from robustnlp.data._table import Change


def shout(texts):
    return [text.upper() if isinstance(text, str) else tuple(shout(text)) for text in texts]


def rewritten(path, transform=shout, **layout):
    output = io.BytesIO()
    with open_table(path, Layout(**layout)) as table:
        columns = text_columns(table, layout.get("text_columns", ()))
        table.rewrite(Change(columns, lambda rows: map(parts_of, transform([*map(from_parts, rows)])), {}), output)
    return output.getvalue()


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.csv", 'My title\r\n\r\nid;text;x\r\n007;"<a ""b"";\r\né>";"é"\r\n;;\r\n"8";<c>;1,10'),
        ("a.csv", 'x, text\n"a, b",  "<c, é>"\nd, <e>\n'),
        ("a.tsv", 'sentence1\tx\tsentence2\n<"a>\t"x\t<b" é>\n'),
        ("a.txt", "<one, é>\r\n\r\n< two>"),
        ("a.jsonl", '{"n": 1.10, "o": {"text": "x"},"text" :"<a é>", "m": 1e400}\n\n{"text": null}\n{"text": 5}'),
        ("a.json", '[\n {\n  "text": "<a>",\n  "x": "é"\n },\n {"text": "<b>"}\n]\n'),
    ],
)
def test_only_the_texts_change(write, name, template, charset):
    parts = template.replace(">", "<").split("<")
    expected = "".join(part.upper() if index % 2 else part for index, part in enumerate(parts))
    assert rewritten(write(name, "".join(parts).encode(charset)), charset="cp1252") == expected.encode(charset)


CELLS = st.text('ab ,"\n\r\0')


@given(st.lists(st.tuples(st.just("x"), CELLS, CELLS), min_size=1), CELLS)
def test_any_new_text_is_quoted_as_it_needs(write, rows, addition):
    stream = io.StringIO()
    csv.writer(stream).writerows([("id", "text", "spare"), *rows])
    path = write("a.csv", stream.getvalue())
    # So many zero bytes in so short a file could be UTF-16.
    output = rewritten(path, lambda texts: [addition + text for text in texts], charset="utf-8")
    found = list(csv.reader(io.StringIO(output.decode(), newline="")))
    assert found[1:] == [[key, addition + text, spare] for key, text, spare in rows]


def test_a_text_that_the_file_cannot_hold_is_refused(write):
    with pytest.raises(ValueError, match="line 2: the new text has a separator"):
        rewritten(write("a.tsv", "text\tlabel\na\t1\n"), lambda texts: ["a\tb"])
    with pytest.raises(ValueError, match="has no 'ő'; save it as UTF-8"):
        rewritten(write("a.csv", b"text,label\ncaf\xe9,1\n"), lambda texts: ["ő"], charset="cp1252")


def test_parquet_keeps_its_schema(tmp_path):
    def make(texts):
        columns = {"at": pa.array([1, 2, None], pa.timestamp("ns")), "text": texts, "tags": [["a"], [], None]}
        return pa.table(columns, metadata={"origin": "test"})

    pq.write_table(make(pa.array(["a b", None, "c"], pa.large_string())), tmp_path / "a.parquet", row_group_size=2)
    found = pq.read_table(io.BytesIO(rewritten(tmp_path / "a.parquet")))
    assert found.equals(make(pa.array(["A B", None, "C"], pa.large_string())))
    assert found.schema.metadata == {b"origin": b"test"}


def test_lines_are_answered_as_they_arrive():
    output = io.BytesIO()
    arrivals = [b"one\r\n\ntw", b"o \xc3", b"\xa9\nend"]
    answered = []

    class Pipe:
        def read1(self, size):
            answered.append(output.getvalue())
            return arrivals.pop(0) if arrivals else b""

    encode_lines(Pipe(), shout, output)
    assert answered[1] == b"ONE\r\n\n"
    assert output.getvalue().decode() == "ONE\r\n\nTWO É\nEND"


def unhide(texts):
    return [text.replace("\u200b", "").replace("＝", "=") for text in texts]


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
@pytest.mark.parametrize(
    ("old", "new"),
    [("\u200b=2*3", "'=2*3"), ("＝A1", "'=A1"), ("\u200b @a", "' @a"), ("\u200b-3", "-3"), ("- so\u200b", "- so")],
)
def test_no_formula_is_written_that_was_not_there(write, name, separator, old, new):
    form = f"text{separator}label\n%s{separator}1\n"
    assert rewritten(write(name, form % old), unhide).decode() == form % new


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_a_text_that_becomes_empty_keeps_its_row(write, name):
    output = rewritten(write(name, "text\nso good\n\u200b\nso bad\n"), unhide)
    assert output == b'text\nso good\n""\nso bad\n'
    with pytest.warns(UserWarning, match="line 3, have an empty text"):
        assert rn.read_data(write(name, output))[0] == ["so good", "", "so bad"]


def test_the_tables_of_r_and_pandas_keep_their_shape(write):
    assert rewritten(write("a.txt", '"text" "y"\n"a" "b \\"c\\"" "d"\n')) == b'"text" "y"\n"a" "B \\"C\\"" "d"\n'
    output = rewritten(write("a.json", '{"text": {"7": "a", "2": null}, "x": {"7": "b", "2": 1}}'))
    assert json.loads(output) == {"text": {"7": "A", "2": None}, "x": {"7": "b", "2": 1}}


@pytest.mark.parametrize(("name", "template"), [("a.csv", "b,a\n%s,%s\n"), ("a.jsonl", '{"b": "%s", "a": "%s"}')])
def test_a_pair_is_transformed_in_its_own_order_and_written_in_the_files(name, template, tmp_path):
    (tmp_path / name).write_text(template % ("y", "x"))
    output = rewritten(tmp_path / name, lambda pairs: [(f"{a}1", f"{b}2") for a, b in pairs], text_columns=("a", "b"))
    assert output.decode().splitlines() == (template % ("y2", "x1")).splitlines()
