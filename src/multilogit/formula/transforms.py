"""Transforms that learn from the estimation sample: centring, polynomials, splines and factors of expressions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from multilogit import limits
from multilogit.arrays import Array
from multilogit.data import quantiles
from multilogit.data.quantiles import Weighted
from multilogit.errors import DataError, FormulaError, LimitError
from multilogit.formula.syntax import Call, Name, Node

CURVES = ("poly", "bs", "cr")
_MOST_COLUMNS = 100
_MOST_DISTINCT = 20_000_000


def learns(node: Node) -> bool:
    return isinstance(node, Call) and node.function in _LEARNERS and not is_plain_factor(node)


def is_plain_factor(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "C" and isinstance(node.arguments[0], Name)


def learn(call: Call, data: Weighted, name: str) -> tuple[float, ...]:
    """`data` holds the argument's values, weighted by how many cases each stands for."""
    return tuple(map(float, _LEARNERS[call.function](call, data, name)))


def width(call: Call, state: tuple[float, ...]) -> int:
    return len(curve(call, state, np.zeros(1)))


def curve(call: Call, state: tuple[float, ...], x: Array, order: int = 0) -> Array:
    """The columns of a polynomial or spline along a new first axis, or their derivatives if `order` is 1."""
    if call.function == "poly":
        return _polynomial(state, x)[order][1:]
    from scipy.interpolate import BSpline, CubicSpline

    knots = np.array(state)
    if call.function == "bs":
        degree = _count(call, "degree", 3)
        padded = np.pad(knots, degree, mode="edge")
        columns = BSpline(padded, np.eye(len(padded) - degree - 1), degree)(x, order)[..., 1:]
    else:  # natural: straight beyond the outer knots
        spline, inside = CubicSpline(knots, np.eye(len(knots)), bc_type="natural"), np.clip(x, knots[0], knots[-1])
        columns = spline(inside, 1) if order else spline(inside) + spline(inside, 1) * (x - inside)[..., None]
    return np.moveaxis(columns, -1, 0)


def _polynomial(state: tuple[float, ...] | list[float], x: Array) -> tuple[Array, Array]:
    """Polynomials and their derivatives by the three-term recurrence. The state is the constant, then triples."""
    zero = np.zeros(np.shape(x))
    values, slopes = [zero, zero + state[0]], [zero, zero]
    for centre, previous, norm in zip(state[1::3], state[2::3], state[3::3]):
        slopes.append((values[-1] + (x - centre) * slopes[-1] - previous * slopes[-2]) / norm)
        values.append(((x - centre) * values[-1] - previous * values[-2]) / norm)
    return np.array(values[1:]), np.array(slopes[1:])


def _count(call: Call, option: str, default: int | None) -> int:
    value = call.option(option, default)
    if not isinstance(value, int | float) or not 1 <= value <= _MOST_COLUMNS or value != int(value):
        raise FormulaError(
            f"{call.function}() needs {option}= as a whole number from 1 to {_MOST_COLUMNS}, not {value!r}."
        )
    return int(value)


def _standardise(call: Call, data: Weighted, name: str) -> tuple[float, float]:
    found = quantiles.moments(data)
    return found.mean, (found.sd(counts=True) if call.function == "scale" and found.squares else 1.0)


def _orthogonalise(call: Call, data: Weighted, name: str) -> list[float]:
    degree = _count(call, "degree", 1)
    if call.option("raw"):
        return [1.0, *[0.0, 0.0, 1.0] * degree]
    found = quantiles.moments(data)
    state, centre, previous = [found.weight**-0.5], found.mean, 0.0
    for _ in range(degree):

        def sums(block: tuple[Array, Array], trial: tuple[float, ...] = (*state, centre, previous, 1.0)) -> Any:
            squares = block[1] * _polynomial(trial, block[0])[0][-1] ** 2
            return squares.sum(), squares @ (block[0] - found.mean)

        total, moment = data.sweep(sums)
        if not total > 1e-16 * found.squares / found.weight:
            raise DataError(f"{name} needs more than {degree} distinct values. Lower the degree.")
        state += [centre, previous, total**0.5]
        centre, previous = found.mean + moment / total, total**0.5
    return state


def _knots(call: Call, data: Weighted, name: str) -> Array:
    """The boundary and inner knots: at quantiles of the cases for `bs`, and of the distinct values for `cr`."""
    found = quantiles.moments(data)
    try:
        low, high = float(call.option("lower_bound", found.low)), float(call.option("upper_bound", found.high))
        inner = np.array(call.option("knots", ()), float).ravel()
    except (TypeError, ValueError):
        raise FormulaError(f"The knots and bounds of {name} must be numbers.") from None
    if len(inner) > _MOST_COLUMNS:
        raise LimitError(f"{name} has over {_MOST_COLUMNS} knots, the limit.")
    if len(inner) and call.option("df"):
        raise FormulaError(f"Give {name} either df= or knots=, not both.")
    if not len(inner):
        least = _count(call, "degree", 3) if call.function == "bs" else 2
        if (count := _count(call, "df", least if call.function == "bs" else None) - least) < 0:
            raise FormulaError(f"{name} needs df= of at least {least}.")
        shares = np.linspace(0, 1, count + 2)[1:-1]
        if call.function == "cr":
            values = _distinct(
                data, _MOST_DISTINCT, f"{name} has too many distinct values to place knots: give knots=."
            )
            inner = np.quantile(np.union1d(values[(values >= low) & (values <= high)], [low, high]), shares)
        elif count:
            inner = quantiles.interpolated(data, shares)
    knots = np.concatenate([[low], np.sort(inner), [high]])
    gaps = np.diff(knots)
    if not np.isfinite(knots).all() or min(gaps[0], gaps[-1], gaps.min() if call.function == "cr" else 1) <= 0:
        raise DataError(
            f"The knots of {name} ({', '.join(f'{knot:g}' for knot in knots)}) must be distinct and inside the "
            "range of the data. Lower df=, or give knots=."
        )
    return knots


def _levels(call: Call, data: Weighted, name: str) -> Array:
    return _distinct(data, limits.LEVELS, f"C({name}) has over {limits.LEVELS:,} levels, the limit. Group its values.")


def _distinct(data: Weighted, most: int, complaint: str) -> Array:
    def within(values: Array) -> Array:
        if len(values) > most:
            raise LimitError(complaint)
        return values

    return data.sweep(lambda block: within(np.unique(block[0])), lambda a, b: within(np.union1d(a, b)))


_LEARNERS: dict[str, Callable[[Call, Weighted, str], Any]] = {
    "center": _standardise,
    "scale": _standardise,
    "poly": _orthogonalise,
    "bs": _knots,
    "cr": _knots,
    "C": _levels,
}
