"""What a rule's inputs hold, and how each becomes the numbers that the rule compares.

Numbers stay as they are, true and false become 1 and 0, a date becomes its days since 1970, and a category
becomes the position of its group. An identifier keeps its lowest 53 bits, which a float holds exactly.
Whatever is missing becomes NaN.
"""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.core.checks import one_of, whole_number
from suffice.core.errors import InputError
from suffice.core.values import as_vector

SECONDS_A_DAY = 86_400
EXACT_INTEGERS = 1 << 53
EPOCH = datetime.datetime(1970, 1, 1)
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999, which SQL can write

Level = str | int | float


@dataclass(frozen=True)
class InputType:
    """What one input of a rule holds.

    Attributes
    ----------
    kind : "number", "flag", "date", "category" or "identifier"
    groups : sequence of sequences of labels
        For a category, its levels in the groups that the rule numbers from 0. Levels are matched by their
        text, so 3, 3.0 and "3" are one level.
    other : int
        For a category, the group of every level that is not listed.

    Examples
    --------
    >>> colour = InputType("category", [["red", "pink"], ["blue"]], other=1)
    >>> colour.encode(["pink", "blue", "green", None], "colour").tolist()
    [0.0, 1.0, 1.0, nan]
    """

    kind: Literal["number", "flag", "date", "category", "identifier"] = "number"
    groups: Sequence[Sequence[Level]] = ()
    other: int = 0

    def __post_init__(self) -> None:
        one_of("an input's type", self.kind, ["number", "flag", "date", "category", "identifier"])
        is_list = isinstance(self.groups, list | tuple)
        if not is_list or not all(isinstance(group, list | tuple) for group in self.groups):
            raise InputError("A category's groups must be lists of labels.")
        if bool(self.groups) != (self.kind == "category"):
            raise InputError("A category must have groups of labels, and no other input may.")
        groups = tuple(tuple(map(_checked_level, group)) for group in self.groups)
        object.__setattr__(self, "groups", groups)
        object.__setattr__(self, "other", whole_number("other", self.other, 0, max(len(groups) - 1, 0)))
        if len(self._positions) < sum(map(len, groups)):
            raise InputError("A category lists a label twice.")

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level_text(level): k for k, group in enumerate(self.groups) for level in group}

    def encode(self, column: Any, what: str) -> Floats:
        """Return a column as the numbers that the rule compares."""
        if self.kind == "date":
            return as_days(column, what)
        if self.kind == "identifier":
            return _low_bits(column, what)
        if self.kind == "category":
            codes, levels = as_levels(column, what)
            positions = [self._positions.get(level_text(level), self.other) for level in levels]
            return np.array([*positions, np.nan], np.float64)[codes]
        values = as_vector(column, what)
        if self.kind == "flag" and (wrong := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise InputError(f"{what} must hold true and false, or 1 and 0, not {values[wrong][0]:g}.")
        return values

    def check_edges(self, edges: Floats) -> None:
        """Dates are cut at whole seconds, which text and SQL can state exactly."""
        if self.kind == "identifier":
            raise InputError("An identifier cannot be cut.")
        if self.kind != "date":
            return
        inside = ((edges >= FIRST_DAY) & (edges <= LAST_DAY)).all()
        if not inside or (np.rint(edges * SECONDS_A_DAY) / SECONDS_A_DAY != edges).any():
            raise InputError("Dates must be cut at whole seconds, in the years 1 to 9999.")


NUMBER = InputType("number")
FLAG = InputType("flag")
DATE = InputType("date")
IDENTIFIER = InputType("identifier")


def as_days(column: Any, what: str) -> Floats:
    """Return days since 1970, to the microsecond. Times with a zone are taken in UTC."""
    if getattr(getattr(column, "dtype", None), "tz", None) is not None:
        column = np.asarray(column, "datetime64[us]")
    array = _one_column(column, what)
    try:
        if array.dtype.kind != "M":
            codes, distinct = _distinct(array)
            array = np.array([*map(_instant, distinct), None], "datetime64[us]")[codes]
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold dates, or text such as 2024-03-25: {error}.") from None
    microseconds = array.astype("datetime64[us]", copy=False).view(np.int64)
    return np.where(np.isnat(array), np.nan, microseconds / (SECONDS_A_DAY * 1e6))


def as_levels(column: Any, what: str) -> tuple[Labels, list[Level]]:
    """Return each row's position among the distinct labels, or −1 if it is missing or empty, and those."""
    if hasattr(column, "factorize"):  # pandas does this without making a Python object for each row
        codes, distinct = column.factorize()
        distinct = distinct.tolist()
    else:
        codes, distinct = _distinct(_one_column(column, what))
    positions: dict[str, int] = {}
    levels: list[Level] = []
    renumbered = np.full(len(distinct) + 1, -1, np.int32)
    for code, value in enumerate(distinct):
        if not _is_missing(value):
            level = _as_level(value)
            renumbered[code] = positions.setdefault(level_text(level), len(positions))
            if len(positions) > len(levels):
                levels.append(level)
    return renumbered[codes], levels


def level_text(level: Level) -> str:
    return level if isinstance(level, str) else repr(level)


def date_text(days: float) -> str:
    instant = EPOCH + datetime.timedelta(seconds=round(days * SECONDS_A_DAY))
    return instant.isoformat(" ").removesuffix(" 00:00:00")


def _low_bits(column: Any, what: str) -> Floats:
    array = _one_column(column, what)
    if array.dtype.kind == "O" and all(type(value) is int for value in array):
        array = (array % EXACT_INTEGERS).astype(np.int64)
    if array.dtype.kind not in "iu":
        array = as_vector(array, what)
        if not ((np.abs(array) < EXACT_INTEGERS) & (array == np.rint(array))).all():
            raise InputError(f"{what} must identify every row by a whole number. Store it as integers.")
        array = array.astype(np.int64)
    return np.asarray(array.astype(np.uint64) % np.uint64(EXACT_INTEGERS), np.float64)


def _one_column(column: Any, what: str) -> Any:
    if np.ma.isMaskedArray(column):
        column = np.where(np.ma.getmaskarray(column), np.array(None), column.data.astype(object))
    array = np.array(column, object) if isinstance(column, list | tuple) else np.asarray(column)
    if array.ndim != 1:
        raise InputError(f"{what} must hold one value for each row, but has the shape {array.shape}.")
    return array


def _distinct(array: Any) -> tuple[Any, list[Any]]:
    if array.dtype.kind != "O":
        distinct, codes = np.unique(array, return_inverse=True)
        return codes, distinct.tolist()
    values = array.tolist()
    positions = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(positions.__getitem__, values), np.int64, len(values)), list(positions)


def _is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA is neither equal nor unequal.
    same = value == value
    return value is None or not (same is True or same is np.True_) or (isinstance(value, str) and not value)


def _instant(value: Any) -> Any:
    if _is_missing(value):
        return None
    if isinstance(value, str):
        value = datetime.datetime.fromisoformat(value)
    if not isinstance(value, datetime.date | np.datetime64):
        raise TypeError(f"{value!r} is not one")
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        return value.astimezone(datetime.UTC).replace(tzinfo=None)
    return value


def _as_level(value: Any) -> Level:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int) else str(value)


def _checked_level(level: Any) -> Level:
    if not isinstance(level, str | int | float | np.generic) or _is_missing(level):
        raise InputError(f"A category's label must be text or a number, and not empty, but one is {level!r}.")
    return _as_level(level)
