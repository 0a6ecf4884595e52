"""Each row's highest plane, which is how a free-form rule labels rows and how a search proposes labels."""

from typing import Any

import numpy as np

from suffice.compiled.compiler import inline, kernel, step
from suffice.compiled.lanes import bits, load, load_every, repeat, store, where, whole
from suffice.compiled.primitives import empty, lesser
from suffice.compiled.signatures import LABELS, READ_MATRIX
from suffice.compiled.sizes import GROUP, TILE, padded
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import BLOCK_ROWS
from suffice.core.workers import Workers

HALF = TILE // 2


@step
def transpose(scores: Floats, start: int, columns: Floats) -> None:
    """Copy a tile of rows into `columns[0]`, [d, TILE]. A short last tile repeats its last row."""
    n_rows, width = scores.shape
    for j in range(width):
        if start + TILE <= n_rows:
            for i in range(0, TILE, GROUP):
                store(columns, (0, j, i), load_every(scores, (start + i, j), GROUP, width))
        else:
            for i in range(TILE):
                columns[0, j, i] = scores[lesser(start + i, n_rows - 1), j]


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
    width = scores.shape[1]
    columns = empty((1, width, TILE), np.float64)
    spoilt = 0
    for start in range(0, len(scores), TILE):
        transpose(scores, start, columns)
        # Half a tile of float64 fills the registers, and labels as wide as the heights need no shuffling.
        for lane in range(0, TILE, HALF):
            top, label = repeat(-np.inf, HALF), repeat(0.0, HALF)
            for which in range(len(planes)):
                value = repeat(planes[which, width], HALF)
                for j in range(width):
                    value += planes[which, j] * load(columns, (0, j, lane), HALF)
                label = where(value > top, which, label)
                top = where(value > top, value, top)
            store(labels, (start + lane,), whole(label))
            spoilt |= bits(top - top == 0.0) ^ ((1 << HALF) - 1)
    return spoilt == 0


def highest_planes(values: Floats, planes: Floats, workers: Workers) -> tuple[Labels, bool]:
    """Return each row's highest plane, in float64, and whether all those heights were finite."""
    labels = np.empty(padded(len(values), TILE), np.int32)
    planes = np.ascontiguousarray(planes, np.float64)
    size = 4 * BLOCK_ROWS

    def label(start: int) -> bool:
        return predict(values[start : start + size], planes, labels[start:])

    finite = workers.map(label, range(0, len(values), size), 2 * len(values) * (planes.size + 32))
    return labels[: len(values)], all(finite)
