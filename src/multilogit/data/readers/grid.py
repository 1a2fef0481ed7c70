"""A table in a grid of cells, as text files and spreadsheets hold it: where it starts, and its rows as frames."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any

import pandas as pd
import pyarrow as pa

from multilogit.data.readers.arrow import rebatched, to_frame, to_values
from multilogit.data.readers.cells import Kind, Tally, encoded
from multilogit.data.readers.kinds import Column, Context, cell_error
from multilogit.data.readers.numerals import NUMBER
from multilogit.errors import DataError

Row = tuple[int, list[str]]  # The number of a line in the file, and its cells.
Tables = Callable[[list[str]], Iterator[pa.Table]]

TOTAL = re.compile(r"\s*(?:grand )?totals?:?\s*", re.IGNORECASE)
BLANK = " \t\r\n\0\x1a\u00a0"  # All that an empty row may hold.
_BLOCK_CELLS = 500_000
_PREAMBLE = 50  # The header is looked for in this many rows.


class Irregular(Exception):
    """A quick way of parsing does not suit this file."""


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    """Leave out the empty rows."""
    return (row for row in rows if "".join(row[1]).strip(BLANK))


class Grid:
    """The table among `rows()`, which yields the rows that are not empty. `head` yields the first of them."""

    def __init__(self, file: str, unit: str, rows: Callable[[], Iterator[Row]], head: Iterator[Row]) -> None:
        top = list(islice(head, _PREAMBLE))
        if not top:
            raise DataError(f"There is nothing in {file}: it is empty, with no column names and no data.")
        self.file, self.unit, self._rows = file, unit, rows
        self._skipped = _header_position(top) + 1
        self.header_line, header = top[self._skipped - 1]
        self._head = chain(top[self._skipped :], head)
        self.header = [unicodedata.normalize("NFC", cell).strip().lstrip("\ufeff") for cell in header]
        if all(_is_number(cell) for cell in self.header if cell):
            raise DataError(
                f"There is no header in {file}: {unit} {self.header_line} holds only numbers. Add the column names."
            )

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows under the header."""
        return [cells for _, cells in self._head]

    @cached_property
    def sampled(self) -> list[tuple[str, ...]]:
        """For each column, its cells in the first rows."""
        return [column[1:] for column in zip_longest(self.header, *self.sample, fillvalue="")]

    def columns(self) -> list[tuple[str, int]]:
        """Names with positions. A column with no name is called by its position, or left out if it is empty."""
        return [
            (name or f"column{position + 1}", position)
            for position, name in enumerate(self.header)
            if name or any(map(str.strip, self.sampled[position]))
        ]

    def where(self, row: int) -> str:
        line, _ = next(islice(self._rows(), self._skipped + row, None))
        return f"data row {row + 1} ({self.unit} {line} of {self.file})"

    def tables(self, columns: list[str]) -> Iterator[pa.Table]:
        """The cells of these columns, in blocks."""
        positions = dict(self.columns())
        rows, size = self._checked(max(positions.values()) + 1), max(_BLOCK_CELLS // len(self.header), 1)
        while True:
            block = list(islice(rows, size))
            cells = ([row[position] for row in block] for position in map(positions.__getitem__, columns))
            yield pa.table([pa.array(column, pa.large_string()) for column in cells], names=columns)
            if len(block) < size:
                return

    def _checked(self, width: int) -> Iterator[list[str]]:
        totals, line, first, most = 0, 0, "", len(self.header)
        for line, cells in islice(self._rows(), self._skipped, None):
            if len(cells) < width or (len(cells) > most and "".join(cells[most:]).strip()):
                cause = (
                    "The file may be truncated, or the line may be a note, which has to go"
                    if len(cells) < width
                    else "Put quotes around values that contain the separator"
                )
                raise DataError(
                    f"The header of {self.file} has {width} fields, but {self.unit} {line}, which starts with "
                    f"{cells[0][:40]!r}, has {len(cells)}. {cause}."
                )
            first = cells[0] or next(filter(None, cells))
            totals += bool(TOTAL.fullmatch(first))
            yield cells
        if totals == 1 and TOTAL.fullmatch(first):
            raise DataError(
                f"The last row of {self.file} holds totals, not a case ({first!r} in {self.unit} {line}). Delete it."
            )


def _is_number(cell: str) -> bool:
    return any(re.match(pattern, cell.strip()) for pattern in NUMBER.values())


def _has_number(row: Row) -> bool:
    return any(cell in ("NA", ".") or _is_number(cell) for cell in row[1])


def _header_position(rows: Sequence[Row]) -> int:
    """The first row that spans the table. Titles, export details and names of groups of columns leave gaps."""
    # The first column does not count, since a column of row names often has no name.
    spans = [len(list(filter(str.strip, cells[1:]))) for _, cells in rows]
    widest = max(spans)
    position = next((position for position, span in enumerate(spans) if 2 * span > widest), 0)
    if position and spans[position - 1] and _has_number(rows[position]) and not _has_number(rows[position - 1]):
        return position - 1  # A header that names fewer than half of the columns.
    while position + 2 < len(rows) and not _has_number(rows[position + 1]):
        (line, cells), (next_line, _) = rows[position : position + 2]
        remark = cells[0].startswith("# ") or cells[0].rstrip().endswith(":")
        set_apart = spans[position] < spans[position + 1] or next_line > line + 1
        # Names are told from the first case by the numbers that follow them.
        if not (remark or (set_apart and _has_number(rows[position + 2]))):
            break
        position += 1
    return position


@dataclass
class Typed:
    """The frames of a grid. `parsers` are tried in turn, quickest first; the one that suits is remembered."""

    parsers: Sequence[Tables]
    context: Context
    plans: dict[tuple[str, ...], tuple[Tables, dict[str, Kind]]] = field(default_factory=dict)

    def __call__(self, columns: list[str], rows: int | None) -> Iterator[pd.DataFrame]:
        if rows is None:
            _, kinds, kept = self._survey(columns, keep=True)
            yield to_frame(self._values(kept[0], kinds, 0), writable=True)
            return
        if tuple(columns) not in self.plans:
            self.plans[tuple(columns)] = self._survey(columns, keep=False)[:2]
        parser, kinds = self.plans[tuple(columns)]
        for number, table in enumerate(rebatched(parser(columns), rows)):
            yield to_frame(self._values(table, kinds, number * rows), writable=False)

    def _survey(self, columns: list[str], keep: bool) -> tuple[Tables, dict[str, Kind], list[pa.Table]]:
        for parser in self.parsers:
            tallies = {name: Tally(self.context.markers) for name in columns}
            try:
                kept = [encoded(pa.concat_tables(parser(columns)))] if keep else []
                for table in kept or rebatched(parser(columns), max(4 * _BLOCK_CELLS // len(columns), 1)):
                    for name, tally in tallies.items():
                        tally.add(table[name])
            except Irregular:
                continue
            break
        return parser, {name: Column(name, tally, self.context).kind() for name, tally in tallies.items()}, kept

    def _values(self, table: pa.Table, kinds: dict[str, Kind], start: int) -> dict[str, Any]:
        values = {}
        for name, kind in kinds.items():
            converted = kind.convert(table[name])
            if (row := kind.impossible(table[name], converted)) >= 0:
                where = self.context.where(start + row)
                raise cell_error(name, table[name][row].as_py(), where, "which is not a date. Correct it")
            values[name] = to_values(converted, kind.dtype)
        return values
