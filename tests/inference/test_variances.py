"""Sandwich, survey and resampled variances of all four families."""

import numpy as np
import pytest
from inference.by_hand import KINDS, Hand, cases, column, design_variance, fit, quadratic, repeated
from numpy.testing import assert_allclose
from scipy import stats

import multilogit as ml

DATA = cases()
DESIGN = {"psu": "psu", "strata": "stratum", "weights": "w"}
families = pytest.mark.parametrize("kind", KINDS)


def same_covariance(result, expected):
    scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    assert_allclose(result.cov_params().to_numpy() / scale, expected / scale, atol=1e-7)


@families
def test_robust_and_clustered(kind):
    for weights in (None, "w"):
        hand = Hand.of(kind, DATA, weights=weights)
        robust = fit(kind, DATA, **({"weights": "w"} if weights else {"robust": True}))
        assert_allclose(column(robust, "estimate"), hand.b, atol=1e-9)
        same_covariance(robust, design_variance(hand.influence))
        clustered = fit(kind, DATA, weights=weights, cluster="school")
        same_covariance(clustered, design_variance(hand.influence, psus=DATA["school"]))
        assert_allclose(column(clustered, "p_value"), 2 * stats.norm.sf(abs(column(clustered, "statistic"))))


@families
@pytest.mark.parametrize("options", [{}, {"robust": True}, {"cluster": "school"}])
def test_counts_equal_repeated_rows(kind, options):
    same_covariance(fit(kind, DATA, freq="n", **options), fit(kind, repeated(DATA), **options).cov_params().to_numpy())


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_weights_changes_nothing(scale):
    a, b = (fit("mlogit", DATA.assign(w=DATA["w"] * k), weights="w") for k in (1, scale))
    same_covariance(b, a.cov_params().to_numpy())
    assert_allclose(b.test_iia().statistic, a.test_iia().statistic)


@families
def test_survey_designs(kind):
    """PSU codes repeat across strata."""
    data = DATA.assign(rate=(DATA["stratum"] + 1) / 5, total=10.0 + DATA["stratum"])
    influence = Hand.of(kind, data, weights="w").influence
    for options, expected in [
        ({}, (data["stratum"], data["psu"])),
        ({"psu": None}, (data["stratum"],)),
        ({"strata": None}, (0, data["psu"])),
        ({"fpc": "rate"}, (data["stratum"], data["psu"], data["rate"])),
        ({"fpc": "total"}, (data["stratum"], data["psu"], 8 / data["total"])),
    ]:
        same_covariance(fit(kind, data, survey=ml.Survey(**DESIGN | options)), design_variance(influence, *expected))


@families
@pytest.mark.parametrize("psu", ["psu", None])
def test_outsiders_keep_their_place_in_the_design(kind, psu):
    """But a stratum without members goes, as does a row whose place is unknown."""
    data = DATA.assign(member=((DATA["psu"] > 1) & (DATA["stratum"] > 0)) * 1.0).astype({"stratum": float})
    data.loc[[1, 2], "stratum"], data.loc[3, "member"], data.loc[4, "w"] = np.nan, np.nan, np.nan
    data["zeroed"] = data["w"] * data["member"]
    kept = data.dropna().query("stratum > 0").reset_index()
    influence = Hand.of(kind, kept, weights="zeroed").influence
    expected = design_variance(influence, kept["stratum"], psu and kept[psu])
    data.loc[data["member"] == 0, "x"] = np.nan  # outsiders need no answers
    for options in ({"subpop": "member"}, {"weights": "zeroed"}):
        result = fit(kind, data, survey=ml.Survey(**DESIGN | options | {"psu": psu}))
        same_covariance(result, expected)
        assert (result.nobs, result.record.df) == (len(kept), (32 if psu else len(kept)) - 4)


@families
def test_single_units(kind):
    data = DATA.assign(psu=DATA["psu"].where(DATA["stratum"] > 0, 0))
    influence, rest = Hand.of(kind, data, weights="w").influence, data["stratum"] > 0
    others = design_variance(influence[rest], data["stratum"][rest], data["psu"][rest])
    alone = influence[~rest].sum(axis=0)  # the grand mean of the scores is zero
    rules = {"certainty": others, "scaled": others * 5 / 4, "centered": others + np.outer(alone, alone)}
    for rule, expected in rules.items():
        same_covariance(fit(kind, data, survey=ml.Survey(**DESIGN, single_unit=rule)), expected)
    with pytest.raises(ml.MultilogitError, match="one PSU in stratum north of 'stratum'.*single_unit"):
        fit(kind, data.assign(stratum=data["stratum"].astype(str).replace("0", "north")), survey=ml.Survey(**DESIGN))


@families
def test_t_and_adjusted_f(kind):
    result = fit(kind, DATA, survey=ml.Survey(**DESIGN), level=0.9)
    table, d = result.tidy(), 40 - 5
    assert_allclose(table["p_value"], 2 * stats.t.sf(abs(table["statistic"]), d))
    assert_allclose(table["conf_high"], table["estimate"] + stats.t.ppf(0.95, d) * table["std_error"])
    tested = table["term"].isin(["x", "z"]).to_numpy()
    k, wald = tested.sum(), quadratic(table["estimate"][tested], result.cov_params().loc[tested, tested])
    test, f = result.test("x", "z"), wald * (d - k + 1) / (k * d)
    assert_allclose([test.statistic, test.df, test.df_denominator], [f, k, d - k + 1])
    assert test.p_value == pytest.approx(stats.f.sf(f, k, d - k + 1))
    assert_allclose(column(result.lincom("x"), "p_value"), table["p_value"][table["term"] == "x"])
    assert "P>F" in repr(result.test_terms()) and "P>|t|" in repr(result.odds())


