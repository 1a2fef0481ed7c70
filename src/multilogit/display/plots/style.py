"""Colours, markers, labels and ticks."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from matplotlib.ticker import Locator, MaxNLocator

from multilogit.display.labels import visible, width

SIZE = 9  # points
CHARACTER, LINE = 0.075, 0.16  # about the inches that a character and a line of that size take
GREY = "0.4"

# Okabe and Ito's colours without the yellow. The lengths are coprime, so 45 series all differ, even in grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.3)), (0, (6, 1.5, 1, 1.5)), (0, (4, 1.2, 1, 1.2, 1, 1.2)))
_MARKERS = "os^DvP<*>"
_ASIAN_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Hiragino Sans", "Arial Unicode MS")


def colour(place: int) -> str:
    return _COLOURS[place % len(_COLOURS)]


def point(place: int) -> dict[str, Any]:
    """How a series' points look. After one round of markers they are hollow, then half filled."""
    round_, marker = divmod(place, len(_MARKERS))
    fill = ("full", "none", "left", "bottom")[round_ % 4]
    return {"color": colour(place), "marker": _MARKERS[marker], "markersize": 5, "fillstyle": fill}


def line(place: int) -> dict[str, Any]:
    """How a series' line looks."""
    return point(place) | {"linestyle": _DASHES[place % len(_DASHES)], "linewidth": 1.5, "markersize": 4.5}


def wrap(label: object, inches: float, size: float = SIZE) -> str:
    """A label broken into lines of about this length."""
    text = visible(label)
    room = inches / CHARACTER * SIZE / size * len(text) / max(width(text), 1)
    return "\n".join(textwrap.wrap(text, max(int(room), 1)))


def extent(labels: Iterable[str]) -> tuple[float, float]:
    """About the inches across and down that the largest of these wrapped labels takes."""
    split = [label.split("\n") for label in labels] or [[""]]
    return CHARACTER * max(width(part) for parts in split for part in parts), LINE * max(map(len, split))


def literal(*texts: Text, size: float = SIZE) -> None:
    """Draw users' text as it is, never as mathematics, with a font for any Chinese, Japanese or Korean."""
    for text in texts:
        text.set(parse_math=False, usetex=False, fontsize=size)
        if width(text.get_text()) > len(text.get_text()):
            installed = fontManager.get_font_names()
            text.set_fontfamily([*text.get_fontfamily(), *(name for name in _ASIAN_FONTS if name in installed)])


class RatioTicks(Locator):
    """Round ratios such as 0.5, 1 and 2, on a log axis or (`logged`) on a linear axis of their logarithms."""

    def __init__(self, most: int, *, logged: bool = False) -> None:
        self.most, self.logged = most, logged

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        ends = np.sort(self.axis.get_view_interval())
        ratios = self._ratios(*np.clip(ends / math.log(10) if self.logged else np.log10(ends), -300, 300))
        return list(np.log(ratios) if self.logged else ratios)

    def _ratios(self, low: float, high: float) -> np.ndarray:
        """`low` and `high` are powers of ten."""
        if high - low < 0.7:
            ticks = np.asarray(MaxNLocator(self.most - 1, steps=[1, 2, 5, 10]).tick_values(10**low, 10**high))
            return ticks[ticks > 0]
        powers = np.arange(math.floor(low), math.ceil(high) + 1)
        for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            ticks = np.outer(10.0**powers, steps).ravel()
            if np.count_nonzero((ticks >= 10**low) & (ticks <= 10**high)) <= self.most:
                return ticks
        return 10.0 ** powers[powers % math.ceil((high - low) / (self.most - 1)) == 0]
