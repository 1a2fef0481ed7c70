"""The handlers. Importing a module puts its commands in the table."""

from multilogit.scripts.stata.commands import (
    control,
    egen,
    estimates,
    files,
    graphs,
    labels,
    margins,
    models,
    predict,
    reports,
    settings,
    spost_tables,
    spost_tests,
    survey,
    tabulate,
    variables,
)

__all__ = [
    "control",
    "egen",
    "estimates",
    "files",
    "graphs",
    "labels",
    "margins",
    "models",
    "predict",
    "reports",
    "settings",
    "spost_tables",
    "spost_tests",
    "survey",
    "tabulate",
    "variables",
]
