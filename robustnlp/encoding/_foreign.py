"""Texts in a script that an encoder cannot read."""

import functools
import unicodedata
from collections.abc import Sequence

from robustnlp._texts import Input, parts_of
from robustnlp.encoding._stages import Stages
from robustnlp.surfaces._languages import letters_of, name_of
from robustnlp.surfaces._typos import Verbatim


def foreign_text_doubts(encoder: Stages, inputs: Sequence[Input]) -> list[str]:
    """A model that is shown nothing of a text gives one answer however it is spelt, and so looks robust."""
    content = encoder._content
    if isinstance(content.reading.typos, Verbatim):  # It copies the words that it does not know.
        return []
    lost = [index for index, item in enumerate(inputs) if any(_is_lost(encoder, part) for part in parts_of(item))]
    if not lost:
        return []
    return [
        f"{len(lost):,} of the {len(inputs):,} texts, first texts[{lost[0]}], are mostly in letters that this "
        f"{name_of(content.language)} encoder drops or cannot read, so the model sees little of them and their "
        "robustness means nothing: leave them out, or build an encoder for their language"
    ]


def _is_lost(encoder: Stages, text: str) -> bool:
    content = encoder._content
    if text.isascii() and _is_own("a", content.language):
        return False
    letters = list(filter(str.isalpha, text))
    if 2 * sum(_is_own(letter, content.language) for letter in letters) >= len(letters):
        return False
    if content.reading.reduces:
        return True
    # The lexicon may have words of another script, from a corpus or from the user's own weights.
    (read,) = content.reading.prepared([text])
    words = (read[start:end] for start, end in content.reading.typos.spans(read))
    return 2 * sum(len(word) for word in words if encoder._lexicon.owner(word) is not None) < len(letters)


@functools.lru_cache(maxsize=1 << 16)
def _is_own(letter: str, language: str) -> bool:
    """An accent, a capital or another font does not make a letter foreign."""
    own = letters_of(language)
    return letter.lower() in own or unicodedata.normalize("NFKD", letter)[0].lower() in own
