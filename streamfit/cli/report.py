"""`streamfit report`."""

from pathlib import Path
from typing import Annotated

import typer

import streamfit as sf
from streamfit.cli.output import IntervalOption, check_kept_intervals
from streamfit.errors import SettingError
from streamfit.reporting.entries import USUAL_LEVEL


def report(
    state: Annotated[Path, typer.Argument(metavar="STATE.sfit", help="A saved state.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The page to write.")
    ] = Path("report.html"),
    title: Annotated[str | None, typer.Option(help="By default, the state's name.")] = None,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one to chart and to rank groups by.")
    ] = None,
    interval: IntervalOption = None,
) -> None:
    """Write a saved state's numbers and plots as one self-contained HTML file.

    \b
    Examples:
      streamfit report all.sfit -o report.html
      streamfit report all.sfit --title "Churn, March" --metric auc
    """
    # Any other suffix may be that of data, or of the state itself.
    if output.suffix.lower() not in (".html", ".htm") or not output.parent.is_dir():
        raise SettingError(f"-o {output}: name a file like report.html, in a folder that exists")
    accumulator = sf.load(state)
    check_kept_intervals(accumulator, interval)
    level = interval or USUAL_LEVEL
    sf.report(accumulator, output, title=title or state.stem, metric=metric, level=level)
