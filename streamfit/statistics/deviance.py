"""The unit deviance of the Tweedie distributions, with its digits kept where y is near p."""

import dataclasses

import numpy as np

from streamfit.core.numbers import BOUNDED, LIMIT, Domain
from streamfit.states.kernels import Floats, FloatsOut, Kernel, helper
from streamfit.statistics.formulas import Formula, squared_error

_POSITIVE = Domain(1 / LIMIT, LIMIT, f"is not positive, from {1 / LIMIT:g} to {LIMIT:g}")
_NOT_NEGATIVE = Domain(0.0, LIMIT, f"is not from 0 to {LIMIT:g}")
_NEAR = 1e-3  # for a relative error below this the closed form cancels, and a series takes over


@helper
def _series(x: float, power: float) -> float:
    terms = 1.0
    for k in (4, 3, 2, 1, 0):
        terms = 1 - x * ((power + k) / (k + 3)) * terms
    return x * x * terms


@Kernel
def _finish(true: Floats, pred: Floats, power: float, scale: Floats, out: FloatsOut) -> None:
    """`out` brings log(r) for Poisson and gamma, and else r^(2 - power) - 1, with r = y / p."""
    inverse, factor = 1 / (2 - power), 2 / (1 - power)
    for i in range(len(out)):
        ratio, x = true[i] / pred[i], (true[i] - pred[i]) / pred[i]
        if power == 2:
            far = 2 * (ratio - 1 - out[i])
        elif power == 1:
            far = 2 * ((ratio * out[i] if ratio > 0 else 0.0) - (ratio - 1))
        else:
            far = factor * (out[i] * inverse - (ratio - 1))
        near = _series(x, power)
        out[i] = (near if abs(x) < _NEAR else far) * (1.0 if power == 2 else scale[i])


@np.errstate(all="ignore")
def tweedie_deviance(y: Floats, p: Floats, power: float) -> Floats:
    values, scale = y / p, p
    np.log(values if power > 0 else np.maximum(values, 0), out=values)
    if power not in (1, 2):
        values *= 2 - power
        np.expm1(values, out=values)
        scale = p ** (2 - power)
    _finish(y, p, power, scale, values)
    return values


_DEVIANCE = Formula(tweedie_deviance, None, pred_domain=_POSITIVE, inner_kernels=(_finish,))


def deviance(power: float) -> Formula:
    if power == 0:
        return squared_error
    domain = BOUNDED if power < 0 else _NOT_NEGATIVE if power < 2 else _POSITIVE
    return dataclasses.replace(_DEVIANCE, domain=domain, settings=(power,))
