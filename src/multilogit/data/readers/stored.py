"""Files that store types and labels: what is left to settle from the values, alike for a whole file and its batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from multilogit.data.labels import attach, categorize, invert, observed

EXACT = 2**53  # Doubles hold every integer up to here.

Batch = Mapping[str, Any]  # Columns as arrays or series.
Raw = Callable[[list[str], int | None], Iterator[Batch]]


@dataclass
class _Column:
    """What has been seen of a column."""

    codes: dict[str, Any]
    whole: bool = True
    seen: set[Any] = field(default_factory=set)

    def add(self, values: Any, untyped: bool) -> None:
        if self.codes and self.seen.issubset(self.codes.values()):
            self.seen.update(observed(values))
        if self.whole and values.dtype.kind != "i":
            self.whole = untyped and values.dtype.kind == "f" and is_whole(values)

    def settle(self, values: Any, labels: bool) -> Any:
        if labels and self.codes:
            values = categorize(values, self.codes, self.seen)
        # Stata's one-byte integers would overflow in a user's age**2.
        if values.dtype.kind == "i" or (self.whole and values.dtype.kind == "f"):
            return values.astype(np.int64 if self.whole else np.float64)
        return values


def is_whole(numbers: np.ndarray) -> bool:
    """Whether integers can hold them all, with none missing."""
    return bool((numbers == np.trunc(numbers)).all() and (np.abs(numbers) < EXACT).all())


@dataclass
class Labelled:
    """The frames of a Stata, SPSS or SAS file. `untyped` says that the format stores integers as doubles."""

    raw: Raw
    values: Mapping[str, Mapping[Any, str]]
    variables: Mapping[str, str]
    labels: bool
    untyped: bool = False
    known: dict[str, _Column] = field(default_factory=dict)

    def __call__(self, columns: list[str], rows: int | None) -> Iterator[pd.DataFrame]:
        frames: Iterable[Batch] = self._cleaned(columns, rows)
        if rows is None:
            frames = list(frames)
        if new := [name for name in columns if name not in self.known]:
            self._survey(new, frames if rows is None else self._cleaned(new, rows))
        codes = {name: self.known[name].codes for name in columns}
        for frame in frames:
            settled = {name: self.known[name].settle(frame[name], self.labels) for name in columns}
            yield attach(pd.DataFrame(settled, copy=False), codes, self.variables)

    def _cleaned(self, columns: list[str], rows: int | None) -> Iterator[Batch]:
        return ({name: _clean(values) for name, values in batch.items()} for batch in self.raw(columns, rows))

    def _survey(self, columns: list[str], frames: Iterable[Batch]) -> None:
        found = {name: _Column(invert(self.values.get(name, {}))) for name in columns}
        for frame in frames:
            for name, column in found.items():
                column.add(frame[name], self.untyped)
        self.known.update(found)


def _clean(values: Any) -> Any:
    """A column as an array, which costs less to handle than a series. Empty text is missing."""
    if values.dtype.kind != "O":
        return np.require(np.asarray(values), requirements="W")
    text = values.astype("str").str.strip()
    return text.mask(text == "").array
