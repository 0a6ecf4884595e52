"""The sampling error of an efficiency, which is meaningful only on rows that did not choose the labels."""

import math
from functools import partial

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.layout import COUNT
from suffice.binning.reports.assess import Assessment, Labeller
from suffice.binning.space import Space
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block, Source
from suffice.core.workers import Workers

Z_95 = 1.959964


class Influence:
    def __init__(self, space: Space, block: Block) -> None:
        self.weights, self.centre = block.all_weights() * space.coords.per_weight, space.centre()
        self.points = space.coords.whitening @ (block.scores - space.moments.mean).T + self.centre[:, None]
        self.points[:, self.weights == 0] = 0.0
        self.squared_weights = self.weights**2
        self.full = _squares(self.points[space.coords.n_nuisance :])

    def on(self, known: Assessment, labels: Labels) -> tuple[Floats, float]:
        """Return each row's first-order effect on the efficiency, and the rows' part in its excess.

        J squares the bins' means, noise and all, so on few rows it exceeds what the bins really keep.
        """
        space, coords, bins, full = known.space, known.coords, known.derived[0], self.full
        if known.objective == -math.inf:
            return np.zeros(len(labels)), 0.0
        root, scale = bins.root[coords.n_nuisance :], known.efficiency / space.n_interest
        if space.goal.is_trace:
            full, scale = (
                np.einsum("ai,ai->i", passes.binned(coords, bins) @ self.points, self.points) / space.rank,
                1.0,
            )
        images = root @ self.points
        lengths = _squares(images)
        images -= (root @ (bins.means + self.centre[:, None])).take(labels, axis=1)
        lost = _squares(images)
        shares, counts = bins.share[: len(bins.totals)], bins.totals[:, COUNT]
        per_share = np.divide(
            counts / np.maximum(counts - 1, 1), shares, out=np.zeros(len(shares)), where=shares > 0
        )
        kept = lengths - lost if shares.all() else (lengths - lost) * (shares > 0).take(labels)
        lost *= self.squared_weights
        excess = np.einsum("i,i", lost, per_share.take(labels))
        return (kept - full) * (scale * self.weights), float(excess) * scale


def measure_error(
    source: Source, known: Assessment, labeller: Labeller, workers: Workers
) -> tuple[Assessment, float]:
    """Return the assessment with its interval, and the standard error."""
    count, first, second, excess = source.add_up(partial(_sums, known, labeller), workers).tolist()
    error = math.sqrt(max(second - first**2 / count, 0.0) * count / max(count - 1, 1))
    low, high = interval(known.efficiency - excess, error)
    if count < 2 * np.count_nonzero(known.tally.totals[:, COUNT]):  # lone rows show no scatter
        low, high = 0.0, 1.0
    return Assessment(known.space, known.tally, (low, max(high, known.efficiency))), error


def interval(efficiency: float, error: float) -> tuple[float, float]:
    """What is lost is a positive sum with a long upper tail, so the interval is even in its logarithm."""
    loss, reach = 1 - efficiency, Z_95 * error
    if reach < loss:
        return max(1 - loss * math.exp(reach / loss), 0.0), max(1 - loss * math.exp(-reach / loss), 0.0)
    return max(efficiency - reach, 0.0), max(efficiency, 1.0)


def _sums(known: Assessment, labeller: Labeller, block: Block) -> Floats:
    effects, excess = Influence(known.space, block).on(known, labeller(block))
    return np.array([np.count_nonzero(block.all_weights()), effects.sum(), np.square(effects).sum(), excess])


def _squares(columns: Floats) -> Floats:
    return np.asarray(np.einsum("ai,ai->i", columns, columns))
