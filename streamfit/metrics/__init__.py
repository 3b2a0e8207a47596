"""The metrics: each names its statistics and a formula over them."""

from streamfit.metrics.calibration import CalibrationCurve, CalibrationError
from streamfit.metrics.probability import BrierScore, LogLoss
from streamfit.metrics.ranking import PrecisionRecallCurve
from streamfit.metrics.thresholds import BestThreshold, KolmogorovSmirnov, RecallAtFPR

__all__ = [
    "BestThreshold",
    "BrierScore",
    "CalibrationCurve",
    "CalibrationError",
    "KolmogorovSmirnov",
    "LogLoss",
    "PrecisionRecallCurve",
    "RecallAtFPR",
]
