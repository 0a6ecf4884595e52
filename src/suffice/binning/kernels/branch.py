"""Depth-first branch and bound over labels, in stretches short enough to stop promptly."""

import math

from suffice.binning.kernels.signatures import BINS, COORDINATES
from suffice.binning.kernels.totals import criterion_value
from suffice.binning.layout import TRACE, Bins, Coordinates
from suffice.compiled.compiler import kernel, step
from suffice.compiled.primitives import greater
from suffice.compiled.signatures import INT, LABELS, MATRIX, STACK, VECTOR
from suffice.core.arrays import Floats, Labels

DEPTH, BEST, NODES = range(3)  # a search's marks
TIE = 1e-12


@step
def least_stretch(root: Floats) -> float:
    """Bound the least eigenvalue of J⁻¹ from below, by the mean and spread of them all. It is at least 1."""
    rank = len(root)
    whole = 0.0
    squares = 0.0
    for a in range(rank):
        for b in range(a + 1):
            entry = 0.0
            for j in range(a, rank):
                entry += root[j, a] * root[j, b]
            if a == b:
                whole += entry
            squares += entry * entry if a == b else 2 * entry * entry
    spread = math.sqrt(greater(squares / rank - (whole / rank) ** 2, 0.0) * (rank - 1))
    return float(greater(whole / rank - spread - 1e-7 * whole, 1.0))


@step
def bound_children(coords: Coordinates, bins: Bins, point: Floats, limit: float, bounds: Floats) -> None:
    """Bound what is left of `limit` when a row joins each bin, so that most children need no evaluation."""
    rank = len(bins.root)
    for which in range(len(bins.totals)):
        distance = 0.0
        for a in range(coords.n_nuisance, rank):
            offset = -bins.images[a, which]
            for j in range(a + 1):
                offset += bins.root[a, j] * point[j]
            distance += offset * offset
        loss = distance * point[rank] * bins.share[which] / (point[rank] + bins.share[which])
        bounds[which] = limit - loss - (0.0 if coords.code == TRACE else loss * loss / 2)


@kernel(COORDINATES, BINS, MATRIX, STACK, VECTOR, MATRIX, LABELS, LABELS, VECTOR, INT)
def branch(
    coords: Coordinates,
    bins: Bins,
    points: Floats,
    bases: Floats,
    tails: Floats,
    undo: Floats,
    path: Labels,
    best: Labels,
    marks: Floats,
    n_nodes: int,
) -> None:
    """Go on for `n_nodes` nodes, or until the depth falls below 0. `points` end with their share.

    `bases[t]` counts the rows after t as bins of their own, and `tails[t]` is the least that binning them
    must lose. `path[t]` is row t's bin, or −1 before its first. `undo[t]` keeps what that bin held before,
    and then a bound on the value with row t in each bin.
    """
    rank = len(coords.base)
    n_bins = len(bins.totals)
    depth = int(marks[DEPTH])
    while depth >= 0 and n_nodes > 0:
        which = path[depth] + 1
        if which:
            bins.share[which - 1] = undo[depth, rank]
            for a in range(rank):
                bins.means[a, which - 1] = undo[depth, a]
        # Bins are interchangeable, so only the first empty one is tried.
        if which == n_bins or (which and bins.share[which - 1] == 0.0):
            path[depth] = -1
            depth -= 1
            continue
        path[depth] = which
        undo[depth, rank] = bins.share[which]
        for a in range(rank):
            undo[depth, a] = bins.means[a, which]
        if undo[depth, rank + 1 + which] <= marks[BEST] + TIE:
            continue
        bins.share[which] += points[depth, rank]
        for a in range(rank):
            mean = undo[depth, a]
            bins.means[a, which] = mean + (points[depth, a] - mean) * points[depth, rank] / bins.share[which]
        here = Coordinates(
            coords.origin, coords.whitening, bases[depth], coords.per_weight, coords.n_nuisance, coords.code
        )
        value = criterion_value(here, bins)
        n_nodes -= 1
        marks[NODES] += 1
        # The less J keeps, the more the same scatter costs. For the trace the stretch is 1.
        stretch = least_stretch(bins.root)
        if value + tails[depth] * stretch > marks[BEST] + TIE:
            if depth + 1 < len(points):
                depth += 1
                bound_children(
                    coords, bins, points[depth], value + tails[depth] * stretch, undo[depth, rank + 1 :]
                )
            else:
                marks[BEST] = value
                for row in range(len(path)):
                    best[row] = path[row]
    marks[DEPTH] = depth
