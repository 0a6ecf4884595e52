"""Turn the caller's columns into sorted points on the unit square, and positions back into their units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suffice.core.errors import InputError
from suffice.core.values import as_column
from suffice.knees import priors
from suffice.knees.config import Floats, Indices, RobustKneeConfig

MOST_POINTS = 20_000_000
DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Coordinate:
    """One input as given and as floats, with NaN for what is missing. Times are days since the earliest."""

    name: str
    given: NDArray[Any]
    numbers: Floats
    epoch: Any = None  # the earliest, if they are times

    @property
    def is_time(self) -> bool:
        return self.epoch is not None

    def take(self, rows: Indices) -> "Coordinate":
        return Coordinate(self.name, self.given[rows], self.numbers[rows], self.epoch)


@dataclass(frozen=True)
class Readings:
    """The caller's columns, row by row. `sigma` holds the known errors of y."""

    x: Coordinate
    y: Coordinate
    sigma: Floats | None = None

    def take(self, rows: Indices) -> "Readings":
        return Readings(
            self.x.take(rows), self.y.take(rows), None if self.sigma is None else self.sigma[rows]
        )


@dataclass(frozen=True)
class UnitScale:
    """The map from the unit interval to the caller's numbers."""

    origin: float
    span: float
    log: bool

    def value(self, unit: Any) -> Any:
        value = self.origin + self.span * unit
        return 10.0**value if self.log else value

    def unit(self, values: Floats) -> Floats:
        """Invert `value`. A log axis has no place for what is not positive, which becomes NaN."""
        if self.log:
            values = np.log10(np.where(values > 0, values, np.nan))
        return (values - self.origin) / (self.span or 1)


@dataclass(frozen=True)
class UnitCurve:
    """The usable points, sorted by x and scaled to the unit square. `rows` are their places in the input."""

    x: Floats
    y: Floats
    sigma: Floats | None
    rows: Indices
    x_scale: UnitScale
    y_scale: UnitScale
    readings: Readings

    @cached_property
    def distinct(self) -> Floats:
        return self.x[run_starts(self.x)]

    @cached_property
    def is_discrete(self) -> bool:
        """Whether an answer must be a value that was tried: dates, whole numbers, or those in other units."""
        numbers = self.readings.x.numbers[self.rows]
        if self.readings.x.is_time or (numbers == np.rint(numbers)).all():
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
        value = self.readings.x.given[self.rows[self.nearest(position)]]
        return value.item() if isinstance(value, np.generic) and not self.readings.x.is_time else value

    def place(self, position: float) -> Any:
        return self.sample(position) if self.is_discrete else float(self.x_scale.value(position))


def read_columns(x: Any, y: Any, names: tuple[str, str] = ("x", "y")) -> tuple[Coordinate, Coordinate]:
    """Read x and y, or y alone against its own index or else its positions 0, 1, 2 and so on."""
    if y is None:
        values = read_column(x, names[1])
        positions = np.arange(values.numbers.size)
        first = own_index(x, values) or Coordinate("position", positions, positions.astype(float))
    else:
        first = read_column(x, names[0])
        values = read_column(y, names[1])
    if first.numbers.size != values.numbers.size:
        raise InputError(
            f"{names[0]} has {first.numbers.size:,} values and {names[1]} has {values.numbers.size:,}. "
            "They must have the same length."
        )
    if values.is_time:
        raise InputError(f"{names[1]} holds dates or durations. Convert it to numbers, such as seconds.")
    return first, values


def own_index(series: Any, values: Coordinate) -> Coordinate | None:
    """Return a pandas Series' index, if it holds x values and not mere labels of rows."""
    index: Any = getattr(series, "index", None)
    if not hasattr(index, "is_monotonic_increasing"):
        return None
    if hasattr(index, "to_timestamp"):
        index = index.to_timestamp()
    if getattr(index.dtype, "kind", "O") not in "iufmM" and index.inferred_type != "date":
        return None
    if not (index.is_monotonic_increasing or index.is_monotonic_decreasing):
        # Sorting by value leaves the labels in no order, and the curve is then one of ranks.
        steps = np.diff(values.numbers[np.isfinite(values.numbers)])
        if (steps >= 0).all() or (steps <= 0).all() or (index.name is None and index.dtype.kind in "iu"):
            return None
    if index.name is None and index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index))):
        return None
    return read_column(index, "index")


