"""Find a curve's one knee, or say why there is none. For several, see `robust_knees`."""

from typing import Any

import numpy as np

from suffice.knees.config import Curvature, Direction, RobustKneeConfig, check_shape, resolve
from suffice.knees.confirm import SegmentEvidence, confirm_sorted
from suffice.knees.freeform import above_chord
from suffice.knees.inputs import Curve
from suffice.knees.posterior import Finding, find_knee
from suffice.knees.prepared import Prepared, locate, prepare
from suffice.knees.reasons import Reason
from suffice.knees.results import KneeResult, spoken


def robust_knee(
    x: Any,
    y: Any = None,
    *,
    curve: Curvature | None = None,
    direction: Direction | None = None,
    config: RobustKneeConfig | None = None,
) -> KneeResult:
    """Find where a curve stops paying off, with a 90% interval, or say why there is no such point.

    Parameters
    ----------
    x, y : array_like or column
        The curve, in any order. x may hold dates or durations and may repeat. Rows with a missing value are
        left out. Given alone, the first argument is y, and x is 0, 1, 2 and so on.
    curve : {"concave", "convex"}, optional
    direction : {"increasing", "decreasing"}, optional
        The shape is inferred. If it is given, a knee of another shape is not reported.
    config : RobustKneeConfig, optional
        Log axes and thresholds.

    Returns
    -------
    KneeResult
        Test `is_clear` first. On whole-number or evenly spaced x, `knee_x` is a value that was tried.

    Examples
    --------
    >>> robust_knee(range(1, 11), [900, 520, 260, 80, 74, 69, 65, 61, 58, 55]).knee_x
    4
    """
    check_shape(curve, direction)
    return single_knee(prepare(x, y, resolve(config)), curve, direction)


def robust_elbow(x: Any, y: Any = None, *, config: RobustKneeConfig | None = None) -> KneeResult:
    """Find the elbow of a curve that falls and levels off, such as an inertia curve or a scree plot.

    This is `robust_knee` with ``curve="convex"`` and ``direction="decreasing"``.
    """
    return robust_knee(x, y, curve="convex", direction="decreasing", config=config)


def single_knee(prepared: Prepared, curvature: Curvature | None, direction: Direction | None) -> KneeResult:
    def weigh(prepared: Prepared) -> Finding | None:
        if prepared.obstacle():
            return None
        return find_knee(prepared.curve.x, prepared.curve.y, prepared.config, curvature is not None)

    finding = weigh(prepared)
    if prepared.leaps.any() and not _stands_alone(finding, prepared):
        prepared = prepared.with_leaps()
        finding = weigh(prepared)
    if finding is None:
        reason, detail = prepared.obstacle() or (None, "")
        return KneeResult(is_clear=False, reason=reason, detail=detail, **prepared.shared_fields(None, []))
    if finding.reason is not None:
        return _abstention(prepared, finding, finding.reason, _explain(finding, prepared.config))
    found = _shape(finding)
    if curvature not in (None, found[0]) or direction not in (None, found[1]):
        asked = " and ".join(filter(None, (curvature, direction)))
        detail = (
            f"The curve is {' and '.join(found)}, not {asked}. It bends near "
            f"{spoken(prepared.curve.place(finding.place), 4)}; robust_knee with no shape given reports that."
        )
        return _abstention(prepared, finding, Reason.SHAPE_MISMATCH, detail)
    return _knee(prepared, finding)


def _stands_alone(finding: Finding | None, prepared: Prepared) -> bool:
    """Whether the curve has a strong corner of its own, well clear of an end point that leaps."""
    if finding is None or finding.reason is not None or not finding.is_corner:
        return False
    values = prepared.curve.distinct
    return finding.contrast >= prepared.config.min_bend_contrast and values[3] <= finding.place <= values[-4]


def _shape(finding: Finding) -> tuple[Curvature, Direction]:
    rises = finding.fit_y[-1] > finding.fit_y[0]
    return "concave" if finding.concave else "convex", "increasing" if rises else "decreasing"


