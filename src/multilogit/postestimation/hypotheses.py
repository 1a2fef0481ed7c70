"""Wald and likelihood-ratio tests on coefficients: `test`, `lincom`, and SPost's `mlogtest` for terms and outcomes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from multilogit import progress
from multilogit.arrays import Array
from multilogit.errors import NotApplicableError, OptionError, choose, unknown
from multilogit.estimation.fitted import Fitted, names_of
from multilogit.estimation.model import Coefficient
from multilogit.formula.design import Column
from multilogit.postestimation.settings import as_list
from multilogit.results.coefficients import coefficients, is_constant
from multilogit.results.contrasts import Weights
from multilogit.results.estimates import Estimates, Labels
from multilogit.results.testing import Outcome, Tests, chi_squared

_METHODS = {"wald": "Wald", "lr": "Likelihood-ratio"}
_NO_TEST = Outcome(np.nan, 0, np.nan)


def _combinations(fitted: Fitted, written: str | Sequence[str]) -> tuple[Estimates, Array, Array]:
    """The left sides of hypotheses as estimates, their weights on the coefficients, and the right sides."""
    rows, values, labels = names_of(fitted.model, fitted.base).read(written)
    outcomes = [None if j is None else fitted.model.outcomes[j] for j, _ in labels]
    named: Labels = {"outcome": outcomes, "term": [text for _, text in labels]}
    weights = [{int(k): row[k] for k in np.flatnonzero(row)} for row in rows]
    return coefficients(fitted, everything=True)[1].linear(weights, named, title="Linear combinations"), rows, values


def lincom(fitted: Fitted, expression: str | Sequence[str]) -> Estimates:
    sums, _, values = _combinations(fitted, expression)
    return replace(sums, value=sums.value - values)


def test(fitted: Fitted, hypotheses: str | Sequence[str], method: str) -> Tests:
    choose("method", method, _METHODS)
    sums, rows, values = _combinations(fitted, hypotheses)
    outcome = sums.wald(values) if method == "wald" else likelihood_ratios(fitted, [(rows, values)])[0]
    return Tests(f"{_METHODS[method]} test", {"hypothesis": ["; ".join(as_list(hypotheses))]}, [outcome])


def likelihood_ratios(fitted: Fitted, hypotheses: Sequence[tuple[Array, Array]]) -> list[Outcome]:
    """Refit under each R b = r, on the fit's own rows. A Firth fit keeps the full model's penalty."""
    record = fitted.need_likelihood("A likelihood-ratio (LR) test", "Use a Wald test.")
    model, problem = fitted.model, fitted.problem("A likelihood-ratio test")
    assert model.root is not None and fitted.evidence is not None
    matrix, units, guess = model.coefficients(fitted.base)[1], problem.space.units, None
    if not fitted.evidence.newton and not model.divergence:
        inverse = np.linalg.pinv(model.root * units[:, None]) * units
        guess = inverse.T @ inverse
    outcomes = []
    for i in progress.counting("Refitting", len(hypotheses)):
        rows, values = hypotheses[i]
        # The Wald approximation gives a close start, unless some estimates are at infinity.
        near = model.divergence is None
        space, start = problem.space.restrict(model.theta, rows @ matrix, values, model.root if near else None)
        if space.rank == problem.space.rank:
            outcomes.append(_NO_TEST)
            continue
        if model.kind == "ologit" and (np.diff(start[model.family.columns == 0]) <= 0).any():
            space, start = problem.space.restrict(model.theta, rows @ matrix, values)
        restricted = replace(problem, space=space).solve(start, guess, value_only=True)
        outcomes.append(chi_squared(max(2 * (record.loglik - restricted.value), 0), problem.space.rank - space.rank))
    return outcomes


def _battery(fitted: Fitted, method: str, title: str, labels: Labels, hypotheses: list[list[Weights]]) -> Tests:
    """Tests that linear combinations of the coefficients are zero. One that does not apply gets NaN and a note."""
    choose("method", method, _METHODS)
    names, estimates = coefficients(fitted, everything=True)
    title, notes = f"{_METHODS[method]} tests {title}", {}
    if method == "lr":
        return Tests(
            title, labels, likelihood_ratios(fitted, [(_dense(h, len(names)), np.zeros(len(h))) for h in hypotheses])
        )
    outcomes = []
    for weights in hypotheses:
        labelled = {name: [values[next(iter(row))] for row in weights] for name, values in estimates.labels.items()}
        try:
            outcomes.append(estimates.linear(weights, labelled).wald())
        except NotApplicableError as error:
            notes[str(error)] = error
            outcomes.append(_NO_TEST._replace(df=len(weights)))
    if notes and all(np.isnan(outcome.statistic) for outcome in outcomes):
        raise next(iter(notes.values()))
    return Tests(title, labels, outcomes, list(notes)[:5])


def _dense(weights: list[Weights], size: int) -> Array:
    rows = np.zeros((len(weights), size))
    for row, entries in zip(rows, weights):
        row[list(entries)] = list(entries.values())
    return rows


def column_groups(fitted: Fitted, by: str, only: Any = None) -> dict[str, set[int]]:
    """The design's estimated columns, grouped by term, by variable or one by one."""
    choose("grouping", by, ("term", "variable", "column"))

    def keys(column: Column) -> list[str]:
        return {"term": [column.term], "variable": sorted(column.variables), "column": [column.name]}[by]

    groups: dict[str, set[int]] = {}
    for k, column in enumerate(fitted.model.design.columns):
        for key in keys(column) if column.parts and k not in fitted.model.basis.omitted else ():
            groups.setdefault(key, set()).add(k)
    for name in as_list(only):
        if name not in groups:
            raise OptionError(unknown(by, name, groups, "with a coefficient in the model"))
    if not groups:
        raise NotApplicableError("The model has no predictors to test.")
    return groups if only is None else {name: groups[name] for name in as_list(only)}


