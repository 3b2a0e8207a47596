"""The weight of the rows behind a metric that counts them, such as recall's positives."""

from typing import Any, NamedTuple

import numpy as np

from streamfit.core.metric import Metric
from streamfit.core.statistic import WEIGHT, Reading
from streamfit.inference.methods import Way
from streamfit.metrics.classification import F1, ClassRatio
from streamfit.metrics.classifier_base import dicts_by_slot
from streamfit.states.sums import sum_by
from streamfit.statistics.pair_counts import PairCounts
from streamfit.statistics.scores import Ranking


class Counted(NamedTuple):
    weight: Any  # by slot, or in the form of the results
    binomial: bool = False  # whether the metric varies as a share of that many draws does
    by_row: bool = True  # whether it moves in steps of a whole row


def _of_one_class(metric: ClassRatio, pairs: PairCounts) -> Any:
    chosen = [metric.pos_label] if metric.average == "binary" else metric.labels
    slots, classes, outcomes = pairs.by_class if chosen is None else pairs.for_labels(chosen)
    top, bottom = metric.ratio(outcomes)
    # F1 counts a true positive twice, so its variance is (2 - F1) times a proportion's.
    draws = bottom / (2 - top / bottom) if isinstance(metric, F1) else bottom
    names = chosen or pairs.labels
    by_label = metric.average is None
    labels = [names[i] for i in classes.tolist()]
    return dicts_by_slot(slots, labels, draws, pairs.size) if by_label else draws


def counted_draws(metric: Metric, reading: Reading, way: Way) -> Counted | None:
    read = reading[next(iter(metric.statistics()))]
    if isinstance(read, Ranking):
        rarer = np.minimum(read.positives.totals, read.negatives.totals).reshape(read.size, -1)
        return Counted(np.where(rarer > 0, rarer, np.inf).min(axis=1), by_row=False)
    average, proportion = getattr(metric, "average", "none"), way is Way.PROPORTION
    if proportion and average == "none":
        return Counted(reading[WEIGHT], binomial=True)
    if not isinstance(read, PairCounts):
        return Counted(reading[WEIGHT]) if proportion else None
    if proportion and isinstance(metric, ClassRatio) and average in ("binary", None):
        return Counted(_of_one_class(metric, read), binomial=True)
    if average in ("micro", "weighted"):
        return Counted(reading[WEIGHT])
    # As many draws as would give the variance of a mean over the classes.
    slots, _, outcomes = read.by_class
    support = outcomes.tp + outcomes.fn
    classes, inverses = (
        sum_by(slots, np.where(support > 0, each, 0), read.size) for each in (1, 1 / support)
    )
    return Counted(classes**2 / inverses)
