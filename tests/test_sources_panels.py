"""Forecast panels: history, compound series, dates and order."""

import datetime
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import streamfit as sf
from streamfit.errors import InvalidInputError, SettingError

rng = np.random.default_rng(0)
SERIES = [(store, item) for store in (1, 2) for item in ("a", "b", "c")]
SALES, FORECASTS = rng.integers(0, 50, (6, 45)).astype(float), rng.uniform(0, 50, (6, 5))
RMSSE = np.sqrt(((SALES[:, 40:] - FORECASTS) ** 2).mean(1) / (np.diff(SALES[:, :40]) ** 2).mean(1))
PANEL = pl.DataFrame(
    [
        (
            *key,
            datetime.date(2024, 1, 1) + datetime.timedelta(day),
            SALES[i, day],
            FORECASTS[i, day % 5],
        )
        for i, key in enumerate(SERIES)
        for day in range(45)
    ],
    ["store", "item", "date", "y", "p"],
    orient="row",
)
HISTORY = PANEL.filter(pl.col("date") < datetime.date(2024, 2, 10)).drop("p")
FUTURE = PANEL.filter(pl.col("date") >= datetime.date(2024, 2, 10))
COLUMNS = {"y_true": "y", "y_pred": "p", "series": ["store", "item"]}


def dated(source, history, **options):
    metric = sf.RMSSE(period="1d")
    return sf.evaluate(source, metric, **COLUMNS, history=history, position="date", **options)


def test_shuffled_hive_history_with_csv_forecasts(tmp_path):
    HISTORY.sample(fraction=1, shuffle=True, seed=0).write_parquet(
        tmp_path / "h", partition_by="item"
    )
    FUTURE.write_csv(tmp_path / "f.csv")
    by_series = dated(tmp_path / "f.csv", tmp_path / "h").by_series()
    assert by_series == pytest.approx(
        {(str(s), i): v for (s, i), v in zip(SERIES, RMSSE, strict=True)}
    )


@pytest.mark.parametrize(
    "spelling",
    [
        "%F",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%-m/%-d/%Y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%F 00:00",
        "%FT00:00:00Z",
    ],
)
def test_date_spellings(tmp_path, spelling):
    HISTORY.with_columns(pl.col("date").dt.strftime(spelling)).write_csv(tmp_path / "h.csv")
    assert dated(FUTURE, tmp_path / "h.csv").result() == pytest.approx(RMSSE.mean())


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("%d/%m/%Y", "line 3, column 'date': '02/01/2024' could be day or month"),
        ("%d/%m/%y", "not a date"),
    ],
)
def test_ambiguous_dates_need_a_format(tmp_path, spelling, message):
    early = HISTORY.filter(pl.col("date") <= datetime.date(2024, 1, 12))
    early.write_csv(tmp_path / "h.csv", date_format=spelling)
    with pytest.raises(InvalidInputError, match=f"{message}.*date_format="):
        dated(FUTURE, tmp_path / "h.csv")
    told = dated(FUTURE, tmp_path / "h.csv", date_format=spelling)
    assert told.result() == pytest.approx(dated(FUTURE, early).result())


def test_groups_take_their_own_history_or_share_it():
    stores = dated(FUTURE, HISTORY.rename({"y": "sold"}), by="store", history_column="sold")
    assert stores.result() == pytest.approx({1: RMSSE[:3].mean(), 2: RMSSE[3:].mean()})
    models = dated(FUTURE.with_columns(model=pl.lit("m")), HISTORY, by="model")
    assert models.result() == pytest.approx({"m": RMSSE.mean()})


def test_without_positions_files_need_an_order(tmp_path):
    days = HISTORY.sort("date")
    for folder, names in [("numbered", ["9", "10"]), ("named", ["jan", "feb"])]:
        (tmp_path / folder).mkdir()
        days[:100].write_parquet(tmp_path / folder / f"{names[0]}.parquet")
        days[100:].write_parquet(tmp_path / folder / f"{names[1]}.parquet")
    listed = [tmp_path / "named" / name for name in ("jan.parquet", "feb.parquet")]
    for history in (tmp_path / "numbered", listed):
        result = sf.evaluate(FUTURE, sf.RMSSE(), **COLUMNS, history=history).result()
        assert result == pytest.approx(RMSSE.mean())
    with pytest.raises(SettingError, match="list them in order"):
        sf.evaluate(FUTURE, sf.RMSSE(), **COLUMNS, history=tmp_path / "named")
    with pytest.raises(SettingError, match="list them in order"):
        sf.evaluate(tmp_path / "named", sf.RMSSE(scale="actuals"), y_true="y", y_pred="y")


def test_the_m5_example_matches_the_definition():
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "m5_wrmsse.py"))
    history, forecasts = example["made_up_competition"]()
    past, future = history.collect().to_pandas(), forecasts.collect().to_pandas()
    past["dollars"] = past.sales * past.price * (past.day > past.day.max() - 28)
    total = 0
    for level in example["LEVELS"]:
        for key, rows in past.assign(all=0).groupby(["all", *level]):
            ahead = future[(future[level] == list(key[1:])).all(axis=1)].groupby("day")
            errors = ahead.sales.sum() - ahead.forecast.sum()
            steps = np.diff(np.trim_zeros(rows.groupby("day").sales.sum().to_numpy(), "f"))
            share = rows.dollars.sum() / past.dollars.sum()
            total += share * np.sqrt((errors**2).mean() / (steps**2).mean()) / 12
    assert example["wrmsse"](history, forecasts) == pytest.approx(total, rel=1e-12)
