"""Average a curve into a bounded number of groups, so that the cost of the evidence does not grow."""

import math
from dataclasses import dataclass

import numpy as np

from suffice.knees.config import Floats, Indices
from suffice.knees.inputs import run_lengths, run_starts
from suffice.knees.scatter import median, roughness

MOST_GROUPS = 160
# Known errors enter as repeats with this many degrees of freedom, which fix the noise level to 2%.
KNOWN_FREEDOM = 1000


@dataclass(frozen=True)
class Groups:
    """Weighted means of neighbouring points. `rank` is a group's middle, counted in distinct x values."""

    x: Floats
    y: Floats
    count: Floats
    weight: Floats  # the count, or with known errors the sum of inverse variances, scaled to the same total
    rank: Floats
    width: Floats  # how many distinct x values each group holds
    rough: Floats  # their mean distance from the line between their neighbours
    sample_x: Floats  # every point
    sample_y: Floats
    starts: Indices  # where each group begins among the samples
    repeat_squares: Floats  # in each group, the sum of squares among points with the same x
    repeat_freedom: int
    is_merged: bool  # whether some group spans several x values
    is_scatter: bool  # whether x is spaced erratically, as separate cases are and a series is not
    known_sd: float  # of a typical group's mean, or 0 without known errors


def pool(x: Floats, y: Floats, sigma: Floats | None = None) -> Groups:
    """Pool points that are sorted by x. `sigma` holds their known errors."""
    firsts = run_starts(x)
    distinct = firsts.size
    repeats = run_lengths(firsts, x.size)
    freedom = x.size - distinct
    if freedom:
        means = np.add.reduceat(y, firsts) / repeats
        squares = np.add.reduceat(np.square(y - means.repeat(repeats)), firsts)
        rough = roughness(x[firsts], means, repeats)
    else:
        squares = np.zeros(distinct)
        rough = roughness(x, y)
    rough = np.abs(np.concatenate([rough[:1], rough, rough[-1:]]))
    edges = np.arange(distinct + 1) if distinct <= MOST_GROUPS else _graded_edges(distinct)
    width = (edges[1:] - edges[:-1]).astype(float)
    starts = firsts[edges[:-1]]
    count = run_lengths(starts, x.size).astype(float)
    if sigma is None:
        known_sd = 0.0
        weight, weighted_x, weighted_y = count, x, y
        squares = np.add.reduceat(squares, edges[:-1])
    else:
        precision = sigma**-2.0
        unit_variance = 1 / precision.mean()
        precision *= unit_variance
        weight, weighted_x, weighted_y = np.add.reduceat(precision, starts), precision * x, precision * y
        known_sd = math.sqrt(unit_variance / median(weight))
        freedom = KNOWN_FREEDOM
        squares = np.full(count.size, unit_variance * freedom / count.size)
    is_merged = distinct > MOST_GROUPS
    return Groups(
        x=np.add.reduceat(weighted_x, starts) / weight if is_merged else x[starts],
        y=np.add.reduceat(weighted_y, starts) / weight,
        count=count,
        weight=weight,
        rank=edges[:-1] + width / 2,
        width=width,
        rough=np.add.reduceat(rough, edges[:-1]) / width,
        sample_x=x,
        sample_y=y,
        starts=starts,
        repeat_squares=squares,
        repeat_freedom=freedom,
        is_merged=is_merged,
        is_scatter=_is_scatter(x[firsts[:1000]], repeats),
        known_sd=known_sd,
    )


def _is_scatter(values: Floats, repeats: Indices) -> bool:
    """Whether each point's room along x typically differs from the next one's by over a third."""
    room = (values[1:] - values[:-1]) / repeats[: values.size - 1]
    return median(np.abs(room[1:] - room[:-1]) / (room[1:] + room[:-1])) > 1 / 7


def _graded_edges(n: int) -> Indices:
    """Cut `n` values into groups that shrink to single points at both ends, where steep arms are short."""
    ranks = np.geomspace(1, n / 2 + 1, 400) - 1
    cost = 0.4 * np.log1p(ranks) / np.log1p(n / 2) + 0.6 * ranks / (n / 2)
    half = np.interp(np.linspace(0, 1, MOST_GROUPS // 2, endpoint=False), cost, ranks).astype(np.intp)
    middle = [n // 2, n - n // 2] if n % 2 == 0 else []
    return np.unique(np.concatenate([[1, n - 1], half, middle, n - half]).astype(np.intp))
