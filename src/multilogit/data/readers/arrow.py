"""Parquet and Arrow files, and Arrow tables in memory."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from multilogit.data.labels import decode, value_labels
from multilogit.data.readers.contents import PARQUET, Contents, Options
from multilogit.data.readers.stored import EXACT


def from_arrow(table: pa.Table | pa.RecordBatch) -> pd.DataFrame:
    """An Arrow table or record batch as a frame, with the `attrs` that pandas stored in it.

    Dictionaries become categoricals in their own order, decimals become floats and dates datetime64. Numbers in one
    chunk without nulls are not copied, so they are read-only.
    """
    names = _data_names(table.schema)
    kept = set(names)
    values = [to_values(column) for name, column in zip(table.schema.names, table.columns) if name in kept]
    frame = pd.DataFrame(dict(enumerate(values)), index=pd.RangeIndex(table.num_rows), copy=False)
    frame.columns = names
    frame.attrs = _attrs(table.schema)
    return frame


def to_values(column: pa.Array | pa.ChunkedArray, dtype: Any = None) -> Any:
    """One column as a NumPy or pandas array. `dtype` is what was settled for the whole of which this is a part."""
    kind = column.type
    if pa.types.is_decimal(kind):
        # Arrow's direct cast is not correctly rounded.
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_null(kind) or pa.types.is_float16(kind):
        column = column.cast(pa.float64() if pa.types.is_null(kind) else pa.float32())
    elif pa.types.is_dictionary(kind) and any(
        chunk.dictionary.null_count for chunk in getattr(column, "chunks", [column])
    ):
        return to_values(column.cast(kind.value_type).dictionary_encode(), dtype)  # a null is no category
    elif pa.types.is_dictionary(kind):
        levels = _signed(column).to_pandas(date_as_object=False).array
        return levels if dtype is None else levels.set_categories(dtype)
    elif (dtype := dtype or gapped_dtype(column)) is not None:
        if dtype != "float64":
            return column.to_pandas(types_mapper=lambda _: pd.api.types.pandas_dtype(dtype)).array
        column = column.cast(pa.float64())
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column.to_numpy(zero_copy_only=False)
    return column.to_pandas(date_as_object=False).array


def to_frame(columns: dict[str, Any], writable: bool) -> pd.DataFrame:
    """The results of `to_values` as a frame. They may share Arrow's read-only memory, unless it is to be `writable`."""
    if writable:
        columns = {
            name: np.require(values, requirements="W") if isinstance(values, np.ndarray) else values.copy()
            for name, values in columns.items()
        }
    return pd.DataFrame(columns, copy=False)


def gapped_dtype(column: pa.Array | pa.ChunkedArray) -> str | None:
    """The dtype for integers or booleans with nulls, which NumPy's own cannot hold. Long IDs keep every digit."""
    if column.null_count and pa.types.is_boolean(column.type):
        return "boolean"
    if column.null_count and pa.types.is_integer(column.type):
        return "Int64" if is_long(column) else "float64"
    return None


def is_long(integers: pa.Array | pa.ChunkedArray) -> bool:
    """Whether doubles would lose digits."""
    return any(abs(bound or 0) > EXACT for bound in pc.min_max(integers).as_py().values())


