"""R's survey, brglm2 and mitools, whose numbers reference.R stored."""

import json
from pathlib import Path

import numpy as np
import pytest
from inference.by_hand import column
from numpy.testing import assert_allclose

import multilogit as ml

R = json.loads(Path(__file__).with_name("reference.json").read_text("utf-8"))
FORMULA = "inlf ~ age + educ + kidslt6"


@pytest.fixture(scope="module")
def data():
    d = ml.example("mroz")
    i = d.index.to_numpy()
    d = d.assign(stratum=i % 7, psu=i // 7 % 4, w=1 + i * 7 % 11 / 4, lfstatus=d["lfstatus"].cat.codes)
    d = d.assign(lonely=d["psu"].where(d["stratum"] > 1, 0), rate=(d["stratum"] + 1) / 10, count=5 + 3 * d["stratum"])
    return d.assign(**{f"r{r}": d["w"] * (0.5 + (i * r + i // 9) % 13 / 12) for r in range(1, 9)})


def check(result, expected):
    assert_allclose(column(result, "estimate"), expected["b"], rtol=1e-8)
    assert_allclose(column(result, "std_error"), expected["se"], rtol=1e-7)


DESIGNS = {
    "plain": {},
    "rows": {"psu": None},
    "rate": {"fpc": "rate"},
    "count": {"fpc": "count"},
    "subpop": {"subpop": "city"},
    "subpop_rows": {"subpop": "city", "psu": None},
    **{rule: {"psu": "lonely", "single_unit": rule} for rule in ("certainty", "scaled", "centered")},
}


@pytest.mark.parametrize("name", DESIGNS)
def test_linearised(data, name):
    design = ml.Survey(**{"psu": "psu", "strata": "stratum", "weights": "w"} | DESIGNS[name])
    check(ml.logit(FORMULA, data, survey=design), R["linearised"][name])


@pytest.mark.parametrize(
    ("method", "options", "df"),
    [
        ("brr", {}, 7),
        ("fay", {"rho": 0.3}, 7),
        ("jk1", {}, 7),
        ("jkn", {"strata": np.repeat([1, 2], [3, 5])}, 6),
        ("sdr", {}, None),
        ("bootstrap", {"df": 20}, 20),
    ],
)
def test_replicates(data, method, options, df, tmp_path):
    design = ml.Replicates(data.columns[-8:], weights="w", method=method, **options)
    fit = ml.logit(FORMULA, data, replicates=design)
    fit.save(tmp_path / "model.json")
    for version in (fit, ml.load(tmp_path / "model.json")):
        check(version, R["replicates"][method])
        assert version.record.df == df


@pytest.mark.parametrize("formula", R["firth"])
def test_firth_with_and_without_separation(data, formula):
    few = data[::12].assign(
        split=lambda d: (d["educ"] > 12) * 1,
        thirds=lambda d: (d["age"] > 38) * 1 + (d["age"] > 47),
        rare=lambda d: ((d["lfstatus"] == 0) & (d["age"] > 45)) * 1,
    )
    check(ml.mlogit(formula, few, base=0, firth=True), R["firth"][formula])


def test_pooling(data):
    i = data.index.to_numpy()
    imputed = [data.assign(educ=data["educ"].where(i % 3 > 0, 8 + (i * m + m) % 9)) for m in range(1, 5)]
    pooled = ml.pool([ml.logit(FORMULA, one) for one in imputed], df=np.inf)
    check(pooled, R["pooled"])
    for name in ("df", "fmi"):
        assert_allclose(column(pooled, name), R["pooled"][name], rtol=1e-6)
