"""Labels to begin from, with no bin empty."""

import numpy as np
from numpy.typing import NDArray

from suffice.binning import rows as passes
from suffice.binning.kernels import lloyd
from suffice.binning.layout import COUNT, Coordinates, Rows
from suffice.binning.search.settle import Labelling
from suffice.core.arrays import Floats, Singles
from suffice.core.errors import InputError, counted
from suffice.core.workers import Workers

# Planes part two means by heights that differ by the square of their distance. Below this distance, in
# working coordinates, that is within a few thousand roundings of float64.
RESOLUTION = 1e-6


class TooFewRows(InputError):
    """There are fewer distinct rows than bins."""


def from_planes(rows: Rows, coords: Coordinates, planes: Singles, workers: Workers) -> Labelling:
    state = Labelling(rows, coords, passes.unassigned(rows), len(planes), workers)
    state.bins.totals[:] = passes.reassign(rows, planes, state.labels, coords, workers)
    state.evaluate()
    refill(state)
    return state


def has_bin(planes: Singles | Floats) -> NDArray[np.bool_]:
    """Say which planes have a bin. A start that ran out of cells sinks the others out of reach."""
    return planes[:, -1] > -1e29


def fill_planes(rows: Rows, coords: Coordinates, planes: Singles, workers: Workers) -> None:
    """If some planes have no bin, fill theirs, and set all from their means, in place."""
    if not has_bin(planes).all():
        lloyd.planes_from_means(coords, from_planes(rows, coords, planes, workers).bins, planes)


def refill(state: Labelling) -> None:
    """Give each empty bin the row that loses most where it is, with its equals. Splitting never loses."""
    rows = state.rows
    counts = state.bins.totals[:, COUNT]
    while not counts.all():
        scores = np.asarray(rows.scores)
        weighted = rows.weights != 0 if len(rows.weights) else np.ones(len(state.labels), bool)
        # A bin can be split if any of its rows differs from one chosen member.
        members = np.zeros(len(counts), np.int64)
        members[state.labels[weighted]] = np.flatnonzero(weighted)
        differs = np.zeros(len(weighted), bool)
        for column in scores.T:
            differs |= column != column[members][state.labels]
        mixed = np.bincount(state.labels[differs & weighted], minlength=len(counts)) > 0
        if not mixed.any():
            raise _too_few(state, _count_distinct_means(state))
        row = int(np.where(weighted & mixed[state.labels], _losses(state), -1.0).argmax())
        equal = (state.labels == state.labels[row]) & (scores == scores[row]).all(axis=1)
        state.labels[equal] = counts.argmin()
        state.recount()


def require_distinct_means(state: Labelling) -> None:
    """Refuse bins that only part rows which differ by rounding."""
    if (distinct := _count_distinct_means(state)) < len(state.bins.totals):
        raise _too_few(state, distinct)


def _count_distinct_means(state: Labelling) -> int:
    means = state.bins.means[:, np.flatnonzero(state.bins.totals[:, COUNT])].T
    count = 0
    while len(means):
        means = means[np.abs(means - means[0]).max(axis=1) > RESOLUTION]
        count += 1
    return count


def _too_few(state: Labelling, distinct: int) -> TooFewRows:
    return TooFewRows(
        f"The scores have {counted(distinct, 'distinct row')} with weight, rounding apart, too few for "
        f"{len(state.bins.totals)} bins. Ask for at most {distinct}."
    )


def _losses(state: Labelling) -> Floats:
    rows = state.rows
    squares = np.zeros(len(state.labels))
    for axis, means in enumerate(state.bins.means):
        squares += (rows.tiles[:, axis].ravel()[: len(squares)] - means[state.labels]) ** 2
    return (
        np.multiply(squares, rows.weights, out=squares, where=rows.weights != 0)
        if len(rows.weights)
        else squares
    )
