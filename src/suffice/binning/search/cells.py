"""The criterion on totals alone, for rules that group cells: edges, cuts and merged histograms."""

import numpy as np

from suffice.binning.floors import Floors
from suffice.binning.kernels import totals as kernels
from suffice.binning.layout import Coordinates, blank_totals, empty_bins
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block


def cell_totals(block: Block, cells: Labels, n_cells: int, coords: Coordinates) -> Floats:
    totals = blank_totals(n_cells, len(coords.origin))
    kernels.add_totals(block.scores, block.weights, cells, coords.origin, totals)
    return totals


def softened(coords: Coordinates, ridge: float) -> Coordinates:
    """Add a faint prior, so that singular bins still have an order and a search can leave them."""
    return coords._replace(base=coords.base + ridge * np.eye(len(coords.base)))


def values_with(
    coords: Coordinates, totals: Floats, slots: list[int], candidates: Floats, floors: Floors
) -> Floats:
    """Return the value of `totals` with each candidate put in at `slots`, or −inf if it breaks a floor."""
    allowed = floors.hold(candidates).all(axis=1)
    bins, found = empty_bins(coords, len(totals)), np.empty(np.count_nonzero(allowed))
    bins.totals[:] = totals
    kernels.evaluate_each(
        coords, bins, np.array(slots, np.int64), np.ascontiguousarray(candidates[allowed]), found
    )
    values = np.full(len(candidates), -np.inf)
    values[allowed] = found
    return values
