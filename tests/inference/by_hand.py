"""The four models written the slow and obvious way, to check the package against."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from support import jacobian, survey

import multilogit as ml

KINDS = ("mlogit", "logit", "ologit", "clogit")


def cases(rows=300, seed=0, outcomes=3):
    """`support.survey`, with a binary outcome and a price for each alternative."""
    data = survey(rows, outcomes, seed)
    prices = np.random.default_rng(seed + 1).normal(size=(rows, outcomes))
    prices -= 0.6 * np.eye(outcomes)[data["y"]]
    return data.assign(any=(data["y"] > 0).astype(int), **{f"price{j}": prices[:, j] for j in range(outcomes)})


def long(data):
    """A row for each alternative of each case."""
    wide = data.assign(id=np.arange(len(data)))
    parts = [wide.assign(alt=j, price=wide[f"price{j}"], chosen=wide["y"] == j) for j in range(data["y"].max() + 1)]
    return pd.concat(parts, ignore_index=True)


def repeated(data):
    return data.loc[data.index.repeat(data["n"])].reset_index(drop=True)


def fit(kind, data, terms="x + z", **options):
    if kind == "clogit":
        options = {"group": "id", "alternative": "alt", "base": 0} | options
        return ml.clogit(f"chosen ~ price | {terms}", long(data), **options)
    if kind == "mlogit":
        return ml.mlogit(f"y ~ {terms}", data, **{"base": 0} | options)
    return getattr(ml, kind)(f"{'any' if kind == 'logit' else 'y'} ~ {terms}", data, **options)


def column(result, name):
    return result.tidy()[name].to_numpy(float)


@dataclass(frozen=True)
class Hand:
    """`x` is cases by outcomes by parameters, in the order of `tidy`. If `ordered`, it has cuts for outcomes."""

    x: np.ndarray
    y: np.ndarray
    w: np.ndarray
    ordered: bool = False

    @classmethod
    def of(cls, kind, data, columns=("x", "z"), weights=None):
        y = data["any" if kind == "logit" else "y"].to_numpy()
        x, size = data[list(columns)].to_numpy(float), y.max() + 1
        w = np.ones(len(y)) if weights is None else data[weights].to_numpy(float)
        if kind == "ologit":
            return cls(np.array([np.hstack([-np.tile(row, (size - 1, 1)), np.eye(size - 1)]) for row in x]), y, w, True)
        x = np.einsum("jm,nk->njmk", np.eye(size)[:, 1:], np.column_stack([np.ones(len(y)), x])).reshape(
            len(y), size, -1
        )
        return cls(np.dstack([data.filter(like="price"), x]) if kind == "clogit" else x, y, w)

    def probabilities(self, b):
        eta = np.tensordot(self.x, b, 1)
        if self.ordered:
            return np.diff(1 / (1 + np.exp(-eta)), axis=1, prepend=0, append=1)
        return np.exp(eta) / np.exp(eta).sum(axis=1, keepdims=True)

    def each(self, b):
        return np.log(self.probabilities(b)[np.arange(len(self.y)), self.y])

    def scores(self, b):
        """Complex steps give derivatives to full precision."""
        return self.each(b[:, None] + 1e-20j * np.eye(len(b))).imag / 1e-20

    def information(self, b):
        if self.ordered:
            return -jacobian(lambda at: self.w @ self.scores(at), b)
        p = self.probabilities(b)
        spread = self.x - np.einsum("nj,njk->nk", p, self.x)[:, None]
        return np.tensordot(spread * (p * self.w[:, None])[..., None], spread, ((0, 1), (0, 1)))

    @cached_property
    def b(self):
        b = np.zeros(self.x.shape[2])
        if self.ordered:
            b[-self.x.shape[1] :] = np.linspace(-0.5, 0.5, self.x.shape[1])
        for _ in range(30):
            step = np.linalg.solve(self.information(b), self.w @ self.scores(b))
            b = b + step
            if np.abs(step).max() < 1e-8:
                return b
        raise AssertionError("no convergence")

    @property
    def loglik(self):
        return self.w @ self.each(self.b)

    @property
    def bread(self):
        return np.linalg.inv(self.information(self.b))

    @property
    def influence(self):
        return self.w[:, None] * self.scores(self.b) @ self.bread

    def within(self, span):
        """The model whose coefficients are `span @ b`."""
        return replace(self, x=self.x @ span)

    def without(self, outcome):
        """The model of those who chose otherwise, and the matrix that takes the full one's coefficients to its own."""
        x = np.delete(self.x, outcome, axis=1)
        x = x - x[:, :1]
        _, sizes, axes = np.linalg.svd(x.reshape(-1, x.shape[2]), full_matrices=False)
        shared = axes[sizes > 1e-8]
        y = np.where(self.y == outcome, 0, self.y - (self.y > outcome))
        return Hand(x @ shared.T, y, self.w * (self.y != outcome)), shared


def design_variance(influence, strata=0, psus=None, rates=0.0):
    """The variance of a total, with PSUs drawn within strata."""
    frame = pd.DataFrame({"h": strata, "psu": range(len(influence)) if psus is None else np.asarray(psus), "f": rates})
    total = 0
    for _, rows in frame.reset_index(drop=True).groupby("h"):
        u = pd.DataFrame(influence[rows.index]).groupby(rows["psu"].to_numpy()).sum().to_numpy()
        total = total + (1 - rows["f"].iloc[0]) * len(u) * np.atleast_2d(np.cov(u.T))
    return total


def quadratic(gap, covariance):
    return gap @ np.linalg.solve(covariance, gap)
