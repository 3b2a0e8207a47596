"""The speed of intervals: against a bootstrap, and against the same metrics without them."""

import rapidstats

import streamfit as sf
from benchmarks.data import binary_scores, class_labels, regression_pairs
from benchmarks.harness import Limit, Race, best_times, main

ROWS = 10_000_000


def auc():
    y, p = binary_scores(1_000_000)

    def ours():
        found = sf.Intervals(sf.AUC()).update(y, p).interval(0.95)
        return found.low, found.value, found.high

    def peer():  # 1,000 resamples take over a minute, and beating 50 is the harder test
        return rapidstats.Bootstrap(iterations=50, seed=0).roc_auc(y.astype(bool), p)

    yield Race("AUC interval", len(y), ours, {"rapidstats, 50 resamples": peer}, 20, 2e-3)


def overhead():
    eight = [sf.MAE, sf.MSE, sf.RMSE, sf.MSLE, sf.MAPE, sf.SMAPE, sf.R2, sf.ExplainedVariance]
    on_labels = [sf.Precision, sf.Recall, sf.F1]
    sets = {
        "8 regression metrics": ([each() for each in eight], regression_pairs(ROWS)),
        "MAE, RMSE, R2": ([sf.MAE(), sf.RMSE(), sf.R2()], regression_pairs(ROWS)),
        "MAE, RMSE, R2, MedAE": (
            [sf.MAE(), sf.RMSE(), sf.R2(), sf.MedAE()],
            regression_pairs(ROWS),
        ),
        "accuracy, F1, AUC, cross entropy": (
            [sf.Accuracy(threshold=0.5), sf.F1(threshold=0.5), sf.AUC(), sf.CrossEntropy()],
            binary_scores(ROWS),
        ),
        "AUC, average precision": ([sf.AUC(), sf.AveragePrecision()], binary_scores(ROWS)),
        "4 metrics of 10 classes": (
            [sf.Accuracy(), *[each(average="macro") for each in on_labels]],
            class_labels(ROWS, 10),
        ),
    }
    for name, (metrics, rows) in sets.items():

        def ratio(metrics=metrics, rows=rows):
            plain, ours = best_times(
                [
                    lambda: sf.MetricSet(metrics).update(*rows).result(),
                    lambda: sf.Intervals(sf.MetricSet(metrics)).update(*rows).interval(),
                ],
                seconds=1,
            )
            return ours / plain

        yield Limit(f"Intervals of {name}, against the plain set", ratio, 4, "x")


if __name__ == "__main__":
    main(auc, overhead)
