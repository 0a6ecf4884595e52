"""Single moves: a float32 screen that hides no gain, and the exact gain of the rows it flags."""

import math

import numpy as np

from suffice.binning.kernels.signatures import BINS, COORDINATES, MARGINS, ROWS
from suffice.binning.kernels.tiles import squared_lengths, tile_shares, weight_of
from suffice.binning.kernels.totals import add_row, criterion_value, update_mean
from suffice.binning.layout import COUNT, TRACE, Bins, Coordinates, Rows
from suffice.compiled.compiler import kernel, step
from suffice.compiled.lanes import bits, load, load_first, lowest, repeat, sqrt, store, where
from suffice.compiled.planes import height
from suffice.compiled.primitives import empty, greater, lesser
from suffice.compiled.signatures import FLOAT, LABELS, POSITIONS, READ_LABELS, VECTOR
from suffice.compiled.sizes import GROUP, TILE
from suffice.core.arrays import Floats, Labels, Positions, Singles

ROUNDOFF = 2.0**-24  # of float32

# A move is made when it gains more than the lesser of these: half of what "stable" allows, and a share of
# what the row's distance from its own mean costs. The second brings even light rows to their nearest mean.
LEAST_GAIN = 5e-11
LEAST_SHARE = 1e-7


@kernel(ROWS, COORDINATES, BINS, READ_LABELS, FLOAT, MARGINS)
def move_margins(
    rows: Rows, coords: Coordinates, bins: Bins, labels: Labels, caution: float, margins: Singles
) -> None:
    """Write each row's margin, which is positive only if no move gains. `margins` is padded to tiles.

    Every criterion is concave in J, so a move from a to b gains at most its tangent, α|u|² − β|v|² in the
    metric. That is w (T − |v|² W_b / (W_b + w)) with T = |u|² W_a / (W_a − w), and where positive it is at
    most w (T + T w / W_b − |v|²). The margin is the least of |v|² − T − T w / W_b over the other bins, with
    every rounding error counted against it when `caution` is 1. It is divided by the row's distance, so that
    it says how far the means may drift.

    The constants come from counting roundings, each of relative size ε = ROUNDOFF. For the image y = R x
    of a row and z of a mean, a squared distance is computed as |y|² + (|z|² − 2 y·z).

    - A sum of r products is off by at most r ε times the sum of their sizes. Rounding its inputs and the
      few operations after it add under 8 ε. So e = (r + 8) ε bounds each such sum.
    - The distance is then off by at most e (|y| + |z|)² ≤ 2e (|y|² + |z|²).
    - y itself is off by at most e ‖R‖ |x|, which moves the distance by 2 |y − z| e ‖R‖ |x|. That is at most
      e (|y − z|² + ‖R‖² |x|²) ≤ e (2 |y|² + 2 |z|² + ‖R‖² |x|²).

    So the error is within e (4 |y|² + 4 |z|² + ‖R‖² |x|²). Taking 4e |z|² from each plane's offset, and the
    slack, leaves a lower bound on |v|². For |u|² an upper bound is needed, so that 4e |z|² counts twice.
    With |z|² ≤ 2 |y|² + 2 |u|², those 8e |z|² are at most 16e |y|² + 16e |u|². The slack thus needs
    20e |y|², for which it has 24, and the factor on |u|² needs 1 + 16e, for which it has 1 + 32e. What is
    spare, there and in 2 ‖R‖² |x|², covers terms in e² and the products that follow.
    """
    rank, first = len(bins.root), coords.n_nuisance
    n_bins = len(bins.totals)
    error = caution * (rank + 8) * ROUNDOFF
    planes = empty((n_bins, rank - first + 1), np.float32)
    root = empty((rank, rank), np.float32)
    image = empty((1, rank, TILE), np.float32)
    distances = empty((n_bins, TILE), np.float32)
    per_share = empty(n_bins, np.float32)
    stretch = 0.0
    for which in range(n_bins):
        square = 0.0
        for a in range(first, rank):
            planes[which, a - first] = -2.0 * bins.images[a, which]
            square += bins.images[a, which] ** 2
        planes[which, rank - first] = (1.0 - 4.0 * error) * square
        per_share[which] = 1.0 / greater(bins.share[which], 1e-30)
    for a in range(first, rank):
        for j in range(a + 1):
            root[a, j] = bins.root[a, j]
            stretch += bins.root[a, j] ** 2

    zero = repeat(np.float32(0), TILE)
    for tile in range(len(rows.tiles)):
        start = tile * TILE
        length = squared_lengths(rows.tiles, tile)
        square = zero
        for a in range(first, rank):
            value = zero
            for j in range(a + 1):
                value += root[a, j] * load(rows.tiles, (tile, j, 0), TILE)
            store(image, (0, a - first, 0), value)
            square += value * value

        label = load_first(labels, (start,), TILE, lesser(TILE, len(labels) - start))
        home = zero
        per_home = zero
        for which in range(n_bins):
            value = height(image, 0, planes, which)
            home = where(label == which, value, home)
            per_home = where(label == which, per_share[which], per_home)
            store(distances, (which, 0), where(label == which, np.inf, value))

        weight = tile_shares(rows, coords, tile)
        slack = error * (24.0 * square + 2.0 * stretch * length)
        staying = 1.0 - 4.0 * ROUNDOFF - weight * per_home
        leave = (square + home + slack) * (1.0 + 32.0 * error) / where(staying > 1e-15, staying, 1e-15)
        pull = leave * weight
        nearest = repeat(np.float32(np.inf), TILE)
        for which in range(n_bins):
            value = load(distances, (which, 0), TILE) - pull * per_share[which]
            nearest = where(value < nearest, value, nearest)
        nearest += square - slack
        margin = (nearest - leave) / sqrt(where(nearest > leave, nearest, leave) + 1e-30)
        # Overflow leaves NaN, which must not pass for a safe margin.
        store(margins, (start,), where(margin == margin, margin, -np.inf))


