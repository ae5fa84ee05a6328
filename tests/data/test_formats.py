import csv
import gzip
import io
import json
import subprocess
import sys
import tarfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robustnlp.data._dataset import read_dataset
from robustnlp.data._layout import Layout

ROWS = [
    ("A fine, warm film", "pos"),
    ('"Dull" is too kind; awful', "neg"),
    ("crème brûlée for the eyes", "pos"),
    ("null", "neg"),
    ("NA", "pos"),
    ("it’s not good at all", "neg"),
]


def table(rows=ROWS, header=("text", "label"), **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows([header, *rows] if header else rows)
    return stream.getvalue()


def json_lines(rows=ROWS):
    return "".join(json.dumps({"text": text, "label": label}, ensure_ascii=False) + "\r\n" for text, label in rows)


GLUE = "sentence\tlabel\r\n" + "".join(f"{text}\t{label}\r\n" for text, label in ROWS)
FILES = {
    "comma.csv": table(),
    "semicolon.csv": table(delimiter=";"),
    "pipe.csv": table(delimiter="|"),
    "tab.csv": table(delimiter="\t"),
    "comma.txt": table(),
    "all-quoted.csv": table(quoting=csv.QUOTE_ALL),
    "quoted.tsv": table(delimiter="\t"),
    "all-quoted.tsv": table(delimiter="\t", quoting=csv.QUOTE_ALL),
    "glue.tsv": GLUE,
    "headerless.csv": table(header=None),
    "headerless-semicolon.csv": table(header=None, delimiter=";"),
    "headerless.txt": table(header=None, delimiter="\t"),
    "title.csv": "Reviews of March,\r\n,\r\n" + table(),
    "title.tsv": "Reviews, March\r\n\r\n" + GLUE,
    "declared.csv": "sep=;\r\n" + table(delimiter=";"),
    "header-case.csv": table(header=(" Review Text", "SENTIMENT ")),
    "empty-rows.csv": "\r\n" + table([ROWS[0], (), ("", ""), *ROWS[1:], (" ", "")]),
    "spare.csv": table([(n, b, "seen by us", a, "") for n, (a, b) in enumerate(ROWS)], ("", "label", "x", "text", "")),
    "padded.csv": "label, text\r\n" + "".join(f"{label}, {table([[text]], None)}" for text, label in ROWS),
    "lines.jsonl": json_lines(),
    "json.txt": "\r\n" + json_lines(),
    "array.json": json.dumps([{"Text": a, "label": b} for a, b in ROWS], indent=2).replace("\n", "\r\n"),
    "flat-array.json": json.dumps([{"text": a, "label": b} for a, b in ROWS]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_rows(read, guessing, name):
    for charset in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"):
        for line_end in ("\r\n", "\n", "\r", "\r\r\n"):
            content = FILES[name].replace("\r\n", line_end)
            with guessing("utf-8" if content.isascii() else charset):
                assert read(name, content.encode(charset)) == ROWS, (charset, line_end)
    assert read(name, FILES[name].rstrip()) == ROWS
    assert read(name + ".gz", gzip.compress(FILES[name].encode())) == ROWS


@pytest.mark.parametrize(
    "odd", ["word " * 200_000, "a\0b \0", "🙂 👩‍👩‍👧", "a\x0bb\x0cc\x1ed\x85e\u2028f", "a\rb"], ids=len
)
def test_odd_texts_are_ordinary(read, odd):
    rows = [(odd, "pos"), *ROWS]
    assert read("a.csv", table(rows)) == rows
    assert read("a.tsv", "text\tlabel\n" + "".join(f"{a}\t{b}\n" for a, b in rows)) == rows
    assert read("a.jsonl", json_lines(rows)) == rows
    assert read("a.txt", "".join(f"{a}\n" for a, _ in rows), "ignore") == [a for a, _ in rows]


@given(
    st.lists(st.tuples(st.text("ab ,;|\t\"'\n\ré", min_size=1).filter(str.strip), st.sampled_from("01")), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_csv_writes_is_read_back(read, rows, separator, quoting):
    content = table(rows, delimiter=separator, quoting=quoting)
    try:
        assert read("a.csv", content) == rows
    except (ValueError, AssertionError):
        # A few quoted TSVs are sound unquoted ones too.
        assert separator == "\t"
        with pytest.raises(ValueError, match="--quoting csv or none"):
            read("a.csv", content)
    assert read("a.csv", content, quoted=True) == rows


def test_quotes_that_may_or_may_not_join_rows_are_asked_about(read):
    rows = [('"it begins here', "1"), ("goes on", "0"), ('and ends here"', "1")]
    content = "text\tlabel\n" + "".join(f"{a}\t{b}\n" for a, b in rows)
    with pytest.raises(ValueError, match="--quoting csv or none"):
        read("a.tsv", content)
    assert read("a.tsv", content, quoted=False) == rows
    rows = [("a fine day", "1"), ("Rating:\t0\nloved it", "1"), ("a bad day", "0")]
    assert read("a.tsv", table(rows, delimiter="\t", quoting=csv.QUOTE_ALL)) == rows
    with pytest.raises(ValueError, match="--quoting csv or none"):
        read("a.tsv", table(rows, delimiter="\t"))


def test_quoting_is_found_from_the_whole_file(read):
    content = "text\tlabel\n" + "plain words\t0\n" * 3000 + '"two\nlines"\t1\n'
    assert read("a.tsv", content)[3000:] == [("two\nlines", "1")]


def test_quotes_that_no_program_would_add_are_text(read):
    content = 'text\tlabel\n"Why not?"\t1\nplain words\t0\n'
    assert read("a.tsv", content)[0] == ('"Why not?"', "1")
    assert read("a.tsv", content, quoted=True)[0] == ("Why not?", "1")


def test_prose_is_not_taken_for_a_table(read):
    lines = ['"Well, no', "Yes, please", "\tOne, two; three", "No, thanks", 'Fine, then"']
    assert read("a.txt", "\n".join(lines), "ignore") == lines
    assert read("a.csv", "\n".join(lines), "ignore", separator="") == lines


def test_labelled_lines_in_a_txt_file(read):
    assert read("a.txt", "i feel low;sad\ni feel fine;joy\nall is lost;sad\n")[1] == ("i feel fine", "joy")


@pytest.mark.parametrize("content", ['text\n"a, b"\nc d\n', "text\na, b\nc d\n"])
def test_one_column(read, content):
    assert read("a.csv", content, "optional") == ["a, b", "c d"]


def test_one_column_under_a_title(read):
    with pytest.warns(UserWarning, match="above line 3 for a title"):
        assert read("a.csv", "My title\n\ntext\nc d\n", "optional") == ["c d"]


def test_a_late_latin1_byte_decides_the_charset(read, guessing):
    content = "text,label\n" + "plain words,0\n" * 30_000 + "café noir,1\n"
    with guessing("latin-1"):
        assert read("a.csv", content.encode("latin-1"))[-1] == ("café noir", "1")


@pytest.mark.parametrize(("text", "charset"), [("очень хороший фильм", "cp1251"), ("这部电影非常好看", "gbk")])
def test_other_charsets_are_asked_for(read, text, charset):
    content = f"text,label\n{text},1\n"
    with pytest.raises(ValueError, match="--charset"):
        read("a.csv", content.encode(charset))
    assert read("a.csv", content.encode(charset), charset=charset) == [(text, "1")]
    assert read("a.csv", content, charset=charset) == [(text, "1")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nfine,1\nwell, no,0\n", "line 3, has 3 cell.*--separator"),
        ("a.csv", 'text,label\n"two\nlines",1\nno label\n', "line 4, has 1 cell"),
        ("a.csv", 'text,label\nfine,1\n"cut sho', "line 3, has a quote.*--quoting none"),
        ("a.csv", 'text,label\n"never closed,1\nfine,0\n', "line 2, has a quote"),
        ("a.csv", "text,label\nfine,1\n".encode("utf-16")[:-1], "is not UTF-8.*--charset"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "label,text,x\n0,c,\n0,d,\n1,a, b,\n", "line 4, has 4 cell"),
        ("a.csv", "text,label\na,1\nb,1\nTotal,2\n", "line 4, looks like a row of totals"),
        ("a.tsv", 'text\tlabel\n"a ""b"""\t1\n"""c"" d"\t1\ne "f"\t0\n', "--quoting csv or none"),
        ("a.csv", "", "no rows"),
        ("a.csv", "text,label\n,1\n,0\n", "'text' is empty"),
        ("a.csv", "text,label\nfine,\n", "'label' is empty"),
        ("a.xlsx", b"PK\x03\x04....", "save the sheet as CSV"),
        ("a.csv.gz", gzip.compress(b"text,label\nfine,1\n")[:-6], "damaged gzip"),
        ("a.parquet", b"PAR1\x15 and no more", "cannot be read as Parquet"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"text": "b", "lab', "line 2, is not valid JSON"),
        ("a.jsonl", '{"text": "a", "label": 1}\n{"label": 0}\n', "line 2, has no key 'text'"),
        ("a.jsonl", '{"text": "a", "text": "b", "label": 1}\n', "more than one key 'text'"),
        ("a.jsonl", '{"text": ["a"], "label": 1}\n', r"has ..a.. for a text"),
        ("a.jsonl", '{"text": "a", "label": {"b": 1}}\n', "nested value"),
        ("a.json", '{"text": ["a", "b"], "label": [1]}', "one nested object"),
        ("a.json", '{"text": {"0": "a", "0": "b"}, "label": {"0": 1}}', "keys are distinct"),
        ("a.json", '{"train": [{"text": "a", "label": 1}], "test": []}', "one nested object"),
        ("a.jsonl", '"a"\n', "not a JSON object"),
        ("a.jsonl", '{"text": ' + "[" * 200_000, "too deep"),
        ("a.json", '[{"text": "a", "label": 1},\n', "ends before its JSON array"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_damage_is_named_in_one_line(read, name, content, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(name, content)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "content", "message", "rows"),
    [
        ("a.csv", "label,text,\n1,a, b\n", "columns without a name, first on line 2", [("a", "1")]),
        ("a.csv", "text,label\na,1\n,0\n", "line 3, have an empty text", [("a", "1"), ("", "0")]),
        ("a.csv", "text,label\na,1\nb,\n", "line 3, have an empty label", [("a", "1"), ("b", "")]),
        ("a.csv", "Saved,today\ntext,label\na,1\n", "above line 2 for a title", [("a", "1")]),
    ],
)
def test_oddities_are_warned_of(read, name, content, message, rows):
    with pytest.warns(UserWarning, match=message):
        assert read(name, content) == rows


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("a.csv", "text,label\na,1\n\ufeffText,Label\nb,0\n", [("a", "1"), ("b", "0")]),
        ("a.csv", "text,label,x\na,1\n", [("a", "1")]),
        ("a.jsonl", '{"text": "a \\ud83d", "label": 1.0}', [("a \ufffd", "1")]),
    ],
)
def test_oddities_with_one_reading(read, name, content, rows):
    assert read(name, content) == rows


def test_an_archive_is_not_read_as_text(write, tmp_path):
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(write("a.csv", table()), "a.csv")
    with pytest.raises(ValueError, match="an archive: unpack it"):
        read_dataset(tmp_path / "a.tar.gz", Layout())


def test_the_advice_for_a_missing_key_works(read):
    content = '{"text": "a", "rude": 1, "spam": 0}\n{"text": "b", "spam": 1%s}\n'
    with pytest.raises(ValueError, match=r"line 2, has no key 'rude'; add it .*takes 0"):
        read("a.jsonl", content % "", label_columns=("rude", "spam"))
    assert read("a.jsonl", content % ', "rude": 0', label_columns=("rude", "spam")) == [("a", "rude"), ("b", "spam")]


def test_the_class_names_that_datasets_stores_are_the_labels(tmp_path):
    datasets = pytest.importorskip("datasets")
    kinds, mark = datasets.ClassLabel(names=["rude", "kind"]), datasets.ClassLabel(names=["no", "yes"])
    features = {"text": datasets.Value("string"), "label": kinds, "tags": [kinds], "a": mark, "b": mark}
    columns = {"text": ["x", "y"], "label": [1, 0], "tags": [[0, 1], []], "a": [1, 0], "b": [1, 1]}
    datasets.Dataset.from_dict(columns, datasets.Features(features)).to_parquet(tmp_path / "a.parquet")
    for named, labels in [((), ["kind", "rude"]), (("tags",), ['["rude", "kind"]', "[]"]), (("a", "b"), ["a|b", "b"])]:
        assert read_dataset(tmp_path / "a.parquet", Layout(label_columns=named)).labels == labels


def test_parquet(tmp_path):
    texts, labels = map(list, zip(*ROWS, strict=True))
    columns = {
        "at": pa.array(range(6), pa.timestamp("ns")),
        "text": texts,
        "label": pa.array(labels).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), tmp_path / "data", row_group_size=4)
    dataset = read_dataset(tmp_path / "data", Layout())
    assert (dataset.texts, dataset.labels) == (texts, labels)


def test_parquet_with_bad_utf8(tmp_path):
    pq.write_table(pa.table({"text": pa.array([b"caf\xe9"]).view(pa.string()), "label": [1]}), tmp_path / "a.parquet")
    with pytest.raises(ValueError, match=r"a\.parquet cannot be read as Parquet"):
        read_dataset(tmp_path / "a.parquet", Layout())


def test_text_files_load_no_heavy_library(write):
    script = (
        "import sys; from robustnlp.data._dataset import Layout, read_dataset; read_dataset(sys.argv[1], Layout());"
        "print([name for name in ('pyarrow', 'pandas', 'python_calamine', 'torch') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, write("a.csv", table())]) == b"[]\n"


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
@pytest.mark.parametrize("index", [range(6), [9, 10, 2, 11, 0, 1], list("uvwxyz")])
def test_what_pandas_writes_as_json(read, orient, index):
    frame = pd.DataFrame(ROWS, index, ["text", "label"])
    assert read("a.json", frame.to_json(orient=orient, indent=index[0] == 9)) == ROWS


def test_other_tables_in_one_json_object(read):
    assert read("a.json", json.dumps({"text": [a for a, _ in ROWS], "label": [b for _, b in ROWS]})) == ROWS
    assert read("a.json", json.dumps({"reviews": [{"text": a, "label": b} for a, b in ROWS]})) == ROWS


@pytest.mark.parametrize("separator", " \t,;")
@pytest.mark.parametrize("quote", ['\\"', '""'])
@pytest.mark.parametrize("row_names", [True, False])
def test_what_r_writes(read, separator, quote, row_names):
    rows = [["text", "label"], *([str(n * 3)] * row_names + list(row) for n, row in enumerate(ROWS))]
    lines = (separator.join('"' + cell.replace('"', quote) + '"' for cell in row) for row in rows)
    assert read("a.txt", "\n".join(lines)) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        "\x1b[2Ja,b\none two,1\nthree four,0\n",
        "\x1b[2Ja,b\nc,d\n",
        "text,\x1b[2Ja,b\n" + "one two,0,1\nthree four,1,0\n" * 3,
    ],
)
def test_an_escape_sequence_in_a_header_never_reaches_the_terminal(read, content):
    with pytest.raises((ValueError, UserWarning), match=r"\\x1b") as caught:
        read("a.csv", content)
    assert str(caught.value).isprintable()
