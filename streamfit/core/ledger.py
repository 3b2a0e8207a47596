"""An accumulator's data: its state, its buffer of single rows and the lock around both."""

import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from streamfit.core.block import Batch, as_batch
from streamfit.core.columns import is_one_value
from streamfit.core.folding import Partial, fold, locate, merge_into
from streamfit.core.gate import CLOSED, NOTHING, SCALAR_TYPES, Admit
from streamfit.core.numbers import LIMIT
from streamfit.core.small_batches import LARGEST, SmallBatches
from streamfit.core.statistic import ROWS, Plan
from streamfit.core.threads import next_lock
from streamfit.states.kernels import BUFFERED_ROWS
from streamfit.states.keyed import UNNAMED
from streamfit.states.state import ClashError, Undo

BUFFER_ENTRIES = BUFFERED_ROWS  # a row takes one or two
_ENTRIES_WITH_TUPLES = 1024  # they are slower to fold, which every read does
_SHUT = (*CLOSED, *CLOSED)
_WEIGHT = Admit("real", 0.0, LIMIT).converter()


class Ledger:
    """Rows are folded outside the lock, then merged inside it, all or nothing.

    `pending` holds y_true and y_pred for each buffered row. It is extended in one step, without
    the lock. A row with a weight or other columns has a tuple of them all in place of y_pred.
    """

    __slots__ = (
        *(
            "_converters",
            "_gate",
            "_others",
            "batches",
            "_skip",
            "_skipped",
            "_stale",
            "error_type",
            "has_tuples",
        ),
        *("lane", "lock", "pending", "plan", "running", "state"),
    )
    entries_per_row = 2

    def __init__(self, plan: Plan, skip: bool) -> None:
        self.plan, self._skip = plan, skip
        self.state, self._skipped = plan.new_state(), 0
        self.lock = next_lock()
        self.pending: list[Any] = []
        self.has_tuples = False
        self.batches = SmallBatches()
        self._others: list[tuple[str, Callable[[Any], Any]]] = []  # converters beyond the two
        self._gate: Mapping[str, Admit] = {}
        self._converters: dict[str, Callable[[Any], Any]] = {}
        self._stale = True
        # What `update` itself lets into the buffer: a type and a range for y_true and for y_pred.
        self.lane: tuple[Any, ...] = _SHUT
        self.error_type: Any = None  # see ErrorLedger
        # Where a reader keeps totals that include the buffer. A commit takes it away.
        self.running: list[Any] | None = None

    def add(self, y_true: Any, y_pred: Any, weight: Any, columns: dict[str, Any]) -> None:
        row = y_true, y_pred, weight, columns
        if y_true.__class__ in SCALAR_TYPES:
            if self._buffer(*row) or (self._stale and self._open_gate() and self._buffer(*row)):
                if len(self.pending) >= (
                    _ENTRIES_WITH_TUPLES if self.has_tuples else BUFFER_ENTRIES
                ):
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
            gate = self.plan.gate(self.state)
            if gate is not None:
                self._gate = {"y_true": NOTHING, "y_pred": NOTHING, **gate}
                self._converters = {name: admit.converter() for name, admit in self._gate.items()}
                self._others = list(self._converters.items())[2:]
                if not (self.plan.order or self.plan.row_tests):
                    self.batches.follow(self._gate)
            self._stale, self.lane = False, _SHUT
            return gate is not None

    def _buffer(self, y_true: Any, y_pred: Any, weight: Any, columns: dict[str, Any]) -> bool:
        converters = self._converters
        if not converters:
            return False
        true, pred = converters["y_true"](y_true), converters["y_pred"](y_pred)
        preds: Any = (pred,)
        if y_pred.__class__ is dict and self.plan.roles["y_pred"] == "models":
            pred, preds, columns = 0, y_pred.values(), {**columns, "y_pred": y_pred}
        if true is None or pred is None:
            return False
        tests = self.plan.row_tests
        extra = self._others
        if weight is None and not (columns or extra or tests):
            if (
                self.lane is _SHUT
                and not self.has_tuples
                and y_true.__class__ in (float, int, bool, str)
            ):
                self._open_lane(y_true.__class__, y_pred.__class__)
            return self._append(true, pred, ())
        others = [1.0 if weight is None else _WEIGHT(weight)]
        if columns or extra:
            if len(columns) != len(extra) or dict in map(type, columns.values()):
                columns = _flattened(columns)
            if len(columns) != len(extra):
                return False
            for name, convert in extra:
                others.append(convert(columns.get(name)))
        if None in others or (
            tests and not all(test(true, each) for test in tests for each in preds)
        ):
            return False
        if others == [1.0]:
            return self._append(true, pred, ())
        with self.lock:
            self.has_tuples, self.running = True, None
            self.lane, self.error_type = _SHUT, None
            return self._append(true, pred, others)

    def _append(self, true: Any, pred: Any, others: Any) -> bool:
        self.pending += (true, (pred, *others) if others else pred)
        return True

    def _open_lane(self, true_type: type, pred_type: type) -> None:
        true, pred = self._gate["y_true"].span(true_type), self._gate["y_pred"].span(pred_type)
        self.lane = true + pred

    def add_batch(self, batch: Batch) -> None:
        if not batch.rows:
            return
        try:
            self.merge(fold(self.plan, batch, self._skip, 0, batch.rows))
        except ClashError as clash:
            raise locate(clash, self.plan, batch, self._skip, self.snapshot().state) from None

    def flush(self) -> None:
        """Commit the buffer if it is full."""
        full = _ENTRIES_WITH_TUPLES if self.has_tuples else BUFFER_ENTRIES
        if len(self.pending) >= full:
            with self.lock:
                if len(self.pending) >= full:  # no other thread has done it meanwhile
                    self.merge(None)

    def merge(self, partial: Partial | None) -> None:
        """Commit the buffered rows, and then `partial`."""
        with self.lock:
            pending, undo = self.pending, Undo()
            count = len(pending)
            try:
                if count:
                    buffered = self._fold_buffer(pending[:count], self.has_tuples)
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

    def _buffered_columns(self, entries: list[Any], has_tuples: bool) -> dict[str, Any]:
        columns: dict[str, Any] = {"y_true": entries[::2], "y_pred": entries[1::2]}
        if has_tuples:
            rows = (row if row.__class__ is tuple else (row, 1.0) for row in columns["y_pred"])
            names = ["y_pred", "sample_weight", *list(self._gate)[2:]]
            columns.update(zip(names, zip(*rows, strict=True), strict=True))
        return columns

    def _fold_buffer(self, entries: list[Any], has_tuples: bool) -> Partial:
        arguments: dict[str, Any] = {}
        for name, values in self._buffered_columns(entries, has_tuples).items():
            is_real = name == "sample_weight" or self._gate[name].kind == "real"
            if is_real and not isinstance(values, np.ndarray):
                values = np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))
            argument, dot, column = name.partition(".")
            if not dot and self.plan.roles[name] == "models":  # it only held the models' place
                continue
            arguments[argument] = arguments.get(argument, {}) | {column: values} if dot else values
        if "sample_weight" in arguments and np.all(arguments["sample_weight"] == 1):
            del arguments["sample_weight"]
        return self._fold(arguments)

    def _fold(self, arguments: dict[str, Any]) -> Partial:
        batch = as_batch(arguments, self.plan.roles, history=False)._replace(admitted=True)
        return fold(self.plan, batch, self._skip, 0, batch.rows)

    def snapshot(self) -> Partial:
        """An independent copy with the buffered rows folded in."""
        with self.lock:
            state, skipped = self.state.copy(), self._skipped
            entries, has_tuples = self.pending.copy(), self.has_tuples
            held = self.batches.arguments() if self.batches.rows else None
        if entries:
            state.merge(self._fold_buffer(entries, has_tuples).state, None, None)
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


class ErrorLedger(Ledger):
    """For metrics of y_true - y_pred alone: buffering one float a row is a quarter faster.

    An entry is an error, or a tuple of an error and its weight. Once `error_type` is float,
    `update` may add the errors of floats itself.
    """

    __slots__ = ()
    entries_per_row = 1

    def _append(self, true: Any, pred: Any, others: Any) -> bool:
        error = true - pred
        if abs(error) > LIMIT:
            return False
        self.pending.append((error, *others) if others else error)
        return True

    def _open_lane(self, true_type: type, pred_type: type) -> None:
        self.error_type = float

    def _buffered_columns(self, entries: list[Any], has_tuples: bool) -> dict[str, Any]:
        columns: dict[str, Any] = {"y_true": entries, "y_pred": np.zeros(len(entries))}
        if has_tuples:
            rows = (row if row.__class__ is tuple else (row, 1.0) for row in entries)
            columns.update(zip(["y_true", "sample_weight"], zip(*rows, strict=True), strict=True))
        return columns


def _flattened(columns: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for argument, given in columns.items():
        if given.__class__ is dict:
            flat.update({f"{argument}.{name}": value for name, value in given.items()})
        elif given is not None:
            flat[argument] = given
    return flat
