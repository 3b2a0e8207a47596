"""Cells of text as the numbers, labels, keys and positions that an accumulator takes."""

import re

import polars as pl

from streamfit.errors import InvalidInputError
from streamfit.sources.batch import SKIP_REMEDY, Batch, quoted
from streamfit.sources.columns import Columns, folded
from streamfit.sources.numbers import NumberReader, is_missing
from streamfit.sources.options import ReadOptions
from streamfit.sources.positions import PositionReader

# 007 and 1e3 are names, and so is a whole number too long for 64 bits.
_NUMERIC_LABEL = r"(?i)^(true|false|-?(0|[1-9]\d{0,17})([.,]\d+(e-\d+)?)?|\de-\d+)$"
_PRINTED_LIST = re.compile(r"\[\s*-?\d[\d.e+-]*[,\s][\d.e+,\s-]+\]")
_NO_TEXT_LABEL = r"^(|NA|N/A|n/a|NaN|nan|NULL|null|<NA>|\\N|#N/A|#[A-Z/0]+[!?])$"


class LateTextLabelError(InvalidInputError):
    """A text label, after earlier batches were counted with their labels as numbers."""


class Cells:
    """Gives each column one type for the whole input.

    Keys from text stay text. Labels from text are numbers until one of them is not.
    """

    def __init__(self, options: ReadOptions, skip_invalid: bool, text_keys: bool) -> None:
        self._options, self._skip_invalid, self._text_keys = options, skip_invalid, text_keys
        self._origin: str | None = None
        self._numeric_labels_counted = False
        self._labels_are_text = False
        self._spellings: dict[str, str] = {}
        # A text label among numbers, as a message names it. It may be a slip, not a class.
        self.odd_label: str | None = None

    def read(self, batch: Batch, columns: Columns) -> dict[str, dict[str, pl.Series]]:
        """The columns of each argument, by name. One that lacks an optional column is left out."""
        if batch.origin != self._origin:
            self._origin = batch.origin
            self._numbers = NumberReader(self._options.decimal)
            self._positions = PositionReader(self._options.date_format)
            self._times = PositionReader(self._options.date_format, seconds=True)
        if batch.broken and not self._skip_invalid:
            place = min(batch.broken)
            raise batch.error(batch.places.index(place), batch.broken[place] + SKIP_REMEDY)
        _refuse_printed_lists(batch, columns)
        schema = batch.frame.schema
        present = {key: names for key, names in columns.names.items() if schema.keys() >= {*names}}
        values = {(columns.roles[key], n): batch.frame[n] for key in present for n in present[key]}
        for role, read in {
            "number": self._read_numbers,
            "label": self._read_labels,
            "position": self._read_positions,
            "time": self._read_times,
        }.items():
            if texts := [n for (r, n) in values if r == role and schema[n] == pl.String]:
                values |= {(role, name): column for name, column in read(batch, texts).items()}
        for role, name in values:
            if role == "key" and self._text_keys:
                keys = values[role, name].cast(pl.String)
                values[role, name] = keys if batch.typed else _tidy(keys)
        return {key: {n: values[columns.roles[key], n] for n in present[key]} for key in present}

    def _read_numbers(self, batch: Batch, names: list[str]) -> dict[str, pl.Series]:
        numbers = self._numbers.read(batch, names)
        for name in () if self._skip_invalid else names:
            rows = numbers[name].is_null().arg_true()
            for row in rows.filter(~is_missing(batch.frame[name][rows])).head(1):
                units = "; pass skip_rows=1 if it is a row of units" if row == 0 else ""
                reason = f"{quoted(batch.frame[name][row])} is not a number"
                raise batch.error(row, reason + SKIP_REMEDY + units, name)
        return numbers

    def _read_positions(self, batch: Batch, names: list[str]) -> dict[str, pl.Series]:
        return {name: self._positions.read(batch, name) for name in names}

    def _read_times(self, batch: Batch, names: list[str]) -> dict[str, pl.Series]:
        return {name: self._times.read(batch, name) for name in names}

    def _read_labels(self, batch: Batch, names: list[str]) -> dict[str, pl.Series]:
        if batch.typed:
            return {}
        if self._options.text_labels:
            return {name: _tidy(batch.frame[name]) for name in names}
        if not self._labels_are_text:
            numbers = {name: self._numeric_labels(batch, name) for name in names}
            if not self._labels_are_text:
                self._numeric_labels_counted = True
                return numbers
            if self._numeric_labels_counted:
                self._numeric_labels_counted = False
                raise LateTextLabelError(
                    f"{self.odd_label}, but the labels before it were read as numbers; "
                    "pass text_labels=True to read them all as text"
                )
        return {name: self._text_labels(batch, name) for name in names}

    def _numeric_labels(self, batch: Batch, name: str) -> pl.Series:
        """The labels as numbers, unless this finds that they are text."""
        cells = batch.frame[name]
        whole = cells.cast(pl.Int64, strict=False)
        # Single digits are by far the most usual labels, and need no closer look.
        if whole.null_count() == cells.null_count() and cells.str.len_bytes().max() == 1:
            return whole
        distinct = cells.unique(maintain_order=True)
        distinct = distinct.filter(~is_missing(distinct))
        spelled = distinct.str.strip_chars().str.to_lowercase()
        numeric = spelled.str.contains(_NUMERIC_LABEL)
        for cell in distinct.filter(~numeric).head(1):
            self._labels_are_text = True
            if numeric.any() or self._numeric_labels_counted:
                where = batch.where(cells.index_of(cell) or 0, name)
                self.odd_label = f"{where}: {quoted(cell)} is text"
        spelled = spelled.replace(["true", "false"], ["1", "0"]).str.replace(r"[.,]0{1,2}$", "")
        numbers = spelled.cast(pl.Int64, strict=False)
        if numbers.has_nulls():
            numbers = spelled.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        return cells.replace_strict(distinct, numbers, default=None, return_dtype=numbers.dtype)

    def _text_labels(self, batch: Batch, name: str) -> pl.Series:
        cells = batch.frame[name]
        distinct = cells.drop_nulls().unique(maintain_order=True)
        # pandas writes a column of whole numbers as 1.0 if it has a gap.
        labels = _tidy(distinct).str.replace(r"^(-?\d+)\.0$", "$1")
        labels = labels.set(labels.str.contains(_NO_TEXT_LABEL).fill_null(True), None)
        for index, label in enumerate(labels):
            other = label and self._spellings.setdefault(folded(label).rstrip("."), label)
            if other != label:
                raise batch.error(
                    cells.index_of(distinct[index]) or 0,
                    f"the labels {quoted(label)} and {quoted(other)} may be one, spelled in two "
                    "ways; correct one, or pass text_labels=True if they are two classes",
                    name,
                )
        return cells.replace_strict(distinct, labels, default=None, return_dtype=pl.String)


def _refuse_printed_lists(batch: Batch, columns: Columns) -> None:
    """Scores printed as "[0.3, 0.7]" would pass for labels, all of them wrong."""
    for name in (n for key in columns.models or ["y_pred"] for n in columns.names.get(key, ())):
        cell = batch.frame[name].head(1).item() if batch.frame[name].dtype == pl.String else None
        if cell and _PRINTED_LIST.fullmatch(cell):
            true = batch.frame[columns.names["y_true"][0]]
            # Labels may be named after ranges, such as "[0, 10]" and "(10, 20]".
            if true.dtype != pl.String or not true.str.contains(r"^[\[(]").any():
                raise batch.error(
                    0,
                    f"{quoted(cell)} is a list turned into text; give a column of lists, or one "
                    'column for each class (in Dask, turn "dataframe.convert-string" off)',
                    name,
                )


def _tidy(cells: pl.Series) -> pl.Series:
    """Text without the differences that nobody can see. An empty cell is null."""
    if not cells.str.contains(r"[^ -~]|^ | $|^$").any():
        return cells
    return cells.str.strip_chars().str.normalize("NFC").replace("", None)
