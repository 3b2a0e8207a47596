"""The way to river's metrics, which leaves river unloaded until it is asked for."""

from typing import Any

from streamfit.core.accumulator import Accumulator
from streamfit.core.extras import need
from streamfit.errors import InputTypeError, SettingError


def to_river(accumulator: Accumulator) -> Any:
    """A river metric that updates `accumulator`. Its clones start from `accumulator.fresh()`."""
    need("river", "river")
    from streamfit.monitoring.river_metrics import ClassificationMetric, RegressionMetric

    if not isinstance(accumulator, Accumulator):
        raise InputTypeError(f"to_river takes an accumulator, not {accumulator!r:.80}")
    roles = accumulator.roles
    if "by" in roles or "time" in roles or roles["y_pred"] == "models":
        raise SettingError(
            f"river gives a metric one model's predictions, with no by= or time=, so it cannot "
            f"feed {accumulator.spelled()}; use a metric, a set or Rolling"
        )
    return (RegressionMetric if roles["y_true"] == "number" else ClassificationMetric)(accumulator)
