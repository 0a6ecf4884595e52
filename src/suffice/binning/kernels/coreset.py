"""Coresets of a large table: a reweighted sample, and cells that each sum up nearby rows."""

from typing import Any

import numpy as np

from suffice.binning.kernels.signatures import COORDINATES, PLANES, ROWS
from suffice.binning.kernels.tiles import squared_lengths, tile_shares, weight_of
from suffice.binning.kernels.totals import add_row
from suffice.binning.layout import Coordinates, Rows
from suffice.compiled.compiler import inline, kernel, step
from suffice.compiled.lanes import bits, load, lowest, repeat, store, where
from suffice.compiled.planes import highest
from suffice.compiled.primitives import empty, greater, lesser
from suffice.compiled.signatures import FLOAT, INT, MATRIX, POSITIONS, VECTOR
from suffice.compiled.sizes import TILE
from suffice.core.arrays import Floats, Positions, Singles

LEAST_SCATTER = 1e-12
# Multiples of the golden ratio spread evenly, and a fresh shift for each tile keeps any row order unbiased.
STAGGER = (np.arange(TILE) * 0.6180339887498949 % 1).astype(np.float32)


@inline
def uniform(seed: int, draw: int) -> Any:
    """Return a number in [0, 1) that depends on its arguments alone (the SplitMix64 mixer)."""
    state = np.uint64(seed) + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((state ^ (state >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel(ROWS, COORDINATES, FLOAT, INT, POSITIONS, VECTOR)
def draw_sample(
    rows: Rows, coords: Coordinates, rate: float, seed: int, positions: Positions, weights: Floats
) -> int:
    """Choose rows, half by weight and half by information, with the weights that undo the choice.

    Return their number, room or not. A whole table yields about `rate`, or fewer if some rows are certain.
    """
    scatter = float(len(coords.base))
    for a in range(len(coords.base)):
        scatter -= coords.base[a, a]
    flat, steep = rate / 2, rate / 2 / greater(scatter, LEAST_SCATTER)
    chances = empty(TILE, np.float32)
    count = 0
    for tile in range(len(rows.tiles)):
        share = tile_shares(rows, coords, tile)
        chance = where(share < 0.0, 0.0 - share, share) * (flat + steep * squared_lengths(rows.tiles, tile))
        draws = load(STAGGER, (0,), TILE) + uniform(seed, tile)
        kept = bits(where(draws < 1.0, draws, draws - 1.0) < chance)
        store(chances, (0,), chance)
        while kept:
            row = tile * TILE + lowest(kept)
            if count < len(positions):
                positions[count] = row
                weights[count] = weight_of(rows.weights, row) / lesser(1.0, chances[lowest(kept)])
            count += 1
            kept &= kept - 1
    return count


@kernel(ROWS, COORDINATES, INT, INT, POSITIONS, VECTOR)
def draw_about(
    rows: Rows, coords: Coordinates, size: int, seed: int, positions: Positions, weights: Floats
) -> int:
    """Draw about `size` rows from a whole table, as far as there is room, however uneven their chances."""
    rate = float(size)
    count = 0
    while count < 0.7 * size and rate < 1e30:
        count = draw_sample(rows, coords, rate, seed, positions, weights)
        rate *= (size / greater(count, 1)) ** 2
    while count > len(positions):
        rate /= 2
        count = draw_sample(rows, coords, rate, seed, positions, weights)
    return count


@step
def plane_around(tiles: Singles, row: int, planes: Singles, which: int) -> None:
    rank = tiles.shape[1]
    planes[which, rank] = 0.0
    for a in range(rank):
        planes[which, a] = tiles[row // TILE, a, row % TILE]
        planes[which, rank] -= 0.5 * planes[which, a] ** 2


@kernel(ROWS, POSITIONS, PLANES, PLANES, POSITIONS)
def group_centres(rows: Rows, centres: Positions, hubs: Singles, planes: Singles, ends: Positions) -> None:
    """Make some centres hubs, and list the planes of all by nearest hub.

    Hub h has `ends[h]` to `ends[h + 1]`.
    """
    for hub in range(len(hubs)):
        plane_around(rows.tiles, centres[hub * len(centres) // len(hubs)], hubs, hub)
        ends[hub + 1] = 0
    ends[0] = 0
    tile = empty((1, rows.tiles.shape[1], TILE), np.float32)
    nearest = empty(len(centres) + TILE, np.int32)
    for start in range(0, len(centres), TILE):
        for lane in range(TILE):
            row = centres[lesser(start + lane, len(centres) - 1)]
            for a in range(tile.shape[1]):
                tile[0, a, lane] = rows.tiles[row // TILE, a, row % TILE]
        store(nearest, (start,), highest(tile, 0, hubs)[1])
    for i in range(len(centres)):
        ends[nearest[i]] += 1
    for hub in range(len(hubs)):
        ends[hub + 1] += ends[hub]
    for i in range(len(centres)):
        ends[nearest[i]] -= 1
        plane_around(rows.tiles, centres[i], planes, ends[nearest[i]])


@step
def flush_queue(
    rows: Rows,
    coords: Coordinates,
    planes: Singles,
    ends: Positions,
    queues: Singles,
    queued: Any,
    hub: int,
    nearest: Any,
    totals: Floats,
) -> None:
    """Empty a hub's queue. `queued[hub]` lists its rows, and then their number."""
    # A hub that rounding has left without a centre of its own borrows a neighbour in the list.
    first = lesser(ends[hub], len(planes) - 1)
    store(nearest, (1, 0), highest(queues, hub, planes[first : greater(ends[hub + 1], first + 1)])[1])
    for place in range(queued[hub, TILE]):
        row = queued[hub, place]
        add_row(
            rows.scores,
            row,
            weight_of(rows.weights, row),
            coords.origin,
            totals,
            first + nearest[1, place],
            1.0,
        )
    queued[hub, TILE] = 0


@kernel(ROWS, COORDINATES, PLANES, PLANES, POSITIONS, MATRIX)
def condense(
    rows: Rows, coords: Coordinates, hubs: Singles, planes: Singles, ends: Positions, totals: Floats
) -> None:
    """Add each row to the totals of the nearest centre of its nearest hub.

    Rows queue at their hub until they fill a tile, so both searches run on whole tiles.
    """
    n_rows, rank = len(rows.scores), rows.tiles.shape[1]
    queues = empty((len(hubs), rank, TILE), np.float32)
    queued = empty((len(hubs), TILE + 1), np.int32)
    for hub in range(len(hubs)):
        queued[hub, TILE] = 0
        for a in range(rank):
            store(queues, (hub, a, 0), repeat(np.float32(0), TILE))
    nearest = empty((2, TILE), np.int32)
    for tile in range(len(rows.tiles)):
        store(nearest, (0, 0), highest(rows.tiles, tile, hubs)[1])
        for lane in range(lesser(TILE, n_rows - tile * TILE)):
            hub = nearest[0, lane]
            place = queued[hub, TILE]
            for a in range(rank):
                queues[hub, a, place] = rows.tiles[tile, a, lane]
            queued[hub, place] = tile * TILE + lane
            queued[hub, TILE] = place + 1
            if place + 1 == TILE:
                flush_queue(rows, coords, planes, ends, queues, queued, hub, nearest, totals)
    for hub in range(len(hubs)):
        flush_queue(rows, coords, planes, ends, queues, queued, hub, nearest, totals)
