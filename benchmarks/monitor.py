"""The monitor beside bare SQLite inserts; a call's latency, a scrape's cost and disk in a year."""

import functools
import itertools
import sqlite3
import tempfile
import time
import uuid
from pathlib import Path

import numpy as np
from prometheus_client import CollectorRegistry, generate_latest

import streamfit as sf
from benchmarks.data import binary_scores
from benchmarks.harness import Limit, Race, best_times, main

DAY = 86_400
_folder = tempfile.TemporaryDirectory()
_paths = (Path(_folder.name, f"{i}.db") for i in itertools.count())


def _monitor(wait="60d", keep="120d", **options):
    suite = sf.MetricSet([sf.AUC(), sf.CrossEntropy(), sf.F1(threshold=0.5)])
    return sf.Monitor(next(_paths), sf.TimeWindow(suite, "1d", keep=keep), wait=wait, **options)


def _race(rows, size, ids, sync=True):
    """Each side stores every prediction and every label, `size` to a commit."""
    rng = np.random.default_rng(0)
    keys = [str(uuid.UUID(bytes=rng.bytes(16))) if ids == "UUIDs" else i for i in range(rows)]
    y, scores = (each.tolist() for each in binary_scores(rows))
    times = np.linspace(time.time() - 600, time.time(), rows).tolist()
    cuts = [i if size == 1 else slice(i, i + size) for i in range(0, rows, size)]
    calls = [[column[cut] for column in (keys, scores, times, y)] for cut in cuts]

    def ours():
        with _monitor(sync=sync) as monitor:
            for key, score, moment, _ in calls:
                monitor.log_prediction(key, score, time=moment)
            for key, _, _, label in calls:
                monitor.log_label(key, label)
            return monitor.status().matched

    def bare(tuning=""):
        database = sqlite3.connect(next(_paths))
        database.executescript(
            f"PRAGMA journal_mode = WAL; PRAGMA synchronous = {'FULL' if sync else 'NORMAL'};"
            f"{tuning} CREATE TABLE predictions (id PRIMARY KEY, score, time) WITHOUT ROWID;"
            "CREATE TABLE labels (id PRIMARY KEY, label) WITHOUT ROWID"
        )
        for table, places in (("predictions", (0, 1, 2)), ("labels", (0, 3))):
            insert = f"INSERT INTO {table} VALUES ({','.join('?' * len(places))})"
            for call in calls:
                columns = [call[place] for place in places]
                with database:
                    database.executemany(
                        insert, [columns] if size == 1 else zip(*columns, strict=True)
                    )
        [[stored]] = database.execute("SELECT count(*) FROM labels")
        database.close()
        return stored

    calls_of = "single events" if size == 1 else f"batches of {size:,}"
    work = f"Monitor, {calls_of}, {ids}{'' if sync else ', sync=False'}"
    tuned = functools.partial(bare, "PRAGMA wal_autocheckpoint = 4096; PRAGMA cache_size = -16384;")
    return Race(work, 2 * rows, ours, {"sqlite3": bare, "with the monitor's pragmas": tuned}, 0.5)


def single():
    yield _race(1000, 1, "UUIDs")


def batches():
    yield _race(100_000, 1000, "UUIDs")
    yield _race(100_000, 1000, "integer ids")


def latency():
    monitor, took = _monitor(), []
    for i, (label, score) in enumerate(
        zip(*(c.tolist() for c in binary_scores(5000)), strict=True)
    ):
        for log, value in ((monitor.log_prediction, score), (monitor.log_label, label)):
            start = time.perf_counter()
            log(i, value)
            took.append((time.perf_counter() - start) * 1e3)
    yield Limit("Monitor, one event: 99.9th percentile", lambda: np.quantile(took, 0.999), 10, "ms")


def _fill(monitor, days, rows):
    """Yields after each day. A tenth of the labels never come."""
    first = (time.time() // DAY - days) * DAY
    for day in range(days):
        ids, (y, scores) = np.arange(rows) + day * rows, binary_scores(rows, day)
        monitor.log_prediction(ids, scores, time=first + (day + np.arange(rows) / rows) * DAY)
        monitor.log_label(ids[rows // 10 :], y[rows // 10 :])
        yield


def scrape():
    def first_scrape(path):
        registry = CollectorRegistry()
        registry.register(sf.PrometheusCollector(sf.Monitor(path)))
        generate_latest(registry)

    monitors = [_monitor(wait="2d") for _ in range(2)]
    for monitor, days in zip(monitors, (2, 40), strict=True):
        list(_fill(monitor, days, 40_000))
    few, many = best_times([functools.partial(first_scrape, each.path) for each in monitors])
    work = f"a scrape, nothing cached ({many * 1e3:.0f} ms), after 20 times the rows"
    yield Limit(work, lambda: many / few, 1.25, "x")


def year():
    monitor, sizes = _monitor(wait="7d", keep="30d"), []
    for _ in _fill(monitor, 365, 2000):
        monitor.close()
        sizes.append(monitor.path.stat().st_size)
    yield Limit("Monitor's file after a year, over day 60", lambda: sizes[-1] / sizes[59], 1.1, "x")


if __name__ == "__main__":
    main(single, batches, latency, scrape, year)
