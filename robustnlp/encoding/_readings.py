"""How an encoder that is built for a surface reads a text. Each built-in surface has one subclass of `Reading`."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn, Self, cast

from robustnlp import _core
from robustnlp._once import cached_property
from robustnlp._texts import Input, from_parts, parts_of
from robustnlp.data._word_files import read_synonyms
from robustnlp.encoding._reach import Encodings, Gap, ListedEncodings, Query, WordEncodings, exposing_spellings
from robustnlp.surfaces._alphabets import A_TO_Z, KEYBOARD
from robustnlp.surfaces._disguise_table import fold_for, folded_letters
from robustnlp.surfaces._disguises import Disguises, DisguiseThreat, stored_disguises
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import letters_of
from robustnlp.surfaces._obfuscations import Obfuscations, ObfuscationThreat, stored_obfuscations
from robustnlp.surfaces._skeleton import Skeleton
from robustnlp.surfaces._substitutions import Substitutions, table_of
from robustnlp.surfaces._surface import Surface, Threat, threat_of
from robustnlp.surfaces._typos import ED1, ED1Threat, Permutation, TypoSurface, TypoThreat, Verbatim

READINGS: dict[str, type["Reading"]] = {}
"""By the name of the surface's class, which files hold. In lower case it is the choice of ``--surface``."""

_OTHER_THAN_LETTERS = " .-1\u200b\u043e"
_TRIED_INNER_ATTACKS = 192
_WORD_FLAGS = ("split", "edit_links")
_STORED_ONLY_IF_SET = ("edit_first", "edit_last")


@dataclasses.dataclass(frozen=True)
class Reading:
    """The text is folded, if there is a `fold`. Then `typos` splits it, and says what each string is a typo of.

    A subclass names its surface, as in ``class EditsReading(Reading, surface=Edits)``. That is enough for encoders to
    be built for the surface, saved and loaded, and for the command line to offer it. The defaults suit a surface that
    is a dataclass and respells each word by itself.
    """

    surface: Any
    language: str
    typos: TypoSurface
    fold: Fold | None = None

    surface_type: ClassVar[type[Any]]
    summary: ClassVar[str]
    """The surface in a few words, for the command line's help."""
    flags: ClassVar[tuple[str, ...]] = ()
    """The command line's options that the surface takes."""

    def __init_subclass__(cls, surface: type[Surface] | None = None) -> None:
        if surface is not None:
            cls.surface_type, READINGS[surface.__name__] = surface, cls

    @classmethod
    def of(cls, surface: Any, language: str, fold: Fold | None = None) -> Self:
        """The reading of a new encoder. There is a `fold` if the surface is inside `Disguises`."""
        return cls(surface, language, Verbatim(surface.split, edit_links=surface.edit_links), fold)

    @classmethod
    def record(cls, surface: Any) -> dict[str, Any]:
        """The surface's settings, as JSON data for an encoder's file."""
        settings = dataclasses.asdict(surface)
        return {name: value for name, value in settings.items() if value or name not in _STORED_ONLY_IF_SET}

    @classmethod
    def from_record(cls, record: dict[str, Any], fold: Fold | None) -> Any:
        return cls.surface_type(**record)

    @classmethod
    def from_flags(cls, options: dict[str, Any], default: Surface, is_named: bool) -> Any:
        """The surface with these options. If no flag named the surface, the others are as in `default`."""
        return cls.surface_type(**options) if is_named else dataclasses.replace(default, **options)  # type: ignore[type-var]

    @classmethod
    def attack(cls, surface: Any, reading: "Reading", query: Query) -> Encodings:
        """What a surface of this class reaches through an encoder with any `reading`."""
        return WordEncodings(query, threat_of(surface))

    def reach(self, surface: Surface, query: Query) -> Encodings:
        """What any surface reaches. It rests on spaces being boundaries: no word's encoding depends on another word."""
        threat = threat_of(surface)
        if not threat.writes_any_character:
            kinds = (kind for kind in READINGS.values() if isinstance(surface, kind.surface_type))
            return next(kinds, Reading).attack(surface, self, query)
        if self.fold is not None and self.reduces:
            return self.reach(threat.writing(self.fold.stand_ins), query)
        # No character can stand in for others here, so a few are tried, which can find a break and prove nothing.
        found = self.reach(threat.writing(letters_of(self.language) + _OTHER_THAN_LETTERS), query)
        can_change = threat.unit == "edit" or any(surface.count(part) > 1 for part in parts_of(query.text))
        if query.budget != 0 and can_change:
            found.gap = (1, Gap.OPEN_TO_ANY_CHARACTER)
        return found

    def prepared(self, texts: Sequence[str]) -> list[str]:
        return list(texts) if self.fold is None else self.fold.apply(texts)

    @cached_property
    def core(self) -> _core.Surface:
        """Splits a prepared text into words."""
        return TypoThreat(self.typos).core

    @property
    def reduces(self) -> bool:
        """Whether the fold leaves only letters, zeros and spaces."""
        return self.fold is not None and bool(self.fold.alphabet)

    @property
    def drops_other_letters(self) -> bool:
        return self.reduces

    @property
    def copies_unknown_words(self) -> bool:
        return isinstance(self.typos, Verbatim)

    @property
    def expects_ed1(self) -> bool:
        return isinstance(self.typos, ED1)

    @property
    def has_fixed_ends(self) -> bool:
        """Whether no expected attack changes a word's outer characters, so that an unknown word's can be written."""
        return self.fold is None and not self.copies_unknown_words and not self._edits_ends

    @property
    def default_gamma(self) -> float:
        # Where any letter may change, merging the words that share a typo would leave only a few clusters.
        return 1.0 if self.copies_unknown_words or self._edits_ends else 0.3

    @property
    def clustered_typos(self) -> TypoSurface:
        """Words may merge if they share one of these typos."""
        if not (isinstance(self.typos, ED1) and self._edits_ends):
            return self.typos
        letters = ED1Threat(self.typos).writing(self.typos.alphabet.replace("0", ""))
        return dataclasses.replace(letters, edit_first=False, edit_last=False)

    @property
    def swaps(self) -> dict[str, tuple[str, ...]]:
        """Words that the attacker may write for each word, though they are no typos of it."""
        return {}

    @property
    def word_surface(self) -> Surface:
        """What it expects of an attack on one word that is already prepared."""
        return self.typos

    @property
    def purpose(self) -> str:
        return type(self.surface).__name__

    @property
    def _edits_ends(self) -> bool:
        return isinstance(self.typos, ED1) and (self.typos.edit_first or self.typos.edit_last)


