"""Say what was wrong with the data, in the user's terms."""

import numpy as np

from multilogit.arrays import Array
from multilogit.data.columns import text
from multilogit.data.rows import Rows
from multilogit.data.sample import Sample
from multilogit.errors import SeparationError, listing
from multilogit.estimation.model import Model


def omitted(model: Model) -> list[str]:
    columns, basis, notes = model.design.columns, model.basis, {}
    for k, relation in zip(basis.omitted, () if basis.relations is None else basis.relations):
        shares = np.abs(relation) * np.array(
            [1 / np.abs(c).max() if c.any() else 0 for c in np.atleast_2d(basis.rotation).T]
        )
        involved = np.flatnonzero(shares > 1e-6 * shares.max())
        partners = dict.fromkeys(columns[i].name for i in involved if columns[i].parts or model.design.choice)
        if partners:
            cause = f"is collinear with {listing(partners, 6)}"
        elif model.design.choice:
            cause = "never varies within a group"
        else:
            cause = (
                "is an empty cell"
                if len(columns[k].parts) > 1 and not shares.any() and not basis.shift[k]
                else "is constant"
            )
        notes[columns[k].name] = f"{columns[k].name} {cause}"
    return (
        [f"Omitted from the model: {'; '.join(list(notes.values())[:20])}{' and more' * (len(notes) > 20)}."]
        if notes
        else []
    )


def complete_separation(model: Model, direction: Array, units: Array) -> SeparationError:
    """Name the variables that carry most of a direction that predicts every case."""
    spread = np.abs(np.atleast_2d(model.basis.to_raw()))
    spread = np.divide(spread, spread.max(axis=1, keepdims=True), where=spread.any(axis=1, keepdims=True), out=spread)
    weight = spread @ np.bincount(model.family.columns, np.abs(direction * units), model.basis.width)
    weight[0] *= not model.design.intercept
    leading = [model.design.columns[k] for k in np.argsort(-weight) if weight[k] >= weight.max() / 4]
    variables = dict.fromkeys(name for column in leading for name in sorted(column.variables) or [column.name])
    cure = "use firth=True" if model.kind in ("mlogit", "logit") else "use logit or mlogit with firth=True"
    return SeparationError(
        f"Complete separation: the outcome is predicted perfectly in every row, chiefly by {listing(variables, 8)}, so no "
        f"coefficient has a finite estimate. Drop or coarsen such a variable, or {cure} for finite estimates."
    )


def quasi_separation(model: Model, base: int | None, sample: Sample) -> list[str]:
    if model.divergence is None:
        return []
    names, matrix = model.coefficients(base)
    runaway = [c for c, drifts in zip(names, model.divergence.drift(matrix, model.family)) if drifts.any()]
    inputs = {name for c in runaway if c.column is not None for name in model.design.columns[c.column].variables}
    causes = [] if model.design.choice else _empty_cells(model, sample, sorted(inputs))
    cause = (
        listing(causes, 6) or f"some outcomes are predicted perfectly by {listing(sorted(inputs)) or 'the alternative'}"
    )
    shown = [c.name if c.outcome is None else f"[{text(model.outcomes[c.outcome])}]{c.name}" for c in runaway]
    cure = ", or use firth=True" if model.kind in ("mlogit", "logit") else ""
    return [
        f"Quasi-separation: {cause}. These coefficients have no finite estimate: {listing(shown)}. All other results are "
        f"limiting values. Merge rare categories{cure}."
    ]


def _empty_cells(model: Model, sample: Sample, inputs: list[str]) -> list[str]:
    size = len(model.outcomes)
    levels = {name: model.design.variables[name].levels or (0, 1) for name in inputs}

    def tables(rows: Rows) -> dict[str, Array]:
        found = {}
        for name, labels in levels.items():
            values = rows.values[name]
            if values.dtype.kind == "f" and not np.isin(values, (0, 1)).all():
                found[name] = np.full(len(labels) * size, np.nan)
            else:
                found[name] = np.bincount(values.astype(np.intp) * size + rows.tags["y"], minlength=len(labels) * size)
        return found

    return [
        f"{model.outcome.name} = {text(model.outcomes[cell % size])} never occurs where {name} = {text(levels[name][cell // size])}"
        for name, table in sample.rows.sweep(tables).items()
        for cell in np.flatnonzero(table == 0)
    ]
