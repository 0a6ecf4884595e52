"""The search for edges along one observable."""

import numpy as np

from suffice.binning.problem import Problem
from suffice.binning.search.cells import cell_totals, values_with
from suffice.binning.search.intervals import Intervals, with_enough_gaps
from suffice.binning.search.starting import TooFewRows
from suffice.binning.search.thresholds import Thresholds
from suffice.core.arrays import Floats, Names, Positions, read_only
from suffice.core.blocks import MemorySource
from suffice.core.errors import InputError, counted
from suffice.rules.edges import EdgeRule


def search_edges(
    problem: Problem, source: MemorySource, n_bins: int, name: Names, round_to: float | str | None
) -> EdgeRule:
    """Missing values get one more bin, or join the best of the others if theirs would break a floor."""
    coords = problem.space.coords
    floors = problem.floors
    values = source.features[:, 0]
    if np.isnan(values).all():
        raise InputError("Every one of the values is missing, so there is nothing to cut.")

    def search(thresholds: Thresholds) -> EdgeRule:
        _check_room(thresholds, n_bins, round_to)
        totals = cell_totals(source.whole, thresholds.cells(values), thresholds.n_cells + 1, coords)
        cells, missing = np.split(totals, [-1])
        alone = bool(floors.hold(missing)[0])
        intervals = Intervals(cells, coords, floors, missing if alone else None)
        points = intervals.best(n_bins).points
        missing_bin = n_bins if alone else None
        if not alone and np.isnan(values).any():
            missing_bin = _best_host(intervals, points, missing)
        edges = np.array([thresholds.edge(point - 1) for point in points[1:-1]])
        return EdgeRule(read_only(edges), name, missing_bin)

    return with_enough_gaps(search, values[source.weights != 0] if len(source.weights) else values, round_to)


def _check_room(thresholds: Thresholds, n_bins: int, round_to: float | str | None) -> None:
    if thresholds.n_cells < n_bins:
        lacking = (
            "distinct values." if round_to is None else "round numbers between them. Give a smaller round_to."
        )
        allowed = counted(thresholds.n_cells, "bin")
        raise TooFewRows(f"The values allow {allowed}, not {n_bins}: they have too few {lacking}")


def _best_host(intervals: Intervals, points: Positions, missing: Floats) -> int:
    """Return the bin that the missing values had best join."""
    totals = intervals.totals(points)
    joined = (totals + missing)[:, None]
    worth = [
        values_with(intervals.coords, totals, [k], joined[k : k + 1], intervals.floors)
        for k in range(len(totals))
    ]
    return int(np.argmax(worth))
