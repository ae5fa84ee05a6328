"""The defences that an audit tries. Each is built on rows that are not measured."""

import abc
import warnings
from collections.abc import Generator, Iterator, Mapping
from typing import Any, NamedTuple, cast

from robustnlp._texts import Input
from robustnlp.encoding._encoder import Encoder
from robustnlp.evaluation._checkpoint import Record
from robustnlp.evaluation._doubts import RANDOM_WARNING, REPEATED_PROBES, probe
from robustnlp.evaluation._proofs import Claim
from robustnlp.evaluation._verify import verify
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._scorer import Cache, Reply
from robustnlp.models.votes._vote_classifier import VoteClassifier
from robustnlp.results._examples import RANDOM_MODEL
from robustnlp.results.views._report import counted
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._obfuscations import Obfuscations
from robustnlp.surfaces._padding import Padding
from robustnlp.surfaces._surface import Surface, threat_of
from robustnlp.workflows.audit._attackers import Attacker
from robustnlp.workflows.audit._clock import ENCODING_SECONDS_A_CHARACTER, Pace
from robustnlp.workflows.audit._job import (
    EDITS,
    FEWEST_TRAINING_ROWS,
    NO_TIME,
    Job,
    Paced,
    Part,
    Skipped,
    questions_for_one_row,
    run_tasks,
)

# Shares of the whole time that learning from the rows may take.
_CORPUS_SHARE = 0.02
_TRAINING_SHARE = 0.1
# The costs of building are in seconds of one idle core of an AMD EPYC.
_CORPUS_SECONDS_A_CHARACTER = 2e-6
# On SST-2 a corpus of 200 sentences did no better than none.
_FEWEST_CORPUS_ROWS = 1000
_FEWEST_ENCODINGS = 20
_MOST_ENCODINGS = 10_000


class Written(NamedTuple):
    """A surface, and how a command and a program name it."""

    surface: Surface
    flags: dict[str, Any]
    python: str


class Defence(Part):
    description: str
    classifier: Classifier
    """Once it is prepared."""

    def __init__(self, job: Job, name: str, built_for: Written, covers: dict[str, Surface]) -> None:
        super().__init__(job)
        self.name, self.built_for, self.covers = name, built_for, covers

    def limit_in(self, size: list[int]) -> int | None:
        """The most encodings that are tried for a text, if a text can have several."""
        return None

    @abc.abstractmethod
    def certify(self, surface: Surface, rows: list[int], paced: Paced) -> Iterator[tuple[int, Record]]: ...


class Encoded(Defence):
    """Its size is the corpus's rows, and the most encodings to try for a text."""

    description = "an encoder in front of the model, which is not changed"

    def __init__(
        self, job: Job, name: str, built_for: Written, against: str, seconds: float, budget: int | None = None
    ) -> None:
        super().__init__(job, name, built_for, {against: built_for.surface})
        self._seconds, self.budget = seconds, budget

    def obstacle(self) -> str | None:
        scorer = self.job.scorer
        if scorer.defence is not None or scorer.backend.surface is not None:
            return "the model has a defence of its own: the attacks went through it, and certify gives its proof"
        return None

    def size_for(self, pace: Pace) -> list[int]:
        rows = _rows_in(self.job, _CORPUS_SHARE, _CORPUS_SECONDS_A_CHARACTER, pace)
        # With windows, the limit counts the encodings of single windows, and each costs only a part of a text.
        pace = pace._replace(text_seconds=pace.text_seconds / self.job.windows_in_a_text)
        return [
            rows if rows >= _FEWEST_CORPUS_ROWS else 0,
            questions_for_one_row(pace, _FEWEST_ENCODINGS, _MOST_ENCODINGS),
        ]

    def limit_in(self, size: list[int]) -> int | None:
        return None if threat_of(self.built_for.surface).unit is None else size[1]

    def seconds_for(self, size: list[int], pace: Pace) -> float:
        learning = _CORPUS_SECONDS_A_CHARACTER * self.job.characters_in(self.job.training[: size[0]])
        probing = 2 * ENCODING_SECONDS_A_CHARACTER * self.job.characters_in(self.job.measured[:REPEATED_PROBES])
        return (self._seconds + learning + probing) * pace.slowness + 2 * REPEATED_PROBES * pace.text_seconds

    def prepare(self, size: list[int]) -> None:
        job, (rows, limit) = self.job, size
        corpus = job.texts_of(job.training[:rows]) or None
        encoder = Encoder.build(corpus=corpus, surface=self.built_for.surface, language=job.language)
        self.classifier = job.classifier.with_encoder(encoder)
        self._cache = Cache(scorer_of(self.classifier))
        self._claim = Claim.of("audit", self.classifier, None, self.budget, limit).protecting(job.workload.protect)
        if probe(self._cache, job.texts_of(job.measured[:REPEATED_PROBES]))[1]:
            raise Skipped(RANDOM_WARNING)
        for doubt in job.losses_through(encoder):
            warnings.warn(doubt, stacklevel=1)

    def certify(self, surface: Surface, rows: list[int], paced: Paced) -> Iterator[tuple[int, Record]]:
        return run_tasks(rows, self._prove, paced(self._cache.for_encodings))

    def _prove(self, row: int) -> Generator[list[Input], list[Reply], Record]:
        record = yield from self._claim.prove(self.job.texts[row], self.job.truths[row])
        if record["reason"] == RANDOM_MODEL or self.job.scorer.backend.was_random:
            return {"holds": False, "random": True}
        return {"holds": record["verdict"] == "certified"}


