import numpy as np
import pandas as pd
import pytest
from brute_force import trips
from numpy.testing import assert_allclose
from scipy.special import expit, logit, softmax
from support import survey

import multilogit as ml
from multilogit.data.writers import write

DATA = survey(200)
FIT = ml.mlogit("y ~ x + g", DATA, base=1)
X = np.column_stack([np.ones(200), DATA["x"], DATA["g"] == "b", DATA["g"] == "c"])


def test_kinds_follow_from_the_coefficients():
    linear = np.insert(X @ FIT.params.to_numpy(), 1, 0, axis=1)
    assert_allclose(FIT.predict(kind="linear"), linear, atol=1e-12)
    assert_allclose(FIT.predict(), softmax(linear, axis=1))
    assert_allclose(FIT.predict(kind="logsum")["logsum"], np.log(np.exp(linear).sum(axis=1)))
    assert FIT.predict(kind="outcome").tolist() == linear.argmax(axis=1).tolist()
    errors = np.sqrt(np.einsum("ij,jk,ik->i", X, FIT.cov_params().loc[2, 2], X))
    assert_allclose(FIT.predict(kind="linear", interval=True).query("outcome == 2")["std_error"], errors)


def test_the_ordered_index_leaves_out_the_cuts():
    data = DATA.assign(z=DATA["z"] + 100)
    fit = ml.ologit("y ~ z + I(z**2)", data)
    index = fit.params.iloc[0] * data["z"] + fit.params.iloc[1] * data["z"] ** 2
    assert_allclose(fit.predict(kind="linear")["linear"], index)
    assert_allclose(fit.predict()[0], expit(fit.params["cut1"] - index))


@pytest.mark.parametrize("model", [ml.mlogit, ml.ologit])
def test_intervals_are_those_of_a_margin_and_stay_inside(model):
    fit, row = model("y ~ x + g", DATA, cluster="school"), pd.DataFrame({"x": [9.0], "g": "b"}, ["far"])
    found = fit.predict(row, interval=True)
    assert list(found.index) == ["far"] * 3
    assert_allclose(found, fit.margins(data=row).tidy()[found.columns])
    p = found["estimate"]
    assert_allclose(logit(found["conf_low"]), logit(p) - 1.959964 * found["std_error"] / (p * (1 - p)), rtol=1e-6)


@pytest.mark.parametrize("index", [[5, 5, 5], ["c", "a", "b"], pd.MultiIndex.from_tuples([(1, 2), (1, 2), (0, 1)])])
def test_missing_predictors_give_nan_under_any_index(index):
    new = pd.DataFrame({"x": [0.5, np.nan, 1], "g": ["a", "b", None], "id": [1, 2, 3]}, index)
    for found in (FIT.predict(new), FIT.predict(new, "outcome"), FIT.simulate(new, seed=1)):
        assert found.index.equals(new.index)
        assert pd.DataFrame(found).isna().all(axis=1).tolist() == [False, True, True]
    assert FIT.predict(new, interval=True, keep="id")["id"].tolist() == [1, 1, 1, 2, 2, 2, 3, 3, 3]


def test_empty_and_wholly_missing_frames():
    assert FIT.predict(DATA[:0]).shape == (0, 3)
    assert FIT.predict(DATA[:0], interval=True, keep="z").shape == (0, 6)
    assert len(FIT.predict(DATA[:0], "outcome")) == len(FIT.simulate(DATA[:0])) == 0
    assert FIT.predict(DATA.assign(g=None)).isna().all(axis=None)


def test_bare_codes_score_as_their_labels():
    bare = DATA.assign(k=DATA["n"] * 10)
    fit = ml.mlogit("y ~ k", ml.label(bare, {"k": {10: "z", 20: "y", 30: "x"}}))
    assert_allclose(fit.predict(bare), fit.predict())


