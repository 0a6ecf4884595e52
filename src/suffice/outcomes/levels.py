"""The groups of a category whose levels have no order."""

import math

import numpy as np

from suffice.binning.cells import Floors
from suffice.binning.trends import best_path
from suffice.core.arrays import Floats, Positions
from suffice.outcomes.families import WEIGHT, Family
from suffice.outcomes.pricing import (
    FEWEST_FALSE_ALARMS,
    NO_SPLIT,
    PricedSplit,
    Settings,
    bins_between,
    false_alarms,
    grid,
    intervals_between,
    running_sums,
)

GROUP_TAIL = 0.4  # of χ², which prices a further group
# Sorting L levels of noise and halving them gains L / π nats on those rows, and loses as much on others. So
# each level adds to the first cut's price: enough to keep false alarms rare, and with many levels enough to
# make up for that loss. Later cuts gain the smaller steps of a normal distribution's best quantisers.
FIRST_ORDERING, ORDERING_LOSS, LATER_ORDERING = 0.6, 0.75, 0.05


def split_levels(cells: Floats, floors: Floors, settings: Settings) -> PricedSplit:
    """Cut the levels in the order of their shrunken means, or else part a few that stand out from the rest.

    Empty levels get the bin −1.
    """
    family, filled = settings.family, (cells[WEIGHT] > 0).nonzero()[0]
    if len(filled) < 2:
        return NO_SPLIT
    levels, n_levels = cells.take(filled, axis=1), len(filled)
    weights, scores = levels[WEIGHT], _leading_scores(levels, family)
    weight = float(weights.sum())
    # The levels' true variance, from the excess of χ², says how many rows of noise each mean is worth.
    excess = float(scores @ (scores / weights)) - (n_levels - 1)
    prior_rows = weight / max(excess, math.sqrt(n_levels))
    order = (scores / (weights + prior_rows)).argsort(kind="stable")

    spare = n_levels - 2 + math.sqrt((n_levels - 2) * (family.degrees - 1))
    first = max(settings.price(false_alarms(weight)) + FIRST_ORDERING * spare, ORDERING_LOSS * spare)
    later = settings.price(GROUP_TAIL) + LATER_ORDERING * spare
    running = running_sums(levels.take(order, axis=1))
    split = _cut(running, grid(running[WEIGHT], floors.weight), first, later, floors, settings)

    if split.bins is None and n_levels > 3:
        whole, price = running[:, -1:], settings.price(FEWEST_FALSE_ALARMS / n_levels)
        alone = family.likelihood(levels) + family.likelihood(whole - levels) - family.likelihood(whole)
        sides = np.sign(scores) * (alone > price)
        if sides.any():
            order = sides.argsort(kind="stable")
            points = np.unique([0, (sides < 0).sum(), (sides <= 0).sum(), n_levels])
            apart = _cut(running_sums(levels.take(order, axis=1)), points, price, price, floors, settings)
            split = max(split, apart, key=lambda found: found.margin)
    if split.bins is None:
        return split
    bins = np.full(cells.shape[1], -1, np.int32)
    bins[filled[order]] = split.bins
    return PricedSplit(split.margin, bins)


def _leading_scores(levels: Floats, family: Family) -> Floats:
    """Return each level's centred score. Of several, take the mix along which the levels differ most."""
    weights, scores = levels[WEIGHT], family.scores(levels)
    scores = scores - scores.sum(axis=1, keepdims=True) * (weights / weights.sum())
    if len(scores) == 1:
        return np.asarray(scores[0])
    direction = np.linalg.eigh(scores / weights @ scores.T)[1][:, -1]
    return np.asarray(math.copysign(1.0, direction[-1]) * direction @ scores)


def _cut(
    running: Floats, points: Positions, first: float, later: float, floors: Floors, settings: Settings
) -> PricedSplit:
    table = intervals_between(running, points, floors, settings.family)
    price = max(later, table.least_price)
    path = best_path(table.gains, table.means, price, "free", settings.most_bins)
    margin = path.value - table.whole + 2 * price - first
    return PricedSplit(margin, bins_between(points[path.points]) if margin > 0 else None)
