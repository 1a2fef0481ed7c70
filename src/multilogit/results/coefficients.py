"""A model's coefficients as estimates, and the table that a Stata user expects."""

from dataclasses import replace
from typing import Any

import numpy as np

from multilogit.arrays import Array
from multilogit.data.columns import text
from multilogit.display import numbers
from multilogit.display.table import Cell, Row, Table
from multilogit.errors import NotApplicableError, OptionError
from multilogit.estimation.fitted import Fitted, Record
from multilogit.estimation.model import Coefficient
from multilogit.results import layouts
from multilogit.results.estimates import Estimates, Labels
from multilogit.results.testing import Outcome, chi_squared

TITLES = {
    "mlogit": "Multinomial logistic regression",
    "logit": "Logistic regression",
    "ologit": "Ordered logistic regression",
    "clogit": "Conditional logistic regression",
}


def delta_method(fitted: Fitted, title: str, labels: Labels, value: Array, jacobian: Array, **fields: Any) -> Estimates:
    """Estimates that are functions of theta, from their derivatives."""
    model, record = fitted.model, fitted.record
    root = None if model.root is None else jacobian @ model.root
    root, structure = (root, None) if root is None or model.meat is None else (root @ model.meat, root)
    variables = {**model.design.variables, "outcome": model.outcome, **fields.pop("variables", {})}
    if record:
        fields |= {"df": record.df, "residual_df": record.df or record.nobs - record.parameters}
    return Estimates(title, labels, value, root, structure, level=fitted.level, variables=variables, **fields)


def coefficients(fitted: Fitted, everything: bool = False) -> tuple[list[Coefficient], Estimates]:
    """The estimated coefficients; with `everything`, also the base's zeros, and NaN for omitted columns."""
    model = fitted.model
    names, matrix = model.coefficients(fitted.base)
    if not everything:
        kept = [i for i, c in enumerate(names) if not c.omitted and (c.outcome is None or c.outcome != fitted.base)]
        names, matrix = [names[i] for i in kept], matrix[kept]
    value = matrix @ model.theta
    if everything:
        value[[c.omitted for c in names]] = np.nan
    outcomes = model.outcomes
    labels: Labels = {
        "outcome": [None if c.outcome is None else outcomes[c.outcome] for c in names],
        "term": [c.name for c in names],
    }
    ratio = "Relative-risk ratio" if model.kind == "mlogit" else "Odds ratio"
    facts = sample_facts(fitted.record)[:1] if fitted.record else ()
    drift = model.divergence.drift(matrix, model.family) if model.divergence else None
    estimates = delta_method(
        fitted, TITLES[model.kind], labels, value, matrix, drift=drift, quantity="Coefficient", ratio=ratio, facts=facts
    )
    if fitted.record and fitted.record.constraints and model.root is not None and estimates.root is not None:
        shape = estimates.root if estimates.structure is None else estimates.structure
        fixed = np.linalg.norm(shape, axis=1) <= 1e-11 * np.abs(matrix) @ np.linalg.norm(model.root, axis=1)
        shape[fixed] = estimates.root[fixed] = 0  # what is left of a fixed coefficient's variance is rounding
        value[fixed] = value[fixed].round(14) + 0.0
    return names, estimates


def is_constant(fitted: Fitted, coefficient: Coefficient) -> bool:
    return coefficient.column is None or not fitted.model.design.columns[coefficient.column].parts


def slopes(fitted: Fitted) -> Estimates:
    names, estimates = coefficients(fitted)
    return estimates.take([i for i, c in enumerate(names) if not is_constant(fitted, c)])


def model_test(fitted: Fitted) -> tuple[str, Outcome]:
    """The header's test that all slopes are zero: LR where the likelihood allows it, and else Wald."""
    record = fitted.need_record("The model's test")
    tested, design = slopes(fitted), fitted.model.design
    count = len(tested.value)
    constants = design.alternative and design.formula.intercept  # which the null model of choice data lacks
    if record.sampling.method == "classical" and np.isfinite(record.null) and not record.constraints and not constants:
        return "LR", chi_squared(max(2 * (record.loglik - record.null), 0) if count else 0.0, count)
    try:
        free = np.arange(count) if tested.root is None else np.flatnonzero(tested.root.any(axis=1))
        return "Wald", tested.take(free.tolist()).wald()
    except (NotApplicableError, OptionError):  # too few clusters, diverging slopes, or constraints that rule zero out
        return "Wald", Outcome(np.nan, count, np.nan, None if record.df is None else max(record.df - count + 1, 0))


