"""The same metrics through every way in: sizes of batch, containers, weights, kinds of label."""

import gzip
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import datasketches
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import rapidstats.metrics
import torch
import torchmetrics
from river import metrics as river
from sklearn import metrics as sklearn

import streamfit as sf
from benchmarks.data import binary_logits, class_labels, logistic
from benchmarks.harness import Race, main, row_loop

ROWS = 10_000_000
_POOL = ThreadPoolExecutor(2)
_MAE = (pl.col("y") - pl.col("p")).abs().mean()


def _heavy_tailed(rows):
    """Unlike the data that the kernels were tuned on."""
    rng = np.random.default_rng(7)
    y = 100 * rng.standard_t(3, rows)
    return y, y + rng.laplace(size=rows)


def _confident_scores(rows):
    y, z = binary_logits(rows, seed=7, positives=0.4)
    return y, logistic(3 * z).clip(1e-12, 1 - 1e-12)


def scalars():
    rows = 50_000
    true, score = _confident_scores(rows)
    for name, ours, theirs, columns in [
        ("MAE", sf.MAE, river.MAE, _heavy_tailed(rows)),
        ("R2", sf.R2, river.R2, _heavy_tailed(rows)),
        ("accuracy", sf.Accuracy, river.Accuracy, class_labels(rows, 5, seed=7)),
        ("F1", sf.F1, river.F1, (true, (score > 0.5) * 1)),
        ("cross entropy", sf.CrossEntropy, river.LogLoss, (true, score)),
    ]:
        for spelled, convert in ("Python", np.ndarray.tolist), ("NumPy", list):
            pairs = list(zip(*map(convert, columns), strict=True))
            peers = {"river": row_loop(theirs, pairs, "get")}
            run, floor = row_loop(ours, pairs, "result"), row_loop(_Idle, pairs, "result")
            yield Race(f"one row of {spelled} scalars: {name}", rows, run, peers, 2, floor=floor)


class _Idle:
    def update(self, y_true, y_pred):
        pass

    def result(self):
        pass


def small_batches():
    unchecked = {"validate_args": False}
    for size, rows in (32, 64_000), (1000, 1_000_000):
        for name, ours, theirs, columns in [
            ("MAE", sf.MAE, torchmetrics.MeanAbsoluteError, _heavy_tailed(rows)),
            ("R2", sf.R2, torchmetrics.R2Score, _heavy_tailed(rows)),
            (
                "macro F1",
                lambda: sf.F1(average="macro"),
                lambda: torchmetrics.classification.MulticlassF1Score(5, **unchecked),
                class_labels(rows, 5, seed=7),
            ),
            (
                "AUC",
                sf.AUC,
                lambda: torchmetrics.classification.BinaryAUROC(**unchecked),
                _confident_scores(rows),
            ),
        ]:
            batches = list(zip(*[each.reshape(-1, size) for each in columns], strict=True))
            tensors = [(torch.from_numpy(p), torch.from_numpy(y)) for y, p in batches]
            peers = {"torchmetrics": row_loop(theirs, tensors, "compute")}
            yield Race(
                f"batches of {size:,}: {name}",
                rows,
                row_loop(ours, batches, "result"),
                peers,
                2,
                1e-4,
            )


