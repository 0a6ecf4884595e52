"""The named searches. They drive the same exact engine as the default, one recorded step at a time."""

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.layout import COUNT
from suffice.binning.search.settle import Labelling
from suffice.binning.space import Space
from suffice.compiled.planes import highest_planes
from suffice.core import progress

# Past this many rows, a scan for each move would take quadratic time, so one scan orders many moves.
MOST_BEST_FIRST = 2048


def guarded_lloyd(state: Labelling, space: Space) -> None:
    """Propose that every row goes to its nearest mean, until a proposal fails to gain or empties a bin."""
    while True:
        progress.report("Lloyd step {}, objective {:.8f}", state.steps + 1, state.value)
        labels = state.labels
        value = state.value
        planes = space.raw_planes(state.planes())
        state.labels = highest_planes(state.rows.scores, planes, state.workers)[0]
        state.proposals += 1
        state.recount()
        if not (state.value > value and state.bins.totals[:, COUNT].all()):
            state.labels = labels
            state.recount()
            return
        state.steps += 1
        state.record()


def best_first(state: Labelling) -> None:
    """Make single moves, those that gain most first, until none gains."""
    rows = state.rows
    labels = state.labels
    while True:
        progress.report("{:,} single moves, objective {:.8f}", state.moves, state.value)
        flagged = passes.at_most(state.move_margins(), 0.0, 1024)
        gains = passes.best_moves(rows, labels, state.bins, state.coords, flagged)[0]
        queue = flagged[np.argsort(-gains, kind="stable")[: np.count_nonzero(gains)]]
        values = np.empty(len(queue))
        moved = state.make_moves(rows, labels, queue[:1], values) if len(labels) <= MOST_BEST_FIRST else 0
        moved = moved or state.make_moves(rows, labels, queue, values)
        if not moved:
            return
        state.history += values[:moved].tolist()
        state.value = state.history[-1]
