"""Every container and dtype gives what plain lists give."""

import array
import collections
import datetime
import decimal
import fractions

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streamfit as sf
from streamfit.testing.comparing import assert_close, assert_same_bits, refused


def _read_only(values):
    frozen = np.array(values)
    frozen.flags.writeable = False
    return frozen


def _big_endian(values):
    return np.array(values).astype(np.array(values).dtype.newbyteorder(">"))


def _unaligned(values):
    plain = np.array(values)
    return np.frombuffer(b"\0" + plain.tobytes(), plain.dtype, offset=1).reshape(plain.shape)


def _masked(values):
    shown = [values[0] if value is None else value for value in values]
    return np.ma.array(shown, mask=[value is None for value in values])


def _tensor(values, dtype=None, **options):
    torch = pytest.importorskip("torch")
    return torch.tensor(values, dtype=dtype and getattr(torch, dtype), **options)


WITH_NULLS = {
    "list": list,
    "tuple": tuple,
    "deque": collections.deque,
    "objects": lambda v: np.array(v, object),
    "masked": _masked,
    "pandas objects": lambda v: pd.Series(v, dtype=object),
    "pandas nullable": lambda v: pd.Series(pd.array(v)),
    "pandas categorical": lambda v: pd.Series(pd.array(v)).astype("category"),
    "pandas on Arrow": lambda v: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(v))),
    "polars": pl.Series,
    "polars chunks": lambda v: pl.concat([pl.Series(v)[:1], pl.Series(v)[1:]], rechunk=False),
    "arrow": pa.array,
    "arrow slice": lambda v: pa.array([v[-1], *v])[1:],
    "arrow chunks": lambda v: pa.chunked_array([pa.array(v)[:1], pa.array(v)[1:]]),
    "arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
}
ANY_VALUES = WITH_NULLS | {
    "numpy": np.array,
    "strided": lambda v: np.repeat(v[::-1], 2)[::-2],
    "read-only": _read_only,
    "big-endian": _big_endian,
    "unaligned": _unaligned,
    "numpy column": lambda v: np.array(v)[:, None],
    "numpy scalars": lambda v: list(np.array(v)),
    "pandas": lambda v: pd.Series(v, index=np.arange(len(v))[::-1]),
    "pandas index": pd.Index,
    "pandas frame": lambda v: pd.DataFrame({"key": v}),
    "polars frame": lambda v: pl.DataFrame({"key": v}),
    "arrow table": lambda v: pa.table({"key": v}),
}
INTEGER_DTYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
WHOLE_NUMBERS = {
    dtype: lambda v, dtype=dtype: np.array(v, dtype)
    for dtype in [*INTEGER_DTYPES, "float16", "float32", "longdouble"]
} | {
    "array.array": lambda v: array.array("i", v),
    "decimals": lambda v: [decimal.Decimal(each) for each in v],
    "pandas sparse": lambda v: pd.Series(pd.arrays.SparseArray(v)),
    "polars int128": lambda v: pl.Series(v, dtype=pl.Int128),
    "polars decimal": lambda v: pl.Series(v).cast(pl.Decimal(10, 2)),
    "tensor": _tensor,
    "bfloat16 tensor": lambda v: _tensor(v, "bfloat16"),
    "tensor with gradients": lambda v: _tensor(v, "float32", requires_grad=True),
    "list of tensors": lambda v: list(_tensor(v, "float32", requires_grad=True)),
}
TEXT_WITH_NULLS = {
    "pandas strings": lambda v: pd.Series(v, dtype="string[python]"),
    "polars categorical": lambda v: pl.Series(v, dtype=pl.Categorical),
    "polars enum": lambda v: pl.Series(v, dtype=pl.Enum(["unused", *sorted(set(v) - {None})])),
    "arrow views": lambda v: pa.array(v, pa.string_view()),
    "numpy strings": lambda v: np.array(v, np.dtypes.StringDType(na_object=None)),
}
MATRICES = {
    "numpy": np.array,
    "by columns": np.asfortranarray,
    "big-endian": _big_endian,
    "float32": lambda v: np.array(v, np.float32),
    "arrays in a list": lambda v: list(np.array(v)),
    "pandas frame": pd.DataFrame,
    "pandas lists": pd.Series,
    "polars frame": lambda v: pl.DataFrame(v, orient="row"),
    "polars List": pl.Series,
    "polars Array": lambda v: pl.Series(v, dtype=pl.Array(pl.Float64, 3)),
    "arrow lists": lambda v: pa.array([v[-1], *v])[1:],
    "arrow fixed lists": lambda v: pa.array([v[-1], *v], pa.list_(pa.float64(), 3))[1:],
    "tensor": _tensor,
    "dicts": lambda v: [row and dict(enumerate(row)) for row in v],
    "pandas dicts": lambda v: pd.Series(MATRICES["dicts"](v)),
}
NULLABLE = "lists", "List", "Array", "dicts"


