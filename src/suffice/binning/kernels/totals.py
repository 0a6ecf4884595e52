"""From rows to exact totals, and from totals to a criterion's value and metric."""

import math
from typing import Any

import numpy as np

from suffice.binning.kernels.signatures import BINS, COORDINATES
from suffice.binning.kernels.tiles import weight_of
from suffice.binning.layout import COUNT, SQUARES, SUMS, TRACE, WEIGHT, Bins, Coordinates
from suffice.compiled.compiler import inline, kernel, step
from suffice.compiled.lanes import load, load_first, repeat, store, total
from suffice.compiled.signatures import (
    LABELS,
    MATRIX,
    READ_LABELS,
    READ_MATRIX,
    READ_VECTOR,
    STACK,
    VECTOR,
)
from suffice.compiled.sizes import GROUP, STRIP
from suffice.core.arrays import Floats, Labels

# A direction that keeps less than this share of its information is rounding error.
SINGULAR = 1e-14
UNIT = np.eye(SUMS)  # with these, the first columns of the totals change in one write


@inline
def add_row(
    scores: Floats, row: int, weight: float, origin: Floats, totals: Floats, to: int, sign: float
) -> None:
    """Add a row to a bin's totals, or with `sign` −1 take it out."""
    width = scores.shape[1]
    head = sign * weight * (load(UNIT, (WEIGHT, 0), SUMS) + weight * load(UNIT, (SQUARES, 0), SUMS))
    head += (sign if weight != 0.0 else 0.0) * load(UNIT, (COUNT, 0), SUMS)
    store(totals, (to, 0), load(totals, (to, 0), SUMS) + head)
    for j in range(0, width, STRIP):
        offset = load_first(scores, (row, j), STRIP, width - j) - load(origin, (j,), STRIP)
        store(totals, (to, SUMS + j), load(totals, (to, SUMS + j), STRIP) + sign * weight * offset)


@kernel(READ_MATRIX, READ_VECTOR, READ_LABELS, READ_VECTOR, MATRIX)
def add_totals(scores: Floats, weights: Floats, labels: Labels, origin: Floats, totals: Floats) -> None:
    for row in range(len(labels)):
        add_row(scores, row, weight_of(weights, row), origin, totals, labels[row], 1.0)


@kernel(LABELS, READ_LABELS)
def renumber(labels: Labels, numbers: Labels) -> None:
    for row in range(len(labels)):
        labels[row] = numbers[np.uint32(labels[row])]


@step
def update_mean(coords: Coordinates, bins: Bins, which: int) -> None:
    """Derive one bin's share and mean. A bin without positive weight counts as empty."""
    rank, width = coords.whitening.shape
    weight = bins.totals[which, WEIGHT]
    filled = bins.totals[which, COUNT] > 0.0 and weight > 0.0
    bins.share[which] = weight * coords.per_weight if filled else 0.0
    scale = 1.0 / weight if filled else 0.0
    for a in range(rank):
        value = 0.0
        for j in range(width):
            value += coords.whitening[a, j] * bins.totals[which, SUMS + j]
        bins.means[a, which] = value * scale


@inline
def information(coords: Coordinates, bins: Bins, a: int, b: int) -> Any:
    """Return one entry of J."""
    entry = repeat(0.0, GROUP)
    for k in range(0, len(bins.share), GROUP):
        weighted = load(bins.share, (k,), GROUP) * load(bins.means, (a, k), GROUP)
        entry += weighted * load(bins.means, (b, k), GROUP)
    return coords.base[a, b] + total(entry)


@step
def criterion_value(coords: Coordinates, bins: Bins) -> float:
    """Return the criterion's value, and set the metric and the images, from the shares and means.

    With J = L Lᵀ and nuisance directions first, log det J − log det J_nuisance is twice the sum of the logs
    of L's other diagonal entries, and its gradient is RᵀR for the other rows R of L⁻¹. A singular J is
    worth −inf, and its metric is held finite, so that a search can leave it.
    """
    rank, width = bins.means.shape
    factor = bins.work
    root = bins.root
    value = 0.0
    for a in range(rank):
        for b in range(a + 1):
            factor[a, b] = information(coords, bins, a, b)
    if coords.code == TRACE:
        for a in range(rank):
            value += factor[a, a] / rank
            root[a, a] = 1.0 / math.sqrt(rank)
    else:
        for a in range(rank):
            pivot = factor[a, a]
            for b in range(a):
                rest = factor[a, b]
                for j in range(b):
                    rest -= factor[a, j] * factor[b, j]
                factor[a, b] = rest * root[b, b]
                pivot -= factor[a, b] ** 2
            if not pivot > SINGULAR:
                value = -np.inf
                pivot = 1e-6
            root[a, a] = 1.0 / math.sqrt(pivot)
            for b in range(a):
                rest = 0.0
                for j in range(b, a):
                    rest -= factor[a, j] * root[j, b]
                root[a, b] = rest * root[a, a]
            if a >= coords.n_nuisance:
                value += math.log(pivot)
    for k in range(0, width, GROUP):
        for a in range(rank):
            image = repeat(0.0, GROUP)
            for j in range(a + 1):
                image += root[a, j] * load(bins.means, (j, k), GROUP)
            store(bins.images, (a, k), image)
    return value


@kernel(COORDINATES, BINS)
def evaluate(coords: Coordinates, bins: Bins) -> float:
    """Derive everything from `bins.totals`, and return the criterion's value."""
    for which in range(len(bins.totals)):
        update_mean(coords, bins, which)
    return criterion_value(coords, bins)


@kernel(COORDINATES, BINS, STACK, VECTOR)
def evaluate_each(coords: Coordinates, bins: Bins, candidates: Floats, values: Floats) -> None:
    """Write the value of each candidate's totals. `bins` is room for one."""
    for i in range(len(candidates)):
        for k in range(candidates.shape[1]):
            for j in range(0, candidates.shape[2], STRIP):
                store(bins.totals, (k, j), load(candidates, (i, k, j), STRIP))
            update_mean(coords, bins, k)
        values[i] = criterion_value(coords, bins)
