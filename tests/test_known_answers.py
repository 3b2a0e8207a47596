"""Small inputs for faults that users of metric libraries have met, and the definitions' corners."""

import math

import numpy as np
import pandas as pd
import pytest

import streamfit as sf
from streamfit.testing.comparing import assert_close
from streamfit.testing.feeding import FEEDERS, Rows, merged_in_a_tree

NAN, INF = math.nan, math.inf
BILLION = 1e9 + np.array([[0, 1, 2, 3], [0.5, 1, 2, 2.5]])
SMALL_BYTES = np.array([[3, 200], [35, 8]], np.uint8)
NO_CAT = [0, 1], [[0.7, 0.2, 0.1], [0.3, 0.6, 0.1]]

ANSWERS = {
    "scores bunched near 0": (sf.AUC(), [0, 0, 1, 0, 1, 1], np.arange(1, 7) * 1e-5, 8 / 9),
    "scores that leave 0 to 1": (sf.AUC(), [0, 0, 1, 1], [0.8, 0.9, 1.1, 1.3], 1.0),
    "one class so far": (sf.AUC(), [1, 1], [0.2, 0.7], NAN),
    "then the other class": (sf.AUC(), [1, 1, 0], [0.2, 0.7, 0.4], 0.5),
    "signed zeros tie": (sf.AUC(), [1, 0], [0.0, -0.0], 0.5),
    "the largest scores": (sf.AUC(), [1, 0, 0], [1.7e308, -1.7e308, 5e-324], 1.0),
    "an absent class": (sf.AUC(), *NO_CAT, NAN),
    "an absent class has no support": (sf.AUC(average="weighted"), *NO_CAT, 1.0),
    "all scores tied": (sf.AveragePrecision(), [1] + [0] * 9, [0.3] * 10, 0.1),
    "narrow dtypes, absolute": (sf.MAE(), *SMALL_BYTES, 112.0),
    "narrow dtypes, squared": (sf.MSE(), *SMALL_BYTES, 18_944.0),
    "large labels": (sf.Accuracy(), [0, 70_000, 999_999, 5], [0, 70_000, 12, 5], 0.75),
    "labels beyond float64": (sf.Accuracy(), [2**53, 2**53 + 1], [2**53, 2**53], 0.5),
    "labels beyond int64": (sf.Accuracy(), [2**70, -(2**63)], [2**70 + 1, -(2**63)], 0.5),
    "labels that look like numbers": (sf.Accuracy(), ["7", "07", "x"], ["7", "7", "x"], 2 / 3),
    "cancellation": (sf.R2(), *BILLION, 0.9),
    "a tiny scale": (sf.R2(), *(BILLION - 1e9) * 1e-9, 0.9),
    "a constant, fitted": (sf.R2(), [0.1] * 3, [0.1] * 3, 1.0),
    "a constant, missed": (sf.R2(), [0.1] * 3, [0.1, 0.1, 0.2], 0.0),
    "a constant with a constant error": (sf.ExplainedVariance(), [0.1] * 3, [0.3] * 3, 1.0),
    "one row": (sf.R2(), [1.0], [1.0], NAN),
    "three rows": (sf.R2(), [1, 2, 4], [1, 3, 4], 11 / 14),
    "zero errors": (sf.MedAE(), [5, 7, 0, 0, 0], [0] * 5, 0.0),
    "an even median": (sf.MedAE(), [1, 2, 4, 9], [0] * 4, 3.0),
    "no positives": (sf.Specificity(), [0, 0, 0], [0, 0, 0], 1.0),
    "positives later": (sf.Specificity(), [0, 0, 0, 1, 0], [0, 0, 0, 1, 1], 0.75),
    "recall with no positives": (sf.Recall(), [0, 0], [0, 1], NAN),
    "0/0 in an average": (sf.Recall(average="macro"), [0, 0], [0, 1], 0.25),
    "0/0 as told": (sf.Recall(zero_division=1), [0, 0], [0, 1], 1.0),
    "a score at the threshold": (sf.Recall(threshold=0.5), [1, 1], [0.5, 0.49], 0.5),
    "the caller's column order": (
        sf.CrossEntropy(labels=["z", "a"]),
        ["z", "a"],
        [[0.9, 0.1], [0.2, 0.8]],
        0.164252033486018,
    ),
    "a certain miss": (sf.CrossEntropy(), [1, 0], [0.0, 1.0], 52 * math.log(2)),
    "printed probabilities": (sf.LogLikelihood(), [0], [[0.33] * 3], math.log(0.33)),
    "a fraction of the actual": (sf.MAPE(), [150], [100], 1 / 3),
    "zero actuals": (sf.MAPE(), [0, 0, 0, 10], [9, 9, 9, 15], INF),
    "zero actuals left out": (sf.MAPE(zeros="skip"), [0, 0, 0, 10], [9, 9, 9, 15], 0.5),
    "zero predicted for zero": (sf.MAPE(), [0, 100], [0, 50], 0.25),
    "0/0 and the upper end": (sf.SMAPE(), [0, 0], [0, 3], 1.0),
    "values between -1 and 0": (sf.RMSLE(), [-0.5], [-0.75], math.log(2)),
}


@pytest.mark.parametrize(("template", "y", "p", "expected"), ANSWERS.values(), ids=ANSWERS)
def test_known_answer_under_every_split(template, y, p, expected, rng):
    rows = Rows(y_true=np.array(y), y_pred=np.array(p))
    for feed in FEEDERS:
        for cut in range(rows.count + 1):
            partials = [template.fresh() for _ in range(4)]
            feed(partials[2], rows.take(slice(cut)))
            feed(partials[3], rows.take(slice(cut, None)))
            assert_close(merged_in_a_tree(partials, rng).result(), expected)


