"""Every change of a curve, and the straight pieces between them, as read from its model."""

from typing import Any

import numpy as np

from suffice.core.errors import InputError
from suffice.knees.broken_line import BrokenLine, line_through, settled_corner, standard_errors
from suffice.knees.changes import UnitChange, summary_knots, with_sharp_shifts
from suffice.knees.knot_search import MOST_KNOTS
from suffice.knees.locate import locate
from suffice.knees.model import CurveModel, forced_model
from suffice.knees.pooling import Groups
from suffice.knees.reasons import Reason
from suffice.knees.records import Change, Knee, Segment
from suffice.knees.results import KneesResult
from suffice.knees.scatter import student_quantile
from suffice.knees.screened import FEWEST_POINTS, ScreenedCurve
from suffice.knees.single import (
    Polyline,
    abstention_fields,
    changes_probability,
    describe_knee,
    fitted_polyline,
    knee_warnings,
    obstacle_fields,
    probability_fields,
)


def several_knees(screened: ScreenedCurve, count: int | None) -> KneesResult:
    if count:
        _check_count(screened, count)
    if screened.obstacle is not None:
        return KneesResult(is_clear=False, **obstacle_fields(screened))
    model = screened.model
    if count is not None:
        model = forced_model(model, screened.options.tails, count)
    groups = with_sharp_shifts(model.posterior.groups, model.changes)
    line = _summary_line(model, groups, is_forced=bool(count))
    # The summary leaves out slight knots, and a smooth bend's or a gentle arc's curvature.
    is_summary_whole = count is not None or _is_one_formula(model) or model.reason is Reason.WITHIN_NOISE
    if model.broken_line is not None:
        is_summary_whole = line.places.size == model.broken_line.places.size or all(
            change.is_shift for change in model.changes
        )
    fit = line.polyline() if is_summary_whole else fitted_polyline(model)
    segments = _segments(screened, model, groups, line)
    changes = tuple(
        _described(
            screened, change, fit, before, after, is_main=change is model.knee and model.reason is None
        )
        for change, before, after in zip(model.changes, segments, segments[1:], strict=False)
    )
    knees = tuple(_as_knee(change) for change in changes if change.kind in ("corner", "bend"))
    warnings = []
    if len(changes) == 1 and model.changes[0] is model.knee:
        knees = (describe_knee(screened, model.changes[0], is_main=True),)
        warnings = knee_warnings(screened, locate(screened.curve, model.changes[0], is_main=True).place)
    if model.n_slight and changes:
        warnings.append(
            f"Changes of slope too slight to list: {model.n_slight}. Lower min_slope_contrast to see them."
        )
    if count is None and model.broken_line is not None and model.broken_line.places.size >= MOST_KNOTS - 1:
        warnings.append(f"The search stops at {MOST_KNOTS} knots, and there may be more. Split the range.")

    fields: dict[str, Any] = probability_fields(model, changes_probability(model))
    if count is not None:
        found = len(screened.model.changes)
        fields["detail"] = f"The count was given. Left to the evidence, the number of changes is {found}."
        fields["reason"] = None if knees else Reason.NONE_ASKED_FOR
    elif knees:
        fields["detail"] = ""
    else:
        fields = abstention_fields(screened, model) | fields
        if changes:
            fields["detail"] = "The curve jumps, and is straight in between."
    return KneesResult(
        is_clear=bool(knees),
        knees=knees,
        level_shifts=tuple(change.x for change in changes if change.kind in ("jump", "ramp")),
        changes=changes,
        segments=segments,
        **fields,
        **screened.shared_fields(fit, warnings),
    )


def _check_count(screened: ScreenedCurve, count: int) -> None:
    if count > MOST_KNOTS:
        raise InputError(f"n_knees may be at most {MOST_KNOTS}, not {count}. Split the range.")
    distinct, needed = screened.curve.distinct.size, FEWEST_POINTS + 2 * (count - 1)
    if distinct < needed:
        raise InputError(
            f"n_knees={count} needs {needed} distinct x values with a y, and there are {distinct}: "
            "each knee takes two, and a line with its noise three."
        )
    if screened.obstacle is not None:
        raise InputError(f"n_knees={count} cannot be placed. {screened.obstacle[1]}")


def _is_one_formula(model: CurveModel) -> bool:
    """Whether the one change is a jump, or a corner that follows its formula."""
    if len(model.changes) != 1:
        return False
    [change] = model.changes
    return change.is_shift or (change.kind == "corner" and model.hypothesis.vertex is not None)


def _summary_line(model: CurveModel, groups: Groups, is_forced: bool) -> BrokenLine:
    """Return the least-squares broken line that has the listed changes and no others."""
    if is_forced and model.broken_line is not None:
        return model.broken_line
    if _is_one_formula(model) and not model.changes[0].is_shift:
        return settled_corner(groups, model.changes[0].place)
    return line_through(groups, *summary_knots(model.changes))


def _segments(
    screened: ScreenedCurve, model: CurveModel, groups: Groups, line: BrokenLine
) -> tuple[Segment, ...]:
    curve = screened.curve
    _, errors, freedom = standard_errors(line, groups, model.posterior.noise)
    quantiles = [student_quantile(1 - tail, freedom) for tail in screened.options.tails]
    per_unit = curve.y_scale.span / curve.x_scale.span
    # A jump or a ramp is a piece of the line, and no segment.
    pieces, starts, stops = [0], [curve.sample(0)], []
    for change in model.changes:
        pieces.append(pieces[-1] + (2 if change.is_shift else 1))
        if change.is_shift:
            stops.append(curve.sample(change.start))
            starts.append(curve.sample(change.stop))
        else:
            stops.append(locate(curve, change, is_main=change is model.knee).x)
            starts.append(stops[-1])
    stops.append(curve.sample(1))
    segments = []
    for piece, start, stop in zip(pieces, starts, stops, strict=True):
        slope, error = per_unit * float(line.slopes[piece]), per_unit * float(errors[piece])
        ci90, interval = ((slope - quantile * error, slope + quantile * error) for quantile in quantiles)
        segments.append(Segment(start, stop, slope, error, ci90, interval))
    return tuple(segments)


def _described(
    screened: ScreenedCurve, change: UnitChange, fit: Polyline, before: Segment, after: Segment, is_main: bool
) -> Change:
    location = locate(screened.curve, change, is_main)
    y_scale = screened.curve.y_scale
    level = float(y_scale.value(np.interp(location.place, *fit)))
    first, last = y_scale.value(np.array(change.levels)).tolist()
    if is_main:
        level = describe_knee(screened, change, is_main).knee_y
    return Change(
        kind=change.kind,
        x=location.x,
        y=level,
        index=location.index,
        ci90=location.ci90,
        interval=location.interval,
        slope_left=before.slope,
        slope_right=after.slope,
        shift=last - first,
    )


def _as_knee(change: Change) -> Knee:
    return Knee(
        knee_x=change.x,
        knee_y=change.y,
        knee_index=change.index,
        ci90=change.ci90,
        kind="corner" if change.kind == "corner" else "bend",
        slope_left=change.slope_left,
        slope_right=change.slope_right,
        interval=change.interval,
    )
