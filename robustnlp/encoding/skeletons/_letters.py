"""How the word finder reads what its lexicon lacks: a model of letters for names, and one of digits for numbers."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from robustnlp.encoding.skeletons._tables import costs
from robustnlp.surfaces._skeleton import Skeleton

_MOST_EXAMPLES = 40_000
_SMOOTHING = 8.0
# Of a further digit, and of its being this one.
_DIGIT_CHANCE = 0.05


class LetterModel(NamedTuple):
    fragments: str
    letter_costs: NDArray[np.uint8]
    letter_spellings: NDArray[np.uint16]
    digits: NDArray[np.uint8]


def letter_model(skeleton: Skeleton, words: Sequence[str]) -> LetterModel:
    """Each word counts once, however common it is, as unlisted words are like the rare ones."""
    numbers = {c: number for number, members in enumerate(skeleton.classes, 1) for c in members}
    examples = [word for word in skeleton.fold.apply(words[:_MOST_EXAMPLES]) if not any(map(str.isdigit, word))]
    letters, fragments = [0, 0], ["", ""]
    for word in examples:
        for number, run in itertools.groupby((c for c in word if c in numbers), numbers.__getitem__):
            letters.append(number)
            fragments.append("".join(run))
        letters += [0, 0]
        fragments += ["", ""]
    side, stream = len(skeleton.classes) + 1, np.array(letters)
    contexts = (stream[:-2] * side + stream[1:-1]) * side + stream[2:]
    written, spellings = _spellings(skeleton.names, contexts, fragments[1:-1])
    digit_cost = int(costs(_DIGIT_CHANCE))
    digits = [(0, 0)] + [(ord(skeleton.digit_of(name) or "\0"), digit_cost) for name in skeleton.names]
    return LetterModel(
        "".join(f"{fragment}\n" for fragment in written),
        _letter_costs(np.bincount(contexts, minlength=side**3).reshape(side, side, side)),
        spellings,
        np.array(digits, np.uint8).reshape(-1),
    )


def _letter_costs(counts: NDArray[np.int64]) -> NDArray[np.uint8]:
    counts[:, 0, 0] = 0  # Those lie between two words.
    chances = np.full(len(counts), 1 / len(counts))
    for seen in (counts.sum((0, 1)), counts.sum(0), counts):
        chances = (seen + _SMOOTHING * chances) / (seen.sum(-1, keepdims=True) + _SMOOTHING)
    return np.minimum(costs(chances), 255).astype(np.uint8).reshape(-1)


def _spellings(names: str, contexts: NDArray[np.int64], fragments: list[str]) -> tuple[list[str], NDArray[np.uint16]]:
    """The commonest way to write each class between two others, or failing that anywhere."""
    side = len(names) + 1
    written = {fragment: number for number, fragment in enumerate(("", *names))}
    table = np.broadcast_to(np.arange(side, dtype=np.uint16)[:, None], (side, side, side)).flatten()
    for (context, fragment), _ in reversed(Counter(zip(contexts.tolist(), fragments, strict=True)).most_common()):
        if len(fragment) <= 3 and (fragment in written or len(written) < 2**16):
            table[context] = written.setdefault(fragment, len(written))
    return list(written), table
