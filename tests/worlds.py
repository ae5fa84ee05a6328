"""Random lexicons, surfaces and texts, small and crowded enough for brute force to meet every awkward case."""

import random
import zlib

import numpy as np

import robustnlp as rn
from tests.reference.text import spans, spellings

LETTERS = "abw"
SEPARATORS = [" "] * 8 + ["", "-", "'", "''", ", ", ".", "!", "\n", " @", "@", "://", "/", "7", "\0", "😀", "\u00a0"]
ODD_CHARACTERS = "'’'ABWİΣé\u0301.-"
FICKLE_WEIGHTS = {"at": 40, "abt": 30, "abet": 20, "aa": 9, "aba": 8, "wa": 7}


class Mischief(rn.Surface):
    """Changes outer characters, splits words and removes them: all that the built-in surfaces never do."""

    def spellings(self, word):
        return {word[1:], word + "a", word[:1] + " " + word[1:], word.upper(), "w." + word}


class ByNeighbours(rn.Decoder):
    """Any change to a block changes every word of it."""

    def choose(self, pieces):
        generator = random.Random(repr([piece.options for piece in pieces]))
        return [generator.choice([*range(n), None]) if (n := len(piece.options)) > 1 else 0 for piece in pieces]


def random_word(generator, longest=5):
    letters = generator.choices(LETTERS, weights=(4, 2, 1), k=generator.randint(1, longest))
    for place in range(1, len(letters) - 1, 2):
        if generator.random() < 0.15:
            letters[place] = "'"
    return "".join(letters)


def random_surface(generator):
    options = {"split": generator.choice(["words", "words", "whitespace"]), "edit_links": generator.random() < 0.3}
    if generator.random() < 0.3:
        return rn.Permutation(**options)
    return rn.ED1(alphabet=generator.choice(["a", "ab", "bw", "aé"]), **options)


def random_weights(generator, most=25):
    heaviest = generator.choice([1, 3, 1000])
    longest = generator.choice([2, 4, 5, 6])
    return {random_word(generator, longest): generator.randint(1, heaviest) for _ in range(generator.randint(1, most))}


def random_text(generator, weights, surface, most_attacks=1500):
    while True:
        text = generator.choice(SEPARATORS)
        for _ in range(generator.randint(1, 4)):
            word = list(generator.choice(list(weights)) if generator.random() < 0.7 else random_word(generator, 7))
            if generator.random() < 0.3:
                word[generator.randrange(len(word))] = generator.choice(ODD_CHARACTERS)
            text += "".join(word) + generator.choice(SEPARATORS)
        words = [text[start:end] for start, end in spans(text, surface)]
        if (
            max(map(len, words), default=0) <= 8
            and np.prod([len(spellings(w, surface)) for w in words]) <= most_attacks
        ):
            return text


def random_world(seed, decoder=None):
    """A generator, weights, an encoder, and a surface that is often not the encoder's own."""
    generator = random.Random(seed)
    weights = random_weights(generator)
    encoder = rn.Encoder.build(
        weights,
        decoder=decoder,
        corpus=decoder and [" ".join(generator.choices(list(weights), k=30))],
        surface=random_surface(generator),
        gamma=generator.choice([0, 0.3, 0.6, 1]),
        case=generator.choice(["lower", "keep"]),
        keep=generator.sample(sorted(weights), generator.randint(0, 1)),
    )
    surface = generator.choice(
        [encoder.surface, encoder.surface, random_surface(generator), random_surface(generator), Mischief()]
    )
    return generator, weights, encoder, surface


def random_model(seed, outputs, fickleness):
    """Scores that are a fixed function of the input: mostly one answer, and for a share of inputs an arbitrary one."""

    def score(item):
        generator = random.Random(zlib.crc32(repr((seed, item)).encode()))
        source = generator if generator.random() < fickleness else random.Random(seed)
        return [value - outputs + 0.5 for value in source.sample(range(2 * outputs), outputs)]

    return lambda items: np.array([score(item) for item in items])


def figure_two():
    """The paper's example, in which only `abet` reaches two clusters."""
    return rn.Encoder.build({"at": 40, "about": 30, "aunt": 5, "abrupt": 3, "abet": 1}, decoder=None)


def fickle_texts(count, length):
    """Of words that typos turn into one another, unless gamma is low."""
    generator = random.Random(count)
    return [" ".join(generator.choices(list(FICKLE_WEIGHTS), k=length)) for _ in range(count)]
