"""What a score can do at its best threshold, or at one that a constraint picks."""

import dataclasses
from typing import Literal

import numpy as np

from streamfit.metrics.ranking_base import OfRanking, Rising
from streamfit.states.kernels import Floats, Ints
from streamfit.states.ranks import TIE, Distribution, Points


def _largest(slots: Ints, values: Floats, size: int) -> Floats:
    """By slot, and NaN for one with no values. The slots are sorted."""
    largest, starts = np.full(size, np.nan), np.flatnonzero(np.diff(slots, prepend=-1))
    largest[slots[starts]] = np.fmax.reduceat(values, starts)
    return largest


class KolmogorovSmirnov(Rising):
    """Largest gap between the true-positive and the false-positive rate, in either direction.

    >>> KolmogorovSmirnov().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    0.5
    """

    def score(self, positives: Points, negatives: Points) -> Floats:
        """The gap in one direction."""
        places = positives.slots, positives.values
        gaps = positives.share_from(*places) - negatives.share_from(*places)
        return _largest(positives.slots, gaps, positives.size)

    def estimate(self, positives: Distribution, negatives: Distribution) -> Floats:
        one_way = super().estimate
        return np.maximum(one_way(positives, negatives), one_way(negatives, positives))

    def extremes(self, positives: Distribution, negatives: Distribution) -> tuple[Floats, Floats]:
        one_way = super().extremes
        low, high = np.maximum(one_way(positives, negatives), one_way(negatives, positives))
        return low, high


class RecallAtFPR(Rising):
    """Highest recall of any threshold whose false-positive rate is at most `fpr`."""

    fpr: float = dataclasses.field(default=0.01, kw_only=False)

    def check_settings(self) -> None:
        super().check_settings()
        self.require(0 <= self.fpr <= 1, "fpr", "from 0 to 1")

    def score(self, positives: Points, negatives: Points) -> Floats:
        rates = negatives.share_from(positives.slots, positives.values)
        return positives.mean((rates <= self.fpr * (1 + TIE)).astype(np.float64))


class BestThreshold(OfRanking):
    """The `threshold=` that gives the highest F1, or Youden's J; of several, the highest.

    >>> BestThreshold().update([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).result()
    0.35
    """

    bigger_is_better, is_share = None, False
    maximize: Literal["f1", "youden"] = dataclasses.field(default="f1", kw_only=False)
    average: Literal["binary", "micro"] | None = "binary"

    def _merit(
        self, positives: Points, negatives: Points, slots: Ints, low: Floats, high: Floats
    ) -> Floats:
        """With the positives from `low` up and the negatives from `high` up predicted positive."""
        recall, fpr = positives.share_from(slots, low), negatives.share_from(slots, high)
        if self.maximize == "youden":
            return recall - fpr
        return 2 * recall / (1 + recall + fpr * (negatives.totals / positives.totals)[slots])

    def _merits(self, positives: Points, negatives: Points) -> tuple[Floats, Floats]:
        """Of each positive's score as the threshold, and by slot what ties with the best."""
        slots, scores = positives.slots, positives.values
        merits = self._merit(positives, negatives, slots, scores, scores)
        return merits, _largest(slots, merits, positives.size) - TIE

    def estimate(self, positives: Distribution, negatives: Distribution) -> Floats:
        points = positives.likely
        merits, best = self._merits(points, negatives.likely)
        kept = merits >= best[points.slots]
        return _largest(points.slots[kept], points.values[kept], points.size)

    def extremes(self, positives: Distribution, negatives: Distribution) -> tuple[Floats, Floats]:
        """The range of the bins that, at their best, could reach what is surely reached."""
        if positives.exact and negatives.exact:
            return (threshold := self.estimate(positives, negatives)), threshold
        slots, low, high, size = positives.slots, positives.low, positives.high, positives.size
        _, sure = self._merits(positives.lowest, negatives.highest)
        at_best = self._merit(positives.highest, negatives.lowest, slots, low, high)
        kept = at_best >= sure[slots] - TIE
        return -_largest(slots[kept], -low[kept], size), _largest(slots[kept], high[kept], size)
