"""Metrics of predicted probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamfit.core.statistic import WEIGHT, Statistic
from streamfit.metrics.classifier_base import OfClassifier
from streamfit.states.kernels import Floats
from streamfit.statistics.calibration import SquaredDistance
from streamfit.statistics.likelihood import LogProbability


class _OfLikelihood(OfClassifier, abstract=True):
    def statistics(self) -> Sequence[Statistic[Any, Any]]:
        return LogProbability(self.columns, self.pos_label), WEIGHT


class CrossEntropy(_OfLikelihood):
    """Mean negative natural logarithm of the true class's probability: the log loss.

    >>> round(CrossEntropy().update([1, 0], [0.9, 0.2]).result(), 4)
    0.1643
    """

    bigger_is_better = False

    def formula(self, total: Floats, weight: Floats) -> Floats:
        return -total / weight


class LogLoss(CrossEntropy):
    """Cross entropy, under its other name."""


class LogLikelihood(_OfLikelihood):
    """Summed natural logarithm of the true class's probability."""

    def formula(self, total: Floats, weight: Floats) -> Floats:
        return np.where(weight > 0, total, np.nan)


class BrierScore(OfClassifier):
    """Mean squared error of the probability; of more than two classes, summed over them."""

    bigger_is_better = False

    def statistics(self) -> Sequence[Statistic[Any, Any]]:
        return SquaredDistance(self.columns, self.pos_label), WEIGHT

    def formula(self, total: Floats, weight: Floats) -> Floats:
        return total / weight
