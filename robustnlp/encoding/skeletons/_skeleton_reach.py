"""The encodings that an attacker can reach through a skeleton.

Runs collapse across spaces, and one edit can move every later word. So nothing here is a product of words: whole texts
are listed and encoded, the cheapest first, and a listing that stops early says from which cost it is incomplete.
"""

import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

from robustnlp import _core
from robustnlp._texts import Input, from_parts, parts_of
from robustnlp.encoding._build import thread_count
from robustnlp.encoding._reach import Encodings, Gap, ListedEncodings, exposing_spellings, joined, list_typos
from robustnlp.surfaces._skeleton import DIRECTION_CONTROLS, PARAGRAPH_ENDS, Skeleton, without_controls
from robustnlp.surfaces._surface import MAX_LISTED_BYTES, Threat, product, threat_of

Parts = tuple[str, ...]
# A word's place, as its part and its range of bytes there, and its typos.
Word = tuple[int, int, int, Sequence[str]]

_CHARACTERS_AT_ONCE = 1 << 18
# The work that a listing may do, for each member that it may hold. A text costs at least a short one's length.
_CHARACTERS_PER_MEMBER, _LEAST_CHARACTERS, _SHORT_TEXT = 2048, 1 << 22, 64
_MOST_CHARACTERS = 1 << 28
_MOST_LISTED_CHARACTERS = MAX_LISTED_BYTES // 8


def encoded(finder: _core.Finder, texts: Sequence[str]) -> list[str]:
    return finder.encode(tuple(texts), thread_count(None) if len(texts) > 1 else 1)


