"""How often 95% intervals hold the true value, in a seeded simulation.

python -m benchmarks.interval_coverage [DESIGN...]

Each replicate is a group of one GroupBy. The truth is the plain metric over many more rows.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

import streamfit as sf
from benchmarks.data import logistic

REPLICATES, AT_ONCE, TRUTH_ROWS = 2000, 250_000, 4_000_000


class Design(NamedTuple):
    rows: int
    rows_a_unit: int = 1
    weighted: bool = False
    tail: float = 0  # the errors' scale is log-normal, with this deviation
    judged: bool = True  # with few draws or long tails, intervals need only not be too narrow


DESIGNS = {
    "10 rows": Design(10, judged=False),
    "30 rows": Design(30, judged=False),
    "200 rows": Design(200),
    "2,000 rows": Design(2000),
    "weights": Design(1000, weighted=True),
    "long tails": Design(1000, tail=0.5, judged=False),
    "200 units": Design(1000, 5),
    "8 units": Design(200, 25, judged=False),
}


def _shared(rng, rows, rows_a_unit):
    """Standard normal noise, half of whose variance belongs to the unit."""
    of_unit = rng.normal(size=rows // rows_a_unit).repeat(rows_a_unit)
    return (of_unit + rng.normal(size=rows)) / np.sqrt(2)


def _errors(rng, rows, rows_a_unit, tail):
    """Of two models, which are correlated."""
    common, *own = (_shared(rng, rows, rows_a_unit) for _ in range(3))
    errors = rng.lognormal(0, tail, rows) * (0.8 * common + 0.6 * np.array(own))
    return {"a": errors[0], "b": 1.1 * errors[1]}


def regression(rng, rows, rows_a_unit, tail):
    y = 20 + 2 * _shared(rng, rows, rows_a_unit)
    return y, {name: y + e for name, e in _errors(rng, rows, rows_a_unit, tail).items()}


def classification(rng, rows, rows_a_unit, tail):
    y = (_shared(rng, rows, rows_a_unit) > 0.4).astype(np.int64)
    return y, {
        name: logistic(1.5 * y - 1 + e) for name, e in _errors(rng, rows, rows_a_unit, tail).items()
    }


# The metrics that must cover 93 to 97%, and others that are only shown.
TASKS = {
    regression: (
        [sf.MAE(), sf.RMSE(), sf.R2(), sf.MedAE()],
        [sf.MAPE(), sf.Bias(), sf.Pearson(), sf.ErrorQuantile(0.9)],
    ),
    classification: (
        [sf.Accuracy(threshold=0.5), sf.F1(threshold=0.5), sf.AUC()],
        [
            *(sf.CrossEntropy(), sf.BrierScore(), sf.CohenKappa(threshold=0.5)),
            *(sf.F1(threshold=0.5, average="macro"), sf.AveragePrecision()),
            sf.MatthewsCorrelation(threshold=0.5),
        ],
    ),
}


def _weights(design, y, models):
    """They follow the error, as importance weights may."""
    return np.exp(np.tanh(models["a"] - y) + (y > y.mean())) if design.weighted else None


def coverage(task, suite, design, seed):
    """The percentage of replicates, by metric: of model a's interval, and of b minus a's."""
    rng = np.random.default_rng(seed)
    y, models = task(rng, TRUTH_ROWS, 1, design.tail)
    truth = {
        name: suite.fresh().update(y, p, _weights(design, y, models)).result()
        for name, p in models.items()
    }
    hits = {name: ([], []) for name in suite}
    groups = math.gcd(AT_ONCE // design.rows, REPLICATES) if design.rows > 100 else REPLICATES
    for _ in range(REPLICATES // groups):
        y, models = task(rng, groups * design.rows, design.rows_a_unit, design.tail)
        row = np.arange(len(y))
        columns = {"by": row // design.rows, "sample_weight": _weights(design, y, models)}
        columns["unit"] = row // design.rows_a_unit if design.rows_a_unit > 1 else None
        compared = sf.GroupBy(sf.Compare(suite)).update(y, models, **columns).difference()
        alone = sf.GroupBy(sf.Intervals(suite)).update(y, models["a"], **columns).interval()
        for name, (own, paired) in hits.items():
            own += _held([each[name] for each in alone.values()], truth["a"][name])
            gap = truth["b"][name] - truth["a"][name]
            paired += _held([each["b"][name] for each in compared.values()], gap)
    return {name: [100 * np.mean(each) for each in both] for name, both in hits.items()}


def _held(intervals, truth):
    return [each.low <= truth <= each.high for each in intervals if not np.isnan(each.low)]


def main():
    names, table, all_met = sys.argv[1:] or list(DESIGNS), {}, True
    for name in names:
        design = DESIGNS[name]
        for task, (promised, others) in TASKS.items():
            found = coverage(
                task, sf.MetricSet(promised + others), design, list(DESIGNS).index(name)
            )
            for i, (metric, both) in enumerate(found.items()):
                met = min(both) >= 93 and max(both) <= 97 if design.judged else min(both) >= 90
                met = met or i >= len(promised)
                cell = "{:.1f} / {:.1f}".format(*both)
                table.setdefault(metric, []).append(cell if met else f"**{cell}**")
                all_met &= met
    print("| metric |", " | ".join(names), "|\n" + "| --- " * (len(names) + 1) + "|")
    for metric, cells in table.items():
        print(f"| `{metric}` |", " | ".join(cells), "|")
    sys.exit(not all_met)


if __name__ == "__main__":
    main()
