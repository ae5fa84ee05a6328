"""The beam search of Jones et al. (2020)."""

import collections
import copy
from collections.abc import Iterable
from random import Random
from typing import Any

from robustnlp._texts import Input, as_budget, as_whole_number
from robustnlp.evaluation.attacks._free_text import DEFAULT_WORDS, PaddingSearch, WordSearch, words_to_try
from robustnlp.evaluation.attacks._interface import Answer, Attack, Run, Search, strongest
from robustnlp.evaluation.attacks._template import Template, replaced
from robustnlp.surfaces._surface import Surface, Threat, threat_of
from robustnlp.surfaces._typos import ED1

_Beam = dict[tuple[str, ...], Answer]


class BeamSearch(Attack):
    """Visits each word once, in random order, tries some of its spellings, and keeps the texts of lowest margin.

    It stays inside its surface, so it can never break an example that is certified for that surface and budget. Under
    `Obfuscations` it first takes each word apart alone, and then visits those that mattered most first.

    Under `WordEdits` and `Padding` it writes common words, those of the texts first, which it ranks by asking about
    each alone. `candidates` is then how many, by default 1,000.

    Args:
        surface: What may be done to a word. By default the encoder's own or, without an encoder, `ED1()`.
        width: How many texts are kept. None keeps all, at a cost that is exponential in the number of words.
        budget: The most words to respell in one example. By default, all.
        candidates: How many random spellings of each word to try, beside the word itself. By default, those of Jones
            et al. (2020) for `ED1` and `Permutation`, and 8 for any other surface.
    """

    def __init__(
        self,
        surface: Surface | None = None,
        *,
        width: int | None = 5,
        budget: int | None = None,
        candidates: int | None = None,
    ) -> None:
        if surface is not None and not isinstance(surface, Surface):
            raise ValueError(f"surface must be a Surface, such as ED1(), not {surface!r:.60}")
        self.surface = surface
        self._width = None if width is None else as_whole_number(width, "width", 1)
        self._budget = as_budget(budget)
        self._draws = None if candidates is None else as_whole_number(candidates, "candidates", 1)
        self._seed = 0
        self._drawn: dict[str, list[str]] = {}

    @property
    def description(self) -> str:
        settings = ["unbounded" if self._width is None else f"width {self._width}"]
        if self._draws is not None:
            settings.append(f"{self._draws} random spellings of each word")
        if self._budget is not None:
            settings.append(f"respelling at most {self._budget} of the words")
        return f"beam search, {', '.join(settings)}"

    def search(self, clean: Answer, random: Random) -> Search:
        template = Template(clean.text, self._spans)
        beam: _Beam = {template.words: clean}
        order = random.sample(range(len(template.words)), len(template.words))
        if self._threat.ranks_words and self._budget != 0:
            probes = self._probes(template, clean.text)
            answers = yield list(probes.values())
            if answers and (best := strongest(answers)).fooled:
                return best.text
            margins = {index: answer.margin for index, answer in zip(probes, answers, strict=True)}
            order.sort(key=lambda index: margins.get(index, clean.margin))
        for index in order:
            word = template.words[index]
            spellings = self._spellings(word)
            grown = (replaced(words, index, typo) for words in beam for typo in spellings if typo != word)
            new = self._allowed(grown, template, clean.text)
            answers = yield list(new.values())
            if answers and (best := strongest(answers)).fooled:
                return best.text
            # Under a limit, a text must be free to save its edits for a later word.
            unchanged = beam if word in spellings or self._is_limited or not new else {}
            beam = self._pruned(unchanged | dict(zip(new, answers, strict=True)), template.words)
        return None

    @property
    def _threat(self) -> Threat:
        return threat_of(ED1() if self.surface is None else self.surface)

    @property
    def _words_are_independent(self) -> bool:
        return self._threat.unit != "edit"

    @property
    def _is_limited(self) -> bool:
        return self._budget is not None or not self._words_are_independent

    def _for_run(self, run: Run) -> Attack:
        attack = copy.copy(self)
        attack.surface = self.surface or run.encoder_surface or ED1()
        attack._threat.check_budget(self._budget)
        attack._seed, attack._drawn = run.seed, {}
        if (threat := attack._threat).provable_by is None:
            return attack
        words = words_to_try(run.inputs, self._draws or DEFAULT_WORDS)
        if not threat.is_padded:
            return WordSearch(threat.surface, words, self._width)
        inner = threat.unpadded
        attack.surface, has_inner = inner.surface, inner.unit is not None or inner.inner is not inner
        return PaddingSearch(threat.surface, words, attack._for_run(run) if has_inner else None, self._budget)

    def _behaviour(self, probes: list[Input]) -> Iterable[Any]:
        return (self._spellings(word) for probe in probes for word in Template(probe, self._spans).words)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return self._threat.spans(text)

    def _probes(self, template: Template, original: Input) -> dict[int, Input]:
        """For each word, the text with only that one respelt."""
        return {
            index: text
            for index, word in enumerate(template.words)
            for typo in self._spellings(word)[1:2]
            for text in self._allowed([replaced(template.words, index, typo)], template, original).values()
        }

    def _allowed(
        self, grown: Iterable[tuple[str, ...]], template: Template, original: Input
    ) -> dict[tuple[str, ...], Input]:
        if self._budget is not None:
            grown = (words for words in grown if _respelt(words, template.words) <= self._budget)
        texts = {words: template.fill(words) for words in grown}
        if self._words_are_independent and not self._threat.checks_whole_texts:
            return texts
        return {words: text for words, text in texts.items() if self._threat.surface.allows(original, text)}

    def _pruned(self, beam: _Beam, original: tuple[str, ...]) -> _Beam:
        """Under a limit each number of words respelt has a beam, or the first words visited would use it all up."""
        kept: _Beam = {}
        sizes: collections.Counter[int] = collections.Counter()
        for words in sorted(beam, key=lambda words: beam[words].margin):
            group = _respelt(words, original) if self._is_limited else 0
            if self._width is None or sizes[group] < self._width:
                kept[words] = beam[words]
                sizes[group] += 1
        return kept

    def _spellings(self, word: str) -> list[str]:
        """Drawn once for each distinct word, as in the paper's code, and alike in every process."""
        if word not in self._drawn:
            self._drawn[word] = list(dict.fromkeys(self._draw(word, Random(f"{self._seed} {word}"))))
        return self._drawn[word]

    def _draw(self, word: str, random: Random) -> list[str]:
        if self._draws is None:
            return self._threat.worth_trying(word, random)
        return [word, *self._threat.random_typos(word, self._draws, random)]


def _respelt(words: tuple[str, ...], original: tuple[str, ...]) -> int:
    return sum(map(str.__ne__, words, original))
