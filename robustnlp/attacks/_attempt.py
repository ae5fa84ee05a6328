"""The attack on one example: the clean text, then the method's search, within the allowance of queries."""

import dataclasses
import json
import math
from collections.abc import Generator
from random import Random

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq

from robustnlp._texts import Input, as_input, as_inputs, parts_of
from robustnlp.attacks._goal import Goal, goal_for
from robustnlp.attacks._interface import Answer, Attack
from robustnlp.attacks._words import Template
from robustnlp.classifier._backend import Scores
from robustnlp.classifier._decision import NO_DECISION, Rule
from robustnlp.jobs._checkpoint import Record
from robustnlp.results._attack_example import NOT_REPLAYED, OUT_OF_QUERIES, SEARCH_ENDED
from robustnlp.results._example import as_prediction


@dataclasses.dataclass(frozen=True)
class Settings:
    method: Attack
    rule: Rule
    max_queries: int | None
    protect: frozenset[int] | None
    seed: int


class Attempt:
    """`steps` yields texts and is sent their scores. If it leaves a `claim`, that must go through `confirm`."""

    def __init__(self, settings: Settings, text: Input, truth: tuple[int, ...] | None) -> None:
        self._settings, self._text, self._truth = settings, text, truth
        self._words = Template(text, settings.method._spans).words
        self._goal: Goal | None = None
        self.claim: Input | None = None
        self.record: Record = {"queries": 1, "words": len(self._words)}
        self.record |= dict.fromkeys(("reason", "counterexample", "counterexample_prediction", "words_changed"))
        self.steps = self._steps()

    def confirm(self, decisions: NDArray[np.int64]) -> None:
        """Given what `predict` says of the claim."""
        assert self._goal is not None
        assert self.claim is not None
        if not self._goal.is_met(decisions.reshape(1, -1))[0]:
            self.record["reason"] = NOT_REPLAYED
            return
        surviving = LCSseq.similarity(self._words, Template(self.claim, self._settings.method._spans).words)
        self.record |= {
            "outcome": "success",
            "reason": None,
            "counterexample": self.claim,
            "counterexample_prediction": as_prediction(tuple(decisions.reshape(-1).tolist())),
            "words_changed": len(self._words) - surviving,
        }

    def _steps(self) -> Generator[list[Input], Scores, None]:
        settings = self._settings
        scores = yield [self._text]
        decided = tuple(settings.rule.decide(scores, 0)[0][0].tolist())
        truth = self._truth or decided
        self.record["prediction"] = as_prediction(decided)
        if decided != truth or NO_DECISION in decided:
            self.record["outcome"] = "skipped"
        elif (goal := goal_for(settings.rule, truth, settings.protect)) is None:
            self.record["outcome"] = "spared"
        else:
            self._goal = goal
            self.record |= {"outcome": "failure", "reason": SEARCH_ENDED}
            yield from self._search(goal, goal.answers([self._text], scores)[0])

    def _search(self, goal: Goal, clean: Answer) -> Generator[list[Input], Scores, None]:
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
                self.claim = None if end.value is None else self._checked(end.value, f"what {name} returned")
                return
            texts = as_inputs(wanted, f"what {name} yielded")
            asked = texts if most is None else texts[: most - self.record["queries"]]
            if len(asked) < len(texts):
                self.record["reason"] = OUT_OF_QUERIES
                if not asked:
                    search.close()
                    return
            self.record["queries"] += len(asked)
            answers = goal.answers(asked, (yield asked)) if asked else []
            answers += [Answer(text, False, math.inf, math.inf) for text in texts[len(asked) :]]

    def _checked(self, found: object, name: str) -> Input:
        claim, surface = as_input(found, name), self._settings.method.surface
        if len(parts_of(claim)) != len(parts_of(self._text)):
            raise ValueError(f"{name} must be a text for a text and a pair for a pair, not {claim!r:.60}")
        if surface is not None and not surface.allows(self._text, claim):
            raise ValueError(f"{name} is outside the attack's surface: {claim!r:.80} for {self._text!r:.80}")
        return claim
