"""A small world of synonyms, and a slow twin of WordSwaps that rewrites texts and tokenizes them again."""

import contextlib
import math
import random
import re

import torch

from tests.training.support import tiny

TABLE = {
    "at": ["about", "aunt", "wa"],
    "about": ["at", "abet"],
    "aunt": ["a", "baa ba"],
    "wa": ["ba", "aba", "abat"],
    "ba": ["wabaa"],
}
HALF_SWAPPABLE = [("at about aa", 0), ("wa aa ba aunt", 1), ("aa ab", 2), ("aaa", 0)]


def model(name="bert", **options):
    return tiny(name, vocab_size=64, **options)


def examples(count=12, pairs=False, seed=0):
    generator = random.Random(seed)

    def text():
        words = generator.choices([*TABLE, "aa", "ab", "About", "wa,", "[at]"], k=generator.randint(1, 7))
        return " ".join(words)

    return [((text(), text()) if pairs else text(), row % 3) for row in range(count)]


@contextlib.contextmanager
def inputs_seen(network):
    seen = []
    with network.register_forward_pre_hook(lambda _, __, named: seen.append(named), with_kwargs=True):
        yield seen


def unpadded(batch, name="input_ids"):
    return [row[mask > 0].tolist() for row, mask in zip(batch[name], batch["attention_mask"], strict=True)]


def rewritten(parts, swaps):
    parts = list(parts)
    for part, start, end, synonym in sorted(swaps, reverse=True):
        parts[part] = parts[part][:start] + synonym + parts[part][end:]
    return parts


def best_swaps(network, tokenizer, text, label, share):
    """The text or the pair, as a list, after the swaps that gain most."""
    parts, table = [text] if isinstance(text, str) else list(text), network.get_input_embeddings().weight.detach()
    inputs = tokenizer(*parts, return_tensors="pt").to(table.device)
    ids = inputs["input_ids"][0].tolist()
    vectors = table[ids][None].requires_grad_()
    with network.get_input_embeddings().register_forward_hook(lambda *_: vectors):
        loss = network(**inputs, labels=torch.tensor([label], device=table.device)).loss
    gradient = torch.autograd.grad(loss, vectors)[0][0]

    words = [(part, found) for part, string in enumerate(parts) for found in re.finditer(r"\w+", string)]
    gains = []
    for part, found in words:
        # The word's tokens are those that a word of other letters changes.
        after = len(ids) - 1 - inputs.char_to_token(0, found.end() - 1, part)
        before = inputs.char_to_token(0, found.start(), part)
        while tokenizer.convert_ids_to_tokens(ids[before - 1]) in ("▁", "Ġ"):
            before -= 1
        options = []
        for synonym in TABLE.get(found[0].lower(), ()):
            swap = (part, *found.span(), synonym.capitalize() if found[0].istitle() else synonym)
            other = tokenizer(*rewritten(parts, [swap]))["input_ids"]
            move = table[other[before : len(other) - after]].mean(0) - table[ids[before : len(ids) - after]].mean(0)
            options.append((float(move @ gradient[before : len(ids) - after].sum(0)), swap))
        gains += [max(options)] if options else []
    taken = sorted(gains, reverse=True)[: math.ceil(share * len(words))]
    return rewritten(parts, [swap for gain, swap in taken if gain > 0])
