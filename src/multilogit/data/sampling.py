"""How the rows were sampled: weights, clusters, survey designs and replicate weights."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from multilogit import limits
from multilogit.arrays import Array
from multilogit.errors import LimitError, OptionError, choose

_METHODS = ("brr", "fay", "jk1", "jkn", "sdr", "bootstrap")


@dataclass(frozen=True)
class Survey:
    """A survey design, as in Stata's `svyset`. Each field but `single_unit` names a column.

    `fpc` holds a stratum's sampling rate (1 or less) or its number of PSUs in the population. Members of the
    subpopulation have a `subpop` that is true or not zero. `single_unit` says what a stratum with one PSU adds to the
    variance: "certainty" (nothing), "scaled" (the average of the others) or "centered" (its distance from the mean).
    """

    psu: str | None = None
    strata: str | None = None
    weights: str | None = None
    fpc: str | None = None
    subpop: str | None = None
    single_unit: str | None = None

    def __post_init__(self) -> None:
        for option in ("psu", "strata", "weights", "fpc", "subpop"):
            _check_name(option, getattr(self, option))
        if self.single_unit is not None:
            choose("single_unit", self.single_unit, ("certainty", "scaled", "centered"))


@dataclass(frozen=True)
class Replicates:
    """Replicate weights: `columns` hold them and `weights` holds the full sample's.

    `method` is "brr", "fay" (with `rho`), "jk1", "jkn" (with `strata`, the stratum of each replicate), "sdr" or
    "bootstrap". `df` overrides the degrees of freedom, and `subpop` names a column as in `Survey`.
    """

    columns: Sequence[str]
    _: KW_ONLY
    weights: str | None = None
    method: str | None = None
    rho: float | None = None
    strata: Sequence[Any] | None = None
    df: int | None = None
    subpop: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.columns, str) or len(self.columns) < 2:
            raise OptionError("Replicates needs a list of at least two columns of replicate weights.")
        object.__setattr__(self, "columns", tuple(self.columns))
        if self.method is None:
            raise OptionError(f"Replicates needs method=, from the survey's documentation: {', '.join(_METHODS)}.")
        object.__setattr__(self, "method", str(self.method).lower())
        choose("replicate method", self.method, _METHODS)
        if self.weights is None:
            raise OptionError("Replicates needs weights=, the column of the full sample's weights.")
        if (self.method == "fay") != (self.rho is not None) or not 0 <= (self.rho or 0) < 1:
            raise OptionError("rho= goes with method='fay', which needs it: Fay's coefficient, from 0 to below 1.")
        if (self.method == "jkn") != (self.strata is not None and len(self.strata) == len(self.columns)):
            raise OptionError("strata= goes with method='jkn', which needs it: the stratum of each replicate column.")

    @property
    def multipliers(self) -> Array:
        """Each replicate's factor in the variance."""
        count = len(self.columns)
        if self.strata is not None:
            sizes = Counter(self.strata)
            return np.array([1 - 1 / sizes[stratum] for stratum in self.strata])
        top = {"fay": (1 - (self.rho or 0)) ** -2, "jk1": count - 1, "sdr": 4}.get(str(self.method), 1)
        return np.full(count, top / count)

    @property
    def degrees_of_freedom(self) -> int | None:
        """As in Stata, bootstrap and successive-difference replicates give z tests."""
        if self.df is not None or self.method in ("bootstrap", "sdr"):
            return self.df
        return len(self.columns) - (1 if self.strata is None else len(set(self.strata)))


@dataclass(frozen=True)
class Sampling:
    """A fit's options on weights and variances, checked against each other."""

    freq: str | None = None
    weights: str | None = None
    robust: bool = False
    cluster: str | None = None
    survey: Survey | None = None
    replicates: Replicates | None = None
    bootstrap: int | None = None
    seed: int | None = None
    design: Survey = field(init=False)  # all of the above as one design: a cluster is a PSU in the only stratum

    def __post_init__(self) -> None:
        for option in ("freq", "weights", "cluster"):
            _check_name(option, getattr(self, option))
        for option, kind in (("survey", Survey), ("replicates", Replicates), ("robust", bool)):
            if not isinstance(value := getattr(self, option), kind | None):
                raise OptionError(
                    f"{option}={value!r} is not {'True or False' if kind is bool else 'an ml.' + kind.__name__}."
                )
        for option, others in _CONFLICTS.items():
            for other in others:
                if getattr(self, option) and getattr(self, other):
                    raise OptionError(f"{option}= cannot be combined with {other}=. {_ADVICE[option]}")
        self._check_bootstrap()
        if self.replicates:
            design = Survey(weights=self.replicates.weights, subpop=self.replicates.subpop)
        else:
            design = self.survey or Survey(psu=self.cluster, weights=self.freq or self.weights)
        object.__setattr__(self, "design", design)

    def _check_bootstrap(self) -> None:
        if self.seed is not None and (not isinstance(self.seed, Integral) or self.seed < 0):
            raise OptionError(f"seed={self.seed!r} is not a whole number of 0 or more.")
        if self.bootstrap is None:
            return
        if not isinstance(self.bootstrap, Integral) or self.bootstrap < 2:
            raise OptionError(f"bootstrap={self.bootstrap!r} is not a number of replications. Try bootstrap=999.")
        if self.bootstrap > limits.REPLICATES:
            raise LimitError(f"bootstrap={self.bootstrap:,} is past the limit of {limits.REPLICATES:,} replications.")

    @property
    def method(self) -> str:
        """The kind of variance: classical, robust, cluster, survey, replicates or bootstrap."""
        chosen = [name for name in ("bootstrap", "replicates", "survey", "cluster") if getattr(self, name)]
        return chosen[0] if chosen else "robust" if self.robust or self.weights else "classical"

    @property
    def designed(self) -> bool:
        return bool(self.survey or self.replicates)

    @property
    def columns(self) -> list[str]:
        design = self.design
        named = [design.weights, design.psu, design.strata, design.fpc, design.subpop]
        return [name for name in named if name] + list(self.replicates.columns if self.replicates else ())


_CONFLICTS = {
    "survey": ("freq", "weights", "cluster", "replicates"),
    "replicates": ("freq", "weights", "cluster", "bootstrap"),
    "freq": ("weights",),
}
_ADVICE = {
    "survey": "Give the weights and clusters inside ml.Survey, as weights= and psu=.",
    "replicates": "The replicate weights already describe the whole design.",
    "freq": "Use freq= for counts of identical cases and weights= for sampling weights.",
}


def _check_name(option: str, value: object) -> None:
    if value is not None and not isinstance(value, str):
        raise OptionError(f"{option}= takes the name of a column, not a {type(value).__name__}. Add it to the data.")
