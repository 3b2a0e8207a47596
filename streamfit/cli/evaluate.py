"""`streamfit evaluate`."""

import csv
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import streamfit as sf
from streamfit.cli.output import Format, FormatOption, IntervalOption, SaveOption, finish
from streamfit.cli.parts import input_part
from streamfit.cli.specs import metric_set
from streamfit.cli.terminal import progress_bar
from streamfit.cli.wrappers import Window, with_inference
from streamfit.errors import SettingError


class Task(StrEnum):
    regression = "regression"
    classification = "classification"


def _option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


def evaluate(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="CSV, TSV, Parquet, Arrow, JSON Lines or xlsx files, folders or globs; "
            "- is standard input.",
        ),
    ],
    true: Annotated[list[str], _option("--true", "COLUMN", "The true values; a,b for outputs.")],
    pred: Annotated[
        list[str],
        _option("--pred", "COLUMN", "The predictions; a,b for classes. Repeat it for models."),
    ],
    metrics: Annotated[
        list[str] | None, _option("--metrics", "LIST", "Such as mae,f1:threshold=0.5.")
    ] = None,
    task: Annotated[Task | None, typer.Option(help="A usual set, if --metrics is absent.")] = None,
    threshold: Annotated[
        float | None, _option("--threshold", "SCORE", "The lowest score that predicts positive.")
    ] = None,
    weight: Annotated[str | None, _option("--weight", "COLUMN", "The rows' weights.")] = None,
    by: Annotated[list[str] | None, _option("--by", "COLUMNS", "A result for each key.")] = None,
    baseline: Annotated[
        str | None, _option("--baseline", "PRED", "The model to subtract; by default the first.")
    ] = None,
    interval: IntervalOption = None,
    unit: Annotated[
        list[str] | None, _option("--unit", "COLUMNS", "What dependent rows share, such as a user.")
    ] = None,
    time: Annotated[
        str | None, _option("--time", "COLUMN", "Dates, times or epoch seconds.")
    ] = None,
    window: Annotated[
        str | None, _option("--window", "LENGTH", "A result for each window, such as 1h or 1mo.")
    ] = None,
    step: Annotated[str | None, _option("--step", "LENGTH", "How far windows lie apart.")] = None,
    keep: Annotated[str | None, _option("--keep", "LENGTH", "Drop what is older.")] = None,
    half_life: Annotated[
        str | None, _option("--half-life", "LENGTH", "The age at which a row weighs half.")
    ] = None,
    max_ahead: Annotated[
        str | None, _option("--max-ahead", "LENGTH", "How far past now a time may be: 1d, or none.")
    ] = None,
    rolling: Annotated[int | None, _option("--rolling", "N", "Count the last N rows.")] = None,
    series: Annotated[
        list[str] | None, _option("--series", "COLUMNS", "What names a forecast's series.")
    ] = None,
    position: Annotated[
        str | None, _option("--position", "COLUMN", "Its period's number or date.")
    ] = None,
    history: Annotated[
        list[str] | None, _option("--history", "FILE", "Training history for mase and rmsse.")
    ] = None,
    history_column: Annotated[
        str | None, _option("--history-column", "COLUMN", "Its values, if not named like --true.")
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Read again to make medae exact.")] = False,
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Leave out bad rows, and count them.")
    ] = False,
    save: SaveOption = None,
    format: FormatOption = Format.table,
    encoding: Annotated[
        str | None, _option("--encoding", "NAME", "Of text that is not UTF-8, such as cp949.")
    ] = None,
    sheet: Annotated[str | None, _option("--sheet", "NAME", "The workbook's sheet.")] = None,
    history_sheet: Annotated[
        str | None, _option("--history-sheet", "NAME", "The history's sheet.")
    ] = None,
    decimal: Annotated[
        str | None, _option("--decimal", "MARK", "A point or a comma: how to read 1,234.")
    ] = None,
    date_format: Annotated[
        str | None,
        _option("--date-format", "FORMAT", "Of --time and --position, such as %d/%m/%Y."),
    ] = None,
    skip_rows: Annotated[
        int, _option("--skip-rows", "N", "Rows to leave out under the header, such as units.")
    ] = 0,
    skip_footer: Annotated[
        int | None, _option("--skip-footer", "N", "Rows to leave out at the end, such as totals.")
    ] = None,
    text_labels: Annotated[
        bool, typer.Option("--text-labels", help="Never read labels as numbers or as missing.")
    ] = False,
) -> None:
    """Compute metrics over files, in one streaming pass.

    \b
    Examples:
      streamfit evaluate predictions.csv --true y --pred p --task regression
      streamfit evaluate 'logs/*.parquet' --true y --pred score --metrics auc --by region
      streamfit evaluate scores.csv --true y --pred score --task classification --threshold 0.5
      streamfit evaluate test.csv --true y --pred old --pred new --metrics mae,r2
      streamfit evaluate log.csv --true y --pred p --metrics mae --time at --window 1d
      streamfit evaluate forecasts/ --true y --pred p --metrics rmsse:period=1d \\
          --history sales/ --series store,item --position date
    """
    if len(true) > 1:
        raise SettingError("give --true once; list several columns as a,b")
    y_true, models = _names(true), {model: _names([model]) for model in pred}
    y_pred = models if len(pred) > 1 else models[pred[0]]
    matrix = all(len(columns) > 1 for columns in models.values())
    shared = {} if threshold is None else {"threshold": threshold}
    specs = metrics or _usual_metrics(task, bool(shared), matrix, bool(history))
    suite = metric_set(specs, shared, skip_invalid, text_labels)
    inner = with_inference(suite, pred, baseline, bool(interval), bool(unit))
    # Inside the window, groups share its clock. A history can reach them only outside it.
    inner = sf.GroupBy(inner) if by and window and not history else inner
    empty = Window(time, window, step, keep, rolling, half_life, max_ahead).around(inner)
    parts = []
    if save:
        parts = _parts(files, ascii((y_true, sorted(models.values()), sheet)), save)
        parts += _parts(history or [], ascii(("history", history_sheet)), save, "the history ")
    with progress_bar() as progress:
        accumulator = sf.evaluate(
            files,
            empty,
            y_true=y_true,
            y_pred=y_pred,
            sample_weight=weight,
            by=_names(by),
            time=time,
            unit=_names(unit),
            series=_names(series),
            position=position,
            history=history or None,
            history_column=history_column,
            exact=exact,
            progress=progress,
            encoding=encoding,
            sheet=sheet,
            history_sheet=history_sheet,
            decimal=decimal,
            date_format=date_format,
            skip_rows=skip_rows,
            skip_footer=skip_footer,
            text_labels=text_labels,
        )
    finish(accumulator, parts, save, format, interval)


def _names(values: list[str] | None) -> list[str]:
    """Names are separated by commas, so one that holds a comma is put in double quotes."""
    rows = csv.reader((" ".join(text.splitlines()) for text in values or []), skipinitialspace=True)
    return [name for row in rows for name in row]


def _usual_metrics(task: Task | None, scores: bool, matrix: bool, history: bool) -> list[str]:
    if task is None:
        raise SettingError("choose metrics with --metrics, or a usual set with --task")
    if task == Task.regression:
        return ["mae,mse,rmse,medae,r2"] + ["mase,rmsse"] * history
    if scores:
        return ["accuracy,precision,recall,f1,auc,average_precision"]
    labels = "accuracy,cohen_kappa,precision_macro,recall_macro,f1_macro"
    return [labels] + ["cross_entropy"] * matrix


def _parts(files: list[str], reading: str, save: Path, role: str = "") -> list[str]:
    from streamfit.sources.paths import expand

    paths = [path for given in files for path in expand(given)]
    if save.exists() and any(path.exists() and path.samefile(save) for path in paths):
        raise SettingError(f"--save would overwrite {save}, which is an input")
    return list(dict.fromkeys(role + input_part(path, reading) for path in paths))
