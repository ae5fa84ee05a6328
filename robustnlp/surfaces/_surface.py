"""The interface of an attack surface."""

import abc
import functools
import random
import secrets
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Literal, overload

from robustnlp import _core
from robustnlp._counting import product
from robustnlp._texts import Input, as_budget, as_input, as_text, as_whole_number, map_texts, parts_of
from robustnlp.surfaces._characters import core_surface, split_code
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._matching import Target, fewest_respelt

MAX_LISTED_BYTES = 1 << 26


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

    _unit: ClassVar[Literal["word", "edit"] | None] = "word"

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
        return product([factor for part in parts_of(as_input(text, "the text")) for factor in self._factors(part)])

    @overload
    def sample(self, texts: str, seed: int | None = None) -> str: ...
    @overload
    def sample(self, texts: Iterable[Any], seed: int | None = None) -> list[Any]: ...
    def sample(self, texts: Any, seed: int | None = None) -> Any:
        """Give every word a uniformly random spelling. A text gives a text, and a collection gives a list."""
        seed = secrets.randbits(64) if seed is None else as_whole_number(seed, "seed", 0) % 2**64
        return map_texts(functools.partial(self._sample, seed=seed), texts)

    def allows(self, text: Input, candidate: Input, budget: int | None = None) -> bool:
        """Whether the attacker can turn `text` into `candidate`, respelling at most `budget` words."""
        self._check_budget(as_budget(budget))
        return self._costs_at_most(text, candidate, budget)

    def _costs_at_most(self, text: Input, candidate: Input, budget: int | None) -> bool:
        """In the surface's own unit."""
        budget = self._most_cost(budget)
        originals, candidates = parts_of(as_input(text, "the text")), parts_of(as_input(candidate, "the candidate"))
        if len(originals) != len(candidates):
            return False
        total = 0
        for original, changed in zip(originals, candidates, strict=True):
            cost = self._fewest_respelt(original, changed)
            if cost is None:
                return False
            total += cost
        return budget is None or total <= budget

    @property
    def _native(self) -> _core.Surface | None:
        """The C core's version of this surface, if it has one."""
        return None

    @property
    def _words_are_independent(self) -> bool:
        return self._unit != "edit"

    def _check_budget(self, budget: int | None) -> None:
        return None

    def _most_cost(self, budget: int | None) -> int | None:
        return budget

    def _in_language(self, language: str) -> "Surface":
        """With this language's letters, unless it was given its own."""
        return self

    def _fewest_under_fold(self, text: str, candidate: str, fold: Fold) -> int | None:
        """The least cost of any attack that has the candidate's fold."""
        return fewest_respelt(self._options(text), Target(candidate, fold))

    def _describe_words(self) -> str:
        if type(self).spans is not Surface.spans:
            return f"{type(self).__name__} says what a word is."
        if self.split == "whitespace":
            return "A word is whatever lies between spaces (the whitespace split), links and handles too."
        links = "can be attacked too" if self.edit_links else "are not attacked"
        return f"A word is a run of letters (the words split); links, addresses and @handles {links}."

    def _checked_spans(self, text: str) -> list[tuple[int, int]]:
        spans, previous_end = list(self.spans(text)), 0
        for start, end in spans:
            if not previous_end <= start < end <= len(text):
                raise ValueError(f"{type(self).__name__}.spans must give ranges of the text, in order, with no overlap")
            previous_end = end
        return spans

    def _typos(self, word: str) -> Iterator[str]:
        """The distinct spellings other than the word itself."""
        spellings, seen = self.spellings(word), {word}
        if isinstance(spellings, str):
            raise ValueError(f"{type(self).__name__}.spellings must give a collection of spellings, not one string")
        # A set's order changes from one process to the next, and results should not.
        for spelling in sorted(spellings) if isinstance(spellings, set | frozenset) else spellings:
            if as_text(spelling, f"a spelling from {type(self).__name__}") not in seen:
                seen.add(spelling)
                yield spelling

    def _factors(self, text: str) -> list[int]:
        if self._native:
            return self._native.factors(text)
        return [1 + sum(1 for _ in self._typos(text[start:end])) for start, end in self._checked_spans(text)]

    def _options(self, text: str) -> list[list[str]]:
        """The text in pieces, each with everything that may stand in its place."""
        pieces, copied = [], 0
        for start, end in self._checked_spans(text):
            pieces += [[text[copied:start]], [text[start:end], *self._typos(text[start:end])]]
            copied = end
        return [*pieces, [text[copied:]]]

    def _sample(self, texts: tuple[str, ...], seed: int) -> list[str]:
        if self._native:
            return self._native.sample(texts, seed)
        generator = random.Random(seed)
        return ["".join(map(generator.choice, self._options(text))) for text in texts]

    def _typo_lengths(self, word: str, candidate: str, start: int) -> Iterable[int]:
        """The lengths of the word's typos that `candidate` has at `start`."""
        return (len(typo) for typo in self._typos(word) if candidate.startswith(typo, start))

    def _fewest_respelt(self, text: str, candidate: str) -> int | None:
        # A typo can split a word, so the candidate is matched against the original's words, not split for itself.
        costs, copied = {0: 0}, 0
        for start, end in self._checked_spans(text):
            between, word, copied = text[copied:start], text[start:end], end
            following: dict[int, int] = {}
            for position, cost in costs.items():
                if not candidate.startswith(between, position):
                    continue
                position += len(between)
                endings = [(position + length, cost + 1) for length in self._typo_lengths(word, candidate, position)]
                if candidate.startswith(word, position):
                    endings.append((position + len(word), cost))
                for ending, total in endings:
                    following[ending] = min(total, following.get(ending, total))
            costs = following
        return min((cost for position, cost in costs.items() if candidate[position:] == text[copied:]), default=None)
