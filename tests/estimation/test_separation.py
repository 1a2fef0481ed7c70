"""Separation, against linear programmes on every constraint and a plain fit of what is left."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from support import survey

import multilogit as ml


def sparse_data(seed):
    """So few rows that some cell is usually empty, or some outcome cut off."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(14, 40))
    data = pd.DataFrame(
        {"x": rng.normal(50, 10, size).round(), "d": rng.random(size) < 0.3, "g": rng.choice(list("abc"), size)}
    )
    data["y"] = (np.outer(data["x"] - 50, rng.normal(0, 0.15, 3)) + rng.gumbel(size=(size, 3)) + [1, 0, -0.5]).argmax(
        axis=1
    )
    data.loc[:2, "y"], data.loc[3:5, "g"], data.loc[6:7, "d"] = [0, 1, 2], list("abc"), [True, False]
    return data, np.column_stack([np.ones(size), data["x"], data["d"], data["g"] == "b", data["g"] == "c"]).astype(
        float
    )


def gaps(model, x, y):
    """Rows a with a @ d >= 0 for every direction d along which the likelihood cannot fall."""
    if model is ml.mlogit:
        return np.array(
            [np.kron(np.eye(3)[j, 1:] - np.eye(3)[k, 1:], row) for row, j in zip(x, y) for k in range(3) if k != j]
        )
    bounds = [(sign, m, row) for row, j in zip(x, y) for sign, m in ((1, j), (-1, j - 1)) if 0 <= m < 2]
    return np.array([sign * np.concatenate([-row[1:], np.eye(2)[m]]) for sign, m, row in bounds])


def reaches(rows, aim):
    return -linprog(-aim, -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun > 1e-7


def opened(rows):
    """Which gaps can be made infinite."""
    count, size = rows.shape
    bounds = [(None, None)] * size + [(0, 1)] * count
    return (
        linprog([0] * size + [-1] * count, np.hstack([-rows, np.eye(count)]), np.zeros(count), bounds=bounds).x[size:]
        > 0.5
    )


def plain_fit(rows, lost):
    """Newton's method on the multinomial likelihood without the lost outcomes, by pseudo-inverse."""
    a, b = rows.reshape(-1, 2, rows.shape[1]), np.zeros(rows.shape[1])
    for step in range(150):
        odds = np.exp(-a @ b) * ~lost.reshape(-1, 2)
        p = odds / (1 + odds.sum(axis=1, keepdims=True))
        mean = np.einsum("ij,ijk->ik", p, a)
        covariance = np.linalg.pinv(np.einsum("ij,ijk,ijl->kl", p, a, a) - mean.T @ mean, 1e-13)
        b += covariance @ mean.sum(axis=0) / (4 if step < 100 else 1)
    return b, np.sqrt(np.abs(covariance.diagonal())), -np.log1p(odds.sum(axis=1)).sum(), p


def check_against_programmes(model, seed):
    data, x = sparse_data(seed)
    rows = gaps(model, x, data["y"])
    lost = opened(rows)
    options = {"base": 0} if model is ml.mlogit else {}
    if lost.all():
        with pytest.raises(ml.SeparationError):
            model("y ~ x + d + g", data, **options)
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = model("y ~ x + d + g", data, **options)
    assert len(caught) == lost.any()
    tidy = fit.tidy()
    up, down = (np.array([reaches(rows, sign * aim) for aim in np.eye(rows.shape[1])]) for sign in (1, -1))
    expected = np.select([up & down, up, down], [np.nan, np.inf, -np.inf], 0)
    np.testing.assert_equal(np.where(np.isfinite(tidy["estimate"]), 0, tidy["estimate"]), expected)
    p = fit.predict().to_numpy()
    assert np.log(p[np.arange(len(p)), data["y"]]).sum() == pytest.approx(fit.llf)
    if model is ml.mlogit:
        b, se, loglik, others = plain_fit(rows, lost)
        assert fit.llf == pytest.approx(loglik)
        np.testing.assert_allclose(
            tidy[["estimate", "std_error"]][expected == 0].T, [b[expected == 0], se[expected == 0]], 1e-6, 1e-8
        )
        np.testing.assert_allclose(p[np.arange(3) != data[["y"]].to_numpy()], others.ravel(), atol=1e-7)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("model", [ml.mlogit, ml.ologit])
def test_limits_match_linear_programmes(model, seed):
    check_against_programmes(model, seed)


def with_empty_cell(rows):
    data = survey(rows)
    return data[~((data["g"] == "a") & (data["y"] == 2))]


@pytest.mark.parametrize("rows", [300, 80_000])
def test_rebasing_never_subtracts_infinities(rows):
    data = with_empty_cell(rows)
    with pytest.warns(ml.MultilogitWarning, match="y = 2 never occurs where g = a"):
        first, last = (ml.mlogit("y ~ x + g", data, base=base) for base in (0, 2))
    pd.testing.assert_frame_equal(first.rebase(2).tidy(), last.tidy())
    assert first.params[2].tolist() == [-np.inf, pytest.approx(-last.params.loc["x", 0]), np.inf, np.inf]
    assert np.isfinite(first.lincom("[2]g[b] - [2]g[c]").tidy()[["estimate", "std_error"]]).all(axis=None)
    assert (first.predict()[2] == 0).tolist() == (data["g"] == "a").tolist()


def test_an_outcome_cut_off_in_many_dimensions():
    """One case among ten predictors: the cone of directions has too many edges to list."""
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(300, 10)), columns=list("abcdefghij")).assign(y=rng.integers(0, 2, 300))
    data.loc[0, ["a", "y"]] = 6, 2
    with pytest.warns(ml.MultilogitWarning, match="Quasi-separation"):
        fit = ml.mlogit("y ~ " + " + ".join("abcdefghij"), data, base=0)
    rest = ml.logit("y ~ " + " + ".join("abcdefghij"), data[1:])
    np.testing.assert_allclose([fit.params[1], fit.bse[1]], [rest.params, rest.bse])
    assert not np.isfinite(fit.params[2]).any()
    assert fit.predict()[2].tolist() == [1] + [0] * 299


def test_an_alternative_that_no_one_chooses():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"id": np.arange(600) // 3, "mode": list("abc") * 200, "price": rng.normal(size=600)})
    utility = (rng.gumbel(size=600) - data["price"]).where(data["mode"] != "c", -np.inf)
    data["chosen"] = utility == utility.groupby(data["id"]).transform("max")
    with pytest.warns(ml.MultilogitWarning, match=r"\[c\]Intercept"):
        fit = ml.clogit("chosen ~ price", data, group="id", alternative="mode", base="a")
    without = ml.clogit("chosen ~ price", data[data["mode"] != "c"], group="id", alternative="mode", base="a")
    np.testing.assert_allclose(fit.params, [*without.params, -np.inf])
    np.testing.assert_allclose(fit.bse[:2], without.bse)


@pytest.mark.parametrize("model", [ml.mlogit, ml.ologit])
@pytest.mark.parametrize("rows", [60, 60_000])
def test_complete_separation_names_the_variable(model, rows):
    data = survey(rows)
    with pytest.raises(ml.SeparationError, match=r"chiefly by z, .*firth=True"):
        model("y ~ x + z", data.assign(y=np.digitize(data["z"], [2, 4])))
