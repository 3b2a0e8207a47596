"""The laws that every metric obeys: alone, in a set, in groups and in a window."""

import copy
import math
import pickle
import sys
from collections.abc import Callable

import numpy as np

from streamfit.core.saving import from_bytes
from streamfit.errors import InvalidRowError
from streamfit.slicing.groups import GroupBy
from streamfit.slicing.windows import Rolling
from streamfit.testing.comparing import assert_same_bits, assert_within, expect, leaves, refused
from streamfit.testing.feeding import FEEDERS, Rows, as_python_rows, fed, pieces, scattered
from streamfit.testing.trials import Trial

Law = Callable[[Trial], None]
LAWS: dict[str, Law] = {}


def _law(law: Law) -> Law:
    LAWS[law.__name__] = law
    return law


@_law
def any_split_and_merge_tree_gives_the_batch_answer(trial: Trial) -> None:
    metric, rows = trial.metric, trial.rows()
    expected = trial.expected(rows)
    for accumulator in metric.fresh().update(**rows), scattered(metric, rows, trial.rng):
        trial.assert_close(accumulator.result(), expected)
        assert_same_bits((accumulator.rows, accumulator.skipped), (rows.count, 0))
    if isinstance(expected, float) or metric.bigger_is_better is not None:
        assert_within(accumulator.bounds(), expected, trial.tolerance)
    plain = type(accumulator.result()) is float or not isinstance(expected, float)
    expect(plain, "the result is not a plain float")


@_law
def each_group_gives_the_batch_answer_of_its_rows(trial: Trial) -> None:
    rows = trial.rows()
    by = trial.keys(rows.count)
    groups = scattered(GroupBy(trial.metric), rows.adding(by=by), trial.rng)
    several = isinstance(by, Rows)
    keys = list(zip(*[v.tolist() for v in by.values()], strict=True)) if several else by.tolist()
    members = {key: rows.take([key == other for other in keys]) for key in keys}
    members = {key: own for key, own in members.items() if own.weights.any()}
    results = groups.result()
    trial.assert_close(results, {key: trial.expected(own) for key, own in members.items()})
    trial.assert_close(groups.total(), trial.expected(rows))

    frame, names = groups.to_frame(), list(by) if several else ["key"]
    assert_same_bits(frame.columns, [*names, "rows", trial.metric.name])
    table = [[*(key if several else [key]), members[key].count] for key in results]
    trial.assert_close(frame.select(*names, "rows").rows(), table)
    assert_same_bits(frame[frame.columns[-1]].to_list(), list(results.values()))


@_law
def a_window_gives_the_batch_answer_of_its_rows(trial: Trial) -> None:
    rows, size = trial.rows(), int(trial.rng.integers(1, 10))
    window = scattered(Rolling(trial.metric, size), rows, trial.rng)
    trial.assert_close(window.result(), trial.expected(rows.take(slice(-size, None))))


@_law
def with_no_rows_or_no_weight_a_result_is_nan(trial: Trial) -> None:
    empty, rows = trial.metric, trial.sample(trial.rng, 3).adding(sample_weight=np.zeros(3))
    result = empty.result()
    if isinstance(result, float) or empty.bigger_is_better is not None:
        expect(all(map(math.isnan, leaves(result).values())), f"no rows gave {result!r}")
    assert_same_bits(empty.fresh().update(**rows).result(), result)
    groups = GroupBy(empty)
    expect((groups.result(), groups.to_frame().height) == ({}, 0), "no rows gave a group")
    assert_same_bits(groups.total(), result)


@_law
def empty_is_neutral_in_any_position(trial: Trial) -> None:
    template, rows = trial.wrapped()
    full = fed(template, rows, trial.rng)
    expected = full.result()
    trial.assert_close(template.fresh().merge(template).merge(full).result(), expected)
    trial.assert_close(full.merge(template).update(**rows.take(slice(0))).result(), expected)
    assert_same_bits((full.rows, template.rows), (rows.count, 0))


@_law
def a_merge_shares_nothing_with_its_argument(trial: Trial) -> None:
    template, rows = trial.wrapped()
    other = fed(template, rows, trial.rng)
    saved, target = other.to_bytes(), template.fresh()
    expect(target.merge(other).update(**rows) is target, "merge or update gave another object")
    expect(other.to_bytes() == saved, "a merge changed its argument")
    saved = target.to_bytes()
    other.update(**rows)
    expect(target.to_bytes() == saved, "updating a merge's argument changed its target")


