"""The C core's includes run one way: a folder uses only itself and the folders before it."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

CORE = Path(__file__).parents[1] / "csrc" / "core"
FOLDERS = ["base", "text", "surfaces", "lexicon", "clustering", "reach", "decoding", "voting", "training"]
SOURCES = {path.relative_to(CORE): path.read_text(encoding="utf-8") for path in sorted(CORE.rglob("*.[ch]"))}
INCLUDES = [
    (path, Path(name.removeprefix("core/")))
    for path, source in SOURCES.items()
    for name in re.findall(r'#include "(.*)"', source)
]


def test_every_file_is_in_a_listed_folder():
    assert {str(path.parent) for path in SOURCES} == set(FOLDERS)


def test_the_core_includes_neither_the_bindings_nor_python():
    assert [f"{path} includes {header}" for path, header in INCLUDES if header not in SOURCES] == []
    assert [path for path, source in SOURCES.items() if "<Python.h>" in source] == []


def test_a_folder_includes_only_from_those_before_it():
    level = {name: number for number, name in enumerate(FOLDERS)}
    upward = [(path, header) for path, header in INCLUDES if level[header.parent.name] > level[path.parent.name]]
    assert upward == []


def test_no_files_include_each_other_in_a_circle():
    """A source and its header count as one file."""
    sorter = TopologicalSorter()
    for path, header in INCLUDES:
        if path.with_suffix("") != header.with_suffix(""):
            sorter.add(path.with_suffix(""), header.with_suffix(""))
    sorter.prepare()  # Raises an error that names the circle.
