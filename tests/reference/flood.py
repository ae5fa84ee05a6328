"""The flooded cross-entropy, by its definition."""

import numpy as np


def flooded_cross_entropy(logits, labels, level):
    """Returns the flooded loss, the raw loss, and the flooded loss's gradient."""
    logits = logits.astype(np.float64)
    counted = [row for row, label in enumerate(labels) if label != -100]
    loss, gradient = 0.0, np.zeros_like(logits)
    for row in counted:
        probabilities = np.exp(logits[row]) / np.exp(logits[row]).sum()
        loss -= np.log(probabilities[labels[row]]) / len(counted)
        probabilities[labels[row]] -= 1
        gradient[row] = probabilities / len(counted)
    return abs(loss - level) + level, loss, gradient if loss >= level else -gradient
