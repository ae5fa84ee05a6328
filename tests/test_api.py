"""docs/api.md is the public API. Programs rely on what is on it, so a failure here is a decision to make."""

import itertools
import re
from pathlib import Path

from tests.public_api import command_flags, python_names

PYTHON, COMMANDS = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8").split("## Commands")


def rows(tables):
    """Each row's cells, as the pieces of code that they hold."""
    for line in tables.splitlines():
        if line.startswith("| `"):
            yield [re.findall("`(.*?)`", cell) for cell in line.split("|")[1:]]


def test_the_page_has_every_public_name_with_its_signature_and_no_other():
    listed = [
        names[0].split(".")[0] + name if name.startswith(".") else name for names, *_ in rows(PYTHON) for name in names
    ]
    assert sorted(listed) == sorted(python_names())


def test_the_page_has_every_flag_of_every_command_and_no_other():
    listed = [pair for commands, flags, *_ in rows(COMMANDS) for pair in itertools.product(commands, flags)]
    assert sorted(listed) == sorted(command_flags())
