"""Charmer (Abad Rocamora et al. 2024)."""

import copy
import re
import string
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from robustnlp._texts import Input, as_text, as_whole_number, from_parts, parts_of
from robustnlp.evaluation.attacks._interface import Answer, Attack, Run, Search, strongest
from robustnlp.surfaces._typos import ED1

# What has happened to a character. Every character of an edited word is at least touched.
_FRESH, _TOUCHED, _LOCKED = ".tL"


class _Slot(NamedTuple):
    """A character, or the gap at `start` if `end` is the same, and the extent of the words that it touches."""

    part: int
    start: int
    end: int
    extent: tuple[int, int]


class _State(NamedTuple):
    """The texts and, for each, a string that gives the history of every character."""

    texts: tuple[str, ...]
    histories: tuple[str, ...]

    def written(self, slot: _Slot, character: str) -> Input:
        return from_parts(_spliced(self.texts, slot.part, slot.start, slot.end, character))

    def after(self, slot: _Slot, character: str) -> "_State":
        first, last = slot.extent
        history = self.histories[slot.part]
        mark = (_LOCKED if slot.end > slot.start else _TOUCHED) * len(character)
        marks = (history[first : slot.start] + mark + history[slot.end : last]).replace(_FRESH, _TOUCHED)
        return _State(parts_of(self.written(slot, character)), _spliced(self.histories, slot.part, first, last, marks))


class Charmer(Attack):
    """Finds the places where a space hurts most, tries every character there, keeps the best edit, and repeats.

    Without constraints it splits and joins words, so it leaves the surface of `ED1`. With ``one_edit_per_word=True,
    edit_first=False, edit_last=False`` and an alphabet within a-z, it stays inside ``ED1("whitespace")``.

    Args:
        max_edits: The most edits: 10, or 20 in the paper for longer texts.
        positions: How many places are tried in full for each edit. None tries all.
        alphabet: The characters that may be written. By default, a space and all those of the attacked texts.
        one_edit_per_word: Whether a word, which here is whatever lies between spaces, may be edited only once.
        min_word_length: Shorter words are left alone.
        edit_first: Whether a word's first character, and the gap before it, may be edited.
        edit_last: The same for its last, and the gap after it.
        second_only: Whether to leave the first text of a pair alone, as the paper does.
    """

    def __init__(
        self,
        *,
        max_edits: int = 10,
        positions: int | None = 20,
        alphabet: str | None = None,
        one_edit_per_word: bool = False,
        min_word_length: int = 1,
        edit_first: bool = True,
        edit_last: bool = True,
        second_only: bool = True,
    ) -> None:
        self._max_edits = as_whole_number(max_edits, "max_edits", 1)
        self._positions = None if positions is None else as_whole_number(positions, "positions", 1)
        self._alphabet = None if alphabet is None else "".join(sorted(set(as_text(alphabet, "alphabet"))))
        self._min_word_length = as_whole_number(min_word_length, "min_word_length", 1)
        self._one_edit_per_word, self._second_only = bool(one_edit_per_word), bool(second_only)
        self._edit_first, self._edit_last = bool(edit_first), bool(edit_last)
        writes_letters = self._alphabet is not None and set(self._alphabet) <= set(string.ascii_lowercase)
        if writes_letters and one_edit_per_word and not (edit_first or edit_last):
            self.surface = ED1("whitespace")

    @property
    def description(self) -> str:
        constraints = {
            "one edit per word": self._one_edit_per_word,
            f"words of {self._min_word_length} characters or more": self._min_word_length > 1,
            "first characters kept": not self._edit_first,
            "last characters kept": not self._edit_last,
            "both texts of a pair": not self._second_only,
        }
        settings = [f"edit distance at most {self._max_edits}", f"{self._positions or 'all'} positions"]
        return ", ".join(["Charmer", *settings, *(name for name, holds in constraints.items() if holds)])

    def search(self, clean: Answer, random: Random) -> Search:
        texts = parts_of(clean.text)
        state = _State(texts, tuple(_FRESH * len(text) for text in texts))
        characters = ["", *self._alphabet_for([clean.text])]
        for _ in range(self._max_edits):
            slots = list(self._slots(state))
            if self._positions is not None and len(slots) > self._positions:
                probes = yield [state.written(slot, _probe(state, slot)) for slot in slots]
                ranked = sorted(zip(probes, slots, strict=True), key=lambda pair: pair[0].margin)
                slots = [slot for _, slot in ranked[: self._positions]]
            edits: dict[Input, tuple[_Slot, str]] = {}
            for slot in slots:
                for character in characters:
                    edits.setdefault(state.written(slot, character), (slot, character))
            # To change nothing is an edit too. It comes last, to lose ties, and if it wins it would win every time.
            current = from_parts(state.texts)
            answers = yield sorted(edits, key=lambda text: text == current)
            if not answers or (best := strongest(answers)).text == current:
                break
            if best.fooled:
                return best.text
            state = state.after(*edits[best.text])
        return None

    def _for_run(self, run: Run) -> Attack:
        attack = copy.copy(self)
        attack._alphabet = self._alphabet_for(run.inputs)
        return attack

    def _resources(self) -> dict[str, str]:
        return {"alphabet": repr(self._alphabet)}

    def _alphabet_for(self, inputs: list[Input]) -> str:
        if self._alphabet is not None:
            return self._alphabet
        texts = (text for item in inputs for text in parts_of(item)[-1 if self._second_only else 0 :])
        return "".join(sorted({" "}.union(*texts)))

    def _slots(self, state: _State) -> Iterator[_Slot]:
        for part in range(len(state.texts))[-1 if self._second_only else 0 :]:
            text, history = state.texts[part], state.histories[part]
            # A word is found at every boundary that it touches, so a space belongs to the words on both sides.
            word_at = {at: w.span() for w in re.finditer(r"\S+", text) for at in range(w.start(), w.end() + 1)}
            for number in range(2 * len(text) + 1):
                start, end = number // 2, (number + 1) // 2
                words = {word_at[at] for at in (start, end) if at in word_at} or {(start, end)}
                if history[start:end] != _LOCKED and all(self._may_edit(word, start, end, history) for word in words):
                    bounds = [start, end, *(bound for word in words for bound in word)]
                    yield _Slot(part, start, end, (min(bounds), max(bounds)))

    def _may_edit(self, word: tuple[int, int], start: int, end: int, history: str) -> bool:
        first, last = word
        return (
            (self._edit_first or start > first)
            and (self._edit_last or end < last)
            and max(1, last - first) >= self._min_word_length
            and not (self._one_edit_per_word and history[first:last].strip(_FRESH))
        )


def _probe(state: _State, slot: _Slot) -> str:
    return "" if state.texts[slot.part][slot.start : slot.end] == " " else " "


def _spliced(texts: tuple[str, ...], part: int, start: int, end: int, new: str) -> tuple[str, ...]:
    return tuple(text[:start] + new + text[end:] if index == part else text for index, text in enumerate(texts))
