"""Simulated data: a household survey with all the usual awkwardness, and long choice data."""

import numpy as np
import pandas as pd

FORMULA = "y ~ age + income + score + sex + region + educ"
LEVELS = {"sex": 2, "region": 6, "educ": 4}


def households(rows, seed=0, outcomes=4):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"age": rng.integers(18, 90, rows) * 1.0, "income": rng.lognormal(10, 0.7, rows)})
    data["score"] = rng.normal(0, 1, rows) + data["age"] / 50
    effects = np.column_stack([(data["age"] - 50) / 20, np.log(data["income"]) - 10, data["score"] - 1])
    utility = effects @ rng.normal(0, 0.4, (3, outcomes)) + rng.gumbel(size=(rows, outcomes))
    for name, levels in LEVELS.items():
        codes = rng.integers(0, levels, rows)
        data[name] = pd.Categorical.from_codes(codes, [f"{name}{i}" for i in range(levels)])
        utility += rng.normal(0, 0.3, (levels, outcomes))[codes]
    data["y"], data["weight"] = utility.argmax(axis=1), rng.uniform(0.5, 4, rows)
    data["stratum"], data["psu"] = rng.integers(0, 25, rows), rng.integers(0, 8, rows)
    data["village"] = data["stratum"] * 8 + data["psu"]
    data["county"] = pd.Categorical(rng.integers(0, min(200, rows // 100), rows))
    data["works"] = (data["y"] > 1) * 1
    return data


def with_gaps(data):
    return data.assign(income=data["income"].mask(data.index % 11 == 0), educ=data["educ"].mask(data.index % 17 == 0))


def with_rare_outcome(data):
    return data.assign(y=data["y"].mask(data.index % max(len(data) // 60, 20) == 0, 9))


def with_empty_cell(data):
    return data.assign(y=data["y"].mask((data["region"] == "region3") & (data["y"] == 2), 0))


def numeric(rows, columns, outcomes, seed=0, ordered=False):
    """Correlated numbers x0, x1, ... and an outcome y."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((columns, rows)) + rng.standard_normal(rows) / 2
    slopes = np.random.default_rng(0).normal(0, 0.7 / columns**0.5, (outcomes, columns))
    if ordered:
        y = np.digitize(slopes[0] @ x + rng.logistic(size=rows), np.linspace(-1.5, 1.5, outcomes - 1))
    else:
        y = (slopes @ x + rng.gumbel(size=(outcomes, rows))).argmax(axis=0)
    return pd.DataFrame({"y": y} | {f"x{i}": column for i, column in enumerate(x)})


def choices(cases, alternatives=4, attributes=8, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(2, 1, (attributes, cases * alternatives))
    utility = (rng.normal(0, 0.4, attributes) @ x + rng.gumbel(size=x.shape[1])).reshape(cases, alternatives)
    chosen = (utility == utility.max(axis=1, keepdims=True)).ravel() * 1
    ids = {"id": np.arange(cases).repeat(alternatives), "option": np.tile(np.arange(alternatives), cases)}
    return pd.DataFrame(ids | {"y": chosen} | {f"x{i}": column for i, column in enumerate(x)})


def formula_of(data):
    return "y ~ " + " + ".join(name for name in data if name.startswith("x"))
