"""Coresets: small weighted tables on which the starts for a large one are compared."""

import numpy as np

from suffice.binning.kernels import coreset
from suffice.binning.layout import SUMS, WEIGHT, Coordinates, Rows, blank_totals
from suffice.binning.rows import add_up, make_rows, over_spans, take, tiles_only
from suffice.compiled.sizes import TILE
from suffice.core.arrays import Floats, Positions
from suffice.core.workers import Workers


def sample(rows: Rows, size: int, coords: Coordinates, seed: int, workers: Workers) -> Rows:
    """Return about `size` reweighted rows, or all of them if they are not many more."""
    if len(rows.scores) <= 1.5 * size:
        return rows
    positions, weights = _choose(rows, size, coords, seed)
    return take(rows, positions, coords, workers, weights)


def condense(rows: Rows, size: int, coords: Coordinates, seed: int, workers: Workers) -> Rows:
    """Replace nearby rows by their mean and weight. Unlike a sample's, these cells' totals are exact."""
    centres = _choose(rows, size, coords, seed)[0]
    width = len(coords.base) + 1
    n_hubs = min(len(centres), int(1.2 * len(centres) ** 0.5))
    hubs = np.empty((n_hubs, width), np.float32)
    planes = np.empty((len(centres), width), np.float32)
    ends = np.empty(n_hubs + 1, np.int64)
    coreset.group_centres(tiles_only(rows), centres, hubs, planes, ends)

    def count(part: Rows, _: slice) -> Floats:
        subtotals = blank_totals(len(centres), len(coords.origin))
        coreset.condense(part, coords, hubs, planes, ends, subtotals)
        return subtotals

    totals = add_up(over_spans(count, rows, 2 * hubs.size, workers))
    totals = totals.compress(totals[:, WEIGHT] > 0, axis=0)
    n_columns = rows.scores.shape[1]
    weights = totals[:, WEIGHT].copy()
    means = totals[:, SUMS : SUMS + n_columns] / weights[:, None] + coords.origin[:n_columns]
    return make_rows(means, weights, coords, workers)


def _choose(rows: Rows, size: int, coords: Coordinates, seed: int) -> tuple[Positions, Floats]:
    room = min(len(rows.scores), 2 * size + TILE)
    positions = np.empty(room, np.int64)
    weights = np.empty(room)
    count = coreset.draw_about(tiles_only(rows), coords, size, seed, positions, weights)
    return positions[:count], weights[:count]
