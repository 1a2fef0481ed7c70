"""What margins and changes share: averages under scenarios, and their differences, as labelled estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from multilogit.arrays import Array
from multilogit.display import numbers
from multilogit.errors import NotApplicableError, OptionError
from multilogit.estimation.fitted import Fitted
from multilogit.estimation.model import Model
from multilogit.postestimation.averages import Scenario, average, single_cases, unconditional_root
from multilogit.postestimation.population import Population
from multilogit.postestimation.settings import check_size, is_attribute, predictors
from multilogit.results.coefficients import delta_method
from multilogit.results.estimates import Estimates


@dataclass(frozen=True)
class Comparison:
    """One row of a result, for every outcome: the average under `end`, less that under `start` if there is one."""

    labels: dict[str, Any]
    group: int
    end: Scenario
    start: Scenario | None = None


def check_outcomes(model: Model) -> None:
    if not model.outcomes:
        raise NotApplicableError("Margins of a conditional logit are by alternative. Fit it with alternative=.")


def slots_for(model: Model, name: str, slot: int | None) -> list[int | None]:
    """An attribute changes for one alternative at a time, since raising all of them alike changes nothing."""
    if not is_attribute(model, name):
        return [None]
    return list(range(len(model.outcomes))) if slot is None else [slot]


def estimate(
    fitted: Fitted,
    people: Population | None,
    wanted: Sequence[Comparison],
    title: str,
    unconditional: bool,
    **fields: Any,
) -> tuple[Estimates, Array]:
    """The comparisons, by outcome, and the two averages behind each (NaN where there is no start)."""
    model, size = fitted.model, fitted.model.family.outcomes
    if unconditional and people is None:
        raise OptionError("unconditional=True needs the estimation sample, so it cannot be combined with data=.")
    places: list[dict[Scenario, int]] = [{} for _ in (people.groups if people else [()])]
    for one in wanted:
        for scenario in filter(None, (one.start, one.end)):
            places[one.group].setdefault(scenario, len(places[one.group]))
    scenarios, each = [list(place) for place in places], len(places[0])
    check_size(model, len(scenarios) * each * size)
    # Once every variable is set, all rows give the same answer, unless their choice sets differ.
    alike = (
        not unconditional and not model.design.choice and all(_sets_all(model, s) for group in scenarios for s in group)
    )
    rows = single_cases(model, len(scenarios)) if people is None or alike else people.rows
    found = average(model, rows, scenarios, slopes=model.root is not None)

    shown = [1 - (fitted.base or 0)] if model.kind == "logit" else range(size)
    ends, starts = (
        np.array(
            [
                -1 if s is None else (c.group * each + places[c.group][s]) * size + j
                for j in shown
                for c, s in zip(wanted, side)
            ]
        )
        for side in ([c.end for c in wanted], [c.start for c in wanted])
    )

    def differences(array: Array) -> Array:
        result = array[ends]
        result[starts >= 0] -= array[starts[starts >= 0]]
        return result

    names = dict.fromkeys(name for one in wanted for name in one.labels)
    labels = {"outcome": [model.outcomes[j] for j in shown for _ in wanted]}
    labels |= {name: [one.labels.get(name) for one in wanted] * len(shown) for name in names}
    result = delta_method(fitted, title, labels, differences(found.value), differences(found.jacobian), **fields)
    facts = []
    if people is not None:
        cases = (
            people.rows.sweep(lambda block: block.w.sum() if people.counts else len(block))
            if alike
            else found.total
            if people.counts
            else found.cases
        )
        facts = [("Number of obs", numbers.count(cases))]
    if unconditional and people is not None:
        root = differences(unconditional_root(fitted, people, scenarios, found))
        result = replace(result, root=root, structure=np.hstack([result.structure, np.nan_to_num(root)]))  # type: ignore[list-item]
        facts.append(("Variance", "unconditional"))
    ends_and_starts = np.array([np.where(starts >= 0, found.value[starts], np.nan), found.value[ends]])
    return replace(result, facts=facts), ends_and_starts


def _sets_all(model: Model, scenario: Scenario) -> bool:
    return {edit.name for edit in scenario.edits if not edit.relative}.issuperset(predictors(model))
