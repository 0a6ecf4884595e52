"""Meeting floors by the planes' offsets.

With the slopes frozen, the best labels under floors solve a transport problem. Its dual variables, the
lifts, are added to the offsets. None is negative, and a bin with more than it needs has none.
"""

import math
from typing import Any

import numpy as np

from suffice.binning.floors import ROUNDING
from suffice.binning.kernels.signatures import COORDINATES, MARGINS, PLANES, ROWS
from suffice.binning.kernels.tiles import weight_of
from suffice.binning.kernels.totals import add_row
from suffice.binning.layout import COUNT, SQUARES, WEIGHT, Coordinates, Rows
from suffice.compiled.compiler import inline, kernel, step
from suffice.compiled.lanes import bits, load, load_first, lowest, repeat, store, total, where
from suffice.compiled.planes import height, highest
from suffice.compiled.primitives import empty, greater, lesser
from suffice.compiled.signatures import FLOAT, INT, LABELS, MATRIX, VECTOR
from suffice.compiled.sizes import GROUP, TILE, padded, zeros
from suffice.core.arrays import Floats, Labels, Positions, Singles

BAND = 0.4  # of a bin's usual gap: rows this near a border measure how much weight lies along it
MOST_SWEEPS, SOLVED = 100, 0.01  # the linear model is rough, so a hundredth of its first step is enough
# Gaps that differ by less than this share of the heights may be equal but for float32's rounding.
TIE = 2e-6
MET, SHORT, STUCK = range(3)  # how an auction ends


