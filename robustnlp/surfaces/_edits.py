"""A few edits anywhere in a text."""

import dataclasses
import reprlib
from collections import Counter
from random import Random

from rapidfuzz.distance import Levenshtein

from robustnlp import _core
from robustnlp._texts import Input, as_input, as_text, as_whole_number, parts_of
from robustnlp.surfaces import _alphabets
from robustnlp.surfaces._alphabets import ALL_CHARACTERS, ANY, KEYBOARD
from robustnlp.surfaces._matching import Target, fewest_edits
from robustnlp.surfaces._surface import MAX_LISTED_BYTES, Surface, Threat, Unextendable

_MOST_COUNTING_STEPS = 2_000_000


@dataclasses.dataclass(frozen=True)
class Edits(Unextendable, Surface):
    """Up to `k` insertions, substitutions and deletions of a character, anywhere, so that words split and join.

    The two texts of a pair share the `k` edits. A swap takes two. `sample` makes `k` random edits to each text.

    Args:
        k: The most edits.
        alphabet: The characters that may be written, or ``"any"`` for all of Unicode.
    """

    k: int = 1
    alphabet: str = dataclasses.field(default=ANY, kw_only=True)

    split = "whitespace"
    edit_links = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", as_whole_number(self.k, "k", 1))
        object.__setattr__(self, "alphabet", _alphabets.as_alphabet(self.alphabet))
        if self.k > _core.MAX_EDITS:
            raise ValueError(f"k is {self.k}, and the most is {_core.MAX_EDITS}")
        if self.alphabet == KEYBOARD:
            raise ValueError("keyboard neighbours are a choice of ED1's: give Edits characters, or 'any'")

    @property
    def description(self) -> str:
        return (
            f"{'one edit' if self.k == 1 else f'up to {self.k} edits'} anywhere in the example: insert or substitute "
            f"{_alphabets.describe(self.alphabet)}, or delete a character. Spaces, punctuation and links count too, "
            "so words split and join. A swap is two edits."
        )

    def spellings(self, word: str) -> list[str]:
        """Every text within `k` edits of a word or a short text, the original first."""
        if self.alphabet == ANY or self.count(as_text(word, "the word")) * (len(word) + self.k) > MAX_LISTED_BYTES // 8:
            raise ValueError(f"{reprlib.repr(word)} has too many spellings to list: use count, sample or allows")
        found = {word: None}
        for _ in range(self.k):
            for text in list(found):
                for place in range(len(text) + 1):
                    head, rest = text[:place], text[place:]
                    found |= {head + new + end: None for new in ("", *self.alphabet) for end in (rest, rest[1:])}
        return list(found)

    def count(self, text: Input) -> int:
        ways = Counter({0: 1})
        for part in parts_of(as_input(text, "the text")):
            at_distance, before, ways = self._count_by_distance(part), ways, Counter()
            for spent, first in before.items():
                ways.update({spent + more: first * second for more, second in at_distance.items()})
        return sum(number for distance, number in ways.items() if distance <= self.k)

    def _threat(self) -> Threat:
        return _EditThreat(self)

    def _count_by_distance(self, text: str) -> Counter[int]:
        """Walks every string at once. Those with the same row of distances to the text's prefixes go together."""
        k, size = self.k, ALL_CHARACTERS if self.alphabet == ANY else len(self.alphabet)
        # A row holds the prefixes of the text that are within k edits, each with its distance.
        rows = Counter({tuple((length, length) for length in range(min(k, len(text)) + 1)): 1})
        found: Counter[int] = Counter()
        steps = 0
        while rows:
            following: Counter[tuple[tuple[int, int], ...]] = Counter()
            for row, number in rows.items():
                if row[-1][0] == len(text):
                    found[row[-1][1]] += number
                near = set(text[row[0][0] : row[-1][0] + k + 1])
                writable = {c for c in near if self.alphabet == ANY or c in self.alphabet}
                for character, alike in (*((c, 1) for c in near), (None, size - len(writable))):
                    after = _next_row(row, text, character, character is None or character in writable, k)
                    if after and alike:
                        following[after] += number * alike
                steps += len(near) + 1
                if steps > _MOST_COUNTING_STEPS:
                    raise ValueError(f"{reprlib.repr(text)} is too long for its texts within {k} edits to be counted")
            rows = following
        return found


class _EditThreat(Threat):
    surface: Edits
    unit = "edit"

    def __init__(self, surface: Edits) -> None:
        super().__init__(surface)
        self.k, self.alphabet, self.writes_any_character = surface.k, surface.alphabet, surface.alphabet == ANY
        # A character outside the alphabet can be deleted, and not written again.
        self.is_symmetric = self.writes_any_character

    def check_budget(self, budget: int | None) -> None:
        if budget is not None:
            raise ValueError("a budget counts words, and Edits has a limit of its own: leave it out, and set k")

    def most_cost(self, budget: int | None) -> int:
        return self.k if budget is None else min(budget, self.k)

    def writing(self, characters: str) -> Edits:
        return dataclasses.replace(self.surface, alphabet=_alphabets.listed(characters))

    def _cost(self, text: str, candidate: str, padded: bool) -> int | None:
        if self.writes_any_character and not padded:
            distance = Levenshtein.distance(text, candidate, score_cutoff=self.k)
            return distance if distance <= self.k else None
        target = Target(candidate, padded=padded)
        return fewest_edits(
            text,
            target,
            self.k,
            lambda state: [c for c in target.next_character(state) if self.alphabet == ANY or c in self.alphabet],
        )

    def cost_towards(self, text: str, target: Target) -> int | None:
        letters = target.stand_ins if self.alphabet == ANY else self.alphabet
        return fewest_edits(text, target, self.k, target.worth_writing(letters))

    def sample(self, texts: tuple[str, ...], seed: int) -> list[str]:
        generator = Random(seed)
        return [self._edited(text, generator) for text in texts]

    def random_typos(self, word: str, count: int, random: Random) -> list[str]:
        if self.k == 1:
            return super().random_typos(word, count, random)
        # A draw spends all k edits on one word, so half are single edits, which can be spread over several.
        single = _EditThreat(dataclasses.replace(self.surface, k=1)).random_typos(word, (count + 1) // 2, random)
        return single + self.surface.sample([word] * (count // 2), random.getrandbits(63))

    def _edited(self, text: str, generator: Random) -> str:
        for _ in range(self.k):
            writes, removes = generator.choice([(1, 0), (1, 1), (0, 1)]) if text else (1, 0)
            place = generator.randrange(len(text) + 1 - removes)
            text = text[:place] + self._random_character(generator) * writes + text[place + removes :]
        return text

    def _random_character(self, generator: Random) -> str:
        if self.alphabet != ANY:
            return generator.choice(self.alphabet)
        # Most of Unicode is unassigned, so half of the draws are from what people type.
        point = generator.randrange(ALL_CHARACTERS) if generator.random() < 0.5 else generator.randrange(32, 127)
        return chr(point if point < 0xD800 else point + 0x800)


def _next_row(
    row: tuple[tuple[int, int], ...], text: str, character: str | None, is_writable: bool, k: int
) -> tuple[tuple[int, int], ...]:
    before, after = dict(row), dict[int, int]()
    for length in range(row[0][0], min(len(text), row[-1][0] + k + 1) + 1):
        costs = [after.get(length - 1, k) + 1]
        if length and text[length - 1] == character:
            costs.append(before.get(length - 1, k + 1))
        if is_writable:
            costs += [before.get(length - 1, k) + 1, before.get(length, k) + 1]
        if min(costs) <= k:
            after[length] = min(costs)
    return tuple(after.items())
