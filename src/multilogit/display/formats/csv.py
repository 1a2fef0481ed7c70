"""CSV. The header comes first, for programs; the title, facts and notes follow the table."""

import csv
import io
import re

from multilogit.display.formats.grid import DIGITS, Grid
from multilogit.display.table import Table

# A spreadsheet runs text that starts like a formula, and reads a standard error of (0.25) as -0.25.
_MISREAD = re.compile(rf"\s*[=+@＝＋＠－]|\s*-(?!{DIGITS}(%|\**)$|$)|\({DIGITS}\)$")


def render(table: Table) -> str:
    grid = Grid(table)
    rows = [[text for slot in line.slots for text in [slot.text] + [""] * (slot.span - 1)] for line in grid.lines]
    rows += [[grid.title]] if grid.title else []
    rows += [*map(list, grid.facts), *([note] for note in grid.notes)]
    columns = max(map(len, rows), default=0)
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    for row in rows:
        writer.writerow(["'" + text if _MISREAD.match(text) else text for text in row] + [""] * (columns - len(row)))
    return stream.getvalue()


def file(table: Table) -> bytes:
    return render(table).encode("utf-8-sig")  # without the mark, Excel assumes a legacy encoding
