"""How far a feature's bins can be trusted. Each figure repeats the search on other totals of its cells."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from suffice.core import seeds
from suffice.core.arrays import Floats
from suffice.outcomes.cells import FeatureCells, RangeCells
from suffice.outcomes.families import LEVEL, ROWS, SQUARES, WEIGHT
from suffice.outcomes.pricing import Settings, running_sums
from suffice.outcomes.search import Grouping, group_cells, merged

MOST_PERMUTATIONS = 999
ENOUGH_EXCESSES = 20  # Besag and Clifford's rule stops here, when the p-value is known to about a fifth
N_RESAMPLES = 400


class CutPoint(NamedTuple):
    """A cut, its 95% interval, and the nearest values on either side. For a date, all are dates."""

    edge: Any
    low: Any
    high: Any
    last_below: Any
    first_above: Any


def held_out_gain(cells: FeatureCells, settings: Settings) -> float:
    """Return the log likelihood for each row that bins and values found without a fold add on that fold."""
    by_fold, gain = settings.family.from_sums(cells.sums), 0.0
    n_folds = by_fold.shape[2]
    settings = replace(settings, min_effective_rows=settings.min_effective_rows * (1 - 1 / n_folds))
    for fold in range(n_folds):
        tested, trained = by_fold[:, :, fold], by_fold @ (np.arange(n_folds) != fold)
        if tested[ROWS].any() and trained[ROWS].any():
            bins = group_cells(trained, cells.n_ordinary, cells.is_ordered, settings).bins
            if bins.any():
                gain += settings.family.held_out(merged(trained, bins), merged(tested, bins))
    return gain / float(cells.totals[WEIGHT].sum())


def p_value(cells: FeatureCells, grouping: Grouping, settings: Settings, blocks: Floats, seed: int) -> float:
    """Return how often the same search finds as much when the outcomes are shuffled among the rows."""
    if grouping.margin == -np.inf:
        return 1.0
    rng, rows = seeds.generator(seed, 2), np.r_[0.0, cells.totals[ROWS].cumsum()]
    borders = np.rint(rows / rows[-1] * blocks.shape[1]).astype(np.int64)
    least = grouping.margin - 1e-9 * (1 + abs(grouping.margin))  # a tie counts as an excess
    excesses = 0
    for count in range(1, MOST_PERMUTATIONS + 1):
        shuffled = running_sums(blocks.take(rng.permutation(blocks.shape[1]), axis=1))
        totals = np.diff(shuffled.take(borders, axis=1))
        excesses += group_cells(totals, cells.n_ordinary, cells.is_ordered, settings).margin >= least
        if excesses == ENOUGH_EXCESSES:
            return excesses / count
    return (excesses + 1) / (MOST_PERMUTATIONS + 1)


def cut_intervals(
    cells: RangeCells, grouping: Grouping, settings: Settings, seed: int
) -> list[tuple[int, int]]:
    """Return the lowest and highest gap of each cut's interval.

    The cut is placed afresh, between its neighbours, in resamples of the cells. The interval holds the middle
    95% of those places and their mirror images about the cut, since a cut that chance moved to one side has
    resamples that lean the same way.
    """
    family, floors, rng = (
        settings.family,
        settings.floors(cells.totals[WEIGHT].sum()),
        seeds.generator(seed, 3),
    )
    points = [0, *(gap + 1 for gap in cells.gaps(grouping)), cells.n_ordinary]
    intervals = []
    for before, cut, after in zip(points, points[1:], points[2:], strict=False):
        totals = cells.totals[:, before:after]
        running = totals.cumsum(axis=1)
        sides = (running[:, :-1], running[:, -1:] - running[:, :-1])
        is_allowed = np.all([floors.met(side[WEIGHT], side[SQUARES]) for side in sides], axis=0)
        drawn = family.resampled(totals, N_RESAMPLES, rng).cumsum(axis=2)
        gains = family.likelihood(drawn[..., :-1]) + family.likelihood(drawn[..., -1:] - drawn[..., :-1])
        places = running[WEIGHT, np.where(is_allowed, gains, -np.inf).argmax(axis=1)]
        own = running[WEIGHT, cut - before - 1]
        reach = np.quantile(np.abs(places - own), LEVEL) * (1 + 1e-9)
        inside = np.flatnonzero(np.abs(running[WEIGHT, :-1] - own) <= reach)
        intervals.append((before + int(inside[0]), before + int(inside[-1])))
    return intervals
