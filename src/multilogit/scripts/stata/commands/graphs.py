"""Line graphs, and saving graphs. One that the script does not export is saved when the script ends."""

import os
import re
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from multilogit.scripts.stata.limits import within
from multilogit.scripts.stata.session import Graph, Session
from multilogit.scripts.stata.syntax import (
    partition,
    unquoted,
    valid_name,
    words,
)
from multilogit.scripts.stata.table import Call, command
from multilogit.scripts.stata.values import (
    MISSING,
    StataError,
    numeric,
    to_nan,
)

COSMETIC = (
    "scheme() legend() XLABel() YLABel() LPattern() LColor() LWidth() YLIne() XLIne() "
    "XSCale() YSCale() note() SUBtitle() GRAPHRegion() PLOTRegion() xsize() ysize() nodraw"
)
GRAPH_OPTIONS = f"name() TItle() XTItle() YTItle() {COSMETIC}"


def add_graph(session: Session, call: Call, draw: Callable[[], Any]) -> None:
    """Make `draw`, which gives a figure, the current graph. The command must declare GRAPH_OPTIONS."""
    within(len(session.graphs) + 1, "graphs")
    session.graphs.append(Graph(valid_name(partition(call.options.text("name", "Graph"), ",")[0]), draw))
    if unused := [name for name in call.options.typed if name in re.findall(r"\w+", COSMETIC.lower())]:
        session.say(f"(drawn in the standard style, without {', '.join(unused)})")


def title_of(call: Call, option: str, default: str = "") -> str:
    return " ".join(words(partition(call.options.text(option), ",")[0])) if option in call.options else default


@command("line", "TWoway line", takes="text if in", options=f"sort {GRAPH_OPTIONS}")
def _line(session: Session, call: Call) -> None:
    data, names, rows = session.data, call.variables(), call.rows()
    if len(names) < 2:
        raise StataError("line needs one or more y variables and then an x variable.", 102)
    rows = rows[numeric(data[names[-1]], names[-1])[rows] < MISSING]
    if "sort" in call.options:
        rows = rows[np.argsort(data[names[-1]][rows], kind="stable")]
    *ys, x = (to_nan(numeric(data[name], name)[rows]) for name in names)
    *labels, xlabel = (data.variables[name].label or name for name in names)
    series = dict(zip(labels if len(set(labels)) == len(labels) else names, ys))
    xlabel, ylabel = title_of(call, "xtitle", xlabel), title_of(call, "ytitle", labels[0] if len(ys) == 1 else "")

    def draw() -> Any:
        from multilogit.display.plots import lines

        return lines(x, series, title=title_of(call, "title"), xlabel=xlabel, ylabel=ylabel)

    add_graph(session, call, draw)


@command("GRaph export", options="replace name() WIDth() HEIght()")
def _export(session: Session, call: Call) -> None:
    named = [graph for graph in session.graphs if call.options.text("name", graph.name) == graph.name]
    if not named:
        raise StataError("There is no such graph to export. Draw one first.", 693)
    _save(session, named[-1], session.workspace.target(unquoted(call.text), ".png", replace="replace" in call.options))


def _save(session: Session, graph: Graph, path: Path) -> None:
    from multilogit.display.plots import save_figure

    save_figure(graph.draw(), path)
    graph.saved = True
    session.workspace.graphs.append(path)
    session.say(f"file {path} saved")


def save_the_rest(session: Session) -> None:
    """Save the graphs that were not exported, under names that no file has yet."""
    for graph in session.graphs:
        if not graph.saved:
            paths = (session.workspace.folder / f"{graph.name}{f'-{k}' if k > 1 else ''}.png" for k in count(1))
            _save(session, graph, next(path for path in paths if not os.path.lexists(path)))
