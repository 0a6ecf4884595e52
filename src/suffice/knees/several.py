"""Find every change of slope in a curve. For the one point where it stops paying off, see `robust_knee`."""

from dataclasses import fields
from typing import Any

import numpy as np

from suffice.knees.config import RobustKneeConfig, resolve
from suffice.knees.freeform import slope_contrast
from suffice.knees.prepared import Prepared, locate, prepare
from suffice.knees.reasons import Reason
from suffice.knees.results import Knee, KneeResult, KneesResult, Verdict
from suffice.knees.segments import MOST_FEATURES, Segmentation, segment
from suffice.knees.shapes import Form
from suffice.knees.single import single_knee

# How far a corner must stand from the chord between its neighbours, as a share of the range of y.
LEAST_LOCAL_HEIGHT = 0.01


def robust_knees(x: Any, y: Any = None, *, config: RobustKneeConfig | None = None) -> KneesResult:
    """Find how many times a curve changes slope, and where, each with a 90% interval.

    A curve with one knee gets the answer of `robust_knee`. A line, a gentle arc, a smooth wave or a random
    walk gets none. A sharp peak counts as a change of slope, and jumps are listed apart.

    Parameters
    ----------
    x, y : array_like or column
        The curve, as for `robust_knee`.
    config : RobustKneeConfig, optional
        Log axes and thresholds.

    Returns
    -------
    KneesResult

    Examples
    --------
    >>> y = np.interp(range(60), [0, 15, 40, 59], [0, 30, 35, 80])
    >>> [knee.knee_x for knee in robust_knees(y).knees]
    [15, 40]
    """
    prepared = prepare(x, y, resolve(config))
    single = single_knee(prepared, None, None)
    if prepared.obstacle():
        return _from_single(single)
    curve = prepared.curve
    found = segment(curve.x, curve.y, prepared.config.min_probability)
    knees, slight = _knees(prepared, found)
    steps = [feature.place for feature in found.features if feature.form is Form.STEP]
    is_other_shape = single.reason in (Reason.PEAK, Reason.SEVERAL_BENDS, Reason.LEVEL_SHIFT)
    if len(knees) + len(steps) < (1 if is_other_shape else 2) or (single.is_clear and not knees):
        return _from_single(single)

    shifts = tuple(curve.sample(curve.x[curve.x.searchsorted(place)]) for place in steps)
    warnings = []
    if slight:
        warnings.append(
            f"Changes of slope too slight to list: {slight}. Lower min_slope_contrast to see them."
        )
    if any(feature.form is Form.BEND for feature in found.features):
        warnings.append("The curve also bends smoothly. Only its corners are listed.")
    if found.is_full:
        warnings.append(
            f"The search stops at {MOST_FEATURES} changes, and there may be more. Split the range."
        )
    return KneesResult(
        is_clear=bool(knees),
        knees=knees,
        level_shifts=shifts,
        reason=None if knees else Reason.LEVEL_SHIFT,
        feature_x=None if knees else shifts[0],
        detail="Straight pieces describe the curve better than a line or a smooth curve does."
        if knees
        else "The curve jumps and keeps its slope.",
        **prepared.shared_fields((found.fit_x, found.fit_y), warnings),
    )


def _knees(prepared: Prepared, found: Segmentation) -> tuple[tuple[Knee, ...], int]:
    """Describe the corners that are strong enough, and count the others."""
    curve, fit_x = prepared.curve, found.fit_x
    features = [feature for feature in found.features if feature.form in (Form.CORNER, Form.STEP)]
    places = np.array([0, *(feature.place for feature in features), 1])
    # Each piece ends on the last group before a jump, and the next begins on the first one after it.
    is_step = np.array([False, *(feature.form is Form.STEP for feature in features), False])
    after = fit_x.searchsorted(places).clip(1, fit_x.size - 1)
    starts, stops = np.where(is_step, fit_x[after], places), np.where(is_step, fit_x[after - 1], places)
    knees, slight = [], 0
    for at, feature in enumerate(features, 1):
        start, stop = starts[at - 1], stops[at + 1]
        if is_step[at] or not start < feature.place < stop:
            continue
        first, level, last = np.interp([start, feature.place, stop], fit_x, found.fit_y)
        share = (feature.place - start) / (stop - start)
        height = level - first - share * (last - first)
        contrast = slope_contrast(share, height, last - first)
        if contrast < prepared.config.min_slope_contrast or abs(height) < LEAST_LOCAL_HEIGHT:
            slight += 1
            continue
        place, interval = locate(curve, feature.place, feature.interval, None)
        per_unit = curve.y_axis.span / curve.x_axis.span
        knees.append(
            Knee(
                knee_x=curve.place(place),
                knee_y=float(curve.y_axis.value(np.interp(place, fit_x, found.fit_y))),
                knee_index=int(curve.rows[curve.nearest(place)]),
                ci90=interval,
                kind="corner",
                slope_left=float(per_unit * (level - first) / (feature.place - start)),
                slope_right=float(per_unit * (last - level) / (stop - feature.place)),
            )
        )
    return tuple(knees), slight


def _from_single(single: KneeResult) -> KneesResult:
    shared = {field.name: getattr(single, field.name) for field in fields(Verdict)}
    if single.reason is Reason.SEVERAL_BENDS:
        shared["detail"] = (
            "It is S-shaped or swings to and fro, and a smooth curve or noise describes it as well as "
            "straight pieces do. Narrow the range to one bend."
        )
    knee = {field.name: getattr(single, field.name) for field in fields(Knee)}
    return KneesResult(
        knees=(Knee(**knee),) if single.is_clear else (),
        level_shifts=(single.feature_x,) if single.reason is Reason.LEVEL_SHIFT else (),
        **shared,
    )
