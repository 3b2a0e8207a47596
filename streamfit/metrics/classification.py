"""Metrics of predicted labels, all read from one confusion matrix."""

import dataclasses
import math
import operator
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from streamfit.core.reading import Reading
from streamfit.core.running_mean import RunningMean
from streamfit.core.statistic import WEIGHT, Statistic
from streamfit.metrics.classifier_base import OfClassifier, dicts_by_slot
from streamfit.states.kernels import Floats, Ints
from streamfit.states.ranks import sums_from_end
from streamfit.states.sums import sum_by
from streamfit.statistics.confusion import Confusion, ThresholdConfusion, TwoLabels
from streamfit.statistics.indicators import LabelCounts, OutcomesByLabel, OutcomesByRow, RowCounts
from streamfit.statistics.pair_counts import Outcomes, PairCounts, sum_of_others
from streamfit.statistics.top_k import AmongTop

Statistics = Sequence[Statistic[Any, Any]]


class OfLabels(OfClassifier, abstract=True):
    """With `threshold`, y_pred is a score, and `pos_label` is predicted at or above it."""

    threshold: float | None = None

    def check_settings(self) -> None:
        super().check_settings()
        self.require(self.threshold is None or math.isfinite(self.threshold), "threshold", "finite")

    def statistics(self) -> Statistics:
        if self.threshold is None:
            return [Confusion(self.columns)]
        return [ThresholdConfusion(self.columns, self.pos_label, self.threshold)]


@dataclasses.dataclass(frozen=True, eq=False)
class Confusions:
    """A confusion matrix. `cells` lists the filled ones: true place, predicted place and weight."""

    labels: list[Any]
    cells: tuple[Ints, Ints, Floats] = dataclasses.field(repr=False)

    @cached_property
    def counts(self) -> Any:
        """True by predicted: integers, unless some weight is fractional."""
        true, pred, weights = self.cells
        whole = np.all((weights % 1 == 0) & (weights < 2**63))
        counts = np.zeros((len(self.labels),) * 2, np.int64 if whole else np.float64)
        counts[true, pred] = weights
        return counts

    def __eq__(self, other: object) -> bool:
        same_labels = isinstance(other, Confusions) and self.labels == other.labels
        return same_labels and np.array_equal(self.cells, other.cells)  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        counts = self.counts.tolist() if len(self.labels) <= 20 else "..."
        return f"Confusions(labels={self.labels!r:.200}, counts={counts})"


class ConfusionMatrix(OfLabels):
    """Weight of each true label by predicted label: a result with `.labels` and `.counts`.

    >>> ConfusionMatrix().update(["a", "b", "b"], ["a", "a", "b"]).result()
    Confusions(labels=['a', 'b'], counts=[[1, 0], [1, 1]])
    """

    bigger_is_better = None

    def formula(self, pairs: PairCounts) -> list[Confusions]:
        order = np.lexsort((pairs.pred, pairs.true, pairs.slots))
        edges = np.searchsorted(pairs.slots[order], np.arange(1, pairs.size))
        return [self._matrix(pairs, cells) for cells in np.split(order, edges)][: pairs.size]

    def _matrix(self, pairs: PairCounts, cells: Ints) -> Confusions:
        true, pred = (
            [pairs.labels[i] for i in side[cells].tolist()] for side in (pairs.true, pairs.pred)
        )
        labels = sorted({*true, *pred, *(self.labels or ())}, key=lambda v: (type(v) is str, v))
        place = {label: i for i, label in enumerate(labels)}
        rows, columns = (np.array([place[v] for v in side], np.int64) for side in (true, pred))
        return Confusions(labels, (rows, columns, pairs.weights[cells]))


class Accuracy(OfLabels, RunningMean):
    """Share of the rows whose label is predicted right; with `multilabel`, all of their labels."""

    multilabel: bool = False

    def statistics(self) -> Statistics:
        return (
            [OutcomesByRow(self.columns, self.threshold)]
            if self.multilabel
            else super().statistics()
        )

    def formula(self, pairs: PairCounts | RowCounts) -> Floats:
        if isinstance(pairs, RowCounts):
            return pairs.mean(pairs.outcomes.fp + pairs.outcomes.fn == 0)
        return pairs.total(pairs.true == pairs.pred) / pairs.total()

    def row_value(self) -> Callable[[Any, Any], float] | None:
        return operator.eq if self.threshold is None and not self.multilabel else None

    def total_and_weight(self, reading: Reading) -> tuple[float, float] | None:
        pairs = reading[self.statistics()[0]]
        totals = pairs.total(pairs.true == pairs.pred).item(), pairs.total().item()
        # Whole numbers add up to the same bits in any order, so copies agree with this one.
        return totals if np.all(pairs.weights % 1 == 0) else None


