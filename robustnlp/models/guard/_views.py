"""The backend of a guard: a text's level is the highest that any view gives it."""

import dataclasses
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self, cast

import msgspec
import numpy as np

from robustnlp._once import cached_property
from robustnlp._tags import hidden_message, with_tags_spelt
from robustnlp._texts import Input, digest
from robustnlp.encoding._encoder import Encoder
from robustnlp.models._backend import Backend, Scores
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._decision import Cutoff
from robustnlp.models._scorer import Scorer, in_blocks
from robustnlp.models.guard._one_choice import OneChoice
from robustnlp.models.guard._scale import Scale
from robustnlp.models.votes._piece_votes import PieceVotes
from robustnlp.models.votes._vote_classifier import VoteClassifier
from robustnlp.models.votes._votes import UNIT
from robustnlp.surfaces._skeleton import Skeleton, without_controls
from robustnlp.surfaces._surface import threat_of

TYPED, SKELETON, STRETCHES = NAMES = ("typed", "skeleton", "stretches")
WINDOW = 64
# Log-odds past these are no longer told apart as probabilities.
_LOWEST, _HIGHEST = -700, 37
# A scale can stretch the model's rounding. No proof uses this: each view has a tolerance in its own units.
_LEVEL_TOLERANCE = 0.25
_CLEARANCE = 1e-9


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the views read the model's scores, and how theirs are compared."""

    classes: tuple[str, ...]
    flag: int
    output: int | None
    """Of a multi-label model, the one that is protected."""
    gives_logits: bool
    window: int | None = None
    combine: str | None = None
    tolerance: float | None = None
    """Those three are the model's own settings."""
    scales: tuple[Scale, Scale] = (Scale(), Scale())
    """Of the skeleton and of the stretches."""


class Reading(NamedTuple):
    """What the views make of some texts."""

    scores: Scores
    """A column for each view, in its own units."""
    others: Scores
    """The model's log-probabilities for the classes that are not flagged, among themselves."""


