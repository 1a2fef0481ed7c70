"""The weights of each kind of contrast."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise
from numbers import Real

import numpy as np

from multilogit.errors import OptionError, choose, listing

Weights = dict[int, float]


def contrasts(
    kind: str | Mapping[str, Sequence[float]], names: Sequence[str], reference: int
) -> list[tuple[str, Weights]]:
    """Each contrast's label, and its weight for each position among `names`."""
    size = len(names)
    if isinstance(kind, Mapping):
        rows = [list(weights) if np.iterable(weights) else [] for weights in kind.values()]
        if not rows or any(len(row) != size or not all(isinstance(w, Real) for w in row) for row in rows):
            raise OptionError(f"Each contrast needs {size} weights, one for each of: {listing(names)}.")
        return [(label, dict(enumerate(weights))) for label, weights in zip(kind, rows)]
    choose("kind of contrast", kind, ("reference", "adjacent", "pairwise", "mean"))
    if kind == "mean":
        return [(f"{name} vs mean", {k: (k == i) - 1 / size for k in range(size)}) for i, name in enumerate(names)]
    pairs = {
        "reference": ((reference, i) for i in range(size) if i != reference),
        "adjacent": pairwise(range(size)),
        "pairwise": combinations(range(size), 2),
    }
    return [(f"{names[b]} vs {names[a]}", {b: 1.0, a: -1.0}) for a, b in pairs[kind]]