def each_of(containers):
    return pytest.mark.parametrize("contain", containers.values(), ids=containers)


def assert_as_lists(template, contain, **columns):
    given = template.fresh().update(**{name: contain(values) for name, values in columns.items()})
    expected = template.fresh().update(**columns)
    assert_same_bits(given.result(), expected.result())
    assert (given.rows, given.skipped) == (expected.rows, expected.skipped)
    return given


def grouped(*metrics, **settings):
    return sf.GroupBy(sf.MetricSet(metrics), **settings)


@each_of(ANY_VALUES | WHOLE_NUMBERS)
def test_whole_numbers_as_values_labels_weights_and_keys(contain):
    template = grouped(sf.MSE(), sf.MedAE(), sf.ConfusionMatrix())
    y, p = [3, 120, 0, 3, 7], [120, 3, 0, 3, 9]
    assert_as_lists(template, contain, y_true=y, y_pred=p, sample_weight=p, by=[2, 2, 1, 9, 2])


@each_of(ANY_VALUES)
def test_floats_and_booleans(contain):
    y, p = [True, False, True, False], [0.1, 0.7, 1 / 3, 0.1]
    template = sf.MetricSet([sf.AUC(), sf.CrossEntropy(), sf.MAE(), sf.F1(threshold=0.3)])
    assert_as_lists(template, contain, y_true=y, y_pred=p, sample_weight=p)
    for keys in y, p:
        assert list(sf.GroupBy(sf.MAE()).update(p, p, by=contain(keys)).result()) == sorted({*keys})


@each_of(ANY_VALUES | TEXT_WITH_NULLS)
def test_text_as_labels_and_keys(contain):
    y, p = ["07", "7", "고양이", ""], ["7", "7", "고양이", "07"]
    assert_as_lists(grouped(sf.ConfusionMatrix()), contain, y_true=y, y_pred=p, by=p)


@each_of(ANY_VALUES | TEXT_WITH_NULLS)
def test_many_text_keys_of_every_length_stay_apart(contain, rng):
    names = [stem * n + end for stem in "aé고" for n in range(35) for end in ("", "b", " ")]
    keys = rng.choice(names, 6000).tolist()
    groups = sf.GroupBy(sf.Accuracy()).update(contain(keys), keys, by=contain(keys))
    groups.update(keys[0], keys[0], by=contain(keys[:1]))
    assert (groups.group_rows(), groups.total()) == (collections.Counter([*keys, keys[0]]), 1)


@each_of(WITH_NULLS | TEXT_WITH_NULLS)
def test_nulls_among_many_text_keys(contain):
    groups = sf.GroupBy(sf.MAE()).update(*np.ones((2, 6000)), by=contain(["", None, "a"] * 2000))
    assert groups.group_rows() == {"": 2000, "a": 2000, None: 2000}


def test_a_null_row_of_outputs_is_skipped_even_alone():
    assert sf.MAE(on_invalid="skip").update([None], [[1, 2]]).skipped == 1


def _assert_nulls_are_found(contain, values):
    first, second = values
    y = [first, None, second, first]
    accuracy = sf.Accuracy()
    with refused(accuracy, sf.InvalidRowError, "y_true, row 1: .*null"):
        accuracy.update(contain(y), [first] * 4)
    template, p = grouped(sf.Accuracy(), on_invalid="skip"), [second, first, second, first]
    groups = assert_as_lists(template, contain, y_true=y, y_pred=p, by=[first, first, None, second])
    assert groups.to_frame().rows() == [(first, 1, 0), (second, 1, 1), (None, 1, 1)]


