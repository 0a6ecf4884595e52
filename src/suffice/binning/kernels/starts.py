"""Making a start: spread out too many cells, let them settle a little, and merge them down."""

from typing import Any

import numpy as np

from suffice.binning.kernels.coreset import draw_about, uniform
from suffice.binning.kernels.lloyd import UNASSIGNED, lloyd_run, planes_from_means
from suffice.binning.kernels.signatures import BINS, COORDINATES, LLOYD_OPTIONS, PLANES, ROWS
from suffice.binning.kernels.tiles import tile_shares
from suffice.binning.kernels.totals import evaluate, update_mean
from suffice.binning.layout import Bins, Coordinates, LloydOptions, Rows, empty_bins
from suffice.compiled.compiler import kernel, routine, step
from suffice.compiled.lanes import bits, frozen, load, lowest, repeat, store, total, where
from suffice.compiled.primitives import empty, greater, lesser
from suffice.compiled.signatures import INT, LABELS, READ_LABELS
from suffice.compiled.sizes import GROUP, TILE, padded
from suffice.core.arrays import Floats, Labels, Positions, Singles


@step
def try_centre(
    tiles: Singles, weights: Singles, centre: Singles, costs: Singles, sums: Singles, slot: int
) -> Any:
    """Fill `costs[slot]` and its sums by tile as if `centre` joined those behind `costs[0]`.

    Return their total.
    """
    whole = 0.0
    for tile in range(len(tiles)):
        distance = repeat(np.float32(0), TILE)
        for a in range(len(centre)):
            offset = load(tiles, (tile, a, 0), TILE) - centre[a]
            distance += offset * offset
        cost = distance * load(weights, (tile, 0), TILE)
        before = load(costs, (0, tile, 0), TILE)
        cost = where(cost < before, cost, before)
        store(costs, (slot, tile, 0), cost)
        sums[slot, tile] = total(cost)
        whole += sums[slot, tile]
    return whole


