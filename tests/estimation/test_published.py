"""Coefficient tables that Stata and SPSS printed."""

import numpy as np
import pandas as pd
import pytest
from support import case, printed

import multilogit as ml

STATISTICS = {
    **dict.fromkeys(["b", "B", "estimate"], "estimate"),
    "se": "std_error",
    "z": "statistic",
    "p": "p_value",
    "ci_low": "conf_low",
    "ci_high": "conf_high",
}


def check_row(row, published, columns=None):
    published = published if isinstance(published, dict) else dict(zip(columns, published))
    for name, text in published.items():
        if text is not None and name in STATISTICS:
            density = 2 * np.exp(-(row["statistic"] ** 2) / 2) / np.sqrt(2 * np.pi)
            scale = {"z": 1, "p": density}.get(name, published["se"])  # what one standard error does to it
            assert row[STATISTICS[name]] == printed(text, scale), name


def check(fit, values, key="coef", rename=None, outcomes=None):
    rename = {"_cons": "Intercept", "/cut1": "cut1", "/cut2": "cut2"} | (rename or {})
    tidy = fit.tidy(exponentiate=key in ("rrr", "odds_ratio"))
    equations = {None: values[key]} if fit.model == "ologit" else values[key]
    for outcome, rows in equations.items():
        outcome = (outcomes or {}).get(outcome, outcome)
        own = tidy[tidy["outcome"].isna() if outcome is None else tidy["outcome"].astype(str) == outcome]
        for term, published in rows.items():
            check_row(own.set_index("term").loc[rename.get(term, term)], published, values.get("columns"))
    stats = fit.stats()
    header = {"ll": fit.llf, "ll_0": fit.llnull, "pseudo_r2": stats["mcfadden"], "df": stats["df"]}
    header |= {"lr_chi2": stats["chi2"], "wald_chi2": stats["chi2"], "N": fit.nobs, "N_cases": fit.nobs}
    for name in header.keys() & values.keys() - ({"N"} if "N_cases" in values else set()):
        assert header[name] == printed(values[name]), name
    if "iteration_ll" in values and fit.model != "clogit":
        assert fit.record.log[0] == printed(values["iteration_ll"][0])
        assert fit.record.log[-1] == printed(values["iteration_ll"][-1])


def by_code(data, *names):
    """Stata's 2.site as site[label]."""
    codes = {name: data.attrs["codes"].get(name) or {v: v for v in range(10)} for name in names}
    return {f"{code}.{name}": f"{name}[{label}]" for name in names for label, code in codes[name].items()}


@pytest.mark.parametrize("model", [ml.mlogit, ml.logit])
def test_lecture(shared, model):
    values, data = case(shared, "mroz_inlf_age")
    check(model("inlf ~ age", data, base=0), values)


def test_mroz_labour_force_status(shared):
    fit = ml.mlogit("lfstatus ~ kidslt6 + kidsge6 + age + educ + exper + nwifeinc", ml.example("mroz"))
    check(fit, case(shared, "mroz_lfstatus")[0], outcomes={"part-time work": fit.outcomes[1]})


def test_insurance(shared):
    values, data = case(shared, "sysdsn1_mlogit_site")
    check(
        ml.mlogit("insure ~ age + I(male) + I(nonwhite) + C(site)", data),
        values,
        rename=by_code(data, "site") | {"male": "I(male)", "nonwhite": "I(nonwhite)"},
    )


def test_relative_risk_ratios(shared):
    values, data = case(shared, "nomocc2_mlogit_rrr")
    fit = ml.mlogit("occ ~ I(white) + ed + exper", data, base=5)
    check(fit, values, "rrr", {"white": "I(white)"})
    assert (fit.aic, fit.bic) == (printed(values["esttab_aic"]), printed(values["esttab_bic"]))


def test_counts(shared):
    values, data = case(shared, "elsalvador_mlogit_fweight")
    fit = ml.mlogit("cuse ~ ageg", data, freq="cases")
    check(fit, values, rename=by_code(data, "ageg"), outcomes={"other_method": "other method"})


def test_party_identification(shared):
    values, data = case(shared, "anes96_mlogit_margins")
    fit = ml.mlogit("PID ~ logpopul + selfLR + age + educ + income", data, base=0)
    check(fit, {name: values[name] for name in ("N", "columns", "coef")})
    assert 0 <= fit.llf - float(values["ll"]) < 5e-6  # given to 13 digits, which show where Stata's rule stops


