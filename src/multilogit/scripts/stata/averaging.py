"""What margins, mfx, mtable, mgen and mchange share: the rows to average over, at(), and the margins themselves."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, product
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from multilogit.errors import ScriptError
from multilogit.scripts.stata.coefficients import Level
from multilogit.scripts.stata.design import level_of
from multilogit.scripts.stata.limits import within
from multilogit.scripts.stata.model import Model, frame_of, membership, sample_frame
from multilogit.scripts.stata.syntax import keyword, number, numlist, outline, parse_options
from multilogit.scripts.stata.table import Call
from multilogit.scripts.stata.values import MISSING, Array, StataError, numeric
from multilogit.scripts.stata.varlists import terms, variable, varlist

if TYPE_CHECKING:
    from multilogit.results.estimates import Estimates

EFFECTS = ("dydx", "eyex", "eydx", "dyex")
SCOPE_OPTIONS = "at()* ATMEANs ASBALanced SUBpop() noWEIGHTs noESAMPLE Level()"
MARGIN_OPTIONS = f"{SCOPE_OPTIONS} over() dydx() eyex() eydx() dyex() PRedict()* vce()"
_AT_ITEM = re.compile(r"(\w+)\s*=\s*(?:(gen\w*)?(\(\0*\))|([^\s(]+))|(\(\0*\))|\S+")

Setting = dict[str, Any]  # by variable: a number, the name of a statistic, or Generated


@dataclass(frozen=True)
class Generated:
    expression: str

    def __str__(self) -> str:
        return self.expression


def predictors(call: Call, model: Model, text: str) -> list[str]:
    """The model's variables that a list names."""
    kinds = {"*": model.variables, "_all": model.variables, "_factor": list(model.factors)}
    kinds["_continuous"] = [name for name in model.variables if name not in model.factors]
    if text in kinds:
        return kinds[text]
    found = terms(text, call.session.data.variables)
    if any(len(term) > 1 or term[0].levels or term[0].base for term in found):
        raise ScriptError(f"Levels, bases and interactions are not supported in '{text[:60]}'. List whole variables.")
    names = list(dict.fromkeys(term[0].variable for term in found))
    if absent := [name for name in names if name not in model.variables]:
        raise StataError(f"{absent[0]} is not among the model's predictors.", 322)
    return names


def settings_of(call: Call, model: Model) -> list[Setting]:
    """A setting for each combination in each at(). The variable that is later in the model varies fastest."""
    start: dict[str, list[Any]] = {name: ["mean"] for name in model.variables if "atmeans" in call.options}
    start |= {name: ["balanced"] for name in model.factors if "asbalanced" in call.options}
    found: list[Setting] = []
    for text in call.options.each("at") or [""]:
        given = start | _read_at(call, model, text)
        lists = {name: given[name] for name in model.variables if given.get(name)}
        within(len(found) + prod(map(len, lists.values())), "numbers in a number list")
        found += [dict(zip(lists, values)) for values in product(*lists.values())]
    return found


def _read_at(call: Call, model: Model, text: str) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    statistic, text = "mean", re.sub(r" ?- ?(?=[^\W\d])", "-", text) if "gen" not in text else text
    for item in _AT_ITEM.finditer(outline(text)):
        inside = text[slice(*item.span(3 if item[3] else 5))][1:-1].strip()
        if item[1]:
            name = predictors(call, model, variable(item[1], call.session.data.variables))[0]
            values = [Generated(inside)] if item[2] else numlist(inside) if item[3] else [number(item[4], "at()")]
            if max(value if isinstance(value, float) else 0 for value in values) >= MISSING:
                raise StataError(f"at() cannot set {name} to a missing value.", 127)
            found[name] = values
        elif item[5]:
            known = "mean MEDian min max zero base ASBALanced ASOBServed"
            word = inside.replace("means", "mean")
            statistic = word if re.fullmatch(r"p[1-9][0-9]?", word) else keyword(word, known, "statistic", "in at()")
        else:
            word = text[slice(*item.span())]
            for name in predictors(call, model, word):
                factor = name in model.factors
                if statistic in ("mean", "asobserved") or factor == (statistic in ("base", "asbalanced")):
                    special: dict[str, list[Any]] = {"asobserved": [], "zero": [0.0], "asbalanced": ["balanced"]}
                    found[name] = special.get(statistic, [statistic])
                elif word not in ("_all", "*"):
                    raise StataError(
                        f"({statistic}) does not apply to {name}, which is{' not' * (not factor)} a factor."
                    )
    return found


