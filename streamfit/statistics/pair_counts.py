"""Reading sparse confusion matrices, for all slots at once."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from streamfit.states.kernels import NO_FLOATS, NO_INTS, Floats, Ints
from streamfit.states.keyed import Keyed
from streamfit.states.sums import Sums, sum_by


def sum_of_others(slots: Ints, values: Floats, size: int) -> Floats:
    """Each value's slot total without it. A value that dominates is never subtracted."""
    totals = sum_by(slots, values, size)[slots]
    dominant = values > 0.75 * totals
    return np.where(dominant, sum_by(slots, values * ~dominant, size)[slots], totals - values)


class Outcomes(NamedTuple):
    """The weights of one class against the rest."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats


class ByClass(NamedTuple):
    """An entry for each class of each slot, sorted by slot and label."""

    slots: Ints
    classes: Ints
    outcomes: Outcomes


class PairCounts:
    """The cells that have weight. `true` and `pred` are places in the sorted `labels`."""

    def __init__(
        self, size: int, labels: list[Any], slots: Ints, true: Ints, pred: Ints, weights: Floats
    ) -> None:
        self.size, self.labels = size, labels
        self.slots, self.true, self.pred, self.weights = slots, true, pred, weights

    @classmethod
    def of(cls, cells: Keyed[Sums], size: int, negative: Any) -> "PairCounts":
        """`negative` names the label that `cells` holds as null."""
        slots, columns = cells.keys.decode()
        if not columns:
            return cls(size, [], NO_INTS, NO_INTS, NO_INTS, NO_FLOATS)
        sides = [columns["y_true"], columns["y_pred"]]
        names = [[negative if v is None else v for v in side.distinct()] for side in sides]
        labels = sorted({*names[0], *names[1]}, key=lambda label: (type(label).__name__, label))
        true, pred = (_places(n, labels)[side.codes] for n, side in zip(names, sides, strict=True))
        weights = cells.inner.totals(len(slots))
        kept = weights > 0
        return cls(size, labels, slots[kept], true[kept], pred[kept], weights[kept])

    def total(self, amounts: Any = 1.0) -> Floats:
        """By slot, the sum of each cell's weight times its amount."""
        return sum_by(self.slots, self.weights * amounts, self.size)

    def among(self, labels: Sequence[Any]) -> "PairCounts":
        """Only the cells within `labels`, numbered in their order."""
        place = _places(self.labels, labels)
        true, pred = place[self.true], place[self.pred]
        kept = (true >= 0) & (pred >= 0)
        cells = self.slots[kept], true[kept], pred[kept], self.weights[kept]
        return PairCounts(self.size, list(labels), *cells)

    @cached_property
    def entries(self) -> tuple[Ints, Ints, Ints, Ints]:
        """The slot and class of each entry of `by_class`, and each cell's two entries."""
        width = max(len(self.labels), 1)
        both = np.concatenate((self.slots * width + self.true, self.slots * width + self.pred))
        if self.size * width <= len(both):  # marking the entries is then quicker than sorting
            met = np.zeros(self.size * width, bool)
            met[both] = True
            entries, inverse = np.flatnonzero(met), (met.cumsum() - 1)[both]
        else:
            entries, inverse = np.unique(both, return_inverse=True)
        return *np.divmod(entries, width), inverse[: len(self.true)], inverse[len(self.true) :]

    @cached_property
    def by_class(self) -> ByClass:
        """The classes that each slot has met."""
        slots, classes, true, pred = self.entries
        right = self.weights * (true == pred)
        wrong = self.weights - right
        tp, fp, fn = (
            sum_by(*pair, len(slots)) for pair in ((true, right), (pred, wrong), (true, wrong))
        )
        tn = np.maximum(sum_of_others(slots, tp + fn, self.size) - fp, 0)
        return ByClass(slots, classes, Outcomes(tp, fp, fn, tn))

    def for_labels(self, labels: Sequence[Any]) -> ByClass:
        """Just these classes, met or not, in every slot."""
        slots, classes, outcomes = self.by_class
        place = _places(self.labels, labels)[classes]
        table = np.zeros((4, self.size, len(labels)))
        table[3] = self.total()[:, None]
        kept = place >= 0
        table[:, slots[kept], place[kept]] = np.array(outcomes)[:, kept]
        every = np.divmod(np.arange(self.size * len(labels)), len(labels))
        return ByClass(*every, Outcomes(*table.reshape(4, -1)))


def _places(values: Sequence[Any], labels: Sequence[Any]) -> Ints:
    place = {label: i for i, label in enumerate(labels)}
    return np.array([place.get(value, -1) for value in values], np.int64)
