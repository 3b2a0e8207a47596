"""Single rows that wait to be folded together."""

import struct
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from streamfit.core.gate import CLOSED, NOTHING, Admit
from streamfit.core.numbers import LIMIT
from streamfit.core.plan import Plan
from streamfit.core.threads import next_lock
from streamfit.states.kernels import BUFFERED_ROWS

BUFFER_ENTRIES = BUFFERED_ROWS  # a row takes one or two
_ENTRIES_WITH_TUPLES = 1024  # they are slower to fold, which every read does
_SHUT = (*CLOSED, *CLOSED)
_WEIGHT = Admit("real", 0.0, LIMIT).converter()


class RowBuffer:
    """Holds rows that a gate admits.

    `pending` has y_true and y_pred for each. It is extended in one step, without the lock. A row
    with a weight or other columns has a tuple of them all in place of y_pred.
    """

    __slots__ = (
        *("_converters", "_gate", "_others", "error_type", "has_tuples"),
        *("lane", "lock", "pending", "plan", "running"),
    )
    entries_per_row = 2

    def __init__(self, plan: Plan) -> None:
        self.plan, self.lock = plan, next_lock()
        self.pending: list[Any] = []
        self.has_tuples = False
        self._gate: Mapping[str, Admit] = {}
        self._converters: dict[str, Callable[[Any], Any]] = {}
        self._others: list[tuple[str, Callable[[Any], Any]]] = []  # converters beyond the two
        # What `update` itself lets in: a type and a range for y_true and for y_pred.
        self.lane: tuple[Any, ...] = _SHUT
        self.error_type: Any = None  # see ErrorBuffer
        # Where a reader keeps totals that include these rows. Any other change takes it away.
        self.running: list[Any] | None = None

    def _follow(self, gate: Mapping[str, Admit]) -> None:
        self._gate = {"y_true": NOTHING, "y_pred": NOTHING, **gate}
        converters = {name: admit.converter() for name, admit in self._gate.items()}
        self._others, self._converters, self.lane = list(converters.items())[2:], converters, _SHUT

    def _is_full(self) -> bool:
        return len(self.pending) >= (_ENTRIES_WITH_TUPLES if self.has_tuples else BUFFER_ENTRIES)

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

    def _buffered_columns(self, entries: tuple[Any, ...], has_tuples: bool) -> dict[str, Any]:
        columns: dict[str, Any] = {"y_true": entries[::2], "y_pred": entries[1::2]}
        if has_tuples:
            rows = (row if row.__class__ is tuple else (row, 1.0) for row in columns["y_pred"])
            names = ["y_pred", "sample_weight", *list(self._gate)[2:]]
            columns.update(zip(names, zip(*rows, strict=True), strict=True))
        return columns

    def _arguments(self, entries: tuple[Any, ...], has_tuples: bool) -> dict[str, Any]:
        """Some entries as the arguments of `update`."""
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
        return arguments


class ErrorBuffer(RowBuffer):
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

    def _buffered_columns(self, entries: tuple[Any, ...], has_tuples: bool) -> dict[str, Any]:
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
