"""What the plots draw, read back from their axes."""

import datetime
import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn import calibration, metrics

import streamfit as sf

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 500)
P = (RNG.random(500) + 0.4 * Y) / 1.4
AWKWARD = ["_hidden", "$\\nosuchcommand$", "<b>&"]


def drawn(accumulator, kind=None, **options):
    """The axes, once rendered, since Matplotlib reads text only then."""
    figure = Figure(layout="constrained")
    axes = sf.plot(accumulator, kind, figure.add_subplot(), **options)
    figure.savefig(io.BytesIO(), format="svg")
    return axes


def words(axes):
    return " ".join(text.get_text() for text in axes.findobj(Text)).replace("\n", " ")


def ticks(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_curves_come_from_any_metric_with_their_statistics():
    suite = sf.MetricSet([sf.AUC(), sf.CalibrationError(n_bins=5)]).update(Y, P)
    fpr, tpr, _ = metrics.roc_curve(Y, P, drop_intermediate=False)
    precision, recall, _ = metrics.precision_recall_curve(Y, P)
    for kind, expected in {
        "roc_curve": (fpr, tpr),
        "precision_recall_curve": (recall, precision),
        "calibration_curve": calibration.calibration_curve(Y, P, n_bins=5)[::-1],
    }.items():
        np.testing.assert_allclose(drawn(suite, kind).lines[0].get_data(), expected)
    assert f"AUC {metrics.roc_auc_score(Y, P):.3f}" in words(drawn(suite, "auc"))


def test_each_group_has_its_own_curve():
    keys = np.arange(500) % 2
    axes = drawn(sf.GroupBy(sf.AUC()).update(Y, P, by=keys), "roc_curve")
    areas = [metrics.auc(*line.get_data()) for line in axes.lines[:3]]
    parts = (keys < 2, keys == 0, keys == 1)
    assert areas == pytest.approx([metrics.roc_auc_score(Y[rows], P[rows]) for rows in parts])


def test_a_curve_that_cannot_be_drawn_says_why():
    assert "needs positive and negative rows" in words(drawn(sf.AUC().update([1, 1], [0.2, 0.3])))


def test_curves_by_class_say_that_some_are_left_out():
    by_class = sf.AUC(average=None).update(np.arange(500) % 20, RNG.random((500, 20)))
    assert "The first 8 of 20 classes" in words(drawn(by_class))


def test_error_distribution():
    errors = np.append(P, 1e6)
    axes = drawn(sf.MedAE().update(errors, np.zeros(501)))
    np.testing.assert_allclose(axes.lines[0].get_data(), ([0, *np.sort(errors)], np.r_[:502] / 501))
    assert axes.get_xlim()[1] < 2
    assert "as far as 1000000" in words(axes)


def test_confusion_matrix():
    axes = drawn(sf.F1(threshold=0.5).update(Y, P))
    expected = metrics.confusion_matrix(Y, P >= 0.5, normalize="true")
    np.testing.assert_allclose(axes.images[0].get_array(), expected)


def test_of_many_classes_the_most_confused_are_shown():
    true = np.arange(3000) % 1000
    axes = drawn(sf.Accuracy().update(true, np.where(true == 777, 555, true)))
    assert {"555", "777", "(others)"} < set(ticks(axes))
    assert "20 most confused of 1,000 classes" in words(axes)


def test_an_outage_breaks_the_line():
    hourly = sf.TimeWindow(sf.MAE(), "1h").update([0] * 3, [1, 2, 4], time=[0, 3600, 36_000])
    times, values = drawn(hourly).lines[0].get_data()
    np.testing.assert_array_equal(values, [1, 2, np.nan, 4])
    assert times[-1] == datetime.datetime(1970, 1, 1, 10, tzinfo=datetime.UTC)


def test_of_many_groups_the_worst_are_shown_but_not_tiny_ones():
    keys = np.append(np.arange(4000) % 100, 999)
    errors = RNG.random(4001) + 2 * (keys == 42) + 9 * (keys == 999)
    axes = drawn(sf.GroupBy(sf.Intervals(sf.MAE())).update(errors, 0 * errors, by=keys))
    assert ticks(axes)[0] == "42 (40 rows)"
    assert "15 worst of 101 groups" in words(axes)
    assert "under 30 rows: 1" in words(axes)


def test_models_with_their_intervals_and_a_verdict():
    compared = sf.Compare(sf.AUC()).update(Y, {"good": P, "coin": RNG.random(500)})
    axes = drawn(compared, level=0.9)
    assert tuple(axes.lines[0].get_xdata()) == compared.interval(0.9)["good"][1:3]
    assert "good is the best, by more than noise" in words(axes)
    coins = sf.Compare(sf.AUC()).update(Y, {"a": P[::-1], "b": np.roll(P, 1)})
    assert "may be noise" in words(drawn(coins))


@pytest.mark.parametrize("kind", ["roc_curve", "by_model", "by_group", "over_time"])
def test_names_stay_text(kind):
    nested = sf.TimeWindow(sf.GroupBy(sf.Compare(sf.MetricSet({"$^$": sf.AUC()}))), "1h")
    keys = {"$_$": np.resize(AWKWARD, 500)}
    nested.update(Y, dict.fromkeys(AWKWARD, P), by=keys, time=np.zeros(500))
    shown = words(drawn(nested, kind))
    assert all(name in shown for name in AWKWARD)


def test_labels_stay_text():
    assert ticks(drawn(sf.ConfusionMatrix().update(AWKWARD, AWKWARD))) == sorted(AWKWARD)


@pytest.mark.parametrize(
    "empty",
    [sf.AUC(), sf.MedAE(), sf.F1(), sf.Compare(sf.MAE()), sf.TimeWindow(sf.GroupBy(sf.R2()), "1d")],
)
def test_no_rows(empty):
    assert "no rows were counted" in words(drawn(empty))


def test_without_axes_it_makes_a_pyplot_figure():
    pyplot.switch_backend("agg")
    figure = sf.plot(sf.AUC().update(Y, P), "roc_curve").figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "roc"}, "no plot named 'roc'; choose from by_model, confusion_matrix"),
        ({"kind": "roc_curve"}, "needs AUC"),
        ({"kind": "confusion_matrix"}, "give model='a'"),
        ({"model": "c"}, "no model is named 'c'"),
        ({"metric": "f1"}, "no metric is named 'f1'"),
        ({"level": 95}, "between 0 and 1"),
    ],
)
def test_a_plot_that_cannot_be_made_names_the_remedy(options, message):
    with pytest.raises(sf.SettingError, match=message):
        sf.plot(sf.Compare(sf.Accuracy()).update(Y, {"a": Y, "b": 1 - Y}), **options)
