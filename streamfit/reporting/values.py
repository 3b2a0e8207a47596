"""Plots of one metric's values: over time, by group and by model."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamfit.core.extras import need
from streamfit.inference.estimates import Range
from streamfit.reporting.canvas import COLOURS, FAINT, Canvas, short
from streamfit.reporting.entries import Entry, by_place, entries
from streamfit.reporting.leaves import Leaf
from streamfit.reporting.lines import Line
from streamfit.reporting.slices import level_for_all, ranks_groups, worst_groups
from streamfit.reporting.text import counted, group_text, number, percent

MOST_BARS = 15
_MOST_MARKERS = 100


def _named(leaves: Sequence[Leaf], name: str, level: float | None) -> list[Entry]:
    return [each for each in entries(leaves, level) if each.name == name]


def _axis_name(entry: Entry) -> str:
    better = {True: " (higher is better)", False: " (lower is better)", None: ""}
    return short(entry.name, 22) + better[entry.leaf.metric.bigger_is_better]


def _reach(canvas: Canvas, found: Sequence[Entry]) -> Range | None:
    """How far intervals are drawn: one from a few rows must not squeeze all else to a point."""
    values = [each.value for each in found if math.isfinite(each.value)]
    if len(values) < len(found):
        canvas.note("Undefined and infinite values are not drawn.")
    if not values:
        return None
    widths = [each.ends[1] - each.ends[0] for each in found if each.ends]
    usual = statistics.median_low([*filter(math.isfinite, widths)] or [0])
    room = max(2 * usual, (max(values) - min(values)) / 2) or abs(values[0]) or 1
    return min(values) - room, max(values) + room


def over_time(canvas: Canvas, total: Entry, lines: Sequence[Line], level: float) -> None:
    """Each line's leaf has a slot for each window."""
    dates = need("matplotlib.dates", "plot")
    canvas.label(f"{short(total.name)} over time", "start of window (UTC)", _axis_name(total), "y")
    edges = []
    for line in lines:
        found = sorted(_named([line.leaf], total.name, level), key=lambda each: each.place.window)
        reach = _reach(canvas, found)
        points: list[tuple[Any, ...]] = []
        for before, entry in zip([None, *found], found, strict=False):
            if before and entry.place.window[0] > before.place.window[1]:  # an outage
                points.append((before.place.window[1], math.nan, math.nan, math.nan))
            points.append((entry.place.window[0], entry.value, *(entry.ends or [math.nan] * 2)))
        if not points:
            continue
        times, values, *ends = zip(*points, strict=True)
        dot = 3.5 if len(found) <= _MOST_MARKERS else 1
        weight = {"lw": 0.8, "ms": dot / 2} if found[0].place.group else {"ms": dot, "zorder": 3}
        drawn = canvas.axes.plot(times, values, "o-", color=line.colour, **weight)
        canvas.name(drawn, line.name)
        if reach and any(each.ends for each in found):
            drawn = np.clip(ends, *reach)
            canvas.axes.fill_between(times, *drawn, color=line.colour, alpha=0.15, linewidth=0)
            canvas.note(f"Shaded: {percent(level)} intervals.")
            if not np.array_equal(drawn, ends, equal_nan=True):
                canvas.note("The widest are cut off.")
        edges += [found[0].place.window, found[-1].place.window]
    if edges:
        (first, end), last = min(edges), max(edges)[0]
        margin = (last - first) / 30 or end - first
        canvas.axes.set_xlim(first - margin, last + margin)
        locator = dates.AutoDateLocator("UTC", minticks=3, maxticks=7)
        canvas.axes.xaxis.set_major_locator(locator)
        canvas.axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, "UTC"))


def _dots(
    canvas: Canvas, rows: Sequence[tuple[Entry, float]], colour: str, reach: Range | None
) -> Any:
    """Each value as a dot at its height, on a bar for its interval."""
    for entry, height in rows:
        if entry.ends and reach:
            ends = np.clip(entry.ends, *reach)
            canvas.axes.plot(ends, [height] * 2, color=colour, linewidth=1.5, alpha=0.6)
            for end, true_end, arrow in zip(ends, entry.ends, "<>", strict=True):
                if end != true_end:
                    canvas.axes.plot(end, height, arrow, color=colour, markersize=4, alpha=0.6)
                    canvas.note("Arrows: the interval goes on.")
    values, heights = [entry.value for entry, _ in rows], [height for _, height in rows]
    return canvas.axes.plot(values, heights, "o", color=colour, markersize=5)