@each_of(WITH_NULLS)
@pytest.mark.parametrize("values", [(1, 2), (2**53, 2**53 + 1), (False, True)], ids=str)
def test_null_labels_are_invalid_and_null_keys_are_a_group(contain, values):
    _assert_nulls_are_found(contain, values)


@each_of(WITH_NULLS | TEXT_WITH_NULLS)
def test_nulls_among_text(contain):
    _assert_nulls_are_found(contain, ("a", "b"))


@each_of(WITH_NULLS)
@pytest.mark.parametrize("values", [[1.5, None, 4.5], [2, None, 4]], ids=str)
def test_null_values_are_invalid(contain, values):
    mae = sf.MAE(on_invalid="skip").update(contain(values), [0, 0, 0])
    assert (mae.result(), mae.skipped) == (3, 1)


@each_of(WITH_NULLS)
@pytest.mark.parametrize("moment", [datetime.date(2024, 2, 29), datetime.datetime(1969, 1, 2, 3)])
def test_dates_and_times_as_keys(contain, moment):
    keys = [moment + datetime.timedelta(days=1), None, moment]
    groups = sf.GroupBy(sf.MAE()).update([1, 2, 3], [0, 0, 0], by=contain(keys))
    assert list(groups.result().items()) == [(moment, 3), (keys[0], 1), (None, 2)]
    assert sf.from_bytes(groups.to_bytes()).to_frame()["key"].to_list() == [moment, keys[0], None]


@pytest.mark.parametrize(
    "keys",
    [
        np.array([2**64 - 2, 2**64 - 1], np.uint64),
        np.array([-(2**63), -(2**63) + 1]),
        np.array([1, 2], "datetime64[ns]"),
        [0.5, 2**53 + 1],
    ],
    ids=str,
)
def test_keys_keep_their_precision(keys):
    groups = sf.GroupBy(sf.MAE()).update([1, 2], [0, 0], by=keys)
    for key in keys:
        groups.update(0, 0, by=key)
    assert sf.from_bytes(groups.to_bytes()).result() == dict(zip(keys, [0.5, 1], strict=True))
    assert groups.to_frame()["mae"].to_list() == [0.5, 1]


@each_of(MATRICES)
def test_matrices_of_probabilities(contain):
    y, p = (
        [0, 2, 1, 2],
        [[0.5, 0.25, 0.25], [0.125, 0.125, 0.75], [0.0, 0.25, 0.75], [0.0, 0.0, 1.0]],
    )
    suite = sf.MetricSet([cls(labels=[0, 1, 2]) for cls in (sf.CrossEntropy, sf.AUC, sf.Accuracy)])
    assert_close(suite.fresh().update(y, contain(p)).result(), suite.update(y, p).result())


@each_of({"list": list} | {k: v for k, v in MATRICES.items() if k.endswith(NULLABLE)})
def test_a_null_row_of_a_list_column_is_invalid(contain):
    p = contain([None, [0.5, 0.25, 0.25], None, [0.25, 0.25, 0.5]])
    loss = sf.CrossEntropy(on_invalid="skip").update([0, 0, 0, 2], p)
    assert_close([loss.result(), loss.skipped], [np.log(2), 2])
    assert loss.update([0], p[:1]).skipped == 3


@each_of({name: ANY_VALUES[name] for name in ("list", "pandas nullable", "polars", "arrow chunks")})
def test_a_batch_of_many_blocks_is_read_in_step(contain, rng):
    y = rng.integers(0, 5, 300_000)
    by, p = np.where(y > 2, "high", "low"), y + (np.arange(len(y)) % 2)
    groups = sf.GroupBy(sf.MAE()).update(contain(y.tolist()), p, by=contain(by.tolist()))
    assert_close(groups.result(), {key: np.mean((p - y)[by == key]) for key in ("high", "low")})


ONE_VALUE = {
    "float32": np.float32,
    "uint8": np.uint8,
    "0-d array": np.array,
    "decimal": decimal.Decimal,
    "fraction": fractions.Fraction,
    "arrow scalar": pa.scalar,
    "tensor": _tensor,
}


@each_of(ONE_VALUE)
def test_single_values(contain):
    mse = sf.MSE()
    for _ in range(3):
        mse.update(contain(3), contain(35), contain(2)).update(contain(200), contain(8))
    assert mse.result() == (2 * 32**2 + 192**2) / 3
