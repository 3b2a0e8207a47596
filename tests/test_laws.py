"""The laws that every metric obeys, alone, in a set and in groups."""

import copy
import datetime
import math
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from catalog import ALL_CASES, CASES_OF, TABLE, Case
from comparing import assert_close, assert_same_bits, assert_within, leaves, refused
from feeding import FEEDERS, Rows, as_python_rows, fed, pieces, scattered
from hypothesis import given
from hypothesis import strategies as st
from samples import WEIGHTINGS

import streamfit as sf

KEYS = {
    "ints": [-3, 0, 2**40],
    "text": ["north", "07", "7"],
    "nulls": ["x", None],
    "dates": [datetime.date(2024, 2, 29), datetime.date(1969, 12, 31), None],
    "bools": [False, True],
}


class Trial(NamedTuple):
    """Random rows for a case, at least one of them with weight."""

    case: Case
    rows: Rows
    rng: np.random.Generator

    @classmethod
    def of(cls, case, seed, weighting=None):
        rng = np.random.default_rng([seed, ALL_CASES.index(case)])
        count = rng.choice([1, 2, 3, 8, 20], p=[0.1, 0.1, 0.1, 0.4, 0.3])
        rows = case.rows(rng, count, weighting or rng.choice(list(WEIGHTINGS)))
        rows.weights[0] += not rows.weights.any()
        return cls(case, rows, rng)

    def keys(self):
        """One key or two for each row."""
        first, second = (
            self.rng.choice(np.array(KEYS[kind]), self.rows.count)
            for kind in self.rng.choice(list(KEYS), 2)
        )
        return first if self.rng.random() < 0.6 else Rows(first=first, second=second)

    def wrapped(self, **settings):
        """The metric alone, in a set or in groups, with the rows that this takes."""
        metric, shape = self.case.metric(**settings), self.rng.integers(3)
        if shape == 2:
            return sf.GroupBy(metric), self.rows.adding(by=self.keys())
        return sf.MetricSet([metric]) if shape else metric, self.rows


seeds = st.integers(0, 2**32)


def for_every_variant(test):
    return pytest.mark.parametrize("case", ALL_CASES, ids=repr)(given(seed=seeds)(test))


def for_every_metric(test):
    """Each example takes another variant of the metric."""
    metrics = pytest.mark.parametrize("cls", TABLE, ids=lambda cls: cls.kind)
    return metrics(given(seed=seeds)(test))


def some_trial(cls, seed, weighting=None):
    return Trial.of(CASES_OF[cls][seed % len(CASES_OF[cls])], seed, weighting)


def spoiled(trial, rows):
    """The rows with a bad value in one of them, that value's argument and its row."""
    argument = trial.rng.choice(["y_true", "y_pred", "sample_weight"]).item()
    column = rows.weights if argument == "sample_weight" else rows[argument]
    column, row = column.astype(object), trial.rng.integers(rows.count)
    choices = [math.nan, math.inf, -1.0 if argument == "sample_weight" else None]
    column[row] = choices[trial.rng.integers(3)]
    return rows.adding(**{argument: column}), argument, row


def test_every_built_in_metric_has_an_oracle():
    classes = sf.metric_classes().values()
    assert {cls for cls in classes if cls.__module__.startswith("streamfit.")} == set(TABLE)
    assert all(getattr(sf, cls.__name__) is cls for cls in TABLE)


@for_every_variant
def test_any_split_and_merge_tree_gives_the_batch_answer(case, seed):
    _, rows, rng = Trial.of(case, seed)
    expected = case.expected(rows)
    for accumulator in case.metric().update(**rows), scattered(case.metric(), rows, rng):
        assert_close(accumulator.result(), expected)
        assert (accumulator.rows, accumulator.skipped) == (rows.count, 0)
    if accumulator.bigger_is_better is not None:
        assert_within(accumulator.bounds(), expected)
    assert type(accumulator.result()) is float or not isinstance(expected, float)


