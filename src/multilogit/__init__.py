"""Multinomial, binary, ordered and conditional logit, and all that follows a fit.

Names load on first use, so that importing the package (and `multilogit --help`) costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from multilogit.errors import (
    ConvergenceError,
    DataError,
    FormulaError,
    LimitError,
    MultilogitError,
    MultilogitWarning,
    NotApplicableError,
    OptionError,
    ScriptError,
    SeparationError,
)

if TYPE_CHECKING:
    from multilogit.data.examples import example
    from multilogit.data.labels import label
    from multilogit.data.readers import read
    from multilogit.scripts.runner import run

__version__ = "0.1.0"

_HOMES = {
    "example": "data.examples",
    "label": "data.labels",
    "read": "data.readers",
    "run": "scripts.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'multilogit' has no attribute {name!r}")
    return getattr(import_module(f"multilogit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
