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


def at_best(entry: Entry) -> float:
    """The highest merit that its interval allows."""
    low, high = entry.ends or (entry.value, entry.value)
    return high if entry.leaf.metric.bigger_is_better else -low


def worst_groups(leaf: Leaf, name: str, level: float) -> Ranking:
    """By the kindest end of intervals that hold for all groups at once, if there are intervals."""
    count = sum(map(bool, leaf.places))
    found = [each for each in entries([leaf], 1 - (1 - level) / max(count, 1)) if each.name == name]
    defined = [each for each in found if not math.isnan(each.value)]
    ranked = [each for each in defined if each.rows >= ENOUGH_ROWS] or defined
    ranked.sort(key=lambda each: (at_best(each), each.merit, group_text(each.place.group)))
    said = [
        f"Ranked by the kinder end of intervals that hold together at {percent(level)}."
        if any(each.ends for each in ranked)
        else "Ranked by value: with no intervals, some may be here by chance."
    ]
    if small := len(defined) - len(ranked):
        said.append(f"Left out for having under {ENOUGH_ROWS} rows: {small:,}.")
    elif ranked and ranked[0].rows < ENOUGH_ROWS:
        said.append(f"Every group has under {ENOUGH_ROWS} rows.")
    if undefined := count - len(defined):
        said.append(f"Left out for having no value: {undefined:,}.")
    return Ranking(ranked, " ".join(said))
