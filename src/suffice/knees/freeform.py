"""The candidate for curves that follow no formula: how likely it is, and how its outline is read."""

import math
from dataclasses import dataclass

import numpy as np

from suffice.knees.config import Floats, Mask, RobustKneeConfig
from suffice.knees.evidence import log_sum
from suffice.knees.pooling import Groups
from suffice.knees.reasons import Reason
from suffice.knees.scatter import median

ROUNDING_STEP = math.sqrt(12)  # in standard deviations of the rounding error
SMOOTH_PRIOR, ERRATIC_PRIOR = 0.3, 0.01
# Slopes under the first count as level; the second is the typical change from one slope to the next.
_LEVEL_SLOPES = np.array([0.005, 0.03, 0.2, 1.2])[:, None]
_CHANGES = np.geomspace(0.02, 2, 7)[:, None, None]

LEAST_HEIGHT = 0.05  # of a knee above the chord, as a share of the range of y
LONE_HEIGHT = 0.3  # the same when one sample makes the shorter arm
NEARLY_FARTHEST = 0.75  # a corner is the knee only if it stands this high, relative to the farthest point
TURN_BACK = 0.5  # a curve that gives back this share of its rise has a peak
# One bend fills at least half of the box between the chord and the knee. Real ones get some slack.
LEAST_FILL = 1 / 3
OTHER_LOBE = 0.25  # how far one bend may cross to the other side of its chord, relative to its height
SHIFT_PURITY = 0.15  # what a level shift may leave unexplained, as a share of its jump
SHORTEST_LEVEL = 0.05  # a jump nearer than this to an end is a steep arm
STRAIGHT_ARM = (
    0.15  # how far an arm of a rounded corner may leave its own chord, relative to the knee's height
)
CORNER_REACH = 0.05  # turning within this share of the shorter arm counts as one corner
COLLAPSE = 6.0  # a slope that drops by this factor, for good, marks where the flat part begins
LEVEL_SLOPE = 0.02  # on the unit square, slopes under this look alike
GENTLE_SLOPE = 0.3  # below this, turning is measured by difference, so that a smooth summit is no corner


@dataclass(frozen=True)
class Outline:
    """A curve's main feature. `reason` is None for a knee, and `at` is the feature's group."""

    reason: Reason | None
    at: int
    heights: Floats  # above the chord, positive on the side of the main bulge
    concave: bool
    contrast: float
    is_corner: bool
    is_sharp: bool  # whether the corner is at `at` itself, and not rounded


def log_evidence(groups: Groups, least_sd: float) -> tuple[float, float]:
    """Return the evidence for a free curve whose slope changes gradually, and for one whose slope is erratic.

    Slopes are compared by ratio (through asinh), so a steep arm may be rough while a flat one is not. Their
    changes have heavy tails (Student's t with 2 degrees of freedom), so one of them may be a corner. The
    erratic curve is a running total of independent amounts, which has no knee.
    """
    run = np.diff(groups.x)
    slopes = np.diff(groups.y) / run
    # Rounding makes slopes that are exactly equal, and that must not count as smoothness.
    level = _LEVEL_SLOPES + ROUNDING_STEP * least_sd / run.mean()
    ratios = np.arcsinh(slopes / level)
    stretch = run**2 * (slopes**2 + level**2)
    # The Jacobian, and a flat prior on the one slope that is free.
    constant = -np.log(stretch).sum(1) / 2 - math.log(10 * _LEVEL_SLOPES.size * _CHANGES.size)
    blur = 3 * least_sd**2 / stretch

    def total(squares: Floats) -> float:
        tails = np.log(2 + squares / _CHANGES**2).sum(2)
        return log_sum(constant - 1.5 * tails - squares.shape[1] * np.log(_CHANGES[..., 0]))

    def scattered(*arms: Floats) -> float:
        typical = np.repeat([median(arm) for arm in arms], [arm.size for arm in arms])
        # Each arm's typical slope, and each border between arms, was chosen to fit.
        chosen = sum(math.log(arm.size) / 2 for arm in arms) + (len(arms) - 1) * math.log(10 * slopes.size)
        return total(np.square(ratios - np.arcsinh(typical / level)) + blur) - chosen

    gradual = total(np.square(np.diff(ratios)) + blur[:, 1:] + blur[:, :-1])
    farthest = 1 + np.abs(above_chord(groups.x, groups.y))[1:-1].argmax()
    bent = np.logaddexp(gradual, scattered(slopes[:farthest], slopes[farthest:]) - math.log(10))
    return float(bent) + math.log(SMOOTH_PRIOR), scattered(slopes) + math.log(ERRATIC_PRIOR)


def slope_contrast(place: Floats, height: Floats, rise: Floats) -> Floats:
    """Compare the two arms of a knee that stands `height` above a chord that rises by `rise`."""
    left, right = rise + height / place, rise - height / (1 - place)
    return np.asarray(np.abs(left - right) / (np.abs(left) + np.abs(right) + 1e-12))


