"""Compares flood="auto" with a sweep of levels, with three other rules for choosing one, and with AWP.

    python -m benchmarks.flood_levels DATA_FOLDER [PATTERN ...]

It makes the runs that benchmarks/results/flood_levels.json lacks, such as 'choice sst2 10 *', and puts the tables
in docs/training.md. The "choice" runs are scored on rows of the training files. The "report" runs have other seeds and
other training rows, and are scored on SST-2's development set and AG News's test set.
"""

import argparse
import copy
import fnmatch
import functools
import itertools
import json
import time
from pathlib import Path
from statistics import fmean

import torch

import robustnlp as rn
from benchmarks.one_layer import OneLayer
from benchmarks.papers import loop, pages, tasks
from robustnlp._once import cached_property

RESULTS = Path(__file__).parent / "results" / "flood_levels.json"
PAGE = Path(__file__).parents[1] / "docs" / "training.md"
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TASKS = {"sst2": "dev", "agnews": "test"}
SEEDS = {"choice": (10,), "report": (1, 2, 3)}
ROWS, SCORED_ROWS, WATCHED_ROWS, TOKENS, EPOCHS = 2048, 512, 128, 32, 6
SCHEDULE = loop.Schedule(
    epochs=EPOCHS, batch_size=32, learning_rate=5e-4, weight_decay=0.01, gradient_norm=1.0, like_lengths=True
)
LEVELS = {"sst2": (0, 0.35, 0.5, 0.6), "agnews": (0, 0.2, 0.35, 0.5)}
RADII = {"choice": (0.0003, 0.001, 0.002), "report": (0.0003, 0.001)}


def freelb(flood=0.0):
    return rn.FreeLB(steps=2, step_size=0.1, init=0.02, flood=flood)


class Experiment:
    """The runs of one task and seed. They are the same until a level first acts, so most start from a copy."""

    def __init__(self, data, stage, task, seed):
        rows = tasks.training_set(data, task, whole_sentences=True)
        watched, rows = rows[:WATCHED_ROWS], rows[WATCHED_ROWS:]
        if stage == "choice":
            training, scored = rows[:ROWS], rows[-SCORED_ROWS:]
        else:
            training, scored = rows[ROWS : 2 * ROWS], tasks.read(data, task, TASKS[task]).shuffled()[:SCORED_ROWS]
        stock, tokenizer = loop.load(MODEL, training, seed, num_hidden_layers=1)
        collate = loop.padding(tokenizer, TOKENS)
        self.epochs = [
            list(loop.batches(training, collate, loop.shuffled_groups(training, SCHEDULE))) for _ in range(EPOCHS)
        ]
        self.watched, self.scored = (
            list(loop.batches(part, collate, loop.in_groups(range(len(part)), 128))) for part in (watched, scored)
        )
        _drop_unused_words(stock.cpu(), [*self.watched, *self.scored, *(b for epoch in self.epochs for b in epoch)])
        model = OneLayer(stock).eval()
        torch.testing.assert_close(model(**self.watched[0]).logits, stock(**self.watched[0]).logits)
        self.start = model, None, torch.get_rng_state()

    def train(self, adversary, start, first_epoch=0):
        """Yields each epoch's statistics, and what another run needs to go on from there."""
        model, saved = copy.deepcopy(start[:2])
        optimizer = torch.optim.AdamW(model.parameters(), weight_decay=SCHEDULE.weight_decay, fused=True)
        if saved is not None:
            optimizer.load_state_dict(saved)
        torch.set_rng_state(start[2])
        adversary.attach(model.train())
        table = model.get_input_embeddings()
        table.sparse, table.weight.grad = True, torch.zeros_like(table.weight)
        for epoch in range(first_epoch, EPOCHS):
            steps = []
            for place, batch in enumerate(self.epochs[epoch]):
                done = (epoch + place / len(self.epochs[epoch])) / EPOCHS
                optimizer.param_groups[0]["lr"] = SCHEDULE.learning_rate * (1 - done)
                steps.append(adversary.backward(batch))
                _update(model, optimizer, batch["input_ids"].unique())
            yield steps, (model, optimizer.state_dict(), torch.get_rng_state())

    @cached_property
    def auto(self):
        return [copy.deepcopy(epoch) for epoch in self.train(freelb("auto"), self.start)]

    @cached_property
    def unflooded(self):
        """The statistics of each epoch, and the state before each and after the last."""
        shared = [epoch for epoch in self.auto if not epoch[0][-1].flood_level]
        rest = map(copy.deepcopy, self.train(freelb(), shared[-1][1], len(shared)))
        steps, states = zip(*shared, *rest, strict=True)
        return steps, (self.start, *states)

    def flooded(self, level, from_epoch=0):
        steps, states = self.unflooded
        lowest = [min(min(step.losses) for step in epoch) for epoch in steps]
        first = next((epoch for epoch in range(from_epoch, EPOCHS) if lowest[epoch] < level), EPOCHS)
        model = states[first][0]
        for _, state in self.train(freelb(level), states[first], first):
            model = state[0]
        return {"level": level, **self.score(model)}

    def whole(self, epochs):
        *_, (steps, (model, _, _)) = epochs
        return {"level": steps[-1].flood_level, **self.score(model)}

    def score(self, model):
        found = rn.robust_loss(model, self.scored)
        return {name: getattr(found, name) for name in ("loss", "accuracy", "clean_loss", "clean_accuracy")}

    def training_loss(self, epoch):
        return fmean(step.loss for step in self.unflooded[0][epoch])

    def run(self, name):
        kind, _, value = name.partition("=")
        if kind == "auto":
            return self.whole(self.auto)
        if kind == "awp":
            return self.whole(self.train(rn.AWP(freelb(), radius=float(value)), self.start))
        if kind != "level":
            return self.flooded(*RULES[kind](self))
        result = self.flooded(float(value))
        if float(value) == 0:
            result["step_losses"] = [[round(step.loss, 3) for step in epoch] for epoch in self.unflooded[0]]
        return result


