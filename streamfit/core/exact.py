"""Exact medians in bounded memory, for rows that can be read again.

Each further pass keeps the values within the certain bounds apart from those below and above
them. That narrows the bounds about ten thousand times, until the values within them all fit.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from streamfit.core.accumulator import Accumulator
from streamfit.core.block import Block
from streamfit.core.folding import Partial
from streamfit.core.ledger import Ledger
from streamfit.core.numbers import Fault
from streamfit.core.statistic import Plan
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


def refine(accumulator: A, replay: Callable[[Any], object]) -> A:
    """A copy whose quantiles are exact. `replay(other)` must feed the same rows into `other`."""
    plan, (state, skipped) = accumulator._ledger.plan, accumulator._snapshot()
    for _ in range(MAX_PASSES):
        refining = plan.refining(state, 1)
        if refining is None:
            refined = accumulator.fresh()
            refined._ledger.adopt(Partial(state, skipped))
            return refined
        other = _stand_in(accumulator, _FurtherPass(plan, refining))
        replay(other)
        if other.rows != accumulator.rows:
            raise InvalidInputError(
                f"the source gave {accumulator.rows:,} rows and then {other.rows:,}; an exact "
                "result needs the same rows on every pass"
            )
        plan.refine(state, other._snapshot().state, refining)
    raise ResultError("the bounds did not close; raise max_bins, and keep the source unchanged")


def _stand_in(accumulator: A, plan: Plan) -> A:
    """Takes rows as `accumulator` does, and so do its fresh copies, but keeps `plan`'s state."""
    other = accumulator.fresh()
    object.__setattr__(other, "_ledger", Ledger(plan, accumulator.on_invalid == "skip"))
    object.__setattr__(other, "fresh", lambda: _stand_in(accumulator, plan))
    return other
