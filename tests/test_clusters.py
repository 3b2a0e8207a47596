"""`evaluate` on a real Dask cluster of two processes and in a real Spark session."""

import datetime
import os
import runpy
import shutil
import signal
import sys
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, SchedulerPlugin
from pyspark import TaskContext
from pyspark.errors import PythonException, StreamingQueryException
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from sklearn import metrics

import streamfit as sf
from streamfit.core.threads import thread_count
from streamfit.sources.clusters.job import Job
from streamfit.testing.comparing import assert_close, assert_within

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully", "ignore:Port 8787")

EXAMPLES = Path(__file__).parent.parent / "examples"
PAIR = {"y_true": "y", "y_pred": "p"}
LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
# Nothing can be made under the null device, not even by root.
WORKER_ENVIRONMENT = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "STREAMFIT_THREADS": "4"}


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, env=WORKER_ENVIRONMENT, set_as_default=False, **LOCAL) as client:
        yield client


@pytest.fixture
def on_dask(client):
    # A client in the config would stop a restart, which pickles the config.
    with client.as_current(), dask.config.set(scheduler="distributed"):
        yield client


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java 17 or newer")
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.python.unix.domain.socket.enabled": True,  # spares each task TCP's delays
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.files.openCostInBytes": "1g",  # a partition for each file
        **{f"spark.executorEnv.{name}": value for name, value in WORKER_ENVIRONMENT.items()},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # Two cores, and two attempts at a task.
        with SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate() as spark:
            spark.sparkContext.setLogLevel("OFF")
            yield spark


@pytest.fixture(params=["on_dask", "spark"])
def spread(request, tmp_path_factory):
    """Makes a data frame of each engine, with the given tables as its partitions."""
    engine = request.getfixturevalue(request.param)

    def frame(*tables):
        folder = tmp_path_factory.mktemp("partitions")
        for number, table in enumerate(tables):
            pl.DataFrame(table).write_parquet(folder / f"{number}.parquet")
        return (engine.read.parquet if request.param == "spark" else dd.read_parquet)(str(folder))

    return frame


