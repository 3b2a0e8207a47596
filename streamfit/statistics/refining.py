"""The statistics of a further pass, which sharpens a digest around its quantile."""

import numpy as np

from streamfit.core.block import Block
from streamfit.core.numbers import weighty
from streamfit.core.statistic import Statistic
from streamfit.states.digest import DEFAULT_MAX_BINS, Digest
from streamfit.states.kernels import Floats
from streamfit.states.state import Bundle
from streamfit.statistics.formulas import Formula, pairs, placed


class AroundBounds(Statistic[Bundle, None]):
    """Digests of a formula's values within each pair of bounds, and between the pairs.

    `low` and `high` have a row for each quantile, in rising order, and a column for each slot.
    """

    def __init__(self, key: str, formula: Formula, low: Floats, high: Floats) -> None:
        self.key, self.formula, self.low, self.high = key, formula, low, high

    def new_state(self) -> Bundle:
        regions = range(2 * len(self.low) + 1)
        return Bundle({str(i): Digest(DEFAULT_MAX_BINS // (1 if i % 2 else 2)) for i in regions})

    def absorb(self, state: Bundle, block: Block) -> None:
        if not (block := weighty(block)).rows:
            return
        values = self.formula.values(block)
        weights, slots, size = placed(block, block.get(pairs).width)
        place, regions = 0 if slots is None else slots, np.zeros(len(values), np.int16)
        for low, high in zip(self.low, self.high, strict=True):
            regions += values >= low[place]
            regions += values > high[place]
        for region, digest in enumerate(state.states.values()):
            rows = np.flatnonzero(regions == region)
            picked = [None if each is None else each[rows] for each in (values, weights, slots)]
            digest.add(*picked, size)

    def read(self, state: Bundle, size: int) -> None:
        """It is read by the statistic that it refines."""
