"""An encoder in one line, for reports."""

import numpy as np

from robustnlp.encoding._file import Content
from robustnlp.surfaces._languages import name_of


def describe(content: Content) -> str:
    size, reading = len(content.weights), content.reading
    clusters = np.count_nonzero(content.representatives == np.arange(size))
    decoder = "the n-gram decoder" if content.chooser is None else content.chooser._description
    surfaces = (content.surface, getattr(content.surface, "surface", None))
    purpose = " of ".join(type(surface).__name__ for surface in surfaces if surface is not None)
    purpose += " on letters and digits alone" if reading.reduces else f" with the {reading.typos.split} split"
    words = "words" if content.language == "en" else f"{name_of(content.language)} words"
    return (
        f"{size:,} {words} in {clusters:,} clusters, built for {purpose}, "
        f"gamma {content.gamma:g}, {'kept' if content.case == 'keep' else 'lower'} case"
    ) + ("" if content.counts is None else f", with {decoder}")
