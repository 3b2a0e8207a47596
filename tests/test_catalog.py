"""The wider catalogue beyond the laws: many rows, bounds, hard numbers and refusals."""

import math

import numpy as np
import oracles
import polars as pl
import pytest
from scipy import stats
from sklearn import calibration, metrics

import streamfit as sf
from streamfit.testing.comparing import assert_close, assert_within, refused


def scores(rng, count):
    y = rng.random(count) < 0.3
    return y, 1 / (1 + np.exp(-rng.normal(size=count) - y))


def in_parts(template, *columns, parts=5):
    total = template.fresh()
    for part in zip(*[np.array_split(column, parts) for column in columns], strict=True):
        total.merge(template.fresh().update(*part))
    return total


def exact_threshold_metrics(y, p):
    fpr, tpr, cuts = (each[1:] for each in metrics.roc_curve(y, p, drop_intermediate=False))
    f1 = 2 * tpr * y.sum() / (y.sum() * (1 + tpr) + fpr * (~y).sum())
    return {
        "ks": stats.ks_2samp(p[y], p[~y], method="asymp").statistic,
        "recall": tpr[fpr <= 0.05].max(initial=0),
        "f1": cuts[f1.argmax()],
        "youden": cuts[(tpr - fpr).argmax()],
        "quantile": np.quantile(abs(y - p), 0.99, method="averaged_inverted_cdf"),
    }


@pytest.mark.parametrize(("max_bins", "width"), [(8, math.inf), (200, math.inf), (24_576, 0.05)])
@pytest.mark.parametrize("sign", [1, -1])
def test_bounds_hold_the_exact_value_and_the_result(max_bins, width, sign, rng):
    y, p = scores(rng, 150_000)
    suite = {
        "ks": sf.KolmogorovSmirnov(max_bins=max_bins),
        "recall": sf.RecallAtFPR(0.05, max_bins=max_bins),
        "f1": sf.BestThreshold(max_bins=max_bins),
        "youden": sf.BestThreshold("youden", max_bins=max_bins),
        "quantile": sf.ErrorQuantile(0.99, max_bins=max_bins),
    }
    total = in_parts(sf.MetricSet(suite), y, sign * p)
    bounds = total.bounds()
    assert_within(bounds, exact_threshold_metrics(y, sign * p))
    assert_within(bounds, total.result())
    assert sign < 0 or all(0 <= high - low <= width for low, high in bounds.values())


def test_the_best_threshold_gives_the_best_f1(rng):
    y, p = scores(rng, 2000)
    precision, recall, _ = metrics.precision_recall_curve(y, p)
    f1 = sf.F1(threshold=sf.BestThreshold().update(y, p).result()).update(y, p)
    assert_close(f1.result(), (2 * precision * recall / (precision + recall + 1e-300)).max())


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_an_averaged_precision_recall_curve_has_the_averaged_area(average, rng):
    y, p = rng.integers(0, 3, 300), rng.random((300, 3)).round(2)
    curve = sf.PrecisionRecallCurve(average=average).update(y, p).result()
    area = -np.diff(curve.recall) @ curve.precision[:-1]
    assert_close(area, metrics.average_precision_score(y, p, average=average))
    assert curve == sf.PrecisionRecallCurve(average=average).update(y[::-1], p[::-1]).result()


@pytest.mark.parametrize("n_bins", [1, 7, 10, 49])
def test_probabilities_on_a_bins_edge_fall_as_in_scikit_learn(n_bins, rng):
    edges = np.append(np.linspace(0, 1, n_bins + 1), np.arange(n_bins) / n_bins)
    p = rng.choice(np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, 1)]), 20_000)
    y = rng.random(len(p)) < p
    curve = sf.CalibrationCurve(n_bins=n_bins).update(y, p).result()
    expected = calibration.calibration_curve(y, p, n_bins=n_bins)
    assert_close([curve.prob_true, curve.prob_pred], expected)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (1e9, 1e9)])
@pytest.mark.parametrize("grouped", [False, True])
def test_pearson_is_right_at_any_offset_and_scale(offset, scale, grouped, rng):
    p = rng.normal(size=12_000)
    y = offset + scale * (p + rng.normal(size=len(p)))
    p[0] = 300  # a poor pivot
    expected = stats.pearsonr(y - offset, p).statistic
    groups = sf.GroupBy(sf.Pearson()).update(y, p, by=np.arange(len(y)) % 3)
    assert_close(groups.total() if grouped else in_parts(sf.Pearson(), y, p).result(), expected)


