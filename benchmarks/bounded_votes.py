"""A classifier in which each word casts a vote of bounded size, so that no single word can outweigh the rest.

Its settings were chosen on 400 rows held out of AG News's training set.
"""

import itertools

import torch
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

import robustnlp as rn

BOUND, MARGIN, PENALTY, STEPS = 0.25, 1.0, 1e-4, 150


def summed(table, lists, mode="sum"):
    offsets = torch.tensor([0, *itertools.accumulate(map(len, lists))][:-1])
    indices = torch.tensor(list(itertools.chain.from_iterable(lists)), dtype=torch.long)
    return functional.embedding_bag(indices, table, offsets, mode=mode)


def train(texts, labels, encoder, embeddings):
    """A word's vote is a linear function of its pretrained embedding, plus a term of its own."""
    words = ["[MASK]", *(word for cluster in encoder.clusters() for word in cluster)]
    index, classes = {word: place for place, word in enumerate(words)}, sorted(set(labels))
    pieces = AutoTokenizer.from_pretrained(embeddings)(words, add_special_tokens=False)["input_ids"]
    table = AutoModel.from_pretrained(embeddings).get_input_embeddings().weight.detach()
    vectors = functional.normalize(summed(table, pieces, "mean"))
    vectors -= vectors.mean(0)

    def numbered(encodings):
        return [[index[word] for word in text.split()] for text in encodings]

    rows, targets = numbered(encoder.encode(texts)), torch.tensor([classes.index(label) for label in labels])
    shapes = ((vectors.shape[1], len(classes)), (len(words), len(classes)), (len(classes),))
    shared, own, bias = (torch.zeros(shape, requires_grad=True) for shape in shapes)
    optimizer = torch.optim.Adam([shared, own, bias], 0.03)

    def votes():
        return BOUND * torch.tanh((vectors @ shared + own) / BOUND)

    for _ in range(STEPS):
        scores = summed(votes(), rows) + bias - MARGIN * functional.one_hot(targets)
        loss = functional.cross_entropy(scores, targets) + PENALTY * (own.square().sum() + 0.1 * shared.square().sum())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    learnt, offset = votes().detach(), bias.detach()

    def bounded_votes(encodings):
        return summed(learnt, numbered(encodings)) + offset

    return rn.Classifier(bounded_votes, encoder=encoder, classes=classes)
