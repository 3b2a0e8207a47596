"""What an import loads, and the working memory of an update."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import streamfit as sf

ROWS = 3_000_000
OPTIONAL = {"pandas", "pyarrow", "torch", "sklearn", "river", "duckdb", "fastexcel", "matplotlib"}


def test_import_and_update_load_no_optional_package_and_no_polars():
    script = (
        "import sys, streamfit as sf;"
        "sf.GroupBy(sf.AUC()).update([0, 1], [0.1, 0.2], by='a').result(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "streamfit" in loaded
    assert not {*loaded} & {*OPTIONAL, "polars", "dask", "pyspark"}


def _floats(rng, *shape):
    return rng.random(shape or ROWS, np.float32)


def _labels(rng, classes, rows=ROWS):
    return rng.integers(0, classes, rows, np.int16)


def _text(rng):
    return pd.Categorical.from_codes(_labels(rng, 3), ["a", "b", "c"])


REGRESSION = sf.MetricSet([cls() for cls in (sf.MSE, sf.MSLE, sf.MAPE, sf.SMAPE, sf.R2, sf.MedAE)])
SCORES = sf.MetricSet([sf.AUC(), sf.CrossEntropy(), sf.F1(threshold=0.5)])
WORK = {
    "regression": (REGRESSION, lambda r: [_floats(r), _floats(r), _floats(r)]),
    "grouped regression": (sf.GroupBy(REGRESSION), lambda r: [_floats(r), _floats(r), None]),
    "outputs": (sf.R2(), lambda r: [_floats(r, 20_000, 200)] * 2),
    "scores": (SCORES, lambda r: [_labels(r, 2), _floats(r), _floats(r)]),
    "grouped scores": (sf.GroupBy(SCORES), lambda r: [_labels(r, 2), _floats(r)]),
    "text labels": (sf.F1(average="macro"), lambda r: [_text(r), _text(r)]),
    "class scores": (sf.Accuracy(), lambda r: [_labels(r, 500, 20_000), _floats(r, 20_000, 500)]),
    "arrays in a column": (
        sf.Accuracy(),
        lambda r: [_labels(r, 500, 20_000), pd.Series([r.random(500)] * 20_000)],
    ),
    "skipped rows": (sf.MSLE(on_invalid="skip"), lambda r: [_floats(r) - 1.5, _floats(r)]),
    "series": (sf.RMSSE(7, scale="actuals"), lambda r: [_floats(r), _floats(r)]),
}


@pytest.mark.parametrize(("template", "arguments"), WORK.values(), ids=WORK)
def test_an_update_works_in_under_64_megabytes(template, arguments, rng):
    accumulator, arguments = template.fresh(), arguments(rng)
    columns = {"by": _text(rng)} if "by" in template.roles else {}
    tracemalloc.start()
    try:
        accumulator.update(*arguments, **columns)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert accumulator.rows + accumulator.skipped == len(arguments[0])
    assert peak < 64 << 20
