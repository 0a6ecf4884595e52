"""Checks on single arguments."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

from suffice.core.errors import InputError, listing


def whole_number(name: str, value: Any, least: int, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    number = int(value)
    if number < least:
        raise InputError(f"{name} must be at least {least}, not {number}.")
    if most is not None and number > most:
        raise InputError(f"{name} is {number:,}, and the limit is {most:,}.")
    return number


def bin_count(value: Any, most: int) -> int | None:
    """Return a number of bins, or None for "auto"."""
    if isinstance(value, str):
        if value == "auto":
            return None
        raise InputError(f"n_bins must be a whole number or 'auto', not {value!r}.")
    return whole_number("n_bins", value, 1, most)


def non_negative(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{name} must be a finite number that is not negative, not {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")


def share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must be a share between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)
