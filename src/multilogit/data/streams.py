"""Files as a source: read into memory when they are small, and streamed, pass after pass, when they are large."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import pandas as pd

from multilogit.data import readers
from multilogit.data.blocks import Blocks
from multilogit.data.columns import kind_of
from multilogit.data.readers.contents import COMPRESSED, PARQUET, TEXT, version_of
from multilogit.data.sample import merged_order
from multilogit.errors import DataError, listing, unknown

T = TypeVar("T")
STREAM_ABOVE = 2_000_000  # rows
_BATCH_CELLS = 2_500_000


class Stream(Blocks[T]):
    """Nothing is kept: every sweep reads the files again."""

    def keep(self) -> Blocks[T]:
        return self


@dataclass(frozen=True)
class File:
    path: Path
    names: list[str]
    constants: dict[str, Any]  # from folders named like year=2020
    version: tuple[int, ...]

    def check(self) -> None:
        if version_of(self.path) != self.version:
            what = "has changed" if self.path.exists() else "has vanished"
            raise DataError(f"{self.path} {what} since it was first read. Let it settle, and start again.")

    def frames(self, columns: Sequence[str], rows: int | None, options: dict[str, Any]) -> Iterator[pd.DataFrame]:
        """The file is checked before and after each read, so no pass can mix two versions of it."""
        stored = [name for name in columns if name not in self.constants]
        constants = {name: self.constants[name] for name in columns if name in self.constants}
        self.check()
        try:
            for frame in (
                readers.batches(self.path, columns=stored, rows=rows, **options)
                if rows
                else [readers.read(self.path, columns=stored, **options)]
            ):
                self.check()
                yield frame.assign(**constants) if constants else frame
        except DataError:
            self.check()
            raise
        self.check()


class Files:
    def __init__(self, path: str, files: list[File], options: dict[str, Any], stream: bool | None) -> None:
        self.path: str | None = path
        self.files, self.options = files, options
        self.names: Sequence[Any] = list(
            dict.fromkeys(name for file in files for name in [*file.names, *file.constants])
        )
        self.rows = 0 if stream is False else sum(_count_rows(file.path) for file in files)
        self.held = self.rows <= STREAM_ABOVE if stream is None else not stream
        self._frame: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"scan({self.path!r})"

    def frames(self, columns: Sequence[str]) -> Blocks[pd.DataFrame]:
        for name in columns:
            if name not in self.names:
                raise DataError(unknown("variable", name, self.names, f"in {self.path}"))
            if lacking := [file.path for file in self.files if name not in file.names and name not in file.constants]:
                has = next(file.path for file in self.files if file.path not in lacking)
                raise DataError(f"The files' columns disagree: {has} has '{name}', but {listing(lacking, 5)} has not.")
        if not self.held:
            return Stream(_Batches(self, tuple(columns), max(_BATCH_CELLS // max(len(columns), 10), 1000)))
        if self._frame is None or not set(columns).issubset(self._frame.columns):
            wanted = dict.fromkeys([*(() if self._frame is None else self._frame.columns), *columns])
            self._frame = _joined(list(_Batches(self, tuple(wanted), None)))
        return Blocks([self._frame])


@dataclass(frozen=True)
class _Batches:
    source: Files
    columns: tuple[str, ...]
    rows: int | None

    def __length_hint__(self) -> int:
        return self.source.rows // (self.rows or 1) + (len(self.source.files) + 1) // 2

    def __iter__(self) -> Iterator[pd.DataFrame]:
        start, files = 0, self.source.files
        kinds: dict[str, tuple[str, Path]] = {}
        for file in files:
            unchecked = set(self.columns) if len(files) > 1 else set()
            for frame in file.frames(self.columns, self.rows, self.source.options):
                for name in [name for name in unchecked if frame[name].notna().any()]:
                    kind = kind_of(frame[name]).replace("category", "text")
                    if (first := kinds.setdefault(name, (kind, file.path)))[0] != kind:
                        raise DataError(
                            f"The files' columns disagree: '{name}' is of type {first[0]} in {first[1]}, but {kind} in "
                            f"{file.path}. Save them with one type."
                        )
                    unchecked.remove(name)
                frame.index = pd.RangeIndex(start, start := start + len(frame))
                yield frame
        for file in files:
            file.check()


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """One frame from several files, keeping the categories' order and codes."""
    if len(frames) == 1:
        return frames[0]
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    attrs: dict[str, Any] = {"codes": {}, "labels": {}}
    for frame in frames:
        attrs["labels"] |= frame.attrs.get("labels", {})
        for name, codes in frame.attrs.get("codes", {}).items():
            known = attrs["codes"].setdefault(name, {})
            if name in frame and any(known.setdefault(label, code) != code for label, code in codes.items()):
                raise DataError(f"The value labels of '{name}' differ between the files. Give them the same codes.")
    joined = pd.concat(frames)
    for name in joined.columns:
        dtypes = [frame[name].dtype for frame in frames if frame[name].notna().any()]
        if dtypes and all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
            order = merged_order([dtype.categories.tolist() for dtype in dtypes], attrs["codes"].get(name, {}))
            joined[name] = joined[name].astype(
                object if order is None else pd.CategoricalDtype(order, dtypes[0].ordered)
            )
    joined.attrs = attrs
    return joined


