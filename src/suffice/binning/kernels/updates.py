"""Single moves among many bins and parameters, where deriving the metric afresh for each would be dear."""

import math

import numpy as np

from suffice.binning.kernels.exchange import best_move
from suffice.binning.kernels.signatures import BINS, COORDINATES, ROWS
from suffice.binning.kernels.tiles import weight_of
from suffice.binning.kernels.totals import add_row, evaluate, update_mean
from suffice.binning.layout import Bins, Coordinates, Rows
from suffice.compiled.compiler import kernel, step
from suffice.compiled.primitives import empty
from suffice.compiled.signatures import LABELS, POSITIONS
from suffice.compiled.sizes import GROUP
from suffice.core.arrays import Floats, Labels, Positions

MOST_UPDATES = 256  # in a row, so that their rounding cannot add up
MOST_SHRINKAGE = 0.01  # of the determinant in one update, past which it cancels too many digits


@step
def update(columns: Floats, change: Floats, size: float, sums: Floats) -> float:
    """Multiply by M⁻¹, for the lower triangle M with M Mᵀ = I + size · y yᵀ. Return that determinant.

    With t_a = 1 + size Σ_{j≤a} y_j², entry a of M⁻¹v is
    (v_a − size y_a Σ_{j<a} y_j v_j / t_{a−1}) √(t_{a−1}/t_a).
    """
    for k in range(columns.shape[1]):
        sums[k] = 0.0
    before = 1.0
    for a in range(len(columns)):
        own = change[a]
        after = before + size * own * own
        pull = size * own / before
        scale = math.sqrt(before / after)
        for k in range(columns.shape[1]):
            value = columns[a, k]
            columns[a, k] = (value - pull * sums[k]) * scale
            sums[k] += own * value
        before = after
    return before


@kernel(ROWS, COORDINATES, BINS, LABELS, POSITIONS)
def make_moves_by_updates(
    rows: Rows, coords: Coordinates, bins: Bins, labels: Labels, positions: Positions
) -> int:
    """Do as `exchange.make_moves`, for a log determinant whose J is not singular."""
    rank = len(bins.root)
    work = empty(rank + GROUP, np.float64)
    change = empty(rank, np.float64)
    image = empty((rank, 1), np.float64)
    sums = empty(rank + len(bins.share), np.float64)
    moved = 0
    for row in positions:
        home = labels[row]
        to, _, worthwhile = best_move(rows, coords, bins, row, home, 0.0, work)
        if not worthwhile:
            continue
        weight = weight_of(rows.weights, row)
        share = weight * coords.per_weight
        for a in range(rank):
            image[a, 0] = work[a]
        # J gains α u uᵀ as the row leaves, and then loses β v vᵀ as it joins.
        factor = 1.0
        for sign in (-1.0, 1.0):
            which = to if sign > 0 else home
            size = -sign * share * bins.share[which] / (bins.share[which] + sign * share)
            for a in range(rank):
                change[a] = image[a, 0] - bins.images[a, which]
            update(image, change, size, sums)
            update(bins.root, change, size, sums)
            factor = update(bins.images, change, size, sums)
            add_row(rows.scores, row, weight, coords.origin, bins.totals, which, sign)
            update_mean(coords, bins, which)
            for a in range(rank):
                value = 0.0
                for j in range(a + 1):
                    value += bins.root[a, j] * bins.means[j, which]
                bins.images[a, which] = value
        labels[row] = to
        moved += 1
        if moved % MOST_UPDATES == 0 or not factor > MOST_SHRINKAGE:
            evaluate(coords, bins)
    if moved:
        evaluate(coords, bins)
    return moved
