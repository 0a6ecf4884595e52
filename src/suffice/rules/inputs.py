"""What a rule's inputs hold, and how each becomes the numbers that the rule compares.

Numbers stay as they are, true and false become 1 and 0, a date becomes its days since 1970, and a category
becomes the position of its group. An identifier keeps its lowest 53 bits, which a float holds exactly.
Whatever is missing becomes NaN. Spaces around a label are ignored, and labels such as NA are missing.
"""

import datetime
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.core.checks import one_of, whole_number
from suffice.core.errors import InputError
from suffice.core.frames import parsed_numerals
from suffice.core.values import MISSING_LABELS, as_column, as_vector, class_name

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

    @cached_property
    def has_numbers_for_labels(self) -> bool:
        return {isinstance(level, str) for group in self.groups for level in group} == {False}

    def encode(self, column: Any, what: str) -> Floats:
        """Return a column as the numbers that the rule compares."""
        if self.kind == "date":
            return as_days(column, what)
        if self.kind == "identifier":
            return _low_bits(column, what)
        if self.kind == "category":
            codes, levels = as_levels(column, what, self.has_numbers_for_labels)
            self._refuse_lost_spellings(levels, what)
            positions = [self._positions.get(level_text(level), self.other) for level in levels]
            return np.array([*positions, np.nan], np.float64)[codes]
        values = as_vector(parsed_numerals(column, what), what)
        if self.kind == "flag" and (wrong := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise InputError(f"{what} must hold true and false, or 1 and 0, not {values[wrong][0]:g}.")
        return values

    def _refuse_lost_spellings(self, levels: Sequence[Level], what: str) -> None:
        """A code such as 01234 that was read as a number would pass for an unseen label."""
        if self.has_numbers_for_labels or any(isinstance(level, str) for level in levels):
            return
        present = set(levels)
        for label in self._positions:
            if (number := number_or_text(label)) in present and class_name(number) != label:
                raise InputError(
                    f"{what} holds the number {number}, where the rule has the label {label!r}. "
                    "Read the column as text."
                )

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
        column = np.asarray(column, "datetime64[us]")  # which spares pandas an object for each row
    dates = as_column(column, what)
    if dates.dtype.kind != "M":
        codes, levels = as_levels(dates, what)
        try:
            instants = [datetime.datetime.fromisoformat(level) for level in levels]  # type: ignore[arg-type]
        except (TypeError, ValueError):
            raise InputError(f"{what} must hold dates, or text such as 2024-03-25.") from None
        dates = np.append(as_column(instants, what).astype("datetime64[us]"), np.datetime64("NaT", "us"))[
            codes
        ]
    microseconds = dates.astype("datetime64[us]", copy=False).view(np.int64)
    return np.where(np.isnat(dates), np.nan, microseconds / (SECONDS_A_DAY * 1e6))


def as_levels(column: Any, what: str, numerals: bool = False) -> tuple[Labels, list[Level]]:
    """Return each row's position among the distinct labels, or −1 if it is missing, and those labels.

    With `numerals`, text that spells a number is that number. Unlike an outcome's classes, labels that differ
    in case are different levels, since an export must tell them as the database does.
    """
    codes, distinct = _distinct(column, what)
    positions: dict[str, int] = {}
    levels: list[Level] = []
    renumbered = np.full(len(distinct) + 1, -1, np.int32)
    for code, value in enumerate(distinct):
        if (level := _as_level(value, numerals)) is not None:
            renumbered[code] = positions.setdefault(level_text(level), len(positions))
            if len(positions) > len(levels):
                levels.append(level)
    return renumbered[codes], levels


def level_text(level: Level) -> str:
    return level if isinstance(level, str) else repr(level)


def date_text(days: float) -> str:
    instant = EPOCH + datetime.timedelta(seconds=round(days * SECONDS_A_DAY))
    return instant.isoformat(" ").removesuffix(" 00:00:00")


def whole_seconds(days: Floats) -> Floats:
    """Drop the fractions of seconds, at which dates cannot be cut."""
    return np.asarray(np.rint(days * (SECONDS_A_DAY * 1e6)) // 1e6 / SECONDS_A_DAY)


def date_between(low: float, high: float) -> float:
    """Return the start of a year, or else of a month, a day and so on, after `low` and not after `high`."""
    first, last = (np.datetime64(round(days * SECONDS_A_DAY), "s") for days in (low, high))
    starts = (last.astype(f"datetime64[{unit}]") for unit in "YMDhms")
    start = next(start for start in starts if start > first)
    return int(start.astype("datetime64[s]").astype(np.int64)) / SECONDS_A_DAY


def _low_bits(column: Any, what: str) -> Floats:
    array = as_column(column, what)
    if array.dtype.kind not in "iu":
        array = as_vector(array, what)
        if not ((np.abs(array) < EXACT_INTEGERS) & (array == np.rint(array))).all():
            raise InputError(f"{what} must identify every row by a whole number. Store it as integers.")
        array = array.astype(np.int64)
    return np.asarray(array.astype(np.uint64) % np.uint64(EXACT_INTEGERS), np.float64)


def _distinct(column: Any, what: str) -> tuple[Any, list[Any]]:
    if hasattr(column, "factorize"):  # pandas does this without making an object for each row
        try:
            codes, distinct = column.array.factorize()
            return codes, np.asarray(distinct).tolist()
        except TypeError:
            pass  # its cells are lists or the like, which the converter names
    array = as_column(column, what)
    if array.dtype.kind != "U":
        distinct, codes = np.unique(array, return_inverse=True)
        return codes, distinct.tolist()
    texts = array.tolist()
    positions = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return np.fromiter(map(positions.__getitem__, texts), np.int64, len(texts)), list(positions)


def _as_level(value: Any, numerals: bool = False) -> Level | None:
    value = value.item() if isinstance(value, np.generic) else value
    if numerals and isinstance(value, str):
        value = number_or_text(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value
    if value is None or isinstance(value, int):
        return value
    text = value.strip(" ") if isinstance(value, str) else class_name(value)
    return None if text in MISSING_LABELS else text


def number_or_text(text: str) -> Level:
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return text


def _checked_level(label: Any) -> Level:
    level = _as_level(label) if isinstance(label, str | int | float | np.generic) else None
    if level is None:
        raise InputError(f"A label must be text or a number that does not mean missing, not {label!r}.")
    return level
