"""Which rows lie near a border: those whose second highest plane is nearly as high as the highest."""

from typing import Any

import numpy as np

from suffice.binning.kernels.signatures import CHOICES, MARGINS, PLANES, ROWS
from suffice.binning.kernels.tiles import squared_lengths
from suffice.binning.layout import Rows
from suffice.compiled.compiler import inline, kernel
from suffice.compiled.lanes import repeat, sqrt, store, where
from suffice.compiled.planes import height
from suffice.compiled.primitives import empty, greater, lesser
from suffice.compiled.signatures import INT, LABELS, POSITIONS, READ_LABELS
from suffice.compiled.sizes import TILE
from suffice.core.arrays import Labels, Positions, Singles


@inline
def two_highest(tiles: Singles, tile: int, planes: Singles) -> Any:
    """Return the numbers of each row's highest and second highest planes, and the gap between them."""
    top = second = repeat(np.float32(-np.inf), TILE)
    label = rival = repeat(np.int32(0), TILE)
    for which in range(len(planes)):
        value = height(tiles, tile, planes, which)
        rival = where(value > top, label, where(value > second, which, rival))
        second = where(value > top, top, where(value > second, value, second))
        label = where(value > top, which, label)
        top = where(value > top, value, top)
    return label, rival, top - second


@kernel(ROWS, PLANES, LABELS, MARGINS)
def runners_up(rows: Rows, planes: Singles, rivals: Labels, gaps: Singles) -> None:
    """Write each row's second highest plane, and how far it lies below the highest. Both are padded."""
    for tile in range(len(rows.tiles)):
        _, rival, gap = two_highest(rows.tiles, tile, planes)
        store(rivals, (tile * TILE,), rival)
        store(gaps, (tile * TILE,), gap)


@kernel(ROWS, PLANES, LABELS, MARGINS)
def clearances(rows: Rows, planes: Singles, labels: Labels, margins: Singles) -> None:
    """Write each row's highest plane, and its lead divided by the length of (x, 1). Both are padded.

    No row changes bins unless the difference of some two planes changes by more than that, as a vector.
    """
    for tile in range(len(rows.tiles)):
        label, _, gap = two_highest(rows.tiles, tile, planes)
        margin = gap / sqrt(squared_lengths(rows.tiles, tile) + 1.0)
        store(labels, (tile * TILE,), label)
        # Overflow leaves NaN, which must not pass for a safe margin.
        store(margins, (tile * TILE,), where(margin == margin, margin, 0.0))


@kernel(ROWS, PLANES, READ_LABELS, LABELS)
def name_borders(rows: Rows, planes: Singles, labels: Labels, borders: Labels) -> None:
    """Write a K + b for each row, where a < b are its own bin and the highest other plane."""
    rivals = empty((2, TILE), np.int32)
    for tile in range(len(rows.tiles)):
        top, second, _ = two_highest(rows.tiles, tile, planes)
        store(rivals, (0, 0), top)
        store(rivals, (1, 0), second)
        for lane in range(lesser(TILE, len(labels) - tile * TILE)):
            own = labels[tile * TILE + lane]
            other = rivals[1, lane] if rivals[0, lane] == own else rivals[0, lane]
            borders[tile * TILE + lane] = lesser(own, other) * len(planes) + greater(own, other)


@kernel(READ_LABELS, INT, POSITIONS, CHOICES)
def sort_by_border(borders: Labels, n_bins: int, order: Positions, choices: Labels) -> None:
    """Order rows by their border, and list for each tile the bins on either side of its rows' borders."""
    starts = empty(n_bins * n_bins + 1, np.int32)
    last_tile = empty(n_bins, np.int32)
    starts[:] = 0
    last_tile[:] = -1
    for row in range(len(borders)):
        starts[borders[row] + 1] += 1
    for tile in range(len(choices)):
        choices[tile, 0] = 0
    for border in range(n_bins * n_bins):
        first, count = starts[border], starts[border + 1]
        starts[border + 1] = first + count
        for tile in range(first // TILE, (first + count - 1) // TILE + 1 if count else 0):
            for side in range(2):
                which = border % n_bins if side else border // n_bins
                if last_tile[which] < tile:
                    last_tile[which] = tile
                    choices[tile, 0] += 1
                    choices[tile, choices[tile, 0]] = which
    for row in range(len(borders)):
        order[starts[borders[row]]] = row
        starts[borders[row]] += 1
