"""Numerical derivatives of one logarithm per row, with no step size to choose.

The step grows until the values move clear of rounding, and then shrinks until a polynomial through
seven points describes them. Each row keeps the step that suits it best.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats

# Uneven, so that an oscillation cannot pass for a slow change by meeting every point in phase.
_OFFSETS = np.sqrt([1, 3, 7, 13, 22, 34])
# Centred if possible, and to one side where the other is out of bounds. Nearest points come first.
_STENCILS = (np.outer(_OFFSETS[:3], [1, -1]).ravel(), _OFFSETS, -_OFFSETS)
_RATIO = 8.0
_MOST_STEPS = 60  # in each direction: 54 orders of magnitude
_CLEAR_CHANGE = 1e-3
# Errors, as shares of a row's slope: good enough to stop, and small enough to be believed.
_CONVERGED, _CREDIBLE = 1e-9, 1e-2


def slope_weights(offsets: Sequence[float]) -> Floats:
    """Weights on `f(offset) - f(0)` that give the slope at 0 of the polynomial through those points."""
    return np.array([math.prod(b / (b - a) for b in offsets if b != a) / a for a in offsets])


def derivative(
    evaluate: Callable[[float], Floats], point: float, values: Floats, precision: float
) -> tuple[Floats, float]:
    """Return the slopes at `point`, and their mean error as a share of their size.

    `evaluate` gives `values` at `point`, and NaN where it is undefined. `precision` is its relative
    rounding error. Rows without a slope get NaN.
    """
    first = max((abs(point) or 1) / 256, 1e-200)
    step = _clear_step(
        lambda shift: evaluate(point + shift) - values, first, precision * (1 + np.abs(values))
    )
    slopes, shares = np.full(len(values), np.nan), np.full(len(values), np.inf)
    misfits, noises, sizes = np.zeros((3, len(values)))
    active = np.isfinite(values)
    for _ in range(_MOST_STEPS):
        if not active.any() or step < 4 * math.ulp(point):
            break
        slope, misfit, noise, size = _estimate(evaluate, point, step, values, precision, active)
        flat, credible = size == 0, shares < _CREDIBLE
        share = (misfit + noise) / np.where(flat, np.nan, size)
        better = active & (share < shares)
        for kept, new in (
            (slopes, slope),
            (misfits, misfit),
            (noises, noise),
            (sizes, size),
            (shares, share),
        ):
            np.copyto(kept, new, where=better)
        # A row that stands still has no slope, whatever it does farther away.
        slopes[active & flat & ~credible] = 0
        active &= ~((share < _CONVERGED) | ((misfit <= noise) & (size * step < 1)) | (credible & ~better))
        step /= _RATIO
    # What is only rounding must not look like information, once columns are scaled.
    slopes[np.abs(slopes) <= misfits + noises] = 0
    rough = misfits[misfits > 16 * noises].sum()
    return slopes, float(rough / sizes.sum()) if (np.abs(slopes) > 0).any() else 0.0


def _clear_step(change: Callable[[float], Floats], first: float, rounding: Floats) -> float:
    """Grow the step until the typical row moves clearly, or moves no further."""
    step, last = first, 0.0
    for _ in range(_MOST_STEPS):
        moved = np.fmax(np.abs(change(step)), np.abs(change(-step)))
        if np.isnan(moved).all():
            return step
        moved = moved[moved > 16 * rounding]
        typical = float(np.median(moved)) if len(moved) else 0.0
        if typical > _CLEAR_CHANGE or 0 < typical < 1.001 * last:
            return step
        step, last = step * _RATIO, typical
    return first


def _estimate(
    evaluate: Callable[[float], Floats],
    point: float,
    step: float,
    values: Floats,
    precision: float,
    wanted: NDArray[np.bool_],
) -> Floats:
    """Per row: the slope, its errors from curvature and from rounding, and the size of the change."""
    change = cache(lambda shift: evaluate(point + shift) - values)
    found = np.full((4, len(values)), np.nan)
    for offsets in _STENCILS:
        if not (missing := np.isnan(found[0]) & wanted).any():
            break
        shifts = (point + offsets * step) - point  # as they are after rounding
        changes = np.array([change(shift) for shift in shifts])
        weights = [slope_weights((shifts[:n] / step).tolist()) for n in (6, 5, 4)]
        slope, *rougher = (row @ changes[: len(row)] for row in weights)
        misfit = np.abs(slope - np.array(rougher)).max(0)
        size = np.abs(changes).max(0) / abs(offsets[-1])
        noise = np.abs(weights[0]).sum() * precision * (1 + np.abs(values) + size)
        # A huge change would make an error look small that still swamps the slope.
        size = np.minimum(size, 2)
        np.copyto(found, np.array([slope, misfit, noise, size]) / step, where=missing)
    return found
