"""States that are one table with a row for each slot."""

import copy
from typing import ClassVar, Self

import numpy as np

from streamfit.states.kernels import NO_INTS, Ints, Kernel, Table, TableOut
from streamfit.states.state import Dump, State, Undo, require, stored_array


class Dense(State):
    """A row of zeros is an empty slot, so the table can grow ahead of its slots."""

    fields: ClassVar[int]
    merge_rows: ClassVar[Kernel[[TableOut, Table, Ints], None]]

    def __init__(self) -> None:
        self.table = np.zeros((1, self.fields))

    def reserve(self, size: int) -> TableOut:
        if size > len(self.table):
            grown = np.zeros((max(size, len(self.table) * 3 // 2), self.fields))
            grown[: len(self.table)] = self.table
            self.table = grown
        return self.table

    def rows(self, size: int) -> Table:
        return self.reserve(size)[:size]

    def merge(self, other: Self, slot_map: Ints | None, undo: Undo | None) -> None:
        touched: slice | Ints
        if slot_map is None:
            rows, touched = other.table, slice(len(other.table))
            table = self.reserve(len(rows))
        else:
            rows, touched = other.table[: len(slot_map)], slot_map
            table = self.reserve(int(slot_map.max(initial=0)) + 1)
        if undo:
            before = table[touched].copy()
            undo.steps.append(lambda: self.table.__setitem__(touched, before))
        self.merge_rows(table, rows, NO_INTS if slot_map is None else slot_map)

    def copy(self) -> Self:
        clone = copy.copy(self)
        clone.table = self.table.copy()
        return clone

    def dump(self) -> Dump:
        used = np.flatnonzero(self.table.any(axis=1))
        return {"table": self.table[: used[-1] + 1 if len(used) else 1]}

    def restore(self, dump: Dump, size: int) -> None:
        self.table = stored_array(dump["table"], np.float64, self.fields)
        require(0 < len(self.table) <= max(size, 1), "more rows than slots")
