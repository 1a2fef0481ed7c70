"""Observed against expected counts: goodness-of-fit tests and calibration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from multilogit.arrays import Array
from multilogit.data import quantiles
from multilogit.data.blocks import Blocks
from multilogit.data.columns import text
from multilogit.data.rows import Rows
from multilogit.data.sources import require_held
from multilogit.errors import NotApplicableError, OptionError
from multilogit.estimation.fitted import Fitted
from multilogit.estimation.model import Model
from multilogit.postestimation.measures import sample_blocks
from multilogit.postestimation.predictions import probabilities
from multilogit.results.listings import Listing
from multilogit.results.testing import Tests, chi_squared

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_STREAMED_PATTERNS = 500_000
_SPARSE = "With under 1.5 cases to a covariate pattern, Pearson and deviance are not chi-squared and have no p-value."


def _counts(model: Model, rows: Rows, p: Array, cell: Array, cells: int) -> Array:
    """Observed and expected counts: 2 by cells by outcomes."""
    size = model.family.outcomes
    observed = np.bincount(cell * size + rows.tags["y"], rows.w, cells * size).reshape(cells, size)
    return np.array([observed, np.transpose([np.bincount(cell, rows.w * share, cells) for share in p])])


def _fingerprints(columns: Sequence[Array], size: int) -> Array:
    """A 64-bit key for each row, equal where all the columns are."""
    key = np.zeros(size, np.uint64)
    for column in columns:
        key = key * np.uint64(1_000_003) ^ pd.util.hash_array(column + 0.0)
    return key


def _pearson(observed: Array, expected: Array) -> float:
    return float(np.divide((observed - expected) ** 2, expected, out=np.zeros_like(expected), where=expected > 0).sum())


def _check(fitted: Fitted, feature: str) -> None:
    if fitted.model.design.choice:
        raise NotApplicableError(f"{feature} does not apply to a conditional logit. Use stats() or classification().")


def patterns(fitted: Fitted, variables: Sequence[str]) -> pd.DataFrame:
    """A row for each covariate pattern and outcome, with the observed and the expected count."""
    _check(fitted, "A table of covariate patterns")
    model, sample = fitted.model, fitted.need_evidence("A table of covariate patterns").sample
    require_held(sample.source, "A table of covariate patterns")
    names = list(dict.fromkeys([*variables, *model.design.predictors]))
    frame, rows = sample.beside(names).first()
    keys = frame[names].iloc[rows.position].reset_index(drop=True)
    cell = keys.groupby(names, dropna=False, observed=True).ngroup().to_numpy() if names else np.zeros(len(rows), int)
    first = np.unique(cell, return_index=True)[1]
    observed, expected = _counts(model, rows, probabilities(model, rows), cell, len(first))
    size = len(model.outcomes)
    table = keys.iloc[first.repeat(size)].set_axis(pd.Index(np.arange(len(first)).repeat(size), name="pattern"))
    counts = pd.DataFrame(
        {"outcome": model.outcomes * len(first), "observed": observed.ravel(), "expected": expected.ravel()},
        table.index,
    )
    return pd.concat([table.rename(columns={name: f"at_{name}" for name in counts}), counts], axis=1)


def _pattern_counts(model: Model, blocks: Blocks[Rows], held: bool) -> Array | None:
    """None if streamed data hold too many patterns to count."""

    def each(rows: Rows) -> list[tuple[Array, Array]]:
        cell, keys = pd.factorize(_fingerprints([rows.values[name] for name in model.design.predictors], len(rows)))
        return [(keys, _counts(model, rows, probabilities(model, rows), cell, len(keys)))]

    def compact(pieces: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        cell, keys = pd.factorize(np.concatenate([keys for keys, _ in pieces]))
        counts = np.concatenate([counts for _, counts in pieces], axis=1)
        return keys, np.array([[np.bincount(cell, column) for column in kind.T] for kind in counts]).transpose(0, 2, 1)

    def merge(total: Any, more: Any) -> Any:
        if held or total is False or more is False:
            return total and more and total + more
        if sum(len(keys) for keys, _ in total + more) < 2 * _MOST_STREAMED_PATTERNS:
            return total + more
        merged = compact(total + more)
        return len(merged[0]) <= _MOST_STREAMED_PATTERNS and [merged]

    pieces = blocks.sweep(each, merge)
    return compact(pieces)[1] if pieces else None


def _grouped(model: Model, blocks: Blocks[Rows], score: Callable[[Array], Array], groups: int) -> Array:
    """Counts in groups of about equal size by a score. Equal scores stay together, so some groups may vanish."""
    if not isinstance(groups, Integral) or not 3 <= groups <= 1000:
        raise OptionError(f"groups={groups!r} is not a whole number from 3 to 1,000.")
    scored = blocks.map(lambda rows: (rows, p := probabilities(model, rows), score(p).round(12))).keep()
    cuts = quantiles.percentiles(
        scored.map(lambda part: (part[2], part[0].w)), (np.arange(1, groups) / groups).tolist()
    )
    counts = scored.sweep(lambda part: _counts(model, part[0], part[1], np.searchsorted(cuts, part[2]), groups))
    return counts[:, counts[0].sum(axis=1) > 0]


def goodness_of_fit(fitted: Fitted, groups: int, variables: Sequence[str]) -> Tests:
    _check(fitted, "A goodness-of-fit test")
    model, record, size = fitted.model, fitted.need_record("A goodness-of-fit test"), len(fitted.model.outcomes)
    if record.weighted:
        raise NotApplicableError(
            "Pearson and deviance tests are not valid with sampling weights. Look at calibration()."
        )
    blocks = sample_blocks(fitted, "A goodness-of-fit test")
    if variables:
        counts = patterns(fitted, variables)[["observed", "expected"]].to_numpy().T.reshape(2, -1, size)
    else:
        counts = _pattern_counts(model, blocks, fitted.need_evidence("").sample.source.held)
    found, notes = (
        {},
        [
            "H0: the model fits."
            if counts is None
            else f"H0: the model fits. There are {counts.shape[1]:,} covariate patterns."
        ],
    )
    if counts is not None:
        observed, expected = counts
        df = len(observed) * (size - 1) - record.parameters
        deviance = max(2 * float(special.rel_entr(observed, expected).sum()), 0)
        found = {"Pearson": chi_squared(_pearson(observed, expected), df), "Deviance": chi_squared(deviance, df)}
        if record.nobs < 1.5 * len(observed):
            found, notes = {name: test._replace(p_value=np.nan) for name, test in found.items()}, [*notes, _SPARSE]
    if counts is None or counts.shape[1] > groups:
        ordered, base = model.kind == "ologit", fitted.base
        observed, expected = _grouped(
            model, blocks, (lambda p: np.arange(size) @ p) if ordered else lambda p: 1 - p[base], groups
        )
        name = "Fagerland-Hosmer" if ordered else "Hosmer-Lemeshow" if size == 2 else "Fagerland-Hosmer-Bofin"
        found[name] = chi_squared(_pearson(observed, expected), (len(observed) - 2) * (size - 1) + (size - 2) * ordered)
        notes.append(f"The last test uses {len(observed)} groups by predicted probability.")
    return Tests("Goodness of fit", {"test": list(found)}, list(found.values()), notes)


@dataclass(frozen=True, eq=False)
class Calibration(Listing):
    """Observed shares against average predictions, in groups by each outcome's predicted probability."""

    def plot(self) -> "Figure":
        from multilogit.display import plots

        return plots.calibration(self.tidy().assign(outcome=lambda table: table["outcome"].map(text)))


