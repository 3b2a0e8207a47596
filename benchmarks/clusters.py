"""Dask and Spark on two local cores, beside each engine's own way, and the cost of merging states.

MLlib's AUC takes minutes, so it runs once: its value and time are kept beside the Parquet files, in
the temporary folder. Delete that file to run it again.
"""

import json
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
from distributed import Client
from pyspark.ml.evaluation import BinaryClassificationEvaluator, RegressionEvaluator
from pyspark.sql import SparkSession, functions

import streamfit as sf
from benchmarks.data import binary_scores, regression_pairs
from benchmarks.harness import Limit, Race, best_times, main

ROWS = 10_000_000
FILES = 4
STATES = 10_000
FOLDER = Path(tempfile.gettempdir(), "streamfit-benchmarks")
FOUR = sf.MetricSet([sf.MAE(), sf.MSE(), sf.R2(), sf.MedAE()])


def _parquet(make):
    folder = FOLDER / f"{make.__name__}_{ROWS}_in_{FILES}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        frame = pl.DataFrame(dict(zip("yp", make(ROWS), strict=True))).cast(pl.Float64)
        for number, part in enumerate(frame.iter_slices(ROWS // FILES)):
            part.write_parquet(folder / f"{number}.parquet")
        (folder / "_SUCCESS").touch()
    return str(folder)


def _ours(frame, accumulator):
    return lambda: sf.evaluate(frame, accumulator, y_true="y", y_pred="p").result()


@contextmanager
def _on_spark(make):
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
    settings |= {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    settings |= {"spark.driver.memory": "4g"}
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
        yield spark.read.parquet(_parquet(make))


def spark_auc():
    with _on_spark(binary_scores) as frame:
        kept = Path(_parquet(binary_scores), f"_mllib_auc_{frame.sparkSession.version}.json")
        if not kept.exists():
            evaluator = BinaryClassificationEvaluator(rawPredictionCol="p", labelCol="y")
            evaluator.evaluate(frame.limit(100_000))  # warms the session
            start = time.perf_counter()
            kept.write_text(json.dumps([evaluator.evaluate(frame), time.perf_counter() - start]))
        value, seconds = json.loads(kept.read_text())
        ours = _ours(frame, sf.AUC())
        np.testing.assert_allclose(ours(), value, 1e-4)
        [own] = best_times([ours], seconds=6)
    work = f"AUC on Spark, {own:.3g} s beside MLlib's {seconds:.3g} s: {seconds / own:.1f}x"
    yield Limit(work, lambda: own, seconds / 20, "s")


def spark_regression():
    with _on_spark(regression_pairs) as frame:

        def mllib():
            evaluator = RegressionEvaluator(predictionCol="p", labelCol="y")
            three = [evaluator.setMetricName(name).evaluate(frame) for name in ("mae", "mse", "r2")]
            errors = frame.select(functions.abs(frame.y - frame.p).alias("e"))
            return three + errors.approxQuantile("e", [0.5], 1e-4)

        work = "MAE, MSE, R2, MedAE on Spark"
        yield Race(work, ROWS, _ours(frame, FOUR), {"MLlib": mllib}, 2, tolerance=1e-3)


def dask_regression():
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        frame = dd.read_parquet(_parquet(regression_pairs))

        def expressions():
            error = frame.y - frame.p
            mse = (error * error).mean()
            r2 = 1 - mse / frame.y.var(ddof=0)
            return dask.compute(error.abs().mean(), mse, r2, error.abs().median_approximate())

        def only_read():
            now = time.time()  # a new task each time, or Dask may reuse the last one's result
            return frame.map_partitions(lambda _: now, meta=(None, float)).optimize().compute()

        work, peers = "MAE, MSE, R2, MedAE on Dask", {"Dask": expressions}
        yield Race(work, ROWS, _ours(frame, FOUR), peers, 2, tolerance=1e-2, floor=only_read)


def _merging(name, accumulator, make):
    """Merges saved states as a cluster's tree does, on one core."""
    sf.set_threads(1)
    leaves = [accumulator.fresh().update(*make(1_000_000, seed)).to_bytes() for seed in range(50)]
    level, moved = [leaves[i % len(leaves)] for i in range(STATES)], 0

    def merged(states):
        total = accumulator.fresh()
        for state in states:
            total.merge(sf.from_bytes(state))
        return total.to_bytes()

    start = time.perf_counter()
    while len(level) > 1:
        moved += sum(map(len, level))
        level = [merged(level[i : i + 16]) for i in range(0, len(level), 16)]
    seconds = time.perf_counter() - start
    sf.set_threads(None)
    assert sf.from_bytes(level[0]).rows == STATES * 1_000_000
    work = f"{name}: {STATES:,} states merged in {seconds:.3g} s, {moved / 1e6:,.1f} MB; a state"
    yield Limit(work, lambda: max(map(len, leaves + level)) / 1e6, 2, "MB")


def merging_sums():
    yield from _merging(
        "MAE, MSE, R2", sf.MetricSet([sf.MAE(), sf.MSE(), sf.R2()]), regression_pairs
    )


def merging_medians():
    yield from _merging("MAE, MSE, R2, MedAE", FOUR, regression_pairs)


def merging_auc():
    yield from _merging("AUC", sf.AUC(), binary_scores)


if __name__ == "__main__":
    main(spark_auc, spark_regression, dask_regression, merging_sums, merging_medians, merging_auc)
