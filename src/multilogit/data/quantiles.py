"""Exact weighted moments and quantiles of values that may not fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from multilogit.arrays import Array
from multilogit.data.blocks import Blocks

Weighted = Blocks[tuple[Array, Array]]  # values and their weights
_SORTABLE = 2_000_000
_BINS = 4096


@dataclass(frozen=True)
class Moments:
    """Those of two blocks add up, without the cancellation of raw sums of squares."""

    count: int
    weight: float
    mean: float
    squares: float  # about the mean
    low: float
    high: float

    @classmethod
    def of(cls, values: Array, w: Array) -> "Moments | None":
        if not (weight := float(w.sum())):
            return None
        mean = float(values[0] + w @ (values - values[0]) / weight)
        return cls(len(w), weight, mean, float(w @ (values - mean) ** 2), float(values.min()), float(values.max()))

    def __add__(self, other: "Moments") -> "Moments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.weight * other.weight / weight
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Moments(self.count + other.count, weight, self.mean + gap * other.weight / weight, squares, low, high)

    def sd(self, counts: bool) -> float:
        """With divisor n - 1, where n is the sum of the weights if they are `counts`, and else the number of rows."""
        n = self.weight if counts else self.count
        return float(np.sqrt(self.squares / self.weight * n / (n - 1))) if n > 1 else np.nan


def moments(data: Weighted) -> Moments:
    return data.sweep(lambda block: Moments.of(*block))


def percentiles(data: Weighted, shares: Sequence[float]) -> Array:
    """Stata's rule: the first value past that share of the weight, or the midpoint if it falls between two."""
    whole = moments(data)
    ranks = np.multiply(shares, whole.weight)
    slack = 1e-12 * whole.weight
    below, above = np.split(_ranked(data, whole, np.concatenate([ranks - slack, ranks + slack])), 2)
    return (below + above) / 2


def interpolated(data: Weighted, shares: Sequence[float] | Array, beyond: bool = False) -> Array:
    """Quantiles between order statistics, where weights count cases: R's default, or Stata's `centile` if `beyond`."""
    whole = moments(data)
    positions = np.multiply(shares, whole.weight + 1) - 1 if beyond else np.multiply(shares, whole.weight - 1)
    floors = np.floor(positions)
    below, above = np.split(_ranked(data, whole, np.concatenate([floors, floors + 1]) + 0.5), 2)
    return below + (positions - floors) * (above - below)


def _ranked(data: Weighted, whole: Moments, ranks: Array) -> Array:
    return _select(data, ranks, whole.low, whole.high, whole.count)


def _select(data: Weighted, ranks: Array, low: float, high: float, count: float) -> Array:
    """The values in [low, high] at which the running weight reaches `ranks`. Histograms narrow the search."""
    if low == high:
        return np.full(len(ranks), low)

    def inside(block: tuple[Array, Array]) -> tuple[Array, Array]:
        keep = (block[0] >= low) & (block[0] <= high)
        return block[0][keep], block[1][keep]

    if count <= _SORTABLE:
        values, w = map(np.concatenate, zip(*data.sweep(lambda block: [inside(block)])))
        order = np.argsort(values)
        return values[order[np.minimum(np.searchsorted(np.cumsum(w[order]), ranks), len(w) - 1)]]

    def histogram(block: tuple[Array, Array]) -> tuple[Array, ...]:
        values, w = inside(block)
        bins = np.minimum((values - low) / (high - low) * _BINS, _BINS - 1).astype(np.intp)
        lows, highs = np.full(_BINS, np.inf), np.full(_BINS, -np.inf)
        np.minimum.at(lows, bins, values)
        np.maximum.at(highs, bins, values)
        return np.bincount(bins, w, _BINS), np.bincount(bins, minlength=_BINS), lows, highs

    def merge(a: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, ...]:
        return a[0] + b[0], a[1] + b[1], np.minimum(a[2], b[2]), np.maximum(a[3], b[3])

    weights, counts, lows, highs = data.sweep(histogram, merge)
    running, found = np.cumsum(weights), np.empty(len(ranks))
    homes = np.minimum(np.searchsorted(running, ranks), _BINS - 1)
    for home in np.unique(homes):
        within = ranks[homes == home] - (running[home] - weights[home])
        found[homes == home] = _select(data, within, lows[home], highs[home], counts[home])
    return found
