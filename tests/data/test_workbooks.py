import gzip
import os
import re
import subprocess
import sys
import warnings
import zipfile
from xml.sax.saxutils import escape

import pytest

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.data._word_files import read_synonyms, read_vectors, read_weights

ROWS = [["text", "label"], ['A "fine", warm café', 1], ["two\nlines; dull", 0], [1984, 1]]
READ = (['A "fine", warm café', "two\nlines; dull", "1984"], ["1", "0", "1"])
NOTES = [["Labelled in May"]]


def xlsx_members(sheets):
    def cell(place, value):
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c r="{place}" t="{"b" if isinstance(value, bool) else "n"}"><v>{value + 0}</v></c>'

    listed = links = ""
    for at, (name, rows) in enumerate(sheets.items()):
        listed += f'<sheet name="{name}" r:id="s{at}" state="{"hidden" if name == "hidden" else "visible"}"/>'
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"
        links += f'<Relationship Id="s{at}" Type="{kind}" Target="worksheets/{at}.xml"/>'
        cells = (
            "".join(
                cell(f"{column}{number}", value) for column, value in zip("ABCDZ", row, strict=False) if value != ""
            )
            for number, row in enumerate(rows, start=1)
        )
        body = "".join(f"<row>{row}</row>" for row in cells if row)
        yield f"xl/worksheets/{at}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
    kind = kind.replace("worksheet", "officeDocument")
    yield "_rels/.rels", f'<Relationships><Relationship Id="a" Type="{kind}" Target="xl/workbook.xml"/></Relationships>'
    yield "xl/workbook.xml", f"<workbook><sheets>{listed}</sheets></workbook>"
    yield "xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>"


def ods_members(sheets):
    def cell(value):
        if not isinstance(value, str):
            return f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        lines = "".join(f"<text:p>{escape(line)}</text:p>" for line in value.split("\n"))
        return f'<table:table-cell office:value-type="string">{lines}</table:table-cell>'

    tables = ""
    for name, rows in sheets.items():
        body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        tables += f'<table:table table:name="{name}">{body}</table:table>'
    yield "mimetype", "application/vnd.oasis.opendocument.spreadsheet"
    yield "META-INF/manifest.xml", "<manifest:manifest/>"
    yield "content.xml", f"<office:document-content>{tables}</office:document-content>"


@pytest.fixture
def book(tmp_path):
    def book(suffix="xlsx", **sheets):
        with zipfile.ZipFile(tmp_path / f"book.{suffix}", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in (ods_members if suffix == "ods" else xlsx_members)(sheets):
                archive.writestr(name, content)
        return tmp_path / f"book.{suffix}"

    return book


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "csv"])
def test_a_workbook_is_known_by_its_content(book, write, suffix):
    path = book(suffix, empty=[], reviews=ROWS)
    assert rn.read_data(path) == rn.read_data(write("packed.gz", gzip.compress(path.read_bytes()))) == READ


def test_titles_margins_gaps_and_hidden_sheets_are_passed_over(book):
    path = book(hidden=NOTES, reviews=[["Reviews"], [], *(["", *row] for row in [*ROWS[:2], [], *ROWS[2:]])])
    assert rn.read_data(path) == rn.read_data(path, text_column=2, label_column=3) == READ


def test_rows_are_numbered_as_in_the_sheet(book):
    with pytest.warns(UserWarning, match="first on row 5, have an empty label"):
        assert rn.read_data(book(a=[*ROWS, ["so so", ""], ["good", True]]))[1][3:] == ["", "TRUE"]


@pytest.mark.parametrize("sheet", ["Test", "test", 2, "2"])
def test_a_sheet_by_name_or_number(book, sheet):
    assert rn.read_data(book(notes=NOTES, Test=ROWS), sheet=sheet) == READ


@pytest.mark.parametrize(
    ("sheet", "message"),
    [(None, r"sheets \['train', 'test'\].*--sheet"), (3, "no sheet '3'.*'train', 'test'"), (True, "sheet takes")],
)
def test_a_sheet_that_is_unclear_is_asked_for(book, sheet, message):
    with pytest.raises(ValueError, match=message):
        rn.read_data(book(train=ROWS, test=ROWS), sheet=sheet)


def test_a_sheet_of_notes_is_passed_over_but_not_one_of_texts(book):
    assert rn.read_data(book(notes=NOTES, test=ROWS)) == READ
    with pytest.raises(ValueError, match="--sheet"):
        rn.read_data(book(texts=[["A fine film"]] * 30, test=ROWS))


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_files_of_words_may_be_workbooks(book, suffix):
    assert read_weights(book(suffix, a=[["word", "count"], ["öl", 1.125], [1990, 30]])) == {"öl": 1.125, "1990": 30}
    assert read_vectors(book(suffix, a=[["öl", 0.5, -1]]))["öl"].tolist() == [0.5, -1]
    path = book(suffix, a=[["", "word", "synonyms"], ["", "shop", "store\ncorner café"], ["", "to", 2]])
    assert read_synonyms(path, as_surface=True) == {"shop": ["store", "corner café"], "to": ["2"]}


@pytest.mark.parametrize("read", [read_weights, read_vectors, read_synonyms])
@pytest.mark.parametrize(("suffix", "other"), [("xlsx", "b"), ("ods", "b"), ("xlsx", "hidden")])
def test_no_sheet_of_words_is_passed_over_in_silence(book, read, suffix, other):
    table = [["big", 0.5], ["shop", 0.25]]
    with pytest.raises(ValueError, match=rf"sheets \['a', '{other}'\].*a file of its own$"):
        read(book(suffix, a=table, **{other: [["quick", 2]]}))
    with pytest.raises(ValueError, match=r"a file of its own$"):
        read(book(suffix, a=table, **{other: [["quick: fast"]]}))
    assert list(read(book(suffix, a=table, **{other: NOTES}))) == ["big", "shop"]


