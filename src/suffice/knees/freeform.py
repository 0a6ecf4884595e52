"""The candidate for curves that follow no formula: how likely it is, and how its outline is read."""

import math
from dataclasses import dataclass

import numpy as np

from suffice.knees.config import Floats, Mask, RobustKneeConfig
from suffice.knees.evidence import log_sum
from suffice.knees.noise import median
from suffice.knees.pooling import Groups
from suffice.knees.reasons import Reason

SMOOTH_PRIOR, ERRATIC_PRIOR = 0.15, 0.01
# Slopes under the first count as level; the second is the typical change from one slope to the next.
_LEVEL_SLOPES = np.array([0.01, 0.07, 0.5])[:, None]
_CHANGES = np.geomspace(0.02, 2, 7)[:, None, None]

LEAST_HEIGHT = 0.05  # of a knee above the chord, as a share of the range of y
NEARLY_FARTHEST = 0.75  # a corner is the knee only if it stands this high, relative to the farthest point
TURN_BACK = 0.5  # a curve that gives back this share of its rise has a peak
# One bend fills at least half of the box between the chord and the knee. Real ones get some slack.
LEAST_FILL = 1 / 3
SHIFT_PURITY = 0.15  # what a level shift may leave unexplained, as a share of its jump
LEVEL_SLOPE = 0.02  # on the unit square, slopes under this look alike


@dataclass(frozen=True)
class Outline:
    """A curve's main feature. `reason` is None for a knee, and `at` is the feature's group."""

    reason: Reason | None
    at: int
    heights: Floats  # above the chord, positive on the side of the main bulge
    concave: bool
    contrast: float
    is_corner: bool = False


def log_evidence(groups: Groups, least_sd: float) -> tuple[float, float]:
    """Return the evidence for a free curve whose slope changes gradually, and for one whose slope is erratic.

    Slopes are compared by ratio (through asinh), so a steep arm may be rough while a flat one is not. Their
    changes have heavy tails (Student's t with 2 degrees of freedom), so one of them may be a corner. The
    erratic curve is a running total of independent amounts, which has no knee.
    """
    run = np.diff(groups.x)
    slopes = np.diff(groups.y) / run
    ratios = np.arcsinh(slopes / _LEVEL_SLOPES)
    stretch = run**2 * (slopes**2 + _LEVEL_SLOPES**2)
    # The Jacobian, and a flat prior on the one slope that is free.
    constant = -np.log(stretch).sum(1) / 2 - math.log(10 * _LEVEL_SLOPES.size * _CHANGES.size)
    blur = 3 * least_sd**2 / stretch

    def total(squares: Floats) -> float:
        tails = np.log(2 + squares / _CHANGES**2).sum(2)
        return log_sum(constant - 1.5 * tails - squares.shape[1] * np.log(_CHANGES[..., 0]))

    smooth = total(np.square(np.diff(ratios)) + blur[:, 1:] + blur[:, :-1])
    typical = np.arcsinh(median(slopes) / _LEVEL_SLOPES)
    erratic = total(np.square(ratios - typical) + blur) - math.log(slopes.size) / 2
    return smooth + math.log(SMOOTH_PRIOR), erratic + math.log(ERRATIC_PRIOR)


def slope_contrast(place: Floats, height: Floats, rise: Floats) -> Floats:
    """Compare the chords of the two arms of a knee that stands `height` above a chord that rises by `rise`."""
    left, right = rise + height / place, rise - height / (1 - place)
    return np.asarray(np.abs(left - right) / (np.abs(left) + np.abs(right) + 1e-12))


def turns_back(place: Floats, height: Floats, rise: Floats) -> Mask:
    first = rise * place + height
    second = rise - first
    sizes = np.abs(first), np.abs(second)
    return np.asarray((first * second < 0) & (np.minimum(*sizes) >= TURN_BACK * np.maximum(*sizes)))


def above_chord(x: Floats, y: Floats) -> Floats:
    return np.asarray(y - y[0] - (y[-1] - y[0]) * (x - x[0]) / (x[-1] - x[0]))


