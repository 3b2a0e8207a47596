"""The lagged differences of series whose history arrives in pieces.

A stretch of consecutive periods keeps its first and last `season` values and the sums of the
differences inside it. Joining two neighbours adds the differences across their boundary.
"""

import math
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from streamfit.states.kernels import NO_INTS, Floats, Ints, Kernel, Table, TableOut, helper
from streamfit.states.pages import ORDER_KERNELS, SLOT, Pages, moved, order_by_slot
from streamfit.states.state import ClashError, Dump, State, Undo, require
from streamfit.states.sums import carried_sum

# PADDING counts the leading NaNs, VALUES the periods after them, and HOLES those not finite.
# ONSET is the period of
# the first value that is not zero. Differences that start before it are summed at LEAD, the others
# at BODY, each as a count and two sums with their carries. The two buffers follow.
START, END, VALUES, PADDING, HOLES, ONSET, LEAD, BODY, HEAD = 1, 2, 3, 4, 5, 6, 7, 12, 17
_COUNT, _ABSOLUTE, _SQUARED = 0, 1, 3

Gaps = Literal["raise", "zero", "skip"]


@helper
def _add_sums(
    out: TableOut, k: int, part: int, count: float, absolute: float, squared: float
) -> None:
    a, s = part + _ABSOLUTE, part + _SQUARED
    out[k, part + _COUNT] += count
    out[k, a], out[k, a + 1] = carried_sum(out[k, a], out[k, a + 1], absolute)
    out[k, s], out[k, s + 1] = carried_sum(out[k, s], out[k, s + 1], squared)


@Kernel
def _summarise(edges: Ints, values: Floats, season: int, out: TableOut) -> None:
    """Fill in stretches that have their slot, start and end."""
    for k in range(len(out)):
        run = values[edges[k] : edges[k + 1]]
        padding = missing = 0
        while padding < len(run) and math.isnan(run[padding]):
            padding += 1
        onset = padding
        while onset < len(run) and not 0 < abs(run[onset]) < math.inf:
            onset += 1
        for value in run:
            missing += not abs(value) < math.inf
        out[k, VALUES], out[k, PADDING], out[k, HOLES] = (
            len(run) - padding,
            padding,
            missing - padding,
        )
        out[k, ONSET] = out[k, START] + onset if onset < len(run) else math.inf
        start = 0
        while start < len(run) - season:
            stop = min(start + 256, len(run) - season, onset if start < onset else len(run))
            count = absolute = squared = 0.0
            for i in range(start, stop):
                step = abs(run[i + season] - run[i])
                if step < math.inf:
                    count, absolute, squared = count + 1, absolute + step, squared + step * step
            _add_sums(out, k, LEAD if start < onset else BODY, count, absolute, squared)
            start = stop
        for i in range(season):
            out[k, HEAD + i] = run[i] if i < len(run) else math.nan
            out[k, HEAD + 2 * season - 1 - i] = run[len(run) - 1 - i] if i < len(run) else math.nan


@Kernel
def _join(stretches: Table, order: Ints, season: int, append: bool, out: TableOut) -> int:
    """Join neighbours, taken in `order`. Returns their number, or ~i where stretch i overlaps."""
    k, tail = -1, HEAD + season
    for i in order:
        b = stretches[i]
        same_series = k >= 0 and out[k, SLOT] == b[SLOT]
        if not same_series or (not append and b[START] > out[k, END]):
            k += 1
            for field in range(len(b)):
                out[k, field] = b[field]
            continue
        if not append and b[START] < out[k, END]:
            return ~i
        a = out[k]
        length_a, length_b = int(a[END] - a[START]), int(b[END] - b[START])
        for j in range(max(season - length_a, 0), min(season, length_b)):
            step = abs(b[HEAD + j] - a[tail + j])
            if step < math.inf:
                _add_sums(
                    out, k, LEAD if a[END] - season + j < a[ONSET] else BODY, 1, step, step * step
                )
        for part in (LEAD, BODY):
            target = BODY if a[ONSET] < math.inf else part
            _add_sums(out, k, target, b[part + _COUNT], b[part + _ABSOLUTE], b[part + _SQUARED])
        for j in range(season):
            if j >= length_a:
                a[HEAD + j] = b[HEAD + j - length_a]
            a[tail + j] = b[tail + j] if j >= season - length_b else a[tail + j + length_b]
        a[HOLES if a[VALUES] else PADDING] += b[PADDING]
        a[HOLES] += b[HOLES]
        a[VALUES] += b[VALUES]
        a[ONSET] = min(a[ONSET], b[ONSET] - b[START] + a[END])
        a[END] += length_b
    return k + 1


class Gap(NamedTuple):
    slot: int
    start: int
    end: int


class NaiveErrors(NamedTuple):
    """By slot, the mean absolute and mean squared lagged difference."""

    absolute: Floats
    squared: Floats


