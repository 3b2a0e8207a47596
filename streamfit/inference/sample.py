"""Reading the buckets: how the rows fell into them, and what leaving each out would give."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from streamfit.core.reading import Reading
from streamfit.core.statistic import ROWS, WEIGHT
from streamfit.inference.buckets import Buckets
from streamfit.inference.hashing import BUCKETS
from streamfit.states.kernels import Flags, Floats, Ints, Table
from streamfit.states.state import Bundle
from streamfit.states.sums import sum_by


class Sample:
    """Tables have a row for each slot of `whole` and a column for each bucket.

    `stand_ins` names, by a statistic's key, the coarser one that the buckets keep in its place.
    """

    def __init__(self, buckets: Buckets, whole: Reading, stand_ins: Mapping[str, str]) -> None:
        self.whole, self.by_unit = whole, bool(buckets.unit_kinds)
        self.outer, self._buckets = buckets.listed()
        states = buckets.inner.states
        states = states | {
            key: states[coarse] for key, coarse in stand_ins.items() if coarse in states
        }
        self.parts = Reading(Bundle(states), len(self.outer)).within(whole, self.outer)
        self.weights, self.rows = (self.table(self.parts[each]) for each in (WEIGHT, ROWS))
        self.filled = self.weights > 0

    def table(self, values: Floats, slots: Ints | None = None, width: int = 1) -> Table:
        """Sums of values in slots of `parts`. With `width`, each slot is that many columns."""
        part, column = np.divmod(np.arange(len(values)) if slots is None else slots, width)
        cells = (self.outer[part] * width + column) * BUCKETS + self._buckets[part]
        return sum_by(cells, values, self.whole.size * width * BUCKETS).reshape(-1, BUCKETS)

    @cached_property
    def simple(self) -> Flags:
        """Where rows are independent and of weight 1, so that textbook formulas hold."""
        return np.all(self.weights == self.rows, axis=1) & (not self.by_unit)

    @cached_property
    def draws(self) -> Floats:
        """Kish's effective number of units. The buckets' weights tell their summed squares."""
        rows, shares = self.rows.sum(axis=1), self.weights / self.weights.sum(axis=1)[:, None]
        estimate = 1 / (shares.var(axis=1, ddof=1) * BUCKETS)
        return np.where(self.simple, rows, np.minimum(estimate, rows))

    @cached_property
    def buckets(self) -> Floats:
        """Those that hold rows; fewer where a few rows or units have most of the weight."""
        return np.fmin(self.filled.sum(axis=1), self.draws)

    def leaving_each_out(self) -> Iterator[tuple[int, Reading]]:
        for bucket in np.flatnonzero(self.filled.any(axis=0)).tolist():
            others = np.where(self._buckets == bucket, -1, self.outer)
            yield bucket, self.parts.merged([others], self.whole.size)

    def deviations(self, replicates: Table, slots: Ints) -> Table:
        """The jackknife's, from a value without each bucket; infinite if one has no value."""
        filled = self.filled[slots]
        count = filled.sum(axis=1, keepdims=True)
        mean = np.where(filled, replicates, 0).sum(axis=1, keepdims=True) / count
        deviations = np.where(filled, mean - replicates, 0) * np.sqrt(1 - 1 / count)
        return np.where(np.isfinite(mean) & (count > 1), deviations, np.inf)
