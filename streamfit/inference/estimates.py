"""Intervals for one value and for a paired difference, from what is known of their errors."""

import math
from typing import Any, NamedTuple

import numpy as np

from streamfit.inference.student import both_tails, critical
from streamfit.states.kernels import NO_FLOATS, Floats

Range = tuple[float, float]
# With fewer buckets than this, that they all agree is no proof that there is no error.
_ENOUGH_TO_AGREE = 60


class Interval(NamedTuple):
    """A confidence interval. Where none is sound, its ends are NaN and `method` says why."""

    value: float
    low: float
    high: float
    standard_error: float
    method: str


class Difference(NamedTuple):
    """A model's value minus the baseline's, and the two-sided p-value for no difference."""

    value: float
    low: float
    high: float
    p_value: float
    standard_error: float
    method: str


class Evidence(NamedTuple):
    """What is known of one value's errors."""

    value: float
    method: str
    range: Range = (-math.inf, math.inf)  # of the metric
    sketch: Range = (0.0, 0.0)  # how far below and above the value the exact one may be
    variance: float = math.nan
    freedom: float = math.nan
    buckets: float = 0  # those that count
    # What each bucket adds to the error. Their squares sum to a variance, and models pair on them.
    deviations: Floats = NO_FLOATS
    unseen: float = 0.0  # variance that the sample cannot show
    # For a share of counted rows: the independent draws behind it, at the least and at the most.
    draws: Range | None = None
    ends: Range | None = None  # where the method finds the interval by itself


def without_interval(value: float, reason: str) -> Evidence:
    return Evidence(value, f"none: {reason}")


def most_freedom(buckets: Any) -> Any:
    """Fewer than usual: a handful of buckets hides a long tail. Simulation set the 5."""
    return np.maximum((buckets - 1) * buckets / (buckets + 5), np.minimum(buckets - 1, 1))


def freedom_of(deviations: Floats, buckets: float) -> float:
    """Fewer than the buckets give, where a few of them make most of the variance."""
    most, largest = float(most_freedom(buckets)), abs(deviations).max()
    if not 0 < largest < math.inf:
        return most
    squares = (deviations / largest) ** 2
    unevenness = squares @ squares / squares.sum() ** 2 - 1 / buckets
    return min(most, 2 / max(unevenness, 1e-9))


def _wilson(share: float, t: float, draws: float) -> Range:
    if not (draws > 0 and t < math.inf):
        return 0.0, 1.0
    pull = t * t / draws
    centre, half = share + pull / 2, math.sqrt(pull * (share * (1 - share) + pull / 4))
    return (centre - half) / (1 + pull), (centre + half) / (1 + pull)


def _shows_no_error(variance: float, value: float) -> bool:
    return math.sqrt(variance) <= 1e-13 * abs(value)


def _effective_draws(of: Evidence, spread: float, flat: bool) -> float:
    """Of a proportion that would have this variance."""
    fewest, most = of.draws or (0, math.inf)
    if flat:
        return fewest
    seen = spread / of.variance
    if most < math.inf:  # a true proportion, for which Wilson's interval allows enough
        return min(seen, most)
    return max(spread / (of.variance + of.unseen), min(seen, fewest))


def _sampling_ends(of: Evidence, t: float) -> Range:
    """On a scale that suits the range: Wilson's between two limits, logarithms above one."""
    (least, most), value = of.range, of.value
    span, flat = most - least, _shows_no_error(of.variance, value)
    if span < math.inf and (of.draws or not flat):
        share = min(max((value - least) / span, 0), 1)
        low, high = _wilson(share, t, _effective_draws(of, share * (1 - share) * span**2, flat))
        return least + low * span, least + high * span
    if flat and of.buckets < _ENOUGH_TO_AGREE:
        return of.range
    half = t * math.sqrt(of.variance)
    for limit in of.range:
        if 0 < abs(room := value - limit) < math.inf:
            if not half < 700 * abs(room):
                return of.range
            one, other = (limit + room * math.exp(sign * half / room) for sign in (-1, 1))
            return min(one, other), max(one, other)
    return value - half, value + half


def interval(of: Evidence, level: float) -> Interval:
    if math.isnan(of.variance):
        return Interval(of.value, math.nan, math.nan, math.nan, of.method)
    low, high = of.ends or _sampling_ends(of, critical(level, of.freedom))
    low, high = max(of.range[0], low - of.sketch[0]), min(of.range[1], high + of.sketch[1])
    return Interval(
        of.value, min(low, of.value), max(high, of.value), math.sqrt(of.variance), of.method
    )


def difference(model: Evidence, baseline: Evidence, level: float) -> Difference:
    value = model.value - baseline.value
    for each in (model, baseline):
        if math.isnan(each.variance):
            return Difference(value, math.nan, math.nan, math.nan, math.nan, each.method)
    deviations, span = model.deviations - baseline.deviations, model.range[1] - model.range[0]
    variance, freedom = float(deviations @ deviations), freedom_of(deviations, model.buckets)
    flat = _shows_no_error(variance, abs(model.value) + abs(baseline.value))
    variance += model.unseen + baseline.unseen
    if flat:
        if model.draws:  # as though one more draw had gone each way
            variance = 2 * (span / (model.draws[0] + 2)) ** 2
        elif model.buckets < _ENOUGH_TO_AGREE:
            variance = math.inf
    if model.ends:  # the errors of quantiles are themselves estimated from few rows
        freedom = min(freedom, model.freedom)
    below, above = model.sketch[0] + baseline.sketch[1], model.sketch[1] + baseline.sketch[0]
    if not (variance < math.inf and freedom >= 1):
        return Difference(value, -span, span, 1.0, math.inf, "paired")
    error = math.sqrt(variance)
    half, gap = critical(level, freedom) * error, max(value - below, -value - above, 0)
    p_value = both_tails(gap / error, int(freedom)) if error else float(not gap)
    low, high = max(value - below - half, -span), min(value + above + half, span)
    return Difference(value, low, high, p_value, error, "paired")
