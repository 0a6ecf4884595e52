"""The arrays that the search and its kernels share. Letters: n rows, d columns, r rank, K bins."""

from typing import NamedTuple

import numpy as np

from suffice.compiled.sizes import GROUP, STRIP, padded, zeros
from suffice.core.arrays import Floats, Singles

# Columns of a table of totals. All add up over rows, blocks and workers.
WEIGHT, SQUARES, COUNT = 0, 1, 2  # Σw, Σw² and the number of rows with w ≠ 0
BACKGROUND = 3  # in a real fit, the yield that floors apply to; SQUARES is then its variance
SUMS = 4  # Σ w (s − origin) starts here

# The planes that Lloyd steps compare for each tile: how many, and then which. Without any, they compare all.
ALL_PLANES = np.empty((0, 0), np.int32)

# How totals become a value.
LOG_DET, TRACE = 0, 1


class Coordinates(NamedTuple):
    """Working coordinates, `x = whitening @ (s − origin)`, and the criterion in them.

    The full information per unit weight is the identity here, and nuisance directions come first.
    Subtracting the mean score loses nothing: what it carries is in `base`, and every distance between
    a row and a bin's mean stays as it was. It keeps float32 useful on scores far from zero.
    """

    origin: Floats  # [d, padded to STRIP]
    whitening: Floats  # [r, d]
    base: Floats  # [r, r] the prior plus the information of a single bin
    per_weight: float  # 1 / Σw
    n_nuisance: int
    code: int  # LOG_DET or TRACE

    @property
    def scale(self) -> float:
        """The gain in the criterion's value for a unit gain in the efficiency, or in its logarithm."""
        return 1.0 if self.code == TRACE else float(len(self.base) - self.n_nuisance)


class Rows(NamedTuple):
    """Rows as the caller gave them, with a float32 copy that only ever proposes and screens."""

    scores: Floats  # [n, d], read-only
    weights: Floats  # [n], read-only; empty when every weight is 1
    tiles: Singles  # [n / TILE, r, TILE] in working coordinates


class Bins(NamedTuple):
    """Exact totals, and what the criterion derives from them. K is padded to GROUP after `totals`."""

    totals: Floats  # [K, SUMS + d]
    share: Floats  # [K] of the whole weight; 0 when empty
    means: Floats  # [r, K] in working coordinates
    root: Floats  # [r, r] lower triangle; its rows past the nuisance ones, R, give the metric RᵀR
    images: Floats  # [r, K] root @ means
    work: Floats  # [r, r]


class LloydState(NamedTuple):
    """Lloyd steps under way. They begin with `marks` at zero.

    `planes` is [K, r + 1], the offsets last; the nearest mean is the highest plane.
    """

    planes: Singles
    memory: Singles  # [3, K, r + 1] the best planes so far, the velocity, and room for the next target
    marks: Floats  # the best value, the greatest gain, stalls in a row, and steps taken


class LloydOptions(NamedTuple):
    """Plain Lloyd steps crawl, so each goes `reach` times as far and keeps some momentum while it gains.

    Two steps in a row end a run if they gain under `least_gain` plus `least_part` of its best step.
    """

    steps: int
    reach: float
    momentum: float
    least_gain: float
    least_part: float


def blank_totals(n_bins: int, n_columns: int) -> Floats:
    return zeros((n_bins, SUMS + padded(n_columns, STRIP)))


def empty_bins(coords: Coordinates, n_bins: int) -> Bins:
    rank = len(coords.base)
    width = padded(n_bins, GROUP)
    totals = blank_totals(n_bins, len(coords.origin))
    share = zeros(width)
    means = zeros((rank, width))
    images = zeros((rank, width))
    return Bins(totals, share, means, zeros((rank, rank)), images, zeros((rank, rank)))
