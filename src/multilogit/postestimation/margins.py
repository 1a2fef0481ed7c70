"""Predictive margins, marginal effects and elasticities: Stata's `margins`, and SPost's `mtable` and `mgen`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from multilogit.data.columns import text
from multilogit.errors import NotApplicableError, OptionError, choose, listing
from multilogit.estimation.fitted import Fitted
from multilogit.estimation.model import Model
from multilogit.postestimation import settings
from multilogit.postestimation.averages import Edit, Scenario
from multilogit.postestimation.comparisons import Comparison, check_outcomes, estimate, slots_for
from multilogit.postestimation.population import Population, population
from multilogit.results.estimates import Estimates
from multilogit.results.layouts import STATISTICS, shown

_EFFECTS = {"dydx": "dy/dx", "eyex": "ey/ex", "eydx": "ey/dx", "dyex": "dy/ex"}
_QUANTITIES = {
    "dydx": "Effect on probability",
    "eyex": "Elasticity",
    "eydx": "Effect on log probability",
    "dyex": "Semi-elasticity",
}


@dataclass(frozen=True)
class Scope:
    """Which rows are averaged over, and how."""

    data: Any = None
    where: Any = None
    weighted: bool = True
    unconditional: bool = False

    def people(self, fitted: Fitted, over: list[str], fixed: set[str]) -> Population | None:
        """None if the model has no data and the settings need none."""
        if self.unconditional and (self.data is not None or not self.weighted):
            raise OptionError(
                "unconditional=True is about the weighted estimation sample: leave out data= and weighted=."
            )
        if (
            self.data is None
            and fitted.evidence is None
            and not over
            and fixed.issuperset(settings.predictors(fitted.model))
        ):
            return None
        return population(fitted, self.data, over, self.where, self.weighted, fixed)


def margins(
    fitted: Fitted,
    scope: Scope,
    at: Any,
    over: Any,
    dydx: Any,
    atmeans: bool,
    effect: str,
    interval: str,
    alternative: Any,
) -> Estimates:
    model = fitted.model
    check_outcomes(model)
    choose("effect", effect, _EFFECTS)
    choose("interval", interval, ("logit", "symmetric"))
    slot, groups = settings.slot_of(model, alternative), list(dict.fromkeys(settings.as_list(over)))
    changed = (
        settings.predictors(model) if settings.as_list(dydx) == ["*"] else list(dict.fromkeys(settings.as_list(dydx)))
    )
    if effect != "dydx" and not changed:
        raise OptionError(f"effect='{effect}' needs dydx=, the variables that it is with respect to.")
    effects = [one for name in changed for one in _effects(model, name, effect, slot)]
    grid = settings.grid(model, at, model.family.outcomes * max(len(effects), 1))
    people = scope.people(fitted, groups, settings.literal(grid) if slot is None else set())
    keys = people.groups if people else [()]
    settings.check_size(model, len(grid) * len(keys) * model.family.outcomes * max(len(effects), 1))

    resolver, over_variables = settings.Resolver(model, people, slot), people.over if people else {}
    taken = {"outcome", *STATISTICS, *(name for one in effects for name in one.labels)}
    over_names = {name: f"over_{name}" if name in taken else name for name in over_variables}
    at_names = {name: f"at_{name}" if name in taken | set(groups) else name for one in grid for name in one}
    points = []
    for setting in grid:
        for group, key in enumerate(keys):
            edits, values = resolver.edits(setting, atmeans, group)
            labels = {at_names[name]: values.get(name) for name in at_names}
            labels |= {over_names[name]: (v.levels or ())[i] for (name, v), i in zip(over_variables.items(), key)}
            points.append(Comparison(labels, group, Scenario(edits)))
    wanted = _cross(effects, points) if effects else points

    variables = {at_names[name]: model.design.variables[name] for name in at_names}
    variables |= {over_names[name]: variable for name, variable in over_variables.items()}
    means = resolver.named_means(points[0].end.edits[: -len(grid[0]) or None]) if atmeans and len(keys) == 1 else {}
    notes = [f"Means: {listing((f'{name} = {shown(value)}' for name, value in means.items()), 40)}."] if means else []
    if any(one.start for one in effects):
        notes.append("For a factor, the effect is the discrete change from its reference level.")
    if effects:
        title = "Marginal effects at the means" if atmeans else "Average marginal effects"
        look = {"quantity": _QUANTITIES[effect], "heading": _EFFECTS[effect]}
    else:
        title = "Adjusted predictions at the means" if atmeans else "Predictive margins"
        look = {
            "quantity": "Probability",
            "heading": "Margin",
            "scale": "logit" if interval == "logit" else "probability",
        }
    return estimate(
        fitted, people, wanted, title, scope.unconditional, variables=variables, notes=notes, means=means, **look
    )[0]


def _effects(model: Model, name: str, effect: str, slot: int | None) -> Iterator[Comparison]:
    """A derivative for a number, and for a factor the change from its reference level to each other level."""
    levels, log_y, log_x = settings.predictor(model, name).levels, effect[0] == "e", effect[2] == "e"
    if levels is None and model.design.steps_in(name):
        raise step_error(name)
    if levels is not None and log_x:
        raise NotApplicableError(
            f"'{name}' is a factor, which cannot change by a percentage. Use effect='dydx' or 'eydx'."
        )
    for one in slots_for(model, name, slot):
        where = {"alternative": None if one is None else model.outcomes[one]} if model.design.choice else {}
        if levels is None:
            yield Comparison({"term": name, **where}, 0, Scenario(by=name, slot=one, log_y=log_y, log_x=log_x))
            continue
        cases = [Scenario((Edit(name, level, slot=one),), log_y=log_y) for level in range(len(levels))]
        reference = cases[model.design.reference(name)]
        for level, case in zip(levels, cases):
            if case is not reference:
                yield Comparison({"term": f"{name}[{text(level)}]", **where}, 0, case, reference)


def step_error(name: str) -> NotApplicableError:
    return NotApplicableError(
        f"The model is a step function of '{name}', so a derivative would miss its effect. "
        f"Use changes('{name}'), or margins at chosen values of it."
    )


def _cross(effects: list[Comparison], points: list[Comparison]) -> list[Comparison]:
    made: dict[tuple[Scenario, Scenario], Scenario] = {}  # so that a reference level is averaged once

    def at(point: Scenario, scenario: Scenario) -> Scenario:
        return made.setdefault((point, scenario), replace(scenario, edits=point.edits + scenario.edits))

    return [
        Comparison(
            one.labels | point.labels, point.group, at(point.end, one.end), one.start and at(point.end, one.start)
        )
        for one in effects
        for point in points
    ]
