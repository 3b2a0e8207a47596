"""Batch answers from scikit-learn and exact fractions, for rows of positive weight.

Each takes the metric, only to read its settings, then targets, predictions and weights.
"""

import itertools
import math
import warnings
from fractions import Fraction

import numpy as np
from sklearn import metrics

EPSILON = np.finfo(float).eps


def _quietly(function, *arguments, **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*arguments, **settings)


def of_sklearn(score, *settings):
    def oracle(metric, y, p, w):
        given = {name: getattr(metric, name) for name in settings}
        return float(_quietly(score, y, p, sample_weight=w, **given))

    return oracle


def _exact(values):
    return np.array([Fraction(value) for value in values.tolist()], object)


def _mean(values, w):
    return (values * _exact(w)).sum() / _exact(w).sum()


def mean_of(row_value, then=float):
    """The weighted mean of an exact function of each y_true and y_pred."""
    return lambda metric, y, p, w: then(
        _mean(np.frompyfunc(row_value, 2, 1)(*map(_exact, (y, p))), w)
    )


def squared_log_error(y, p):
    return Fraction(math.log1p((y - p) / (1 + p))) ** 2


def symmetric_percentage_error(y, p):
    return 2 * abs(y - p) / (abs(y) + abs(p)) if y or p else 0


def mape(metric, y, p, w):
    kept = y != 0
    if metric.zeros == "skip":
        y, p, w = y[kept], p[kept], w[kept]
    elif p[~kept].any():
        return math.inf
    row_mean = mean_of(lambda y, p: abs((y - p) / y) if y else 0)
    return row_mean(metric, y, p, w) if len(y) else math.nan


def medae(metric, y, p, w):
    order = np.argsort(abs(y - p))
    errors, below = abs(y - p)[order], list(itertools.accumulate(_exact(w[order])))
    i = next(i for i, weight in enumerate(below) if 2 * weight >= below[-1])
    return (errors[i] + errors[i + 1]) / 2 if 2 * below[i] == below[-1] else float(errors[i])


def explained(forgives_bias):
    def oracle(metric, y, p, w):
        if len(y) < 2 and w.sum() < 2:
            return math.nan
        errors, y = _exact(y - p), _exact(y)
        unexplained = _mean((errors - forgives_bias * _mean(errors, w)) ** 2, w)
        variance = _mean((y - _mean(y, w)) ** 2, w)
        return float(1 - unexplained / variance if variance else unexplained == 0)

    return oracle


def gaussian_log_likelihood(metric, y, p, w):
    sigma = metric.sigma or math.sqrt(np.average((y - p) ** 2, weights=w))
    if not sigma:
        return math.inf
    return math.fsum(w * (-0.5 * ((y - p) / sigma) ** 2 - math.log(sigma * math.tau**0.5)))


def predicted_labels(metric, p):
    if metric.threshold is not None:
        negative = "ham" if isinstance(metric.pos_label, str) else 1 - metric.pos_label
        scores = p if p.ndim == 1 else p[:, _columns(metric, p).index(metric.pos_label)]
        return np.where(scores >= metric.threshold, metric.pos_label, negative)
    return p if p.ndim == 1 else np.array(_columns(metric, p))[p.argmax(axis=1)]


def _columns(metric, p):
    return list(metric.labels or range(p.shape[1]))


def accuracy(metric, y, p, w):
    return w[y == p].sum() / w.sum()


def confusion_matrix(metric, y, p, w):
    labels = sorted(
        {*(y * 1 if y.dtype == bool else y).tolist(), *p.tolist(), *(metric.labels or ())}
    )
    counts = [[w[(y == true) & (p == pred)].sum() for pred in labels] for true in labels]
    return {"labels": [int(v) if isinstance(v, bool) else v for v in labels], "counts": counts}


def cohen_kappa(metric, y, p, w):
    if metric.labels and not (np.isin(y, metric.labels) & np.isin(p, metric.labels)).any():
        return math.nan
    return of_sklearn(metrics.cohen_kappa_score, "weights", "labels")(metric, y, p, w)


def class_ratio(ratio):
    """`ratio(metric, tp, fp, fn, tn)` gives a numerator and a denominator."""

    def oracle(metric, y, p, w):
        averaged = metric.average in ("macro", "weighted")
        fallback = metric.zero_division
        fallback = (0.0 if averaged else math.nan) if fallback is None else fallback

        def score(outcomes):
            top, bottom = ratio(metric, *outcomes)
            return top / bottom if bottom else fallback

        def outcomes(label):
            true, pred = y == label, p == label
            cells = true & pred, ~true & pred, true & ~pred, ~true & ~pred
            return np.array([math.fsum(w[cell]) for cell in cells])

        if metric.average == "binary":
            return score(outcomes(metric.pos_label))
        by_label = {v: outcomes(v) for v in metric.labels or sorted({*y.tolist(), *p.tolist()})}
        if metric.average == "micro":
            return score(sum(by_label.values()))
        scores = {label: score(each) for label, each in by_label.items()}
        if not averaged:
            return scores
        defined = [label for label, value in scores.items() if not math.isnan(value)]
        support = [w[y == label].sum() for label in defined]
        shares = support if metric.average == "weighted" and any(support) else None
        return np.average([scores[v] for v in defined], weights=shares) if defined else math.nan

    return oracle


def f_score(metric, tp, fp, fn, tn):
    squared = getattr(metric, "beta", 1) ** 2
    return (1 + squared) * tp, (1 + squared) * tp + squared * fn + fp


