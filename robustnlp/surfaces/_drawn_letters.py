"""Characters that readers take for Latin letters, and that the fold of `Disguises` leaves alone.

A skeleton would drop them, so its fold goes one step further.
"""

import functools
import unicodedata

from robustnlp.surfaces._disguise_table import fold_for, folded_letters
from robustnlp.surfaces._fold import IMAGE_LENGTH, Fold

# What "fancy text" generators write for each letter. Unicode's confusables list only what can be mistaken for it.
_DRAWN_AS = {
    **{"a": "ᗩ₳λδдᏗ", "b": "฿ɮᏰც", "c": "ᑕ₵ᄃ૮ፈ", "d": "∂Ꮄ", "e": "єɛξᏋ", "f": "₣", "g": "₲Ꮆ", "h": "ɧ"},
    **{"j": "נᏠ", "k": "ӄҝҡ", "l": "ᄂᏝ", "m": "ʍ", "n": "ᑎ₦пиᏁ", "o": "фᎧ", "p": "₱℘Ꭾ", "q": "ᑫφ", "r": "я૨"},
    **{"s": "ᔕ₴ֆƨ", "t": "Ꮦ", "u": "ʊцᏬ", "v": "Ꮙ", "w": "ᗯωшщᏇ", "x": "χжӿӽҳא", "z": "ᘔፚ"},
}
# The Roman numerals, and the numero sign. Other signs that spell several letters, such as ㎒, are left out, since each
# is one more thing that a single edit can write: with all of them, most sentences have too many encodings to prove.
_SPELT_OUT = "".join(map(chr, range(0x2160, 0x2180))) + "№"


@functools.cache
def skeleton_fold(language: str) -> Fold:
    """Whatever the fold of `Disguises` writes alike, this one does too."""
    fold, letters = fold_for(language), folded_letters(language)
    # Only VIII is too long, and its last letter is a repeat, which a skeleton forgets.
    spellings = fold.apply([unicodedata.normalize("NFKC", sign)[:IMAGE_LENGTH] for sign in _SPELT_OUT])
    further = dict(zip(_SPELT_OUT, spellings, strict=True))
    further |= {form: letter for letter, forms in _DRAWN_AS.items() if letter in letters for form in forms}
    further = {sign: spelling for sign, spelling in further.items() if sign not in fold.images}
    images = {character: further.get(image, image) for character, image in fold.images.items()}
    return Fold.of(further | images, fold.composed)
