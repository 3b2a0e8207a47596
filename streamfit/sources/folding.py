"""Feeding batches to an accumulator, and saying where in the source a refused row is."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import polars as pl

from streamfit.errors import InputTypeError, InvalidInputError, InvalidRowError
from streamfit.sources.batch import SKIP_REMEDY, Batch, quoted
from streamfit.sources.cells import Cells
from streamfit.sources.columns import Columns


def fold(
    update: Callable[..., object], batches: Iterable[Batch], columns: Columns, cells: Cells
) -> int:
    """Call an accumulator's `update` or `update_history` on each batch. Returns the rows read."""
    rows = 0
    for batch in filter(None, batches):
        values = cells.read(batch, columns)
        arguments = {key: _argument(key, named) for key, named in values.items()}
        if columns.models:
            arguments["y_pred"] = {name: arguments.pop(key) for key, name in columns.models.items()}
        try:
            update(**arguments)
        except InvalidInputError as error:
            message = _located(error, batch, values)
            cause = f" ({cells.odd_label}, so all labels are)" if cells.odd_label else ""
            raise InvalidInputError(message + cause) from None
        except InputTypeError as error:
            raise InputTypeError(f"{batch.origin}: {error}") from None
        rows += len(batch)
    return rows


def _argument(key: str, named: Mapping[str, pl.Series]) -> Any:
    if key == "by" or (key in ("series", "unit") and len(named) > 1):
        return named
    return pl.DataFrame(named) if len(named) > 1 else next(iter(named.values()))


def _located(
    error: InvalidInputError, batch: Batch, values: Mapping[str, Mapping[str, pl.Series]]
) -> str:
    if not isinstance(error, InvalidRowError):
        return f"{batch.origin}: {error}"
    named = values.get(error.argument, {})
    names, reason = list(named), error.reason
    if error.skippable and (absent := [n for n in names if named[n][error.row] is None]):
        cell = batch.frame[absent[0]][error.row]
        names = absent[:1]
        # A workbook's errors, such as #DIV/0!, arrive as null.
        error_too = " or an error" if not batch.typed and batch.unit == "row" else ""
        reason = f"{quoted(cell)} is a missing value" if cell else f"the cell is empty{error_too}"
    return f"{batch.where(error.row, *names)}: {reason}{SKIP_REMEDY * error.skippable}"
