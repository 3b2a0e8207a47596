"""A buffer for small batches of plain numbers, which spares each one the cost of a fold."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamfit.core.gate import Admit
from streamfit.core.numbers import LIMIT
from streamfit.states.kernels import BUFFERED_ROWS, NO_FLOATS, Floats, Kernel, Table, TableOut

LARGEST = BUFFERED_ROWS // 4


@Kernel
def copy_if_within(
    true: Floats, pred: Floats, weights: Floats, ranges: Table, out: TableOut, at: int
) -> bool:
    fits = True
    for i in range(len(true)):
        y, p, weight = true[i], pred[i], weights[i] if len(weights) else 1.0
        out[0, at + i], out[1, at + i], out[2, at + i] = y, p, weight
        fits &= (
            (ranges[0, 0] <= y) & (y <= ranges[0, 1]) & (ranges[1, 0] <= p) & (p <= ranges[1, 1])
        )
        fits &= (weight >= 0) & (weight <= LIMIT)
    return fits


class SmallBatches:
    """Holds rows that a gate admits, all as floats. Its owner holds the lock."""

    def __init__(self) -> None:
        self.rows = 0
        self._values = np.empty((3, 0))
        self._ranges: Table | None = None
        self._kinds = ["", ""]  # the kinds of dtype that y_true and y_pred may have

    def follow(self, gate: Mapping[str, Admit]) -> None:
        admits = gate["y_true"], gate["y_pred"]
        spans = [admit.span(float if admit.kind == "real" else int) for admit in admits]
        if len(gate) == 2 and all(spelled for spelled, _, _ in spans):
            self._ranges = np.array([span[1:] for span in spans], np.float64)
            self._kinds = ["fiub" if each.kind == "real" else "iub" for each in admits]

    @property
    def is_full(self) -> bool:
        return self.rows > BUFFERED_ROWS - LARGEST

    def add(self, true: Any, pred: Any, weights: Any) -> bool:
        """Takes NumPy arrays of one length, if every row is admitted."""
        if (
            self._ranges is None
            or self.is_full
            or true.dtype.kind not in self._kinds[0]
            or pred.dtype.kind not in self._kinds[1]
            or (weights is not None and weights.dtype.kind not in "fiub")
        ):
            return False
        if not self._values.size:
            self._values = np.empty((3, BUFFERED_ROWS))
        weights = NO_FLOATS if weights is None else weights.astype(np.float64)
        arrays = true.astype(np.float64), pred.astype(np.float64), weights
        fits = copy_if_within(*arrays, self._ranges, self._values, self.rows)
        self.rows += len(true) * fits
        return fits

    def arguments(self) -> dict[str, Any]:
        """A copy of the rows, as the arguments of `update`."""
        true, pred, weights = self._values[:, : self.rows]
        sides = zip(("y_true", "y_pred"), (true, pred), self._kinds, strict=True)
        arguments = {
            name: side.astype(np.float64 if "f" in kinds else np.int64)
            for name, side, kinds in sides
        }
        return arguments | {"sample_weight": None if np.all(weights == 1) else weights.copy()}
