"""Margins against Stata's output and the two handouts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import case, printed

import multilogit as ml

STATISTICS = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]


def check(found, rows):
    """Stata stops short of the maximum and differentiates numerically, which shows in the fifth digit of an error."""
    expected = np.array(list(rows.values()) if isinstance(rows, dict) else rows, float)
    table = found.tidy()[STATISTICS[: expected.shape[1]]].to_numpy()
    assert table.shape == expected.shape
    for column, (ours, theirs) in enumerate(zip(table.T, expected.T)):
        unit = np.maximum(np.abs(expected[:, 2]), 1) if column in (2, 3) else expected[:, 1]
        assert_allclose((ours - theirs) / unit, 0, atol=1e-4)


def nested(values):
    return [row for rows in values.values() for row in rows.values()]


def test_anes96(shared):
    values, data = case(shared, "anes96_mlogit_margins")
    formula = "PID ~ logpopul + selfLR + age + educ + income"
    fit = ml.mlogit(formula, data, base=0)
    check(fit.margins(dydx="*"), nested(values["dydx"]))
    check(fit.margins(dydx="*", atmeans=True), nested(values["dydx_atmeans"]))
    fit = ml.mlogit(formula + " + C(vote)", data, base=0)
    check(fit.margins(dydx="*"), nested(values["with_vote_dydx"]))
    check(fit.margins(dydx="*", effect="eydx"), nested(values["with_vote_eydx"]))


def test_housing_interaction(shared):
    values, data = case(shared, "housing_mlogit_margins_interaction")
    fit = ml.mlogit("sat_f ~ C(infl_f) * C(cont_f) + C(type_f)", data, base=1, freq="Freq")
    check(fit.margins(interval="symmetric"), values["margins"])
    check(fit.margins(dydx=["infl_f", "cont_f", "type_f"]), nested(values["dydx"]))


@pytest.mark.parametrize(
    ("name", "options"), [("robust", {"robust": True}), ("cluster", {"cluster": "clust"}), ("fweight", {"freq": "fw"})]
)
def test_mtcars_variances(shared, name, options):
    values, data = case(shared, "mtcars_logit_margins_vce")
    fit = ml.logit("am ~ hp + wt + C(cyl)", data.assign(clust=np.arange(32) % 8, fw=np.ceil(data["wt"])), **options)
    check(fit.margins(interval="symmetric"), values[name]["margins"])
    check(fit.margins(dydx="cyl"), values[name]["dydx_cyl"])
    check(fit.margins(dydx="hp"), values[name]["dydx_hp"])


def test_mtcars_contrasts(shared):
    values, data = case(shared, "mtcars_logit_margins_contrasts")
    fit = ml.logit("am ~ hp + wt + C(cyl)", data)
    margins = fit.margins(at={"cyl": "all"}, interval="symmetric")
    check(margins, values["margins cyl"])
    check(margins.contrast("cyl", "pairwise"), values["margins cyl, pwcompare"])
    check(fit.margins(atmeans=True, interval="symmetric"), values["margins, atmeans"])
    kinds = {"r": "reference", "ar": "adjacent", "g": "mean", "a": {"4": [1, -1, 0], "6": [0, 1, -1]}}
    kinds["h"] = {"4": [1, -0.5, -0.5], "6": [0, 1, -1]}
    kinds["p"] = {"linear": np.array([-1, 0, 1]) / 6**0.5, "square": np.array([1, -2, 1]) / 18**0.5}
    found = {f"margins {operator}.cyl": margins.contrast("cyl", kind) for operator, kind in kinds.items()}
    found["margins r.cyl, over(vs)"] = fit.margins(at={"cyl": "all"}, over="vs").contrast("cyl")
    for command, contrast in found.items():
        check(contrast, values[command])
        joint = contrast.test().tidy()["statistic"].item()
        assert joint == pytest.approx(float(values["joint_chi2_p"][command][0][0]), rel=1e-4)


@pytest.mark.parametrize("over", [None, "species"])
@pytest.mark.parametrize(("dydx", "words"), [(None, ""), ("heavy", "dydx(i.heavy) "), ("slength", "dydx(slength) ")])
def test_iris_unconditional(shared, dydx, words, over):
    values, data = case(shared, "iris_logit_margins_over_unconditional")
    fit = ml.logit("wide ~ slength + pwidth + C(heavy)", data, robust=True)
    found = fit.margins(dydx=dydx, over=over, unconditional=True, interval="symmetric")
    check(found, values[f"margins, {words}{'over(species) ' * bool(over)}vce(unconditional)"])


def test_survey_subpopulation(shared):
    values, data = case(shared, "nhanes_svy_mlogit")
    data = data.assign(old=(data["RIDAGEYR"] > 30).astype(int), adult=data["RIDAGEYR"] > 22)
    design = ml.Survey(psu="SDMVPSU", strata="SDMVSTRA", weights="WTINT2YR", subpop="adult")
    fit = ml.mlogit("RIDRETH1 ~ C(old) * RIDAGEYR + DMDEDUC", data, base=3, survey=design)
    check(fit.margins(), values["margins"])
    check(fit.margins(weighted=False), values["margins_noweights"])
    check(fit.margins(at={"old": [0, 1]}, where="old").contrast("old"), values["contrast_old"])


def test_lecture_partial_effect(shared):
    values = case(shared, "univtype_mfx")[0]
    table = {1: {"exper": 0.0472459, "_cons": 1.247718}, 2: {"exper": 0.0279146, "_cons": 1.0401}}
    model, at = ml.from_coefficients("univtype ~ exper", table, base=3), {"exper": 17.0732}
    assert model.margins(dydx="exper", at=at).table()[1].item() == printed(".0059167")
    assert model.margins(at=at).table()[1].item() == pytest.approx(float(values["pr_outcome_1"]), abs=1e-6)


def test_challenger_predictions(shared):
    values, data = case(shared, "shuttle_predict")
    fit = ml.mlogit("distress ~ date + temp", data, base=1)
    found = np.hstack([fit.predict(kind="linear").to_numpy()[:, 1:], fit.predict()])
    assert_allclose(found, np.array([list(row.values()) for row in values.values()], float), rtol=1e-6)
    assert fit.predict(kind="outcome").iloc[-1] == "3 plus"


@pytest.fixture(scope="module")
def health(shared):
    data = ml.read(shared / "handouts" / "nhanes2f.dta").dropna(subset=["diabetes", "black", "female", "age"])
    return ml.mlogit("health ~ female + black + age", data, base=1)


def check_rows(found, rows):
    """Each row is {outcome: estimate}, or {outcome: {estimate, se}}."""
    cells = [list(row.values()) for row in rows]
    if isinstance(cells[0][0], dict):
        errors = [[float(cell["se"]) for cell in row] for row in cells]
        assert_allclose(found.table("std_error"), errors, rtol=1e-6)
        cells = [[cell["estimate"] for cell in row] for row in cells]
    assert_allclose(found.table(), np.array(cells, float), rtol=1e-6)
    assert list(found.table().columns) == list(next(iter(rows)))


def test_appendix_margins_and_mtable(shared, health):
    check_rows(health.margins(at={"black": [0, 1]}), case(shared, "nhanes2f_margins_black")[0].values())
    check_rows(health.margins(dydx="black"), [case(shared, "nhanes2f_dydx_black")[0]])
    sets = [{"black": ["nonBlack", "black"], "age": age} for age in (20, 47, 74)]
    check_rows(health.margins(at=sets), case(shared, "nhanes2f_mtable")[0].values())


def test_appendix_mgen(shared, health):
    for fixed, curve in zip([{}, {"black": 0}, {"black": 1}], case(shared, "nhanes2f_mgen")[0].values()):
        found = health.margins(at={"age": range(20, 76, 5), **fixed})
        check_rows(found, curve.values())
        assert_allclose(found.cumulative().table(), found.table().cumsum(axis=1))


def test_appendix_mchange(shared, health):
    values = case(shared, "nhanes2f_mchange")[0]
    found = health.changes(["black", "female", "age"], delta=10)
    steps = [values["black"], values["female"], values["age"]["+1"], values["age"]["+delta"]]
    assert found.labels["change"][:5] == ["black vs nonBlack", "female vs male", "+1", "+10", "marginal"]
    check_rows(found, [step["change"] for step in steps] + [values["age"]["marginal"]])
    for column, key in (("start", "from"), ("end", "to")):
        assert_allclose(found.table(column)[:4], np.array([list(step[key].values()) for step in steps], float), 1e-6)
    check_rows(found.average, [values["average_predictions"]])
