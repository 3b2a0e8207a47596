"""Counts a long run of values straight into a digest's cells, without sorting them.

A sample lays out cells that should each stay light. A value that would overload its cell, or that
lies outside the sample's range or at the top of the ranking, is handed back to be sorted. The
layout therefore decides only the speed, never the bounds.
"""

from typing import Any

import numpy as np

from streamfit.states.bins import FIELDS, FIRST_SHARE, HIGH, LOW, TOP, WEIGHT, ordered_bits
from streamfit.states.kernels import NO_FLOATS, Floats, FloatsOut, Ints, Kernel, Table, TableOut

SAMPLE = 32_768
_CROWDED = 96  # distinct sampled values in a node, above which its density may be uneven
_MAX_DEPTH = 10
_RUN = 1024


@Kernel
def _count(
    values: Floats,
    weights: Floats,
    tree: tuple[int, int, int, int],
    nodes: Ints,
    cells: TableOut,
    room: float,
    left: FloatsOut,
    left_weights: FloatsOut,
) -> int:
    """A node holds a shift in its low 6 bits, and above them the place of its first child."""
    base, span, root, depth = tree
    places = np.empty(_RUN, np.uint64)
    keys = np.empty(_RUN, np.uint64)
    count = np.uint64(0)
    for start in range(0, len(values), _RUN):
        run, run_weights = values[start : start + _RUN], weights[start : start + _RUN]
        for i in range(len(run)):
            # Whatever is out of range goes to the last leaf, which is always full.
            key = min(np.uint64(ordered_bits(run[i] + 0.0) - base), np.uint64(span))
            places[i], keys[i] = (
                key >> np.uint64(root),
                key & ((np.uint64(1) << np.uint64(root)) - np.uint64(1)),
            )
        for _ in range(depth):
            for i in range(len(run)):
                node = nodes[places[i]]
                places[i] = np.uint64(node >> 6) + (keys[i] >> np.uint64(node & 63))
                keys[i] &= (np.uint64(1) << np.uint64(node & 63)) - np.uint64(1)
        for i in range(len(run)):
            place, value = places[i], run[i] + 0.0
            weight = run_weights[i] if len(weights) else 1.0
            low, high, total = cells[place, 0], cells[place, 1], cells[place, 2] + weight
            low, high = low if low < value else value, high if high > value else value
            if total <= room or low == high:
                cells[place, 0], cells[place, 1], cells[place, 2] = low, high, total
            else:
                left[count] = value
                if len(weights):
                    left_weights[count] = weight
                count += np.uint64(1)
    return int(count)


class Grid:
    def __init__(self, sample: Floats, max_bins: int) -> None:
        """`sample` is sorted, and has no -0.0."""
        self._share, self._weight = FIRST_SHARE / max_bins, 0.0
        bits = sample[: len(sample) - len(sample) // TOP].view(np.int64)
        bits = bits ^ ((bits >> 63) & (2**63 - 1))
        lowest, highest = int(bits[0]), int(bits[-1])
        root = max((highest - lowest).bit_length() - 11, 0)
        base = lowest >> root << root
        span = highest + 1 - base
        keys = (bits - base).view(np.uint64)
        distinct = keys[np.append(True, keys[1:] != keys[:-1])]
        starts = np.arange((span >> root) + 1, dtype=np.uint64) << np.uint64(root)
        shifts = np.full(len(starts), root)
        levels: list[Ints] = []
        while True:
            counts = _between(distinct, starts)
            crowded = counts > _CROWDED
            last = len(levels) == _MAX_DEPTH or not _uneven(distinct, starts, shifts, crowded)
            pieces = (
                _between(keys, starts) / (len(sample) * self._share / 2.4)
                if last
                else counts * crowded / 16
            )
            halvings = np.minimum(np.ceil(np.log2(np.maximum(pieces, 1))).astype(np.int64), shifts)
            children, shifts = 1 << halvings, shifts - halvings
            firsts = np.cumsum(children) - children
            before = 0 if last else sum(map(len, levels)) + len(starts)
            levels.append((firsts + before) << 6 | shifts)
            shifts = shifts.repeat(children)
            steps = (np.arange(len(shifts)) - firsts.repeat(children)).view(np.uint64)
            starts = starts.repeat(children) + (steps << shifts.view(np.uint64))
            if last:
                break
        self._nodes = np.concatenate(levels)
        self._tree = base, span - 2**64 * (span >= 2**63), root, len(levels)
        self._cells = np.empty((np.searchsorted(starts, np.uint64(span), "right"), 3))
        self._cells[:] = np.inf, -np.inf, 0
        self._cells[-1] = -np.inf, np.inf, np.inf

    def count(self, values: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
        """Returns the values, with their weights, that found no room."""
        self._weight += len(values) if weights is None else weights.sum()
        given = NO_FLOATS if weights is None else weights
        left, left_weights = np.empty(len(values)), np.empty(len(given))
        room = self._share * self._weight
        count = _count(
            values, given, self._tree, self._nodes, self._cells, room, left, left_weights
        )
        return left[:count].copy(), None if weights is None else left_weights[:count].copy()

    def bins(self) -> Table:
        cells = self._cells[:-1]
        filled = np.flatnonzero(cells[:, 2])
        bins = np.zeros((len(filled), FIELDS))
        bins[:, [LOW, HIGH, WEIGHT]] = cells.take(filled, axis=0)
        return bins


def _between(keys: Any, starts: Any) -> Ints:
    return np.diff(np.searchsorted(keys, starts), append=len(keys))


def _uneven(keys: Any, starts: Any, shifts: Ints, crowded: Any) -> bool:
    """Whether more than a few of the keys lie in crowded nodes that lean to one half."""
    halves = np.uint64(1) << np.maximum(shifts - 1, 0).view(np.uint64)
    counts = _between(keys, starts)
    lower = np.searchsorted(keys, starts + halves) - np.searchsorted(keys, starts)
    leaning = crowded & (abs(2 * lower - counts) > 0.3 * counts)
    return bool(counts[leaning].sum() > 0.01 * len(keys))
