"""Several models on one sample: the likelihood-ratio test, and a comparison side by side."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from multilogit.arrays import Array
from multilogit.data.blocks import Blocks
from multilogit.data.rows import Rows
from multilogit.errors import DataError, NotApplicableError, listing
from multilogit.estimation.fitted import Fitted
from multilogit.estimation.model import Model
from multilogit.postestimation.measures import criteria
from multilogit.postestimation.predictions import probabilities
from multilogit.results.listings import Listing
from multilogit.results.testing import Tests, chi_squared

_SAME_ROWS = "Fit them on the same rows, dropping those with a missing value in any model's variables."


def _different(detail: str) -> NotApplicableError:
    return NotApplicableError(f"The models were fitted on different samples ({detail}). {_SAME_ROWS}")


def _order(model: Model, host: Model) -> list[int]:
    """Where each of the host's outcomes stands in the model."""
    if set(model.outcomes) != set(host.outcomes) or model.design.choice != host.design.choice:
        raise NotApplicableError(
            f"The models have different outcomes: {listing(model.outcomes)} and {listing(host.outcomes)}."
        )
    return [model.outcomes.index(outcome) for outcome in host.outcomes] or list(range(host.family.outcomes))


def _transplanted(model: Model, order: list[int], frame: pd.DataFrame, rows: Rows) -> Rows:
    """The host's cases, with the variables of another model."""
    values, position = {}, rows.tags["position"]
    for name, variable in model.design.variables.items():
        column = frame[name].iloc[position.ravel()]
        if column.isna().any():
            raise _different(f"'{name}' is missing in some rows of one")
        try:
            values[name] = (
                rows.values[name] if name == model.design.alternative else variable.read(column).reshape(position.shape)
            )
        except DataError:
            raise _different(f"'{name}' has other levels in one") from None
    return replace(rows, values=values).tagged(y=np.array(order)[rows.tags["y"]])


def _together(host: Fitted, guest: Fitted) -> Blocks[tuple[Rows, Rows]]:
    """The host's sample as each model sees it. The guest's likelihood there must be the one that it reported."""
    records = [fitted.need_record("Comparing models") for fitted in (host, guest)]
    if not np.isclose(records[0].nobs, records[1].nobs, rtol=1e-12):
        raise _different(f"{records[0].nobs:,.0f} and {records[1].nobs:,.0f} observations")
    sample, model = host.need_evidence("Comparing models").sample, guest.model
    order, room = _order(model, host.model), len(model.design.columns) + len(host.model.design.columns)
    if absent := [name for name in model.design.variables if name not in sample.source.names]:
        raise NotApplicableError(
            f"One model's data lack {listing(absent)}, so they are not nested. Fit both on one frame."
        )

    def paired(pair: tuple[pd.DataFrame, Rows]) -> list[tuple[Rows, Rows]]:
        return list(zip(pair[1].split(room), _transplanted(model, order, *pair).split(room)))

    pairs = sample.beside(list(model.design.variables)).expand(paired).keep()
    loglik = pairs.sweep(lambda pair: pair[1].w @ model.block(pair[1])[0].likelihood(model.family, model.theta)[0])
    if not records[1].firth and not np.isclose(loglik, records[1].loglik, rtol=1e-10):
        raise _different("they have as many rows, but not the same ones, or other weights")
    return pairs


def lrtest(first: Fitted, second: Fitted) -> Tests:
    feature = "A likelihood-ratio (LR) test"
    small, big = sorted(
        (first, second), key=lambda fitted: fitted.need_likelihood(feature, "Use a Wald test.").parameters
    )
    few, many = small.need_record(feature), big.need_record(feature)
    if few.firth or many.firth:
        raise NotApplicableError(
            "Two Firth fits have different penalties. Use the larger one's test(..., method='lr')."
        )
    pairs = _together(big, small)
    if few.parameters == many.parameters or not _nested(small, big, pairs):
        raise NotApplicableError(
            f"The models are not nested: '{small.model.design.formula.text}' is not a restriction of "
            f"'{big.model.design.formula.text}'. Use ml.compare to weigh them by AIC and BIC."
        )
    test = chi_squared(max(2 * (many.loglik - few.loglik), 0), many.parameters - few.parameters)
    return Tests("Likelihood-ratio test", {"hypothesis": ["the smaller model is enough"]}, [test])


