"""Votes counted the slow way, and every text that a small attack can write."""

import functools
import itertools


def key(word):
    return "".join(c.lower() for c in word if c.isalpha() or c in "0123456789")


def word_scores(table, biases, text):
    rows = [table[key(word)] for word in text.split() if key(word) in table]
    return [sum(column) for column in zip(biases, *rows, strict=True)]


def winner(scores):
    return scores.index(max(scores))


def stretch_score(table, drift, letters):
    cuts = itertools.combinations(range(len(letters) + 1), 2)
    return sum(table.get(letters[a:b], 0) for a, b in cuts) - drift * len(letters)


def best_stretch(table, drift, letters):
    cuts = itertools.combinations_with_replacement(range(len(letters) + 1), 2)
    return max(stretch_score(table, drift, letters[a:b]) for a, b in cuts)


def least_after_edits(table, drift, letters, edits, spoilt, written):
    """The bound of stretches.h. Each edit puts a mark in place of some letters, and a mark costs the toll."""
    toll = drift * written
    for length in range(2, 9):
        toll += (written + length - 1) * max([0, *(-vote for piece, vote in table.items() if len(piece) == length)])
    score = functools.cache(lambda part: stretch_score(table, drift, part))

    def best(marked):
        cuts = itertools.combinations_with_replacement(range(len(marked) + 1), 2)
        return max(sum(map(score, marked[a:b].split("?"))) - toll * marked[a:b].count("?") for a, b in cuts)

    found = {letters}
    for _ in range(edits):
        places = ((old, at, at + gone) for old in found for at in range(len(old) + 1) for gone in range(spoilt + 1))
        found |= {old[:at] + "?" + old[end:] for old, at, end in places if "?" not in old[at:end]}
    return min(map(best, found))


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
