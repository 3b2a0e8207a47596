"""Reads lists, NumPy, pandas, Polars, Arrow and tensors a slice at a time.

No library is imported for this: a container's own module is loaded if the caller has one.
"""

import datetime
import functools
import struct
import sys
from collections.abc import Callable, Mapping, Sequence, ValuesView
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamfit.core.text_columns import arrow_text
from streamfit.errors import InputTypeError, InvalidInputError
from streamfit.states.text import Text
from streamfit.states.vocabulary import Coded, numbered

EXACT_IN_FLOAT = 2**53


class ClassScores(NamedTuple):
    """Rows given as {label: score} dicts. A label that a row lacks is not `given`, and scores 0."""

    labels: list[Any]
    scores: NDArray[Any]
    given: NDArray[np.bool_]

    def take(self, rows: Any) -> "ClassScores":
        return ClassScores(self.labels, self.scores[rows], self.given[rows])


# A slice of a column. Nulls are NaN, NaT or None.
Cells = NDArray[Any] | Coded | Text | ClassScores
FEWEST_PACKED = 256  # rows of text; fewer are quicker as Python strings


class Column(NamedTuple):
    rows: int
    width: int
    data: Any
    convert: Callable[[Any], Cells]

    @property
    def names(self) -> list[Any]:
        """The names of a table's columns."""
        return list(self.data.parts) if isinstance(self.data, _SideBySide) else []

    def read(self, start: int, stop: int) -> Cells:
        whole = start == 0 and stop == self.rows
        cells = self.convert(self.data if whole else self.data[start:stop])
        if isinstance(cells, np.ndarray):
            if cells.ndim == 2 and cells.shape[1] == 1:
                return cells[:, 0]
            if cells.ndim == 1 and cells.dtype == object:
                return _from_dicts(cells) or cells
        return cells


def is_one_value(data: Any) -> bool:
    if type(data) is np.ndarray:
        return not data.ndim
    if isinstance(data, str | bytes | Mapping) or getattr(data, "ndim", None) == 0:
        return True
    return not hasattr(data, "__len__") and not hasattr(data, "__next__")


def repeated(value: Any, rows: int, argument: str) -> Column:
    """A column of one value."""
    one = as_column([_unwrapped(value)], argument).read(0, 1)
    if isinstance(one, Coded):
        return Column(rows, 1, range(rows), lambda r: Coded(one.values, np.zeros(len(r), np.int64)))
    if isinstance(one, ClassScores):
        return Column(rows, 1, [value] * rows, _from_list)
    return as_column(np.broadcast_to(as_array(one), rows), argument)


def _unwrapped(value: Any) -> Any:
    if _library(value) == "pyarrow":
        return value.as_py()
    return value.item() if _library(value) == "torch" else value


def _library(data: Any) -> str:
    return _library_of(type(data))  # type: ignore[arg-type]


@functools.lru_cache
def _library_of(kind: type) -> str:
    libraries = (each.__module__.partition(".")[0] for each in kind.__mro__)
    return next((name for name in libraries if name in _CONVERTERS), "")


def as_column(data: Any, argument: str) -> Column:
    convert: Callable[[Any], Cells] = np.asarray
    if type(data) is not np.ndarray:
        data, convert = _sliceable(data, argument)
    shape: Any = getattr(data, "shape", None) or (len(data),)
    if len(shape) > 2 or 0 in shape[1:]:
        raise InvalidInputError(f"{argument} has shape {tuple(shape)}; give (n,) or (n, k)")
    return Column(shape[0], shape[1] if len(shape) > 1 else _row_width(data), data, convert)


def _row_width(data: Any) -> int:
    """The values in a row of lists or dicts, going by the first that is not null."""
    if type(data) is np.ndarray and data.dtype != object:
        return 1
    first = (
        next((row for row in data[:64] if not _is_missing(row)), None) if _may_nest(data) else None
    )
    return (
        1
        if first is None or (is_one_value(first) and not isinstance(first, Mapping))
        else max(len(first), 1)
    )


def _may_nest(data: Any) -> bool:
    kind = str(getattr(data, "type", None) or getattr(data, "dtype", "list")).lower()
    return "list" in kind or "array" in kind or kind == "object"


def _is_missing(row: Any) -> bool:
    return (
        row is None or (isinstance(row, float) and row != row) or not getattr(row, "is_valid", True)
    )


