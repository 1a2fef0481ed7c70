"""The handlers. Importing a module puts its commands in the table."""

from multilogit.scripts.stata.commands import (
    control,
    egen,
    files,
    graphs,
    labels,
    reports,
    settings,
    tabulate,
    variables,
)

__all__ = ["control", "egen", "files", "graphs", "labels", "reports", "settings", "tabulate", "variables"]
