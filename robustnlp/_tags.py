"""Unicode's tag characters, which spell ASCII where no screen shows it. A language model reads them."""

import re

_FIRST_TAG = 0xE0000
_TAG = re.compile("[\U000e0020-\U000e007e]")
# The flags of England, Scotland and Wales are the only emoji that are written with tags.
_FLAG = re.compile(
    "|".join(f"🏴{''.join(chr(_FIRST_TAG + ord(c)) for c in code)}\U000e007f" for code in ("gbeng", "gbsct", "gbwls"))
)


def hidden_message(text: str) -> str:
    return "".join(map(_spelt, _TAG.findall(_FLAG.sub("", text))))


def with_tags_spelt(text: str) -> str:
    """Each tag is written out in its place, among the characters that show."""
    return _TAG.sub(lambda tag: _spelt(tag[0]), _FLAG.sub("🏴", text))


def _spelt(tag: str) -> str:
    return chr(ord(tag) - _FIRST_TAG)
