"""Which rows lie near a border: those whose second highest plane is nearly as high as the highest."""

from typing import Any

import numpy as np

from suffice.binning.kernels.signatures import MARGINS, PLANES, ROWS
from suffice.binning.kernels.tiles import squared_lengths
from suffice.binning.layout import Rows
from suffice.compiled.compiler import inline, kernel
from suffice.compiled.lanes import repeat, sqrt, store, where
from suffice.compiled.planes import height
from suffice.compiled.signatures import LABELS
from suffice.compiled.sizes import TILE
from suffice.core.arrays import Labels, Singles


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
