"""Find isolated wild points without assuming a shape, so that a sharp corner is never mistaken for one."""

import math
from dataclasses import dataclass

import numpy as np

from suffice.knees import priors
from suffice.knees.config import Floats, Indices, Mask
from suffice.knees.inputs import run_lengths, run_starts
from suffice.knees.scatter import MAD_TO_SD, median, roughness, rounding_error

FEWEST_DISTINCT = 5
FEWEST_POINTS = 8
NEIGHBOURS = np.arange(-7, 8)
EXACT = 1e-9  # smaller scatter is floating-point error


@dataclass(frozen=True)
class Outliers:
    """`wild` marks outliers. Those at an end may instead be a one-point steep arm (`leap`), or the short side
    of a step (`dropped`)."""

    wild: Mask
    leap: Mask
    dropped: Mask


def find_outliers(x: Floats, y: Floats, sigma: Floats | None) -> Outliers:
    """Find outliers among points that are sorted by x, and by y among repeats."""
    starts = run_starts(x)
    if starts.size < FEWEST_DISTINCT:
        return Outliers(*np.zeros((3, x.size), bool))
    found = _by_scatter(x, y, starts)
    if sigma is None or not found.wild.any() or found.wild.all():
        return found
    # A reading whose own error explains it is no outlier: it already counts for little.
    off = np.abs(y - np.interp(x, x[~found.wild], y[~found.wild]))
    wild = found.wild & (off > priors.WILD * sigma)
    return Outliers(wild, found.leap & wild, found.dropped & wild)


