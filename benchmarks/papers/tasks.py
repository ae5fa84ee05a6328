"""The data sets. Each is a folder of TSV files with a header, no quoting, and a class index in the last column."""

import dataclasses
import random
from collections import Counter
from pathlib import Path
from typing import Self

Text = str | tuple[str, str]

TITLES = {
    "sst2": "SST-2",
    "mrpc": "MRPC",
    "qqp": "QQP",
    "mnli": "MNLI",
    "qnli": "QNLI",
    "rte": "RTE",
    "agnews": "AG News",
}


@dataclasses.dataclass(frozen=True)
class Examples:
    texts: list[Text]
    labels: list[int]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.texts[rows], self.labels[rows])

    def shuffled(self) -> Self:
        """In one order for every run and seed, so that a smaller sample is the start of a larger."""
        order = random.Random(0).sample(range(len(self)), len(self))
        return type(self)([self.texts[row] for row in order], [self.labels[row] for row in order])

    @property
    def majority_share(self) -> float:
        return max(Counter(self.labels).values()) / len(self)


def read(data: Path, task: str, part: str) -> Examples:
    header, *lines = (data / task / f"{part}.tsv").read_text(encoding="utf-8").rstrip("\n").split("\n")
    rows, width = [line.split("\t") for line in lines], header.count("\t") + 1
    if width not in (2, 3) or any(len(row) != width for row in rows):
        raise ValueError(f"every line of {task}/{part}.tsv must hold one text or two, and then a class index")
    return Examples([row[0] if width == 2 else (row[0], row[1]) for row in rows], [int(row[-1]) for row in rows])


def training_set(data: Path, task: str, whole_sentences: bool) -> Examples:
    """GLUE's SST-2 is mostly short phrases, of which a few thousand teach little: a small run wants its sentences."""
    return read(data, task, "train_sentences" if task == "sst2" and whole_sentences else "train").shuffled()
