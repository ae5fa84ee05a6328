"""How well an encoder works: on each word of a text, and over its lexicon."""

import dataclasses
import functools
import html
import re

import numpy as np

from robustnlp import _core
from robustnlp._texts import as_text
from robustnlp.encoding._build import thread_count
from robustnlp.encoding._lexicon import shares
from robustnlp.encoding._stages import ClusterStages, Stages
from robustnlp.surfaces._typos import TypoThreat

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


@functools.singledispatch
def explain(encoder: Stages, text: str, unknown: str) -> Explanation:
    """Each kind of stages registers its own."""
    raise NotImplementedError


@explain.register
def _explain(encoder: ClusterStages, text: str, unknown: str) -> Explanation:
    representatives = encoder.content.representatives
    sizes = np.bincount(representatives)
    (text,) = encoder.reading.prepared([as_text(text, "the text")])
    explained, spans = [], encoder.reading.word_surface.spans(text)
    for (start, end), output in zip(spans, _outputs(encoder, text, spans, unknown), strict=True):
        word = text[start:end]
        owner, reach = encoder.lexicon.owner(word), encoder.reach(word, None, encoder.reading.word_surface, unknown)
        explained.append(
            ExplainedWord(
                word=word,
                owner=None if owner is None else encoder.lexicon.word(owner),
                output=output,
                cluster_size=0 if owner is None else int(sizes[representatives[owner]]),
                reach=tuple(str(encoding) for encoding, _, _ in reach.choices()) if reach.missing is None else None,
            )
        )
    return Explanation(explained)


def _outputs(encoder: ClusterStages, text: str, spans: list[tuple[int, int]], unknown: str) -> list[str]:
    """What `encode` writes for each word. The output is split again, so an unknown word needs a stand-in."""
    written = encoder.encode(text, unknown).replace(unknown, _STAND_IN)
    alone = [encoder.undecoded(text[start:end], unknown) for start, end in spans]
    found = [written[start:end] for start, end in encoder.reading.word_surface.spans(written)]
    if len(found) != len(alone):
        return alone
    return [word.replace(_STAND_IN, unknown) for word in found]


@dataclasses.dataclass(frozen=True)
class Objective:
    """What clustering lowers: ``value = gamma * fidelity + (1 - gamma) * stability``.

    `fidelity` is the chance that two draws from a cluster are different words: 0 when nothing is merged. `stability` is
    the mean number of encodings that a word's typos reach: 1 when no typo matters. Both weigh words by frequency.
    """

    value: float
    fidelity: float
    stability: float


@functools.singledispatch
def objective_of(encoder: Stages) -> Objective:
    raise NotImplementedError


@objective_of.register
def _objective_of(encoder: ClusterStages) -> Objective:
    weights, representatives = shares(encoder.content.weights), encoder.content.representatives
    surface, words = encoder.reading.word_surface, encoder.content.words.decode()
    if (kind := TypoThreat(encoder.reading.typos).core_arguments[0]) in (_core.ED1, _core.PERMUTATION):
        reach_sizes = encoder.native.survey(thread_count(None))[1]
        # The survey reads each typo as one word, but deleting the n of rock'n'roll leaves two.
        unsurveyed = re.findall(r"(?m)^.*'.'.*$", words) if kind == _core.ED1 and surface.split == "words" else []
    else:
        reach_sizes, unsurveyed = np.ones(len(weights), np.uint32), words.split()
    for word in unsurveyed:
        reach_sizes[encoder.lexicon.owner(word)] = encoder.whole_reach(word, None, surface).count
    cluster_weights = np.bincount(representatives, weights)[representatives]
    fidelity = float(weights @ (1 - weights / cluster_weights))
    stability = float(weights @ reach_sizes)
    gamma = encoder.content.gamma
    return Objective(gamma * fidelity + (1 - gamma) * stability, fidelity, stability)
