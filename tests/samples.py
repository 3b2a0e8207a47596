"""Random rows for each kind of metric: functions of a generator and a count, rich in ties."""

from streamfit.testing.feeding import WEIGHTINGS as WEIGHTINGS
from streamfit.testing.feeding import Rows

ANIMALS = ["pig", "cat", "dog"]  # not sorted, so that a caller's order is told from a sorted one


def _numbers(rng, shape):
    if rng.random() < 0.4:
        return rng.integers(-2, 3, shape).astype(float)
    return rng.normal(size=shape) * 10


def reals(rng, count):
    return Rows(y_true=_numbers(rng, count), y_pred=_numbers(rng, count))


def integers(rng, count):
    return Rows(y_true=rng.integers(-3, 9, count), y_pred=rng.integers(-3, 9, count))


def far_from_zero(rng, count):
    return reals(rng, count).mapped(lambda column: column + 1e9, Rows)


def outputs(rng, count):
    return Rows(y_true=_numbers(rng, (count, 3)), y_pred=_numbers(rng, (count, 3)))


def above(floor, sample):
    return lambda rng, count: sample(rng, count).mapped(lambda v: abs(v) + floor + 1, Rows)


def panel(rng, count):
    return reals(rng, count).adding(series=rng.choice(["a", "b", "c"], count))


def labels(*names):
    return lambda rng, count: Rows(y_true=rng.choice(names, count), y_pred=rng.choice(names, count))


def probabilities(*names):
    def sample(rng, count):
        chances = rng.random(count).round(rng.choice([1, 15]))
        return Rows(y_true=rng.choice(names, count), y_pred=chances)

    return sample


def logits(rng, count):
    return Rows(y_true=rng.integers(0, 2, count), y_pred=_numbers(rng, count))


def matrix(*names):
    def sample(rng, count):
        shares = rng.integers(1, rng.choice([4, 1000]), (count, len(names)))
        return Rows(y_true=rng.choice(names, count), y_pred=shares / shares.sum(1, keepdims=True))

    return sample


def positive(rng, count):
    return reals(rng, count).mapped(lambda column: abs(column) + 0.25, Rows)


def counts(rng, count):
    return Rows(y_true=rng.poisson(1.5, count), y_pred=rng.lognormal(size=count))


def signed_targets(rng, count):
    return Rows(y_true=_numbers(rng, count), y_pred=rng.lognormal(size=count))


def indicators(rng, count):
    y_true, y_pred = rng.random((2, count, 3)) < rng.random(3)
    return Rows(y_true=y_true, y_pred=y_pred.astype(rng.choice([bool, int, float])))


def label_scores(rng, count):
    return Rows(y_true=rng.integers(0, 2, (count, 3)), y_pred=_numbers(rng, (count, 3)))
