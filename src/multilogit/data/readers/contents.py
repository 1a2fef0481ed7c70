"""What every format is given and what it gives back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from multilogit.errors import OptionError, choose

TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat")
COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")
PARQUET = (".parquet", ".pq")


@dataclass(frozen=True)
class Options:
    """The options of `read`. The same options give the same types, so they key what is remembered of a file."""

    labels: bool = True
    missing: tuple[str, ...] | None = None
    text: tuple[str, ...] | None = None
    decimal: str | None = None
    dates: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    @classmethod
    def checked(cls, **given: Any) -> "Options":
        """Build the options from a user's keywords."""
        for name in given:
            choose("option", name, cls.__dataclass_fields__)
        given = {name: value for name, value in given.items() if value is not None}
        for name, valid in (("decimal", ".,"), ("dates", ("dmy", "mdy"))):
            if name in given:
                choose(f"{name} option", given[name], valid)
        if "delimiter" in given:
            given["delimiter"] = mark = str(given["delimiter"]).replace("\\t", "\t")
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
                raise OptionError(f"The delimiter must be one character, such as ';', not {mark!r}.")
        if "encoding" in given:
            try:
                "".encode(given["encoding"])
            except (LookupError, TypeError):
                raise OptionError(f"There is no encoding {given['encoding']!r}. Try 'utf-8' or 'cp1252'.") from None
        for name in given.keys() & {"missing", "text"}:
            given[name] = tuple(as_texts(given[name]))
        return cls(**given)


@dataclass(frozen=True)
class Contents:
    """An opened file. `frames(columns, rows)` yields at least one frame, and exactly one if `rows` is None."""

    names: list[str]
    frames: Callable[[list[str], int | None], Iterator[pd.DataFrame]]


def version_of(path: Path) -> tuple[int, ...]:
    """What changes whenever the file does; empty if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def as_texts(items: Any) -> list[str]:
    """One item or several, as a list of distinct strings."""
    several = isinstance(items, Iterable) and not isinstance(items, str)
    return list(dict.fromkeys(str(item) for item in (items if several else [items])))


def spelt(option: str, value: str | list[str]) -> str:
    """An option as it is typed in Python and on the command line."""
    words = [value] if isinstance(value, str) else value or [""]
    flags = " ".join(f"--{option} " + (word if word.isalnum() else f'"{word}"') for word in words)
    return f"{option}={value!r} ({flags})"
