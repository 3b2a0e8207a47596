"""A quick `result()` for a mean that is read after every row."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from streamfit.core.accumulator import Answers
from streamfit.core.metric import Metric
from streamfit.core.reading import Reading


class RunningMean(Metric, abstract=True):
    """Adds only the buffered rows that no read has seen yet to the totals of the last read.

    The rows are always added in order, apart from the committed totals, so the result does not
    depend on when it was read before.
    """

    root: ClassVar[bool] = False  # the result is the mean's square root

    @abstractmethod
    def row_value(self) -> Callable[[Any, Any], float] | None:
        """What one row adds to the total, or None if these settings allow no short cut."""

    @abstractmethod
    def total_and_weight(self, reading: Reading) -> tuple[float, float] | None:
        """The committed totals, or None if they allow no short cut."""

    def result(self) -> Any:
        """The value over all rows counted so far; NaN if there are none."""
        ledger = self._ledger
        running = ledger.running
        if running is None and (running := self._start_running()) is None:
            return self._folded_result()
        (seen, added), row_value, paired, root, total, weight = running
        pending = ledger.pending
        count = len(pending)
        try:
            while seen < count:
                if paired:
                    added += row_value(pending[seen], pending[seen + 1])
                    seen += 2
                else:
                    added += row_value(pending[seen], 0.0)
                    seen += 1
        except (IndexError, TypeError):  # another thread committed, or added a weighted row
            return self._folded_result()
        if ledger.running is not running:
            return self._folded_result()
        running[0] = seen, added
        mean = (total + added) / (weight + (seen * 0.5 if paired else seen))
        return math.sqrt(mean) if root else mean

    def _folded_result(self) -> Any:
        return Answers(self, Reading(self._ledger.snapshot().state, 1)).result()

    def _start_running(self) -> list[Any] | None:
        ledger = self._ledger
        with ledger.lock:
            if (row_value := self.row_value()) and not (ledger.has_tuples or ledger.batches.rows):
                totals = self.total_and_weight(Reading(ledger.state, 1))
                if totals and totals[1]:
                    paired = ledger.entries_per_row == 2
                    ledger.running = [(0, 0.0), row_value, paired, self.root, *totals]
            return ledger.running