@pytest.mark.parametrize(
    "y",
    [
        DATA["y"] == 1,
        DATA["y"] * 10,
        DATA["y"] / 2,
        DATA["y"].map({0: "None", 1: "b", 2: "c"}),
        pd.Series(pd.Categorical.from_codes(DATA["y"], ["z", "y", "x"], ordered=True)),
        pd.to_datetime(DATA["y"], unit="D"),
    ],
)
def test_outcomes_keep_their_values(y):
    fit = ml.mlogit("y ~ x", DATA.assign(y=y))
    found = fit.predict(kind="outcome")
    assert found.dtype.kind == y.dtype.kind
    assert found.tolist() == fit.predict().idxmax(axis=1).tolist()
    assert fit.predict(DATA.assign(x=[np.nan] + [0] * 199), "outcome").isna().sum() == 1


def test_choice_probabilities_and_log_sum_with_unequal_sets():
    data = trips()
    for options in ({}, {"alternative": "mode"}):
        fit = ml.clogit("y ~ 0 + price", data, group="id", **options)
        odds = np.exp(fit.params["price"] * data["price"])
        total = odds.groupby(data["id"]).transform("sum")
        assert_allclose(fit.predict()["probability"], odds / total)
        assert_allclose(fit.predict(kind="logsum")["logsum"], np.log(total))
        assert (fit.predict(kind="outcome") == (odds == odds.groupby(data["id"]).transform("max"))).all()
        assert (fit.simulate(seed=1).groupby(data["id"]).sum() == 1).all()
        assert fit.predict(data[:0]).empty


@pytest.mark.parametrize("model", [ml.mlogit, ml.ologit])
def test_simulated_shares_converge_to_the_probabilities(model):
    fit, many = model("y ~ x", DATA), pd.DataFrame({"x": np.full(100_000, 0.7)})
    drawn = fit.simulate(many, seed=3)
    assert_allclose(drawn.value_counts(normalize=True).sort_index(), fit.predict(many[:1]).iloc[0], atol=0.006)
    assert drawn.equals(fit.simulate(many, seed=3))


def test_simulated_choices_converge_to_the_probabilities():
    fit = ml.clogit("y ~ price", trips(), group="id", alternative="mode")
    many = pd.DataFrame({"id": np.arange(60_000) // 2, "mode": ["air", "car"] * 30_000, "price": [2, 3] * 30_000})
    assert_allclose(
        fit.simulate(many, seed=0).groupby(many["mode"]).mean(), fit.predict(many[:2]).iloc[:, 0], atol=0.01
    )


@pytest.mark.parametrize(("name", "read"), [("p.csv", pd.read_csv), ("p.parquet", pd.read_parquet)])
def test_files_hold_the_predictions(tmp_path, name, read):
    FIT.predict(keep="g", to=tmp_path / name)
    found = read(tmp_path / name)
    assert found["g"].tolist() == DATA["g"].tolist()
    assert_allclose(found[["0", "1", "2"]], FIT.predict())


def test_pieces_may_differ_in_type(tmp_path):
    pieces = [pd.DataFrame({"a": [1], "b": "=1+1"}), pd.DataFrame({"a": [1.5], "b": "-2"})]
    write(pieces, tmp_path / "p.csv")
    assert pd.read_csv(tmp_path / "p.csv").to_dict("list") == {"a": [1, 1.5], "b": ["'=1+1", "-2"]}
    with pytest.raises(ml.DataError, match="changes its type"):
        write(pieces, tmp_path / "p.parquet")
    assert not (tmp_path / "p.parquet").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FIT.predict(DATA.assign(g="d")), "'d'.*a, b, c"),
        (lambda: FIT.predict(DATA.assign(x=np.inf)), "'x' has an infinite value"),
        (lambda: FIT.predict(DATA[["x"]]), "'g'"),
        (lambda: FIT.predict(kind="prob"), "probability, linear"),
        (lambda: FIT.predict(kind="outcome", interval=True), "interval"),
        (lambda: FIT.predict(DATA.assign(outcome=1), interval=True, keep="outcome"), "Rename"),
        (lambda: FIT.predict(to="p.txt"), ".csv or .parquet"),
        (lambda: FIT.simulate(seed=-1), "seed"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ml.MultilogitError, match=message):
        call()
