"""A text or a pair as one list of words, and what lies between them."""

from collections.abc import Callable, Sequence

from robustnlp._synonyms import word_spans
from robustnlp._texts import Input, parts_of

Spans = Callable[[str], list[tuple[int, int]]]


def replaced(words: tuple[str, ...], index: int, word: str) -> tuple[str, ...]:
    return (*words[:index], word, *words[index + 1 :])


class Template:
    """Writes other words in the places of a text's own."""

    def __init__(self, item: Input, spans: Spans = word_spans) -> None:
        words: list[str] = []
        self._before: list[str] = []
        # For each text of a pair: the indices of its words, and what follows the last.
        self._parts: list[tuple[range, str]] = []
        for text in parts_of(item):
            first, copied = len(words), 0
            for start, end in spans(text):
                self._before.append(text[copied:start])
                words.append(text[start:end])
                copied = end
            self._parts.append((range(first, len(words)), text[copied:]))
        self.words = tuple(words)
        self._formats = self._formats_of(self._before, [tail for _, tail in self._parts])

    @property
    def last_part(self) -> range:
        return self._parts[-1][0]

    def fill(self, words: Sequence[str]) -> Input:
        return self._filled(self._formats, words)

    def without(self, index: int) -> Input:
        """The text less one word and the space before it or, for a text's first word, after it."""
        before, tails = list(self._before), [tail for _, tail in self._parts]
        part, indices = next((part, found) for part, (found, _) in enumerate(self._parts) if index in found)
        if index > indices.start:
            before[index] = before[index].removesuffix(" ")
        elif index + 1 in indices:
            before[index + 1] = before[index + 1].removeprefix(" ")
        else:
            tails[part] = tails[part].removeprefix(" ")
        return self._filled(self._formats_of(before, tails), replaced(self.words, index, ""))

    def window(self, words: Sequence[str], index: int, size: int) -> str:
        """The `size` words around one, slid inwards at the ends. It runs on from one text of a pair to the other."""
        start = max(0, min(index - size // 2, len(words) - size))
        joint = {self.last_part.start: f"{self._parts[0][1]} "}
        following = range(start + 1, min(start + size, len(words)))
        return words[start] + "".join(joint.get(i, "") + self._before[i] + words[i] for i in following)

    def _formats_of(self, before: Sequence[str], tails: Sequence[str]) -> list[str]:
        """Each text, with ``%s`` for its words: an attack fills it thousands of times."""
        return [
            "%s".join(gap.replace("%", "%%") for gap in (*before[indices.start : indices.stop], tail))
            for (indices, _), tail in zip(self._parts, tails, strict=True)
        ]

    def _filled(self, formats: Sequence[str], words: Sequence[str]) -> Input:
        if len(formats) == 1:
            return formats[0] % tuple(words)
        second = self.last_part.start
        return formats[0] % tuple(words[:second]), formats[1] % tuple(words[second:])
