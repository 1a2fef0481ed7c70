"""Plain text in Stata's manner."""

import textwrap

from multilogit.display.formats.grid import Grid, Line, Slot
from multilogit.display.labels import width
from multilogit.display.table import Table

PAGE = 78
STUB = 12  # the least width of the labels, so that tables line up with one another
BAR = " | "


def render(table: Table) -> str:
    grid = Grid(table)
    ruled = _ruled(grid) if grid.columns else []
    across = len(ruled[0]) if ruled else 0
    heading = _heading(grid, min(max(across, 40), PAGE + 22))
    wrapper = textwrap.TextWrapper(min(max(across, PAGE), PAGE + 22), break_long_words=False, break_on_hyphens=False)
    notes = [line for note in grid.notes for line in wrapper.wrap(note)]
    return "\n".join(line.rstrip() for line in heading + [""] * bool(grid.facts and ruled) + ruled + notes)


def file(table: Table) -> bytes:
    return (render(table) + "\n").encode()


def pad(text: str, room: int, align: str) -> str:
    """Fill `room` terminal columns."""
    spare = room - width(text)
    before = {"left": 0, "center": (spare + 1) // 2, "right": spare}[align]
    return " " * before + text + " " * (spare - before)


def _heading(grid: Grid, across: int) -> list[str]:
    """The title, with the facts at the right: beside it if there is room, else below."""
    if not grid.facts:
        return [grid.title] if grid.title else []
    names = max(width(name) for name, _ in grid.facts)
    values = max((width(value) for _, value in grid.facts if width(value) <= 20), default=0)
    facts = [f"{pad(name, names, 'left')} = {pad(value, values, 'right')}" for name, value in grid.facts]
    margin = max(across - max(map(width, facts)), 0) if grid.columns else 0
    lines = [" " * margin + fact for fact in facts]
    if width(grid.title) + 2 <= margin:
        return [pad(grid.title, margin, "left") + facts[0], *lines[1:]]
    return [grid.title, *lines] if grid.title else lines


def _ruled(grid: Grid) -> list[str]:
    for gap in (3, 2):
        widths = grid.widths(lambda slot: width(_content(grid, slot)), gap)
        if grid.stub == 1:
            widths[0] = max(widths[0], STUB)
        gaps = ["", *(BAR if column == grid.stub else " " * gap for column in range(1, grid.columns))]
        if sum(widths) + sum(map(len, gaps)) <= PAGE + 1:
            break
    rule = "".join(("-+-" if gap == BAR else "-" * len(gap)) + "-" * room for gap, room in zip(gaps, widths))
    lines = [edge := "-" * len(rule)]
    for place, line in enumerate(grid.lines):
        if place and (line.rule or place == len(grid.header)):
            lines.append(rule)
        lines.append(_row(grid, line, widths, gaps))
    return [*lines, edge]


def _row(grid: Grid, line: Line, widths: list[int], gaps: list[str]) -> str:
    text = ""
    for slot in line.slots:
        room = sum(widths[slot.column : slot.end]) + sum(map(len, gaps[slot.column + 1 : slot.end]))
        text += gaps[slot.column] + pad(_content(grid, slot), room, slot.align)
    return text


def _content(grid: Grid, slot: Slot) -> str:
    hang = len(grid.tails[slot.column]) - len(slot.tail) if slot.hangs else 0
    return "  " * slot.cell.indent + slot.text + " " * hang
