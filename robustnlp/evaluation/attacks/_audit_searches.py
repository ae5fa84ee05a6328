"""Searches that ask few questions, for an audit. Each keeps to a surface, and so can be set beside a certificate."""

import copy
import re
from collections.abc import Mapping
from random import Random
from typing import Any

from robustnlp._texts import Input, length_of
from robustnlp.evaluation.attacks._beam import BeamSearch
from robustnlp.evaluation.attacks._deepwordbug import DeepWordBug
from robustnlp.evaluation.attacks._greedy import DEEPWORDBUG_STOP_WORDS, GreedyAttack, Replacement
from robustnlp.evaluation.attacks._interface import Answer, Attack, Run, Search, strongest
from robustnlp.evaluation.attacks._template import Template
from robustnlp.evaluation.attacks._textfooler import TextFooler
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._word_edits import WordEdits

# The beam checks a copy of the whole text for each word before it asks anything, which takes quadratic time.
LONGEST_FOR_A_BEAM = 5000

_RANDOM_TRIES = 3
_SYNONYMS_OF_A_WORD = 8
_VOWEL = re.compile("[aeiouyà-æè-ïò-öø-ýаеёиоуыэюя]", re.IGNORECASE)


class RandomThenBeam(Attack):
    """Respells every word at random a few times, which is cheap however long the text, and then searches."""

    surface: Surface

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        self._beam: Attack = BeamSearch(surface, width=1)

    def search(self, clean: Answer, random: Random) -> Search:
        for _ in range(_RANDOM_TRIES):
            answers = yield self.surface.sample([clean.text], random.getrandbits(63))
            if (best := strongest(answers)).fooled:
                return best.text
        if length_of(clean.text) > LONGEST_FOR_A_BEAM:
            return None
        return (yield from self._beam.search(clean, random))

    def _for_run(self, run: Run) -> Attack:
        attack = copy.copy(self)
        attack._beam = self._beam._for_run(run)
        return attack


class FewEdits(DeepWordBug):
    """DeepWordBug, whose every counterexample is checked against the surface."""

    def __init__(self, surface: Edits) -> None:
        super().__init__(max_edits=surface.k)
        self.surface = surface


class FewSynonyms(TextFooler):
    """TextFooler on at most `surface.k` words. It has no sentence filter, which would cost more than the attack."""

    surface: WordEdits

    def __init__(self, surface: WordEdits, table: Mapping[str, Any]) -> None:
        super().__init__(table, sentence_encoder=None, part_of_speech=False, candidates=_SYNONYMS_OF_A_WORD)
        self.surface = surface

    def _replacements(
        self, template: Template, words: tuple[str, ...], index: int, random: Random
    ) -> list[Replacement]:
        return super()._replacements(template, words, index, random) if _may_edit(self.surface, template, words) else []


class FewMasks(GreedyAttack):
    """Writes stars inside at most `surface.k` words: for the first vowel, for every vowel, or for every letter."""

    surface: WordEdits

    def __init__(self, surface: WordEdits) -> None:
        super().__init__(None, DEEPWORDBUG_STOP_WORDS, second_only=False)
        self.surface = surface

    def _probe(self, template: Template, index: int) -> Input:
        return template.without(index)

    def _replacements(
        self, template: Template, words: tuple[str, ...], index: int, random: Random
    ) -> list[Replacement]:
        first, inner, last = words[index][0], words[index][1:-1], words[index][-1]
        masks = {_VOWEL.sub("*", inner, count=1), _VOWEL.sub("*", inner), "*" * len(inner)} - {inner}
        # Of those that fool the model, the search takes the one that is easiest to read.
        found = [Replacement(first + mask + last, similarity=-mask.count("*")) for mask in masks]
        return found if _may_edit(self.surface, template, words) else []


def _may_edit(surface: WordEdits, template: Template, words: tuple[str, ...]) -> bool:
    return bool(sum(map(str.__ne__, words, template.words)) < surface.k)


def ready_for(method: Attack, inputs: list[Input], seed: int) -> Attack:
    """The attack as `attack` would run it on these texts."""
    return method._for_run(Run(inputs, seed, None))
