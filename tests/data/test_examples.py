import numpy as np
import pytest

import multilogit as ml
from multilogit.data.labels import codes_of, variable_labels


@pytest.mark.parametrize(("name", "rows"), [("challenger", 25), ("anes96", 944), ("mroz", 753)])
def test_every_example_is_described_and_credited(name, rows):
    data = ml.example(name)
    assert len(data) == rows
    assert list(variable_labels(data)) == list(data.columns)
    assert data.attrs["source"]


def test_challenger():
    data = ml.example("challenger")
    assert codes_of(data, "distress") == {"none": 1, "1 or 2": 2, "3 plus": 3}
    assert data["distress"].count() == 23
    assert data.loc[24, ["temp", "date"]].tolist() == [31, 9524]


def test_anes96_equals_its_source():
    from statsmodels.datasets import anes96

    data = ml.label(ml.example("anes96"), {"PID": {}, "educ": {}, "vote": {}})
    source = anes96.load_pandas().data
    np.testing.assert_array_equal(data[source.columns], source)


def test_mroz_status_follows_hours():
    hours = ml.example("mroz").groupby("lfstatus")["hours"]
    assert hours.size().tolist() == [325, 195, 233]
    assert hours.max()["not working"] == 0
    assert hours.max()["part-time"] < 1250 <= hours.min()["full-time"]


def test_an_unknown_example_gets_the_nearest_name():
    with pytest.raises(ml.OptionError, match="Did you mean 'anes96'"):
        ml.example("anes")
