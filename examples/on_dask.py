"""Scores a classifier by region on a Dask cluster, here of two local processes."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client

import streamfit as sf


def predictions(day):
    """One partition, made on a worker. Yours would come from `dd.read_parquet`."""
    rng = np.random.default_rng(day)
    score = rng.random(50_000)
    region = rng.choice(["north", "south"], len(score))
    return pd.DataFrame({"label": rng.random(len(score)) < score, "score": score, "region": region})


def main():
    frame = dd.from_map(predictions, range(20))
    suite = sf.MetricSet([sf.AUC(), sf.F1(threshold=0.5)])
    scores = sf.evaluate(frame, suite, y_true="label", y_pred="score", by="region")
    print(scores.to_frame())
    return scores


if __name__ == "__main__":
    with Client(n_workers=2, host="127.0.0.1", dashboard_address=None):
        main()
