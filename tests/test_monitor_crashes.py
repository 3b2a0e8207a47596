"""Writers that are killed, forked or out of disk lose and repeat nothing acknowledged."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from browser import program, unavailable

import streamfit as sf
from streamfit.monitoring import panes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and Linux's limits")
WRITERS, CALLS = 4, 160


def open_monitor(path):
    return sf.Monitor(path, sf.TimeWindow(sf.GroupBy(sf.MAE()), "1d"), wait="1d")


def call(monitor, writer, number):
    """Even calls log predictions, and odd ones the labels of the next writer's."""
    owner, step = (writer + number % 2) % WRITERS, number // 2
    errors = step * 10.0 + np.arange(step % 3 * 4 + 1)
    ids = [f"{owner}-{error}" for error in errors]
    if number % 2:
        monitor.log_label(ids, 2 * errors)
    else:
        monitor.log_prediction(ids, errors, time=0, by=owner)
    return errors


def write(source, writer, acknowledged):
    monitor = source if isinstance(source, sf.Monitor) else open_monitor(source)
    while acknowledged[writer] < CALLS:
        call(monitor, writer, acknowledged[writer])
        acknowledged[writer] += 1
        time.sleep(0.0005)


def assert_complete(monitor):
    errors = np.concatenate([s * 10.0 + np.arange(s % 3 * 4 + 1) for s in range(CALLS // 2)])
    status, frame = monitor.status(), monitor.snapshot().to_frame()
    assert (status.matched, status.pending, status.orphaned) == (WRITERS * len(errors), 0, 0)
    assert frame["rows"].to_list() == [len(errors)] * WRITERS
    assert frame["mae"].to_list() == pytest.approx([errors.mean()] * WRITERS, rel=1e-12)


@pytest.mark.parametrize("inherited", [False, True], ids=["opening", "forked while open"])
def test_four_writers_killed_at_random(tmp_path, rng, monkeypatch, inherited):
    monkeypatch.setattr(panes, "_FEWEST_FOLDED", 50)  # so that kills also land in a fold
    context, path = multiprocessing.get_context("fork"), tmp_path / "m.db"
    warm = open_monitor(tmp_path / "warm.db")  # so that no child waits for Numba
    for number in range(30):
        call(warm, -(number % 2) % WRITERS, number)
    source, acknowledged = open_monitor(path) if inherited else path, context.RawArray("i", WRITERS)

    def start(writer):
        process = context.Process(target=write, args=(source, writer, acknowledged), daemon=True)
        process.start()
        return process

    processes, kills = [start(writer) for writer in range(WRITERS)], 0
    while min(acknowledged) < CALLS and kills < 60:
        time.sleep(rng.uniform(0, 0.03))
        victim = rng.integers(WRITERS)
        processes[victim].kill()
        processes[victim].join()
        assert processes[victim].exitcode in (0, -signal.SIGKILL)
        kills += processes[victim].exitcode != 0
        processes[victim] = start(victim)
        if inherited:
            assert source.snapshot().rows <= source.status().matched
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * WRITERS
    assert kills >= 5
    assert_complete(sf.Monitor(path))


def test_threads_share_a_monitor(tmp_path):
    monitor, acknowledged = open_monitor(tmp_path / "m.db"), [0] * WRITERS
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(lambda writer: write(monitor, writer, acknowledged), range(WRITERS)))
    assert_complete(monitor)
    assert monitor.status().duplicates == 0


def fill_the_disk(folder):
    ballast = os.path.join(folder, "ballast")
    with open(ballast, "wb") as file:
        file.write(bytes(1 << 20))
    monitor, done = open_monitor(os.path.join(folder, "m.db")), 0

    def log(step):
        ids = range(step * 100, step * 100 + 100)
        monitor.log_prediction(ids, [float(step)] * 100, time=0, by="all")
        monitor.log_label(ids, 0.0)

    def log_until_full():
        nonlocal done
        while True:
            log(done)
            done += 1

    with pytest.raises(sf.StorageError, match="disk is full; free some disk space"):
        log_until_full()
    assert done > 3
    assert sf.Monitor(monitor.path).snapshot().result() == {"all": (done - 1) / 2}
    os.remove(ballast)
    log(done)
    monitor.close()
    assert (monitor.snapshot().rows, monitor.status().pending) == (100 * (done + 1), 0)
    assert monitor.snapshot().result() == {"all": done / 2}


def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path):
    """On a real file system of 2 MB, which only the child process sees."""
    mount = 'mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"'
    on_small_disk = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if subprocess.run([*on_small_disk, "true"], capture_output=True).returncode:
        unavailable("this user cannot mount a private tmpfs")
    subprocess.run([*on_small_disk, sys.executable, __file__, tmp_path], check=True)


if __name__ == "__main__":
    fill_the_disk(sys.argv[1])
