"""One reading of a curve, from which both `robust_knee` and `robust_knees` answer. All on the unit square."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from suffice.knees import priors
from suffice.knees.broken_line import BrokenLine
from suffice.knees.changes import ChangeKind, UnitChange, knots_as_changes, level_shift, list_changes
from suffice.knees.config import Floats, RobustKneeConfig
from suffice.knees.knot_search import least_squares_line
from suffice.knees.outline import above_chord, turns_back
from suffice.knees.pooling import Groups
from suffice.knees.posterior import Hypothesis, Posterior, place_quantiles, posterior
from suffice.knees.reasons import Reason


@dataclass(frozen=True)
class CurveModel:
    """The verdict (None is one main knee), and every change. A main knee is always among the changes."""

    posterior: Posterior
    reason: Reason | None
    hypothesis: Hypothesis  # the one behind the verdict; for a noisy line, the likeliest other
    probabilities: dict[Reason | None, float]
    changes: list[UnitChange]
    knee: UnitChange | None  # the main knee or, without one, the best candidate
    knee_hypothesis: Hypothesis  # the one behind it
    broken_line: BrokenLine | None = None  # if the changes were read from it
    n_slight: int = 0  # changes of slope that are real, but too slight to list


def fit_model(groups: Groups, config: RobustKneeConfig, tails: Floats) -> CurveModel:
    """Read a curve. Each change gets an interval for each of `tails`, which are one-sided probabilities."""
    found = posterior(groups, config)
    probabilities = found.probabilities()
    reason, hypothesis = _verdict(found, probabilities, config.min_probability)
    bends = [
        one for kind in (None, Reason.WEAK_SLOPE_CHANGE) for one in found.hypotheses if one.reason is kind
    ]
    knee_hypothesis = bends[0] if bends else hypothesis
    knee = _as_change(knee_hypothesis, groups, tails) if bends else None
    model = CurveModel(found, reason, hypothesis, probabilities, [], knee, knee_hypothesis)
    if reason in (Reason.WITHIN_NOISE, Reason.UNDECIDED):
        if knee is None:
            [knee] = knots_as_changes(least_squares_line(groups, 1), groups, found.noise, tails)
        return replace(model, knee=knee)

    listed: list[UnitChange] = []
    search = found.broken_line
    if search is not None and (search.line.places.size > 1 or reason is Reason.SEVERAL_BENDS):
        listed, n_slight = list_changes(search.line, groups, search.regression.noise, tails, config)
        model = replace(model, n_slight=n_slight)
    is_second_best = (
        reason in (Reason.LEVEL_SHIFT, Reason.SEVERAL_BENDS) and probabilities[None] > probabilities[reason]
    )
    if is_second_best and len(listed) < 2:
        return replace(model, reason=Reason.UNDECIDED, hypothesis=knee_hypothesis)
    if reason is None and knee is not None:
        changes, knee = _with_knee(listed if found.has_more else [], knee, found)
    else:
        changes = _without_knee(listed, model, tails, config)
    is_from_line = len(changes) > 1 or changes is listed
    line = search.line if search is not None and is_from_line else None
    return _renamed(replace(model, changes=changes, knee=knee, broken_line=line))


def forced_model(model: CurveModel, tails: Floats, count: int) -> CurveModel:
    """Return the least-squares broken line with `count` corners, whatever the evidence says."""
    groups = model.posterior.groups
    if not count:
        return replace(model, changes=[], broken_line=None, n_slight=0)
    line = least_squares_line(groups, count)
    changes = knots_as_changes(line, groups, model.posterior.noise, tails)
    return replace(model, changes=changes, broken_line=line, n_slight=0)


def knee_of_shape(
    model: CurveModel, concave: bool | None, rises: bool | None
) -> tuple[UnitChange, bool] | None:
    """Choose among several changes the knee of a given shape, and say whether its steep arm rises.

    Neighbouring changes that turn the same way offer one knee, the farthest from their chord. Either edge of
    a jump or a ramp is a corner.
    """
    turns = [edge for change in model.changes for edge in _edges(change)]
    x, fit = model.posterior.groups.x, model.hypothesis.fit
    if model.broken_line is not None:
        x, fit = model.broken_line.vertices
    places = np.array([0, *(turn.place for turn in turns), 1])
    levels = np.interp(places, x, fit)
    offers, first = [], 0
    for side, members in groupby(turns, lambda turn: turn.concave):
        run = list(members)
        around = slice(first, first + len(run) + 2)
        first += len(run)
        start, *inner, stop = places[around]
        low, *_, high = levels[around]
        if not start < min(inner) <= max(inner) < stop:
            continue
        heights = above_chord(places[around], levels[around])[1:-1]
        at = int(np.abs(heights).argmax())
        is_peak = turns_back((inner[at] - start) / (stop - start), heights[at], high - low)
        if concave in (None, side) and rises in (None, high > low) and not is_peak:
            offers.append((abs(heights[at]), run[at], bool(high > low)))
    needed = max(priors.RIVAL_KNEE * max((height for height, *_ in offers), default=0), priors.LEAST_HEIGHT)
    return next(((knee, goes_up) for height, knee, goes_up in offers if height >= needed), None)


def _edges(change: UnitChange) -> list[UnitChange]:
    if not change.is_shift:
        return [change]
    return [
        UnitChange("corner", place, place, place, change.intervals, concave)
        for place, concave in ((change.start, change.concave), (change.stop, not change.concave))
    ]


def _verdict(
    found: Posterior, probabilities: dict[Reason | None, float], needed: float
) -> tuple[Reason | None, Hypothesis]:
    lead = found.hypotheses[0]
    if lead.reason is None and probabilities[None] >= needed:
        return None, lead
    line = probabilities[Reason.WITHIN_NOISE]
    rival = next((one for one in found.hypotheses if one.reason is not None), None)
    if rival is None or rival.probability < line:
        return Reason.WITHIN_NOISE, lead
    # A gentle arc is no claim of a change, so it need only be likelier than the line.
    if rival.reason is not Reason.WEAK_SLOPE_CHANGE and line > 1 - needed:
        return Reason.WITHIN_NOISE, lead
    return rival.reason, rival


def _renamed(model: CurveModel) -> CurveModel:
    """Make an abstention's reason true of the changes that are listed."""
    changes, reason = model.changes, model.reason
    if reason in (None, Reason.PEAK) or not changes:
        return model
    reason = Reason.LEVEL_SHIFT if all(change.is_shift for change in changes) else Reason.SEVERAL_BENDS
    if reason is model.reason:
        return model
    probabilities = dict(model.probabilities)
    probabilities[reason] = probabilities.get(reason, 0) + probabilities.pop(model.reason)
    return replace(model, reason=reason, probabilities=probabilities)


