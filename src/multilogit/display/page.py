"""A self-contained HTML page of text, tables and figures. It runs no script and fetches nothing."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING

from multilogit.atomic import replacing
from multilogit.display.formats import html
from multilogit.display.labels import visible
from multilogit.display.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Remark:
    """An aside, such as why something is left out."""

    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Items:
    texts: Sequence[str]


@dataclass(frozen=True)
class Folded:
    """A table that the reader can open."""

    summary: str
    table: Table


@dataclass(frozen=True)
class Picture:
    figure: "Figure"
    description: str

    @property
    def svg(self) -> str:
        from multilogit.display.plots import figure_svg

        return figure_svg(self.figure)


Block = str | Remark | Code | Items | Table | Folded | Picture


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block]
    alert: bool = False


def save(path: str | os.PathLike[str], title: str, subtitle: str, sections: Sequence[Section], footer: str) -> None:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(visible=visible, table=html.markup, kind=lambda block: type(block).__name__)
    template = environment.from_string((files("multilogit.display") / "page.html.jinja").read_text(encoding="utf-8"))
    text = template.render(title=title, subtitle=subtitle, sections=sections, footer=footer, table_style=html.STYLE)
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode())