@for_every_metric
def test_each_group_gives_the_batch_answer_of_its_rows(cls, seed):
    trial = case, rows, rng = some_trial(cls, seed)
    by = trial.keys()
    groups = scattered(sf.GroupBy(case.metric()), rows.adding(by=by), rng)
    several = isinstance(by, Rows)
    keys = list(zip(*[v.tolist() for v in by.values()], strict=True)) if several else by.tolist()
    members = {key: rows.take([key == other for other in keys]) for key in keys}
    members = {key: own for key, own in members.items() if own.weights.any()}
    results = groups.result()
    assert_close(results, {key: case.expected(own) for key, own in members.items()})
    assert_close(groups.total(), case.expected(rows))

    frame = groups.to_frame()
    names = list(by) if several else ["key"]
    assert frame.columns == [*names, "rows", case.metric().name]
    assert frame.select(names).rows() == [key if several else (key,) for key in results]
    assert frame["rows"].to_list() == [members[key].count for key in results]
    assert_same_bits(frame[frame.columns[-1]].to_list(), list(results.values()))


@for_every_metric
def test_members_of_a_set_give_what_they_give_alone(cls, seed):
    case, rows, rng = some_trial(cls, seed)
    fellows = [other for other in ALL_CASES if other.variant.name == case.variant.name]
    fellows = [other for other in fellows if other.variant.sample is case.variant.sample]
    chosen = [case, *[fellows[i] for i in rng.integers(len(fellows), size=3)]]
    members = {f"m{i}": each.metric() for i, each in enumerate(chosen)}
    suite = scattered(sf.MetricSet(members), rows, rng)
    alone = {name: metric.update(**rows).result() for name, metric in members.items()}
    assert_close(suite.result(), alone)
    assert_close(suite["m0"].result(), alone["m0"])


@pytest.mark.parametrize("case", ALL_CASES, ids=repr)
def test_with_no_rows_or_no_weight_a_result_is_nan(case, rng):
    rows = case.rows(rng, 3).adding(sample_weight=np.zeros(3))
    for metric in case.metric(), case.metric().update(**rows):
        if metric.bigger_is_better is not None:
            assert all(map(math.isnan, leaves(metric.result()).values()))
        assert_same_bits(metric.result(), case.metric().result())
    groups = sf.GroupBy(case.metric())
    assert (groups.result(), groups.to_frame().height) == ({}, 0)
    assert_same_bits(groups.total(), case.metric().result())


@for_every_metric
def test_empty_is_neutral_in_any_position(cls, seed):
    trial = some_trial(cls, seed)
    template, rows = trial.wrapped()
    full = fed(template, rows, trial.rng)
    expected = full.result()
    assert_close(template.fresh().merge(template).merge(full).result(), expected)
    assert_close(full.merge(template).update(**rows.take(slice(0))).result(), expected)
    assert (full.rows, template.rows) == (rows.count, 0)


@for_every_metric
def test_a_merge_shares_nothing_with_its_argument(cls, seed):
    trial = some_trial(cls, seed)
    template, rows = trial.wrapped()
    other = fed(template, rows, trial.rng)
    saved, target = other.to_bytes(), template.fresh()
    assert target.merge(other) is target
    assert target.update(**rows) is target
    assert other.to_bytes() == saved
    saved = target.to_bytes()
    other.update(**rows)
    assert target.to_bytes() == saved


@for_every_metric
def test_no_reference_to_the_callers_arrays_is_kept(cls, seed):
    template, rows = some_trial(cls, seed).wrapped()
    before = rows.mapped(np.copy, Rows)
    saved = template.update(**rows).to_bytes()
    assert_same_bits(rows, before)
    rows.mapped(lambda column: column.fill(0), dict)
    assert template.to_bytes() == saved


@for_every_metric
def test_a_refused_update_names_its_row_and_changes_nothing(cls, seed):
    trial = some_trial(cls, seed)
    template, rows = trial.wrapped()
    accumulator = fed(template, rows, trial.rng)
    bad, argument, row = spoiled(trial, rows)
    with refused(accumulator, sf.InvalidRowError, f"{argument}, row {row}:"):
        accumulator.update(**bad)
    with refused(accumulator, sf.InvalidRowError, f"{argument}, row 0:"):
        as_python_rows(accumulator, bad.take([row]))