def _count_rows(path: Path) -> int:
    """Exactly for Parquet, and well enough for the rest to decide on streaming and to draw a progress bar."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix in PARQUET:
        from pyarrow.parquet import read_metadata

        return int(read_metadata(path).num_rows)
    if suffix not in TEXT:
        return size // (20 if suffix in COMPRESSED else 500)  # a guess at the bytes in a row
    with path.open("rb") as file:
        blocks = iter(partial(file.read, 2**22), b"")
        sampled = [(len(block), block.count(b"\n") or block.count(b"\r")) for _, block in zip(range(4), blocks)]
    return size * sum(lines for _, lines in sampled) // max(sum(length for length, _ in sampled), 1)


def scan(path: str | os.PathLike[str], *, stream: bool | None = None, **options: Any) -> Files:
    """A file, a folder of Parquet files or a glob, to pass as `data` together with the options of `ml.read`.

    A plain path does the same without options. Over 2 million rows are streamed, unless `stream` says otherwise.
    """
    root = Path(path).expanduser().absolute()
    paths = [root]
    if root.is_dir():
        visible = (
            item for item in root.rglob("*") if not any(part[0] in "._" for part in item.relative_to(root).parts)
        )
        paths = [item for item in visible if item.suffix.lower() in PARQUET and item.is_file()]
    elif not root.exists() and re.search(r"[*?[]", str(path)):
        matches = map(Path, glob.glob(str(root), recursive=True))  # noqa: PTH207  (Path.glob takes no absolute pattern)
        paths = [item for item in matches if item.is_file()]
        root = next(folder for folder in root.parents if not re.search(r"[*?[]", str(folder)))
    if not paths:
        raise DataError(
            f"No {'Parquet files are in' if Path(path).is_dir() else 'files match'} {path}. Check the path."
        )
    paths.sort(key=lambda item: [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", str(item))])
    folders = pd.DataFrame([_folder_values(item, root) for item in paths], dtype=object)
    for name in folders:
        with suppress(ValueError):
            folders[name] = pd.to_numeric(folders[name])
    files = []
    for i, item in enumerate(paths):
        version, names = version_of(item), readers.column_names(item, **options)
        files.append(File(item, names, {name: folders[name].iloc[i] for name in folders if name not in names}, version))
    return Files(str(path), files, options, stream)


def _folder_values(path: Path, root: Path) -> dict[str, str | None]:
    pairs = (part.partition("=") for part in path.relative_to(root).parts[:-1])
    return {
        name: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, sign, value in pairs if sign
    }
