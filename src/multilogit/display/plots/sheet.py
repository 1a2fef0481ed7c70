"""The figure around a plot: its panels, titles and key, sized to hold their labels."""

import math
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from multilogit.display.plots import style
from multilogit.display.plots.figure import Plot
from multilogit.errors import DataError, LimitError, OptionError

MOST_PANELS, MOST_LABELS = 100, 1000
_KEY_LABEL = 2.0  # inches


def names(frame: pd.DataFrame, column: str | None) -> pd.Series:
    """Each row's label, which is blank if it is null or if there is no column."""
    if column is None:
        return pd.Series("", index=frame.index)
    return frame[column].astype(object).where(frame[column].notna(), "")


def levels(frame: pd.DataFrame, column: str | None) -> dict[Any, int]:
    """Each label's place, in order of first appearance."""
    labels = names(frame, column).unique()
    if len(labels) > MOST_LABELS:
        raise LimitError(f"A plot can show {MOST_LABELS:,} values of {column}, not {len(labels):,}. Choose fewer.")
    return {label: place for place, label in enumerate(labels)}


def split(frame: pd.DataFrame, column: str | None) -> list[tuple[Any, pd.DataFrame]]:
    """The rows of each label."""
    return list(frame.groupby(names(frame, column).to_numpy(), sort=False))


def floats(frame: pd.DataFrame, *columns: str) -> np.ndarray:
    """The columns as the rows of an array."""
    return frame[list(columns)].to_numpy(dtype=float, na_value=np.nan).T.copy()


class Sheet:
    """A panel for each label in a column, or the user's own axes."""

    def __init__(self, frame: pd.DataFrame, panel: str | None, ax: Axes | None, *, across: int = 3) -> None:
        if frame.empty:
            raise DataError("There is nothing to plot: the table of estimates has no rows.")
        groups = split(frame, panel)
        if len(groups) > MOST_PANELS:
            raise LimitError(f"A plot can have {MOST_PANELS} panels, but {panel} needs {len(groups):,}. Choose fewer.")
        if ax is not None and len(groups) > 1:
            raise OptionError(
                f"ax= holds one panel, but {panel} needs {len(groups)}. Leave ax out, or plot one {panel}."
            )
        self.own = ax is None
        self.rows = math.ceil(len(groups) / max(across, math.isqrt(len(groups))))
        self.columns = math.ceil(len(groups) / self.rows)
        self.axes = self._new_axes(len(groups)) if ax is None else [ax]
        self.figure = cast(Figure, cast(Any, self.axes[0].figure).figure)  # the root, if ax is in a subfigure
        self.headings = [name for name, _ in groups]
        self.panels = [(axes, rows) for axes, (_, rows) in zip(self.axes, groups)]
        self.key: dict[Any, Artist] = {}

    def _new_axes(self, count: int) -> list[Axes]:
        figure = Plot(layout="constrained")
        axes: list[Axes] = []
        for place in range(count):
            first = axes[0] if axes else None
            ax = figure.add_subplot(self.rows, self.columns, place + 1, sharex=first, sharey=first)
            ax.spines[["top", "right"]].set_visible(False)
            ax.tick_params(labelsize=style.SIZE, labelleft=place % self.columns == 0)
            axes.append(ax)
        return axes

    def mark_gaps(self, ax: Axes, x: np.ndarray) -> None:
        """Put a cross on the lower axis wherever an estimate was left out."""
        if len(x):
            edge = ax.get_xaxis_transform()
            crosses = ax.plot(x, np.zeros(len(x)), "x", color=style.GREY, transform=edge, clip_on=False)
            self.key[_Gap] = crosses[0]

    def finish(
        self, size: tuple[float, float], title: str, xlabel: str, ylabel: str = "", margin: float = 0.4
    ) -> Figure:
        """Add the titles and the key, given the inches of one panel and of the tick labels on the left."""
        across, down = self.columns * size[0], self.rows * size[1]
        headings = [style.wrap(name, size[0] - 0.2, 10) for name in self.headings]
        xlabel, ylabel = style.wrap(xlabel, across, 10), style.wrap(ylabel, down, 10)
        title = style.wrap(title, across, 11)
        first, single = self.axes[0], len(self.axes) == 1
        if single:
            style.literal(first.set_title("\n".join(filter(None, (title, *headings)))), size=11)
            style.literal(first.set_xlabel(xlabel), first.set_ylabel(ylabel), size=10)
        else:
            # A fixed height spares matplotlib from measuring every tick to place each title.
            style.literal(*(ax.set_title(name, y=1) for ax, name in zip(self.axes, headings)), size=10)
            for text, add in ((xlabel, self.figure.supxlabel), (ylabel, self.figure.supylabel)):
                if text:
                    style.literal(add(text), size=10)
            if title:
                style.literal(self.figure.suptitle(title), size=11)
        down += self.rows * style.extent(headings)[1] + 1.2 * style.extent([f"{title}\n{xlabel}"])[1] + 0.2
        key = self._add_key(max(down - 1, 4.5)) if self.key else (0, 0)
        if self.own:
            self.figure.set_size_inches(across + margin + style.extent([ylabel])[1] + key[0], max(down, key[1] + 0.7))
        return self.figure

    def _add_key(self, tallest: float) -> tuple[float, float]:
        """Draw the key, beside the panels unless they are the user's, and give its inches."""
        entries = sorted(self.key.items(), key=lambda entry: entry[0] is _Gap)
        labels = [style.wrap("Not estimable" if label is _Gap else label, _KEY_LABEL) for label, _ in entries]
        heights = [style.extent([label])[1] + 0.05 for label in labels]
        columns = min(math.ceil(sum(heights) / tallest), 3)
        place: dict[str, Any] = {"loc": "best"}
        if self.own:
            alone = {"loc": "center left", "bbox_to_anchor": (1.01, 0.5)}
            place = {"frameon": False} | (alone if len(self.axes) == 1 else {"loc": "outside right center"})
        owner = self.axes[0] if len(self.axes) == 1 else self.figure
        handles = [handle for _, handle in entries]
        # The text goes in afterwards, because matplotlib drops a label that starts with an underscore.
        legend = owner.legend(handles, ["-"] * len(labels), fontsize=style.SIZE, ncols=columns, handlelength=3, **place)
        for text, label in zip(legend.get_texts(), labels):
            text.set_text(label)
            style.literal(text)
        return columns * (style.extent(labels)[0] + 0.75), max(map(sum, np.array_split(heights, columns)))


class _Gap:
    """The key's entry for estimates that were left out, which no user's label can equal."""
