"""Run by test_distributed.py under torchrun. Each rank saves what it found."""

import gc
import sys
from pathlib import Path

import torch
from torch import distributed
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.nn.parallel import DistributedDataParallel

import robustnlp as rn
from tests.hf.support import examples, task_trainer, trained
from tests.small_transformers import small_tokenizer
from tests.training import swaps
from tests.training.staircase import BATCHES, Scripted, play, stairs
from tests.training.support import METHODS, attached, flat_gradient, flat_weights, make_batch, rows_of, tiny

SPLIT_TASKS = ("tagging", "causal", "causal-gpt2", "seq2seq")
# The second rank's texts are too short to have InfoBERT anchors.
BATCH = make_batch(lengths=(9, 8, 1, 1))


def deterministic(method):
    """SMART cannot do without a random start, so it gets the same one everywhere from the seed."""
    return method() if method in (rn.FGM, rn.SMART, rn.Consistency, rn.AWP) else method(init=0)


def half_gradient(method, model, rank):
    torch.manual_seed(0)
    attached(adversary := deterministic(method), model)
    adversary.backward(rows_of(BATCH, slice(2 * rank, 2 * rank + 2)))
    return adversary


def plain_loop(method, rank):
    model, rounds = DistributedDataParallel(tiny()), []

    def counting(state, bucket):
        rounds.append(bucket.is_last())
        return allreduce_hook(state, bucket)

    model.register_comm_hook(None, counting)
    adversary = half_gradient(method, model, rank)
    found = {"gradient": flat_gradient(model), "state": adversary.state_dict(), "rounds": [sum(rounds)]}
    if method is rn.AWP:
        found["weights"] = flat_weights(model)
    if method is rn.InfoBERT:
        found["critic"] = flat_gradient(adversary.critic)
    with model.no_sync():
        adversary.backward(BATCH)
    found["rounds"].append(sum(rounds))
    return found


def differently_seeded(method, rank):
    model = DistributedDataParallel(tiny())
    torch.manual_seed(rank)
    attached(adversary := method(), model)
    adversary.backward(BATCH)
    return {name: value for name, value in adversary.state_dict().items() if value.is_floating_point()}


def with_trainer(method, folder, resume=None):
    settings = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2, "save_strategy": "steps"}
    extras = {"monitor": rn.Monitor(attack=rn.PGD(1), keep_best=None), "eval_dataset": examples(4, seed=1)}
    trainer = trained(tiny(), deterministic(method), folder, resume=resume, extras=extras, save_steps=1, **settings)
    distributed.barrier()
    return {"weights": flat_weights(trainer.model), "state": trainer.adversary.state_dict()}


def task_update(name, method, folder, size, accumulate):
    trainer = task_trainer(name, folder, size, accumulate, adversary=method and method(), logging_steps=1)
    trainer.train()
    return flat_weights(trainer.model), trainer.state.log_history[0]["loss"]


def evaluation_loss(folder):
    return task_trainer("regression", folder, 1, 1, adversary=None, per_device_eval_batch_size=2).evaluate()[
        "eval_loss"
    ]


def chosen_levels(rank):
    """The ranks differ in their losses and in their numbers of rows, and get other rows in each epoch."""
    adversary = rn.FGM(flood="auto").attach(DistributedDataParallel(Scripted()))
    part = slice(3, None) if rank else slice(3)
    steps = play(adversary, lambda time: (1 + 2 * rank) * stairs(time), range(4 * BATCHES), part)
    return [step.flood_level for step in steps]


def swapping(rank):
    """The second rank's texts have no word to swap."""
    model, adversary = DistributedDataParallel(swaps.model()), rn.WordSwaps(swaps.TABLE)
    rows = swaps.HALF_SWAPPABLE[2 * rank : 2 * rank + 2]
    adversary.attach(model).backward(adversary.collator(small_tokenizer())(rows))
    return flat_gradient(model)


def unwrapped_model_error():
    try:
        rn.FreeLB().attach(tiny()).backward(BATCH)
    except ValueError as error:
        return str(error)
    return "no error"


def main(folder):
    gc.freeze()  # As in conftest.py.
    distributed.init_process_group("gloo")
    rank = distributed.get_rank()
    found = {"unwrapped": unwrapped_model_error()}
    found["tasks"] = {
        name: [task_update(name, method, folder, 1, 2) for method in (None, rn.FGM)] for name in SPLIT_TASKS
    }
    found["swaps"] = swapping(rank)
    found["levels"] = chosen_levels(rank)
    found["evaluation"] = evaluation_loss(folder)
    for method in (*METHODS, rn.AWP):
        name = method.__name__
        found[name] = {"loop": plain_loop(method, rank), "trainer": with_trainer(method, folder / name)}
        if method in (rn.TAVAT, rn.InfoBERT):
            found[name]["seeded"] = differently_seeded(method, rank)
            found[name]["resumed"] = with_trainer(method, folder / "resumed", folder / name / "checkpoint-1")
    torch.save(found, folder / f"rank{rank}.pt")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
