"""Name the main feature of a curve that is taken to be free of noise. All on the unit square."""

import math
from dataclasses import dataclass

import numpy as np

from suffice.knees import priors
from suffice.knees.config import Floats, Mask, RobustKneeConfig
from suffice.knees.reasons import Reason
from suffice.knees.scatter import median


@dataclass(frozen=True)
class Outline:
    """A curve's main feature. `reason` is None for a knee, and `at` is the feature's group."""

    reason: Reason | None
    at: int
    heights: Floats  # above the chord, positive on the side of the main bulge
    concave: bool
    contrast: float
    needed_contrast: float
    is_corner: bool
    is_sharp: bool  # whether the corner is at `at` itself, and not rounded


def slope_contrast(place: Floats, height: Floats, rise: Floats) -> Floats:
    """Compare the two arms of a knee that stands `height` above a chord that rises by `rise`."""
    left, right = rise + height / place, rise - height / (1 - place)
    return np.asarray(np.abs(left - right) / (np.abs(left) + np.abs(right) + 1e-12))


def needed_contrast(fill: Floats, config: RobustKneeConfig) -> Floats:
    """Return the contrast that a knee needs: the more its turning is spread out, the more."""
    limits = config.min_slope_contrast, config.min_bend_contrast
    return np.interp(fill, (priors.CORNER_FILL, priors.BEND_FILL), limits)


def least_height(x: Floats, place: Floats) -> Floats:
    """Return how high a knee must stand: the fewer samples its shorter arm has, the higher."""
    before = np.interp(place, x, np.arange(x.size))
    shorter_arm = np.maximum(np.minimum(before, x.size - 1 - before), 1)
    return np.asarray(np.maximum(priors.LEAST_HEIGHT, priors.LONE_HEIGHT / shorter_arm))


def turns_back(place: Floats, height: Floats, rise: Floats) -> Mask:
    first = rise * place + height
    second = rise - first
    sizes = np.abs(first), np.abs(second)
    return np.asarray((first * second < 0) & (np.minimum(*sizes) >= priors.TURN_BACK * np.maximum(*sizes)))


def above_chord(x: Floats, y: Floats) -> Floats:
    return np.asarray(y - y[0] - (y[-1] - y[0]) * (x - x[0]) / (x[-1] - x[0]))


def read_outline(x: Floats, y: Floats, config: RobustKneeConfig, is_smooth: bool) -> Outline:
    y = (y - y[0]) / max(np.ptp(y), 1e-12)
    signed = above_chord(x, y)
    concave = bool(signed.max() >= -signed.min())
    heights = signed if concave else -signed
    farthest = 1 + int(heights[1:-1].argmax())
    height = max(heights[farthest], 1e-12)
    corner = (
        None if is_smooth else _dominant_corner(x, y if concave else -y, heights, config.min_slope_contrast)
    )
    at = farthest if corner is None else corner
    contrast = float(slope_contrast(x[[at, farthest]], signed[[at, farthest]], y[-1]).max())
    fill = np.asarray(np.trapezoid(heights, x) / height)
    needed = float(needed_contrast(fill, config))
    is_corner = corner is not None or bool(fill <= priors.CORNER_FILL)

    def outline(reason: Reason | None, place: int = at) -> Outline:
        return Outline(reason, place, heights, concave, contrast, needed, is_corner, corner is not None)

    if (shift := _level_shift(x, y)) is not None:
        return outline(Reason.LEVEL_SHIFT, shift)
    if height < least_height(x, x[at]):
        return outline(Reason.WEAK_SLOPE_CHANGE)
    top = int(y.argmax() if concave else y.argmin())
    if max(_swing(y[: top + 1]), _swing(y[top:])) >= priors.TURN_BACK / 2:
        return outline(Reason.SEVERAL_BENDS)
    if -heights.min() < priors.TURN_BACK * height and turns_back(x[top], signed[top], y[-1]):
        return outline(Reason.PEAK, top)
    is_one_bend = fill >= priors.LEAST_FILL and -heights.min() <= priors.OTHER_LOBE * height
    if not is_one_bend and contrast >= config.min_slope_contrast:
        return outline(Reason.SEVERAL_BENDS)
    return outline(None if contrast >= needed else Reason.WEAK_SLOPE_CHANGE)


def _swing(y: Floats) -> float:
    """Return the largest move against the curve's main direction."""
    return float(min((np.maximum.accumulate(y) - y).max(), (y - np.minimum.accumulate(y)).max()))


def _level_shift(x: Floats, y: Floats) -> int | None:
    """Return the group before a jump that leaves the curve straight once it is taken out."""
    run, rise = np.diff(x), np.diff(y)
    excess = rise - median(rise / run) * run
    at = int(np.abs(excess).argmax())
    if not 1 <= at < x.size - 2 or min(x[at], 1 - x[at + 1]) < priors.SHORTEST_LEVEL:
        return None
    # A sample or a group may lie partway up the jump.
    near = slice(max(at - 1, 1), min(at + 2, x.size - 2))
    jump = excess[near].sum()
    sharp = abs(excess[at]) >= abs(jump) / 2
    excess[near] = 0
    left_over = np.ptp(above_chord(x, np.append(0, excess.cumsum())))
    return at if sharp and left_over <= priors.SHIFT_PURITY * abs(jump) else None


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
    near_top = heights[inner] >= priors.NEARLY_FARTHEST * heights.max()

    collapse = -np.diff(np.arcsinh(np.abs(slopes) / priors.LEVEL_SLOPE))
    # The flat part may begin well after the farthest point, but near the chord it is another bend.
    is_later = (inner > heights.argmax()) & (heights[inner] > heights.max() / 2)
    collapse *= (near_top | is_later) & (inner < x.size - 2)
    if collapse.max() >= math.log(priors.COLLAPSE):
        return int(inner[collapse.argmax()])

    turns, places = -np.diff(np.arcsinh(slopes / priors.GENTLE_SLOPE)) * near_top, x[inner]
    reach = np.maximum(priors.CORNER_REACH * np.minimum(places, 1 - places), priors.NARROWEST_CORNER)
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
