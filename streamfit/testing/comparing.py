"""Comparisons of results of any shape."""

import contextlib
import dataclasses
import math
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from streamfit.core.accumulator import Accumulator

ROUNDING = 1e-12


def expect(condition: Any, complaint: str) -> None:
    """An assertion that `python -O` keeps."""
    if not condition:
        raise AssertionError(complaint)


def plain(result: Any) -> Any:
    """A result as floats in lists and dicts."""
    if hasattr(result, "counts"):
        return {"labels": result.labels, "counts": result.counts.tolist()}
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        return plain(dataclasses.asdict(result))
    if isinstance(result, dict):
        return {key: plain(value) for key, value in result.items()}
    if isinstance(result, list | tuple | np.ndarray):
        return [plain(value) for value in result]
    return result.item() if isinstance(result, np.generic) else result


def leaves(result: Any, path: tuple[Any, ...] = ()) -> dict[tuple[Any, ...], Any]:
    """Each value by the keys and indexes that lead to it."""
    result = result if path else plain(result)
    if not isinstance(result, dict | list):
        return {path: result}
    items = result.items() if isinstance(result, dict) else enumerate(result)
    return {at: leaf for key, item in items for at, leaf in leaves(item, (*path, key)).items()}


def assert_close(actual: Any, expected: Any, tolerance: float = ROUNDING) -> None:
    """Floats agree to `tolerance`, relative or absolute, and all else exactly. NaN equals NaN."""
    found, wanted = leaves(actual), leaves(expected)
    if found.keys() != wanted.keys():
        raise AssertionError(f"got {actual!r:.400}, expected {expected!r:.400}")
    for path, leaf in wanted.items():
        value = found[path]
        same = value == leaf
        if not same and isinstance(leaf, float) and isinstance(value, int | float):
            same = math.isclose(value, leaf, rel_tol=tolerance, abs_tol=tolerance)
            same |= math.isnan(value) and math.isnan(leaf)
        expect(same, f"got {value!r}, expected {leaf!r}" + f" at {list(path)}" * bool(path))


def assert_same_bits(actual: Any, expected: Any) -> None:
    found, wanted = repr(plain(actual)), repr(plain(expected))
    expect(found == wanted, f"got {found:.400}, expected exactly {wanted:.400}")


def assert_within(bounds: Any, result: Any, tolerance: float = ROUNDING) -> None:
    """`bounds` has a (low, high) pair for each float of `result`."""
    ends, values = leaves(bounds), leaves(result)
    expect(len(ends) == 2 * len(values), f"{bounds!r:.400} are no bounds for {result!r:.400}")
    for path, value in values.items():
        low, high = ends[*path, 0], ends[*path, 1]
        slack = tolerance * max(1, abs(value)) if math.isfinite(value) else 0
        holds = low - slack <= value <= high + slack or all(map(math.isnan, (low, value, high)))
        expect(holds, f"{value!r} is not within the bounds ({low!r}, {high!r})")


@contextlib.contextmanager
def refused(
    accumulator: Accumulator,
    error: type[Exception] | tuple[type[Exception], ...],
    match: Any = None,
) -> Iterator[SimpleNamespace]:
    """The block must raise `error`, later `.value`, and leave the accumulator's bytes alone."""
    before, caught = accumulator.to_bytes(), SimpleNamespace(value=None)
    try:
        yield caught
    except error as raised:
        caught.value = raised
        expect(re.search(match or "", str(raised)), f"{match!r} is not in the message: {raised}")
    expect(caught.value is not None, f"{error} was not raised")
    expect(accumulator.to_bytes() == before, "the refused call changed the state")
