"""The engine's interface for other layers: merging and grouping cells, with plain arrays in and out.

A cell is anything that has already been added up, such as a histogram's fine bin. A bin made of cells with
weights W and derivatives m keeps the information (Σm)(Σm)ᵀ / ΣW, and every search here maximises the log
determinant of the total, with the prior added and the nuisances profiled.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from suffice.binning.criteria import ProfiledDOptimality
from suffice.binning.floors import FloorError, Floors, effective_rows
from suffice.binning.layout import (
    BACKGROUND,
    COUNT,
    LOG_DET,
    SQUARES,
    SUMS,
    WEIGHT,
    Coordinates,
    blank_totals,
)
from suffice.binning.rows import make_rows
from suffice.binning.search.intervals import Intervals
from suffice.binning.search.multistart import MultiStart
from suffice.binning.search.planes import find_starts, search_planes
from suffice.binning.search.starting import TooFewRows, from_planes, has_bin
from suffice.binning.search.thresholds import Thresholds, find_thresholds
from suffice.binning.space import make_space
from suffice.compiled.sizes import STRIP, padded
from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.blocks import MemorySource
from suffice.core.workers import Workers

__all__ = [
    "Cells",
    "FloorError",
    "Floors",
    "Thresholds",
    "TooFewRows",
    "VoronoiCells",
    "best_groups",
    "best_intervals",
    "best_planes",
    "effective_rows",
    "find_thresholds",
    "merge_to_floors",
    "voronoi_cells",
]

NO_FLOORS = Floors()
RIDGE = 1e-9  # of each parameter's information, so that redundant nuisances do no harm
LIGHT = 1e-3  # of the mean weight: lighter cells, whose weights may have cancelled, do not set the scales


@dataclass(frozen=True, eq=False)
class Cells:
    """Sums by cell.

    Attributes
    ----------
    weights : array, `[cells]`
        Σw for rows with scores. For a counting experiment, the variance of the count.
    derivatives : array, `[cells, parameters]`
        Σws for rows with scores. For a counting experiment, the expected count's derivatives.
    prior : matrix, optional
        Information from elsewhere, which includes that of any bins that stay as they are.
    interest : positions, optional
        The parameters to measure; by default, all. The others are profiled.
    floor_weights, floor_squares : arrays, `[cells]`, optional
        The Σw and Σw² that floors apply to. Both default to `weights`, as for unweighted rows.
    """

    weights: Floats
    derivatives: Floats
    prior: Floats | None = None
    interest: Sequence[int] | None = None
    floor_weights: Floats | None = None
    floor_squares: Floats | None = None


class VoronoiCells(NamedTuple):
    planes: Floats  # [cells, columns + 1]; a row s is in the cell `argmax(planes @ (s, 1))`
    places: Floats  # [cells, rank] one point for each cell, in whitened coordinates


def best_intervals(
    cells: Cells, n_bins: int, floors: Floors = NO_FLOORS, breaks: Sequence[int] = ()
) -> Positions:
    """Merge neighbouring cells, and return the first cell of each bin, beginning with 0.

    Each cell in `breaks` begins a bin, as the first of a channel must. Cells may be empty or negative, but
    every bin's weight and floor weight are positive. `FloorError` says how many bins would meet the floors.
    """
    intervals = Intervals(
        _totals(cells), _coordinates(cells), replace(floors, column=BACKGROUND), breaks=breaks
    )
    return intervals.best(n_bins).points[:-1]


def best_groups(cells: Cells, n_bins: int, *, seed: int, workers: Workers) -> Labels:
    """Group cells of positive weight freely, and return each one's bin.

    Floors are met by calling `merge_to_floors` first. `TooFewRows` says that too few of the cells differ.
    """
    coords = _coordinates(cells)
    weights = np.ascontiguousarray(cells.weights, np.float64)
    rows = make_rows(np.ascontiguousarray(cells.derivatives / weights[:, None]), weights, coords, workers)
    states = []
    for guide in (coords, coords._replace(n_nuisance=0)):
        multistart = MultiStart(rows, guide, n_bins, seed, workers)
        for start in multistart.distinct(multistart.run_fresh(n_bins), 4, np.inf):
            states.append(from_planes(rows, coords, start.planes, workers))
            states[-1].settle()
    return max(states, key=lambda state: state.value).labels


def merge_to_floors(cells: Cells, places: Floats, floors: Floors) -> Labels:
    """Join each cell that breaks a floor to the nearest of `places`, and return each cell's group.

    Any union of the groups meets the floors too. A single group is returned whether it meets them or not.
    """
    totals = _totals(cells)
    places = places.copy()
    floors = replace(floors, column=BACKGROUND)
    groups = np.arange(len(places), dtype=np.int32)
    alive = np.ones(len(places), bool)
    while alive.sum() > 1 and (short := alive & ~(floors.hold(totals) & (totals[:, WEIGHT] > 0))).any():
        goes = int(np.where(short, totals[:, BACKGROUND], np.inf).argmin())
        alive[goes] = False
        stays = int(np.where(alive, np.square(places - places[goes]).sum(axis=1), np.inf).argmin())
        sizes = np.abs(totals[[goes, stays], WEIGHT])
        places[stays] += sizes[0] / (sizes.sum() or 1.0) * (places[goes] - places[stays])
        totals[stays] += totals[goes]
        groups[groups == goes] = stays
    return np.unique(groups, return_inverse=True)[1].astype(np.int32)


def best_planes(
    scores: Floats,
    weights: Floats,
    n_bins: int,
    *,
    prior: Floats | None = None,
    interest: Sequence[int] | None = None,
    floors: Floors = NO_FLOORS,
    most_starts: int | None = None,
    seed: int,
    workers: Workers,
) -> Floats:
    """Return the best free-form bins of weighted rows: a row s is in the bin `argmax(planes @ (s, 1))`.

    Weights may be signed. Scores that cannot measure the parameters of interest raise `InputError`.
    """
    source = _source(scores, weights)
    criterion = ProfiledDOptimality(range(source.n_columns) if interest is None else interest, prior)
    space = make_space(source, criterion, workers)
    rows = make_rows(source.scores, source.weights, space.coords, workers)
    starts = find_starts(rows, space, n_bins, seed, workers)[:most_starts]
    return space.raw_planes(search_planes(rows, space, n_bins, floors, seed, workers, starts=starts))


def voronoi_cells(
    scores: Floats, weights: Floats, n_cells: int, *, seed: int, workers: Workers
) -> VoronoiCells:
    """Divide rows into at most `n_cells` compact cells, quickly, by the sizes of their weights."""
    source = _source(scores, np.abs(weights))
    space = make_space(source, None, workers)
    rows = make_rows(source.scores, source.weights, space.coords, workers)
    multistart = MultiStart(rows, space.coords, n_cells, seed, workers)
    planes = multistart.run(n_cells, [(multistart.plain, 0, 1.5, 0)])[0].planes.astype(np.float64)
    planes = planes[has_bin(planes)]
    return VoronoiCells(space.raw_planes(planes), planes[:, :-1])


def _source(scores: Floats, weights: Floats) -> MemorySource:
    return MemorySource(np.ascontiguousarray(scores, np.float64), np.ascontiguousarray(weights, np.float64))


def _totals(cells: Cells) -> Floats:
    n_cells, n_parameters = cells.derivatives.shape
    totals = blank_totals(n_cells, n_parameters)
    totals[:, WEIGHT] = cells.weights
    totals[:, COUNT] = 1.0
    totals[:, BACKGROUND] = cells.weights if cells.floor_weights is None else cells.floor_weights
    totals[:, SQUARES] = cells.weights if cells.floor_squares is None else cells.floor_squares
    totals[:, SUMS : SUMS + n_parameters] = cells.derivatives
    return totals


def _coordinates(cells: Cells) -> Coordinates:
    """Whiten what the cells themselves keep, with the parameters of interest last."""
    n_parameters = cells.derivatives.shape[1]
    interest = list(range(n_parameters) if cells.interest is None else cells.interest)
    nuisance = [j for j in range(n_parameters) if j not in interest]
    order = np.array([*interest, *nuisance])[::-1]
    prior = np.zeros((n_parameters, n_parameters)) if cells.prior is None else cells.prior
    sizes = np.abs(cells.weights)
    sizes = np.maximum(sizes, LIGHT * sizes.mean() or 1.0)
    per_weight = float(1 / sizes.sum())
    full = (cells.derivatives.T / sizes @ cells.derivatives + prior) * per_weight
    ridge = np.diag(RIDGE * full.diagonal().clip(min=1e-200))
    inverse_root = np.linalg.inv(np.linalg.cholesky((full + ridge)[np.ix_(order, order)]))
    whitening = np.ascontiguousarray(inverse_root[:, order.argsort()])
    base = whitening @ (prior * per_weight + ridge) @ whitening.T
    origin = np.zeros(padded(n_parameters, STRIP))
    return Coordinates(origin, whitening, base, per_weight, len(nuisance), LOG_DET)
