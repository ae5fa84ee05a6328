"""The word finder's lexicon: which words it lists, and how likely each is."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from robustnlp import _core
from robustnlp.encoding.skeletons import _english
from robustnlp.surfaces._skeleton import Skeleton

_SIGNS = {"!": 2e-3, "$": 1e-4, "@": 2e-5}
# A word list counts initials and the scraps of other words. Those under these chances are taken to be such.
_SCRAPS, _SCRAP_SHARE = {1: 8e-4, 2: 1e-4}, 0.3
# A corpus of so many words has half of the greatest share.
_HALF_TRUSTED, _GREATEST_SHARE, _DISCOUNT = 30_000, 0.7, 0.7
# A word is left out if one with its skeleton is so much more likely, unless it is common itself.
_OUTWEIGHED, _COMMON = 300, 3e-5
# Word lists cut these at their apostrophes.
_ELIDED = {
    "ca": ("d", "l", "m", "n", "s"),
    "fr": ("c", "d", "j", "l", "m", "n", "s", "t", "qu", "jusqu", "lorsqu", "puisqu"),
    "it": ("c", "d", "l", "all", "dall", "dell", "nell", "sull", "quest", "quell"),
}
# Nothing else tells the search that they are only met before a vowel.
_ELIDED_GAIN = 4
# And never before the word for "and".
_AND = {"ca": "i", "fr": "et", "it": "e"}
_KEPT_CHANCE = 1e-4
# Word lists see little chat. A short form is taken to have this share of its full form's chance, up to the second.
_CHAT_SHARE, _MOST_CHAT = 0.1, 4e-4


class Lexicon(NamedTuple):
    chances: dict[str, float]
    """Most likely first. A hyphen at either end says that the word joins its neighbour there, and is not written."""
    heirs: dict[str, str]
    """For each word that a kept word has displaced, that one."""
    kept: frozenset[str]


def completed(chances: Mapping[str, float], language: str) -> dict[str, float]:
    """A language's word list with what such lists lack: signs, numbers and affixes."""
    added = {
        str(n): 1e-3 / n / math.sqrt(math.sqrt(n)) * (1 + (n % 5 == 0) + 2 * (n % 10 == 0)) for n in range(101)[1:]
    }
    added |= {str(n): 2e-6 for n in range(110, 1000, 10)}
    added |= {str(n * scale): 2e-5 / n for n in (2, 3, 4, 5, 10, 15, 20, 50) for scale in (100, 1000)}
    added |= {str(year): 1e-4 / (10 + abs(year - 2008)) for year in range(1900, 2040)}
    if language == "en":
        added |= _english.AFFIXES | _english.NUMBERS
    scraps = {word: chance * _SCRAP_SHARE for word, chance in chances.items() if chance < _SCRAPS.get(len(word), 0)}
    if language == "en":
        scraps |= {word: chance / 20 for word, chance in chances.items() if _english.looks_masked(word, chance)}
        for short, (full, *_) in _english.SHORT_FORMS.items():
            if full in chances:
                least = min(_CHAT_SHARE * chances[full], _MOST_CHAT)
                scraps[short] = max(scraps.get(short, chances.get(short, 0)), least)
    for word in chances.keys() & _ELIDED.get(language, ()):
        added[f"{word}'-"], scraps[word] = _ELIDED_GAIN * chances[word], chances[word] / 50
    return {**_SIGNS, **added, **chances, **scraps}


def unlikely_pairs(words: Collection[str], coarse: Iterable[str], language: str) -> list[tuple[str, str]]:
    """Joins that would make a word which does not exist."""
    pairs = [(f"{word}'-", _AND[language]) for word in _ELIDED.get(language, ())]
    pairs += [(word, affix) for word in coarse for affix in _english.AFFIXES if affix.startswith("-")]
    return [(first, second) for first, second in pairs if first in words and second in words]


def choose_words(
    skeleton: Skeleton, general: Mapping[str, float], corpus: Counter[str], size: int, kept: Sequence[str]
) -> Lexicon:
    """A kept word is the only one with its skeleton, but for other kept words."""
    total = corpus.total()
    share = _GREATEST_SHARE * total / (total + _HALF_TRUSTED)
    chances = {word: chance * (1 - share) for word, chance in general.items()}
    for word, count in corpus.items():
        chances[word] = chances.get(word, 0.0) + share * (count - _DISCOUNT) / total
    namesakes: dict[str, list[str]] = defaultdict(list)
    for word, key in zip(kept, skeleton.apply(kept), strict=True):
        if not 0 < len(key) <= _core.MAX_KEY:
            raise ValueError(f"{word!r:.60} cannot be kept: its skeleton must have from 1 to {_core.MAX_KEY} letters")
        namesakes[key].append(word)
    chosen = {word: max(chances.get(word, 0.0), _KEPT_CHANCE) for word in kept}
    heirs, taken = {}, set(namesakes)
    ranked = _likeliest_first(chances)
    for word, key in zip(ranked, skeleton.apply(ranked), strict=True):
        rivals, chance = namesakes[key], chances[word]
        if key in taken:
            if word not in rivals:
                heirs[word] = rivals[0]
                chosen[rivals[0]] += chance
        elif len(chosen) >= size + len(kept):
            break
        elif (
            0 < len(key) <= _core.MAX_KEY
            and len(rivals) < _core.MAX_NAMESAKES
            and (not rivals or chance > min(chances[rivals[0]] / _OUTWEIGHED, _COMMON))
        ):
            rivals.append(word)
            chosen[word] = chance
    if not chosen:
        raise ValueError("no word has a letter of this language: check the weights, or set language")
    return Lexicon({word: chosen[word] for word in _likeliest_first(chosen)}, heirs, frozenset(kept))


def _likeliest_first(chances: Mapping[str, float]) -> list[str]:
    return sorted(sorted(chances), key=chances.__getitem__, reverse=True)
