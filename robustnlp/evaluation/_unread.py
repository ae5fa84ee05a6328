"""Whether the model read the message that arrived. If it did not, a proof of its answer says nothing of the message."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any, cast

from robustnlp._once import cached_property
from robustnlp._tags import hidden_message
from robustnlp._texts import Input, parts_of
from robustnlp.encoding._encoder import stages_of
from robustnlp.models._scorer import Scorer
from robustnlp.results._examples import DIRECTION, TRUNCATED, UNREAD, Missed
from robustnlp.surfaces._classes import skeleton_for
from robustnlp.surfaces._fold import Fold
from robustnlp.surfaces._languages import letters_of
from robustnlp.surfaces._skeleton import DIRECTION_CONTROLS, without_controls
from robustnlp.surfaces._typos import Verbatim

_FEWEST_TAGS = 3
# A character takes one variation selector. A run of them is a way to hide bytes.
_SELECTORS = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]{4,}")
_CONTROL = re.compile(f"[{DIRECTION_CONTROLS}]")
# In a line that runs from right to left, a mark makes the letters on either side of it change places. These two
# patterns are for a line's strong characters, as `_strength_of` writes them.
_RIGHT_TO_LEFT_LINE = re.compile("^[RM]|E")
_MARK_BETWEEN_LETTERS = re.compile("LE*M[ME]*L")
_LETTERS = re.compile(r"[^\W\d_]+")
_WORDS = Verbatim()

# One or two stray letters of another script are decoration, as in ¯\_(ツ)_/¯. Two in a row can be an insult.
_FEWEST_LOST_LETTERS = 3
# No word is this long and this varied: it is words that were joined, or a code such as base64.
_LONG_SHAPE = b"a" * 30
_LONG_WORD = re.compile(rf"[^\W_]{{{len(_LONG_SHAPE)}}}")
_SHAPES = bytes(ord("a" if chr(byte).isalnum() else " ") for byte in range(256))
_FEWEST_DIFFERENT_LETTERS = 12
# A decoder with a corpus hides about one word in seven on purpose, and several names may stand in a row.
_FEWEST_HIDDEN_WORDS = 4
_LONGEST_HIDDEN_RUN = 7
_START = 32


def missed_messages(scorer: Scorer, inputs: list[Input], truncated: Iterable[bool]) -> list[Missed | None]:
    """For each text or pair, how the model missed it, or None if it read it. Plain texts cost a few comparisons."""
    reader = _Reader(scorer)
    rows = zip(inputs, reader.encodings(inputs), reader.knows_no_word(inputs), truncated, strict=True)
    return [
        (None if reader.is_plain(item, encoding) else reader.missed_in(item, encoding))
        or (UNREAD if is_unknown else TRUNCATED if is_cut else None)
        for item, encoding, is_unknown, is_cut in rows
    ]


def lost_messages(scorer: Scorer, texts: list[Input]) -> list[Missed | None]:
    """For a classifier that follows direction controls, and reads a text's tags and all of its length."""
    reader = _Reader(scorer)

    def lost(text: Any, encoding: Any, is_unknown: bool) -> Missed | None:
        is_plain = reader.is_plain(text, encoding)
        if not is_plain and _is_reordered_by_marks(text):
            return DIRECTION
        return UNREAD if is_unknown or (not is_plain and reader.loses(text, encoding)) else None

    return list(map(lost, texts, reader.encodings(texts), reader.knows_no_word(texts)))


