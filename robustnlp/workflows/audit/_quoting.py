"""Words of a command, written so that the user's shell hands them on unchanged."""

import os
import re
import shlex

from robustnlp.results.views._report import visible

_PLAIN_IN_CMD = re.compile(r"[\w./\\:+-]+", re.ASCII)


def quoted_for_bash(word: str) -> str:
    """A view shows a control character as a code, so the command holds none, and the shell turns the code back."""
    if visible(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\x{b:02x}" for b in os.fsencode(word)) + "'"


def quoted_for_cmd(word: str) -> str:
    """`subprocess.list2cmdline` will not do: it leaves & | < > ^ bare, and its \\" ends a quotation for cmd.exe."""
    if _PLAIN_IN_CMD.fullmatch(word):
        return word
    # cmd.exe expands %NAME% even in quotes. The program takes backslashes before a quote for escapes.
    pieces = (re.sub(r'(\\+)(?="|\Z)', r"\1\1", piece).replace('"', '""') for piece in word.split("%"))
    return "^%".join(piece and f'"{piece}"' for piece in pieces) or '""'
