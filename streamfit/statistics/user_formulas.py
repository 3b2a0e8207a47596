"""A user's row formula, written for NumPy arrays or for floats, and checked row by row."""

import collections
import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamfit.core.block import Block
from streamfit.core.numbers import Fault
from streamfit.errors import SettingError
from streamfit.states.kernels import Floats, compile_lock
from streamfit.statistics.fingerprint import fingerprint, frozen, words
from streamfit.statistics.formulas import Formula, pairs

_LARGEST = 1e200  # a sum of such values times any weights cannot overflow
_WORTH_COMPILING = 100_000  # rows in a block
_quietly = np.errstate(all="ignore")
# Labels, probabilities, and numbers of both signs and many sizes. They are part of a saved
# formula's fingerprint, and so must not change.
_PROBES = (
    ([0.0, 1.0, 1.0, 0.0, 1.0], [0.0, 1.0, 0.0, 1.0, 1.0]),
    ([0.0, 1.0, 1.0, 0.0], [0.13719, 0.29173, 0.91387, 0.73291]),
    ([1.37193, 5.91871, 0.0031793, 71.9313, 2.0], [2.93719, 4.17391, 0.73913, 19.7139, 2.0]),
    (
        [-3.17391, 0.71937, -0.37913, 9173.19, 3.91733],
        [1.93171, -7.31973, -9.1937, 7.1379, 8391.73],
    ),
    ([7.319713e8, 0.193713, 3.719137e5], [1.379313, 9.137197e8, 1.973191e5]),
)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class UserFormula(Formula):
    """`function` takes arrays and `one_row` floats, whichever the user wrote."""

    name: str
    fingerprint: str
    one_row: Callable[[float, float], Any]

    @property
    def key(self) -> str:
        return f"user:{self.name}:{self.fingerprint}"

    @property
    def row_tests(self) -> tuple[Callable[[Any, Any], bool], ...]:
        one_row, largest = self.one_row, _LARGEST / 2  # arrays may round otherwise than floats

        def is_finite(y: float, p: float) -> bool:
            try:
                return -largest < float(one_row(float(y), float(p))) < largest
            except Exception:  # the row goes the way of a batch, which has the message
                return False

        return (is_finite,)

    def faults(self, block: Block, keep_values: bool) -> tuple[Fault | None, ...]:
        faults = super().faults(block, keep_values)
        true, pred, width = block.get(pairs)
        if any(faults):  # the formula only ever sees valid numbers
            valid = ~np.any([fault.bad for fault in faults if fault], axis=0).repeat(width)
            values = np.zeros(len(true))
            values[valid] = self.function(true[valid], pred[valid]) if valid.any() else 0
        else:
            values = self.values(block)
        if block.batch.admitted or (values.min() >= -_LARGEST and values.max() <= _LARGEST):
            return faults
        bad: Any = ~(abs(values) <= _LARGEST).reshape(-1, width)

        def reason(row: int) -> str:
            at = row * width + bad[row].argmax()
            return (
                f"the formula of {self.name} gives {values[at]:g} for y_true={true[at].item()!r} "
                f"and y_pred={pred[at].item()!r}, not a finite number within ±{_LARGEST:g}"
            )

        return *faults, Fault("y_pred", bad.any(axis=1), reason)


def _of_arrays(function: Callable[..., Any]) -> Callable[[Floats, Floats], Floats]:
    @_quietly
    def of_arrays(true: Floats, pred: Floats) -> Floats:
        true, pred = true.view(), pred.view()
        true.flags.writeable = pred.flags.writeable = False  # they may be the caller's own
        values = np.asarray(function(true, pred))
        if values.shape != true.shape or values.dtype.kind not in "biuf":
            raise SettingError("per_row must give one real number for each row")
        return np.ascontiguousarray(values, np.float64)

    return of_arrays


@_quietly
def _looped(function: Callable[..., Any], true: Floats, pred: Floats) -> Floats:
    """NaN where the arithmetic fails."""
    values = []
    for y, p in zip(true.tolist(), pred.tolist(), strict=True):
        try:
            value = function(y, p)
            values.append(math.nan if isinstance(value, complex) else float(value))
        except (ArithmeticError, ValueError):
            values.append(math.nan)
    return np.array(values)


