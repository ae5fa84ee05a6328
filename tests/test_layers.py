"""Imports run one way, as the table in docs/architecture.md has it. Those inside functions count too."""

import ast
import collections
import graphlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "robustnlp"
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
ROWS = re.findall(r"(?m)^\| (`.*?`) \|", PAGE.split("| Packages |")[1].split("\n\n")[0])
LEVELS = {name: level for level, row in enumerate(reversed(ROWS), start=1) for name in re.findall(r"\w+", row)}
# The package's own file gathers the public names, for the commands and for users.
LEVELS |= {"__init__": LEVELS["cli"] - 0.5, "__main__": LEVELS["cli"] + 1}


def imports():
    """The importing file, its layer, and each dotted name that it imports."""
    for path in sorted(PACKAGE.rglob("*.py")):
        place = path.relative_to(PACKAGE)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{place} has a relative import"
                start = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
                for alias in node.names:
                    yield str(place), place.parts[0].removesuffix(".py"), [*start, *alias.name.split(".")]


def is_module(name):
    path = ROOT.joinpath(*name)
    return path.is_dir() or path.with_suffix(".py").exists() or path.with_suffix(".pyi").exists()


IMPORTS = list(imports())
OWN = [(place, layer, name) for place, layer, name in IMPORTS if name[0] == "robustnlp"]


def test_the_table_has_every_package():
    packages = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert packages == {name for name in LEVELS if not name.startswith("_")}


def test_a_layer_imports_only_from_those_under_it():
    upward = []
    for place, layer, name in OWN:
        target = name[1] if len(name) > 1 and is_module(name[:2]) else "__init__"
        if target != layer and target in LEVELS and LEVELS[target] >= LEVELS.get(layer, 0):
            upward.append(f"{place} imports {'.'.join(name)}")
    assert upward == []


def test_no_module_imports_anothers_private_name():
    # The extension's stub names a type that exists only there.
    private = [(place, name) for place, _, name in OWN if re.match("_[^_]", name[-1]) and not is_module(name)]
    assert private == [("training/_ascent.py", ["robustnlp", "_core", "_Ascent"])]


def test_the_lower_layers_need_no_pytorch():
    heavy = {place for place, layer, name in IMPORTS if name[0] in ("torch", "transformers") and layer in LEVELS}
    low = {place for place in heavy if LEVELS[place.split("/")[0]] < LEVELS["models"]}
    assert low == {"encoding/decoders/_neural.py", "encoding/decoders/_masked_model.py"}


def test_no_modules_import_each_other_in_a_circle():
    needs = collections.defaultdict(set)
    for place, _, name in OWN:
        module = name if is_module(name) else name[:-1]
        needs[place.removesuffix(".py").removesuffix("/__init__")].add("/".join(module[1:]))
    graphlib.TopologicalSorter(needs).prepare()


def test_no_two_modules_share_a_name():
    names = collections.Counter(path.name for path in PACKAGE.rglob("*.py") if path.name != "__init__.py")
    assert [name for name, count in names.items() if count > 1] == []


def test_the_files_that_the_page_names_exist():
    paths = re.findall(r"`((?:robustnlp|csrc|tests)/[\w/.]*)`", PAGE)
    assert len(paths) > 10
    assert [path for path in paths if not (ROOT / path).exists()] == []
