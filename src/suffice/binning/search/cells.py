"""The criterion on totals alone, for rules that group cells: edges, cuts and merged histograms."""

import numpy as np

from suffice.binning.floors import Floors
from suffice.binning.kernels import totals as kernels
from suffice.binning.layout import Coordinates, blank_totals, empty_bins
from suffice.binning.rows import binned, derive
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import BLOCK_ROWS, Block


def cell_totals(block: Block, cells: Labels, n_cells: int, coords: Coordinates) -> Floats:
    totals = blank_totals(n_cells, len(coords.origin))
    add_cell_totals(block, cells, coords, totals)
    return totals


def add_cell_totals(block: Block, cells: Labels, coords: Coordinates, totals: Floats) -> None:
    """Add rows to contiguous totals, whose cells may be spread over several leading axes."""
    flat = totals.reshape(-1, totals.shape[-1])
    for start in range(0, len(cells), BLOCK_ROWS):
        span = slice(start, start + BLOCK_ROWS)
        kernels.add_totals(block.scores[span], block.weights[span], cells[span], coords.origin, flat)


def softened(coords: Coordinates, ridge: float) -> Coordinates:
    """Add a faint prior, so that singular bins still have an order and a search can leave them."""
    return coords._replace(base=coords.base + ridge * np.eye(len(coords.base)))


def values_with(
    coords: Coordinates, totals: Floats, slots: list[int], candidates: Floats, floors: Floors
) -> Floats:
    """Return the value of `totals` with each candidate put in at `slots`, or −inf if it breaks a floor."""
    # The other bins do not change, so their information is added up once.
    others = totals.copy()
    others[slots] = 0.0
    fixed = coords._replace(base=binned(coords, derive(coords, others)[0]))
    allowed = floors.hold(candidates).all(axis=1)
    found = np.empty(np.count_nonzero(allowed))
    chosen = candidates if allowed.all() else candidates.compress(allowed, axis=0)
    kernels.evaluate_each(fixed, empty_bins(coords, len(slots)), np.ascontiguousarray(chosen), found)
    values = np.full(len(candidates), -np.inf)
    values[allowed] = found
    return values
