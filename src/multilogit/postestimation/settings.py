"""Turn `at`, `atmeans` and `alternative` into edits of the variables."""

import re
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from multilogit import limits
from multilogit.arrays import Array
from multilogit.data import quantiles
from multilogit.data.columns import plain, text
from multilogit.data.quantiles import Moments, Weighted
from multilogit.data.rows import Rows
from multilogit.data.variables import Variable
from multilogit.errors import LimitError, OptionError, unknown
from multilogit.estimation.model import Model
from multilogit.formula.expressions import Shares
from multilogit.postestimation.averages import Edit
from multilogit.postestimation.population import Population, group_of

_PERCENTILE = re.compile(r"p(\d{1,2}(\.\d+)?)")
_KEYWORDS = {"number": ("mean", "median", "min", "max"), "factor": ("mean", "balanced", "base")}


@dataclass(frozen=True)
class Statistic:
    """A setting that is worked out from the rows."""

    name: str


@dataclass(frozen=True)
class Level:
    position: int


Setting = dict[str, Any]  # by variable: a number, a position among its levels, or a Statistic


def predictor(model: Model, name: Any) -> Variable:
    if name not in model.design.predictors or name == model.design.alternative:
        raise OptionError(unknown("variable", name, predictors(model), "among the model's predictors"))
    return model.design.variables[name]


def predictors(model: Model) -> list[str]:
    return [name for name in model.design.predictors if name != model.design.alternative]


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if np.iterable(value) and not isinstance(value, str) else [value]


def grid(model: Model, at: Any, each: int) -> list[Setting]:
    """Cross the lists within each dict of `at`. Each setting will give `each` estimates."""
    sets = [{}] if at is None else [at] if isinstance(at, Mapping) else at
    if not isinstance(sets, Sequence) or not sets or not all(isinstance(one, Mapping) for one in sets):
        raise OptionError('at= takes a dict such as {"age": [20, 40]}, or a list of such dicts.')
    sets = [{name: _options(predictor(model, name), given) for name, given in one.items()} for one in sets]
    check_size(model, each * sum(prod(map(len, one.values())) for one in sets))
    variables = model.design.variables
    read = [
        {name: [_setting(variables[name], value) for value in values] for name, values in one.items()} for one in sets
    ]
    return [dict(zip(one, values)) for one in read for values in product(*one.values())]


