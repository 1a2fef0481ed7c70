"""Whether 95% intervals cover the truth 95% of the time, under clustered and under informatively weighted sampling."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import multilogit as ml

CLUSTERS, SIZE, REPLICATIONS = 200, 20, 5000
B = np.array([[0.0, 0.0, 0.0], [0.2, 0.6, -0.4], [-0.3, -0.5, 0.5]])  # outcomes by intercept, x and d
DESIGNS = {"clustered": {"cluster": "psu"}, "weighted": {"survey": ml.Survey("psu", "stratum", "w")}}


def probabilities(x, d):
    return special.softmax(B[:, 0] + np.outer(x, B[:, 1]) + np.outer(d, B[:, 2]), axis=1)


def truth():
    """The coefficients, then the population's average effects of x and of d, by quadrature over x."""
    x, weights = np.polynomial.hermite_e.hermegauss(60)
    low, high = probabilities(x, 0 * x), probabilities(x, 0 * x + 1)
    slope = sum(p * (B[:, 1] - (p @ B[:, 1])[:, None]) for p in (low, high)) / 2
    return np.concatenate([B[1:].ravel(), weights @ np.hstack([slope, high - low]) / weights.sum()])


def draw(seed, weighted):
    """Neighbours share part of x and part of the uniform number that picks the outcome, so the logit holds exactly."""
    rng, psu = np.random.default_rng([seed, weighted]), np.arange(CLUSTERS).repeat(SIZE)
    x, noise = (0.6 * rng.normal(size=CLUSTERS)[psu] + 0.8 * rng.normal(size=len(psu)) for _ in range(2))
    d = rng.random(len(psu)) < 0.5
    y = (probabilities(x, d).cumsum(axis=1)[:, :-1] < special.ndtr(noise)[:, None]).sum(axis=1)
    chance = np.array([0.9, 0.4, 0.6])[y] * np.where(x > 0, 1, 0.7) if weighted else 1.0
    data = pd.DataFrame({"y": y, "x": x, "d": d, "psu": psu, "stratum": psu % 10, "w": 1 / chance})
    return data[rng.random(len(psu)) < chance]


def covered(design, seeds):
    """A row for each seed: whether each interval holds its true value."""
    hits, true = [], truth()
    for seed in seeds:
        fit = ml.mlogit("y ~ x + d", draw(seed, design == "weighted"), base=0, **DESIGNS[design])
        effects = fit.margins(dydx=["x", "d"], unconditional=True).tidy()
        table = pd.concat([fit.tidy(), effects.sort_values(["term", "outcome"], ascending=[False, True])])
        hits.append((table["conf_low"].to_numpy() < true) & (true < table["conf_high"].to_numpy()))
    return np.array(hits)


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_coverage(design):
    rates = covered(design, range(REPLICATIONS)).mean(axis=0)
    assert ((rates >= 0.94) & (rates <= 0.96)).all(), rates
