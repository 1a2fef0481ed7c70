"""The engine behind margins and changes: averages of probabilities and their slopes, with analytic Jacobians."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from multilogit.arrays import Array
from multilogit.data.blocks import Blocks
from multilogit.data.rows import Rows
from multilogit.errors import NotApplicableError
from multilogit.estimation import resampling
from multilogit.estimation.fitted import Fitted
from multilogit.estimation.likelihood import Block
from multilogit.estimation.model import Model, within
from multilogit.estimation.separation import Divergence
from multilogit.formula.expressions import Shares
from multilogit.postestimation.population import Population, group_of


class Edit(NamedTuple):
    """Set a variable, or add to it. In choice data `slot` confines this to one alternative."""

    name: str
    value: Any
    relative: bool = False
    slot: int | None = None


@dataclass(frozen=True, eq=False)
class Scenario:
    """What to average, once the edits are made: p or log p, or its slope `by` a variable or by that variable's log."""

    edits: tuple[Edit, ...] = ()
    by: str | None = None
    slot: int | None = None
    log_y: bool = False
    log_x: bool = False

    def edited(self, *edits: Edit) -> "Scenario":
        return replace(self, edits=self.edits + edits)

    def values(self, rows: Rows) -> dict[str, Any]:
        values = dict(rows.values)
        for name, value, relative, slot in self.edits:
            new, old = values[name] + value if relative else value, values[name]
            if slot is not None and isinstance(old, Shares):
                only = np.eye(len(old.shares))[new][:, None, None] if not isinstance(new, Shares) else new.shares
                new = Shares(np.where(_only(slot, rows), only, old.shares))
            elif slot is not None:
                new = np.where(_only(slot, rows), new, old)
            values[name] = new
        return values


def _only(slot: int, rows: Rows) -> Array:
    return np.arange(rows.shape[0])[:, None] == slot


Scenarios = Sequence[Sequence[Scenario]]  # by group; each group has as many


def _evaluate(
    model: Model, scenarios: Sequence[Scenario], rows: Rows, slopes: bool
) -> Iterator[tuple[Array, Array, Any]]:
    """For each scenario: the quantity in every row (J by n), the rows' weights, and the weighted sum's Jacobian."""
    design, family, basis = model.design, model.family, model.basis
    raw, stale = np.empty((len(design.columns), *rows.shape)), None
    for scenario in scenarios:
        values, changed = scenario.values(rows), {edit.name for edit in scenario.edits}
        design.rebuild(
            raw, range(len(raw)) if stale is None else design.involving(stale | changed), values, basis.shift
        )
        stale = changed
        block, unknown = model.prepare(raw, rows)
        eta = block.predictors(family, model.theta)
        p = family.probabilities(eta)
        # A logarithm has no meaning for an alternative that a case lacks.
        w = rows.w * rows.tags["available"] if scenario.log_y and design.choice else rows.w
        scaled = np.broadcast_to(w, p.shape) if scenario.log_y else w * p
        gradient, jacobian = family.log_gradient(eta, p) if slopes else None, None
        if scenario.by is None:
            with np.errstate(divide="ignore"):
                quantity = np.log(p) if scenario.log_y else p
            if gradient is not None:
                gradient *= scaled[:, None]
                jacobian = family.pullback(gradient, block.x)
        else:
            dx, unknown = _change(model, scenario, values, block, (eta, p), unknown)
            slope, bend = family.log_slope(eta, p, family.predictors(model.theta, dx))
            quantity = slope if scenario.log_y else p * slope
            if gradient is not None:
                gradient *= scaled[:, None]
                curvature = scaled[:, None] * bend
                if not scenario.log_y:
                    curvature += gradient * slope[:, None]
                jacobian = family.pullback(curvature, block.x) + family.pullback(gradient, dx)
        if unknown is not None:
            quantity = np.where(unknown, np.nan, quantity)
        yield np.where(w > 0, quantity, 0) if w.ndim > 1 else quantity, w, jacobian


def _change(
    model: Model,
    scenario: Scenario,
    values: dict[str, Any],
    block: Block,
    at: tuple[Array, Array],
    unknown: Array | None,
) -> tuple[Array, Array | None]:
    """How the working columns move with the variable, and where the slope is therefore not estimable."""
    rows, by = block.rows, scenario.by or ""
    dx = model.design.derivative(values, rows.shape, by)
    if scenario.log_x:
        dx *= values[by]
    if scenario.slot is not None:
        dx *= _only(scenario.slot, rows)
    dx = within(dx, rows)
    if unknown is None:
        return model.basis.rotate(dx), None
    unknown, dx = unknown | model.basis.outside(dx), model.basis.rotate(dx)
    return dx, unknown | _steep(model, model.divergence, dx, at, scenario.log_y) if model.divergence else unknown


