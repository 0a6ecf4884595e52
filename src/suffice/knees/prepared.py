"""What both detectors do before and after weighing a curve: read it, screen it, and describe it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from suffice.display.sketch import Sketch
from suffice.knees.config import Floats, Mask, RobustKneeConfig
from suffice.knees.inputs import Curve, read_columns, scaled_curve, usable_rows
from suffice.knees.outliers import screen
from suffice.knees.reasons import Reason
from suffice.knees.results import spoken

FEWEST_POINTS = 5
MOST_DRAWN_POINTS = 5000


@dataclass(frozen=True)
class Prepared:
    """A curve with its outliers marked. `leaps` are outliers at an end that may be a one-point steep arm."""

    whole: Curve
    wild: Mask
    leaps: Mask
    config: RobustKneeConfig

    @cached_property
    def curve(self) -> Curve:
        """The points that are kept, scaled anew so that an outlier does not set the scale."""
        whole = self.whole
        if not self.wild.any():
            return whole
        return scaled_curve(whole.x_column, whole.y_column, whole.rows[~self.wild], self.config)

    def with_leaps(self) -> "Prepared":
        return replace(self, wild=self.wild & ~self.leaps)

    def obstacle(self) -> tuple[Reason, str] | None:
        """Return the reason, if any, why the curve cannot be weighed."""
        if (count := self.curve.distinct.size) < FEWEST_POINTS:
            return Reason.TOO_FEW_POINTS, (
                f"A knee needs {FEWEST_POINTS} distinct x values with a y, and there are {count}. "
                "Measure at more values of x."
            )
        if self.curve.y_axis.span == 0:
            but = ", outliers aside," if self.wild.any() else ""
            value = self.curve.y_axis.value(0)
            return Reason.CONSTANT, f"Every y{but} is {value:.6g}. Check the column, or widen the range of x."
        return None

    def shared_fields(self, fit: tuple[Floats, Floats] | None, warnings: list[str]) -> dict[str, Any]:
        """Return the fields that every result has, given the fitted curve on the unit square."""
        whole, curve = self.whole, self.curve
        outliers = np.sort(whole.rows[self.wild]).tolist()
        missing = whole.x_column.numbers.size - whole.rows.size
        notes = []
        if missing:
            notes.append(f"Left out {_rows(missing)} with a missing or infinite value.")
        if outliers:
            listed = ", ".join(spoken(whole.sample(place)) for place in whole.x[self.wild][:8])
            listed += " and others" * (len(outliers) > 8)
            notes.append(
                f"Set aside {_rows(len(outliers))} far from the curve, at {whole.x_column.name} = {listed}."
            )
        return {
            "n_points": whole.rows.size,
            "n_missing": missing,
            "outlier_indices": tuple(outliers),
            "warnings": (*warnings, *notes, *_log_advice(curve)),
            "_sketch": self._sketch(fit),
        }

    def _sketch(self, fit: tuple[Floats, Floats] | None) -> Sketch:
        curve = self.curve
        x, y = curve.x_column, curve.y_column
        places = x.given if x.is_time else x.numbers
        kept, wild = (
            rows[:: rows.size // MOST_DRAWN_POINTS + 1] for rows in (curve.rows, self.whole.rows[self.wild])
        )
        fit_x, fit_y = fit or (np.empty(0), np.empty(0))
        return Sketch(
            x_name=x.name,
            y_name=y.name,
            x_whole=not x.is_time and bool((places[kept] % 1 == 0).all()),
            x_log=curve.x_axis.log,
            y_log=curve.y_axis.log,
            points=(places[kept], y.numbers[kept]),
            outliers=(places[wild], y.numbers[wild]),
            fit=(
                places[curve.rows[curve.x.searchsorted(fit_x - 1e-12)]]
                if x.is_time
                else curve.x_axis.value(fit_x),
                curve.y_axis.value(fit_y),
            ),
        )


def prepare(x: Any, y: Any, config: RobustKneeConfig) -> Prepared:
    columns = read_columns(x, y)
    curve = scaled_curve(*columns, usable_rows(*columns), config)
    if curve.distinct.size < FEWEST_POINTS:
        nothing = np.zeros(curve.x.size, bool)
        return Prepared(curve, nothing, nothing, config)
    screening = screen(curve.x, curve.y)
    return Prepared(curve, screening.wild, screening.leap, config)


def locate(
    curve: Curve, place: float, interval: tuple[float, float], earlier: bool | None
) -> tuple[float, Any]:
    """Return a knee's final place on the unit interval, and its interval in the caller's units.

    On discrete x the knee moves to a sample: the one before it if `earlier`, else the one after, or the
    nearest if `earlier` is None. The interval then covers that sample's share of the axis.
    """
    values = curve.distinct
    place = min(max(place, values[1]), values[-2])
    low, high = min(interval[0], place), max(interval[1], place)
    if not curve.is_discrete:
        return place, (curve.place(low), curve.place(high))
    after = int(values.searchsorted(place))
    if earlier is None or values[after] == place:
        at = int(values.searchsorted(curve.x[curve.nearest(place)]))
    else:
        at = after - earlier
    if curve.x_column.is_time:
        first = min(int(values.searchsorted(low + 1e-9, "right")) - 1, at)
        last = max(int(values.searchsorted(high - 1e-9)), at)
        return values[at], (curve.sample(values[first]), curve.sample(values[last]))
    half_gap = np.diff(values[at - 1 : at + 2]).min() / 2
    low, high = min(low, values[at] - half_gap), max(high, values[at] + half_gap)
    # Digits far below the interval's width are rounding from the unit interval.
    ends = [float(curve.x_axis.value(end)) for end in (low, high)]
    decimals = 8 - math.floor(math.log10(ends[1] - ends[0] or 1.0))
    return values[at], tuple(round(end, decimals) for end in ends)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _log_advice(curve: Curve) -> list[str]:
    """Suggest a log axis for positive values that span decades and would spread far more evenly on one."""
    advice = []
    for name, axis, unit, column in (
        ("x", curve.x_axis, curve.distinct, curve.x_column),
        ("y", curve.y_axis, curve.y, curve.y_column),
    ):
        if axis.log or column.is_time or not 0 < 99 * axis.origin <= axis.span:
            continue
        decades = np.log10(axis.value(1)) - np.log10(axis.origin)
        on_log = (np.log10(axis.value(unit)).mean() - np.log10(axis.origin)) / decades
        if unit.mean() < 0.25 and abs(on_log - 0.5) < 0.15:
            advice.append(
                f"{column.name} spans {decades:.1f} decades and is crowded at the low end. If ratios matter "
                f"more than differences, use a log axis ({name}_scale='log', or --log-{name})."
            )
    return advice
