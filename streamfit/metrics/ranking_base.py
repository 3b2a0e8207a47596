"""What the metrics of a score histogram share: averages over classes, bounds and curves."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from streamfit.core.metric import paired
from streamfit.core.reading import Reading
from streamfit.core.statistic import Statistic
from streamfit.metrics.classifier_base import OfClassifier
from streamfit.metrics.curve import Curve
from streamfit.metrics.sketched import Sketched, in_pieces
from streamfit.states.kernels import Floats
from streamfit.states.ranks import Distribution, Points
from streamfit.statistics.scores import Columns, Ranking, ScoreHistogram


class OfRanking(OfClassifier, Sketched, abstract=True):
    """A score of each class against the rest. "auto" is binary for two classes, and else macro."""

    undefined_when = "it needs positive and negative rows of every class"
    is_share: ClassVar[bool] = True  # so rounding must not take it outside 0 to 1
    average: Literal["auto", "binary", "micro", "macro", "weighted"] | None = "auto"
    multilabel: bool = False

    def check_settings(self) -> None:
        super().check_settings()
        fits = not self.multilabel or self.average != "binary"
        self.require(fits, "average", "one over the labels with multilabel=True")

    @abstractmethod
    def estimate(self, positives: Distribution, negatives: Distribution) -> Floats: ...

    @abstractmethod
    def extremes(self, positives: Distribution, negatives: Distribution) -> tuple[Floats, Floats]:
        """The lowest and highest that any scores within the bins' ranges could give."""

    def statistics(self) -> Sequence[Statistic[Any, Any]]:
        columns: Columns = self.average if self.average in ("auto", "binary") else "each"
        columns = "multilabel" if self.multilabel else columns
        return [ScoreHistogram(self.columns, self.pos_label, columns, self.max_bins)]

    def _ranking(self, reading: Reading) -> Ranking:
        ranking = reading[self.statistics()[0]]
        return ranking.pooled if self.average == "micro" else ranking

    @in_pieces
    def results_by_slot(self, reading: Reading) -> Any:
        ranking = self._ranking(reading)
        return self._averaged(self.estimate(ranking.positives, ranking.negatives), ranking)

    @in_pieces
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
        values = values.reshape(shape)
        values = values.clip(0, 1) if self.is_share else values
        values = np.where((support > 0) & (others > 0), values, np.nan)
        if self.average is None:
            return [dict(zip(ranking.labels, row, strict=True)) for row in values.tolist()]
        if self.average == "weighted":
            return np.where(support > 0, values * support, 0).sum(axis=1) / support.sum(axis=1)
        return values.mean(axis=1)


class Rising(OfRanking, abstract=True):
    """A score that never falls when a positive's score rises or a negative's falls."""

    @abstractmethod
    def score(self, positives: Points, negatives: Points) -> Floats: ...

    def estimate(self, positives: Distribution, negatives: Distribution) -> Floats:
        return self.score(positives.likely, negatives.likely)

    def extremes(self, positives: Distribution, negatives: Distribution) -> tuple[Floats, Floats]:
        low = self.score(positives.lowest, negatives.highest)
        return low, self.score(positives.highest, negatives.lowest)


class OfThresholds(OfRanking, abstract=True):
    bigger_is_better = None

    @abstractmethod
    def curve(self, thresholds: Floats, hits: Floats, false_alarms: Floats) -> Any:
        """From the weights at or above rising thresholds, the last of which is infinite."""

    @abstractmethod
    def mean_curve(self, curves: list[Any], shares: Floats) -> Curve: ...

    def results_by_slot(self, reading: Reading) -> list[Any]:
        ranking = self._ranking(reading)
        width = len(ranking.labels)
        return [self._combined(ranking, first) for first in range(0, ranking.size * width, width)]

    def _combined(self, ranking: Ranking, first: int) -> Any:
        slots = range(first, first + len(ranking.labels))
        curves = [self.curve(*_weights_by_threshold(ranking, slot)) for slot in slots]
        if self.average is None:
            return dict(zip(ranking.labels, curves, strict=True))
        if len(curves) == 1:
            return curves[0]
        weighted = self.average == "weighted"
        shares = ranking.positives.totals[slots] if weighted else np.ones(len(curves))
        return self.mean_curve(curves, shares / shares.sum())


def _weights_by_threshold(ranking: Ranking, slot: int) -> tuple[Floats, Floats, Floats]:
    sides = ranking.positives, ranking.negatives
    lows = [side.lowest.values[slice(*side.lowest.edges[slot : slot + 2])] for side in sides]
    thresholds = np.append(np.unique(np.concatenate(lows)), np.inf)
    slots = np.full(len(thresholds), slot)
    hits, alarms = (side.likely.weight_above(slots, thresholds, or_equal=True) for side in sides)
    return thresholds, hits, alarms
