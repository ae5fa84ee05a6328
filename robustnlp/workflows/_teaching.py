"""What a student is trained towards: labels, a teacher's probabilities, or a mix."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from robustnlp._texts import Input
from robustnlp.data._labels import match_labels
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.workflows._training_set import Truth

_TEACHERS_SHARE = 0.5
# Probabilities in bfloat16, or rounded to two places, add up to 1 only roughly.
_SUM_TOLERANCE = 0.05
_STANDARD_ERRORS = 3


class Answers(NamedTuple):
    """A teacher's, for each text, with the classes in the student's order."""

    decisions: list[Truth]
    chances: Tensor


def ask(teacher: Classifier, student: Classifier, texts: Sequence[Input]) -> Answers:
    multi_label, scorer = student.thresholds is not None, scorer_of(teacher)
    scores = teacher.scores(texts)
    if not np.isfinite(scores).all():
        raise ValueError("the model's scores are not finite, so there is nothing to learn from: give labels")
    order = _columns(teacher, student, scores.shape[1])
    if (teacher.thresholds is not None) != multi_label:
        raise ValueError("one of the teacher and the model is multi-label, and the other chooses one class")
    chances = torch.tensor(scores[:, order]).float()
    if scorer.backend.gives_logits:
        chances = chances.sigmoid() if multi_label else chances.softmax(1)
    elif (abs(chances - 0.5) > 0.5).any() or (not multi_label and (abs(chances.sum(1) - 1) > _SUM_TOLERANCE).any()):
        raise ValueError("a function that teaches must return probabilities: put its logits through a softmax")
    decisions, _ = scorer.decide(scores)
    if multi_label:
        return Answers(list(map(tuple, decisions[:, order].tolist())), chances)
    return Answers([order.index(decision) for decision in decisions[:, 0].tolist()], chances)


def check_agreement(truths: Sequence[Truth], answers: Answers) -> None:
    """A teacher whose classes are in another order cancels the labels out."""
    if not truths:
        return
    agreement = float(np.mean(np.array(truths) == np.array(answers.decisions[: len(truths)])))
    chance = 1 / (answers.chances.shape[1] if isinstance(truths[0], int) else 2)
    if agreement < chance - _STANDARD_ERRORS * math.sqrt(chance * (1 - chance) / len(truths)):
        raise ValueError(
            f"the teacher agrees with {agreement:.0%} of the labels, which is worse than chance: name its classes in "
            "their right order, with Classifier.from_pretrained(name, classes=...)"
        )


def mixed(truths: Sequence[Truth], chances: Tensor) -> list[Tensor]:
    """The first texts have these labels. The teacher alone speaks for the rest."""
    targets = chances.clone()
    if truths:
        given = torch.tensor(truths)
        wanted = given if given.dim() > 1 else torch.nn.functional.one_hot(given, chances.shape[1])
        targets[: len(truths)] = torch.lerp(wanted.float(), chances[: len(truths)], _TEACHERS_SHARE)
    return list(targets)


def _columns(teacher: Classifier, student: Classifier, outputs: int) -> list[int]:
    """Which of the teacher's outputs stands for each of the student's classes."""
    wanted = student.classes or ()
    if outputs != len(wanted):
        raise ValueError(f"the teacher has {outputs} output(s), and the model has the classes {list(wanted)}")
    if teacher.classes in (None, wanted):
        return list(range(outputs))
    try:
        order = match_labels(wanted, teacher.classes or ())
    except ValueError:
        order = []
    if len(set(order)) != outputs:
        raise ValueError(
            f"the teacher's classes are {list(teacher.classes or ())}, and the model's are {list(wanted)}: give the "
            "teacher the same names, with Classifier.from_pretrained(name, classes=...)"
        )
    return order