def _nested(small: Fitted, big: Fitted, pairs: Blocks[tuple[Rows, Rows]]) -> bool:
    """Whether the big model's columns span the small one's, and its constraints allow all that the small one's do."""
    inner, outer = small.model, big.model
    if type(inner.family) is not type(outer.family) or (inner.kind == "ologit" and inner.outcomes != outer.outcomes):
        return False

    def cross(pair: tuple[Rows, Rows]) -> Array:
        x = np.concatenate([outer.block(pair[0])[0].x, inner.block(pair[1])[0].x])
        return x.reshape(len(x), -1) @ x.reshape(len(x), -1).T

    gram, width = pairs.sweep(cross), outer.basis.width
    made = np.linalg.solve(gram[:width, :width], gram[:width, width:])
    if ((gram[width:, :width] @ made).diagonal() < (1 - 1e-9) * gram.diagonal()[width:]).any():
        return False
    if not big.need_record("").constraints:
        return True

    def on_big_columns(fitted: Fitted, columns: Array) -> Array:
        """The estimate and then the free directions, as coefficients of the big model's working columns."""
        model = fitted.model
        matrix = model.family.coefficients(columns) @ np.column_stack(
            [model.theta, fitted.need_evidence("lrtest").space.free]
        )
        if model.kind not in ("mlogit", "logit"):
            return matrix
        by_outcome = matrix.reshape(len(model.outcomes), width, -1)[_order(model, outer)]
        return (by_outcome - by_outcome[0]).reshape(len(matrix), -1)

    wanted, allowed = on_big_columns(small, made), on_big_columns(big, np.eye(width))
    wanted[:, 0] -= allowed[:, 0]
    left = wanted - allowed[:, 1:] @ np.linalg.lstsq(allowed[:, 1:], wanted)[0]
    return bool((np.linalg.norm(left, axis=0) <= 1e-7 * np.linalg.norm(wanted, axis=0) + 1e-12).all())


def _distance(
    first: Model, other: Model, order: list[int], pair: tuple[Rows, Rows]
) -> tuple[float, float, list[float]]:
    gaps = np.abs(probabilities(first, pair[0]) - probabilities(other, pair[1])[order])
    offered = pair[0].tags["available"].sum(axis=0) if first.design.choice else len(gaps)
    return pair[0].w @ (gaps.sum(axis=0) / offered), pair[0].w.sum(), [gaps.max()]


def compare(models: dict[str, Fitted]) -> Listing:
    first, rows = next(iter(models.values())), []
    for fitted in models.values():
        record = fitted.need_record("Comparing models")
        job = partial(_distance, first.model, fitted.model, _order(fitted.model, first.model))
        total, weight, largest = (0.0, 1.0, [0.0]) if fitted is first else _together(first, fitted).sweep(job)
        rows.append([record.nobs, record.parameters, record.loglik, *criteria(record), total / weight, max(largest)])
    columns = ["nobs", "parameters", "loglik", "aic", "bic", "mean_difference", "max_difference"]
    table = pd.DataFrame(rows, pd.Index(list(models), name="model"), columns)
    notes = [
        f"The differences are absolute, between each model's predicted probabilities and those of {table.index[0]}."
    ]
    if table["aic"].notna().all():
        notes.insert(0, f"AIC prefers {table['aic'].idxmin()}; BIC prefers {table['bic'].idxmin()}.")
    return Listing("Comparison of models", table, notes)
