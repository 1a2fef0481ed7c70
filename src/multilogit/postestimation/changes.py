"""Discrete changes in probability: SPost's `mchange`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np

from multilogit.data import quantiles
from multilogit.data.columns import text
from multilogit.display.table import Table
from multilogit.errors import OptionError, choose
from multilogit.estimation.fitted import Fitted
from multilogit.postestimation import settings
from multilogit.postestimation.averages import Edit, Scenario
from multilogit.postestimation.comparisons import Comparison, check_outcomes, estimate, slots_for
from multilogit.postestimation.margins import Scope, step_error
from multilogit.results.estimates import Estimates
from multilogit.results.layouts import shown

AMOUNTS = ("binary", "one", "sd", "delta", "range", "marginal")
Change = tuple[str, Scenario | None, Scenario]


@dataclass(frozen=True, eq=False)
class Changes(Estimates):
    """Changes in probability. `average` holds the average predictions that they start from."""

    average: Estimates | None = field(default=None, kw_only=True)

    def summary(self) -> Table:
        table = super().summary()
        if self.average is None:
            return table
        pairs = zip(self.average.labels["outcome"], self.average.value)
        return replace(
            table,
            notes=[*table.notes, "Average predictions: " + ", ".join(f"{text(o)} {p:.4f}" for o, p in pairs) + "."],
        )


@dataclass(frozen=True)
class Amounts:
    """How far numeric variables are moved."""

    names: tuple[str, ...]
    delta: Any
    centered: bool
    trim: float | None
    between: Mapping[str, Any]
    binary: bool

    def __post_init__(self) -> None:
        for name in self.names:
            choose("amount", name, (*AMOUNTS, "all"))
        for step in self.delta.values() if isinstance(self.delta, Mapping) else [self.delta] * (self.delta is not None):
            if not isinstance(step, Real) or not np.isfinite(step) or not step:
                raise OptionError(f"delta={step!r} is not a number other than zero.")
        if "delta" in self.names and self.delta is None:
            raise OptionError("amount='delta' needs delta=, the size of the change.")
        if self.trim is not None and not (isinstance(self.trim, Real) and 0 < self.trim < 50):
            raise OptionError(f"trim={self.trim!r} is not a percentage between 0 and 50, such as 5.")

    def of(self, name: str) -> tuple[list[str], float | None]:
        """A variable's amounts, and its delta. As in SPost, a delta takes the place of the standard deviation."""
        delta = self.delta.get(name) if isinstance(self.delta, Mapping) else self.delta
        names = (
            AMOUNTS
            if "all" in self.names
            else self.names + ("sd",) * (delta is not None) + ("range",) * bool(self.trim)
        )
        return list(dict.fromkeys("sd" if amount == "delta" else amount for amount in names)), delta


def changes(
    fitted: Fitted, scope: Scope, variables: Any, amounts: Amounts, at: Any, atmeans: bool, alternative: Any
) -> Changes:
    model = fitted.model
    check_outcomes(model)
    chosen = list(dict.fromkeys(settings.as_list(variables))) or list(amounts.between) or settings.predictors(model)
    for name in [*chosen, *amounts.between, *(amounts.delta if isinstance(amounts.delta, Mapping) else ())]:
        settings.predictor(model, name)
    grid = settings.grid(model, at, model.family.outcomes)
    if len(grid) > 1:
        raise OptionError(
            "changes() takes one value for each variable in at=. Call it once for each, or use margins()."
        )
    people = scope.people(fitted, [], set())
    resolver = settings.Resolver(model, people, settings.slot_of(model, alternative))
    edits, fixed = resolver.edits(grid[0], atmeans, 0)
    base, wanted = Scenario(edits), []
    for name in chosen:
        for slot in slots_for(model, name, resolver.slot):
            where = {"alternative": None if slot is None else model.outcomes[slot]} if model.design.choice else {}
            found = (_numeric if model.design.variables[name].levels is None else _factor)(
                resolver, base, name, slot, amounts
            )
            wanted += [
                Comparison({"term": name, **where, "change": label}, 0, end, start) for label, start, end in found
            ]
    if not wanted:
        raise OptionError("There is nothing to change: the model has no predictors, or amount= is empty.")
    notes = [f"At: {', '.join(f'{name} = {shown(value)}' for name, value in fixed.items())}."] if fixed else []
    title = "Changes in probability" + " at the means" * atmeans
    look = {"quantity": "Change in probability", "heading": "Change", "notes": notes}
    result, (starts, ends) = estimate(
        fitted, people, [*wanted, Comparison({}, 0, base)], title, scope.unconditional, **look
    )
    last = np.arange(len(ends)) % (len(wanted) + 1) == len(wanted)
    average = result.take(np.flatnonzero(last).tolist())
    average = replace(
        average,
        title="Average predictions",
        labels={"outcome": average.labels["outcome"]},
        scale="logit",
        quantity="Probability",
        heading="Margin",
    )
    result = replace(result, extras={"start": starts, "end": np.where(np.isnan(starts), np.nan, ends)}).take(
        np.flatnonzero(~last).tolist()
    )
    return Changes(**{f.name: getattr(result, f.name) for f in fields(Estimates)}, average=average)