class SkeletonReach:
    """Lists one reach, of at most `most` members."""

    def __init__(self, skeleton: Skeleton, finder: _core.Finder, most: int) -> None:
        self._skeleton, self._finder, self._most = skeleton, finder, most
        self._work_left = min(max(most * _CHARACTERS_PER_MEMBER, _LEAST_CHARACTERS), _MOST_CHARACTERS)
        self._seen: set[Parts] = set()
        self._members: dict[bytes, tuple[bytes, int]] = {}

    def of(self, text: Input, budget: int | None, threat: Threat) -> Encodings:
        parts = parts_of(text)
        self._add([parts], 0)
        if threat.inner is threat:
            gap = self._list(parts, budget, threat, keeps_controls=True)
            if threat.writes_any_character and self._skeleton.directions:
                # Beside a control, a tab or a digit can change the order, and the stand-ins do not tell those apart.
                cost = 2 if all(without_controls(part) == part for part in parts) else 1
                if cost <= threat.largest_cost(text, budget) and (gap is None or cost < gap[0]):
                    gap = cost, Gap.OPEN_TO_ANY_CHARACTER
        elif threat.skeleton is not None and self._skeleton.undoes(threat.skeleton):
            gap = self._list(tuple(map(self._skeleton.shown, parts)), budget, threat.inner, keeps_controls=False)
        else:
            self._add(map(parts_of, exposing_spellings(threat, text)), 0)
            # To `Disguises` an override is one more invisible character, and to a skeleton it is not.
            backwards = from_parts([self._skeleton.reversing + part for part in parts])
            if threat.costs_at_most(text, backwards, 0):
                self._add([parts_of(backwards)], 0)
            gap = (0, Gap.OPEN_TO_DISGUISES if threat.skeleton is None else Gap.OPEN_TO_OBFUSCATIONS)
        found = ListedEncodings(None, False, [(encoding, *rest) for encoding, rest in self._members.items()])
        found.gap = gap
        return found

    def _list(self, parts: Parts, budget: int | None, threat: Threat, keeps_controls: bool) -> tuple[int, Gap] | None:
        """Where controls are not kept, `parts` holds none, and any that the attack writes are taken out."""
        most_cost = threat.most_cost(budget)
        if threat.unit is None or most_cost == 0:
            return None
        if threat.writes_any_character:
            specials = DIRECTION_CONTROLS + PARAGRAPH_ENDS if keeps_controls else ""
            threat = threat_of(threat.writing(self._skeleton.stand_ins + specials))
        if threat.unit == "edit":
            alphabet = threat.alphabet if keeps_controls else without_controls(threat.alphabet)
            return self._list_edits(parts, alphabet, most_cost or 0)
        words, is_whole = self._words(parts, threat, keeps_controls)
        levels = (_respelt(parts, words, cost) for cost in range(1, len(words) + 1))
        last = 1 if not is_whole else None if most_cost is None else min(most_cost, sys.maxsize)
        for cost, spellings in enumerate(itertools.islice(levels, last), 1):
            if (cause := self._add(spellings, cost)) is not None:
                return cost, cause
        return None if is_whole else (1, Gap.TOO_MANY_SPELLINGS)

    def _list_edits(self, parts: Parts, alphabet: str, edits: int) -> tuple[int, Gap] | None:
        most_texts = self._work_left // max(sum(map(len, parts)), _SHORT_TEXT)
        most = min(self._most, sys.maxsize)
        listed, missing_from, is_full = self._finder.edit_reach(
            parts, alphabet, edits, most, most_texts, thread_count(None)
        )
        self._members |= {encoding: (spelling, cost) for encoding, spelling, cost in listed[1:]}
        return (missing_from, Gap.TOO_MANY_MEMBERS if is_full else Gap.TOO_LONG) if missing_from else None

    def _words(self, parts: Parts, threat: Threat, keeps_controls: bool) -> tuple[list[Word], bool]:
        words, is_whole = list[Word](), True
        for index, part in enumerate(parts):
            if threat.native and _has_too_many_typos(threat, part):
                return [], False
            for start, end, typos, has_all in list_typos(threat, part):
                words.append((index, start, end, typos if keeps_controls else list(map(without_controls, typos))))
                is_whole = is_whole and has_all
        if all(map(self._skeleton.is_local, itertools.chain(parts, *(typos for *_, typos in words)))):
            data = [part.encode() for part in parts]
            words = [
                (i, start, end, self._distinct(data[i][start:end].decode(), typos)) for i, start, end, typos in words
            ]
        return [word for word in words if word[-1]], is_whole

    def _distinct(self, word: str, typos: Sequence[str]) -> list[str]:
        """One typo for each skeleton that is not the word's own."""
        own, *keys = self._skeleton.apply([word, *typos])
        return [typo for key, typo in dict(zip(keys[::-1], typos[::-1], strict=True)).items() if key != own][::-1]

    def _add(self, spellings: Iterable[Parts], cost: int) -> Gap | None:
        """Says why, if it has to stop before the last."""
        batch: list[Parts] = []
        size = 0
        for spelling in spellings:
            if len(self._members) >= self._most:
                return Gap.TOO_MANY_MEMBERS
            if self._work_left < 0:
                return Gap.TOO_LONG
            batch.append(spelling)
            size += max(sum(map(len, spelling)), _SHORT_TEXT)
            if size >= _CHARACTERS_AT_ONCE:
                if not self._add_batch(batch, cost):
                    return Gap.TOO_MANY_MEMBERS
                self._work_left -= size
                batch, size = [], 0
        self._work_left -= size if cost else 0
        return None if self._add_batch(batch, cost) else Gap.TOO_MANY_MEMBERS

    def _add_batch(self, batch: list[Parts], cost: int) -> bool:
        """Whether there was room for all."""
        new = []
        for spelling, key in zip(batch, _by_part(self._skeleton.apply, batch), strict=True):
            if key not in self._seen:
                self._seen.add(key)
                new.append(spelling)
        for spelling, encoding in zip(
            new, map(joined, _by_part(functools.partial(encoded, self._finder), new)), strict=True
        ):
            if encoding not in self._members:
                if len(self._members) >= self._most:
                    return False
                self._members[encoding] = joined(spelling), cost
        return True


def _has_too_many_typos(threat: Threat, text: str) -> bool:
    words = (text[start:end] for start, end in threat.spans(text))
    sizes = itertools.accumulate(product(threat.factors(word)) * (len(word) + 1) for word in words)
    return any(size > _MOST_LISTED_CHARACTERS for size in sizes)


def _by_part(convert: Callable[[Sequence[str]], list[str]], batch: list[Parts]) -> Iterator[Parts]:
    return zip(*map(convert, zip(*batch, strict=True)), strict=True)


def _respelt(parts: Parts, words: list[Word], count: int) -> Iterator[Parts]:
    for chosen in itertools.combinations(words[::-1], count):
        for typos in itertools.product(*(typos for *_, typos in chosen)):
            data = [part.encode() for part in parts]
            for (index, start, end, _), typo in zip(chosen, typos, strict=True):
                data[index] = data[index][:start] + typo.encode() + data[index][end:]
            yield tuple(part.decode() for part in data)
