"""A curve with its outliers set aside, its model, and what every result says about both."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from suffice.knees import priors
from suffice.knees.changes import spikes
from suffice.knees.config import Floats, Options
from suffice.knees.fitted import FittedCurve
from suffice.knees.inputs import Readings, UnitCurve, UnitScale, scaled_curve, usable_rows
from suffice.knees.model import CurveModel, fit_model
from suffice.knees.outliers import Outliers, find_outliers
from suffice.knees.pooling import Groups, pool
from suffice.knees.quantiles import quantile_curve
from suffice.knees.reasons import Reason
from suffice.knees.wording import format_x

FEWEST_POINTS = 5
MOST_NAMED_OUTLIERS = 8


@dataclass(frozen=True)
class ScreenedCurve:
    whole: UnitCurve
    outliers: Outliers
    n_usable: int  # of the caller's rows
    options: Options

    @cached_property
    def curve(self) -> UnitCurve:
        """The points that are kept, scaled anew so that an outlier does not set the scale."""
        if not self.outliers.wild.any():
            return self.whole
        rows = self.whole.rows[~self.outliers.wild]
        return _with_upright_arm(scaled_curve(self.whole.readings, rows, self.options.config))

    @cached_property
    def groups(self) -> Groups:
        return pool(self.curve.x, self.curve.y, self.curve.sigma)

    @cached_property
    def model(self) -> CurveModel:
        return fit_model(self.groups, self.options.config, self.options.tails)

    @cached_property
    def obstacle(self) -> tuple[Reason, str] | None:
        """The reason, if any, why the curve cannot be modelled."""
        if (count := self.curve.distinct.size) < FEWEST_POINTS:
            return Reason.TOO_FEW_POINTS, (
                f"A knee needs {FEWEST_POINTS} distinct x values with a y, and there are {count}. "
                "Measure at more values of x."
            )
        if self.curve.y_scale.span == 0:
            but = ", outliers aside," if self.outliers.wild.any() else ""
            value = self.curve.y_scale.value(0)
            return Reason.CONSTANT, f"Every y{but} is {value:.6g}. Check the column, or widen the range of x."
        # Flat priors would favour any shape whose size the errors leave less known than the curve's range.
        if (sigma := self.curve.sigma) is not None and np.sum(((self.curve.y - self.level) / sigma) ** 2) < 1:
            return Reason.WITHIN_NOISE, (
                "y varies far less than its known errors. Check that sigma is a standard error, in y's units."
            )
        return None

    @property
    def level(self) -> float:
        """The mean of y on the unit square, weighted by any known errors."""
        sigma = self.curve.sigma
        return float(np.average(self.curve.y, weights=None if sigma is None else sigma**-2.0))

    def shared_fields(self, fit: tuple[Floats, Floats] | None, warnings: list[str]) -> dict[str, Any]:
        """Return the fields that every result has, given the fitted curve on the unit square."""
        whole, wild = self.whole, self.outliers.wild
        outliers = np.sort(whole.rows[wild])
        missing = whole.readings.x.numbers.size - self.n_usable
        notes = []
        if missing:
            notes.append(f"Left out {_rows(missing)} with a missing or infinite value.")
        if outliers.size:
            listed = ", ".join(format_x(whole.sample(place)) for place in whole.x[wild][:MOST_NAMED_OUTLIERS])
            if outliers.size > MOST_NAMED_OUTLIERS:
                listed += " and others"
            name = whole.readings.x.name
            notes.append(f"Set aside {_rows(outliers.size)} far from the curve, at {name} = {listed}.")
        curve = self.curve
        return {
            "confidence": self.options.confidence,
            "n_points": self.n_usable,
            "n_missing": missing,
            "outlier_indices": tuple(outliers.tolist()),
            "warnings": (*warnings, *notes, *_log_advice(curve)),
            "_fitted": FittedCurve(curve.readings, curve.rows, outliers, curve.x_scale, curve.y_scale, fit),
        }


def screen(readings: Readings, options: Options) -> ScreenedCurve:
    """Set outliers aside. Doubtful ones at an end are kept unless the rest has a knee of its own."""
    rows = usable_rows(readings.x, readings.y)
    n_usable = rows.size
    if options.quantile is not None:
        readings, rows = quantile_curve(readings, rows, options.quantile)
    curve = _with_upright_arm(scaled_curve(readings, rows, options.config))
    screened = ScreenedCurve(curve, find_outliers(curve.x, curve.y, curve.sigma), n_usable, options)
    checks: list[tuple[Any, Callable[[ScreenedCurve], bool]]] = [
        (screened.outliers.dropped, _has_knee),
        (screened.outliers.leap, _has_inner_corner),
    ]
    for doubtful, stands_alone in checks:
        if doubtful.any() and not stands_alone(screened):
            outliers = replace(screened.outliers, wild=screened.outliers.wild & ~doubtful)
            screened = replace(screened, outliers=outliers)
    return _without_spikes(screened)


def _with_upright_arm(curve: UnitCurve) -> UnitCurve:
    """Put in order the readings of a near-vertical arm at an end, where noise in x has shuffled them."""
    x, y = curve.x, curve.y
    reach = priors.LONGEST_RAMP + 1e-9  # a sample at that very place belongs to the arm, at either end
    first, last = x.searchsorted([reach, 1 - reach]).tolist()
    for outwards in (np.arange(first)[::-1], np.arange(last, x.size)):
        if not priors.LONGEST_SPIKE <= outwards.size <= x.size - FEWEST_POINTS or curve.sigma is not None:
            continue
        arm = y[outwards]
        if arm.max() - arm.min() < priors.UPRIGHT_ARM:
            continue
        rest = np.delete(y, outwards)
        beyond = np.maximum(arm - rest.max(), 0) + np.minimum(arm - rest.min(), 0)
        if np.ptp(rest) < 1 - priors.UPRIGHT_ARM and abs(np.sign(beyond).mean()) > 0.5:
            y = y.copy()
            y[outwards] = np.sort(arm) if beyond.sum() > 0 else np.sort(arm)[::-1]
            return replace(curve, y=y)
    return curve


def _without_spikes(screened: ScreenedCurve) -> ScreenedCurve:
    """Set aside outliers that hid each other from the first look, and that the broken line then follows."""
    if screened.obstacle is not None or (found := screened.model.posterior.broken_line) is None:
        return screened
    if found.spiky is None or not (marks := spikes(found.spiky, screened.groups)).any():
        return screened
    wild = screened.outliers.wild.copy()
    wild[~wild] = marks
    return replace(screened, outliers=replace(screened.outliers, wild=wild))


def refusal_fields(readings: Readings, options: Options, message: str) -> dict[str, Any]:
    """Return the fields of a result for one curve, among many, whose input is bad."""
    rows, unscaled = usable_rows(readings.x, readings.y), UnitScale(0.0, 1.0, log=False)
    return {
        "is_clear": False,
        "reason": Reason.BAD_INPUT,
        "detail": message,
        "confidence": options.confidence,
        "n_points": rows.size,
        "n_missing": readings.y.numbers.size - rows.size,
        "warnings": (message,),
        "_fitted": FittedCurve(readings, rows, rows[:0], unscaled, unscaled, None),
    }


def _has_knee(screened: ScreenedCurve) -> bool:
    return screened.obstacle is None and screened.model.reason is None


def _has_inner_corner(screened: ScreenedCurve) -> bool:
    """Whether the curve has a strong corner of its own, well clear of its ends, or several changes."""
    if (
        screened.obstacle is None
        and screened.model.posterior.is_broken_line_best
        and len(screened.model.changes) > 1
    ):
        return True
    if not _has_knee(screened) or (knee := screened.model.knee) is None or knee.kind != "corner":
        return False
    values = screened.curve.distinct
    is_strong = screened.model.hypothesis.contrast >= screened.options.config.min_bend_contrast
    return is_strong and bool(values[3] <= knee.place <= values[-4])


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _log_advice(curve: UnitCurve) -> list[str]:
    """Suggest a log axis for positive values that span a wide ratio and would spread more evenly on one."""
    advice = []
    for name, axis, unit, column in (
        ("x", curve.x_scale, curve.distinct, curve.readings.x),
        ("y", curve.y_scale, curve.y, curve.readings.y),
    ):
        if axis.log or column.is_time or not 0 < 29 * axis.origin <= axis.span:
            continue
        decades = np.log10(axis.value(1)) - np.log10(axis.origin)
        on_log = (np.log10(axis.value(unit)).mean() - np.log10(axis.origin)) / decades
        if unit.mean() < 0.3 and abs(on_log - 0.5) < 0.15:
            advice.append(
                f"{column.name} spans {decades:.1f} decades and is crowded at the low end. If ratios matter "
                f"more than differences, use a log axis ({name}_scale='log', or --log-{name})."
            )
    return advice
