"""The rows that a prediction or a margin is about: the estimation sample or other data, whole or in groups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from multilogit import limits
from multilogit.arrays import Array
from multilogit.data import columns
from multilogit.data.blocks import Blocks
from multilogit.data.choices import as_cases
from multilogit.data.rows import Rows
from multilogit.data.sample import renumber, settle
from multilogit.data.sources import Source, require_held, source_of
from multilogit.data.variables import Variable, as_numbers, describe
from multilogit.errors import DataError, LimitError, OptionError
from multilogit.estimation.fitted import Fitted
from multilogit.formula.design import Design


@dataclass(frozen=True)
class Reader:
    """Reads the complete rows of any frame by the fitted design's types and codes."""

    design: Design
    group: str | None
    needed: tuple[str, ...]  # the other variables will be set
    weights: str | None = None
    lenient: bool = False  # skip rows with a level that the fit never saw

    @classmethod
    def of(cls, fitted: Fitted, fixed: Collection[str] = (), **options: Any) -> "Reader":
        design = fitted.model.design
        needed = tuple(name for name in design.variables if name not in fixed)
        return cls(design, fitted.record.group if fitted.record else None, needed, **options)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.needed, *filter(None, (self.group, self.weights))]))

    def __call__(self, frame: pd.DataFrame) -> Rows:
        data = {name: frame[name] for name in self.columns}
        complete = np.ones(len(frame), bool)
        for name, column in data.items():
            levels = self.design.variables[name].levels if name in self.needed and self.lenient else None
            complete &= column.notna().to_numpy() if levels is None else _among(column, levels)
        position = np.flatnonzero(complete)
        data = data if len(position) == len(frame) else {name: column.iloc[position] for name, column in data.items()}
        values = {
            name: variable.read(data[name])
            if name in self.needed
            else np.zeros(len(position), float if variable.levels is None else int)
            for name, variable in self.design.variables.items()
        }
        w = columns.numbers(data[self.weights]) if self.weights else np.ones(len(position))
        for name, numbers in (values | {self.weights or "": np.where(w < 0, np.inf, w)}).items():
            if numbers.dtype.kind == "f" and np.isinf(numbers).any():
                where = frame.index[position[np.isinf(numbers).argmax()]]
                what = "a negative or infinite weight" if name == self.weights else "an infinite value"
                raise DataError(f"'{name}' has {what} at index {where}. Correct it, or set it to missing.")
        rows = Rows(values, w, {"position": position})
        if not self.group:
            return rows
        return as_cases(
            rows,
            columns.categories(frame[self.group]),
            self.design.variables.get(self.design.alternative or ""),
            self.design.formula.traits,
        )


def _among(column: pd.Series, levels: Sequence[Any]) -> Array:
    found, known = columns.categories(column), set(levels)
    return np.array([*(level in known for level in found.levels.tolist()), False])[found.index]


def source_for(fitted: Fitted, data: Any) -> Source:
    if data is None and fitted.evidence is None:
        raise OptionError("This model holds no data, since it was loaded or typed in. Pass the rows as data=.")
    source = fitted.evidence.sample.source if data is None and fitted.evidence else source_of(data)
    if fitted.model.design.choice:
        require_held(source, "Conditional logit")
    return source


@dataclass(frozen=True)
class Population:
    everyone: Blocks[Rows]  # each block is within one group, which its `group` tag gives; -1 is none
    over: dict[str, Variable]
    groups: list[tuple[int, ...]]  # positions among the levels of the `over` variables
    counts: bool  # weights are frequencies

    @property
    def rows(self) -> Blocks[Rows]:
        return self.everyone.expand(lambda rows: [rows] if len(rows) and group_of(rows) >= 0 else [])


