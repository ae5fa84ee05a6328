"""The search that TextFooler and DeepWordBug share: rank the words, then replace each in turn."""

import abc
from collections.abc import Iterable
from random import Random
from typing import NamedTuple

from robustnlp._texts import Input, as_items, as_text
from robustnlp.attacks._interface import Answer, Attack, Search
from robustnlp.attacks._words import Template, replaced
from robustnlp.jobs._inputs import digest


class Replacement(NamedTuple):
    word: str
    similarity: float = 1.0


class GreedyAttack(Attack):
    def __init__(self, stop_words: Iterable[str] | None, usual: frozenset[str], second_only: bool) -> None:
        if stop_words is None:
            self._stop_words = usual
        else:
            self._stop_words = frozenset(as_text(word, "a stop word") for word in as_items(stop_words, "stop_words"))
        self._second_only = bool(second_only)
        self._unusual = ["only the second text of a pair"] if second_only else []
        if self._stop_words != usual:
            self._unusual.append(f"{len(self._stop_words):,} stop words ({digest(sorted(self._stop_words))[:8]})")

    @abc.abstractmethod
    def _probe(self, template: Template, index: int) -> Input:
        """The text that shows how much a word matters."""

    @abc.abstractmethod
    def _replacements(
        self, template: Template, words: tuple[str, ...], index: int, random: Random
    ) -> list[Replacement]:
        """What may stand at `index` among the current `words`."""

    def search(self, clean: Answer, random: Random) -> Search:
        template = Template(clean.text)
        words, log_odds = template.words, clean.log_odds
        attacked = template.last_part if self._second_only else range(len(words))
        eligible = [index for index in attacked if words[index] not in self._stop_words]
        probes = yield [self._probe(template, index) for index in eligible]
        for _, index in sorted((probe.log_odds, index) for probe, index in zip(probes, eligible, strict=True)):
            options = {
                template.fill(replaced(words, index, option.word)): option
                for option in self._replacements(template, words, index, random)
            }
            answers = sorted((yield sorted(options)), key=lambda answer: answer.log_odds)
            if not answers or answers[0].log_odds >= log_odds:
                continue
            if answers[0].fooled:
                leading = next((at for at, answer in enumerate(answers) if not answer.fooled), len(answers))
                return max((answer.text for answer in answers[:leading]), key=lambda text: options[text].similarity)
            words, log_odds = replaced(words, index, options[answers[0].text].word), answers[0].log_odds
        return None