def _signed(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """polars' dictionaries have unsigned indices and string views, which Arrow cannot always hand to pandas."""
    kind = column.type
    values = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
    indices = kind.index_type if pa.types.is_signed_integer(kind.index_type) else pa.int32()
    signed = pa.dictionary(indices, values, kind.ordered)
    return column if signed == kind else column.cast(signed)


def _data_names(schema: pa.Schema) -> list[str]:
    return [name for name in schema.names if not name.startswith("__index_level_")]


def _attrs(schema: pa.Schema) -> dict[str, Any]:
    stored = (schema.metadata or {}).get(b"PANDAS_ATTRS")
    return dict(json.loads(stored) if stored else (schema.pandas_metadata or {}).get("attributes", {}))


def rebatched(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in tables of `rows` rows, and one empty table if there are none."""
    held, started = None, False
    for table in tables:
        held = table if held is None else pa.concat_tables([held, table])
        while held.num_rows >= rows:
            yield held.slice(0, rows)
            held, started = held.slice(rows), True
    if held is not None and (held.num_rows or not started):
        yield held


def contents(path: Path, options: Options) -> Contents:
    if path.suffix.lower() in PARQUET:
        import pyarrow.parquet as pq

        with pq.ParquetFile(path) as file:
            schema = file.schema_arrow
            settled = dict.fromkeys(_complete_integers(schema, file.metadata))
        return Contents(_data_names(schema), _Frames(path, schema, _parquet, options.labels, settled))
    with pa.OSFile(str(path)) as stream:
        schema = _ipc_reader(stream).schema
    return Contents(_data_names(schema), _Frames(path, schema, _ipc, options.labels))


def _complete_integers(schema: pa.Schema, metadata: Any) -> Iterator[str]:
    """The integer columns in which the footer counts no nulls. They need no pass to settle their type."""
    integers = {column.name for column in schema if pa.types.is_integer(column.type)}
    for position in range(metadata.num_columns):
        if (name := metadata.schema.column(position).path) in integers:
            counts = (metadata.row_group(group).column(position).statistics for group in range(metadata.num_row_groups))
            if all(count is not None and count.null_count == 0 for count in counts):
                yield name


def _parquet(path: Path, columns: list[str], rows: int | None) -> Iterator[pa.Table]:
    import pyarrow.parquet as pq

    # Without a buffer size a whole row group is loaded, and pre-buffering keeps all that has been read.
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20 if rows else 0) as file:
        if rows is None or not file.metadata.num_rows:
            yield file.read(columns).select(columns)
        else:
            yield from (pa.table(batch).select(columns) for batch in file.iter_batches(rows, columns=columns))


def _ipc_reader(stream: pa.NativeFile, fields: list[int] | None = None) -> Any:
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    options = pa.ipc.IpcReadOptions(included_fields=fields)
    return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream, options=options)


def _ipc(path: Path, columns: list[str], rows: int | None) -> Iterator[pa.Table]:
    with pa.OSFile(str(path)) as stream:
        names = _ipc_reader(stream).schema.names
        stream.seek(0)
        reader = _ipc_reader(stream, sorted(map(names.index, columns)))
        if rows is None:
            yield reader.read_all().select(columns)
            return
        yield reader.schema.empty_table().select(columns)
        is_file = isinstance(reader, pa.ipc.RecordBatchFileReader)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            yield pa.table(batch).select(columns)


@dataclass
class _Frames:
    """The frames of one file. `dtypes` holds what the schema leaves open: nulls among integers, and categories."""

    path: Path
    schema: pa.Schema
    tables: Any
    labels: bool
    dtypes: dict[str, Any] = field(default_factory=dict)

    def __call__(self, columns: list[str], rows: int | None) -> Iterator[pd.DataFrame]:
        tables = self.tables(self.path, columns, rows)
        if rows is not None:
            self._survey([name for name in columns if name not in self.dtypes], rows)
            tables = rebatched(tables, rows)
        for table in tables:
            frame = to_frame({name: to_values(table[name], self.dtypes.get(name)) for name in columns}, rows is None)
            for name in self._numeric_categories.intersection(columns):
                frame[name] = frame[name].astype("category")
            frame.attrs = _attrs(self.schema)
            yield frame if self.labels else _as_codes(frame)

    @cached_property
    def _numeric_categories(self) -> set[str]:
        """Parquet stores a categorical of numbers as bare numbers, which a model would take for continuous."""
        described = (self.schema.pandas_metadata or {}).get("columns", ())
        categorical = {column["field_name"] for column in described if column["pandas_type"] == "categorical"}
        return {f.name for f in self.schema if f.name in categorical and not pa.types.is_dictionary(f.type)}

    def _survey(self, columns: list[str], rows: int) -> None:
        open_types = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_dictionary)
        unsettled = [name for name in columns if any(test(self.schema.field(name).type) for test in open_types)]
        found: dict[str, Any] = dict.fromkeys(columns)
        long = set()
        for table in self.tables(self.path, unsettled, rows) if unsettled else ():
            for name, column in zip(unsettled, table.columns):
                if pa.types.is_dictionary(column.type):
                    levels = to_values(column).categories
                    found[name] = levels if found[name] is None else found[name].append(levels).unique()
                else:
                    found[name] = found[name] or gapped_dtype(column)
                    if pa.types.is_integer(column.type) and is_long(column):
                        long.add(name)
        self.dtypes.update(found | {name: "Int64" for name in long if found[name]})


def _as_codes(frame: pd.DataFrame) -> pd.DataFrame:
    for name, dtype in frame.dtypes.items():
        codes = value_labels(frame, name)
        if codes and isinstance(dtype, pd.CategoricalDtype) and dtype.categories.isin(codes).all():
            frame[name] = decode(frame[name], codes)
    return frame
