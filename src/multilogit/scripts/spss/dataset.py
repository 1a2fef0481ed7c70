"""The data in memory, and what SPSS knows about their variables."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from multilogit.data.columns import text
from multilogit.data.labels import codes_of, observed, value_labels, variable_labels
from multilogit.errors import DataError, unknown
from multilogit.scripts.spss.syntax import Word, Words

_EPOCH = np.datetime64("1582-10-14", "s")  # SPSS's dates are seconds since then


@dataclass
class Dataset:
    frame: pd.DataFrame  # as `read` gives it
    formats: dict[str, str] = field(default_factory=dict)
    string_labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    weight: str | None = None

    def spellings(self, name: str) -> list[str]:
        """The columns that have this name, in any case."""
        folded = name.casefold()
        return [name] if name in self.frame else [c for c in self.frame.columns.tolist() if c.casefold() == folded]

    def find(self, word: Word) -> str:
        found = self.spellings(word.text)
        if not found:
            raise word.fault(unknown("variable", word.text[:64], self.frame.columns))
        if len(found) > 1:
            raise word.fault(f"'{word.text}' could be {' or '.join(found)}. Type it in the same case as one of them.")
        return found[0]

    def span(self, words: Words, parentheses: bool = False) -> tuple[list[str], Word]:
        """The next variable, TO range or ALL, with its last word."""
        names = self.frame.columns.tolist()
        first = words.take("a variable", "NAME", parentheses=parentheses)
        if first.matches("ALL"):
            return names, first
        if first.inside is not None or not words.skip("TO"):
            return [self.find(first)], first
        last = words.take("a variable after TO", "NAME", parentheses=parentheses)
        start, stop = names.index(self.find(first)), names.index(self.find(last))
        if start > stop:
            raise last.fault(f"{last.text} comes before {first.text} in the data. Write {last.text} TO {first.text}.")
        return names[start : stop + 1], last

    def variables(self, words: Words, *until: str) -> list[str]:
        """A list of at least one variable."""
        names = dict.fromkeys(self.span(words)[0])
        while words and not words.at(*until):
            names |= dict.fromkeys(self.span(words)[0])
        return list(names)

    def values(self, name: str) -> pd.Series:
        """What SPSS would store: floats, which are the codes of a labelled column, or else strings."""
        column = self.frame[name]
        if column.dtype.kind == "c" or (column.dtype == object and not all(map(types.is_hashable, column))):
            raise DataError(f"'{name}' must hold real numbers, strings or dates. Convert it.")
        if types.is_datetime64_any_dtype(column):
            stamps = column.dt.tz_localize(None).to_numpy("datetime64[ms]")
            return pd.Series((stamps - _EPOCH) / np.timedelta64(1, "s"), column.index)
        if column.dtype == np.float32:  # so that a category is 1.1, and not 1.100000023
            positions, distinct = pd.factorize(column)
            if len(distinct) <= 2_000:
                return pd.Series(
                    np.append(distinct.to_numpy().astype(str).astype(float), np.nan)[positions], column.index
                )
        if not types.is_numeric_dtype(column):
            if codes := codes_of(self.frame, name):
                column = column.map(codes)
            elif not all(types.is_number(value) or types.is_bool(value) for value in observed(column)):
                return column
            column = column.astype("Float64")
        return pd.Series(column.to_numpy(float, na_value=np.nan), column.index)

    def is_numeric(self, name: str) -> bool:
        return types.is_float_dtype(self.values(name))

    def labels(self, name: str) -> dict[Any, str]:
        """The label of each value that has one."""
        return self.string_labels.get(name) or {code: label for label, code in value_labels(self.frame, name).items()}

    def shown(self, name: str, value: Any) -> str:
        """A value as a table names it."""
        if types.is_datetime64_any_dtype(self.frame.dtypes[name]):
            return text(str(_EPOCH + np.timedelta64(int(value), "s")).replace("T", " "))
        return text(value)

    def categories(self, name: str, values: list[Any]) -> list[str]:
        """Values with their labels."""
        labels = self.labels(name)
        return [f"{self.shown(name, value)} {labels.get(value, '')}".strip() for value in values]

    def title(self, name: str) -> str:
        return f"{name} {variable_labels(self.frame).get(name, '')}".strip()

    def add(self, name: str, values: Any, label: str, codes: dict[str, Any] | None = None) -> None:
        self.frame[name] = values
        self.frame.attrs.setdefault("labels", {})[name] = label
        self.frame.attrs.setdefault("codes", {}).pop(name, None)
        if codes:
            self.frame.attrs["codes"][name] = codes
