"""Checks on what providers are given, and on what users' functions return."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, listing
from suffice.core.values import as_vector


def function_of(value: Any, what: str) -> Callable[..., Any]:
    if not callable(value):
        raise InputError(f"{what} must be a function of the observations, not a {type(value).__name__}.")
    return value  # type: ignore[no-any-return]


def by_name(value: Any, what: str) -> dict[str, Any]:
    named = {str(name): item for name, item in value.items()} if hasattr(value, "items") else {}
    if not named or len(named) < len(value):
        raise InputError(f"{what} must be a dictionary with one entry or more, under distinct names.")
    return named


def require_known(given: Mapping[str, Any], known: Mapping[str, Any], what: str) -> None:
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"{what} names {listing(unknown)}, which is not among {listing(known)}.")


def finite(value: Any, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{what} must be one finite number, not {value!r}.")
    return float(value)


def interval(value: Any, what: str) -> tuple[float, float]:
    """Read (low, high), where None is an open end."""
    try:
        low, high = value
        low, high = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise InputError(f"{what} must be (low, high) with low below high, not {value!r}.")
    return low, high


def row_count(observations: Any) -> int:
    columns = observations.values() if isinstance(observations, Mapping) else [observations]
    try:
        (count,) = {len(column) for column in columns}
    except (TypeError, ValueError):
        raise InputError(
            "observations must be an array or a table in memory, with columns of one length. "
            "Put a single observation in a list."
        ) from None
    return count


def densities(values: Any, what: str, observations: Any) -> Floats:
    vector = as_vector(values, f"The result of {what}", row_count(observations))
    if (vector < 0).any():
        row = int((vector < 0).argmax())
        raise InputError(
            f"The result of {what} is {vector[row]:g} at row {row}, and cannot be negative. "
            "Is it a logarithm?"
        )
    return vector
