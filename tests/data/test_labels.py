import json

import numpy as np
import pandas as pd
import pytest

import multilogit as ml
from multilogit.data.labels import codes_of, value_labels, variable_labels


@pytest.fixture
def data():
    plain = pd.DataFrame({"health": [10, 2, np.nan, 1], "age": [30, 89, 45, 50]})
    values = {"health": {np.int8(10): "good", 2.0: "None", 1: "poor", 7: "unused"}, "age": {89: "89 or older"}}
    return ml.label(plain, values, {"age": "Age in years"})


def test_a_fully_labelled_column_is_a_categorical_in_code_order(data):
    assert list(data["health"].cat.categories) == ["poor", "None", "good"]
    assert not data["health"].cat.ordered
    assert data["health"].cat.codes.tolist() == [2, 1, -1, 0]
    assert json.dumps(codes_of(data, "health")) == '{"poor": 1, "None": 2, "unused": 7, "good": 10}'


def test_a_partly_labelled_column_stays_numeric(data):
    assert data["age"].tolist() == [30, 89, 45, 50]
    assert value_labels(data, "age") == {"89 or older": 89}
    assert codes_of(data, "age") is None


def test_labels_survive_filtering(data):
    kept = data[data["age"] > 30].dropna()
    assert codes_of(kept, "health")["poor"] == 1
    assert variable_labels(kept) == {"age": "Age in years"}
    assert variable_labels(kept[["health"]]) == {}


def test_a_stale_or_lost_map_gives_no_codes_until_it_is_restored(data):
    assert codes_of(data.assign(health=data["health"].cat.rename_categories({"poor": "bad"})), "health") is None
    data.attrs.clear()
    assert codes_of(data, "health") is None
    restored = ml.label(data, {"health": {3: "poor", 2: "None", 1: "good"}})
    assert list(restored["health"].cat.categories) == ["good", "None", "poor"]
    assert restored["health"][0] == "good"
    with pytest.raises(ml.DataError, match="no known code: good, None"):
        ml.label(data, {"health": {1: "poor"}})


def test_relabelling_goes_by_code_and_leaves_the_original(data):
    assert ml.label(data, {"health": {1: "bad"}})["health"].dropna().tolist() == ["good", "None", "bad"]
    assert data["health"][3] == "poor"
    assert value_labels(data, "health")["poor"] == 1
    bare = ml.label(data, {"health": {}})
    assert bare["health"].dropna().tolist() == [10, 2, 1]
    assert value_labels(bare, "health") == {}


def test_a_recoded_column_can_reuse_its_labels(data):
    recoded = ml.label(data.assign(health=[1, 0, 0, 0]), {"health": {0: "poor", 1: "good"}})
    assert recoded["health"].tolist() == ["good", "poor", "poor", "poor"]


def test_codes_that_share_a_label_stay_apart():
    data = ml.label(pd.DataFrame({"q": [1, 8, 9]}), {"q": {1: "yes", 8: "other", 9: "other"}})
    assert data["q"].tolist() == ["yes", "other (8)", "other (9)"]


@pytest.mark.parametrize("dtype", ["bool", "boolean", "Int64", "float32", "category", "object"])
def test_any_column_of_numbers_can_be_labelled(dtype):
    data = ml.label(pd.DataFrame({"q": [1, 0]}).astype(dtype), {"q": {0: "no", 1: "yes"}})
    assert data["q"].tolist() == ["yes", "no"]


def test_mistakes_are_named(data):
    with pytest.raises(ml.DataError, match="Did you mean 'age'"):
        ml.label(data, variables={"aeg": "Age"})
    with pytest.raises(ml.OptionError, match="must map numbers to text"):
        ml.label(data, {"age": {"old": 89}})
