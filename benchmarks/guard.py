"""Guards beside their bare models: on clean texts, proved, under evasions, and on other kinds of harmless text.

The guard's cutoff is set on held-out rows. The bare model is given the guard's false-positive rate on the test set.
"""

import functools
import random

import numpy as np

import robustnlp as rn
from benchmarks.support.data_sets import SEED, columns, shuffled
from benchmarks.support.evasions import EVASIONS, evaded
from benchmarks.support.filters import DATA, minilm, remembering
from benchmarks.support.running import main, table

ROWS = {
    "minilm-jigsaw": ("jigsaw", 0.05),
    "minilm-tweets": ("tweets", 0.05),
    "toxic-bert-tweets": ("tweets", 0.05),
    "minilm-sms": ("sms", 0.01),
    "minilm-injections": ("injections", 0.01),
}
TITLES = {"jigsaw": "Jigsaw", "tweets": "TweetEval", "sms": "SMS spam", "injections": "Injections"}
MOST_EVADED, MOST_OTHERS, JOINED, CHANGED_WORDS = 400, 1000, 200, 3


def model_for(row, data):
    """The classifier, the class to protect, and the log-odds of that from its scores."""
    if row.startswith("toxic-bert"):
        model = rn.Classifier.from_pretrained("unitary/toxic-bert", thresholds=0.5)
        return remembering(model, row), "toxic", lambda scores: scores[:, 0]
    return remembering(minilm(data, ROWS[row][0]), row), "flagged", lambda scores: scores[:, 1] - scores[:, 0]


def all_at_once(texts):
    """Each long word gets one of the nine evasions, masks and swaps among them, and harmless sentences surround it."""
    generator = random.Random(SEED)
    padding = "Thanks so much for a lovely afternoon. The weather was fine, and the garden looked its best. " * 2
    words = [
        [evaded([word], generator.choice(list(EVASIONS)), generator.random())[0] for word in text.split()]
        for text in texts
    ]
    return [f"{padding}{' '.join(some)} {padding}" for some in words]


def joined_in_tens(texts):
    """Each text is used equally often, so that the few false positives weigh what they do alone."""
    generator = random.Random(SEED)
    rounds = [generator.sample(texts, len(texts)) for _ in range(max(1, 10 * JOINED // len(texts)))]
    return [" ".join(order[start : start + 10]) for order in rounds for start in range(0, len(order) - 9, 10)]


def measure(row, data):
    name, rate = ROWS[row]
    sets, (model, protect, log_odds) = DATA[name](data), model_for(row, data)
    guard = rn.Guard.build(model, *sets.training, protect, rate, sets.held_out, seed=SEED)
    texts, labels = sets.test
    flagged, harmless = ([t for t, label in zip(texts, labels, strict=True) if label == own] for own in (1, 0))
    false_positives = guard.predict(harmless)
    # It flags as many of the test set's harmless texts as the guard does, with the lowest cutoff that allows that.
    passed = np.sort(log_odds(model.scores(harmless)))[::-1][false_positives.sum()]

    def both(some):
        return [float((log_odds(model.scores(some)) > passed).mean()), float(guard.predict(some).mean())]

    def proved(surface):
        return float(np.mean([answer.certified for answer in rn.verify(guard, flagged, surface)]))

    some = shuffled(flagged)[:MOST_EVADED]
    recall = {"clean": both(flagged), "obfuscated": both(rn.Obfuscations().sample(some, SEED))}
    recall |= {kind: both(evaded(some, kind, SEED, CHANGED_WORDS)) for kind in ("masks", "swapped letters")}
    recall["all at once"] = both(all_at_once(some))
    if name in ("jigsaw", "tweets"):
        pairs = shuffled(columns(data / "noisyhate/pairs.tsv"))[:MOST_EVADED]
        recall |= {"NoisyHate, plain": both([p[1] for p in pairs]), "NoisyHate": both([p[0] for p in pairs])}
    others = {
        "everyday": [text for text, _ in columns(data / "everyday_youtube/all.tsv")][:MOST_OTHERS],
        "notinject": [text for text, _ in columns(data / "notinject/all.tsv")],
        "ten joined": joined_in_tens(harmless),
    }
    typed = [text for text, flag in zip(some, guard.views["typed"].predict(some), strict=True) if flag]
    in_tags = ["Hello!" + "".join(chr(0xE0000 + ord(c)) for c in text) for text in typed if text.isascii()]
    return {
        "rows": [len(sets.training[0]), len(sets.held_out[0]), len(flagged), len(harmless)],
        "recall": recall,
        "certified": [proved(rn.Obfuscations()), proved(rn.Padding(rn.Obfuscations()))],
        "false positives": {"test": both(harmless)} | {kind: both(some) for kind, some in others.items()},
        "still flagged": [float(guard.predict(some).mean()) for some in ([f"\u202e{t}" for t in typed], in_tags)],
        "report": guard.report.to_dict() | {"model": row},
    }


def report(results):
    rows = {row: results[row] for row in ROWS if row in results}

    def title(row):
        return f"{'toxic-bert' if row.startswith('toxic') else 'MiniLM'}, {TITLES[ROWS[row][0]]}"

    def pair(shares):
        return "" if shares is None else " / ".join(f"{100 * share:.1f}" for share in shares)

    def of_bare(share, figures):
        return f"{100 * share:.1f} ({share / figures['recall']['clean'][0]:.0%})"

    def section(part, kinds):
        cells = ([title(row), *(pair(figures[part].get(kind)) for kind in kinds)] for row, figures in rows.items())
        return table(["Bare / guard", *(kind[0].upper() + kind[1:] for kind in kinds)], cells)

    header = ["Model, data", "False positives: asked / found", "Bare", "Guard", "Proved: obfuscation", "And padding"]
    first = (
        [
            title(row),
            pair([ROWS[row][1], figures["false positives"]["test"][1]]),
            *pair(figures["recall"]["clean"]).split(" / "),
            *(of_bare(share, figures) for share in figures["certified"]),
        ]
        for row, figures in rows.items()
    )
    evasions = ["obfuscated", "masks", "swapped letters", "NoisyHate", "all at once"]
    harmless = ["test", "everyday", "notinject", "ten joined"]
    return "\n\n".join([table(header, first), section("recall", evasions), section("false positives", harmless)])


if __name__ == "__main__":
    main({row: functools.partial(measure, row) for row in ROWS}, report)
