import json
import math

import pytest

from multilogit.display.numbers import count, fixed, general, legible


@pytest.mark.parametrize(
    ("value", "width", "text"),
    [
        (-0.02020083, 9, "-.0202008"),
        (1.1363602, 9, "1.13636"),
        (0.08542003, 9, ".08542"),
        (185937.94, 9, "185937.9"),
        (3771571.3, 9, "3771571"),
        (100542.03, 9, "100542"),
        (-14853.4081, 10, "-14853.408"),
        (-514.873204, 10, "-514.8732"),
        (0.99999999, 9, "1"),
        (4.2101e-6, 9, "4.21e-06"),
        (4.2101e-6, 10, "4.210e-06"),
        (12345678, 9, "1.23e+07"),
        (0, 9, "0"),
    ],
)
def test_general(value, width, text):
    assert general(value, width) == text


def test_general_gives_back_what_stata_printed(shared):
    cases = json.loads((shared / "reference" / "cases.json").read_text(encoding="utf-8"))
    for case in (case for case in cases if case["id"] in ("mroz_inlf_age", "mroz_lfstatus", "univtype_fit")):
        rows = [row for equation in case["values"]["coef"].values() for row in equation.values()]
        printed = [text for row in rows for name, text in row.items() if name not in ("z", "p")]
        assert [general(float(text)) for text in printed] == printed
        logs = case["values"]["iteration_ll"]
        assert [general(float(text), 10) for text in logs] == logs


def test_values_that_are_not_finite():
    assert [general(math.nan), fixed(math.inf, 2), count(math.nan), general(-math.inf)] == [".", "+inf", ".", "-inf"]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.12345, 0.05, "0.123"),
        (0.00004321, 0.05, "0.000043"),
        (1.000012, 0.000004, "1.0000120"),
        (-3.2e-12, 1e-12, "-3.20e-12"),
        (-1e-17, 0.3, "0.000"),
        (5e9, 1e9, "5.00e+09"),
    ],
)
def test_legible_keeps_small_numbers_but_not_rounding_error(value, error, text):
    assert legible(value, error) == text
