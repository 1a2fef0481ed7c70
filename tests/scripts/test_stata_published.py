"""The handouts, and scripts whose output Stata's users have published."""

import json
import re

import pytest
from support import printed

import multilogit as ml

NUMBER = r"-?[0-9]*\.?[0-9]+(?:e[-+][0-9]+)?"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def published(shared, name):
    cases = json.loads((shared / "reference" / "cases.json").read_text("utf-8"))
    return next(case for case in cases if case["id"] == name)


def run_case(shared, name, before="", change=lambda text: text):
    """The case's values, and the output of each command from the first of the case's own."""
    case = published(shared, name)
    path = shared / "reference" / case["data"]
    load = f'use "{path}"' if path.suffix == ".dta" else f'import delimited "{path}", asdouble'
    script = change(case["command"])
    parts = ml.run(f"{load}\n{before}\n{script}").output.split("\n. ")
    return case["values"], parts[-len(script.splitlines()) :]


def table(output):
    """The rows of estimates in the last table."""
    rows = [line.partition("|")[2].split() for line in output.rpartition("Std. Err.")[2].splitlines()]
    return [[float(cell) for cell in row] for row in rows if row and all(re.fullmatch(NUMBER, cell) for cell in row)]


def check(output, expected):
    found, expected = table(output), [[cell for cell in row if cell is not None] for row in expected]
    assert len(found) == len(expected)
    for row, wanted in zip(found, expected):
        # Exported values have more digits than a table shows.
        shown = [len(cell.lstrip("-0").replace(".", "").lstrip("0")) < 8 and len(cell) < 10 for cell in wanted]
        for k, (value, cell) in enumerate(zip(row, wanted)):
            rounding = {2: 0.005, 3: 0.0005}.get(k if len(row) == 6 else 0, 5e-7 * max(abs(value), 0.1))
            close = pytest.approx(float(cell), abs=rounding + 1e-4 * float(wanted[1]))
            assert value == (printed(cell, wanted[1]) if all(shown) else close)


def flat(nested):
    return [nested] if isinstance(nested, list) else [row for inner in nested.values() for row in flat(inner)]


def fact(output, name):
    return float(re.search(rf"{re.escape(name)} *= *(\S+)", output)[1].replace(",", ""))


@pytest.mark.parametrize(
    "name",
    [
        "sysdsn1_mlogit_site",
        "nomocc2_mlogit_rrr",
        "elsalvador_mlogit_fweight",
        "copen_ologit_fweight",
        "copen_ologit_interaction",
        "ucla_ologit_or",
    ],
)
def test_models(shared, name):
    additive = published(shared, "copen_ologit_fweight")["command"] + "\nestimates store additive"
    values, (output, *rest) = run_case(shared, name, additive * (name == "copen_ologit_interaction"))
    check(output, flat({key: values[key] for key in ("coef", "rrr", "odds_ratio", "cuts") if key in values}))
    labels = {"N": "Number of obs", "ll": "Log likelihood", "p": "Prob > chi2", "pseudo_r2": "Pseudo R2"}
    for key, label in (labels | {"lr_chi2": f"LR chi2({values['df']})"}).items():
        assert fact(output, label) == printed(values[key])
    if log := values.get("iteration_ll"):
        found = re.findall(r"Iteration.*= +(\S+)", output)
        assert [float(found[0]), float(found[-1])] == [printed(log[0]), printed(log[-1])]
    if rest:
        assert (fact(rest[0], "LR chi2(6)"), fact(rest[0], "Prob > chi2")) == (22.51, 0.001)


def test_survey(shared):
    values, (_, fit, unweighted, weighted, contrast) = run_case(shared, "nhanes_svy_mlogit", "gen old = ridageyr > 30")
    labels = {"N": "Number of obs", "population_size": "Population size", "subpop_N": "Subpop. no. obs"}
    labels |= {"subpop_size": "Subpop. size", "strata": "strata", "psus": "PSUs", "design_df": "Design df"}
    assert {key: fact(fit, label) for key, label in labels.items()} == {key: float(values[key]) for key in labels}
    assert re.search(r"F\(15, 1\) += +\.\n", fit)
    for output, key in (
        (fit, "coef"),
        (unweighted, "margins_noweights"),
        (weighted, "margins"),
        (contrast, "contrast_old"),
    ):
        check(output, flat(values[key]))


@pytest.mark.parametrize("outcome", "123")
def test_margins_with_an_interaction(shared, outcome):
    values, outputs = run_case(
        shared, "housing_mlogit_margins_interaction", change=lambda t: t.replace("(#)", f"({outcome})")
    )
    check(outputs[2], [values["margins"][outcome]])
    check(outputs[3], flat(values["dydx"][outcome]))


def test_margins_under_each_variance(shared):
    values, outputs = run_case(shared, "mtcars_logit_margins_vce")
    expected = [flat(one) for kind in ("robust", "cluster", "fweight") for one in values[kind].values()]
    for output, rows in zip([text for text in outputs if text.startswith("margins")], expected, strict=True):
        check(output, rows)


@pytest.mark.parametrize("name", ["mtcars_logit_margins_contrasts", "iris_logit_margins_over_unconditional"])
def test_contrasts_and_unconditional_margins(shared, name):
    values, outputs = run_case(shared, name)
    for output in outputs[1:]:
        command = output.splitlines()[0]
        check(output, flat(values[command]))
        for chi2, _ in values.get("joint_chi2_p", {}).get(command, []):
            assert float(re.search(r"Joint +\| +\d+ +(\S+)", output)[1]) == pytest.approx(float(chi2), abs=0.01)


def test_the_lectures_partial_effect_is_its_mfx(shared):
    run = ml.run(shared / "handouts" / "lecture.do")
    assert table(run.output)[0][0] == pytest.approx(run.data["partial"][0], abs=1e-7)
    for slope in run.output.split("\n. ")[2:4]:
        assert "age |  -.0202008   .0091652    -2.20   0.028    -.0381643   -.0022374" in slope


def test_the_overview_runs_twice(shared):
    first, second = (ml.run(shared / "handouts" / "overview.do") for _ in range(2))
    assert [path.name for path in first.graphs + second.graphs] == [
        "pooled.png",
        "byrace.png",
        "pooled-2.png",
        "byrace-2.png",
    ]
    assert first.output == second.output.replace("-2.png", ".png")
    assert re.search(r"STS_41-G .* \.32513\d+ +\.06248\d+", first.output)
    fit, data = first.fits[-1], first.data
    assert fit.outcomes[0] == "poor"
    by_hand = fit.predict(data.assign(age=75, black="black"))["excellent"].mean()
    assert data["blblpr5"][11] == pytest.approx(by_hand, rel=1e-6)