def _share_of(j: int, p: Array) -> Array:
    return p[j]


def calibration(fitted: Fitted, groups: int) -> Calibration:
    model, record = fitted.model, fitted.need_record("Calibration")
    if not model.outcomes:
        raise NotApplicableError("Calibration is by alternative. Fit the conditional logit with alternative=.")
    blocks, z, tables = sample_blocks(fitted, "Calibration"), special.ndtri((1 + fitted.level) / 2), {}
    for j in [1 - (fitted.base or 0)] if model.kind == "logit" else range(len(model.outcomes)):
        observed, expected = _grouped(model, blocks, partial(_share_of, j), groups)
        n = observed.sum(axis=1)
        share = observed[:, j] / n
        # Wilson's interval, which holds only for independent cases.
        middle, reach = (
            (share + z * z / (2 * n)) / (1 + z * z / n),
            z * np.sqrt(share * (1 - share) / n + z * z / (4 * n * n)) / (1 + z * z / n),
        )
        reach = np.nan if record.weighted or record.sampling.cluster else reach
        columns = {
            "weight": n,
            "predicted": expected[:, j] / n,
            "observed": share,
            "conf_low": (middle - reach).clip(0),
            "conf_high": (middle + reach).clip(None, 1),
        }
        tables[model.outcomes[j]] = pd.DataFrame(columns, pd.RangeIndex(1, len(n) + 1))
    return Calibration("Calibration", pd.concat(tables, names=["outcome", "group"]))
