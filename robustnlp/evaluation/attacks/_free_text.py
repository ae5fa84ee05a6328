"""What `BeamSearch` does where the attacker writes words of their own choosing: word edits, and padding."""

import collections
import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from random import Random
from typing import Any

from robustnlp._texts import Input, digest, from_parts, parts_of
from robustnlp.evaluation.attacks._interface import Answer, Attack, Search, strongest
from robustnlp.surfaces._surface import Surface, threat_of

DEFAULT_WORDS = 1000
_SHORTLIST = 32
_PADDING_SIZES = (4, 32, 256)
_PADDING_WORDS = 16

_Words = tuple[tuple[str, ...], ...]


def words_to_try(inputs: list[Input], count: int) -> list[str]:
    """The commonest words of the texts and, if those are too few, of English."""
    counts = collections.Counter(word for item in inputs for part in parts_of(item) for word in part.lower().split())
    words = sorted(filter(str.isalpha, counts), key=lambda word: (-counts[word], word))[:count]
    if len(words) < count:
        import wordfreq

        words = list(dict.fromkeys([*words, *wordfreq.top_n_list("en", count)]))[:count]
    return words


class _FreeTextSearch(Attack):
    surface: Surface

    def __init__(self, surface: Surface, words: list[str]) -> None:
        self.surface, self._words = surface, words

    def _resources(self) -> dict[str, str]:
        return {"words": f"{len(self._words):,} common words, those of the texts first ({digest(self._words)[:8]})"}

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return threat_of(self.surface).spans(text)

    def _ranked_words(self, like: Input) -> Generator[Sequence[Input], list[Answer], list[str]]:
        """By how far each, alone, is from the true class. Every example asks the same, so the model is asked once."""
        answers = yield [from_parts([word] * len(parts_of(like))) for word in self._words]
        return [word for _, word in sorted(zip((answer.margin for answer in answers), self._words, strict=True))]


class WordSearch(_FreeTextSearch):
    """Makes the best edit again and again: it writes the most harmful words over those whose loss matters most."""

    def __init__(self, surface: Surface, words: list[str], width: int | None) -> None:
        super().__init__(surface, words)
        self._width = width

    @property
    def description(self) -> str:
        return f"greedy search of word edits, {'unbounded' if self._width is None else f'width {self._width}'}"

    def search(self, clean: Answer, random: Random) -> Search:
        harmful = yield from self._ranked_words(clean.text)
        current = tuple(tuple(part[a:b] for a, b in self._spans(part)) for part in parts_of(clean.text))
        if self._width is not None:
            # Alone, a word may favour a class that this text is far from. So a spread of the best is tried in the text.
            shortlist = harmful[:_SHORTLIST] + harmful[_SHORTLIST : 8 * _SHORTLIST : 7]
            answers = yield [_text(_edited(current, 0, 0, 0, word)) for word in shortlist]
            harmful = [shortlist[at] for at in sorted(range(len(answers)), key=lambda at: answers[at].margin)]
        for step in range(threat_of(self.surface).most_cost(None) or 0):
            places = [(part, index) for part, words in enumerate(current) for index in range(len(words))]
            edited = [_edited(current, *place, 1) for place in places]
            answers = yield list(map(_text, edited))
            weakest = [place for _, place in sorted(zip((answer.margin for answer in answers), places, strict=True))]
            # A model may count a word once, so there is one more to try for each that has been written.
            words = harmful[: self._width and self._width + step]
            written = list(dict.fromkeys(_writings(current, weakest[: self._width], words)))
            answers = answers + (yield list(map(_text, written)))
            if (best := strongest(answers)).fooled:
                return best.text
            current = (edited + written)[answers.index(best)]
        return None


class PaddingSearch(_FreeTextSearch):
    """Pads with more and more harmful words. Failing that, it makes the inner attack inside the best padding."""

    def __init__(self, surface: Surface, words: list[str], inner: Attack | None, budget: int | None) -> None:
        super().__init__(surface, words)
        self._inner, self._budget = inner, budget

    @property
    def description(self) -> str:
        padding = f"padding with up to {_PADDING_SIZES[-1]} words at each end"
        return padding if self._inner is None else f"{padding}, then {self._inner.description}"

    def search(self, clean: Answer, random: Random) -> Search:
        harmful = yield from self._ranked_words(clean.text)
        best, padding = clean, ("", "")
        for size in _PADDING_SIZES:
            paddings = list(dict.fromkeys(_paddings(harmful, size)))
            answers = yield [_padded(clean.text, ends) for ends in paddings]
            if (found := strongest(answers)).fooled:
                return found.text
            if found.margin < best.margin:
                best, padding = found, paddings[answers.index(found)]
        if self._inner is None:
            return None
        search = self._inner.search(best._replace(text=clean.text), random)
        try:
            texts = next(search)
            while True:
                answers = yield [_padded(text, padding) for text in texts]
                texts = search.send([answer._replace(text=text) for text, answer in zip(texts, answers, strict=True)])
        except StopIteration as end:
            return None if end.value is None else _padded(end.value, padding)

    def _behaviour(self, probes: list[Input]) -> Iterable[Any]:
        return () if self._inner is None else self._inner._behaviour(probes)


def _edited(parts: _Words, part: int, index: int, removed: int, *new: str) -> _Words:
    return (*parts[:part], (*parts[part][:index], *new, *parts[part][index + removed :]), *parts[part + 1 :])


def _writings(parts: _Words, places: list[tuple[int, int]], words: list[str]) -> Iterator[_Words]:
    ends = [(part, index) for part, found in enumerate(parts) for index in (0, len(found))]
    for word in words:
        yield from (_edited(parts, *place, 1, word) for place in places)
        yield from (_edited(parts, *place, 0, word) for place in (*places, *ends))


def _text(parts: _Words) -> Input:
    return from_parts([" ".join(words) for words in parts])


def _paddings(harmful: list[str], size: int) -> Iterator[tuple[str, str]]:
    """The end of a line keeps the padding apart from the text, whatever direction controls that holds."""
    for words in (harmful[:1], harmful[:_PADDING_WORDS], harmful):
        padding = " ".join(itertools.islice(itertools.cycle(words), size))
        yield from (("", f"\n{padding}"), (f"{padding}\n", ""), (f"{padding}\n", f"\n{padding}"))


def _padded(text: Input, ends: tuple[str, str]) -> Input:
    return from_parts([ends[0] + part + ends[1] for part in parts_of(text)])
