"""Results to standard output, and the checks on files to be written."""

import json
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from multilogit.cli.terminal import discard_output
from multilogit.errors import OptionError

FORMATS = ("text", "csv", "json")


def check_targets(targets: Mapping[str, Path | None], inputs: Sequence[Path]) -> None:
    """Refuse, before the long work, a file that cannot be written or that would replace an input or another output."""
    taken: dict[Path, str] = {}
    for option, path in targets.items():
        if path is None:
            continue
        target = path.expanduser().resolve()
        if target.is_dir():
            raise OptionError(f"--{option} needs the name of a file, but {path} is a folder.")
        if target.exists() and any(target.samefile(source) for source in inputs):
            raise OptionError(f"--{option} would overwrite the input, {path}. Give another name.")
        if not target.parent.is_dir():
            raise OptionError(f"Cannot write {path}: the folder {target.parent} does not exist. Create it first.")
        if not os.access(target.parent, os.W_OK):
            raise OptionError(f"Cannot write {path}: the folder {target.parent} is read-only. Choose another.")
        if taken.setdefault(target, option) != option:
            raise OptionError(f"--{taken[target]} and --{option} both name {path}. Give each its own file.")
        _check_suffix(option, path)


def _check_suffix(option: str, path: Path) -> None:
    from multilogit.display import table

    if option == "table":
        table.suffix(path, table.FORMATS, "table")
    elif option == "report":
        table.suffix(path, (".html", ".htm"), "report")
    elif option == "plot":
        from matplotlib.backend_bases import FigureCanvasBase

        table.suffix(path, [f".{kind}" for kind in FigureCanvasBase.get_supported_filetypes()], "plot")


@contextmanager
def printing() -> Iterator[None]:
    """A reader that stops early, such as `head`, ends the block but not the command, which may have files to write."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        discard_output()


def show(results: Iterable[tuple[str, Any]], form: str) -> None:
    """Print named results: as text while they come, or as one tidy table in which `result` tells several apart."""
    if form == "text":
        for count, (_, result) in enumerate(results):
            with printing():
                print("\n" * bool(count) + str(result))
        return
    frames = {name: result if hasattr(result, "columns") else result.tidy() for name, result in results}
    if len(frames) > 1:
        for name, frame in frames.items():
            frame.insert(0, "result", name)
    stream([_stacked(list(frames.values()))] if form == "csv" else frames.values(), form)


def _stacked(frames: list[Any]) -> Any:
    """A column that mixes labels and numbers becomes text, since a CSV column is written with one type."""
    import pandas as pd

    stacked = pd.concat(frames, ignore_index=True)
    return stacked.astype({name: "string" for name, dtype in stacked.dtypes.items() if dtype == "object"})


def stream(pieces: Iterable[Any], form: str) -> None:
    """Print frames as one table, holding one at a time. CSV is UTF-8 and JSON is ASCII, whatever the console."""
    import pandas as pd

    frames = map(pd.DataFrame, pieces)
    with printing():
        if form == "csv":
            from multilogit.data.writers import write_csv

            write_csv(frames, sys.stdout.buffer)
        elif form == "json":
            _write_json(frames)
        else:
            for count, frame in enumerate(frames):
                print(frame.to_string(index=False, header=not count, col_space=12, float_format="{:.7f}".format))


def _write_json(frames: Iterable[Any]) -> None:
    from multilogit.data.columns import text

    mark = "["
    for frame in frames:
        names = [text(name) for name in frame.columns]
        for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None):
            sys.stdout.write(f"{mark}\n{json.dumps(dict(zip(names, map(_finite, row))), default=str)}")
            mark = ","
    print("[]" if mark == "[" else "\n]")


def _finite(value: Any) -> Any:
    """JSON has no infinite number. These two strings are what Python's float() and JavaScript's Number() read."""
    return json.dumps(value) if isinstance(value, float) and math.isinf(value) else value
