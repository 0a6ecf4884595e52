"""Read a broken line as a list of changes: corners, bends, jumps and short ramps. All on the unit square."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from suffice.knees import priors
from suffice.knees.broken_line import SHARP, BrokenLine, standard_errors
from suffice.knees.config import Floats, Mask, RobustKneeConfig
from suffice.knees.noise import Noise
from suffice.knees.outline import above_chord
from suffice.knees.pooling import Groups
from suffice.knees.scatter import MAD_TO_SD, median, student_quantile

ChangeKind = Literal["corner", "bend", "jump", "ramp"]


@dataclass(frozen=True)
class UnitChange:
    """One change, which happens between `start` and `stop`."""

    kind: ChangeKind
    place: float
    start: float
    stop: float
    intervals: Floats  # [tails, 2]
    concave: bool  # of a jump or a ramp: whether it goes down
    levels: tuple[float, float] = (0.0, 0.0)  # and the curve's values at its start and stop

    @property
    def is_shift(self) -> bool:
        return self.kind in ("jump", "ramp")


def knots_as_changes(line: BrokenLine, groups: Groups, noise: Noise, tails: Floats) -> list[UnitChange]:
    """Return a corner or a bend for each knot."""
    errors, _, freedom = standard_errors(line, groups, noise)
    x = groups.x
    after = x.searchsorted(line.places).clip(1, x.size - 1)
    # The data say nothing of the curve between samples.
    spacing = (x[after] - x[after - 1]) * 2 / (groups.width[after] + groups.width[after - 1])
    quantiles = np.array([student_quantile(1 - tail, freedom) for tail in tails])
    ends = line.vertices[0]
    changes = []
    for at, (place, width) in enumerate(zip(line.places.tolist(), line.widths.tolist(), strict=True)):
        reach = np.maximum(quantiles * errors[at], spacing[at] / 4)
        intervals = np.array([np.maximum(place - reach, ends[at]), np.minimum(place + reach, ends[at + 2])]).T
        # Noise rounds a corner over about the error of its place, and sampling over one group.
        is_round = width > max(2 * (x[after[at]] - x[after[at] - 1]), 6 * errors[at], priors.LONGEST_RAMP)
        concave = bool(line.slopes[at + 1] < line.slopes[at])
        changes.append(
            UnitChange(
                "bend" if is_round else "corner", place, place - width, place + width, intervals, concave
            )
        )
    return changes


def list_changes(
    line: BrokenLine, groups: Groups, noise: Noise, tails: Floats, config: RobustKneeConfig
) -> tuple[list[UnitChange], int]:
    """Return the changes that matter, in order, and how many changes of slope are too slight."""
    knots = knots_as_changes(line, groups, noise, tails)
    turns = np.diff(line.slopes)
    ends = line.vertices[0]
    changes: list[UnitChange] = []
    at = 0
    while at < len(knots):
        if (last := _ramp_end(line, groups.x, at)) is not None:
            before, after = (_piece(line, piece) for piece in (at, last + 1))
            # Noise may have misplaced it, so the search reaches a third of the way along both pieces.
            low, high = (2 * ends[[at + 1, last + 1]] + ends[[at, last + 2]]) / 3
            changes.append(level_shift(groups, low, high, before, after, tails))
        else:
            last = at
            while last + 1 < len(knots) and _run_together(line, last):
                if _ramp_end(line, groups.x, last + 1) is not None:
                    break
                last += 1
            changes.append(_joined(knots[at : last + 1], turns[at : last + 1]))
        at = last + 1
    return _that_matter(_apart(changes), line, groups, config)


def _apart(changes: list[UnitChange]) -> list[UnitChange]:
    """Leave out what a jump or a ramp has reached over, once it was placed among the samples."""
    shifts: list[UnitChange] = []
    for change in changes:
        if change.is_shift and (not shifts or shifts[-1].stop < change.start):
            shifts.append(change)
    knees = [
        change
        for change in changes
        if not change.is_shift and not any(shift.start <= change.place <= shift.stop for shift in shifts)
    ]
    return sorted(shifts + knees, key=lambda change: change.place)


def level_shift(
    groups: Groups, low: float, high: float, before: Floats, after: Floats, tails: Floats
) -> UnitChange:
    """Place a jump or a ramp among the samples from `low` to `high`, given the lines before and after it."""
    first = max(int(groups.x.searchsorted(low, "right")) - 1, 0)
    last = min(int(groups.x.searchsorted(high)), groups.x.size - 1)
    rows = slice(groups.starts[first], groups.starts[last] + int(groups.count[last]))
    x, y = groups.sample_x[rows], groups.sample_y[rows]
    off_before, off_after = y - np.polyval(before, x), y - np.polyval(after, x)
    # The squares left by a jump after each sample. It cannot fall between repeats.
    squares = np.square(off_before).cumsum()[:-1] + np.square(off_after)[::-1].cumsum()[::-1][1:]
    squares[x[1:] == x[:-1]] = np.inf
    split = int(squares.argmin())
    size = float(off_before[split] - off_after[split])
    sd = MAD_TO_SD * median(np.minimum(np.abs(off_before), np.abs(off_after)))
    # A sample is on its way if noise cannot have taken it so far from either line.
    margin = max(sd * max(priors.WILD, math.sqrt(3 * math.log(x.size))), abs(size) / 20)
    is_partway = (np.sign(size) * off_before > margin) & (np.sign(size) * off_after < -margin)
    # Only an unbroken run of them around the jump: farther ones are the pieces' own misfit.
    settled = np.flatnonzero(~is_partway)
    start = settled[settled <= split].max(initial=0)
    stop = settled[settled > split].min(initial=x.size - 1)
    levels = float(np.polyval(before, x[start])), float(np.polyval(after, x[stop]))
    if stop > start + 1:
        intervals = np.tile(x[[start, stop]], (tails.size, 1))
        return UnitChange("ramp", x[split + 1], x[start], x[stop], intervals, size < 0, levels)
    variance = max(squares[split] / max(x.size - 1, 1), priors.LEAST_NOISE**2)
    mass = np.exp(np.maximum((squares[split] - squares) / (2 * variance), -100)).cumsum()
    lows, highs = (mass[:-1].searchsorted(mass[-1] * shares) for shares in (tails, 1 - tails))
    intervals = np.array([x[np.minimum(lows, split)], x[np.maximum(highs, split) + 1]]).T
    return UnitChange("jump", x[split + 1], x[start], x[stop], intervals, size < 0, levels)


def spikes(line: BrokenLine, groups: Groups) -> Mask:
    """Mark the few samples for whose sake the line leaves its course and at once comes back."""
    x, y = groups.sample_x, groups.sample_y
    marks = np.zeros(x.size, bool)
    places, levels = (values[1:-1] for values in line.vertices)
    is_close = np.diff(groups.x.searchsorted(places)) <= priors.LONGEST_SPIKE
    for cluster in np.split(np.arange(places.size), np.flatnonzero(~is_close) + 1):
        first, last = cluster[0], cluster[-1]
        if cluster.size < 3:
            continue
        rows = slice(*x.searchsorted(places[[first, last]]))
        beside = [y[rows] - np.polyval(_piece(line, piece), x[rows]) for piece in (first, last + 1)]
        off = np.minimum(*np.abs(beside)) * (beside[0] * beside[1] > 0)
        excursion = np.abs(above_chord(places[cluster], levels[cluster])).max()
        is_far = off > max(excursion / 3, abs(levels[last] - levels[first]) / 2)
        if is_far.sum() <= priors.LONGEST_SPIKE * (cluster.size // 3):
            marks[rows] = is_far
    return marks


def with_sharp_shifts(groups: Groups, changes: list[UnitChange]) -> Groups:
    """Give each pooled group that straddles a jump or a ramp the value at its middle, not its mean."""
    if not groups.is_merged:
        return groups
    y = groups.y.copy()
    first_x, last_x = (
        groups.sample_x[groups.starts],
        groups.sample_x[groups.starts + groups.count.astype(int) - 1],
    )
    for change in changes:
        if change.is_shift:
            straddles = (first_x < change.stop) & (last_x > change.start)
            y[straddles] = np.interp(groups.x[straddles], (change.start, change.stop), change.levels)
    return replace(groups, y=y)


def summary_knots(changes: list[UnitChange]) -> tuple[Floats, Floats]:
    """Return the places and half-widths of the broken line that has these changes and no others."""
    knots = []
    for change in changes:
        if change.is_shift:
            knots += [(change.start, SHARP), (change.stop, SHARP)]
        else:
            knots.append(
                (change.place, max(min(change.place - change.start, change.stop - change.place), SHARP))
            )
    places, widths = np.reshape(knots, (-1, 2)).T
    return places, widths


def _piece(line: BrokenLine, piece: int) -> Floats:
    """Return a straight piece's slope and its value at 0."""
    x, y = line.vertices
    return np.array([line.slopes[piece], y[piece] - line.slopes[piece] * x[piece]])