class Voted(Defence):
    """Its size is the rows that it is trained on."""

    description = "a VoteClassifier in place of the model, in which each word has a bounded vote"

    @property
    def protect(self) -> str | None:
        return None

    @property
    def _seconds_a_character(self) -> float:
        return 1.2e-6 * len(self.job.workload.classes)

    def obstacle(self) -> str | None:
        job = self.job
        if any(isinstance(text, tuple) for text in job.texts):
            return "votes read single texts, and these are pairs"
        if len(job.truths[0]) > 1:
            return "votes choose one class, and the model is multi-label"
        if len(job.training) < FEWEST_TRAINING_ROWS:
            return (
                f"the data is too small: votes need {FEWEST_TRAINING_ROWS} rows to learn from, beside as many others "
                f"to measure, and it has {counted(len(set(job.texts)), 'different text')}"
            )
        return None

    def size_for(self, pace: Pace) -> list[int]:
        if (rows := _rows_in(self.job, _TRAINING_SHARE, self._seconds_a_character, pace)) < FEWEST_TRAINING_ROWS:
            raise Skipped(NO_TIME)
        return [rows]

    def seconds_for(self, size: list[int], pace: Pace) -> float:
        return self._seconds_a_character * self.job.characters_in(self.job.training[: size[0]]) * pace.slowness

    def prepare(self, size: list[int]) -> None:
        job, classes = self.job, self.job.workload.classes
        rows = job.training[: size[0]]
        try:
            self.classifier = VoteClassifier.train(
                job.texts_of(rows),
                [classes[job.truths[row][0]] for row in rows],
                self.built_for.surface,
                protect=self.protect,
                classes=classes,
                seed=job.seed,
            )
        except ValueError as error:
            raise Skipped(f"they could not be trained on {counted(len(rows), 'row')}, as {error}") from None

    def certify(self, surface: Surface, rows: list[int], paced: Paced) -> Iterator[tuple[int, Record]]:
        for row, answer in zip(rows, verify(self.classifier, self.job.texts_of(rows), surface), strict=True):
            yield row, {"holds": answer.certified and (answer.prediction,) == self.job.truths[row]}


class _OneSided(Voted):
    description = "a VoteClassifier in place of the model, in which pieces of words vote for the protected class alone"

    @property
    def protect(self) -> str:
        (name,) = cast(tuple[str, ...], self.job.workload.protected_names)
        return name

    @property
    def _seconds_a_character(self) -> float:
        return 6e-5

    def obstacle(self) -> str | None:
        workload = self.job.workload
        if workload.protect is None:
            return "they need the class that the attacker wants to escape: name it with --protect (protect=)"
        if len(workload.classes) > 2 or len(workload.protect) > 1:
            return "they protect one class of two"
        return super().obstacle()


def defences_for(job: Job, attackers: Mapping[str, Attacker]) -> dict[str, Defence]:
    def surfaces(*names: str) -> dict[str, Surface]:
        return {name: attackers[name].surface for name in names}

    language = {} if job.language == "en" else {"language": job.language}
    typos = Written(attackers["typos"].surface, {"surface": "ed1", **language}, "rn.ED1()")
    obfuscations = Written(
        attackers["obfuscation"].surface, {"surface": "obfuscations", **language}, "rn.Obfuscations()"
    )
    words = Written(attackers["synonyms"].surface, {"word_edits": EDITS}, f"rn.WordEdits({EDITS})")
    evasions = Written(
        Padding(Obfuscations(Edits(EDITS), language.get("language"))),
        {"edits": EDITS, "obfuscations": True, "padding": True, **language},
        f"rn.Padding(rn.Obfuscations(rn.Edits({EDITS}){f', {job.language!r}' if language else ''}))",
    )
    # The first are the last to be left out for time.
    defences: list[Defence] = [
        Encoded(job, "obfuscation encoder", obfuscations, "obfuscation", seconds=4),
        _OneSided(job, "one-sided votes", evasions, surfaces("obfuscation", "edits", "padding")),
        Encoded(job, "typo encoder", typos, "typos", seconds=1.5),
        Voted(job, "word votes", words, surfaces("edits", "synonyms")),
    ]
    if job.table is not None:
        flags = {"substitutions": job.table.path, **language}
        swaps = Written(job.table.surface, flags, "rn.Substitutions(substitutions)")
        defences.append(Encoded(job, "synonym encoder", swaps, "synonyms", seconds=2.5, budget=EDITS))
    return {defence.name: defence for defence in defences}


def _rows_in(job: Job, share: float, seconds_a_character: float, pace: Pace) -> int:
    cost = seconds_a_character * pace.slowness
    return job.training_rows_within(share * pace.seconds / cost) if cost else len(job.training)
