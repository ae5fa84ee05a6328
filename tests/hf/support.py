import transformers

import robustnlp as rn
from tests.training.support import make_batch
from tests.training.tasks import task


def examples(count=16, seed=0):
    batch = make_batch(lengths=[9 - row % 5 for row in range(count)], seed=seed)
    return [{name: value[row] for name, value in batch.items()} for row in range(count)]


def arguments(folder, **changes):
    """Plain gradient descent in the data's order, so that a loop of a few lines can say what to expect."""
    settings = {
        "use_cpu": True,
        "per_device_train_batch_size": 4,
        "num_train_epochs": 1,
        "optim": "sgd",
        "learning_rate": 0.1,
        "lr_scheduler_type": "constant",
        "max_grad_norm": 0,
        "train_sampling_strategy": "sequential",
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    return transformers.TrainingArguments(str(folder), **settings | changes)


def trained(model, adversary, folder, *, count=16, resume=None, kind=None, extras=None, **changes):
    trainer = (kind or rn.hf.Trainer)(
        model, arguments(folder, **changes), train_dataset=examples(count), adversary=adversary, **extras or {}
    )
    trainer.train(resume_from_checkpoint=resume and str(resume))
    return trainer


def task_trainer(name, folder, size, accumulate, *, kind=None, extras=None, **changes):
    model, batch = task(name)
    rows = [{key: value[row] for key, value in batch.items()} for row in range(4)]
    extras = (extras or {}) | ({"adversary": changes.pop("adversary")} if "adversary" in changes else {})
    settings = arguments(folder, per_device_train_batch_size=size, gradient_accumulation_steps=accumulate, **changes)
    return (kind or rn.hf.Trainer)(model, settings, train_dataset=rows, eval_dataset=rows, **extras)
