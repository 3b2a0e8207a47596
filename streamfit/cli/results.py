"""An accumulator's results as plain data, in the shape of `--format json`."""

import dataclasses
import datetime
from typing import Any

import numpy as np

import streamfit as sf
from streamfit.core.accumulator import Answers, is_finite
from streamfit.errors import ResultError
from streamfit.metrics.classification import Confusions
from streamfit.metrics.forecasting import ScaledError
from streamfit.metrics.sketched import Sketched

MOST_MATRIX_LABELS = 5000


def results_of(accumulator: sf.Accumulator) -> dict[str, Any]:
    """Floats that are not finite are left as they are."""
    inner = accumulator.inner if isinstance(accumulator, sf.GroupBy) else accumulator
    overall: Answers | sf.Accumulator = (
        accumulator.overall() if isinstance(accumulator, sf.GroupBy) else accumulator
    )
    members = inner.members if isinstance(inner, sf.MetricSet) else {inner.name: inner}

    def by_metric(value: Any) -> Any:
        return _plain(value if isinstance(inner, sf.MetricSet) else {inner.name: value})

    sketched = any(isinstance(member, Sketched | sf.MetricSet) for member in members.values())
    results: dict[str, Any] = {
        "rows": accumulator.rows,
        "skipped": accumulator.skipped,
        "metrics": by_metric(overall.result()),
        "bounds": by_metric(overall.bounds()) if sketched else {},
    }
    if notes := _series_left_out(members) | overall.notes():
        results["notes"] = notes
    if isinstance(accumulator, sf.GroupBy):
        values, rows, names = accumulator.result(), accumulator.group_rows(), accumulator.key_names
        bounds = accumulator.bounds() if results["bounds"] else {}
        parts = {key: key if len(names) > 1 else (key,) for key in values}
        results["groups"] = groups = []
        for key in sorted(parts, key=lambda key: list(map(_rank, parts[key]))):
            group = {
                "key": dict(zip(names, _plain(parts[key]), strict=True)),
                "rows": rows[key],
                "metrics": by_metric(values[key]),
                "bounds": by_metric(bounds[key]) if bounds else {},
            }
            notes = {
                name: getattr(members[name], "undefined_when", sf.Metric.undefined_when)
                for name, value in group["metrics"].items()
                if not is_finite(value)
            }
            groups.append(group | {"notes": notes} if notes else group)
    return results


def _series_left_out(members: dict[str, sf.Accumulator]) -> dict[str, str]:
    return {
        name: f"{len(undefined):,} series with a flat, too short or missing history are left out"
        for name, member in members.items()
        if isinstance(member, ScaledError) and (undefined := member.undefined_series())
    }


def _rank(key: Any) -> tuple[bool, Any]:
    """Null last, and whole numbers in their order even where they were read as text."""
    return key is None, key.zfill(20) if isinstance(key, str) and key.isdigit() else key


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, float | int | str):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, Confusions):
        if len(value.labels) > MOST_MATRIX_LABELS:
            raise ResultError(
                f"a confusion matrix of more than {MOST_MATRIX_LABELS:,} labels is too large to "
                "print; use --save, and read it from Python"
            )
        return {"labels": value.labels, "counts": value.counts.tolist()}
    if dataclasses.is_dataclass(value):
        return _plain(vars(value))
    return value.isoformat() if isinstance(value, datetime.date) else str(value)
