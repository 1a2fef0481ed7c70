"""A table laid out for the renderers: every row full, every cell placed and aligned, all text visible."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from multilogit.display.labels import visible
from multilogit.display.table import Cell, Row, Table

DIGITS = r"(?:\d[\d,]*\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_NUMBER = re.compile(rf"[(\[]?[<>]?[-+]?(?:{DIGITS}|inf)%?(?:(?:, | to )[-+]?(?:{DIGITS}|inf)%?)?([)\]]?[*+†]*)")


class Slot(NamedTuple):
    """A cell in its place."""

    text: str
    column: int
    span: int
    align: str
    numeric: bool  # a number or an interval in the body, perhaps with brackets and stars
    tail: str  # the bracket and stars that end a number; they hang to the right, so that digits line up
    groups: bool  # it names columns that a lower header row divides, so it gets a rule beneath
    cell: Cell

    @property
    def end(self) -> int:
        return self.column + self.span

    @property
    def head(self) -> str:
        return self.text.removesuffix(self.tail)

    @property
    def hangs(self) -> bool:
        """Whether the cell leaves room on its right for the longest tail in its column."""
        return (self.numeric or self.cell.value is not None) and self.span == 1 and self.align == "right"


class Line(NamedTuple):
    """A row whose slots cover every column."""

    slots: list[Slot]
    rule: bool


class Grid:
    """The parts of a `Table`, ready to be escaped and written."""

    def __init__(self, table: Table) -> None:
        self.columns = max((sum(cell.span for cell in row.cells) for row in (*table.header, *table.body)), default=0)
        self.stub = min(table.stub, self.columns)
        self.header = [
            self._line(row, below) for below, row in zip(range(len(table.header), 0, -1), table.header) if self.columns
        ]
        self.body = [self._line(row, 0) for row in table.body if self.columns]
        self.lines = self.header + self.body
        self.title = visible(table.title)
        self.facts = [(visible(name), visible(value)) for name, value in table.facts]
        self.notes = [visible(note) for note in table.notes]
        self.tails = [""] * self.columns  # the longest in each column
        for slot in self.slots():
            if slot.hangs:
                self.tails[slot.column] = max(self.tails[slot.column], slot.tail, key=len)

    @property
    def facts_line(self) -> str:
        """The facts as a note, which is where a journal puts them."""
        return "; ".join(f"{name} = {value}" for name, value in self.facts)

    def slots(self) -> Iterator[Slot]:
        return (slot for line in self.lines for slot in line.slots)

    def widths(self, measure: Callable[[Slot], int], gap: int = 0) -> list[int]:
        """The least column widths that hold every cell. A spanning cell also has the gaps that it covers."""
        widths = [0] * self.columns
        for slot in sorted(self.slots(), key=lambda slot: slot.span):
            lack = measure(slot) - sum(widths[slot.column : slot.end]) - gap * (slot.span - 1)
            for place in range(slot.span if lack > 0 else 0):
                widths[slot.column + place] += (lack + place) // slot.span
        return widths

    def _line(self, row: Row, level: int) -> Line:
        """`level` counts up from the body, which is 0."""
        slots, column, body = [], 0, level == 0
        blanks = [Cell()] * (self.columns - sum(cell.span for cell in row.cells))
        for cell in (*row.cells, *blanks):
            text, in_stub = visible(cell.text), column < self.stub
            align = cell.align or ("left" if in_stub else "center" if cell.span > 1 and not body else "right")
            number = _NUMBER.fullmatch(text) if body and (cell.value is not None or not in_stub) else None
            tail, groups = number[1] if number else "", level > 1 and cell.span > 1 and bool(text)
            slots.append(Slot(text, column, cell.span, align, bool(number), tail, groups, cell))
            column += cell.span
        return Line(slots, row.rule)
