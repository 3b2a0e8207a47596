"""Keeps running metrics over a Spark stream. A batch that Spark replays counts once."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from pyspark.sql import SparkSession

import streamfit as sf

SUITE = sf.MetricSet([sf.MAE(), sf.MedAE()])


def count_batch(totals, batch, batch_id):
    """Saves the total up to this batch. A replay starts from the same total, and overwrites."""
    total = sf.load(totals / f"{batch_id - 1}.sfit") if batch_id else SUITE
    if not batch.isEmpty():
        total = sf.evaluate(batch, total, y_true="y", y_pred="p")
    total.save(totals / f"{batch_id}.sfit")
    (totals / f"{batch_id - 2}.sfit").unlink(missing_ok=True)


def main(spark, folder, sink=count_batch):
    """Counts the files that have arrived since the last run."""
    totals = folder / "totals"  # lives and dies with the checkpoint
    totals.mkdir(exist_ok=True)
    files = spark.readStream.option("maxFilesPerTrigger", 1)
    stream = files.csv(str(folder / "arrivals"), schema="y double, p double")
    query = stream.writeStream.foreachBatch(partial(sink, totals)).trigger(availableNow=True)
    query.start(checkpointLocation=str(folder / "checkpoint")).awaitTermination()
    return sf.load(max(totals.glob("*.sfit"), key=lambda path: int(path.stem)))


def write_arrivals(folder):
    (folder / "arrivals").mkdir()
    (folder / "arrivals/monday.csv").write_text("1,2\n2,4\n")
    (folder / "arrivals/tuesday.csv").write_text("3,9\n")


if __name__ == "__main__":
    os.environ["PYSPARK_PYTHON"] = sys.executable  # the workers need streamfit too
    local = {"spark.driver.host": "127.0.0.1", "spark.ui.enabled": False}
    session = SparkSession.builder.master("local[2]").config(map=local).getOrCreate()
    with tempfile.TemporaryDirectory() as scratch:
        write_arrivals(Path(scratch))
        print(main(session, Path(scratch)).result())