def _sliceable(data: Any, argument: str) -> tuple[Any, Callable[[Any], Cells]]:
    if isinstance(data, list | tuple):
        return data, _from_list
    if isinstance(data, np.ma.MaskedArray):
        return data, _from_masked
    library = _library(data)
    if library in ("pandas", "polars", "pyarrow") and hasattr(data, "columns"):
        parts = {name: as_column(part, argument) for name, part in table_columns(data).items()}
        return _SideBySide(parts, range(len(data))), _SideBySide.read
    if library == "pandas":
        plain = isinstance(data.dtype, np.dtype)
        return (
            (data.to_numpy(), np.asarray) if plain else (getattr(data, "array", data), _from_pandas)
        )
    if library and hasattr(data, "__len__"):
        return data, _CONVERTERS[library]
    if hasattr(data, "__array__"):
        return np.asarray(data), np.asarray
    if isinstance(data, Sequence | ValuesView):
        return (data if isinstance(data, range) else list(data)), _from_list
    raise InputTypeError(
        f"{argument} is a {type(data).__name__}; give one value, a list, an array or a column"
    )


def table_columns(data: Any) -> Mapping[Any, Any]:
    """The named columns of a dict or a table; nothing for anything else."""
    if isinstance(data, Mapping):
        return data
    if type(data) is np.ndarray or not (_library(data) and hasattr(data, "columns")):
        return {}
    names = list(getattr(data, "column_names", data.columns))
    if len(set(names)) < len(names):
        raise InvalidInputError(f"a table has two columns of one name: {names}; rename one")
    return {name: data[name] for name in names}


class _SideBySide:
    def __init__(self, parts: dict[Any, Column], rows: range) -> None:
        self.parts, self.rows, self.shape = parts, rows, (len(rows), len(parts))

    def __getitem__(self, rows: slice) -> "_SideBySide":
        return _SideBySide(self.parts, self.rows[rows])

    def read(self) -> Cells:
        cells = [part.read(self.rows.start, self.rows.stop) for part in self.parts.values()]
        return cells[0] if len(cells) == 1 else np.column_stack(list(map(as_array, cells)))


def as_array(cells: Cells) -> NDArray[Any]:
    if isinstance(cells, ClassScores):
        raise InputTypeError("a {label: probability} dict is taken only as a classifier's y_pred")
    if isinstance(cells, Text):
        return _objects(cells.fetch(np.arange(len(cells.words))))
    if not isinstance(cells, Coded):
        return cells
    values = _objects(cells.values) if isinstance(cells.values, list) else cells.values
    return values if cells.codes is None else values[cells.codes]


def _objects(values: Sequence[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, object, len(values))


def _from_dicts(values: Any) -> ClassScores | None:
    """None unless every row is a dict or null, which reads as an empty one."""
    if not isinstance(next((row for row in values if not _is_missing(row)), None), Mapping):
        return None
    rows: list[Any] = [{} if _is_missing(row) else row for row in values]
    if not all(isinstance(row, Mapping) for row in rows):
        return None
    labels = list(dict.fromkeys(label for row in rows for label in row))
    scores = [[row.get(label, 0.0) for label in labels] for row in rows]
    given = [[label in row for label in labels] for row in rows]
    return ClassScores(labels, np.array(scores), np.array(given, bool))


def _from_list(values: Sequence[Any]) -> Cells:
    first = values[0] if len(values) else None
    if (scores := _from_dicts(values)) is not None:
        return scores
    if isinstance(first, str | datetime.date):
        return _objects(values)
    try:
        array = _packed(values) if type(first) in (float, int) else None
        array = np.array(values) if array is None else array
    except (ValueError, RuntimeError):  # ragged rows, or tensors that track gradients
        return _objects([_unwrapped(value) if is_one_value(value) else value for value in values])
    # NumPy turns numbers beside text into text, and rounds large integers beside floats.
    kind = array.dtype.kind
    if kind in "USc" or (kind == "f" and array.ndim == 1 and _is_large(array)):
        return np.array(values, object)
    if array.ndim > 2:
        raise InvalidInputError(f"a list has shape {array.shape}; give (n,) or (n, k)")
    return array


def _packed(numbers: Sequence[Any]) -> NDArray[Any] | None:
    """Four times as fast as NumPy, for a list of floats or of ints."""
    code = "d" if type(numbers[0]) is float else "q"
    try:
        return np.frombuffer(struct.Struct(f"{len(numbers)}{code}").pack(*numbers), code)
    except struct.error:
        return None


def _is_large(floats: NDArray[Any]) -> bool:
    return bool(np.fmax.reduce(np.abs(floats), initial=0, dtype=np.float64) >= EXACT_IN_FLOAT)


def _with_nulls(floats: NDArray[Any], exact_values: Callable[[], list[Any]]) -> Cells:
    """Integers with nulls come as floats, unless that would round them."""
    return _objects(exact_values()) if _is_large(floats) else floats


def _from_masked(array: Any) -> Cells:
    if not np.ma.is_masked(array):
        return np.asarray(array)
    if array.dtype.kind == "f":
        return array.filled(np.nan)
    return np.array(array.tolist(), object)


def _from_torch(tensor: Any) -> Cells:
    if tensor.device.type != "cpu":
        raise InputTypeError(f"a tensor is on {tensor.device}; move it with .cpu()")
    unknown_to_numpy = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if unknown_to_numpy else tensor).numpy(force=True)


