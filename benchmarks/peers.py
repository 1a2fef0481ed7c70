"""The same jobs in other Python libraries."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression


def statsmodels(formula, data, model=smf.mnlogit, **options):
    fit = model(formula, data).fit(disp=0, **options)
    return fit, fit.bse


def sklearn(formula, data, weights=None):
    """Estimates only: it has no standard errors. Columns are standardised, which it needs to converge."""
    data = data.dropna(subset=(names := formula.split("~")[1].replace("+", " ").split()))
    x = pd.get_dummies(data[names], drop_first=True, dtype=float).to_numpy()
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
    return model.fit((x - x.mean(axis=0)) / x.std(axis=0), data["y"], weights and data[weights])


def ordered(data, names):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    x = pd.get_dummies(data[names], drop_first=True, dtype=float)
    fit = OrderedModel(data["y"], (x - x.mean()) / x.std(), distr="logit").fit(method="bfgs", maxiter=500, disp=0)
    assert np.isfinite(fit.bse).all()
    return fit.llf


def conditional(data):
    from xlogit import MultinomialLogit

    names, model = [name for name in data if name.startswith("x")], MultinomialLogit()
    model.fit(data[names], data["y"], names, alts=data["option"], ids=data["id"], verbose=0)
    assert np.isfinite(model.stderr).all()
    return model.loglikelihood


def effects(fit, names):
    import smmargins

    margins = smmargins.Margins(fit)
    return [margins.dydx(name).se for name in names]
