"""What the sketches promise, and the further pass that makes a median exact."""

import functools

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import WEIGHTINGS

import streamfit as sf
from streamfit.core.exact import refine
from streamfit.testing.comparing import assert_close, assert_within
from streamfit.testing.feeding import Rows, merged_in_a_tree, pieces


def _logistic(z):
    return 1 / (1 + np.exp(-z))


SCORES = {
    "moderate": lambda z: _logistic(z - 2),
    "click rates": lambda z: _logistic(z - 12),
    "saturated": lambda z: _logistic(8 * z + 15),
    "both tails": lambda z: _logistic(15 * z),
    "bunched": lambda z: 0.5 + 1e-7 * z,
    "logits": lambda z: 5 * z,
    "offset": lambda z: 1e9 + z,
    "half bunched": lambda z: np.where(np.arange(len(z)) % 2, _logistic(z), 0.5 + 1e-7 * z),
    "mostly tied": lambda z: np.maximum(z, 0.5),
}
ORDERS = "random", "sorted", "drifting"
ORACLES = {sf.AUC: oracles.auc, sf.AveragePrecision: oracles.average_precision}
ORACLES[sf.MedAE] = lambda metric, y, p, w: _weighted_median(abs(y - p), w)


def _weighted_median(values, weights):
    ends = (np.quantile(s * values, 0.5, weights=weights, method="inverted_cdf") for s in (1, -1))
    return float(next(ends) - next(ends)) / 2


def scored(rng, count, scores, order):
    y = (rng.random(count) < 0.1).astype(int)
    drift = np.linspace(-3, 3, count) * (order == "drifting")
    rows = Rows(y_true=y, y_pred=SCORES[scores](rng.normal(size=count) + 1.2 * y + drift))
    return rows.take(np.argsort(rows["y_pred"])) if order == "sorted" else rows


def exact(metric, rows):
    rows = rows.take(rows.weights > 0)
    return ORACLES[type(metric)](metric, rows["y_true"], rows["y_pred"], rows.weights)


def sharded(template, rows, rng, most):
    partials = [template.fresh().update(**piece) for piece in pieces(rows, rng, most)]
    if rng.random() < 0.5:
        return merged_in_a_tree(partials, rng)
    return functools.reduce(type(template).merge, partials)


def assert_bounded(bounds, result, truth):
    assert_within(bounds, truth)
    assert_within(bounds, result)


seeds = st.integers(0, 2**32)
each_sketch = pytest.mark.parametrize("cls", ORACLES, ids=lambda cls: cls.kind)


@each_sketch
@pytest.mark.parametrize("scores", SCORES)
@given(seed=seeds)
def test_bounds_hold_with_few_bins(cls, scores, seed):
    rng = np.random.default_rng([seed, list(SCORES).index(scores)])
    rows = scored(rng, 600, scores, rng.choice(ORDERS))
    rows = WEIGHTINGS[rng.choice(list(WEIGHTINGS))](rng, rows)
    metric = sharded(cls(max_bins=rng.choice([2, 3, 16, 100])), rows, rng, most=12)
    assert_bounded(metric.bounds(), metric.result(), exact(metric, rows))


@each_sketch
@given(seed=seeds)
def test_bounds_hold_for_each_group_and_their_total(cls, seed):
    rng = np.random.default_rng(seed)
    rows = WEIGHTINGS["whole"](rng, scored(rng, 1500, rng.choice(list(SCORES)), "drifting"))
    by, metric = rng.choice(3, rows.count, p=[0.7, 0.29, 0.01]), cls(max_bins=24)
    groups = sharded(sf.GroupBy(metric), rows.adding(by=by), rng, most=8)
    truth = {key: exact(metric, rows.take(by == key)) for key in range(3)}
    assert_bounded(groups.bounds(), groups.result(), truth)
    assert_bounded(groups.overall().bounds(), groups.total(), exact(metric, rows))


@pytest.mark.parametrize("cls", [sf.AUC, sf.AveragePrecision])
@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
def test_bounds_hold_for_every_average(cls, average, rng):
    y = rng.choice(3, 2000, p=[0.6, 0.3, 0.1])
    rows = Rows(y_true=y, y_pred=rng.normal(size=(2000, 3)) + np.eye(3)[y])
    rows = WEIGHTINGS["fractional"](rng, rows)
    metric = sharded(cls(average=average, max_bins=32), rows, rng, most=10)
    assert_bounded(metric.bounds(), metric.result(), exact(metric, rows))


def test_a_sketched_curve_rises_through_points_within_its_bounds(rng):
    rows = scored(rng, 5000, "logits", "random")
    metric = sharded(sf.ROCCurve(max_bins=50), rows, rng, most=10)
    curve = metric.result()
    for rates in curve.fpr, curve.tpr:
        assert (rates[0], rates[-1]) == (0, 1)
        assert np.all(np.diff(rates) >= 0)
    assert np.all(np.diff(curve.thresholds) < 0)
    assert_bounded(metric.bounds(), np.trapezoid(curve.tpr, curve.fpr), exact(sf.AUC(), rows))


@pytest.mark.parametrize(
    ("scores", "order"), [(scores, ORDERS[i % 3]) for i, scores in enumerate(SCORES)]
)
def test_accuracy_and_size_at_the_default_bins(scores, order, rng):
    rows = scored(rng, 300_000, scores, order)
    suite = sharded(sf.MetricSet([sf.AUC(), sf.AveragePrecision()]), rows, rng, most=40)
    for name, error in ("auc", 5e-5 if order == "drifting" else 1e-5), ("average_precision", 1e-4):
        metric = suite[name]
        (low, high), truth = metric.bounds(), exact(metric, rows)
        assert_bounded((low, high), metric.result(), truth)
        assert abs(metric.result() - truth) <= error
        assert high - low <= 1e-3
    errors = abs(rows["y_pred"])
    medae = sharded(sf.MedAE(), rows.adding(y_true=np.zeros(rows.count)), rng, most=40)
    median = medae.result()
    assert_bounded(medae.bounds(), median, np.median(errors))
    assert np.mean(errors < median) - 1e-4 <= 0.5 <= np.mean(errors <= median) + 1e-4
    assert max(suite.nbytes, medae.nbytes) <= 2_000_000


