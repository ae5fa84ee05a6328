"""What an encoder did to each word of a text."""

import dataclasses
import html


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
