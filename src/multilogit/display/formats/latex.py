"""A booktabs table to \\input: a float if it fits on a page, else a longtable."""

import math

from multilogit.display.formats import paper
from multilogit.display.formats.grid import Grid, Line, Slot
from multilogit.display.formats.paper import Part
from multilogit.display.formats.tex_text import FALLBACK, escape
from multilogit.display.table import Table

PAGE_LINES = 38
FLOAT_WIDTH = 58  # ems; a float is scaled down to the line, but no further than this allows
# A longtable cannot be scaled. These are the ems that each size gets from the standard classes' narrowest line.
SIZES = {"": 32, r"\small": 35, r"\footnotesize": 39, r"\scriptsize": 43}
_SPACING = rf"\setlength\tabcolsep{{{paper.GAP / 2}em}}"


def render(table: Table) -> str:
    least = paper.least(table)
    parts = paper.parts(table, min(max(least, SIZES[r"\footnotesize"]), FLOAT_WIDTH))
    if max(map(_height, parts)) <= PAGE_LINES:
        packages = "booktabs,graphicx"
        blocks = [_float(part, first=part is parts[0], last=part is parts[-1]) for part in parts]
    else:
        size = next((size for size, across in SIZES.items() if least <= across), r"\scriptsize")
        packages, parts = "booktabs,longtable", paper.parts(table, SIZES[size])
        blocks = [_long(part, size, first=part is parts[0], last=part is parts[-1]) for part in parts]
    body = "\n".join(filter(None, (line for block in blocks for line in block)))
    if r"\mlchar" in body:
        body = f"% Some characters need xelatex or lualatex, and a font that has them.\n{FALLBACK}\n{body}"
    return f"% Needs \\usepackage{{{packages}}}\n{body}\n"


def file(table: Table) -> bytes:
    return render(table).encode()


def _float(part: Part, *, first: bool, last: bool) -> list[str]:
    grid = part.grid
    tabular = [rf"\begin{{tabular}}{{{_columns(grid)}}}", *_head(part), *_body(part), r"\bottomrule", r"\end{tabular}%"]
    return [
        r"\begin{table}[!htbp]",
        r"\centering",
        grid.title and (rf"\caption{{{escape(grid.title)}}}" if first else _continued(grid)),
        rf"\sbox0{{{_SPACING}%",
        *(tabular if grid.columns else []),
        "}",
        r"\ifdim\wd0>\linewidth \sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi",
        r"\edef\mlwidth{\the\dimexpr\ifdim\wd0>.5\linewidth \wd0\else .5\linewidth\fi\relax}",
        r"\medskip\usebox0\par",
        rf"\smallskip\parbox{{\mlwidth}}{{{_notes(grid)}}}" if last and (grid.facts or grid.notes) else "",
        r"\end{table}",
    ]


def _long(part: Part, size: str, *, first: bool, last: bool) -> list[str]:
    grid = part.grid
    caption = rf"\caption{{{escape(grid.title)}}}\\" if first and grid.title else ""
    continued = rf"\multicolumn{{{grid.columns}}}{{l}}{{\emph{{(continued)}}}}\\"
    return [
        rf"\begingroup{size}{_SPACING}",
        rf"\begin{{longtable}}{{{_columns(grid)}}}",
        caption if first else continued,
        *_head(part),
        r"\endfirsthead",
        continued,
        *_head(part),
        r"\endhead",
        r"\bottomrule",
        r"\endfoot",
        *_body(part),
        r"\end{longtable}",
        "" if caption else r"\addtocounter{table}{-1}",  # a longtable takes a number even without a caption
        rf"\noindent{_notes(grid)}\par" if last else "",
        r"\endgroup",
    ]


def _continued(grid: Grid) -> str:
    return rf"\tablename~\thetable: {escape(grid.title)} (continued)\par"


def _notes(grid: Grid) -> str:
    notes = [escape(note) for note in (grid.facts_line, *grid.notes) if note]
    return "\\footnotesize\\raggedright\n" + "\\par\n".join(notes)


def _height(part: Part) -> float:
    """About how many lines a part fills."""
    grid = part.grid
    rows = (
        max(math.ceil(paper.needs(grid, slot) / max(part.room(slot), 1)) for slot in line.slots) for line in grid.lines
    )
    notes = sum(1 + len(note) // 60 for note in grid.notes) + len(grid.facts) / 2
    return sum(max(row, 1) for row in rows) + sum(line.rule for line in grid.lines) / 2 + notes


def _columns(grid: Grid) -> str:
    return "l" * grid.stub + "r" * (grid.columns - grid.stub)


def _head(part: Part) -> list[str]:
    lines = [r"\toprule"]
    for line in part.grid.header:
        lines.append(_row(part, line))
        if line is part.grid.header[-1]:
            lines.append(r"\midrule")
        else:
            lines.append("".join(rf"\cmidrule(lr){{{s.column + 1}-{s.end}}}" for s in line.slots if s.groups))
    return lines


def _body(part: Part) -> list[str]:
    rows = part.grid.body
    return [("\\midrule\n" if line.rule and line is not rows[0] else "") + _row(part, line) for line in rows]


def _row(part: Part, line: Line) -> str:
    return " & ".join(_cell(part, slot) for slot in line.slots) + r" \\"


def _cell(part: Part, slot: Slot) -> str:
    grid, indent = part.grid, paper.INDENT * slot.cell.indent
    if slot.numeric or slot.hangs:
        text = _number(slot, grid.tails[slot.column])
    elif paper.needs(grid, slot) > part.room(slot) or _unsized(slot.text):
        text = _wrapped(slot, part.room(slot) - indent)
    else:
        text = escape(slot.text)
    if slot.cell.bold:
        text = rf"\textbf{{{text}}}"
    if indent:
        text = rf"\hspace*{{{indent:g}em}}{text}"
    if slot.span > 1 or slot.align[0] != _columns(grid)[slot.column]:
        text = rf"\multicolumn{{{slot.span}}}{{{slot.align[0]}}}{{{text}}}"
    return text


def _number(slot: Slot, longest_tail: str) -> str:
    text = escape(slot.head).replace("inf", r"$\infty$")
    if slot.hangs and longest_tail:
        return rf"{text}\makebox[{len(longest_tail) * 0.42:.2f}em][l]{{{_tail(slot.tail)}}}"
    return text + _tail(slot.tail)


def _tail(tail: str) -> str:
    stars = tail.lstrip(")]")
    raised = stars.replace("†", r"\dagger")
    return tail.removesuffix(stars) + (f"$^{{{raised}}}$" if stars else "")


def _unsized(text: str) -> bool:
    """Whether the text's width depends on the engine."""
    return r"\mlchar" in escape(text)


def _wrapped(slot: Slot, room: float) -> str:
    words = (
        r"\allowbreak{}".join(map(escape, word)) if paper.unbreakable(word) > room or _unsized(word) else escape(word)
        for word in slot.text.split()
    )
    shape = {"left": r"\raggedright", "center": r"\centering", "right": r"\raggedleft"}[slot.align]
    room /= 1.15 if slot.cell.bold else 1  # a bold em is wider
    return rf"\parbox[b]{{{room:.1f}em}}{{{shape}\strut {' '.join(words)}\strut}}"
