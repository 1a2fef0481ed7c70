"""Spreadsheets, through calamine. Cells are written out as text, so that the rules for text files hold here too."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from multilogit.data.readers.contents import Contents, Options
from multilogit.data.readers.grid import Grid, Row, Typed, filled
from multilogit.data.readers.kinds import Context
from multilogit.data.readers.numerals import evident_mark
from multilogit.data.readers.stored import EXACT
from multilogit.errors import DataError, unknown

_HEAD_ROWS = 1000


def contents(path: Path, options: Options) -> Contents:
    # From a stream the format is told by the content, whatever the extension's case.
    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        names = _sheet_names(book, options.sheet, path.name)
        merges = path.suffix.lower() != ".ods"  # calamine knows no merged cells there.
        load = partial(book.get_sheet_by_name, load_merged_cells=merges)
        tables = (sheet for sheet in map(load, names) if sheet.height > 1 and sheet.width > 1)
        sheet = next(tables, None) or load(names[0])
    merged = sheet.merged_cell_ranges if merges else []
    head = sheet.to_python(skip_empty_area=False, nrows=_HEAD_ROWS)
    # Only numbers typed as text depend on a decimal mark.
    mark = options.decimal or evident_mark(cell for row in head for cell in row if isinstance(cell, str))

    def rows(values: list[list[Any]] | None = None) -> Iterator[Row]:
        values = sheet.to_python(skip_empty_area=False) if values is None else values
        _fill_down(values, merged)
        return filled((line, [_written(value, mark or ".") for value in row]) for line, row in enumerate(values, 1))

    grid = Grid(f"sheet '{sheet.name}' in {path.name}", "row", rows, list(rows(head)))
    return Contents([name for name, _ in grid.columns()], Typed([grid.tables], Context(options, grid.where, mark)))


def _sheet_names(book: Any, chosen: str | int | None, file: str) -> list[str]:
    """The sheet asked for, or else the visible ones."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if chosen is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if str(chosen) in names:
        return [str(chosen)]
    if str(chosen).isdecimal() and 1 <= int(chosen) <= len(names):
        return [names[int(chosen) - 1]]
    raise DataError(unknown("sheet", chosen, names, f"in {file}"))


def _fill_down(values: list[list[Any]], merged: list[Any]) -> None:
    """A cell that is merged over several rows holds for each of them, but is stored in the first alone."""
    for (top, left), (bottom, right) in merged:
        for row in values[top + 1 : bottom + 1] if left == right else ():
            if left < len(row):
                row[left] = values[top][left]


def _written(value: Any, mark: str) -> str:
    if isinstance(value, float):
        if value.is_integer() and abs(value) < EXACT:
            return str(int(value))
        text = repr(value).replace(".", mark)
        # A fourth decimal shows that the mark is no thousands separator.
        return f"{text}0" if text[-4:-3] == mark and "e" not in text else text
    return value.isoformat() if isinstance(value, date) else str(value)
