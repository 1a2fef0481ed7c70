"""What the tests share: published cases, simulated data and numerical derivatives."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import multilogit as ml


def case(shared, name):
    """A case of the reference file, with its data."""
    found = next(c for c in json.loads((shared / "reference" / "cases.json").read_text("utf-8")) if c["id"] == name)
    return found["values"], found["data"] and ml.read(shared / "reference" / found["data"])


def printed(text, se=0.0):
    """Matches within one unit of the last printed digit, plus 1e-4 standard errors for where Stata stops."""
    digits = Decimal(str(text).replace(",", ""))
    return pytest.approx(float(digits), rel=0, abs=10.0 ** digits.as_tuple().exponent + 1e-4 * float(se))


def survey(rows=400, outcomes=3, seed=0):
    """Two numbers (z is positive), two factors, a sampling design, counts, and an outcome drawn by random utility."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.uniform(1, 5, rows)})
    data["g"], data["h"] = rng.choice(["a", "b", "c"], rows), rng.choice(["no", "yes"], rows)
    columns = np.column_stack([data["x"], data["z"] - 3, data["g"] == "b", data["g"] == "c", data["h"] == "yes"])
    data["y"] = (columns @ rng.normal(0, 0.4, (5, outcomes)) + rng.gumbel(size=(rows, outcomes))).argmax(axis=1)
    data["w"], data["n"] = rng.uniform(0.5, 3, rows), rng.integers(1, 4, rows)
    data["stratum"], data["psu"] = np.arange(rows) % 5, rng.integers(0, 8, rows)
    data["school"] = data["stratum"] * 8 + data["psu"]
    return data


def jacobian(function, at, step=1e-5):
    """Central differences; the last axis runs over the elements of `at`."""
    at = np.asarray(at, float)
    moves = step * np.eye(at.size).reshape(at.size, *at.shape)
    return np.stack(
        [(np.asarray(function(at + d)) - np.asarray(function(at - d))) / (2 * step) for d in moves], axis=-1
    )
