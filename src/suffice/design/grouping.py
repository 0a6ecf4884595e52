"""Cells of simulated events, grouped by the binning engine so that a real fit's error is least."""

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.floors import Floors
from suffice.binning.layout import (
    BACKGROUND,
    COUNT,
    LOG_DET,
    SQUARES,
    STRIP,
    SUMS,
    WEIGHT,
    Coordinates,
    blank_totals,
    padded,
)
from suffice.binning.search.intervals import Intervals
from suffice.binning.search.multistart import MultiStart
from suffice.binning.search.starting import from_planes
from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.checks import non_negative
from suffice.core.workers import Workers
from suffice.design.model import FitModel, Ledger

# With ten effective rows a bin's background is known to a third, and other simulation will not find it empty.
SAFE_EFFECTIVE_ROWS = 10.0
RIDGE = 1e-9


def background_floors(min_weight: float | None, min_effective_rows: float | None) -> Floors:
    rows = SAFE_EFFECTIVE_ROWS if min_effective_rows is None else min_effective_rows
    return Floors(
        non_negative("min_weight", min_weight or 0.0), non_negative("min_effective_rows", rows), BACKGROUND
    )


def best_edges(model: FitModel, aim: Ledger, counted: Ledger, n_bins: int, floors: Floors) -> Positions:
    """Return the first cell of each bin but the first.

    The error is that of `aim`, and floors hold for `counted`.
    """
    coords = _coordinates(model, aim)
    totals = blank_totals(aim.yields.shape[1], len(coords.origin))
    totals[:, WEIGHT], totals[:, COUNT] = model.spreads(aim), 1.0
    totals[:, BACKGROUND], totals[:, SQUARES] = model.background(counted)
    totals[:, SUMS : SUMS + len(model.prior)] = model.derivatives(aim).T
    return Intervals(totals, coords, floors).best(n_bins).points[1:-1]


def best_groups(model: FitModel, aim: Ledger, n_bins: int, seed: int, workers: Workers) -> Labels:
    """Label cells freely. Each is one row, of weight ν + V, whose score is m / (ν + V)."""
    coords, weights = _coordinates(model, aim), model.spreads(aim)
    rows = passes.make_rows(
        np.ascontiguousarray((model.derivatives(aim) / weights).T), weights, coords, workers
    )
    states = []
    for guide in (coords, coords._replace(n_nuisance=0)):
        multistart = MultiStart(rows, guide, n_bins, seed, workers)
        for start in multistart.distinct(multistart.run_fresh(n_bins), 4, np.inf):
            states.append(from_planes(rows, coords, start.planes, workers))
            states[-1].settle()
    return max(states, key=lambda state: state.value).labels


def merge_to_floors(model: FitModel, counted: Ledger, places: Floats, floors: Floors) -> Labels:
    """Join each cell that breaks a floor to its nearest.

    Any union of the groups then meets the floors too.
    """
    groups, places = np.arange(len(places), dtype=np.int32), places.copy()
    (weights, squares), spreads = model.background(counted), model.spreads(counted)
    alive = np.ones(len(places), bool)
    while alive.sum() > 1 and (short := alive & ~(floors.met(weights, squares) & (spreads > 0))).any():
        goes = int(np.where(short, weights, np.inf).argmin())
        alive[goes] = False
        stays = int(np.where(alive, np.square(places - places[goes]).sum(axis=1), np.inf).argmin())
        part = abs(spreads[goes]) / (abs(spreads[goes]) + abs(spreads[stays]) or 1.0)
        places[stays] += part * (places[goes] - places[stays])
        for sums in (weights, squares, spreads):
            sums[stays] += sums[goes]
        groups[groups == goes] = stays
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


def _coordinates(model: FitModel, cells: Ledger) -> Coordinates:
    """Whiten what the cells themselves keep, with the signal strengths last."""
    slopes, spreads = model.derivatives(cells), model.spreads(cells)
    sizes = np.maximum(spreads, np.abs(cells.yields).sum(axis=0)).clip(min=1e-300)
    per_weight, order = 1 / sizes.sum(), np.arange(len(slopes))[::-1]
    full = (slopes / sizes @ slopes.T + model.prior) * per_weight
    ridge = np.diag(RIDGE * full.diagonal().clip(min=1e-200))
    whitening = np.ascontiguousarray(
        np.linalg.inv(np.linalg.cholesky((full + ridge)[np.ix_(order, order)]))[:, order]
    )
    base = whitening @ (model.prior * per_weight + ridge) @ whitening.T
    return Coordinates(
        np.zeros(padded(len(slopes), STRIP)),
        whitening,
        base,
        per_weight,
        len(slopes) - len(model.signals),
        LOG_DET,
    )