class HammingLoss(OfLabels):
    """Share of the labels that are predicted wrong, from a column of 0 and 1 for each.

    >>> HammingLoss().update([[1, 0], [1, 1]], [[1, 1], [1, 1]]).result()
    0.25
    """

    bigger_is_better = False
    multilabel: bool = True

    def statistics(self) -> Statistics:
        return (
            [OutcomesByLabel(self.columns, self.threshold)]
            if self.multilabel
            else super().statistics()
        )

    def formula(self, pairs: PairCounts | LabelCounts) -> Floats:
        if isinstance(pairs, PairCounts):
            return pairs.total(pairs.true != pairs.pred) / pairs.total()
        wrong = pairs.outcomes.fp + pairs.outcomes.fn
        return wrong.sum(axis=1) / (len(pairs.labels) * pairs.total())


class TopKAccuracy(OfClassifier, kind="top_k_accuracy"):
    """Share of the rows whose true class is among the `k` highest scores."""

    k: int = dataclasses.field(default=2, kw_only=False)

    def check_settings(self) -> None:
        super().check_settings()
        self.require(1 <= self.k <= 2**40, "k", "1 or more")

    def statistics(self) -> Statistics:
        return AmongTop(self.columns, self.k), WEIGHT

    def formula(self, hits: Floats, weight: Floats) -> Floats:
        return np.minimum(hits / weight, 1)


class BalancedAccuracy(OfLabels):
    """Mean recall of the classes in y_true. `adjusted` rescales it so that chance scores 0."""

    undefined_when = "only one true label was seen"
    adjusted: bool = False

    def formula(self, pairs: PairCounts) -> Floats:
        slots, _, (tp, _, fn, _) = pairs.by_class
        classes = sum_by(slots, np.sign(tp + fn), pairs.size)
        recalls = sum_by(slots, np.nan_to_num(tp / (tp + fn)), pairs.size)
        if self.adjusted:
            return np.where(classes > 1, (recalls - 1) / (classes - 1), np.nan)
        return recalls / classes


class MatthewsCorrelation(OfLabels):
    """Matthews' correlation of the true with the predicted labels, from -1 to 1."""

    undefined_when = "only one label is true, or only one is predicted"

    def formula(self, pairs: PairCounts) -> Floats:
        (slots, _, outcomes), size = pairs.by_class, pairs.size
        tp, fp, fn, tn = np.array(outcomes) / pairs.total()[slots]
        true, pred = (
            np.sqrt(sum_by(slots, share * sum_of_others(slots, share, size), size))
            for share in (tp + fn, tp + fp)
        )
        correlation = sum_by(slots, tp * tn - fp * fn, size) / (true * pred)
        return np.where(true * pred > 0, correlation.clip(-1, 1), np.nan)


class CohenKappa(OfLabels):
    """Agreement beyond chance. `weights` count a miss by its distance in the sorted labels."""

    undefined_when = "only one label was seen"
    weights: Literal["linear", "quadratic"] | None = None

    def formula(self, pairs: PairCounts) -> Floats:
        pairs = pairs if self.labels is None else pairs.among(self.labels)
        (slots, classes, true, pred), size, total = pairs.entries, pairs.size, pairs.total()
        tp, fp, fn, _ = pairs.by_class.outcomes
        actual, guessed = (tp + fn) / total[slots], (tp + fp) / total[slots]
        rank = classes if self.labels else np.arange(len(slots)) - np.searchsorted(slots, slots)
        distance = abs(rank[true] - rank[pred])
        missed: Any
        if self.weights is None:
            missed, by_chance = distance > 0, actual * sum_of_others(slots, guessed, size)
        elif self.weights == "linear":
            # By chance, a miss crosses each step between neighbours in either direction.
            above = [sums_from_end(slots, each) for each in (actual, guessed)]
            below = [
                np.roll(sums_from_end(slots[::-1].copy(), each[::-1])[::-1], 1)
                for each in (actual, guessed)
            ]
            step = (rank - np.roll(rank, 1)) * (np.diff(slots, prepend=-1) == 0)
            missed, by_chance = distance, step * (above[0] * below[1] + above[1] * below[0])
        else:
            centre = sum_by(slots, guessed * rank, size)[slots]
            missed, by_chance = distance**2, (actual + guessed) * (rank - centre) ** 2
        return 1 - pairs.total(missed) / total / sum_by(slots, by_chance, size)


