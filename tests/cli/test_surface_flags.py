import argparse

import pytest

import robustnlp as rn
from robustnlp.cli import main
from robustnlp.cli._surface_options import add_surface_arguments, surface_from


def parsed(flags, default):
    parser = argparse.ArgumentParser()
    add_surface_arguments(parser)
    return surface_from(parser.parse_args(flags.split()), default)


@pytest.mark.parametrize(
    ("flags", "default", "expected"),
    [
        ("", rn.Disguises(rn.Edits(2)), rn.Disguises(rn.Edits(2))),
        ("--edit-first --alphabet any", rn.ED1("whitespace"), rn.ED1("whitespace", edit_first=True, alphabet="any")),
        ("--edits 2", rn.ED1(), rn.Edits(2)),
        ("--surface edits --disguises", rn.ED1(), rn.Disguises(rn.Edits(1))),
        ("--surface disguises", rn.ED1(), rn.Disguises()),
        ("--disguises", rn.Permutation(), rn.Disguises(rn.Permutation())),
        ("--edit-last", rn.Disguises(rn.ED1(), language="de"), rn.Disguises(rn.ED1(edit_last=True), language="de")),
        ("--surface ed1", rn.ED1("whitespace", alphabet="keyboard", edit_first=True), rn.ED1("whitespace")),
        ("--edits 1", rn.Edits(2, alphabet="ab"), rn.Edits(1)),
        ("--surface ed1", rn.Disguises(rn.Edits(1)), rn.ED1()),
    ],
)
def test_flags_change_the_encoders_surface(flags, default, expected):
    assert parsed(flags, default) == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--edits 1 --split words", "edits has no --split"),
        ("--surface ed1 --edits 1", "ed1 has no --edits"),
        ("--surface permutation --edit-first", "permutation has no --edit-first"),
        ("--surface substitutions", "needs a table"),
    ],
)
def test_a_flag_is_never_ignored(flags, message):
    with pytest.raises(ValueError, match=message):
        parsed(flags, rn.ED1())


def test_build_takes_a_language_and_a_table(tmp_path):
    (tmp_path / "table.tsv").write_text("word\tneighbors\ngut\tschön toll\n", encoding="utf-8")
    flags = f"--language de --size 500 --substitutions {tmp_path / 'table.tsv'} --disguises -o {tmp_path / 'encoder'}"
    assert main(["build", *flags.split()]) == 0
    expected = rn.Disguises(rn.Substitutions({"gut": ["schön", "toll"]}), language="de")
    assert rn.Encoder.load(tmp_path / "encoder").surface == expected


@pytest.mark.parametrize(
    "table",
    [{"applicant": ["candidate"], "good": ["fine"]}, {"thousand": ["1,000", "grand"]}, {"to": ["2"], "for": ["4"]}],
)
def test_a_table_is_read_whole(table, tmp_path):
    (tmp_path / "table.tsv").write_text("".join(f"{word}\t{' '.join(others)}\n" for word, others in table.items()))
    assert parsed(f"--substitutions {tmp_path / 'table.tsv'}", rn.ED1()) == rn.Substitutions(table)


@pytest.mark.parametrize("first", ["word\tsubstitutes", "good\tfine"])
def test_a_second_row_that_looks_like_a_header_is_asked_about(first, tmp_path):
    (tmp_path / "table.tsv").write_text(f"{first}\noriginal\tsubstitute\n")
    with pytest.raises(ValueError, match=r"line 2, .*header"):
        parsed(f"--substitutions {tmp_path / 'table.tsv'}", rn.ED1())