def test_fishing(shared):
    values, data = case(shared, "fishing_mlogit")
    check(ml.mlogit("mode ~ income", data, base=1), values)


def test_spss(shared):
    values, data = case(shared, "hsbdemo_spss_nomreg")
    values = {"columns": values["columns"][:2], "coef": values["coef"]}
    levels = {f"[ses={code}]": f"ses[{label}]" for label, code in data.attrs["codes"]["ses"].items()}
    outcomes = {str(code): label for label, code in data.attrs["codes"]["prog"].items()}
    check(ml.mlogit("prog ~ write + C(ses, base=3)", data, base=2), values, rename=levels, outcomes=outcomes)


@pytest.mark.parametrize(
    ("name", "file", "formula"),
    [
        ("shuttle_fit", "shuttle2.dta", "distress ~ date + temp"),
        ("nhanes2f_fit", "nhanes2f.dta", "health ~ female + black + age"),
    ],
)
def test_handouts(shared, name, file, formula):
    fit = ml.mlogit(formula, shared / "handouts" / file, base=1)
    check(fit, case(shared, name)[0], rename={"female": "female[female]", "black": "black[black]"})


def test_separated_alligators(shared):
    values, data = case(shared, "alligator_mlogit_separation")
    data["n"] = np.floor(data["count"] / 3 + 0.5)
    with pytest.warns(ml.MultilogitWarning, match="reptile never occurs where lake = George"):
        fit = ml.mlogit('food ~ size + C(lake, base="George")', data, base="fish", freq="n")
    assert (fit.nobs, fit.stats()["df"], fit.stats()["chi2"]) == (69, 16, printed(values["lr_chi2"]))
    # Stata stopped on its way to infinity; the case gives these from a longer run.
    assert fit.llf == printed("-80.9565138")
    assert (fit.params.loc["size[small]", "reptile"], fit.bse.loc["size[small]", "reptile"]) == (
        printed("-1.056733"),
        printed("1.280865"),
    )
    assert (fit.params["reptile"].filter(like="lake") == np.inf).all()


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("copen_ologit_fweight", "satisfaction ~ housing + influence + contact"),
        ("copen_ologit_interaction", "satisfaction ~ housing*influence + contact"),
    ],
)
def test_ordered_with_counts(shared, name, formula):
    values, data = case(shared, name)
    names = by_code(data, "housing", "influence", "contact")
    names |= {f"{a}#{b}": f"{names[a]}:{names[b]}" for a in names for b in names}
    check(ml.ologit(formula, data, freq="n"), values, rename=names)


def test_ordered_odds_ratios(shared):
    values, data = case(shared, "ucla_ologit_or")
    fit = ml.ologit("apply ~ pared + public + gpa", data)
    check(fit, values, "odds_ratio")
    check(fit, values, "cuts")
    plum = case(shared, "ucla_spss_plum")[0]["coef"]  # whose errors come from the expected information
    assert fit.params.tolist() == [printed(row[0]) for row in plum.values()]


def test_ordered_to_many_digits(shared):
    values, data = case(shared, "statspai_ologit")
    check(ml.ologit("y ~ x", data), values, rename={f"beta_{name}": name for name in ("x", "cut1", "cut2")})


def test_ordered_nhanes(shared):
    values, data = case(shared, "nhanes2f_identity_ologit")
    assert ml.ologit("health ~ female + black + age", data).llf == printed(values["ologit_ll"])


def test_conditional_fishing(shared):
    values, data = case(shared, "fishing_conditional_logit")
    modes = ["beach", "pier", "private", "charter"]
    columns = [
        {"id": data.index, "mode": m, "income": data["income"], **{c: data[c + m] for c in "dpq"}} for m in modes
    ]
    fit = ml.clogit(
        "d ~ p + q | income", pd.concat(map(pd.DataFrame, columns)), group="id", alternative="mode", base="beach"
    )
    check(fit, values, outcomes={"fishmode": None})


def test_conditional_with_counts(shared):
    values, data = case(shared, "elsalvador_asclogit_fweight")
    data = data.assign(id=data.index, age=12.5 + 5 * (data["ageg"].cat.codes + 1))
    long = data.merge(pd.DataFrame({"method": data["cuse"].cat.categories}), how="cross")
    long["chosen"] = long["cuse"] == long["method"]
    fit = ml.clogit("chosen ~ 1 | age + age^2", long, group="id", alternative="method", base="no method", freq="cases")
    check(fit, values, rename={"agesq": "I(age**2)"}, outcomes={"other_method": "other method"})
