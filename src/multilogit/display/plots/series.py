"""Plots along a horizontal variable: curves, stacked probabilities, calibration and plain lines."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from multilogit.display.labels import visible
from multilogit.display.plots import style
from multilogit.display.plots.sheet import Sheet, floats, levels, names, split
from multilogit.errors import DataError

_HATCHES = ("", "///", "...", "\\\\\\", "xxx")


def curves(
    frame: pd.DataFrame,
    *,
    x: str,
    series: str | None = None,
    panel: str | None = None,
    xlabel: str,
    ylabel: str,
    title: str = "",
    zero: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """A line for each series over a numeric `x`, with its confidence band. `zero` adds a line at 0."""
    sheet, places = Sheet(frame, panel, ax), levels(frame, series)
    for axes, rows in sheet.panels:
        if zero:
            axes.axhline(0, color=style.GREY, linewidth=0.8)
        for label, group in split(rows.sort_values(x, kind="stable"), series):
            at, estimate, low, high = _finite(floats(group, x, "estimate", "conf_low", "conf_high"))
            place, known = places[label], np.isfinite(estimate)
            # Markers only tell lines apart, so a few will do; a point with no neighbour needs one to be seen.
            step, alone = max(len(at) // 7, 1), _alone(known)
            marked = alone | ((np.arange(len(at)) - place) % step == 0) if len(places) > 1 else alone
            (line,) = axes.plot(at, estimate, label=visible(label), markevery=marked.tolist(), **style.line(place))
            if (banded := known & np.isfinite(low + high)).any():
                axes.fill_between(at, low, high, where=banded, color=style.colour(place), alpha=0.16, linewidth=0)
            if (bars := _alone(banded)).any():
                axes.vlines(at[bars], low[bars], high[bars], color=style.colour(place))
            sheet.mark_gaps(axes, at[~known])
            if series:
                sheet.key[label] = line
    if series:
        sheet.key = {label: sheet.key[label] for label in places} | sheet.key
    return sheet.finish(_size(sheet), title, xlabel, ylabel)


def stacked(
    frame: pd.DataFrame,
    *,
    x: str,
    series: str,
    panel: str | None = None,
    xlabel: str,
    ylabel: str,
    title: str = "",
    ax: Axes | None = None,
) -> Figure:
    """Each series' probability on top of those before it: areas over a numeric `x`, bars over text."""
    sheet, outcomes = Sheet(frame, panel, ax), list(levels(frame, series))
    areas = frame[x].dtype.kind in "iuf" and frame[x].nunique() > 1
    bars = {} if areas else levels(frame, x)
    for axes, rows in sheet.panels:
        at, shares = _shares(rows, rows[x] if areas else names(rows, x).map(bars), series, outcomes)
        known = np.isfinite(shares).all(axis=0)  # one unknown share would misplace those above it
        tops = np.where(known, shares.cumsum(axis=0), np.nan)
        for place in reversed(range(len(outcomes))):  # so that the key reads in the order of the stack
            look: dict[str, Any] = _fill(place, len(outcomes)) | {"label": visible(outcomes[place])}
            bottom = tops[place] - shares[place]
            if areas:
                sheet.key[outcomes[place]] = axes.fill_between(at, bottom, tops[place], **look)
            else:
                heights = np.where(known, shares[place], 0)
                sheet.key[outcomes[place]] = axes.bar(at, heights, 0.7, np.nan_to_num(bottom), **look)[0]
        sheet.mark_gaps(axes, at[~known])
        axes.margins(x=0 if areas else 0.04)
        axes.set_ylim(0, np.nanmax(tops, initial=1))
    size = _size(sheet) if areas else _name_bars(sheet, list(bars))
    return sheet.finish(size, title, xlabel, ylabel)


