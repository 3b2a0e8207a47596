"""Comparisons of results of any shape."""

import contextlib
import dataclasses
import math

import numpy as np
import pytest

ROUNDING = 1e-12


def plain(result):
    """A result as floats in lists and dicts."""
    if hasattr(result, "counts"):
        return {"labels": result.labels, "counts": result.counts.tolist()}
    if dataclasses.is_dataclass(result):
        return plain(dataclasses.asdict(result))
    if isinstance(result, dict):
        return {key: plain(value) for key, value in result.items()}
    if isinstance(result, list | tuple | np.ndarray):
        return [plain(value) for value in result]
    return result.item() if isinstance(result, np.generic) else result


def leaves(result, path=()):
    result = result if path else plain(result)
    if not isinstance(result, dict | list):
        return {path: result}
    items = result.items() if isinstance(result, dict) else enumerate(result)
    return {at: leaf for key, item in items for at, leaf in leaves(item, (*path, key)).items()}


def assert_close(actual, expected, tolerance=ROUNDING):
    def near(leaf):
        number = isinstance(leaf, float)
        return pytest.approx(leaf, rel=tolerance, abs=tolerance, nan_ok=True) if number else leaf

    assert leaves(actual) == {path: near(leaf) for path, leaf in leaves(expected).items()}


def assert_same_bits(actual, expected):
    assert repr(plain(actual)) == repr(plain(expected))


def assert_within(bounds, result):
    """`bounds` has a (low, high) pair for each float of `result`."""
    ends = leaves(bounds)
    assert len(ends) == 2 * len(leaves(result))
    for path, value in leaves(result).items():
        low, high = ends[*path, 0], ends[*path, 1]
        if math.isnan(value):
            assert math.isnan(low)
            assert math.isnan(high)
        else:
            slack = ROUNDING * max(1, abs(value)) if math.isfinite(value) else 0
            assert low - slack <= value <= high + slack, path


@contextlib.contextmanager
def refused(accumulator, error, match=None):
    """The block must raise `error` and leave the accumulator's bytes as they were."""
    before = accumulator.to_bytes()
    with pytest.raises(error, match=match) as caught:
        yield caught
    assert accumulator.to_bytes() == before
