"""`report`: one self-contained HTML page from a state alone."""

import base64
import io
import math
import os
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from streamfit.core.accumulator import Accumulator
from streamfit.core.container import write_atomically
from streamfit.core.extras import need
from streamfit.reporting.entries import USUAL_LEVEL, Entry
from streamfit.reporting.grids import Grid, Layout
from streamfit.reporting.plots import OF_VALUES, SIZE, Plots
from streamfit.reporting.slices import at_best, ranks_groups, worst_groups
from streamfit.reporting.text import (
    certain_span,
    counted,
    group_text,
    number,
    percent,
    printable,
    span,
)

DIGITS = 4
MOST_METRICS, MOST_MODELS, MOST_ROWS = 4, 4, 10
MOST_LISTED = 2000


class Table(NamedTuple):
    title: str
    grid: Grid
    notes: list[str]


class Card(NamedTuple):
    name: str
    value: str
    details: list[str]


class Image(NamedTuple):
    description: str
    svg: str  # in base 64


def report(
    accumulator: Accumulator,
    path: str | os.PathLike[str],
    *,
    title: str = "Model evaluation",
    metric: str | None = None,
    level: float = USUAL_LEVEL,
) -> None:
    """Writes the accumulator's numbers, plots and worst slices as one HTML file.

    Args:
        metric: The one to chart and to rank groups by; by default the first few.
        level: That of the confidence intervals, where an `Intervals` or `Compare` keeps them.
    """
    jinja2 = need("jinja2", "report")
    need("matplotlib", "report")
    plots = Plots(accumulator, level)
    plots.check_metric(metric)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("streamfit.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["printable"] = printable
    layout = Layout(level, DIGITS)
    numbers = [each for each in plots.totals if isinstance(each.value, float)]
    headline = [each for each in numbers if each.path == each.leaf.names]
    compared = any(each.leaf.model is not None for each in numbers)
    page = templates.get_template("report.html").render(
        title=title,
        facts=list(_facts(accumulator, plots)),
        cards=[] if compared else [_card(each, level) for each in headline],
        models=_table("", layout, headline) if compared and headline else None,
        parts=_parts(layout, [each for each in numbers if each.path != each.leaf.names]),
        images=list(_images(plots, metric)) if accumulator.rows else [],
        slices=list(_worst_slices(plots, metric)),
        recipe=accumulator.spelled(),
    )
    write_atomically(path, page.encode())


def _facts(accumulator: Accumulator, plots: Plots) -> Iterator[str]:
    yield counted(accumulator.rows, "row") if accumulator.rows else "No rows were counted"
    if accumulator.skipped:
        yield f"{counted(accumulator.skipped, 'invalid row')} left out"
    if late := max((each.leaf.late for each in plots.totals), default=0):
        yield f"{counted(late, 'late row')} left out"
    for leaf in plots.tree.leaves(True)[:1]:
        yield counted(sum(map(bool, leaf.places)), "group")


def _card(entry: Entry, level: float) -> Card:
    details = []
    if entry.ends:
        details.append(f"{percent(level)} interval {span(*entry.ends, DIGITS)}")
    if entry.bounds and math.isfinite(entry.value):
        low, high = entry.bounds
        details.append("exact" if low == high else f"surely in {certain_span(low, high, 6)}")
    if entry.leaf.covers:
        details.append(f"{entry.leaf.covers}: {counted(entry.rows, 'row')}")
    value = "undefined" if math.isnan(entry.value) else number(entry.value, DIGITS)
    return Card(entry.name, value, [*details, *filter(None, [entry.remark])])


def _table(title: str, layout: Layout, found: list[Entry]) -> Table:
    return Table(title, layout.grid(found), list(layout.legend(found))[:MOST_ROWS])


def _parts(layout: Layout, found: list[Entry]) -> Table | None:
    if not found:
        return None
    title, grid, notes = _table("By label or output", layout, found)
    if len(grid.rows) > MOST_LISTED:
        notes = [f"the first {MOST_LISTED:,} of {len(grid.rows):,} rows", *notes]
    return Table(title, grid._replace(rows=grid.rows[:MOST_LISTED]), notes)


def _charted(plots: Plots, kind: str, metric: str | None) -> list[str]:
    """The names of the metrics whose values get this plot. Those by label only if asked for."""
    found = plots.sources(kind, metric)
    whole = [each for each in found if metric or each.path == each.leaf.names]
    return list(dict.fromkeys(each.name for each in whole))[:MOST_METRICS]


def _images(plots: Plots, metric: str | None) -> Iterator[Image]:
    for kind in sorted(plots.kinds(), key=OF_VALUES.__contains__):
        models = list(dict.fromkeys(each.leaf.model for each in plots.sources(kind)))
        asked = metric if plots.sources(kind, metric) else None
        for name in _charted(plots, kind, metric) if kind in OF_VALUES else [asked]:
            for model in models[:MOST_MODELS] if kind == "confusion_matrix" else [None]:
                yield _image(plots, *plots.choose(kind, name, model))


def _image(plots: Plots, kind: str, totals: list[Entry]) -> Image:
    from matplotlib import style
    from matplotlib.figure import Figure

    # Text stays text, so the reader's fonts draw it and a glyph that is missing here is no matter.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "streamfit", "font.size": 11}
    with style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(SIZE, layout="constrained")
        plots.draw(axes := figure.add_subplot(), kind, totals)
        figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return Image(axes.get_title("left"), base64.b64encode(svg.getvalue()).decode())


def _worst_slices(plots: Plots, metric: str | None) -> Iterator[Table]:
    scores = [each for each in plots.sources("by_group", metric) if ranks_groups(each)]
    scores.sort(key=lambda each: each.path != each.leaf.names)
    for total in [each for each in scores if each.name == scores[0].name][:MOST_MODELS]:
        [leaf] = plots.split([total], by_group=True, over_time=False)
        worst, explanation = worst_groups(leaf, total.name, plots.level)
        if not worst:
            continue
        keys = ", ".join(name for name, _ in worst[0].place.group)
        header, rows = [keys, "rows", total.name], []
        for entry in worst[:MOST_ROWS]:
            cells = [group_text(entry.place.group), f"{entry.rows:,}", number(entry.value, DIGITS)]
            verdict = "worse" if at_best(entry) < total.merit else "within noise"
            verdict = verdict if entry.merit < total.merit else "no worse"
            rows.append(cells + ([span(*entry.ends, DIGITS), verdict] if entry.ends else ["", ""]))
        header += ["interval", "against all"] * any(each.ends for each in worst)
        rows.append(["(all)", f"{total.rows:,}", number(total.value, DIGITS), "", ""])
        title = total.name + ("" if leaf.model is None else f" of {leaf.model}")
        grid = Grid(header, [row[: len(header)] for row in rows], 1)
        shown = f"{len(rows) - 1} of {counted(sum(map(bool, leaf.places)), 'group')}."
        covers = f" This covers {leaf.covers}." * bool(leaf.covers)
        yield Table(title, grid, [f"{shown} {explanation}{covers}"])
