"""Plots with a row for each variable: points with intervals, and the odds-ratio plot."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from multilogit.display.labels import visible
from multilogit.display.plots import style
from multilogit.display.plots.sheet import Sheet, floats, levels, names, split

_ROW_LABEL = 2.4  # inches


def intervals(
    frame: pd.DataFrame,
    *,
    row: str,
    series: str | None = None,
    panel: str | None = None,
    xlabel: str,
    reference: float | None = None,
    log: bool = False,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """A point and its interval for each row and series, with a line at `reference`. `log` suits ratios."""
    sheet, rows, places = Sheet(frame, panel, ax, across=4), levels(frame, row), levels(frame, series)
    across = 4.2 if sheet.columns == 1 else 2.6 if sheet.columns == 2 else 1.9
    most = 7 if sheet.columns == 1 else 4
    for axes, part in sheet.panels:
        if log:
            axes.set_xscale("log")
            axes.xaxis.set(major_locator=style.RatioTicks(most), minor_locator=NullLocator())
            axes.xaxis.set_major_formatter(lambda ratio, _: f"{ratio:g}")
        else:
            axes.xaxis.set_major_locator(MaxNLocator(most - 1, steps=[1, 2, 5, 10]))
        if reference is not None:
            axes.axvline(reference, color=style.GREY, linewidth=0.8)
        for label, group in split(part, series):
            dodge = 0.8 * ((places[label] + 0.5) / len(places) - 0.5)
            y = np.array([rows[name] for name in names(group, row)]) + dodge
            points = _points(axes, group, y, places[label], log=log)
            points.set_label(visible(label))
            if series:
                sheet.key[label] = points
    if series:
        sheet.key = {label: sheet.key[label] for label in places}
    margin, down = _name_rows(sheet, rows, len(places), 0.13)
    return sheet.finish((across, down), title, xlabel, margin=margin)


def odds(
    positions: pd.DataFrame, links: pd.DataFrame, *, xlabel: str, title: str = "", ax: Axes | None = None
) -> Figure:
    """SPost's mlogitplot: each outcome's letter at its log odds against the base, joined to those like it.

    `positions` has the columns row, outcome and estimate. `links` has row, first and second, for the pairs of
    outcomes that do not differ significantly. Heights within a row only keep the letters apart.
    """
    sheet, rows, places = Sheet(positions, None, ax), levels(positions, "row"), levels(positions, "outcome")
    axes, letters, lanes = sheet.axes[0], dict(zip(places, _letters(places))), min(len(places), 8)
    spots = {}
    for name, group in split(positions, "row"):
        ordered = group.sort_values("estimate", kind="stable")
        # Neighbours take lanes far apart, so that a line seldom runs through a third letter.
        zigzag = [lane // 2 + (lane % 2) * math.ceil(lanes / 2) for lane in range(lanes)]
        for rank, (outcome, x) in enumerate(zip(ordered["outcome"], floats(ordered, "estimate")[0])):
            y, colour = rows[name] + 0.8 * ((zigzag[rank % lanes] + 0.5) / lanes - 0.5), style.colour(places[outcome])
            if math.isfinite(x):
                spots[name, outcome] = x, y
                halo = {"boxstyle": "round,pad=0.1", "facecolor": axes.get_facecolor(), "linewidth": 0}
                look: dict[str, Any] = {"ha": "center", "va": "center", "weight": "bold", "in_layout": False}
                style.literal(axes.text(x, y, letters[outcome], color=colour, bbox=halo, **look), size=10)
            else:
                _mark_missing(axes, x, y, colour, f"{letters[outcome]}: ")
    axes.update_datalim([*spots.values(), (0, 0)])
    axes.axvline(0, color="0.8", linewidth=0.8, zorder=0)
    axes.margins(x=0.07)
    sheet.key = {f"{letters[outcome]} = {outcome}": Line2D([], [], linestyle="") for outcome in places}
    for name, first, second in links.reindex(columns=["row", "first", "second"]).itertuples(index=False):
        if (name, first) in spots and (name, second) in spots:
            ends = zip(spots[name, first], spots[name, second])
            (sheet.key["No significant difference"],) = axes.plot(*ends, color=style.GREY, linewidth=0.9)
    _ratio_axis(axes)
    margin, down = _name_rows(sheet, rows, lanes, 0.17)
    return sheet.finish((4.6, down + 0.5), title, xlabel, margin=margin)


def _points(axes: Axes, group: pd.DataFrame, y: np.ndarray, place: int, *, log: bool) -> Line2D:
    values = floats(group, "estimate", "conf_low", "conf_high")
    if log:
        values[values <= 0] = -np.inf
    estimate, low, high = values
    known, colour = np.isfinite(estimate), style.colour(place)
    left, right = (np.where(np.isfinite(end), end, estimate)[known] for end in (low, high))
    axes.hlines(y[known], left, right, color=colour, linewidth=1.2)
    for end, edge in ((low, 0), (high, 1)):
        for x, at in zip(estimate[endless := known & np.isinf(end)], y[endless]):
            arrow = {"arrowstyle": "->", "color": colour, "linewidth": 1.2, "shrinkA": 0}
            axes.annotate("", (edge, at), (x, at), axes.get_yaxis_transform(), "data", arrow)
    for x, at in zip(estimate[~known], y[~known]):
        _mark_missing(axes, x, at, colour, "", lowest="0" if log else "−∞")
    return axes.plot(estimate[known], y[known], linestyle="", **style.point(place))[0]


def _mark_missing(axes: Axes, x: float, y: float, colour: str, prefix: str, lowest: str = "−∞") -> None:
    """Say at the edge of the row why there is no point."""
    text = "not estimable" if math.isnan(x) else "tends to " + ("+∞" if x > 0 else lowest)
    edge, side = (0.99, "right") if x > 0 else (0.01, "left")
    look: dict[str, Any] = {"ha": side, "va": "center", "style": "italic", "color": colour, "in_layout": False}
    style.literal(axes.text(edge, y, prefix + text, transform=axes.get_yaxis_transform(), **look), size=8)


def _name_rows(sheet: Sheet, rows: dict[Any, int], lanes: int, lane: float) -> tuple[float, float]:
    """Label the rows from the top down. Give the inches that the labels take, and a panel's height."""
    labels = [style.wrap(name, _ROW_LABEL) for name in rows]
    wide, tall = style.extent(labels)
    for axes in sheet.axes:
        axes.set_yticks(range(len(rows)), labels)
        axes.tick_params(axis="y", length=0)
        style.literal(*axes.get_yticklabels())
        if lanes > 1:
            between = np.arange(len(rows) - 1) + 0.5
            axes.hlines(between, 0, 1, color="0.88", linewidth=0.6, zorder=0, transform=axes.get_yaxis_transform())
        axes.set_ylim(len(rows) - 0.5, -0.5)
    return wide + 0.2, max(len(rows) * max(tall + 0.12, lanes * lane / 0.8), 0.9) + 0.2


def _ratio_axis(axes: Axes) -> None:
    """Read the same positions as ratios along the top."""
    top = axes.secondary_xaxis("top")
    top.xaxis.set_major_locator(style.RatioTicks(8, logged=True))
    top.xaxis.set_major_formatter(lambda log_odds, _: f"{math.exp(log_odds):.6g}")
    top.tick_params(labelsize=style.SIZE)
    top.set_xlabel("Odds ratio", fontsize=10)


def _letters(labels: Iterable[object]) -> list[str]:
    """A short, distinct mark for each label: its initial, else its words' initials, else two letters, else a number."""
    words = [re.findall(r"[^\W_]+", visible(label)) or ["?"] for label in labels]
    marks: list[str] = []
    for first, *rest in words:
        short = first if first.isdigit() and len(first) <= 3 else first[0].upper()
        rivals = sum(other[0][0].upper() == short for other in words) > 1
        choices = [short] if not rivals or (short == first and not rest) else []
        choices += [short + word[0].upper() for word in rest] + [short + char.lower() for char in first[1:]]
        choices += [f"{short}{number}" for number in range(1, len(words) + 1)]
        marks.append(next(choice for choice in choices if choice not in marks))
    return marks