@kernel(ROWS, LABELS, LABELS, MARGINS, VECTOR, VECTOR, VECTOR, MATRIX)
def solve_lifts(
    rows: Rows,
    labels: Labels,
    rivals: Labels,
    gaps: Singles,
    weights: Floats,
    needs: Floats,
    lifts: Floats,
    borders: Floats,
) -> None:
    """Take one Newton step on all lifts together, towards giving each bin the weight that it `needs`.

    Raising plane a against plane b moves weight across their border at a rate c_ab, so the Hessian is the
    Laplacian of the bins' graph. Projected Gauss-Seidel solves it with no lift below zero. `borders` gains
    Σ (x, 1) along each bin's borders, weighted by those rates.
    """
    n_bins, rank = len(lifts), rows.tiles.shape[1]
    width = padded(n_bins, GROUP)
    counts = zeros(n_bins)
    bands = zeros(n_bins)
    narrowest = zeros(n_bins)
    for row in range(len(labels)):
        own = labels[row]
        if gaps[row] < np.inf:
            narrowest[own] = lesser(narrowest[own], gaps[row]) if counts[own] else gaps[row]
            counts[own] += 1.0
            bands[own] += math.sqrt(gaps[row])
    for which in range(n_bins):
        usual = (bands[which] / greater(counts[which], 1.0)) ** 2
        bands[which] = greater(BAND * usual, 1.01 * narrowest[which])
    rates = zeros((n_bins, width))
    diagonal = zeros(n_bins)
    for row in range(len(labels)):
        own, rival = labels[row], rivals[row]
        if gaps[row] < bands[own]:
            # Each side of a border gives half of its rate, and a little more damps the step.
            rate = 0.6 * weights[own] / (counts[own] * bands[own])
            rates[own, rival] += rate
            rates[rival, own] += rate
            diagonal[own] += rate
            diagonal[rival] += rate
            for a in range(rank):
                moment = rate * rows.tiles[row // TILE, a, row % TILE]
                borders[own, a] += moment
                borders[rival, a] += moment
    for which in range(n_bins):
        borders[which, rank] = diagonal[which]
        # The rates hold near the band alone, so a bin with few rows along its borders goes little further.
        diagonal[which] = greater(diagonal[which], abs(needs[which]) / greater(3 * bands[which], 1e-30))
    changes = zeros(width)
    first = 0.0
    for sweep in range(MOST_SWEEPS):
        moved = 0.0
        for which in range(n_bins):
            if diagonal[which] > 0.0:
                lost = repeat(0.0, GROUP)
                for k in range(0, width, GROUP):
                    lost += load(rates, (which, k), GROUP) * load(changes, (k,), GROUP)
                change = greater((needs[which] + total(lost)) / diagonal[which], -lifts[which])
                moved += abs(change - changes[which]) * diagonal[which]
                changes[which] = change
        first = moved if sweep == 0 else first
        if moved <= SOLVED * first:
            break
    for which in range(n_bins):
        lifts[which] += changes[which]


@inline
def meets(weight: float, squares: float, least_weight: float, least_rows: float) -> Any:
    return weight > least_weight * ROUNDING and weight * weight >= least_rows * ROUNDING * squares


@step
def sift_down(gaps: Singles, places: Positions, size: int, gap: Any, place: int) -> None:
    """Replace the greatest of a heap's first `size` gaps."""
    at = 0
    child = 1
    while child < size:
        child += child + 1 < size and gaps[child + 1] > gaps[child]
        if gaps[child] <= gap:
            break
        gaps[at], places[at] = gaps[child], places[child]
        at = child
        child = 2 * child + 1
    gaps[at], places[at] = gap, place


@step
def nearest_outside(
    rows: Rows,
    planes: Singles,
    labels: Labels,
    tops: Singles,
    which: int,
    gaps: Singles,
    places: Positions,
    size: int,
) -> None:
    """List the `size` rows of other bins at which plane `which` lies least below the highest, in order.

    If there are fewer, the last gaps are infinite. `gaps` has a tile of room after them.
    """
    for i in range(size):
        gaps[i] = np.inf
    for tile in range(len(rows.tiles)):
        start = tile * TILE
        count = lesser(TILE, len(labels) - start)
        gap = load(tops, (start,), TILE) - height(rows.tiles, tile, planes, which)
        near = bits(gap < gaps[0]) & bits(load_first(labels, (start,), TILE, count) != which)
        if near:
            store(gaps, (size,), gap)
        while near and lowest(near) < count:
            if gaps[size + lowest(near)] < gaps[0]:
                sift_down(gaps, places, size, gaps[size + lowest(near)], start + lowest(near))
            near &= near - 1
    for last in range(size - 1, 0, -1):
        gap_there, place_there = gaps[last], places[last]
        gaps[last], places[last] = gaps[0], places[0]
        sift_down(gaps, places, last, gap_there, place_there)


@kernel(ROWS, COORDINATES, PLANES, LABELS, MATRIX, VECTOR, FLOAT, FLOAT, FLOAT, INT, INT)
def auction(
    rows: Rows,
    coords: Coordinates,
    planes: Singles,
    labels: Labels,
    totals: Floats,
    lifts: Floats,
    least_weight: float,
    least_rows: float,
    surplus: float,
    first: int,
    n_bids: int,
) -> int:
    """Let each short bin in turn, from `first`, raise its plane until it holds `surplus` times its floors.

    Whole rows make the lifts' linear model inexact, and this settles the few that it leaves.
    """
    n_rows, n_bins = len(labels), len(planes)
    tops = empty(len(rows.tiles) * TILE, np.float32)
    for tile in range(len(rows.tiles)):
        store(tops, (tile * TILE,), highest(rows.tiles, tile, planes)[0])
    gaps = empty(n_rows + 1 + TILE, np.float32)
    places = empty(n_rows + 1, np.int64)
    which = first - 1
    n_met = 0
    while n_met < n_bins:
        which = (which + 1) % n_bins
        if totals[which, COUNT] == 0.0:
            totals[which, WEIGHT] = totals[which, SQUARES] = 0.0
        n_met += 1
        if meets(totals[which, WEIGHT], totals[which, SQUARES], least_weight, least_rows):
            continue
        if n_bids == 0:
            return SHORT
        n_bids -= 1
        n_met = 1
        size = 2
        n_taken = 0
        while not n_taken:
            if size > n_rows:
                return STUCK
            size = lesser(4 * size, n_rows + 1)
            nearest_outside(rows, planes, labels, tops, which, gaps, places, size)
            weight, squares = totals[which, WEIGHT], totals[which, SQUARES]
            for i in range(size - 1):
                if gaps[i + 1] == np.inf:
                    return STUCK
                weight += weight_of(rows.weights, places[i])
                squares += weight_of(rows.weights, places[i]) ** 2
                is_clear = gaps[i + 1] - gaps[i] > TIE * (abs(tops[places[i]]) + abs(planes[which, -1]))
                if is_clear and meets(weight, squares, surplus * least_weight, surplus * least_rows):
                    n_taken = i + 1
                    break
        rise = (gaps[n_taken - 1] + gaps[n_taken]) / 2
        planes[which, -1] += rise
        lifts[which] += rise
        for i in range(n_taken):
            row = places[i]
            add_row(rows.scores, row, weight_of(rows.weights, row), coords.origin, totals, labels[row], -1.0)
            add_row(rows.scores, row, weight_of(rows.weights, row), coords.origin, totals, which, 1.0)
            labels[row] = which
            tops[row] -= gaps[i]
        for start in range(0, n_rows, TILE):
            top = load(tops, (start,), TILE)
            is_own = load_first(labels, (start,), TILE, lesser(TILE, n_rows - start)) == which
            store(tops, (start,), where(is_own, top + rise, top))
    return MET
