"""Ragged states: any number of records for each slot."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamfit.states.kernels import Ints, IntsOut, Kernel, Table
from streamfit.states.state import require, stored_array, within

SLOT = 0  # the first field of every record
_PAGE_BYTES = 1 << 19


class Pages:
    """Records sorted by slot, cut into pages so that a change rewrites only the pages it touches.

    Pages are never written to, so copies share them.
    """

    def __init__(self, fields: int, pages: tuple[Table, ...] = ()) -> None:
        self.fields, self.pages = fields, pages

    def records(self) -> Table:
        if len(self.pages) == 1:
            return self.pages[0]
        return np.concatenate((np.empty((0, self.fields)), *self.pages))

    def joined(self, records: Table, combine: Callable[[Table, Table], Table]) -> "Pages":
        """These pages with `records` combined into the page that holds their slot."""
        if not len(records):
            return self
        if len(self.pages) <= 1:
            return Pages(self.fields, _cut(combine(self.records(), records)))
        firsts = [page[0, SLOT] for page in self.pages[1:]]
        edges = [0, *np.searchsorted(records[:, SLOT], firsts).tolist(), len(records)]
        pages: list[Table] = []
        for page, start, stop in zip(self.pages, edges, edges[1:], strict=False):
            pages += _cut(combine(page, records[start:stop])) if stop > start else [page]
        return Pages(self.fields, tuple(pages))

    def restored(self, records: Any, size: int) -> "Pages":
        slots = stored_array(records, np.float64, self.fields)[:, SLOT]
        in_order = within(slots, size) and np.all(np.diff(slots) >= 0)
        require(in_order and np.all(slots == np.floor(slots)), "a record's slot")
        return Pages(self.fields, _cut(records) if len(records) else ())


def _cut(records: Table) -> tuple[Table, ...]:
    """Pages that own their memory, cut between slots."""
    if records.nbytes <= 2 * _PAGE_BYTES or records[0, SLOT] == records[-1, SLOT]:
        return (records if records.base is None else records.copy(),)
    slots, step = records[:, SLOT].copy(), max(_PAGE_BYTES // records[0].nbytes, 1)
    cuts = np.unique(np.searchsorted(slots, slots[step::step]))
    return tuple(page.copy() for page in np.split(records, cuts) if len(page))


def moved(records: Table, slot_map: Ints | None) -> Table:
    """The records in their new slots, sorted by slot and otherwise in their old order."""
    if slot_map is None:
        return records
    slots = slot_map[records[:, SLOT].astype(np.int64)]
    order = np.argsort(slots, kind="stable")[np.count_nonzero(slots < 0) :]
    records = records.take(order, axis=0)
    records[:, SLOT] = slots[order]
    return records


def segment_edges(slots: Any) -> Ints:
    """Where each run of equal slots starts, and where the last one ends."""
    return np.concatenate(([0], np.flatnonzero(slots[1:] != slots[:-1]) + 1, [len(slots)]))


@Kernel
def _place(slots: Ints, next_place: IntsOut, order: IntsOut) -> None:
    for i in range(len(slots)):
        order[next_place[slots[i]]] = i
        next_place[slots[i]] += 1


def order_by_slot(slots: Ints) -> Ints:
    """A stable argsort, by counting where the slots are few enough."""
    if slots.max() > 4 * len(slots):
        return np.argsort(slots, kind="stable")
    counts, order = np.bincount(slots), np.empty(len(slots), np.int64)
    _place(slots, np.cumsum(counts) - counts, order)
    return order


ORDER_KERNELS = (_place,)
