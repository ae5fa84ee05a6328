"""What people write to get past a filter, and still be read."""

import dataclasses
import unicodedata
from collections.abc import Mapping
from random import Random
from typing import Any, NoReturn

from robustnlp._texts import Input, as_input, as_text, from_parts, parts_of
from robustnlp.surfaces._classes import as_changes, earlier_skeleton_for, skeleton_for
from robustnlp.surfaces._evasions import Evader
from robustnlp.surfaces._languages import as_language, name_of
from robustnlp.surfaces._layers import LayerThreat, check_inner
from robustnlp.surfaces._matching import SkeletonTarget
from robustnlp.surfaces._skeleton import Skeleton, without_controls
from robustnlp.surfaces._surface import SEARCH_DRAWS, Surface, Threat, Unextendable
from robustnlp.surfaces._typos import Verbatim

# By how many letters one edit can change a skeleton's length, with room to spare: a ligature has up to 18.
_MOST_LETTERS_AN_EDIT = 64
_SAMPLED_SHARE = 0.6
_EVERY_WORD = Verbatim(edit_links=True)


@dataclasses.dataclass(frozen=True)
class Obfuscations(Unextendable, Surface):
    """Any amount of leetspeak, spacing, punctuation, emoji, repeated letters, joined words and look-alikes.

    An obfuscation of a text is any text with the same `skeleton`. `sample` obfuscates about six words in ten.

    Args:
        surface: Another attack, such as ``Edits(1)``, which is made first, on the text in the order in which it is
            shown. It writes no direction controls. A budget limits that attack, and never the obfuscations.
        language: Whose letters are told apart. None means English. `Encoder.build` makes a copy in its own
            language, which is the encoder's `surface`.
        classes: Changes to the table of characters that are read as one letter. Each entry replaces that letter's
            row: ``{"b": "8", "i": "1l"}`` reads 8 as b, and ``!`` as nothing. Those under ``""`` are dropped.
    """

    surface: Surface | None = None
    language: str | None = None
    classes: Mapping[str, str] | None = dataclasses.field(default=None, hash=False)
    # The tables of the encoder that this came from. Unicode's data changes, and a stored encoder must not.
    _stored: Skeleton | None = dataclasses.field(default=None, kw_only=True, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.language is not None:
            as_language(self.language)
        check_inner(self, self.surface)
        if self.classes is not None:
            object.__setattr__(self, "classes", dict(as_changes(self.classes)) or None)
            if self._stored is None:
                skeleton_for(self.language or "en", as_changes(self.classes or {}))
        for name in ("split", "edit_links"):
            object.__setattr__(self, name, getattr(self.surface or _EVERY_WORD, name))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the tables, so that it means the same texts in every release."""
        return vars(self) | {"_stored": ObfuscationThreat(self).skeleton}

    def __setstate__(self, state: dict[str, Any]) -> None:
        language, changes = state["language"] or "en", as_changes(state["classes"] or {})
        skeleton = state["_stored"] or earlier_skeleton_for(language, changes)
        vars(self).update(state, _stored=None if skeleton == skeleton_for(language, changes) else skeleton)

    def skeleton(self, text: str) -> str:
        """What is left of a text when every obfuscation is forgotten: ``Fr33 c.a.$.h`` is ``frecash``."""
        return ObfuscationThreat(self).skeleton.apply([as_text(text, "the text")])[0]

    @property
    def description(self) -> str:
        skeleton = ObfuscationThreat(self).skeleton
        alike = ", ".join(members for members in skeleton.classes if len(members) > 1)
        obfuscations = (
            f"any number of obfuscations of {name_of(self.language or 'en')} letters: look-alikes, accents, case or "
            "font; repeats; spaces, punctuation and emoji, added or removed; and text written backwards under an "
            f"override.{f' Each of these groups is one letter: {alike}.' if alike else ''}"
        )
        if dropped := (self.classes or {}).get(""):
            obfuscations += f" These count as punctuation: {dropped}."
        if signs := "".join(members for members in skeleton.classes if len(members) == 1 and _is_sign(members)):
            obfuscations += f" These count as letters: {signs}."
        if self.surface is None:
            return obfuscations
        return (
            f"first, on the text as it is shown and with no direction controls, {self.surface.description} "
            f"Then, outside any budget, {obfuscations}"
        )

    def spans(self, text: str) -> list[tuple[int, int]]:
        return (self.surface or _EVERY_WORD).spans(text)

    def spellings(self, word: str) -> NoReturn:
        raise ValueError("a word has too many spellings to list, as obfuscations have no end: use sample or allows")

    def count(self, text: Input) -> NoReturn:
        raise ValueError("obfuscations cannot be counted, as letters can be repeated without end")

    def _threat(self) -> Threat:
        return ObfuscationThreat(self)


class ObfuscationThreat(LayerThreat):
    surface: Obfuscations
    skeleton: Skeleton
    # A word that stands under an override, or before a stray accent, is not read as it is alone.
    checks_whole_texts = True
    ranks_words = True

    def __init__(self, surface: Obfuscations) -> None:
        super().__init__(surface)
        self.skeleton = surface._stored or skeleton_for(surface.language or "en", as_changes(surface.classes or {}))
        self._costs: dict[tuple[str, str], int | None] = {}

    def spans(self, text: str) -> list[tuple[int, int]]:
        return self.inner.spans(text) if self.surface.surface else self.surface.spans(text)

    def tables(self) -> list[Any]:
        skeleton = self.skeleton
        tables = [skeleton.fold.entries.hex(), skeleton.fold.pairs.hex(), skeleton.classes, skeleton.right_to_left]
        # The checkpoints of earlier releases hold the digest of those four.
        return [*tables, skeleton.directions.hex()] if skeleton.directions else tables

    @property
    def has_older_tables(self) -> bool:
        today = skeleton_for(self.surface.language or "en")
        return (self.skeleton.fold, self.skeleton.directions) != (today.fold, today.directions)

    def costs_at_most(self, text: Input, candidate: Input, budget: int | None) -> bool:
        parts, changed = parts_of(as_input(text, "the text")), parts_of(as_input(candidate, "the candidate"))
        is_free = self.skeleton.apply(parts) == self.skeleton.apply(changed)
        if is_free or self.surface.surface is None:
            return is_free
        # A proof's counterexample is the inner attack alone, which is checked without listing any spellings.
        if self.unit == "word" and all(without_controls(part) == part for part in changed):
            shown = from_parts([self.skeleton.shown(part) for part in parts])
            if self.inner.costs_at_most(shown, candidate, budget):
                return True
        return super().costs_at_most(text, candidate, budget)

    def cost(self, text: str, candidate: str) -> int | None:
        own, wanted = self.skeleton.apply([text, candidate])
        if own == wanted:
            return 0
        if self.surface.surface is None:
            return None
        if self.unit == "edit" and abs(len(own) - len(wanted)) > _MOST_LETTERS_AN_EDIT * (self.most_cost(None) or 0):
            return None
        # A search asks about many obfuscations of each attack.
        if (text, wanted) not in self._costs:
            target = SkeletonTarget(wanted, self.skeleton)
            self._costs[text, wanted] = self.inner.cost_towards(self.skeleton.shown(text), target)
        return self._costs[text, wanted]

    def padded_cost(self, text: str, candidate: str) -> int | None:
        """The candidate is read as it is shown and, unless the text has an order of its own, as it is stored."""
        orders = [candidate, *([without_controls(candidate)] if without_controls(text) == text else [])]
        own, *wanted = self.skeleton.apply([text, *dict.fromkeys(orders)])
        if any(own in letters for letters in wanted):
            return 0
        targets = (SkeletonTarget(letters, self.skeleton, padded=True) for letters in wanted)
        costs = (self.inner.cost_towards(self.skeleton.shown(text), target) for target in targets)
        return min((cost for cost in costs if cost is not None), default=None)

    def sample(self, texts: tuple[str, ...], seed: int) -> list[str]:
        evader = Evader(self.skeleton, Random(seed))
        attacked = self.inner.sample(tuple(map(self.skeleton.shown, texts)), seed)
        return [evader.text(text, _SAMPLED_SHARE) for text in attacked]

    def free_changes(self, text: str, share: float, generator: Random) -> str:
        return Evader(self.skeleton, generator).text(self.skeleton.shown(text), share)

    def random_typos(self, word: str, count: int, random: Random) -> list[str]:
        typos = self.inner.random_typos(word, count // 2, random) if self.surface.surface else []
        evader = Evader(self.skeleton, random)
        return [evader.word(word) for _ in range(count - len(typos))] + typos

    def worth_trying(self, word: str, random: Random) -> list[str]:
        """The word in each style, of which the first takes it apart, and then the inner attack's."""
        typos = self.inner.random_typos(word, SEARCH_DRAWS // 2, random) if self.surface.surface else []
        return [word, *Evader(self.skeleton, random).styles(word), *typos]


def _is_sign(character: str) -> bool:
    """Not a letter, a digit, or a vowel mark such as Hindi's, which are letters without saying."""
    return unicodedata.category(character)[0] not in "LMN"


def stored_obfuscations(
    inner: Surface | None, language: str | None, classes: Mapping[str, str] | None, skeleton: Skeleton
) -> Obfuscations:
    """The surface as an encoder's tables define it."""
    return Obfuscations(inner, language, classes, _stored=skeleton)
