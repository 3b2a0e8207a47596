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
    Table,
    TableOut,
    helper,
)
from streamfit.states.pages import SLOT
from streamfit.states.sums import carried_sum

LOW, HIGH, WEIGHT = 1, 2, 3
FIELDS = 4

# A light cell holds at most FIRST_SHARE / max_bins of its slot's weight, raised until the bins fit.
FIRST_SHARE = 3.0
# Average precision hangs on the top of the ranking, so within the top 1 / TOP of the weight a cell
# must be lighter in proportion, down to a floor that keeps the bins few.
TOP = 48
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


@helper
def _room(share: float, total: float, above: float) -> float:
    """The most that a light cell may hold, with this weight from it to the top."""
    return min(
        share * total, max(above * (TOP * share / (1 + TOP * share)), share * total * _TOP_FLOOR)
    )


@helper
def _distance(value: float, bins: Table, i: int) -> np.uint64:
    """The bits in which a bin differs from a value: a cell holds both if these are free in it."""
    return _differing(value, bins[np.uint64(i), LOW]) | _differing(value, bins[np.uint64(i), HIGH])


@helper
def _slot_run(bins: Table, start: int, slot: float) -> tuple[int, float]:
    """Where a slot's bins end, and their weight."""
    stop, total = start, 0.0
    while stop < len(bins) and bins[np.uint64(stop), SLOT] == slot:
        stop, total = stop + 1, total + bins[np.uint64(stop), WEIGHT]
    return stop, total


@Kernel
def _absorb(a: TableOut, b: Table, share: float, left: TableOut) -> int:
    """Add `b`'s bins to those of `a` whose cells hold them and stay light; copy out the others.

    Once a digest has settled this takes nearly everything, and spares it being cut again.
    """
    start = j = count = 0
    while j < len(b):
        slot = b[j, SLOT]
        while start < len(a) and a[start, SLOT] < slot:
            start += 1
        (stop, ours), (end, theirs) = _slot_run(a, start, slot), _slot_run(b, j, slot)
        above, first = ours + theirs, j
        for i in range(start, stop + 1):
            inside, weight = end, 0.0
            if i < stop:
                low, high, weight = a[i, LOW], a[i, HIGH], a[i, WEIGHT]
                free = _below_top_bit(_differing(low, high)) << np.uint64(1) | np.uint64(1)
                coarse = (i > start and _distance(low, a, i - 1) <= free) or (
                    i + 1 < stop and _distance(low, a, i + 1) <= free
                )
                if low == high or coarse:
                    above -= weight
                    continue
                while j < end and b[j, LOW] < low and _distance(low, b, j) > free:
                    above, j = above - b[j, WEIGHT], j + 1
                inside = j
                while j < end and _distance(low, b, j) <= free:
                    low, high = min(low, b[np.uint64(j), LOW]), max(high, b[np.uint64(j), HIGH])
                    weight, j = weight + b[np.uint64(j), WEIGHT], j + 1
                fits, above = weight <= _room(share, ours + theirs, above), above - weight
                if not fits:
                    continue
                a[i, LOW], a[i, HIGH], a[i, WEIGHT] = low, high, weight
            for k in range(first, inside):
                for field in range(FIELDS):
                    left[count, field] = b[k, field]
                count += 1
            first = j
        start, j = stop, end
    return count


@Kernel
def _gather(bins: Table, max_bins: int, out: TableOut) -> int:
    """Gather the bins of each slot that has more than `max_bins` into light cells."""
    count = start = 0
    while start < len(bins):
        slot, first = bins[start, SLOT], count
        stop, total = _slot_run(bins, start, slot)
        share = FIRST_SHARE / max_bins if stop - start > max_bins else 0.0
        i, above = start, total
        while i < stop:
            if count - first == max_bins:
                i, above, count, share = start, total, first, share * 1.25
            end, room = i, _room(share, total, above) if share <= 1 else np.inf
            while end < stop and bins[np.uint64(end), WEIGHT] <= room:
                end, room = end + 1, room - bins[np.uint64(end), WEIGHT]
            # The widest cell around this bin that holds neither the last bin nor one too many.
            low, high, weight = bins[i, LOW], bins[i, HIGH], bins[i, WEIGHT]
            nearest = _distance(low, bins, i - 1) if i > start else _ALL_BITS
            nearest = min(nearest, _distance(low, bins, end)) if end < stop else nearest
            free = _ALL_BITS if i == start and end == stop else _below_top_bit(nearest)
            last, i = end if _differing(low, high) <= free else i, i + 1
            while i < last and _distance(low, bins, i) <= free:
                low, high = min(low, bins[np.uint64(i), LOW]), max(high, bins[np.uint64(i), HIGH])
                weight, i = weight + bins[np.uint64(i), WEIGHT], i + 1
            out[count, SLOT], out[count, LOW], out[count, HIGH], out[count, WEIGHT] = (
                slot,
                low,
                high,
                weight,
            )
            above, count = above - weight, count + 1
        start = stop
    return count


@Kernel
def _count_ties(values: Floats, weights: Floats, slots: Floats, edges: Ints, out: TableOut) -> int:
    k, carry = -1, 0.0
    for segment in range(len(slots)):
        for i in range(edges[segment], edges[segment + 1]):
            value, weight = values[np.uint64(i)], weights[np.uint64(i)] if len(weights) else 1.0
            if i > edges[segment] and value == values[np.uint64(i - 1)]:
                out[k, WEIGHT], carry = carried_sum(out[k, WEIGHT], carry, weight)
            else:
                k, carry = k + 1, 0.0
                out[np.uint64(k), SLOT], out[np.uint64(k), WEIGHT] = slots[segment], weight
                out[np.uint64(k), LOW] = out[np.uint64(k), HIGH] = value
    return k + 1


def points(values: Floats, weights: Floats | None, slots: Floats, edges: Ints) -> Table:
    """A bin for each distinct value of some sorted segments. No value may be -0.0."""
    out = np.empty((edges[-1] - edges[0], FIELDS))
    return out[: _count_ties(values, NO_FLOATS if weights is None else weights, slots, edges, out)]


def combine(a: Table, b: Table, max_bins: int) -> Table:
    if len(a) > max_bins // 8 and np.any(a[:, LOW] < a[:, HIGH]):
        a, left = a.copy(), np.empty_like(b)
        b = left[: _absorb(a, b, FIRST_SHARE / max_bins, left)]
    bins = np.empty((len(a) + len(b), FIELDS))
    bins = bins[: _interleave(a, b, bins)] if len(b) else a
    if len(bins) <= max_bins or not np.any(bins[max_bins:, SLOT] == bins[:-max_bins, SLOT]):
        return bins
    out = np.empty((min(len(bins), max_bins * int(bins[-1, SLOT] - bins[0, SLOT] + 1)), FIELDS))
    return out[: _gather(bins, max_bins, out)]


def resorted(bins: Table) -> Table:
    """Bins in order again, after those of several slots were moved into one."""
    anchors = np.empty(len(bins), np.int64)
    _anchors(bins, anchors)
    points = bins[:, LOW] == bins[:, HIGH]
    return bins.take(np.lexsort((points, anchors, bins[:, SLOT])), axis=0)


KERNELS = _count_ties, _absorb, _interleave, _gather
