"""Every metric with its oracle. One line in `TABLE` puts a new metric under every law."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import oracles
import samples
from samples import ANIMALS
from sklearn.metrics import hamming_loss, mean_absolute_error, mean_pinball_loss

import streamfit as sf

AVERAGES = "micro", "macro", "weighted", None


class Variant(NamedTuple):
    name: str
    settings: dict
    sample: Callable  # (rng, count) -> Rows
    oracle: Callable  # (metric, rows of positive weight) -> result


def _variants(oracle, rows_and_settings):
    """From (name, sample, settings) triples."""
    return [
        Variant(",".join([name, *(f"{k}={v}" for k, v in given.items())]), given, sample, oracle)
        for name, sample, given in rows_and_settings
    ]


def _on_rows(oracle):
    return lambda metric, rows: oracle(metric, rows["y_true"], rows["y_pred"], rows.weights)


def regression(oracle, *more_settings, floor=None, **settings):
    """`oracle` is for one output. Values stay above `floor`; every variant has `settings`."""

    def by_output(metric, y, p, w):
        y, p = (each.reshape(len(y), -1).T.astype(float) for each in (y, p))
        values = [oracle(metric, true, pred, w) for true, pred in zip(y, p, strict=True)]
        return values if metric.multioutput == "raw_values" else sum(values) / len(values)

    kinds = [(each, {}) for each in (samples.reals, samples.integers, samples.far_from_zero)]
    kinds += [(samples.outputs, {}), (samples.outputs, {"multioutput": "raw_values"})]
    kinds += [(samples.reals, given) for given in more_settings]
    triples = [
        (each.__name__, each if floor is None else samples.above(floor, each), settings | given)
        for each, given in kinds
    ]
    return _variants(_on_rows(by_output), triples)


def scaled(power):
    history = [3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0]

    def oracle(metric, rows):
        naive = np.mean(abs(np.subtract(history[2:], history[:-2])) ** power)
        series = rows.get("series", np.zeros(rows.count))
        errors = abs(rows["y_true"] - rows["y_pred"]) ** power
        means = [np.average(errors, weights=rows.weights * (series == s)) for s in set(series)]
        return np.mean((np.array(means) / naive) ** (1 / power))

    settings = {"season": 2, "history": history}
    return [Variant(s.__name__, settings, s, oracle) for s in (samples.reals, samples.panel)]


_TWO_CLASSES = [
    ("ints", samples.labels(0, 1), {}),
    ("bools", samples.labels(False, True), {}),
    ("signs", samples.labels(-1.0, 1.0), {"pos_label": -1}),
    ("text", samples.labels("ham", "spam"), {"pos_label": "spam"}),
    ("scores", samples.probabilities(0, 1), {"threshold": 0.5}),
    ("matrix", samples.matrix(1, 0), {"threshold": 0.5, "labels": [1, 0]}),
]
_MANY_CLASSES = [
    ("sparse", samples.labels(-5, 2, 70_000, 2**62), {}),
    ("animals", samples.labels(*ANIMALS), {}),
    ("some", samples.labels(0, 1, 2, 3), {"labels": [3, 1, 7]}),
    ("matrix", samples.matrix(*ANIMALS), {"labels": ANIMALS}),
]


def _with_each(triples, settings):
    """Every setting on some kind of rows and every kind of rows under some setting."""
    turns = range(max(len(triples), len(settings)) if settings else 0)
    pairs = [(triples[i % len(triples)], settings[i % len(settings)]) for i in turns]
    return [(name, sample, given | more) for (name, sample, given), more in pairs]


def _on_labels(oracle):
    return _on_rows(lambda m, y, p, w: oracle(m, y, oracles.predicted_labels(m, p), w))


_MULTILABEL = [
    ("indicators", samples.indicators, {"multilabel": True}),
    ("label scores", samples.label_scores, {"multilabel": True, "threshold": 0, "labels": ANIMALS}),
]


def of_labels(oracle, *more_settings, **settings):
    triples = [*_TWO_CLASSES, *_MANY_CLASSES, *_with_each(_MANY_CLASSES, more_settings)]
    return _variants(_on_labels(oracle), _with_each(triples, [settings]))


def of_indicators(oracle, *settings):
    return _variants(_on_labels(oracle), _with_each(_MULTILABEL, settings or [{}]))


def class_ratio(ratio, *multilabel, **settings):
    """`multilabel` are the settings to try on indicator columns."""
    averaged = [{"average": average} for average in AVERAGES]
    averaged += [{"average": None, "zero_division": 1}]
    averaged += [{"average": a, "zero_division": math.nan} for a in ("macro", "weighted")]
    triples = [*_TWO_CLASSES, *_with_each(_MANY_CLASSES, averaged)]
    variants = _variants(_on_labels(oracles.class_ratio(ratio)), _with_each(triples, [settings]))
    multilabel = [settings | each for each in multilabel or [{"average": "macro"}]]
    return variants + of_indicators(oracles.multilabel_ratio(ratio), *multilabel)


_MULTILABEL_AVERAGES = [{"average": average} for average in (*AVERAGES, "samples")]
_MULTILABEL_AVERAGES += [{"average": "samples", "zero_division": math.nan}]


_PROBABILITIES = [
    ("ints", samples.probabilities(0, 1), {}),
    ("text", samples.probabilities("ham", "spam"), {"pos_label": "ham"}),
    ("two columns", samples.matrix(1, 0), {"labels": [1, 0]}),
]
_MATRICES = [
    ("matrix", samples.matrix(0, 1, 2), {}),
    ("animals", samples.matrix(*ANIMALS), {"labels": ANIMALS}),
]


def of_probabilities(oracle, *more_settings):
    triples = _PROBABILITIES + _MATRICES
    return _variants(_on_rows(oracle), [*triples, *_with_each(triples[::3], more_settings)])


def of_ranking(oracle, *more_settings, averages=("auto", *AVERAGES)):
    averaged = _with_each(_MATRICES, [{"average": average} for average in averages])
    unlimited = "logits", samples.logits, {"max_bins": None}
    others = _with_each([unlimited], more_settings)
    others += [("labels", samples.label_scores, {"multilabel": True, "average": averages[-2]})]
    return _variants(_on_rows(oracle), [*_PROBABILITIES, unlimited, *averaged, *others])


def deviance(*samplers, **settings):
    oracle = _on_rows(oracles.tweedie_deviance)
    return _variants(oracle, [(sample.__name__, sample, settings) for sample in samplers])


def criterion(charge):
    triples = [("reals", samples.reals, {}), ("outputs", samples.outputs, {"sigma": 2})]
    triples += _with_each([_PROBABILITIES[1], _MATRICES[1]], [{"likelihood": "categorical"}])
    return _variants(_on_rows(oracles.criterion(charge)), _with_each(triples, [{"n_params": 3}]))


TABLE = {
    sf.MAE: regression(oracles.of_sklearn(mean_absolute_error)),
    sf.MSE: regression(oracles.mean_of(lambda y, p: (y - p) ** 2)),
    sf.RMSE: regression(oracles.mean_of(lambda y, p: (y - p) ** 2, math.sqrt)),
    sf.MSLE: regression(oracles.mean_of(oracles.squared_log_error), floor=-1),
    sf.RMSLE: regression(oracles.mean_of(oracles.squared_log_error, math.sqrt), floor=-1),
    sf.MAPE: regression(oracles.mape, {"zeros": "skip"}),
    sf.SMAPE: regression(oracles.mean_of(oracles.symmetric_percentage_error)),
    sf.MedAE: regression(oracles.medae, {"max_bins": None}),
    sf.R2: regression(oracles.explained(forgives_bias=False)),
    sf.ExplainedVariance: regression(oracles.explained(forgives_bias=True)),
    sf.GaussianLogLikelihood: regression(oracles.gaussian_log_likelihood, {"sigma": 2.5}),
    sf.Bias: regression(oracles.mean_of(lambda y, p: y - p)),
    sf.MaxError: regression(oracles.max_error),
    sf.WAPE: regression(oracles.wape),
    sf.ErrorQuantile: regression(oracles.error_quantile, {"q": 0}, {"q": 0.25}, {"q": 1}),
    sf.Pinball: regression(oracles.of_sklearn(mean_pinball_loss, "alpha"), {"alpha": 0}, alpha=0.9),
    sf.Huber: regression(oracles.huber, {"delta": 7.5}),
    sf.PoissonDeviance: deviance(samples.counts) + regression(oracles.tweedie_deviance, floor=0),
    sf.GammaDeviance: regression(oracles.tweedie_deviance, floor=0),
    sf.TweedieDeviance: [
        *deviance(samples.counts, samples.far_from_zero, power=1.5),
        *deviance(samples.signed_targets, power=-1),
        *deviance(samples.positive, power=3),
        *deviance(samples.positive, power=0),
    ],
    sf.Pearson: regression(oracles.pearson),
    sf.AIC: criterion(lambda n: 2),
    sf.BIC: criterion(math.log),
    sf.MASE: scaled(power=1),
    sf.RMSSE: scaled(power=2),
    sf.ConfusionMatrix: of_labels(oracles.confusion_matrix),
    sf.Accuracy: of_labels(oracles.accuracy) + of_indicators(oracles.accuracy),
    sf.HammingLoss: [
        *of_indicators(oracles.of_sklearn(hamming_loss)),
        *of_labels(oracles.of_sklearn(hamming_loss), multilabel=False)[3::4],
    ],
    sf.BalancedAccuracy: of_labels(oracles.balanced_accuracy, {"adjusted": True})[::2],
    sf.MatthewsCorrelation: of_labels(oracles.matthews_correlation)[1::2],
    sf.TopKAccuracy: _variants(
        _on_rows(oracles.top_k_accuracy), _with_each(_MATRICES, [{}, {"k": 1}, {"k": 5}])
    ),
    sf.CohenKappa: of_labels(oracles.cohen_kappa, {"weights": "linear"}, {"weights": "quadratic"}),
    sf.Precision: class_ratio(lambda m, tp, fp, fn, tn: (tp, tp + fp)),
    sf.Recall: class_ratio(lambda m, tp, fp, fn, tn: (tp, tp + fn)),
    sf.Specificity: class_ratio(lambda m, tp, fp, fn, tn: (tn, tn + fp), {"average": "samples"}),
    sf.NegativePredictiveValue: class_ratio(lambda m, tp, fp, fn, tn: (tn, tn + fn)),
    sf.F1: class_ratio(oracles.f_score, *_MULTILABEL_AVERAGES),
    sf.FBeta: class_ratio(oracles.f_score, beta=2),
    sf.Jaccard: class_ratio(lambda m, tp, fp, fn, tn: (tp, tp + fp + fn)),
    sf.CrossEntropy: of_probabilities(oracles.cross_entropy),
    sf.LogLikelihood: of_probabilities(oracles.log_likelihood),
    sf.AUC: of_ranking(oracles.auc),
    sf.AveragePrecision: of_ranking(oracles.average_precision),
    sf.ROCCurve: of_ranking(oracles.roc_curve, averages=["micro", None]),
    sf.PrecisionRecallCurve: of_ranking(oracles.precision_recall_curve, averages=["micro", None]),
    sf.KolmogorovSmirnov: of_ranking(oracles.kolmogorov_smirnov),
    sf.RecallAtFPR: of_ranking(oracles.recall_at_fpr, {"fpr": 0.25}, {"fpr": 0.6}, {"fpr": 1}),
    sf.BestThreshold: of_ranking(
        oracles.best_threshold, {"maximize": "youden"}, averages=["micro", None]
    ),
    sf.LogLoss: of_probabilities(oracles.cross_entropy)[::3],
    sf.BrierScore: of_probabilities(oracles.brier_score),
    sf.CalibrationCurve: of_probabilities(oracles.calibration_curve, {"n_bins": 3}),
    sf.CalibrationError: of_probabilities(
        oracles.calibration_error, {"norm": "l2", "n_bins": 1}, {"norm": "max", "n_bins": 49}
    ),
}


class Case(NamedTuple):
    metric_class: type
    variant: Variant

    def __repr__(self):
        return f"{self.metric_class.kind}:{self.variant.name}"

    def metric(self, **settings):
        return self.metric_class(**self.variant.settings | settings)

    def rows(self, rng, count, weighting="none"):
        return samples.WEIGHTINGS[weighting](rng, self.variant.sample(rng, count))

    def expected(self, rows):
        """Needs a row of positive weight."""
        return self.variant.oracle(self.metric(), rows.take(rows.weights > 0))


CASES_OF = {cls: [Case(cls, variant) for variant in variants] for cls, variants in TABLE.items()}
ALL_CASES = [case for cases in CASES_OF.values() for case in cases]
