"""Measures of a curve's scatter that assume no shape."""

import math
from functools import lru_cache

import numpy as np

from suffice.knees.config import Floats, Indices

MAD_TO_SD = 1.4826
ROUNDING_STEP = math.sqrt(12)  # in standard deviations of the rounding error


def median(values: Floats) -> float:
    # np.median costs ten times as much on short arrays.
    half = values.size // 2
    parted = np.partition(values, half)
    return float(parted[half] if values.size % 2 else (parted[half] + parted[:half].max()) / 2)


def roughness(x: Floats, y: Floats, count: Indices | None = None) -> Floats:
    """Return each inner point's distance from the line between its neighbours, in one point's noise."""
    before = (x[2:] - x[1:-1]) / (x[2:] - x[:-2])
    after = 1 - before
    if count is None:
        variance = 1 + before**2 + after**2
    else:
        variance = 1 / count[1:-1] + before**2 / count[:-2] + after**2 / count[2:]
    return (y[1:-1] - before * y[:-2] - after * y[2:]) / np.sqrt(variance)


def rounding_error(y: Floats) -> float:
    """Return the standard deviation that rounding adds, judged from values that repeat, or else zero."""
    gaps = np.diff(np.sort(y))
    distinct = gaps[gaps > 1e-9]
    # Two or three levels are a step, and one repeated level is a plateau.
    tied = gaps <= 1e-9
    repeated_levels = np.count_nonzero(tied) - np.count_nonzero(tied[1:] & tied[:-1])
    return float(distinct.min()) / ROUNDING_STEP if distinct.size >= 3 and repeated_levels >= 2 else 0.0


@lru_cache(maxsize=256)
def student_quantile(level: float, freedom: int) -> float:
    """Return an upper quantile of Student's t. Importing SciPy for it would double the command's start.

    With t = √ν tan θ, the density of θ is proportional to cos^(ν − 1) θ.
    """
    angles = np.linspace(0, min(math.pi / 2, 9 / math.sqrt(freedom)), 1001)
    mass = np.append(0, (np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1)).cumsum())
    return math.sqrt(freedom) * math.tan(np.interp((2 * level - 1) * mass[-1], mass, angles))
