"""Which kind of reach an encoder has against a surface."""

from robustnlp._texts import Input, parts_of
from robustnlp.encoding._listed_reach import EditReach, ExposedReach
from robustnlp.encoding._reach import Gap, Reach
from robustnlp.encoding._stages import Stages
from robustnlp.encoding._word_reach import WordReach
from robustnlp.surfaces._alphabets import ANY
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._languages import letters_of
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import ED1

_OTHER_THAN_LETTERS = " .-1\u200b\u043e"


def reach_of(encoder: Stages, unknown: str, surface: Surface, text: Input, budget: int | None, most: int) -> Reach:
    """A reach that has to be listed stops at `most` members."""
    reading = encoder._content.reading
    if isinstance(surface, Disguises):
        inner = reach_of(encoder, unknown, surface._inner, text, budget, most)
        if reading.fold is not None and reading.fold.undoes(surface._fold):
            return inner
        return ExposedReach(encoder, unknown, surface, text, inner)
    if (isinstance(surface, Edits) or (isinstance(surface, ED1) and surface._native)) and surface.alphabet == ANY:
        if reading.fold is not None and reading.reduces:
            return reach_of(encoder, unknown, surface._writing(reading.fold.stand_ins), text, budget, most)
        # No character can stand in for others here, so a few are tried, which can find a break and prove nothing.
        narrowed = surface._writing(letters_of(encoder._content.language) + _OTHER_THAN_LETTERS)
        reach = reach_of(encoder, unknown, narrowed, text, budget, most)
        if budget != 0 and (isinstance(surface, Edits) or any(surface.count(part) > 1 for part in parts_of(text))):
            reach._gap = (1, Gap.OPEN_TO_ANY_CHARACTER)
        return reach
    if isinstance(surface, Edits):
        return EditReach(encoder, unknown, surface, text, most)
    return WordReach(encoder, unknown, surface, text, budget)
