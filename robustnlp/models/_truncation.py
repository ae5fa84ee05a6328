"""Leaves out of a reach the typos that no member can bring inside the model's window.

A typo changes the number of tokens before the cut, and so moves it. But if a tokenizer never looks across a space,
each stretch between spaces has a least number of tokens over its variants, and once those add up to the window the
rest is cut off in every member. A decoder may write any candidate for a word, and reads to the end of its block and
of the first block of a pair's other text. Where none of this can be shown, nothing is left out.
"""

import itertools
import json
import math
import re
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from robustnlp._texts import parts_of
from robustnlp.encoding._reach import Encodings, Slot, WordEncodings
from robustnlp.encoding.decoders._decoder import Decoding

_MAX_VARIANTS = 512
_SPLITS_AT_SPACES = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_WORKS_WITHIN_WORDS = {
    *("BertNormalizer", "Lowercase", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Precompiled", "Strip", "StripAccents"),
    *("Digits", "Punctuation"),
}
_PATTERN_OF_SPACES = re.compile(r"(\\[snrt]| |[\n\r\t|+\[\]]|\{\d,\})+")

_checked: weakref.WeakKeyDictionary[Any, tuple[int, bool]] = weakref.WeakKeyDictionary()


class _Stretch(NamedTuple):
    end: int
    clean: int
    least: int
    most: float


def visible_part(reach: Encodings, tokenizer: Any, max_length: int) -> Encodings:
    parts = parts_of(reach.clean)
    if not isinstance(reach, WordEncodings) or not reach.slots or tokenizer.truncation_side != "right":
        return reach
    totals = _token_counts(tokenizer, parts)
    is_pair = len(parts) == 2
    room = max_length - tokenizer.num_special_tokens_to_add(is_pair)
    # With a pair, tokenizers compare the two lengths, and may read up to max_length tokens of each to do so.
    window = max_length if is_pair else room
    if max(totals) <= window or not _stops_at_spaces(tokenizer):
        return reach
    # A variant that is empty or holds a space would move the places where stretches begin.
    data = [part.encode() for part in parts]
    if any(text.split() != [text] for slot in reach.slots for text in _variants(data[slot.part], slot)):
        return reach
    if reach.decoding is not None and reach.decoding.unknown.split() != [reach.decoding.unknown]:
        return reach
    measured = [
        _measure(tokenizer, reach.decoding, part, [slot for slot in reach.slots if slot.part == i])
        for i, part in enumerate(parts)
    ]
    if [sum(stretch.clean for stretch in stretches) for stretches in measured] != totals:
        return reach
    if is_pair and room % 2 and not _same_text_is_always_longer(*measured):
        return reach  # The odd token goes to the longer text, so a typo past the cut can matter.
    ends = [_end_of_window(stretches, window) for stretches in measured]
    if reach.decoding is not None:
        ends = [reach.decoding.end_of_block(part, end) for part, end in zip(parts, ends, strict=True)]
    return reach.before(ends)


def _variants(clean: bytes, slot: Slot) -> list[str]:
    return [clean[slot.start : slot.end].decode(), *(variant for variant, _ in slot.variants)]


def _token_counts(tokenizer: Any, texts: Sequence[str]) -> list[int]:
    return [len(ids) for ids in tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]]


def _end_of_window(stretches: list[_Stretch], window: int) -> int:
    totals = itertools.accumulate(stretch.least for stretch in stretches)
    ends = (stretch.end for stretch, total in zip(stretches, totals, strict=True) if total >= window)
    return next(ends, stretches[-1].end)


def _same_text_is_always_longer(first: list[_Stretch], second: list[_Stretch]) -> bool:
    return any(
        sum(stretch.least for stretch in longer) > sum(stretch.most for stretch in shorter)
        for longer, shorter in ((first, second), (second, first))
    )


