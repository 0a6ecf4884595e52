"""Dynamic programmes that cut an ordered row of cells into intervals. Inputs are running sums."""

import numpy as np

from suffice.compiled.compiler import inline, kernel
from suffice.compiled.lanes import load, repeat, store, where
from suffice.compiled.primitives import empty, greater, lesser
from suffice.compiled.signatures import FLOAT, INT, LABELS, MATRIX, VECTOR
from suffice.compiled.sizes import GROUP
from suffice.core.arrays import Floats, Labels


@inline
def reach(sums: Floats, first: int, last: int) -> float:
    """Return the best value of a path whose last interval runs from `first` to `last`."""
    weight, moment = sums[last, 0] - sums[first, 0], sums[last, 1] - sums[first, 1]
    return float(sums[first, 2] + (moment * moment / weight if weight > 0.0 else 0.0))


@kernel(MATRIX, FLOAT, LABELS)
def cut_line(sums: Floats, price: float, previous: Labels) -> None:
    """Maximise Σ m² / W less `price` an interval. `sums` has running W, running m, and room for the values.

    Once a later starting point beats an earlier one it always will, so the points that may yet win
    form a queue, each with the place from which it does.
    """
    n = len(sums) - 1
    queue = empty((n + 1, 2), np.int32)
    head = 0
    tail = 0
    queue[0, 0] = 0
    queue[0, 1] = 1
    sums[0, 2] = 0.0
    for point in range(1, n + 1):
        while head < tail and queue[head + 1, 1] <= point:
            head += 1
        previous[point] = best = queue[head, 0]
        sums[point, 2] = reach(sums, best, point) - price
        if point == n or reach(sums, point, n) <= reach(sums, queue[tail, 0], n):
            continue
        rival = 0
        loses = point
        while tail >= head:
            rival = queue[tail, 0]
            loses = greater(queue[tail, 1], point + 1)
            if reach(sums, point, loses) <= reach(sums, rival, loses):
                break
            tail -= 1
        wins = point + 1
        if tail >= head:
            # The change of lead is seldom far from the last one, so gallop before bisecting.
            wins = n
            stride = 1
            while wins - loses > 1:
                trial = lesser(loses + stride, (loses + wins) // 2)
                if reach(sums, point, trial) > reach(sums, rival, trial):
                    wins = trial
                else:
                    loses = trial
                    stride = 2 * stride
        tail += 1
        queue[tail, 0] = point
        queue[tail, 1] = wins


@kernel(VECTOR, MATRIX, INT, MATRIX, MATRIX)
def cut_grid(weights: Floats, images: Floats, longest: int, gains: Floats, ahead: Floats) -> None:
    """Fill `ahead[k, i]`, the most that k intervals from point i to the last point can gain.

    `gains[i, j]` is −inf where an interval is forbidden, and elsewhere becomes its |m|² / W. Rows of
    points are padded to GROUP, and `ahead[0]` is 0 at the last point and −inf at the others. No interval
    is allowed that spans more than `longest` points.
    """
    tops = empty(GROUP, np.float64)
    for first in range(len(gains) - 1, -1, -1):
        end = lesser(first + longest + 1, len(weights))
        for last in range(first // GROUP * GROUP, end, GROUP):
            square = repeat(0.0, GROUP)
            weight = load(weights, (last,), GROUP) - weights[first]
            for a in range(len(images)):
                moment = load(images, (a, last), GROUP) - images[a, first]
                square += moment * moment
            gain = where(weight > 0.0, square / weight, -np.inf)
            store(gains, (first, last), where(load(gains, (first, last), GROUP) >= 0.0, gain, -np.inf))
        for k in range(1, len(ahead)):
            top = repeat(-np.inf, GROUP)
            for last in range(first // GROUP * GROUP, end, GROUP):
                value = load(gains, (first, last), GROUP) + load(ahead, (k - 1, last), GROUP)
                top = where(value > top, value, top)
            store(tops, (0,), top)
            for lane in range(GROUP):
                tops[0] = greater(tops[0], tops[lane])
            ahead[k, first] = tops[0]