def test_terms(fitted: Fitted, method: str, terms: Any, by: str) -> Tests:
    names, groups = fitted.model.coefficients(fitted.base)[0], column_groups(fitted, by, terms)
    own = [(i, c) for i, c in enumerate(names) if c.outcome is None or c.outcome != fitted.base]
    hypotheses = [[{i: 1.0} for i, c in own if c.column in columns] for columns in groups.values()]
    return _battery(fitted, method, f"that a {by} has no effect", {"term": list(groups)}, hypotheses)


def equations(fitted: Fitted, feature: str, least: int) -> dict[int, dict[str, int]]:
    """For each outcome of a multinomial model, the position of each of its slopes among all the coefficients."""
    model = fitted.model
    if model.kind not in ("mlogit", "logit") or len(model.outcomes) < least:
        raise NotApplicableError(f"{feature} needs a multinomial logit with at least {least} outcomes.")
    found: dict[int, dict[str, int]] = {j: {} for j in range(len(model.outcomes))}
    names: list[Coefficient] = model.coefficients(fitted.base)[0]
    for i, c in enumerate(names):
        if c.outcome is not None and not c.omitted and not is_constant(fitted, c):
            found[c.outcome][c.name] = i
    if not found[0]:
        raise NotApplicableError(f"{feature} needs a model with predictors, not an intercept alone.")
    return found


def test_combine(fitted: Fitted, method: str) -> Tests:
    slopes, outcomes = equations(fitted, "A test of combining outcomes", 2), fitted.model.outcomes
    pairs = list(combinations(slopes, 2))
    hypotheses = [[{slopes[a][name]: 1.0, slopes[b][name]: -1.0} for name in slopes[a]] for a, b in pairs]
    labels: Labels = {"outcome": [outcomes[a] for a, _ in pairs], "versus": [outcomes[b] for _, b in pairs]}
    tests = _battery(fitted, method, "for combining outcomes", labels, hypotheses)
    return replace(tests, notes=["H0: no predictor tells the two outcomes apart, so they can be merged.", *tests.notes])
