"""Runs a task for each example: in shared batches, resumably, and among several processes."""

import atexit
import collections
import contextlib
import datetime
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from robustnlp._files import PathLike
from robustnlp._texts import Input, digest, length_of
from robustnlp.data._labels import Truths, class_indices, match_truths
from robustnlp.evaluation._checkpoint import Checkpoint, Identity, Record
from robustnlp.models._scorer import Reply, Scorer
from robustnlp.results._examples import example_fields

with warnings.catch_warnings():
    # In a notebook without ipywidgets the bar is text, which is no reason to warn at every import of this package.
    warnings.filterwarnings("ignore", "IProgress not found")
    from tqdm.auto import tqdm

Task = Generator[list[Input], list[Reply], Record]
"""A proof or an attack on one example. It yields inputs, is sent the model's replies, and returns plain JSON data."""

# A round is large enough to fill batches of equal length, and small enough to show progress.
_ROUND_QUESTIONS = 2048
_ROUND_CHARACTERS = 50_000
_T = TypeVar("_T")

# One process can finish its share hours before another.
_PATIENCE = datetime.timedelta(days=30)


class Workload(NamedTuple):
    """A run's texts, with their labels matched to the model's classes."""

    inputs: list[Input]
    classes: tuple[str, ...]
    truths: Truths
    protect: frozenset[int] | None

    @classmethod
    def of(cls, scorer: Scorer, outputs: int, inputs: list[Input], labels: Any, protect: Any) -> Self:
        classes = scorer.classes or tuple(map(str, range(max(2, outputs))))
        truths = match_truths(labels, len(inputs), classes, scorer.rule.cuts is not None and outputs > 1)
        return cls(inputs, classes, truths, None if protect is None else class_indices(protect, classes, "protect"))

    @property
    def protected_names(self) -> tuple[str, ...] | None:
        return None if self.protect is None else tuple(self.classes[index] for index in sorted(self.protect))

    @property
    def identity(self) -> dict[str, Any]:
        protect = None if self.protect is None else sorted(self.protect)
        return {"data": digest(zip(self.inputs, self.truths, strict=True)), "protect": protect}

    def fields(self, records: list[Record]) -> list[dict[str, Any]]:
        return list(map(example_fields, self.inputs, self.truths, records))


def schedule(
    tasks: Iterable[tuple[int, Task]], ask: Callable[[list[Input]], list[Reply]], at_once: int
) -> Iterator[tuple[int, Record]]:
    """Advances up to `at_once` tasks together, so that their questions share batches. Yields each as it finishes."""
    waiting = ((number, task, next(task)) for number, task in tasks)
    active: collections.deque[tuple[int, Task, list[Input]]] = collections.deque()
    while True:
        turns: list[tuple[int, Task, list[Input]]] = []
        questions: list[Input] = []
        characters = 0
        while len(questions) < _ROUND_QUESTIONS and characters < _ROUND_CHARACTERS and len(turns) < at_once:
            if (turn := active.popleft() if active else next(waiting, None)) is None:
                break
            turns.append(turn)
            questions += turn[2]
            characters += sum(map(length_of, turn[2]))
        if not turns:
            return
        replies, continuing = iter(ask(questions)), []
        for number, task, asked in turns:
            try:
                continuing.append((number, task, task.send(list(itertools.islice(replies, len(asked))))))
            except StopIteration as end:
                yield number, end.value
        # Those that have started go first, so that they finish early.
        active.extendleft(reversed(continuing))


def run_job(
    workload: Workload,
    start: Callable[[Input, tuple[int, ...] | None], Task],
    ask: Callable[[list[Input]], list[Reply]],
    identify: Callable[[], Identity],
    *,
    at_once: int,
    checkpoint: PathLike | None,
    distributed: bool,
    progress: str | None,
) -> list[Record]:
    """A record for each example, by index, in every process.

    `start` makes the task for a text and its label. `progress` is the progress bar's title, if there is to be one.
    """
    order = sorted(range(len(workload.inputs)), key=lambda index: -length_of(workload.inputs[index]))
    with contextlib.ExitStack() as stack:
        processes = stack.enter_context(contextlib.closing(Processes(distributed)))
        store = None
        if checkpoint is not None or processes.count > 1:
            identity = identify()
            processes.check_same_job(identity)
            if checkpoint is not None:
                store = stack.enter_context(contextlib.closing(Checkpoint(Path(checkpoint), processes.rank, identity)))
        records = _merge(processes.exchange(store.resume() if store else {}))
        share = [index for index in order if index not in records][processes.rank :: processes.count]
        finished = {}
        total = len(records) + len(share)
        with progress_bar(progress, processes, total=total, initial=len(records), unit=" texts") as bar:
            tasks = ((index, start(workload.inputs[index], workload.truths[index])) for index in share)
            for index, record in schedule(tasks, ask, at_once):
                if store:
                    store.add(index, record)
                finished[index] = record
                bar.update()
        records |= _merge(processes.exchange(finished))
        if store:
            store.gather(records)
        processes.exchange(None)
        if store:
            store.remove_rank_files()
        return [records[index] for index in range(len(order))]


def progress_bar(title: str | None, processes: "Processes", **options: Any) -> Any:
    """Only the first process shows one, and only if it has a title."""
    return tqdm(
        desc=title if processes.count == 1 else f"{title} (first of {processes.count} processes)",
        smoothing=0,
        mininterval=0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10,
        disable=title is None or processes.rank > 0,
        **options,
    )


def _merge(shares: list[dict[int, Record]]) -> dict[int, Record]:
    return {index: record for share in shares for index, record in share.items()}


def launched_with_others() -> bool:
    """Whether torchrun, or the program itself, has made this one of several processes."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return bool(distributed.get_world_size() > 1)
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and {"RANK", "MASTER_ADDR"} <= os.environ.keys()


def is_first_process() -> bool:
    return not launched_with_others() or os.environ.get("RANK", "0") == "0"


class Processes:
    """This process alone, or all those of torch.distributed. Only small records travel, so they go by Gloo."""

    def __init__(self, together: bool) -> None:
        self.rank, self.count = 0, 1
        self._group: Any = None
        if together and launched_with_others():
            import torch.distributed as distributed

            if not distributed.is_initialized():
                distributed.init_process_group("gloo", timeout=_PATIENCE)
                atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
            self._group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
            self.rank, self.count = distributed.get_rank(), distributed.get_world_size()

    def exchange(self, value: _T) -> list[_T]:
        """Every process's value. It returns once all have called it."""
        if self._group is None:
            return [value]
        import torch.distributed as distributed

        values = [value] * self.count
        distributed.all_gather_object(values, value, group=self._group)
        return values

    def check_same_job(self, identity: Identity) -> None:
        for other in self.exchange(identity):
            if difference := identity.difference(other.parts, other.scores):
                raise ValueError(
                    f"the processes differ in their {difference}: give each the same, whole job, "
                    "or pass distributed=False for each to run its own"
                )

    def close(self) -> None:
        if self._group is not None:
            import torch.distributed as distributed

            distributed.destroy_process_group(self._group)