def summary(fitted: Fitted, exponentiate: bool, iterations: bool) -> Table:
    model, record = fitted.model, fitted.record
    names, estimates = coefficients(fitted, everything=True)
    ratio = "RRR" if model.kind == "mlogit" else "Odds ratio"
    plain = estimates.tidy()[list(layouts.STATISTICS)].to_numpy()
    shown = estimates.tidy(True)[list(layouts.STATISTICS)].to_numpy() if exponentiate else plain
    body: list[Row] = []
    for outcome, members in layouts.positions(c.outcome for c in names).items():
        indent = int(outcome is not None and model.kind != "logit")
        if indent:
            note = [Cell("(base outcome)", span=6, align="left")] * (outcome == fitted.base)
            body.append(Row([Cell(text(model.outcomes[outcome]), bold=True), *note], rule=bool(body)))
        if outcome is not None and outcome == fitted.base:
            continue
        for i in sorted(members, key=lambda i: is_constant(fitted, names[i])):  # constants last, as in Stata
            cut = names[i].column is None
            cells = _cells(names[i], plain[i], plain[i] if cut else shown[i])
            body.append(
                Row([Cell(names[i].name, indent=indent), *cells], rule=cut and names[i].name == "cut1" and bool(body))
            )
    header = Row(
        [
            Cell(model.outcome.name),
            *layouts.heading(ratio if exponentiate else "Coefficient", estimates.df, fitted.level),
        ]
    )
    table = Table([header], body, TITLES[model.kind], [_base_fact(fitted)] if model.outcomes else [])
    if record is None:
        return replace(table, notes=["Made from printed coefficients, so it has no standard errors."])
    title = ("Survey: " if record.sampling.designed else "") + table.title + (" (Firth)" if record.firth else "")
    log = [f"Iteration {i}: {criterion(record).lower()} = {numbers.general(v, 10)}" for i, v in enumerate(record.log)]
    return replace(
        table,
        title=title,
        facts=[*sample_facts(record), *_fit_facts(fitted, record), *table.facts],
        notes=[*notes(record), *log * iterations],
    )


def _cells(coefficient: Coefficient, plain: Array, shown: Array) -> list[Cell]:
    if coefficient.omitted or plain[1] == 0:
        value = np.nan if coefficient.omitted else shown[0]
        return [
            Cell("" if coefficient.omitted else numbers.general(value)),
            Cell("(omitted)" if coefficient.omitted else "(constrained)", span=5, align="left"),
        ]
    if not np.isfinite(plain[0]):
        return [Cell(numbers.general(shown[0]), shown[0]), Cell("(no finite estimate)", span=5, align="left")]
    return layouts.figures(shown.tolist(), tested=coefficient.column is not None)


def _base_fact(fitted: Fitted) -> tuple[str, str]:
    model = fitted.model
    if fitted.base is None:
        return "Order", " < ".join(map(text, model.outcomes))
    if model.kind == "logit":
        return "Modelled", f"Pr({model.outcome.name} = {text(model.outcomes[1 - fitted.base])})"
    return "Base alternative" if model.design.choice else "Base outcome", text(model.outcomes[fitted.base])


def criterion(record: Record) -> str:
    if record.firth:
        return "Penalized log likelihood"
    return (
        "Log pseudolikelihood"
        if record.weighted or record.sampling.method in ("robust", "cluster")
        else "Log likelihood"
    )


def sample_facts(record: Record) -> list[tuple[str, str]]:
    tally, sampling = record.tally, record.sampling
    subpop = sampling.design.subpop is not None
    facts = {
        "Number of cases" if record.group else "Number of obs": record.nobs,
        "Rows dropped": tally.rows - tally.kept or None,
        "Number of strata": record.strata,
        "Number of PSUs" if sampling.survey else "Number of clusters": record.psus,
        "Population size": None if record.population is None else round(record.population),
        "Subpop. no. obs": tally.cases if subpop else None,
        "Subpop. size": round(tally.weight) if subpop else None,
        "Replications": record.replications,
        "Design df": record.df,
    }
    return [(name, numbers.count(value)) for name, value in facts.items() if value is not None]


def _fit_facts(fitted: Fitted, record: Record) -> list[tuple[str, str]]:
    kind, test = model_test(fitted)
    if test.df_denominator is None:
        facts = [
            (f"{kind} chi2({test.df})", numbers.fixed(test.statistic, 2)),
            ("Prob > chi2", numbers.fixed(test.p_value, 4)),
        ]
    else:
        facts = [
            (f"F({test.df}, {test.df_denominator})", numbers.fixed(test.statistic, 2)),
            ("Prob > F", numbers.fixed(test.p_value, 4)),
        ]
    if not record.sampling.designed:
        facts.append((criterion(record), numbers.general(record.loglik, 10)))
        if np.isfinite(record.null) and not record.firth:
            facts.append(("Pseudo R2", numbers.fixed(1 - record.loglik / record.null, 4)))
    return facts


def notes(record: Record) -> list[str]:
    tally, sampling = record.tally, record.sampling
    errors = {
        "robust": "Robust standard errors"
        + (f", with sampling weights {sampling.weights}." if sampling.weights else "."),
        "cluster": f"Standard errors are clustered by {sampling.cluster}"
        + (f", with sampling weights {sampling.weights}." if sampling.weights else "."),
        "survey": "Linearized standard errors.",
        "replicates": f"Standard errors from replicate weights ({sampling.replicates and sampling.replicates.method}).",
        "bootstrap": f"Bootstrap standard errors (seed {sampling.seed or 0}).",
    }
    found = [errors[sampling.method]] if sampling.method in errors else []
    if sampling.freq:
        found.append(f"Rows are weighted by the counts in {sampling.freq}.")
    if tally.dropped:
        found.append(
            "Rows dropped: " + "; ".join(f"{count:,} {reason}" for reason, count in tally.dropped.items()) + "."
        )
    if tally.groups:
        found.append(
            "Groups dropped: " + "; ".join(f"{count:,} with {reason}" for reason, count in tally.groups.items()) + "."
        )
    return [*found, *(f"Constraint: {constraint}" for constraint in record.constraints), *record.warnings]
