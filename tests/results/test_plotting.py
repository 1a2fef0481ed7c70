import numpy as np
import pandas as pd
import pytest
from brute_force import trips
from matplotlib.dates import num2date
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from support import survey

import multilogit as ml

DATA = ml.label(survey(), {"y": {0: "low", 1: "mid", 2: "high"}}, {"z": "Age", "x": "Age"})
FIT = ml.mlogit("y ~ x + z + g + h", DATA)


def key(figure):
    return [text.get_text() for text in (figure.legends or [figure.axes[0].get_legend()])[0].get_texts()]


def rows(figure):
    return [text.get_text().replace("\n", " ") for text in figure.axes[0].get_yticklabels()]


def test_curves_by_outcome_and_group():
    margins = FIT.margins(at={"z": [1, 3, 5]}, over="h")
    figure = margins.plot()
    assert key(figure) == ["low", "mid", "high"]
    assert [axes.get_title() for axes in figure.axes] == ["h = no", "h = yes"]
    assert_allclose(figure.axes[1].lines[2].get_ydata(), margins.table().xs("yes", level="h")["high"])
    assert len(key(margins.plot(ax=Figure().subplots()))) == 6


def test_a_single_outcome_is_named_on_the_axis():
    figure = ml.logit("h ~ z + g", DATA).margins(at={"z": [1, 5], "g": "all"}).plot()
    assert figure.axes[0].get_ylabel() == "Probability (h = yes)"
    assert key(figure) == ["g = a", "g = b", "g = c"]


def test_no_two_rows_share_a_caption():
    assert rows(FIT.margins(dydx=["z", "h"]).plot()) == ["Age", "h: yes"]
    assert rows(FIT.margins(dydx=["x", "z"]).plot()) == ["x", "z"]
    assert rows(FIT.margins(at={"g": ["a", "a", "b"]}).plot()) == ["g = a", "g = b"]
    assert rows(FIT.margins(at=[{}, {"g": "a"}]).plot()) == ["g = as observed", "g = a"]
    assert len(rows(FIT.margins(at={"z": [1.00000001, 1.00000002]}).plot("intervals"))) == 2
    assert len(rows(FIT.margins(at={"g": ["a", "b"]}, over="g").plot())) == 6
    assert rows(FIT.margins(dydx="h", at={"z": [1, 2]}).contrast("z").plot()) == ["h: yes, Age = 2 vs 1"]
    choice = ml.clogit("y ~ price | income", trips(), group="id", alternative="mode")
    assert len(rows(choice.margins(dydx="*").plot())) == 4


def test_dates_run_along_a_date_axis():
    data = DATA.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.index, "D"))
    days = pd.date_range("2020-01-01", periods=3, freq="MS")
    line = ml.mlogit("y ~ day", data).margins(at={"day": days}).plot().axes[0].lines[0]
    assert [day.date() for day in num2date(line.get_xdata())] == list(days.date)


def test_stacked_bars_reach_one():
    bars = FIT.margins(at={"g": "all"}).plot("stacked").axes[0].patches
    assert_allclose(np.reshape([bar.get_height() for bar in bars], (3, 3)).sum(axis=0), 1)


@pytest.mark.parametrize(
    ("margins", "options", "message"),
    [
        (FIT.margins(over="g"), {"kind": "curves"}, "numeric"),
        (FIT.margins(over="g"), {"kind": "pie"}, "curves, stacked"),
        (FIT.margins(over="g"), {"x": "z"}, "outcome, g"),
        (FIT.margins(dydx="z"), {"kind": "stacked"}, "probabilities"),
        (FIT.margins().cumulative(), {"kind": "stacked"}, "probabilities"),
    ],
)
def test_mistakes_are_named(margins, options, message):
    with pytest.raises(ml.OptionError, match=message):
        margins.plot(**options)
