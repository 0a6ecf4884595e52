"""Batch steps: every row goes to its highest plane, and the planes then follow the bins' means.

`planes` is [K, columns + 1], the offsets last. The nearest mean in a metric is the highest of such planes.
"""

from typing import Any

import numpy as np

from suffice.binning.kernels.compiler import inline, kernel, step
from suffice.binning.kernels.lanes import bits, load, load_first, lowest, repeat, store, where
from suffice.binning.kernels.signatures import (
    BINS,
    FLOAT,
    FRAME,
    INT,
    LABELS,
    MATRIX,
    PLANES,
    READ_MATRIX,
    ROWS,
)
from suffice.binning.kernels.tiles import transpose, weight_of
from suffice.binning.kernels.totals import book, evaluate
from suffice.binning.layout import TILE, Bins, Frame, Rows
from suffice.core.arrays import Floats, Labels, Singles

UNASSIGNED = -1


@inline
def height(tiles: Any, tile: int, planes: Any, which: int) -> Any:
    width = planes.shape[1] - 1
    value = repeat(planes[which, width], TILE)
    for j in range(width):
        value += planes[which, j] * load(tiles, (tile, j, 0), TILE)
    return value


@inline
def highest(tiles: Any, tile: int, planes: Any) -> Any:
    """Return the height and number of each row's highest plane. The lowest number wins a tie."""
    top, label = height(tiles, tile, planes, 0), repeat(np.int32(0), TILE)
    for which in range(1, len(planes)):
        value = height(tiles, tile, planes, which)
        label = where(value > top, which, label)
        top = where(value > top, value, top)
    return top, label


@kernel(READ_MATRIX, READ_MATRIX, LABELS)
def predict(scores: Floats, planes: Floats, labels: Labels) -> bool:
    """Label rows in float64, and say whether all were finite. `labels` is padded to whole tiles."""
    columns, finite = np.empty((1, scores.shape[1], TILE)), -1
    for start in range(0, len(scores), TILE):
        transpose(scores, start, columns)
        top, label = highest(columns, 0, planes)
        store(labels, (start,), label)
        finite &= bits(top - top == 0.0)
    return finite == -1


@kernel(ROWS, FRAME, PLANES, LABELS, MATRIX)
def reassign(rows: Rows, frame: Frame, planes: Singles, labels: Labels, totals: Floats) -> None:
    """Send each row to its highest plane. Totals change only where a label does."""
    chosen = np.empty(TILE, np.int32)
    for tile in range(len(rows.tiles)):
        start = tile * TILE
        count = min(TILE, len(labels) - start)
        label = highest(rows.tiles, tile, planes)[1]
        store(chosen, (0,), label)
        if labels[start] == UNASSIGNED:
            for row in range(start, start + count):
                labels[row] = to = chosen[row - start]
                book(rows.scores, row, weight_of(rows.weights, row), frame.origin, totals, to, 1.0)
            continue
        changed = bits(label != load_first(labels, (start,), TILE, count))
        while changed and lowest(changed) < count:
            row, to = start + lowest(changed), chosen[lowest(changed)]
            weight = weight_of(rows.weights, row)
            book(rows.scores, row, weight, frame.origin, totals, labels[row], -1.0)
            book(rows.scores, row, weight, frame.origin, totals, to, 1.0)
            labels[row] = to
            changed &= changed - 1


@kernel(FRAME, BINS, PLANES)
def aim(frame: Frame, bins: Bins, planes: Singles) -> None:
    """Set the planes that send a row to the nearest mean. An empty bin keeps the plane it had."""
    rank = len(bins.root)
    for which in range(len(planes)):
        if bins.share[which] > 0.0:
            offset = 0.0
            for j in range(rank):
                slope = 0.0
                for a in range(max(j, frame.n_nuisance), rank):
                    slope += bins.root[a, j] * bins.images[a, which]
                planes[which, j] = slope
                offset -= 0.5 * slope * bins.means[j, which]
            planes[which, rank] = offset


@step
def assign(target: Singles, source: Singles) -> None:
    for i in range(len(source)):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


@kernel(ROWS, FRAME, PLANES, LABELS, BINS, INT, FLOAT, FLOAT, FLOAT)
def climb(
    rows: Rows,
    frame: Frame,
    planes: Singles,
    labels: Labels,
    bins: Bins,
    steps: int,
    reach: float,
    momentum: float,
    least_gain: float,
) -> float:
    """Take up to `steps` batch steps from `planes`, end on the best planes seen, and return their value.

    Plain steps crawl, so each goes `reach` times as far and keeps some momentum while the value rises.
    Two steps in a row end the climb if they gain under `least_gain`, or next to nothing beside its best step.
    """
    shape = planes.shape
    best_planes, target = np.empty(shape, np.float32), np.empty(shape, np.float32)
    velocity = np.empty(shape, np.float32)
    best, value, stride, stalls = -np.inf, -np.inf, 0.0, 0
    for count in range(steps):
        reassign(rows, frame, planes, labels, bins.totals)
        value = evaluate(frame, bins)
        stride = max(stride, value - best) if best > -np.inf else 0.0
        stalls = 0 if value > best + (least_gain if least_gain >= 0 else -least_gain * stride) else stalls + 1
        rising = value >= best
        if rising:
            best = value
            assign(best_planes, planes)
        if stalls == 2 or count == steps - 1:
            break
        assign(target, planes)
        aim(frame, bins, target)
        for k in range(shape[0]):
            for j in range(shape[1]):
                pull = target[k, j] - planes[k, j]
                velocity[k, j] = momentum * velocity[k, j] + reach * pull if rising and count else pull
                planes[k, j] += velocity[k, j]
    if value < best:
        assign(planes, best_planes)
        reassign(rows, frame, planes, labels, bins.totals)
        value = evaluate(frame, bins)
    return value
