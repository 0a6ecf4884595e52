"""Turn the caller's columns into sorted points on the unit square, and positions back into their units."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suffice.core.errors import InputError
from suffice.knees.config import Floats, Indices, RobustKneeConfig

MOST_POINTS = 20_000_000
_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Column:
    """One input as given and as floats, with NaN for what is missing. Times are days since the earliest."""

    name: str
    given: NDArray[Any]
    numbers: Floats
    is_time: bool = False


@dataclass(frozen=True)
class Axis:
    """The map from the unit interval to the caller's numbers."""

    origin: float
    span: float
    log: bool

    def value(self, unit: Any) -> Any:
        value = self.origin + self.span * unit
        return 10.0**value if self.log else value


@dataclass(frozen=True)
class Curve:
    """The usable points, sorted by x and scaled to the unit square. `rows` are their places in the input."""

    x: Floats
    y: Floats
    rows: Indices
    x_axis: Axis
    y_axis: Axis
    x_column: Column
    y_column: Column

    @cached_property
    def distinct(self) -> Floats:
        return self.x[run_starts(self.x)]

    @cached_property
    def is_discrete(self) -> bool:
        """Whether an answer must be a value that was tried: dates, whole numbers, or those in other units."""
        numbers = self.x_column.numbers[self.rows]
        if self.x_column.is_time or (numbers == np.rint(numbers)).all():
            return True
        gaps = np.diff(self.distinct)
        if gaps.min() * 2 * gaps.size < 1:
            return False
        steps = gaps / gaps.min()
        return bool(np.abs(steps - np.rint(steps)).max() < 1e-3)

    def nearest(self, position: float) -> int:
        """Return the place in `x` of the nearest sample; among repeats, of the earliest row."""
        after = min(max(int(self.x.searchsorted(position)), 1), self.x.size - 1)
        value = self.x[after - (position - self.x[after - 1] < self.x[after] - position)]
        start, stop = self.x.searchsorted(value, "left"), self.x.searchsorted(value, "right")
        return int(start + self.rows[start:stop].argmin())

    def sample(self, position: float) -> Any:
        """Return the nearest sample's x as the caller gave it."""
        value = self.x_column.given[self.rows[self.nearest(position)]]
        return value.item() if isinstance(value, np.generic) and not self.x_column.is_time else value

    def place(self, position: float) -> Any:
        return self.sample(position) if self.is_discrete else float(self.x_axis.value(position))


def read_columns(x: Any, y: Any, names: tuple[str, str] = ("x", "y")) -> tuple[Column, Column]:
    """Read x and y, or y alone against its positions 0, 1, 2 and so on."""
    if y is None:
        values = _column(x, names[1])
        positions = np.arange(values.numbers.size)
        first = Column("position", positions, positions.astype(float))
    else:
        first, values = _column(x, names[0]), _column(y, names[1])
    if first.numbers.size != values.numbers.size:
        raise InputError(
            f"{names[0]} has {first.numbers.size:,} values and {names[1]} has {values.numbers.size:,}. "
            "They must have the same length."
        )
    if values.is_time:
        raise InputError(f"{names[1]} holds dates or durations. Convert it to numbers, such as seconds.")
    return first, values


def check_length(name: str, length: int) -> None:
    if length > MOST_POINTS:
        raise InputError(
            f"{name} has more than the limit of {MOST_POINTS:,} points. Thin or average them first."
        )


def finite_pair(x: Any, y: Any, names: tuple[str, str]) -> tuple[Floats, Floats]:
    first, second = read_columns(x, y, names)
    for name, column in zip(names, (first, second), strict=True):
        bad = ~np.isfinite(column.numbers)
        if bad.any():
            raise InputError(f"{name} is missing or infinite at row {bad.argmax()}. Drop that point.")
    return first.numbers, second.numbers


def usable_rows(x: Column, y: Column) -> Indices:
    """Return the rows where both values are finite, in order of x, and of y among repeats."""
    rows = np.flatnonzero(np.isfinite(x.numbers) & np.isfinite(y.numbers))
    rows = rows[np.argsort(x.numbers[rows], kind="stable")]
    ordered = x.numbers[rows]
    if (ordered[1:] == ordered[:-1]).any():
        rows = rows[np.lexsort((y.numbers[rows], ordered))]
    return rows


