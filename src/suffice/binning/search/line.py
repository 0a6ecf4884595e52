"""The exact best intervals of one number.

Each interval is given a price, which makes the programme linear in time and memory whatever the number of
bins. The best value is concave in that number, so some price yields it, or two tied answers can be joined.
"""

from typing import NamedTuple

import numpy as np

from suffice.binning.kernels.intervals import cut_line
from suffice.core import progress
from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.blocks import BLOCK_ROWS

COARSE_POINTS = 2048
GUESSES = 6


class PricedCutting(NamedTuple):
    points: Positions  # from 0 to the last
    value: float

    @property
    def n_bins(self) -> int:
        return len(self.points) - 1


def project(scores: Floats, direction: Floats) -> Floats:
    """Multiply without BLAS, whose rounding depends on a row's place, so that equal rows stay equal."""
    parts = (scores[start : start + BLOCK_ROWS] for start in range(0, len(scores), BLOCK_ROWS))
    return np.concatenate([np.einsum("ij,j->i", part, direction) for part in parts])


def best_intervals(values: Floats, weights: Floats, n_bins: int) -> Labels:
    """Label values by the intervals with the least weighted variance.

    With too few values, some stay empty.
    """
    distinct, sums = _running_sums(values, weights)
    points = _solve(sums, n_bins)[0].points[1:-1] if len(distinct) > n_bins else np.arange(1, len(distinct))
    below, above = distinct[points - 1], distinct[points]
    edges = np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf))
    return edges.searchsorted(values, side="right").astype(np.int32)


def _running_sums(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    if len(weights) and weights.min() < weights.max():
        order = values.argsort()
        order = order[weights[order] > 0]
        ordered, weights = values[order], weights[order] / weights.max()
    else:
        ordered, weights = np.sort(values), np.ones(len(values))
    if (repeats := ordered[1:] == ordered[:-1]).any():
        firsts = np.flatnonzero(np.r_[True, ~repeats])
        ordered, weights = ordered[firsts], np.add.reduceat(weights, firsts)
    sums = np.zeros((len(ordered) + 1, 3))
    np.cumsum(weights, out=sums[1:, 0])
    moments = ordered - np.einsum("i,i", ordered, weights) / sums[-1, 0]
    moments *= weights / (max(-moments[0], moments[-1]) or 1.0)
    np.cumsum(moments, out=sums[1:, 1])
    return ordered, sums


def _solve(sums: Floats, n_bins: int) -> tuple[PricedCutting, float]:
    """Return the best path with `n_bins` intervals, and a price that gives it."""
    n = len(sums) - 1
    few, many = _path(sums, np.array([0, n])), _path(sums, np.arange(n + 1))
    price = 4 * many.value / n_bins**3
    cheap = 0.0
    dear = np.inf
    if n > 4 * (size := max(COARSE_POINTS, 16 * n_bins)) and n_bins > 1:
        ends = np.geomspace(1, n // 2, size // 4).astype(np.int64)
        price = _solve(
            sums[np.unique(np.r_[np.linspace(0, n, size).astype(np.int64), ends, n - ends])], n_bins
        )[1]
    previous = np.empty(n + 1, np.int32)
    tries = 0
    while few.n_bins < n_bins < many.n_bins:
        progress.report("solving for {} intervals among {:,} values", n_bins, n)
        guessing = (tries := tries + 1) <= GUESSES and cheap < price < dear
        if not guessing:
            price = (many.value - few.value) / (many.n_bins - few.n_bins)
        cut_line(sums, price, previous)
        points = [n]
        while points[-1]:
            points.append(int(previous[points[-1]]))
        path = _path(sums, np.array(points[::-1]))
        if not guessing and not few.n_bins < path.n_bins < many.n_bins:
            return _path(sums, _splice(few.points, many.points, n_bins)), price
        if path.n_bins <= n_bins:
            few, dear = path, price
        else:
            many, cheap = path, price
        # What the next interval gains falls with the cube of their number, for any smooth density.
        price *= (path.n_bins / n_bins) ** 3
    return few if few.n_bins == n_bins else many, price


def _path(sums: Floats, points: Positions) -> PricedCutting:
    chosen = sums if len(points) == len(sums) else sums[points]
    weights, moments = np.diff(chosen[:, 0]), np.diff(chosen[:, 1])
    moments *= moments
    return PricedCutting(points, float(np.divide(moments, weights, out=weights, where=weights > 0).sum()))


def _splice(few: Positions, many: Positions, n_bins: int) -> Positions:
    """Two paths that tie at one price can swap tails wherever an interval of one lies within the other's."""
    surplus = n_bins + 1 - len(few)
    at = int(np.argmax(many[surplus + 1 : n_bins + 1] <= few[1:]))
    return np.concatenate([many[: at + surplus + 1], few[at + 1 :]])