class _Reader:
    """Compares a text with what one classifier's encoder and tokenizer leave of it."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._unknown = scorer, scorer.backend.unknown_token
        self._stages = None if scorer.encoder is None else stages_of(scorer.encoder)
        self._language = "en" if self._stages is None else self._stages.reading.language
        self._script = _script_of(letters_of(self._language)[-1])

    def encodings(self, inputs: list[Input]) -> list[Input]:
        """Where words can be hidden, the texts with those marked. Otherwise the texts as they are."""
        if self._stages is None or self._stages.lists_every_reach or self._stages.reading.copies_unknown_words:
            return inputs
        # A neural decoder is too slow to run twice, so the words that it hides on purpose are not seen.
        return (self._scorer.encode if self._stages.content.chooser is None else self._scorer.undecoded)(inputs)

    def is_plain(self, text: Input, encoding: Input) -> bool:
        """Most texts are ASCII words of the usual length that the encoder knows, which is quick to see."""
        if not (isinstance(text, str) and text.isascii() and self._script == "LATIN") or self._unknown in encoding:
            return False
        shape = text.encode().translate(_SHAPES)
        return b"a" in shape and _LONG_SHAPE not in shape

    def knows_no_word(self, inputs: list[Input]) -> list[bool]:
        """For a model with a vocabulary. A known word at the start settles most texts, without encoding them again."""
        found, backend = [False] * len(inputs), self._scorer.backend
        if backend.has_vocabulary:
            texts = [item if isinstance(item, str) else " ".join(item) for item in inputs]
            starts = backend.knows_a_word([text[:_START] for text in texts])
            rows = [row for row, is_known in enumerate(starts) if not is_known and _is_word(texts[row])]
            for row, read in zip(rows, self._read([texts[row] for row in rows]), strict=True):
                found[row] = not read.strip()
        return found

    def missed_in(self, item: Input, encoding: Input) -> Missed | None:
        return next(filter(None, map(self._missed, parts_of(item), parts_of(encoding))), None)

    def _missed(self, text: str, encoding: str) -> Missed | None:
        if not text.isascii():
            if self._is_reordered(text):
                return DIRECTION
            if len(hidden_message(text)) >= _FEWEST_TAGS:
                return UNREAD
        return UNREAD if self.loses(text, encoding) else None

    def loses(self, text: str, encoding: str) -> bool:
        return (
            (not text.isascii() and _SELECTORS.search(text) is not None)
            or ((self._script != "LATIN" or not text.isascii()) and self._loses_letters(text))
            or self._loses_all_signs(text)
            or self._loses_a_long_word(text)
            or (self._unknown in encoding and self._hides_words(text, encoding))
        )

    def _is_reordered(self, text: str) -> bool:
        """Whether a screen shows its letters in another order than they are stored. The model can read only one."""
        if _CONTROL.search(text):
            orders = skeleton_for(self._language).shown(text), without_controls(text)
            if len({"".join(filter(str.isalnum, order)) for order in orders}) > 1:
                return True
        return _is_reordered_by_marks(text)

    def _loses_letters(self, text: str) -> bool:
        if not any(map(self._is_foreign, set(text))):
            return False
        lost: set[str] = set()
        for run in map(set, self._lost_runs(text)):
            lost |= run
            if len(run) > 1 or len(lost) >= _FEWEST_LOST_LETTERS:
                return True
        return False

    def _lost_runs(self, text: str) -> Iterator[str]:
        """Runs of letters of another script that are dropped, or are misread as the letters that they look like."""
        words = [word for word in dict.fromkeys(_LETTERS.findall(text)) if any(map(self._is_foreign, word))]
        unsure: list[str] = []
        for word, folded in zip(words, self._fold.apply(words), strict=True):
            if len(word) == 1 or len(set(map(_script_of, word))) > 1:
                unsure += "".join(c if self._is_foreign(c) else " " for c in folded).split()
            elif self._stages is None or self._stages.reading.fold is None or folded == word.lower():
                unsure.append(word)
            elif any(map(self._is_foreign, folded)) or folded not in self._stages.cluster(folded):
                yield word
        if self._stages is not None and self._stages.reading.drops_other_letters:
            yield from unsure
        else:
            yield from (run for run, read in zip(unsure, self._read(unsure), strict=True) if _is_half_lost(run, read))

    def _loses_all_signs(self, text: str) -> bool:
        """A message of emoji or punctuation alone, of which nothing is left. Signs may also be read as letters."""
        if any(map(str.isalnum, text)) or not (shown := set("".join(text.split()))):
            return False
        (read,) = self._read([text])
        signs = {c for c in shown if unicodedata.category(c) == "So"} or shown
        return signs.isdisjoint(read) and sum(map(str.isalnum, read)) < 2

    def _loses_a_long_word(self, text: str) -> bool:
        if not _LONG_WORD.search(text):
            return False
        long = filter(_LONG_WORD.search, text.split())
        varied = [word for word in long if len(set(_outside_links(word))) >= _FEWEST_DIFFERENT_LETTERS]
        return any(map(_is_half_lost, varied, self._read(varied)))

    def _hides_words(self, text: str, encoding: str) -> bool:
        """Most of the words, or many in a row. A link or a number that the encoder hides does not count."""
        others = [
            word for word in text.split() if self._unknown in word or (_is_word(word) and not _outside_links(word))
        ]
        spared = sum(self._unknown in encoding for encoding in self._scorer.undecoded(list(others))) if others else 0
        is_hidden = [self._unknown in word for word in encoding.split() if _is_word(word)]
        hidden, read = sum(is_hidden) - spared, is_hidden.count(False)
        if hidden > read and (not read or hidden >= _FEWEST_HIDDEN_WORDS):
            return True
        return hidden > _LONGEST_HIDDEN_RUN and b"\1" * (_LONGEST_HIDDEN_RUN + 1) in bytes(is_hidden)

    def _read(self, pieces: list[str]) -> list[str]:
        """What would reach the model of each piece, were it a text by itself."""
        if not pieces:
            return []
        encodings = cast(list[str], self._scorer.undecoded(list(pieces)))
        return self._scorer.backend.read_back(list(map(self._without_unknown, encodings)))

    def _without_unknown(self, encoding: str) -> str:
        if self._stages is None:
            return encoding.replace(self._unknown, " ")
        return self._stages.without_unknown(encoding, self._unknown)

    def _is_foreign(self, character: str) -> bool:
        return _script_of(character) not in (None, self._script)

    @cached_property
    def _fold(self) -> Fold:
        """Undoes look-alikes, and drops no letter."""
        own = None if self._stages is None else self._stages.reading.fold
        if own is None:
            return skeleton_for(self._language).fold
        return _without_alphabet(own) if own.alphabet else own


@functools.lru_cache(maxsize=8)
def _without_alphabet(fold: Fold) -> Fold:
    return dataclasses.replace(fold, alphabet="")


@functools.lru_cache(maxsize=1 << 16)
def _script_of(character: str) -> str | None:
    """None for what is no letter. An accent, a capital or another font does not change a letter's script."""
    plain = unicodedata.normalize("NFKD", character)[0]
    if not character.isalpha() or unicodedata.category(plain) not in ("Lu", "Ll", "Lt", "Lo"):
        return None
    return unicodedata.name(plain, "UNNAMED").partition(" ")[0]


