"""The dynamic programme for intervals whose means follow a trend, and the sums by cell that feed it."""

import numpy as np

from suffice.compiled.compiler import kernel
from suffice.compiled.primitives import empty
from suffice.compiled.signatures import (
    FLOAT,
    INT,
    LABELS,
    POSITIONS,
    READ_LABELS,
    READ_MATRIX,
    READ_VECTOR,
    STACK,
    VECTOR,
)
from suffice.core.arrays import Floats, Labels, Positions


@kernel(READ_MATRIX, READ_MATRIX, FLOAT, FLOAT, INT, INT, POSITIONS)
def cut_trend(
    gains: Floats, means: Floats, price: float, sign: float, n_phases: int, most_bins: int, path: Positions
) -> float:
    """Return the best sum of `gains[end, start] - price` over a path, and write its points backwards.

    In the first phase each mean times `sign` exceeds the one before, unless `sign` is 0. In a second phase,
    which may begin anywhere, it falls. The state is the last interval, the phase, and, if `most_bins` is not
    0, the count of intervals so far.
    """
    n_points = len(gains)
    n_layers = most_bins if most_bins else 1
    n_states = n_layers * n_phases
    best = empty((n_states, n_points, n_points), np.float64)
    came_from = empty((n_states, n_points, n_points), np.int64)
    top = -np.inf
    top_place = 0
    for end in range(1, n_points):
        for start in range(end):
            gain = gains[end, start] - price
            mean = means[end, start]
            for state in range(n_states):
                phase = state % n_phases
                first_before = state - phase - (n_phases if most_bins else 0)
                direction = -sign if phase else sign
                value = 0.0 if start == 0 and state == 0 else -np.inf
                source = 0
                if gain > -np.inf and first_before >= 0:
                    for before in range(first_before, first_before + phase + 1):
                        for earlier in range(start):
                            reached = best[before, start, earlier]
                            follows = sign == 0.0 or direction * (mean - means[start, earlier]) > 0.0
                            if follows and reached > value:
                                value = reached
                                source = before * n_points + earlier
                best[state, end, start] = value + gain
                came_from[state, end, start] = source
                if end == n_points - 1 and value + gain > top:
                    top = value + gain
                    top_place = state * n_points + start
    end = n_points - 1
    length = 0
    while top > -np.inf and end > 0:
        path[length] = end
        length += 1
        start = top_place % n_points
        top_place = came_from[top_place // n_points, end, start]
        end = start
    path[length] = 0
    return top


@kernel(READ_VECTOR, READ_MATRIX, VECTOR)
def fit_polynomials(weights: Floats, scores: Floats, gains: Floats) -> None:
    """Fill `gains[d - 1]` with half the χ² of the best polynomial of degree d in the cells' mid-ranks.

    Polynomials that are orthogonal under the weights follow from the two before them, and their gains add.
    """
    n_cells = len(weights)
    work = empty((3, n_cells), np.float64)
    ranks, current, previous = work[0], work[1], work[2]
    total = 0.0
    for cell in range(n_cells):
        ranks[cell] = total + weights[cell] / 2
        total += weights[cell]
    for cell in range(n_cells):
        ranks[cell] = 2 * ranks[cell] / total - 1
        current[cell] = 1.0
        previous[cell] = 0.0
    norm, last_norm, centre, gain = total, total, 0.0, 0.0
    for degree in range(len(gains)):
        # With as many terms as filled cells, the next polynomial is zero but for rounding.
        if norm > 1e-12 * total:
            next_norm, moment = 0.0, 0.0
            for cell in range(n_cells):
                value = (ranks[cell] - centre) * current[cell] - norm / last_norm * previous[cell]
                previous[cell] = current[cell]
                current[cell] = value
                next_norm += weights[cell] * value * value
                moment += weights[cell] * value * value * ranks[cell]
            last_norm = norm
            norm = next_norm
            centre = moment / norm
        if norm > 1e-12 * total:
            for output in range(len(scores)):
                product = 0.0
                for cell in range(n_cells):
                    product += scores[output, cell] * current[cell]
                gain += product * product / norm / 2
        gains[degree] = gain


@kernel(READ_VECTOR, READ_VECTOR, LABELS)
def find_cells(values: Floats, thresholds: Floats, cells: Labels) -> None:
    """Count the thresholds at or below each value. Their number must be a power of two, padded with NaN.

    The bisection has no branches to mispredict, and takes each step for a block of values, whose loads
    then overlap. That is several times as fast as `numpy.searchsorted`.
    """
    for first in range(0, len(values), 256):
        block, found = values[first : first + 256], cells[first : first + 256]
        for row in range(len(block)):
            found[row] = 0
        stride = len(thresholds) // 2
        while stride:
            for row in range(len(block)):
                found[row] += stride * (thresholds[np.uint32(found[row] + stride - 1)] <= block[row])
            stride //= 2


@kernel(READ_LABELS, READ_LABELS, READ_MATRIX, STACK)
def add_by_cell(cells: Labels, groups: Labels, terms: Floats, sums: Floats) -> None:
    """Add each row's terms to `sums[cell, group]`."""
    for row in range(len(cells)):
        cell, group = np.uint32(cells[row]), np.uint32(groups[row])
        for term in range(terms.shape[1]):
            sums[cell, group, term] += terms[row, term]