def cut(table, pieces):
    return table.iter_slices(-(-len(table) // pieces))


def test_weighted_groups_of_a_set_match_the_local_run_and_sklearn(spread, rng):
    y = rng.normal(1e6, 1, 3000)
    names = ["a.b `c`", "p'); --", "w", "Shop name"]  # Spark would parse the first two
    values = [y, y + rng.normal(size=3000), rng.integers(0, 4, 3000), ["a", "b", None] * 1000]
    table = pl.DataFrame(dict(zip(names, values, strict=True)))
    columns = dict(zip(["y_true", "y_pred", "sample_weight"], names, strict=False), by="shop NAME")
    suite = sf.MetricSet([sf.MAE(), sf.R2(), sf.MedAE()])
    frame = spread(table[:0], *cut(table.sort("Shop name"), 3), table[:0])
    scores = sf.evaluate(frame, suite, **columns)
    assert (scores.rows, suite.rows) == (3000, 0)
    assert_close(scores.result(), sf.evaluate(table, suite, **columns).result())
    expected = metrics.r2_score(*values[:2], sample_weight=values[2])
    assert scores.total()["r2"] == pytest.approx(expected, abs=1e-9)


def test_partitions_of_one_class_each_with_a_list_of_probabilities(spread, rng):
    labels = ["ant", "bee", "cat"]
    y, p = np.repeat(labels, 100), rng.dirichlet([1, 1, 1], 300)
    suite = sf.MetricSet(
        [
            sf.F1(average="macro", labels=labels),
            sf.AUC(average="macro", labels=labels),
            sf.CrossEntropy(labels=labels),
        ]
    )
    scores = sf.evaluate(spread(*cut(pl.DataFrame({"y": y, "p": p.tolist()}), 3)), suite, **PAIR)
    expected = [
        metrics.f1_score(y, np.array(labels)[p.argmax(1)], average="macro"),
        metrics.roc_auc_score(y, p, multi_class="ovr"),
        metrics.log_loss(y, p),
    ]
    assert_close(list(scores.result().values()), expected)


def test_labels_differ_by_partition_and_earlier_rows_count_once(spread):
    frame = spread({"y": [1, 1], "p": [1, 2]}, {"y": [7, None], "p": [9, 9]})
    start, calls = sf.ConfusionMatrix(on_invalid="skip").update(1, 1), []
    matrix = sf.evaluate(frame, start, **PAIR, progress=lambda *call: calls.append(call))
    expected = metrics.confusion_matrix([1, 1, 1, 7], [1, 1, 2, 9])
    assert list(matrix.result().labels) == [1, 2, 7, 9]
    assert matrix.result().counts.tolist() == expected.tolist()
    assert (matrix.rows, matrix.skipped, start.rows, calls) == (4, 1, 1, [("evaluating", 4, 1.0)])


def test_series_cross_the_partitions_of_a_history(spread, rng, tmp_path):
    sales, forecasts = rng.uniform(0, 50, (3, 44)), rng.uniform(0, 50, (3, 4))
    first, day = datetime.date(2024, 1, 1), datetime.timedelta(1)
    rows = [
        (s, first + t * day, sales[s, t], forecasts[s, t % 4]) for s, t in np.ndindex(sales.shape)
    ]
    panel = pl.DataFrame(rows, ["item", "date", "y", "p"], orient="row").sample(132, shuffle=True)
    past, future = (panel.filter((pl.col("date") < first + 40 * day) == b) for b in (True, False))
    naive = ((sales[:, 7:40] - sales[:, :33]) ** 2).mean(1)
    expected = np.sqrt(((sales[:, 40:] - forecasts) ** 2).mean(1) / naive).tolist()
    metric, columns = sf.RMSSE(7, period="1d"), {**PAIR, "series": "item", "position": "date"}
    frame = spread(*cut(future, 2))
    scores = sf.evaluate(frame, metric, **columns, history=spread(*cut(past, 4)))
    assert_close(scores.by_series(), dict(enumerate(expected)))
    # Beside a text file, the cluster's keys become text too.
    past.write_csv(tmp_path / "past.csv")
    scores = sf.evaluate(frame, metric, **columns, history=tmp_path / "past.csv")
    assert_close(scores.by_series(), dict(zip("012", expected, strict=True)))


def test_windows_of_time_hold_their_own_rows(spread):
    hours = [datetime.datetime(2024, 3, 1, hour, tzinfo=datetime.UTC) for hour in (0, 1, 0, 1)]
    table = pl.DataFrame({"y": [0.0] * 4, "p": [1.0, 2, 3, 8], "t": hours})
    window = sf.evaluate(spread(*cut(table, 2)), sf.TimeWindow(sf.MAE(), "1h"), **PAIR, time="t")
    assert (window.result(at=hours[0]), window.result()) == (2, 5)


def test_models_are_compared_by_unit_as_they_are_locally(spread, rng):
    table = pl.DataFrame(rng.normal(size=(600, 3)), ["y", "a", "b"])
    table = table.with_columns(user=rng.integers(0, 100, 600))
    columns = {"y_true": "y", "y_pred": {"old": "a", "new": "b"}, "unit": "user"}
    near, far = (sf.evaluate(each, sf.MAE(), **columns) for each in (table, spread(*cut(table, 3))))
    assert far.result()["new"] == pytest.approx(metrics.mean_absolute_error(table["y"], table["b"]))
    assert_close(far.difference(), near.difference())


def test_a_sketch_holds_the_median_and_a_further_pass_finds_it(spread, rng):
    table = pl.DataFrame({"y": rng.normal(size=100_000), "p": 0.0, "k": [0, 1] * 50_000})
    expected = {k: np.median(abs(table["y"].to_numpy()[k::2])) for k in (0, 1)}
    frame = spread(*cut(table, 2))
    bounds = sf.evaluate(frame, sf.MedAE(max_bins=256), **PAIR, by="k").bounds()
    assert bounds[0][0] < bounds[0][1]
    assert_within(bounds, expected)
    exact = sf.evaluate(frame, sf.MedAE(max_bins=256), **PAIR, by="k", exact=True)
    assert exact.result() == expected


USERS_SCRIPT = """
import numpy as np
from streamfit.core.threads import thread_count
from streamfit.metrics.regression_base import RowMean
from streamfit.statistics.formulas import array_formula, compiled_formula

@compiled_formula
def fourth_power(y, p):
    return (y - p) ** 4

@array_formula()
def threads(y, p):
    return np.full(len(y), float(thread_count()))

class MAE(RowMean, kind="fourth_power_error"):  # its name, but not its kind, is taken
    row = fourth_power

class ThreadsAllowed(RowMean):
    row = threads
"""


def test_users_metrics_travel_by_value_and_get_one_thread(spread):
    exec(USERS_SCRIPT, script := {"__name__": "__main__"})
    suite = sf.MetricSet([script["MAE"](), script["ThreadsAllowed"]()])
    scores = sf.evaluate(spread({"y": [1.0], "p": [3.0]}, {"y": [0.0], "p": [0.0]}), suite, **PAIR)
    assert scores.result() == {"fourth_power_error": 8, "threads_allowed": 1}


@pytest.mark.parametrize(
    ("metric", "tables", "message"),
    [
        (
            sf.MAE(),
            [{"y": [1.0, 2.0], "p": [1.0, np.inf]}],
            r"^the source, partition 0, row 1, column 'p': .*inf.*on_invalid=\"skip\" .* out$",
        ),
        (
            sf.F1(),
            [{"y": [0, 1], "p": [0, 1]}, {"y": [1, 2], "p": [1, 2]}],
            "^the source, across partitions: .*average=",
        ),
        (sf.MAE(), [pl.DataFrame({"y": [1.0], "p": [1.0]})[:0]], "^the source has no rows$"),
        (sf.MAE(), [{"y": [1.0], "q": [1.0]}], "has no column 'p'; its columns are 'y', 'q'$"),
    ],
    ids=["bad row", "third label", "no rows", "no column"],
)
def test_bad_input_raises_our_own_error(spread, metric, tables, message):
    with pytest.raises(sf.InvalidInputError, match=message):
        sf.evaluate(spread(*tables), metric, **PAIR)


def test_what_depends_on_order_is_refused(spread):
    table = {"y": [1.0, 3.0, 4.0], "p": [1.0, 3.0, 1.0], "t": [0, 1, 2]}
    frame, actuals = spread(table), sf.MASE(scale="actuals")
    for source, metric, columns in [
        (frame, sf.Rolling(sf.MAE(), 2), {}),
        (frame, sf.Rolling(sf.MASE(scale=1), 2), {"position": "t"}),
        (frame, actuals, {}),
        (table, sf.MASE(), {"history": frame}),
    ]:
        with pytest.raises(sf.SettingError, match=r"order of rows, but the \w+ is on a cluster"):
            sf.evaluate(source, metric, **PAIR, **columns)
    assert sf.evaluate(frame, actuals, **PAIR, position="t").result() == pytest.approx(1 / 1.5)


def assert_counts_ids_once(frame, rows):
    """For a frame whose y runs from 0 to `rows` - 1, and whose p is 0."""
    scores = sf.evaluate(frame, sf.MetricSet([sf.MSE(), sf.MedAE()]), **PAIR)
    assert scores.rows == rows
    assert_close(scores.result(), {"mse": (rows - 1) * (2 * rows - 1) / 6, "medae": (rows - 1) / 2})


def dask_ids(rows, partitions):
    return dd.from_pandas(pd.DataFrame({"y": range(rows), "p": 0}), npartitions=partitions)


def spark_ids(spark, rows, partitions):
    return spark.range(0, rows, 1, partitions).selectExpr("id as y", "0L as p")


@pytest.fixture
def states_on_driver(monkeypatch):
    seen, merge_into = [], Job.merge_into

    def watched(job, target, parts):
        seen.extend(parts)
        return merge_into(job, target, parts)

    monkeypatch.setattr(Job, "merge_into", watched)
    return seen


class WidestTask(SchedulerPlugin):
    name, inputs = "widest", 0

    def update_graph(self, scheduler, tasks, **_):
        self.inputs = max(len(scheduler.tasks[key].dependencies) for key in tasks)


def test_2000_dask_partitions_merge_in_a_tree(on_dask, states_on_driver):
    on_dask.cluster.scheduler.add_plugin(widest := WidestTask())
    assert_counts_ids_once(dask_ids(6000, 2000), 6000)
    on_dask.cluster.scheduler.remove_plugin(widest.name)
    assert (len(states_on_driver), widest.inputs) == (1, 16)


def test_2000_spark_partitions_reach_the_driver_as_one_state(spark, states_on_driver):
    assert_counts_ids_once(spark_ids(spark, 6000, 2000), 6000)
    assert len(states_on_driver) == 1


def test_a_spark_task_that_fails_midway_and_is_retried_counts_once(spark, tmp_path):
    def fails_once(batches):
        yield from batches
        task = TaskContext.get()
        if (task.partitionId(), task.attemptNumber()) == (1, 0):
            (tmp_path / "failed").touch()
            raise OSError("the disk has gone")

    frame = spark_ids(spark, 9000, 3).mapInArrow(fails_once, "y long, p long")
    assert_counts_ids_once(frame, 9000)
    assert (tmp_path / "failed").exists()


def test_other_errors_of_spark_pass_through(spark):
    def fails(batches):
        import a_module_of_the_user  # noqa: F401

    frame = spark_ids(spark, 1, 1).mapInArrow(fails, "y long, p long")
    with pytest.raises(PythonException, match="a_module_of_the_user"):
        sf.evaluate(frame, sf.MAE(), **PAIR)


def test_a_spark_driver_without_pandas_names_the_extra(spark, monkeypatch):
    frame = spark_ids(spark, 1, 1)
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(sf.MissingExtraError, match=r'pandas.*pip install "\.\[spark\]"'):
        sf.evaluate(frame, sf.MAE(), **PAIR)


HIDES_STREAMFIT = """
import sys

class Hider:
    def find_spec(name, *_):
        if name == "streamfit":
            raise ModuleNotFoundError("No module named 'streamfit'", name=name)

sys.meta_path.insert(0, Hider)
"""


def test_a_spark_worker_without_streamfit_names_the_extra(spark, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(HIDES_STREAMFIT)
    monkeypatch.setitem(spark.sparkContext.environment, "PYTHONPATH", str(tmp_path))
    with pytest.raises(sf.MissingExtraError, match=r'no streamfit.*pip install "\.\[spark\]"'):
        sf.evaluate(spark_ids(spark, 1, 1), sf.MAE(), **PAIR)


def test_a_spark_worker_needs_no_writable_folder(spark, monkeypatch):
    # Numba then looks only in the home folder, as it does when the package is read-only.
    locator = "NUMBA_CACHE_LOCATOR_CLASSES", "UserWideCacheLocator"
    monkeypatch.setitem(spark.sparkContext.environment, *locator)
    assert sf.evaluate(spark_ids(spark, 5, 1), sf.MAE(), **PAIR).result() == 2


def test_spark_vectors_may_be_sparse_or_null(spark):
    rows = [(1, Vectors.sparse(2, {1: 1.0})), (0, Vectors.dense(0.5, 0.5)), (0, None)]
    frame = spark.createDataFrame(rows, ["y", "p"])
    scores = sf.evaluate(frame, sf.CrossEntropy(on_invalid="skip"), **PAIR)
    assert (scores.result(), scores.skipped) == (pytest.approx(np.log(2) / 2), 1)


def test_the_spark_example_scores_a_vector_column(spark):
    predictions, scores = runpy.run_path(EXAMPLES / "on_spark.py")["main"](spark)
    y, vectors = zip(*predictions.select("label", "probability").collect(), strict=True)
    p = np.array([vector.toArray() for vector in vectors])
    assert scores.result()["cross_entropy"] == pytest.approx(metrics.log_loss(y, p), rel=1e-12)
    assert scores.result()["accuracy"] == metrics.accuracy_score(y, p.argmax(1))


def test_the_streaming_example_counts_a_replayed_batch_once(spark, tmp_path):
    example, seen = runpy.run_path(EXAMPLES / "on_spark_streaming.py"), []

    def crashes_once(totals, batch, batch_id):
        example["count_batch"](totals, batch, batch_id)
        seen.append(batch_id)
        if seen == [0, 1]:
            raise OSError("saved, but not acknowledged")

    example["write_arrivals"](tmp_path)
    with pytest.raises(StreamingQueryException, match="not acknowledged"):
        example["main"](spark, tmp_path, crashes_once)
    total = example["main"](spark, tmp_path, crashes_once)
    assert (seen, total.rows, total.result()) == ([0, 1, 1], 3, {"mae": 3, "medae": 2})
    with pytest.raises(sf.InputTypeError, match="foreachBatch"):
        sf.evaluate(spark.readStream.csv(str(tmp_path), "y int, p int"), sf.MAE(), **PAIR)


def test_the_dask_example_matches_sklearn(on_dask):
    example = runpy.run_path(EXAMPLES / "on_dask.py", run_name="example")
    rows = pd.concat(map(example["predictions"], range(20))).query("region == 'north'")
    scores = example["main"]()
    assert_within(scores.bounds()["north"]["auc"], metrics.roc_auc_score(rows.label, rows.score))
    assert_close(scores.result()["north"]["f1"], metrics.f1_score(rows.label, rows.score >= 0.5))


def test_lists_that_dask_has_turned_into_text_are_refused(on_dask):
    rows = pd.DataFrame({"y": ["a", "b"], "p": [[0.7, 0.3], [0.2, 0.8]]})
    accuracy = sf.F1(average="micro", labels=["a", "b"])
    with pytest.raises(sf.InvalidInputError, match="convert-string"):
        sf.evaluate(dd.from_pandas(rows, npartitions=2), accuracy, **PAIR)
    with dask.config.set({"dataframe.convert-string": False}):
        assert sf.evaluate(dd.from_pandas(rows, npartitions=2), accuracy, **PAIR).result() == 1
    ranges = {"y": ["(10, 20]", "(10, 20]"], "p": ["[0, 10]", "(10, 20]"]}
    assert sf.evaluate(ranges, sf.Accuracy(), **PAIR).result() == 0.5


def test_dask_needs_no_cluster_and_leaves_this_process_its_threads():
    before = thread_count()
    with dask.config.set(scheduler="threads"):
        assert_counts_ids_once(dask_ids(100, 20), 100)
    assert thread_count() == before


def test_a_dask_worker_killed_midway_loses_no_row(on_dask, tmp_path):
    driver = os.getpid()

    def dies_once(partition, partition_info=None):
        if partition_info["number"] == 20 and not (tmp_path / "killed").exists():
            assert os.getpid() != driver
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return partition

    frame = dask_ids(4000, 40)
    assert_counts_ids_once(frame.map_partitions(dies_once, meta=frame.dtypes.to_dict()), 4000)
    assert (tmp_path / "killed").exists()
    on_dask.wait_for_workers(2, timeout=120)  # the killed one is back


def test_a_dask_worker_names_a_missing_extra_and_needs_no_writable_folder():
    environment = WORKER_ENVIRONMENT | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator"}
    with Client(n_workers=1, env=environment, **LOCAL) as client:
        client.run(exec, HIDES_STREAMFIT, {})
        with pytest.raises(sf.MissingExtraError, match=r'no streamfit.*pip install "\.\[dask\]"'):
            sf.evaluate(dask_ids(5, 1), sf.MAE(), **PAIR)
        client.run(exec, "import sys; del sys.meta_path[0]")
        assert sf.evaluate(dask_ids(5, 1), sf.MAE(), **PAIR).result() == 2