def _as_change(hypothesis: Hypothesis, groups: Groups, tails: Floats) -> UnitChange:
    place, intervals = place_quantiles(hypothesis, tails)
    if groups.is_merged and hypothesis.vertex is None and hypothesis.places.size == 1:
        place = _farthest_sample(groups, hypothesis)
    kind: ChangeKind = "corner" if hypothesis.is_corner else "bend"
    return UnitChange(kind, place, place, place, intervals, hypothesis.concave)


def _farthest_sample(groups: Groups, hypothesis: Hypothesis) -> float:
    """Place a corner among the samples of the groups around it."""
    at = int(groups.x.searchsorted(hypothesis.places[0]))
    around = [at - 1, at + 1]
    rows = slice(*groups.sample_x.searchsorted(groups.x[around]))
    x = groups.sample_x[rows]
    heights = groups.sample_y[rows] - x * np.diff(hypothesis.fit[around]) / np.diff(groups.x[around])
    return float(x[heights.argmax() if hypothesis.concave else heights.argmin()])


def _shift_of(hypothesis: Hypothesis, groups: Groups, tails: Floats) -> UnitChange:
    """Return the jump of a fit that is straight but for it."""
    x, fit = groups.x, hypothesis.fit
    at = int(x.searchsorted(hypothesis.places[0]))
    # A group may lie partway up the jump.
    first, last = max(at - 1, 1), min(at + 2, x.size - 2)
    before = np.polyfit(x[[max(first - 5, 0), first]], fit[[max(first - 5, 0), first]], 1)
    after = np.polyfit(x[[last, min(last + 5, x.size - 1)]], fit[[last, min(last + 5, x.size - 1)]], 1)
    return level_shift(groups, x[max(first - 10, 0)], x[min(last + 10, x.size - 1)], before, after, tails)


