"""From labelled texts to votes: the checks, the held-out rows, the choice of settings, and the threshold."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from robustnlp import _core
from robustnlp._texts import as_list
from robustnlp.data._labels import class_indices, infer_classes, match_truths
from robustnlp.models._decision import as_probability, cutoff_for_rate
from robustnlp.models.votes import _fitting
from robustnlp.models.votes._piece_votes import PieceVotes
from robustnlp.models.votes._votes import Votes
from robustnlp.models.votes._word_votes import WordVotes
from robustnlp.surfaces._alphabets import character_table
from robustnlp.surfaces._classes import skeleton_for
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._obfuscations import Obfuscations
from robustnlp.surfaces._padding import Padding
from robustnlp.surfaces._surface import Surface, threat_of
from robustnlp.surfaces._word_edits import WordEdits

_V = TypeVar("_V", bound=Votes)
Rows = NDArray[np.intp]

_DEFAULT_RATE = 0.01
_HELD_OUT_SHARE = 0.15
_MOST_HELD_OUT = 2000
# Of the harmless texts. Fewer would make the false-positive rate a matter of luck.
_THRESHOLD_SHARE = 0.3
# In the choice of settings, a point of clean accuracy is worth this many of certified accuracy.
_CLEAN_WORTH = 3


def train_votes(
    texts: tuple[str, ...], labels: Any, classes: Any, surface: Any, protect: Any, rate: Any, seed: int
) -> Votes:
    if not texts:
        raise ValueError("there are no texts to train on")
    labels = as_list(labels, "labels")
    names = tuple(infer_classes(labels) if classes is None else map(str, as_list(classes, "classes")))
    if not 2 <= len(names) == len(set(names)) <= _core.MAX_VOTED_CLASSES:
        raise ValueError(f"votes need from 2 to {_core.MAX_VOTED_CLASSES} different classes, not {list(names)!s:.200}")
    truths = np.array(match_truths(labels, len(texts), names, False)).reshape(-1)
    if len(set(truths.tolist())) < 2:
        raise ValueError(f"every label is {names[truths[0]]!r}, and training needs two classes or more")
    if surface is not None and not isinstance(surface, Surface):
        raise ValueError(f"surface must be a Surface such as WordEdits(3), not {surface!r:.80}")
    generator = np.random.default_rng(seed)
    if protect is None:
        if rate is not None:
            raise ValueError("a false-positive rate is for one class: name it with protect= (--protect)")
        return _train_words(texts, truths, names, surface or WordEdits(3), generator)
    flag, *others = class_indices(protect, names, "protect")
    if others or len(names) > 2:
        raise ValueError("one-sided votes protect one class of two: merge the classes into the flagged and the rest")
    rate = _DEFAULT_RATE if rate is None else as_probability(rate, "the false-positive rate")
    surface = surface or Padding(Obfuscations(Edits(3)))
    return _train_pieces(texts, truths == flag, names, flag, surface, rate, generator)


def with_rate(votes: _V, flag: int, harmless: tuple[str, ...], rate: float) -> _V:
    """The votes with the highest bias for `flag` that flags at most this share of new harmless texts, on average."""
    totals = votes.totals(harmless)
    leads = totals[:, flag] - np.delete(totals, flag, axis=1).max(axis=1)
    # Any increasing map into the probabilities gives the same choice.
    levels, ranks = np.unique(leads, return_inverse=True)
    cutoff = cutoff_for_rate((ranks + 1) / (len(levels) + 1), rate)
    highest_passed = int(levels[math.floor(cutoff * (len(levels) + 1)) - 1])
    # One more, as a tie could go to the flagged class.
    return votes.with_biases(tuple(b - (highest_passed + 1) * (c == flag) for c, b in enumerate(votes.biases)))


def _train_words(
    texts: tuple[str, ...], truths: Rows, classes: tuple[str, ...], surface: Surface, generator: np.random.Generator
) -> WordVotes:
    def table(words: Sequence[str], votes: NDArray[np.int16], biases: Iterable[int]) -> WordVotes:
        voting = np.flatnonzero(np.ptp(votes, axis=1))
        return WordVotes(
            classes=classes,
            surface=surface,
            biases=tuple(biases),
            words=tuple(words[row] for row in voting.tolist()),
            votes=votes[voting],
            characters=character_table(),
        )

    threat, empty = threat_of(surface), table((), np.zeros((0, len(classes)), np.int16), [0] * len(classes))
    if not empty.covers(threat):
        raise ValueError(
            f"votes are trained for WordEdits(k) or Edits(k), not {surface!r:.80}. For Padding or Obfuscations, name "
            "the class that the attacker wants to escape with protect= (--protect)"
        )
    edits = threat.most_cost(None) or 0
    words, bags = _fitting.bags_of(map(empty.native.keys, texts))

    def fit(rows: Rows, settings: _fitting.WordSettings) -> WordVotes:
        return table(words, *_fitting.fit_words(bags.of(rows), truths[rows], len(classes), settings))

    rows, held_out = _split(truths, np.arange(len(texts)), _HELD_OUT_SHARE, _MOST_HELD_OUT, generator)

    def merit(settings: _fitting.WordSettings) -> float:
        predictions, radii = fit(rows, settings).radii(_at(texts, held_out), threat)
        return float(((predictions == truths[held_out]) * (_CLEAN_WORTH + (radii >= edits))).sum())

    return fit(np.arange(len(texts)), _best(_fitting.word_settings(edits), merit))


def _train_pieces(
    texts: tuple[str, ...],
    flagged: NDArray[np.bool_],
    classes: tuple[str, ...],
    flag: int,
    surface: Surface,
    rate: float,
    generator: np.random.Generator,
) -> PieceVotes:
    threat = threat_of(surface)
    skeleton = threat.unpadded.skeleton or skeleton_for("en")

    def table(pieces: Sequence[str], votes: NDArray[np.uint16]) -> PieceVotes:
        voting = np.flatnonzero(votes)
        return PieceVotes(
            classes=classes,
            surface=surface,
            biases=(0, 0),
            protect=flag,
            pieces=tuple(pieces[row] for row in voting.tolist()),
            votes=votes[voting],
            skeleton=skeleton,
        )

    if not table((), np.zeros(0, np.uint16)).covers(threat):
        raise ValueError(
            f"one-sided votes are trained for Padding(Obfuscations(Edits(k))) or a part of it, not {surface!r:.80}: "
            "for WordEdits, leave protect= (--protect) out"
        )
    harmless, edits = np.flatnonzero(~flagged), threat.most_cost(None) or 0
    if len(harmless) < 3:
        raise ValueError("one-sided votes need three harmless texts or more: to train on, to choose by, and to score")
    # The rows that set the threshold have no part in anything else, or the rate would not hold for new texts.
    _, for_threshold = _split(flagged, harmless, _THRESHOLD_SHARE, len(harmless), generator)
    known = np.setdiff1d(np.arange(len(texts)), for_threshold)
    rows, held_out = _split(flagged, known, 2 * _HELD_OUT_SHARE, _MOST_HELD_OUT, generator)
    skeletons = skeleton.apply(texts)

    def fit(rows: Rows, settings: _fitting.PieceSettings) -> PieceVotes:
        return table(*_fitting.fit_pieces(_at(skeletons, rows), flagged[rows], edits, settings))

    def merit(settings: _fitting.PieceSettings) -> float:
        passing = _at(texts, held_out[~flagged[held_out]])
        # Too few rows to show the rate are warned of once, where the threshold is set.
        votes = with_rate(fit(rows, settings), flag, passing, max(rate, 1 / (len(passing) + 1)))
        _, radii = votes.radii(_at(texts, held_out[flagged[held_out]]), threat)
        return float((radii.clip(max=edits) + 1).sum() + edits * (radii >= edits).sum())

    return with_rate(fit(known, _best(_fitting.PIECE_SETTINGS, merit)), flag, _at(texts, for_threshold), rate)


def _best(choices: Sequence[Any], merit: Callable[[Any], float]) -> Any:
    """The first of equals, so the usual settings come first."""
    return max(choices, key=merit)


def _split(
    truths: NDArray[Any], rows: Rows, share: float, most: int, generator: np.random.Generator
) -> tuple[Rows, Rows]:
    """The rows that stay, and a sample with the classes in proportion. A class of two or more is in both."""
    sample, share = [], min(share, most / len(rows))
    for truth in np.unique(truths[rows]):
        members = generator.permutation(rows[truths[rows] == truth])
        sample.append(members[: min(math.ceil(share * len(members)), len(members) - 1)])
    held_out = np.sort(np.concatenate(sample))
    return np.setdiff1d(rows, held_out), held_out


def _at(texts: Sequence[str], rows: Rows) -> tuple[str, ...]:
    return tuple(texts[row] for row in rows.tolist())
