"""Words replaced from a list."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from robustnlp._texts import as_items, as_text
from robustnlp.surfaces._surface import Surface, Unextendable
from robustnlp.surfaces._typos import Verbatim


class Substitutions(Unextendable, Surface):
    """Any word may be replaced by one that a table lists for it: synonyms, slang, or spellings seen in the wild.

    A word is looked up in lower case. A substitute may be written as listed, or with the word's capitals.

    Args:
        table: Words, each with its substitutes. A substitute may be any text, and is not itself replaced.
        split, edit_links: What a word is, as for `ED1`.
    """

    _table: dict[str, tuple[str, ...]]
    _json: bytes
    _digest: str

    def __init__(self, table: Mapping[str, Iterable[str]], split: str = "words", *, edit_links: bool = False) -> None:
        if not hasattr(table, "items"):
            raise ValueError(f"table must map words to lists of substitutes, not be a {type(table).__name__}")
        words = Verbatim(split, edit_links=edit_links)
        merged: dict[str, set[str]] = {}
        for word, given in table.items():
            if words.spans(as_text(word, "a word of the table")) != [(0, len(word))]:
                cure = "leave it out" + (", or use split='whitespace'" if word.split() == [word] else "")
                raise ValueError(
                    f"{word!r:.80} is not one word under the {split} split, so it would never match: {cure}"
                )
            name = f"the substitutes of {word!r:.80}"
            listed = as_items(given, name)
            merged.setdefault(_key(word), set()).update(as_text(text, f"one of {name}") for text in listed)
        ordered = {word: tuple(sorted(merged[word])) for word in sorted(merged) if merged[word]}
        if not ordered:
            raise ValueError("the table lists no substitutes")
        data = json.dumps(ordered, ensure_ascii=False, separators=(",", ":")).encode()
        digest = hashlib.sha256(data).hexdigest()
        vars(self).update(split=split, edit_links=words.edit_links, _table=ordered, _json=data, _digest=digest)

    def spellings(self, word: str) -> list[str]:
        """The word, and then its substitutes."""
        listed = self._table.get(_key(as_text(word, "the word")), ())
        if word.isupper() and len(word) > 1:
            listed += tuple(text.upper() for text in listed)
        elif word[:1].isupper():
            listed += tuple(text[:1].upper() + text[1:] for text in listed)
        return list(dict.fromkeys((word, *listed)))

    @property
    def description(self) -> str:
        return (
            f"any word replaced by a substitute from a table of {len(self._table):,} words (SHA-256 "
            f"{self._digest[:12]}), as listed or with the word's capitals. {self._describe_words()}"
        )

    def __eq__(self, other: object) -> bool:
        return (
            (self._json, self.description) == (other._json, other.description)
            if isinstance(other, Substitutions)
            else NotImplemented
        )

    def __hash__(self) -> int:
        return hash(self.description)

    def __repr__(self) -> str:
        return f"<Substitutions for {len(self._table):,} words, with the {self.split} split>"

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("a surface never changes: make another")


def table_of(surface: Substitutions) -> dict[str, tuple[str, ...]]:
    return surface._table


def _key(word: str) -> str:
    return word.lower().replace("’", "'")
