"""The planes that a search over rules tries next."""

import math

import numpy as np

from suffice.binning.kernels.lloyd import planes_from_means
from suffice.binning.kernels.signatures import BINS, COORDINATES, PLANES
from suffice.binning.kernels.totals import evaluate, information
from suffice.binning.layout import Bins, Coordinates
from suffice.compiled.compiler import kernel
from suffice.compiled.primitives import empty, greater
from suffice.compiled.signatures import FLOAT, MATRIX
from suffice.core.arrays import Floats, Singles


@kernel(COORDINATES, BINS, MATRIX, FLOAT, PLANES)
def profiled_planes(
    coords: Coordinates, bins: Bins, slopes: Floats, nuisance_weight: float, planes: Singles
) -> None:
    """Set the planes that send a row to the nearest mean, in a damped profiled metric. `bins` is left in it.

    The exact metric regresses the interest on the nuisances with the slopes J_in J_nn⁻¹, which swing wildly
    when a nuisance keeps little. So `slopes`, B, take one step along D = J_in − B J_nn. The metric for given
    B is the exact one of J with D taken from J_in, and B Dᵀ + D Bᵀ from J_ii.
    """
    rank, first = len(coords.base), coords.n_nuisance
    kept = empty((rank, first), np.float64)
    base = empty((rank, rank), np.float64)
    # The step is stable below 2 / λ_max(J_nn). Only cancelling weights can put that eigenvalue above 1.
    largest = 2.0
    for a in range(rank):
        row_sum = 0.0
        for b in range(first):
            kept[a, b] = information(coords, bins, a, b)
            row_sum += abs(kept[a, b])
        largest = greater(largest, row_sum if a < first else 0.0)
    gradient = empty(slopes.shape, np.float64)
    for size in (2.0 / largest, 0.0):
        for i in range(rank - first):
            for b in range(first):
                gradient[i, b] = kept[first + i, b]
                for j in range(first):
                    gradient[i, b] -= slopes[i, j] * kept[j, b]
            for b in range(first):
                slopes[i, b] += size * gradient[i, b]
    for a in range(rank):
        for b in range(a + 1):
            base[a, b] = coords.base[a, b]
            if b >= first:
                for j in range(first):
                    base[a, b] -= slopes[a - first, j] * gradient[b - first, j]
                    base[a, b] -= slopes[b - first, j] * gradient[a - first, j]
            elif a >= first:
                base[a, b] -= gradient[a - first, b]
    damped = Coordinates(coords.origin, coords.whitening, base, coords.per_weight, first - first, coords.code)
    evaluate(damped, bins)
    for a in range(first):
        for b in range(a + 1):
            bins.root[a, b] *= math.sqrt(nuisance_weight)
        for k in range(len(bins.totals)):
            bins.images[a, k] *= math.sqrt(nuisance_weight)
    planes_from_means(damped, bins, planes)
