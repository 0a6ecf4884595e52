"""Reading the caller's rows: their moments, their float32 tiles and copies of some of them."""

from typing import Any

import numpy as np

from suffice.binning.kernels.signatures import COORDINATES, ROWS
from suffice.binning.layout import Coordinates, Rows
from suffice.compiled.compiler import inline, kernel
from suffice.compiled.lanes import (
    bits,
    load,
    load_first,
    prefetch,
    repeat,
    single,
    store,
    total,
    where,
)
from suffice.compiled.planes import transpose
from suffice.compiled.primitives import empty, lesser
from suffice.compiled.signatures import MATRIX, POSITIONS, READ_MATRIX, READ_VECTOR, VECTOR
from suffice.compiled.sizes import TILE
from suffice.core.arrays import Floats, Positions, Singles

AHEAD = 24  # rows
LANE = np.arange(TILE, dtype=np.float64)


@inline
def weight_of(weights: Floats, row: int) -> Any:
    return weights[np.uint64(row)] if len(weights) else 1.0


@inline
def tile_weights(weights: Floats, start: int, n_rows: int) -> Any:
    """Return the weights of the tile that begins at row `start`, with zeros past the last row."""
    count = lesser(TILE, n_rows - start)
    if len(weights):
        return load_first(weights, (start,), TILE, count)
    return where(load(LANE, (0,), TILE) < count, repeat(1.0, TILE), 0.0)


@kernel(READ_MATRIX, READ_VECTOR, MATRIX, VECTOR)
def add_moments(scores: Floats, weights: Floats, moments: Floats, squares: Floats) -> bool:
    """Add Σ w z zᵀ for z = (s, 1) to `moments`, and Σw² to `squares`. Say if a weight is negative."""
    n_rows, width = scores.shape
    columns = empty((1, width + 1, TILE), np.float64)
    negative = 0
    store(columns, (0, width, 0), repeat(1.0, TILE))
    for start in range(0, n_rows, TILE):
        transpose(scores, start, columns)
        weight = tile_weights(weights, start, n_rows)
        negative |= bits(weight < 0.0)
        squares[0] += total(weight * weight)
        for a in range(width + 1):
            weighted = weight * load(columns, (0, a, 0), TILE)
            for b in range(a + 1):
                moments[a, b] += total(weighted * load(columns, (0, b, 0), TILE))
    for a in range(width + 1):
        for b in range(a):
            moments[b, a] = moments[a, b]
    return negative != 0


@kernel(ROWS, COORDINATES)
def fill_tiles(rows: Rows, coords: Coordinates) -> None:
    rank, width = coords.whitening.shape
    columns = empty((1, width, TILE), np.float64)
    for tile in range(len(rows.tiles)):
        transpose(rows.scores, tile * TILE, columns)
        for j in range(width):
            store(columns, (0, j, 0), load(columns, (0, j, 0), TILE) - coords.origin[j])
        for a in range(rank):
            value = repeat(0.0, TILE)
            for j in range(width):
                value += coords.whitening[a, j] * load(columns, (0, j, 0), TILE)
            store(rows.tiles, (tile, a, 0), single(value))


@inline
def squared_lengths(tiles: Singles, tile: int) -> Any:
    length = repeat(np.float32(0), TILE)
    for a in range(tiles.shape[1]):
        length += load(tiles, (tile, a, 0), TILE) * load(tiles, (tile, a, 0), TILE)
    return length


@inline
def tile_shares(rows: Rows, coords: Coordinates, tile: int) -> Any:
    """Return each row's share of the whole weight."""
    return single(tile_weights(rows.weights, tile * TILE, len(rows.scores)) * coords.per_weight)


@kernel(ROWS, COORDINATES)
def concentration(rows: Rows, coords: Coordinates) -> float:
    """Add up the squared leverages. A row that alone informs a direction has a leverage of 1."""
    whole = 0.0
    for tile in range(len(rows.tiles)):
        leverage = tile_shares(rows, coords, tile) * squared_lengths(rows.tiles, tile)
        whole += total(where(leverage == leverage, leverage * leverage, 0.0))
    return whole


@kernel(ROWS, POSITIONS, MATRIX, VECTOR)
def gather(rows: Rows, positions: Positions, scores: Floats, weights: Floats) -> None:
    """Copy the rows at `positions`, and their weights if there is room for any."""
    width = scores.shape[1]
    for i in range(len(positions)):
        soon = positions[lesser(i + AHEAD, len(positions) - 1)]
        prefetch(rows.scores, (soon, 0))
        prefetch(rows.scores, (soon, width - 1))
        if len(weights):
            prefetch(rows.weights, (soon,))
            weights[i] = rows.weights[positions[i]]
        for j in range(width):
            scores[i, j] = rows.scores[positions[i], j]
