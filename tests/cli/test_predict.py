import csv
import gzip
import io
import json
import tracemalloc
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import robustnlp as rn
from robustnlp.cli import main
from tests.data.test_workbooks import book  # noqa: F401
from tests.small_transformers import small_model, small_tokenizer
from tests.vote_worlds import messages
from tests.workflows.guard import support

pytestmark = pytest.mark.filterwarnings("ignore:the model (is constant|does no better)")

NAMES = ["predicted_label", "score", "certified", "radius", "reason"]
TEXTS = [*messages(6, seed=1)[0], 'a "quoted", café\nline', "null"]


@pytest.fixture(scope="module")
def votes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "votes"
    rn.VoteClassifier.train(*messages(80), rn.WordEdits(1)).save(folder)
    return folder


@pytest.fixture
def predict(votes, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def predict(line, model=votes, status=0):
        assert main(["predict", "--model", str(model), *line.split()]) == status
        return capsys.readouterr().err

    return predict


def expected(model, texts=TEXTS, **options):
    answers = rn.verify(rn.Classifier.from_pretrained(model), texts, **options)
    return [[one.label, one.score, one.certified, one.radius, one.reason] for one in answers]


def as_cells(values):
    return ["" if value is None else str(value).lower() if isinstance(value, bool) else str(value) for value in values]


def write_lines(texts=TEXTS):
    Path("a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def read_lines(name="b.jsonl"):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def read_csv(name, charset="utf-8-sig", **dialect):
    return list(csv.reader(io.StringIO(Path(name).read_bytes().decode(charset), newline=""), **dialect))


@pytest.mark.parametrize(("separator", "charset"), [(",", "utf-8"), (";", "cp1252"), ("\t", "utf-16")])
def test_a_table_gains_the_answers_of_verify(predict, votes, separator, charset):
    rows = [["id", "text", "label"], *([f"00{at}", text, "=1+1"] for at, text in enumerate(TEXTS))]
    with open("a.csv", "w", encoding=charset, newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows(rows)
    said = predict("--data a.csv --output a.csv --charset cp1252")
    added = [NAMES, *map(as_cells, expected(votes))]
    assert read_csv("a.csv", charset, delimiter=separator) == [old + new for old, new in zip(rows, added, strict=True)]
    assert "8/8" in said
    assert f"{sum(row[2] for row in expected(votes))} certified" in said


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("a.csv", 'My title\r\n\r\nid;text;x{head}\r\n"007";"{a}";1,10{A}\r\n;;\r\n8;{b}{gap}{B}'),
        ("a.csv", "text,x{gap}{head}\n{a},1,{A}\n{b},2,{B}\n"),
        ("a.csv", "text,x{head}\n{a},1{A}\ntext,x{head}\n{b},2{B}\n"),
        ("a.tsv", "{a}\t1{A}\n{b}\t1{B}\n"),
        ("a.txt", '"text"\t"y"{head}\n"r1"\t"{a}"\t1{A}\n"r2"\t"{b}"\t2{B}\n'),
    ],
)
def test_every_byte_of_a_text_file_stays(predict, votes, name, template):
    separator = next(mark for mark in "\t;," if mark in template)
    texts = dict(zip("ab", TEXTS, strict=False))
    added = [separator + separator.join(as_cells(row)) for row in (NAMES, *expected(votes, TEXTS[:2]))]
    Path(name).write_bytes(template.format(**texts, head="", gap="", A="", B="").encode())
    predict(f"--data {name} --output {name}")
    assert Path(name).read_bytes().decode() == template.format(
        **texts, head=added[0], gap=separator, A=added[1], B=added[2]
    )


def test_json_keeps_its_numbers_and_layout(predict, votes):
    content = '[\n {"n": 1.10, "text": "%s", "o": {"score": 1e400}%s },\n {}\n]\n'
    Path("a.json.gz").write_bytes(gzip.compress((content % (TEXTS[0], "")).encode()))
    predict("--data a.json.gz --output b.json")
    added = json.dumps(dict(zip(NAMES, expected(votes)[0], strict=True)))
    assert Path("b.json").read_text() == content % (TEXTS[0], f", {added[1:-1]}")


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records"])
def test_what_pandas_wrote_it_reads_back(predict, votes, orient):
    frame = pd.DataFrame({"text": TEXTS, "n": range(8)}, index=list("hgfedcba"))
    frame.to_json("a.json", orient=orient)
    predict("--data a.json --output b.json")
    found = pd.read_json("b.json", orient=orient)
    pd.testing.assert_frame_equal(found[["text", "n"]], pd.read_json("a.json", orient=orient))
    assert found["predicted_label"].tolist() == [row[0] for row in expected(votes)]


def test_parquet_keeps_its_columns_and_types_the_new_ones(predict, votes):
    table = pa.table({"at": pa.array(range(9), pa.timestamp("ns")), "text": [*TEXTS, None]}, metadata={"a": "b"})
    pq.write_table(table, "a.parquet", row_group_size=2)
    predict("--data a.parquet --output b.parquet")
    found = pq.read_table("b.parquet")
    assert found.select(["at", "text"]).equals(table, check_metadata=True)
    assert [list(row.values()) for row in found.select(NAMES).to_pylist()] == expected(votes, [*TEXTS, ""])


def test_lines_and_sheets_come_out_as_tables(predict, votes, book):  # noqa: F811
    texts = ["@user well, no", TEXTS[0]]
    Path("a.txt").write_text("\n".join(texts))
    predict("--data a.txt --output b.jsonl")
    rows = [[text, *row] for text, row in zip(texts, expected(votes, texts), strict=True)]
    assert [list(row.values()) for row in read_lines()] == rows
    rows[0][0] = "'@user well, no"
    for source in ("a.txt", book(a=[["text"], *([text] for text in texts)])):
        assert "run as formulas" in predict(f"--data {source} --output b.csv")
        assert read_csv("b.csv") == [["text", *NAMES], *map(as_cells, rows)]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_users_column_is_never_overwritten(predict, name):
    Path("a.csv").write_text("text,Score\nso good,5\n")
    Path("a.jsonl").write_text('{"text": "so good"}\n' * 3000 + '{"text": "so good", "Score": 5}\n')
    pq.write_table(pa.table({"text": ["so good"], "Score": [5]}), "a.parquet")
    before = Path(name).read_bytes()
    assert "'Score' already; give the new columns a --prefix" in predict(f"--data {name} --output {name}", status=2)
    assert (Path(name).read_bytes(), len(list(Path().iterdir()))) == (before, 3)
    predict(f"--data {name} --output {name} --prefix our_")
    assert b"our_score" in Path(name).read_bytes()


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError(28, "No space left on device")])
def test_a_failure_half_way_leaves_nothing(predict, monkeypatch, failure):
    calls = []

    def failing(*arguments, **options):
        calls.append(1)
        if len(calls) > 5:
            raise failure
        return rn.verify(*arguments, **options)

    monkeypatch.setattr("robustnlp.cli._predict_command.verify", failing)
    write_lines(TEXTS * 500)
    predict("--data a.jsonl --output b.jsonl", status=130 if failure is KeyboardInterrupt else 2)
    assert [path.name for path in Path().iterdir()] == ["a.jsonl"]