def test_pearson_of_a_constant_is_nan(rng):
    weights = rng.random(9000)
    metric = in_parts(sf.Pearson(), np.full(9000, 0.1), rng.random(9000), weights)
    assert math.isnan(metric.result())
    assert "constant" in metric.notes()["pearson"]


@pytest.mark.parametrize("power", [-2, 1, 1.5, 2, 3])
@pytest.mark.parametrize("gap", [1e-9, 9e-4, 2e-3, 0.3, 1e12])
def test_deviance_keeps_its_digits_near_and_far(power, gap):
    metric, y, p = sf.TweedieDeviance(power), np.array([7 * (1 + gap), 7]), np.full(2, 7.0)
    p[1] *= 1 + gap
    expected = oracles.tweedie_deviance(metric, y, p, np.ones(2))
    assert metric.update(y, p).result() == pytest.approx(expected, rel=1e-12, abs=0)
    if gap == 0.3:
        assert_close(metric.result(), metrics.mean_tweedie_deviance(y, p, power=power))


def test_many_rows_match_scikit_learn(rng):
    y, p = rng.integers(0, 2, (2, 30_000))
    p[-1] = 2  # after a long run of two labels
    suite = sf.MetricSet(
        [sf.MatthewsCorrelation(), sf.BalancedAccuracy(), sf.MaxError(), sf.WAPE()]
    )
    scorers = metrics.matthews_corrcoef, metrics.recall_score
    expected = [scorers[0](y, p), scorers[1](y, p, average="macro", labels=[0, 1])]
    expected += [metrics.max_error(y, p), abs(y - p).sum() / y.sum()]
    assert_close(list(suite.update(y, p).result().values()), expected)


@pytest.mark.parametrize("pos_label", [0, 1])
def test_many_probabilities_are_summed_and_checked_in_one_pass(pos_label, rng):
    y, p = scores(rng, 20_000)
    metric, y = sf.BrierScore(pos_label=pos_label), y.astype(int)
    expected = metrics.brier_score_loss(y, p, pos_label=pos_label)
    assert_close(metric.update(y, p).result(), expected)
    last = np.arange(len(y)) == len(y) - 1
    spoiled = [(y, np.where(last, bad, p)) for bad in (math.nan, -1e-9, 1 + 1e-9)]
    for arguments in *spoiled, (np.where(last, 3, y), p):
        with refused(metric, sf.InvalidRowError, "row 19999:"):
            metric.update(*arguments)


@pytest.mark.parametrize("last", [5, 5000])
def test_a_long_batch_of_many_classes_is_counted_exactly(last, rng):
    y, p = rng.integers(3, 200, (2, 1_100_000))
    p[-1] = last
    result = sf.ConfusionMatrix().update(y, p).result()
    labels, places = np.unique([y, p], return_inverse=True)
    counts = np.bincount(places[0] * len(labels) + places[1], minlength=len(labels) ** 2)
    assert result.labels == labels.tolist()
    assert np.array_equal(result.counts.ravel(), counts)


def test_a_large_indicator_matrix_is_checked(rng):
    y, p = rng.integers(0, 2, (2, 4000, 5))
    assert_close(sf.HammingLoss().update(y, p).result(), metrics.hamming_loss(y, p))
    y[3000, 2] = -1
    with pytest.raises(sf.InvalidRowError, match="y_true, row 3000: -1 is not 0 or 1"):
        sf.HammingLoss().update(y, p)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples"])
def test_multilabel_tables_match_scikit_learn(average, rng):
    y, p = rng.random((3000, 4)) < 0.3, rng.random((3000, 4))
    table = pl.DataFrame(
        {f"y{i}": y[:, i] for i in range(4)} | {f"p{i}": p[:, i] for i in range(4)}
    )
    settings = {"multilabel": True, "average": average, "threshold": 0.6}
    suite = sf.MetricSet(
        [sf.Precision(**settings), sf.Jaccard(**settings), sf.AUC(multilabel=True)]
    )
    result = sf.evaluate(table, suite, y_true=table.columns[:4], y_pred=table.columns[4:]).result()
    scorers = metrics.precision_score, metrics.jaccard_score
    expected = [score(y, p >= 0.6, average=average, zero_division=0) for score in scorers]
    assert_close(list(result.values()), [*expected, metrics.roc_auc_score(y, p)])


