"""Every built-in metric under every law of `streamfit.testing`, and how they go together."""

import numpy as np
import pytest
from catalog import ALL_CASES, CASES_OF, TABLE
from hypothesis import given
from hypothesis import strategies as st

import streamfit as sf
from streamfit.testing import LAWS, laws
from streamfit.testing.comparing import assert_close, refused
from streamfit.testing.feeding import scattered
from streamfit.testing.trials import Trial

seeds = st.integers(0, 2**32)
for_every_variant = pytest.mark.parametrize("case", ALL_CASES, ids=repr)
for_every_metric = pytest.mark.parametrize("cls", TABLE, ids=lambda cls: cls.kind)
TRIED_APART = (
    laws.any_split_and_merge_tree_gives_the_batch_answer,
    laws.with_no_rows_or_no_weight_a_result_is_nan,
    laws.a_window_gives_the_batch_answer_of_its_rows,  # with the other windows
    laws.state_does_not_grow_with_rows,
)


def trial_of(case, seed):
    rng = np.random.default_rng([seed, ALL_CASES.index(case)])
    return Trial(case.metric(), case.variant.sample, case.expected, rng)


def some_case(cls, seed):
    return CASES_OF[cls][seed % len(CASES_OF[cls])]


def test_every_built_in_metric_has_an_oracle():
    classes = sf.metric_classes().values()
    built_in = {cls for cls in classes if cls.__module__.startswith("streamfit.")}
    assert {cls for cls in built_in if not issubclass(cls, sf.RowMetric)} == set(TABLE)
    assert all(getattr(sf, cls.__name__) is cls for cls in TABLE)


@for_every_variant
@given(seed=seeds)
def test_any_split_and_merge_tree_gives_the_batch_answer(case, seed):
    laws.any_split_and_merge_tree_gives_the_batch_answer(trial_of(case, seed))


@for_every_variant
def test_with_no_rows_or_no_weight_a_result_is_nan(case):
    laws.with_no_rows_or_no_weight_a_result_is_nan(trial_of(case, 0))


@for_every_metric
def test_state_does_not_grow_with_rows(cls):
    laws.state_does_not_grow_with_rows(trial_of(CASES_OF[cls][0], 0))


@for_every_metric
@pytest.mark.parametrize("name", [name for name, law in LAWS.items() if law not in TRIED_APART])
@given(seed=seeds)
def test_law(name, cls, seed):
    LAWS[name](trial_of(some_case(cls, seed), seed))


@for_every_metric
@given(seed=seeds)
def test_members_of_a_set_give_what_they_give_alone(cls, seed):
    case = some_case(cls, seed)
    trial = trial_of(case, seed)
    rows, rng = trial.rows(), trial.rng
    fellows = [other for other in ALL_CASES if other.variant.name == case.variant.name]
    fellows = [other for other in fellows if other.variant.sample is case.variant.sample]
    chosen = [case, *[fellows[i] for i in rng.integers(len(fellows), size=3)]]
    members = {f"m{i}": each.metric() for i, each in enumerate(chosen)}
    suite = scattered(sf.MetricSet(members), rows, rng)
    alone = {name: metric.update(**rows).result() for name, metric in members.items()}
    assert_close(suite.result(), alone)
    assert_close(suite["m0"].result(), alone["m0"])


@for_every_metric
def test_only_equal_metrics_and_settings_merge(cls, rng):
    case = CASES_OF[cls][0]
    metric = case.metric().update(**case.rows(rng, 5))
    others = [cases[0].metric() for other, cases in CASES_OF.items() if other is not cls]
    others += [c.metric() for c in CASES_OF[cls] if c.metric().settings() != metric.settings()]
    for other in [*others, sf.MetricSet([case.metric()]), sf.GroupBy(case.metric())]:
        with refused(metric, sf.MergeError, "settings"):
            metric.merge(other)
