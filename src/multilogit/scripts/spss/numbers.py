"""Numbers as SPSS prints them."""

import math
import re

from multilogit.display import numbers

FORMAT = re.compile(r"(F|COMMA|DOLLAR|PCT|E)([0-9]{1,2})(?:\.([0-9]{1,2}))?", re.IGNORECASE)


def fixed(value: float, decimals: int = 3) -> str:
    """Halves round away from zero, and there is no zero before the point."""
    if not (value := float(value)).is_integer():
        value = math.nextafter(value, value * 2)
    return numbers.fixed(value, decimals).replace("0.", ".", abs(value) < 1)


def estimate(value: float) -> str:
    """Three decimals, in scientific notation where those would say nothing or too much."""
    if 1e-14 < abs(value) < 1e-4 or 1e10 <= abs(value) < math.inf:
        mantissa, exponent = f"{value:.3E}".split("E")
        return f"{mantissa}E{int(exponent):+}"
    return fixed(value)


def count(value: float) -> str:
    """A number of cases, which weights can make fractional."""
    return fixed(value, 2).removesuffix(".00") if round(value, 2) else "0"


def percent(share: float) -> str:
    return f"{fixed(100 * share, 1)}%"


def formatted(value: float, kind: str, decimals: int) -> str:
    """A value in one of the kinds of `FORMAT`."""
    if kind == "F" or not math.isfinite(value):
        return fixed(value, decimals)
    if kind == "E":
        return f"{value:.{decimals}E}"
    text = fixed(abs(value), decimals)
    whole, point, fraction = text.partition(".")
    grouped = f"{int(whole):,}{point}{fraction}" if whole else text
    return "-" * (value < 0) + {"COMMA": grouped, "DOLLAR": f"${grouped}", "PCT": f"{text}%"}[kind]
