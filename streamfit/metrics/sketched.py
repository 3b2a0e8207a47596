"""What every metric on a digest shares."""

import functools
import itertools
from typing import Any, cast

import numpy as np

from streamfit.core.metric import Metric
from streamfit.core.reading import Reading
from streamfit.core.statistic import ROWS
from streamfit.states.digest import DEFAULT_MAX_BINS
from streamfit.states.kernels import F

_PIECE_BINS = 200_000
_MOST_PIECES = 16  # each one passes over all the values that wait


def in_pieces(by_slot: F) -> F:
    """Reads a large state a few slots at a time: a reading takes many times the state's memory."""

    @functools.wraps(by_slot)
    def read(metric: Any, reading: Reading) -> Any:
        bins = np.cumsum(np.minimum(reading[ROWS], DEFAULT_MAX_BINS)) if reading.size > 1 else [0]
        pieces = min(int(bins[-1] // _PIECE_BINS), _MOST_PIECES)
        if pieces < 2:
            return by_slot(metric, reading)
        edges = np.searchsorted(bins, np.linspace(0, bins[-1], pieces + 1)[1:-1])
        parts = []
        for start, stop in itertools.pairwise(np.unique([0, *edges, reading.size]).tolist()):
            slot_map = np.full(reading.size, -1)
            slot_map[start:stop] = np.arange(stop - start)
            parts.append(by_slot(metric, reading.merged([slot_map], stop - start)))
        return (
            np.concatenate(parts)
            if isinstance(parts[0], np.ndarray)
            else [*itertools.chain(*parts)]
        )

    return cast(F, read)


class Sketched(Metric, abstract=True):
    """Exact up to `max_bins` distinct values, and always with `max_bins=None`."""

    max_bins: int | None = DEFAULT_MAX_BINS

    def check_settings(self) -> None:
        super().check_settings()
        fits = self.max_bins is None or 2 <= self.max_bins <= 2**40
        self.require(fits, "max_bins", "2 or more, or None")
