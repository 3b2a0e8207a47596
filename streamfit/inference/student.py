"""Student's t distribution."""

import functools
import math
from statistics import NormalDist

_NORMAL_FROM = 1e6  # degrees of freedom


def _incomplete_beta(x: float, rest: float, a: float, b: float) -> float:
    """The regularised one, by its continued fraction. `rest` is 1 - x, without the rounding."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _incomplete_beta(rest, x, b, a)
    fraction = 1.0
    for m in range(60, -1, -1):  # with a or b at one half, this is deep enough
        fraction = 1 + (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)) / fraction
        fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / fraction
    scale = math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b))
    return x**a * rest**b * scale / a / fraction


def both_tails(t: float, freedom: float) -> float:
    """The chance of a value further from 0 than `t`."""
    if freedom >= _NORMAL_FROM:
        return math.erfc(abs(t) / math.sqrt(2))
    square = min(t * t, 1e300)
    total = freedom + square
    return _incomplete_beta(freedom / total, square / total, freedom / 2, 0.5)


def critical(level: float, freedom: float) -> float:
    """The t that `level` of the distribution lies within; infinite with no degree of freedom."""
    if not freedom >= 1:
        return math.inf
    step = 1 << max(int(min(freedom, _NORMAL_FROM)).bit_length() - 6, 0)  # so that few are solved
    return _critical(level, math.inf if freedom >= _NORMAL_FROM else freedom // step * step)


@functools.lru_cache(4096)
def _critical(level: float, freedom: float) -> float:
    low = high = -NormalDist().inv_cdf((1 - level) / 2)
    while both_tails(high, freedom) > 1 - level:
        low, high = high, 2 * high + 1e-9
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if both_tails(middle, freedom) > 1 - level else (low, middle)
    return high
