"""A labelled vector with its covariance: coefficients, margins, contrasts and pooled results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from multilogit import limits
from multilogit.arrays import Array
from multilogit.data.columns import text
from multilogit.data.variables import Variable
from multilogit.display.table import Printable, Table
from multilogit.errors import LimitError, NotApplicableError, OptionError, listing, unknown
from multilogit.results import layouts
from multilogit.results.contrasts import Weights, contrasts
from multilogit.results.testing import Outcome, Tests, wald

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Labels = dict[str, list[Any]]


def interval(estimate: Array, error: Array, level: float, df: Any, logit: bool) -> tuple[Array, Array]:
    """Confidence limits. On the logit scale those of a probability stay between 0 and 1."""
    reach = error * (special.ndtri((1 + level) / 2) if df is None else special.stdtrit(df, (1 + level) / 2))
    if not logit:
        return estimate - reach, estimate + reach
    p = np.clip(estimate, 0, 1)
    inside = (p > 0) & (p < 1)
    safe = np.where(inside, p, 0.5)
    centre, reach = special.logit(safe), reach / (safe * (1 - safe))
    low, high = (np.where(inside | np.isnan(reach), special.expit(centre + sign * reach), p) for sign in (-1, 1))
    return np.minimum(low, p), np.maximum(high, p)


@dataclass(frozen=True, eq=False)
class Estimates(Printable):
    """Estimates with labels and a joint covariance.

    The covariance is held as a root, F with F F' = V, so that errors and tests lose no digits when V is nearly singular.
    """

    title: str
    labels: Labels
    value: Array  # the finite part; NaN where not estimable
    root: Array | None = None  # None if there are no standard errors
    structure: Array | None = None  # the classical root, if `root` is another
    drift: Array | None = None  # under separation: the speed along each diverging direction
    df: Any = None  # of t; None gives z
    level: float = 0.95
    scale: str = "linear"  # or "probability", "logit" (probabilities with such intervals), "log" (shown exponentiated)
    quantity: str = "Estimate"  # on a plot's axis
    heading: str = ""  # over a table's column, if shorter
    ratio: str = "Ratio"  # the quantity once exponentiated
    variables: Mapping[str, Variable] = field(default_factory=dict)  # behind the label columns
    facts: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()
    extras: dict[str, Array] = field(default_factory=dict)  # further columns of `tidy`
    means: dict[str, float] = field(default_factory=dict)  # where `atmeans` put the variables
    residual_df: float = np.inf  # of the fit, for pooling

    @cached_property
    def limit(self) -> Array:
        """The estimates: infinite where they diverge, and NaN where they have no limit."""
        if self.drift is None:
            return self.value
        up, down = (self.drift > 0).any(axis=1), (self.drift < 0).any(axis=1)
        return np.select([(up & down) | np.isnan(self.value), up, down], [np.nan, np.inf, -np.inf], self.value)

    def _statistics(self) -> dict[str, Array]:
        estimate = self.limit
        error = np.full(len(estimate), np.nan)
        if self.root is not None:
            error = np.where(np.isfinite(estimate), np.sqrt(np.einsum("ij,ij->i", self.root, self.root)), np.nan)
        z = estimate / np.where(error > 0, error, np.nan)
        p = 2 * (special.ndtr(-np.abs(z)) if self.df is None else special.stdtr(self.df, -np.abs(z)))
        low, high = interval(estimate, error, self.level, self.df, self.scale == "logit")
        if self.scale == "log":
            with np.errstate(over="ignore"):
                estimate, low, high = np.exp([estimate, low, high])
                error = error * estimate
        return {
            "estimate": estimate,
            "std_error": error,
            "statistic": z,
            "p_value": p,
            "conf_low": low,
            "conf_high": high,
        }

    def tidy(self, exponentiate: bool = False) -> pd.DataFrame:
        """A row for each estimate: its labels, `estimate`, `std_error`, `statistic`, `p_value`, `conf_low`, `conf_high`."""
        shown = self.exponentiated() if exponentiate else self
        labels = {name: layouts.label_column(values) for name, values in self.labels.items()}
        return pd.DataFrame(labels | shown._statistics() | self.extras)

    def exponentiated(self) -> "Estimates":
        """As risk or odds ratios: the limits are exponentiated, the error is multiplied, and z and p stay."""
        return replace(self, scale="log", quantity=self.ratio, heading="")

    @property
    def cov(self) -> pd.DataFrame:
        index = layouts.index_of(self.labels)
        known = np.where(np.isfinite(self.limit), 1.0, np.nan)[:, None]
        root = np.nan * known if self.root is None else self.root * known
        return pd.DataFrame(root @ root.T if root.shape[1] else 0 * known * known.T, index, index)

    def table(
        self,
        statistics: str | Sequence[str] = "estimate",
        *,
        names: str | Sequence[str] | None = None,
        below: Any = None,
    ) -> pd.DataFrame:
        """Outcomes across, as in SPost's `mtable`.

        `statistics` are columns of `tidy`; several get a row each. `names` replace the row labels, and `below` is an
        earlier table that this one is stacked under.
        """
        return layouts.wide(self.tidy(), list(self.labels), statistics, names, below)

    def summary(self) -> Table:
        return layouts.long(self)

    def plot(self, kind: str | None = None, *, x: str | None = None, ax: Any = None) -> "Figure":
        """A matplotlib figure. `kind` is "curves" (the default over a numeric `x`), "stacked" or "intervals"."""
        from multilogit.results.plotting import plot

        return plot(self, kind, x, ax)

    def take(self, rows: Sequence[int]) -> "Estimates":
        """Only some rows, by position."""
        which = list(rows)
        arrays = {
            name: a[which]
            for name in ("value", "root", "structure", "drift", "df")
            if isinstance(a := getattr(self, name), np.ndarray)
        }
        labels = {name: [values[i] for i in which] for name, values in self.labels.items()}
        return replace(
            self, labels=labels, extras={name: values[which] for name, values in self.extras.items()}, **arrays
        )

    def linear(self, weights: Sequence[Weights], labels: Labels, **changes: Any) -> "Estimates":
        """Linear combinations of the rows. Each is a {position: weight}."""
        from scipy.sparse import csr_array

        entries = [(i, k, weight) for i, row in enumerate(weights) for k, weight in row.items() if weight]
        rows, columns, values = zip(*entries) if entries else ((), (), ())
        matrix = csr_array(
            (np.array(values, float), (np.array(rows, int), np.array(columns, int))), (len(weights), len(self.value))
        )

        def combined(array: Array | None) -> Array | None:
            if array is None:
                return None
            result = matrix @ array  # rows that cancel are zero, not rounding error to be tested
            result[np.linalg.norm(result, axis=1) <= 1e-13 * (abs(matrix) @ np.linalg.norm(array, axis=1))] = 0
            return result

        drift = None if self.drift is None else matrix @ self.drift
        if drift is not None:
            drift[np.abs(drift) <= 1e-9 * (abs(matrix) @ np.abs(self.drift))] = 0
        arrays = {
            "value": matrix @ self.value,
            "root": combined(self.root),
            "structure": combined(self.structure),
            "drift": drift,
        }
        return replace(self, labels=labels, **({"extras": {}} | arrays | changes))

    def contrast(
        self, variable: str, kind: str | Mapping[str, Sequence[float]] = "reference", *, reference: Any = None
    ) -> "Estimates":
        """Differences between the values of `variable`, for each outcome. Of effects, these are second differences.

        `kind` is "reference" (each minus the first, or minus `reference`), "adjacent" (each minus the one before),
        "pairwise", "mean", or {label: weights}.
        """
        name = variable if variable in self.labels else f"at_{variable}"
        name = f"at_{variable}" if f"at_{variable}" in self.labels else name
        if name not in self.labels:
            raise OptionError(unknown("variable", variable, self.labels, "among the labels of these estimates"))
        values = list(dict.fromkeys(self.labels[name]))
        if len(values) < 2:
            raise OptionError(f"A contrast needs at least two values of '{variable}'. Give several in at=.")
        if kind == "pairwise" and len(self.value) * (len(values) - 1) // 2 > limits.MARGINS:
            raise LimitError(f"All pairs of {len(values):,} values are past the limit of {limits.MARGINS:,} estimates.")
        first = 0 if reference is None else self._variable(name, values).find(reference)
        wanted = contrasts(kind, [text(value) for value in values], first)
        scale = "log" if self.scale == "log" else "linear"
        return self._across(
            name,
            values,
            wanted,
            scale=scale,
            title=f"{self.title}: contrasts of {variable}",
            quantity=f"Difference in {self.quantity.lower()}",
            heading="Contrast",
        )

    def combine(self, *outcomes: Any, **named: Sequence[Any]) -> "Estimates":
        """Sums of outcomes: `combine("poor", "fair")`, or by name, `combine({"bad": ["poor", "fair"], ...})`."""
        values = self._outcomes()
        groups: dict[Any, Any] = dict(named)
        if len(outcomes) == 1 and isinstance(outcomes[0], Mapping):
            groups |= outcomes[0]
        elif outcomes:
            lists = outcomes if all(isinstance(group, list | tuple) for group in outcomes) else [outcomes]
            groups |= {" + ".join(map(text, group)): group for group in lists}
        if not groups:
            raise OptionError(f"Name the outcomes to add up, from: {listing(map(text, values))}.")
        find = self._variable("outcome", values).find
        members = {
            label: group if isinstance(group, list | tuple | range) else [group] for label, group in groups.items()
        }
        return self._across(
            "outcome", values, [(label, {find(v, "outcome"): 1.0 for v in group}) for label, group in members.items()]
        )

    def cumulative(self) -> "Estimates":
        """The running sum over the outcomes: the probability of each outcome or an earlier one."""
        values = self._outcomes()
        sums = [(value, dict.fromkeys(range(i + 1), 1.0)) for i, value in enumerate(values)]
        return self._across("outcome", values, sums, quantity=f"Cumulative {self.quantity.lower()}")

    def test(self, by: str | None = None) -> Tests:
        """The joint Wald test that all the estimates are zero, or one for each value of the label column `by`."""
        if by is None:
            return Tests("Wald test", {"hypothesis": ["all are zero"]}, [self.wald()])
        if by not in self.labels:
            raise OptionError(unknown("column", by, self.labels))
        groups = layouts.positions(self.labels[by])
        return Tests(
            "Wald tests that all estimates are zero",
            {by: list(groups)},
            [self.take(rows).wald() for rows in groups.values()],
        )

    def wald(self, values: Array | float = 0.0) -> Outcome:
        if self.root is None:
            raise NotApplicableError("These estimates have no covariance, so nothing can be tested.")
        if not np.isfinite(self.limit).all():
            lacking = [
                " ".join(text(column[i]) for column in self.labels.values() if column[i] is not None)
                for i in np.flatnonzero(~np.isfinite(self.limit))
            ]
            raise NotApplicableError(
                f"A Wald test needs finite estimates, but there is none for {listing(lacking, 4)}: it diverges under "
                "separation or is not estimable. Use an LR test or firth=True."
            )
        return wald(self.value - values, self.root, self.structure, self.df)

    def _outcomes(self) -> list[Any]:
        if "outcome" not in self.labels or None in self.labels["outcome"]:
            raise NotApplicableError("These estimates are not by outcome, so outcomes cannot be added up.")
        return list(dict.fromkeys(self.labels["outcome"]))

    def _variable(self, name: str, values: Sequence[Any]) -> Variable:
        return replace(self.variables.get(name, Variable(name)), levels=tuple(values))

    def _across(self, name: str, values: list[Any], wanted: list[tuple[Any, Weights]], **changes: Any) -> "Estimates":
        """Weighted sums over the values of one label column, for each combination of the others."""
        names, place = list(self.labels), {value: i for i, value in enumerate(values)}
        at = names.index(name)
        groups: dict[Any, dict[Any, dict[int, int]]] = {}
        for row, key in enumerate(zip(*self.labels.values())):
            groups.setdefault(key[:at], {}).setdefault(key[at + 1 :], {}).setdefault(place[key[at]], row)
        made = [
            ((*before, label, *after), {rows[i]: weight for i, weight in weights.items()})
            for before, inner in groups.items()
            for label, weights in wanted
            for after, rows in inner.items()
            if weights.keys() <= rows.keys()
        ]
        if not made:
            raise OptionError(f"No rows differ only in '{name}'. Cross its values with the other settings in one at=.")
        keys, weights = zip(*made)
        return self.linear(weights, {column: list(values) for column, values in zip(names, zip(*keys))}, **changes)
