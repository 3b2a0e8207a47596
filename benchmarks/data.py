"""Seeded inputs for the benchmarks."""

import numpy as np


def regression_pairs(rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.lognormal(3, 0.5, rows)
    return y, y * rng.lognormal(0, 0.2, rows)


def class_labels(rows, classes, seed=0):
    """True labels, and predictions that copy four in five of them."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, classes, rows)
    return y, np.where(rng.random(rows) < 0.8, y, rng.integers(0, classes, rows))


def logistic(z):
    return 1 / (1 + np.exp(-z))


def binary_logits(rows, seed=0, positives=0.1):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < positives).astype(np.int64)
    return y, rng.normal(size=rows) + 1.2 * y


def binary_scores(rows, seed=0):
    y, z = binary_logits(rows, seed)
    return y, logistic(z - 2)
