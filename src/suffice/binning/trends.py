"""The best intervals when each has a gain of its own, such as a log likelihood, and its mean follows a trend.

`Intervals` needs a gain that is a quadratic form, and cannot compare a bin with its neighbour. Here the gains
are any table, and each bin has a price, so the programme chooses the count too.
"""

from typing import NamedTuple

import numpy as np

from suffice.binning.kernels.trends import add_by_cell, cut_trend, find_cells, fit_polynomials
from suffice.binning.search.thresholds import Thresholds
from suffice.core.arrays import Floats, Labels, Positions

# The sign of the first steps between means, and the number of phases.
TRENDS = {
    "increasing": (1.0, 1),
    "decreasing": (-1.0, 1),
    "peak": (1.0, 2),
    "valley": (-1.0, 2),
    "free": (0.0, 1),
}


class TrendCutting(NamedTuple):
    value: float  # −inf if no intervals are allowed
    points: Positions  # interval k runs from points[k] to points[k + 1]


def best_path(
    gains: Floats, means: Floats, price: float, trend: str, most_bins: int | None = None
) -> TrendCutting:
    """Return exactly the intervals with the highest sum of gains, less a price for each.

    `gains[end, start]` and `means[end, start]` describe the interval between two points, and a gain of −inf
    forbids it. Means must rise or fall strictly. A peak or a valley may lie at either end.
    """
    sign, n_phases = TRENDS[trend]
    backwards = np.zeros(len(gains), np.int64)
    value = cut_trend(gains, means, price, sign, n_phases, 0, backwards)
    if most_bins is not None and np.count_nonzero(backwards) > most_bins:
        backwards[:] = 0
        value = cut_trend(gains, means, price, sign, n_phases, most_bins, backwards)
    return TrendCutting(value, backwards[np.count_nonzero(backwards) :: -1])


def polynomial_gains(weights: Floats, scores: Floats, most_degree: int) -> Floats:
    """Return half the χ² of a line in the cells' ranks, of a parabola, and so on.

    `scores` are sums `[outputs, cells]` whose variance is the cell's weight.
    """
    gains = np.empty(most_degree)
    fit_polynomials(np.ascontiguousarray(weights), np.ascontiguousarray(scores), gains)
    return gains


def cells_of(values: Floats, thresholds: Thresholds) -> Labels:
    """Return `thresholds.cells(values)`, faster."""
    above = thresholds.above
    padded = np.full(1 << len(above).bit_length(), np.nan)
    padded[: len(above)] = above
    cells = np.empty(len(values), np.int32)
    find_cells(values, padded, cells)
    cells[np.isnan(values)] = thresholds.n_cells
    return cells


def sums_by_cell(cells: Labels, n_cells: int, groups: Labels, n_groups: int, terms: Floats) -> Floats:
    """Add up the rows' terms into `[cells, groups, terms]`."""
    sums = np.zeros((n_cells, n_groups, terms.shape[1]))
    add_by_cell(cells, groups, terms, sums)
    return sums
