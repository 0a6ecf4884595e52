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
from suffice.core.arrays import Floats, Labels
from suffice.core.errors import InputError
from suffice.core.workers import Workers

MOST_REPAIRS = 20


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
            planes, ruled = _nearest_means(state, space)
            return Partition(state, stable, planes, _adopt_unweighted(state, ruled) if stable else 0)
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
        planes, ruled = _nearest_means(state, space)
        strays = _adopt_unweighted(state, ruled)
        if strays:
            require_distinct_means(state)
        # Under a profiled criterion a row can rightly lie beyond its bin's border.
        if not strays or space.coords.n_nuisance or attempt == MOST_REPAIRS:
            break
        state.labels = ruled
        state.recount()
        refill(state)
        state.record()
    # The last entry is for these same labels, whose value has since been added up in another order.
    state.history[-1] = state.value
    return Partition(state, state.is_settled or _is_stable(state), planes, strays)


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
        multistart = MultiStart(rows, coords, n_bins, seed, workers)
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


def _nearest_means(state: Labelling, space: Space) -> tuple[Floats, Labels]:
    planes = space.raw_planes(state.planes())
    return planes, highest_planes(state.rows.scores, planes, state.workers)[0]


def _adopt_unweighted(state: Labelling, ruled: Labels) -> int:
    """Let the rule place the rows that have no weight, and count the others on which it disagrees."""
    differ = ruled != state.labels
    if len(state.rows.weights) and differ.any():
        np.copyto(state.labels, ruled, where=state.rows.weights == 0)
        differ &= state.rows.weights != 0
    return int(np.count_nonzero(differ))