def _ramp_end(line: BrokenLine, x: Floats, first: int) -> int | None:
    """Return the last knot of a short, steep stretch that begins at knot `first`, if there is one."""
    places, slopes = line.places, line.slopes
    spacing = median(np.diff(x))
    for last in reversed(range(first + 1, places.size)):
        run = places[last] - places[first]
        # Where samples are far apart, rounding is not seen, and the shortest ramp holds one of them.
        is_shortest = (
            run < 2.2 * spacing
            and x.searchsorted(places[last] - run / 10) - x.searchsorted(places[first] + run / 10) <= 1
        )
        if run + line.widths[first] + line.widths[last] > priors.LONGEST_RAMP and not is_shortest:
            continue
        steep = slopes[first + 1 : last + 1]
        beside = max(abs(slopes[first]), abs(slopes[last + 1]))
        if max(steep.min(), -steep.max()) > beside and np.abs(steep).max() > priors.RAMP_STEEPNESS * beside:
            return last
    return None


def _run_together(line: BrokenLine, at: int) -> bool:
    """Whether this knot and the next turn the same way, with little that is straight between them."""
    turns = np.diff(line.slopes[at : at + 3])
    rounded, straight = (lengths[at] for lengths in line.between_knots())
    # A smooth bend has tails, which a small knot some way off stands for.
    is_tail = np.abs(turns).min() < np.abs(turns).max() / 4
    return bool(turns.prod() > 0 and straight < max(rounded * (4 if is_tail else 1), priors.LONGEST_RAMP))


