"""The metrics: each names its statistics and a formula over them."""

from streamfit.metrics.calibration import CalibrationCurve, CalibrationError
from streamfit.metrics.classification import (
    BalancedAccuracy,
    HammingLoss,
    MatthewsCorrelation,
    NegativePredictiveValue,
    TopKAccuracy,
)
from streamfit.metrics.criteria import AIC, BIC
from streamfit.metrics.losses import GammaDeviance, Huber, Pinball, PoissonDeviance, TweedieDeviance
from streamfit.metrics.probability import BrierScore, LogLoss
from streamfit.metrics.ranking import PrecisionRecallCurve
from streamfit.metrics.regression import WAPE, Bias, ErrorQuantile, MaxError, Pearson
from streamfit.metrics.row_metric import RowMetric
from streamfit.metrics.thresholds import BestThreshold, KolmogorovSmirnov, RecallAtFPR

__all__ = [
    "AIC",
    "BIC",
    "WAPE",
    "BalancedAccuracy",
    "BestThreshold",
    "Bias",
    "BrierScore",
    "CalibrationCurve",
    "CalibrationError",
    "ErrorQuantile",
    "GammaDeviance",
    "HammingLoss",
    "Huber",
    "KolmogorovSmirnov",
    "LogLoss",
    "MatthewsCorrelation",
    "MaxError",
    "NegativePredictiveValue",
    "Pearson",
    "Pinball",
    "PoissonDeviance",
    "PrecisionRecallCurve",
    "RecallAtFPR",
    "RowMetric",
    "TopKAccuracy",
    "TweedieDeviance",
]
