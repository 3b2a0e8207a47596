"""Files read from disk, beside query engines, and the command's peak memory.

The files, about 1.5 GB, are written to the temporary folder once and reused.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import polars_ds

import streamfit as sf
from benchmarks.data import binary_scores, regression_pairs
from benchmarks.harness import Limit, Race, main

ROWS = 40_000_000
CSV_ROWS = 10_000_000
TRUE, PRED = pl.col("y"), pl.col("p")
ERROR = TRUE - PRED


def _file(make, rows, suffix):
    """As Polars writes it by default, which for Parquet means Zstandard."""
    path = Path(tempfile.gettempdir(), "streamfit-benchmarks", f"{make.__name__}_{rows}.{suffix}")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        frame = pl.DataFrame(dict(zip("yp", make(rows), strict=True)))
        getattr(frame, f"write_{suffix}")(path.with_suffix(".tmp"))
        path.with_suffix(".tmp").replace(path)
    return path


def _ours(path, *kinds):
    def run():
        suite = sf.MetricSet([kind() for kind in kinds])
        return sf.evaluate(path, suite, y_true="y", y_pred="p").result()

    return run


def _polars(scan, expressions, engine):
    named = [each.alias(str(i)) for i, each in enumerate(expressions)]
    return lambda: scan.select(named).collect(engine=engine).row(0)


def regression():
    path = _file(regression_pairs, ROWS, "parquet")
    mse = (ERROR * ERROR).mean()
    four = [ERROR.abs().mean(), mse.sqrt(), 1 - mse / TRUE.var(ddof=0), ERROR.abs().median()]
    query = """
        SELECT avg(abs(e)), sqrt(avg(e * e)), 1 - avg(e * e) / var_pop(y),
            approx_quantile(abs(e), 0.5)
        FROM (SELECT y, y - p AS e FROM read_parquet(?))
    """
    peers = {
        "Polars": _polars(pl.scan_parquet(path), four, "in-memory"),
        "Polars streaming": _polars(pl.scan_parquet(path), four, "streaming"),
        "DuckDB": lambda: duckdb.execute(query, [str(path)]).fetchone(),
    }
    ours = _ours(path, sf.MAE, sf.RMSE, sf.R2, sf.MedAE)
    yield Race("MAE, RMSE, R2, MedAE over Parquet", ROWS, ours, peers, 2, tolerance=5e-3)


def scores():
    path = _file(binary_scores, ROWS, "parquet")
    both = [polars_ds.query_roc_auc("y", "p"), polars_ds.query_log_loss("y", "p")]
    peers = {"polars-ds": _polars(pl.scan_parquet(path), both, "auto")}
    ours = _ours(path, sf.AUC, sf.CrossEntropy)
    yield Race("AUC and cross entropy over Parquet", ROWS, ours, peers, 10, tolerance=2e-5)


def decoding():
    for name, rows, scan in [("Parquet", ROWS, pl.scan_parquet), ("CSV", CSV_ROWS, pl.scan_csv)]:
        path = _file(regression_pairs, rows, name.lower())
        peers = {"Polars streaming": _polars(scan(path), [ERROR.abs().mean()], "streaming")}
        yield Race(f"MAE over {name}", rows, _ours(path, sf.MAE), peers, 0.8)


# A child's peak starts from its parent's size, so a small process starts the command.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _peak_memory(suffix, copies):
    paths = [_file(regression_pairs, CSV_ROWS, suffix)] * copies
    command = [sys.executable, "-m", "streamfit", "evaluate", *paths, "--format", "json"]
    command += ["--true", "y", "--pred", "p", "--task", "regression"]

    def megabytes():
        results, peak = subprocess.check_output(
            [sys.executable, "-c", _MEASURE, *command]
        ).splitlines()
        assert json.loads(results)["rows"] == copies * CSV_ROWS
        return int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)

    return Limit(f"peak memory, {copies * CSV_ROWS:,} {suffix} rows", megabytes, 500, "MB")


def parquet_memory():
    yield from (_peak_memory("parquet", copies) for copies in (1, 100))


def csv_memory():
    yield from (_peak_memory("csv", copies) for copies in (1, 40))


if __name__ == "__main__":
    main(regression, scores, decoding, parquet_memory, csv_memory)
