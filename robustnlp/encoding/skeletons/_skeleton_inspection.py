"""What an encoder for obfuscations does to each word of a text, and over its lexicon."""

import itertools

import numpy as np

from robustnlp._texts import as_text
from robustnlp.encoding._inspection import ExplainedWord, Explanation, Objective, explain, objective_of
from robustnlp.encoding.skeletons import _tables
from robustnlp.encoding.skeletons._skeleton_stages import SkeletonStages
from robustnlp.surfaces._skeleton import Skeleton


@explain.register
def _explain(encoder: SkeletonStages, text: str, unknown: str) -> Explanation:
    """A row's word is the stretch of the text, as it is shown, that the word was found in."""
    shown = encoder.skeleton.shown(as_text(text, "the text"))
    runs, found = _runs(encoder.skeleton, shown), encoder.finder.find(shown)
    ranges = [[runs[start][0], runs[end - 1][-1] + 1] for _, _, start, end in found]
    for index, ((*_, end), (*_, start, _)) in enumerate(itertools.pairwise(found)):
        if start < end and len(run := runs[start]) > 1:
            # Two words share a run of one letter, which is cut at its widest gap.
            last, first = max(itertools.pairwise(run), key=lambda pair: pair[1] - pair[0])
            ranges[index][1], ranges[index + 1][0] = last + 1, first
    return Explanation(
        ExplainedWord(
            word=shown[start:end],
            owner=word if number >= _tables.FIRST_LISTED else None,
            output=word,
            cluster_size=len(encoder.cluster(word)) if number >= _tables.FIRST_LISTED else 0,
            reach=(word,) if encoder.reading.surface.surface is None else None,
        )
        for (word, number, _, _), (start, end) in zip(found, ranges, strict=True)
    )


def _runs(skeleton: Skeleton, shown: str) -> list[list[int]]:
    """For each letter of the skeleton, the places of the characters that made it."""
    fold = skeleton.fold
    written: list[tuple[str, list[int]]] = []
    for place, character in enumerate(shown):
        if written and (letter := fold.composed.get((written[-1][0], character))):
            written[-1] = letter, [*written[-1][1], place]
        else:
            written += [(part, [place]) for part in fold.images.get(character, character)]
    letters = [(skeleton.class_of[part], places) for part, places in written if part in skeleton.class_of]
    runs = itertools.groupby(letters, lambda letter: letter[0])
    return [[place for _, places in run for place in places] for _, run in runs]


@objective_of.register
def _objective_of(encoder: SkeletonStages) -> Objective:
    """Words with one skeleton make a cluster, and no obfuscation leaves it."""
    tables = encoder.content.tables
    weights = _tables.chances(tables.words[_tables.COST :: _tables.COLUMNS][_tables.FIRST_LISTED :].astype(np.int64))
    weights /= weights.sum()
    clusters = np.unique(encoder.skeleton.apply(tables.listed), return_inverse=True)[1]
    fidelity = float(weights @ (1 - weights / np.bincount(clusters, weights)[clusters]))
    return Objective(fidelity, fidelity, 1.0)
