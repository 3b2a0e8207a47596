"""`evaluate` with times, units and several models."""

import datetime

import polars as pl
import pytest
from sklearn import metrics

import streamfit as sf
from streamfit.testing.comparing import assert_close

PAIR = {"y_true": "y", "y_pred": "p"}
NOON = datetime.datetime(2024, 3, 1, 12, tzinfo=datetime.UTC)


@pytest.fixture
def csv(tmp_path):
    def written(*lines):
        (tmp_path / "rows.csv").write_text("\n".join(lines))
        return tmp_path / "rows.csv"

    return written


@pytest.mark.parametrize(
    ("before_one", "at_one", "date_format"),
    [
        ("2024-03-01 12:59:59.9", "2024-03-01 13:00", None),
        ("2024-03-01T14:59:59+02:00", "2024-03-01T13:00:00Z", None),
        ("2024-03-01 07:59:59 -0500", "2024-03-01 13:00:00 UTC", None),
        ("2024-03-01T13:59+01:00", "2024-03-01T13:00Z", None),
        ("1709297999.9", "1.709298e9", None),
        ("1709297999", "1709298000", None),
        ("202403011259", "202403011300", "%Y%m%d%H%M"),
        ("01/03/2024 13:59 +0100", "01/03/2024 13:00 +0000", "%d/%m/%Y %H:%M %z"),
    ],
)
def test_written_times_fall_in_their_windows(csv, before_one, at_one, date_format):
    path = csv("y,p,t", f"0,1,{before_one}", f"0,5,{at_one}", "0,9,")
    window = sf.TimeWindow(sf.MAE(), "1h", on_invalid="skip")
    window = sf.evaluate(path, window, **PAIR, time="t", date_format=date_format)
    assert (window.result(at=NOON), window.result(), window.skipped) == (1, 5, 1)


def test_typed_times_decay_by_group():
    times = pl.Series([NOON, NOON + datetime.timedelta(hours=1)])
    table = {"y": [0, 0], "p": [3, 6], "k": ["a", "a"]}
    for column in (times.dt.convert_time_zone("Asia/Seoul"), times.dt.epoch("s")):
        decayed = sf.Decayed(sf.MAE(), half_life="1h")
        decayed = sf.evaluate(table | {"t": column}, decayed, **PAIR, time="t", by="k")
        assert decayed.result() == {"a": pytest.approx((3 / 2 + 6) / 1.5)}


@pytest.mark.parametrize(
    ("cell", "message"),
    [("soon", "'soon' is not in epoch seconds"), ("", "empty"), ("1709298000000", "")],
)
def test_a_bad_time_is_named_by_its_line(csv, cell, message):
    path = csv("y,p,t", "0,1,1709298000", f"0,1,{cell}")
    with pytest.raises(sf.InvalidInputError, match=f"line 3, column 't': .*{message}"):
        sf.evaluate(path, sf.TimeWindow(sf.MAE(), "1h"), **PAIR, time="t")


def test_models_may_be_labels_or_lists_of_scores(csv):
    path = csv("y,a,b,b0,b1,k", "0,0,1,.4,.6,x", "1,1,1,.2,.8,x", "1,0,0,.1,.9,z")
    models = {"old": "a", "new": "b", 3: ["b0", "b1"]}
    scores = sf.evaluate(path, sf.Accuracy(), y_true="y", y_pred=models, by="k")
    assert scores.result() == {
        "x": {"old": 1, "new": 0.5, "3": 0.5},
        "z": {"old": 0, "new": 0, "3": 1},
    }


def test_a_row_that_one_model_lacks_is_named_or_left_out_for_all(csv):
    path, models = csv("y,a,b", "1,2,4", "1,9,"), {"old": "a", "new": "b"}
    with pytest.raises(sf.InvalidInputError, match="line 3, column 'b': the cell is empty"):
        sf.evaluate(path, sf.MAE(), y_true="y", y_pred=models)
    lenient = sf.Compare(sf.MAE(on_invalid="skip"), baseline="new")
    scores = sf.evaluate(path, lenient, y_true="y", y_pred=models)
    assert (scores.result(), scores.baseline) == ({"old": 1, "new": 3}, "new")


@pytest.mark.parametrize("unit", ["user", ["user", "site"]])
def test_units_reach_the_intervals(rng, unit):
    table = pl.DataFrame(rng.normal(size=(600, 2)), ["y", "p"])
    table = table.with_columns(user=rng.integers(0, 100, 600), site=rng.integers(0, 2, 600))
    scores = sf.evaluate(table.iter_slices(250), sf.Intervals(sf.MAE()), **PAIR, unit=unit)
    direct = sf.Intervals(sf.MAE()).update(table["y"], table["p"], unit=table[unit])
    assert_close(scores.interval(), direct.interval())
    assert scores.result() == pytest.approx(metrics.mean_absolute_error(table["y"], table["p"]))


@pytest.mark.parametrize(
    ("accumulator", "arguments", "message"),
    [
        (sf.MAE(), {"time": "p"}, "time= has no meaning"),
        (sf.MAE(), {"unit": "p"}, "unit= has no meaning"),
        (sf.TimeWindow(sf.MAE(), "1h"), {}, "name it with time="),
        (sf.Compare(sf.MAE()), {}, "must name each model"),
        (sf.MAE(), {"y_pred": {}}, "must name each model"),
        (sf.MAE(), {"y_pred": {1: "p", "1": "y"}}, "a model twice"),
        (sf.MAE(), {"y_pred": {"a": None}}, r"y_pred\['a'\]= takes a column's name"),
    ],
)
def test_arguments_that_do_not_suit_are_refused(accumulator, arguments, message):
    with pytest.raises(sf.StreamfitError, match=message):
        sf.evaluate({"y": [1], "p": [1]}, accumulator, **PAIR | arguments)


def test_a_spreadsheets_day_numbers_are_not_taken_for_seconds(tmp_path):
    path, window = tmp_path / "days.csv", sf.TimeWindow(sf.MAE(), "1h")
    path.write_text("y,p,t\n1,2,45352.396\n1,4,45355.5\n")
    with pytest.raises(sf.InvalidInputError, match=r"line 2.*day number"):
        sf.evaluate(path, window, y_true="y", y_pred="p", time="t")
    assert (
        sf.evaluate(path, window, y_true="y", y_pred="p", time="t", date_format="%s").result() == 2
    )
