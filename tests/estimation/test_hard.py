"""Thirty hard but ordinary inputs, whose answers come from 80-digit arithmetic."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest

import multilogit as ml

FOLDER = Path(__file__).parent / "hard"
CASES = json.loads((FOLDER / "expected.json").read_text("utf-8"))
REFUSALS = {
    "complete_separation": "Complete separation.*x1.*firth=True",
    "infinite_covariate": "'x2' has an infinite value",
    "more_parameters_than_rows": "12 cannot support 32 parameters",
    "single_category": "'y' has only one category",
    "continuous_outcome": "'y' looks continuous.*40 distinct values in 40 rows",
}
WARNINGS = {
    "dummy_trap": "west is collinear with north, south",
    "sum_of_columns": "x3 is collinear with x1, x2",
    "constant_column": "wave is constant",
    "quasi_empty_cell": "y = 3 never occurs where g = c",
    "quasi_continuous": "predicted perfectly by x1, x2",
    "outcome_level_dropped": "y = other was dropped",
}


def fit_of(case):
    data = ml.read(FOLDER / case["file"], missing=[])
    return ml.mlogit(case["formula"], data, base=case["base"], freq=case["weights"])


@pytest.mark.parametrize("case", [c for c in CASES if c["id"] in REFUSALS], ids=lambda case: case["id"])
def test_refused(case):
    with pytest.raises(ml.MultilogitError, match=REFUSALS[case["id"]]):
        fit_of(case)


@pytest.mark.parametrize("case", [c for c in CASES if c["id"] not in REFUSALS], ids=lambda case: case["id"])
def test_eight_digits(case):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = fit_of(case)
    assert [WARNINGS[case["id"]] in str(w.message) for w in caught] == [True] * (case["id"] in WARNINGS)
    found = {(str(row.outcome), row.term): [row.estimate, row.std_error] for row in fit.tidy().itertuples()}
    for outcome, terms in case["coef"].items():
        for term, expected in terms.items():
            assert found.pop((outcome, term)) == pytest.approx(expected, rel=5e-9, abs=0)
    for key, limit in zip(case["diverging"], case["limits"]):
        np.testing.assert_equal(found.pop(tuple(key)), [float(limit), np.nan])
    assert not found
    assert fit.omitted == case["omitted"]
    assert fit.llf == pytest.approx(case["loglik"], rel=1e-10)
    if case["weight_type"] or not case["weights"]:
        assert fit.nobs == case["n"]


def test_a_level_named_na_is_never_dropped_silently():
    with pytest.raises(ml.DataError, match=r"'g'.*NA"):
        ml.mlogit("y ~ x1 + C(g)", FOLDER / "cases" / "factor_named_na.csv")
