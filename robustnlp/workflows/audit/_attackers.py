"""The attackers."""

import abc
import functools
from collections.abc import Callable, Generator, Iterator

from robustnlp._texts import Input, length_of
from robustnlp.evaluation._checkpoint import Record
from robustnlp.evaluation.attacks._attempt import AttackSettings, Attempt
from robustnlp.evaluation.attacks._audit_searches import (
    LONGEST_FOR_A_BEAM,
    FewEdits,
    FewMasks,
    FewSynonyms,
    RandomThenBeam,
    ready_for,
)
from robustnlp.evaluation.attacks._beam import BeamSearch
from robustnlp.evaluation.attacks._interface import Attack
from robustnlp.evaluation.attacks._textfooler import WHERE_SYNONYMS_COME_FROM
from robustnlp.models._classifier import Classifier, scorer_of
from robustnlp.models._scorer import Cache, Reply
from robustnlp.results._examples import OUT_OF_QUERIES
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._obfuscations import Obfuscations
from robustnlp.surfaces._padding import Padding
from robustnlp.surfaces._surface import Surface, threat_of
from robustnlp.surfaces._typos import ED1
from robustnlp.surfaces._word_edits import WordEdits
from robustnlp.workflows.audit._clock import Pace
from robustnlp.workflows.audit._job import EDITS, Job
from robustnlp.workflows.audit._parts import Paced, Part, questions_for_one_row, run_tasks

_FEWEST_QUERIES = 30
_ENOUGH_QUERIES = 120
_MOST_QUERIES = 2000
_PADDING_WORDS = 200
# A search writes a copy of the text for each of its words, and the clock cannot be read meanwhile.
_LONGEST_ATTACKED = 20_000


class Attacker(Part):
    description: str
    longest_searched = _LONGEST_ATTACKED
    """A longer text gets only a part of the attack."""

    def __init__(self, job: Job, surface: Surface) -> None:
        super().__init__(job)
        self.surface = surface

    @abc.abstractmethod
    def method(self, queries: int) -> Attack: ...

    def shared_queries(self, queries: int) -> int:
        """How many more each row asks, which are the same for all, and which the model answers once."""
        return 0

    def size_for(self, pace: Pace) -> list[int]:
        return [questions_for_one_row(pace, _FEWEST_QUERIES, _MOST_QUERIES, _ENOUGH_QUERIES)]

    def prepare(self, size: list[int]) -> None:
        (queries,) = size
        self._method = ready_for(self.method(queries), self.job.sample, self.job.seed)
        self._queries = queries + self.shared_queries(queries)

    def measure(
        self, rows: list[int], paced: Paced, target: Callable[[], Classifier] | None = None
    ) -> Iterator[tuple[int, Record]]:
        """The target is the model, unless another is given."""
        job = self.job
        classifier, cache = (job.classifier, job.cache) if target is None else (target(), Cache(scorer_of(target())))
        settings = AttackSettings(classifier, self._method, self._queries, job.workload.protect, job.seed)
        return run_tasks(rows, functools.partial(self._attempt, settings), paced(cache.for_texts))

    def _attempt(self, settings: AttackSettings, row: int) -> Generator[list[Input], list[Reply], Record]:
        text, truth = self.job.texts[row], self.job.truths[row]
        if length_of(text) > _LONGEST_ATTACKED:
            (clean,) = yield [text]
            return {"holds": None if clean.decisions == truth else False}
        record = yield from Attempt(settings, text, truth).run()
        if record["outcome"] == "success":
            return {"holds": False, "evidence": record}
        if record["outcome"] == "skipped":
            return {"holds": False}
        return {
            "holds": None if record["reason"] == OUT_OF_QUERIES or length_of(text) > self.longest_searched else True
        }


class _Typos(Attacker):
    name = "typos"
    description = "one typo inside every word, by a few random tries and a greedy search"
    longest_searched = LONGEST_FOR_A_BEAM

    def method(self, queries: int) -> Attack:
        return RandomThenBeam(self.surface)


class _Obfuscation(_Typos):
    name = "obfuscation"
    description = "any leetspeak, spacing, repeats and look-alikes, by a few random tries and a greedy search"


class _Edits(Attacker):
    name = "edits"
    description = f"{EDITS} characters changed anywhere, by DeepWordBug"

    def method(self, queries: int) -> Attack:
        return FewEdits(Edits(EDITS))


class _Synonyms(Attacker):
    name = "synonyms"
    description = f"{EDITS} words replaced by synonyms, by TextFooler with no sentence filter"

    def obstacle(self) -> str | None:
        if self.job.table is None:
            return f"it needs a table of synonyms, as --substitutions (substitutions=): {WHERE_SYNONYMS_COME_FROM}"
        return None

    def method(self, queries: int) -> Attack:
        assert self.job.table is not None
        return FewSynonyms(WordEdits(EDITS), self.job.table.words)


class _Masks(Attacker):
    name = "masks"
    description = f"stars for the inner letters of {EDITS} words, as in f*ck and f**k, by a greedy search"

    def method(self, queries: int) -> Attack:
        return FewMasks(WordEdits(EDITS))


class _Padding(Attacker):
    name = "padding"
    description = "any text before and after, by adding the common words that harm most"

    def shared_queries(self, queries: int) -> int:
        return min(queries, _PADDING_WORDS)

    def method(self, queries: int) -> Attack:
        return BeamSearch(self.surface, candidates=self.shared_queries(queries))


def attackers_for(job: Job) -> dict[str, Attacker]:
    attackers = (
        _Typos(job, threat_of(ED1()).in_language(job.language)),
        _Obfuscation(job, Obfuscations(language=job.language)),
        _Edits(job, Edits(EDITS)),
        _Synonyms(job, WordEdits(EDITS)),
        _Padding(job, Padding()),
        *([] if job.workload.protect is None else [_Masks(job, WordEdits(EDITS))]),
    )
    return {attacker.name: attacker for attacker in attackers}