def _by_scatter(x: Floats, y: Floats, starts: Indices) -> Outliers:
    counts = run_lengths(starts, x.size)
    wild, leap, dropped = np.zeros((3, starts.size), bool)
    centres = y if starts.size == x.size else (y[starts + counts // 2] + y[starts + (counts - 1) // 2]) / 2
    floor = rounding_error(y)
    if starts.size >= FEWEST_POINTS:
        places = x[starts]
        rough = np.abs(roughness(places, centres))
        sd = max(MAD_TO_SD * median(rough), floor, EXACT)
        dropped[_drop_outs(centres, sd)] = True
        dropped[-1 - _drop_outs(centres[::-1], sd)] = True
        wild = dropped.copy() if dropped.any() else _spikes(places, centres, rough, sd)
        kept = np.flatnonzero(~wild)
        if FEWEST_POINTS <= kept.size < wild.size:
            # One outlier can hide another beside it.
            wild[kept] = _spikes(
                places[kept], centres[kept], np.abs(roughness(places[kept], centres[kept])), sd
            )
            kept = np.flatnonzero(~wild)
        if kept.size >= FEWEST_POINTS:
            for order, end in ((kept, slice(None)), (kept[::-1], slice(None, None, -1))):
                local = max(sd, MAD_TO_SD * median(rough[end][2:13]))
                wild[order[0]], leap[order[0]] = _lone_end(places[order], centres[order], local)
        # Repeats that agree with each other vouch for their value.
        wild &= counts < 3
    if starts.size == x.size:
        return Outliers(wild, leap & wild, dropped & wild)
    strays = _stray_repeats(np.abs(y - centres.repeat(counts)), starts, counts, floor)
    return Outliers(
        wild.repeat(counts) | strays, (leap & wild).repeat(counts), (dropped & wild).repeat(counts)
    )


def _local_sd(sizes: Floats, at: Indices) -> Floats:
    if sizes.size < NEIGHBOURS.size:
        return np.full(at.size, MAD_TO_SD * median(sizes))
    centres = np.clip(at, NEIGHBOURS[-1], sizes.size - 1 - NEIGHBOURS[-1])
    return np.asarray(MAD_TO_SD * np.sort(sizes[centres[:, None] + NEIGHBOURS])[:, NEIGHBOURS[-1]])


def _spikes(x: Floats, y: Floats, rough: Floats, sd: float) -> Mask:
    """Mark points far outside all that their neighbours predict.

    A bend, a corner or a step stays between the line across a point and the lines that arrive from either
    side. Looking at second neighbours too catches two outliers in a row.
    """
    wild = np.zeros(x.size, bool)
    # The longer the curve, the farther normal noise strays. The line across a point adds half its variance.
    far_out = max(priors.WILD, math.sqrt(3 * math.log(20 * x.size)))
    for step in (1, 2):
        run, rise = x[step:] - x[:-step], y[step:] - y[:-step]
        across = (rise[:-step] * run[step:] - rise[step:] * run[:-step]) / (run[:-step] + run[step:])
        turns = np.flatnonzero((rise[step:] * rise[:-step] < 0) & (np.abs(across) > far_out * sd))
        if not turns.size:
            continue
        before, after = turns, turns + step
        sign, excess = np.sign(across[turns]), np.abs(across[turns])
        earlier, later = before - step, after + step
        for near, far, other, side in ((before, earlier, later, 1), (after, later, earlier, -1)):
            # Near an end, one line has no slope of its own, and takes the other's.
            far = np.where((far >= 0) & (far < run.size), far, other).clip(0, run.size - 1)
            miss = side * (rise[near] - rise[far] * run[near] / run[far])
            excess = np.minimum(excess, sign * miss)
        suspect = excess > far_out * sd
        if suspect.any():
            limit = np.maximum(
                far_out * _local_sd(rough, turns[suspect] + step - 1), priors.HARMLESS * _spread(y)
            )
            wild[after[suspect][excess[suspect] > limit]] = True
    return wild


def _spread(y: Floats) -> float:
    """Return the range without the two extremes, either of which may be the outlier."""
    return float(np.ptp(np.delete(y, [y.argmin(), y.argmax()])))


def _drop_outs(y: Floats, sd: float) -> Indices:
    """Return a few of the first readings that sit apart at one level, against the trend or all alike."""
    zone = min(2 * priors.MOST_DROP_OUTS, y.size // 4)
    first, rest = y[:zone].tolist(), y[zone:]
    level = float(rest[0])
    farthest = max(first, key=lambda value: abs(value - level))
    jump = farthest - level
    if abs(jump) < 2 * priors.WILD * sd or abs(jump) < priors.LEAP * np.ptp(rest):
        return np.empty(0, np.intp)
    apart = [at for at, value in enumerate(first) if abs(value - level) > abs(jump) / 2]
    unevenness = max(abs(first[at] - farthest) for at in apart)
    # No reading lies on the way, as on a steep arm.
    on_course = [value for at, value in enumerate(first) if at not in apart] + [level]
    gap = min(abs(value - farthest) for value in on_course)
    is_level = gap > 4 * max(unevenness, abs(on_course[0] - on_course[min(1, len(on_course) - 1)]))
    is_against_trend = jump * (level - rest[-1]) < 0
    are_drop_outs = (
        is_level and 2 <= len(apart) <= priors.MOST_DROP_OUTS and (is_against_trend or not unevenness)
    )
    return np.array(apart if are_drop_outs else [], np.intp)


def _lone_end(x: Floats, y: Floats, sd: float) -> tuple[bool, bool]:
    """Say whether the first point leaves the curve on its own, and whether that is a leap along the trend."""
    xs, ys = x[:6].tolist(), y[:6].tolist()

    def miss(at: int, far: int) -> float:
        """How far point `at` is from the line through the next point and `far`, less that line's noise."""
        lever = (xs[at] - xs[at + 1]) / (xs[at + 1] - xs[far])
        off = ys[at] - ys[at + 1] - lever * (ys[at + 1] - ys[far])
        return float(off / (1 + lever + lever**2) ** 0.5)

    # The first two points may be the short side of a step, and share the slope of the others.
    beside = (ys[0] - ys[1] - (xs[0] - xs[1]) * (ys[5] - ys[2]) / (xs[5] - xs[2])) / 2**0.5
    jump = min(miss(0, 2), beside, key=abs)
    if abs(jump) <= priors.WILD * 2**0.5 * sd:
        return False, False
    spread = float(np.ptp(y[1:]))
    sign = np.sign(jump)
    along_trend = sign * (y[1] - y[-1]) >= -priors.WILD * sd and sign * (ys[0] - ys[1]) > 0
    if not along_trend and (ys[0] - ys[1]) * (ys[1] - ys[5]) > 0 and sign * (ys[0] - ys[1]) < 0:
        return False, False  # merely a gentler first step
    # The second point of a real bend leaves the line too, in the same direction.
    supported = sign * max(miss(1, 3), miss(1, 5), key=lambda off: sign * off) > max(
        priors.WILD * sd, abs(jump) / 20
    )
    slopes = np.abs(np.diff(ys) / np.diff(xs))
    if abs(jump) <= priors.HARMLESS * spread or (
        along_trend and (supported or slopes[0] < 2 * slopes[1:].max())
    ):
        return False, False
    return True, bool(along_trend and abs(ys[0] - ys[1]) > priors.LEAP * spread)


def _stray_repeats(distance: Floats, starts: Indices, counts: Indices, floor: float) -> Mask:
    """Mark readings far from the median of three or more at the same x."""
    enough = counts >= 3
    if not enough.any():
        return np.zeros(distance.size, bool)
    # Mean distances, of which the local median is taken: one outlier spoils only its own group's.
    typical = (np.add.reduceat(distance, starts) / np.maximum(counts - 1, 1))[enough]
    limit = np.full(counts.size, np.inf)
    local = np.maximum(_local_sd(typical, np.arange(typical.size)), MAD_TO_SD * median(typical))
    limit[enough] = priors.WILD * np.maximum(local, floor)
    # A group that is wide all through is noisy, not wild.
    strays: Mask = distance > limit.repeat(counts)
    return strays & (np.add.reduceat(strays.astype(int), starts) * 3 <= counts).repeat(counts)