def test_mistakes_are_found_before_the_model_is_loaded(predict):
    Path("a.csv").write_text("text,label\n" + "fine,1\n" * 2000 + "well, no,0\n")
    for output, message in [("b.csv", "line 2002"), ("b.parquet", "keeps the format"), ("no/b.csv", "cannot write")]:
        assert message in predict(f"--data a.csv --output {output}", model="missing", status=2)


def test_the_flags_of_the_proof_reach_verify(predict, votes):
    write_lines()
    predict("--data a.jsonl --output b.jsonl --protect spam --word-edits 6")
    answers = expected(votes, surface=rn.WordEdits(6), protect="spam")
    assert [list(row.values())[1:] for row in read_lines()] == answers != expected(votes)


@pytest.mark.parametrize(("outputs", "thresholds"), [(2, None), (1, 0.5), (3, 0.4)])
def test_a_model_without_a_defence_gets_labels_and_scores(predict, outputs, thresholds):
    model = small_model(num_labels=outputs, initializer_range=0.3)
    rn.Classifier(model, small_tokenizer(), thresholds=thresholds).save("model")
    pairs = [("at", "about"), ("an aunt", "at")]
    pq.write_table(pa.table({"premise": ["at", "an aunt"], "hypothesis": ["about", "at"]}), "a.parquet")
    predict("--data a.parquet --output b.parquet", "model")
    classifier, found = rn.Classifier.from_pretrained("model"), pq.read_table("b.parquet").to_pydict()
    named = [
        "|".join(name for name, has in zip(classifier.classes, row, strict=True) if has)
        if outputs == 3
        else classifier.classes[row]
        for row in classifier.predict(pairs)
    ]
    assert (found["predicted_label"], found["certified"], found["reason"]) == (named, [False] * 2, ["undefended"] * 2)
    assert all(0 < float(score) < 1 for cell in found["score"] for score in str(cell).split("|") if score)


@pytest.mark.parametrize("options", [{}, {"budget": 1}, {"limit": 1}])
def test_a_model_behind_an_encoder(predict, options):
    encoder = rn.Encoder.build({"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1}, gamma=1)
    rn.Classifier(small_model(initializer_range=0.3), small_tokenizer(), encoder=encoder).save("model")
    texts = ["aunt abet", "at", "abet abet aunt"]
    write_lines(texts)
    predict("--data a.jsonl --output b.jsonl" + "".join(f" --{name} 1" for name in options), "model")
    assert [list(row.values())[1:] for row in read_lines()] == expected("model", texts, **options)
    assert not options or expected("model", texts, **options) != expected("model", texts)


def test_a_guard_says_which_view_flagged(predict):
    support.build(rn.Classifier(small_model(), small_tokenizer(), classes=support.CLASSES), rows=200).save("guard")
    texts = support.messages(20, seed=1)[0]
    write_lines(texts)
    predict("--data a.jsonl --output b.jsonl", "guard")
    views = [answer.view for answer in rn.verify(rn.Classifier.from_pretrained("guard"), texts)]
    assert [row["view"] for row in read_lines()] == views
    assert any(views)


@pytest.mark.parametrize(
    ("name", "header", "row"), [("a.csv", "text,x\n", "at %d,%s\n"), ("a.jsonl", "", '{"text": "at %d", "x": "%s"}\n')]
)
def test_memory_does_not_grow_with_the_file(predict, name, header, row):
    peaks = []
    for rows in (1_000, 2_000):
        Path(name).write_text(header + "".join(row % (at, "x" * 5000) for at in range(rows)))
        tracemalloc.start()
        predict(f"--data {name} --output {name}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 500_000
