"""An Excel sheet in which numbers are numbers, shown as they are in print."""

import io
import math
import re

from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from multilogit.display.formats.grid import DIGITS, Grid, Line, Slot
from multilogit.display.labels import width
from multilogit.display.table import Table

WIDEST = 60  # characters; a longer label wraps
_PARTS = re.compile(rf"([(\[]?[-+]?)({DIGITS})(%?)(\D*)")
_THIN, _HEAVY = Side("thin"), Side("medium")


def file(table: Table) -> bytes:
    grid, book = Grid(table), Workbook()
    sheet = book.active
    sheet.title = "Table"
    widths = grid.widths(lambda slot: min(width(slot.text) + 2 * slot.cell.indent + 4, WIDEST))
    above = [grid.title] * bool(grid.title) + [f"{name} = {value}" for name, value in grid.facts]
    for row, text in enumerate(above, 1):
        _paragraph(sheet, row, text, widths).font = Font(name="Calibri", size=11, bold=row == 1 and bool(grid.title))
    for place, line in enumerate(grid.lines):
        top = _HEAVY if place == 0 else _THIN if line.rule or place == len(grid.header) else None
        _line(sheet, len(above) + place + 1, grid, line, top)
    for row, note in enumerate(grid.notes, len(above) + len(grid.lines) + 1):
        _paragraph(sheet, row, note, widths)
    for column, room in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(column)].width = room
    sheet.sheet_view.showGridLines = False
    sheet.sheet_properties.pageSetUpPr.fitToPage, sheet.page_setup.fitToHeight = True, 0
    sheet.page_setup.orientation = "landscape" if sum(widths) > 110 else "portrait"
    if grid.header:
        sheet.print_title_rows = f"{len(above) + 1}:{len(above) + len(grid.header)}"
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def _line(sheet: Worksheet, row: int, grid: Grid, line: Line, top: Side | None) -> None:
    for slot in line.slots:
        cell, value = sheet.cell(row, slot.column + 1), slot.cell.value
        if value is not None and math.isfinite(value):
            cell.value, cell.number_format = float(value), _format(slot, value, grid.tails[slot.column])
        elif slot.text:
            _text(cell, slot.text)
        cell.font = Font(name="Calibri", size=11, bold=slot.cell.bold)
        cell.alignment = Alignment(slot.align, "top", indent=slot.cell.indent, wrap_text=width(slot.text) > WIDEST - 4)
        bottom = _HEAVY if line is grid.lines[-1] else _THIN if slot.groups else None
        cell.border = Border(top=top, bottom=bottom)
        if slot.span > 1:
            sheet.merge_cells(start_row=row, end_row=row, start_column=slot.column + 1, end_column=slot.end)


def _paragraph(sheet: Worksheet, row: int, text: str, widths: list[int]) -> Cell:
    """Text across the whole table. Excel does not fit a row's height to a merged cell."""
    _text(cell := sheet.cell(row, 1), text)
    if widths and width(text) > sum(widths):
        sheet.merge_cells(start_row=row, end_row=row, start_column=1, end_column=len(widths))
        cell.alignment = Alignment(vertical="top", wrap_text=True)
        sheet.row_dimensions[row].height = 15 * math.ceil(1.1 * width(text) / sum(widths))
    return cell


def _text(cell: Cell, text: str) -> None:
    cell.value = text
    cell.data_type, cell.quotePrefix = "s", True  # never a formula, even after the cell is edited


def _format(slot: Slot, value: float, longest_tail: str) -> str:
    """The number format that shows `value` as the cell's text."""
    if parts := _PARTS.fullmatch(slot.text):
        before, digits, percent, after = parts.groups()
        mantissa, _, exponent = digits.partition("e")
        whole, point, decimals = mantissa.partition(".")
        pattern = ("#,##0" if "," in whole else "0" if whole else "#") + point + "0" * len(decimals)
        pattern += "E+00" if exponent else ""
        shown, unit = float(digits.replace(",", "")), float(f"1e{int(exponent or 0) - len(decimals)}")
        hang = "".join("_" + char for char in longest_tail[len(slot.tail) :]) if slot.hangs else ""
        for scale, sign in ((100, "%"), (1, _literal("%"))) if percent else ((1, ""),):
            if abs(abs(value) * scale - shown) <= unit:
                number = pattern + sign + _literal(after) + hang
                # One section supplies its own minus sign, outside any bracket; a second one does not.
                plain = before == ("-" if value < 0 else "")
                return number if plain else ";".join([_literal(before) + number] * 2)
    return ";".join([_literal(slot.text)] * 2) if slot.text else "General"  # such as <0.001


def _literal(text: str) -> str:
    return '"' + text.replace('"', '"\\""') + '"' if text else ""