def _from_pandas(array: Any) -> Cells:
    if hasattr(array.dtype, "pyarrow_dtype") or getattr(array.dtype, "storage", "") == "pyarrow":
        return _from_arrow(sys.modules["pyarrow"].array(array))
    kind = array.dtype.kind
    if kind in "iufb" and not array.isna().any():
        return np.asarray(array.to_numpy(array.dtype.type))
    if kind in "iuf":
        return _with_nulls(array.to_numpy(np.float64, na_value=np.nan), array.tolist)
    if kind == "M":
        return np.asarray(array.to_numpy(f"datetime64[{array.unit}]"))
    codes, values = array.factorize()
    return Coded([None, *values.tolist()], codes.astype(np.int64) + 1)


def _from_arrow(array: Any) -> Cells:
    arrow = sys.modules["pyarrow"]
    if isinstance(array, arrow.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = str(array.type)
    if "list" in kind.partition("<")[0]:
        lengths = array.value_lengths().to_numpy(zero_copy_only=False)
        return _matrix(lengths, as_array(_from_arrow(array.flatten())), array.to_pylist)
    if kind in ("string", "large_string", "string_view"):
        if len(array) >= FEWEST_PACKED and (text := arrow_text(array)):
            return text
        array = array.cast(arrow.large_string()).dictionary_encode()
    if arrow.types.is_dictionary(array.type):
        codes = array.indices.cast(arrow.int64())
        names = array.dictionary.to_pylist()
        if codes.null_count:
            codes, names = codes.fill_null(len(names)), [*names, None]
        return Coded(names, codes.to_numpy())
    values = array.to_numpy(zero_copy_only=False)
    rounded = array.null_count and arrow.types.is_integer(array.type)
    return _with_nulls(values, array.to_pylist) if rounded else values


def _from_polars(series: Any) -> Cells:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype.is_float():
        return series.to_numpy()
    if dtype in (polars.List, polars.Array):
        lists = series if dtype == polars.List else series.arr.to_list()
        flat = lists.explode(empty_as_null=False, keep_nulls=False)
        return _matrix(lists.list.len().to_numpy(), as_array(_from_polars(flat)), series.to_list)
    if dtype == polars.String:
        import pyarrow

        return _from_arrow(pyarrow.chunked_array(series))
    if dtype in (polars.Categorical, polars.Enum):
        return _from_categories(series, polars)
    if dtype in (polars.Int128, polars.UInt128, polars.Struct):
        return _from_list(series.to_list())
    values = series.to_numpy()
    rounded = dtype.is_integer() and series.has_nulls()
    return _with_nulls(values, series.to_list) if rounded else values


def _from_categories(series: Any, polars: Any) -> Coded:
    """Polars shares categories between columns, so only those that are used are read."""
    physical = series.to_physical()
    used, codes = numbered(
        (physical.cast(polars.Int64).fill_null(-1) if physical.has_nulls() else physical)
        .to_numpy()
        .astype(np.int64)
    )
    categories = series.dtype.categories
    categories = categories if isinstance(categories, polars.Series) else categories.to_series()
    places = polars.Series(used).replace(-1, None) if physical.has_nulls() else used
    return Coded(categories.gather(places).to_list(), codes)


def _matrix(lengths: NDArray[Any], flat: NDArray[Any], rows: Callable[[], list[Any]]) -> Cells:
    """A list column as (n, k), if every row is there and has k values."""
    if len(lengths) and lengths.min() == lengths.max() > 0:
        return flat.reshape(len(lengths), -1)
    return _objects(rows())


_CONVERTERS = {
    "torch": _from_torch,
    "pandas": _from_pandas,
    "pyarrow": _from_arrow,
    "polars": _from_polars,
}
