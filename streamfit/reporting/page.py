"""`report`: one self-contained HTML page from a state alone."""

import base64
import io
import math
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from streamfit.core.accumulator import Accumulator
from streamfit.core.container import write_atomically
from streamfit.core.extras import need
from streamfit.reporting.entries import USUAL_LEVEL, Entry, entries
from streamfit.reporting.grids import Grid, Layout
from streamfit.reporting.leaves import Tree
from streamfit.reporting.plots import OF_VALUES, SIZE, Plots
from streamfit.reporting.slices import is_surely_worse, ranks_groups, worst_groups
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
MOST_METRICS, MOST_ROWS = 2, 10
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
    plots = Plots(accumulator, level, pooled=True)
    plots.check_metric(metric)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("streamfit.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["printable"] = printable
    layout = Layout(level, DIGITS)
    numbers = [each for each in plots.totals if isinstance(each.value, float)]
    headline = _headline(numbers)
    compared = any(each.leaf.model is not None for each in numbers)
    newest = entries([each for each in Tree(accumulator).leaves() if each.timed], level)
    further = {
        "Each model's own interval": [
            replace(each, difference=None, best=False, clear=False) for each in headline if compared
        ],
        f"The newest window, of {counted(newest[0].rows if newest else 0, 'row')}": _headline(
            newest
        ),
        "By label or output": [each for each in numbers if each.is_part],
    }
    page = templates.get_template("report.html").render(
        title=title,
        interval=percent(level) if any(each.ends for each in headline) else None,
        facts=list(_facts(accumulator, plots)),
        cards=[] if compared else [_card(each, level) for each in headline],
        models=_table("", layout._replace(each_interval=False), headline)
        if compared and headline
        else None,
        tables=[_table(name, layout, found) for name, found in further.items() if found],
        images=list(_images(plots, metric)) if accumulator.rows else [],
        slices=list(_worst_slices(plots, metric)),
        recipe=accumulator.spelled(),
    )
    write_atomically(path, page.encode())


def _headline(found: list[Entry]) -> list[Entry]:
    return [each for each in found if isinstance(each.value, float) and not each.is_part]


def _facts(accumulator: Accumulator, plots: Plots) -> Iterator[str]:
    yield counted(accumulator.rows, "row") if accumulator.rows else "No rows were counted"
    if accumulator.skipped:
        yield f"{counted(accumulator.skipped, 'invalid row')} left out"
    if late := max((each.leaf.late for each in plots.totals), default=0):
        yield f"{counted(late, 'late row')} left out"
    for noun, leaves in (
        ("group", plots.tree.leaves(True)),
        ("window", plots.tree.leaves(False, True)),
    ):
        yield from (counted(leaf.place_count, noun) for leaf in leaves[:1] if leaf.places)


def _card(entry: Entry, level: float) -> Card:
    details = []
    if entry.ends:
        details.append(f"{percent(level)}: {span(*entry.ends, DIGITS)}")
    if entry.bounds and math.isfinite(entry.value):
        low, high = entry.bounds
        details.append(
            "sketch is exact" if low == high else f"surely in {certain_span(low, high, 6)}"
        )
    if entry.leaf.covers:
        details.append(f"{entry.leaf.covers}: {counted(entry.rows, 'row')}")
    value = "undefined" if math.isnan(entry.value) else number(entry.value, DIGITS)
    return Card(entry.name, value, [*details, *filter(None, [entry.remark])])


def _table(title: str, layout: Layout, found: list[Entry]) -> Table:
    grid, notes = layout.grid(found), list(layout.legend(found))
    if len(notes) > MOST_ROWS:
        notes[MOST_ROWS:] = [f"and {counted(len(notes) - MOST_ROWS, 'more note')}"]
    if len(grid.rows) > MOST_LISTED:
        notes.insert(0, f"the first {MOST_LISTED:,} of {len(grid.rows):,} rows")
    elif len(grid.rows) > MOST_ROWS:
        notes.insert(0, f"the table has {len(grid.rows):,} rows")
    return Table(title, grid._replace(rows=grid.rows[:MOST_LISTED]), notes)


def _first_names(found: list[Entry], metric: str | None) -> list[str]:
    """The metrics to go into. One by label is taken only if it was asked for."""
    names = dict.fromkeys(each.name for each in found if metric or not each.is_part)
    return list(names)[:MOST_METRICS]


def _images(plots: Plots, metric: str | None) -> Iterator[Image]:
    for kind in sorted(plots.kinds(), key=OF_VALUES.__contains__):
        models = dict.fromkeys(each.leaf.model for each in plots.sources(kind))
        able = plots.sources(kind, metric)
        for name in _first_names(able, metric) if kind in OF_VALUES else [metric if able else None]:
            for model in models if kind == "confusion_matrix" else [None]:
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
    names = _first_names(scores, metric)
    for total in (each for name in names for each in scores if each.name == name):
        [leaf] = plots.split([total], by_group=True, over_time=False)
        worst, explanation = worst_groups(leaf, total, plots.level)
        if not worst:
            continue
        header = [", ".join(name for name, _ in worst[0].place.group), "rows", total.name]
        header += ["interval", "against all"] * any(each.ends for each in worst)
        rows = [_slice(each, total)[: len(header)] for each in (*worst[:MOST_ROWS], total)]
        title = total.name + ("" if leaf.model is None else f" of {leaf.model}")
        shown = f"{len(rows) - 1} of {counted(leaf.place_count, 'group')}."
        covers = f" This covers {leaf.covers}." * bool(leaf.covers)
        yield Table(title, Grid(header, rows, 1), [f"{shown} {explanation}{covers}"])


def _slice(entry: Entry, total: Entry) -> list[str]:
    key = "(all)" if entry is total else group_text(entry.place.group)
    cells = [key, f"{entry.rows:,}", number(entry.value, DIGITS)]
    if entry is total or not entry.ends:
        return [*cells, "", ""]
    doubtful = "within noise" if entry.merit < total.merit else "no worse"
    return [
        *cells,
        span(*entry.ends, DIGITS),
        "worse" if is_surely_worse(entry, total) else doubtful,
    ]