def _joined(knots: list[UnitChange], turns: Floats) -> UnitChange:
    """Return one bend, placed where the pieces before and after the knots would meet."""
    if len(knots) == 1:
        return knots[0]
    shares = (np.abs(turns) + 1e-12) / (np.abs(turns) + 1e-12).sum()
    places = np.array([knot.place for knot in knots])
    place = float(shares @ places)
    intervals = np.tensordot(shares, [knot.intervals for knot in knots], 1)
    intervals += shares @ np.abs(places - place) * np.array([-0.5, 0.5])
    start, stop = knots[0].start, knots[-1].stop
    kind: ChangeKind = "bend" if stop - start > 2 * priors.LONGEST_RAMP else "corner"
    return UnitChange(kind, place, start, stop, intervals.clip(0, 1), knots[0].concave)


def _that_matter(
    changes: list[UnitChange], line: BrokenLine, groups: Groups, config: RobustKneeConfig
) -> tuple[list[UnitChange], int]:
    """Drop the least of the changes, one at a time, while it is too low or its slopes too alike."""
    least = priors.LEAST_LOCAL_HEIGHT * np.ptp(above_chord(groups.x, line(groups.x)))
    slight = 0
    while changes:
        heights, contrasts = _sizes(changes, line)
        places = np.array([change.place for change in changes])
        ranks = np.interp(places, groups.x, np.arange(groups.x.size))
        arms = np.maximum(np.minimum(ranks, groups.x.size - 1 - ranks), 1)
        # An arm of one or two samples may be stray readings.
        needed = np.where(arms < 2.5, priors.LONE_HEIGHT / arms, least + 1e-300)
        margins = np.minimum(
            heights / needed, contrasts / (priors.AMONG_SEVERAL * config.min_slope_contrast + 1e-300)
        )
        at = int(margins.argmin())
        if margins[at] >= 1:
            break
        slight += bool(heights[at] >= needed[at])
        del changes[at]
    return changes, slight


def _sizes(changes: list[UnitChange], line: BrokenLine) -> tuple[Floats, Floats]:
    """Return how far each change stands from the chord between its neighbours, and its slope contrast."""
    edges = [(one.start, one.stop) if one.is_shift else (one.place, one.place) for one in changes]
    x = np.concatenate([[0], np.ravel(edges), [1]]).reshape(-1, 2)
    y = np.interp(x, *line.vertices)
    for at, change in enumerate(changes):
        if change.is_shift:
            y[at, 1], y[at + 1, 0] = change.levels
    run = np.maximum(x[:, 1] - x[:, 0], 1e-12)
    slopes = (y[:, 1] - y[:, 0]) / run
    turns = np.abs(np.diff(slopes))
    is_shift = np.array([change.is_shift for change in changes])
    heights = np.where(is_shift, np.abs(y[1:, 0] - y[:-1, 1]), turns / (1 / run[1:] + 1 / run[:-1]))
    return heights, np.where(is_shift, 1, turns / (np.abs(slopes[1:]) + np.abs(slopes[:-1]) + 1e-12))
