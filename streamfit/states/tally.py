"""The rows and the weight in each slot."""

from typing import Any

import numpy as np

from streamfit.states.dense import Dense
from streamfit.states.kernels import (
    NO_FLOATS,
    Floats,
    Ints,
    Kernel,
    Table,
    TableOut,
)
from streamfit.states.state import Dump, require, within
from streamfit.states.sums import carried_sum

# Rows without a weight are counted once, in PLAIN, for both the rows and the weight.
PLAIN, WEIGHTED, WEIGHT, CARRY = range(4)


@Kernel
def _merge(table: TableOut, rows: Table, slot_map: Ints) -> None:
    for i in range(len(rows)):
        slot = slot_map[i] if len(slot_map) else i
        if slot >= 0:
            table[slot, PLAIN] += rows[i, PLAIN]
            table[slot, WEIGHTED] += rows[i, WEIGHTED]
            if rows[i, WEIGHT]:
                table[slot, WEIGHT], table[slot, CARRY] = carried_sum(
                    table[slot, WEIGHT], table[slot, CARRY] + rows[i, CARRY], rows[i, WEIGHT]
                )


@Kernel
def _scatter(table: TableOut, weights: Floats, slots: Ints) -> None:
    for i in range(len(slots)):
        slot = np.uint64(slots[i])
        table[slot, WEIGHTED if len(weights) else PLAIN] += 1
        if len(weights):
            table[slot, WEIGHT], table[slot, CARRY] = carried_sum(
                table[slot, WEIGHT], table[slot, CARRY], weights[i]
            )


class Tally(Dense):
    fields, weighted_fields = 4, [WEIGHT, CARRY]  # rows that decay always have a weight
    merge_rows = _merge

    @property
    def kernels(self) -> tuple[Kernel[..., Any], ...]:
        return _merge, _scatter

    def add(self, weights: Floats | None, slots: Ints, size: int) -> None:
        _scatter(self.reserve(size), NO_FLOATS if weights is None else weights, slots)

    def add_total(self, rows: int, weight: float | None) -> None:
        """Add to the only slot."""
        table = self.table
        table[0, PLAIN if weight is None else WEIGHTED] += rows
        if weight:
            total, carry = table[0, WEIGHT:].tolist()
            table[0, WEIGHT:] = carried_sum(total, carry, weight)

    def add_runs(self, slots: Ints, rows: Floats, weight: Floats | None) -> None:
        self.add_rows(slots, {PLAIN: rows} if weight is None else {WEIGHTED: rows, WEIGHT: weight})

    def restore(self, dump: Dump, size: int) -> None:
        super().restore(dump, size)
        require(within(self.table[:, :CARRY], 10**200), "a count")

    def counts(self, size: int) -> Floats:
        return self.rows(size)[:, PLAIN] + self.rows(size)[:, WEIGHTED]

    def weights(self, size: int) -> Floats:
        return self.rows(size)[:, PLAIN] + self.rows(size)[:, WEIGHT]
