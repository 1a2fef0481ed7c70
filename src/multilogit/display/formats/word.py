"""A Word document holding a table as journals set it: three rules and no grid."""

import io

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.table import WD_CELL_VERTICAL_ALIGNMENT
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Inches, Pt
from docx.table import _Cell, _Row

from multilogit.display.formats import paper
from multilogit.display.formats.grid import Line, Slot
from multilogit.display.formats.paper import Part
from multilogit.display.table import Table

# Type size and line length in points. The lines fit both A4 and Letter, upright and then on its side.
PAGES = ((11, 450), (10, 450), (9, 450), (10, 648), (9, 648))
SLACK = 1.15  # so that a number stays on one line where a wider font stands in for Times
_HEAVY, _THIN = 8, 4  # eighths of a point
_ALIGN = {"left": WD_ALIGN_PARAGRAPH.LEFT, "center": WD_ALIGN_PARAGRAPH.CENTER, "right": WD_ALIGN_PARAGRAPH.RIGHT}


def file(table: Table) -> bytes:
    least = paper.least(table)
    size, across = next((page for page in PAGES if least * SLACK * page[0] <= page[1]), PAGES[-1])
    document = _document(size, landscape=across > PAGES[0][1])
    parts = paper.parts(table, across / size / SLACK)
    grid = parts[0].grid
    for part in parts:
        if title := grid.title if part is parts[0] else f"{grid.title} (continued)".strip():
            heading = document.add_paragraph()
            heading.add_run(title).bold = True
            style = heading.paragraph_format
            style.keep_with_next, style.space_before, style.space_after = True, Pt(14), Pt(6)
        if grid.columns:
            _table(document, part, size)
    for note in filter(None, [grid.facts_line, *grid.notes]):
        paragraph = document.add_paragraph()
        paragraph.add_run(note).font.size = Pt(size - 1)
        paragraph.paragraph_format.space_before = Pt(3)
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def _document(size: int, *, landscape: bool) -> Document:
    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    page, normal = document.sections[0], document.styles["Normal"]
    page.left_margin = page.right_margin = Inches(1)
    if landscape:
        page.orientation, page.page_width, page.page_height = WD_ORIENT.LANDSCAPE, page.page_height, page.page_width
    normal.font.name, normal.font.size = "Times New Roman", Pt(size)
    style = normal.paragraph_format
    style.space_before, style.space_after, style.line_spacing = Pt(1), Pt(1), 1
    return document


def _table(document: Document, part: Part, size: int) -> None:
    grid = part.grid
    table = document.add_table(0, grid.columns)
    table.autofit = False
    margins = _element("tblCellMar")
    margins.extend(_element(side, w=5 * size, type="dxa") for side in ("left", "right"))
    table._tbl.tblPr.insert_element_before(margins, "w:tblLook")
    for column, ems in zip(table.columns, part.widths):
        column.width = Pt(ems * size * SLACK)
    for place, line in enumerate(grid.lines):
        top = _HEAVY if place == 0 else _THIN if line.rule or place == len(grid.header) else 0
        _row(table.add_row(), part, line, size, top, header=place < len(grid.header))


def _row(row: _Row, part: Part, line: Line, size: int, top: int, *, header: bool) -> None:
    grid, cells = part.grid, row.cells
    row._tr.get_or_add_trPr().extend(map(_element, ["cantSplit", "tblHeader"] if header else ["cantSplit"]))
    closes_header = header and line is grid.header[-1]  # its rule must repeat with it on later pages
    for slot in line.slots:
        cell = cells[slot.column]
        for covered in cells[slot.column + 1 : slot.end]:
            row._tr.remove(covered._tc)
        cell._tc.grid_span, cell.width = slot.span, Pt((part.room(slot) + paper.GAP) * size * SLACK)
        bottom = _HEAVY if line is grid.lines[-1] else _THIN if closes_header else 0
        if top or bottom:
            cell._tc.get_or_add_tcPr().append(_borders("tcBorders", top=top, bottom=bottom))
        cell.vertical_alignment = WD_CELL_VERTICAL_ALIGNMENT.BOTTOM  # keeps a number next to the error below it
        if slot.groups:  # on the paragraph, so that neighbouring rules do not meet
            cell.paragraphs[0]._p.get_or_add_pPr().append(_borders("pBdr", bottom=_THIN))
        _fill(cell, slot, grid.tails[slot.column], size)


def _fill(cell: _Cell, slot: Slot, longest_tail: str, size: int) -> None:
    if not slot.text:
        return
    paragraph = cell.paragraphs[0]
    run = paragraph.add_run(slot.text)
    paragraph.alignment = _ALIGN[slot.align]
    if slot.cell.bold:
        run.bold = paragraph.paragraph_format.keep_with_next = True
    if slot.cell.indent:
        paragraph.paragraph_format.left_indent = Pt(paper.INDENT * slot.cell.indent * size)
    if slot.hangs and longest_tail:
        paragraph.paragraph_format.right_indent = Pt((paper.ems(longest_tail) - paper.ems(slot.tail)) * size)


def _borders(tag: str, **sides: int) -> BaseOxmlElement:
    borders = _element(tag)
    borders.extend(_element(side, val="single", sz=size, space=1, color="auto") for side, size in sides.items() if size)
    return borders


def _element(tag: str, **attributes: object) -> BaseOxmlElement:
    return OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(value) for name, value in attributes.items()})
