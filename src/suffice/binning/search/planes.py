"""The one search over rules, for when free labels will not do: signed weights, floors and profiling.

A label then depends on the score alone, so that no row can be picked for its sign.
"""

from dataclasses import replace

import numpy as np

from suffice.binning.floors import FloorError, Floors
from suffice.binning.layout import Coordinates, Rows
from suffice.binning.search.cells import cell_totals
from suffice.binning.search.coreset import sample
from suffice.binning.search.intervals import Intervals
from suffice.binning.search.line import line_direction, project
from suffice.binning.search.multistart import MultiStart
from suffice.binning.search.plane_search import NOTHING, Candidate, PlaneSearch, begin
from suffice.binning.search.starting import fill_planes
from suffice.binning.search.thresholds import find_thresholds
from suffice.binning.space import Space
from suffice.core.arrays import Floats, Singles, read_only
from suffice.core.blocks import Block
from suffice.core.workers import Workers

SAMPLE_ROWS, ROWS_PER_BIN = 16_000, 400  # that the starts are compared on
SLAB_GAPS = 1 << 14


def search_planes(
    rows: Rows,
    space: Space,
    n_bins: int,
    floors: Floors,
    seed: int,
    workers: Workers,
    for_new_rows: bool = True,
    starts: list[Singles] | None = None,
) -> Floats:
    """Return the best planes found, over working coordinates."""
    noise = 2 * space.moments.squares * space.coords.per_weight**2 * for_new_rows
    line, best = line_direction(space), NOTHING
    heavy_enough = n_bins * floors.weight <= space.moments.weight
    if line is None and heavy_enough and n_bins * floors.effective_rows <= len(rows.scores):
        some = sample(rows, max(SAMPLE_ROWS, ROWS_PER_BIN * n_bins), space.coords, seed % (1 << 62), workers)
        thinning = 1.0 if some is rows else space.moments.squares / float(np.square(some.weights).sum())
        thinned = replace(floors, effective_rows=floors.effective_rows * thinning)
        starts = starts or find_starts(rows, space, n_bins, seed, workers)
        found = [
            PlaneSearch(some, space.coords, begin(planes, space), thinned, noise, workers).run()
            for planes in starts
        ]
        best = max(found, key=_value)
        if some is not rows and best is not NOTHING:
            best = PlaneSearch(rows, space.coords, best, floors, noise, workers).polish()
    if best is NOTHING:
        slabs = _slabs(rows, space, n_bins, floors, line)
        if line is None:
            best = PlaneSearch(rows, space.coords, begin(slabs, space), floors, noise, workers).run()
        if best is NOTHING:
            return slabs
    return best.planes.astype(np.float64)


def unsigned(rows: Rows, space: Space) -> tuple[Rows, Coordinates]:
    """Return the plainer problem that starts are found on: no signs, and no nuisances."""
    coords = space.coords._replace(n_nuisance=0)
    if not space.moments.signed:
        return rows, coords
    sizes = read_only(np.abs(rows.weights))
    return rows._replace(weights=sizes), coords._replace(per_weight=1 / sizes.sum())


def find_starts(rows: Rows, space: Space, n_bins: int, seed: int, workers: Workers) -> list[Singles]:
    rows, coords = unsigned(rows, space)
    multistart = MultiStart(rows, coords, n_bins, seed, workers)
    starts = []
    for start in multistart.distinct(multistart.run_fresh(n_bins), 3, np.inf):
        fill_planes(rows, coords, start.planes, workers)
        starts.append(start.planes)
    return starts


def _slabs(rows: Rows, space: Space, n_bins: int, floors: Floors, line: Floats | None) -> Floats:
    """Cut along one direction. That is exact on a line, and elsewhere meets any floors that can be met so."""
    coords, scatter = space.coords, space.scatter()
    axes = [np.linalg.eigh(scatter)[1][:, -1], *(np.eye(space.rank)[::-1][:3] if line is None else [])]
    refusals = []
    for axis in axes:
        direction = axis @ coords.whitening
        values = project(rows.scores, direction) - direction @ space.moments.mean
        grid = find_thresholds(values, SLAB_GAPS)
        cells = cell_totals(Block(rows.scores, rows.weights, 0), grid.cells(values), grid.n_cells, coords)
        try:
            gaps = Intervals(cells, coords, floors).best(n_bins).points[1:-1] - 1
        except FloorError as refusal:
            refusals.append(refusal)
            continue
        edges, steps = (grid.below[gaps] + grid.above[gaps]) / 2, np.arange(n_bins) - n_bins // 2
        offsets = -np.r_[0.0, edges.cumsum()]
        return np.column_stack([np.outer(steps, axis), offsets - offsets[n_bins // 2]])
    raise max(refusals, key=lambda refusal: refusal.most_bins)


def _value(candidate: Candidate) -> float:
    return candidate.value