def _factor(
    resolver: settings.Resolver, base: Scenario, name: str, slot: int | None, amounts: Amounts
) -> Iterator[Change]:
    levels = resolver.model.design.variables[name].levels or ()
    settings.check_size(resolver.model, len(levels) * (len(levels) - 1) // 2 * resolver.model.family.outcomes)
    cases = [base.edited(Edit(name, level, slot=slot)) for level in range(len(levels))]
    for a, b in combinations(range(len(levels)), 2):
        yield f"{text(levels[b])} vs {text(levels[a])}", cases[a], cases[b]


def _numeric(
    resolver: settings.Resolver, base: Scenario, name: str, slot: int | None, amounts: Amounts
) -> Iterator[Change]:
    design = resolver.model.design

    def between(label: str, start: float, end: float) -> Change:
        return label, base.edited(Edit(name, start, slot=slot)), base.edited(Edit(name, end, slot=slot))

    def moved(label: str, step: float) -> Change:
        if not amounts.centered:
            return label, base, base.edited(Edit(name, step, True, slot))
        return (
            f"{label} centered",
            base.edited(Edit(name, -step / 2, True, slot)),
            base.edited(Edit(name, step / 2, True, slot)),
        )

    if name in amounts.between:
        ends = [design.variables[name].number(value) for value in settings.as_list(amounts.between[name])]
        if len(ends) != 2:
            raise OptionError(f'between= takes a start and an end for each variable, as in {{"{name}": (20, 60)}}.')
        yield between(f"{shown(ends[0])} to {shown(ends[1])}", *ends)
        return
    column, (names, delta) = resolver.column(name, 0, slot), amounts.of(name)
    found, others = column.sweep(
        lambda block: (quantiles.Moments.of(*block), np.count_nonzero(block[0] * (block[0] - 1)))
    )
    if amounts.binary and not others:
        names = ["binary"]
    counts = bool(resolver.people and resolver.people.counts)
    for amount in names:
        if amount == "binary":
            yield between("0 to 1", 0, 1)
        elif amount == "one" or (amount == "sd" and delta is not None):
            step = 1 if amount == "one" or delta is None else delta
            if amount == "one" or step != 1 or "one" not in names:
                yield moved(f"{step:+g}", step)
        elif amount == "sd":
            if found.count < 2 and not counts:
                raise OptionError(f"One row has no standard deviation of '{name}'. Give delta=, or another amount=.")
            yield moved("+SD", found.sd(counts))
        elif amount == "range" and amounts.trim:
            scale = 1 if counts else found.count / found.weight  # sampling weights then add up to the rows
            cuts = quantiles.interpolated(
                column.map(lambda b, s=scale: (b[0], b[1] * s)),
                [amounts.trim / 100, 1 - amounts.trim / 100],
                beyond=True,
            )  # type: ignore[misc]
            yield between(f"{amounts.trim:g}% to {100 - amounts.trim:g}%", *cuts)
        elif amount == "range":
            yield between("range", found.low, found.high)
        elif not design.steps_in(name):
            yield "marginal", None, replace(base, by=name, slot=slot)
        elif len(names) == 1:
            raise step_error(name)
