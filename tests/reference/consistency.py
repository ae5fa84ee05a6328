"""A step of Consistency by its definition: one example at a time, without padding, hooks or the C core."""

import torch
from torch.distributions import Bernoulli, Categorical, kl_divergence


def distance(clean, moved, problem):
    if problem == "regression":
        return (clean - moved).square().mean() / 2
    kind = Bernoulli if problem == "multi_label_classification" else Categorical
    return kl_divergence(kind(logits=clean), kind(logits=moved)).mean()


def objective(model, batch, radius, weight):
    """What a step differentiates, for a transformers sequence classifier without dropout."""
    terms = []
    for ids, mask, label in zip(batch["input_ids"], batch["attention_mask"], batch["labels"], strict=True):
        if (label == -100).all():
            continue
        words = model.get_input_embeddings()(ids[mask == 1][None])
        clean = model(inputs_embeds=words, labels=label[None])
        (gradient,) = torch.autograd.grad(clean.loss, words, retain_graph=True)
        delta = radius * words.detach().norm() * gradient / gradient.norm()
        moved = model(inputs_embeds=words + delta)
        terms.append(clean.loss + weight * distance(clean.logits.detach(), moved.logits, model.config.problem_type))
    return sum(terms) / len(terms)