def population(
    fitted: Fitted, data: Any, over: Sequence[str], where: Any, weighted: bool, fixed: Collection[str]
) -> Population:
    source = source_for(fitted, data)
    sampling = fitted.record.sampling if fitted.record else None
    filters = [] if where is None else [_filter(where, source)]
    extra = [*over, *(f for f in filters if isinstance(f, str))]
    if data is None and fitted.evidence:
        sample = fitted.evidence.sample
        if not extra and not filters and weighted:
            return Population(sample.rows, {}, [()], bool(sampling and sampling.freq))
        pairs: Blocks[tuple[pd.DataFrame, Rows]] = sample.beside(extra)
    else:
        # The fit's weights and subpopulation carry over to data that have those columns.
        weights, subpop = (
            (name if name in source.names else None for name in (sampling.design.weights, sampling.design.subpop))
            if sampling
            else (None, None)
        )
        reader = Reader.of(fitted, fixed, weights=weights if weighted else None)
        filters += [subpop] if subpop else []
        wanted = dict.fromkeys([*reader.columns, *extra, *filter(None, [subpop])])
        pairs = source.frames(list(wanted)).map(lambda frame: (frame, reader(frame))).keep()
    chosen = pairs.map(partial(_select, filters, weighted)).keep()
    variables = _levels(chosen, over)
    rows = chosen.expand(partial(_split, variables)).keep()
    found = rows.sweep(lambda block: {group_of(block): 1} if group_of(block) >= 0 else None)
    if not found:
        raise DataError("No rows are left to average over: each lacks a predictor or a weight, or is outside where=.")
    if len(found) > limits.LEVELS:
        raise LimitError(f"over= makes {len(found):,} groups; the limit is {limits.LEVELS:,}. Use coarser variables.")
    shape = [len(variable.levels or ()) for variable in variables.values()]
    number = {key: i for i, key in enumerate(sorted(found))}
    rows = rows.map(lambda block: block.tagged(group=np.full(len(block), number.get(group_of(block), -1)))).keep()
    groups = [tuple(map(int, np.unravel_index(key, shape))) if shape else () for key in number]
    return Population(rows, variables, groups, bool(sampling and sampling.freq))


def group_of(rows: Rows) -> int:
    return int(rows.tags["group"][0]) if "group" in rows.tags else 0


def _filter(where: Any, source: Source) -> str | Array:
    if isinstance(where, str):
        return where
    require_held(source, "A mask in where=")
    mask, size = np.asarray(where), len(source.frames([]).first())
    if mask.dtype != bool or mask.shape != (size,):
        raise OptionError(f"where= takes the name of a column, or True or False for each of the {size:,} rows.")
    index = source.frames([]).first().index
    if isinstance(where, pd.Series) and not where.index.equals(index):
        raise OptionError("The index of where= is not that of the data. Make the mask from the same frame.")
    return mask


def _select(filters: list[str | Array], weighted: bool, pair: tuple[pd.DataFrame, Rows]) -> tuple[pd.DataFrame, Rows]:
    frame, rows = pair
    keep = rows.w > 0
    for test in filters:
        if isinstance(test, str):
            test = np.nan_to_num(as_numbers(frame, test, frame[test], columns.kind_of(frame[test]))) != 0
        keep &= test[rows.position]
    rows = rows.tagged(group=keep - 1)
    return frame, rows if weighted else replace(rows, w=np.ones(len(rows)))


def _levels(pairs: Blocks[tuple[pd.DataFrame, Rows]], over: Sequence[str]) -> dict[str, Variable]:
    def seen(pair: tuple[pd.DataFrame, Rows]) -> dict[str, Any]:
        frame, rows = pair
        found = {}
        for name in over if len(rows) else ():
            kind, column = columns.kind_of(frame[name]), columns.categories(frame[name])
            present = column.present(rows.position[rows.tags["group"] >= 0])
            if len(present) > limits.LEVELS:
                raise LimitError(f"over='{name}' has over {limits.LEVELS:,} values, the limit. Group them first.")
            declared = tuple(column.levels.tolist()) if kind == "category" else None
            found[name] = ([describe(frame, name, kind, declared)], dict.fromkeys(present.tolist(), 1))
        return found

    return {name: settle(*found) for name, found in (pairs.sweep(seen) or {}).items()} if over else {}


def _split(variables: dict[str, Variable], pair: tuple[pd.DataFrame, Rows]) -> list[Rows]:
    """A block for each group. A row with a missing `over` value is in none."""
    frame, rows = pair
    key = rows.tags["group"]
    for name, variable in variables.items():
        index = renumber(columns.categories(frame[name]), variable)[rows.position]
        key = np.where((key < 0) | (index < 0), -1, key * len(variable.levels or ()) + index)
    tagged, order = rows.tagged(group=key), np.argsort(key, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(key[order])) + 1)
    return [tagged.take(members) for members in groups] if len(groups) > 1 else [tagged] * bool(len(rows))
