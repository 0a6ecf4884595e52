"""A curve's one knee, or the reason why there is none, as read from its model."""

from typing import Any

import numpy as np

from suffice.knees.broken_line import line_through
from suffice.knees.changes import UnitChange
from suffice.knees.config import Curvature, Direction, Floats
from suffice.knees.confirm import Confirmation
from suffice.knees.locate import Location, locate
from suffice.knees.model import CurveModel, knee_of_shape
from suffice.knees.outline import above_chord
from suffice.knees.reasons import Reason
from suffice.knees.records import Knee
from suffice.knees.results import KneeResult
from suffice.knees.screened import ScreenedCurve
from suffice.knees.wording import format_x

FEW_POINTS = 12
Polyline = tuple[Floats, Floats]


def single_knee(
    screened: ScreenedCurve, curvature: Curvature | None, direction: Direction | None
) -> KneeResult:
    if screened.obstacle is not None:
        return KneeResult(is_clear=False, **obstacle_fields(screened))
    model = screened.model
    fit = fitted_polyline(model)
    concave = None if curvature is None else curvature == "concave"
    rises = None if direction is None else direction == "increasing"
    main_rises = bool(model.hypothesis.fit[-1] > model.hypothesis.fit[0])
    knee = model.knee if model.reason is None else None
    if knee is not None and concave in (None, knee.concave) and rises in (None, main_rises):
        return _result(screened, knee, main_rises, fit, is_main=True)
    # A peak's own corner is no knee, and neither is the one knee of another shape.
    has_others = model.reason is not Reason.PEAK and (knee is None or len(model.changes) > 1)
    may_choose = has_others and changes_probability(model) >= screened.options.config.min_probability
    if (curvature or direction) and may_choose and (chosen := knee_of_shape(model, concave, rises)):
        return _result(screened, *chosen, fit, is_main=False)

    fields = abstention_fields(screened, model)
    if knee is not None:
        asked = " and ".join(filter(None, (curvature, direction)))
        fields["reason"] = Reason.SHAPE_MISMATCH
        fields["detail"] = (
            f"The curve is {' and '.join(_shape(knee, main_rises))}, not {asked}. It bends near "
            f"{format_x(fields['candidate'].knee_x, 4)}; robust_knee with no shape given reports that."
        )
    return KneeResult(is_clear=False, **fields, **screened.shared_fields(fit, []))


def fitted_polyline(model: CurveModel) -> Polyline:
    """Return the fitted curve: the broken line if changes were read from one, else the verdict's own fit."""
    groups, hypothesis = model.posterior.groups, model.hypothesis
    if model.broken_line is not None:
        return model.broken_line.polyline()
    if model.reason is Reason.WITHIN_NOISE:
        return line_through(groups, np.empty(0), np.empty(0)).polyline()
    x, y = groups.x, hypothesis.fit
    if hypothesis.vertex is None:
        return x, y
    place, level = hypothesis.vertex
    at = int(x.searchsorted(place))
    if not 1 < at < x.size - 1:
        return x, y
    return np.concatenate([x[:at], [place], x[at:]]), np.concatenate([y[:at], [level], y[at:]])


def changes_probability(model: CurveModel) -> float:
    """Return the probability of any verdict that has a change."""
    plain = (Reason.WITHIN_NOISE, Reason.WEAK_SLOPE_CHANGE, Reason.UNDECIDED)
    return min(sum(chance for reason, chance in model.probabilities.items() if reason not in plain), 1.0)


def obstacle_fields(screened: ScreenedCurve) -> dict[str, Any]:
    reason, detail = screened.obstacle or (None, "")
    fit = None if reason is Reason.TOO_FEW_POINTS else (np.array([0.0, 1.0]), np.full(2, screened.level))
    return {"reason": reason, "detail": detail, **screened.shared_fields(fit, [])}


def probability_fields(model: CurveModel, probability: float) -> dict[str, Any]:
    ranked = sorted(model.probabilities.items(), key=lambda item: -item[1])
    named = {str(reason or "KNEE"): chance for reason, chance in ranked}
    return {"probability": probability, "probabilities": named}


def abstention_fields(screened: ScreenedCurve, model: CurveModel) -> dict[str, Any]:
    """Return why there is no knee, and the best candidate for one."""
    curve = screened.curve
    feature = None
    if model.reason is Reason.LEVEL_SHIFT:
        feature = curve.sample(model.changes[0].place)
    elif model.reason is Reason.PEAK:
        peak = model.hypothesis.places[model.hypothesis.weights.argmax()]
        feature = locate(curve, min(model.changes, key=lambda change: abs(change.place - peak))).x
    candidate = None
    if model.reason is Reason.SEVERAL_BENDS and (chosen := knee_of_shape(model, None, None)):
        candidate = describe_knee(screened, chosen[0], is_main=False)
    elif model.knee is not None and feature is None:
        candidate = describe_knee(screened, model.knee, is_main=True)
    likeliest = max(
        chance for reason, chance in model.probabilities.items() if reason is not Reason.WITHIN_NOISE
    )
    return {
        "reason": model.reason,
        "detail": _explanation(screened, model),
        "feature_x": feature,
        "candidate": candidate,
        **probability_fields(model, likeliest),
    }


def describe_knee(screened: ScreenedCurve, knee: UnitChange, is_main: bool) -> Knee:
    return _described(screened, knee, locate(screened.curve, knee, is_main), is_main)


