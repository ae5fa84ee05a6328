"""What is run for Zhu & Rao (2023): the two profiles, and the runs behind each figure and table."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Self

from benchmarks.papers.loop import Schedule

TASKS = {"sst2": "dev", "agnews": "test"}
METHODS = ("FreeLB", "TAVAT", "InfoBERT")
SEEDS = (0, 1, 2)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Profile:
    """A size of None is the whole set."""

    models: dict[str, str]
    """By a short name. The last is the paper's second architecture, if there are two."""
    layers: int | None
    schedule: Schedule
    long_epochs: int
    training_rows: int | None
    whole_sentences: bool
    passes: int
    step_size: float
    flood: float
    dropouts: tuple[float, ...]
    weight_decays: tuple[float, ...]
    floods: tuple[float, ...]
    other_passes: tuple[int, ...]
    attack_passes: tuple[int, ...]
    textfooler_rows: int
    scoring_batch_size: int
    watched_rows: int = 768
    lexicon_size: int = 100_000
    max_length: int = 40

    def trial(self) -> Self:
        return dataclasses.replace(
            self,
            schedule=dataclasses.replace(self.schedule, epochs=1, batch_size=2, steps_per_epoch=2),
            long_epochs=2,
            attack_passes=self.attack_passes[:2],
            textfooler_rows=1,
            watched_rows=2,
        )


PROFILES = {
    "paper": Profile(
        models={"bert": "google-bert/bert-base-uncased", "deberta": "microsoft/deberta-v3-base"},
        layers=None,
        schedule=Schedule(epochs=10, batch_size=64, learning_rate=2e-5, weight_decay=0.01, gradient_norm=0.5),
        long_epochs=100,
        training_rows=None,
        whole_sentences=False,
        passes=10,
        step_size=0.01,
        flood=0.1,
        dropouts=(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
        weight_decays=(0.01, 0.1, 0.5, 1, 5, 10, 100),
        floods=(0, 0.0125, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5),
        other_passes=(3, 20, 30, 40),
        attack_passes=tuple(range(2, 31)),
        textfooler_rows=1000,
        scoring_batch_size=64,
    ),
    "cpu": Profile(
        models={"minilm": "sentence-transformers/all-MiniLM-L6-v2"},
        layers=3,
        schedule=Schedule(epochs=8, batch_size=32, learning_rate=2e-4, weight_decay=0.01, gradient_norm=0.5),
        long_epochs=8,
        training_rows=1500,
        whole_sentences=True,
        passes=4,
        step_size=0.03,
        flood=0.2,
        dropouts=(0.1, 0.3, 0.5, 0.7),
        weight_decays=(0.01, 1, 10, 100),
        floods=(0, 0.05, 0.1, 0.2, 0.35),
        other_passes=(2, 8),
        attack_passes=(2, 5, 10, 15, 20, 30),
        textfooler_rows=200,
        scoring_batch_size=768,
    ),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Run:
    model: str
    epochs: int
    passes: int
    task: str = "sst2"
    method: str = "FreeLB"
    """An adversary's class, or "plain"."""
    flood: float = 0
    dropout: float = 0.1
    weight_decay: float = 0.01
    reverses: bool = True

    def name(self, seed: int) -> str:
        parts = [self.task, self.model, self.method.lower(), f"epochs{self.epochs}"]
        parts += [f"passes{self.passes}"] * (self.method in METHODS)
        parts += [f"flood{self.flood}"] * (self.flood > 0) + ["unreversed"] * (not self.reverses)
        parts += [f"dropout{self.dropout}"] * (self.dropout != Run.dropout)
        parts += [f"decay{self.weight_decay}"] * (self.weight_decay != Run.weight_decay)
        return "_".join([*parts, f"seed{seed}"])


def experiments(profile: Profile) -> dict[str, dict[str, Run]]:
    """Each experiment's runs, by their labels. Experiments share the runs that they have in common."""
    first, second = next(iter(profile.models)), next(reversed(profile.models))
    base = Run(model=first, epochs=profile.schedule.epochs, passes=profile.passes)

    def run(**changes: Any) -> Run:
        return dataclasses.replace(base, **changes)

    def with_and_without_flooding(methods: Iterable[str], **changes: Any) -> dict[str, Run]:
        return {
            method + " + flooding" * (flood > 0): run(method=method, flood=flood, **changes)
            for method in methods
            for flood in (0, profile.flood)
        }

    news = {"task": "agnews", "model": second}
    curves = {
        f"curves sst2 {first}": with_and_without_flooding(METHODS, epochs=profile.long_epochs),
        f"curves agnews {first}": with_and_without_flooding(METHODS[:1], task="agnews"),
    }
    if second != first:
        curves[f"curves sst2 {second}"] = with_and_without_flooding(METHODS, model=second)
    curves[f"curves agnews {second}"] = with_and_without_flooding(METHODS, **news)
    return curves | {
        "worst case": with_and_without_flooding(["WorstCase"]),
        "reversal": {
            f"b = {flood}, {'reversed' if reverses else 'not reversed'}": run(flood=flood, reverses=reverses)
            for flood in (0.1, 0.2)
            for reverses in (True, False)
        },
        "attack passes": {method: run(method=method) for method in METHODS[:2]},
        "dropout": {f"{rate}": run(dropout=rate) for rate in profile.dropouts},
        "weight decay": {f"{decay}": run(weight_decay=decay) for decay in profile.weight_decays},
        "flood sst2": {f"{flood}": run(flood=flood) for flood in profile.floods},
        "flood agnews": {f"{flood}": run(flood=flood, **news) for flood in profile.floods},
        "passes": {f"{count}": run(passes=count) for count in sorted({profile.passes, *profile.other_passes})},
        "textfooler alone": {
            f"{flood}": run(method="plain", flood=flood) for flood in (0, 0.0125, 0.025, 0.05, profile.flood)
        },
        "textfooler sst2": {"plain": run(method="plain"), **with_and_without_flooding(METHODS)},
        "textfooler agnews": {"plain": run(method="plain", **news), **with_and_without_flooding(METHODS, **news)},
    }
