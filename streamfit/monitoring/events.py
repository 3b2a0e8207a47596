"""A call's arguments as rows that SQLite can hold, and those rows back into an accumulator."""

import datetime
import time
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from streamfit.core.accumulator import Accumulator
from streamfit.core.block import Block, as_batch
from streamfit.core.cells import ClassScores
from streamfit.core.container import pack, unpack
from streamfit.core.keys import as_keys, plain
from streamfit.core.numbers import Fault, as_floats, bad_weights, numbers, weights
from streamfit.core.times import Duration, microseconds
from streamfit.errors import InputTypeError, InvalidInputError, InvalidRowError
from streamfit.states.keyed import UNNAMED
from streamfit.statistics.event_time import admit_times, bad_times, event_times, from_seconds

# As in the table `events`. Lists, dicts, dates and null keys are packed into bytes.
Event = tuple[Any, ...]
ID, TIME, Y_PRED, KEY, WEIGHT, Y_TRUE = range(6)
NO_KEY = 0  # where there are no groups; sqlite3 binds None slowly
MAX_ROWS = 1_000_000
_NATIVE = {int, float, str}


def wall_clock() -> int:
    return time.time_ns() // 1000


def predictions(
    arguments: dict[str, Any], roles: Mapping[str, str], max_ahead: Duration | None
) -> tuple[list[Event], list[InvalidRowError]]:
    """Rows without y_true, and an error for each whose time or weight is invalid."""
    if row := _plain_prediction(arguments, roles, max_ahead):
        return [row], []
    block = _as_block(arguments, roles)
    if not block.rows:
        return [], []
    if "by" in roles and not block.has("by") and block.rows > 1:
        raise InputTypeError("by= is missing; give each row's key")
    timed, given = block.has("time"), weights(block)
    rows = zip(
        _ids(block),
        block.get(event_times).tolist() if timed else [wall_clock()] * block.rows,
        _values(block, "y_pred", roles),
        _keys(block) if "by" in roles else [NO_KEY] * block.rows,
        [1.0] * block.rows if given is None else given.tolist(),
        strict=True,
    )
    return list(rows), _errors(bad_times(block, max_ahead) if timed else None, bad_weights(block))


def _plain_prediction(
    arguments: dict[str, Any], roles: Mapping[str, str], max_ahead: Duration | None
) -> Event | None:
    """The usual single call, which needs no conversion and saves a tenth of a millisecond."""
    id_, y_pred, moment, key, weight = arguments.values()
    if not (
        _is_plain(id_, "label")
        and _is_plain(y_pred, roles["y_pred"])
        and (_is_plain(key, "label") if "by" in roles else key is None)
        and weight is None
    ):
        return None
    key = NO_KEY if key is None else key
    if moment is None:
        return id_, wall_clock(), y_pred, key, 1.0
    if admit_times(max_ahead).converter()(moment) is None:
        return None
    if isinstance(moment, datetime.datetime):
        return id_, microseconds(moment), y_pred, key, 1.0
    from_seconds(np.array([moment], np.float64), times := np.empty(1, np.int64))
    return id_, times.item(), y_pred, key, 1.0


def _is_plain(value: Any, role: str) -> bool:
    return type(value) is float if role == "number" else type(value) in (int, str)


def labels(ids: Any, y_true: Any, roles: Mapping[str, str]) -> list[tuple[Any, Any]]:
    if _is_plain(ids, "label") and _is_plain(y_true, roles["y_true"]):
        return [(ids, y_true)]
    block = _as_block({"id": ids, "y_true": np.nan if y_true is None else y_true}, roles)
    if not block.rows:
        return []
    return list(zip(_ids(block), _values(block, "y_true", roles), strict=True))


def _as_block(arguments: dict[str, Any], roles: Mapping[str, str]) -> Block:
    if type(arguments["id"]) in (int, str) and np.ndim(arguments.get("y_true", 0)) == 1:
        arguments["y_true"] = [arguments["y_true"]]  # one row's several outputs
    batch = as_batch(arguments, {**roles, "id": "label", "time": "time"}, history=False)
    if batch.rows > MAX_ROWS:  # other writers wait for the whole call
        raise InvalidInputError(f"a call takes at most {MAX_ROWS:,} rows; split the batch")
    return batch.block(0, batch.rows)


