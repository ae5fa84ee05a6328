"""No package uses another package's private members, and few places ask what type a surface is."""

import ast
import re
from pathlib import Path

import robustnlp as rn

PACKAGE = Path(rn.__file__).parent
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py")}
# A named tuple's public methods start with an underscore.
NAMED_TUPLE = {"_asdict", "_fields", "_make", "_replace"}
# These have no public counterpart.
OF_OTHER_LIBRARIES = {
    # Subclasses of transformers' classes, which have to know their bases.
    ("models/serving/_defended.py", "_tokenizer"),
    ("hf/_trainer.py", "_prepare_inputs"),
    # Signs that a model's loss is not its usual one, and the place of Lightning's gradient scaler.
    ("training/_torch_models.py", "_forward_hooks"),
    ("training/_torch_models.py", "_original_forward"),
    ("training/adversaries/_step.py", "_trainer"),
}
SURFACES = {name for name in rn.__all__ if isinstance(kind := getattr(rn, name), type) and issubclass(kind, rn.Surface)}


def foreign_uses(sources):
    """Each use of a private member that nothing in the user's own package defines."""
    defined, used = set(), set()
    for place, source in sources.items():
        package = place.split("/")[0]
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ClassDef):
                for member in node.body:
                    targets = getattr(member, "targets", None) or [getattr(member, "target", member)]
                    defined |= {(package, getattr(one, "name", None) or getattr(one, "id", None)) for one in targets}
            elif isinstance(node, ast.Attribute):
                is_own = isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
                defined.add((package, node.attr)) if is_own else used.add((place, node.attr))
            elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr", "setattr"):
                used.add((place, str(getattr(node.args[1], "value", ""))))
    private = {(place, name) for place, name in used if re.match("_[^_]", name) and name not in NAMED_TUPLE}
    return {(place, name) for place, name in private if (place.split("/")[0], name) not in defined}


def test_the_check_finds_each_way_to_reach_in():
    owner = "class A:\n    _kind: int\n    def _run(self):\n        self._state = 1"
    user = "a._run(); a._state = 2; getattr(a, '_kind'); a.__len__(); a._asdict()"
    assert foreign_uses({"low/a.py": owner, "low/b.py": user}) == set()
    assert {name for _, name in foreign_uses({"low/a.py": owner, "high/b.py": user})} == {"_run", "_state", "_kind"}


def test_no_package_uses_anothers_private_members():
    assert foreign_uses(SOURCES) - OF_OTHER_LIBRARIES == set()


def test_outside_the_readings_few_places_ask_a_surfaces_type():
    names = "|".join({*SURFACES, "Verbatim", "TypoSurface"} - {"Surface"})
    asking = re.compile(rf"isinstance\([^()]*\b({names})\b|type\([\w.]+\) (is|in|not in)[ (not]*({names})\b")
    places = [place for place, source in SOURCES.items() for _ in asking.finditer(source)]
    assert "encoding/_readings.py" in places
    assert len([place for place in places if not re.match(r"surfaces/|encoding/\w*reading", place)]) <= 2
