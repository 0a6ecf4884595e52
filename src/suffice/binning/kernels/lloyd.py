"""Lloyd steps: every row goes to its highest plane, and the planes then follow the bins' means."""

import numpy as np

from suffice.binning.kernels.signatures import (
    BINS,
    CHOICES,
    COORDINATES,
    LLOYD_OPTIONS,
    LLOYD_STATE,
    PLANES,
    ROWS,
)
from suffice.binning.kernels.tiles import weight_of
from suffice.binning.kernels.totals import add_row, evaluate
from suffice.binning.layout import Bins, Coordinates, LloydOptions, LloydState, Rows
from suffice.compiled.compiler import kernel, step
from suffice.compiled.lanes import bits, load_first, lowest, repeat, store, where
from suffice.compiled.planes import height
from suffice.compiled.primitives import empty, greater, lesser
from suffice.compiled.signatures import LABELS, MATRIX
from suffice.compiled.sizes import TILE, zeros
from suffice.core.arrays import Floats, Labels, Singles

UNASSIGNED = -1
N_MARKS = 4
BEST, STRIDE, STALLS, STEPS = range(N_MARKS)  # the marks of a run


@kernel(ROWS, COORDINATES, PLANES, CHOICES, LABELS, MATRIX)
def reassign(
    rows: Rows, coords: Coordinates, planes: Singles, choices: Labels, labels: Labels, totals: Floats
) -> None:
    """Send each row to the highest plane among its tile's choices. Totals change only where a label does."""
    scores, weights, tiles = rows
    origin = coords.origin
    chosen = empty(TILE, np.int32)
    for tile in range(len(tiles)):
        start = tile * TILE
        count = lesser(TILE, len(labels) - start)
        top, label = repeat(np.float32(-np.inf), TILE), repeat(np.int32(0), TILE)
        for i in range(choices[tile, 0] if len(choices) else len(planes)):
            which = choices[tile, i + 1] if len(choices) else i
            value = height(tiles, tile, planes, which)
            label = where(value > top, which, label)
            top = where(value > top, value, top)
        store(chosen, (0,), label)
        is_new = labels[start] == UNASSIGNED
        changed = bits(label != load_first(labels, (start,), TILE, count)) & ((1 << count) - 1)
        while changed:
            lane = lowest(changed)
            row = start + lane
            weight = weight_of(weights, row)
            if not is_new:
                add_row(scores, row, weight, origin, totals, labels[row], -1.0)
            add_row(scores, row, weight, origin, totals, chosen[lane], 1.0)
            labels[row] = chosen[lane]
            changed &= changed - 1


@kernel(COORDINATES, BINS, PLANES)
def planes_from_means(coords: Coordinates, bins: Bins, planes: Singles) -> None:
    """Set the planes that send a row to the nearest mean. An empty bin keeps the plane it had."""
    rank = len(bins.root)
    for which in range(lesser(len(planes), len(bins.totals))):
        if bins.share[which] > 0.0:
            offset = 0.0
            for j in range(rank):
                slope = 0.0
                for a in range(greater(j, coords.n_nuisance), rank):
                    slope += bins.root[a, j] * bins.images[a, which]
                planes[which, j] = slope
                offset -= 0.5 * slope * bins.means[j, which]
            planes[which, rank] = offset


@step
def assign(target: Singles, source: Singles) -> None:
    for i in range(len(source)):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@kernel(COORDINATES, BINS, LLOYD_STATE, LLOYD_OPTIONS)
def lloyd_step(coords: Coordinates, bins: Bins, state: LloydState, options: LloydOptions) -> bool:
    """Judge the planes that filled `bins`. Say if there are others to try; a run ends on its best."""
    planes = state.planes
    marks = state.marks
    kept = state.memory[0]
    velocity = state.memory[1]
    target = state.memory[2]
    value = evaluate(coords, bins)
    best = marks[BEST] if marks[STEPS] else -np.inf
    if marks[STALLS] >= 2 or marks[STEPS] == options.steps:
        return False
    marks[STRIDE] = greater(marks[STRIDE], value - best) if best > -np.inf else 0.0
    marks[STALLS] = (
        0 if value > best + options.least_gain + options.least_part * marks[STRIDE] else marks[STALLS] + 1
    )
    marks[STEPS] += 1
    marks[BEST] = greater(best, value)
    if value >= best:
        assign(kept, planes)
    if marks[STALLS] >= 2 or marks[STEPS] == options.steps:
        assign(planes, kept)
        return bool(value < best)
    assign(target, planes)
    planes_from_means(coords, bins, target)
    accelerate = value >= best and marks[STEPS] > 1
    for k in range(planes.shape[0]):
        for j in range(planes.shape[1]):
            pull = target[k, j] - planes[k, j]
            velocity[k, j] = options.momentum * velocity[k, j] + options.reach * pull if accelerate else pull
            planes[k, j] += velocity[k, j]
    return True


@kernel(ROWS, COORDINATES, PLANES, CHOICES, LABELS, BINS, LLOYD_OPTIONS)
def lloyd_run(
    rows: Rows,
    coords: Coordinates,
    planes: Singles,
    choices: Labels,
    labels: Labels,
    bins: Bins,
    options: LloydOptions,
) -> float:
    """Make a whole run on rows so few that returning to Python would cost more than a step."""
    state = LloydState(planes, empty((3, *planes.shape), np.float32), zeros(N_MARKS))
    going = True
    while going:
        reassign(rows, coords, planes, choices, labels, bins.totals)
        going = lloyd_step(coords, bins, state, options)
    return float(state.marks[BEST])
