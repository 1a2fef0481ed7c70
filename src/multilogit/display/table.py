"""The one table model that every format is rendered from."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from multilogit.errors import OptionError, listing

FORMATS = {
    ".txt": "text",
    ".md": "markdown",
    ".html": "html",
    ".tex": "latex",
    ".docx": "word",
    ".xlsx": "excel",
    ".csv": "csv",
}


@dataclass(frozen=True)
class Cell:
    """Text as it is shown. It is never markup: each renderer escapes it."""

    text: str = ""
    value: float | None = None  # the unrounded number, for spreadsheets
    span: int = 1
    align: Literal["left", "center", "right"] | None = None  # by default left in the stub, else right
    bold: bool = False
    indent: int = 0


@dataclass(frozen=True)
class Row:
    """Cells from left to right. A short row is blank to its right."""

    cells: Sequence[Cell]
    rule: bool = False  # a line above the row


@dataclass(frozen=True)
class Table:
    """A title, facts about the whole table, header rows, body rows and notes."""

    header: Sequence[Row]
    body: Sequence[Row]
    title: str = ""
    facts: Sequence[tuple[str, str]] = ()  # ("Number of obs", "10,335"), shown between title and table
    notes: Sequence[str] = ()
    stub: int = 1  # how many leading columns hold labels

    def to_text(self) -> str:
        """Plain text, ruled as Stata rules it."""
        return _renderer("text").render(self)

    def to_markdown(self) -> str:
        """A pipe table."""
        return _renderer("markdown").render(self)

    def to_html(self) -> str:
        """An HTML fragment with its own style, which takes its colours from the page."""
        return _renderer("html").render(self)

    def to_latex(self) -> str:
        """A booktabs table to \\input. Its first line names the packages that it needs."""
        return _renderer("latex").render(self)

    def to_csv(self) -> str:
        """Comma-separated values."""
        return _renderer("csv").render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table in the format that the suffix names: .txt, .md, .html, .tex, .docx, .xlsx or .csv."""
        from multilogit.atomic import replacing

        renderer = _renderer(FORMATS[suffix(path, FORMATS, "table")])
        with replacing(path) as scratch:
            scratch.write_bytes(renderer.file(self))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


class Printable:
    """A result that shows its `summary()` in a terminal and in Jupyter."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # @dataclass would replace an inherited __repr__, but leaves alone one that the class holds itself.
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    def summary(self) -> Table:
        """The table that stands for this result."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary().to_text()

    def _repr_html_(self) -> str:
        return self.summary().to_html()


def suffix(path: str | os.PathLike[str], valid: Collection[str], kind: str) -> str:
    """The path's suffix in lower case, which must be a valid one."""
    if (found := Path(path).suffix.lower()) not in valid:
        raise OptionError(f"Cannot save a {kind} as '{path}'. End the name with one of: {listing(valid, 30)}.")
    return found


def _renderer(name: str) -> ModuleType:
    return import_module(f"multilogit.display.formats.{name}")
