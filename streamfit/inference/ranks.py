"""The sampling errors of rankings and quantiles, which a digest tells without any replicate."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamfit.inference.estimates import most_freedom
from streamfit.inference.sample import Sample
from streamfit.inference.student import critical
from streamfit.states.kernels import Floats, Ints, Table
from streamfit.states.ranks import Distribution, Points
from streamfit.states.sums import sum_by
from streamfit.statistics.outputs import Distributions
from streamfit.statistics.scores import Ranking


class Errors(NamedTuple):
    variance: Floats
    freedom: Floats
    deviations: Table


# By slot and score, how far a row would move a metric if it had all the weight of its side.
Influence = Callable[[Ints, Floats], Floats]
Influences = Callable[[Points, Points], tuple[Influence, Influence]]


def on_area(positives: Points, negatives: Points) -> tuple[Influence, Influence]:
    """DeLong's placement values."""

    def outranked(others: Points, slots: Ints, scores: Floats) -> Floats:
        above = [others.weight_above(slots, scores, or_equal=tied) for tied in (False, True)]
        return (above[0] + above[1]) / 2 / others.totals[slots]

    area = negatives.mean(outranked(positives, negatives.slots, negatives.values))
    return (
        lambda slots, scores: 1 - outranked(negatives, slots, scores) - area[slots],
        lambda slots, scores: outranked(positives, slots, scores) - area[slots],
    )


def on_precision(positives: Points, negatives: Points) -> tuple[Influence, Influence]:
    """A row moves the precision at every positive that scores no higher."""

    def at(slots: Ints, scores: Floats) -> tuple[Floats, Floats]:
        hits, others = (
            s.weight_above(slots, scores, or_equal=True) for s in (positives, negatives)
        )
        return np.where(others > 0, hits / (hits + others), 1.0), hits + others

    places = positives.slots, positives.values
    precision, above = at(*places)
    average = positives.mean(precision)
    gains, losses = (
        Points(*places, positives.weights * each / above, positives.size)
        for each in (1 - precision, precision)
    )

    def up_to(moves: Points, slots: Ints, scores: Floats) -> Floats:
        return moves.totals[slots] - moves.weight_above(slots, scores, or_equal=False)

    odds = negatives.totals / positives.totals
    return (
        lambda slots, scores: at(slots, scores)[0] - average[slots] + up_to(gains, slots, scores),
        lambda slots, scores: -odds[slots] * up_to(losses, slots, scores),
    )


def _left_out(sums: Table, weights: Table, totals: Floats) -> Table:
    """A mean of centred values without each bucket, given each bucket's sum and weight."""
    rest = totals[:, None] - weights
    return np.where(rest > 1e-9 * totals[:, None], -sums / rest, np.nan)


def ranking_errors(
    influences: Influences, whole: Ranking, parts: Ranking, sample: Sample, rows: Floats
) -> Errors:
    """Influences are squared row by row; those of weighted or dependent rows, bucket by bucket."""
    sides = whole.positives.likely, whole.negatives.likely
    simple, unbucketed = np.zeros(whole.size), np.zeros(whole.size)
    replicates = np.zeros_like(sample.weights)
    in_buckets = parts.positives.likely, parts.negatives.likely
    for own, part, influence in zip(sides, in_buckets, influences(*sides), strict=True):
        spread = own.mean(influence(own.slots, own.values) ** 2)
        simple += np.where(own.totals > 1, spread / (own.totals - 1), np.inf)
        slots = sample.outer[part.slots]
        moves = influence(slots, part.values)
        sums, weights = (sample.table(part.weights * each, part.slots) for each in (moves, 1))
        replicates += _left_out(sums, weights, own.totals)
        bucketed = sum_by(slots, part.weights * moves**2, whole.size) / own.totals
        unbucketed += np.maximum(spread - bucketed, 0) / own.totals
    deviations = sample.deviations(replicates, np.arange(whole.size))
    # Simple rows that came beside weighted ones are in no bucket.
    outside = sample.rows.sum(axis=1) < rows
    variance = (deviations**2).sum(axis=1) + np.where(outside, unbucketed, 0)
    fewest = np.minimum(*[side.totals for side in sides])
    return Errors(
        np.where(sample.simple, simple, variance),
        np.where(sample.simple, fewest - 1, most_freedom(sample.buckets)),
        deviations,
    )


class QuantileErrors(NamedTuple):
    """Each has a row for each output of each slot."""

    low: Floats
    high: Floats
    error: Floats
    freedom: Floats
    deviations: Table
    unseen: Floats  # a standard error


def _below(bins: Distribution, values: Floats) -> Floats:
    """The share of each bin that is below a value."""
    inside = np.clip((values - bins.low) / (bins.high - bins.low), 0, 1)
    return np.where(bins.low < bins.high, inside, (1 + np.sign(values - bins.low)) / 2)


def _at(points: Points, shares: Floats) -> Floats:
    """Quantiles, which are infinite beyond the data."""
    values = points.quantile(np.clip(np.nan_to_num(shares), 0, 1))
    return np.where((shares > 0) & (shares < 1), values, np.where(shares >= 1, np.inf, -np.inf))


def quantile_errors(
    whole: Distributions,
    parts: Distributions,
    share: float,
    sample: Sample,
    everything: Sample,
    level: float,
) -> QuantileErrors:
    """Woodruff's: an interval for the share below the quantile, read back off the distribution.

    `sample` may lack simple rows, which `everything` counts.
    """
    errors, bins, (size, width) = whole.of_outputs, parts.of_outputs, whole.shape
    slots = np.arange(size).repeat(width)
    part, column = np.divmod(bins.slots, width)
    outputs = sample.outer[part] * width + column
    below = _below(bins, errors.likely.quantile(share)[outputs])
    weights, sums, blurred = (
        sample.table(bins.weights * each, bins.slots, width)
        for each in (1, below, below * (1 - below))
    )
    sums -= weights * (sums.sum(axis=1) / errors.totals)[:, None]
    deviations = sample.deviations(_left_out(sums, weights, errors.totals), slots)
    rows, simple = everything.rows.sum(axis=1)[slots], everything.simple[slots]
    by_bucket = ~simple & (sample.rows.sum(axis=1)[slots] == rows)
    variance = np.where(
        by_bucket,
        np.maximum((deviations**2).sum(axis=1), share * (1 - share) / rows),
        share * (1 - share) / everything.draws[slots],
    )
    freedom = np.where(simple, rows - 1, most_freedom(everything.buckets[slots]))

    def reach(level: float) -> Floats:
        return np.array([critical(level, each) for each in freedom.tolist()]) * np.sqrt(variance)

    half, usual = reach(level), reach(0.95)
    low, high = _at(errors.lowest, share - half), _at(errors.highest, share + half)
    slope = (_at(errors.likely, share + usual) - _at(errors.likely, share - usual)) / (2 * usual)
    slope = np.where(np.isnan(slope), math.inf, slope)
    unseen = np.sqrt(blurred.sum(axis=1) / errors.totals / rows)
    spacings = 2 * usual * everything.draws[slots]
    return QuantileErrors(
        low, high, slope * np.sqrt(variance), spacings, slope[:, None] * deviations, slope * unseen
    )