def _update(model, optimizer, words):
    """Clips, steps and clears as usual, but skips the rows of the table's gradient that are zero, for speed."""
    table = model.get_input_embeddings().weight
    others = [weight for weight in model.parameters() if weight is not table]
    gradients = [table.grad[words], *(weight.grad for weight in others if weight.grad is not None)]
    norm = torch.nn.utils.get_total_norm(gradients, error_if_nonfinite=True)
    if norm > SCHEDULE.gradient_norm:
        for gradient in gradients:
            gradient *= SCHEDULE.gradient_norm / norm
        table.grad[words] = gradients[0]
    optimizer.step()
    table.grad[words] = 0
    for weight in others:
        weight.grad = None


def _drop_unused_words(model, batches):
    """The optimiser would spend most of a step on them."""
    used = torch.cat([batch["input_ids"].flatten() for batch in batches]).unique()
    table = model.get_input_embeddings().weight[used].detach()
    model.set_input_embeddings(torch.nn.Embedding.from_pretrained(table, freeze=False, padding_idx=0))
    for batch in batches:
        batch["input_ids"] = torch.searchsorted(used, batch["input_ids"])


# A rule returns its level, and the epoch from which a single run could have used it.


def half_of_first_epoch(experiment):
    return experiment.training_loss(0) / 2, 1


def held_out_turn(experiment):
    """The training loss of the last epoch before the robust loss of some held-out rows rises by a fiftieth."""
    losses = []
    for epoch, (model, _, _) in enumerate(experiment.unflooded[1][1:]):
        losses.append(rn.robust_loss(model, experiment.watched).loss)
        if losses[-1] > 1.02 * min(losses):
            return experiment.training_loss(epoch - 1), epoch + 1
    return 0.0, EPOCHS