def read_sigma(sigma: Any, size: int) -> Floats | None:
    if sigma is None:
        return None
    errors = read_column([sigma] if np.ndim(sigma) == 0 else sigma, "sigma")
    if errors.is_time or (np.ndim(sigma) and errors.numbers.size != size):
        raise InputError(f"sigma must be one number, or one for each of the {size:,} values of y.")
    return np.broadcast_to(errors.numbers, size)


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


def usable_rows(x: Coordinate, y: Coordinate) -> Indices:
    """Return the rows where both values are finite, in order of x, and of y among repeats."""
    rows = np.flatnonzero(np.isfinite(x.numbers) & np.isfinite(y.numbers))
    rows = rows[np.argsort(x.numbers[rows], kind="stable")]
    ordered = x.numbers[rows]
    if (ordered[1:] == ordered[:-1]).any():
        rows = rows[np.lexsort((y.numbers[rows], ordered))]
    return rows


def scaled_curve(readings: Readings, rows: Indices, config: RobustKneeConfig) -> UnitCurve:
    x_unit, x_scale = _scaled(readings.x, rows, "x", config.x_scale == "log")
    y_unit, y_scale = _scaled(readings.y, rows, "y", config.y_scale == "log")
    # Scaling leaves rounding errors. Without them, near-equal x values repeat, and even grids are all alike.
    even = np.arange(rows.size) / max(rows.size - 1, 1)
    if (np.abs(x_unit - even) < 1e-11).all():
        x_unit = even
    sigma = _unit_sigma(readings, rows, y_scale)
    return UnitCurve(x_unit.round(13), y_unit, sigma, rows, x_scale, y_scale, readings)


def _unit_sigma(readings: Readings, rows: Indices, scale: UnitScale) -> Floats | None:
    if readings.sigma is None:
        return None
    sigma = readings.sigma[rows]
    is_bad = ~(np.isfinite(sigma) & (sigma > 0))
    if is_bad.any():
        row = rows[is_bad].min()
        raise InputError(
            f"sigma must be positive and finite, and it is {readings.sigma[row]:g} at row {row}."
        )
    if scale.log:
        sigma = sigma / readings.y.numbers[rows] / np.log(10)
    # Beyond these limits a reading is exact or says nothing, and its square would leave the floats' range.
    return np.asarray(np.clip(sigma / (scale.span or 1), priors.LEAST_NOISE, 1 / priors.LEAST_NOISE))


def run_starts(values: NDArray[Any]) -> Indices:
    """Return where each run of equal values begins."""
    starts = np.ones(values.size, bool)
    starts[1:] = values[1:] != values[:-1]
    return np.flatnonzero(starts)


def run_lengths(starts: Indices, size: int) -> Indices:
    return np.asarray(np.concatenate([starts[1:], [size]]) - starts)


def _scaled(column: Coordinate, rows: Indices, name: str, log: bool) -> tuple[Floats, UnitScale]:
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
        return np.zeros_like(values), UnitScale(low, 0.0, log)
    return (values - low) / (high - low), UnitScale(low, high - low, log)


def read_column(data: Any, name: str) -> Coordinate:
    if hasattr(data, "__len__") and getattr(data, "ndim", 1) != 0:
        check_length(name, len(data))
    is_plain = type(data) is np.ndarray and data.ndim == 1 and data.dtype.kind in "iuf"
    values = data if is_plain else as_column(data, name)
    if values.dtype.kind == "U":
        row = next(
            (row for row, item in enumerate(np.ravel(np.asarray(data, object))) if isinstance(item, str)), 0
        )
        raise InputError(
            f"{name} holds text at row {row}: {str(values[row])!r:.60}. Convert it to numbers or dates."
        )
    if values.dtype.kind not in "biufmM":
        raise InputError(f"{name} must hold real numbers or dates, not {values.dtype}.")
    numbers, epoch = _days(values) if values.dtype.kind in "mM" else (values.astype(float), None)
    # Answers come back in the caller's own type, such as a date with its time zone.
    given = (
        np.array(data).ravel() if epoch is not None else numbers if values.dtype == float else values.copy()
    )
    label = getattr(data, "name", None)
    return Coordinate(label if isinstance(label, str) and label else name, given, numbers, epoch)


def _days(times: NDArray[Any]) -> tuple[Floats, Any]:
    """Return the days since the earliest time, and that time."""
    if np.datetime_data(times.dtype)[0] in ("Y", "M", "generic"):
        times = times.astype(f"{times.dtype.kind}8[D]")
    known = times[~np.isnat(times)]
    epoch = known.min() if known.size else np.zeros((), times.dtype)[()]
    return np.asarray((times - epoch) / DAY, float), epoch
