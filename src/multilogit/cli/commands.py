"""The commands."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

import multilogit as ml
from multilogit.cli import demo as challenger
from multilogit.cli import inputs, outputs, values
from multilogit.cli.options import (
    File,
    Formula,
    Model,
    Output,
    Plot,
    Reading,
    Report,
    Scope,
    Testing,
    Text,
    Texts,
    Variance,
    grouped,
    output,
    own,
)
from multilogit.cli.terminal import note
from multilogit.errors import OptionError, choose

app = typer.Typer(
    add_completion=False,
    rich_markup_mode="rich",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context, version: Annotated[bool, own(None, "Show the version.", "--version")] = False
) -> None:
    """Multinomial, binary, ordered and conditional logit, and all that follows a fit. Try: multilogit demo"""
    if version or context.invoked_subcommand is None:
        print(f"multilogit {ml.__version__}" if version else context.get_help())
        raise typer.Exit


@app.command()
def demo(report: Report = None) -> None:
    """Analyse the Challenger disaster, and write a report."""
    report = report or challenger.free_name()
    outputs.check_targets({"report": report}, [])
    inputs.load_library()
    flights = ml.example("challenger")
    fit = ml.mlogit("distress ~ date + temp", flights, base="none")
    _write(report, partial(fit.report, title="O-ring distress before Challenger"))
    outputs.show(challenger.story(fit, flights), "text")


class _Job(NamedTuple):
    fit: "ml.Fit"
    names: Sequence[str]  # the file's columns
    scope: dict[str, Any]  # the keywords that margins and changes share


@contextmanager
def _job(
    file: str,
    formula: str,
    model: Model,
    variance: Variance,
    reading: Reading,
    out: Output,
    plot: Path | None,
    scope: Scope | None = None,
) -> Iterator[_Job]:
    """Check what can be checked, fit and save; after the block, write the report."""
    choose("format", out.format, outputs.FORMATS)
    inputs.load_library()
    source = inputs.scanned(file, reading)
    targets = {"table": out.table, "report": out.report, "save": out.save, "plot": plot}
    outputs.check_targets(targets, inputs.paths_of(source))
    at = values.settings(scope.at if scope else None, source.names)
    picked = values.assignment(model.alternative or "", source.names)[1]
    if picked is not None and scope is None:
        raise OptionError(
            "--alternative takes only a column here. Picking one of its values is for margins or changes."
        )
    with inputs.placed(source, reading.scheduler) as data:
        fit = inputs.fitted(formula, data, source.names, model, variance)
        _write(out.save, fit.save)
        keywords = vars(scope) | {"at": values.grid(at, fit.variables), "alternative": picked} if scope else {}
        yield _Job(fit, source.names, keywords)
        _write(out.report, fit.report)


def _write(path: Path | None, writer: Callable[[Path], object]) -> None:
    if path is not None:
        writer(path)
        note(f"Wrote {path}")


def _publish(result: Any, table: Path | None, plot: Path | None, **options: Any) -> None:
    _write(table, lambda path: ml.table(result, **options).save(path))
    if plot is not None:
        from multilogit.display.plots import save_figure

        _write(plot, partial(save_figure, result.plot(**options)))


@app.command()
@grouped
def fit(
    file: File,
    formula: Formula,
    model: Model,
    variance: Variance,
    testing: Testing,
    reading: Reading,
    out: Output,
    exponentiate: Annotated[bool, own(None, "Show relative-risk or odds ratios.", "--rrr", "--exponentiate")] = False,
    iterations: Annotated[bool, own(None, "Show the iteration log.", "--iterations")] = False,
    plot: Plot = None,
) -> None:
    """Fit a model, and test it."""
    choose("test method", testing.test_method, ("wald", "lr"))
    with _job(file, formula, model, variance, reading, out, plot) as (fit, _, _):
        table = fit.summary(exponentiate, iterations=iterations) if out.format == "text" else fit.tidy(exponentiate)
        outputs.show(chain([("coefficients", table)], _tests(fit, testing, variance.seed or 0)), out.format)
        _publish(fit, out.table, plot, exponentiate=exponentiate)


def _tests(fit: "ml.Fit", asked: Testing, seed: int) -> Iterator[tuple[str, Any]]:
    calls: dict[str, Callable[[], Any]] = {
        "test": partial(fit.test, asked.test or [], method=asked.test_method),
        "lincom": partial(fit.lincom, asked.lincom or []),
        "test_terms": partial(fit.test_terms, asked.test_method),
        "test_combine": partial(fit.test_combine, asked.test_method),
        "test_iia": partial(fit.test_iia, asked.iia_method, seed=seed),
        "test_parallel": fit.test_parallel,
        "stats": fit.stats,
        "odds": fit.odds,
        "goodness_of_fit": fit.goodness_of_fit,
        "classification": fit.classification,
        "wtp": partial(fit.wtp, asked.wtp or ""),
    }
    wanted = vars(asked) | {"test_iia": asked.test_iia or asked.iia_method}
    return ((name, call()) for name, call in calls.items() if wanted[name])


@app.command()
@grouped
def margins(
    file: File,
    formula: Formula,
    scope: Scope,
    model: Model,
    variance: Variance,
    reading: Reading,
    out: Output,
    dydx: Annotated[Texts, own("VARIABLES", 'Marginal effects of these variables, or "*" for all.')] = None,
    effect: Annotated[str, own("NAME", "dydx (the default), or the elasticities eyex, eydx and dyex.")] = "dydx",
    over: Annotated[Texts, own("COLUMNS", "Average within the groups of these columns.")] = None,
    interval: Annotated[str, own("KIND", "Limits of probabilities: logit (the default) or symmetric.")] = "logit",
    plot: Plot = None,
) -> None:
    """Fit a model, and show average probabilities or marginal effects."""
    with _job(file, formula, model, variance, reading, out, plot, scope) as (fit, names, keywords):
        variables = values.split(dydx, names)
        result = fit.margins(
            dydx="*" if "*" in variables else variables or None,
            over=values.split(over, names) or None,
            effect=effect,
            interval=interval,
            **keywords,
        )
        outputs.show([("margins", result)], out.format)
        _publish(result, out.table, plot)


@app.command()
@grouped
def changes(
    file: File,
    formula: Formula,
    scope: Scope,
    model: Model,
    variance: Variance,
    reading: Reading,
    out: Output,
    variables: Annotated[Texts, own("NAMES", "What to change; all by default.", "--variables", "--variable")] = None,
    amount: Annotated[Texts, own("NAMES", "Any of binary, one, sd, range and marginal, or all.")] = None,
    delta: Annotated[float | None, own("NUMBER", "A step in place of the standard deviation.")] = None,
    centered: Annotated[bool, own(None, "Move half the step down and half up.", "--centered")] = False,
    trim: Annotated[float | None, own("PERCENT", "What the range leaves out at each end.")] = None,
    plot: Plot = None,
) -> None:
    """Fit a model, and show how the probabilities change with each variable."""
    with _job(file, formula, model, variance, reading, out, plot, scope) as (fit, names, keywords):
        keywords |= {"amount": values.split(amount)} if amount else {}
        result = fit.changes(
            values.split(variables, names) or None, delta=delta, centered=centered, trim=trim, **keywords
        )
        outputs.show([("changes", result)], out.format)
        _publish(result, out.table, plot)


@app.command()
@grouped
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model that --save wrote.")],
    file: File,
    reading: Reading,
    kind: Annotated[str, own("NAME", "probability (the default), linear, outcome or logsum.")] = "probability",
    interval: Annotated[bool, own(None, "A line for each row and outcome, with limits.", "--interval")] = False,
    keep: Annotated[Texts, own("COLUMNS", 'Copy these columns of FILE, or "*" for all.')] = None,
    form: Annotated[Text, output("NAME", "csv (the default), json or text.", "--format")] = None,
    to: Annotated[Path | None, output("FILE", "Write a .csv or .parquet file instead.", "--output", "-o")] = None,
) -> None:
    """Score a file of any length with a saved model."""
    choose("format", form or "csv", outputs.FORMATS)
    if to is not None and form is not None and to.suffix.lower() != f".{form}":
        raise OptionError(f"--output takes its format from the name, .csv or .parquet. Leave out --format {form}.")
    inputs.load_library()
    fit = ml.load(model)
    source = inputs.scanned(file, reading, stream=fit.model != "clogit")  # a case's rows may lie anywhere
    outputs.check_targets({"output": to}, [model.expanduser(), *inputs.paths_of(source)])
    kept = values.matching(keep, source.names)
    with inputs.placed(source, reading.scheduler) as data:
        if to is None:
            outputs.stream(fit.predictions(data, kind, interval=interval, keep=kept), form or "csv")
        _write(to, lambda path: fit.predict(data, kind, interval=interval, keep=kept, to=path))


@app.command()
def run(
    script: Annotated[Path, typer.Argument(metavar="SCRIPT", help="A Stata .do or SPSS .sps file.")],
    language: Annotated[Text, own("NAME", "stata or spss, if the name does not say.")] = None,
) -> None:
    """Run a Stata or SPSS script as it is."""
    inputs.load_library()
    with outputs.printing():
        ml.run(script, language=language)
