"""Runs a job on a Spark data frame, through Arrow."""

import functools
import gc
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.sql import functions

from streamfit import errors
from streamfit.core.extras import need
from streamfit.sources.clusters.job import REQUIRED, Job, Part, missing_on_worker

FAN_IN = 32
_PARTS = "place long, rows long, state binary"


def run(frame: Any, job: Job) -> list[Part]:
    if frame.isStreaming:
        raise errors.InputTypeError(
            f"{job.origin} is a Spark stream; evaluate each of its batches in foreachBatch"
        )
    need("pandas", "spark")  # PySpark asks for it even where only Arrow is used
    indices = sorted({*job.columns.locate(frame.columns, job.origin).values()})
    names = [frame.columns[index] for index in indices]

    def fold(batches: Iterator[Any]) -> Iterator[Any]:
        _freeze_libraries()
        if (first := next(batches, None)) is not None:
            named = (batch.rename_columns(names) for batch in chain([first], batches))
            table = pa.RecordBatchReader.from_batches(first.rename_columns(names).schema, named)
            place = TaskContext.get().partitionId()  # type: ignore[union-attr]
            yield from _as_table(place, job.fold(place, [table])).to_batches()

    def merge(key: Any, parts: Any) -> Any:
        # A shuffle delivers them in any order, and the order decides a sum's last bits.
        parts = parts.sort_by("place")
        states = (state.as_py() for state in parts["state"])
        merged = job.merge(zip(parts["rows"].to_pylist(), states, strict=True))
        return _as_table(key[0].as_py(), merged)

    parts = _selected(frame, indices).mapInArrow(fold, _PARTS)
    # The depth is fixed, since asking for the number of partitions would run the plan's shuffles.
    for parent in (f"place div {FAN_IN}", f"place div {FAN_IN}", "0L"):
        parts = parts.groupBy(functions.expr(parent).alias("parent")).applyInArrow(merge, _PARTS)
    try:
        return [(row.rows, bytes(row.state)) for row in parts.collect()]
    except PythonException as error:
        _raise_own_error(error)
        raise


@functools.cache
def _freeze_libraries() -> None:
    """Spark collects garbage after every task, and a walk over Numba would double a short one."""
    gc.freeze()


def _selected(frame: Any, indices: list[int]) -> Any:
    """The columns at `indices`, with vectors as lists. Spark parses names, so none is used."""
    frame = frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))
    frame = frame.select(*(f"c{index}" for index in indices))
    for field in frame.schema:
        if field.dataType.simpleString() == "vector":
            from pyspark.ml.functions import vector_to_array

            vectors = frame[field.name]
            lists = functions.when(vectors.isNotNull(), vector_to_array(vectors))  # it refuses null
            frame = frame.withColumn(field.name, lists)
    return frame


def _as_table(place: int, part: Part) -> Any:
    return pa.table({"place": [place], "rows": [part[0]], "state": [part[1]]})


def _raise_own_error(error: PythonException) -> None:
    """Spark passes on a worker's error only as the text of its traceback."""
    for kind, message in re.findall(r"^streamfit\.errors\.(\w+): (.*)", str(error), re.M):
        raise getattr(errors, kind)(message) from None
    for module in re.findall(r"^ModuleNotFoundError: No module named '(\w+)", str(error), re.M):
        if module in REQUIRED:
            raise missing_on_worker(module, "spark") from error
