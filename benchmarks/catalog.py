"""The wider catalogue: each metric is 2x its fastest peer, or within 1.5x of reading its input."""

import math
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import polars as pl
import polars_ds
import pyarrow as pa
import torch
from rapidstats import metrics as rapid
from river import metrics as river
from sklearn import calibration
from sklearn import metrics as sk
from torchmetrics import functional as tm
from torchmetrics.functional import classification as tmc

import streamfit as sf
from benchmarks.data import binary_scores, class_labels, regression_pairs
from benchmarks.harness import Race, main, row_loop

ROWS = 10_000_000
SLOW_ROWS = 4_000_000  # where every peer sorts
MATRIX_ROWS = 2_000_000
POOL = ThreadPoolExecutor(2)
Y, P = pl.col("y"), pl.col("p")


class Rivals:
    """The same two arrays, in the form that each peer takes fastest."""

    def __init__(self, y, p):
        self.y, self.p = y, p
        self.frame = pl.DataFrame({"y": y, "p": p})
        self.tensors = torch.from_numpy(p), torch.from_numpy(y)

    def polars(self, expression, name="Polars"):
        query = self.frame.lazy().select(expression)
        return {
            name: lambda: query.collect(engine="in-memory").item(),
            f"{name} streaming": lambda: query.collect(engine="streaming").item(),
        }

    def sklearn(self, function, **settings):
        return {"scikit-learn": lambda: function(self.y, self.p, **settings)}

    def torch(self, function, *arguments, **settings):
        return {"torchmetrics": lambda: function(*self.tensors, *arguments, **settings)}

    def race(self, metric, peers, tolerance=1e-9, read=lambda result: result, at_least=2):
        def ours():
            return read(metric.fresh().update(self.y, self.p).result())

        def floor():
            return list(POOL.map(np.max, [*np.split(self.y, 2), *np.split(self.p, 2)]))

        return Race(metric.spelled(), len(self.y), ours, peers, at_least, tolerance, floor=floor)


def errors():
    on, size = Rivals(*regression_pairs(ROWS)), (Y - P).abs()
    yield on.race(sf.Bias(), on.polars((Y - P).mean()))
    peers = on.polars(size.max()) | on.sklearn(sk.max_error)
    yield on.race(sf.MaxError(), peers)
    peers = on.polars(size.sum() / Y.abs().sum())
    yield on.race(sf.WAPE(), peers | on.torch(tm.weighted_mean_absolute_percentage_error))
    peers = on.polars(pl.max_horizontal(0.9 * (Y - P), -0.1 * (Y - P)).mean())
    yield on.race(sf.Pinball(0.9), peers | on.sklearn(sk.mean_pinball_loss, alpha=0.9))
    within = size.clip(upper_bound=2)
    peers = on.polars((within * (size - within / 2)).mean())
    peers["torch"] = lambda: torch.nn.functional.huber_loss(*on.tensors, delta=2)
    yield on.race(sf.Huber(2), peers)
    peers = on.polars(pl.corr("y", "p")) | on.torch(tm.pearson_corrcoef)
    yield on.race(sf.Pearson(), peers | {"NumPy": lambda: np.corrcoef(on.y, on.p)[0, 1]})
    fit = ROWS * ((2 * math.pi * (Y - P).pow(2).mean()).log() + 1)
    yield on.race(sf.AIC(3), on.polars(fit + 6))
    yield on.race(sf.BIC(3), on.polars(fit + 3 * math.log(ROWS)))


def quantile():
    on = Rivals(*regression_pairs(ROWS))
    connection = duckdb.connect()
    connection.from_arrow(pa.table({"y": on.y, "p": on.p})).create("pairs")
    query = "select approx_quantile(abs(y - p), 0.9) from pairs"
    yield on.race(sf.ErrorQuantile(0.9), {"DuckDB": lambda: connection.sql(query).fetchall()}, 1e-2)
    peers = on.polars((Y - P).abs().quantile(0.9), "exact, all in memory: Polars")
    yield on.race(sf.ErrorQuantile(0.9), peers, 1e-4, at_least=0)  # to show what streaming costs


def deviances():
    on = Rivals(*regression_pairs(ROWS))
    for metric, power, half in [
        (sf.PoissonDeviance(), 1, Y * (Y / P).log() - Y + P),
        (sf.GammaDeviance(), 2, (P / Y).log() + Y / P - 1),
        (sf.TweedieDeviance(1.3), 1.3, Y**0.7 / -0.21 + Y * P**-0.3 / 0.3 + P**0.7 / 0.7),
    ]:
        peers = on.polars(2 * half.mean()) | on.sklearn(sk.mean_tweedie_deviance, power=power)
        yield on.race(metric, peers | on.torch(tm.tweedie_deviance_score, power))


def labels():
    on, unchecked = Rivals(*class_labels(ROWS, 10)), {"validate_args": False}
    peers = on.torch(tmc.multiclass_accuracy, 10, **unchecked)
    yield on.race(sf.BalancedAccuracy(), peers, 1e-6)
    peers = on.torch(tmc.multiclass_matthews_corrcoef, 10, **unchecked)
    yield on.race(sf.MatthewsCorrelation(), peers, 1e-6)
    on = Rivals(*class_labels(ROWS, 2))
    peers = on.torch(tmc.binary_negative_predictive_value, **unchecked)
    peers |= on.polars(((Y == 0) & (P == 0)).sum() / (P == 0).sum())
    yield on.race(sf.NegativePredictiveValue(), peers, 1e-6)
    rng = np.random.default_rng(0)
    on = Rivals(rng.integers(0, 10, MATRIX_ROWS), rng.random((MATRIX_ROWS, 10)))
    peers = on.torch(tmc.multiclass_accuracy, 10, "micro", top_k=3, **unchecked)
    yield on.race(sf.TopKAccuracy(3), peers | on.sklearn(sk.top_k_accuracy_score, k=3), 1e-6)


