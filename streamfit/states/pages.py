"""Ragged states: any number of records for each slot."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streamfit.states.kernels import Ints, IntsOut, Kernel, Table
from streamfit.states.state import require, stored_array, within

SLOT = 0  # the first field of every record
_PAGE_BYTES = 1 << 19


class Page(NamedTuple):
    """Never written to, so copies share it. `shift` renumbers its slots without a rewrite."""

    stored: Table
    shift: int = 0

    @property
    def slots(self) -> slice:
        return slice(
            int(self.stored[0, SLOT]) + self.shift, int(self.stored[-1, SLOT]) + self.shift + 1
        )

    def records(self) -> Table:
        if not self.shift:
            return self.stored
        records = self.stored.copy()
        records[:, SLOT] += self.shift
        return records


class Pages:
    """Records sorted by slot, cut into pages so that a change rewrites only those it touches."""

    def __init__(self, fields: int, pages: tuple[Page, ...] = ()) -> None:
        self.fields, self.pages = fields, pages

    def records(self) -> Table:
        if len(self.pages) == 1:
            return self.pages[0].records()
        return np.concatenate((np.empty((0, self.fields)), *map(Page.records, self.pages)))

    def joined(self, records: Table, combine: Callable[[Table, Table], Table]) -> "Pages":
        """These pages with `records` combined into the page that holds their slot."""
        if not len(records):
            return self
        if len(self.pages) <= 1:
            return Pages(self.fields, _cut(combine(self.records(), records)))
        firsts = [page.slots.start for page in self.pages[1:]]
        edges = [0, *np.searchsorted(records[:, SLOT], firsts).tolist(), len(records)]
        pages: list[Page] = []
        for page, start, stop in zip(self.pages, edges, edges[1:], strict=False):
            pages += _cut(combine(page.records(), records[start:stop])) if stop > start else [page]
        return Pages(self.fields, tuple(pages))

    def kept_by(self, slot_map: Ints) -> "Pages":
        """Without the pages whose slots are all dropped."""
        return Pages(self.fields, tuple(p for p in self.pages if slot_map[p.slots].max() >= 0))

    def renumbered(self, slot_map: Ints) -> "Pages":
        """For a map that keeps the slots apart and in order, as when old panes are dropped."""
        pages: list[Page] = []
        for page in self.pages:
            slots = slot_map[page.slots]
            if slots.min() >= 0 and slots[-1] - slots[0] == len(slots) - 1:
                pages.append(Page(page.stored, int(slots[0] - page.stored[0, SLOT])))
            elif len(records := moved(page.records(), slot_map)):
                pages.append(Page(records))
        return Pages(self.fields, tuple(pages))

    def restored(self, records: Any, size: int) -> "Pages":
        slots = stored_array(records, np.float64, self.fields)[:, SLOT]
        in_order = within(slots, size) and np.all(np.diff(slots) >= 0)
        require(in_order and np.all(slots == np.floor(slots)), "a record's slot")
        return Pages(self.fields, _cut(records) if len(records) else ())


def _cut(records: Table) -> tuple[Page, ...]:
    """Pages that own their memory, cut between slots."""
    if records.nbytes <= 2 * _PAGE_BYTES or records[0, SLOT] == records[-1, SLOT]:
        return (Page(records if records.base is None else records.copy()),)
    slots, step = records[:, SLOT].copy(), max(_PAGE_BYTES // records[0].nbytes, 1)
    cuts = np.unique(np.searchsorted(slots, slots[step::step]))
    return tuple(Page(page.copy()) for page in np.split(records, cuts) if len(page))


def moved(records: Table, slot_map: Ints | None) -> Table:
    """The records in their new slots, sorted by slot and otherwise in their old order."""
    if slot_map is None:
        return records
    slots = slot_map[records[:, SLOT].astype(np.int64)]
    order = np.argsort(slots, kind="stable")[np.count_nonzero(slots < 0) :]
    records = records.take(order, axis=0)
    records[:, SLOT] = slots[order]
    return records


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
