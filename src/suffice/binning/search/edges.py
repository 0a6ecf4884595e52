"""The search for edges along one observable."""

import numpy as np

from suffice.binning.layout import COUNT
from suffice.binning.problem import Problem
from suffice.binning.search.cells import cell_totals, values_with
from suffice.binning.search.intervals import Intervals
from suffice.binning.search.starting import TooFewRows
from suffice.binning.search.thresholds import find_thresholds
from suffice.core.arrays import Names, read_only
from suffice.core.blocks import MemorySource
from suffice.core.errors import InputError
from suffice.rules.edges import EdgeRule

MOST_GAPS = 1 << 14


def search_edges(
    problem: Problem, source: MemorySource, n_bins: int, name: Names, round_to: float | str | None
) -> EdgeRule:
    """Missing values get one more bin, or join the best of the others if theirs would break a floor."""
    coords, floors, values = problem.space.coords, problem.floors, source.features[:, 0]
    axis = find_thresholds(
        values[source.weights != 0] if len(source.weights) else values, MOST_GAPS, round_to
    )
    if np.isnan(values).all():
        raise InputError("Every one of the values is missing, so there is nothing to cut.")
    if axis.n_cells < n_bins:
        raise TooFewRows(
            f"The values allow {axis.n_cells} bin{'s' * (axis.n_cells > 1)}, not {n_bins}: they have too few "
            + (
                "distinct values."
                if round_to is None
                else "round numbers between them. Give a smaller round_to."
            )
        )
    cells, missing = np.split(cell_totals(source.whole, axis.cells(values), axis.n_cells + 1, coords), [-1])
    alone = bool(floors.hold(missing)[0])
    intervals = Intervals(cells, coords, floors, missing if alone else None)
    points = intervals.best(n_bins).points
    missing_bin = n_bins if alone else None
    if not alone and (missing[0, COUNT] or np.isnan(values).any()):
        totals = intervals.totals(points)
        joined = (totals + missing)[:, None]
        worth = [values_with(intervals.coords, totals, [k], joined[k : k + 1], floors) for k in range(n_bins)]
        missing_bin = int(np.argmax(worth))
    return EdgeRule(read_only(np.array([axis.edge(point - 1) for point in points[1:-1]])), name, missing_bin)
