"""What an encoder did to each word of a text."""

import dataclasses
import html
from typing import TYPE_CHECKING

import numpy as np

from robustnlp._texts import as_text

if TYPE_CHECKING:
    from robustnlp.encoding._encoder import Encoder

_STAND_IN = "unKnOwN"


@dataclasses.dataclass(frozen=True)
class ExplainedWord:
    """A word as typed, the lexicon word that it was read as (if any), and what the encoder wrote for it.

    `reach` holds every cluster that a typo in the word can lead to, by its most frequent word, the word's own first. It
    is None if the word has too many spellings to try.
    """

    word: str
    owner: str | None
    output: str
    cluster_size: int
    reach: tuple[str, ...] | None


class Explanation(tuple[ExplainedWord, ...]):
    """One `ExplainedWord` for each word, shown as a table."""

    __slots__ = ()

    def _rows(self) -> list[tuple[str, ...]]:
        rows = [("word", "read as", "written as", "cluster size", "typos also reach")]
        for item in self:
            others = "(too many to try)" if item.reach is None else ", ".join(item.reach[1:])
            rows.append((item.word, item.owner or "(unknown)", item.output, str(item.cluster_size), others))
        return [tuple(cell if cell.isprintable() else repr(cell) for cell in row) for row in rows]

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for index, row in enumerate(self._rows())
            for tag in ["td" if index else "th"]
        )
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>'


def explain(encoder: "Encoder", text: str, unknown: str) -> Explanation:
    representatives = encoder._content.representatives
    sizes = np.bincount(representatives)
    (text,) = encoder._content.reading.prepared([as_text(text, "the text")])
    explained, spans = [], encoder._word_surface.spans(text)
    for (start, end), output in zip(spans, _outputs(encoder, text, spans, unknown), strict=True):
        word = text[start:end]
        owner, reach = encoder._lexicon.owner(word), encoder._reach(word, None, encoder._word_surface, unknown)
        explained.append(
            ExplainedWord(
                word=word,
                owner=None if owner is None else encoder._lexicon.word(owner),
                output=output,
                cluster_size=0 if owner is None else int(sizes[representatives[owner]]),
                reach=tuple(str(encoding) for encoding, _, _ in reach._choices()) if reach._complete else None,
            )
        )
    return Explanation(explained)


def _outputs(encoder: "Encoder", text: str, spans: list[tuple[int, int]], unknown: str) -> list[str]:
    """What `encode` writes for each word. The output is split again, so an unknown word needs a stand-in."""
    written = encoder._encode(text, unknown).replace(unknown, _STAND_IN)
    alone = [encoder._undecoded(text[start:end], unknown) for start, end in spans]
    found = [written[start:end] for start, end in encoder._word_surface.spans(written)]
    if len(found) != len(alone):
        return alone
    return [unknown if word == _STAND_IN else word for word in found]
