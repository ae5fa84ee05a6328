"""Signs that a certificate, or a failed attack, means less than it seems to."""

import dataclasses
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from robustnlp._texts import Input
from robustnlp.models._backend import Scores, are_close
from robustnlp.models._scorer import Cache
from robustnlp.models.guard._views import Views
from robustnlp.results._examples import RANDOM_MODEL, AttackedExample, CertifiedExample, Prediction
from robustnlp.surfaces._languages import letters_of, name_of

OLDER_TABLES_WARNING = (
    "the encoder or the votes hold an older table of look-alikes and directions, and the certificate covers only what "
    "that allows: build them again to cover today's surface"
)
RANDOM_WARNING = (
    "the model is random: it gave different scores for the same input, so nothing is certified. "
    "Is dropout on, or does padding or reduced precision make a text's scores depend on its batch? "
    "If it is only rounding, raise the classifier's tolerance"
)

REPEATED_PROBES = 8
# With fewer examples than these, an honest model shows the sign too often.
_FEWEST_FOR_CONSTANT = 4
_FEWEST_FOR_CONSTANT_UNLABELLED = 10
_FEWEST_FOR_GUESSING = 30


def without_certificate(example: CertifiedExample) -> CertifiedExample:
    """The example with everything withdrawn that rested on the model being a function of its input."""
    example = dataclasses.replace(
        example, stable=False, certified_budget=None, radius=None, certified_classes=(), changed_share=None
    )
    if example.verdict in ("certified", "unknown"):
        return dataclasses.replace(example, verdict="unknown", reason=RANDOM_MODEL)
    return example


def doubts_about(examples: Sequence[CertifiedExample | AttackedExample]) -> list[str]:
    count, doubts = len(examples), []
    predictions: Counter[Prediction | None] = Counter(example.prediction for example in examples)
    labels = Counter(example.label for example in examples)
    failed = sum(-1 in _outputs(example.prediction) for example in examples)
    if failed:
        doubts.append(f"the model's scores hold NaN for {failed:,} of {count:,} texts, which count as misclassified")
    if None in labels:
        is_constant = len(predictions) == 1 and count >= _FEWEST_FOR_CONSTANT_UNLABELLED
    else:
        is_constant = len(predictions) == 1 < len(labels) and count >= _FEWEST_FOR_CONSTANT
    if is_constant:
        doubts.append("the model is constant on these texts: one answer for all is easy to certify, and of no use")
    elif len(labels) > 1 and count >= _FEWEST_FOR_GUESSING:
        accuracy = sum(example.prediction == example.label for example in examples) / count
        chance = sum(predictions[label] * number for label, number in labels.items()) / count**2
        if accuracy <= chance + min(2 * math.sqrt(chance * (1 - chance) / count), (1 - chance) / 4):
            doubts.append(
                f"the model does no better than random guesses ({accuracy:.1%} against {chance:.1%}): "
                "is it trained, and are the labels in its order?"
            )
    return doubts


def _outputs(prediction: Prediction) -> tuple[int, ...]:
    return (prediction,) if isinstance(prediction, int) else prediction


def corpus_warning(seen: int, total: int) -> str:
    return (
        f"{seen:,} of the {total:,} texts were in the encoder's corpus. Their verdicts hold, but the encoder knows "
        "their words, so expect less on new texts: build it from other texts than those you certify"
    )


def alphabet_warning(language: str) -> str:
    return (
        f"the attacker writes only a-z, and the encoder is for {name_of(language)}: leave surface= out, or give it "
        f"alphabet={letters_of(language)!r}"
    )


def probe(cache: Cache, inputs: list[Input]) -> tuple[Scores, bool]:
    """The scores of the distinct inputs, and whether the first few change when each is asked for alone."""
    scorer = cache.scorer
    if isinstance(scorer.backend, Views):  # A guard's scales stretch the model's rounding.
        return scorer.scores(inputs), probe(Cache(scorer.backend.bare), inputs)[1]
    encodings = scorer.undecoded(inputs)
    asked = scorer.requests(encodings)
    scores = {request: reply.scores for request, reply in zip(asked, cache.for_encodings(encodings), strict=True)}
    tolerance = max(scorer.least_margin, scorer.backend.tolerance)
    alone = [scorer.run([request])[0] for request in list(scores)[:REPEATED_PROBES]]
    is_steady = all(
        again.shape == first.shape and are_close(again, first, tolerance)
        for again, first in zip(alone, scores.values(), strict=False)
    )
    decodes_alike = [scorer.requests([item])[0] for item in encodings[:REPEATED_PROBES]] == asked[:REPEATED_PROBES]
    return np.array(list(scores.values())), not (is_steady and decodes_alike)