@families
def test_replicate_weights(kind):
    """A jackknife, whose replicates have zero weights, in a subpopulation."""
    columns = {f"r{r}": DATA["w"] * (DATA["stratum"] != r) * 5 / 4 for r in range(5)}
    data = DATA.assign(**columns, member=DATA["psu"] > 0)
    members = data[data["member"]]
    gaps = (
        np.array([Hand.of(kind, members, weights=name).b for name in columns]) - Hand.of(kind, members, weights="w").b
    )
    result = fit(kind, data, replicates=ml.Replicates(list(columns), weights="w", method="JK1", subpop="member"))
    same_covariance(result, 4 / 5 * gaps.T @ gaps)
    assert result.test("x").df_denominator == 4 - result.test("x").df + 1


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mlogit", {"robust": True}),
        ("ologit", {"freq": "n", "robust": True}),
        ("clogit", {"cluster": "school"}),
        ("logit", {"weights": "w"}),
        ("logit", {"survey": ml.Survey(psu="half", strata="school", weights="w")}),
        ("logit", {"survey": ml.Survey(psu="psu", strata="stratum", fpc="rate")}),
        ("logit", {"survey": ml.Survey(strata="stratum", subpop="half")}),
    ],
)
def test_bootstrap_is_near_the_sandwich(kind, options):
    """An error from 150 draws is itself uncertain by 6%. Drawing both of two PSUs would be 29% short."""
    data = cases(800).assign(half=lambda d: d.groupby("school").cumcount() % 2, rate=0.6)
    drawn, linear = fit(kind, data, bootstrap=150, seed=3, **options), fit(kind, data, **options)
    assert_allclose(column(drawn, "estimate"), column(linear, "estimate"))
    assert_allclose(column(drawn, "std_error"), column(linear, "std_error"), rtol=0.18)
    assert drawn.record.df == linear.record.df


def test_bootstrap_is_seeded_and_ignores_the_order_of_clustered_rows():
    runs = [(DATA, 1), (DATA[::-1], 1), (DATA, 2)]
    a, b, c = (
        column(fit("mlogit", data, cluster="school", bootstrap=9, seed=seed), "std_error") for data, seed in runs
    )
    assert_allclose(a, b)
    assert not np.allclose(a, c)


def test_replicates_without_an_estimate():
    data = DATA.assign(rare=DATA.index.isin(DATA.groupby("any").head(2).index) * 1)
    with pytest.warns(ml.MultilogitWarning, match="of 30 bootstrap samples had no finite estimate"):
        assert np.isfinite(fit("logit", data, "rare", bootstrap=30).bse).all()
    design = ml.Replicates(["n", "gone"], weights="w", method="brr")
    with pytest.raises(ml.MultilogitError, match="'gone'"):
        fit("logit", data.assign(gone=1 - data["rare"]), "rare", replicates=design)


@pytest.mark.parametrize("options", [{"cluster": "g"}, {"survey": ml.Survey(psu="g")}, {"bootstrap": 2}])
def test_too_few_clusters_for_a_joint_test(options):
    result = fit("mlogit", DATA, "x + z + h", **options)
    assert result.test("x").df == 2
    for joint in (lambda: result.test("x", "z"), result.test_combine):
        with pytest.raises(ml.MultilogitError, match="too few clusters.*supports 2"):
            joint()


def replicates(columns=("a", "b"), **options):
    return ml.Replicates(columns, **{"weights": "w", "method": "brr"} | options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ml.Survey(weight="w"), "Did you mean 'weights'"),
        (lambda: ml.Survey(psu=DATA["psu"]), "name of a column"),
        (lambda: ml.Survey(single_unit="drop"), "certainty"),
        (lambda: replicates(method=None), "needs method="),
        (lambda: replicates(method="jack"), "jk1"),
        (lambda: replicates(weights=None), "needs weights="),
        (lambda: replicates("r*"), "list of at least two"),
        (lambda: replicates(None), "list of at least two"),
        (lambda: replicates([1, 2]), "name of a column"),
        (lambda: replicates(["w", "a", "b"]), "'w' is given twice"),
        (lambda: replicates(method="fay"), "rho="),
        (lambda: replicates(method="fay", rho="half"), "rho="),
        (lambda: replicates(strata=[1]), "strata="),
        (lambda: replicates(method="jkn", strata="stratum"), "strata="),
        (lambda: replicates(method="jkn", strata=[1, 2]), "of its own"),
        (lambda: replicates(df=0), "df=0"),
        (lambda: fit("logit", DATA, replicates=replicates()), "'a'"),
        (lambda: fit("logit", DATA, survey=DESIGN), "ml.Survey"),
        (lambda: fit("logit", DATA, survey=ml.Survey(), weights="w"), "inside ml.Survey"),
        (lambda: fit("logit", DATA, freq="n", weights="w"), "cannot be combined"),
        (lambda: fit("logit", DATA, bootstrap=True), "number of replications"),
        (lambda: fit("logit", DATA, bootstrap=10**9), "limit"),
        (lambda: fit("logit", DATA, bootstrap=9, seed=-1), "seed=-1"),
        (lambda: fit("logit", DATA, weights="x"), "negative"),
        (lambda: fit("logit", DATA.assign(one=1), cluster="one"), "only one cluster"),
        (lambda: fit("logit", DATA, survey=ml.Survey(**DESIGN, fpc="z")), "varies within stratum"),
        (lambda: fit("logit", DATA.assign(f=3), survey=ml.Survey(**DESIGN, fpc="f")), "below the number of PSUs"),
        (lambda: fit("logit", DATA, firth=True, weights="w"), "sampling weights"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises(ml.MultilogitError, match=message):
        make()
