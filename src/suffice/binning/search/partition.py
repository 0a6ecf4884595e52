"""From a table in memory to labels: choose a start, run a search, and verify the rule that it implies."""

from typing import NamedTuple

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.floors import Floors
from suffice.binning.layout import COUNT, SUMS, WEIGHT, Rows
from suffice.binning.reports.assess import Assessment, Tally
from suffice.binning.reports.stability import best_single_move
from suffice.binning.search import textbook
from suffice.binning.search.anneal import anneal
from suffice.binning.search.configs import Config, MahalanobisLloydConfig
from suffice.binning.search.line import best_intervals, project
from suffice.binning.search.multistart import MultiStart
from suffice.binning.search.planes import search_planes
from suffice.binning.search.settle import Labelling
from suffice.binning.search.starting import from_planes, refill, require_distinct_means
from suffice.binning.space import Space
from suffice.compiled.planes import highest_planes
from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.errors import InputError
from suffice.core.workers import Workers

MOST_REPAIRS = 20
CLEAR = 1e-3  # with a margin above this, a row's plane leads by at least half of its square


class Partition(NamedTuple):
    state: Labelling
    stable: bool
    planes: Floats  # over the caller's scores: the nearest mean, in the criterion's metric
    strays: int  # rows that the planes would put in another bin

    def assessment(self, space: Space) -> Assessment:
        state = self.state
        concentration = passes.concentration(state.rows, state.coords, state.workers)
        return Assessment(space, Tally(state.bins.totals, concentration))


def partition(
    rows: Rows, space: Space, n_bins: int, config: Config, labels: Labels | None, seed: int, workers: Workers
) -> Partition:
    space.check_bins(n_bins)
    state = (
        _start(rows, space, n_bins, seed, workers)
        if labels is None
        else _given(rows, space, n_bins, labels, workers)
    )
    state.record()
    if isinstance(config, MahalanobisLloydConfig):
        textbook.guarded_lloyd(state, space)
        if config.guard == "reject":
            stable = _is_stable(state)
            planes = space.raw_planes(state.planes())
            return Partition(state, stable, planes, len(_ruled(state, space, planes)[0]) if stable else 0)
    if config:
        textbook.best_first(state)
    elif labels is None and space.line is None:
        anneal(state)
    return finish(state, space, reorder=labels is None)


def finish(state: Labelling, space: Space, reorder: bool = True) -> Partition:
    """Settle, then send every row, however light, to its nearest mean until none moves."""
    for attempt in range(MOST_REPAIRS + 1):
        state.settle()
        if state.value == -np.inf:
            raise InputError(
                f"Found no {len(state.bins.totals)} bins that keep information along all {space.rank} "
                "directions. Ask for more bins, leave out a column, or add a prior."
            )
        if reorder:
            _reorder(state, space)
        planes = space.raw_planes(state.planes())
        strays, ruled = _ruled(state, space, planes)
        if len(strays):
            require_distinct_means(state)
        # Under a profiled criterion a row can rightly lie beyond its bin's border.
        if not len(strays) or space.coords.n_nuisance or attempt == MOST_REPAIRS:
            break
        state.labels[strays] = ruled
        state.recount()
        refill(state)
        state.record()
    # The last entry is for these same labels, whose value has since been added up in another order.
    state.history[-1] = state.value
    return Partition(state, state.margins is not None or _is_stable(state), planes, len(strays))


def _is_stable(state: Labelling) -> bool:
    state.scans += 1
    return best_single_move(state.rows, state.coords, state.labels, state.bins, state.workers).stable


def _start(rows: Rows, space: Space, n_bins: int, seed: int, workers: Workers) -> Labelling:
    coords = space.coords
    if space.line is not None:
        labels = best_intervals(project(rows.scores, space.line), rows.weights, n_bins)
        state = Labelling(rows, coords, labels, n_bins, workers)
        state.recount()
        refill(state)
        return state
    if coords.n_nuisance:
        planes = search_planes(rows, space, n_bins, Floors(), seed, workers, for_new_rows=False).astype(
            np.float32
        )
    else:
        multistart = MultiStart(rows, coords, n_bins, seed, workers, fine=True)
        planes = multistart.best_planes(multistart.run_fresh(n_bins))
    return from_planes(rows, coords, planes, workers)


def _given(rows: Rows, space: Space, n_bins: int, labels: Labels, workers: Workers) -> Labelling:
    state = Labelling(rows, space.coords, labels, n_bins, workers)
    state.recount()
    if not (counts := state.bins.totals[:, COUNT]).all():
        raise InputError(
            f"initial_labels leave bin {counts.argmin()} empty. Give each bin a row with weight."
        )
    if state.value == -np.inf:
        raise InputError("initial_labels keep nothing along some direction: their information is singular.")
    return state


def _reorder(state: Labelling, space: Space) -> None:
    order = bin_order(state.bins.totals, space)
    if (order[1:] < order[:-1]).any():
        state.relabel(order)


def bin_order(totals: Floats, space: Space) -> Labels:
    """Order bins by their mean score for the first parameter of interest."""
    return (
        (totals[:, SUMS + space.goal.interest[0]] / totals[:, WEIGHT]).argsort(kind="stable").astype(np.int32)
    )


def _ruled(state: Labelling, space: Space, planes: Floats) -> tuple[Positions, Labels]:
    """List the rows with weight that the rule puts in another bin, and those bins. Others just go there."""
    rows = state.rows
    workers = state.workers
    # The margins have proved most rows nearest to their own means, by far more than float64's rounding.
    if state.margins is not None and space.rounding(planes) < CLEAR**2 / 100:
        positions = passes.at_most(state.margins, CLEAR, len(state.labels) // 64)
        ruled = highest_planes(rows.scores.take(positions, axis=0), planes, workers)[0]
        differ = ruled != state.labels[positions]
        positions, ruled = positions[differ], ruled[differ]
    else:
        ruled = highest_planes(rows.scores, planes, workers)[0]
        positions = np.flatnonzero(ruled != state.labels)
        ruled = ruled[positions]
    if not (len(rows.weights) and len(positions)):
        return positions, ruled
    unweighted = rows.weights[positions] == 0
    state.labels[positions[unweighted]] = ruled[unweighted]
    return positions[~unweighted], ruled[~unweighted]
