"""The Challenger analysis: could the O-rings' failure have been foreseen?"""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import multilogit as ml


def free_name() -> Path:
    """A name for the report that no file in the current folder has."""
    names = (Path("challenger.html" if number == 1 else f"challenger-{number}.html") for number in count(1))
    return next(name for name in names if not name.exists() and not name.is_symlink())


def story(fit: "ml.Fit", flights: Any) -> Iterator[tuple[str, Any]]:
    yield (
        "question",
        "Did cold weather damage the space shuttle's O-rings? Distress by launch date and temperature (F):",
    )
    yield "coefficients", fit
    yield "margins", fit.margins(at={"temp": [55, 65, 75]})
    last = flights[flights["flight"] == 25]
    chances = fit.predict(last).iloc[0]
    lines = [f"  Pr(distress = {outcome}) = {chance:.7f}" for outcome, chance in chances.items()]
    heading = f"Forecast for flight 25, Challenger, launched at {last['temp'].iloc[0]:g} F, colder than any before it:"
    yield "forecast", "\n".join([heading, *lines])
