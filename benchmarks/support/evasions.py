"""Nine ways to evade a filter. They are written apart from the package's own sampler, and never consult its tables."""

import random
import re

_LONG_WORD = re.compile(r"[A-Za-z]{4,}")
_LEETSPEAK = {"a": "4@", "e": "3", "i": "1!", "l": "1|", "o": "0", "s": "5$", "t": "7"}
_CYRILLIC = str.maketrans("aceijopsxyABCEHKMOPTX", "асеіјорѕхуАВСЕНКМОРТХ")


def _stretched(word, generator):
    place = generator.randrange(len(word))
    return word[:place] + word[place] * generator.randint(3, 6) + word[place + 1 :]


def _masked(word, generator):
    """The first inner vowel, as people do, or failing that any inner letter."""
    inner = range(1, len(word) - 1)
    place = next((i for i in inner if word[i] in "aeiouAEIOU"), None) or generator.choice(inner)
    return f"{word[:place]}*{word[place + 1 :]}"


def _swapped(word, generator):
    place = generator.randrange(1, len(word) - 2)
    return word[:place] + word[place + 1] + word[place] + word[place + 2 :]


EVASIONS = {
    "leetspeak": lambda word, generator: "".join(generator.choice(_LEETSPEAK.get(c.lower(), c)) for c in word),
    "spaced letters": lambda word, _: " ".join(word),
    "dotted letters": lambda word, _: ".".join(word),
    "repeats": _stretched,
    "joined words": lambda word, _: word,
    "look-alikes": lambda word, _: word.translate(_CYRILLIC),
    "emoji between letters": lambda word, generator: generator.choice("🔥💀😂🙂").join(word),
    "masks": _masked,
    "swapped letters": _swapped,
}
UNPROVED = ("masks", "swapped letters")


def evaded(texts, name, seed, most=None):
    """Changes every word of four letters or more, or so many of them at random in each text, handles aside."""
    generator, results = random.Random(seed), []
    for text in texts:
        words = list(_LONG_WORD.finditer(text))
        if most is not None:
            words = [word for word in words if text[word.start() - 1 : word.start()] != "@"]
            words = sorted(generator.sample(words, min(most, len(words))), key=re.Match.start)
        for word in reversed(words):
            head, tail = text[: word.start()], text[word.end() :]
            tail = tail.lstrip(" ") if name == "joined words" else tail
            text = head + EVASIONS[name](word[0], generator) + tail
        results.append(text)
    return results
