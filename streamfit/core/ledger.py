"""An accumulator's data: its state, the rows that wait for it, and the lock around both."""

from typing import Any

import numpy as np

from streamfit.core.block import Batch, as_batch
from streamfit.core.cells import is_one_value
from streamfit.core.folding import Partial, fold, locate, merge_into
from streamfit.core.gate import SCALAR_TYPES
from streamfit.core.plan import Plan
from streamfit.core.row_buffer import ErrorBuffer, RowBuffer
from streamfit.core.small_batches import LARGEST, SmallBatches
from streamfit.core.statistic import ROWS
from streamfit.states.keyed import UNNAMED
from streamfit.states.state import ClashError, Undo


class Ledger(RowBuffer):
    """Rows are folded outside the lock, then merged inside it, all or nothing."""

    __slots__ = ("_skip", "_skipped", "_stale", "batches", "state")

    def __init__(self, plan: Plan, skip: bool) -> None:
        super().__init__(plan)
        self.state, self._skip, self._skipped = plan.new_state(), skip, 0
        self.batches = SmallBatches()
        self._stale = True  # the state may by now allow a wider gate

    def add(self, y_true: Any, y_pred: Any, weight: Any, columns: dict[str, Any]) -> None:
        row = y_true, y_pred, weight, columns
        if y_true.__class__ in SCALAR_TYPES:
            if self._buffer(*row) or (self._stale and self._open_gate() and self._buffer(*row)):
                if self._is_full():
                    self.flush()
                return
        elif y_true.__class__ is np.ndarray and not columns and self._hold(y_true, y_pred, weight):
            return
        arguments = {"y_true": y_true, "y_pred": y_pred, "sample_weight": weight, **columns}
        if columns.get("by", 0) is None and is_one_value(y_true):  # one row's null key
            arguments["by"] = [None]
        batch = as_batch(arguments, self.plan.roles, history=False)
        if not columns and 1 < batch.rows <= LARGEST and y_true.__class__ is not np.ndarray:
            cells = batch.block(0, batch.rows).cells
            if self._hold(*[cells.get((name, UNNAMED)) for name in arguments]):
                return
        self.add_batch(batch)

    def _hold(self, y_true: Any, y_pred: Any, weights: Any) -> bool:
        """Buffer a small batch of NumPy arrays, if the gate admits all of it."""
        shape: Any = getattr(y_true, "shape", ())
        if not (
            len(shape) == 1
            and 0 < shape[0] <= LARGEST
            and y_pred.__class__ is np.ndarray
            and y_pred.shape == shape
            and (weights is None or (weights.__class__ is np.ndarray and weights.shape == shape))
        ):
            return False
        with self.lock:
            batches = self.batches
            held = batches.add(y_true, y_pred, weights) or (
                self._stale and self._open_gate() and batches.add(y_true, y_pred, weights)
            )
            if held:
                self.running = None
                if batches.is_full:
                    self.merge(None)
            return held

    def _open_gate(self) -> bool:
        with self.lock:
            gate, self._stale = self.plan.gate(self.state), False
            if gate is not None:
                self._follow(gate)
                if not (self.plan.order or self.plan.row_tests):
                    self.batches.follow(self._gate)
            return gate is not None

    def add_batch(self, batch: Batch) -> None:
        if not batch.rows:
            return
        try:
            self.merge(fold(self.plan, batch, self._skip, 0, batch.rows))
        except ClashError as clash:
            raise locate(clash, self.plan, batch, self._skip, self.snapshot().state) from None

    def flush(self) -> None:
        with self.lock:
            if self._is_full():  # no other thread has emptied it meanwhile
                self.merge(None)

    def merge(self, partial: Partial | None) -> None:
        """Commit the buffered rows, and then `partial`."""
        with self.lock:
            pending, undo = self.pending, Undo()
            count = len(entries := tuple(pending))
            try:
                if count:
                    buffered = self._fold(self._arguments(entries, self.has_tuples))
                    self.state.merge(buffered.state, None, undo)
                if self.batches.rows:
                    self.state.merge(self._fold(self.batches.arguments()).state, None, undo)
                if partial is not None:
                    merge_into(self.state, partial, self.plan, self._skip, undo)
                    self._skipped += partial.skipped
                    self._stale = True
                # No call comes between these, so Ctrl-C cannot either.
                self.running, self.has_tuples, self.batches.rows = None, False, 0
                del pending[:count]
            except BaseException:
                undo.take_back()
                raise

    def _fold(self, arguments: dict[str, Any]) -> Partial:
        batch = as_batch(arguments, self.plan.roles, history=False)._replace(admitted=True)
        return fold(self.plan, batch, self._skip, 0, batch.rows)

    def snapshot(self) -> Partial:
        """An independent copy with the buffered rows folded in."""
        with self.lock:
            state, skipped = self.state.copy(), self._skipped
            entries, has_tuples = tuple(self.pending), self.has_tuples
            held = self.batches.arguments() if self.batches.rows else None
        if entries:
            state.merge(self._fold(self._arguments(entries, has_tuples)).state, None, None)
        if held:
            state.merge(self._fold(held).state, None, None)
        return Partial(state, skipped)

    def adopt(self, partial: Partial) -> None:
        """Give a new ledger a state that nothing else holds."""
        self.state, self._skipped = partial

    @property
    def rows(self) -> int:
        with self.lock:
            return (
                int(self.state.states[ROWS.key].counts(1).item())
                + self.batches.rows
                + len(self.pending) // self.entries_per_row
            )

    @property
    def touched(self) -> bool:
        if self.rows or self._skipped:
            return True
        with self.lock:
            return self.plan.takes_history and self.state.nbytes > self.plan.new_state().nbytes

    @property
    def skipped(self) -> int:
        with self.lock:
            return self._skipped + self.plan.left_out(self.state)


class ErrorLedger(ErrorBuffer, Ledger):
    __slots__ = ()