@_law
def no_reference_to_the_callers_arrays_is_kept(trial: Trial) -> None:
    template, rows = trial.wrapped()
    before = rows.mapped(np.copy, Rows)
    saved = template.update(**rows).to_bytes()
    assert_same_bits(rows, before)
    rows.mapped(lambda column: column.fill(0), dict)
    expect(template.to_bytes() == saved, "changing the arrays later changed the state")


@_law
def a_refused_update_names_its_row_and_changes_nothing(trial: Trial) -> None:
    template, rows = trial.wrapped()
    accumulator = fed(template, rows, trial.rng)
    bad, argument, row = trial.spoiled(rows)
    with refused(accumulator, InvalidRowError, f"{argument}, row {row}:"):
        accumulator.update(**bad)
    with refused(accumulator, InvalidRowError, f"{argument}, row 0:"):
        as_python_rows(accumulator, bad.take([row]))


@_law
def skipping_a_row_equals_dropping_it(trial: Trial) -> None:
    template, rows = trial.wrapped(skip=True)
    bad, _, row = trial.spoiled(rows.take(np.tile(np.arange(rows.count), 2)))
    skipping, kept = scattered(template, bad, trial.rng), np.arange(bad.count) != row
    assert_same_bits((skipping.rows, skipping.skipped), (bad.count - 1, 1))
    clean = rows.take(np.flatnonzero(kept) % rows.count)
    trial.assert_close(skipping.result(), template.update(**clean).result())


@_law
def a_whole_weight_equals_repeating_the_row(trial: Trial) -> None:
    template, rows = trial.wrapped("whole")
    repeated = rows.take(np.arange(rows.count).repeat(rows.weights)).without("sample_weight")
    weighted = fed(template, rows, trial.rng)
    assert_same_bits(weighted.rows, rows.count)
    trial.assert_close(weighted.result(), template.update(**repeated).result())


@_law
def a_large_batch_equals_its_distinct_rows_weighted(trial: Trial) -> None:
    """Large batches take other kernels than small ones."""
    template, rows = trial.wrapped()
    rows.weights[:] += trial.rng.integers(2)  # a zero weight changes the path too
    picked = trial.rng.integers(rows.count, size=10_000)
    picked = np.sort(picked) if trial.rng.random() < 1 / 3 else picked
    large = template.fresh().update(**rows.take(picked))
    weighted = rows.adding(sample_weight=rows.weights * np.bincount(picked))
    assert_same_bits(large.rows, len(picked))
    trial.assert_close(large.result(), template.update(**weighted).result())


@_law
def the_same_calls_give_the_same_bits_however_often_they_are_read(trial: Trial) -> None:
    read, rows = trial.wrapped()
    unread = read.fresh()
    for piece in pieces(rows, trial.rng):
        feed = trial.rng.choice(FEEDERS)
        feed(read, piece)
        feed(unread, piece)
        read.result(), read.to_bytes(), read.nbytes, repr(read)
    assert_same_bits(read.result(), unread.result())
    expect(read.to_bytes() == unread.to_bytes(), "reading changed the state")


@_law
def a_saved_or_copied_accumulator_goes_on_as_the_original(trial: Trial) -> None:
    template, rows = trial.wrapped(skip=True)
    original = fed(template, trial.spoiled(rows)[0], trial.rng)
    clones = [from_bytes(original.to_bytes()), copy.deepcopy(original)]
    cls = type(trial.metric)
    if getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls:  # as pickle needs
        clones.append(pickle.loads(pickle.dumps(original)))
    for clone in clones:
        assert_same_bits(clone.result(), original.result())
        assert_same_bits((repr(clone), clone.skipped), (repr(original), 1))
    original.update(**rows)
    for clone in clones:
        trial.rng.choice(FEEDERS)(clone, rows)
        trial.assert_close(clone.result(), original.result())


@_law
def state_does_not_grow_with_rows(trial: Trial) -> None:
    many = trial.sample(trial.rng, 50).take(np.tile(np.arange(50), 2000))
    metric = trial.metric.fresh().update(**many)
    size = metric.nbytes
    growth = metric.update(**many).merge(metric).nbytes - size
    waiting = 400_000 * np.size(many["y_pred"][0])  # the values that digests have yet to sort
    expect(max(size, growth) <= waiting, f"{size:,} bytes grew by {growth:,}")
