"""The M5 competition's WRMSSE: the mean, over twelve levels, of a dollar-weighted RMSSE.

A level's series are sums of the items' series. Polars does the summing and streamfit the scoring.
The data here is made up. For the real data, pass `wrmsse` two scans with a row for each item, store
and day: the history with `sales` and `price`, and the forecasts with `sales` and `forecast`.
"""

import numpy as np
import polars as pl

import streamfit as sf

HORIZON = 28
LEVELS = [
    [],
    ["state"],
    ["store"],
    ["category"],
    ["department"],
    ["state", "category"],
    ["state", "department"],
    ["store", "category"],
    ["store", "department"],
    ["item"],
    ["item", "state"],
    ["item", "store"],
]


def level_score(history: pl.LazyFrame, forecasts: pl.LazyFrame, level: list[str]) -> float:
    series = pl.concat_str(pl.lit("all"), *level, separator="/").alias("series")
    # A series weighs its dollar sales in the history's last 28 days.
    recent = history.filter(pl.col("day") > pl.col("day").max() - HORIZON)
    dollars = recent.group_by(series).agg((pl.col("sales") * pl.col("price")).sum()).collect()
    return sf.evaluate(
        forecasts.group_by(series, "day").agg(pl.sum("sales", "forecast")),
        sf.RMSSE(skip_leading_zeros=True, series_weights=dict(dollars.rows())),
        y_true="sales",
        y_pred="forecast",
        history=history.group_by(series, "day").agg(pl.sum("sales")),
        series="series",
        position="day",
    ).result()


def wrmsse(history: pl.LazyFrame, forecasts: pl.LazyFrame) -> float:
    return float(np.mean([level_score(history, forecasts, level) for level in LEVELS]))


def made_up_competition(days: int = 120) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    rng = np.random.default_rng(5)
    frames = []
    for store in ("CA_1", "CA_2", "TX_1"):
        for item in ("FOODS_1_001", "FOODS_1_002", "FOODS_2_001", "HOBBIES_1_001"):
            rate, launch, day = rng.uniform(0.5, 8), rng.integers(0, 40), np.arange(days + HORIZON)
            columns = {
                "state": store[:2],
                "store": store,
                "category": item.split("_")[0],
                "department": item[:-4],
                "item": item,
                "day": day,
                "price": round(rng.uniform(1, 10), 2),
                "sales": rng.poisson(rate, len(day)) * (day >= launch),
                "forecast": rate,
            }
            frames.append(pl.LazyFrame(columns))
    panel = pl.concat(frames)
    return panel.filter(pl.col("day") < days).drop("forecast"), panel.filter(pl.col("day") >= days)


if __name__ == "__main__":
    print(f"WRMSSE {wrmsse(*made_up_competition()):.4f}")
