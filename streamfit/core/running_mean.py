"""A quick `result()` for a mean that is read after every row."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from streamfit.core.accumulator import Answers
from streamfit.core.metric import Metric
from streamfit.core.statistic import Reading


class RunningMean(Metric, abstract=True):
    """Adds only the buffered rows that no read has seen yet to the totals of the last read.

    The rows are always added in order onto the committed totals, so the result does not depend on
    when it was read before.
    """

    root: ClassVar[bool] = False  # the result is the mean's square root

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "_row_value", self.row_value())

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
        seen, total, weight = running[0]
        pending, row_value = ledger.pending, self._row_value  # type: ignore[attr-defined]
        try:
            while seen < len(pending):
                total += row_value(pending[seen], pending[seen + 1])
                weight += 1.0
                seen += 2
        except (IndexError, TypeError):  # another thread committed, or added a weighted row
            return self._folded_result()
        if ledger.running is not running or not weight:
            return self._folded_result()
        running[0] = seen, total, weight
        return math.sqrt(total / weight) if self.root else total / weight

    def _folded_result(self) -> Any:
        return Answers(self, Reading(self._ledger.snapshot().state, 1)).result()

    def _start_running(self) -> list[tuple[int, float, float]] | None:
        ledger = self._ledger
        with ledger.lock:
            if self._row_value and ledger.has_plain_rows_only:  # type: ignore[attr-defined]
                totals = self.total_and_weight(Reading(ledger.state, 1))
                ledger.running = None if totals is None else [(0, *totals)]
            return ledger.running
