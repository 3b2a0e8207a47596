"""Results by slot as a Polars table."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from streamfit.states.kernels import Ints
from streamfit.states.vocabulary import Coded

if TYPE_CHECKING:
    import polars as pl


def key_order(columns: Mapping[str, Coded], size: int) -> Ints:
    """The slots sorted by their keys, with null last, whatever order the rows came in."""
    ranks = [_ranks(column.values)[column.codes] for column in columns.values()][::-1]
    return (
        np.lexsort(ranks) if len(ranks) > 1 else np.argsort(ranks[0] if ranks else np.arange(size))
    )


def _ranks(values: Ints | list[Any]) -> Ints:
    if not isinstance(values, list):
        return values
    present = [i for i, value in enumerate(values) if value is not None]
    if np.datetime64 in set(map(type, values)):
        values = list(np.array(values, "datetime64[ns]"))
    ranks = np.full(len(values), len(values))
    ranks[sorted(present, key=values.__getitem__)] = np.arange(len(present))
    return ranks


def as_frame(parts: Sequence[Mapping[str, Any]], slots: Ints) -> "pl.DataFrame":
    """The columns of each part at `slots`, sorted by the first part's.

    A name that a later part has too gains an underscore.
    """
    import polars as pl

    columns: dict[str, pl.Series] = {}
    for part in reversed(parts):
        for name, values in reversed(list(part.items())):
            while name in columns:
                name += "_"
            columns[name] = _series(values, slots)
    frame = pl.DataFrame(dict(reversed(columns.items())))
    return frame.sort(frame.columns[: len(parts[0])], nulls_last=True) if parts[0] else frame


def _series(values: Any, slots: Ints) -> "pl.Series":
    import polars as pl

    if isinstance(values, Coded):
        distinct: Any = values.values
        types = set(map(type, distinct)) if isinstance(distinct, list) else set()
        if np.datetime64 in types:
            distinct = np.array(distinct, "datetime64[ns]")
        assert values.codes is not None
        dtype = pl.Float64 if float in types else None
        return pl.Series(distinct, dtype=dtype, strict=False).gather(values.codes[slots])
    if isinstance(values, np.ndarray):
        return pl.Series(values[slots])
    rows = [values[slot] for slot in slots.tolist()]
    if all(isinstance(row, list) for row in rows):
        return pl.Series(rows)
    return pl.Series(rows, dtype=pl.Object)