@dataclasses.dataclass(eq=False, repr=False)
class Views(Backend):
    """The model is held once, and each view that reads with it is a whole classifier."""

    whole: Backend
    own_encoder: Encoder | None
    """If the model came with one. The text as typed still goes through it."""
    encoder: Encoder
    votes: PieceVotes
    layout: Layout
    remembered: dict[Hashable, Scores] | None = None

    gives_logits = True
    tolerance = _LEVEL_TOLERANCE

    def __post_init__(self) -> None:
        layout = self.layout
        self.classes, self.protect, self.surface = layout.classes, layout.flag, self.encoder.surface
        self.model, self.is_int8, self.unknown_token = self.whole.model, self.whole.is_int8, self.whole.unknown_token
        self._choice = OneChoice(self.whole, layout.output, layout.gives_logits, self.remembered)
        self._by_cutoff: dict[float, dict[str, Classifier]] = {}

    @property
    def name(self) -> str:
        return f"a guard around {self.whole.name}"

    def read(self, texts: Sequence[Input]) -> Reading:
        blocks = [self._read_block(block) for block in in_blocks(list(texts))]
        return Reading(*map(np.concatenate, zip(*blocks, strict=True)))

    def levels(self, reading: Reading) -> Scores:
        """A column for each view, in the model's log-odds."""
        typed, *rest = reading.scores.T
        return np.column_stack([typed, *map(Scale.level_of, self.layout.scales, rest)])

    def logits(self, reading: Reading) -> Scores:
        return np.insert(reading.others, self.layout.flag, self.levels(reading).max(axis=1), axis=1)

    def at(self, cutoff: float) -> dict[str, Classifier]:
        """Each view as a classifier, which flags only texts that a guard with this cutoff flags."""
        if (views := self._by_cutoff.get(cutoff)) is None:
            level = _level_that_flags(cutoff)
            skeleton, stretches = (scale.score_at(level) for scale in self.layout.scales)
            views = {TYPED: self._reading_whole(cutoff)}
            if (chance := _chance_from(skeleton)) < 1:
                views[SKELETON] = self._reading_windows(chance, self.encoder)
            views[STRETCHES] = VoteClassifier(self.votes.with_threshold(math.ceil(stretches * UNIT)))
            self._by_cutoff = {cutoff: views}
        return views

    @cached_property
    def bare(self) -> Scorer:
        """The model as its user served it, but for the decision rule."""
        return scorer_of(self._reading_whole(0.5))

    def log_odds(self, scores: Scores) -> Scores:
        """Of the flagged class, from the model's scores."""
        cutoff = cast(Cutoff, self.bare.rule.cutoff)
        with np.errstate(divide="ignore", invalid="ignore"):
            if cutoff.reads_logits:
                found = cutoff.log_odds(self._columns(scores))
            else:
                found = np.log(chances := cutoff.chances(scores).clip(0, 1)) - np.log1p(-chances)
        return found.clip(_LOWEST, _HIGHEST)

    def requests(self, inputs: Sequence[Input]) -> list[Hashable]:
        return list(inputs)

    def run(self, requests: Sequence[Any]) -> Scores:
        return self.logits(self.read(requests))

    def fingerprint(self) -> str:
        encoders = [encoder and encoder.fingerprint for encoder in (self.own_encoder, self.encoder)]
        return digest([self.whole.fingerprint(), *encoders, self.votes.fingerprint(), msgspec.to_builtins(self.layout)])

    def tokenizer_fingerprint(self) -> str | None:
        return self.whole.tokenizer_fingerprint()

    def read_back(self, texts: Sequence[str]) -> list[str]:
        return self.whole.read_back(texts)

    def served_model(self) -> Any:
        return self.whole.served_model()

    def to_onnx(self, int8: bool) -> Self:
        return dataclasses.replace(self, whole=self.whole.to_onnx(int8))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.whole, self.own_encoder, self.encoder, self.votes, self.layout)

    def _read_block(self, texts: list[Input]) -> Reading:
        if any(isinstance(text, tuple) for text in texts):
            raise ValueError("a guard reads single texts, not pairs: join the two, or guard each of them")
        forms = [self._forms_of(text) for text in cast(list[str], texts)]
        inputs: list[Input] = [form for some in forms for form in some]
        starts = np.cumsum([0, *map(len, forms[:-1])])
        typed, skeleton = self._windowed
        requests: list[Any] = typed.requests(typed.undecoded(inputs)) + skeleton.requests(skeleton.undecoded(inputs))
        # Both views cut and combine windows alike, so one run serves them, and a text that both read alike costs one.
        as_typed, behind_skeleton = np.split(typed.run(requests), 2)
        own = self.log_odds(as_typed)
        # The model may have flagged a long text for what no single window holds.
        if long := [row for row in range(len(inputs)) if sum(map(len, requests[row])) > 1]:
            as_typed[long] = self.bare.scores([inputs[row] for row in long])
            own[long] = np.maximum(own[long], self.log_odds(as_typed[long]))
        self.was_random = self.whole.was_random
        stretches = self.votes.stretch_scores(cast(list[str], inputs)) / UNIT
        scores = np.column_stack([own, self.log_odds(behind_skeleton), stretches])
        return Reading(np.maximum.reduceat(scores, starts), self._others(as_typed[starts]))

    def _forms_of(self, text: str) -> list[str]:
        """The text first. A person reads it as it is shown, and a language model as it is stored, tags and all.

        The other forms can flag it, and prove nothing: the attacker is free to write the text without them.
        """
        if text.isascii():
            return [text]
        stored, skeleton = without_controls(text), cast(Skeleton, threat_of(self.encoder.surface).skeleton)
        shown = text if stored == text else skeleton.shown(text)
        tagged = [hidden, with_tags_spelt(stored)] if (hidden := hidden_message(text)) else []
        return list(dict.fromkeys([text, stored, shown, *tagged]))

    def _others(self, scores: Scores) -> Scores:
        others = np.delete(self._columns(scores), self.layout.flag, axis=1)
        if others.shape[1] == 1:
            return np.zeros_like(others)
        logits = others if self.layout.gives_logits else np.log(others.clip(math.exp(_LOWEST)))
        normalised: Scores = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return normalised

    @staticmethod
    def _columns(scores: Scores) -> Scores:
        scores = scores.astype(np.float64)
        return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores

    @cached_property
    def _windowed(self) -> tuple[Scorer, Scorer]:
        typed, skeleton = (self._reading_windows(0.5, encoder) for encoder in (self.own_encoder, self.encoder))
        return scorer_of(typed), scorer_of(skeleton)

    def _reading_whole(self, cutoff: float) -> Classifier:
        return self._classifier(cutoff, self.own_encoder, self.layout.window, self.layout.combine)

    def _reading_windows(self, cutoff: float, encoder: Encoder | None) -> Classifier:
        return self._classifier(cutoff, encoder, self.layout.window or WINDOW, "max")

    def _classifier(self, cutoff: float, encoder: Encoder | None, window: int | None, combine: Any) -> Classifier:
        layout = self.layout
        rule: dict[str, Any] = {"cutoff": cutoff, "flag": layout.classes[layout.flag], "tolerance": layout.tolerance}
        return Classifier(self._choice, encoder=encoder, window=window, combine=combine, classes=layout.classes, **rule)


def _level_that_flags(cutoff: float) -> float:
    """A level from which the guard flags a text, however the probability is rounded."""
    return log_odds_of(min(cutoff + 4 * math.ulp(cutoff), math.nextafter(1, 0))) + _CLEARANCE


def _chance_from(log_odds: float) -> float:
    """A probability that only log-odds from these up can reach. It is 1 if none can be told from certainty."""
    chance = 1 / (1 + math.exp(-max(log_odds, _LOWEST)))
    return min(1, chance + 4 * math.ulp(chance))


def log_odds_of(chance: float) -> float:
    return math.log(chance) - math.log1p(-chance)
