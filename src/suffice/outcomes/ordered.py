"""The intervals of a number, a date or an ordered category.

A gentle curve is best described by many cheap cuts that follow a trend, and sharp steps by a few cuts that
each stand out. Both are exact dynamic programmes, and the data choose between them.
"""

import math
from itertools import pairwise

import numpy as np

from suffice.binning.cells import Floors
from suffice.binning.trends import TrendCutting, best_path, polynomial_gains
from suffice.core.arrays import Floats, Positions
from suffice.outcomes.families import WEIGHT, Family
from suffice.outcomes.pricing import (
    NO_SPLIT,
    IntervalTable,
    PricedSplit,
    Settings,
    between,
    bins_between,
    false_alarms,
    grid,
    half_chi_square,
    intervals_between,
    running_sums,
)

STEP_PART, SLOPE_PART, BEND_PART = 0.35, 0.7, 0.1  # of the false alarms, for three tests that overlap
# Neighbouring cuts are correlated, so g places for one are worth about g to this power independent tests.
TESTS_PER_PLACE = 0.7
SEVERAL_STEPS = 3.5  # nats by which many cuts must beat the price of one, to be as rare in noise
# For each trend, the tails of χ² that price a further cut and the trend itself. A trend forbids most of the
# cuts that noise offers, so its cuts can be cheap.
PRICES = {
    "increasing": (0.65, 1.0),
    "decreasing": (0.65, 1.0),
    "peak": (0.65, 0.002),
    "valley": (0.65, 0.002),
    "free": (0.002, 1.0),
}
# A bin along a curve pays half the log of how far it falls short of the larger of these sizes. Where the
# likelihood is flat, even bins do best on new rows.
USUAL_SHARE, USUAL_ROWS = 1 / 8, 40
# Steps are preferred if they beat every polynomial up to a cubic, where each pays these nats, and if no slope
# is left between them at this level.
STEP_COST, DEGREE_COSTS, FLAT_TAIL = 4.0, np.array([1.0, 2.0, 3.0]), 0.05
OFF_GRID = 2.0  # nats that a step may yet gain from a finer place, where it is a close call


def split_ordered(cells: Floats, floors: Floors, settings: Settings) -> PricedSplit:
    family, running = settings.family, running_sums(cells)
    table = intervals_between(running, grid(running[WEIGHT], floors.weight), floors, family)
    one_cut = table.gains[:, 0] + table.gains[-1]
    n_places = np.count_nonzero(one_cut > -np.inf)
    if not n_places:
        return NO_SPLIT
    path, trend = _along_a_curve(table, settings)
    if path.value == -np.inf:
        return NO_SPLIT

    alarms = false_alarms(running[WEIGHT, -1])
    first = settings.price(alarms * STEP_PART / n_places**TESTS_PER_PLACE if n_places > 1 else alarms)
    curves = _curve_gains(between(running, table.points), family)
    # A line or a parabola through the ranks finds a gentle curve sooner than any cut does.
    margin = max(
        max(float(one_cut.max()), path.value - SEVERAL_STEPS) - table.whole - first,
        curves[0] - settings.price(alarms * SLOPE_PART),
        curves[1] - half_chi_square(2 * family.degrees, alarms * BEND_PART),
    )
    if margin <= 0:
        return PricedSplit(margin)

    cuts = table.points[path.points]
    if n_places > 1:
        price = max(first, table.least_price)
        to_beat = -np.inf if settings.most_bins == 2 else float((curves - DEGREE_COSTS).max())
        steps = _at_steps(table, price, trend, settings)
        if _step_gain(running, steps, family) + OFF_GRID > to_beat and len(table.points) < running.shape[1]:
            finer = np.union1d(table.points, _sharper(running, table.points, steps, family))
            steps = _at_steps(intervals_between(running, finer, floors, family), price, trend, settings)
        if settings.most_bins == 2 or (
            _step_gain(running, steps, family) > to_beat and _are_flat(cells, steps, family)
        ):
            cuts = steps
    return PricedSplit(margin, bins_between(cuts), _trend_of(between(running, cuts), family))


def _along_a_curve(table: IntervalTable, settings: Settings) -> tuple[TrendCutting, str]:
    """Return the best intervals of any allowed trend. Their value counts the price of all cuts but one."""
    weights = table.running[WEIGHT]
    usual = max(USUAL_SHARE * weights[-1], USUAL_ROWS)
    gains = table.gains + 0.5 * np.log(np.maximum(weights[:, None] - weights, 1e-300)) - 0.5 * math.log(usual)
    best, best_trend = TrendCutting(-np.inf, table.points), settings.trends[0]
    for trend in settings.trends:
        cut_tail, trend_tail = PRICES[trend]
        price = max(settings.price(cut_tail), table.least_price)
        path = best_path(gains, table.means, price, trend, settings.most_bins)
        value = path.value + 2 * price - settings.price(trend_tail)
        if value > best.value:
            best, best_trend = TrendCutting(value, path.points), trend
    return best, best_trend


def _at_steps(table: IntervalTable, price: float, trend: str, settings: Settings) -> Positions:
    return table.points[best_path(table.gains, table.means, price, trend, settings.most_bins).points]


def _sharper(running: Floats, points: Positions, cuts: Positions, family: Family) -> list[int]:
    """Return the best place for each cut between the grid's points on either side of it."""
    sharper = []
    for before, place, after in zip(cuts, points.searchsorted(cuts[1:]), cuts[2:], strict=False):
        first = points[place - 1] + 1
        trials = running[:, first : points[place + 1]]
        gains = family.likelihood(trials - running[:, before, None])
        gains += family.likelihood(running[:, after, None] - trials)
        sharper.append(int(first + gains.argmax()))
    return sharper


def _step_gain(running: Floats, steps: Positions, family: Family) -> float:
    """Return half the χ² of the steps, as the polynomials' gains are, less their cost."""
    bins = between(running, steps)
    scores, weights = family.scores(bins), bins[WEIGHT]
    chi_square = (scores**2 / weights).sum() - (scores.sum(axis=1) ** 2).sum() / weights.sum()
    return float(chi_square) / 2 - STEP_COST * (len(steps) - 2)


def _are_flat(cells: Floats, steps: Positions, family: Family) -> bool:
    sloping = [cells[:, start:end] for start, end in pairwise(steps) if end > start + 1]
    gain = sum(_curve_gains(part, family)[0] for part in sloping)
    return not sloping or gain < half_chi_square(family.degrees * len(sloping), FLAT_TAIL)


def _curve_gains(cells: Floats, family: Family) -> Floats:
    return polynomial_gains(cells[WEIGHT], family.scores(cells), len(DEGREE_COSTS))


def _trend_of(bins: Floats, family: Family) -> str | None:
    if family.degrees > 1:
        return None
    rises = [later > earlier for earlier, later in pairwise(family.mean(bins).tolist())]
    turns = sum(earlier != later for earlier, later in pairwise(rises))
    if turns == 0:
        return "increasing" if rises[0] else "decreasing"
    return "free" if turns > 1 else "peak" if rises[0] else "valley"