@kernel(MARGINS, FLOAT, POSITIONS)
def collect(margins: Singles, limit: float, positions: Positions) -> int:
    """List the rows whose margin is at most `limit`, as far as there is room, and count them all."""
    count = 0
    for start in range(0, len(margins), TILE):
        size = lesser(TILE, len(margins) - start)
        near = bits(load_first(margins, (start,), TILE, size) <= limit)
        while near and lowest(near) < size:
            if count < len(positions):
                positions[count] = start + lowest(near)
            count += 1
            near &= near - 1
    return count


@step
def best_move(
    rows: Rows, coords: Coordinates, bins: Bins, row: int, home: int, temperature: float, work: Floats
) -> tuple[int, float, bool]:
    """Return a row's best other bin, the exact gain of moving there, and whether that is worth making.

    The move changes J by α u uᵀ − β v vᵀ, and so det J by a factor of (1 + α uu)(1 − β vv) + αβ uv².
    The same holds for the nuisance block, whose coordinates come first.
    """
    rank, width = coords.whitening.shape
    weight = weight_of(rows.weights, row) * coords.per_weight
    own = bins.share[home]
    if bins.totals[home, COUNT] < 2.0 or own - weight <= 1e-14 * own:
        return home, 0.0, False
    for a in range(rank):
        value = 0.0
        for j in range(width):
            value += coords.whitening[a, j] * (rows.scores[row, j] - coords.origin[j])
        work[a] = value
    for a in range(rank - 1, -1, -1):
        value = 0.0
        for j in range(a + 1):
            value += bins.root[a, j] * work[j]
        work[a] = value

    alpha = weight * own / (own - weight)
    zero = repeat(0.0, GROUP)
    to = home
    best = 0.0
    uu = 0.0
    for a in range(coords.n_nuisance, rank):
        best -= temperature * (alpha - weight) * (work[a] - bins.images[a, home]) ** 2
    for k in range(0, len(bins.share), GROUP):
        share = load(bins.share, (k,), GROUP)
        beta = weight * share / (share + weight)
        uu = 0.0
        vv = zero
        uv = zero
        gain = zero
        nuisance = zero
        for a in range(rank):
            u, v = work[a] - bins.images[a, home], work[a] - load(bins.images, (a, k), GROUP)
            uu, vv, uv = uu + u * u, vv + v * v, uv + u * v
            if a + 1 == coords.n_nuisance or a + 1 == rank:
                nuisance = gain
                gain = alpha * uu - beta * vv
                if coords.code != TRACE:
                    gain -= alpha * beta * (uu * vv - uv * uv)
        if coords.n_nuisance:
            # A move that leaves the nuisance block singular has no meaningful value.
            gain = where(nuisance > 1e-9 - 1.0, (gain - nuisance) / (1.0 + nuisance), -1.0)
        store(work, (rank,), where(share + weight > 0.0, gain, -1.0))
        better = bits(gain > best)
        while better:
            lane = lowest(better)
            if k + lane != home and k + lane < len(bins.totals) and work[rank + lane] > best:
                to, best = k + lane, work[rank + lane]
            better &= better - 1
    worthwhile = best > lesser(LEAST_GAIN, LEAST_SHARE * alpha * uu + 1e-24 * weight)
    return to, best, worthwhile


@kernel(ROWS, COORDINATES, BINS, READ_LABELS, POSITIONS, VECTOR, LABELS)
def best_moves(
    rows: Rows,
    coords: Coordinates,
    bins: Bins,
    labels: Labels,
    positions: Positions,
    gains: Floats,
    targets: Labels,
) -> None:
    """Write the exact gain, or 0, and the bin of each listed row's best move. Nothing moves."""
    work = empty(len(bins.root) + GROUP, np.float64)
    for i in range(len(positions)):
        targets[i], gain, _ = best_move(rows, coords, bins, positions[i], labels[positions[i]], 0.0, work)
        gains[i] = gain if coords.code == TRACE else math.log1p(gain)


@kernel(ROWS, COORDINATES, BINS, LABELS, POSITIONS, VECTOR, VECTOR)
def make_moves(
    rows: Rows,
    coords: Coordinates,
    bins: Bins,
    labels: Labels,
    positions: Positions,
    temperatures: Floats,
    values: Floats,
) -> int:
    """Make each listed row's best move if it gains, keeping `bins` exact, and count the moves.

    `values` gets the criterion's value after each move, as far as there is room. With `temperatures`,
    a move may lose that many times what the row gains from pulling its own bin's mean towards itself.
    """
    work = empty(len(bins.root) + GROUP, np.float64)
    moved = 0
    for i in range(len(positions)):
        row = positions[i]
        temperature = temperatures[i] if len(temperatures) else 0.0
        home = labels[row]
        weight = weight_of(rows.weights, row)
        to, _, worthwhile = best_move(rows, coords, bins, row, home, temperature, work)
        if worthwhile or (temperature > 0.0 and to != home):
            add_row(rows.scores, row, weight, coords.origin, bins.totals, home, -1.0)
            add_row(rows.scores, row, weight, coords.origin, bins.totals, to, 1.0)
            update_mean(coords, bins, home)
            update_mean(coords, bins, to)
            value = criterion_value(coords, bins)
            if moved < len(values):
                values[moved] = value
            labels[row] = to
            moved += 1
    return moved