def check_size(model: Model, estimates: int) -> None:
    if estimates > limits.MARGINS or estimates * len(model.theta) > limits.MARGIN_JACOBIAN:
        most = min(limits.MARGINS, limits.MARGIN_JACOBIAN // len(model.theta))
        raise LimitError(
            f"This grid would hold {estimates:,} estimates; the limit for this model is {most:,}. Use fewer values."
        )


def _options(variable: Variable, given: Any) -> Any:
    if isinstance(given, str) and given == "all" and variable.levels and given not in variable.levels:
        return [Level(i) for i in range(len(variable.levels))]
    if isinstance(given, range) and given[limits.MARGINS :]:
        raise LimitError(f"The grid for '{variable.name}' is past the limit of {limits.MARGINS:,} values. Use fewer.")
    values = given if isinstance(given, Sized) and np.iterable(given) and not isinstance(given, str) else as_list(given)
    if not len(values):
        raise OptionError(f"at= gives no value for '{variable.name}'.")
    return values


def _setting(variable: Variable, value: Any) -> Any:
    if isinstance(value, Level):
        return value.position
    if isinstance(value, str) and value not in (variable.levels or ()):
        keywords = _KEYWORDS["number" if variable.levels is None else "factor"]
        if value not in variable.codes and (
            value in keywords or (variable.levels is None and _PERCENTILE.fullmatch(value))
        ):
            return Statistic(value)
    if variable.levels is not None:
        return variable.find(value)
    try:
        return variable.number(value)
    except OptionError as error:
        raise OptionError(
            f"{error} It can also be set to mean, median, min, max or a percentile such as p25."
        ) from None


def literal(settings: Sequence[Setting]) -> set[str]:
    """The variables that every setting gives outright, so that the data need not hold them."""
    return set.intersection(*({name for name, v in one.items() if not isinstance(v, Statistic)} for one in settings))


def slot_of(model: Model, alternative: Any) -> int | None:
    if alternative is None:
        return None
    if not model.design.alternative:
        raise OptionError("alternative= applies only to a conditional logit that was fitted with alternative=.")
    return model.outcome.find(alternative, "alternative")


def is_attribute(model: Model, name: str) -> bool:
    """Whether a variable of choice data describes the alternatives, and not the chooser."""
    return model.design.choice and name not in model.design.formula.traits


@dataclass(frozen=True)
class Resolver:
    """Works out statistics of the variables, within each group."""

    model: Model
    people: Population | None
    slot: int | None

    def column(self, name: str, group: int, slot: int | None) -> Weighted:
        assert self.people is not None
        attribute = is_attribute(self.model, name)
        return self.people.rows.expand(
            lambda rows: [_flat(rows, name, attribute, slot)] if group_of(rows) == group else []
        )

    @cached_property
    def _means(self) -> dict[tuple[int, str], tuple[Array, Array]]:
        assert self.people is not None
        model = self.model

        def sums(rows: Rows) -> dict[tuple[int, str], tuple[Array, Array]]:
            found = {}
            for name in predictors(model):
                values, levels = rows.values[name], model.design.variables[name].levels
                w = (
                    rows.w * rows.tags["available"]
                    if is_attribute(model, name)
                    else np.broadcast_to(rows.w, rows.shape)
                )
                totals = (
                    [(values * w).sum(axis=-1)]
                    if levels is None
                    else [((values == i) * w).sum(axis=-1) for i in range(len(levels))]
                )
                found[group_of(rows), name] = np.array(totals), w.sum(axis=-1)
            return found

        return self.people.rows.sweep(sums)

    def mean(self, name: str, group: int) -> Any:
        """In choice data each alternative has its own."""
        totals, weight = self._means[group, name]
        means = (totals / np.where(weight > 0, weight, 1))[..., None] if self.model.design.choice else totals / weight
        return means[0] if self.model.design.variables[name].levels is None else Shares(means)

    def moments(self, name: str, slot: int | None) -> Moments:
        return quantiles.moments(self.column(name, 0, slot))

    def edits(self, setting: Setting, atmeans: bool, group: int) -> tuple[tuple[Edit, ...], dict[str, Any]]:
        """The edits that a setting makes in a group, and the label of each variable that it names."""
        model = self.model
        slots = {name: self.slot if is_attribute(model, name) else None for name in setting}
        averaged = [name for name in predictors(model) if atmeans and (name not in setting or slots[name] is not None)]
        edits, labels = [Edit(name, self.mean(name, group)) for name in averaged], {}
        for name, value in setting.items():
            levels = model.design.variables[name].levels
            word = value.name if isinstance(value, Statistic) else None
            value = value if word is None else self._statistic(name, word, group, slots[name])
            edits.append(Edit(name, value, slot=slots[name]))
            labels[name] = (
                word
                if isinstance(value, Shares) or np.ndim(value)
                else plain(value)
                if levels is None
                else levels[value]
            )
        return tuple(edits), labels

    def _statistic(self, name: str, word: str, group: int, slot: int | None) -> Any:
        size = len(self.model.design.variables[name].levels or ())
        if word == "base":
            return self.model.design.reference(name)
        if word == "balanced":
            return Shares(np.full((size, 1, 1) if self.model.design.choice else size, 1 / size))
        if word == "mean":
            return self.mean(name, group)
        key = (name, word, group)
        if key not in self._known:
            share = {"min": 0, "median": 50, "max": 100}.get(word)
            self._known[key] = quantiles.percentiles(
                self.column(name, group, slot), [(float(word[1:]) if share is None else share) / 100]
            )[0]
        return self._known[key]

    @cached_property
    def _known(self) -> dict[tuple[str, str, int], float]:
        return {}

    def named_means(self, edits: Sequence[Edit]) -> dict[str, float]:
        found: dict[str, float] = {}
        for name, value, _, _ in () if self.model.design.choice else edits:
            levels = self.model.design.variables[name].levels
            if isinstance(value, Shares):
                found |= {f"{name}[{text(level)}]": float(share) for level, share in zip(levels or (), value.shares)}
            elif levels is None:
                found[name] = float(value)
        return found


def _flat(rows: Rows, name: str, attribute: bool, slot: int | None) -> tuple[Array, Array]:
    """A variable's values and weights: one for each case, or in choice data for each alternative on offer."""
    values = rows.values[name]
    if not attribute:
        return np.atleast_2d(values)[0], rows.w
    offered = rows.tags["available"] & (True if slot is None else np.arange(len(values))[:, None] == slot)
    return values[offered], np.broadcast_to(rows.w, values.shape)[offered]