@routine
def seed_cells(rows: Rows, coords: Coordinates, bins: Bins, n_kept: int, seed: int, planes: Singles) -> int:
    """Fill `planes` with cells around the first `n_kept` means of `bins` and around new centres.

    New centres are rows, drawn as in k-means++ and in the metric of `bins`; the better of two draws is kept.
    Return the number of cells, which falls short when the distinct rows run out.
    """
    n_tiles = len(rows.tiles)
    rank, first = len(bins.root), coords.n_nuisance
    images = empty((n_tiles, rank - first, TILE), np.float32)
    weights = empty((n_tiles, TILE), np.float32)
    costs = empty((2, n_tiles, TILE), np.float32)
    sums = empty((2, n_tiles), np.float32)
    centre = empty(rank - first, np.float32)
    whole = 0.0
    for tile in range(n_tiles):
        for a in range(first, rank):
            value = repeat(np.float32(0), TILE)
            for j in range(a + 1):
                value += bins.root[a, j] * load(rows.tiles, (tile, j, 0), TILE)
            store(images, (tile, a - first, 0), value)
        weight = tile_shares(rows, coords, tile)
        store(weights, (tile, 0), weight)
        # As if a centre stood very far away, so that the first draw goes by weight.
        store(costs, (0, tile, 0), weight * 1e30)
        sums[0, tile] = total(weight * 1e30)
        whole += sums[0, tile]

    for cell in range(len(planes)):
        if cell < n_kept:
            for a in range(first, rank):
                centre[a - first] = bins.images[a, cell]
        elif whole > 0.0:
            least, best = np.inf, 0
            for draw in range(2):
                left = uniform(seed, 2 * cell + draw) * whole
                tile = lane = 0
                while tile < n_tiles - 1 and left >= sums[0, tile]:
                    left -= sums[0, tile]
                    tile += 1
                while lane < TILE - 1 and left >= costs[0, tile, lane]:
                    left -= costs[0, tile, lane]
                    lane += 1
                for a in range(len(centre)):
                    centre[a] = images[tile, a, lane]
                cost = try_centre(images, weights, centre, costs, sums, 1)
                if cost < least:
                    least, best = cost, tile * TILE + lane
            for a in range(len(centre)):
                centre[a] = images[best // TILE, a, best % TILE]
        else:
            return cell
        whole = try_centre(images, weights, centre, costs, sums, 0)
        planes[cell, rank] = 0.0
        for j in range(rank):
            planes[cell, j] = 0.0
            for a in range(greater(j, first), rank):
                planes[cell, j] += bins.root[a, j] * centre[a - first]
        for a in range(len(centre)):
            planes[cell, rank] -= 0.5 * centre[a] ** 2
    return len(planes)


@step
def find_partner(
    coords: Coordinates, bins: Bins, cell: int, costs: Floats, partners: Positions, work: Floats
) -> None:
    """Find the cell whose union with `cell` loses least in the present metric (Ward's cost). There is one."""
    own = bins.share[cell]
    # Any other cell will do if every cost overflows.
    costs[cell], partners[cell] = np.inf, 0
    while partners[cell] == cell or not bins.share[partners[cell]] > 0.0:
        partners[cell] += 1
    for k in range(0, len(bins.share), GROUP):
        distance = repeat(0.0, GROUP)
        share = load(bins.share, (k,), GROUP)
        for a in range(coords.n_nuisance, len(bins.root)):
            offset = load(bins.images, (a, k), GROUP) - bins.images[a, cell]
            distance += offset * offset
        cost = where(share > 0.0, distance * own * share / (own + share), np.inf)
        store(work, (0,), cost)
        cheaper = bits(cost < costs[cell])
        while cheaper:
            if k + lowest(cheaper) != cell and work[lowest(cheaper)] < costs[cell]:
                costs[cell], partners[cell] = work[lowest(cheaper)], k + lowest(cheaper)
            cheaper &= cheaper - 1


@routine
def merge_down(coords: Coordinates, cells: Bins, planes: Singles) -> None:
    """Unite the cheapest pairs of `cells` until `planes` suffice, and set those from their means."""
    n_cells = len(cells.totals)
    costs = empty(n_cells, np.float64)
    partners = empty(n_cells, np.int64)
    work = empty(GROUP, np.float64)
    excess = -len(planes)
    for cell in range(n_cells):
        if cells.share[cell] > 0.0:
            excess += 1
    refresh_at = excess
    while excess > 0:
        if excess <= refresh_at:
            # The metric matters most for the last few unions, and each update costs a pass over all pairs.
            refresh_at = excess // 2
            evaluate(coords, cells)
            for cell in range(n_cells):
                if cells.share[cell] > 0.0:
                    find_partner(coords, cells, cell, costs, partners, work)
        stays = -1
        for cell in range(n_cells):
            if cells.share[cell] > 0.0 and (stays < 0 or costs[cell] < costs[stays]):
                stays = cell
        goes = partners[stays]
        part = cells.share[goes] / (cells.share[goes] + cells.share[stays])
        for a in range(len(cells.root)):
            cells.images[a, stays] += part * (cells.images[a, goes] - cells.images[a, stays])
        for j in range(cells.totals.shape[1]):
            cells.totals[stays, j] += cells.totals[goes, j]
            cells.totals[goes, j] = 0.0
        update_mean(coords, cells, stays)
        update_mean(coords, cells, goes)
        excess -= 1
        for cell in range(n_cells if excess else 0):
            if cells.share[cell] > 0.0 and (partners[cell] == stays or partners[cell] == goes):
                find_partner(coords, cells, cell, costs, partners, work)
    filled = 0
    for cell in range(n_cells):
        keep = cells.share[cell] > 0.0
        for j in range(cells.totals.shape[1]):
            value = cells.totals[cell, j]
            cells.totals[cell, j] = 0.0
            if keep:
                cells.totals[filled, j] = value
        if keep:
            filled += 1
    for which in range(len(planes)):
        for j in range(planes.shape[1]):
            planes[which, j] = 0.0
        planes[which, -1] = -1e30
    evaluate(coords, cells)
    planes_from_means(coords, cells, planes)


@routine
def subsample(rows: Rows, coords: Coordinates, size: int, seed: int) -> Rows:
    positions = empty(len(rows.scores), np.int64)
    weights = empty(len(rows.scores), np.float64)
    count = draw_about(rows, coords, size, seed, positions, weights)
    scores = empty((count, rows.scores.shape[1]), np.float64)
    tiles = empty((padded(count, TILE) // TILE, rows.tiles.shape[1], TILE), np.float32)
    for i in range(len(tiles) * TILE):
        row = positions[lesser(i, count - 1)]
        for j in range(scores.shape[1]):
            scores[lesser(i, count - 1), j] = rows.scores[row, j]
        for a in range(tiles.shape[1]):
            tiles[i // TILE, a, i % TILE] = rows.tiles[row // TILE, a, row % TILE]
    return Rows(frozen(scores), frozen(weights[:count]), tiles)


@routine
def clear(labels: Labels) -> Labels:
    for row in range(len(labels)):
        labels[row] = UNASSIGNED
    return labels


@kernel(ROWS, COORDINATES, BINS, INT, INT, INT, INT, LLOYD_OPTIONS, PLANES, LABELS)
def start(
    rows: Rows,
    coords: Coordinates,
    around: Bins,
    n_kept: int,
    n_cells: int,
    size: int,
    seed: int,
    options: LloydOptions,
    planes: Singles,
    labels: Labels,
) -> float:
    """Spread `n_cells` over a sample of `size` rows, merge them down to `planes`, and iterate on all rows.

    Each start has its own sample, because samples that differ lead to more of the optima.
    """
    sample = subsample(rows, coords, size, seed) if size < len(rows.scores) else rows
    many = empty((n_cells, planes.shape[1]), np.float32)
    many = many[: seed_cells(sample, coords, around, n_kept, seed + 1, many)]
    cells = empty_bins(coords, len(many))
    all_planes = empty((0, 0), np.int32)
    two_steps = LloydOptions(2, 1.0, 0.0, 0.0, 0.0)
    lloyd_run(sample, coords, many, all_planes, clear(labels[: len(sample.scores)]), cells, two_steps)
    merge_down(coords, cells, planes)
    return lloyd_run(
        rows, coords, planes, all_planes, clear(labels), empty_bins(coords, len(planes)), options
    )


@kernel(READ_LABELS, READ_LABELS, INT)
def agreement(first: Labels, second: Labels, n_bins: int) -> float:
    """Return the share of rows on which two labellings agree, whatever their bins are called.

    A bin of `first` is matched with the bin of `second` that holds most of it (Boyer and Moore's vote).
    """
    match = empty(n_bins, np.int32)
    lead = empty(n_bins, np.int32)
    for which in range(n_bins):
        lead[which] = 0
    for row in range(len(first)):
        own = first[row]
        match[own] = second[row] if lead[own] == 0 else match[own]
        lead[own] += 1 if match[own] == second[row] else -1
    same = 0
    for row in range(len(first)):
        same += match[first[row]] == second[row]
    return same / len(first)
