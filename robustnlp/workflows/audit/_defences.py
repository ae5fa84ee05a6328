"""The defences that an audit tries. Each is built on rows that are not measured."""

import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from robustnlp._once import cached_property
from robustnlp._texts import Input
from robustnlp.encoding._encoder import Encoder
from robustnlp.evaluation._checkpoint import Record
from robustnlp.evaluation._doubts import RANDOM_WARNING, REPEATED_PROBES, probe
from robustnlp.evaluation._proofs import Claim
from robustnlp.evaluation._verify import verify
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._scorer import Cache, Reply
from robustnlp.models.votes._vote_classifier import VoteClassifier
from robustnlp.results._audit_findings import GUARD
from robustnlp.results._examples import RANDOM_MODEL
from robustnlp.results.views._report import counted
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._obfuscations import Obfuscations
from robustnlp.surfaces._padding import Padding
from robustnlp.surfaces._surface import Surface, threat_of
from robustnlp.workflows.audit._attackers import Attacker
from robustnlp.workflows.audit._clock import ENCODING_SECONDS_A_CHARACTER, Pace
from robustnlp.workflows.audit._job import EDITS, FEWEST_TRAINING_ROWS, Examples, Job
from robustnlp.workflows.audit._parts import (
    NO_TIME,
    TOO_SMALL,
    OperatingPoint,
    Paced,
    Part,
    Skipped,
    questions_for_one_row,
    run_tasks,
)
from robustnlp.workflows.guard._building import Building, Request
from robustnlp.workflows.guard._guard import Guard
from robustnlp.workflows.guard._rows import Rows, divide

# Shares of the whole time that learning from the rows may take.
_CORPUS_SHARE = 0.02
_TRAINING_SHARE = 0.1
# The costs of building are in seconds of one idle core of an AMD EPYC.
_CORPUS_SECONDS_A_CHARACTER = 1e-6
_STRETCH_SECONDS_A_CHARACTER = 5e-6
_SKELETON_SECONDS = 5
# On SST-2 a corpus of 200 sentences did no better than none.
_FEWEST_CORPUS_ROWS = 1000
_FEWEST_ENCODINGS = 20
_MOST_ENCODINGS = 10_000
_FEWEST_OF_A_CLASS = 3
_HAS_DEFENCE = "the model has a defence of its own: the attacks went through it, and certify gives its proof"


class Written(NamedTuple):
    """A surface, and how a command and a program name it."""

    surface: Surface
    flags: dict[str, Any]
    python: str


class Defence(Part):
    """The first number of its size is how many examples it learns from."""

    description: str
    classifier: Classifier
    """Once it is prepared."""
    needs_labels = True
    priority: float = 1
    """Its share of the time for measuring, beside the model's."""
    attacked_by: Sequence[Attacker] = ()

    def __init__(self, point: OperatingPoint, name: str, built_for: Written, covers: dict[str, Surface]) -> None:
        super().__init__(point.job)
        self.point, self.name, self.built_for, self.covers = point, name, built_for, covers

    @property
    def needs_rate(self) -> bool:
        """Whether it is set to a false-positive rate."""
        return self.job.rate is not None

    @property
    def uses_held_out(self) -> bool:
        """Whether its cutoff is set on the job's held-out rows."""
        return self.needs_rate

    @cached_property
    def examples(self) -> Examples:
        return self.job.to_learn_from(labelled=self.needs_labels, before_held_out=self.uses_held_out)

    def objection(self) -> str | None:
        """Why it is only compared, and never recommended."""
        return "only the guard's command takes this model with these labels" if self.job.is_relabelled else None

    def limit_in(self, size: list[int]) -> int | None:
        """The most encodings that are tried for a text, if a text can have several."""
        return None

    def certify(self, surface: Surface, rows: list[int], paced: Paced) -> Iterator[tuple[int, Record]]:
        return self._verified(self.classifier, surface, rows)

    def _verified(self, prover: Classifier, surface: Surface, rows: list[int]) -> Iterator[tuple[int, Record]]:
        for row, answer in zip(rows, verify(prover, self.job.texts_of(rows), surface), strict=True):
            # These rows are all of the class that a filter flags, for which a guard's votes have a name of their own.
            yield (
                row,
                {"holds": answer.certified and answer.label == (prover.flag or self._name_of(self.job.truths[row]))},
            )

    def _name_of(self, truth: tuple[int, ...]) -> str:
        return self.job.workload.classes[truth[0]]

    def _labelled(self, count: int) -> tuple[list[Input], list[str]]:
        return self.examples.texts[:count], list(map(self._name_of, (self.examples.truths or ())[:count]))

    def _count_within(self, share: float, seconds_a_character: float, pace: Pace) -> int:
        cost = seconds_a_character * pace.slowness
        return self.examples.count_within(share * pace.seconds / cost) if cost else len(self.examples.texts)

    def _serve(self, classifier: Classifier) -> None:
        try:
            self.classifier = self.point.set_on(classifier) if self.uses_held_out else classifier
        except ValueError as error:
            raise Skipped(f"no cutoff could be set, as {error}") from None


