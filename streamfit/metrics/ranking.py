"""Metrics of how scores rank the rows, all read from one score histogram."""

import dataclasses
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from streamfit.core.metric import paired
from streamfit.core.statistic import Reading, Statistic
from streamfit.metrics.classifier_base import OfClassifier
from streamfit.metrics.sketched import Sketched
from streamfit.states.kernels import Floats
from streamfit.states.ranks import Distribution, Points
from streamfit.statistics.scores import Columns, Ranking, ScoreHistogram


class OfRanking(OfClassifier, Sketched, abstract=True):
    """A score of each class against the rest. "auto" is binary for two classes, and else macro."""

    undefined_when = "it needs positive and negative rows of every class"
    average: Literal["auto", "binary", "micro", "macro", "weighted"] | None = "auto"

    @abstractmethod
    def estimate(self, positives: Distribution, negatives: Distribution) -> Floats: ...

    @abstractmethod
    def extremes(self, positives: Distribution, negatives: Distribution) -> tuple[Floats, Floats]:
        """The lowest and highest that any scores within the bins' ranges could give."""

    def statistics(self) -> Sequence[Statistic[Any, Any]]:
        columns: Columns = self.average if self.average in ("auto", "binary") else "each"
        return [ScoreHistogram(self.columns, self.pos_label, columns, self.max_bins)]

    def _ranking(self, reading: Reading) -> Ranking:
        ranking = reading[self.statistics()[0]]
        return ranking.pooled if self.average == "micro" else ranking

    def results_by_slot(self, reading: Reading) -> Any:
        ranking = self._ranking(reading)
        return self._averaged(self.estimate(ranking.positives, ranking.negatives), ranking)

    def bounds_by_slot(self, reading: Reading) -> list[Any]:
        ranking = self._ranking(reading)
        ends = self.extremes(ranking.positives, ranking.negatives)
        return paired(*[self._averaged(end, ranking) for end in ends])

    def _averaged(self, values: Floats, ranking: Ranking) -> Any:
        shape = ranking.size, len(ranking.labels)
        support, others = (
            ranking.positives.totals.reshape(shape),
            ranking.negatives.totals.reshape(shape),
        )
        values = np.where((support > 0) & (others > 0), values.reshape(shape).clip(0, 1), np.nan)
        if self.average is None:
            return [dict(zip(ranking.labels, row, strict=True)) for row in values.tolist()]
        if self.average == "weighted":
            return np.where(support > 0, values * support, 0).sum(axis=1) / support.sum(axis=1)
        return values.mean(axis=1)


def _area(positives: Points, negatives: Points) -> Floats:
    places = positives.slots, positives.values
    above, not_below = (negatives.weight_above(*places, or_equal=tied) for tied in (False, True))
    return 1 - positives.mean((above + not_below) / 2 / negatives.totals[positives.slots])


class _OfArea(OfRanking, abstract=True):
    def estimate(self, positives: Distribution, negatives: Distribution) -> Floats:
        return _area(positives.likely, negatives.likely)

    def extremes(self, positives: Distribution, negatives: Distribution) -> tuple[Floats, Floats]:
        return _area(positives.lowest, negatives.highest), _area(
            positives.highest, negatives.lowest
        )


class AUC(_OfArea):
    """Area under the ROC curve: the chance that a positive outranks a negative. Ties count half.

    >>> AUC().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    0.75
    """


def _precision(hits: Floats, false_alarms: Floats) -> Floats:
    return np.where(false_alarms > 0, hits / (hits + false_alarms), 1.0)


class AveragePrecision(OfRanking):
    """Mean, over the positives, of the precision among the rows that score at least as high."""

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


@dataclasses.dataclass(frozen=True, eq=False)
class ROC:
    """Rates when predicting positive at or above each threshold, from the highest down."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats

    def __eq__(self, other: object) -> bool:
        mine = dataclasses.astuple(self)
        return isinstance(other, ROC) and np.array_equal(mine, dataclasses.astuple(other), True)


class ROCCurve(_OfArea):
    """The ROC curve: a result with `.fpr`, `.tpr` and `.thresholds`. Its bounds are its area's."""

    bigger_is_better = None

    def results_by_slot(self, reading: Reading) -> list[Any]:
        ranking = self._ranking(reading)
        width, support = len(ranking.labels), ranking.positives.totals
        return [
            self._combined(
                {label: _curve(ranking, first + i) for i, label in enumerate(ranking.labels)},
                support[first : first + width],
            )
            for first in range(0, ranking.size * width, width)
        ]

    def _combined(self, by_label: dict[Any, ROC], support: Floats) -> ROC | dict[Any, ROC]:
        curves = list(by_label.values())
        if self.average is None or len(curves) == 1:
            return by_label if self.average is None else curves[0]
        # The mean true-positive rate just before and just after each false-positive rate.
        shares = support if self.average == "weighted" else np.ones(len(curves))
        fpr = np.unique(np.concatenate([curve.fpr for curve in curves]))
        tpr = np.zeros((len(fpr), 2))
        for curve, share in zip(curves, shares / shares.sum(), strict=True):
            if share:
                tpr[:, 0] += share * np.interp(-fpr, -curve.fpr[::-1], curve.tpr[::-1])
                tpr[:, 1] += share * np.interp(fpr, curve.fpr, curve.tpr)
        return ROC(fpr.repeat(2), tpr.ravel(), np.full(tpr.size, np.nan))


def _curve(ranking: Ranking, slot: int) -> ROC:
    sides = ranking.negatives, ranking.positives
    lows = [side.lowest.values[slice(*side.lowest.edges[slot : slot + 2])] for side in sides]
    thresholds = np.append(np.unique(np.concatenate(lows)), np.inf)
    slots = np.full(len(thresholds), slot)
    fpr, tpr = (
        side.likely.weight_above(slots, thresholds, or_equal=True)[::-1] / side.likely.totals[slot]
        for side in sides
    )
    return ROC(fpr, tpr, thresholds[::-1].copy())