_compiled: dict[tuple[Any, str], Callable[..., Floats] | None] = {}


@functools.cache
def _record(fields: tuple[str, ...]) -> Any:
    """Numba takes two such classes with the same fields for one."""
    return collections.namedtuple("Settings", fields)


def _compile(method: Any, settings: dict[str, Any]) -> Callable[..., Floats] | None:
    """The loop as machine code, with a tuple of the settings for `self`; None if Numba cannot."""
    import numba

    def loop(own: Any, true: Floats, pred: Floats) -> Floats:
        values = np.empty(len(true))
        for i in range(len(true)):
            values[i] = one_row(own, true[i], pred[i])
        return values

    with contextlib.suppress(Exception):
        own = _record(tuple(settings))(**settings)
        one_row = numba.njit(boundscheck=True)(method)
        floats = numba.types.Array(numba.float64, 1, "C", readonly=True)
        kernel = numba.njit([(numba.typeof(own), floats, floats)], nogil=True)(loop)
        return functools.partial(kernel, own)
    return None


def _of_floats(bound: Any, settings: dict[str, Any], mark: str) -> Callable[..., Floats]:
    def of_arrays(true: Floats, pred: Floats) -> Floats:
        if len(true) >= _WORTH_COMPILING:
            key = bound.__func__.__code__, mark
            with compile_lock:
                if key not in _compiled:
                    _compiled[key] = _compile(bound.__func__, settings)
            with contextlib.suppress(ArithmeticError, ValueError, IndexError):  # found row by row
                if compiled := _compiled[key]:
                    return compiled(true, pred)
        return _looped(bound, true, pred)

    return of_arrays


def _probed(evaluate: Callable[..., Floats]) -> tuple[Floats, Exception | None]:
    """The values for the probes, NaN where they are not finite, and the last error if all fail."""
    parts, errors = [], []
    for true, pred in _PROBES:
        try:
            parts.append(evaluate(np.array(true), np.array(pred)))
        except Exception as error:
            parts.append(np.full(len(true), np.nan))
            errors.append(error)
    values = np.concatenate(parts)
    values[~np.isfinite(values)] = np.nan
    return values, errors[-1] if len(errors) == len(parts) else None


def _agree(values: Floats, others: Floats) -> bool:
    both = ~np.isnan(values + others)
    return np.allclose(values[both], others[both], 1e-6, 1e-9)


def user_formula(metric: Any, settings: dict[str, Any]) -> UserFormula:
    """`metric.per_row`, which is tried on a few fixed rows to learn how it can be called."""
    cls, name = type(metric), metric.kind
    bound = frozen(cls.per_row).__get__(metric)
    on_arrays = _of_arrays(bound)

    def alone(y: float, p: float) -> float:
        return on_arrays(np.array([y]), np.array([p])).item()

    by_arrays, array_error = _probed(on_arrays)
    by_floats, float_error = _probed(functools.partial(_looped, bound))
    if array_error and (float_error or np.isnan(by_floats).all()):
        raise SettingError(
            f"{cls.__name__}.per_row(self, y_true, y_pred) must take arrays or floats and give a "
            f"number for each row, but it raised {array_error!r}"
        ) from array_error
    if array_error and isinstance(array_error, SettingError):
        raise SettingError(f"{cls.__name__}.{array_error}, not their sum or mean")
    takes_floats = array_error or (not float_error and _agree(by_arrays, by_floats))
    if not array_error and not _agree(by_arrays, _probed(functools.partial(_looped, alone))[0]):
        raise SettingError(
            f"{cls.__name__}.per_row gives a row another value alone than among others, so its "
            "partials could not merge; use only each row's own y_true and y_pred"
        )
    values = [f"{value + 0.0:.3e}" for value in (by_floats if array_error else by_arrays).tolist()]
    mark = fingerprint(cls, cls.per_row, settings, values)
    function = _of_floats(bound, settings, mark) if array_error else on_arrays
    plain = {"abs", "min", "max", "math", *dir(math), *settings}  # these never warn
    used = set(filter(str.isidentifier, [word.lstrip(".") for word in words(bound.__code__)]))
    silent = used <= plain and not bound.__closure__
    one_row = alone if not takes_floats else bound if silent else _quietly(bound)
    return UserFormula(function, None, name=name, fingerprint=mark, one_row=one_row)
