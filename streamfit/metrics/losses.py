"""The losses that regressors are trained on, with e = y_true - y_pred."""

import dataclasses

from streamfit.core.numbers import LIMIT
from streamfit.metrics.regression_base import OfErrors, RowMean
from streamfit.statistics.deviance import deviance
from streamfit.statistics.formulas import Formula, compiled_formula


@compiled_formula
def pinball_loss(y: float, p: float, alpha: float) -> float:
    return alpha * (y - p) if y > p else (1 - alpha) * (p - y)


class Pinball(OfErrors, RowMean):
    """Mean pinball loss, which is least for a prediction of the quantile `alpha`.

    >>> Pinball(0.75).update([4, 0], [0, 4]).result()
    2.0
    """

    alpha: float = dataclasses.field(default=0.5, kw_only=False)

    def check_settings(self) -> None:
        self.require(0 <= self.alpha <= 1, "alpha", "from 0 to 1")

    def row_formula(self) -> Formula:
        return pinball_loss.using(self.alpha)


@compiled_formula
def huber_loss(y: float, p: float, delta: float) -> float:
    size = abs(y - p)
    within = size if size < delta else delta
    return within * (size - within / 2)


class Huber(OfErrors, RowMean):
    """Mean Huber loss: half the squared error up to `delta`, and linear beyond."""

    delta: float = dataclasses.field(default=1.0, kw_only=False)

    def check_settings(self) -> None:
        self.require(0 < self.delta <= LIMIT, "delta", "above 0, and finite")

    def row_formula(self) -> Formula:
        return huber_loss.using(self.delta)


class PoissonDeviance(RowMean):
    """Mean Poisson deviance. y_true must not be negative, and y_pred must be positive."""

    row = deviance(1.0)


class GammaDeviance(RowMean):
    """Mean gamma deviance. Values must be positive."""

    row = deviance(2.0)


class TweedieDeviance(RowMean):
    """Mean Tweedie deviance: `power` 0 is normal, 1 Poisson, 2 gamma and 3 inverse Gaussian."""

    power: float = dataclasses.field(default=0.0, kw_only=False)

    def check_settings(self) -> None:
        known = -10 <= self.power <= 0 or 1 <= self.power <= 10
        self.require(known, "power", "from -10 to 0 or from 1 to 10")

    def row_formula(self) -> Formula:
        return deviance(self.power)
