"""For each language, the share of running text that has one encoding against ED1, beside release 5a13cd1.

Running text is wordfreq's 3,000 commonest words, each counted by its frequency, so the data folder is not read. The row
`release` is measured with a built checkout of that commit first on the path:

    PYTHONPATH=CHECKOUT:. python -P -m benchmarks.languages DATA_FOLDER release
"""

import functools
import itertools
import warnings
from pathlib import Path

import wordfreq

import robustnlp as rn
from benchmarks.support.running import ROOT, main, table

LANGUAGES = sorted(set(wordfreq.available_languages()) - {"ja", "ko", "zh"})
COMMONEST = 3000
# The release's default gamma is 0.3, and with no corpus today's is 0.4.
GAMMAS = {"release": None, "gamma_0.3": 0.3, "default": None}
MEASURES = ("one encoding", "unknown", "recovered")


def shares(language, gamma):
    """In percent. An unknown word does not count as having one encoding, as the model never reads it."""
    listed = itertools.islice(wordfreq.get_frequency_dict(language).items(), COMMONEST)
    weights = {word: weight for word, weight in listed if not any(map(str.isdigit, word))}
    encoder = rn.Encoder.build(language=language, decoder=None, **({} if gamma is None else {"gamma": gamma}))
    written = dict(zip(weights, encoder.encode(list(weights)), strict=True))
    known = [word for word in weights if "[MASK]" not in written[word]]

    def share(words):
        return 100 * sum(map(weights.get, words)) / sum(weights.values())

    return {
        "one encoding": share(word for word in known if encoder.reach(word).count == 1),
        "unknown": 100 - share(known),
        "recovered": share(word for word in known if written[word] == word),
    }


def measure(row, _):
    if Path(rn.__file__).resolve().is_relative_to(ROOT.resolve()) == (row == "release"):
        raise SystemExit(f"the row {row} cannot be measured with {rn.__file__}: see --help")
    return {language: shares(language, GAMMAS[row]) for language in LANGUAGES}


def report(results):
    columns = [(measure, row) for measure in MEASURES for row in GAMMAS if row in results]
    lines = [
        [language, *(f"{results[row][language][measure]:.2f}" for measure, row in columns)] for language in LANGUAGES
    ]
    return table(["", *(f"{measure}, {row}" for measure, row in columns)], lines)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main({row: functools.partial(measure, row) for row in GAMMAS}, report)
