"""The one search over rules, for when free labels will not do: signed weights, floors and profiling.

A label then depends on the score alone, so that no row can be picked for its sign.
"""

from dataclasses import replace

import numpy as np

from suffice.binning.floors import FloorError, Floors
from suffice.binning.layout import Coordinates, Rows
from suffice.binning.search.coreset import sample
from suffice.binning.search.intervals import best_gaps
from suffice.binning.search.line import project
from suffice.binning.search.multistart import MultiStart
from suffice.binning.search.plane_search import NOTHING, PlaneSearch, begin
from suffice.binning.search.starting import fill_planes
from suffice.binning.space import Space
from suffice.core.arrays import Floats, Singles, read_only
from suffice.core.blocks import Block
from suffice.core.workers import Workers

SAMPLE_ROWS, ROWS_PER_BIN = 16_000, 400  # that the starts are compared on
# Each start gets a short trial, and the best goes on. With many bins, all starts end about as well.
# A profiled trial is a whole search, as the best start shows only once the nuisances have no weight.
N_STARTS, MOST_BINS_TO_COMPARE = 3, 64
TRIAL_STEPS = 6
MOST_STEPS, POLISH_STEPS = 60, 12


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
    coords = space.coords
    line = space.line
    noise = 2 * space.moments.squares * coords.per_weight**2 if for_new_rows else 0.0
    if line is None and floors.leave_room(n_bins, space.moments.weight, len(rows.scores)):
        some = sample(rows, max(SAMPLE_ROWS, ROWS_PER_BIN * n_bins), coords, seed % (1 << 62), workers)
        thinning = 1.0 if some is rows else space.moments.squares / float(np.square(some.weights).sum())
        thinned = replace(floors, effective_rows=floors.effective_rows * thinning)

        def try_out(planes: Singles) -> PlaneSearch:
            search = PlaneSearch(some, space, begin(planes, space), thinned, noise, workers)
            search.run(MOST_STEPS if coords.n_nuisance else TRIAL_STEPS)
            return search

        starts = starts or find_starts(rows, space, n_bins, seed, workers)
        trials = workers.map(try_out, starts, len(starts) * TRIAL_STEPS * n_bins * some.tiles.size)
        for search in sorted(trials, key=lambda trial: -trial.top.value):
            if not coords.n_nuisance:
                search.run(MOST_STEPS)
            if some is not rows and search.top is not NOTHING:
                search = PlaneSearch(rows, space, search.top, floors, noise, workers)
                search.iterate(POLISH_STEPS)
            if (best := search.finish()) is not None:
                return best
    slabs = _slabs(rows, space, n_bins, floors)
    if line is None:
        search = PlaneSearch(rows, space, begin(slabs, space), floors, noise, workers)
        search.run(MOST_STEPS)
        if (best := search.finish()) is not None:
            return best
    return slabs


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
    for start in multistart.distinct(
        multistart.run_fresh(n_bins), N_STARTS if n_bins <= MOST_BINS_TO_COMPARE else 1, np.inf
    ):
        fill_planes(rows, coords, start.planes, workers)
        starts.append(start.planes)
    return starts


def _slabs(rows: Rows, space: Space, n_bins: int, floors: Floors) -> Floats:
    """Cut along one direction. That is exact on a line, and elsewhere meets any floors that can be met so."""
    coords = space.coords
    block = Block(rows.scores, rows.weights, 0)
    axes = [np.linalg.eigh(space.scatter())[1][:, -1]]
    if space.line is None:
        axes += list(np.eye(space.rank)[::-1][:3])
    refusals = []
    for axis in axes:
        direction = axis @ coords.whitening
        values = project(rows.scores, direction) - direction @ space.moments.mean
        try:
            thresholds, gaps = best_gaps(values, block, coords, floors, n_bins)
        except FloorError as refusal:
            refusals.append(refusal)
            continue
        edges = (thresholds.below[gaps] + thresholds.above[gaps]) / 2
        slopes = np.outer(np.arange(n_bins) - n_bins // 2, axis)
        offsets = -np.r_[0.0, edges.cumsum()]
        return np.column_stack([slopes, offsets - offsets[n_bins // 2]])
    raise max(refusals, key=lambda refusal: refusal.most_bins)