def _measure(tokenizer: Any, decoding: Decoding | None, text: str, slots: list[Slot]) -> list[_Stretch]:
    found = list(_stretches(text, slots))
    if decoding is not None:
        found = [_with_decodings(decoding, *stretch) for stretch in found]
    # A stretch is counted between two words, as tokenizers treat the ends of a text specially.
    in_context = [
        [f"{'a' if index else ''}{variant}{' a' if index + 1 < len(found) else ''}" for variant in variants]
        for index, (_, variants, _) in enumerate(found)
    ]
    distinct = list({"a", "a a", *itertools.chain.from_iterable(in_context)})
    counts = dict(zip(distinct, _token_counts(tokenizer, distinct), strict=True))
    stretches = []
    for index, ((end, _, complete), variants) in enumerate(zip(found, in_context, strict=True)):
        context = (counts["a"] if index else 0) + (counts["a a"] - counts["a"] if index + 1 < len(found) else 0)
        sizes = [counts[variant] - context for variant in variants]
        stretches.append(_Stretch(end, sizes[0], min(sizes) if complete else 0, max(sizes) if complete else math.inf))
    return stretches


def _with_decodings(decoding: Decoding, end: int, variants: list[str], complete: bool) -> tuple[int, list[str], bool]:
    """The stretch with everything that a decoder could make of each variant, in any context."""
    choices = [decoding.options(variant) for variant in variants]
    if not complete or sum(math.prod(map(len, options)) for options in choices) > _MAX_VARIANTS:
        return end, variants[:1], False
    return end, [variants[0], *("".join(choice) for options in choices for choice in itertools.product(*options))], True


def _stretches(text: str, slots: list[Slot]) -> Iterator[tuple[int, list[str], bool]]:
    """Cuts before each space that follows a word. Yields each end, its variants (clean first), and if that is all."""
    data, start, position = text.encode(), 0, 0
    for piece in re.split(r"(?<=\S)(?= )", text):
        end, options, complete = start + len(piece.encode()), [], True
        while position < len(slots) and slots[position].start < end:
            slot, position = slots[position], position + 1
            complete = complete and slot.complete
            options += [[data[start : slot.start].decode()], _variants(data, slot)]
            start = slot.end
        options.append([data[start:end].decode()])
        start = end
        if complete and math.prod(map(len, options)) <= _MAX_VARIANTS:
            yield end, ["".join(choice) for choice in itertools.product(*options)], True
        else:
            yield end, [piece], False


def _stops_at_spaces(tokenizer: Any) -> bool:
    """Whether the tokenizer is built only from steps that are known never to look across a space."""
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        return False
    if tokenizer not in _checked or _checked[tokenizer][0] != len(tokenizer):
        config = json.loads(backend.to_str())
        steps = [*_steps(config["normalizer"]), *_steps(config["pre_tokenizer"])]
        _checked[tokenizer] = (
            len(tokenizer),
            (
                any(map(_splits_at_spaces, steps))
                and all(_splits_at_spaces(step) or _works_within_words(step) for step in steps)
                and not any(token["rstrip"] or re.search(r"\S\s", token["content"]) for token in config["added_tokens"])
            ),
        )
    return _checked[tokenizer][1]


def _steps(step: dict[str, Any] | None) -> list[dict[str, Any]]:
    if step is None or step["type"] != "Sequence":
        return [step] if step else []
    return [inner for member in step.get("normalizers", step.get("pretokenizers", [])) for inner in _steps(member)]


def _splits_at_spaces(step: dict[str, Any]) -> bool:
    option = {"ByteLevel": "use_regex", "Metaspace": "split"}.get(step["type"])
    return step["type"] in _SPLITS_AT_SPACES or (option is not None and bool(step.get(option)))


def _works_within_words(step: dict[str, Any]) -> bool:
    if step["type"] != "Replace":
        return step["type"] in _WORKS_WITHIN_WORDS
    if "String" in step["pattern"]:
        return not re.search(r"\s", step["pattern"]["String"])
    return step["content"] == " " and bool(_PATTERN_OF_SPACES.fullmatch(step["pattern"]["Regex"]))
