"""Results, as `results_of` gives them, written as a table, JSON or CSV."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

from streamfit.cli.terminal import printable

DIGITS = 6
# What a spreadsheet would run as a formula. A plain number is safe.
_FORMULA = re.compile(r"(?![+-]?\d*\.?\d+\Z)(\s*[=+\-@]|[\t\r])")


def as_json(results: dict[str, Any]) -> str:
    return json.dumps(_strict(results), allow_nan=False) + "\n"


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _flat(values: Any, bounds: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each value with its dotted name and its bounds or None. A matrix or curve is one value."""
    if path and (_is_matrix(values) or _is_curve(values) or not isinstance(values, dict | list)):
        yield path, values, None if isinstance(values, dict) else bounds
        return
    for key, value in values.items() if isinstance(values, dict) else enumerate(values):
        inner = bounds.get(key) if isinstance(bounds, dict) else bounds and bounds[key]
        yield from _flat(value, inner, f"{path}.{key}" if path else str(key))


def _is_matrix(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("counts"), list)


def _is_curve(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("fpr"), list)


def as_csv(results: dict[str, Any]) -> str:
    """A row for each group, or else one row."""
    groups = results.get("groups") or [results]
    rows = []
    for group in groups:
        row = {"rows": group["rows"]}
        for name, value, bounds in _flat(group["metrics"], group["bounds"]):
            row[name] = json.dumps(_strict(value)) if isinstance(value, dict) else value
            if bounds:
                row[f"{name}_low"], row[f"{name}_high"] = bounds
        rows.append(row)
    names = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    # With both line-end characters named, the writer quotes a cell that holds either.
    writer = csv.writer(text, lineterminator="\r\n")
    writer.writerow(map(_inert, [*groups[0].get("key", ()), *names]))
    for group, row in zip(groups, rows, strict=True):
        writer.writerow([*map(_inert, group.get("key", {}).values()), *map(row.get, names)])
    return text.getvalue()


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def as_table(results: dict[str, Any]) -> str:
    totals = list(_flat(results["metrics"], results["bounds"]))
    names = [name for name, _, _ in totals]
    if groups := results.get("groups"):
        keys = list(groups[0]["key"])
        rows = [[*keys, "rows", *names]]
        for group in [*groups, results]:
            shown = {n: _shown(v, b) for n, v, b in _flat(group["metrics"], group["bounds"])}
            key = group["key"].values() if "key" in group else ["(all)", *[""] * (len(keys) - 1)]
            labels = ["(null)" if part is None else str(part) for part in key]
            rows.append([*labels, f"{group['rows']:,}", *(shown.get(name, "") for name in names)])
        blocks = [_aligned(rows, len(keys))]
    else:
        rows = [[name, _shown(value, bounds)] for name, value, bounds in totals]
        blocks = [_aligned([["rows", f"{results['rows']:,}"], *rows], 2)]
    for _, matrix, _ in filter(lambda total: _is_matrix(total[1]), totals):
        labels = [str(label) for label in matrix["labels"]]
        counts = ([label, *map(str, matrix["counts"][i])] for i, label in enumerate(labels))
        blocks.append(_aligned([["true \\ predicted", *labels], *counts], 1))
    notes = [note for each in (results, *(groups or ())) for note in each.get("notes", {}).items()]
    if notes:
        blocks.append(_aligned([[f"{name}:", why] for name, why in dict.fromkeys(notes)], 2))
    return "\n".join(blocks)


def _shown(value: Any, bounds: Any) -> str:
    if isinstance(value, dict):
        size = f"{len(value['fpr']):,} points" if _is_curve(value) else ""
        return size or f"{len(value['labels']):,} labels"
    text = f"{value:.{DIGITS}g}" if isinstance(value, float) else str(value)
    if not bounds or not all(map(math.isfinite, bounds)):
        return text
    if bounds[0] == bounds[1]:
        return f"{text} (exact)"
    # Rounded outwards, the bounds as printed are still certain.
    low, high = (
        float(Context(DIGITS, rounding).create_decimal(bound))
        for bound, rounding in zip(bounds, (ROUND_FLOOR, ROUND_CEILING), strict=True)
    )
    return f"{text} [{low:.{DIGITS}g}, {high:.{DIGITS}g}]"


def _aligned(rows: list[list[str]], text_columns: int) -> str:
    """The first `text_columns` to the left and the others to the right."""
    from rich.cells import cell_len

    columns = []
    for index, column in enumerate(zip(*rows, strict=True)):
        cells = [printable(cell) for cell in column]
        lengths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
        width = min(max(lengths), 60)
        pads = (" " * (width - length) for length in lengths)
        pairs = zip(cells, pads, strict=True)
        columns.append([c + pad if index < text_columns else pad + c for c, pad in pairs])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))
