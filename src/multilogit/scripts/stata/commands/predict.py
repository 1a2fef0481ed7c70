"""predict and mfx."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from multilogit.display.numbers import fixed, general
from multilogit.scripts.stata.averaging import Averages, outcomes_of, predictors
from multilogit.scripts.stata.coefficients import figures
from multilogit.scripts.stata.commands.variables import report_missing
from multilogit.scripts.stata.model import Model, frame_of, last_model
from multilogit.scripts.stata.session import Session
from multilogit.scripts.stata.syntax import Options, expect, keyword, number
from multilogit.scripts.stata.table import Call, command
from multilogit.scripts.stata.values import NUMERIC_TYPES, Array, StataError, from_nan

_STATISTICS = ("pr", "pc1", "pu0", "xb", "stdp")


@command("predict", takes="text if in", options="Pr PC1 PU0 xb stdp Outcome|EQuation()")
def _predict(session: Session, call: Call) -> None:
    model, options, names = last_model(call), call.options, call.text.split()
    storage = names.pop(0) if names and names[0] in NUMERIC_TYPES else session.default_type
    given = [name for name in _STATISTICS if name in options]
    kind = given[0] if given else "pc1" if model.kind == "clogit" else "pr"
    if len(given) > 1 or (kind.startswith("p") and (kind == "pr") == (model.kind == "clogit")):
        own = "pc1, pu0" if model.kind == "clogit" else "pr"
        raise StataError(f"After {model.command}, predict takes one of {own}, xb and stdp.")
    several = model.kind == "mlogit" or (model.kind == "ologit" and kind == "pr")
    if len(names) == 1 and names[0].endswith("*"):
        names = [f"{names[0][:-1]}{k + 1}" for k in range(len(model.outcomes) if several else 1)]
    outcomes = [model.chosen(options.text("outcome"))] if "outcome" in options else model.reported[: len(names)]
    if len(set(names)) != len(names) or len(names) not in (
        1,
        len(model.outcomes) if several and "outcome" not in options else 1,
    ):
        raise StataError(f"predict needs one new name{', or one for each outcome' * several}.", 103)
    for name in names:
        session.data.check_new(name)
    if not given:
        session.say(f"(option {kind} assumed; predicted probabilit{'ies' if names[1:] else 'y'})")
    rows = call.rows()
    values = _predictions(model, kind, frame_of(session, [*model.variables, model.fit.record.group], rows))
    for k, name in enumerate(names):
        place = model.outcomes.index(outcomes[k]) if values.shape[1] > 1 else 0
        label = {"xb": "Linear prediction", "stdp": "S.E. of the prediction"}.get(kind)
        label = label or (f"Pr({model.outcome})" if model.kind == "clogit" else model.probability(outcomes[k]))
        session.data.add(name, from_nan(values[:, place]), storage, rows, label)
    if names:
        report_missing(session, names[0])


def _predictions(model: Model, kind: str, frame: pd.DataFrame) -> Array:
    """A column for each outcome, or a single one. A row with a level that the fit never saw is missing."""
    for name, levels in model.factors.items():
        frame[name] = frame[name].where(frame[name].isin([level.value for level in levels]))
    if frame.isna().any(axis=1).all():
        return np.full((len(frame), 1), np.nan)
    if kind == "stdp":
        return model.fit.predict(frame, "linear", interval=True)["std_error"].to_numpy().reshape(len(frame), -1)
    values = model.fit.predict(frame, "linear" if kind in ("xb", "pu0") else "probability").to_numpy()
    with np.errstate(invalid="ignore"):
        return np.exp(-np.logaddexp(0, -values)) if kind == "pu0" else values


@command(
    "mfx",
    "mfx Compute",
    takes="if in",
    options="PREDict() VARlist() at() dydx eyex eydx dyex noDiscrete NOWght noEsample Level()",
)
def _mfx(session: Session, call: Call) -> None:
    model, options = last_model(call, "mlogit logit ologit"), call.options
    if model.factors or any(len(term) > 1 for term in model.design.terms):
        raise StataError("mfx does not take factor variables. Use margins, dydx(*) atmeans.", 119)
    if len(effects := [name for name in ("dydx", "eyex", "eydx", "dyex") if name in options] or ["dydx"]) > 1:
        raise StataError("Give only one of dydx, eyex, eydx and dyex.")
    effect, outcome = effects[0], outcomes_of(call, model)[0]
    averages = Averages(
        replace(call, options=Options(options.typed | ({"noweights": [""]} if "nowght" in options else {}))), model
    )
    fit, place = model.fit, model.reported.index(outcome)
    centre = fit.margins(at=_point(call, model), data=averages.frame, weighted=bool(averages.weight))
    point = {name: centre.labels.get(f"at_{name}", centre.labels.get(name))[0] for name in model.variables}
    z, level, lines = "z" if centre.df is None else "t", f"{100 * call.level:g}% C.I.", []
    names = [name for name in predictors(call, model, options.text("varlist", "*")) if name not in fit.omitted]
    width = max([8, *(len(name) for name in names)])
    for name in names:
        dummy = effect == "dydx" and "nodiscrete" not in options and set(averages.frame[name]) == {0, 1}
        found = (
            fit.changes(between={name: (0, 1)}, at=point) if dummy else fit.margins(at=point, dydx=name, effect=effect)
        )
        b, se, statistic, p, low, high = figures(replace(found, level=call.level))[place]
        error = re.sub(r"^0\.", ".", fixed(se, 5))
        cells = f"{general(b):>11}{error:>12}{fixed(statistic, 2):>8}{fixed(p, 3):>8}{general(low, 8):>10}"
        lines.append(
            f"{name:>{width}}{'*' if dummy else ' '}|{cells}{general(high, 8):>9}{general(point[name], 8):>10}"
        )
    heads = f"{effect[:2]}/{effect[2:]}".rjust(11) + f"    Std. Err.     {z}    P>|{z}|  [{level:>12}   ]      X"
    rule, typed = "-" * (width + 70), f", {options.text('predict')}" * ("predict" in options)
    session.say(
        "",
        f"{'Marginal effects' if effect == 'dydx' else 'Elasticities'} after {model.command}",
        f"      y  = {model.probability(outcome)} (predict{typed})",
        f"         = {general(centre.value[place]):>10}",
        rule,
        f"{'variable':>{width}} |{heads}",
        f"{rule[: width + 1]}+{rule[:68]}",
        *lines,
        rule,
        *["(*) dy/dx is for discrete change of dummy variable from 0 to 1"] * any("*" in line for line in lines),
    )


def _point(call: Call, model: Model) -> dict[str, Any]:
    """Where mfx evaluates: at(mean), at(median) or at(zero), and then any variable=value."""
    usage = "at(mean), at(median), at(zero) or at(mean age=40)"
    word, rest = expect(r"([a-z]+\b(?!\s*=))?((?:[\s,]*\w+\s*=\s*[^\s,=]++)*)", call.options.text("at"), usage).groups()
    centre = keyword(word or "mean", "mean median zero", "point")
    point: dict[str, Any] = dict.fromkeys(model.variables, 0.0 if centre == "zero" else centre)
    for name, value in re.findall(r"(\w+)\s*=\s*([^\s,]+)", rest):
        point |= dict.fromkeys(predictors(call, model, name), number(value, "at()"))
    return point