def test_counters_pass_the_limit_of_float32():
    suite = sf.MetricSet([sf.ConfusionMatrix(), sf.MAE()]).update(1, 1)
    for _ in range(24):
        suite.merge(suite)
    suite.update([1, 1, 1], [1, 1, 1])
    assert suite.rows == suite.result()["confusion_matrix"].counts.item() == 16_777_219


def test_memory_follows_the_labels_seen():
    assert sf.Accuracy().update([0, 70_000, 999_999, 5], [0, 70_000, 12, 5]).nbytes < 1000
    labels = np.arange(50_000) * 1000
    suite = sf.MetricSet([sf.ConfusionMatrix(), sf.F1(average="macro"), sf.CohenKappa()])
    results = suite.update(labels, labels).result()
    assert results["confusion_matrix"].labels == labels.tolist()
    assert (results["f1_macro"], results["cohen_kappa"]) == (1, 1)
    assert suite.nbytes < 100 * len(labels)


def test_shared_state_is_counted_once():
    suite = sf.MetricSet([sf.Precision(), sf.Recall(), sf.ConfusionMatrix()])
    counts = suite.update([1, 0, 1], [1, 1, 0]).result()["confusion_matrix"].counts
    assert (counts.tolist(), counts.dtype.kind) == ([[0, 1], [1, 1]], "i")


def test_a_column_is_not_broadcast():
    values = np.array([1.0, 2.0, 3.0])
    assert sf.MSE().update(values, values[:, None]).update(values[:, None], values).result() == 0


def test_rows_pair_by_position_not_by_index():
    y, p = pd.Series([10, 20], index=[5, 9]), pd.Series([11, 18], index=[0, 1])
    assert_close(sf.MAPE().update(y, p).result(), 0.1)


def test_one_label_has_three_spellings():
    matrix = sf.ConfusionMatrix().update(1, 1.0).update([True], [1]).update(np.ones(1), [True])
    assert_close(matrix.result(), {"labels": [1], "counts": [[3]]})


def test_a_zero_weight_brings_no_label():
    f1 = sf.F1().update([0, 1, 2], [0, 1, 2], sample_weight=[1, 1, 0]).update(7, 7, 0.0)
    assert (f1.result(), f1.rows) == (1, 4)


def test_zeros_are_left_out_of_mape_alone():
    suite = sf.MetricSet([sf.MAPE(zeros="skip"), sf.MAE()]).update([0, 10], [9, 15])
    assert (suite.result(), suite.rows, suite.skipped) == ({"mape": 0.5, "mae": 7}, 2, 0)


def test_sums_do_not_drift_over_many_merges():
    one, total = sf.MAE().update(0.1, 0.0), sf.MAE().update(1e9, 0.0)
    for _ in range(3000):
        total.merge(one)
    assert_close(total.result(), (1e9 + 300) / 3001, tolerance=1e-15)


DICT_ROWS = {
    "labels in any order": (["a", "b"], [{"a": 0.7, "b": 0.3}, {"b": 0.4, "a": 0.6}], 0.5),
    "a tie goes to the lowest label": (["a", "a"], [{"a": 0.5, "b": 0.5}, {"b": 0.5, "a": 0.5}], 1),
    "a label that a row lacks": (["a", "c"], [{"a": -1.0, "b": -2.0}, {"c": -1.0, "b": -2.0}], 1),
}


@pytest.mark.parametrize(("y", "p", "expected"), DICT_ROWS.values(), ids=DICT_ROWS)
def test_a_dict_row_means_the_same_in_any_batch(y, p, expected):
    assert sf.Accuracy().update(y[0], p[0]).update(y[1], p[1]).result() == expected
    assert sf.Accuracy().update(y, p).result() == expected


def test_dict_rows_give_probabilities():
    y, p = [True, False, True], [{True: 0.8, False: 0.2}, {False: 1.0}, {False: 0.6, True: 0.4}]
    suite = sf.MetricSet([sf.CrossEntropy(), sf.AUC(), sf.Accuracy(), sf.Recall(threshold=0.3)])
    expected = {"cross_entropy": -math.log(0.32) / 3, "auc": 1.0, "accuracy": 2 / 3, "recall": 1.0}
    assert_close(suite.fresh().update(y, p).result(), expected)
    for row in zip(y, p, strict=True):
        suite.update(*row)
    assert_close(suite.result(), expected)


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_the_area_under_an_averaged_curve_is_the_averaged_auc(average, rng):
    y, p = rng.integers(0, 3, 60), rng.integers(0, 6, (60, 3))
    curve = sf.ROCCurve(average=average).update(y, p).result()
    assert_close(np.trapezoid(curve.tpr, curve.fpr), sf.AUC(average=average).update(y, p).result())


def test_columns_named_after_the_labels_are_not_read_in_another_order():
    table = pd.DataFrame({"b": [0.1], "a": [0.9]})
    with pytest.raises(sf.InvalidInputError, match="columns' order"):
        sf.CrossEntropy(labels=["a", "b"]).update(["a"], table)
    assert_close(sf.CrossEntropy(labels=["b", "a"]).update(["a"], table).result(), -math.log(0.9))


def test_labels_name_the_negative_class_before_it_is_seen():
    matrix = sf.ConfusionMatrix(threshold=0.5, pos_label="spam", labels=["ham", "spam"])
    expected = {"labels": ["ham", "spam"], "counts": [[0, 0], [1, 0]]}
    assert_close(matrix.update("spam", [0.9, 0.1]).result(), expected)
