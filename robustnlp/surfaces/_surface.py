"""An attack surface (a threat model), as users see it and as the rest of the package does."""

import abc
import functools
import itertools
import math
import secrets
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any, Literal, overload

from robustnlp import _core
from robustnlp._texts import Input, as_budget, as_input, as_text, as_whole_number, map_texts, parts_of
from robustnlp.surfaces._alphabets import core_surface, split_code
from robustnlp.surfaces._frontier import check_repeats
from robustnlp.surfaces._matching import Target, fewest_respelt
from robustnlp.surfaces._skeleton import Skeleton

MAX_LISTED_BYTES = 1 << 26
# How many of a word's spellings a search tries, unless the surface knows better.
SEARCH_DRAWS = 8
# A surface written in Python may list spellings without end.
_MOST_DRAWN_FROM = 100_000


class Unextendable:
    """For a surface that certification knows by its type, and so would pass over a subclass's changes."""

    def __init_subclass__(cls) -> None:
        if Unextendable not in cls.__bases__:
            raise TypeError(f"{cls.__name__} cannot extend a built-in surface of this kind: extend Surface")
        super().__init_subclass__()


class Surface(abc.ABC):
    """What an attacker may do to a text: give each of its words, independently, any of a set of spellings.

    To write your own, define `spellings`. Set `split` and `edit_links`, or override `spans`, to say what a word is.
    """

    split: str = "words"
    """``"words"``: runs of letters, with inner apostrophes. ``"whitespace"``: whatever lies between spaces."""

    edit_links: bool = False
    """Whether the letters in links, e-mail addresses and @handles are words, under the ``"words"`` split."""

    @abc.abstractmethod
    def spellings(self, word: str) -> Iterable[str]:
        """Every spelling that the attacker may give a word. The word itself is always allowed, listed or not."""

    def spans(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each word that the attacker may respell, in order."""
        splitter = core_surface(_core.PERMUTATION, split_code(self.split, self.edit_links), 0, "")
        return splitter.spans(as_text(text, "the text"))

    @property
    def description(self) -> str:
        """The surface in plain words, for reports."""
        return f"the spellings of {type(self).__name__}. {self._describe_words()}"

    def count(self, text: Input) -> int:
        """How many texts the attacker can make of this text or pair, itself included."""
        parts = parts_of(as_input(text, "the text"))
        return product([factor for part in parts for factor in self._threat().factors(part)])

    @overload
    def sample(self, texts: str, seed: int | None = None) -> str: ...
    @overload
    def sample(self, texts: Iterable[Any], seed: int | None = None) -> list[Any]: ...
    def sample(self, texts: Any, seed: int | None = None) -> Any:
        """Give every word a uniformly random spelling. A text gives a text, and a collection gives a list."""
        seed = secrets.randbits(64) if seed is None else as_whole_number(seed, "seed", 0) % 2**64
        return map_texts(functools.partial(self._threat().sample, seed=seed), texts)

    def allows(self, text: Input, candidate: Input, budget: int | None = None) -> bool:
        """Whether the attacker can turn `text` into `candidate`, respelling at most `budget` words."""
        threat = self._threat()
        threat.check_budget(as_budget(budget))
        return threat.costs_at_most(text, candidate, budget)

    def _threat(self) -> "Threat":
        return Threat(self)

    def _describe_words(self) -> str:
        if type(self).spans is not Surface.spans:
            return f"{type(self).__name__} says what a word is."
        if self.split == "whitespace":
            return "A word is whatever lies between spaces (the whitespace split), links and handles too."
        links = "can be attacked too" if self.edit_links else "are not attacked"
        return f"A word is a run of letters (the words split); links, addresses and @handles {links}."


class Threat:
    """The internal side of a surface, from `threat_of`. This base needs only the surface's `spellings` and `spans`."""

    unit: Literal["word", "edit", "word edit"] | None = "word"
    """What the cost of an attack counts."""

    native: _core.Surface | None = None
    """The C core's version of the surface, if it has one."""

    writes_any_character = False

    is_symmetric = False
    """Whether it is known that the attacker can undo any attack, at the same cost."""

    alphabet = ""
    """What an edit may write, where the `unit` is the edit and it may not write any character."""

    skeleton: Skeleton | None = None
    """If the attacker may go on to write any text with the same skeleton."""

    checks_whole_texts = False
    """Whether a search must ask `allows` about a text, though it took each word's spelling from this threat."""

    ranks_words = False
    """Whether a search visits first the words that matter most, as shown by their first spelling worth trying."""

    is_padded = False

    provable_by: str | None = None
    """If the attacker writes words of their own, which cannot be listed: the kind of model that has a proof."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface

    @property
    def unpadded(self) -> "Threat":
        """The attack that is made before any text is added."""
        return self

    def check_listable(self) -> None:
        if self.provable_by is not None:
            raise ValueError(
                f"this model cannot be proved against {self.surface!r:.200}, whose texts cannot be listed. That takes "
                f"{self.provable_by}. Any model can be measured by attack(method=BeamSearch(surface))"
            )

    @property
    def inner(self) -> "Threat":
        """The part of the attack that has a cost: all of it, but for disguises, obfuscations and padding."""
        return self

    def in_language(self, language: str) -> Surface:
        """What to build for: a copy with this language's letters, unless the surface was given its own."""
        return self.surface

    @property
    def has_older_tables(self) -> bool:
        """Whether it came from a stored encoder or votes, whose tables of characters are an earlier release's."""
        return False

    def writing(self, characters: str) -> Surface:
        """The surface with this alphabet. Only a threat that has an alphabet is asked."""
        raise NotImplementedError

    def check_budget(self, budget: int | None) -> None:
        """Refuse a budget of words, if the surface cannot take one."""

    def most_cost(self, budget: int | None) -> int | None:
        return 0 if self.unit is None else budget

    def tables(self) -> list[Any]:
        """As JSON data, the tables of characters that define the surface, and that its description cannot list."""
        return []

    def largest_cost(self, text: Input, budget: int | None) -> int:
        """What the dearest attack on this text or pair may cost."""
        most = self.most_cost(budget)
        if self.unit != "word":
            return 0 if self.unit is None else most or 0
        words = sum(len(self.spans(part)) for part in parts_of(text))
        return words if most is None else min(words, most)

    def costs_at_most(self, text: Input, candidate: Input, budget: int | None) -> bool:
        """As `Surface.allows`, with the budget in the threat's own `unit`."""
        budget = self.most_cost(budget)
        originals, candidates = parts_of(as_input(text, "the text")), parts_of(as_input(candidate, "the candidate"))
        if len(originals) != len(candidates):
            return False
        total = 0
        for original, changed in zip(originals, candidates, strict=True):
            cost = self.cost(original, changed)
            if cost is None:
                return False
            total += cost
        return budget is None or total <= budget

    def cost(self, text: str, candidate: str) -> int | None:
        """The least cost of an attack that writes the candidate. None if there is no such attack."""
        return self._cost(text, candidate, padded=False)

    def padded_cost(self, text: str, candidate: str) -> int | None:
        """The least cost of an attack that writes any stretch of the candidate."""
        return 0 if text in candidate else self._cost(text, candidate, padded=True)

    def _cost(self, text: str, candidate: str, padded: bool) -> int | None:
        # A typo can split a word, so the candidate is matched against the original's words, not split for itself.
        costs, copied = dict.fromkeys(range(len(candidate) + 1 if padded else 1), 0), 0
        for done, (start, end) in enumerate(spans := self.spans(text)):
            check_repeats(done, len(spans) - done, padded * (len(costs) - 1))
            between, word, copied = text[copied:start], text[start:end], end
            following: dict[int, int] = {}
            for position, cost in costs.items():
                if not candidate.startswith(between, position):
                    continue
                position += len(between)
                endings = [(position + length, cost + 1) for length in self.typo_lengths(word, candidate, position)]
                if candidate.startswith(word, position):
                    endings.append((position + len(word), cost))
                for ending, total in endings:
                    following[ending] = min(total, following.get(ending, total))
            costs = following
        rest = text[copied:]
        ends = (at for at in costs if candidate.startswith(rest, at) and (padded or at + len(rest) == len(candidate)))
        return min(map(costs.__getitem__, ends), default=None)

    def cost_towards(self, text: str, target: Target) -> int | None:
        """The least cost of an attack that writes any text that the target accepts."""
        return fewest_respelt(self.options(text), target)

    def spans(self, text: str) -> list[tuple[int, int]]:
        spans, previous_end = list(self.surface.spans(text)), 0
        for start, end in spans:
            if not previous_end <= start < end <= len(text):
                name = type(self.surface).__name__
                raise ValueError(f"{name}.spans must give ranges of the text, in order, with no overlap")
            previous_end = end
        return spans

    def typos(self, word: str) -> Iterator[str]:
        """The distinct spellings other than the word itself."""
        spellings, seen, name = self.surface.spellings(word), {word}, type(self.surface).__name__
        if isinstance(spellings, str):
            raise ValueError(f"{name}.spellings must give a collection of spellings, not one string")
        # A set's order changes from one process to the next, and results should not.
        for given in sorted(spellings) if isinstance(spellings, set | frozenset) else spellings:
            if (spelling := as_text(given, f"a spelling from {name}")) not in seen:
                seen.add(spelling)
                yield spelling

    def typo_lengths(self, word: str, candidate: str, start: int) -> Iterable[int]:
        """The lengths of the word's typos that `candidate` has at `start`."""
        return (len(typo) for typo in self.typos(word) if candidate.startswith(typo, start))

    def factors(self, text: str) -> list[int]:
        if self.native:
            return self.native.factors(text)
        return [1 + sum(1 for _ in self.typos(text[start:end])) for start, end in self.spans(text)]

    def options(self, text: str) -> list[list[str]]:
        """The text in pieces, each with everything that may stand in its place."""
        pieces, copied = [], 0
        for start, end in self.spans(text):
            pieces += [[text[copied:start]], [text[start:end], *self.typos(text[start:end])]]
            copied = end
        return [*pieces, [text[copied:]]]

    def sample(self, texts: tuple[str, ...], seed: int) -> list[str]:
        if self.native:
            return self.native.sample(texts, seed)
        generator = Random(seed)
        return ["".join(map(generator.choice, self.options(text))) for text in texts]

    def free_changes(self, text: str, share: float, generator: Random) -> str:
        """The text with a share of it changed in the ways that cost nothing, and so have no end."""
        return text

    def random_typos(self, word: str, count: int, random: Random) -> list[str]:
        try:
            typos = list(itertools.islice(self.typos(word), _MOST_DRAWN_FROM))
        except ValueError:  # There are too many to list.
            return [self.surface.sample(word, random.getrandbits(63)) for _ in range(count)]
        return random.sample(typos, min(count, len(typos)))

    def worth_trying(self, word: str, random: Random) -> list[str]:
        """The spellings of a word that a search tries by default."""
        return [word, *self.random_typos(word, SEARCH_DRAWS, random)]


def threat_of(surface: Surface) -> Threat:
    return surface._threat()


def product(factors: Sequence[int]) -> int:
    """For counts of any size. It multiplies halves, as a running product takes quadratic time on a long text."""
    if len(factors) <= 32:
        return math.prod(factors)
    middle = len(factors) // 2
    return product(factors[:middle]) * product(factors[middle:])
