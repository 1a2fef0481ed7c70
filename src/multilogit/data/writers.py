"""Write predictions, piece by piece, to a file that appears whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from multilogit.atomic import replacing
from multilogit.data.columns import text
from multilogit.errors import DataError, OptionError


def write(pieces: Iterable[Any], path: str | os.PathLike[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise OptionError(f"Predictions are written as .csv or .parquet, not as '{suffix}'. Rename {path}.")
    with replacing(path) as scratch, scratch.open("wb") as file:
        (write_csv if suffix == ".csv" else _write_parquet)(pieces, file)


def _tables(pieces: Iterable[Any]) -> Iterator[pa.Table]:
    for piece in pieces:
        frame = piece.to_frame() if isinstance(piece, pd.Series) else piece
        columns = [pa.array(frame.iloc[:, i]) for i in range(frame.shape[1])]
        columns = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in columns]
        yield pa.table(columns, names=[text(name) for name in frame.columns])


def _write_parquet(pieces: Iterable[Any], file: Any) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = _tables(pieces)
    first = next(tables)
    repeating = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with ParquetWriter(file, first.schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(first.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise DataError(
                    f"A column changes its type partway through the data ({error}). Give it one type, or write a .csv."
                ) from None


def write_csv(pieces: Iterable[Any], file: Any) -> None:
    """To a binary file. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    from pyarrow import compute, csv

    def guarded(column: Any) -> Any:
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            return column
        number = compute.match_substring_regex(column, r"^[-+][0-9.]+$")
        return compute.if_else(number, column, compute.replace_substring_regex(column, r"^([-+=@\t\r])", r"'\1"))

    for count, table in enumerate(_tables(pieces)):
        sink, names = pa.BufferOutputStream(), guarded(pa.array(table.column_names)).to_pylist()
        csv.write_csv(
            pa.table(list(map(guarded, table.columns)), names=names), sink, csv.WriteOptions(include_header=not count)
        )
        file.write(sink.getvalue())
