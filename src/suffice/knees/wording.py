"""How verdicts, places and intervals are written."""

from typing import Any

import numpy as np

from suffice.core.roles import Roles
from suffice.knees.reasons import Reason

ABSTENTIONS: dict[Reason | None, str] = {
    Reason.TOO_FEW_POINTS: "too few points",
    Reason.BAD_INPUT: "the input is bad",
    Reason.CONSTANT: "the curve is constant",
    Reason.WITHIN_NOISE: "no bend stands out from the noise",
    Reason.WEAK_SLOPE_CHANGE: "the slope changes too little",
    Reason.LEVEL_SHIFT: "a level shift",
    Reason.PEAK: "the curve turns back",
    Reason.SEVERAL_BENDS: "the curve has several bends",
    Reason.UNDECIDED: "the evidence is divided",
    Reason.SHAPE_MISMATCH: "not the shape that was asked for",
    Reason.NONE_ASKED_FOR: "a straight line was asked for",
}


def role_facts(roles: Roles, x_name: str) -> list[tuple[str, object]]:
    """Name x and y, if they came from a table."""
    if not roles.used or roles.of("x"):
        return roles.facts()
    source = "the rows' positions, from 0" if x_name == "position" else "the frame's index"
    return [("X", source), *roles.facts()]


def format_probability(probability: float) -> str:
    return "over 0.999" if probability > 0.999 else f"{probability:.3f}"


def format_x(value: Any, digits: int = 6) -> str:
    """Write an x value. Whole numbers take no separators, since they are often years."""
    if isinstance(value, float):
        whole = len(str(int(abs(value))))
        return f"{value:.{max(digits, whole) if whole < 16 else digits}g}"
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] in ("ms", "us", "ns"):
        return f"{value / np.timedelta64(1, 's'):.15g} seconds"
    return str(value).removesuffix(" 00:00:00")


def format_interval(value: Any, interval: tuple[Any, Any]) -> tuple[str, str]:
    """Write a value and its interval with enough digits to tell the interval's ends apart."""
    low, high = interval
    digits = 4
    if isinstance(low, float) and high > low:
        digits = min(max(int(np.log10(max(abs(low), abs(high)) / (high - low))) + 3, 3), 15)
    return format_x(value, digits), f"{format_x(low, digits)} to {format_x(high, digits)}"
