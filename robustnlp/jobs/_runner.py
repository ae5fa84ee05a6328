"""Hands examples to a job, and keeps what it finishes."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from robustnlp._files import PathLike
from robustnlp.jobs._checkpoint import Checkpoint, Identity, Record
from robustnlp.jobs._processes import Processes

with warnings.catch_warnings():
    # In a notebook without ipywidgets the bar is text, which is no reason to warn at every import of this package.
    warnings.filterwarnings("ignore", "IProgress not found")
    from tqdm.auto import tqdm


def run_job(
    work: Callable[[list[int]], Iterator[tuple[int, Record]]],
    order: Sequence[int],
    identify: Callable[[], Identity],
    *,
    checkpoint: PathLike | None,
    distributed: bool,
    progress: str | None,
) -> list[Record]:
    """A record for each example, by index, in every process.

    `work` takes some of the indices in `order`, and yields each with its record as it finishes. Records are plain JSON
    data. `progress` is the progress bar's title, if there is to be one.
    """
    with contextlib.ExitStack() as stack:
        processes = stack.enter_context(contextlib.closing(Processes(distributed)))
        store = None
        if checkpoint is not None or processes.count > 1:
            identity = identify()
            for other in processes.exchange(identity):
                if difference := identity.difference(other.parts, other.scores):
                    raise ValueError(
                        f"the processes differ in their {difference}: give each the same, whole job, "
                        "or pass distributed=False for each to run its own"
                    )
            if checkpoint is not None:
                store = stack.enter_context(contextlib.closing(Checkpoint(Path(checkpoint), processes.rank, identity)))
        records = _merge(processes.exchange(store.resume() if store else {}))
        share = [index for index in order if index not in records][processes.rank :: processes.count]
        finished = {}
        with tqdm(
            desc=progress if processes.count == 1 else f"{progress} (first of {processes.count} processes)",
            total=len(records) + len(share),
            initial=len(records),
            unit=" texts",
            smoothing=0,
            mininterval=0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10,
            disable=progress is None or processes.rank > 0,
        ) as bar:
            for index, record in work(share):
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


def _merge(shares: list[dict[int, Record]]) -> dict[int, Record]:
    return {index: record for share in shares for index, record in share.items()}
