"""The weights of each kind of contrast."""

from collections.abc import Mapping, Sequence
from itertools import combinations, pairwise

from multilogit.errors import OptionError, choose

Weights = dict[int, float]


def contrasts(
    kind: str | Mapping[str, Sequence[float]], names: Sequence[str], reference: int
) -> list[tuple[str, Weights]]:
    """Each contrast's label, and its weight for each position among `names`."""
    size = len(names)
    if isinstance(kind, Mapping):
        if any(len(weights) != size for weights in kind.values()):
            raise OptionError(f"Each contrast needs {size} weights, one for each of: {', '.join(names)}.")
        return [(label, dict(enumerate(weights))) for label, weights in kind.items()]
    choose("kind of contrast", kind, ("reference", "adjacent", "pairwise", "mean"))
    if kind == "mean":
        return [(f"{name} vs mean", {k: (k == i) - 1 / size for k in range(size)}) for i, name in enumerate(names)]
    pairs = {
        "reference": ((reference, i) for i in range(size) if i != reference),
        "adjacent": pairwise(range(size)),
        "pairwise": combinations(range(size), 2),
    }
    return [(f"{names[b]} vs {names[a]}", {b: 1.0, a: -1.0}) for a, b in pairs[kind]]
