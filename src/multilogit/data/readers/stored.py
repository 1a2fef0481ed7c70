"""Files that store types and labels: what is left to settle from the values, alike for a whole file and its batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from multilogit.data.labels import attach, categorize, invert, observed

EXACT = 2**53  # Doubles hold every integer up to here.

Raw = Callable[[list[str], int | None], Iterator[pd.DataFrame]]


@dataclass
class _Column:
    """What has been seen of a column."""

    codes: dict[str, Any]
    whole: bool = True
    seen: set[Any] = field(default_factory=set)

    def add(self, values: pd.Series, untyped: bool) -> None:
        if self.codes and self.seen.issubset(self.codes.values()):
            self.seen.update(observed(values))
        if self.whole and values.dtype.kind != "i":
            self.whole = untyped and values.dtype.kind == "f" and _is_whole(values.to_numpy())

    def settle(self, values: pd.Series, labels: bool) -> pd.Series:
        if labels and self.codes:
            values = categorize(values, self.codes, self.seen)
        # Stata's one-byte integers would overflow in a user's age**2.
        return values.astype(np.int64 if self.whole else np.float64) if self._is_integer(values) else values

    def _is_integer(self, values: pd.Series) -> bool:
        return values.dtype.kind == "i" or (self.whole and values.dtype.kind == "f")


def _is_whole(numbers: np.ndarray) -> bool:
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
        frames: Iterable[pd.DataFrame] = self._cleaned(columns, rows)
        if rows is None:
            frames = list(frames)
        if new := [name for name in columns if name not in self.known]:
            self._survey(new, frames if rows is None else self._cleaned(new, rows))
        codes = {name: self.known[name].codes for name in columns}
        for frame in frames:
            settled = {name: self.known[name].settle(frame[name], self.labels) for name in columns}
            yield attach(pd.DataFrame(settled, copy=False), codes, self.variables)

    def _cleaned(self, columns: list[str], rows: int | None) -> Iterator[pd.DataFrame]:
        for frame in self.raw(columns, rows):
            for name, dtype in frame.dtypes.items():
                if dtype.kind == "O":
                    text = frame[name].astype("str").str.strip()
                    frame[name] = text.mask(text == "")
            yield frame

    def _survey(self, columns: list[str], frames: Iterable[pd.DataFrame]) -> None:
        found = {name: _Column(invert(self.values.get(name, {}))) for name in columns}
        for frame in frames:
            for name, column in found.items():
                column.add(frame[name], self.untyped)
        self.known.update(found)
