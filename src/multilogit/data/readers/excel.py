"""Spreadsheets, through calamine. All but columns of plain numbers become text, so that its rules hold here too."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from multilogit.data.readers.contents import Contents, Options
from multilogit.data.readers.grid import BLANK, TOTAL, Grid, Irregular, Row, Typed, filled
from multilogit.data.readers.kinds import Context
from multilogit.data.readers.numerals import evident_mark
from multilogit.data.readers.stored import EXACT, is_whole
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

    def values(rows: int | None = None) -> list[list[Any]]:
        return _fill_down(sheet.to_python(skip_empty_area=False, nrows=rows), merged)

    def written(rows: list[list[Any]]) -> Iterator[Row]:
        return filled((line, [_written(value, mark) for value in row]) for line, row in enumerate(rows, 1))

    def typed(columns: list[str]) -> Iterator[pa.Table]:
        body = [row for row in values()[grid.header_line :] if not _is_empty(row)]
        if not body or any(TOTAL.fullmatch(str(value)) for value in body[-1]):
            raise Irregular
        positions = dict(grid.columns())
        yield pa.table({name: _column([row[positions[name]] for row in body], name, context) for name in columns})

    head = values(_HEAD_ROWS)
    # Only numbers typed as text depend on a decimal mark.
    mark = options.decimal or evident_mark([cell for row in head for cell in row if isinstance(cell, str)])
    grid = Grid(f"sheet '{sheet.name}' in {path.name}", "row", lambda: written(values()), written(head))
    context = Context(options, grid.where, mark)
    return Contents([name for name, _ in grid.columns()], Typed([typed, grid.tables], context))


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


def _fill_down(values: list[list[Any]], merged: list[Any]) -> list[list[Any]]:
    """A cell that is merged over several rows holds for each of them, but is stored in the first alone."""
    for (top, left), (bottom, right) in merged:
        for row in values[top + 1 : bottom + 1] if left == right else ():
            if left < len(row):
                row[left] = values[top][left]
    return values


def _is_empty(row: list[Any]) -> bool:
    return isinstance(row[0], str) and all(isinstance(value, str) and not value.strip(BLANK) for value in row)


def _column(values: list[Any], name: str, context: Context) -> pa.Array:
    """Numbers, if there is nothing else but gaps; otherwise cells of text."""
    types, gaps = set(map(type, values)), set(context.markers.words)
    numeric = types - {str} and types <= {float, int, str} and context.may_parse(name) and not context.options.missing
    if numeric and str in types:
        numeric = all(value in gaps for value in values if isinstance(value, str))
    if numeric:
        numbers = np.array([np.nan if value in gaps else value for value in values] if str in types else values, float)
        return pa.array(numbers.astype(np.int64) if is_whole(numbers) else numbers, from_pandas=True)
    return pa.array(
        values if types == {str} else [_written(value, context.mark) for value in values], pa.large_string()
    )


def _written(value: Any, mark: str | None) -> str:
    mark = mark or "."
    if isinstance(value, float):
        if value.is_integer() and abs(value) < EXACT:
            return str(int(value))
        text = repr(value).replace(".", mark)
        # A fourth decimal shows that the mark is no thousands separator.
        return f"{text}0" if text[-4:-3] == mark and "e" not in text else text
    return value.isoformat() if isinstance(value, date) else str(value)