def test_encode_writes_a_sheet_as_csv_without_formulas(book, tmp_path, capsys):
    rn.Encoder.build({"the": 50, "movie": 30}, decoder=None).save(tmp_path / "encoder")
    path = book(notes=NOTES, test=[["text", "x", "y"], ["the mvie", "=1+1", -5]])
    command = ["encode", "--encoder", str(tmp_path / "encoder"), "--data", str(path), "--sheet", "test", "--output"]
    with warnings.catch_warnings(action="always"):
        assert main([*command, str(tmp_path / "out.csv")]) == 0
    assert (tmp_path / "out.csv").read_text(encoding="utf-8-sig") == "text,x,y\nthe movie,'=1+1,-5\n"
    assert main([*command, str(path)]) == 2
    messages = capsys.readouterr().err
    assert all(part in messages for part in ("(sheet 'test')", "run as formulas", "no workbooks"))


@pytest.mark.parametrize(
    "content",
    [b"PK\x03\x04", b"PK\x03\x04" + bytes(99) + b"PK\x05\x06" + bytes(18), b"\xd0\xcf\x11\xe0" + bytes(999)],
    ids=len,
)
def test_damage_is_named(write, content):
    with pytest.raises(ValueError, match="cannot be read as a workbook"):
        rn.read_data(write("book.xlsx", content))


def test_any_damaged_byte_gives_the_rows_or_names_the_file(book, write):
    content = book(a=ROWS).read_bytes()
    for at in range(0, len(content), 3):
        path = write("damaged.xlsx", content[:at] + bytes([content[at] ^ 0x14]) + content[at + 1 :])
        try:
            outcome = rn.read_data(path)
        except ValueError as error:
            outcome = str(error)
        assert (outcome == READ and at > 3) or outcome.startswith(str(path)), at


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_a_workbook_gives_no_warning(book, suffix):
    assert rn.read_data(book(suffix, a=ROWS)) == READ


def test_a_cell_far_from_the_table_is_refused(book, monkeypatch):
    monkeypatch.setattr("robustnlp.data._workbook._MOST_CELLS", 2000)
    with pytest.raises(ValueError, match="spans over 2,000 cells"):
        rn.read_data(book(a=[*ROWS, *[[]] * 80, ["", "", "", "", "stray"]]))


def test_a_control_character_that_xml_forbids_is_read(book):
    assert rn.read_data(book(a=[*ROWS, ["so \x1b bad", 0]]))[0][-1] == "so \x1b bad"


def test_the_sheets_share_the_limit(book, monkeypatch):
    monkeypatch.setattr("robustnlp.data._workbook._MOST_CELLS", 16)
    for suffix in ("xlsx", "ods"):
        assert rn.read_data(book(suffix, a=ROWS, b=ROWS), sheet="a") == READ
        with pytest.raises(ValueError, match="spans over 16 cells"):
            rn.read_data(book(suffix, a=ROWS, b=ROWS, c=NOTES), sheet="a")


def with_rows(path, suffix, rows):
    """Write a workbook of ROWS, and then of these rows of XML."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (ods_members if suffix == "ods" else xlsx_members)({"a": ROWS}):
            archive.writestr(name, re.sub("(?=</sheetData>|</table:table>)", rows, content))
    return path


def ods_row(times, *cells):
    """Each cell is how many times it is repeated, and whether it is filled."""
    value = 'office:value-type="float" office:value="1"'
    body = "".join(f'<table:table-cell table:number-columns-repeated="{n}" {value * full}/>' for n, full in cells)
    return f'<table:table-row table:number-rows-repeated="{times}">{body}</table:table-row>'


FAR_CELLS = [
    ("xlsx", '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>', "row 1,048,576 and column 16,384"),
    ("xlsx", '<row><c r="XFD5"><v>1</v></c></row><row r="9000"><c><v>1</v></c></row>', "row 9,000 and column 16,384"),
    ("xlsx", '<row><c r="AZ900000" t="inlineStr"><is><t>x</t></is></c></row>', "row 900,000 and column 52"),
    ("ods", ods_row(900_000, (1, False)) + ods_row(1, (99, False), (1, True)), "row 900,005 and column 100"),
    ("ods", ods_row(1_000_000, (90, True)), "row 1,000,004 and column 90"),
]
# As Excel and LibreOffice write a sheet that is coloured to its ends.
FORMATTED = {
    "xlsx": '<row r="1048576"><c r="A1048576" s="1"/><c r="XFD1048576" s="1"></c></row>',
    "ods": ods_row(1_048_572, (16_384, False)),
}
UNDER_A_CAP = """
import resource, sys
from robustnlp import read_data
resource.setrlimit(resource.RLIMIT_DATA, (200_000_000,) * 2)
for path in sys.argv[1:]:
    try:
        print(len(read_data(path)[0]), "texts")
    except ValueError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this cap on memory")
def test_a_workbook_past_a_limit_is_refused_in_little_memory(book, tmp_path):
    path = book(a=ROWS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive, archive.open("xl/sharedStrings.xml", "w") as part:
        part.writelines([b"<sst><si><t>", *[b"a" * 1_000_000] * 260])
    expected = {path: "unpacks to over 256 MB"}
    for at, (suffix, rows, end) in enumerate([*FAR_CELLS, *((*case, None) for case in FORMATTED.items())]):
        expected[with_rows(tmp_path / f"{at}.{suffix}", suffix, rows)] = f"reaches {end};" if end else "3 texts"
    run = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *expected],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    assert run.returncode == 0, run.stderr
    for said, message in zip(run.stdout.splitlines(), expected.values(), strict=True):
        assert message in said
