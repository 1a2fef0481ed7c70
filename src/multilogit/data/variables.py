"""What a model remembers of a variable, so that options and new data are read as the fitted data were."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from multilogit.arrays import Array
from multilogit.data import columns
from multilogit.data.columns import text
from multilogit.errors import DataError, OptionError, listing, unknown

_MOST_DAYS = 1e6  # a larger number is a date written as 20200103, not a count of days


@dataclass(frozen=True)
class Variable:
    name: str
    kind: str = "number"  # of the fitted column: see `columns.kind_of`
    levels: tuple[Any, ...] | None = None  # None for a variable that the model uses as a number
    codes: dict[Any, float] = field(default_factory=dict)  # label to code
    label: str = ""
    ordered: bool = False  # an outcome that was an ordered categorical

    @property
    def title(self) -> str:
        return self.label or self.name

    @cached_property
    def level_numbers(self) -> Array:
        """Each level's value in arithmetic."""
        return np.array([self._code(level) for level in self.levels or ()])

    def find(self, value: Any, what: str = "level") -> int:
        """The position of the level that has this label or code."""
        levels = self.levels or ()
        position = self.match(value, levels)
        if position is None:
            shown = [f"{text(v)} ({text(self.codes[v])})" if v in self.codes else text(v) for v in levels]
            message = unknown(what, text(value), map(text, levels), f"of '{self.name}' in the model")
            if self.codes and _as_number(value) is not None:
                message = f"There is no {what} with code {text(value)} in '{self.name}'. Choose from: {listing(shown)}."
            elif self.kind == "category" and _as_number(value) is not None:
                message += " The column has no codes (a merge can lose them): give the label, or use ml.label."
            raise OptionError(message)
        return position

    def number(self, value: Any) -> float:
        """A value that a user gave for a numeric variable: a number, a date or a label."""
        labels = list(self.codes) if self.kind == "category" or isinstance(value, str) else []
        if (position := self.match(value, labels)) is not None:
            return float(self.codes[labels[position]])
        number = _as_number(value)
        if self.kind == "date" and (number is None or abs(number) > _MOST_DAYS):
            with suppress(ValueError, TypeError):
                return float(columns.numbers(pd.Series([pd.Timestamp(value if number is None else text(value))]))[0])
        elif number is not None and np.isfinite(number):
            return number
        known = f" or one of its labels ({listing(labels)})" if labels else ""
        raise OptionError(f"'{self.name}' cannot be set to {value!r}. Give a finite number{known}.")

    def read(self, column: pd.Series) -> Array:
        """A column of new data: positions among the levels (-1 if missing), or numbers (NaN if missing)."""
        kind = columns.kind_of(column)
        if self.levels is None and kind not in ("text", "category"):
            if kind == "date" != self.kind:
                raise DataError(f"'{self.name}' holds dates here, but held numbers in the fit. Convert it to those.")
            values = columns.numbers(column)
            if not (self.kind == "date" != kind and (np.abs(values) > _MOST_DAYS).any()):
                return values
        found = columns.categories(column)
        seen = set(found.present(found.index >= 0).tolist())
        convert, missing = (self.number, np.nan) if self.levels is None else (self.find, -1)
        # Text can only be a label, so it is never ambiguous.
        labels = self.codes if self.levels is None else {level: i for i, level in enumerate(self.levels)}
        exact = labels if kind in ("text", "category") or not self.codes else {}
        try:
            lookup = [
                missing if v not in seen else exact[v] if v in exact else convert(v) for v in found.levels.tolist()
            ]
        except OptionError as error:
            raise DataError(f"The new data do not fit the model. {error} Recode or drop those rows.") from None
        return np.array([*lookup, missing])[found.index]

    def match(self, value: Any, levels: Sequence[Any]) -> int | None:
        """The position among `levels` of a label or code, if it has one."""
        if not np.isscalar(value) and not isinstance(value, pd.Timestamp | pd.Interval) and np.ndim(value):
            return None
        word, number = text(value), _as_number(value)
        named = [i for i, level in enumerate(levels) if text(level) == word]
        if not named:
            truth = {"true": 1.0, "false": 0.0}.get(word.casefold()) if self.kind == "boolean" else None
            wanted = number if truth is None else truth
            named = [i for i, level in enumerate(levels) if isinstance(level, Real) and level == wanted]
        coded = [i for i, level in enumerate(levels) if number is not None and self.codes.get(level) == number]
        if named and coded and named != coded:
            raise OptionError(
                f"{word} is ambiguous in '{self.name}': it is the label of one level and the code of "
                f"'{text(levels[coded[0]])}'. Relabel the column with ml.label, or read it with labels=False."
            )
        return next(iter(named or coded), None)

    def _code(self, level: Any) -> float:
        if level in self.codes:
            return float(self.codes[level])
        if isinstance(level, Real):
            return float(level)
        raise DataError(
            f"'{self.name}' is used as a number, but holds '{text(level)}', which has no code (a merge can lose "
            f'codes). Use it as a factor, compare it with a label as in I({self.name} == "{text(level)}"), '
            "or give it codes with ml.label."
        )


def _as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def describe(frame: pd.DataFrame, name: str, kind: str, levels: tuple[Any, ...] | None = None) -> Variable:
    """A column's variable, with the labels and the validated codes that its frame carries."""
    if not frame.attrs:
        return Variable(name, kind, levels)
    from multilogit.data.labels import codes_of, value_labels, variable_labels

    codes = codes_of(frame, name) if kind in ("text", "category") else value_labels(frame, name)
    return Variable(name, kind, levels, dict(codes or {}), variable_labels(frame).get(name, ""))


def as_numbers(frame: pd.DataFrame, name: str, column: pd.Series, kind: str) -> Array:
    """A column in arithmetic, where labels stand for their codes."""
    if kind not in ("text", "category"):
        return columns.numbers(column)
    found = columns.categories(column)
    seen = found.present(found.index >= 0).tolist()
    codes = dict(zip(seen, describe(frame, name, kind, tuple(seen)).level_numbers))
    return np.array([*(codes.get(level, np.nan) for level in found.levels.tolist()), np.nan])[found.index]
