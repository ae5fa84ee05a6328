"""Fine-tuning as Zhu & Rao did it: AdamW, shuffled batches, and a learning rate that falls in a line to zero."""

import math

import torch
import transformers

import robustnlp as rn

_SORTED_BATCHES = 16


class Plain(rn.Adversary):
    def passes(self, step):
        step.train(None)


def padding(tokenizer, max_length):
    def collate(rows):
        texts, labels = zip(*rows, strict=True)
        tokens = tokenizer(list(texts), padding=True, truncation=True, max_length=max_length)
        return {name: torch.tensor(values) for name, values in {**tokens, "labels": labels}.items()}

    return collate


def in_groups(rows, size):
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def shuffled_groups(rows, size, like_lengths):
    """Batches of like length spare a CPU most of the padding."""
    rows = [rows[place] for place in torch.randperm(len(rows)).tolist()]
    if like_lengths:
        pools = in_groups(rows, _SORTED_BATCHES * size)
        rows = [row for pool in pools for row in sorted(pool, key=lambda row: len(row[0]))]
    groups = in_groups(rows, size)
    return [groups[place] for place in torch.randperm(len(groups)).tolist()]


def fine_tune(model, adversary, rows, collate, run, after_epoch, checkpoint):
    """Returns what ``after_epoch`` made of each epoch's steps. Resumes from the file ``checkpoint``, and deletes it."""
    optimizer = torch.optim.AdamW(model.parameters(), run.learning_rate, weight_decay=run.weight_decay, fused=True)
    adversary.attach(model, optimizer)
    steps = run.epochs * math.ceil(len(rows) / run.batch_size)
    scheduler = transformers.get_linear_schedule_with_warmup(optimizer, 0, steps)
    parts, records = (model, optimizer, scheduler, adversary), []
    if checkpoint.exists():
        states, records, generator = torch.load(checkpoint, map_location="cpu")
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        torch.set_rng_state(generator)
    while len(records) < run.epochs:
        model.train()
        statistics = []
        for group in shuffled_groups(rows, run.batch_size, run.like_lengths):
            batch = {name: value.to(model.device) for name, value in collate(group).items()}
            statistics.append(adversary.backward(batch))
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5, error_if_nonfinite=True)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
        model.eval()
        records.append(after_epoch(statistics))
        unfinished = checkpoint.with_suffix(".part")
        torch.save(([part.state_dict() for part in parts], records, torch.get_rng_state()), unfinished)
        unfinished.replace(checkpoint)
    checkpoint.unlink()
    return records
