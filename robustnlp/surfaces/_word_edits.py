"""A few whole words, changed at will."""

import dataclasses
import string
from random import Random
from typing import NoReturn

from rapidfuzz.distance import Levenshtein

from robustnlp import _core
from robustnlp._texts import Input, as_whole_number
from robustnlp.surfaces._frontier import check_repeats
from robustnlp.surfaces._surface import Surface, Threat, Unextendable

_LONGEST_SAMPLED_WORD = 8


@dataclasses.dataclass(frozen=True)
class WordEdits(Unextendable, Surface):
    """Up to `k` words inserted, deleted or replaced, by any words: so any typo, synonym or addition, within `k`.

    A word is whatever lies between spaces, and the spaces themselves may change freely. The two texts of a pair share
    the `k` edits. `sample` makes `k` random edits to each text.

    Args:
        k: The most edits.
    """

    k: int = 1

    split = "whitespace"
    edit_links = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", as_whole_number(self.k, "k", 1))
        if self.k > _core.MAX_WORD_EDITS:
            raise ValueError(f"k is {self.k}, and the most is {_core.MAX_WORD_EDITS}")

    @property
    def description(self) -> str:
        return (
            f"{'one word' if self.k == 1 else f'up to {self.k} words'} inserted, deleted or replaced, anywhere in the "
            "example and by any word. A word is whatever lies between spaces, and the spacing may change too."
        )

    def spellings(self, word: str) -> NoReturn:
        raise ValueError("a word can be replaced by any other, and those cannot be listed: use sample or allows")

    def count(self, text: Input) -> NoReturn:
        raise ValueError("word edits cannot be counted, as a word can be of any length")

    def _threat(self) -> Threat:
        return _WordEditThreat(self)


class _WordEditThreat(Threat):
    surface: WordEdits
    unit = "word edit"
    is_symmetric = True
    provable_by = "a VoteClassifier that was trained without protect="

    def check_budget(self, budget: int | None) -> None:
        if budget is not None:
            raise ValueError("WordEdits has a limit of its own: leave the budget out, and set k")

    def most_cost(self, budget: int | None) -> int:
        return self.surface.k if budget is None else min(budget, self.surface.k)

    def cost(self, text: str, candidate: str) -> int | None:
        # Strings would be compared by their hashes.
        numbers: dict[str, int] = {}
        old, new = ([numbers.setdefault(word, len(numbers)) for word in self._words(t)] for t in (text, candidate))
        return Levenshtein.distance(old, new)

    def padded_cost(self, text: str, candidate: str) -> int | None:
        """The padding can run into the first and the last word that are kept."""
        if text in candidate:
            return 0
        old, new = self._words(text), self._words(candidate)
        k, least = self.surface.k, len(old)
        # By how many of the candidate's words have been passed: the least cost, once a word has been kept, if within k.
        row: dict[int, int] = {}
        for done, word in enumerate(old):
            above, row, left = row, {}, len(old) - done - 1
            check_repeats(done, left, len(above) - 2 * k - 1)
            near = {passed + step for passed, cost in above.items() for step in range(-1, k - cost + 1)}
            for place in range(len(new)) if done <= k else sorted(near - {-1}):
                if place >= len(new):
                    break
                found, diagonal = new[place], above.get(place, len(old))
                cost = min(diagonal + (found != word), above.get(place + 1, k) + 1, row.get(place, k) + 1)
                if word in found:
                    least = min(least, (min(diagonal, done) if found.startswith(word) else done) + left)
                    cost = min(cost, done) if found.endswith(word) else cost
                if cost <= k:
                    row[place + 1] = cost
        return least if least <= k else None

    def sample(self, texts: tuple[str, ...], seed: int) -> list[str]:
        generator = Random(seed)
        return [self._edited(self._words(text), generator) for text in texts]

    def _words(self, text: str) -> list[str]:
        return [text[start:end] for start, end in self.surface.spans(text)]

    def _edited(self, words: list[str], generator: Random) -> str:
        for _ in range(self.surface.k):
            writes, removes = generator.choice([(1, 0), (1, 1), (0, 1)]) if words else (1, 0)
            place = generator.randrange(len(words) + 1 - removes)
            words[place : place + removes] = [random_word(generator)] * writes
        return " ".join(words)


def random_word(generator: Random) -> str:
    return "".join(generator.choices(string.ascii_lowercase, k=generator.randint(1, _LONGEST_SAMPLED_WORD)))