def multilabel():
    y, p = (each.reshape(-1, 10) for each in class_labels(10 * MATRIX_ROWS, 2))
    on, unchecked = Rivals(y, p), {"validate_args": False}
    peers = on.torch(tmc.multilabel_hamming_distance, 10, **unchecked)
    yield on.race(sf.HammingLoss(), peers | {"NumPy": lambda: np.mean(y != p)}, 1e-5)
    peers = on.torch(tmc.multilabel_f1_score, 10, **unchecked)
    yield on.race(sf.F1(multilabel=True, average="macro"), peers, 1e-6)
    peers = on.torch(tmc.multilabel_exact_match, 10, **unchecked)
    yield on.race(sf.Accuracy(multilabel=True), peers, 1e-6)
    on = Rivals(y[:200_000], p[:200_000])
    peers = on.sklearn(sk.f1_score, average="samples", zero_division=0)
    yield on.race(sf.F1(multilabel=True, average="samples"), peers)


def probabilities():
    on = Rivals(*binary_scores(ROWS))
    peers = {"rapidstats": lambda: rapid.brier_loss(on.y, on.p)}
    yield on.race(sf.BrierScore(), peers | on.polars((Y - P).pow(2).mean()))
    yield on.race(sf.LogLoss(), on.polars(polars_ds.query_log_loss("y", "p"), "polars-ds"))
    bins = on.frame.lazy().group_by(bin=(P * 10).cast(pl.UInt8)).agg(Y.sum(), P.sum(), pl.len())

    def by_bin(expression):
        query = bins.sort("bin").select(expression)
        return {"Polars streaming": lambda: query.collect(engine="streaming").to_numpy()}

    peers = on.torch(tmc.binary_calibration_error, 10, validate_args=False)
    yield on.race(sf.CalibrationError(), peers | by_bin((Y - P).abs().sum() / ROWS), 1e-6)
    peers = {"scikit-learn": lambda: calibration.calibration_curve(on.y, on.p, n_bins=10)[0]}
    peers |= by_bin(Y / pl.col("len"))
    yield on.race(sf.CalibrationCurve(), peers, read=lambda curve: curve.prob_true)


def thresholds():
    on = Rivals(*binary_scores(SLOW_ROWS))
    yield on.race(sf.KolmogorovSmirnov(), {"rapidstats": lambda: rapid.max_ks(on.y, on.p)}, 1e-4)
    curve = on.frame.lazy().select(polars_ds.query_tpr_fpr("y", "p").alias("at")).unnest("at")
    recall = curve.filter(pl.col("fpr") <= 0.05).select(pl.col("tpr").max())
    yield on.race(sf.RecallAtFPR(0.05), {"polars-ds": lambda: recall.collect().item()}, 1e-3)
    best = curve.select(pl.col("threshold").get((pl.col("tpr") - pl.col("fpr")).arg_max()))
    yield on.race(sf.BestThreshold("youden"), {"polars-ds": lambda: best.collect().item()}, 2e-2)

    def area(precision, recall):
        return -np.diff(recall) @ np.asarray(precision)[:-1]

    peers = {
        "scikit-learn": lambda: area(*sk.precision_recall_curve(on.y, on.p)[:2]),
        "rapidstats, the area alone": lambda: rapid.average_precision(on.y, on.p),
    }
    yield on.race(sf.PrecisionRecallCurve(), peers, 1e-3, lambda c: area(c.precision, c.recall))


class OnArrays(sf.RowMetric):
    def per_row(self, y_true, y_pred):
        return abs(y_true - y_pred) / (1 + abs(y_true))


class OnFloats(sf.RowMetric):
    def per_row(self, y_true, y_pred):
        return 3 * (y_true - y_pred) if y_true > y_pred else y_pred - y_true


class InRiver(river.base.MeanMetric, river.base.RegressionMetric):
    def _eval(self, y_true, y_pred):
        return abs(y_true - y_pred) / (1 + abs(y_true))


def own_formulas():
    """Their speed is that of the user's code, so they have no target."""
    on = Rivals(*regression_pairs(ROWS))
    for metric, expression in [
        (OnArrays(), (Y - P).abs() / (1 + Y.abs())),
        (OnFloats(), pl.when(Y > P).then(3 * (Y - P)).otherwise(P - Y)),
    ]:
        yield on.race(metric, on.polars(expression.mean()), at_least=0)
    rows = list(zip(on.y[:200_000].tolist(), on.p[:200_000].tolist(), strict=True))
    ours, peers = row_loop(OnArrays, rows, "result"), {"river": row_loop(InRiver, rows, "get")}
    yield Race("a formula, one row a call", len(rows), ours, peers, 0)


if __name__ == "__main__":
    main(errors, quantile, deviances, labels, multilabel, probabilities, thresholds, own_formulas)