def _errors(*faults: Fault | None) -> list[InvalidRowError]:
    return [
        InvalidRowError(fault.argument, row, fault.reason(row), skippable=True)
        for fault in filter(None, faults)
        for row in np.flatnonzero(fault.bad).tolist()
    ]


def _ids(block: Block) -> list[Any]:
    cells = block.cells["id", UNNAMED]
    ids = cells.tolist() if isinstance(cells, np.ndarray) and cells.dtype.kind in "iUO" else [None]
    if not set(map(type, ids)) <= {int, str}:
        ids = as_keys(cells, "id").tolist()
        for row, each in enumerate(ids):
            if type(each) not in (int, str):
                raise InvalidRowError("id", row, f"{each!r:.80} is not a whole number or text")
    return ids


def _values(block: Block, argument: str, roles: Mapping[str, str]) -> list[Any]:
    cells = block.cells[argument, UNNAMED]
    if isinstance(cells, ClassScores):
        names = [plain(label, argument) for label in cells.labels]
        order = sorted(range(len(names)), key=lambda i: repr(names[i]))  # so retries are equal
        rows = zip(as_floats(cells.scores, argument, block).tolist(), cells.given, strict=True)
        return [pack({names[i]: row[i] for i in order if given[i]}) for row, given in rows]
    has_scores = argument == "y_pred" and block.batch.columns[argument, UNNAMED].width > 1
    if roles[argument] == "number" or has_scores:
        values = block.get(numbers, argument)
        return values.tolist() if values.ndim == 1 else list(map(pack, values))
    found = as_keys(cells, argument)
    if isinstance(found.values, list):
        return _stored([int(v) if type(v) is bool else v for v in found.tolist()])
    return found.tolist()


def _keys(block: Block) -> list[Any]:
    columns = {
        name: as_keys(cells, "by").tolist()
        for (argument, name), cells in sorted(block.cells.items(), key=lambda item: item[0])
        if argument == "by"
    }
    if set(columns) <= {UNNAMED}:
        return _stored(columns.get(UNNAMED, [None]))
    rows = list(zip(*columns.values(), strict=True))
    packed = {row: pack(dict(zip(columns, row, strict=True))) for row in set(rows)}
    return [packed[row] for row in rows]


def _stored(values: list[Any]) -> list[Any]:
    if set(map(type, values)) <= _NATIVE:
        return values
    forms = {value: stored(value) for value in set(values)}
    return [forms[value] for value in values]


def stored(value: Any) -> Any:
    return value if type(value) in _NATIVE else pack(value)


def restored(value: Any) -> Any:
    return unpack(value) if type(value) is bytes else value


def columns_of(rows: Sequence[Event], *places: int) -> list[list[Any]]:
    """`zip(*rows)` makes an iterator for each row, which sets off the garbage collector."""
    return [list(map(itemgetter(place), rows)) for place in places]


def _column(values: Sequence[Any]) -> Sequence[Any]:
    if bytes not in set(map(type, values)):
        return values
    forms = {value: restored(value) for value in set(values)}
    return [forms[value] for value in values]


def count(
    accumulator: Accumulator,
    y_true: Sequence[Any],
    y_pred: Sequence[Any],
    keys: Sequence[Any],
    row_weights: Sequence[float] | None = None,
    times: Sequence[int] | None = None,
) -> None:
    """Update with columns of stored values. Without `times`, every row falls in one pane."""
    roles, columns = accumulator.roles, dict[str, Any]()
    one_row = times is None and len(y_true) == 1 and bytes not in (type(y_true[0]), type(y_pred[0]))
    if "time" in roles:
        columns["time"] = 0.0 if times is None else np.array(times).view("datetime64[us]")
    if "by" in roles:
        by: Any = _column(keys)
        if one_row:
            by = by[0]
        elif type(by[0]) is dict:
            by = {name: [key[name] for key in by] for name in by[0]}
        columns["by"] = by
    if one_row:  # the buffer takes it in a few microseconds
        accumulator.update(y_true[0], y_pred[0], **columns)
    else:
        weighted = row_weights if row_weights and set(row_weights) != {1.0} else None
        accumulator.update(_column(y_true), _column(y_pred), weighted, **columns)
