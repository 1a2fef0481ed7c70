"""A block of cases, as plain arrays."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from multilogit.arrays import Array

_CELLS = 280_000  # numbers in a block: enough to outweigh Python's overhead, few enough to stay in cache


@dataclass(frozen=True)
class Rows:
    """The last axis of every array runs over cases. In choice data a first axis runs over alternatives."""

    values: dict[str, Array]  # by variable: numbers, or positions among a factor's levels
    w: Array  # weights; ones if there are none
    tags: dict[str, Array] = field(default_factory=dict)  # y, position, unit, stratum, replicates, available, group

    def __len__(self) -> int:
        return len(self.w)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tags.get("available", self.w).shape

    @property
    def position(self) -> Array:
        """Where each case stands in its partition; in choice data, where one of its rows does."""
        return np.atleast_2d(self.tags["position"])[0]

    def take(self, which: Array | slice) -> "Rows":
        values, tags = ({name: a[..., which] for name, a in part.items()} for part in (self.values, self.tags))
        return Rows(values, self.w[which], tags)

    def tagged(self, **tags: Array) -> "Rows":
        return replace(self, tags=self.tags | tags)

    def split(self, width: int) -> list["Rows"]:
        """Cut into equal blocks, for work that holds `width` numbers for each case."""
        count = -(-len(self) // max(_CELLS // width, 256))
        if count < 2:
            return [self] * count
        edges = np.linspace(0, len(self), count + count % 2 + 1).astype(int)  # an even count balances the threads
        return [self.take(slice(start, stop)) for start, stop in pairwise(edges)]
