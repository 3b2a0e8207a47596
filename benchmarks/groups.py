"""Metrics by group and by series, over a Polars table in memory."""

import numpy as np
import polars as pl
from utilsforecast import losses

import streamfit as sf
from benchmarks.data import binary_scores, regression_pairs
from benchmarks.harness import Limit, Race, main

ROWS = 10_000_000
METRICS = ["mae", "mse", "r2"]


def _by_key(frame, work, at_least):
    grouped = sf.GroupBy(sf.MetricSet([sf.MAE(), sf.MSE(), sf.R2()]))
    error = pl.col("y") - pl.col("p")
    mse = (error * error).mean()
    query = frame.lazy().group_by("key")
    query = query.agg(mae=error.abs().mean(), mse=mse, r2=1 - mse / pl.col("y").var(ddof=0)).sort(
        "key"
    )

    def ours():
        return grouped.fresh().update(frame["y"], frame["p"], by=frame["key"]).to_frame()[METRICS]

    peers = {
        "Polars": lambda: query.collect(engine="in-memory")[METRICS],
        "Polars streaming": lambda: query.collect(engine="streaming")[METRICS],
    }
    return Race(f"MAE, MSE, R2 by {work}", ROWS, ours, peers, at_least)


def _keyed_frames():
    y, p = regression_pairs(ROWS)
    for groups in (100, 100_000):
        keys = np.random.default_rng(1).integers(0, groups, ROWS)
        yield groups, pl.DataFrame({"y": y, "p": p, "key": keys})


def integer_keys():
    for groups, frame in _keyed_frames():
        yield _by_key(frame, f"{groups:,} integer keys", 2)


def text_keys():
    for groups, frame in _keyed_frames():
        yield _by_key(
            frame.with_columns(key=pl.format("shop-{}", "key")), f"{groups:,} text keys", 1
        )


def _panel(series, days, seed):
    rng = np.random.default_rng(seed)
    ids, dates = np.divmod(np.arange(series * days), days)
    return pl.DataFrame(
        {"unique_id": ids, "ds": dates, "y": rng.poisson(3, len(ids)).astype(float)}
    )


def forecasts():
    history = _panel(30_000, 600, 0)
    test = _panel(30_000, 28, 1).with_columns(pl.col("ds") + 600, model=pl.lit(3.0))

    def ours():
        metric = sf.RMSSE(season=7)
        metric.update_history(history["y"], series=history["unique_id"], position=history["ds"])
        return metric.update(test["y"], test["model"], series=test["unique_id"]).result()

    peers = {"utilsforecast": lambda: losses.rmsse(test, ["model"], 7, history)["model"].mean()}
    yield Race("RMSSE, 30,000 series of 600 days", len(history) + len(test), ours, peers, 3)


def small_groups():
    """A bin takes 32 bytes, so that is the floor for rows whose scores all differ."""
    for rows in (1_000_000, ROWS):
        y, scores = binary_scores(rows)
        groups = sf.GroupBy(sf.AUC()).update(y, scores, by=np.arange(rows) % 100_000)
        work = f"state of AUC by 100,000 groups of {rows // 100_000} rows"
        yield Limit(work, lambda size=groups.nbytes / rows: size, 40, "bytes a row")


if __name__ == "__main__":
    main(integer_keys, text_keys, forecasts, small_groups)
