"""The files that a path, a glob or a folder stands for."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from streamfit.errors import InvalidInputError
from streamfit.sources.columns import folded
from streamfit.sources.files import STANDARD_INPUT, File

_TABLE = re.compile(r"\.(csv|tsv|parquet|pq|arrows?|feather|ipc|jsonl|ndjson|xlsx)(\.gz)?$", re.I)
# Beside tables these are notes and metadata; in a folder with no tables they are the data.
_PERHAPS_TABLE = re.compile(r"(^[^.]*|\.(txt|json|dat))(\.gz)?$", re.I)
# Checksums, Spark's markers and unfinished output, Excel's locks.
_HIDDEN = (".", "_", "~$")


def natural_order(text: str) -> list[tuple[str, int, str]]:
    """A sort key that puts part-2 before part-10."""
    runs = re.findall(r"([^0-9]*)0*([0-9]*)", text)
    return [*((words, len(digits), digits) for words, digits in runs), (text, 0, "")]


def expand(given: str | os.PathLike[str]) -> list[Path]:
    """The files in natural order. A name that exists is never read as a glob."""
    path = Path(os.path.expanduser(given))
    if not os.fspath(given):
        raise InvalidInputError("the path is empty")
    if path == STANDARD_INPUT or (path.exists() and not path.is_dir()):
        return [path]
    if path.is_dir():
        found, nothing = _in_folder(path), "the folder holds no table"
    elif re.search(r"[*?[]", str(path)):
        matches = [Path(match) for match in glob.glob(str(path), recursive=True)]
        # A wildcard does not reach hidden names unless it spells out their start.
        hidden = tuple(start for start in _HIDDEN if not path.name.startswith(start))
        shown = (match for match in matches if not match.name.startswith(hidden))
        found = [file for m in shown for file in (_in_folder(m) if m.is_dir() else [m])]
        nothing = "no file matches"
    else:
        found, nothing = [], "no such file"
    if not found:
        raise InvalidInputError(f"{given}: {nothing}")
    return sorted(set(found), key=lambda file: natural_order(str(file)))


def _in_folder(folder: Path) -> list[Path]:
    files = list(_walk(folder))
    tables = [file for file in files if _TABLE.search(file.name)]
    return tables or [file for file in files if _PERHAPS_TABLE.search(file.name)]


def _walk(folder: Path) -> Iterator[Path]:
    if (folder / "_delta_log").is_dir():
        raise InvalidInputError(
            f"{folder} is a Delta table, whose files include deleted rows; "
            "evaluate polars.scan_delta(...) instead"
        )
    for path in folder.iterdir():
        if not path.name.startswith(_HIDDEN) or (path.is_dir() and "=" in path.name):
            yield from _walk(path) if path.is_dir() else [path]


def are_numbered(paths: Sequence[Path]) -> bool:
    """Whether the names differ only in their numbers, and so say which file comes first."""
    return len({re.sub(r"[0-9]+", "0", str(path)) for path in paths}) == 1


def with_partitions(paths: Sequence[Path]) -> list[File]:
    """Each Hive column takes one type, which suits its value in every path."""
    folders = [(part.partition("=") for part in path.parent.parts if "=" in part) for path in paths]
    found = [{folded(unquote(key)): unquote(value) for key, _, value in parts} for parts in folders]
    values = {
        key: _typed(
            [None if p.get(key) == "__HIVE_DEFAULT_PARTITION__" else p.get(key) for p in found]
        )
        for key in set().union(*found)
    }
    return [
        File(path, {key: pl.lit(values[key][i], values[key].dtype) for key in found[i]})
        for i, path in enumerate(paths)
    ]


def _typed(values: list[str | None]) -> pl.Series:
    text = pl.Series(values, dtype=pl.String)
    for typed in (text.cast(pl.Int64, strict=False), text.str.to_date("%F", strict=False)):
        if typed.cast(pl.String).equals(text):
            return typed
    return text
