"""CSV and its relatives. The header is the first line that holds the wanted names."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, product

import polars as pl

from streamfit.errors import InvalidInputError
from streamfit.sources.batch import Batch
from streamfit.sources.chunks import (
    LONGEST_LINE,
    LineError,
    decoded,
    parse_in_order,
    require_utf8,
    wrong_encoding,
)
from streamfit.sources.columns import HEADER_SEARCH_ROWS, Columns
from streamfit.sources.options import ReadOptions

# Tab comes first so that a lone column is not split at its decimal commas.
SEPARATORS = "\t,;| "
HEADER_SEARCH_BYTES = 1 << 20
# Less than this is parsed by row in less time than it takes to load Numba.
SMALL_CHUNK_BYTES = 1 << 17


def read_delimited(
    chunks: Iterator[bytes], origin: str, columns: Columns, options: ReadOptions
) -> Iterator[Batch]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    first = next(chunks, b"\n")
    head = first[: first.find(b"\n", HEADER_SEARCH_BYTES) + 1 or None]
    lines = head.splitlines(keepends=True)[:HEADER_SEARCH_ROWS]
    texts = [line.decode(errors="replace") for line in lines]
    found = columns.likeliest_header(_split(*pair) for pair in product(texts, SEPARATORS))
    number, separator = found // len(SEPARATORS), SEPARATORS[found % len(SEPARATORS)]
    if columns.missing_from(_split(texts[number], separator)):
        if "\0" in texts[0]:
            raise InvalidInputError(
                f"{origin} is not CSV, Parquet, Arrow, JSON Lines or xlsx; "
                'if it is text, name its encoding, such as encoding="utf-16-le"'
            )
        if "\ufffd" in texts[number]:
            raise InvalidInputError(f"{origin}, line {number + 1}: {wrong_encoding(None)}")
        # Any title splits into many words, which are no use as a list of columns.
        splits = [_split(*pair) for pair in product(texts, SEPARATORS.strip(" "))]
        columns.locate(splits[columns.likeliest_header(splits)], origin)
    header = _split(texts[number], separator)
    indices = columns.locate(header, origin)
    below = _split(texts[number + 1], separator) if number + 1 < len(texts) else []
    # Some programs end every row with a separator, but not the header, or the reverse.
    padded = _unpadded(header) == min(len(header), len(below)) >= _unpadded(below) > 0
    # Polars reads "1.234" as a fraction even where it means a thousand and more.
    plain_numbers = options.decimal == "." or (options.decimal is None and separator != ";")
    layout = _Layout(
        origin,
        separator,
        len(below if padded else header),
        indices,
        {name: header[index].strip() for name, index in indices.items()},
        columns.numbers if plain_numbers else set(),
    )
    body = first[sum(map(len, lines[: number + 1])) :]
    return parse_in_order(layout.parse, chain([body], chunks), origin, number + 2)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True))


def _unpadded(cells: list[str]) -> int:
    return max((count for count, cell in enumerate(cells, 1) if cell.strip()), default=0)


@dataclass(frozen=True)
class _Layout:
    origin: str
    separator: str
    width: int
    indices: dict[str, int]
    headings: dict[str, str]
    numbers: set[str]

    def parse(self, chunk: bytes) -> tuple[Batch, int]:
        if len(chunk) < SMALL_CHUNK_BYTES:
            return self._parse_by_row(chunk)
        from streamfit.sources.regular_lines import count_regular_lines

        lines = count_regular_lines(chunk, self.separator, self.width)
        if not lines and b"\r" in chunk:
            return self.parse(chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        # Spaces that line up columns come in runs, which Polars reads as empty fields.
        frame = self._read_regular(chunk) if lines and self.separator != " " else None
        if frame is None or frame.height != lines or self._may_hold_other_rows(frame):
            return self._parse_by_row(chunk)
        last = chunk[chunk.rfind(b"\n", 0, -1) + 1 :].decode(errors="replace")
        return self._batch(frame, range(lines), {}, _split(last, self.separator)), lines

    def _read_regular(self, chunk: bytes) -> pl.DataFrame | None:
        """The wanted columns, with numbers left as text if any is not plainly written."""
        quote = '"' if b'"' in chunk else None
        for numbers in (self.numbers, set()) if self.numbers else (set(),):
            texts = {index for name, index in self.indices.items() if name not in numbers}
            schema = {str(i): pl.String if i in texts else pl.Float64 for i in range(self.width)}
            scan = pl.scan_csv(
                chunk, has_header=False, separator=self.separator, quote_char=quote, schema=schema
            )
            with suppress(pl.exceptions.PolarsError):
                return scan.select(pl.nth(i).alias(n) for n, i in self.indices.items()).collect()
        return None

    def _may_hold_other_rows(self, frame: pl.DataFrame) -> bool:
        """Whether some row is blank, or the header again, as far as the wanted columns show."""
        if any(column.dtype.is_float() and not column.has_nulls() for column in frame):
            return False
        cells = (pl.nth(i).cast(pl.String).str.strip_chars() for i in range(frame.width))
        unlike_data = (c.is_in(["", h]) for c, h in zip(cells, self.headings.values(), strict=True))
        return frame.select(pl.all_horizontal(unlike_data).fill_null(True).any()).item()

    def _parse_by_row(self, chunk: bytes) -> tuple[Batch, int]:
        lines = decoded(chunk)
        rows: list[list[str] | list[None]] = []
        places, broken, last = [], {}, []
        headings = list(self.headings.values())
        for number, cells in self._records(lines):
            if not "".join(cells).strip():
                continue
            if len(cells) != self.width:
                broken[number] = f"expected {self.width} fields, found {len(cells)}"
                rows.append([None] * len(headings))
            elif (row := [cells[index].strip() for index in self.indices.values()]) != headings:
                require_utf8("".join(row), number)
                rows.append(row)
            else:
                continue
            places.append(number)
            last = cells
        frame = pl.DataFrame(rows, dict.fromkeys(self.indices, pl.String), orient="row")
        return self._batch(frame, places, broken, last), len(lines)

    def _records(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        while (number := reader.line_num) < len(lines):
            try:
                yield number, next(reader)
            except csv.Error:
                if reader.line_num > number + 1:
                    raise LineError(number, "a quote opens here and is never closed") from None
                # Text such as `"Yes" he said`, which swallows no other row.
                yield number, _split(lines[number], self.separator)

    def _batch(
        self,
        frame: pl.DataFrame,
        places: range | list[int],
        broken: dict[int, str],
        last: list[str],
    ) -> Batch:
        semicolons = self.separator == ";"
        return Batch(
            frame, self.origin, places, broken=broken, last_cells=last, semicolons=semicolons
        )
