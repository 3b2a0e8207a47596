"""The sketches' error at full size: the worst over score shapes and ways of splitting the rows."""

import functools

import numpy as np
import polars as pl
import rapidstats.metrics

import streamfit as sf
from benchmarks.data import binary_logits, logistic
from benchmarks.harness import Limit, main

ROWS = 10_000_000
PARTIALS = 1_000

SHAPES = {
    "ordinary": lambda z: logistic(z - 2),
    "click rates": lambda z: logistic(z - 12),
    "saturated": lambda z: logistic(8 * z + 15),
    "both tails": lambda z: logistic(15 * z),
    "narrow": lambda z: 0.5 + 1e-7 * z,
    "logits": lambda z: 5 * z,
    "offset": lambda z: 1e9 + z,
    "two scales": lambda z: np.where(np.arange(len(z)) % 2, logistic(z), 0.5 + 1e-7 * z),
}


def _splits(metric, *columns):
    """The same rows as one batch, as a chain of merges and as a tree of them."""
    yield metric.fresh().update(*columns)
    pieces = zip(*[np.array_split(column, PARTIALS) for column in columns], strict=True)
    partials = [metric.fresh().update(*piece) for piece in pieces]
    yield functools.reduce(sf.Accumulator.merge, partials, metric.fresh())
    while len(partials) > 1:
        pairs = [partials[i : i + 2] for i in range(0, len(partials), 2)]
        partials = [functools.reduce(sf.Accumulator.merge, pair) for pair in pairs]
    yield partials[0]


def _ranking_errors(y, scores):
    frame = (
        pl.DataFrame({"y": y, "s": scores})
        .group_by("s")
        .agg(pl.sum("y"), pl.len())
        .sort("s", descending=True)
    )
    hits, rows = frame["y"].to_numpy(), frame["len"].to_numpy()
    exact = {
        "auc": rapidstats.metrics.roc_auc(y, scores),
        "average_precision": np.sum(hits * (hits.cumsum() / rows.cumsum())) / hits.sum(),
    }
    for suite in _splits(sf.MetricSet([sf.AUC(), sf.AveragePrecision()]), y, scores):
        yield "state", suite.nbytes / 1e6
        for name, result in suite.result().items():
            low, high = suite.bounds()[name]
            assert (
                low - 1e-12 <= min(result, exact[name]) <= max(result, exact[name]) <= high + 1e-12
            )
            yield f"{name} error", abs(result - exact[name])
            yield f"{name} bounds' width", high - low


def _median_errors(scores):
    errors = np.abs(scores)
    for median in _splits(sf.MedAE(), scores, np.zeros(len(scores))):
        (low, high), result = median.bounds(), median.result()
        assert low <= np.median(errors) <= high
        yield (
            "median's rank error",
            max(np.mean(errors < result) - 0.5, 0.5 - np.mean(errors <= result), 0),
        )


def _worst(order, positives=0.1, shapes=SHAPES):
    y, z = binary_logits(ROWS, seed=1, positives=positives)
    z += np.linspace(-3, 3, ROWS) if order == "drifting" else 0
    worst = {}
    for shape in shapes:
        scores = SHAPES[shape](z)
        rows = np.argsort(scores) if order == "sorted" else slice(None)
        for figure, value in (
            *_ranking_errors(y[rows], scores[rows]),
            *_median_errors(scores[rows]),
        ):
            worst[figure] = max(worst.get(figure, (0, "")), (value, shape))
    limits = {
        "auc error": 5e-5 if order == "drifting" else 1e-5,
        "auc bounds' width": 1e-3,
        "average_precision error": 1e-4,
        "average_precision bounds' width": 1e-3,
        "median's rank error": 1e-4,
        "state": 2,
    }
    for figure, limit in limits.items():
        value, shape = worst[figure]
        work = f"{figure}, {order}, {positives:.3%} positive (worst: {shape})"
        yield Limit(work, lambda value=value: value, limit, "MB" if figure == "state" else "")


def shuffled():
    yield from _worst("shuffled")


def in_order():
    yield from _worst("sorted")


def drifting():
    yield from _worst("drifting")


def rare_positives():
    for order in ("shuffled", "sorted", "drifting"):
        yield from _worst(order, 1.2e-5, ["ordinary", "saturated"])


if __name__ == "__main__":
    main(shuffled, in_order, drifting, rare_positives)
