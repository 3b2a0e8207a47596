"""How each metric gets its interval. One that is not listed gets a jackknife with no limits."""

import enum
import math
from typing import NamedTuple

from streamfit.core.metric import Metric
from streamfit.inference.estimates import Range


class Way(enum.StrEnum):
    JACKKNIFE = "jackknife"
    TOTAL = "jackknife of a total"  # it grows with the rows
    BY_UNIT = "jackknife over units"  # its rows are never independent
    PROPORTION = "Wilson"
    AREA = "DeLong"
    QUANTILE = "order statistics"
    NONE = "none"


class Method(NamedTuple):
    way: Way = Way.JACKKNIFE
    range: Range = (-math.inf, math.inf)
    reason: str = ""  # for having no interval


_SHARE, _SIGNED, _LOSS = (0.0, 1.0), (-1.0, 1.0), (0.0, math.inf)
_KINDS = {
    Method(range=_LOSS): (
        "mae mse rmse msle rmsle mape wape cross_entropy pinball huber "
        "poisson_deviance gamma_deviance tweedie_deviance"
    ),
    Method(range=(0.0, 2.0)): "smape brier_score",
    Method(range=(-math.inf, 1.0)): "r2 explained_variance",
    Method(range=_SIGNED): "cohen_kappa mcc pearson",
    Method(range=_SHARE): (
        "fbeta balanced_accuracy average_precision recall_at_fpr kolmogorov_smirnov hamming_loss"
    ),
    Method(Way.TOTAL): "gaussian_log_likelihood aic bic",
    Method(Way.TOTAL, (-math.inf, 0.0)): "log_likelihood",
    Method(Way.BY_UNIT, _LOSS): "mase rmsse",
    Method(
        Way.PROPORTION, _SHARE
    ): "accuracy top_k_accuracy precision recall specificity npv jaccard f1",
    Method(Way.AREA, _SHARE): "auc",
    Method(Way.QUANTILE, _LOSS): "medae error_quantile",
    Method(Way.NONE, reason="a sample cannot bound the largest error to come"): "max_error",
    Method(Way.NONE, reason="noise alone makes it positive, so it is biased"): "calibration_error",
}
METHODS = {kind: method for method, kinds in _KINDS.items() for kind in kinds.split()}


def method_of(metric: Metric) -> Method:
    """A subclass has its parent's method only while it has its parent's results."""
    if metric.bigger_is_better is None:
        return Method(Way.NONE, reason="it is not a score")
    if getattr(metric, "scale", None) == "actuals":
        return Method(Way.NONE, reason='with scale="actuals" its scale has an error too')
    for ancestor in type(metric).__mro__:
        if method := METHODS.get(vars(ancestor).get("kind", "")):
            return method
        if vars(ancestor).keys() & {"row", "formula", "score", "estimate", "results_by_slot"}:
            break
    return Method()
