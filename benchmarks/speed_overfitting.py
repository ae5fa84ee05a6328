"""What the two cures for robust overfitting cost: the time of flood="auto", and the memory of AWP.

    python -m benchmarks.speed.overfitting --data sst2/dev.tsv

It takes under a minute, and writes results/speed_overfitting.json.
"""

import argparse
import itertools
import json
from pathlib import Path

import torch
import transformers
from benchmarks.speed.training import model_and_batch, race, summary

import robustnlp as rn

RESULTS = Path(__file__).parent / "results" / "speed_overfitting.json"
BATCH, ROUNDS = 8, 20


def flooding(model, batches):
    """No row comes twice, so "auto" is still choosing. Afterwards it does no more than a fixed level."""

    def stepping(flood):
        adversary, own = rn.FreeLB(steps=2, flood=flood).attach(model), iter(batches)
        return lambda: adversary.backward(next(own))

    seconds = race({"auto": stepping("auto"), "fixed": stepping(0.1)}, len(batches) - 1, model.zero_grad)
    return summary(seconds, [("auto", "fixed")])


def peak_bytes(adversary, model, batch, *, accumulating):
    """The most memory that a step's own tensors hold at once, from PyTorch's record of each allocation."""
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight) if accumulating else None
    adversary.attach(model)
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        adversary.backward(batch)
    events = sorted((e for e in profile.kineto_results.events() if e.name() == "[memory]"), key=lambda e: e.start_ns())
    return max(itertools.accumulate(event.nbytes() for event in events))


def awp_memory(model, batch):
    weights = sum(weight.nbytes for weight in model.parameters() if weight.requires_grad)
    found = {"trained weights, MB": round(weights / 1e6, 1)}
    for name, accumulating in (("first micro-batch", False), ("later micro-batch", True)):
        alone, with_awp = (
            peak_bytes(adversary, model, batch, accumulating=accumulating)
            for adversary in (rn.FreeLB(steps=2), rn.AWP(rn.FreeLB(steps=2)))
        )
        found[name] = {
            "FreeLB, MB": round(alone / 1e6, 1),
            "AWP(FreeLB), MB": round(with_awp / 1e6, 1),
            "extra copies": round((with_awp - alone) / weights, 3),
        }
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", required=True, help="SST-2's dev.tsv")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    model, rows = model_and_batch(arguments, BATCH * (ROUNDS + 1), padding=True)
    batches = [{name: value.split(BATCH)[at] for name, value in rows.items()} for at in range(ROUNDS + 1)]
    results = {"model": arguments.model, "torch": torch.__version__, "threads": torch.get_num_threads()}
    results["batch"] = list(batches[0]["input_ids"].shape)
    results |= {"flood": flooding(model.train(), batches), "AWP": awp_memory(model, batches[0])}
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    print(RESULTS.read_text())


if __name__ == "__main__":
    main()
