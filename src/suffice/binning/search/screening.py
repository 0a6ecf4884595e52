"""Which of many features are worth a tree's search: those whose best cut gains most in the present metric."""

import numpy as np

from suffice.binning.floors import Floors
from suffice.binning.layout import COUNT, SUMS, WEIGHT, Coordinates
from suffice.binning.rows import derive
from suffice.binning.search.cells import cell_totals
from suffice.binning.search.thresholds import find_thresholds
from suffice.core import progress
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block
from suffice.core.workers import Workers

MOST_GAPS = 31
N_CELLS = MOST_GAPS + 2  # the last is for missing values
THRESHOLD_ROWS = 2000
FEATURES_AT_ONCE = 32


class FeatureScreen:
    """`columns` is [features, rows], and `block` has the rows' scores."""

    def __init__(
        self, columns: Floats, block: Block, coords: Coordinates, floors: Floors, workers: Workers
    ) -> None:
        self.block = block
        self.coords = coords
        self.floors = floors
        self.workers = workers
        self.cells = workers.map(_coarse_cells, list(columns), 100 * columns.size)

    def ranking(self, leaves: Labels, n_leaves: int) -> list[int]:
        """Order the features that can cut some leaf: each leaf's best, then each one's second, and so on."""
        coords = self.coords
        root = derive(coords, cell_totals(self.block, leaves, n_leaves, coords))[0].root
        # A profiled fit needs cuts that measure the nuisances as well as those that measure the interest.
        roots = [root[coords.n_nuisance :], root] if coords.n_nuisance else [root]
        slots = leaves * N_CELLS

        def gains_from(first: int) -> Floats:
            progress.report("comparing {:,} features on {} leaves", len(self.cells), n_leaves)
            some = self.cells[first : first + FEATURES_AT_ONCE]
            totals = np.array(
                [cell_totals(self.block, slots + own, n_leaves * N_CELLS, coords) for own in some]
            )
            return self._gains(totals.reshape(len(some), n_leaves, N_CELLS, -1), roots)

        firsts = range(0, len(self.cells), FEATURES_AT_ONCE)
        gains = np.vstack(self.workers.map(gains_from, firsts, 20 * len(leaves) * len(self.cells)))
        gains = gains[:, np.argsort(-gains.max(axis=0), kind="stable")]
        order = np.argsort(-gains, axis=0, kind="stable")
        return list(dict.fromkeys(order[np.take_along_axis(gains, order, axis=0) > -np.inf].tolist()))

    def _gains(self, totals: Floats, roots: list[Floats]) -> Floats:
        """Return the gain of the best cut, [features, leaves × roots]. Missing values try both sides."""
        below = totals[:, :, :-1].cumsum(axis=2)
        whole = totals.sum(axis=2, keepdims=True)
        low = np.concatenate([below, below + totals[:, :, -1:]], axis=2) if totals[:, :, -1].any() else below
        high = whole - low
        allowed = self.floors.hold(low) & self.floors.hold(high) & (high[..., COUNT] > 0)
        sums = slice(SUMS, SUMS + self.coords.whitening.shape[1])
        found = []
        with np.errstate(divide="ignore", invalid="ignore"):
            apart = low[..., sums] / low[..., WEIGHT, None] - high[..., sums] / high[..., WEIGHT, None]
            sizes = low[..., WEIGHT] * high[..., WEIGHT] / whole[..., WEIGHT]
            for root in roots:
                images = apart @ (root @ self.coords.whitening).T
                gains = sizes * np.einsum("...a,...a->...", images, images)
                found.append(np.where(allowed, gains, -np.inf).max(axis=2))
        return np.hstack(found)


def _coarse_cells(column: Floats) -> np.ndarray:
    thresholds = find_thresholds(column[:: len(column) // THRESHOLD_ROWS + 1], MOST_GAPS)
    if thresholds.n_cells < MOST_GAPS // 2:  # a rare value may be the one that matters
        thresholds = find_thresholds(column, MOST_GAPS)
    # With so few thresholds, counting beats bisection, whose branches cannot be predicted.
    cells = np.zeros(len(column), np.uint8)
    for threshold in thresholds.above:
        cells += (column >= threshold).view(np.uint8)
    cells[np.isnan(column)] = N_CELLS - 1
    return cells
