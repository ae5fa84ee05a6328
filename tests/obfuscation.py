"""Small encoders for obfuscations, and texts that are hard on them."""

import functools

import robustnlp as rn
from robustnlp.surfaces._surface import threat_of
from tests.reference.skeleton import CONTROLS

WEIGHTS = {
    **{"a": 90, "at": 60, "to": 60, "too": 9, "i": 40, "tall": 8, "tail": 7, "about": 20, "boat": 6, "aunt": 5},
    **{"but": 20, "tut": 1, "tüte": 4, "übel": 5, "über": 9, "nut": 3, "not": 30, "!": 4, "10": 2, "bunte": 2},
}
CORPUS = ["a tall boat, but not too tall!", "about 10 to a boat.", "über-bunte tüte, aunt?", "not a nut, but a tail."]
# Letters, their other forms, noise, accents that German keeps and drops, a ligature, and the end of a paragraph.
CHARACTERS = "aatttoobuuneil" + "4@01!2IÜüа" + "   .🔥\u2800" + "\u200b\u0308\u0308\u0301ﬆß\n"


@functools.cache
def small_encoder(language="de", inner=None):
    """German has accents that change a letter, and no general pairs to read."""
    return rn.Encoder.build(WEIGHTS, corpus=CORPUS * 2, language=language, surface=rn.Obfuscations(inner))


def table_of(surface):
    return threat_of(surface).skeleton


def hard_text(generator, most, controls=True):
    """Words, stray characters and, in some, direction controls."""
    kinds = [list(WEIGHTS), CHARACTERS, CHARACTERS] + [CONTROLS + "\u202e" * 4] * (
        controls and generator.random() < 0.4
    )
    return "".join(generator.choice(generator.choice(kinds)) for _ in range(generator.randint(0, most)))