def _knee(prepared: Prepared, finding: Finding) -> KneeResult:
    curve, fit_x, fit_y = prepared.curve, finding.fit_x, finding.fit_y
    curvature, direction = _shape(finding)
    steep_first = finding.concave == (direction == "increasing")
    # Of the two samples around a corner, the knee is the one farther from the chord.
    earlier = None
    if finding.is_corner:
        values = curve.distinct
        after = min(max(int(values.searchsorted(finding.place)), 1), values.size - 1)
        earlier = bool(values[after - 1] / finding.place > (1 - values[after]) / (1 - finding.place))
    place, interval = locate(curve, finding.place, finding.interval, earlier)
    level = float(np.interp(place, fit_x, fit_y))
    per_unit = curve.y_axis.span / curve.x_axis.span
    evidence = _confirmation(curve, place, finding.concave, steep_first, prepared.config)

    warnings = []
    if evidence.measured and not evidence.passes:
        warnings.append(
            "The broken-line confirmation fails here and is overruled: it assumes two straight arms and "
            "looks only at fixed windows, while the probability weighs the whole curve. Look at the plot."
        )
    if place in (curve.distinct[1], curve.distinct[-2]):
        warnings.append("One arm rests on a single x value. If that reading is wrong, so is the knee.")
    if curve.x.size < 12:
        warnings.append(
            f"With {curve.x.size} points, the noise is only roughly known, and so is the interval."
        )
    half_range = None if finding.is_corner else curve.place(_on_half_range(finding, place, steep_first))
    detail = "It is a corner: a change of slope that stays put when the range changes."
    if half_range is not None:
        detail = (
            "It is a smooth bend, placed where the curve is farthest from its chord, so it depends on the "
            f"range: with half of the flat arm cut off, it lies at {spoken(half_range, 4)}."
        )
    return KneeResult(
        is_clear=True,
        detail=detail,
        knee_x=curve.place(place),
        knee_y=float(curve.y_axis.value(level)),
        knee_index=int(curve.rows[curve.nearest(place)]),
        ci90=interval,
        kind="corner" if finding.is_corner else "bend",
        half_range_x=half_range,
        curve=curvature,
        direction=direction,
        slope_left=float(per_unit * (level - fit_y[0]) / place),
        slope_right=float(per_unit * (fit_y[-1] - level) / (1 - place)),
        probability=finding.probability,
        confirmation=evidence,
        **prepared.shared_fields((fit_x, fit_y), warnings),
    )


def _confirmation(
    curve: Curve, place: float, concave: bool, steep_first: bool, config: RobustKneeConfig
) -> SegmentEvidence:
    x, y = curve.x, curve.y if concave else 1 - curve.y
    if not steep_first:
        x, place = (1 - x).round(13), round(1 - place, 13)
    # Repeats are ordered anew, since the folds may cut through them.
    order = (
        np.lexsort((y, x)) if curve.distinct.size < x.size else slice(None, None, 1 if steep_first else -1)
    )
    return confirm_sorted(x[order], y[order], float(place), config)


def _on_half_range(finding: Finding, place: float, steep_first: bool) -> float:
    """Return where the fitted bend lies once the outer half of its flat arm is gone."""
    low, high = (0, (1 + place) / 2) if steep_first else (place / 2, 1)
    x = np.concatenate([[low], finding.fit_x[(finding.fit_x > low) & (finding.fit_x < high)], [high]])
    heights = above_chord(x, np.interp(x, finding.fit_x, finding.fit_y))
    return float(x[heights.argmax() if finding.concave else heights.argmin()])


def _abstention(prepared: Prepared, finding: Finding, reason: Reason, detail: str) -> KneeResult:
    named = reason in (Reason.LEVEL_SHIFT, Reason.PEAK)
    # A bend that may be noise is not drawn.
    fit = None if reason is Reason.WITHIN_NOISE else (finding.fit_x, finding.fit_y)
    return KneeResult(
        is_clear=False,
        reason=reason,
        detail=detail,
        feature_x=prepared.curve.place(finding.place) if named else None,
        probability=finding.probability,
        **prepared.shared_fields(fit, []),
    )


def _explain(finding: Finding, config: RobustKneeConfig) -> str:
    if finding.reason is Reason.WITHIN_NOISE:
        return (
            "Against a line with noise, which may be correlated, the likeliest other shape has probability "
            f"{finding.probability:.2f}, and a knee needs {config.min_probability:g}. If there is one, more "
            "points, repeated readings or a wider range would show it."
        )
    if finding.reason is Reason.WEAK_SLOPE_CHANGE:
        lacking = "but the curve stays too close to its chord"
        if finding.contrast < config.min_slope_contrast:
            lacking = f"and even a corner needs {config.min_slope_contrast:g}"
        elif finding.contrast < config.min_bend_contrast:
            lacking = f"but no corner stands out, and a smooth bend needs {config.min_bend_contrast:g}"
        return (
            f"The slopes of the two arms have a contrast of {finding.contrast:.2f}, {lacking}. "
            "A wider range may show a knee."
        )
    if finding.reason is Reason.LEVEL_SHIFT:
        return "The curve jumps there and keeps its slope. To find a knee, look at each side on its own."
    if finding.reason is Reason.PEAK:
        return (
            f"It has a {'peak' if finding.concave else 'trough'} there, and gives back at least half of its "
            "change. To find a knee, look at each side on its own."
        )
    return (
        "It is S-shaped or swings to and fro, so no one bend describes it. Try robust_knees (--all), or "
        "narrow the range to one bend."
    )
