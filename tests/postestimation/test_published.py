import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from support import survey

import multilogit as ml

DATA = survey(200).assign(on=lambda data: data["n"] > 1, **{"a b": lambda data: data["h"]})


@pytest.mark.parametrize(
    "terms", ["x * g + I(x**2)", "log(z) + C(n)", 'C(g, base="b") + on', "`a b` * x", "g * h", "I(x > 0) + z"]
)
def test_a_fit_s_own_table_gives_its_results(terms):
    fit = ml.mlogit(f"y ~ {terms}", DATA, base=1)
    model = ml.from_coefficients(fit.formula, fit.params, base=1)
    assert_allclose(model.predict(DATA), fit.predict())
    found = model.changes(data=DATA)
    assert_allclose(found.table().abs().sum(), fit.changes().table().abs().sum())
    assert found.tidy()["std_error"].isna().all()


def test_other_programs_spellings():
    table = {"yes": {"(Intercept)": 0.5, "C(h)[T.yes]": -1, "I(x ^ 2)": 2}}
    found = ml.from_coefficients("y ~ C(h) + I(x**2)", table, base="no").predict(DATA)
    assert_allclose(found["yes"], expit(0.5 - (DATA["h"] == "yes") + 2 * DATA["x"] ** 2))


@pytest.mark.parametrize("term", ["d", "d[1]", "d[on]"])
def test_labelled_data_fit_a_table_of_codes_or_labels(term):
    data = ml.label(DATA.assign(d=DATA["on"].astype(int)), {"d": {0: "off", 1: "on"}})
    model = ml.from_coefficients("y ~ d", {1: {"Intercept": 0, term: 2}}, base=0)
    assert_allclose(model.predict(data)[1], expit(2.0 * DATA["on"]))


def test_no_data_are_needed_once_every_variable_is_set():
    model = ml.from_coefficients("y ~ x + g", {"b": {"Intercept": 1, "x": 2, "g[new]": -1}}, base="a")
    found = model.margins(at={"x": 0, "g": ["old", "new"]})
    assert_allclose(found.table()["b"], expit([1, 0]))
    assert "Std. err." not in str(found)
    assert_allclose(model.changes("x", amount="one", at={"x": 0, "g": "new"}).table()["b"], expit(2) - 0.5)
    with pytest.raises(ml.OptionError, match="data=.*at= for g"):
        model.margins(at={"x": 0})
    with pytest.raises(ml.DataError, match="several levels without a coefficient"):
        model.predict(DATA)
    with pytest.raises(ml.NotApplicableError, match="no covariance"):
        found.test()


@pytest.mark.parametrize(
    ("formula", "row", "options", "message"),
    [
        ("y ~ x", {"Intercept": 1}, {}, "no coefficient for x"),
        ("y ~ x", {"Intercept": 1, "xx": 1}, {}, "Did you mean 'x'"),
        ("y ~ x", {"Intercept": 1, "x": np.nan}, {}, "finite"),
        ("y ~ x", {"Intercept": 1, "x": 1}, {"base": 1}, "base outcome"),
        ("y ~ x", {"Intercept": 1, "x": 1}, {"levels": {"g": "ab"}}, "no variable 'g'"),
        ("y ~ scale(x)", {"Intercept": 1, "scale(x)": 1}, {}, "original data"),
        ("y ~ x", [1, 2], {}, "by outcome and term"),
    ],
)
def test_mistakes_are_named(formula, row, options, message):
    with pytest.raises(ml.MultilogitError, match=message):
        ml.from_coefficients(formula, {1: row}, **({"base": 0} | options))
