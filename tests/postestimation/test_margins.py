"""Margins against brute force, and their identities."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from brute_force import agrees, mean, moved, p, same, slope, trips
from numpy.testing import assert_allclose
from support import jacobian, survey

import multilogit as ml

DATA = survey(300)
DATA = ml.label(DATA.assign(k=DATA["n"] ** 2, b=DATA["y"] == 1), {"k": {1: "few", 4: "some", 9: "many"}})
FIT = ml.mlogit("y ~ x * g + z + I(z**2)", DATA)
TERMS = ["z + I(z**2)", "log(z) + sqrt(z)", "poly(z, 3)", "bs(z, df=4)", "cr(z, df=3)", "center(z):x + scale(z)"]
TERMS += ["z * h", "I(x / z) + exp(-z)", "z:C(x > 0)", "I(k * z)", 'I(z * (g == "a"))', "0 + z + h"]


@pytest.mark.parametrize("terms", TERMS)
def test_derivative_through_every_kind_of_term(terms):
    fit = ml.mlogit(f"y ~ {terms}", DATA)
    found = fit.margins(dydx="z")
    agrees(found, fit, lambda fit: slope(fit, DATA, "z").mean(axis=0))
    assert_allclose([found.value.sum(), *found.cov.sum()], 0, atol=1e-13)


@pytest.mark.parametrize("effect", ["dydx", "eyex", "eydx", "dyex"])
@pytest.mark.parametrize(("model", "y"), [(ml.mlogit, "y"), (ml.logit, "b"), (ml.ologit, "y")])
def test_effects_in_each_family_with_weights(model, y, effect):
    fit = model(f"{y} ~ x + log(z) + x:z" if effect == "dyex" else f"{y} ~ x + log(z)", DATA, weights="w")
    found = fit.margins(dydx=["x", "z"], effect=effect)
    agrees(found, fit, lambda fit: [np.average(slope(fit, DATA, name, effect), 0, DATA["w"]) for name in "xz"])


@pytest.mark.parametrize(("effect", "scale"), [("dydx", np.asarray), ("eydx", np.log)])
def test_factor_changes_from_its_reference(effect, scale):
    fit = ml.ologit('y ~ x * C(g, base="b")', DATA)
    found = fit.margins(dydx="g", effect=effect)
    assert found.labels["term"][:2] == ["g[a]", "g[c]"]
    agrees(found, fit, lambda fit: [(scale(p(fit, DATA, g=g)) - scale(p(fit, DATA, g="b"))).mean(0) for g in "ac"])


def test_at_crossed_with_over_and_effects():
    fit, groups = ml.mlogit("y ~ x * z", DATA), [rows for _, rows in DATA.groupby("h")]
    found = fit.margins(at={"z": [2, 4]}, over="h")
    agrees(found, fit, lambda fit: [mean(fit, rows, z=z) for z in (2, 4) for rows in groups])
    found = fit.margins(dydx="x", at=[{"z": 2}, {}])
    agrees(found, fit, lambda fit: [slope(fit, rows, "x").mean(0) for rows in (DATA.assign(z=2), DATA)])
    assert list(found.table().index) == [("x", 2), ("x", "as observed")]


def test_atmeans_uses_shares_and_products_of_means():
    fit = ml.mlogit("y ~ x * h + I(x**2)", DATA, weights="w", base=0)
    x, share = (np.average(column, weights=DATA["w"]) for column in (DATA["x"], DATA["h"] == "yes"))

    def at(fit, share):
        row = pd.Series({"Intercept": 1, "x": x, "h[yes]": share, "I(x**2)": x**2, "x:h[yes]": x * share})
        odds = np.exp([0, *(row @ fit.params)])
        return odds / odds.sum()

    found = fit.margins(atmeans=True, at=[{}, {"h": ["balanced", "base", "mean"]}])
    agrees(found, fit, lambda fit: [at(fit, s) for s in (share, 0.5, 0, share)])
    assert found.means == pytest.approx({"x": x, "h[no]": 1 - share, "h[yes]": share})


def test_statistics_are_taken_within_groups():
    found = FIT.margins(at={"z": ["min", "p25", "median", "mean", "max"]}, over="h").table()
    for h, rows in DATA.groupby("h"):
        z = np.percentile(rows["z"], [0, 25, 50, 100], method="averaged_inverted_cdf")
        z = np.insert(z, 3, rows["z"].mean())
        assert_allclose(found.xs(h, level="h").index, z)
        assert_allclose(found.xs(h, level="h"), [mean(FIT, rows, z=value) for value in z])


def test_other_data_and_where():
    mask = DATA["x"] > 0
    expected = FIT.margins(data=DATA[mask].drop(columns=["y", "z"]), at={"z": 2})
    assert_allclose(expected.value, mean(FIT, DATA[mask], z=2))
    for where in (mask, mask.to_numpy(), mask.astype("boolean").where(mask)):
        same(FIT.margins(where=where, at={"z": 2}), expected)
    same(FIT.margins(data=DATA.assign(m=mask), where="m", at={"z": 2}), expected)
    same(FIT.margins(data=DATA.assign(x=DATA["x"].where(mask)), at={"z": 2}), expected)


def test_rows_dropped_from_the_fit_or_lacking_a_group_are_left_out():
    data = DATA.assign(y=DATA["y"].where(DATA["x"] > -1), h=DATA["h"].where(DATA["z"] > 2))
    fit = ml.mlogit("y ~ x + z", data)
    groups = data.dropna(subset="y").groupby("h")
    assert_allclose(fit.margins(over="h").table(), [mean(fit, rows) for _, rows in groups])


@pytest.mark.parametrize(
    "options",
    [{"dydx": "*"}, {"atmeans": True, "over": "h"}, {"at": {"z": "p30"}}, {"dydx": "*", "unconditional": True}],
)
def test_counts_equal_repeated_rows(options):
    counted = ml.mlogit("y ~ x * g + z", DATA, freq="n", robust=True).margins(**options)
    repeated = ml.mlogit("y ~ x * g + z", DATA.loc[DATA.index.repeat(DATA["n"])], robust=True).margins(**options)
    same(counted, repeated)
    assert counted.facts == repeated.facts


def test_blocks_and_the_base_change_nothing():
    many = pd.concat([DATA] * 100)
    found, expected = ml.mlogit(FIT.formula, many, base=1).margins(dydx="*", over="h"), FIT.margins(dydx="*", over="h")
    assert_allclose(found.value, expected.value, atol=1e-9)
    assert_allclose(100 * found.cov, expected.cov, atol=1e-9)


@pytest.mark.parametrize("options", [{"dydx": "year"}, {"dydx": "year", "atmeans": True}, {"dydx": "h"}])
def test_centring_a_cubic_in_calendar_year_changes_nothing(options):
    data = DATA.assign(year=np.round(1980 + 8 * DATA["z"]))
    raw, centred = (
        ml.mlogit("y ~ h + year + I(year**2) + I(year**3)", data.assign(year=data["year"] - shift)).margins(**options)
        for shift in (0, 2000)
    )
    same(raw, centred, 1e-6)


@pytest.mark.parametrize(
    ("options", "strata", "units"),
    [
        ({"robust": True}, "one", "row"),
        ({"cluster": "school", "weights": "w"}, "one", "school"),
        ({"survey": ml.Survey(psu="psu", strata="stratum", weights="w", subpop="sub")}, "stratum", "psu"),
    ],
)
def test_unconditional_variance_is_that_of_the_influence(options, strata, units):
    data = DATA.assign(one=0, row=range(len(DATA)), sub=DATA["school"] % 7 > 0)
    w = (data["w"] if "robust" not in options else 1 + data["one"]) * (data["sub"] if "survey" in options else 1)
    fit, w = ml.mlogit("y ~ x", data, **options), w.to_numpy(float)
    zero, members = np.zeros(4), [w * (data["h"] == h).to_numpy() for h in ("no", "yes")]

    def scores(step):
        return jacobian(lambda t: np.log(p(moved(fit, step + t), data)[range(len(data)), data["y"]]), zero, 1e-4)

    def effects(step):
        rows = slope(moved(fit, step), data, "x", step=1e-4)
        return np.array([np.average(rows, 0, weights) for weights in members]).T.ravel()

    through = scores(zero) @ np.linalg.solve(-jacobian(lambda t: w @ scores(t), zero, 1e-4), jacobian(effects, zero).T)
    rows = slope(fit, data, "x")
    own = np.stack([(rows - np.average(rows, 0, m)) * m[:, None] / m.sum() for m in members], axis=-1)
    totals = pd.DataFrame(w[:, None] * through + own.reshape(len(data), -1)).groupby([data[strata], data[units]]).sum()
    expected = sum(len(psus) * np.cov(psus.T) for _, psus in totals.groupby(level=0))
    assert_allclose(fit.margins(dydx="x", over="h", unconditional=True).cov, expected, rtol=1e-4, atol=1e-9)


def test_unconditional_variance_from_replicates_is_that_of_refits():
    columns = {f"r{s}": DATA["w"] * (DATA["stratum"] != s) * 5 / 4 for s in range(5)}
    data = DATA.assign(**columns)
    fit = ml.mlogit("y ~ x + h", data, replicates=ml.Replicates(list(columns), weights="w", method="jk1"))
    found = fit.margins(dydx="*", over="g", unconditional=True)
    refits = [ml.mlogit("y ~ x + h", data, weights=name).margins(dydx="*", over="g").value for name in columns]
    apart = np.array(refits) - found.value
    assert_allclose(found.cov, 4 / 5 * apart.T @ apart, rtol=1e-5, atol=1e-11)


def test_margins_that_rest_on_an_omitted_column_are_not_estimable():
    with pytest.warns(ml.MultilogitWarning):
        fit = ml.mlogit("y ~ x + twice + z", DATA.assign(twice=2 * DATA["x"]))
    reduced = ml.mlogit("y ~ x + z", DATA)
    assert fit.margins(dydx=["x", "twice"]).table(["estimate", "std_error"]).isna().all(axis=None)
    assert "not estimable" in str(fit.margins(at={"x": 1}))
    same(fit.margins(dydx="z"), reduced.margins(dydx="z"))
    same(fit.margins(at={"x": 1, "twice": 2}), reduced.margins(at={"x": 1}))
    same(fit.margins(atmeans=True), reduced.margins(atmeans=True))


def test_an_empty_cell_is_not_estimable():
    data = DATA[(DATA["g"] != "a") | (DATA["h"] != "yes")]
    with pytest.warns(ml.MultilogitWarning):
        fit = ml.mlogit("y ~ g * h", data)
    cells = fit.margins(at={"g": "all", "h": "all"}).table()
    assert cells.loc["a", "yes"].isna().all()
    assert_allclose(cells.dropna(), pd.crosstab([data["g"], data["h"]], data["y"], normalize="index"))
    assert fit.margins(at={"g": "all"}).table()[0].isna().tolist() == [True, False, False]


def test_quasi_separation_gives_limiting_values():
    data = DATA[(DATA["g"] != "c") | (DATA["y"] != 2)]
    with pytest.warns(ml.MultilogitWarning):
        fit = ml.mlogit("y ~ x + g", data, base=0)
    almost = ml.from_coefficients("y ~ x + g", fit.params.clip(-60, 60), base=0)
    for options in ({"dydx": "*"}, {"at": {"g": "all"}}, {"dydx": "x", "effect": "eydx"}):
        assert_allclose(fit.margins(**options).value, almost.margins(**options, data=data).value, atol=1e-12)
    agrees(fit.margins(dydx="x"), fit, lambda fit: slope(fit, data, "x").mean(0))
    assert fit.margins(at={"g": "c"}).table(["estimate", "std_error", "conf_high"])[2].tolist() == [0, 0, 0]
    assert np.isnan(fit.margins(dydx="g", effect="eydx").table().loc["g[c]", 2])


TRIPS = trips()
CHOICE = ml.clogit("y ~ log(price) + seat | income", TRIPS, group="id", alternative="mode")


def by_mode(fit, data):
    """Cases by alternatives, with NaN where one is not on offer."""
    table = np.full((150, 3), np.nan)
    table[data["id"], np.searchsorted(["air", "bus", "car"], data["mode"])] = p(fit, data)[:, 0]
    return table


@pytest.mark.parametrize("effect", ["dydx", "eyex"])
def test_own_and_cross_effects_with_unequal_choice_sets(effect):
    step = 1e-5 * (TRIPS["mode"] == "bus") * (TRIPS["price"] if effect == "eyex" else 1)
    frames = [TRIPS.assign(price=TRIPS["price"] + sign * step) for sign in (1, -1)]

    def expected(fit):
        up, down = (by_mode(fit, frame) for frame in frames)
        return (np.nanmean(np.log(up / down), 0) if effect == "eyex" else np.nan_to_num(up - down).mean(0)) / 2e-5

    found = CHOICE.margins(dydx="price", effect=effect, alternative="bus")
    agrees(found, CHOICE, expected)
    assert_allclose(CHOICE.margins(dydx="price", effect=effect).table().loc["price", "bus"], found.value)


def test_settings_of_one_alternative_and_of_the_chooser():
    data = TRIPS.assign(seat=TRIPS["seat"].mask(TRIPS["mode"] == "car", "soft"), income=2)
    found = CHOICE.margins(at={"seat": "soft", "income": 2}, alternative="car")
    agrees(found, CHOICE, lambda fit: np.nan_to_num(by_mode(fit, data)).mean(0))
    means = TRIPS.assign(price=TRIPS.groupby("mode")["price"].transform("mean"), seat="soft")
    means["income"] = TRIPS.groupby("id")["income"].first().mean()
    found = CHOICE.margins(atmeans=True, at={"seat": "soft"})
    assert_allclose(found.value, np.nan_to_num(by_mode(CHOICE, means)).mean(0))
    hard, half, soft = CHOICE.margins(at={"seat": ["hard", "balanced", "soft"]}, alternative="car").table()["car"]
    assert hard < half < soft


def test_an_alternative_that_a_group_never_chooses():
    data = TRIPS[~TRIPS["id"].isin(TRIPS.query("mode == 'bus' and y == 1 and town == 1")["id"])]
    with pytest.warns(ml.MultilogitWarning):
        fit = ml.clogit("y ~ price | town", data, group="id", alternative="mode")
    with pytest.warns(ml.MultilogitWarning):
        reduced = ml.clogit(
            "y ~ price | town", data.query("mode != 'bus' or town == 0"), group="id", alternative="mode"
        )
    same(fit.margins(dydx="price", over="town"), reduced.margins(dydx="price", over="town"), 1e-6)
    assert np.isnan(fit.margins(dydx="town").value).any()  # the slope grows without bound where town is 0


def test_four_byte_values_name_their_levels():
    data = DATA.assign(dose=(DATA["n"] / 10).astype("float32"))
    fit = ml.mlogit("y ~ C(dose)", data)
    same(fit.margins(at={"dose": np.sort(data["dose"].unique())}), fit.margins(at={"dose": "all"}))


def test_groups_of_choice_data_describe_the_chooser():
    town = TRIPS.groupby("id")["town"].first()
    expected = pd.DataFrame(np.nan_to_num(by_mode(CHOICE, TRIPS))).groupby(town).mean()
    assert_allclose(CHOICE.margins(over="town").table(), expected)
    with pytest.raises(ml.OptionError, match="over='seat' differs among the alternatives"):
        CHOICE.margins(over="seat")


@pytest.mark.parametrize(
    "at",
    [
        {"z": z}
        for z in (np.array([2, 3.0]), pd.Series([2, 3], [7, 7]), pd.Index([2, 3]), range(2, 4), ["2", np.int8(3)])
    ]
    + [pd.DataFrame({"z": [2, 3]})],
)
def test_any_sequence_sets_a_grid(at):
    found = FIT.margins(at=at)
    assert found.labels["z"][:2] == [2, 3]
    same(found, FIT.margins(at={"z": [2, 3]}))


def test_dates_booleans_and_labels_keep_their_values():
    data = DATA.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.index, "D"), on=DATA["x"] > 0)
    fit, day = ml.mlogit("y ~ day + on + k", data), pd.Timestamp("2020-03-01")
    days = ["2020-03-01", day, day.date(), np.datetime64("2020-03-01", "ns")]
    table = fit.margins(at={"day": days, "on": np.True_, "k": 4}).table()
    assert list(table.index) == [(day, True, "some")] * 4
    assert_allclose(table, [mean(fit, data, day=day, on=True, k="some")] * 4)


def test_taken_names_get_a_prefix():
    data = DATA.rename(columns={"x": "outcome", "g": "term", "h": "estimate", "z": "a b"})
    fit = ml.mlogit("y ~ outcome + term + `a b`", data)
    found = fit.margins(dydx="a b", at={"outcome": [0, 1], "term": "a"}, over=["estimate", "term"])
    assert list(found.labels) == ["outcome", "term", "at_outcome", "at_at_term", "at_estimate", "at_term"]
    assert set(found.contrast("outcome").labels["at_outcome"]) == {"1 vs 0"}
    both = FIT.margins(at={"g": ["a", "b"]}, over="g")
    assert set(both.contrast("at_g").labels["at_g"]) == {"b vs a"}
    assert set(both.contrast("g").labels["g"]) == {"b vs a", "c vs a"}


def test_a_model_with_no_predictors_gives_the_shares():
    fit, shares = ml.mlogit("y ~ 1", DATA), DATA["y"].value_counts(normalize=True).sort_index()
    found = fit.margins(atmeans=True).tidy()
    assert_allclose(found[["estimate", "std_error"]].T, [shares, np.sqrt(shares * (1 - shares) / len(DATA))])
    with pytest.raises(ml.NotApplicableError, match="no effect"):
        fit.margins(dydx="*")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dydx": "zz"}, "Did you mean 'z'.*x, g, z"),
        ({"at": {"h": "no"}}, "Choose from: x, g, z"),
        ({"at": {"g": "d"}}, "Choose from: a, b, c"),
        ({"at": {"z": "avg"}}, "mean, median"),
        ({"at": {"z": [1, np.nan]}}, "missing value"),
        ({"at": {"z": np.ones((2, 2))}}, "flat list"),
        ({"at": {"z": []}}, "no value"),
        ({"at": "z"}, "takes a dict"),
        ({"over": "hh"}, "Did you mean 'h'"),
        ({"over": DATA["h"]}, "name of a column"),
        ({"dydx": True}, "name of a column"),
        ({"dydx": "g", "effect": "eyex"}, "factor"),
        ({"effect": "eyex"}, "needs dydx"),
        ({"where": [True]}, "each of the 300 rows"),
        ({"where": DATA["x"] > 99}, "No rows"),
        ({"data": DATA[:0]}, "No rows"),
        ({"unconditional": True}, "robust=True"),
        ({"alternative": "a"}, "conditional logit"),
        ({"at": {"z": range(10**12)}}, "limit"),
        ({"at": {"z": range(10**4), "x": range(10**4)}}, "300,000,000 estimates"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ml.MultilogitError, match=message):
        FIT.margins(**options)


def test_a_derivative_through_a_step_is_refused():
    with pytest.raises(ml.NotApplicableError, match="changes"):
        ml.mlogit("y ~ z + I(z > 3)", DATA).margins(dydx="z")


def test_memory_does_not_grow_with_rows_times_grid_points():
    data = pd.concat([DATA[["x", "z", "g"]]] * 30)
    tracemalloc.start()
    FIT.margins(at={"z": np.linspace(1, 5, 150)}, data=data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(data) * 150
