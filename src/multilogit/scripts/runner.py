"""Run a Stata or SPSS script."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from multilogit.data.readers.textfile import decoding
from multilogit.errors import DataError, ScriptError, choose
from multilogit.scripts.workspace import Workspace

_SUFFIXES = {".do": "stata", ".sps": "spss"}
_SPSS = re.compile(
    r"""^[ \t]*(
        get[\s/]+fil | nomreg\b | exe\w*[ \t]*\. | weight\s+(by|off)\b | dataset[ \t]+(name|activate)\b
        | (nom\w*|list|formats?|filter|split[ \t]+file|compute)([ \t]([^\n/]|/(?![/*]))*[\w)'"])?(?<![=<>]\d)\.[ \t\r]*$
    )""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class Run:
    """What a script leaves behind. It unpacks as `data, fits`."""

    data: pd.DataFrame = field(repr=False)
    fits: list[Any] = field(repr=False)
    stored: dict[str, Any] = field(repr=False)  # the fits named by `estimates store`
    graphs: list[Path]
    output: str = field(repr=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.data, self.fits))


def run(text_or_path: str | os.PathLike[str], data: Any = None, *, language: str | None = None) -> Run:
    """Run a script, printing its log, and return its data and fits.

    Parameters
    ----------
    text_or_path : str or path
        The commands, or a .do or .sps file. Data files are looked for in the current folder, then beside the script.
    data : DataFrame, optional
        The data in memory at the start. It is not changed.
    language : "stata" or "spss", optional
        By default a file's suffix decides. Text is SPSS if a line starts with GET FILE, NOMREG, WEIGHT, DATASET or
        EXECUTE, or is a command such as LIST or FORMATS that ends in a period.

    Examples
    --------
    >>> data, fits = run("generate y = 2 * x", pd.DataFrame({"x": [1, 2]}))
    <BLANKLINE>
    . generate y = 2 * x
    """
    text, path = _source(text_or_path)
    by_text = "spss" if _SPSS.search(text) else "stata"
    language = language or _SUFFIXES.get(path.suffix.lower() if path else "", by_text)
    choose("language", language, _SUFFIXES.values())
    if data is not None and not isinstance(data, pd.DataFrame):
        raise DataError(f"The data must be a pandas DataFrame, not {type(data).__name__}. See read() and to_pandas().")
    workspace = Workspace(path)
    stored: dict[str, Any] = {}
    if language == "spss":
        from multilogit.scripts.spss.script import run_syntax

        frame = run_syntax(text, data, workspace)
    else:
        from multilogit.scripts.stata.script import run_script

        frame, stored = run_script(text, data, workspace)
    return Run(frame, workspace.fits, stored, workspace.graphs, "".join(workspace.log))


def _source(given: str | os.PathLike[str]) -> tuple[str, Path | None]:
    if not isinstance(given, str | os.PathLike):
        raise ScriptError(f"Expected a script's text or path, not {type(given).__name__}.")
    named = isinstance(given, str) and "\n" not in given and given.lower().endswith(tuple(_SUFFIXES))
    if isinstance(given, str) and not named and not os.path.isfile(given):  # noqa: PTH113 (text may be over-long)
        return given.removeprefix("\ufeff"), None
    path = Workspace().find(os.fspath(given))
    try:
        best = decoding(path.read_bytes())
    except OSError as error:
        raise ScriptError(f"Cannot open {path}: {error.strerror}.") from error
    if best is None:
        raise ScriptError(f"{path} is not text. Save it as UTF-8.")
    return str(best), path
