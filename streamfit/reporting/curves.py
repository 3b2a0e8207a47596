"""Plots of what a metric's statistics hold: ROC, precision-recall, calibration and errors."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamfit.core.metric import Metric
from streamfit.metrics.calibration import CalibrationCurve
from streamfit.metrics.ranking import AUC, AveragePrecision, PrecisionRecallCurve, ROCCurve
from streamfit.reporting.canvas import COLOURS, FAINT, Canvas, short
from streamfit.reporting.leaves import Leaf
from streamfit.reporting.lines import Line
from streamfit.reporting.text import key_text, number

_GUIDE = {"color": FAINT, "linestyle": "--", "linewidth": 1, "zorder": 1}


def read_as(kind: type[Metric], leaf: Leaf) -> Any:
    """The result of another metric that has the same statistics as the leaf's."""
    names = {field.name for field in dataclasses.fields(kind)}
    settings = {name: value for name, value in leaf.metric.settings().items() if name in names}
    return kind(**settings).results_by_slot(leaf.reading)[0]


def _scored_curves(
    canvas: Canvas, lines: list[Line], curve: type[Metric], score: type[Metric], called: str
) -> Iterator[tuple[Any, str, str]]:
    """Each curve with its name and colour."""
    found = []
    for line in lines:
        curves, scores = read_as(curve, line.leaf), read_as(score, line.leaf)
        if not isinstance(curves, dict):
            found.append((curves, scores, line.name, line.colour))
            continue
        most = max(len(COLOURS) // len(lines), 1)
        if most < len(curves):
            canvas.note(f"The first {most} of {len(curves):,} classes.")
        for label in list(curves)[:most]:
            name = ", ".join(filter(None, (line.name, short(key_text(label)))))
            found.append((curves[label], scores[label], name, COLOURS[len(found) % len(COLOURS)]))
    metric: Any = lines[0].leaf.metric
    classes = len(lines[0].leaf.reading[metric.statistics()[0]].labels)
    if classes > 1 and metric.average:
        average = metric.average.replace("auto", "macro")
        canvas.note(f"The {average} average of {classes:,} classes, each against the rest.")
    for points, value, name, colour in found:
        if math.isnan(value):
            canvas.note(f"No curve{f' for {name}' * bool(name)}: {metric.undefined_when}.")
        else:
            yield points, ": ".join(filter(None, (name, f"{called} {value:.3f}"))), colour


def _unit_square(canvas: Canvas, title: str, x: str, y: str) -> None:
    canvas.label(title, x, y)
    canvas.axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def roc_curve(canvas: Canvas, lines: list[Line]) -> None:
    _unit_square(canvas, "ROC curve", "false-positive rate", "true-positive rate")
    for curve, name, colour in _scored_curves(canvas, lines, ROCCurve, AUC, "AUC"):
        canvas.name(canvas.axes.plot(curve.fpr, curve.tpr, color=colour), name)
    canvas.axes.plot([0, 1], [0, 1], **_GUIDE)


def precision_recall_curve(canvas: Canvas, lines: list[Line]) -> None:
    _unit_square(canvas, "Precision and recall", "recall", "precision")
    scored = _scored_curves(canvas, lines, PrecisionRecallCurve, AveragePrecision, "AP")
    for curve, name, colour in scored:
        drawn = canvas.axes.step(curve.recall, curve.precision, where="post", color=colour)
        canvas.name(drawn, name)


def calibration_curve(canvas: Canvas, lines: list[Line]) -> None:
    _unit_square(canvas, "Calibration", "mean predicted probability", "share that came true")
    for line in lines:
        curve = read_as(CalibrationCurve, line.leaf)
        points = curve.prob_pred, curve.prob_true
        canvas.name(canvas.axes.plot(*points, color=line.colour, linewidth=1.2), line.name)
        areas = 4 + 70 * curve.weights / curve.weights.max(initial=0)
        canvas.axes.scatter(*points, areas, color=line.colour, linewidths=0, zorder=3)
    canvas.axes.plot([0, 1], [0, 1], **_GUIDE)
    leaf = lines[0].leaf
    if leaf.reading.state_of(next(iter(leaf.metric.statistics()))).states["classes"].width > 2:
        canvas.note("Of each row's likeliest class.")
    canvas.note("Larger dots hold more rows. Dashed: perfect calibration.")


def error_distribution(canvas: Canvas, lines: list[Line]) -> None:
    canvas.label("Error distribution", "absolute error", "share with at most this error")
    reach = largest = 0.0
    for line in lines:
        errors, (_, outputs) = line.leaf.reading[next(iter(line.leaf.metric.statistics()))]
        points = errors.likely
        if not points.totals.sum() > 0:
            continue
        if outputs > 1:
            canvas.note(f"The errors of all {outputs:,} outputs together.")
        order = np.argsort(points.values, kind="stable")
        values, shares = points.values[order], np.cumsum(points.weights[order])
        shares /= shares[-1]
        steps = np.append(0, values), np.append(0, shares)
        canvas.name(canvas.axes.step(*steps, where="post", color=line.colour), line.name)
        reach = max(reach, values[np.searchsorted(shares, 0.99)])
        largest = max(largest, errors.high.max())
    if 0 < 2 * reach < largest:  # an outlier would squeeze all the rest against the axis
        canvas.axes.set_xlim(-0.02 * reach, 1.1 * reach)
        canvas.note(f"Up to 1% of the errors lie further right, as far as {number(largest, 4)}.")
    canvas.axes.set_ylim(-0.02, 1.02)
    canvas.axes.yaxis.set_major_formatter("{x:.0%}")
