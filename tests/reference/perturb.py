"""The ascent's step and TAVAT's update, one example at a time, in double precision."""

import numpy as np


def _moves(gradient):
    return np.isfinite(gradient).all() and gradient.any()


def step(delta, gradient, mask, step_size, radius, norm):
    delta = delta.astype(np.float64)
    for example, real in enumerate(mask):
        slope = gradient[example, real].astype(np.float64)
        if not _moves(slope):
            continue
        if norm == "linf":
            moved = np.clip(delta[example, real] + step_size * np.sign(slope), -radius, radius)
        else:
            moved = delta[example, real] + step_size * slope / np.linalg.norm(slope)
            if np.linalg.norm(moved) > radius:
                moved *= radius / np.linalg.norm(moved)
        delta[example, real] = moved
    return delta


def token_step(delta, tokens, gradient, mask, step_size, radius):
    delta, tokens = delta.astype(np.float64), tokens.astype(np.float64)
    for example, real in enumerate(mask):
        slope = gradient[example].astype(np.float64)
        if not _moves(slope[real]):
            continue
        delta[example, real] += step_size * slope[real] / np.linalg.norm(slope[real])
        for token in np.flatnonzero(real):
            if slope[token].any():
                tokens[example, token] += step_size * slope[token] / np.linalg.norm(slope[token])
        norms = np.linalg.norm(tokens[example], axis=1, keepdims=True)
        if norms.max() > 0:
            tokens[example] *= norms / norms.max()
        total = np.linalg.norm(delta[example] + tokens[example])
        if total > radius:
            delta[example] *= radius / total
            tokens[example] *= radius / total
    return delta, tokens
