"""Adversarial training's speed, as ratios to a peer timed in the same run.

    python -m benchmarks.speed_training --data sst2/dev.tsv [step] [freelb] [robust-loss]

Contenders take turns, so that a drift in the machine's speed falls on all of them. Figures go to
results/speed_training.json when all three are run.
"""

import argparse
import csv
import json
import statistics
import time
from pathlib import Path

import torch
import transformers

import robustnlp as rn
from robustnlp import _core
from robustnlp.training._ascent import Ascent, AscentRule

RESULTS = Path(__file__).parent / "results" / "speed_training.json"


def race(contenders, rounds, prepare=lambda: None):
    """Each contender's seconds in each round, after a round of warming up. The order is reversed every round."""
    seconds = {name: [] for name in contenders}
    for index in range(rounds + 1):
        for name in list(contenders)[:: -1 if index % 2 else 1]:
            prepare()
            started = time.perf_counter()
            contenders[name]()
            seconds[name].append(time.perf_counter() - started)
    return {name: values[1:] for name, values in seconds.items()}


def summary(seconds, ratios):
    """Median milliseconds, and for each pair the quartiles of the rounds' own ratios."""
    result = {f"{name}, ms": round(1000 * statistics.median(values), 3) for name, values in seconds.items()}
    for over, under in ratios:
        each = [first / second for first, second in zip(seconds[over], seconds[under], strict=True)]
        quartiles = statistics.quantiles(each, method="inclusive")
        result[f"{over} / {under}, quartiles"] = [round(value, 3) for value in quartiles]
    return result


def usual_step(delta, gradient, mask, step_size, radius):
    """The L2 step in the fewest PyTorch operations, in place, with no care for tiny or non-finite gradients."""
    gradient = gradient * mask[..., None]
    delta.addcmul_(gradient, step_size / gradient.norm(dim=(1, 2), keepdim=True).clamp(min=1e-8))
    delta.mul_((radius / delta.norm(dim=(1, 2), keepdim=True)).clamp(max=1))


def step(_):
    # No padding for the C step to skip, and a radius that every example crosses: the most work that it can have.
    rule = AscentRule(step_size=0.1, init=0.2, radius=0.1, norm="l2")
    ascent = Ascent(torch.ones(64, 40, dtype=torch.bool), 768, rule)
    start, gradient = ascent.run(0, None).clone(), torch.randn(64, 40, 768)
    contenders = {
        "C": lambda: _core.ascent_step(ascent.for_core(), gradient.numpy()),
        "portable C": lambda: _core.ascent_step(ascent.for_core(portable=True), gradient.numpy()),
        "PyTorch, same step": lambda: ascent.step_in_torch(gradient),
        "PyTorch, unguarded": lambda: usual_step(ascent.delta, gradient, ascent.mask, rule.step_size, rule.radius),
    }
    ends = []
    for contender in contenders.values():
        ascent.delta.copy_(start)
        contender()
        ends.append(ascent.delta.clone())
        torch.testing.assert_close(ends[-1], ends[0], rtol=1e-4, atol=1e-7)

    results, available = {"rows": _core.ROW_KERNELS}, torch.get_num_threads()
    for threads in sorted({1, available}):
        torch.set_num_threads(threads)
        seconds = race(contenders, 200, lambda: ascent.delta.copy_(start))
        results[f"threads={threads}"] = summary(seconds, [(name, "C") for name in list(contenders)[1:]])
    return results


def model_and_batch(arguments, count, **padding):
    with open(arguments.data, encoding="utf-8", newline="") as stream:
        rows = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))[:count]
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    batch = tokenizer([row["sentence"] for row in rows], truncation=True, max_length=40, return_tensors="pt", **padding)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(arguments.model)
    return model, {**batch, "labels": torch.tensor([int(row["label"]) for row in rows])}


def freelb(arguments):
    model, batch = model_and_batch(arguments, 16, padding=True)
    adversary = rn.FreeLB(flood=0.1).attach(model.train())

    def plain():
        for _ in range(adversary.steps):
            model(**batch).loss.backward()

    seconds = race({"FreeLB": lambda: adversary.backward(batch), "plain": plain}, 16, model.zero_grad)
    shape = list(batch["input_ids"].shape)
    return {"passes": adversary.steps, "batch": shape, **summary(seconds, [("FreeLB", "plain")])}


def textbook_attack(model, batch, attack):
    """The last iterate's loss and accuracy, by `loss.backward()` on the batch as it was padded."""
    others = {name: value for name, value in batch.items() if name != "input_ids"}
    delta = torch.zeros(*batch["input_ids"].shape, model.get_input_embeddings().embedding_dim)
    for _ in range(attack.steps):
        leaf = delta.detach().requires_grad_()
        model(inputs_embeds=model.get_input_embeddings()(batch["input_ids"]) + leaf, **others).loss.backward()
        usual_step(delta, leaf.grad, batch["attention_mask"], attack.step_size, attack.radius)
    model.zero_grad()
    with torch.no_grad():
        output = model(inputs_embeds=model.get_input_embeddings()(batch["input_ids"]) + delta, **others)
    return [output.loss.item(), (output.logits.argmax(1) == batch["labels"]).float().mean().item()]


def robust_loss(arguments):
    model, batch = model_and_batch(arguments, 64, padding="max_length")
    # Without the random start, which the two would draw differently, their results can be compared.
    attack, found = rn.PGD.preset("zhu2023", init=0), {}

    def ours():
        scores = rn.robust_loss(model, [batch], attack)
        found["robust_loss"], found["clean"] = (
            [scores.loss, scores.accuracy],
            [scores.clean_loss, scores.clean_accuracy],
        )

    def textbook():
        found["textbook"] = textbook_attack(model.eval(), batch, attack)

    seconds = race({"robust_loss": ours, "textbook": textbook}, 3)
    torch.testing.assert_close(found["robust_loss"], found["textbook"], rtol=1e-4, atol=0)
    real = batch["attention_mask"].float().mean().item()
    timings = summary(seconds, [("textbook", "robust_loss")])
    return {"batch": [64, 40], "real tokens": round(real, 3), "loss and accuracy": found, **timings}


def main():
    benchmarks = {"step": step, "freelb": freelb, "robust-loss": robust_loss}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(benchmarks)} (default: all)")
    parser.add_argument("--data", required=True, help="SST-2's dev.tsv")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(benchmarks):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    results = {"model": arguments.model, "torch": torch.__version__, "threads": torch.get_num_threads(), "seed": 0}
    for name in arguments.names or benchmarks:
        torch.manual_seed(0)
        results[name] = benchmarks[name](arguments)
        print(name, json.dumps(results[name], indent=1), flush=True)
    if not arguments.names:
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