def log_likelihood(metric, y, p, w):
    if p.ndim == 1:
        chances = np.where(y == metric.pos_label, p, 1 - p)
    else:
        chances = p[y[:, None] == np.array(_columns(metric, p))]
    return math.fsum(w * np.log(chances.clip(EPSILON, 1 - EPSILON)))


def cross_entropy(metric, y, p, w):
    return -log_likelihood(metric, y, p, w) / w.sum()


def ranking(score):
    """`score(is_positive, scores, weights)` of each class against the rest, then averaged."""

    def oracle(metric, y, p, w):
        if p.ndim == 1:
            return score(y == metric.pos_label, p, w)
        columns = _columns(metric, p)
        if metric.average in ("auto", "binary") and len(columns) == 2:
            return score(y == metric.pos_label, p[:, columns.index(metric.pos_label)], w)
        positive = y[:, None] == np.array(columns)
        if metric.average == "micro":
            return score(positive.ravel(), p.ravel(), w.repeat(len(columns)))
        scores = [score(positive[:, i], p[:, i], w) for i in range(len(columns))]
        if metric.average is None:
            return dict(zip(columns, scores, strict=True))
        support = w @ positive if metric.average == "weighted" else np.ones(len(columns))
        return np.average(np.array(scores)[support > 0], weights=support[support > 0])

    return oracle


def _given_both_classes(score):
    def defined(positive, scores, w):
        one_class = positive.all() or not positive.any()
        return math.nan if one_class else score(positive, scores, sample_weight=w)

    return defined


auc = ranking(_given_both_classes(metrics.roc_auc_score))
average_precision = ranking(_given_both_classes(metrics.average_precision_score))


@ranking
def roc_curve(positive, scores, w):
    curve = _quietly(metrics.roc_curve, positive, scores, sample_weight=w, drop_intermediate=False)
    return dict(zip(["fpr", "tpr", "thresholds"], curve, strict=True))


@ranking
def precision_recall_curve(positive, scores, w):
    precision, recall, cuts = _quietly(
        metrics.precision_recall_curve, positive, scores, sample_weight=w
    )
    recall = recall if positive.any() else recall * math.nan
    return {"precision": precision, "recall": recall, "thresholds": cuts}


def _at_every_threshold(choose):
    """`choose(metric, points)` gets each threshold with its exact TP, FP, FN and TN."""

    def oracle(metric, y, p, w):
        def score(positive, scores, sample_weight):
            sides = [_exact(sample_weight * side) for side in (positive, ~positive)]
            points = [
                (
                    cut,
                    *[side[rows].sum() for rows in (scores >= cut, scores < cut) for side in sides],
                )
                for cut in [*set(scores.tolist()), math.inf]
            ]
            return float(choose(metric, points))

        return ranking(_given_both_classes(score))(metric, y, p, w)

    return oracle


@_at_every_threshold
def kolmogorov_smirnov(metric, points):
    return max(abs(tp / (tp + fn) - fp / (fp + tn)) for _, tp, fp, fn, tn in points)


@_at_every_threshold
def recall_at_fpr(metric, points):
    limit = Fraction(str(metric.fpr))
    return max(tp / (tp + fn) for _, tp, fp, fn, tn in points if fp <= limit * (fp + tn))


@_at_every_threshold
def best_threshold(metric, points):
    def merit(tp, fp, fn, tn):
        youden = tp / (tp + fn) - fp / (fp + tn)
        return youden if metric.maximize == "youden" else 2 * tp / (2 * tp + fp + fn)

    return max((merit(*outcomes), cut) for cut, *outcomes in points if cut < math.inf)[1]


def _chances_and_outcomes(metric, y, p):
    """Of pos_label; with more than two classes, of the likeliest."""
    if p.ndim == 1:
        return p, y == metric.pos_label
    columns = _columns(metric, p)
    if len(columns) == 2:
        return p[:, columns.index(metric.pos_label)], y == metric.pos_label
    return p.max(axis=1), np.array(columns)[p.argmax(axis=1)] == y


def brier_score(metric, y, p, w):
    if p.ndim == 1 or p.shape[1] == 2:
        chances, happened = _chances_and_outcomes(metric, y, p)
        return metrics.brier_score_loss(happened, chances, sample_weight=w, pos_label=True)
    columns = _columns(metric, p)
    places = [columns.index(label) for label in y.tolist()]
    return metrics.brier_score_loss(places, p, sample_weight=w, labels=range(len(columns)))


def calibration_curve(metric, y, p, w):
    """scikit-learn's takes no weights, so this has only its bins."""
    chances, happened = _chances_and_outcomes(metric, y, p)
    bins = np.searchsorted(np.linspace(0, 1, metric.n_bins + 1)[1:-1], chances)
    members = [bins == each for each in np.unique(bins)]
    return {
        "prob_true": [np.average(happened[rows], weights=w[rows]) for rows in members],
        "prob_pred": [np.average(chances[rows], weights=w[rows]) for rows in members],
        "weights": [float(w[rows].sum()) for rows in members],
    }


def calibration_error(metric, y, p, w):
    true, pred, weights = map(np.array, calibration_curve(metric, y, p, w).values())
    if metric.norm == "max":
        return abs(true - pred).max()
    power = int(metric.norm[1])
    return np.average(abs(true - pred) ** power, weights=weights) ** (1 / power)