@for_every_metric
def test_skipping_a_row_equals_dropping_it(cls, seed):
    trial = some_trial(cls, seed)
    template, rows = trial.wrapped(on_invalid="skip")
    bad, _, row = spoiled(trial, rows.take(np.tile(np.arange(rows.count), 2)))
    skipping, kept = scattered(template, bad, trial.rng), np.arange(bad.count) != row
    assert (skipping.rows, skipping.skipped) == (bad.count - 1, 1)
    clean = rows.take(np.flatnonzero(kept) % rows.count)
    assert_close(skipping.result(), template.update(**clean).result())


@for_every_metric
def test_a_whole_weight_equals_repeating_the_row(cls, seed):
    trial = some_trial(cls, seed, "whole")
    template, rows = trial.wrapped()
    repeated = rows.take(np.arange(rows.count).repeat(rows.weights)).without("sample_weight")
    weighted = fed(template, rows, trial.rng)
    assert weighted.rows == rows.count
    assert_close(weighted.result(), template.update(**repeated).result())


@for_every_metric
def test_a_large_batch_equals_its_distinct_rows_weighted(cls, seed):
    """Large batches take other kernels than small ones."""
    trial = some_trial(cls, seed)
    template, rows = trial.wrapped()
    rows.weights[:] += seed % 2  # a zero weight changes the path too
    picked = trial.rng.integers(rows.count, size=10_000)
    picked = np.sort(picked) if seed % 3 == 0 else picked
    large = template.fresh().update(**rows.take(picked))
    weighted = rows.adding(sample_weight=rows.weights * np.bincount(picked))
    assert large.rows == len(picked)
    assert_close(large.result(), template.update(**weighted).result())


@for_every_metric
def test_the_same_calls_give_the_same_bits_however_often_they_are_read(cls, seed):
    trial = some_trial(cls, seed)
    read, rows = trial.wrapped()
    unread = read.fresh()
    for piece in pieces(rows, trial.rng):
        feed = trial.rng.choice(FEEDERS)
        feed(read, piece)
        feed(unread, piece)
        read.result(), read.to_bytes(), read.nbytes, repr(read)
    assert_same_bits(read.result(), unread.result())
    assert read.to_bytes() == unread.to_bytes()


COPIERS = (
    lambda accumulator: sf.from_bytes(accumulator.to_bytes()),
    lambda accumulator: pickle.loads(pickle.dumps(accumulator)),
    copy.deepcopy,
)


@for_every_metric
def test_a_saved_or_copied_accumulator_goes_on_as_the_original(cls, seed):
    trial = some_trial(cls, seed)
    template, rows = trial.wrapped(on_invalid="skip")
    original = fed(template, spoiled(trial, rows)[0], trial.rng)
    clones = [copier(original) for copier in COPIERS]
    for clone in clones:
        assert_same_bits(clone.result(), original.result())
        assert (repr(clone), clone.skipped) == (repr(original), 1)
    original.update(**rows)
    for clone in clones:
        trial.rng.choice(FEEDERS)(clone, rows)
        assert_close(clone.result(), original.result())


@pytest.mark.parametrize("cls", TABLE, ids=lambda cls: cls.kind)
def test_state_does_not_grow_with_rows(cls, rng):
    case = CASES_OF[cls][0]
    many = case.rows(rng, 50).take(np.tile(np.arange(50), 2000))
    metric = case.metric().update(**many)
    size = metric.nbytes
    assert metric.update(**many).merge(metric).nbytes <= size + 400_000  # a digest's waiting values
    assert size < 400_000


@pytest.mark.parametrize("cls", TABLE, ids=lambda cls: cls.kind)
def test_only_equal_metrics_and_settings_merge(cls, rng):
    case = CASES_OF[cls][0]
    metric = case.metric().update(**case.rows(rng, 5))
    others = [cases[0].metric() for other, cases in CASES_OF.items() if other is not cls]
    others += [c.metric() for c in CASES_OF[cls] if c.metric().settings() != metric.settings()]
    for other in [*others, sf.MetricSet([case.metric()]), sf.GroupBy(case.metric())]:
        with refused(metric, sf.MergeError, "settings"):
            metric.merge(other)