def _is_reordered_by_marks(text: str) -> bool:
    strengths = {ord(character): _strength_of(character) for character in set(text)}
    return "M" in strengths.values() and any(
        _RIGHT_TO_LEFT_LINE.search(line) and _MARK_BETWEEN_LETTERS.search(line)
        for line in text.translate(strengths).split("\n")
    )


@functools.lru_cache(maxsize=1 << 16)
def _strength_of(character: str) -> str:
    """L or R for a letter, M for a right-to-left mark or sign, E for what embeds such text, or a line's end."""
    kind = unicodedata.bidirectional(character)
    if kind in ("R", "AL"):
        return "R" if character.isalpha() else "M"
    return {"L": "L", "RLE": "E", "RLI": "E", "FSI": "E", "B": "\n"}.get(kind, "")


def _is_word(piece: str) -> bool:
    return any(map(str.isalnum, piece))


def _outside_links(piece: str) -> str:
    """Its letters, but for those of a link, an address or a handle."""
    return "".join(piece[start:end] for start, end in _WORDS.spans(piece))


def _is_half_lost(piece: str, read: str) -> bool:
    """Letters are counted once each, as a skeleton forgets repeats."""
    return 2 * len(set(filter(str.isalpha, read.lower()))) <= len(set(filter(str.isalpha, piece.lower()))) > 0
