"""The largest of values that are never negative."""

from typing import Any

import numpy as np

from streamfit.states.dense import Dense
from streamfit.states.kernels import Floats, Ints, Kernel, Table, TableOut
from streamfit.states.state import Dump, require


@Kernel
def _merge(table: TableOut, rows: Table, slot_map: Ints) -> None:
    for i in range(len(rows)):
        slot = slot_map[i] if len(slot_map) else i
        if slot >= 0:
            table[slot, 0] = max(table[slot, 0], rows[i, 0])


class Maxima(Dense):
    """It has no weights, so it cannot decay."""

    fields, weighted_fields = 1, []
    merge_rows = _merge

    @property
    def kernels(self) -> tuple[Kernel[..., Any], ...]:
        return (_merge,)

    def add(self, values: Floats, weights: Floats | None, slots: Ints | None, size: int) -> None:
        if slots is None:
            self.table[0, 0] = max(self.table[0, 0], values.max())
        else:
            _merge(self.reserve(size), values.reshape(-1, 1), slots)

    def restore(self, dump: Dump, size: int) -> None:
        super().restore(dump, size)
        require(np.all(self.table >= 0), "a largest value")
