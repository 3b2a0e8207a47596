"""Model-evaluation metrics as streaming, mergeable accumulators: update, merge, result."""

from streamfit.core.accumulator import Accumulator
from streamfit.core.metric import Metric, metric_classes
from streamfit.core.metric_set import MetricSet
from streamfit.core.saving import from_bytes, load
from streamfit.core.threads import set_threads
from streamfit.errors import (
    FormatError,
    InputTypeError,
    InvalidInputError,
    InvalidRowError,
    MergeError,
    MissingExtraError,
    ResultError,
    SettingError,
    StreamfitError,
)
from streamfit.inference import *  # noqa: F403
from streamfit.metrics import *  # noqa: F403
from streamfit.metrics.classification import (
    F1,
    Accuracy,
    CohenKappa,
    ConfusionMatrix,
    FBeta,
    Jaccard,
    Precision,
    Recall,
    Specificity,
)
from streamfit.metrics.forecasting import MASE, RMSSE
from streamfit.metrics.probability import CrossEntropy, LogLikelihood
from streamfit.metrics.ranking import AUC, AveragePrecision, ROCCurve
from streamfit.metrics.regression import (
    MAE,
    MAPE,
    MSE,
    MSLE,
    R2,
    RMSE,
    RMSLE,
    SMAPE,
    ExplainedVariance,
    GaussianLogLikelihood,
    MedAE,
)
from streamfit.monitoring import *  # noqa: F403
from streamfit.reporting import *  # noqa: F403
from streamfit.slicing.groups import GroupBy
from streamfit.slicing.windows import Decayed, Rolling, TimeWindow
from streamfit.sources.evaluation import evaluate

__all__ = [
    "AUC",
    "F1",
    "MAE",
    "MAPE",
    "MASE",
    "MSE",
    "MSLE",
    "R2",
    "RMSE",
    "RMSLE",
    "RMSSE",
    "SMAPE",
    "Accumulator",
    "Accuracy",
    "AveragePrecision",
    "CohenKappa",
    "ConfusionMatrix",
    "CrossEntropy",
    "Decayed",
    "ExplainedVariance",
    "FBeta",
    "FormatError",
    "GaussianLogLikelihood",
    "GroupBy",
    "InputTypeError",
    "InvalidInputError",
    "InvalidRowError",
    "Jaccard",
    "LogLikelihood",
    "MedAE",
    "MergeError",
    "Metric",
    "MetricSet",
    "MissingExtraError",
    "Precision",
    "ROCCurve",
    "Recall",
    "ResultError",
    "Rolling",
    "SettingError",
    "Specificity",
    "StreamfitError",
    "TimeWindow",
    "evaluate",
    "from_bytes",
    "load",
    "metric_classes",
    "set_threads",
]
