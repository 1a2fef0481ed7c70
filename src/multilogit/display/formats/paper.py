"""Fit a table across a printed page: wrap its labels and, if that is not enough, continue it in parts."""

import re
from dataclasses import replace
from typing import NamedTuple

from multilogit.display.formats.grid import Grid, Line, Slot
from multilogit.display.labels import width
from multilogit.display.table import Row, Table

# Lengths are in ems.
GAP = 1.0  # between columns
INDENT = 1.0
_LABEL, _HEADING = 11.0, 5.5  # the widths past which text may wrap, in the stub and elsewhere


class Part(NamedTuple):
    """Some of a table's columns, after its stub."""

    grid: Grid
    widths: list[float]  # each includes a gap

    def room(self, slot: Slot) -> float:
        return sum(self.widths[slot.column : slot.end]) - GAP


def ems(text: str) -> float:
    """The text's width in a roman face, erring on the wide side."""
    return sum(map(_em, text))


def unbreakable(text: str) -> float:
    """The width of the longest piece between spaces and hyphens."""
    return max(map(ems, re.split(r" |(?<=[^\W\d]-)(?=[^\W\d])", text)))


def needs(grid: Grid, slot: Slot) -> float:
    """The width of a cell on one line."""
    text = slot.head + grid.tails[slot.column] if slot.hangs else slot.text
    return ems(text) * (1.15 if slot.cell.bold else 1) + INDENT * slot.cell.indent


def least(table: Table) -> float:
    """The table's width with its labels wrapped."""
    return sum(_widths(Grid(table), wrap=True))


def parts(table: Table, across: float) -> list[Part]:
    """Parts no wider than `across`, cut between groups of columns where that is possible."""
    grid = Grid(table)
    widths, start, pieces = _widths(grid, wrap=True), grid.stub, []
    room = across - sum(widths[: grid.stub])
    seams = {slot.end for line in grid.header[:1] for slot in line.slots}
    while sum(widths[start:]) > room + 1e-9 and start < grid.columns - 1:
        stops = [stop for stop in range(start + 1, grid.columns) if sum(widths[start:stop]) <= room]
        stop = max(seams.intersection(stops) or stops, default=start + 1)
        pieces.append(_columns(table, grid, range(start, stop)))
        start = stop
    pieces.append(_columns(table, grid, range(start, grid.columns)))
    return [_spread(Grid(piece), across) for piece in pieces]


def _em(char: str) -> float:
    if char in " .,:;'!|()[]ijlft":
        return 0.34
    return 0.8 if char.isupper() or char in "mw%&@#+-<>=" else 0.52 * width(char)


def _widths(grid: Grid, *, wrap: bool) -> list[float]:
    def tenths(slot: Slot) -> int:
        size = needs(grid, slot)
        if wrap and not slot.numeric:
            word = unbreakable(slot.text) * 1.15
            size = min(size, _LABEL if slot.column < grid.stub else max(_HEADING, size / 4, min(word, _LABEL)))
        return int(10 * (size + GAP)) + 1

    return [size / 10 for size in grid.widths(tenths)]


def _spread(grid: Grid, across: float) -> Part:
    """Give spare room back to the columns whose text would wrap."""
    narrow, wide = _widths(grid, wrap=True), _widths(grid, wrap=False)
    if sum(wide) <= across:
        return Part(grid, wide)
    wants = [max(most - size, 0) for size, most in zip(narrow, wide)]
    share = max(across - sum(narrow), 0) / (sum(wants) or 1)
    return Part(grid, [size + share * want for size, want in zip(narrow, wants)])


def _columns(table: Table, grid: Grid, columns: range) -> Table:
    kept = {*range(grid.stub), *columns}

    def row(line: Line) -> Row:
        spans = ((slot, len(kept.intersection(range(slot.column, slot.end)))) for slot in line.slots)
        return Row([replace(slot.cell, span=span) for slot, span in spans if span], line.rule)

    return replace(table, header=list(map(row, grid.header)), body=list(map(row, grid.body)))