def test_top_k_takes_dicts_and_never_finds_a_missing_class():
    rows = [{"a": -1.0, "b": -2.0, "c": -3.0}, {"a": -1.0}, {"b": -1.0, "c": -2.0}]
    assert sf.TopKAccuracy(2).update(["b", "c", "z"], rows).result() == 1 / 3


@pytest.mark.parametrize("cls", [sf.MaxError, sf.Pearson, sf.WAPE])
@pytest.mark.parametrize("bad", [math.nan, -math.inf, 1e101])
@pytest.mark.parametrize("row", [0, 2500])
def test_kernels_that_check_on_the_way_miss_nothing(cls, bad, row):
    y = np.arange(9000.0)
    y[row] = bad
    for arguments in (y, y), (np.ones(9000), y):
        with pytest.raises(sf.InvalidRowError, match=f"row {row}:"):
            cls().update(*arguments)


REFUSALS = [
    (sf.PoissonDeviance(), [1, -1], [1, 1], "y_true, row 1: -1.0 is not from 0"),
    (sf.PoissonDeviance(), [1, 0], [1, 0], "y_pred, row 1: 0.0 is not positive"),
    (sf.GammaDeviance(), 0.0, 1.0, "y_true, row 0: 0.0 is not positive"),
    (sf.BrierScore(), [0, 1], [0.5, 1.5], "y_pred, row 1: 1.5 is not a probability"),
    (sf.BrierScore(), "a", {"a": 0.2, "b": 0.3, "c": 0.5}, "labels="),
    (sf.BrierScore().update(1, 0.5), [0], [[0.2, 0.3, 0.5]], "same outputs or classes"),
    (sf.CalibrationError(labels=["a", "b"]), ["a"], [[0.2, 0.8]], "pos_label="),
    (sf.TopKAccuracy(), [0, 1], [0.2, 0.8], "a score for each class"),
    (sf.BestThreshold(), [0], [[0.2, 0.3, 0.5]], "average="),
    (sf.F1(average="macro"), [[0, 1]], [[0, 1]], "multilabel=True"),
    (sf.HammingLoss(), [0, 1, 1], [0, 1, 0], "multilabel=False"),
    (sf.HammingLoss(), [[0, 1], [2, 0]], [[0, 1]] * 2, "y_true, row 1: 2 is not 0 or 1"),
    (sf.HammingLoss(on_invalid="skip"), [[0, 1]], [[0.2, 0.8]], "threshold="),
    (sf.HammingLoss(), [[0, 1]], [[0, 1, 1]], "2 column.* but y_pred has 3"),
    (sf.HammingLoss(labels=["a"]), [[0, 1]], [[0, 1]], "labels= names 1"),
    (sf.HammingLoss().update([[0, 1]], [[0, 1]]), [[0, 1, 1]], [[0, 1, 1]], "same outputs"),
]


@pytest.mark.parametrize(("metric", "y_true", "y_pred", "message"), REFUSALS)
def test_bad_rows_are_refused_with_a_remedy(metric, y_true, y_pred, message):
    with refused(metric, sf.InvalidInputError, message):
        metric.update(y_true, y_pred)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sf.ErrorQuantile(95), "q must be"),
        (lambda: sf.Pinball(math.nan), "alpha must be"),
        (lambda: sf.Huber(0), "delta must be"),
        (lambda: sf.TweedieDeviance(0.5), "power must be"),
        (lambda: sf.AIC(-1), "n_params must be"),
        (lambda: sf.BIC(1, pos_label="spam"), "categorical"),
        (lambda: sf.TopKAccuracy(0), "k must be"),
        (lambda: sf.RecallAtFPR(5), "fpr must be"),
        (lambda: sf.CalibrationCurve(n_bins=0), "n_bins must be"),
        (lambda: sf.BestThreshold(average="macro"), "average must be"),
        (lambda: sf.F1(multilabel=True), "average must be"),
        (lambda: sf.F1(average="samples"), "multilabel must be"),
        (lambda: sf.Decayed(sf.MaxError(), "1h"), "never decays"),
    ],
)
def test_settings_without_meaning_are_refused(build, message):
    with pytest.raises(sf.SettingError, match=message):
        build()
