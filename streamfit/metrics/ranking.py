"""Metrics of how scores rank the rows, all read from one score histogram."""

import dataclasses

import numpy as np

from streamfit.metrics.curve import Curve
from streamfit.metrics.ranking_base import OfRanking, OfThresholds, Rising
from streamfit.states.kernels import Floats
from streamfit.states.ranks import Distribution, Points


def _area(positives: Points, negatives: Points) -> Floats:
    places = positives.slots, positives.values
    above, not_below = (negatives.weight_above(*places, or_equal=tied) for tied in (False, True))
    return 1 - positives.mean((above + not_below) / 2 / negatives.totals[positives.slots])


class _OfArea(Rising, abstract=True):
    def score(self, positives: Points, negatives: Points) -> Floats:
        return _area(positives, negatives)


class AUC(_OfArea):
    """Area under the ROC curve: the chance that a positive outranks a negative. Ties count half.

    >>> AUC().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    0.75
    """


def _precision(hits: Floats, false_alarms: Floats) -> Floats:
    return np.where(false_alarms > 0, hits / (hits + false_alarms), 1.0)


class _OfPrecision(OfRanking, abstract=True):
    def estimate(self, positives: Distribution, negatives: Distribution) -> Floats:
        points = positives.likely
        sides = (side.likely for side in (positives, negatives))
        above = (side.weight_above(points.slots, points.values, or_equal=True) for side in sides)
        return points.mean(_precision(*above))

    def extremes(self, positives: Distribution, negatives: Distribution) -> tuple[Floats, Floats]:
        slots = positives.slots
        surely, perhaps = (
            [
                side.points(place).weight_above(slots, edge, or_equal=True)
                for side in (positives, negatives)
            ]
            for place, edge in (("lowest", positives.high), ("highest", positives.low))
        )
        low, high = _precision(surely[0], perhaps[1]), _precision(perhaps[0], surely[1])
        return positives.mean(low), positives.mean(high)


class AveragePrecision(_OfPrecision):
    """Mean, over the positives, of the precision among the rows that score at least as high."""


@dataclasses.dataclass(frozen=True, eq=False)
class ROC(Curve):
    """Rates when predicting positive at or above each threshold, from the highest down."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats


class ROCCurve(OfThresholds, _OfArea):
    """The ROC curve: a result with `.fpr`, `.tpr` and `.thresholds`. Its bounds are its area's."""

    def curve(self, thresholds: Floats, hits: Floats, false_alarms: Floats) -> ROC:
        fpr, tpr = (weights[::-1] / weights[0] for weights in (false_alarms, hits))
        return ROC(fpr, tpr, thresholds[::-1].copy())

    def mean_curve(self, curves: list[ROC], shares: Floats) -> ROC:
        """The mean true-positive rate just before and just after each false-positive rate."""
        fpr = np.unique(np.concatenate([curve.fpr for curve in curves]))
        tpr = np.zeros((len(fpr), 2))
        for curve, share in zip(curves, shares, strict=True):
            if share:
                tpr[:, 0] += share * np.interp(-fpr, -curve.fpr[::-1], curve.tpr[::-1])
                tpr[:, 1] += share * np.interp(fpr, curve.fpr, curve.tpr)
        return ROC(fpr.repeat(2), tpr.ravel(), np.full(tpr.size, np.nan))


@dataclasses.dataclass(frozen=True, eq=False)
class PrecisionRecall(Curve):
    """At each threshold, from the lowest up, and then precision 1 at recall 0, which has none."""

    precision: Floats
    recall: Floats
    thresholds: Floats


class PrecisionRecallCurve(OfThresholds, _OfPrecision):
    """A result with `.precision`, `.recall` and `.thresholds`. Its bounds are average precision's.

    >>> PrecisionRecallCurve().update([0, 1, 1], [0.5, 0.2, 0.8]).result().recall.tolist()
    [1.0, 0.5, 0.5, 0.0]
    """

    def curve(self, thresholds: Floats, hits: Floats, false_alarms: Floats) -> PrecisionRecall:
        precision = np.append((hits / (hits + false_alarms))[:-1], 1.0)
        return PrecisionRecall(precision, hits / hits[0], thresholds[:-1])

    def mean_curve(self, curves: list[PrecisionRecall], shares: Floats) -> PrecisionRecall:
        """The mean of the precisions with which the classes first reach each recall."""
        recall = np.unique(np.concatenate([curve.recall for curve in curves]))[::-1]
        recall = recall[~np.isnan(recall)] if len(recall) > 1 else recall
        precision = np.zeros(len(recall))
        for curve, share in zip(curves, shares, strict=True):
            if share:
                reached = np.searchsorted(-curve.recall, -recall, "right") - 1
                precision += share * np.where(reached < 0, np.nan, curve.precision[reached])
        return PrecisionRecall(precision, recall, np.full(len(recall) - 1, np.nan))
