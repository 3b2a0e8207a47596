"""Threads, and processes that are forked or spawned."""

import multiprocessing
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import streamfit as sf
from streamfit.testing.comparing import assert_close
from streamfit.testing.feeding import FEEDERS, Rows

SCORES = sf.MetricSet([sf.R2(), sf.MedAE(), sf.AUC(), sf.F1(threshold=0.5), sf.CrossEntropy()])


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.fixture
def default_threads_after():
    yield
    sf.set_threads(None)


def scored(rng, count, template):
    rows = Rows(y_true=rng.integers(0, 2, count), y_pred=rng.random(count))
    rows = rows.adding(by=rng.integers(0, 30, count)) if "by" in template.roles else rows
    return rows.adding(y_pred=rng.integers(0, 2, count)) if template.name == "accuracy" else rows


def side_by_side(tasks):
    with ThreadPoolExecutor(len(tasks)) as pool:
        for future in [pool.submit(task) for task in tasks]:
            future.result()


@pytest.mark.usefixtures("frequent_switches")
@pytest.mark.parametrize(
    "template", [sf.MAE(), sf.Accuracy(), SCORES, sf.GroupBy(SCORES)], ids=repr
)
def test_threads_lose_and_mispair_no_rows(template, rng):
    rows = scored(rng, 16_000, template).adding(sample_weight=np.ones(16_000))
    rows["sample_weight"][3::4] = 2
    shared = template.fresh()

    def work(worker):
        own = rows.take(slice(worker, None, 4))
        own = own if worker == 3 else own.without("sample_weight")
        for turn, part in enumerate(np.split(np.arange(own.count), 8)):
            if turn == 5:
                shared.merge(template.fresh().update(**own.take(part)))
            else:
                FEEDERS[0 if turn == worker else 2 + turn % 2](shared, own.take(part))
            shared.result()
            assert sf.from_bytes(shared.to_bytes()).rows <= shared.rows

    side_by_side([lambda worker=worker: work(worker) for worker in range(4)])
    assert shared.rows == rows.count
    assert_close(shared.result(), template.fresh().update(**rows).result())


@pytest.mark.usefixtures("frequent_switches")
@pytest.mark.parametrize(("cls", "pred", "expected"), [(sf.MAE, 3.0, 2), (sf.Accuracy, 1, 1)])
def test_a_reader_among_writers_sees_only_whole_rows(cls, pred, expected):
    shared, true, seen = cls(), type(pred)(1), set()
    side_by_side(
        [lambda: seen.update(shared.update(true, pred).result() for _ in range(10_000))] * 3
    )
    assert (seen, shared.rows) == ({expected}, 30_000)


@pytest.mark.usefixtures("frequent_switches")
def test_merges_in_both_directions_finish():
    a, b = sf.MAE().update(0, 1), sf.MAE().update(0, 1)
    side_by_side([lambda p=p: [p[0].merge(p[1]) for _ in range(30)] for p in ((a, b), (b, a))])
    assert_close([a.result(), b.result()], [1.0, 1.0])


@pytest.mark.usefixtures("default_threads_after")
@pytest.mark.parametrize("template", [SCORES, sf.GroupBy(SCORES)], ids=repr)
def test_the_number_of_threads_never_changes_the_bits(template, rng):
    rows, states = scored(rng, 700_000, template), set()
    for count in 1, 2, 7:
        sf.set_threads(count)
        states.add(template.fresh().update(**rows).to_bytes())
    assert len(states) == 1


@pytest.mark.parametrize("count", [0, -1, 1.5, "2"])
def test_a_number_of_threads_is_a_positive_integer(count):
    with pytest.raises(sf.SettingError, match="threads"):
        sf.set_threads(count)


def test_a_spawned_worker_goes_on_with_its_copy(rng):
    groups = sf.GroupBy(SCORES).update(1, 0.5, by=1).update(0, 0.25, by=1)
    rows = scored(rng, 100, groups)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        returned = pool.submit(sf.GroupBy.update, groups, **rows).result()
    assert_close(returned.result(), groups.update(**rows).result())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_updates_has_a_whole_copy():
    suite, ones, stop = sf.MetricSet([sf.MAE(), sf.MedAE()]), np.ones(600_000), threading.Event()
    suite.update(ones, ones * 3).result()

    def keep_updating():
        while not stop.is_set():
            suite.update(ones[:50], ones[:50] * 3).update(1.0, 3.0)

    def in_child():
        rows = suite.rows
        assert suite.update(ones, ones * 3).result() == {"mae": 2, "medae": 2}
        assert suite.rows == rows + len(ones)

    context = multiprocessing.get_context("fork")
    children = [context.Process(target=in_child, daemon=True) for _ in range(3)]
    writer = threading.Thread(target=keep_updating)
    writer.start()
    try:
        for child in children:
            child.start()
            child.join(60)
    finally:
        stop.set()
        writer.join()
    assert [child.exitcode for child in children] == [0, 0, 0]
