"""The inside of an encoder for obfuscations."""

import functools
from typing import Any

from robustnlp._once import cached_property
from robustnlp._texts import Input, map_texts
from robustnlp.encoding._reach import Encodings
from robustnlp.encoding._stages import Stages
from robustnlp.encoding.skeletons import _skeleton_file
from robustnlp.encoding.skeletons._skeleton_reach import SkeletonReach, encoded
from robustnlp.surfaces._languages import name_of
from robustnlp.surfaces._surface import Surface, threat_of


class SkeletonStages(Stages):
    """The bottleneck is taken after the word finder, which repairs many skeletons into one text.

    Nothing is written as unknown, and no stretch of an encoding is independent of the rest.
    """

    content: _skeleton_file.SkeletonContent
    lists_every_reach = True

    def __init__(self, content: _skeleton_file.SkeletonContent) -> None:
        self.content, self.reading, self.skeleton = content, content.reading, content.reading.skeleton
        self.finder = content.tables.finder(self.skeleton)

    def undecoded(self, texts: Any, unknown: str) -> Any:
        return map_texts(functools.partial(encoded, self.finder), texts)

    def reach(self, text: Input, budget: int | None, surface: Surface, unknown: str, most: int = 10_000) -> Encodings:
        return SkeletonReach(self.skeleton, self.finder, most).of(text, budget, threat_of(surface))

    def cluster(self, word: str) -> list[str]:
        return list(self.namesakes.get(self.skeleton.apply([word])[0], ()))

    def clusters(self) -> list[list[str]]:
        return [list(words) for words in self.namesakes.values()]

    def to_bytes(self) -> bytes:
        return _skeleton_file.to_bytes(self.content)

    @cached_property
    def namesakes(self) -> dict[str, dict[str, None]]:
        """The lexicon's words by their skeletons, most likely first."""
        found: dict[str, dict[str, None]] = {}
        words = self.content.tables.listed
        for word, key in zip(words, self.skeleton.apply(words), strict=True):
            found.setdefault(key, {})[word] = None
        return found

    @property
    def size(self) -> int:
        return len(self.content.tables.listed)

    @property
    def has_ngram(self) -> bool:
        return True

    @property
    def description(self) -> str:
        words = "words" if self.reading.language == "en" else f"{name_of(self.reading.language)} words"
        return (
            f"{self.size:,} {words}, built for {self.reading.purpose}, found again in a skeleton of "
            f"{len(self.skeleton.classes)} classes, lower case"
        )
