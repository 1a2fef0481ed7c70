"""What Stata, SPSS and SAS printed."""

import numpy as np
import pytest
from support import case, printed

import multilogit as ml


def test_stata_survey_with_a_subpopulation(shared):
    values, data = case(shared, "nhanes_svy_mlogit")
    data = data.rename(columns=str.lower).assign(
        old=lambda d: (d["ridageyr"] > 30) * 1, adult=lambda d: d["ridageyr"] > 22
    )
    design = ml.Survey(psu="sdmvpsu", strata="sdmvstra", weights="wtint2yr", subpop="adult")
    fit = ml.mlogit("ridreth1 ~ old * ridageyr + dmdeduc", data, base=3, survey=design)
    names = {"1.old": "old", "1.old#c.ridageyr": "old:ridageyr", "_cons": "Intercept"}
    for outcome, terms in values["coef"].items():
        for term, (b, se) in terms.items():
            at = names.get(term, term), int(outcome)
            assert (fit.params.loc[at], fit.bse.loc[at]) == (printed(b, se), printed(se, se))
    record = fit.record
    found = [
        fit.nobs,
        record.population,
        record.tally.cases,
        record.tally.weight,
        record.strata,
        record.psus,
        record.df,
    ]
    keys = ["N", "population_size", "subpop_N", "subpop_size", "strata", "psus", "design_df"]
    assert found == [printed(values[key]) for key in keys]
    assert np.isnan(fit.stats()["f"])  # 16 slopes, and 15 degrees of freedom


def test_recomputed_survey(shared):
    values, data = case(shared, "nhanes2f_svy_fit")
    design = ml.Survey(psu="psuid", strata="stratid", weights="finalwgt")
    fit = ml.mlogit("health ~ female + black + age", data.dropna(subset="diabetes"), base=1, survey=design)
    assert (fit.nobs, fit.record.population, fit.record.df) == (values["N"], values["population_size"], 31)
    for row in fit.tidy().itertuples():
        expected = values["coef"][row.outcome][row.term.split("[")[0].replace("Intercept", "_cons")]
        assert (row.estimate, row.std_error) == pytest.approx((expected["b"], expected["se"]), rel=1e-7)


@pytest.mark.parametrize(("name", "options"), [("robust", {"robust": True}), ("cluster", {"cluster": "clust"})])
def test_stata_sandwiches(shared, name, options):
    values, data = case(shared, "mtcars_logit_margins_vce")
    fit = ml.logit("am ~ hp + wt + C(cyl)", data.assign(clust=np.arange(len(data)) % 8), **options)
    expected = [*values[name]["dydx_cyl"].values(), values[name]["dydx_hp"]["hp"]]
    errors = fit.margins(dydx=["cyl", "hp"]).tidy()["std_error"]
    assert list(errors) == [printed(row[1], row[1]) for row in expected]


def test_stata_lrtest(shared):
    values, data = case(shared, "copen_ologit_interaction")
    small, big = (ml.ologit(f"satisfaction ~ housing {sign} influence + contact", data, freq="n") for sign in "+*")
    expected = [printed(number) for number in values["lrtest_vs_additive"].values()]
    for test in (ml.lrtest(small, big), big.test_terms("lr", terms="housing:influence")):
        assert [test.statistic, test.df, test.p_value] == expected


def test_sas_goodness_of_fit(shared):
    values, data = case(shared, "afterlife_sas_gof")
    table = ml.mlogit("belief ~ white + female", data, freq="count").goodness_of_fit().tidy()
    assert list(table["test"]) == ["Pearson", "Deviance"]
    for test, *found in table.itertuples(index=False):
        assert found == [printed(values[test.lower()][i]) for i in (0, 1, 3)]


@pytest.mark.parametrize(
    ("name", "formula", "keys"),
    [
        ("nomocc2_mlogit_rrr", "occ ~ white + ed + exper", ["esttab_aic", "esttab_bic"]),
        ("anes96_mlogit_margins", "PID ~ logpopul + selfLR + age + educ + income", ["aic", "bic"]),
    ],
)
def test_stata_criteria(shared, name, formula, keys):
    values, data = case(shared, name)
    stats = ml.mlogit(formula, data).stats()
    found = [stats.aic, stats.bic, stats.mcfadden, stats.chi2]
    # An exact refit of the ANES file is 6.4e-8 from Stata's log likelihood, as the case records. `printed` adds 2e-7.
    assert found == [printed(values[key], se=2e-3) for key in [*keys, "pseudo_r2", "lr_chi2"]]


def test_spss_pseudo_r2_of_ologit(shared):
    values, data = case(shared, "ucla_spss_plum")
    stats = ml.ologit("apply ~ pared + public + gpa", data).stats()
    assert {key: stats[key] for key in values["pseudo_r2"]} == {k: printed(v) for k, v in values["pseudo_r2"].items()}


def test_spss_pseudo_r2_and_lr_tests(shared):
    values, data = case(shared, "hsbdemo_spss_nomreg")
    fit = ml.mlogit("prog ~ write + ses", data)
    assert [fit.stats()[key] for key in values["pseudo_r2"]] == [printed(v) for v in values["pseudo_r2"].values()]
    for term, *found in fit.test_terms("lr").tidy().itertuples(index=False):
        assert found == [printed(number) for number in values["lr_tests"][term][1:]]