class ED1Reading(Reading, surface=ED1):
    summary = "one typo per word"
    flags = (*_WORD_FLAGS, "edit_first", "edit_last", "alphabet")

    @classmethod
    def of(cls, surface: ED1, language: str, fold: Fold | None = None) -> Self:
        threat = ED1Threat(surface)
        if not threat.writes_small_letters:
            return cls(surface, language, *_letters_alone(language, fold))
        return cls(surface, language, threat.writing(A_TO_Z) if surface.alphabet == KEYBOARD else surface, fold)


class PermutationReading(Reading, surface=Permutation):
    summary = "any inner order"
    flags = _WORD_FLAGS

    @classmethod
    def of(cls, surface: Permutation, language: str, fold: Fold | None = None) -> Self:
        return cls(surface, language, surface, fold)


class EditsReading(Reading, surface=Edits):
    summary = "edits anywhere"
    flags = ("edits", "alphabet")

    @classmethod
    def of(cls, surface: Edits, language: str, fold: Fold | None = None) -> Self:
        return cls(surface, language, *_letters_alone(language, fold))

    @classmethod
    def from_flags(cls, options: dict[str, Any], default: Surface, is_named: bool) -> Any:
        return super().from_flags(
            {"k" if name == "edits" else name: options[name] for name in options}, default, is_named
        )

    @classmethod
    def attack(cls, surface: Edits, reading: Reading, query: Query) -> Encodings:
        return ListedEncodings.of_edits(query, surface.alphabet, surface.k)


class SubstitutionsReading(Reading, surface=Substitutions):
    summary = "words from a table"
    flags = ("substitutions", *_WORD_FLAGS)

    @classmethod
    def record(cls, surface: Substitutions) -> dict[str, Any]:
        return {"table": table_of(surface), "split": surface.split, "edit_links": surface.edit_links}

    @classmethod
    def from_flags(cls, options: dict[str, Any], default: Surface, is_named: bool) -> Substitutions:
        if (path := options.pop("substitutions", None)) is not None:
            return Substitutions(read_synonyms(path, as_surface=True), **options)
        if not isinstance(default, Substitutions):
            raise ValueError("--surface substitutions needs a table: give --substitutions FILE")
        return Substitutions(table_of(default), **options)

    @property
    def default_gamma(self) -> float:
        return 0.7  # Synonyms chain: at 0.3, 14,000 of the counter-fitted words make one cluster.

    @property
    def swaps(self) -> dict[str, tuple[str, ...]]:
        return table_of(self.surface)

    @property
    def word_surface(self) -> Surface:
        return cast(Substitutions, self.surface)


class DisguisesReading(Reading, surface=Disguises):
    """The reading of the surface inside, behind the fold."""

    summary = "disguises alone"

    @classmethod
    def of(cls, surface: Disguises, language: str, fold: Fold | None = None) -> Self:
        if (surface.language or "en") != language:
            raise ValueError(f"the disguises are of language {surface.language!r}: build with that language too")
        threat = DisguiseThreat(surface)
        kind = Reading if surface.surface is None else reading_type(surface.surface)
        inner = kind.of(threat.inner.surface, language, threat.fold)
        return cls(surface, language, inner.typos, inner.fold)

    @classmethod
    def record(cls, surface: Disguises) -> dict[str, Any]:
        return {"surface": surface.surface and surface_record(surface.surface), "language": surface.language}

    @classmethod
    def from_record(cls, record: dict[str, Any], fold: Fold | None) -> Disguises:
        if fold is None:
            raise ValueError("no fold")
        inner = record["surface"] and surface_from_record(record["surface"], fold)
        return stored_disguises(inner, record["language"], dataclasses.replace(fold, alphabet=""))

    @classmethod
    def attack(cls, surface: Disguises, reading: Reading, query: Query) -> Encodings:
        threat = DisguiseThreat(surface)
        if reading.fold is not None and reading.fold.undoes(threat.fold):
            return reading.reach(threat.inner.surface, query)
        return _exposed(threat, reading, query, Gap.OPEN_TO_DISGUISES)

    @property
    def default_gamma(self) -> float:
        return self._inner.default_gamma

    @property
    def swaps(self) -> dict[str, tuple[str, ...]]:
        return self._inner.swaps

    @property
    def word_surface(self) -> Surface:
        return self._inner.word_surface

    @property
    def purpose(self) -> str:
        return "Disguises" if self.surface.surface is None else f"Disguises of {self._inner.purpose}"

    @property
    def _inner(self) -> Reading:
        inner = self.surface.surface
        return (Reading if inner is None else reading_type(inner))(inner, self.language, self.typos, self.fold)


