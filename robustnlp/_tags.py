"""Unicode's tag characters, which spell ASCII where no screen shows it. A language model reads them."""

import re

_FIRST_TAG = 0xE0000
_TAG = re.compile("[\U000e0020-\U000e007e]")
# The flags of England, Scotland and Wales are the only emoji that are written with tags.
_FLAG = re.compile(
    "|".join(f"🏴{''.join(chr(_FIRST_TAG + ord(c)) for c in code)}\U000e007f" for code in ("gbeng", "gbsct", "gbwls"))
)


def hidden_message(text: str) -> str:
    return "".join(chr(ord(tag) - _FIRST_TAG) for tag in _TAG.findall(_FLAG.sub("", text)))
