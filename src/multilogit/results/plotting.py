"""Choose a plot for a set of estimates."""

from numbers import Real
from typing import TYPE_CHECKING, Any

from multilogit.display import plots
from multilogit.errors import OptionError, choose, unknown
from multilogit.results.layouts import shown

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from multilogit.results.estimates import Estimates


def plot(estimates: "Estimates", kind: str | None, x: str | None, ax: Any) -> "Figure":
    labels = estimates.labels
    varying = [name for name, values in labels.items() if name != "outcome" and len(set(values)) > 1]
    if x is not None and x not in labels:
        raise OptionError(unknown("column", x, labels, "to plot along"))
    numeric = sorted(
        (name for name in varying if _is_numeric(estimates, name)), key=lambda name: -len(set(labels[name]))
    )
    x = x or next(iter(numeric), None)
    kind = kind or ("curves" if x in numeric else "intervals")
    choose("kind of plot", kind, ("curves", "stacked", "intervals"))
    frame = estimates.tidy()[["estimate", "conf_low", "conf_high"]]
    outcomes = (
        _caption(estimates, ["outcome"]) if any(value is not None for value in labels.get("outcome", ())) else None
    )
    several = len(set(labels.get("outcome", ()))) > 1
    quantity = estimates.quantity if several or outcomes is None else f"{estimates.quantity} ({outcomes[0]})"
    if kind == "intervals":
        rows = [name for name in labels if name != "outcome" and (name in varying or name == "term")]
        frame["row"] = _caption(estimates, rows) if rows else outcomes or estimates.quantity
        frame["series"] = outcomes
        reference = {"linear": 0, "log": 1}.get(estimates.scale)
        series = "series" if several and rows else None
        return plots.intervals(
            frame, row="row", series=series, xlabel=quantity, reference=reference, log=reference == 1, ax=ax
        )
    x = x or next(iter(varying), None)
    if kind == "curves" and x not in numeric:
        raise OptionError("Curves need a numeric variable that varies. Give several of its values in at=.")
    frame["x"] = labels[x] if x in numeric else [shown(value) for value in labels[x]] if x else "all"
    frame["outcome"], frame["group"] = outcomes, _caption(estimates, [name for name in varying if name != x])
    if x in numeric and x in estimates.variables and estimates.variables[x].kind == "date":
        frame["x"] = 1960 + frame["x"] / 365.25
    group = "group" if set(varying) - {x} else None
    titles = {"xlabel": _title(estimates, x) if x else "", "ylabel": quantity, "ax": ax}
    if kind == "curves":
        series, panel = ("outcome", group) if several else (group, None)
        return plots.curves(frame, x="x", series=series, panel=panel, zero=estimates.scale == "linear", **titles)
    if estimates.scale not in ("probability", "logit") or not several:
        raise OptionError(
            "Only the probabilities of several outcomes can be stacked. Use kind='curves' or 'intervals'."
        )
    return plots.stacked(frame, x="x", series="outcome", panel=group, **(titles | {"ylabel": "Cumulative probability"}))


def _is_numeric(estimates: "Estimates", name: str) -> bool:
    variable = estimates.variables.get(name)
    values = set(estimates.labels[name])
    factor = variable is not None and variable.levels is not None
    return (
        all(isinstance(v, Real) and not isinstance(v, bool) for v in values)
        and len(values) > (7 if factor else 1)
        and values != {0, 1}
    )


def _title(estimates: "Estimates", name: str) -> str:
    return estimates.variables[name].title if name in estimates.variables else name


def _caption(estimates: "Estimates", names: list[str]) -> list[str]:
    """Each row's labels as one text. Text speaks for itself; a bare number needs its variable's name."""

    def piece(name: str, value: Any) -> str:
        variable = estimates.variables.get(name)
        if name == "term":
            return term_caption(estimates, value)
        if variable is not None and variable.kind == "number":
            value = {code: label for label, code in variable.codes.items()}.get(value, value)
        plain = isinstance(value, str) and (name == "outcome" or value.casefold() not in ("yes", "no", "mean"))
        return shown(value) if plain or value is None else f"{variable.name if variable else name} = {shown(value)}"

    columns = [[piece(name, value) for value in estimates.labels[name]] for name in names]
    return [", ".join(filter(None, pieces)) for pieces in zip(*columns)] or [""] * len(estimates.value)


def term_caption(estimates: "Estimates", term: str) -> str:
    """`educ[college]` as "Education: college", where the variable has a label."""
    name, bracket, level = term.partition("[")
    if name not in estimates.variables or "]:" in term:
        return term
    return _title(estimates, name) + (f": {level.removesuffix(']')}" if bracket else "")