def least_height(x: Floats, place: Floats) -> Floats:
    """Return how high a knee must stand: the fewer samples its shorter arm has, the higher."""
    before = np.interp(place, x, np.arange(x.size))
    return np.asarray(
        np.maximum(LEAST_HEIGHT, LONE_HEIGHT / np.maximum(np.minimum(before, x.size - 1 - before), 1))
    )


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
    one_bend &= -heights.min() <= OTHER_LOBE * height

    # An arm that sags towards the chord only sharpens the knee.
    bows = [above_chord(x[arm], heights[arm]).max() for arm in (slice(at + 1), slice(at, None))]
    straight = all(bow <= STRAIGHT_ARM * height for bow in bows)
    is_corner = straight or corner is not None

    def outline(reason: Reason | None, place: int = at) -> Outline:
        return Outline(reason, place, heights, concave, contrast, is_corner, corner is not None)

    if (shift := _level_shift(x, y)) is not None and not (cliff_is_knee and one_bend):
        return outline(Reason.LEVEL_SHIFT, shift)
    if height < least_height(x, x[at]):
        return outline(Reason.WEAK_SLOPE_CHANGE)
    top = int(y.argmax() if concave else y.argmin())
    if max(_swing(y[: top + 1]), _swing(y[top:])) >= TURN_BACK / 2:
        return outline(Reason.SEVERAL_BENDS)
    if -heights.min() < TURN_BACK * height and turns_back(x[top], signed[top], y[-1]):
        return outline(Reason.PEAK, top)
    if not one_bend and contrast >= config.min_slope_contrast:
        spike = -heights.min() < height / 10 and abs(y[at] - y[0]) > abs(y[-1] - y[0]) / 2 and top == at
        return outline(Reason.PEAK if spike else Reason.SEVERAL_BENDS)
    contrast_at_top = float(slope_contrast(x[farthest], signed[farthest], y[-1]))
    least = config.min_slope_contrast if straight else config.min_bend_contrast
    return outline(None if max(contrast, contrast_at_top) >= least else Reason.WEAK_SLOPE_CHANGE)


def _swing(y: Floats) -> float:
    """Return the largest move against the curve's main direction."""
    return float(min((np.maximum.accumulate(y) - y).max(), (y - np.minimum.accumulate(y)).max()))


def _level_shift(x: Floats, y: Floats) -> int | None:
    """Return the group before a jump that leaves the curve straight once it is taken out."""
    run, rise = np.diff(x), np.diff(y)
    excess = rise - median(rise / run) * run
    at = int(np.abs(excess).argmax())
    if not 1 <= at < x.size - 2 or min(x[at], 1 - x[at + 1]) < SHORTEST_LEVEL:
        return None
    # A sample or a group may lie partway up the jump.
    near = slice(max(at - 1, 1), min(at + 2, x.size - 2))
    jump = excess[near].sum()
    sharp = abs(excess[at]) >= abs(jump) / 2
    excess[near] = 0
    left_over = np.ptp(above_chord(x, np.append(0, excess.cumsum())))
    return at if sharp and left_over <= SHIFT_PURITY * abs(jump) else None


def _dominant_corner(x: Floats, y: Floats, heights: Floats, least_contrast: float) -> int | None:
    """Return the vertex of the concave hull where the flat part begins, or that does most of the turning."""
    if y[-1] < y[0]:
        mirrored = _dominant_corner(1 - x[::-1], y[::-1], heights[::-1], least_contrast)
        return None if mirrored is None else x.size - 1 - mirrored
    vertices = np.array(_upper_hull(x.tolist(), y.tolist()))
    inner = vertices[1:-1]
    if not inner.size:
        return None
    slopes = np.diff(y[vertices]) / np.diff(x[vertices])
    near_top = heights[inner] >= NEARLY_FARTHEST * heights.max()

    # The arrival must be that steep in the data too, and not only where the hull bridges a dent.
    arrival = np.minimum(slopes[:-1], (y[inner] - y[inner - 1]) / (x[inner] - x[inner - 1]))
    steepest_later = np.maximum.accumulate(np.abs(np.diff(y) / np.diff(x))[::-1])[::-1]
    collapse = np.arcsinh(arrival / LEVEL_SLOPE) - np.arcsinh(steepest_later[inner] / LEVEL_SLOPE)
    collapse *= (near_top | (inner > heights.argmax())) & (inner < x.size - 2)
    if collapse.max() >= math.log(COLLAPSE):
        return int(inner[collapse.argmax()])

    turns, places = -np.diff(np.arcsinh(slopes / GENTLE_SLOPE)) * near_top, x[inner]
    reach = CORNER_REACH * np.minimum(places, 1 - places)
    together = np.abs(places - places[:, None]) <= reach[:, None]
    nearby = together @ turns
    best = nearby.argmax()
    # A contrast is the tanh of half the logarithm of the slopes' ratio.
    if math.tanh(nearby[best] / 2) < least_contrast or 2 * nearby[best] <= turns.sum():
        return None
    return int(inner[(turns * together[best]).cumsum().searchsorted(nearby[best] / 2)])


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
