"""Turn raw readings, such as every request of a load test, into the curve of one of their quantiles."""

import math
from dataclasses import replace

import numpy as np

from suffice.core.errors import InputError
from suffice.knees.config import Floats, Indices
from suffice.knees.inputs import Readings, run_lengths, run_starts

# A quantile is measured only by the readings beyond it. Where no x value has enough, neighbours are pooled
# until there are this many, on average.
POOLED_BEYOND = 5
FEWEST_GROUPS = 5


def quantile_curve(readings: Readings, rows: Indices, level: float) -> tuple[Readings, Indices]:
    """Return the readings with the quantile in one row of each group, and those rows.

    `rows` are the usable ones, in order of x. A group is an x value, or neighbouring ones if the readings at
    each are too few. Its row is the earliest one with the middle x.

    No errors go with it: runs at different loads differ far more than sampling within a run would suggest.
    """
    x, y = readings.x.numbers[rows], readings.y.numbers[rows]
    starts = _groups(x, level)
    counts = run_lengths(starts, x.size)
    ordered = y[np.lexsort((y, np.arange(starts.size).repeat(counts)))]

    values = run_starts(x)
    earliest = np.minimum.reduceat(rows, values)
    chosen = earliest[values.searchsorted(starts + counts // 2, "right") - 1]
    numbers = np.full(readings.y.numbers.size, np.nan)
    numbers[chosen] = np.interp(starts + level * (counts - 1), np.arange(y.size), ordered)
    name = f"p{100 * level:g} of {readings.y.name}"
    return Readings(readings.x, replace(readings.y, name=name, numbers=numbers)), chosen


def _groups(x: Floats, level: float) -> Indices:
    """Return where each group begins."""
    fewest = math.ceil(round(1 / min(level, 1 - level), 9))
    if x.size < FEWEST_GROUPS * fewest:
        raise InputError(
            f"quantile={level:g} needs {fewest:,} readings at each of {FEWEST_GROUPS} values of x, and "
            f"there are {x.size:,} in all. Give every reading, or a quantile nearer 0.5."
        )
    values = run_starts(x)
    if np.median(run_lengths(values, x.size)) < fewest:
        fewest = max(min(POOLED_BEYOND * fewest, x.size // (2 * FEWEST_GROUPS)), fewest)
    starts = [0]
    while (at := values.searchsorted(starts[-1] + fewest)) < values.size and x.size - values[at] >= fewest:
        starts.append(int(values[at]))
    return np.array(starts)