def read_outline(x: Floats, y: Floats, config: RobustKneeConfig, cliff_is_knee: bool) -> Outline:
    """Name the main feature of a curve that is taken to be free of noise."""
    y = (y - y[0]) / max(np.ptp(y), 1e-12)
    signed = above_chord(x, y)
    concave = bool(signed.max() >= -signed.min())
    heights = signed if concave else -signed
    farthest = 1 + int(heights[1:-1].argmax())
    height = heights[farthest]
    corner = _dominant_corner(x, y if concave else -y, heights, config.min_slope_contrast)
    at = farthest if corner is None else corner
    contrast = float(slope_contrast(x[at], signed[at], y[-1]))
    one_bend = np.diff(x) @ (heights[1:] + heights[:-1]) / 2 >= LEAST_FILL * height

    def outline(reason: Reason | None, place: int = at) -> Outline:
        return Outline(reason, place, heights, concave, contrast, corner is not None)

    if (shift := _level_shift(x, y)) is not None and not (cliff_is_knee and one_bend):
        return outline(Reason.LEVEL_SHIFT, shift)
    if height < LEAST_HEIGHT:
        return outline(Reason.WEAK_SLOPE_CHANGE)
    top = int(y.argmax() if concave else y.argmin())
    # A curve that swings to and fro travels much farther than straight to its extreme and on to its end.
    if np.abs(np.diff(y)).sum() > abs(y[top]) + abs(y[-1] - y[top]) + 2:
        return outline(Reason.SEVERAL_BENDS)
    if -heights.min() < TURN_BACK * height and turns_back(x[top], signed[top], y[-1]):
        return outline(Reason.PEAK, top)
    if not one_bend and contrast >= config.min_slope_contrast:
        spike = -heights.min() < height / 10 and abs(y[at] - y[0]) > abs(y[-1] - y[0]) / 2 and top == at
        return outline(Reason.PEAK if spike else Reason.SEVERAL_BENDS)
    least = config.min_bend_contrast if corner is None else config.min_slope_contrast
    return outline(None if contrast >= least else Reason.WEAK_SLOPE_CHANGE)


def _level_shift(x: Floats, y: Floats) -> int | None:
    """Return the group before a jump that leaves the curve straight once it is taken out."""
    run, rise = np.diff(x), np.diff(y)
    excess = rise - median(rise / run) * run
    at = int(np.abs(excess).argmax())
    if not 1 <= at < x.size - 2:
        return None
    # A sample or a group may lie partway up the jump.
    near = slice(max(at - 1, 1), min(at + 2, x.size - 2))
    jump = excess[near].sum()
    sharp = abs(excess[at]) >= abs(jump) / 2
    excess[near] = 0
    left_over = np.ptp(above_chord(x, np.append(0, excess.cumsum())))
    return at if sharp and left_over <= SHIFT_PURITY * abs(jump) else None


def _dominant_corner(x: Floats, y: Floats, heights: Floats, least_contrast: float) -> int | None:
    """Return the vertex of the concave hull that turns more than all others near the top together."""
    vertices = np.array(_upper_hull(x.tolist(), y.tolist()))
    inner = vertices[1:-1]
    turns = -np.diff(np.arcsinh(np.diff(y[vertices]) / np.diff(x[vertices]) / LEVEL_SLOPE))
    turns[heights[inner] < NEARLY_FARTHEST * heights.max()] = 0
    if not turns.size:
        return None
    best = turns.argmax()
    # A contrast is the tanh of half the logarithm of the slopes' ratio.
    sharp = math.tanh(turns[best] / 2) >= least_contrast and 2 * turns[best] > turns.sum()
    return int(inner[best]) if sharp else None


def _upper_hull(x: list[float], y: list[float]) -> list[int]:
    hull = [0]
    for new in range(1, len(x)):
        while len(hull) > 1:
            a, b = hull[-2:]
            if (y[b] - y[a]) * (x[new] - x[a]) > (y[new] - y[a]) * (x[b] - x[a]):
                break
            hull.pop()
        hull.append(new)
    return hull