class ClassRatio(OfLabels, abstract=True):
    """A ratio of one class's outcomes, averaged over the classes as `average` says."""

    undefined_when = "its ratio is 0/0; zero_division= gives that a value"
    average: Literal["binary", "micro", "macro", "weighted", "samples"] | None = "binary"
    zero_division: float | None = None
    multilabel: bool = False

    @abstractmethod
    def ratio(self, of: Outcomes) -> tuple[Floats, Floats]: ...

    def check_settings(self) -> None:
        super().check_settings()
        value = self.zero_division or 0
        self.require(0 <= value <= 1 or math.isnan(value), "zero_division", "from 0 to 1, or NaN")
        if self.multilabel:
            averages = '"micro", "macro", "weighted", "samples" or None with multilabel=True'
            self.require(self.average != "binary", "average", averages)
        else:
            self.require(self.average != "samples", "multilabel", 'True with average="samples"')

    def statistics(self) -> Statistics:
        if self.multilabel:
            outcomes = OutcomesByRow if self.average == "samples" else OutcomesByLabel
            return [outcomes(self.columns, self.threshold)]
        unchecked = self.average == "binary" and self.threshold is None
        return [*super().statistics(), *[TwoLabels(self.columns, self.pos_label)] * unchecked]

    def formula(self, pairs: PairCounts | LabelCounts | RowCounts, _checked: None = None) -> Any:
        if isinstance(pairs, RowCounts):
            top, bottom = self.ratio(pairs.outcomes)
            return pairs.mean(np.where(bottom > 0, top / bottom, self.zero_division or 0.0))
        chosen = [self.pos_label] if self.average == "binary" else self.labels
        slots, classes, outcomes = pairs.by_class if chosen is None else pairs.for_labels(chosen)
        size, averaged = pairs.size, self.average in ("macro", "weighted")
        if self.average == "micro":
            outcomes, slots = (
                Outcomes(*[sum_by(slots, each, size) for each in outcomes]),
                np.arange(size),
            )
        top, bottom = self.ratio(outcomes)
        fallback = (
            (0.0 if averaged else np.nan) if self.zero_division is None else self.zero_division
        )
        values = np.where(
            bottom > 0, top / bottom, np.where(pairs.total()[slots] > 0, fallback, np.nan)
        )
        if self.average is None:
            names = chosen or pairs.labels
            return dicts_by_slot(slots, [names[i] for i in classes.tolist()], values, size)
        if not averaged:
            return values
        shares = 1.0 * ~np.isnan(values)
        if self.average == "weighted":  # with no support at all, scikit-learn takes the plain mean
            support = shares * (outcomes.tp + outcomes.fn)
            shares = np.where(sum_by(slots, support, size)[slots] > 0, support, shares)
        return sum_by(slots, np.nan_to_num(values) * shares, size) / sum_by(slots, shares, size)


class Precision(ClassRatio):
    """Share of the predicted positives that are positive."""

    def ratio(self, of: Outcomes) -> tuple[Floats, Floats]:
        return of.tp, of.tp + of.fp


class Recall(ClassRatio):
    """Share of the positives that are predicted positive."""

    def ratio(self, of: Outcomes) -> tuple[Floats, Floats]:
        return of.tp, of.tp + of.fn


class Specificity(ClassRatio):
    """Share of the negatives that are predicted negative."""

    def ratio(self, of: Outcomes) -> tuple[Floats, Floats]:
        return of.tn, of.tn + of.fp


class NegativePredictiveValue(ClassRatio):
    """Share of the predicted negatives that are negative."""

    def ratio(self, of: Outcomes) -> tuple[Floats, Floats]:
        return of.tn, of.tn + of.fn


def _f_score(of: Outcomes, beta: float) -> tuple[Floats, Floats]:
    return (1 + beta**2) * of.tp, (1 + beta**2) * of.tp + beta**2 * of.fn + of.fp


class F1(ClassRatio):
    """Harmonic mean of precision and recall.

    >>> F1(threshold=0.5).update([1, 1, 0], [0.9, 0.2, 0.6]).result()
    0.5
    """

    def ratio(self, of: Outcomes) -> tuple[Floats, Floats]:
        return _f_score(of, 1)


class FBeta(ClassRatio, kind="fbeta"):
    """F-score that counts recall `beta` times as much as precision."""

    beta: float = dataclasses.field(default=1.0, kw_only=False)

    def check_settings(self) -> None:
        super().check_settings()
        self.require(0 <= self.beta <= 1e50, "beta", "0 or more, and finite")

    def ratio(self, of: Outcomes) -> tuple[Floats, Floats]:
        return _f_score(of, self.beta)


class Jaccard(ClassRatio):
    """Intersection over union of the positives and the predicted positives."""

    def ratio(self, of: Outcomes) -> tuple[Floats, Floats]:
        return of.tp, of.tp + of.fp + of.fn