def _described(screened: ScreenedCurve, knee: UnitChange, location: Location, is_main: bool) -> Knee:
    """The main knee's arms reach the curve's ends, and another's reach the changes beside it."""
    curve, model, place = screened.curve, screened.model, location.place
    start, stop = 0.0, 1.0
    if is_main:
        fit = model.posterior.groups.x, model.knee_hypothesis.fit
        if model.reason is None and model.broken_line is None:
            fit = fitted_polyline(model)
    else:
        fit = fitted_polyline(model)
        edges = [
            edge
            for one in model.changes
            for edge in ((one.start, one.stop) if one.is_shift else (one.place,))
        ]
        start = max((edge for edge in edges if edge < min(knee.place, place)), default=0.0)
        stop = min((edge for edge in edges if edge > max(knee.place, place)), default=1.0)
    first, level, last = np.interp([start, place, stop], *fit).tolist()
    per_unit = curve.y_scale.span / curve.x_scale.span
    return Knee(
        knee_x=location.x,
        knee_y=float(curve.y_scale.value(level)),
        knee_index=location.index,
        ci90=location.ci90,
        kind="corner" if knee.kind == "corner" else "bend",
        slope_left=per_unit * (level - first) / (place - start),
        slope_right=per_unit * (last - level) / (stop - place),
        interval=location.interval,
    )


def knee_warnings(screened: ScreenedCurve, place: float) -> list[str]:
    curve, warnings = screened.curve, []
    if not curve.distinct[1] < place < curve.distinct[-2]:
        warnings.append("One arm rests on a single x value. If that reading is wrong, so is the knee.")
    if curve.x.size < FEW_POINTS and curve.sigma is None:
        warnings.append(
            f"With {curve.x.size} points, the noise is only roughly known, and so is the interval."
        )
    return warnings


def _shape(knee: UnitChange, rises: bool) -> tuple[Curvature, Direction]:
    return "concave" if knee.concave else "convex", "increasing" if rises else "decreasing"


def _result(
    screened: ScreenedCurve, knee: UnitChange, rises: bool, fit: Polyline, is_main: bool
) -> KneeResult:
    curve, model = screened.curve, screened.model
    location = locate(curve, knee, is_main)
    is_steep_first = knee.concave == rises
    half_range = None
    if not is_main:
        detail = (
            "The curve has other changes, and this is the first large one of the shape that was asked for."
        )
    elif knee.kind == "corner":
        detail = "It is a corner: a change of slope that stays put when the range changes."
    else:
        half_range = curve.place(_on_half_range(model, knee, location.place, is_steep_first))
        detail = (
            "It is a smooth bend, placed where the curve is farthest from its chord, so it depends on the "
            f"range: with half of the flat arm cut off, it lies at {format_x(half_range, 4)}."
        )
    if len(model.changes) > 1:
        detail += f" robust_knees (--all) lists {len(model.changes)} changes."
    curvature, direction = _shape(knee, rises)
    return KneeResult(
        is_clear=True,
        detail=detail,
        half_range_x=half_range,
        curve=curvature,
        direction=direction,
        _confirmation=Confirmation(
            curve.x, curve.y, location.place, knee.concave, is_steep_first, screened.options.config
        ),
        **vars(_described(screened, knee, location, is_main)),
        **probability_fields(model, model.probabilities[None] if is_main else changes_probability(model)),
        **screened.shared_fields(fit, knee_warnings(screened, location.place)),
    )


def _on_half_range(model: CurveModel, knee: UnitChange, place: float, is_steep_first: bool) -> float:
    """Return where the fitted bend lies once the outer half of its flat arm is gone."""
    low, high = (0, (1 + place) / 2) if is_steep_first else (place / 2, 1)
    fit_x = model.posterior.groups.x
    x = np.concatenate([[low], fit_x[(fit_x > low) & (fit_x < high)], [high]])
    heights = above_chord(x, np.interp(x, fit_x, model.hypothesis.fit))
    return float(x[heights.argmax() if knee.concave else heights.argmin()])


def _explanation(screened: ScreenedCurve, model: CurveModel) -> str:
    needed, hypothesis = screened.options.config.min_probability, model.hypothesis
    chance = model.probabilities[None]
    doubt = f"A knee has probability {int(100 * chance) / 100:.2f}, and needs {needed:g}."
    if model.reason is Reason.WITHIN_NOISE:
        return (
            f"{doubt} A line with noise, which may be correlated, has "
            f"{model.probabilities[Reason.WITHIN_NOISE]:.2f}. If there is a knee, more points, repeated "
            "readings or a wider range would show it."
        )
    if model.reason is Reason.UNDECIDED:
        return f"{doubt} A jump, a second bend or a drift may explain the curve. More points would tell."
    if model.reason is Reason.WEAK_SLOPE_CHANGE:
        lacking = "but the curve stays too close to its chord"
        if hypothesis.contrast < hypothesis.needed_contrast:
            kind = "a corner" if hypothesis.is_corner else "a bend this smooth"
            lacking = f"and {kind} needs {hypothesis.needed_contrast:.2f}"
        detail = (
            f"The slopes of the two arms have a contrast of {hypothesis.contrast:.2f}, {lacking}. "
            "A wider range may show a knee."
        )
    elif model.reason is Reason.LEVEL_SHIFT and len(model.changes) > 1:
        detail = f"It is the first of {len(model.changes)}, which robust_knees (--all) lists."
    elif model.reason is Reason.LEVEL_SHIFT:
        detail = "The curve jumps there, and is straight on either side."
    elif model.reason is Reason.PEAK:
        detail = (
            f"It has a {'peak' if hypothesis.concave else 'trough'} there, and gives back at least half of "
            "its change. To find a knee, look at each side on its own."
        )
    elif model.changes:
        detail = (
            "No one bend describes it. robust_knees (--all) lists its changes; or give curve and direction "
            "to choose the knee of that shape."
        )
    else:
        detail = "It swings to and fro, and no single change stands out. Narrow the range to one bend."
    return f"{detail} {doubt}" if chance > 1 - needed else detail
