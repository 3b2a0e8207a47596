"""How a digest cuts values into bins.

A bin is a weight and the range of the values in it. A cell is all the floats whose bits share a
prefix, so two cells are nested or apart, and every worker cuts at the same places. Bins merge only
within a light cell, which keeps their ranges from widening over many merges. A bin from a coarser
cut stays whole, sorted between the two halves of its cell.
"""

import numpy as np

from streamfit.states.kernels import (
    NO_FLOATS,
    Floats,
    Ints,
    IntsOut,
    Kernel,
    StridedFloats,
    Table,
    TableOut,
    helper,
)
from streamfit.states.pages import SLOT, segment_edges
from streamfit.states.sums import carried_sum

LOW, HIGH, WEIGHT = 1, 2, 3
FIELDS = 4

# A light cell holds at most FIRST_SHARE / max_bins of its slot's weight, raised until the bins fit.
FIRST_SHARE = 2.5
# Average precision hangs on the top of the ranking, so within the top 1 / TOP of the weight a cell
# must be lighter in proportion, down to a floor that keeps the bins few.
TOP = 64
_TOP_FLOOR = 1e-5
_ALL_BITS = np.uint64(2**64 - 1)


@helper
def _differing(a: float, b: float) -> np.uint64:
    return np.float64(a).view(np.uint64) ^ np.float64(b).view(np.uint64)


@helper
def _below_top_bit(bits: np.uint64) -> np.uint64:
    """All the bits below the highest that is set."""
    bits >>= np.uint64(1)
    bits |= bits >> np.uint64(1)
    bits |= bits >> np.uint64(2)
    bits |= bits >> np.uint64(4)
    bits |= bits >> np.uint64(8)
    bits |= bits >> np.uint64(16)
    return bits | bits >> np.uint64(32)


@helper
def ordered_bits(value: float) -> np.int64:
    """An integer that sorts as the float does."""
    bits = np.float64(value).view(np.int64)
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@helper
def _anchor(low: float, high: float) -> np.int64:
    """An integer that sorts bins: the middle of the smallest cell that holds the bin."""
    return ordered_bits(high) & ~np.int64(_below_top_bit(_differing(low, high)))


@Kernel
def _anchors(bins: Table, anchors: IntsOut) -> None:
    for i in range(len(bins)):
        anchors[i] = _anchor(bins[i, LOW], bins[i, HIGH])


@Kernel
def _interleave(a: Table, b: Table, out: TableOut) -> int:
    """Merge two sorted lists of bins, joining bins of the same cell."""
    i = j = count = 0
    anchor_a = _anchor(a[0, LOW], a[0, HIGH]) if len(a) else np.int64(0)
    anchor_b = _anchor(b[0, LOW], b[0, HIGH])
    last = np.int64(0)
    while i < len(a) or j < len(b):
        if i == len(a) or j == len(b):
            from_a = j == len(b)
        elif a[i, SLOT] != b[j, SLOT]:
            from_a = a[i, SLOT] < b[j, SLOT]
        else:
            from_a = bool(anchor_a < anchor_b or (anchor_a == anchor_b and a[i, LOW] <= b[j, LOW]))
        if from_a:
            anchor, slot, low, high, weight = (
                anchor_a,
                a[i, SLOT],
                a[i, LOW],
                a[i, HIGH],
                a[i, WEIGHT],
            )
            i += 1
            if i < len(a):
                anchor_a = _anchor(a[i, LOW], a[i, HIGH])
        else:
            anchor, slot, low, high, weight = (
                anchor_b,
                b[j, SLOT],
                b[j, LOW],
                b[j, HIGH],
                b[j, WEIGHT],
            )
            j += 1
            if j < len(b):
                anchor_b = _anchor(b[j, LOW], b[j, HIGH])
        k = count - 1
        same_place = count > 0 and anchor == last and slot == out[k, SLOT]
        if same_place and (low == high) == (out[k, LOW] == out[k, HIGH]):
            out[k, LOW], out[k, HIGH] = min(out[k, LOW], low), max(out[k, HIGH], high)
            out[k, WEIGHT] += weight
        else:
            k += 1
            out[k, SLOT], out[k, LOW], out[k, HIGH], out[k, WEIGHT] = slot, low, high, weight
            count, last = count + 1, anchor
    return count


