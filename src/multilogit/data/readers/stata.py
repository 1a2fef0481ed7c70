"""Stata's .dta files, through pandas. Dates stay Stata's numbers, so that coefficients equal Stata's."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from pandas.io.stata import StataReader

from multilogit.data.readers.contents import Contents, Options
from multilogit.data.readers.stored import Labelled

_FIRST_MISSING = 2_147_483_621  # How a label set stores ".", with .a to .z after it.
_TAGGED, _END = b"<stata_dta>", b"</stata_dta>"
_BLOCK_BYTES = 2**26


def contents(path: Path, options: Options) -> Contents:
    _check_end(path)
    with StataReader(path) as reader:
        variables = reader.variable_labels()
        sets = reader.value_labels()
        # pandas has no public way to tell which label set a variable uses, or the number of rows.
        uses, length = reader._lbllist, reader._nobs
    values = {
        name: {code: text for code, text in sets[used].items() if code < _FIRST_MISSING}
        for name, used in zip(variables, uses)
        if used in sets
    }
    return Contents(list(variables), Labelled(partial(_raw, path, length), values, variables, options.labels))


def _check_end(path: Path) -> None:
    """Labels come last, so a file that is cut there would otherwise be read without them."""
    with path.open("rb") as stream:
        if stream.read(len(_TAGGED)) == _TAGGED:
            stream.seek(max(path.stat().st_size - 4096, 0))
            if _END not in stream.read():
                raise EOFError("its end is missing")


def _raw(path: Path, length: int, columns: list[str], rows: int | None) -> Iterator[pd.DataFrame]:
    with StataReader(path, convert_dates=False, convert_categoricals=False, columns=columns) as reader:
        if not length:
            yield reader.read()
        # pandas loads every column before it chooses, so a wide file is taken in blocks.
        most, step = max(_BLOCK_BYTES * length // path.stat().st_size, 1), rows or length or 1
        for start in range(0, length, step):
            count = min(step, length - start)
            blocks = [reader.read(min(most, count - done)) for done in range(0, count, most)]
            yield pd.concat(blocks) if len(blocks) > 1 else blocks[0]