class ObfuscationsReading(Reading, surface=Obfuscations):
    """The text becomes its skeleton, which has no boundaries. `SkeletonStages` encodes it, and finds its reach."""

    summary = "leetspeak, spacing, repeats and look-alikes alone"

    @classmethod
    def of(cls, surface: Obfuscations, language: str, fold: Fold | None = None) -> Self:
        if (surface.language or "en") != language:
            raise ValueError(f"the obfuscations are of language {surface.language!r}: build with that language too")
        return cls.stored(cls.record(surface), language, ObfuscationThreat(surface).skeleton)

    @classmethod
    def stored(cls, record: dict[str, Any], language: str, skeleton: Skeleton) -> Self:
        inner = record["surface"] and surface_from_record(record["surface"], None)
        surface = stored_obfuscations(inner, record["language"], record["classes"], skeleton)
        return cls(surface, language, Verbatim(), skeleton.fold)

    @classmethod
    def record(cls, surface: Obfuscations) -> dict[str, Any]:
        inner = surface.surface and surface_record(surface.surface)
        return {"surface": inner, "language": surface.language, "classes": surface.classes}

    @classmethod
    def from_record(cls, record: dict[str, Any], fold: Fold | None) -> NoReturn:
        raise ValueError("no skeleton")

    @classmethod
    def attack(cls, surface: Obfuscations, reading: Reading, query: Query) -> Encodings:
        threat = ObfuscationThreat(surface)
        shown = from_parts([threat.skeleton.shown(part) for part in parts_of(query.text)])
        return _exposed(threat, reading, query, Gap.OPEN_TO_OBFUSCATIONS, tries_inner=shown == query.text)

    @property
    def skeleton(self) -> Skeleton:
        return ObfuscationThreat(self.surface).skeleton

    @property
    def copies_unknown_words(self) -> bool:
        return False

    @property
    def drops_other_letters(self) -> bool:
        return True

    @property
    def purpose(self) -> str:
        inner = self.surface.surface
        return "Obfuscations" if inner is None else f"Obfuscations of {type(inner).__name__}"


def _exposed(threat: Threat, reading: Reading, query: Query, gap: Gap, tries_inner: bool = True) -> Encodings:
    """A few of the endless encodings, where the encoder does not undo the threat's free changes."""
    spellings = [(spelling, 0) for spelling in exposing_spellings(threat, query.text)]
    if tries_inner:
        inner = reading.reach(threat.inner.surface, query)
        choices = itertools.islice(inner.choices(), 1, _TRIED_INNER_ATTACKS)
        attacks = ((inner.spelling(choice), cost) for _, cost, choice in choices)
        spellings += [(text, cost) for text, cost in attacks if not _writes_controls(threat, text)]
    return ListedEncodings.of_spellings(query, spellings, (0, gap))


def _writes_controls(threat: Threat, spelling: Input) -> bool:
    return threat.skeleton is not None and any(threat.skeleton.shown(part) != part for part in parts_of(spelling))


def reading_type(surface: Any) -> type[Reading]:
    """A subclass of a surface has none, as it may change the attack."""
    kind = READINGS.get(type(surface).__name__)
    if kind is None or kind.surface_type is not type(surface):
        *others, last = READINGS
        raise ValueError(
            f"an encoder is built for {', '.join(others)} or {last}, not {surface!r}. Pass other surfaces to certify"
        )
    return kind


def surface_record(surface: Surface) -> list[Any]:
    return [type(surface).__name__, reading_type(surface).record(surface)]


def surface_from_record(record: list[Any], fold: Fold | None) -> Any:
    name, settings = record
    return READINGS[name].from_record(settings, fold)


def _letters_alone(language: str, fold: Fold | None) -> tuple[ED1, Fold]:
    """An attacker who can write more than letters must find only a few characters that make a difference."""
    letters = "0" + folded_letters(language)
    reducing = dataclasses.replace(fold or _fold_for_edits(language), alphabet=letters)
    return ED1("whitespace", edit_first=True, edit_last=True, alphabet=letters), reducing


@functools.cache
def _fold_for_edits(language: str) -> Fold:
    return fold_for(language).without_ligatures()
