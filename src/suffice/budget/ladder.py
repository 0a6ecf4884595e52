"""Free-form rules for one count after another, each starting from its neighbour."""

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.fitting import Problem
from suffice.binning.layout import COUNT, Pace, empty_bins
from suffice.binning.planes import search_planes, unsigned
from suffice.binning.race import Race, Runner
from suffice.binning.rules import Quantizer
from suffice.binning.starting import filled_planes
from suffice.core.arrays import Floats, Singles
from suffice.core.blocks import MemorySource

FRESH_CELLS = 16  # few bins have quite different optima and cheap starts, so K bins get this many / K more


class Ladder:
    def __init__(self, problem: Problem, source: MemorySource, most_bins: int) -> None:
        self.problem, self.names, self.most_bins = problem, source.names, most_bins
        self.rows = passes.make_rows(source.scores, source.weights, problem.space.frame, problem.workers)
        self.plain_rows, self.plain_frame = unsigned(self.rows, problem.space)
        self.race: Race | None = None
        self.last: Runner | None = None

    def __call__(self, n_bins: int) -> Quantizer:
        problem, frame = self.problem, self.plain_frame
        race = self.race = self.race or Race(
            self.plain_rows, frame, self.most_bins, problem.seed, problem.workers
        )
        entries = [
            (race.plain, 0, 2.0, 64 * n_bins + i) for i in range(FRESH_CELLS // n_bins + (not self.last))
        ]
        if self.last:
            kept = len(self.last.planes)
            around = passes.derive(
                frame, passes.count_totals(race.cells, self.last.labels, kept, frame, problem.workers)
            )[0]
            entries.append((around, kept, 1.3, 64 * n_bins + 63))
        self.last = max(race.run(n_bins, entries), key=lambda runner: runner.value)
        return self._finish(self.last.planes.copy(), 4 if race.cells is not self.plain_rows else 0)

    def adopt(self, rule: Quantizer) -> Quantizer:
        """Fit a rule that was made on other rows to these."""
        return self._finish(self.problem.space.working_planes(rule.planes).astype(np.float32), 12)

    def _finish(self, planes: Singles, n_steps: int) -> Quantizer:
        problem, rows, frame = self.problem, self.plain_rows, self.plain_frame
        space, workers = problem.space, problem.workers
        is_full = planes[:, -1].min() > -1e29
        if problem.labels_are_a_rule and n_steps:
            bins, pace = empty_bins(frame, len(planes)), Pace(n_steps, 1.6, 0.7, 2e-5 * space.n_interest, 0.0)
            passes.climb(rows, frame, planes, passes.unassigned(rows), bins, pace, workers)
            is_full = bins.totals[:, COUNT].all()
        found: Floats | Singles = planes if is_full else filled_planes(rows, frame, planes, workers)
        if not problem.labels_are_a_rule:
            found = search_planes(
                self.rows, space, len(planes), problem.floors, problem.seed, workers, starts=[planes]
            )
        return Quantizer.from_planes(space.raw_planes(found.astype(np.float64)), self.names)


def with_one_more(rule: Quantizer, problem: Problem, source: MemorySource) -> Quantizer:
    """Halve the bin that loses most along the interest, and leave the other borders where they are."""
    space, labels = problem.space, rule.label(source.scores, problem.workers)
    values = (source.scores - space.moments.mean) @ space.frame.whitening[space.frame.n_nuisance :].T
    sizes, best = np.abs(source.whole.all_weights()), (-1.0, 0, 0, 0.0)
    for axis, column in enumerate(values.T):
        means = np.bincount(labels, sizes * column) / np.maximum(np.bincount(labels, sizes), 1e-300)
        losses = np.bincount(labels, sizes * (column - means[labels]) ** 2)
        best = max(best, (losses.max(), int(losses.argmax()), axis, means[losses.argmax()]))
    _, which, axis, middle = best
    tilt = np.zeros((1, space.rank + 1))
    tilt[0, space.frame.n_nuisance + axis], tilt[0, -1] = 1.0, -middle
    return Quantizer.from_planes(
        np.vstack([rule.planes, rule.planes[which] + 1e-9 * space.raw_planes(tilt)]), rule.names
    )
