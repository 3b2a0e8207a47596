"""A monitor or an accumulator as a collector for prometheus-client."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from streamfit.core.accumulator import Accumulator
from streamfit.core.extras import need
from streamfit.core.times import Length, clock_time
from streamfit.errors import InputTypeError, SettingError
from streamfit.monitoring.alerts import STATES
from streamfit.monitoring.events import wall_clock
from streamfit.monitoring.monitor import Monitor, Overview
from streamfit.monitoring.samples import Keys, Sample, samples

MAX_SERIES = 2000
_HELP = {
    "metric": "A model-evaluation metric, over its current window.",
    "metric_rows": "The rows behind that value.",
    "dropped_series": "Series left out to stay within max_series.",
    "rows_total": "Rows counted.",
    "skipped_total": "Invalid values left out.",
    "predictions_total": "Predictions stored.",
    "expired_predictions_total": "Predictions that got no label within the wait.",
    "matched_predictions_total": "Predictions that got a label.",
    "orphaned_labels_total": "Labels that met no prediction within the wait.",
    "duplicates_total": "Predictions and labels that were logged again.",
    "late_rows_total": "Rows too old to be counted.",
    "pending_predictions": "Predictions that wait for a label.",
    "early_labels": "Labels that wait for a prediction.",
    "label_coverage_ratio": "The share of all predictions that have a label.",
    "newest_prediction_timestamp_seconds": "The time of the newest prediction.",
    "window_start_timestamp_seconds": "When the current window began.",
    "alerts": "The groups for which an alert is in this state.",
}
_RESERVED = {"metric", "model", "label", "output", "job", "instance", "le", "quantile"}
Point = tuple[str, dict[str, str], float]


class PrometheusCollector:
    """Register it with a `prometheus_client` registry. Every scrape reads the source afresh.

    An accumulator's TimeWindow is read at `delay` before the present, and so is NaN in an outage.
    Past `max_series` values and row counts, the groups with the fewest rows are left out.
    """

    def __init__(
        self,
        source: Monitor | Accumulator,
        *,
        namespace: str = "streamfit",
        max_series: int = MAX_SERIES,
        delay: Length | None = None,
    ) -> None:
        self._families = need("prometheus_client.core", "prometheus")
        if not isinstance(source, Monitor | Accumulator):
            raise InputTypeError(f"give a Monitor or an accumulator, not {source!r:.80}")
        if not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_]*", namespace):
            raise SettingError(f"namespace must be ASCII letters, digits and _, not {namespace!r}")
        if not isinstance(max_series, int) or max_series < 2:
            raise SettingError(f"max_series must be a whole number from 2, not {max_series!r:.80}")
        if delay is not None and isinstance(source, Monitor):
            raise SettingError("delay is for an accumulator; a Monitor finds its current window")
        self._source, self._namespace, self._max_series = source, namespace, max_series
        self._delay = 0 if delay is None else clock_time(delay, "delay").length

    def describe(self) -> list[Any]:
        """Lets a registry refuse two collectors with one namespace, without a scrape."""
        return list(map(self._family, _HELP))

    def collect(self) -> list[Any]:
        families: dict[str, Any] = {}
        for name, labels, value in self._points():
            if name not in families:
                families[name] = self._family(name)
            families[name].add_sample(f"{self._namespace}_{name}", labels, value)
        return list(families.values())

    def _family(self, name: str) -> Any:
        kind = "CounterMetricFamily" if name.endswith("_total") else "GaugeMetricFamily"
        return getattr(self._families, kind)(f"{self._namespace}_{name}", _HELP[name])

    def _points(self) -> Iterator[Point]:
        source = self._source
        if isinstance(source, Monitor):
            overview = source.overview()
            current = overview.current.samples if overview.current else samples(source.fresh())
            yield from _of_monitor(overview)
        else:
            current = samples(source, wall_clock() - self._delay)
            yield "rows_total", {}, source.rows
            yield "skipped_total", {}, source.skipped
        shown = _largest(current, self._max_series // 2)
        for sample in shown:
            labels = {"metric": _text(sample.metric), **_group_labels(sample.group)}
            labels |= {name: _text(value) for name, value in sample.part}
            yield "metric", labels, sample.value
            yield "metric_rows", labels, sample.rows
        yield "dropped_series", {}, 2 * (len(current) - len(shown))


def _of_monitor(overview: Overview) -> Iterator[Point]:
    status, window = overview.status, overview.current
    figures = {
        "predictions_total": status.pending + status.matched + status.expired,
        "matched_predictions_total": status.matched,
        "expired_predictions_total": status.expired,
        "orphaned_labels_total": status.orphaned - status.early,
        "duplicates_total": status.duplicates,
        "late_rows_total": status.late,
        "skipped_total": status.skipped,
        "pending_predictions": status.pending,
        "early_labels": status.early,
        "label_coverage_ratio": status.coverage,
    }
    if overview.newest_prediction:
        figures["newest_prediction_timestamp_seconds"] = overview.newest_prediction.timestamp()
    if window and window.start:
        figures["window_start_timestamp_seconds"] = window.start.timestamp()
    yield from ((name, {}, value) for name, value in figures.items())
    counts = Counter((alert.name, alert.state) for alert in overview.alerts)
    for name in dict.fromkeys(alert.name for alert in overview.alerts):
        for state in STATES:
            yield "alerts", {"alert": _text(name), "state": state}, counts[name, state]


def _largest(current: Iterable[Sample], most: int) -> list[Sample]:
    return sorted(current, key=lambda sample: (-sample.rows, repr(sample.group)))[:most]


def _group_labels(group: Keys) -> dict[str, str]:
    labels: dict[str, str] = {}
    for column, key in sorted(group, key=lambda pair: pair[0]):
        name = re.sub(r"[^a-z0-9_]", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column).lower())
        while name in labels or name in _RESERVED or not name[0].isalpha():
            name = f"by_{name}"
        labels[name] = _text(key)
    return labels


def _text(key: Any) -> str:
    """No two keys share a text. Prometheus takes an empty label for none, which suits null."""
    if key is None:
        return ""
    text = str(key)
    is_plain = text[:1] not in ("", '"') and text.encode(errors="replace").decode() == text
    return text if is_plain else json.dumps(text)
