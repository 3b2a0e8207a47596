"""Exact medians in bounded memory, for rows that can be read again.

Each further pass keeps the values within the certain bounds apart from those below and above
them. That narrows the bounds about ten thousand times, until the values within them all fit.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from streamfit.core.accumulator import Accumulator
from streamfit.core.block import Block
from streamfit.core.container import unpack
from streamfit.core.ledger import Ledger
from streamfit.core.numbers import Fault
from streamfit.core.plan import Plan
from streamfit.core.reading import Reading
from streamfit.core.statistic import Statistic
from streamfit.errors import InvalidInputError, ResultError

A = TypeVar("A", bound=Accumulator)
MAX_PASSES = 64  # a pass at least halves a range of 64-bit values


class _FurtherPass(Plan):
    """Counts the same rows as the first pass, but only for the statistics being refined."""

    def __init__(self, first: Plan, refining: Plan) -> None:
        super().__init__(refining.statistics.values())
        self._first, self.roles = first, first.roles

    def faults(self, block: Block) -> Iterable[Fault | None]:
        return self._first.faults(block)


class _StandIn(Accumulator, abstract=True):
    """Takes rows as `first` does, and merges and pickles, but only to sharpen `first`."""

    kind = "further_pass"

    def __init__(self, first: Accumulator, plan: _FurtherPass) -> None:
        self._first, self.on_invalid = first, first.on_invalid
        self._ledger = Ledger(plan, first.on_invalid == "skip")

    def fresh(self) -> "_StandIn":
        return _StandIn(self._first, cast(_FurtherPass, self._ledger.plan))

    def settings(self) -> dict[str, Any]:
        return {"of": self._first, "on_invalid": self.on_invalid}

    def statistics(self) -> Iterable[Statistic[Any, Any]]:
        return self._ledger.plan.statistics.values()

    def results_by_slot(self, reading: Reading) -> Any:
        raise ResultError("a further pass has no result of its own")

    def __reduce__(self) -> tuple[Any, ...]:
        return _stand_in, (self._first, self.to_bytes())


def _stand_in(first: Accumulator, data: bytes | None = None) -> _StandIn | None:
    plan = first._ledger.plan
    refining = plan.refining(first._snapshot().state, 1)
    other = None if refining is None else _StandIn(first, _FurtherPass(plan, refining))
    if other and data:
        other.restore(unpack(data))
    return other


def refine(accumulator: A, replay: Callable[[Any], object]) -> A:
    """A copy whose quantiles are exact. `replay(other)` must feed the same rows into `other`."""
    refined = copy.copy(accumulator)
    for _ in range(MAX_PASSES):
        if (other := _stand_in(refined)) is None:
            return refined
        replay(other)
        if other.rows != accumulator.rows:
            raise InvalidInputError(
                f"the source gave {accumulator.rows:,} rows and then {other.rows:,}; an exact "
                "result needs the same rows on every pass"
            )
        ledger = refined._ledger
        ledger.plan.refine(ledger.state, other._snapshot().state, other._ledger.plan)
    raise ResultError("the bounds did not close; raise max_bins, and keep the source unchanged")
