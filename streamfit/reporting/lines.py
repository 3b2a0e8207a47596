"""Which models or groups get a line in a plot."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamfit.core.statistic import ROWS
from streamfit.reporting.canvas import COLOURS, INK, Canvas, short
from streamfit.reporting.leaves import Leaf
from streamfit.reporting.text import group_text

MOST_GROUPS = 5


class Line(NamedTuple):
    name: str
    leaf: Leaf
    colour: str


def lines_of(canvas: Canvas, overall: Sequence[Leaf], by_group: Sequence[Leaf]) -> list[Line]:
    """One for each model; or for a lone model, its total and its largest groups."""
    if len(overall) > len(COLOURS):
        canvas.note(f"The first {len(COLOURS)} of {len(overall):,} models.")
    if len(overall) > 1 or not by_group:
        pairs = zip(overall, COLOURS, strict=False)
        return [Line(short(leaf.model or ""), leaf, colour) for leaf, colour in pairs]
    [leaf] = by_group
    rows, slots = leaf.reading[ROWS], defaultdict[Any, list[int]](list)
    for slot, place in enumerate(leaf.places):
        if place:
            slots[place.group].append(slot)
    largest = sorted(slots, key=lambda group: (-rows[slots[group]].sum(), group_text(group)))
    if len(largest) > MOST_GROUPS:
        canvas.note(f"All groups together, and the {MOST_GROUPS} largest of {len(largest):,}.")
    shown = zip(sorted(largest[:MOST_GROUPS], key=group_text), COLOURS, strict=False)
    return [
        Line("(all)", overall[0], INK),
        *(Line(short(group_text(g)), leaf.only(slots[g]), colour) for g, colour in shown),
    ]
