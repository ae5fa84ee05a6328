"""Votes counted the slow way, and every text that a small attack can write."""

import itertools


def key(word):
    return "".join(c.lower() for c in word if c.isalpha() or c in "0123456789")


def word_scores(table, biases, text):
    rows = [table[key(word)] for word in text.split() if key(word) in table]
    return [sum(column) for column in zip(biases, *rows, strict=True)]


def winner(scores):
    return scores.index(max(scores))


def piece_total(table, skeleton):
    return sum(table.get(skeleton[a:b], 0) for a, b in itertools.combinations(range(len(skeleton) + 1), 2))


def least_piece_total(table, skeleton, edits, width):
    """What is left when each edit spoils `width` letters in a row, wherever that does most."""
    totals = []
    for places in itertools.combinations_with_replacement(range(len(skeleton) + 1), edits):
        spoilt = {place + offset for place in places for offset in range(width)}
        totals.append(piece_total(table, "".join("?" if at in spoilt else c for at, c in enumerate(skeleton))))
    return min(totals)


def by_distance(start, new, most):
    """The sets of sequences at each edit distance. `new` has what may be written, each as a sequence of one."""
    levels, seen = [{start}], {start}
    for _ in range(most):
        level = {
            old[:at] + item + old[at + gone :]
            for old in levels[-1]
            for at in range(len(old) + 1)
            for item in (start[:0], *new)
            for gone in (0, 1)
        }
        levels.append(level - seen)
        seen |= level
    return levels