def gradient_agreement(experiment):
    """The training loss of the first epoch after which batches' gradients agree half as much as they did at best."""
    agreements = []
    for epoch, (model, _, _) in enumerate(experiment.unflooded[1][1:]):
        model = copy.deepcopy(model).eval()
        model.get_input_embeddings().sparse = False
        losses, weights = (model(**batch).loss for batch in experiment.epochs[0][:12]), list(model.parameters())
        gradients = (torch.autograd.grad(loss, weights, materialize_grads=True) for loss in losses)
        directions = torch.stack([torch.cat([part.flatten() for part in parts]) for parts in gradients])
        directions /= directions.norm(dim=1, keepdim=True)
        count = len(directions)
        agreements.append(float(directions.sum(0).square().sum() - count) / (count * (count - 1)))
        has_learnt = experiment.training_loss(epoch) < 0.9 * experiment.training_loss(0)
        if has_learnt and agreements[-1] < max(agreements) / 2:
            return experiment.training_loss(epoch), epoch + 1
    return 0.0, EPOCHS


RULES = {"first-epoch": half_of_first_epoch, "held-out-turn": held_out_turn, "agreement": gradient_agreement}


def names(stage, task):
    """Each run's name, and its title in the docs."""
    sweep = {f"level={level}": f"`flood={level}`" for level in LEVELS[task]} | {"auto": '`flood="auto"`'}
    sweep |= {f"awp={radius}": f"`AWP`, radius {radius}" for radius in RADII[stage]}
    if stage == "report":
        return sweep
    return sweep | {
        "first-epoch": "Half the first epoch's loss",
        "held-out-turn": "Where held-out robust loss turns",
        "agreement": "Where gradients stop agreeing",
    }


def tables(results):
    def cells(stage, task, name):
        runs = [results[key] for seed in SEEDS[stage] if (key := f"{stage} {task} {seed} {name}") in results]
        if not runs:
            return ["not run", "", "", ""]
        seeds = f" ({len(runs)} of {len(SEEDS[stage])} seeds)" if len(runs) < len(SEEDS[stage]) else ""
        return [
            ", ".join(f"{round(run['level'], 2):g}" for run in (runs if name == "auto" else runs[:1])),
            pages.over_seeds([run["loss"] for run in runs]) + seeds,
            *(pages.percent(fmean(run[kind] for run in runs)) for kind in ("accuracy", "clean_accuracy")),
        ]

    def table(stage):
        rows = [
            [tasks.TITLES[task] if name == "level=0" else "", title, *cells(stage, task, name)]
            for task in TASKS
            for name, title in names(stage, task).items()
        ]
        return pages.table(["Data", "Method", "Level", "Robust loss", "Robust accuracy", "Clean accuracy"], rows)

    return {f"flood-{stage}": table(stage) for stage in SEEDS}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PATTERN")
    arguments = parser.parse_args()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    prepared = functools.lru_cache(1)(functools.partial(Experiment, arguments.data))
    plan = [
        (stage, task, seed, name)
        for stage in SEEDS
        for seed in SEEDS[stage]
        for task in TASKS
        for name in names(stage, task)
    ]
    for pattern, (*experiment, name) in itertools.product(arguments.patterns, plan):
        key = " ".join(map(str, [*experiment, name]))
        if key in results or not fnmatch.fnmatch(key, pattern):
            continue
        started = time.process_time()
        result = prepared(*experiment).run(name)
        results[key] = {name: round(value, 4) if isinstance(value, float) else value for name, value in result.items()}
        lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(run)}" for key, run in sorted(results.items()))
        (unfinished := RESULTS.with_suffix(".part")).write_text(f"{{\n{lines}\n}}\n")
        unfinished.replace(RESULTS)
        print(f"{key}: {result['loss']:.3f}, in {time.process_time() - started:.0f} s of CPU time", flush=True)
    pages.write(tables(results), "training", PAGE, keep_prose=True)


if __name__ == "__main__":
    main()
