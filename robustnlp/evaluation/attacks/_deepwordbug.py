"""DeepWordBug (Gao et al. 2018), as TextAttack has it."""

import string
from collections.abc import Iterable
from random import Random

from rapidfuzz.distance import Levenshtein

from robustnlp._texts import Input, as_whole_number, parts_of
from robustnlp.evaluation.attacks._greedy import DEEPWORDBUG_STOP_WORDS, GreedyAttack, Replacement
from robustnlp.evaluation.attacks._template import Template, replaced


class DeepWordBug(GreedyAttack):
    """Ranks the words by writing ``[UNK]`` for each, then tries four random typos in each word in turn.

    The typos reach first and last characters, so they leave the surface of `ED1`.

    Args:
        max_edits: The greatest Levenshtein distance from the original.
        stop_words: Words to leave alone, compared with their case. By default, NLTK's English ones.
        second_only: Whether to leave the first text of a pair alone.
    """

    def __init__(
        self, *, max_edits: int = 30, stop_words: Iterable[str] | None = None, second_only: bool = False
    ) -> None:
        super().__init__(stop_words, DEEPWORDBUG_STOP_WORDS, second_only)
        self._max_edits = as_whole_number(max_edits, "max_edits", 1)

    @property
    def description(self) -> str:
        return ", ".join(["DeepWordBug", f"edit distance at most {self._max_edits}", *self._unusual])

    def _probe(self, template: Template, index: int) -> Input:
        return template.fill(replaced(template.words, index, "[UNK]"))

    def _replacements(
        self, template: Template, words: tuple[str, ...], index: int, random: Random
    ) -> list[Replacement]:
        original = parts_of(template.fill(template.words))

        def is_near(typo: str) -> bool:
            changed = parts_of(template.fill(replaced(words, index, typo)))
            pairs = zip(original, changed, strict=True)
            return sum(Levenshtein.distance(a, b, score_cutoff=self._max_edits) for a, b in pairs) <= self._max_edits

        return [Replacement(typo) for typo in _typos(words[index], random) if typo != words[index] and is_near(typo)]


def _typos(word: str, random: Random) -> list[str]:
    if len(word) < 2:
        return []
    swap = random.randrange(len(word) - 1)
    substitute, delete, insert = (random.randrange(len(word)) for _ in range(3))
    return [
        word[:swap] + word[swap + 1] + word[swap] + word[swap + 2 :],
        word[:substitute] + random.choice(string.ascii_letters) + word[substitute + 1 :],
        word[:delete] + word[delete + 1 :],
        word[:insert] + random.choice(string.ascii_letters) + word[insert:],
    ]
