"""Free-form rules for one count after another, each starting from its neighbour."""

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.layout import Bins, LloydOptions, empty_bins
from suffice.binning.problem import Problem
from suffice.binning.search.multistart import MultiStart, Start
from suffice.binning.search.planes import search_planes, unsigned
from suffice.binning.search.starting import fill_planes, from_planes
from suffice.core import progress
from suffice.core.blocks import MemorySource
from suffice.rules.quantizer import Quantizer

FRESH_CELLS = 16  # few bins have quite different optima and cheap starts, so K bins get this many / K more
SURPLUS = 1.4  # a start adds cells to the count below until it has this many a bin, and merges down
MOST_SETTLED_ROWS = 8000  # in a table this small single rows matter, and Lloyd steps stop short


class WarmStarts:
    """A `thorough` search tries more fresh starts, comes down again by merging, and ends on all rows."""

    def __init__(self, problem: Problem, source: MemorySource, counts: range, thorough: bool) -> None:
        self.problem = problem
        self.names = source.names
        self.thorough = thorough
        self.rows = passes.make_rows(source.scores, source.weights, problem.space.coords, problem.workers)
        self.plain_rows, self.plain_coords = unsigned(self.rows, problem.space)
        self.multistart = MultiStart(
            self.plain_rows, self.plain_coords, counts[-1], problem.seed, problem.workers
        )
        self.best: dict[int, Start] = {}
        # Masses of equal rows make the optima rugged, so each count then gets more starts.
        some = source.scores[:: len(source.scores) // 1000 + 1]
        n_warm = 4 if thorough and len(np.unique(some, axis=0)) < 0.7 * len(some) else 1
        for n_bins in counts:
            progress.report("starting {} of up to {} bins", n_bins, counts[-1])
            n_fresh = (1 + thorough) * FRESH_CELLS // (2 * n_bins) + (n_bins == counts[0])
            entries = [(self.multistart.plain, 0, 2.0, 64 * n_bins + i) for i in range(n_fresh)]
            if n_bins > counts[0]:
                below = self._bins(n_bins - 1)
                entries += [(below, n_bins - 1, SURPLUS + i / 2, 64 * n_bins + 40 + i) for i in range(n_warm)]
            self._try(n_bins, entries)
        for n_bins in counts[-2::-1] if thorough else ():
            self._try(n_bins, [(self._bins(n_bins + 1), n_bins + 1, 1.0, 64 * n_bins + 50)])

    def __call__(self, n_bins: int) -> Quantizer:
        problem = self.problem
        rows = self.plain_rows
        coords = self.plain_coords
        space = problem.space
        workers = problem.workers
        planes = self.best[n_bins].planes.copy()
        fill_planes(rows, coords, planes, workers)
        if not problem.labels_are_a_rule:
            found = search_planes(
                self.rows, space, n_bins, problem.floors, problem.seed, workers, starts=[planes]
            )
        elif not self.thorough:
            found = planes.astype(np.float64)
        elif len(rows.scores) <= MOST_SETTLED_ROWS:
            state = from_planes(rows, coords, planes, workers)
            state.settle()
            found = state.planes()
        else:
            options = LloydOptions(12, 1.6, 0.7, 5e-5 * space.n_interest, 0.0)
            passes.run_lloyd(
                rows, coords, planes, passes.unassigned(rows), empty_bins(coords, n_bins), options, workers
            )
            found = planes.astype(np.float64)
        return Quantizer.from_planes(space.raw_planes(found), self.names)

    def _bins(self, n_bins: int) -> Bins:
        coords = self.plain_coords
        labels = self.best[n_bins].labels
        return passes.derive(
            coords, passes.count_totals(self.multistart.cells, labels, n_bins, coords, self.problem.workers)
        )[0]

    def _try(self, n_bins: int, entries: list[tuple[Bins, int, float, int]]) -> None:
        found = self.multistart.run(n_bins, entries) + ([self.best[n_bins]] if n_bins in self.best else [])
        self.best[n_bins] = max(found, key=lambda start: start.value)


def with_one_more(rule: Quantizer, problem: Problem, source: MemorySource) -> Quantizer:
    """Halve the bin that loses most along the interest, and leave the other borders where they are."""
    space = problem.space
    labels = rule.label(source.scores, problem.workers)
    values = (source.scores - space.moments.mean) @ space.coords.whitening[space.coords.n_nuisance :].T
    sizes = np.abs(source.whole.all_weights())
    best = (-1.0, 0, 0, 0.0)
    for axis, column in enumerate(values.T):
        means = np.bincount(labels, sizes * column) / np.maximum(np.bincount(labels, sizes), 1e-300)
        losses = np.bincount(labels, sizes * (column - means[labels]) ** 2)
        best = max(best, (losses.max(), int(losses.argmax()), axis, means[losses.argmax()]))
    _, which, axis, middle = best
    tilt = np.zeros((1, space.rank + 1))
    tilt[0, space.coords.n_nuisance + axis] = 1.0
    tilt[0, -1] = -middle
    return Quantizer.from_planes(
        np.vstack([rule.planes, rule.planes[which] + 1e-9 * space.raw_planes(tilt)]), rule.names
    )
