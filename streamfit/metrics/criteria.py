"""Information criteria: a log-likelihood, charged for the model's parameters."""

import dataclasses
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from streamfit.core.metric import Metric
from streamfit.core.reading import Reading
from streamfit.core.statistic import WEIGHT, Statistic
from streamfit.metrics.classifier_base import OfClassifier
from streamfit.metrics.probability import LogLikelihood
from streamfit.metrics.regression import GaussianLogLikelihood
from streamfit.states.kernels import Floats


class _Criterion(OfClassifier, abstract=True):
    bigger_is_better = False
    undefined_when = GaussianLogLikelihood.undefined_when

    n_params: float = dataclasses.field(kw_only=False)
    likelihood: Literal["gaussian", "categorical"] = "gaussian"
    sigma: float | None = None

    @abstractmethod
    def charge(self, weight: Floats) -> Floats | float:
        """For each parameter."""

    def check_settings(self) -> None:
        super().check_settings()
        self.require(0 <= self.n_params < np.inf, "n_params", "0 or more, and finite")
        if self.likelihood == "gaussian":
            unlabelled = (self.labels, self.pos_label) == (None, 1)
            self.require(unlabelled, "likelihood", '"categorical" with labels= or pos_label=')
        else:
            self.require(self.sigma is None, "likelihood", '"gaussian" with sigma=')

    def _log_likelihood(self) -> Metric:
        if self.likelihood == "gaussian":
            return GaussianLogLikelihood(sigma=self.sigma, multioutput="raw_values")
        return LogLikelihood(labels=self.labels, pos_label=self.pos_label)

    def statistics(self) -> Sequence[Statistic[Any, Any]]:
        return self._log_likelihood().statistics()

    def results_by_slot(self, reading: Reading) -> Floats:
        values = np.array(self._log_likelihood().results_by_slot(reading))
        joint = values.sum(axis=1) if values.ndim > 1 else values  # of independent outputs
        return self.n_params * self.charge(reading[WEIGHT]) - 2 * joint


class AIC(_Criterion):
    """Akaike's information criterion, 2 `n_params` - 2 log-likelihood.

    >>> round(AIC(2, likelihood="categorical").update([1, 0], [0.5, 0.5]).result(), 4)
    6.7726
    """

    def charge(self, weight: Floats) -> float:
        return 2.0


class BIC(_Criterion):
    """The Bayesian information criterion, ln(n) `n_params` - 2 log-likelihood."""

    def charge(self, weight: Floats) -> Floats:
        return np.log(weight)
