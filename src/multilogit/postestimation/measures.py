"""Measures of fit (SPost's `fitstat`) and the classification table."""

from typing import Any

import numpy as np
import pandas as pd

from multilogit.arrays import Array
from multilogit.data.blocks import Blocks
from multilogit.data.quantiles import Moments
from multilogit.data.rows import Rows
from multilogit.errors import NotApplicableError
from multilogit.estimation.fitted import Fitted, Record
from multilogit.estimation.model import Model
from multilogit.postestimation.predictions import probabilities
from multilogit.results.coefficients import model_test
from multilogit.results.layouts import label_column
from multilogit.results.listings import Classification, Statistics


def sample_blocks(fitted: Fitted, feature: str) -> Blocks[Rows]:
    room = len(fitted.model.design.columns) + 2 * fitted.model.family.outcomes
    return fitted.need_evidence(feature).sample.rows.expand(lambda rows: rows.split(room)).keep()


def criteria(record: Record) -> tuple[float, float]:
    """AIC and BIC, which have no meaning for a pseudolikelihood."""
    deviance = np.nan if record.weighted else -2 * record.loglik
    return deviance + 2 * record.parameters, deviance + record.parameters * float(np.log(record.nobs))


def _confusion(model: Model, p: Array, rows: Rows) -> Array:
    size = model.family.outcomes
    return np.bincount(rows.tags["y"] * np.intp(size) + p.argmax(axis=0), rows.w, size * size).reshape(size, size)


def classification(fitted: Fitted) -> Classification:
    model = fitted.model
    if not model.outcomes:
        raise NotApplicableError(
            "A classification table is by alternative. Fit the conditional logit with alternative=."
        )
    counts = sample_blocks(fitted, "Classification").sweep(
        lambda rows: _confusion(model, probabilities(model, rows), rows)
    )
    levels = label_column(list(model.outcomes))
    table = pd.DataFrame(counts, pd.Index(levels, name="observed"), pd.Index(levels, name="predicted"))
    return Classification(
        "Observed against most likely outcomes", table.astype(int) if (counts % 1 == 0).all() else table
    )


def stats(fitted: Fitted) -> Statistics:
    record = fitted.need_record("Measures of fit")
    loglik, null, n, k = record.loglik, record.null, record.nobs, record.parameters
    (kind, test), (aic, bic) = model_test(fitted), criteria(record)
    ratio = np.nan if record.weighted else 2 * (loglik - null)  # the next measures compare it with the sample's size
    cox_snell = -np.expm1(-ratio / n)
    name = "F" if test.df_denominator is not None else f"{kind} chi2"
    entries: dict[str, tuple[str, Any]] = {
        "nobs": ("Number of obs", int(n) if float(n).is_integer() else n),
        "parameters": ("Parameters", k),
        "loglik": ("Log likelihood", loglik),
        "loglik_null": ("Log likelihood, null model", null),
        "deviance": ("Deviance", -2 * loglik),
        "chi2" if test.df_denominator is None else "f": (name, test.statistic),
        "df": (f"{name}, df", test.df),
        "p_value": (f"{name}, p-value", test.p_value),
        "mcfadden": ("McFadden R2", 1 - loglik / null),
        "mcfadden_adjusted": ("McFadden R2, adjusted", np.nan if record.weighted else 1 - (loglik - k) / null),
        "cox_snell": ("Cox-Snell R2", cox_snell),
        "nagelkerke": ("Nagelkerke R2", cox_snell / -np.expm1(2 * null / n)),
        **(_from_rows(fitted, record) if fitted.evidence else {}),
        "aic": ("AIC", aic),
        "aic_per_case": ("AIC / N", aic / n),
        "bic": ("BIC", bic),
        "bic_deviance": ("BIC, from the deviance", bic - n * np.log(n)),
        "bic_prime": ("BIC'", test.df * np.log(n) - ratio),
    }
    return Statistics(entries)


def _from_rows(fitted: Fitted, record: Record) -> dict[str, tuple[str, float]]:
    model = fitted.model
    latent = (model.kind == "ologit" or len(model.outcomes) == 2) and not model.design.choice and not model.divergence

    def sums(rows: Rows) -> tuple[Any, ...]:
        p, y = probabilities(model, rows), rows.tags["y"]
        eta = model.block(rows)[0].predictors(model.family, model.theta) if latent else None
        index = None if eta is None else Moments.of(eta[0] if model.kind == "ologit" else eta[1] - eta[0], rows.w)
        return _confusion(model, p, rows), index, rows.w @ (p[1] - (y == 1)) ** 2, np.bincount(y, rows.w * p[1], len(p))

    table, index, squares, predicted = sample_blocks(fitted, "Measures of fit").sweep(sums)
    totals = table.sum(axis=1)
    right, modal = table.trace() / totals.sum(), totals.max() / totals.sum()
    found = {"count": ("Count R2", right)}
    if model.outcomes:
        found["count_adjusted"] = ("Count R2, adjusted", (right - modal) / (1 - modal))
    if index is not None:
        explained = index.sd(bool(record.sampling.freq)) ** 2
        found["mckelvey_zavoina"] = ("McKelvey-Zavoina R2", explained / (explained + np.pi**2 / 3))
        found["latent_variance"] = ("Variance of y*", explained + np.pi**2 / 3)
    if len(model.outcomes) == 2 and not model.design.choice:
        found["efron"] = ("Efron R2", 1 - squares * totals.sum() / totals.prod())
        found["tjur"] = ("Tjur D", abs(predicted[1] / totals[1] - predicted[0] / totals[0]))
    return {key: (name, float(value)) for key, (name, value) in found.items()}