def _read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def containers():
    for name, convert, rows in [
        ("lists", np.ndarray.tolist, ROWS // 10),
        ("float32", lambda array: array.astype(np.float32), ROWS),
        ("strided arrays", lambda array: array.repeat(2)[::2], ROWS),
        ("read-only arrays", _read_only, ROWS),
        ("pandas", pd.Series, ROWS),
        ("Polars", pl.Series, ROWS),
        ("Arrow", pa.array, ROWS),
    ]:
        y, p = map(convert, _heavy_tailed(rows))

        def polars(y=y, p=p):
            return pl.LazyFrame({"y": y, "p": p}).select(_MAE).collect(engine="streaming").item()

        def read(y=y, p=p):
            return list(_POOL.map(lambda column: np.asarray(column).max(), (y, p)))

        peers = {
            "Polars streaming": polars,
            "scikit-learn": lambda y=y, p=p: sklearn.mean_absolute_error(y, p),
        }
        ours = lambda y=y, p=p: sf.MAE().update(y, p).result()  # noqa: E731
        yield Race(f"MAE from {name}", rows, ours, peers, 2, 1e-5, read)


def weights():
    w = np.random.default_rng(8).lognormal(size=ROWS)
    y, p = _heavy_tailed(ROWS)
    weighted = ((pl.col("y") - pl.col("p")).abs() * pl.col("w")).sum() / pl.col("w").sum()
    query = pl.LazyFrame({"y": y, "p": p, "w": w}).select(weighted)
    peers = {"Polars streaming": lambda: query.collect(engine="streaming").item()}
    halves = [*np.split(y, 2), *np.split(p, 2), *np.split(w, 2)]
    ours = lambda: sf.MAE().update(y, p, w).result()  # noqa: E731
    yield Race("weighted MAE", ROWS, ours, peers, 2, floor=lambda: list(_POOL.map(np.max, halves)))

    true, score = _confident_scores(ROWS)
    peers = {"rapidstats": lambda: rapidstats.metrics.roc_auc(true, score, w)}
    yield Race(
        "weighted AUC", ROWS, lambda: sf.AUC().update(true, score, w).result(), peers, 2, 1e-5
    )


def _macro_f1(counts):
    return np.mean(2 * counts.diagonal() / (counts.sum(0) + counts.sum(1)))


def labels():
    macro_f1 = sf.F1(average="macro")
    y, p = class_labels(ROWS, 1000, seed=7)
    peers = {
        "np.bincount": lambda: _macro_f1(
            np.bincount(y * 1000 + p, minlength=10**6).reshape(1000, -1)
        )
    }
    yield Race(
        "macro F1, 1,000 classes", ROWS, lambda: macro_f1.fresh().update(y, p).result(), peers, 2
    )

    names = pl.Series(["cat", "dog", "guinea pig", "horse", "mouse"])
    frame = pl.DataFrame(
        dict(zip("yp", map(names.gather, class_labels(ROWS, 5, seed=7)), strict=True))
    )
    counting = frame.lazy().group_by("y", "p").len().sort("y", "p")
    peers = {
        "Polars streaming": lambda: _macro_f1(
            counting.collect(engine="streaming")["len"].to_numpy().reshape(5, 5)
        )
    }
    ours = lambda: macro_f1.fresh().update(frame["y"], frame["p"]).result()  # noqa: E731
    yield Race("macro F1, text labels", ROWS, ours, peers, 2)

    rows = 500_000
    true, chances = (
        class_labels(rows, 10, seed=7)[0],
        np.random.default_rng(9).dirichlet([1] * 10, rows),
    )
    peers = {
        "rapidstats": lambda: np.mean(
            [rapidstats.metrics.roc_auc(true == k, chances[:, k].copy()) for k in range(10)]
        )
    }
    yield Race(
        "macro AUC, 10 classes",
        rows,
        lambda: sf.AUC().update(true, chances).result(),
        peers,
        2,
        2e-5,
    )


def _from_file(path, rows, scan):
    def polars():
        return scan(path).select(_MAE).collect(engine="streaming").item()

    def ours():
        return sf.evaluate(path, sf.MAE(), y_true="y", y_pred="p").result()

    return Race(
        f"MAE over {path.name[5:]}", rows, ours, {"Polars streaming": polars}, 2, floor=polars
    )


def formats():
    """Parquet and CSV are in benchmarks/files.py. Polars only decodes and averages."""
    with tempfile.TemporaryDirectory() as folder:
        for suffix, rows, write, scan in [
            ("arrow", ROWS, pl.DataFrame.write_ipc, pl.scan_ipc),
            ("jsonl", ROWS // 5, pl.DataFrame.write_ndjson, pl.scan_ndjson),
            (
                "csv.gz",
                ROWS // 5,
                lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
                pl.scan_csv,
            ),
            ("xlsx", 100_000, pl.DataFrame.write_excel, lambda path: pl.read_excel(path).lazy()),
        ]:
            path = Path(folder, f"rows.{suffix}")
            write(pl.DataFrame(dict(zip("yp", _heavy_tailed(rows), strict=True))), path)
            yield _from_file(path, rows, scan)


def states():
    """Against a KLL sketch of about the same rank error, per state."""
    errors = np.abs(np.subtract(*_heavy_tailed(ROWS // 5))).reshape(2, -1)
    ours = [sf.MedAE().update(part, 0 * part) for part in errors]
    theirs = [datasketches.kll_doubles_sketch(30_000) for _ in errors]
    for sketch, part in zip(theirs, errors, strict=True):
        sketch.update(part)

    def kll_round_trip():
        first, second = (type(each).deserialize(each.serialize()) for each in theirs)
        first.merge(second)
        return first.get_quantile(0.5)

    def round_trip():
        first, second = (sf.from_bytes(each.to_bytes()) for each in ours)
        return first.merge(second).result()

    yield Race(
        "save, load, merge and read two medians", 1, round_trip, {"KLL": kll_round_trip}, 2, 1e-3
    )


if __name__ == "__main__":
    main(scalars, small_batches, containers, weights, labels, formats, states)