@pytest.mark.parametrize("scores", SCORES)
def test_bounds_hold_for_one_large_weighted_batch(scores, rng):
    rows = scored(rng, 400_000, scores, ORDERS[len(scores) % 3])
    rows = WEIGHTINGS["fractional"](rng, rows)
    for cls in sf.AUC, sf.MedAE:
        metric = cls(max_bins=2000).update(**rows)
        assert_bounded(metric.bounds(), metric.result(), exact(metric, rows))


@each_sketch
@pytest.mark.parametrize(("distinct", "settings"), [(16_384, {}), (60_000, {"max_bins": None})])
def test_exact_while_the_distinct_values_fit(cls, distinct, settings, rng):
    values = rng.random(distinct)[rng.permutation(120_000) % distinct]
    y = np.zeros(len(values)) if cls is sf.MedAE else rng.random(len(values)) < values
    rows = Rows(y_true=y, y_pred=values)
    metric = sharded(cls(**settings), rows, rng, most=20)
    assert_close([metric.result(), *metric.bounds()], [exact(metric, rows)] * 3)


def test_state_stays_under_two_megabytes_between_weighted_updates(rng):
    auc = sf.AUC()
    for _ in range(60):
        auc.update(rng.integers(0, 2, 3000), rng.random(3000), rng.lognormal(size=3000))
        assert auc.nbytes <= 2_000_000


def test_a_small_group_takes_only_what_it_holds(rng):
    rows = scored(rng, 60_000, "moderate", "random").adding(by=np.arange(60_000) // 3)
    assert sf.GroupBy(sf.AUC()).update(**rows).nbytes < 80 * rows.count


def test_the_ranking_metrics_share_one_histogram(rng):
    rows = scored(rng, 5000, "moderate", "random")
    suite = sf.MetricSet([sf.AUC(), sf.ROCCurve(), sf.AveragePrecision()])
    assert suite.update(**rows).nbytes == sf.AUC().update(**rows).nbytes


def test_a_set_gives_the_bounds_of_its_sketched_members():
    suite = sf.MetricSet([sf.MAE(), sf.MedAE()]).update([1, 2, 6], [0, 0, 0])
    assert (suite.bounds(), suite["mae"].bounds()) == ({"medae": (2, 2)}, (3, 3))


def _refined(accumulator, rows):
    return refine(accumulator, lambda other: other.update(**rows))


@pytest.mark.parametrize("scores", SCORES)
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_a_further_pass_gives_the_exact_median(scores, weighting, rng):
    rows = WEIGHTINGS[weighting](rng, scored(rng, 3000, scores, "drifting"))
    rough = sharded(sf.MedAE(max_bins=8), rows, rng, most=6)
    saved = rough.to_bytes()
    refined = _refined(rough, rows)
    loaded = sf.from_bytes(refined.to_bytes())
    assert_close([refined.result(), *refined.bounds(), loaded.result()], [exact(rough, rows)] * 4)
    assert (refined.rows, rough.to_bytes()) == (rows.count, saved)
    twice = rows.take(np.tile(np.arange(rows.count), 2))
    assert_within(refined.update(**rows).bounds(), exact(rough, twice))


def test_further_passes_close_in_on_many_values(rng):
    rows = Rows(y_true=rng.lognormal(size=300_000), y_pred=np.zeros(300_000))
    refined = _refined(sf.MedAE(max_bins=2).update(**rows), rows)
    assert refined.result() == np.median(rows["y_true"])
    assert refined.nbytes <= 2_000_000


def test_a_further_pass_serves_groups_outputs_and_skipped_rows(rng):
    y, by = rng.normal(size=(4000, 2)), rng.integers(0, 3, 4000)
    y[::7, 0] = np.nan
    rows, kept = Rows(y_true=y, y_pred=np.zeros_like(y), by=by), ~np.isnan(y[:, 0])
    suite = sf.MetricSet([sf.MedAE(max_bins=8, multioutput="raw_values"), sf.MAE()])
    rough = sf.GroupBy(suite, on_invalid="skip").update(**rows)
    refined = _refined(rough, rows)
    for key, results in refined.result().items():
        assert_close(results["medae"], np.median(abs(y[kept & (by == key)]), axis=0))
        assert results["mae"] == rough.result()[key]["mae"]
    assert refined.skipped == rough.skipped == np.sum(~kept)
    assert_within(refined.overall().bounds(), {"medae": np.median(abs(y[kept]), axis=0)})


def test_a_further_pass_refuses_other_rows(rng):
    rows = scored(rng, 500, "logits", "random")
    with pytest.raises(sf.InvalidInputError, match="same rows"):
        _refined(sf.MedAE(max_bins=4).update(**rows), rows.take(slice(499)))


def test_many_large_groups_read_as_each_does_alone(rng):
    y, p, by = rng.integers(0, 2, 600_000), rng.random(600_000), rng.integers(0, 30, 600_000)
    suite = sf.MetricSet([sf.MedAE(), sf.AUC(average=None)])
    groups = sf.GroupBy(suite).update(y, p, by=by)
    results, bounds = groups.result(), groups.bounds()
    for key in range(0, 30, 7):
        alone = suite.fresh().update(y[by == key], p[by == key])
        assert (results[key], bounds[key]) == (alone.result(), alone.bounds())
