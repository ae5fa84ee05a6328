"""The attack on one example: the clean text, then the method's search, within the allowance of queries."""

import dataclasses
import json
import math
from collections.abc import Generator, Iterable, Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq

from robustnlp._texts import Input, as_input, as_inputs, parts_of
from robustnlp.evaluation._checkpoint import Record
from robustnlp.evaluation._runner import Task
from robustnlp.evaluation.attacks._interface import Answer, Attack
from robustnlp.evaluation.attacks._template import Template
from robustnlp.models._backend import Scores
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._decision import NO_DECISION, Rule
from robustnlp.models._scorer import Reply
from robustnlp.results._examples import NOT_REPLAYED, OUT_OF_QUERIES, SEARCH_ENDED, as_prediction

_SUM_TOLERANCE = 1e-6
_MOST_REMEMBERED = 64


@dataclasses.dataclass(frozen=True)
class Goal:
    """To change the decision `truth` at any of `outputs`. Only a multi-label model has more than one."""

    rule: Rule
    truth: tuple[int, ...]
    outputs: list[int]
    _judged: dict[bytes, tuple[bool, float, float]] = dataclasses.field(default_factory=dict, compare=False)

    def is_met(self, decisions: NDArray[np.int64]) -> NDArray[np.bool_]:
        met: NDArray[np.bool_] = np.any(decisions[:, self.outputs] != np.array(self.truth)[self.outputs], axis=1)
        return met

    def answers(self, texts: Sequence[Input], replies: list[Reply]) -> list[Answer]:
        """Behind an encoder a few rows of scores come again and again, so the last few are remembered."""
        rows = [reply.scores.tobytes() for reply in replies]
        if not self._judged.keys() >= set(rows):
            if len(self._judged) > _MOST_REMEMBERED:
                self._judged.clear()
            self._judged.update(zip(rows, self._judge(np.array([reply.scores for reply in replies])), strict=True))
        return [Answer(text, *self._judged[row]) for text, row in zip(texts, rows, strict=True)]

    def _judge(self, scores: Scores) -> Iterable[tuple[bool, float, float]]:
        decisions, _ = self.rule.decide(scores, 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            distances = np.array(self._distances(self.rule.leads(scores)))
        # Infinity less infinity is a tie, and scores with a NaN are as wrong as can be.
        distances[np.isnan(distances)] = 0
        distances[:, decisions[:, 0] == NO_DECISION] = -np.inf
        return zip(self.is_met(decisions).tolist(), *distances.tolist(), strict=True)

    def _distances(self, scores: Scores) -> tuple[Scores, Scores]:
        """Margins and log-odds."""
        if self.rule.cuts is not None:
            signed = (scores - self.rule.cuts) * (2 * np.array(self.truth) - 1)
            margins = signed[:, self.outputs].min(axis=1)
            return margins, margins
        (label,) = self.truth
        # As in TextAttack, a row that is a distribution already gets no softmax.
        is_distribution = (scores >= 0).all(axis=1) & (abs(scores.sum(axis=1) - 1) <= _SUM_TOLERANCE)
        logits = np.where(is_distribution[:, None], np.log(scores), scores)
        return (
            scores[:, label] - np.delete(scores, label, axis=1).max(axis=1),
            logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1),
        )


def goal_for(rule: Rule, truth: tuple[int, ...], protect: frozenset[int] | None) -> Goal | None:
    """None if the example has no class that the attacker wants to escape."""
    if len(truth) == 1:
        outputs = [0] if protect is None or truth[0] in protect else []
    else:
        outputs = [index for index, has in enumerate(truth) if protect is None or (has and index in protect)]
    return Goal(rule, truth, outputs) if outputs else None


@dataclasses.dataclass(frozen=True)
class AttackSettings:
    classifier: Classifier
    method: Attack
    max_queries: int | None
    protect: frozenset[int] | None
    seed: int


class Attempt:
    def __init__(self, settings: AttackSettings, text: Input, truth: tuple[int, ...] | None) -> None:
        self._settings, self._text, self._truth = settings, text, truth
        self._words = Template(text, settings.method._spans).words
        self._record: Record = {"queries": 1, "words": len(self._words)}
        self._record |= dict.fromkeys(("reason", "counterexample", "counterexample_prediction", "words_changed"))

    def run(self) -> Task:
        settings = self._settings
        (clean,) = yield [self._text]
        truth = self._truth or clean.decisions
        self._record["prediction"] = as_prediction(clean.decisions)
        if clean.decisions != truth or NO_DECISION in clean.decisions:
            return self._record | {"outcome": "skipped"}
        if (goal := goal_for(scorer_of(settings.classifier).rule, truth, settings.protect)) is None:
            return self._record | {"outcome": "spared"}
        self._record |= {"outcome": "failure", "reason": SEARCH_ENDED}
        claim = yield from self._search(goal, goal.answers([self._text], [clean])[0])
        return self._record if claim is None else self._record | self._replayed(goal, claim)

    def _replayed(self, goal: Goal, claim: Input) -> Record:
        """Past the cache, by the path that serves."""
        decisions = self._settings.classifier.predict([claim]).reshape(1, -1)
        if not goal.is_met(decisions)[0]:
            return {"reason": NOT_REPLAYED}
        surviving = LCSseq.similarity(self._words, Template(claim, self._settings.method._spans).words)
        return {
            "outcome": "success",
            "reason": None,
            "counterexample": claim,
            "counterexample_prediction": as_prediction(tuple(decisions[0].tolist())),
            "words_changed": len(self._words) - surviving,
        }

    def _search(self, goal: Goal, clean: Answer) -> Generator[list[Input], list[Reply], Input | None]:
        method, most = self._settings.method, self._settings.max_queries
        name = f"{type(method).__name__}.search"
        # Seeded by the text, an example fares the same in any subset, order or share of the data.
        search = method.search(clean, Random(json.dumps([self._settings.seed, self._text])))
        if not isinstance(search, Generator):
            raise ValueError(f"{name} must be a generator, which asks with `answers = yield texts`")
        answers: list[Answer] | None = None
        while True:
            try:
                wanted = next(search) if answers is None else search.send(answers)
            except StopIteration as end:
                return None if end.value is None else self._checked(end.value, f"what {name} returned")
            texts = as_inputs(wanted, f"what {name} yielded")
            asked = texts if most is None else texts[: most - self._record["queries"]]
            if len(asked) < len(texts):
                self._record["reason"] = OUT_OF_QUERIES
                if not asked:
                    search.close()
                    return None
            self._record["queries"] += len(asked)
            answers = goal.answers(asked, (yield asked)) if asked else []
            answers += [Answer(text, False, math.inf, math.inf) for text in texts[len(asked) :]]

    def _checked(self, found: object, name: str) -> Input:
        claim, surface = as_input(found, name), self._settings.method.surface
        if len(parts_of(claim)) != len(parts_of(self._text)):
            raise ValueError(f"{name} must be a text for a text and a pair for a pair, not {claim!r:.60}")
        if surface is not None and not surface.allows(self._text, claim):
            raise ValueError(f"{name} is outside the attack's surface: {claim!r:.80} for {self._text!r:.80}")
        return claim
