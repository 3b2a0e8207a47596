"""Whether probabilities come true as often as they say."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from streamfit.core.statistic import Statistic
from streamfit.metrics.classifier_base import OfClassifier
from streamfit.metrics.curve import Curve
from streamfit.states.kernels import Floats
from streamfit.statistics.calibration import BinTotals, ProbabilityBins


class _OfBins(OfClassifier, abstract=True):
    n_bins: int = 10

    def check_settings(self) -> None:
        super().check_settings()
        self.require(1 <= self.n_bins <= 10_000, "n_bins", "from 1 to 10,000")

    def statistics(self) -> Sequence[Statistic[Any, Any]]:
        return [ProbabilityBins(self.columns, self.pos_label, self.n_bins)]


@dataclasses.dataclass(frozen=True, eq=False)
class Calibration(Curve):
    """For each bin with rows: the share that came true, the mean probability and the weight."""

    prob_true: Floats
    prob_pred: Floats
    weights: Floats


class CalibrationCurve(_OfBins):
    """The reliability diagram: a result with `.prob_true`, `.prob_pred` and `.weights`.

    >>> CalibrationCurve(n_bins=2).update([0, 1, 1], [0.25, 0.25, 0.75]).result().prob_true
    array([0.5, 1. ])
    """

    bigger_is_better = None

    def formula(self, bins: BinTotals) -> list[Calibration]:
        columns = bins.happened / bins.weight, bins.expected / bins.weight, bins.weight
        return [
            Calibration(*[column[slot][filled] for column in columns])
            for slot, filled in enumerate(bins.weight > 0)
        ]


class CalibrationError(_OfBins):
    """Expected calibration error: the mean gap between a bin's probability and its outcomes."""

    bigger_is_better = False
    norm: Literal["l1", "l2", "max"] = "l1"

    def formula(self, bins: BinTotals) -> Floats:
        gaps = abs(bins.happened - bins.expected) / bins.weight
        if self.norm == "max":
            return np.fmax.reduce(gaps, axis=1)
        power = 1 if self.norm == "l1" else 2
        mean = np.nansum(gaps**power * bins.weight, axis=1) / bins.weight.sum(axis=1)
        return mean ** (1 / power)
