"""A small simulation whose true values are known in closed form. Each replicate is a group."""

import math

import numpy as np
import pytest
from scipy import stats

import streamfit as sf

REPLICATES = 600  # so that chance moves a coverage by about 0.9 points


def regression(scale):
    truth = {"mae": scale * math.sqrt(2 / math.pi), "rmse": scale, "r2": 1 - scale**2 / 4}
    return truth | {"medae": scale * stats.norm.ppf(0.75)}


def classification(scale):
    right = stats.norm.cdf(0.75 / scale)
    return {"accuracy": right, "f1": right, "auc": stats.norm.cdf(1.5 / scale / math.sqrt(2))}


TASKS = {
    regression: [sf.MAE(), sf.RMSE(), sf.R2(), sf.MedAE()],
    classification: [sf.Accuracy(threshold=0.75), sf.F1(threshold=0.75), sf.AUC()],
}


@pytest.mark.parametrize("truth", TASKS)
@pytest.mark.parametrize(
    ("rows", "rows_a_unit", "most"), [(12, 1, 1), (200, 1, 0.98), (300, 3, 0.98), (100, 20, 1)]
)
def test_coverage(truth, rows, rows_a_unit, most):
    rng, row = np.random.default_rng(rows), np.arange(REPLICATES * rows)
    units = row // rows_a_unit

    def noise():
        return (rng.normal(size=len(row))[units] + rng.normal(size=len(row))) / math.sqrt(2)

    y = 2 * noise() if truth is regression else noise() > 0
    signal, first = y if truth is regression else 1.5 * y, noise()
    models = {"a": signal + first, "b": signal + 1.2 * (0.6 * first + 0.8 * noise())}
    compared = sf.GroupBy(sf.Compare(sf.MetricSet(TASKS[truth])))
    compared.update(y, models, by=row // rows, unit=units if rows_a_unit > 1 else None)
    own, paired = compared.interval().values(), compared.difference().values()
    for name, value in truth(1).items():
        for found, true in (
            ([each["a"][name] for each in own], value),
            ([each["b"][name] for each in paired], truth(1.2)[name] - value),
        ):
            held = [not (true < each.low or true > each.high) for each in found]
            assert 0.92 <= np.mean(held) <= most, name


def test_a_high_auc_from_ten_positives_is_not_too_sure():
    rng, row = np.random.default_rng(0), np.arange(REPLICATES * 200)
    y = row % 20 == 0
    groups = sf.GroupBy(sf.Intervals(sf.AUC()))
    groups.update(y, 2.5 * y + rng.normal(size=len(y)), by=row // 200)
    truth = stats.norm.cdf(2.5 / math.sqrt(2))
    assert np.mean([each.low <= truth <= each.high for each in groups.interval().values()]) > 0.93