class Lags(State):
    def __init__(self, season: int) -> None:
        self.season = season
        self.holes = 0  # values left out, other than the NaNs that pad a series' start
        self.positioned: bool | None = None  # until the first value
        self._pages = Pages(HEAD + 2 * season)

    @property
    def kernels(self) -> tuple[Kernel[..., Any], ...]:
        return _summarise, _join, *ORDER_KERNELS

    def add(self, values: Floats, positions: Ints | None, slots: Ints) -> None:
        if not len(values):
            return
        self._agree(positions is not None)
        order = _order(slots, positions)
        if order is not None:
            values, slots = values[order], slots[order]
            positions = None if positions is None else positions[order]
        breaks = slots[1:] != slots[:-1]
        if positions is not None:
            breaks |= np.diff(positions) != 1
        edges = np.concatenate(([0], np.flatnonzero(breaks) + 1, [len(values)]))
        stretches = np.zeros((len(edges) - 1, self._pages.fields))
        stretches[:, SLOT] = slots[edges[:-1]]
        stretches[:, START] = 0 if positions is None else positions[edges[:-1]]
        stretches[:, END] = stretches[:, START] + np.diff(edges)
        _summarise(edges, values, self.season, stretches)
        self._pages = self._pages.joined(stretches, self._add_to_page)

    def _agree(self, positioned: bool) -> None:
        if self.positioned not in (None, positioned):
            raise ClashError(
                "position", "some history has positions and some has none; give all or none"
            )
        self.positioned = positioned

    def _add_to_page(self, page: Table, stretches: Table) -> Table:
        joined = self._combine(page, stretches)
        self.holes += _holes(joined) - _holes(page)
        return joined

    def _combine(self, a: Table, b: Table) -> Table:
        stretches = np.concatenate((a, b))
        # Complex numbers sort by two keys, and a stable sort merges sorted runs in one pass.
        keys = stretches[:, SLOT] + 1j * (stretches[:, START] if self.positioned else 0)
        out = np.empty_like(stretches)
        order = np.argsort(keys, kind="stable")
        count = _join(stretches, order, self.season, not self.positioned, out)
        if count < 0:
            raise ClashError("position", "a period is given twice for one series; give each once")
        return out[:count]

    def merge(self, other: Self, slot_map: Ints | None, undo: Undo | None) -> None:
        if other.positioned is not None:
            if undo:
                undo.keep_attributes(self)
            self._agree(other.positioned)
            self._pages = self._pages.joined(
                moved(other._pages.records(), slot_map), self._add_to_page
            )

    def first_gap(self) -> Gap | None:
        """A run of missing periods after a series' first value."""
        fillers, begun = self._fillers()
        return Gap(*map(int, fillers[begun][0, :3])) if begun.any() else None

    def _fillers(self) -> tuple[TableOut, Any]:
        """An empty stretch for each gap, and whether its series has begun by then."""
        stretches = self._pages.records()
        slots = stretches[:, SLOT]
        before = np.flatnonzero(slots[1:] == slots[:-1]) if len(slots) else NO_INTS
        begun = _begun(stretches, before + 1)
        fillers = np.zeros((len(before), self._pages.fields))
        fillers[:, SLOT], fillers[:, ONSET], fillers[:, HEAD:] = slots[before], np.inf, np.nan
        fillers[:, START], fillers[:, END] = stretches[before, END], stretches[before + 1, START]
        return fillers, begun

    def naive_errors(self, size: int, gaps: Gaps, skip_leading_zeros: bool) -> NaiveErrors:
        stretches, (fillers, begun) = self._pages.records(), self._fillers()
        if gaps == "zero":
            lengths = (fillers[:, END] - fillers[:, START]) * begun
            inside = np.where(np.arange(self.season) < lengths[:, None], 0.0, np.nan)
            fillers[:, HEAD:] = np.hstack((inside, inside[:, ::-1]))
            fillers[:, LEAD + _COUNT] = np.maximum(lengths - self.season, 0)
        if len(fillers):
            stretches = self._combine(stretches, fillers)
        sums = np.zeros((size, BODY - LEAD))
        lead = 0 if skip_leading_zeros else stretches[:, LEAD:BODY]
        sums[stretches[:, SLOT].astype(np.int64)] = stretches[:, BODY:HEAD] + lead
        return NaiveErrors(
            sums[:, _ABSOLUTE] / sums[:, _COUNT], sums[:, _SQUARED] / sums[:, _COUNT]
        )

    def dump(self) -> Dump:
        return {"positioned": self.positioned, "stretches": self._pages.records()}

    def restore(self, dump: Dump, size: int) -> None:
        self.positioned, stretches = dump["positioned"], dump["stretches"]
        self._pages = self._pages.restored(stretches, size)
        start, end = stretches[:, START], stretches[:, END]
        require(np.all((start >= -(2.0**53)) & (start + 1 <= end) & (end <= 2.0**53)), "a stretch")
        self.holes = _holes(stretches)
        require(self.positioned in (True, False) or not len(stretches), "a history's kind")


def _begun(stretches: Table, places: Ints) -> Any:
    """Whether the series of each of these stretches has a value before it."""
    slots, values = stretches[:, SLOT], np.concatenate(([0], np.cumsum(stretches[:, VALUES])))
    return values[places] > values[np.searchsorted(slots, slots[places])]


def _holes(stretches: Table) -> int:
    padded = np.flatnonzero(stretches[:, PADDING])
    late = padded[_begun(stretches, padded)] if len(padded) else padded
    return int(stretches[:, HOLES].sum() + stretches[late, PADDING].sum())


def _order(slots: Ints, positions: Ints | None) -> Ints | None:
    """What sorts the rows by series and period; None if they are sorted already."""
    order = None if np.all(slots[1:] >= slots[:-1]) else order_by_slot(slots)
    if positions is None:
        return order
    s, p = (slots, positions) if order is None else (slots[order], positions[order])
    if np.all((p[1:] >= p[:-1]) | (s[1:] != s[:-1])):
        return order
    order = np.argsort(positions)
    return order[order_by_slot(slots[order])]