def _without_knee(
    listed: list[UnitChange], model: CurveModel, tails: Floats, config: RobustKneeConfig
) -> list[UnitChange]:
    """Return the changes of a curve that has no main knee: the broken line's, or the verdict's own."""
    found = model.posterior
    has_shift = any(change.is_shift for change in listed)
    if model.reason is Reason.WEAK_SLOPE_CHANGE:
        # Straight pieces fit any arc. They count where they fit best, or where the curve turns both ways.
        turns_both_ways = has_shift or len({change.concave for change in listed}) > 1
        is_no_arc = turns_both_ways or (found.is_broken_line_best and len(listed) > 1)
        is_no_line = model.probabilities[Reason.WITHIN_NOISE] <= 1 - config.min_probability
        return listed if is_no_arc and is_no_line else []
    if model.reason is Reason.LEVEL_SHIFT and not (has_shift and len(listed) > 1):
        return [_shift_of(model.hypothesis, found.groups, tails)]
    if model.reason is Reason.PEAK and len(listed) < 2:
        return [_as_change(model.hypothesis, found.groups, tails)]
    return listed


def _with_knee(
    listed: list[UnitChange], knee: UnitChange, found: Posterior
) -> tuple[list[UnitChange], UnitChange]:
    """Make the main knee one of the changes. Return them, and the knee."""

    def distance(at: int) -> float:
        return max(listed[at].start - knee.place, knee.place - listed[at].stop, 0)

    is_alike = [not change.is_shift and change.concave == knee.concave for change in listed]
    at_hand = [
        at
        for at, change in enumerate(listed)
        if is_alike[at] or (change.is_shift and distance(at) <= priors.LONGEST_RAMP)
    ]
    if not at_hand:
        return _in_order([*listed, knee]), knee
    first = last = min(at_hand, key=distance)
    nearest = listed[first]
    if nearest.is_shift:
        rivals = [change for change, alike in zip(listed, is_alike, strict=True) if alike]
        if nearest.kind == "jump" and (rival := _nearly_farthest(rivals, found)):
            return listed, rival
        # The knee is one edge of the cliff, and the other edge is then a corner too.
        [other] = [edge for edge in _edges(nearest) if edge.concave != knee.concave]
        is_beside = other.place < knee.place if other.place == nearest.start else other.place > knee.place
        return _in_order([*listed[:first], knee, *([other] if is_beside else []), *listed[first + 1 :]]), knee
    if (
        found.is_broken_line_best
        and len(listed) > 1
        and found.broken_line
        and not found.broken_line.is_smooth
    ):
        return listed, nearest
    # Otherwise its neighbours that turn the same way only trace it.
    while first and is_alike[first - 1]:
        first -= 1
    while last + 1 < len(listed) and is_alike[last + 1]:
        last += 1
    return _in_order([*listed[:first], knee, *listed[last + 1 :]]), knee


def _nearly_farthest(changes: list[UnitChange], found: Posterior) -> UnitChange | None:
    """Return the highest of `changes` above the chord, if it stands nearly as high as the farthest point."""
    x = found.groups.x
    heights = np.abs(above_chord(x, found.hypotheses[0].fit))
    highest = max(changes, key=lambda change: float(np.interp(change.place, x, heights)), default=None)
    is_high = highest and np.interp(highest.place, x, heights) >= priors.NEARLY_FARTHEST * heights.max()
    return highest if is_high else None


def _in_order(changes: list[UnitChange]) -> list[UnitChange]:
    return sorted(changes, key=lambda change: change.place)
