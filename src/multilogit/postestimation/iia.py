"""Tests of the independence of irrelevant alternatives: does leaving out an outcome change the other coefficients?"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from multilogit import progress
from multilogit.arrays import Array
from multilogit.data.blocks import Blocks
from multilogit.data.rows import Rows
from multilogit.errors import ConvergenceError, NotApplicableError, SeparationError, choose
from multilogit.estimation.fitted import Fitted
from multilogit.estimation.likelihood import Block, Likelihood
from multilogit.estimation.optimum import Optimum, Problem
from multilogit.estimation.solver import Space
from multilogit.estimation.variance import Strata
from multilogit.postestimation.settings import as_list
from multilogit.results.testing import Outcome, Tests, chi_squared, wald

_METHODS = {"hausman": "Hausman-McFadden", "suest": "suest", "small-hsiao": "Small-Hsiao"}
_NEGATIVE = (
    "A negative statistic arises when the difference of the two covariance matrices is not positive definite, as often "
    "happens in finite samples. It has no p-value, and is usually read as no evidence against IIA; suest avoids it."
)
_FAILED = "A row without a statistic has no finite estimate on the rows that are left."


def test_iia(fitted: Fitted, method: Any, seed: int) -> Tests:
    model, record = fitted.model, fitted.need_record("A test of IIA")
    if model.kind not in ("mlogit", "clogit") or len(model.outcomes) < 3:
        raise NotApplicableError(
            "A test of IIA needs an mlogit, or a clogit with alternative=, with at least 3 outcomes."
        )
    if model.divergence or record.firth or record.constraints:
        raise NotApplicableError("A test of IIA needs a plain fit, without separation, firth=True or constraints.")
    independent = not (record.weighted or record.sampling.cluster or record.sampling.robust)
    default = "hausman" if independent else "suest"
    methods = (
        list(_METHODS)
        if method == "all"
        else [str(m).replace("_", "-").replace("smhsiao", "small-hsiao") for m in as_list(method or default)]
    )
    for name in methods:
        choose("method", name, _METHODS)
        if name != "suest":
            fitted.need_likelihood(f"The {_METHODS[name]} test", "Use method='suest'.")
        elif record.sampling.replicates:
            raise NotApplicableError("The suest test needs the clusters, which replicate weights hide.")
    tester = _Tester(fitted, fitted.problem("A test of IIA"))
    halves = tester.halves(seed) if "small-hsiao" in methods else None
    found: dict[tuple[str, int], tuple[Outcome, tuple[float, float]]] = {}
    for j in progress.counting("Refitting", len(model.outcomes)):
        restricted = tester.without(j, tester.problem.likelihood.blocks) if set(methods) - {"small-hsiao"} else None
        for name in methods:
            found[name, j] = (
                tester.small_hsiao(j, halves)
                if name == "small-hsiao"
                else (getattr(tester, name)(j, restricted), (np.nan, np.nan))
            )
    keys = [(name, j) for name in methods for j in range(len(model.outcomes))]
    outcomes = [found[key][0] for key in keys]
    labels = {"method": [name for name, _ in keys], "omitted": [model.outcomes[j] for _, j in keys]}
    notes = ["H0: the odds of two outcomes do not depend on the other outcomes."]
    notes += [_NEGATIVE] * any(o.statistic < 0 for o in outcomes) + [_FAILED] * any(
        np.isnan(o.statistic) for o in outcomes
    )
    extras = {
        name: [found[key][1][i] for key in keys] for i, name in enumerate(("loglik_full", "loglik_omit")) if halves
    }
    return Tests(f"{', '.join(_METHODS[name] for name in methods)} tests of IIA", labels, outcomes, notes, extras)


def _omit(j: int, size: int, block: Block) -> Block:
    """Outcome j is on offer to no one, except as the only option of those who chose it, who then tell nothing."""
    y = block.rows.tags["y"]
    offset = np.zeros((size, len(y))) if block.offset is None else block.offset.copy()
    offset[j] = -np.inf
    offset[:, y == j] = np.where(np.arange(size) == j, 0, -np.inf)[:, None]
    return replace(block, offset=offset)


@dataclass(frozen=True)
class _Restricted:
    optimum: Optimum
    shared: Array  # the functions of theta that it identifies, scaled to unit variance in its own fit


@dataclass(frozen=True)
class _Tester:
    fitted: Fitted
    problem: Problem

    def _refit(self, blocks: Blocks[Block]) -> _Restricted | None:
        """Fit on these blocks, in the directions that they identify."""
        model, space = self.fitted.model, self.problem.space
        assert model.root is not None and self.fitted.evidence is not None
        likelihood = Likelihood(model.family, blocks)
        information = likelihood(model.theta, True).information
        shares, axes = np.linalg.eigh(model.root.T @ information @ model.root)  # of the full sample's information
        blind = model.root @ axes[:, shares < 1e-9]
        span = (
            space.restrict(model.theta, blind.T * space.units**2, (blind.T * space.units**2) @ model.theta)[0].span
            if blind.size
            else None
        )
        try:
            problem = replace(self.problem, likelihood=likelihood, space=Space(space.units, space.weight, span))
            optimum = problem.solve(model.theta, None if self.fitted.evidence.newton else information)
        except (SeparationError, ConvergenceError):
            return None
        if optimum.divergence or not optimum.root.size:
            return None
        return _Restricted(optimum, np.linalg.pinv(optimum.root * space.units[:, None]) * space.units)

    def without(self, j: int, blocks: Blocks[Block]) -> _Restricted | None:
        return self._refit(blocks.map(partial(_omit, j, self.fitted.model.family.outcomes)).keep())

    def hausman(self, j: int, restricted: _Restricted | None) -> Outcome:
        if restricted is None:
            return Outcome(np.nan, 0, np.nan)
        model = self.fitted.model
        gap, full = restricted.shared @ (restricted.optimum.theta - model.theta), restricted.shared @ model.root
        values, axes = np.linalg.eigh(np.eye(len(gap)) - full @ full.T)
        kept = np.abs(values) > 1e-9 * len(gap) * np.abs(values).max()
        return chi_squared(float((gap @ axes[:, kept]) ** 2 @ (1 / values[kept])), int(kept.sum()))

    def suest(self, j: int, restricted: _Restricted | None) -> Outcome:
        if restricted is None:
            return Outcome(np.nan, 0, np.nan)
        model, record, optimum = self.fitted.model, self.fitted.need_record("suest"), restricted.optimum
        family, size = model.family, len(restricted.shared)
        assert model.root is not None
        of_part, of_full = optimum.root.T, restricted.shared @ model.root @ model.root.T

        def influence(block: Block) -> tuple[Rows, Array]:
            part = family.scores(_omit(j, family.outcomes, block).likelihood(family, optimum.theta)[1], block.x)
            full = family.scores(block.likelihood(family, model.theta)[1], block.x)
            rows = (
                block.rows
                if "stratum" in block.rows.tags
                else block.rows.tagged(stratum=np.zeros(len(block.rows), int))
            )
            return rows, of_part @ part - of_full @ full

        plain = Strata(np.array([float(record.nobs)]), np.zeros(1), None, None, bool(record.sampling.freq))
        root = (plain if record.sampling.method == "classical" else self.fitted.strata()).root(
            self.problem.likelihood.blocks, influence, size
        )
        return wald(restricted.shared @ (optimum.theta - model.theta), root, np.eye(size), record.df)

    def halves(self, seed: int) -> tuple[Array, Blocks[Block]] | None:
        """Small and Hsiao's mixture of the estimates from two random halves, and the second half."""
        counts = bool(self.fitted.need_record("Small-Hsiao").sampling.freq)
        halves = [self.problem.likelihood.blocks.expand(partial(_half, seed, counts, side)).keep() for side in (0, 1)]
        first, second = map(self._refit, halves)
        if first is None or second is None or min(len(first.shared), len(second.shared)) < len(self.fitted.model.theta):
            raise NotApplicableError(
                "A random half of the rows has no finite estimate. Try another seed, or method='suest'."
            )
        return first.optimum.theta / np.sqrt(2) + second.optimum.theta * (1 - 1 / np.sqrt(2)), halves[1]

    def small_hsiao(self, j: int, halves: Any) -> tuple[Outcome, tuple[float, float]]:
        restricted = self.without(j, halves[1])
        if restricted is None:
            return Outcome(np.nan, 0, np.nan), (np.nan, np.nan)
        mixed, best = restricted.optimum.likelihood(halves[0], False).value, restricted.optimum.value
        return chi_squared(2 * (best - mixed), len(restricted.shared)), (mixed, best)


def _half(seed: int, counts: bool, side: int, block: Block) -> list[Block]:
    """Toss a coin for each case. The stream depends on the block, so no order of work changes it."""
    rows = block.rows
    mark = int(pd.util.hash_array(block.x[..., 0].ravel()).sum())
    generator = np.random.default_rng([seed, int(rows.position[0]), mark])
    whole = np.floor(rows.w) if counts else np.zeros(len(rows))
    heads = generator.binomial(whole.astype(np.int64), 0.5) + (rows.w - whole) * (generator.random(len(rows)) < 0.5)
    w = rows.w - heads if side else heads
    return [replace(block, rows=replace(rows, w=w)).take(np.flatnonzero(w > 0))] if w.any() else []