def calibration(frame: pd.DataFrame, *, title: str = "", ax: Axes | None = None) -> Figure:
    """Observed shares against predicted probabilities, a panel for each outcome, with the line of equality."""
    sheet = Sheet(frame, "outcome", ax)
    for axes, rows in sheet.panels:
        predicted, observed, low, high = _finite(floats(rows, "predicted", "observed", "conf_low", "conf_high"))
        axes.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8, linestyle="--")
        axes.vlines(predicted, low, high, color=style.colour(0), linewidth=1)
        axes.plot(predicted, observed, linestyle="", clip_on=False, **style.point(0))
        sheet.mark_gaps(axes, predicted[np.isnan(observed)])
    top = min(1.05 * np.nanmax(_finite(floats(frame, "predicted", "observed", "conf_high")), initial=0.01), 1)
    sheet.axes[0].set(xlim=(0, top), ylim=(0, top))
    side = 3.8 if len(sheet.axes) == 1 else 2.3
    return sheet.finish((side, side), title, "Predicted probability", "Observed share")


def lines(
    x: ArrayLike, ys: Mapping[str, ArrayLike], *, xlabel: str, ylabel: str, title: str = "", ax: Axes | None = None
) -> Figure:
    """A line for each label, joining the points in the order given and passing over missing ones, as Stata does."""
    at = np.asarray(x, dtype=float)
    sheet = Sheet(pd.DataFrame({"x": at}), None, ax)
    for place, (label, values) in enumerate(ys.items()):
        y = np.asarray(values, dtype=float)
        known = np.isfinite(at) & np.isfinite(y)
        count = int(known.sum())
        look: dict[str, Any] = style.line(place) | ({"marker": ""} if len(ys) == 1 and count > 1 else {})
        (line,) = sheet.axes[0].plot(at[known], y[known], label=visible(label), markevery=max(count // 7, 1), **look)
        if len(ys) > 1 or not ylabel:
            sheet.key[label] = line
    return sheet.finish(_size(sheet), title, xlabel, ylabel)


def _shares(rows: pd.DataFrame, x: pd.Series, series: str, outcomes: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The sorted values of x, and the probabilities as outcomes by values."""
    index = pd.MultiIndex.from_arrays([x, names(rows, series)])
    if index.has_duplicates:
        raise DataError(f"Cannot stack several probabilities of one {series} at one {x.name}. Give each set a panel.")
    wide = pd.Series(floats(rows, "estimate")[0], index).unstack().sort_index().reindex(columns=outcomes)
    return wide.index.to_numpy(dtype=float), _finite(wide.to_numpy().T)


def _size(sheet: Sheet) -> tuple[float, float]:
    return (4.6, 3.3) if len(sheet.axes) == 1 else (2.9, 2.7) if sheet.columns < 3 else (2.3, 2.2)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)


def _alone(known: np.ndarray) -> np.ndarray:
    """The known points with no known neighbour, which no line reaches."""
    padded = np.pad(known, 1)
    return known & ~padded[:-2] & ~padded[2:]


def _fill(place: int, count: int) -> dict[str, Any]:
    """Shades from dark to light, which keep their order in grey. Patterns help when they lie close together."""
    shade = place / max(count - 1, 1)
    return {
        "facecolor": colormaps["cividis"](0.05 + 0.88 * shade),
        "edgecolor": "white",
        "linewidth": 0.6,
        "hatch": _HATCHES[place % len(_HATCHES)] if count > 6 else "",
    }


def _name_bars(sheet: Sheet, bars: list[Any]) -> tuple[float, float]:
    """Label the bars, on their sides if need be, and give the panel size that holds them."""
    across, down = _size(sheet)
    labels = [style.wrap(bar, max(across / len(bars) - 0.1, 1)) for bar in bars]
    wide, tall = style.extent(labels)
    if turned := len(bars) * (wide + 0.1) > 1.6 * across:
        labels = [style.wrap(bar, 2) for bar in bars]
        tall, wide = style.extent(labels)
    for axes in sheet.axes:
        axes.set_xticks(range(len(bars)), labels, rotation=90 * turned)
        style.literal(*axes.get_xticklabels())
    return max(across, len(bars) * (wide + 0.1)), down + tall - style.LINE
