"""Columns of cells: what shapes their values have, and their conversion once a type is chosen.

Patterns run on a block's distinct values only, so a factor of any length costs little.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from multilogit.data.readers.arrow import is_long
from multilogit.data.readers.dates import DATE, to_dates
from multilogit.data.readers.numerals import NUMBER, to_numbers

QUOTED_NA = "\ue000NA"
"""Stands for "NA" in quotes, which R writes for the text, as against a bare NA."""

SHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!")
_USUAL = ("NA", QUOTED_NA, "N/A", "n/a", "na", "NaN", "nan", "NULL", "null", ".", *SHEET_ERRORS)
_STATA = tuple(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")
_BLANK = " \t\r\n\0\u00a0\u202f\u3000\u200b\ufeff"
_NOT_PLAINLY_A_WORD = "(?i)^(?:[^a-z]|inf|nan|true|false|[a-z]+ [0-9])"
TOO_LONG = "[0-9]{20}|9[0-9]{18}"  # Digits that may not fit an int64.
KEPT = 201  # Distinct values kept of each shape.

NUMBERS = ("whole", "number", ".", ",", ". or ,")
"""Shapes of numbers: digits alone, others that need no decimal mark, and by the mark that they need."""


@dataclass(frozen=True)
class Markers:
    """What means "missing": the user's list, or the usual markers. `mark` is the file's decimal mark, if known."""

    given: tuple[str, ...] | None
    mark: str | None

    @cached_property
    def words(self) -> tuple[str, ...]:
        return ("", *(_USUAL + _STATA if self.given is None else self.given))

    @cached_property
    def numbers(self) -> list[str]:
        """The whole numbers among the markers, which also match with zeros after the decimal mark."""
        return [found[1] for word in self.words if (found := re.fullmatch(r"(-?[0-9]+)(?:\.0*)?", word))]

    def find(self, cells: pa.Array) -> pa.Array:
        found = pc.is_in(cells, pa.array(self.words, cells.type))
        if not self.numbers:
            return found
        pattern = f"^(?:{'|'.join(self.numbers)})(?:[{self.mark or '.'}]0*)?$"
        return pc.or_(found, pc.match_substring_regex(cells, pattern))


@dataclass
class Group:
    """The cells of one shape: how many, and the first few distinct values with the row where each first occurs."""

    rows: int = 0
    first: dict[str, int] = field(default_factory=dict)


@dataclass
class Tally:
    """What a column has shown so far. `parsed` is its type if Arrow has parsed it as numbers already."""

    markers: Markers
    groups: dict[str, Group] = field(default_factory=dict)
    parsed: pa.DataType | None = None
    rows: int = 0
    gaps: bool = False
    long: bool = False

    def add(self, column: pa.ChunkedArray) -> None:
        if not _is_parsed(column):
            self._add_cells(*_distinct(column))
        else:
            self.parsed = column.type
            self.gaps |= column.null_count > 0
            self.long = self.long or (pa.types.is_integer(column.type) and is_long(column))
        self.rows += len(column)

    def _add_cells(self, cells: pa.Array, indices: pa.Array) -> None:
        positions = indices.to_numpy()
        counts = np.bincount(positions, minlength=len(cells))
        highest = np.maximum.accumulate(positions)  # Distinct values are numbered as they appear.
        for shape, members in _shapes(cells, self.markers).items():
            group = self.groups.setdefault(shape, Group())
            group.rows += int(counts[members].sum())
            few = members[:KEPT]
            for cell, row in zip(cells.take(few).to_pylist(), np.searchsorted(highest, few).tolist()):
                if len(group.first) < KEPT:
                    group.first.setdefault(cell, self.rows + row)
        self.gaps = "missing" in self.groups
        self.long = "long" in self.groups

    def count(self, *shapes: str) -> int:
        """The number of cells of these shapes."""
        return sum(self.groups[shape].rows for shape in shapes if shape in self.groups)

    def examples(self, *shapes: str) -> dict[str, int]:
        """The values kept of these shapes, with their first rows, in the order of the file."""
        pairs = [pair for shape in shapes if shape in self.groups for pair in self.groups[shape].first.items()]
        return dict(sorted(pairs, key=lambda pair: pair[1]))


def _is_parsed(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def encoded(table: pa.Table) -> pa.Table:
    """The table with its distinct cells found, so that a tally and a conversion need not both look for them."""
    columns = [column if _is_parsed(column) else column.dictionary_encode() for column in table.columns]
    return pa.table(columns, names=table.column_names)


def _distinct(column: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """The distinct cells, trimmed and with accents composed, and which of them each row holds."""
    coded = column.dictionary_encode().combine_chunks()
    cells = pc.utf8_trim(coded.dictionary, _BLANK)
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()], cells.type)
    return cells, coded.indices


def _shapes(cells: pa.Array, markers: Markers) -> dict[str, np.ndarray]:
    """The positions of the cells of each shape. "long" and "percent" overlap the shapes of numbers."""
    shapes = {"missing": np.flatnonzero(markers.find(cells))}
    left = np.delete(np.arange(len(cells)), shapes["missing"])

    def matching(pattern: str, among: np.ndarray) -> np.ndarray:
        found = pc.match_substring_regex(cells.take(among), pattern) if len(among) else []
        return np.asarray(found, dtype=bool)

    # Arrow compiles a pattern at every call, so most text is spared the long ones.
    doubtful = matching(_NOT_PLAINLY_A_WORD, left)
    words, left = left[~doubtful], left[doubtful]
    point, comma = matching(NUMBER["."], left), matching(NUMBER[","], left)
    shapes["."], shapes[","] = left[point & ~comma], left[comma & ~point]
    both, numbers, left = left[point & comma], left[point | comma], left[~point & ~comma]
    marked, lettered = matching("[.,]", both), matching("[a-zA-Z%]", both)
    shapes |= {". or ,": both[marked], "number": both[lettered & ~marked], "whole": both[~lettered & ~marked]}
    shapes["percent"] = numbers[matching("%", numbers)]
    shapes["long"] = numbers[matching("^-?[0-9]{16,}$", numbers)]
    shapes["too long"] = shapes["long"][matching(TOO_LONG, shapes["long"])]
    for shape, pattern in {"boolean": "(?i)^(?:true|false)$", **DATE}.items():
        found = matching(pattern, left)
        shapes[shape], left = left[found], left[~found]
    shapes["word"] = np.sort(np.concatenate([words, left]))
    return {shape: members for shape, members in shapes.items() if len(members)}


@dataclass(frozen=True)
class Kind:
    """How to convert a column. `style` is the decimal mark or the order of a date; `dtype` is as for `to_values`."""

    type: pa.DataType
    markers: Markers
    style: str = "."
    dtype: str | None = None

    def convert(self, column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        if _is_parsed(column):
            return column
        cells, indices = _distinct(column)
        return self._parse(pc.if_else(self.markers.find(cells), None, cells)).take(indices)

    def impossible(self, column: pa.ChunkedArray, converted: pa.Array) -> int:
        """The first row that looks like a date and is none, or -1."""
        if not pa.types.is_timestamp(self.type) or not converted.null_count:
            return -1
        cells, indices = _distinct(column)
        return int(pc.index(pc.and_not(converted.is_null(), self.markers.find(cells).take(indices)), True).as_py())

    def _parse(self, cells: pa.Array) -> pa.Array:
        if pa.types.is_large_string(self.type):
            return pc.replace_substring(cells, QUOTED_NA, "NA")
        if pa.types.is_boolean(self.type):
            return pc.equal(pc.ascii_lower(cells), "true")
        if pa.types.is_timestamp(self.type):
            return to_dates(cells, self.style)
        return to_numbers(cells, self.style, self.type)
