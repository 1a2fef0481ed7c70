"""A model from a printed table of coefficients."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from multilogit.data import columns
from multilogit.data.columns import plain, text
from multilogit.data.sources import source_of
from multilogit.data.variables import Variable, describe
from multilogit.errors import DataError, FormulaError, OptionError, listing, unknown
from multilogit.estimation.basis import Basis
from multilogit.estimation.fitted import Fitted
from multilogit.estimation.model import Model
from multilogit.families.multinomial import Multinomial
from multilogit.formula import transforms
from multilogit.formula.design import Design
from multilogit.formula.planning import factor_names
from multilogit.formula.syntax import Call, Formula, Name, names, walk
from multilogit.postestimation.settings import as_list

REFERENCE = "(reference)"  # a table does not print a factor's reference level; the data will show it


def _tight(name: str) -> str:
    return re.sub(r"\s|`|\bnp\.", "", str(name)).replace("^", "**").replace("_cons", "Intercept")


def from_table(formula: Formula, table: Any, base: Any, levels: Mapping[str, Sequence[Any]]) -> Fitted:
    table = table.to_dict() if hasattr(table, "columns") else table
    if not isinstance(table, Mapping) or not table or not all(hasattr(row, "items") for row in table.values()):
        raise OptionError('Give the coefficients by outcome and term: {"good": {"Intercept": 1.2, "age": -0.03}}.')
    if base is None or base in table:
        raise OptionError("base= must name the base outcome, the one that has no coefficients in the table.")
    for atom in formula.atoms:
        if any(map(transforms.learns, walk(atom.node))):
            raise FormulaError(f"{atom.text} depends on the original data. Write it out in numbers, as in I(age - 47).")
    design = Design(formula, _variables(formula, [str(term) for row in table.values() for term in row], levels), {})
    outcomes = [plain(outcome) for outcome in (base, *table)]
    outcomes = sorted(outcomes) if all(isinstance(outcome, Real) for outcome in outcomes) else outcomes
    theta = np.ravel([_equation(design, outcome, table[outcome]) for outcome in outcomes if outcome != base])
    kind = "text" if isinstance(base, str) else "number"
    outcome = Variable(formula.response.text if formula.response else "outcome", kind, tuple(outcomes))
    family = Multinomial(len(outcomes), len(design.columns), outcomes.index(base))
    return Fitted(
        Model("mlogit", design, outcome, family, Basis(np.zeros(family.width)), theta), family.reference, 0.95
    )


def _variables(formula: Formula, terms: list[str], given: Mapping[str, Sequence[Any]]) -> dict[str, Variable]:
    nodes = [atom.node for atom in formula.atoms]
    stated = {
        names(n)[0]: plain(n.option("base"))
        for n in nodes
        if isinstance(n, Call) and n.function == "C" and n.option("base") is not None
    }
    variables = {}
    for name in names(*nodes):
        pattern = re.compile(rf"(?:^|:){re.escape(name)}\[(.*?)\](?=:|$)")
        printed = dict.fromkeys(
            int(w) if re.fullmatch(r"-?\d+", w) else w for term in terms for w in pattern.findall(term)
        )
        if name in given:
            variables[name] = Variable(name, "text", tuple(given[name]))
        elif printed or name in factor_names(nodes):
            if Name(name) not in nodes and not printed:
                raise OptionError(f"List the levels of '{name}', the reference first, as levels={{'{name}': [...]}}.")
            variables[name] = Variable(name, "text", (stated.get(name, REFERENCE), *printed))
        else:
            variables[name] = Variable(name)
    return variables


def _equation(design: Design, outcome: Any, row: Any) -> list[float]:
    given = {_tight(term): (term, value) for term, value in row.items()}
    wanted = {_tight(column.name): column.name for column in design.columns}
    for key, (term, value) in given.items():
        if key not in wanted:
            raise OptionError(unknown("term", term, wanted.values(), "in the formula"))
        if not isinstance(value, Real) or not np.isfinite(value):
            raise OptionError(f"The coefficient of {term} for '{text(outcome)}' is {value!r}, not a finite number.")
    if lacking := [name for key, name in wanted.items() if key not in given]:
        raise OptionError(f"Outcome '{text(outcome)}' has no coefficient for {listing(lacking)}. Give one, or 0.")
    return [float(given[key][1]) for key in wanted]


def bound(fitted: Fitted, data: Any, at: Any = None) -> Fitted:
    """Name each unprinted reference level: it is the one level in the data, or in `at`, that has no coefficient."""
    design = fitted.model.design
    variables = dict(design.variables)
    for name, variable in design.variables.items() if fitted.record is None else ():
        if (variable.levels or [None])[0] != REFERENCE:
            continue
        sets = [at] if isinstance(at, Mapping) else as_list(at)
        seen = [
            v
            for one in sets
            if isinstance(one, Mapping)
            for v in as_list(one.get(name))
            if v not in ("mean", "balanced", "base", "all")
        ]
        if data is not None and name in (source := source_of(data)).names:
            frames = source.frames([name])
            seen += frames.sweep(lambda frame, n=name: frame[n].dropna().unique().tolist()[:2000])  # type: ignore[misc]
            head = frames.first()
            variable = replace(variable, codes=describe(head, name, columns.kind_of(head[name])).codes)
        printed = (variable.levels or ())[1:]
        labels = {code: label for label, code in variable.codes.items()}
        others = list(dict.fromkeys(labels.get(v, plain(v)) for v in seen if variable.match(v, printed) is None))
        if len(others) > 1:
            raise DataError(
                f"'{name}' has several levels without a coefficient ({listing(others)}), but only one can be the "
                f"reference. Correct the others, or give levels={{'{name}': [...]}}, the reference first."
            )
        variables[name] = replace(variable, levels=(*(others or [REFERENCE]), *printed))
    if fitted.record is not None:
        return fitted
    return replace(fitted, model=replace(fitted.model, design=replace(design, variables=variables)))
