"""What is run for Jones et al. (2020): the two profiles, the defences, and the list of runs."""

import dataclasses
from typing import Any, Self

import robustnlp as rn
from benchmarks.papers.loop import Schedule

# The part of each task that the paper scores.
TASKS = {"sst2": "test", "mrpc": "test", "qqp": "dev", "mnli": "dev", "qnli": "dev", "rte": "dev"}
TYPOS, PERMUTATIONS = rn.ED1("whitespace"), rn.Permutation("whitespace")
GAMMAS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
SEEDS = (0, 1, 2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Profile:
    """A size of None is the whole set."""

    model: str
    schedule: Schedule
    training_rows: int | None
    whole_sentences: bool
    certified_rows: int | None
    attacked_rows: int | None
    scrnn: dict[str, Any]
    scrnn_rows: int = 20_000
    lexicon_size: int = 100_000
    max_length: int = 128

    def trial(self) -> Self:
        return dataclasses.replace(
            self,
            schedule=dataclasses.replace(self.schedule, epochs=1, steps_per_epoch=2),
            certified_rows=2,
            attacked_rows=1,
            scrnn=self.scrnn | {"epochs": 1},
            scrnn_rows=64,
        )


PROFILES = {
    "paper": Profile(
        model="google-bert/bert-base-uncased",
        schedule=Schedule(epochs=3, batch_size=8, learning_rate=2e-5, weight_decay=0.0, gradient_norm=1.0),
        training_rows=None,
        whole_sentences=False,
        certified_rows=None,
        attacked_rows=None,
        scrnn={},
    ),
    "cpu": Profile(
        model="sentence-transformers/all-MiniLM-L6-v2",
        schedule=Schedule(
            epochs=2,
            batch_size=32,
            learning_rate=1e-4,
            weight_decay=0.0,
            gradient_norm=1.0,
            warm_up_share=0.1,
            like_lengths=True,
        ),
        training_rows=5000,
        whole_sentences=True,
        certified_rows=1000,
        attacked_rows=200,
        scrnn={"epochs": 20, "learning_rate": 0.01},
    ),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Defence:
    encoder: dict[str, Any] | None = None
    """For `Encoder.build`."""
    task_text: bool = False
    """Whether the training texts are the encoder's corpus. If not, one file serves every task."""
    samples: int | None = None
    """For `WorstCase`. With None, the model trains on the clean encodings."""
    augmented: bool = False
    corrected: bool = False


def _papers(gamma: float, **options: Any) -> Defence:
    return Defence(encoder={"preset": "jones2020", "gamma": gamma, **options})


def _ours(task_text: bool = True, **options: Any) -> Defence:
    return Defence(encoder={"surface": TYPOS, "punctuated": False, **options}, task_text=task_text, samples=8)


# Scored on rows held out of the training files, to choose our recipe and the library's defaults.
CANDIDATES = {
    "agglomerative": _papers(0.3),
    "corpus": dataclasses.replace(_papers(0.3), task_text=True),
    "hiding": _ours(confidence=0.5),
    "guessing": _ours(confidence=0.0),
    "gamma0.15": _ours(confidence=0.0, gamma=0.15),
}
DEFENCES = {
    "scrnn": Defence(corrected=True),
    "plain": Defence(),
    "augmentation": Defence(augmented=True),
    "components": _papers(0.0),
    "agglomerative": _papers(0.3),
    "permutation": Defence(encoder={"surface": PERMUTATIONS, "gamma": 0.0, "decoder": None}),
    "ours-shared": _ours(task_text=False),
    "ours": _ours(),
    "ours-words": _ours(surface=rn.ED1()),
}


@dataclasses.dataclass(frozen=True)
class Run:
    task: str
    defence: Defence
    seed: int = 0
    attacks: bool = False
    exhaustive: bool = False
    held_out: bool = False


def name(defence: str, task: str, seed: int = 0) -> str:
    return f"{defence}_{task}_seed{seed}"


def gamma_name(gamma: float) -> str:
    return name({0.0: "components", 0.3: "agglomerative"}.get(gamma, f"gamma{gamma}"), "sst2")


def runs() -> dict[str, Run]:
    planned = {
        name(key, task): Run(task, defence, attacks=True, exhaustive=key in ("components", "agglomerative"))
        for key, defence in DEFENCES.items()
        for task in TASKS
    }
    planned = planned | {gamma_name(gamma): Run("sst2", _papers(gamma)) for gamma in GAMMAS} | planned
    for task in TASKS:
        for key in ("agglomerative", "ours"):
            planned |= {name(key, task, seed): Run(task, DEFENCES[key], seed) for seed in SEEDS[1:]}
        planned |= {name(f"choice-{key}", task): Run(task, each, held_out=True) for key, each in CANDIDATES.items()}
    return planned