class Guarded(Defence):
    """Its size is the rows that it learns from, and those that it is tuned on."""

    description = "your model as it is, with two more views of each text, whose flags are proved"
    needs_rate = True
    # The model reads each text twice.
    priority = 2
    # It is what a filter most needs to know about. Its time is mostly the model's, which is foreseen well.
    most_of_the_time_left = 0.75

    def obstacle(self) -> str | None:
        job = self.job
        if len(job.workload.protect or ()) > 1:
            return "it protects one class, so audit each in turn"
        if job.has_pairs:
            return "it reads single texts, and these are pairs"
        if job.flag is None:
            return "with labels for several classes, it needs --false-positive-rate (false_positive_rate=)"
        if job.scorer.backend.surface is not None or job.scorer.corrector is not None:
            return _HAS_DEFENCE
        return None if self._fewest_to_tune_on() else TOO_SMALL

    def objection(self) -> str | None:
        return None

    def size_for(self, pace: Pace) -> list[int]:
        tuning = max(min(len(self.point.texts) * 2 // 3, len(self.job.for_tuning)), self._fewest_to_tune_on())
        return [self._count_within(_TRAINING_SHARE, _STRETCH_SECONDS_A_CHARACTER, pace), tuning]

    def seconds_for(self, size: list[int], pace: Pace) -> float:
        learning = (_STRETCH_SECONDS_A_CHARACTER + _CORPUS_SECONDS_A_CHARACTER) * self.examples.characters_in(size[0])
        return (_SKELETON_SECONDS + learning) * pace.slowness + 2 * (
            size[1] + len(self.point.texts)
        ) * pace.text_seconds

    def prepare(self, size: list[int]) -> None:
        job, (texts, labels) = self.job, self._labelled(size[0])
        held_out = job.for_tuning[: size[1]] + job.for_cutoffs[: len(self.point.texts)]
        rows, end = list(range(len(texts) + len(held_out))), len(texts) + size[1]
        request = Request(
            texts,
            labels,
            job.flag,
            self.point.rate,
            held_out=(job.texts_of(held_out), [self._name_of(job.truths[row]) for row in held_out]),
            language=job.language,
            seed=job.seed,
            rows=Rows(training=rows[: len(texts)], tuning=rows[len(texts) : end], final=rows[end:]),
        )
        try:
            self._check_the_commands_rows()
            building = Building.fitted(job.model, request)
        except ValueError as error:
            raise Skipped(str(error)) from None
        self.classifier = self._guard = Guard(building.served_views, building.cutoff, building.rate)

    def certify(self, surface: Surface, rows: list[int], paced: Paced) -> Iterator[tuple[int, Record]]:
        """The model is asked only about the rows that the votes do not prove. Against padding it proves none."""
        records = dict(self._verified(self._guard.views["stretches"], surface, rows))
        if surface == self.built_for.surface:
            records.update(self._verified(self._guard, surface, [row for row in rows if not records[row]["holds"]]))
        return iter(records.items())

    def _check_the_commands_rows(self) -> None:
        """The recommended command divides the rows in its own way, which must be enough for the rate too."""
        job = self.job
        corpus = self.examples if job.has_labelled_corpus else Examples([], [])
        texts, truths = corpus.texts + job.texts, [*(corpus.truths or ()), *job.truths]
        divide(texts, list(map(job.is_protected, truths)), len(corpus.texts) or len(texts), self.point.rate, job.seed)

    def _fewest_to_tune_on(self) -> int:
        """How many of the rows for tuning hold enough of both kinds, or 0 if all of them do not."""
        is_flagged = [self.job.is_protected(self.job.truths[row]) for row in self.job.for_tuning]
        places = [[at for at, own in enumerate(is_flagged, start=1) if own == kind] for kind in (True, False)]
        return 0 if min(map(len, places)) < _FEWEST_OF_A_CLASS else max(p[_FEWEST_OF_A_CLASS - 1] for p in places)


class Encoded(Defence):
    """Its size is the corpus's rows, and the most encodings to try for a text."""

    description = "an encoder in front of the model, which is not changed"
    needs_labels = False

    def __init__(
        self,
        point: OperatingPoint,
        name: str,
        built_for: Written,
        against: str,
        seconds: float,
        budget: int | None = None,
    ) -> None:
        super().__init__(point, name, built_for, {against: built_for.surface})
        self._seconds, self.budget = seconds, budget
        if self.job.for_tuning:  # The guard needs the time more.
            self.priority, self.most_of_the_time_left = 0.3, 0.1

    def obstacle(self) -> str | None:
        scorer = self.job.scorer
        return None if scorer.defence is None and scorer.backend.surface is None else _HAS_DEFENCE

    def size_for(self, pace: Pace) -> list[int]:
        rows = self._count_within(_CORPUS_SHARE, _CORPUS_SECONDS_A_CHARACTER, pace)
        # With windows, the limit counts the encodings of single windows, and each costs only a part of a text.
        pace = pace._replace(text_seconds=pace.text_seconds / self.job.windows_in_a_text)
        return [
            rows if rows >= _FEWEST_CORPUS_ROWS or self.job.corpus else 0,
            questions_for_one_row(pace, _FEWEST_ENCODINGS, _MOST_ENCODINGS),
        ]

    def limit_in(self, size: list[int]) -> int | None:
        return None if threat_of(self.built_for.surface).unit is None else size[1]

    def seconds_for(self, size: list[int], pace: Pace) -> float:
        learning = _CORPUS_SECONDS_A_CHARACTER * self.examples.characters_in(size[0])
        probing = 2 * ENCODING_SECONDS_A_CHARACTER * self.job.characters_in(self.job.measured[:REPEATED_PROBES])
        asked = 2 * REPEATED_PROBES + (len(self.point.texts) if self.needs_rate else 0)
        return (self._seconds + learning + probing) * pace.slowness + asked * pace.text_seconds

    def prepare(self, size: list[int]) -> None:
        job, (rows, limit) = self.job, size
        corpus = self.examples.texts[:rows] or None
        encoder = Encoder.build(corpus=corpus, surface=self.built_for.surface, language=job.language)
        self._serve(job.model.with_encoder(encoder))
        self._cache = Cache(scorer_of(self.classifier))
        self._claim = Claim.of("audit", self.classifier, None, self.budget, limit).protecting(job.workload.protect)
        if probe(self._cache, job.texts_of(job.measured[:REPEATED_PROBES]))[1]:
            raise Skipped(RANDOM_WARNING)
        for warning in job.losses_through(encoder):
            warnings.warn(warning, stacklevel=1)

    def settings(self) -> Record:
        return {"cutoff": self.classifier.cutoff} if self.needs_rate else {}

    def certify(self, surface: Surface, rows: list[int], paced: Paced) -> Iterator[tuple[int, Record]]:
        return run_tasks(rows, self._prove, paced(self._cache.for_encodings))

    def _prove(self, row: int) -> Generator[list[Input], list[Reply], Record]:
        record = yield from self._claim.prove(self.job.texts[row], self.job.truths[row])
        if record["reason"] == RANDOM_MODEL or self.job.scorer.backend.was_random:
            return {"holds": False, "random": True}
        return {"holds": record["verdict"] == "certified"}


class Voted(Defence):
    description = "a VoteClassifier in place of the model, in which each word has a bounded vote"
    is_one_sided = False

    @property
    def _seconds_a_character(self) -> float:
        return 1e-6 * len(self.job.workload.classes)

    def obstacle(self) -> str | None:
        job = self.job
        if job.has_pairs:
            return "votes read single texts, and these are pairs"
        if len(job.truths[0]) > 1:
            return "votes choose one class, and the model is multi-label"
        if len(self.examples.texts) < FEWEST_TRAINING_ROWS:
            return (
                f"the data is too small: votes need {FEWEST_TRAINING_ROWS} rows to learn from, beside as many others "
                f"to measure, and it has {counted(len(set(job.texts)), 'different text')}"
            )
        return None

    def objection(self) -> str | None:
        if self.needs_rate and not self.is_one_sided:
            return "no command sets them to a false-positive rate"
        return super().objection()

    def size_for(self, pace: Pace) -> list[int]:
        if (rows := self._count_within(_TRAINING_SHARE, self._seconds_a_character, pace)) < FEWEST_TRAINING_ROWS:
            raise Skipped(NO_TIME)
        return [rows]

    def seconds_for(self, size: list[int], pace: Pace) -> float:
        return self._seconds_a_character * self.examples.characters_in(size[0]) * pace.slowness

    def prepare(self, size: list[int]) -> None:
        job = self.job
        try:
            votes = VoteClassifier.train(
                *self._labelled(size[0]),
                self.built_for.surface,
                protect=job.flag if self.is_one_sided else None,
                false_positive_rate=self.point.rate if self.is_one_sided else None,
                classes=job.workload.classes,
                seed=job.seed,
            )
        except ValueError as error:
            raise Skipped(f"they could not be trained on {counted(size[0], 'row')}, as {error}") from None
        self._serve(votes)


class _OneSided(Voted):
    description = "a VoteClassifier in place of the model, in which pieces of words vote for the protected class alone"
    is_one_sided = needs_rate = True
    _seconds_a_character = _STRETCH_SECONDS_A_CHARACTER

    @property
    def uses_held_out(self) -> bool:
        """Their training sets a cutoff on rows that it keeps back, which must not be the corpus's."""
        return self.job.has_labelled_corpus

    def obstacle(self) -> str | None:
        workload = self.job.workload
        if workload.protect is None:
            return "they need the class that the attacker wants to escape: name it with --protect (protect=)"
        if len(workload.classes) > 2 or len(workload.protect) > 1:
            return "they protect one class of two"
        return super().obstacle()


def defences_for(job: Job, point: OperatingPoint, attackers: Mapping[str, Attacker]) -> dict[str, Defence]:
    def surfaces(*names: str) -> dict[str, Surface]:
        return {name: attackers[name].surface for name in names if name in attackers}

    language = {} if job.language == "en" else {"language": job.language}
    in_language = f"language={job.language!r}" if language else ""
    typos = Written(attackers["typos"].surface, {"surface": "ed1", **language}, "rn.ED1()")
    obfuscations = Written(
        attackers["obfuscation"].surface, {"surface": "obfuscations", **language}, f"rn.Obfuscations({in_language})"
    )
    words = Written(attackers["synonyms"].surface, {"word_edits": EDITS}, f"rn.WordEdits({EDITS})")
    evasions = Written(
        Padding(Obfuscations(Edits(EDITS), language.get("language"))),
        {"edits": EDITS, "obfuscations": True, "padding": True, **language},
        f"rn.Padding(rn.Obfuscations(rn.Edits({EDITS}){in_language and f', {in_language}'}))",
    )
    guard = Guarded(point, GUARD, obfuscations, surfaces("obfuscation", "padding"))
    guard.attacked_by = [attackers[name] for name in surfaces("edits", "masks")]
    # The first are the last to be left out for time.
    defences: list[Defence] = [
        *([] if job.workload.protect is None else [guard]),
        Encoded(point, "obfuscation encoder", obfuscations, "obfuscation", seconds=_SKELETON_SECONDS),
        _OneSided(point, "one-sided votes", evasions, surfaces("obfuscation", "edits", "padding")),
        Encoded(point, "typo encoder", typos, "typos", seconds=1.5),
        Voted(point, "word votes", words, surfaces("edits", "synonyms", "masks")),
    ]
    if job.table is not None:
        swaps = Written(
            job.table.surface, {"substitutions": job.table.path, **language}, "rn.Substitutions(substitutions)"
        )
        defences.append(Encoded(point, "synonym encoder", swaps, "synonyms", seconds=2.5, budget=EDITS))
    return {defence.name: defence for defence in defences}