def outcomes_of(call: Call, model: Model) -> list[Level]:
    """The outcomes that predict() or outcome() pick: by default, all."""
    found = []
    for text in call.options.each("predict"):
        options = parse_options(text, "Pr Outcome|EQuation()", "predict()")
        found.append(model.chosen(options.text("outcome")) if "outcome" in options else model.reported[0])
    if "outcome" in call.options:
        text = call.options.text("outcome")
        words = text.split() if re.search(r"[^-0-9./() ]", text) else map(str, numlist(text))
        found += [model.chosen(word) for word in words]
    return list(dict.fromkeys(found)) or model.reported


def stacked(parts: Sequence["Estimates"], labels: dict[str, list[Any]]) -> "Estimates":
    """Estimates from one fit, end to end, with their joint covariance."""
    names = [name for name in ("value", "root", "structure", "drift") if getattr(parts[0], name) is not None]
    arrays: Any = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return replace(parts[0], labels=labels, extras={}, **arrays)


@dataclass(frozen=True)
class Averages:
    """The margins that a command's `if`, `in` and options ask for."""

    call: Call
    model: Model

    @cached_property
    def over(self) -> list[str]:
        return list(dict.fromkeys(varlist(self.call.options.text("over"), self.call.session.data.variables)))

    @cached_property
    def unconditional(self) -> bool:
        kind = keyword(self.call.options.text("vce", "delta"), "delta UNCONDitional", "kind of vce()", "by margins")
        return kind == "unconditional"

    @cached_property
    def subpop(self) -> str:
        options = self.call.options
        own = "subpop" in options
        return membership(self.call.session, options.text("subpop")) if own else self.model.sampling.subpop

    @cached_property
    def weight(self) -> str:
        weight = self.model.sampling.weight
        return weight.expression if weight and "noweights" not in self.call.options else ""

    @cached_property
    def candidates(self) -> Array:
        """The rows of the sample, within the subpopulation or not."""
        rows = self.call.rows()
        return rows if "noesample" in self.call.options else rows[self.call.session.sample(self.model)[rows]]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The rows to average over, indexed by their position in the data."""
        session, names = self.call.session, [*self.model.variables, *self.over]
        frame = frame_of(session, [*names, self.weight, self.subpop], self.candidates).set_axis(self.candidates)
        for name in names:
            numeric(session.data[name], name)
        frame = frame[frame.notna().all(axis=1) & (frame[[*filter(None, {self.weight, self.subpop})]] != 0).all(axis=1)]
        if not len(frame):
            raise StataError("There are no observations: none of the estimation sample is left to average over.", 2000)
        # Copies, so that a variable can be in over() and in at().
        return frame.assign(**{f"over {name}": frame[name].astype(float) for name in self.over})

    @cached_property
    def weights(self) -> Array:
        return self.frame[self.weight].to_numpy(float) if self.weight else np.ones(len(self.frame))

    @property
    def size(self) -> float:
        return float(self.weights.sum()) if self.model.sampling.kind == "fweight" else len(self.frame)

    @cached_property
    def means(self) -> dict[str, float]:
        """Of each variable, and of each level, named as in `2.educ`."""
        found = self.model.fit.margins(atmeans=True, data=self.frame, weighted=bool(self.weight)).means
        return {self.model.design.spellings.get(name, name): value for name, value in found.items()}

    def _source(self, generated: dict[str, Generated]) -> tuple[Any, dict[str, Any]]:
        """The fit, and the options that give it the rows."""
        model, session = self.model, self.call.session
        if not self.unconditional:
            texts = {name: f"({value})" for name, value in generated.items()}
            made = frame_of(session, texts.values(), self.frame.index.to_numpy())
            if made.isna().any(axis=None):
                raise StataError("generate() in at() gives a missing value.", 459)
            frame = self.frame.assign(**{name: made[text].to_numpy() for name, text in texts.items()})
            return model.fit, {"data": frame, "weighted": bool(self.weight)}
        if model.sampling.vce == "OIM":
            raise StataError("vce(unconditional) needs a fit with robust or clustered errors, or under svy.", 322)
        if generated or {"noweights", "noesample"} & set(self.call.options.typed):
            raise ScriptError("vce(unconditional) is not supported with noweights, noesample or generate().")
        # The variance needs the fit's own rows, with today's over() variables beside them.
        rows = np.flatnonzero(session.sample(model))
        names = [*model.variables, *model.sampling.columns]
        frame = sample_frame(session, model.outcome, model.kind == "logit", names, rows)
        groups = {name: self.frame[name].reindex(rows).to_numpy() for name in (f"over {name}" for name in self.over)}
        fit, where = model.refit(frame.assign(**groups)), np.isin(rows, self.frame.index)
        if not np.isclose(fit.llf, model.fit.llf, rtol=1e-10) or fit.nobs != model.fit.nobs:
            raise StataError("The data have changed since the fit. Fit again before vce(unconditional).", 459)
        if model.sampling.subpop and not frame[model.sampling.subpop][where].all():
            raise ScriptError("With vce(unconditional), subpop() must lie within the subpopulation of the fit.")
        return fit, {"where": where, "unconditional": True}

    @cached_property
    def effect(self) -> tuple[str, list[str]]:
        """The kind of effect, and its variables."""
        given = [kind for kind in EFFECTS if kind in self.call.options]
        if len(given) > 1:
            raise StataError(f"Give only one of {given[0]}() and {given[1]}().")
        names = predictors(self.call, self.model, self.call.options.text(given[0])) if given else []
        if given and not names:
            raise StataError(f"{given[0]}() needs a variable of the model.")
        return (given[0] if given else "dydx"), [name for name in self.model.variables if name in names]

    def margins(self, settings: list[Setting]) -> tuple["Estimates", list[Setting]]:
        """The margins, labelled by `_effect`, `_predict`, `_setting` (a position) and the over() variables, in that
        order; and the settings with their statistics worked out."""
        model, (effect, names) = self.model, self.effect
        outcomes, over = outcomes_of(self.call, model), [f"over {name}" for name in self.over]
        keys: list[tuple[Any, ...]] = []
        parts, resolved = [], list(settings)
        for generated, batch in groupby(enumerate(settings), lambda pair: _split(pair[1])[1]):
            places, wanted = zip(*((k, _split(setting)[0]) for k, setting in batch))
            fit, rows = self._source(generated)
            found = fit.margins(at=wanted, over=over, dydx=names, effect=effect, interval="symmetric", **rows)
            labels, size = found.labels, len(found.value)
            groups = list(zip(*(labels[name] for name in over))) or [()] * size
            each = len(set(groups))
            for row, (outcome, group) in enumerate(zip(labels["outcome"], groups)):
                level, k = model.outcomes[fit.outcomes.index(outcome)], places[row // each % len(places)]
                term = labels["term"][row] if names else ""
                keys.append((model.design.spellings.get(term, term), level, k, *group))
                if each == 1 and row < len(places):
                    worked = (name for name, value in settings[k].items() if isinstance(value, str))
                    resolved[k] = settings[k] | {
                        v: labels[v if f"at_{v}" not in labels else f"at_{v}"][row] for v in worked
                    }
            parts.append(found)
        order = {term: k for k, term in enumerate(dict.fromkeys(key[0] for key in keys))}
        picked = sorted(
            (row for row, key in enumerate(keys) if key[1] in outcomes),
            key=lambda row: (order[keys[row][0]], outcomes.index(keys[row][1]), *keys[row][2:]),
        )
        columns = dict(zip(["_effect", "_predict", "_setting", *self.over], map(list, zip(*keys))))
        for name in self.over:
            columns[name] = [level_of(self.call.session.data, name, float(value)) for value in columns[name]]
        return replace(stacked(parts, columns), level=self.call.level).take(picked), resolved

    def spelled(self, setting: Setting) -> Setting:
        """A setting, with a factor's mean as the share of each level."""
        found: Setting = {}
        for name, value in setting.items():
            if value == "mean" and name in self.model.factors and not self.over:
                found |= {key: self.means[key] for key in (f"{v.token}.{name}" for v in self.model.factors[name])}
            else:
                found[name] = value
        return found


def _split(setting: Setting) -> tuple[Setting, dict[str, Generated]]:
    generated = {name: value for name, value in setting.items() if isinstance(value, Generated)}
    return {name: value for name, value in setting.items() if name not in generated}, generated
