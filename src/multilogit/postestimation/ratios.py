"""Odds between every pair of outcomes (SPost's `listcoef`), and willingness to pay."""

from dataclasses import dataclass, field, fields, replace
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multilogit.arrays import Array
from multilogit.data.columns import text
from multilogit.data.quantiles import Moments
from multilogit.data.rows import Rows
from multilogit.display.table import Table
from multilogit.errors import NotApplicableError, OptionError, unknown
from multilogit.estimation.fitted import Fitted
from multilogit.postestimation.hypotheses import equations
from multilogit.postestimation.settings import check_size
from multilogit.results.coefficients import coefficients, is_constant
from multilogit.results.estimates import Estimates, Labels
from multilogit.results.listings import frame_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Odds(Estimates):
    """Log odds of `outcome` against `versus`. `tidy` adds `odds_ratio`, the column's `sd`, and `odds_ratio_sd`."""

    base: Any = field(default=None, kw_only=True)
    indicators: frozenset[str] = field(default=frozenset(), kw_only=True)  # columns that are only 0 or 1

    def summary(self) -> Table:
        if not self.extras:
            return super().summary()
        names = {
            "estimate": "b",
            "statistic": "z",
            "p_value": "P>|z|",
            "odds_ratio": "e^b",
            "odds_ratio_sd": "e^(b SD)",
            "sd": "SD",
        }
        return frame_table(
            self.tidy().set_index(list(self.labels))[list(names)].rename(columns=names), self.title, self.notes
        )

    def plot(self, kind: str | None = None, *, x: str | None = None, ax: Any = None) -> "Figure":
        """SPost's odds-ratio plot: per SD, or from 0 to 1. A line joins outcomes that do not differ significantly."""
        if kind or "versus" not in self.labels or not self.extras:
            return super().plot(kind, x=x, ax=ax)
        from multilogit.display import plots
        from multilogit.results.plotting import term_caption

        table = self.tidy()
        per_sd = ~table["term"].isin(self.indicators) & table["sd"].notna()
        table["row"] = [term_caption(self, term) + (" (+SD)" if sd else "") for term, sd in zip(table["term"], per_sd)]
        table["estimate"] *= table["sd"].where(per_sd, 1)
        table["first"], table["second"] = table["outcome"].map(text), table["versus"].map(text)
        points = table[table["versus"] == self.base].assign(outcome=lambda t: t["first"])
        origin = pd.DataFrame({"row": points["row"].unique(), "outcome": text(self.base), "estimate": 0.0})
        links = table[(table["p_value"] > 1 - self.level) & (table["first"] < table["second"])]
        order = {text(level): i for i, level in enumerate(self.variables["outcome"].levels or ())}
        points = pd.concat([origin, points[origin.columns]]).sort_values(
            "outcome", key=lambda o: o.map(order), kind="stable"
        )
        return plots.odds(
            points, links[["row", "first", "second"]], xlabel=f"Log odds against {text(self.base)}", ax=ax
        )


def column_moments(fitted: Fitted) -> dict[str, Moments]:
    """Of each column of the design, over the estimation sample with its weights."""
    design = fitted.model.design

    def each(rows: Rows) -> dict[str, Moments | None]:
        x, offered = design.encode(rows.values, rows.shape), rows.tags.get("available", slice(None))
        w = np.broadcast_to(rows.w, rows.shape)[offered]
        return {
            column.name: Moments.of(values[offered], w)
            for column, values in zip(design.columns, x)
            if column.alternative is None
        }

    return (
        fitted.evidence.sample.rows.expand(lambda rows: rows.split(len(design.columns))).sweep(each)
        if fitted.evidence
        else {}
    )


def odds(fitted: Fitted) -> Odds:
    model = fitted.model
    names, estimates = coefficients(fitted, everything=True)
    if model.kind == "mlogit":
        slopes = equations(fitted, "odds()", 2)
        check_size(model, len(slopes[0]) * len(slopes) * (len(slopes) - 1))
        keys = [(name, a, b) for name in slopes[0] for a, b in permutations(slopes, 2)]
        labels: Labels = {"term": [name for name, _, _ in keys]}
        labels |= {
            "outcome": [model.outcomes[a] for _, a, _ in keys],
            "versus": [model.outcomes[b] for _, _, b in keys],
        }
        pairs = estimates.linear([{slopes[a][name]: 1.0, slopes[b][name]: -1.0} for name, a, b in keys], labels)
    else:
        own = [i for i, c in enumerate(names) if not c.omitted and not is_constant(fitted, c)]
        pairs = estimates.take([i for i in own if names[i].outcome is None or names[i].outcome != fitted.base])
    found, counts = column_moments(fitted), bool(fitted.record and fitted.record.sampling.freq)
    sd = np.array([found[term].sd(counts) if term in found else np.nan for term in pairs.labels["term"]])
    b = pairs.tidy()["estimate"].to_numpy()
    with np.errstate(over="ignore"):
        extras = {"odds_ratio": np.exp(b), "sd": sd, "odds_ratio_sd": np.exp(b * sd)}
    pairs = replace(pairs, title="Factor changes in the odds", extras=extras)
    indicators = frozenset(
        n
        for n, m in found.items()
        if (m.low, m.high) == (0, 1) and np.isclose(m.squares / m.weight, m.mean * (1 - m.mean))
    )
    base = None if fitted.base is None else model.outcomes[fitted.base]
    return Odds(**{f.name: getattr(pairs, f.name) for f in fields(Estimates)}, base=base, indicators=indicators)


def willingness_to_pay(fitted: Fitted, price: str) -> Estimates:
    """Minus each coefficient over that of the price, with delta-method errors."""
    if not fitted.model.design.choice:
        raise NotApplicableError("Willingness to pay needs a conditional logit, with a price among its attributes.")
    names, estimates = coefficients(fitted)
    attributes = {c.name: i for i, c in enumerate(names) if c.outcome is None}
    if price not in attributes:
        raise OptionError(unknown("attribute", price, attributes, "with a coefficient in the model"))
    design, at = fitted.model.design, attributes[price]
    if len(design.involving(design.columns[names[at].column or 0].variables)) > 1:
        raise NotApplicableError(
            f"'{price}' enters several terms, so there is no single value of money. Use lincom or margins."
        )
    b: Array = estimates.tidy()["estimate"].to_numpy()
    if not np.isfinite(b[at]):
        raise NotApplicableError(f"The coefficient of '{price}' has no finite estimate, so nothing can be priced.")
    others = [i for i in range(len(names)) if i != at]
    slopes = [{i: -1 / b[at], at: estimates.value[i] / b[at] ** 2} for i in others]
    ratios = estimates.linear(slopes, estimates.take(others).labels, title=f"Willingness to pay, in units of {price}")
    return replace(ratios, value=-estimates.value[others] / b[at], quantity="Willingness to pay", heading="WTP")
