"""The command line and scripts, as whole processes. Each job is (name, ours, {peer: command})."""

import sys

import pyreadstat

import multilogit as ml
from benchmarks import shapes
from benchmarks.shapes import FORMULA

COMMAND = [sys.executable, "-m", "multilogit"]
STATSMODELS = f"""
import pandas as pd, statsmodels.formula.api as smf
print(smf.mnlogit({FORMULA!r}, pd.read_csv("data.csv")).fit(disp=0).summary())
"""
STATA = """
use data
mlogit y age income score i.sex i.region i.educ
margins, dydx(*)
mchange age sex
mlogtest, wald
fitstat
predict p1 p2 p3 p4
"""
SPSS = """
GET FILE='data.sav'.
NOMREG y BY sex region educ WITH age income score /PRINT=PARAMETER SUMMARY LRT.
"""


def commands(rows, folder):
    data = shapes.households(rows).drop(columns="county")
    data.to_csv(folder / "data.csv", index=False)
    data.to_stata(folder / "data.dta", write_index=False)
    pyreadstat.write_sav(
        data.assign(**{name: data[name].cat.codes for name in shapes.LEVELS}), str(folder / "data.sav")
    )
    ml.mlogit(FORMULA, data).save(folder / "model.json")
    (folder / "job.do").write_text(STATA, "utf-8")
    (folder / "job.sps").write_text(SPSS, "utf-8")
    yield "`--help`", [*COMMAND, "--help"], {}
    yield (
        "`fit`, from CSV",
        [*COMMAND, "fit", "data.csv", FORMULA],
        {"statsmodels": [sys.executable, "-c", STATSMODELS]},
    )
    yield "`fit --report`", [*COMMAND, "fit", "data.csv", FORMULA, "--report", "report.html"], {}
    yield "`margins --plot`", [*COMMAND, "margins", "data.csv", FORMULA, "--dydx", "age,sex", "--plot", "plot.png"], {}
    yield "`changes`", [*COMMAND, "changes", "data.csv", FORMULA], {}
    yield "`predict`", [*COMMAND, "predict", "model.json", "data.csv", "--output", "scores.csv"], {}
    yield "`run`, Stata", [*COMMAND, "run", "job.do"], {}
    yield "`run`, SPSS", [*COMMAND, "run", "job.sps"], {}