@Kernel
def _gather(
    slots: Floats,
    edges: Ints,
    low: StridedFloats,
    high: StridedFloats,
    weights: StridedFloats,
    max_bins: int,
    distinct: bool,
    out: TableOut,
) -> int:
    """Gather each slot's sorted items into at most `max_bins` bins, exactly if they fit."""
    count = 0
    for segment in range(len(slots)):
        start, stop, first = edges[segment], edges[segment + 1], count
        total = 0.0 if len(weights) else float(stop - start)
        for i in range(start, stop if len(weights) else start):
            total += weights[i]
        share = FIRST_SHARE / max_bins if distinct and stop - start > max_bins else 0.0
        i, above = start, total
        while i < stop:
            if count - first == max_bins:
                share = share * 1.25 if share else FIRST_SHARE / max_bins
                i, above, count = start, total, first
            tail = above * TOP * share / (1 + TOP * share)
            room = min(share * total, max(tail, share * total * _TOP_FLOOR))
            end = i if len(weights) else min(i + int(room), stop)
            while len(weights) and end < stop and weights[end] <= room:
                room -= weights[end]
                end += 1
            if share > 1:
                end = stop
            # The widest cell around this item that holds neither the last item nor one too many.
            here, nearest = low[i], _ALL_BITS
            if i > start:
                nearest = _differing(here, low[i - 1]) | _differing(here, high[i - 1])
            if end < stop:
                nearest = min(nearest, _differing(here, low[end]) | _differing(here, high[end]))
            free = _ALL_BITS if i == start and end == stop else _below_top_bit(nearest)
            end = i + 1
            while end < stop and _differing(here, low[end]) | _differing(here, high[end]) <= free:
                end += 1
            if _differing(here, high[i]) > free:
                end = i + 1
            lowest, highest, weight, carry = here, high[end - 1], float(end - i), 0.0
            if len(weights):
                weight = 0.0
                for j in range(i, end):
                    lowest, highest = min(lowest, low[j]), max(highest, high[j])
                    weight, carry = carried_sum(weight, carry, weights[j])
            out[count, SLOT], out[count, WEIGHT] = slots[segment], weight
            out[count, LOW], out[count, HIGH] = lowest, highest
            i, above, count = end, above - weight, count + 1
    return count


def _gathered(
    slots: Floats, edges: Ints, items: tuple[Floats, Floats, Floats], max_bins: int, distinct: bool
) -> Table:
    out = np.empty((min(edges[-1], len(slots) * max_bins), FIELDS))
    return out[: _gather(slots, edges, *items, max_bins, distinct, out)]


def bin_values(
    values: Floats, weights: Floats | None, slots: Floats, edges: Ints, max_bins: int
) -> Table:
    """Bins for values sorted within each slot's segment. No value may be -0.0."""
    items = values, values, NO_FLOATS if weights is None else weights
    return _gathered(slots, edges, items, max_bins, distinct=False)


def combine(a: Table, b: Table, max_bins: int) -> Table:
    bins = np.empty((len(a) + len(b), FIELDS))
    bins = bins[: _interleave(a, b, bins)]
    if len(bins) <= max_bins:
        return bins
    one_slot = bins[0, SLOT] == bins[-1, SLOT]
    edges = np.array([0, len(bins)]) if one_slot else segment_edges(bins[:, SLOT])
    if np.diff(edges).max() <= max_bins:
        return bins
    items = bins[:, LOW], bins[:, HIGH], bins[:, WEIGHT]
    return _gathered(bins[edges[:-1], SLOT], edges, items, max_bins, distinct=True)


def resorted(bins: Table) -> Table:
    """Bins in order again, after those of several slots were moved into one."""
    anchors = np.empty(len(bins), np.int64)
    _anchors(bins, anchors)
    points = bins[:, LOW] == bins[:, HIGH]
    return bins.take(np.lexsort((points, anchors, bins[:, SLOT])), axis=0)


KERNELS = _interleave, _gather
