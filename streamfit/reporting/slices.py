"""The groups in which a model does worst, with noise kept from the top of the list."""

import math
from typing import NamedTuple

from streamfit.inference.methods import Way, method_of
from streamfit.reporting.entries import Entry, entries
from streamfit.reporting.leaves import Leaf
from streamfit.reporting.text import group_text, percent

ENOUGH_ROWS = 30


class Ranking(NamedTuple):
    worst: list[Entry]  # worst first
    explanation: str


def ranks_groups(entry: Entry) -> bool:
    """Whether it is a score that a group's size alone does not move."""
    metric = entry.leaf.metric
    if metric.bigger_is_better is None or not isinstance(entry.value, float):
        return False
    return method_of(metric).way is not Way.TOTAL and metric.kind != "max_error"  # type: ignore[arg-type]


def is_surely_worse(group: Entry, total: Entry) -> bool:
    if group.ends is None:
        return False
    low, high = group.ends
    return high < total.value if group.leaf.metric.bigger_is_better else low > total.value


def level_for_all(level: float, groups: int) -> float:
    """Bonferroni's: the worst of many groups would lie outside an ordinary interval by chance."""
    return 1 - (1 - level) / max(groups, 1)


def worst_groups(leaf: Leaf, total: Entry, level: float) -> Ranking:
    """Those that are worse than the total by more than noise, and then the rest, each by value."""
    count = leaf.place_count
    found = (e for e in entries([leaf], level_for_all(level, count)) if e.path == total.path)
    defined = [each for each in found if not math.isnan(each.value)]
    ranked = [each for each in defined if each.rows >= ENOUGH_ROWS] or defined
    ranked.sort(key=lambda e: (not is_surely_worse(e, total), e.merit, group_text(e.place.group)))
    said = [
        f"The intervals hold for all groups at once, at {percent(level)}."
        if any(each.ends for each in ranked)
        else "There are no intervals, so some may be here by chance."
    ]
    if small := len(defined) - len(ranked):
        said.append(f"Left out for having under {ENOUGH_ROWS} rows: {small:,}.")
    elif ranked and ranked[0].rows < ENOUGH_ROWS:
        said.append(f"Every group has under {ENOUGH_ROWS} rows.")
    if undefined := count - len(defined):
        said.append(f"Left out for having no value: {undefined:,}.")
    return Ranking(ranked, " ".join(said))
