"""Batch answers from scikit-learn and exact fractions, for rows of positive weight.

Each takes the metric, only to read its settings, then targets, predictions and weights.
"""

import itertools
import math
import warnings
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
from scipy import special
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


def error_quantile(metric, y, p, w):
    order = np.argsort(abs(y - p))
    errors, below = abs(y - p)[order], list(itertools.accumulate(_exact(w[order])))
    target = Fraction(str(getattr(metric, "q", 0.5))) * below[-1]
    i = next(i for i, weight in enumerate(below) if weight >= target)
    return float(errors[i : i + 1 + (below[i] == target)].mean())


medae = error_quantile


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
    if getattr(metric, "multilabel", False):
        return 1 * (p >= (1 if metric.threshold is None else metric.threshold))
    if metric.threshold is not None:
        negative = "ham" if isinstance(metric.pos_label, str) else 1 - metric.pos_label
        scores = p if p.ndim == 1 else p[:, _columns(metric, p).index(metric.pos_label)]
        return np.where(scores >= metric.threshold, metric.pos_label, negative)
    return p if p.ndim == 1 else np.array(_columns(metric, p))[p.argmax(axis=1)]


def _columns(metric, p):
    return list(metric.labels or range(p.shape[1]))


def accuracy(metric, y, p, w):
    return w[(y == p).reshape(len(y), -1).all(axis=1)].sum() / w.sum()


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


def _scored(ratio, metric, outcomes):
    fallback = metric.zero_division
    if fallback is None:
        fallback = 0.0 if metric.average in ("macro", "weighted", "samples") else math.nan
    top, bottom = ratio(metric, *outcomes)
    return top / bottom if bottom else fallback


def _mean_of_defined(scores, shares):
    defined = ~np.isnan(scores)
    shares = np.array(shares)[defined]
    scores = np.array(scores)[defined]
    return np.average(scores, weights=shares if shares.any() else None) if len(scores) else math.nan


def _averaged_ratio(ratio, metric, by_label):
    if metric.average in ("binary", "micro"):
        return _scored(ratio, metric, sum(by_label.values()))
    scores = {label: _scored(ratio, metric, each) for label, each in by_label.items()}
    if metric.average is None:
        return scores
    shares = [tp + fn if metric.average == "weighted" else 1 for tp, _, fn, _ in by_label.values()]
    return _mean_of_defined(list(scores.values()), shares)


def class_ratio(ratio):
    """`ratio(metric, tp, fp, fn, tn)` gives a numerator and a denominator."""

    def oracle(metric, y, p, w):
        def outcomes(label):
            true, pred = y == label, p == label
            cells = true & pred, ~true & pred, true & ~pred, ~true & ~pred
            return np.array([math.fsum(w[cell]) for cell in cells])

        labels = metric.labels or sorted({*y.tolist(), *p.tolist()})
        labels = [metric.pos_label] if metric.average == "binary" else labels
        return _averaged_ratio(ratio, metric, {label: outcomes(label) for label in labels})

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
        positive = y == 1 if metric.multilabel else y[:, None] == np.array(columns)
        if metric.average == "micro":
            return score(positive.ravel(), p.ravel(), w.repeat(len(columns)))
        scores = [score(positive[:, i], p[:, i], w) for i in range(len(columns))]
        if metric.average is None:
            return dict(zip(columns, scores, strict=True))
        support = w @ positive if metric.average == "weighted" else np.ones(len(columns))
        if not support.any():
            return math.nan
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


def max_error(metric, y, p, w):
    return float(metrics.max_error(y, p))


def wape(metric, y, p, w):
    errors, actuals = _mean(abs(_exact(y) - _exact(p)), w), _mean(abs(_exact(y)), w)
    return float(errors / actuals) if actuals else math.inf if errors else 0.0


def huber(metric, y, p, w):
    return np.average(special.huber(metric.delta, y - p), weights=w)


def tweedie_deviance(metric, y, p, w):
    """The textbook formula in 50 digits, since it cancels in floats."""
    power = {"poisson_deviance": 1, "gamma_deviance": 2}.get(metric.kind) or Decimal(metric.power)

    def unit(y, p):
        if power == 1:
            return (y * (y / p).ln() if y else 0) - y + p
        if power == 2:
            return (p / y).ln() + y / p - 1
        a, b = 2 - power, 1 - power
        return (y**a / (a * b) if y > 0 else 0) - y * p**b / b + p**a / a

    with localcontext(prec=50):
        rows = np.column_stack([y, p]).tolist()
        values = [2 * Fraction(unit(*map(Decimal, row))) for row in rows]
    return float(_mean(np.array(values), w))


def pearson(metric, y, p, w):
    y, p = (_exact(each) - _mean(_exact(each), w) for each in (y, p))
    product, spread = _mean(y * p, w), _mean(y * y, w) * _mean(p * p, w)
    return math.copysign(math.sqrt(product**2 / spread), product) if spread else math.nan


def criterion(charge):
    """`charge(n)` for each parameter."""

    def oracle(metric, y, p, w):
        if metric.likelihood == "categorical":
            total = log_likelihood(metric, y, p, w)
        else:
            outputs = zip(*[each.reshape(len(y), -1).T for each in (y, p)], strict=True)
            total = sum(gaussian_log_likelihood(metric, *output, w) for output in outputs)
        return metric.n_params * charge(w.sum()) - 2 * total

    return oracle


def balanced_accuracy(metric, y, p, w):
    if metric.adjusted and len(set(y.tolist())) == 1:
        return math.nan
    return of_sklearn(metrics.balanced_accuracy_score, "adjusted")(metric, y, p, w)


def matthews_correlation(metric, y, p, w):
    """The correlation of the one-hot rows."""
    labels = np.array(sorted({*y.tolist(), *p.tolist()}))
    y, p = ([_exact(1 * (side == label)) for label in labels] for side in (y, p))

    def covariance(left, right):
        pairs = zip(left, right, strict=True)
        return sum(_mean(a * b, w) - _mean(a, w) * _mean(b, w) for a, b in pairs)

    spread = covariance(y, y) * covariance(p, p)
    return covariance(y, p) / math.sqrt(spread) if spread else math.nan


def top_k_accuracy(metric, y, p, w):
    columns = _columns(metric, p)
    places, labels = [columns.index(label) for label in y.tolist()], range(len(columns))
    score = metrics.top_k_accuracy_score
    return float(_quietly(score, places, p, k=metric.k, sample_weight=w, labels=labels))


def multilabel_ratio(ratio):
    """Like `class_ratio`, with scikit-learn's outcomes for each label or each row."""

    def oracle(metric, y, p, w):
        samplewise = metric.average == "samples"
        weights = None if samplewise else w
        cells = metrics.multilabel_confusion_matrix(
            y, p, sample_weight=weights, samplewise=samplewise
        )
        outcomes = cells.reshape(-1, 4)[:, [3, 1, 2, 0]]
        if samplewise:
            scores = [_scored(ratio, metric, each) for each in outcomes]
            return _mean_of_defined(scores, w)
        outcomes[outcomes < 1e-13] = 0  # scikit-learn subtracts to get some of them
        return _averaged_ratio(ratio, metric, dict(zip(_columns(metric, y), outcomes, strict=True)))

    return oracle