def scaled_curve(x: Column, y: Column, rows: Indices, config: RobustKneeConfig) -> Curve:
    x_unit, x_axis = _scaled(x, rows, "x", config.x_scale == "log")
    y_unit, y_axis = _scaled(y, rows, "y", config.y_scale == "log")
    # Scaling leaves rounding errors. Without them, near-equal x values repeat, and even grids are all alike.
    even = np.arange(rows.size) / max(rows.size - 1, 1)
    if (np.abs(x_unit - even) < 1e-11).all():
        x_unit = even
    return Curve(x_unit.round(13), y_unit, rows, x_axis, y_axis, x, y)


def run_starts(values: NDArray[Any]) -> Indices:
    """Return where each run of equal values begins."""
    starts = np.ones(values.size, bool)
    starts[1:] = values[1:] != values[:-1]
    return np.flatnonzero(starts)


def run_lengths(starts: Indices, size: int) -> Indices:
    return np.asarray(np.concatenate([starts[1:], [size]]) - starts)


def _scaled(column: Column, rows: Indices, name: str, log: bool) -> tuple[Floats, Axis]:
    values = column.numbers[rows]
    if log:
        if column.is_time:
            raise InputError("x_scale='log' needs numbers, and x holds dates or durations.")
        if (values <= 0).any():
            row = rows[values <= 0].min()
            raise InputError(
                f"{name}_scale='log' needs positive values, and {name} is {column.numbers[row]:g} at "
                f"row {row}. Drop such rows or use a linear axis."
            )
        values = np.log10(values)
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if high - low == np.inf:
        raise InputError(f"The range of {name} overflows a float. Rescale it.")
    # A spread of a few units in the last place is rounding, not a curve.
    if high - low <= 4 * np.finfo(float).eps * max(abs(low), abs(high)):
        return np.zeros_like(values), Axis(low, 0.0, log)
    return (values - low) / (high - low), Axis(low, high - low, log)


def _column(data: Any, name: str) -> Column:
    if hasattr(data, "__len__") and getattr(data, "ndim", 1) != 0:
        check_length(name, len(data))
    try:
        given = np.array(data)
    except ValueError:
        raise InputError(f"{name} must be one flat sequence of numbers.") from None
    if given.ndim == 2 and given.shape[1] == 1:
        given = given[:, 0]
    if given.ndim != 1:
        found = f"has shape {given.shape}" if given.ndim else f"is a {type(data).__name__}"
        raise InputError(f"{name} must be a list, an array or one column, and it {found}.")
    if given.dtype.kind in "USTO":
        # As objects, because NumPy turns every number in a list into text when one item is text.
        values = _unboxed(given if given.dtype == object else np.array(data, object).ravel(), name)
    else:
        values = given
    if values.dtype.kind not in "biufmM":
        raise InputError(f"{name} must hold real numbers or dates, not {values.dtype}.")
    is_time = values.dtype.kind in "mM"
    numbers = _days(values) if is_time else values.astype(float)
    if isinstance(data, np.ma.MaskedArray):
        numbers[np.ma.getmaskarray(data).ravel()] = np.nan
    label = getattr(data, "name", None)
    return Column(label if isinstance(label, str) and label else name, given, numbers, is_time)


def _days(times: NDArray[Any]) -> Floats:
    known = times[~np.isnat(times)]
    if not known.size:
        return np.full(times.size, np.nan)
    if np.datetime_data(times.dtype)[0] in "YM":
        times = times.astype(f"{times.dtype.kind}8[D]")
    return np.asarray((times - known.min().astype(times.dtype)) / _DAY, float)


def _unboxed(items: NDArray[Any], name: str) -> NDArray[Any]:
    """Convert Python objects: numbers, dates or durations, with None, NaN, NA and NaT as missing."""
    values: list[Any] = []
    kinds = set()
    for row, item in enumerate(items):
        if (
            item is None
            or type(item).__name__ in ("NAType", "NaTType")
            or (np.isscalar(item) and item != item)
        ):
            item = None
        elif isinstance(item, datetime.date | np.datetime64):
            kinds.add("M8[us]")
            if isinstance(item, datetime.datetime) and item.tzinfo:
                item = item.astimezone(datetime.UTC).replace(tzinfo=None)
        elif isinstance(item, datetime.timedelta | np.timedelta64):
            kinds.add("m8[us]")
        elif isinstance(item, Real | Decimal | np.bool_):
            kinds.add("f8")
        else:
            what = "text" if isinstance(item, str | bytes) else f"a {type(item).__name__}"
            raise InputError(
                f"{name} holds {what} at row {row}: {item!r:.60}. Convert it to numbers or dates."
            )
        if len(kinds) > 1:
            raise InputError(f"{name} mixes numbers, dates or durations at row {row}. Use one kind.")
        values.append(item)
    return np.array(values, kinds.pop() if kinds else "f8")