def _name_rows(canvas: Canvas, names: Sequence[str]) -> None:
    canvas.ticks(canvas.axes.yaxis, names, fontsize="small")
    canvas.axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
    canvas.axes.locator_params(axis="x", nbins=5)


def by_group(canvas: Canvas, totals: Sequence[Entry], leaves: Sequence[Leaf], level: float) -> None:
    name, count = totals[0].name, leaves[0].place_count
    keys = next((", ".join(key for key, _ in p.group) for p in leaves[0].places if p), "key")
    title = f"{short(name)} by {'group' if keys == 'key' else keys}"
    canvas.label(title, _axis_name(totals[0]), grid="x")
    if len(leaves) > len(COLOURS):
        canvas.note(f"The first {len(COLOURS)} of {len(leaves):,} models.")
    only_worst = count > MOST_BARS and ranks_groups(totals[0])
    own_level = level_for_all(level, count) if only_worst else level
    places = by_place(_named(leaves[: len(COLOURS)], name, own_level))
    shown = list(places)
    if only_worst:
        ranking = worst_groups(leaves[0], totals[0], level)
        shown = [each.place for each in ranking.worst[:MOST_BARS]]
        whose = f" for {short(leaves[0].model or '')}" * (len(leaves) > 1)
        canvas.note(f"The {len(shown)} worst of {count:,} groups{whose}. {ranking.explanation}")
    elif count > MOST_BARS:
        shown = sorted(shown, key=lambda place: -places[place][0].rows)[:MOST_BARS]
        canvas.note(f"The {MOST_BARS} largest of {count:,} groups.")
    by_model = defaultdict(list)
    for row, place in enumerate(shown):
        for entry in places[place]:
            by_model[entry.leaf.model].append((entry, row))
    reach = _reach(canvas, [entry for place in shown for entry in places[place]])
    models = min(len(totals), len(COLOURS))
    for i, (total, colour) in enumerate(zip(totals, COLOURS, strict=False)):
        own, shift = by_model[total.leaf.model], (i - (models - 1) / 2) * 0.6 / models
        dots = _dots(canvas, [(entry, row + shift) for entry, row in own], colour, reach)
        canvas.name(dots, short(total.leaf.model or ""))
        if math.isfinite(total.value) and ranks_groups(total):
            canvas.axes.axvline(total.value, color=colour if models > 1 else FAINT, ls="--", lw=1)
            canvas.note("Dashed: all groups together.")
    if not only_worst and any(entry.ends for place in shown for entry in places[place]):
        canvas.note(f"Bars: {percent(level)} intervals.")
    sizes = (counted(places[place][0].rows, "row") for place in shown)
    names = (short(group_text(place.group), 18) for place in shown)
    _name_rows(canvas, [f"{name} ({size})" for name, size in zip(names, sizes, strict=True)])


def by_model(canvas: Canvas, found: Sequence[Entry], level: float) -> None:
    canvas.label(f"{short(found[0].name)} by model", _axis_name(found[0]), grid="x")
    if len(found) > MOST_BARS:
        canvas.note(f"The {MOST_BARS} best of {len(found):,} models.")
        found = sorted(found, key=lambda e: (math.isnan(e.merit), -e.merit))[:MOST_BARS]
    reach = _reach(canvas, found)
    canvas.axes.margins(x=0.12)
    for row, entry in enumerate(found):
        _dots(canvas, [(entry, row)], COLOURS[row % len(COLOURS)], reach)
        if math.isfinite(entry.value):
            place = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
            canvas.axes.annotate(number(entry.value, 4), (entry.value, row), size="small", **place)
    _name_rows(canvas, [short(each.leaf.model or "", 22) for each in found])
    if any(each.ends for each in found):
        canvas.note(f"Bars: {percent(level)} intervals.")
    for best in (each for each in found if each.best):
        verdict = "the best, by more than noise" if best.clear else "ahead, but that may be noise"
        canvas.note(f"Compared row by row, {short(best.leaf.model or '')} is {verdict}.")
