"""Map and reduce with no engine: each process returns the bytes of its state."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import streamfit as sf

SUITE = sf.MetricSet([sf.MAE(), sf.MedAE()])


def score_shard(shard):
    rng = np.random.default_rng(shard)
    y = rng.normal(size=250_000)
    return SUITE.fresh().update(y, y + rng.uniform(-1, 1, len(y))).to_bytes()


if __name__ == "__main__":
    total = SUITE.fresh()
    spawn = multiprocessing.get_context("spawn")  # Polars, which reads files, can hang in a fork
    with ProcessPoolExecutor(2, spawn, initializer=sf.set_threads, initargs=(1,)) as pool:
        for state in pool.map(score_shard, range(8)):
            total.merge(sf.from_bytes(state))
    print(total.rows, *(f"{name} {value:.2f}" for name, value in total.result().items()))
