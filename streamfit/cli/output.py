"""How `evaluate` and `merge` end: with the state saved and the results printed."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamfit.cli.formats import as_csv, as_json, as_table
from streamfit.cli.results import Results
from streamfit.cli.terminal import tell
from streamfit.core import saving
from streamfit.core.accumulator import Accumulator
from streamfit.errors import InvalidInputError, ResultError, SettingError
from streamfit.reporting.entries import check_level
from streamfit.reporting.text import counted, printable


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


def _check_target(path: Path | None) -> Path | None:
    """Before the work, which may be long."""
    if path is None:
        return None
    if path.is_dir() or not path.parent.is_dir():
        raise SettingError(f"--save {path}: name a file in a folder that exists")
    # As in `--save *.csv`, where the state's name was forgotten.
    if path.suffix.lower() in (".csv", ".tsv", ".gz", ".parquet", ".arrow", ".jsonl", ".xlsx"):
        raise SettingError(f"--save {path}: a saved state is not a table; name it like part.sfit")
    return path


def _check_level(level: float | None) -> float | None:
    if level is not None:
        check_level(level, "--interval")
    return level


def check_kept_intervals(accumulator: Accumulator, level: float | None) -> None:
    if level and "unit" not in accumulator.roles:
        raise SettingError("this state keeps no intervals; evaluate again with --interval")


IntervalOption = Annotated[
    float | None,
    typer.Option(metavar="LEVEL", callback=_check_level, help="Confidence level, such as 0.95."),
]
SaveOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", callback=_check_target, help="Save the state, to merge later."),
]
FormatOption = Annotated[Format, typer.Option(help="How to print the results.")]


def finish(
    accumulator: Accumulator,
    parts: Sequence[str],
    save: Path | None,
    form: Format,
    level: float | None,
) -> None:
    if accumulator.skipped and not accumulator.rows:
        raise InvalidInputError(f"no rows are left: all {accumulator.skipped:,} were invalid")
    check_kept_intervals(accumulator, level)
    try:
        results = Results.of(accumulator, level)
        text = {"table": as_table, "json": as_json, "csv": as_csv}[form](results)
        if results.late:
            tell(f"left out {counted(results.late, 'row')} that came later than --keep allows")
    except ResultError as error:
        if not save:
            raise
        # A shard may need the others, as when one of them holds the history.
        text = ""
        tell(f"this part has no result on its own: {error}")
    if save:
        saving.save(accumulator, save, parts)
    if accumulator.skipped:
        tell(f"left out {counted(accumulator.skipped, 'invalid row')}")
    if form == Format.csv and not sys.stdout.isatty():
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    else:
        lines = "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(lines.encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()