def _steep(model: Model, divergence: Divergence, dx: Array, at: tuple[Array, Array], log: bool) -> Array:
    """Where a slope grows without bound: at rows that lie on a separating boundary."""
    family, steep = model.family, np.zeros(at[1].shape, bool)
    for ray in divergence.rays:
        slope = family.log_slope(*at, family.predictors(ray, dx))[0]
        steep |= (np.abs(slope) > divergence.tolerance(dx)) & (log | (at[1] > 0))
    return steep


def _sums(model: Model, scenarios: Scenarios, slopes: bool, rows: Rows) -> dict[int, tuple[Any, ...]]:
    group, size = group_of(rows), model.family.outcomes
    totals, weights = np.empty((2, len(scenarios[group]), size))
    jacobians = np.empty((*totals.shape, len(model.theta))) if slopes else None
    for s, (quantity, w, jacobian) in enumerate(_evaluate(model, scenarios[group], rows, slopes)):
        totals[s], weights[s] = quantity @ w if w.ndim == 1 else (quantity * w).sum(axis=1), w.sum(axis=-1)
        if jacobians is not None:
            jacobians[s] = jacobian
    return {group: (totals, weights, jacobians, float(rows.w.sum()), len(rows))}


@dataclass(frozen=True)
class Averages:
    """Each array runs over groups, scenarios and outcomes, flattened."""

    value: Array
    jacobian: Array
    weight: Array
    total: float  # the weight of the rows averaged over
    cases: int


def _split(model: Model, rows: Blocks[Rows], more: int = 0) -> Blocks[Rows]:
    size = model.family.outcomes
    room = len(model.design.columns) * (size if model.design.choice else 1) + size * size + more
    return rows.expand(lambda block: block.split(room)).keep()


def average(model: Model, rows: Blocks[Rows], scenarios: Scenarios, slopes: bool = True) -> Averages:
    found = _split(model, rows).sweep(partial(_sums, model, scenarios, slopes))
    empty = (np.nan * found[min(found)][0], found[min(found)][1], None, 0.0, 0)  # a replicate can miss a group
    totals, weights, jacobians, total, cases = zip(*(found.get(group, empty) for group in range(len(scenarios))))
    weight = np.ravel(weights)
    weight = np.where(weight > 0, weight, np.nan)
    value = np.ravel(totals) / weight
    value[np.isinf(value)] = np.nan
    jacobian = (
        np.reshape(jacobians, (len(value), -1)) / weight[:, None]
        if slopes
        else np.zeros((len(value), len(model.theta)))
    )
    jacobian[np.isnan(value)] = 0
    return Averages(value, jacobian, weight, sum(total), sum(cases))


def single_cases(model: Model, groups: int) -> Blocks[Rows]:
    """One blank case for each group, for scenarios that set every variable."""
    design = model.design
    shape = (model.family.outcomes, 1) if design.choice else (1,)
    values = {name: np.zeros(shape, float if v.levels is None else int) for name, v in design.variables.items()}
    tags = {"available": np.ones(shape, bool)} if design.choice else {}
    if design.alternative:
        values[design.alternative] = np.arange(shape[0])[:, None]
    return Blocks([Rows(values, np.ones(1), tags | {"group": np.array([group])}) for group in range(groups)])


def unconditional_root(fitted: Fitted, people: Population, scenarios: Scenarios, found: Averages) -> Array:
    """A root of the covariance that also counts the sampling of the predictors.

    A case's influence is its own distance from its group's average, plus what its score does to the coefficients.
    """
    evidence, model = fitted.need_evidence("An unconditional variance"), fitted.model
    if model.meat is None or model.root is None:
        raise NotApplicableError(
            "unconditional=True needs a fit with robust=True, cluster=, weights=, survey=, replicates= or bootstrap=."
        )
    if replications := evidence.replications:
        replicated = [
            average(
                replace(model, theta=replications.thetas[r]),
                people.rows.map(partial(_reweighted, weights)),
                scenarios,
                False,
            ).value
            for r, weights in enumerate(resampling.reweightings(evidence.sample))
            if r in replications.thetas
        ]
        return replications.deviations(replicated, found.value)
    size, each = len(found.value), len(found.value) // len(scenarios)
    through_theta = found.jacobian @ model.root @ model.root.T

    def influence(block: Rows) -> tuple[Rows, Array]:
        encoded, group = model.block(block)[0], group_of(block)
        terms = through_theta @ model.family.scores(encoded.likelihood(model.family, model.theta)[1], encoded.x)
        if group >= 0:
            mine, pieces = slice(group * each, (group + 1) * each), _evaluate(model, scenarios[group], block, False)
            quantity, present = map(np.concatenate, zip(*((q, np.broadcast_to(w > 0, q.shape)) for q, w, _ in pieces)))
            terms[mine] += np.nan_to_num((quantity - found.value[mine, None]) / found.weight[mine, None]) * present
        return block, terms

    return fitted.strata().root(_split(model, people.everyone, size + len(model.theta)), influence, size)


def _reweighted(weights: resampling.Reweighting, rows: Rows) -> Rows:
    return replace(rows, w=weights(rows))
