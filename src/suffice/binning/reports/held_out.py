"""The one held-out figure: what fixed bins keep on rows that did not choose them, with its sampling error.

The binned information squares each bin's mean score, noise and all, so on few rows it exceeds what the bins
really keep. The held-out efficiency is the plain one less that excess, to first order:

- For a model's scores, the excess is the variance of each bin's mean. Pure noise then averages 0.
- For an outcome, the means are part of what was learnt, so the excess is their squared distance from the
  training means. Rates that do not carry over then score below 0.
"""

import math
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.layout import COUNT
from suffice.binning.reports.assess import Assessment, Labeller
from suffice.binning.space import Space
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block, Source
from suffice.core.workers import Workers

USUAL_CONFIDENCE = 0.95


class HeldOut(NamedTuple):
    efficiency: float
    standard_error: float
    interval: tuple[float, float]


class Influence:
    """Rows in working coordinates, ready to judge any number of rules."""

    def __init__(self, space: Space, block: Block) -> None:
        self.space = space
        self.weights = block.all_weights() * space.coords.per_weight
        self.points = self._working(block.scores)
        self.points[:, self.weights == 0] = 0.0
        self.full = _squares(self.points[space.coords.n_nuisance :])

    def on(self, known: Assessment, labels: Labels, training_means: Floats | None) -> tuple[Floats, float]:
        """Return each row's first-order effect on the efficiency, and these rows' part in its excess."""
        if known.objective == -math.inf:
            return np.zeros(len(labels)), 0.0
        space, bins = known.space, known.derived[0]
        root = bins.root[space.coords.n_nuisance :]
        if space.goal.is_trace:
            weighted = passes.binned(known.coords, bins) @ self.points
            full, scale = np.einsum("ai,ai->i", weighted, self.points) / space.rank, 1.0
        else:
            full, scale = self.full, known.efficiency / space.n_interest
        images, means = root @ self.points, root @ (bins.means + space.centre()[:, None])
        lengths = _squares(images)
        lost = _squares(images - means.take(labels, axis=1))
        shares, counts = bins.share[: len(bins.totals)], bins.totals[:, COUNT]
        if training_means is None:
            noise = np.divide(
                counts, (counts - 1) * shares, out=0 * shares, where=(shares > 0) & (counts > 1)
            )
            excess = np.einsum("i,i,i,i", lost, self.weights, self.weights, noise.take(labels))
            if (lone := (counts == 1) & (shares > 0)).any():  # one row cannot tell a mean from noise
                excess += np.einsum("i,i,i", lengths, self.weights, lone.take(labels))
        else:
            predicted = root @ self._working(np.nan_to_num(training_means))
            missed = _squares(images - predicted.take(labels, axis=1))
            excess = np.einsum("i,i,i", missed - lost, self.weights, (shares > 0).take(labels))
            lost = missed
        kept = lengths - lost if shares.all() else (lengths - lost) * (shares > 0).take(labels)
        return (kept - full) * (scale * self.weights), float(excess) * scale

    def _working(self, scores: Floats) -> Floats:
        space = self.space
        return np.asarray(space.coords.whitening @ (scores - space.moments.mean).T + space.centre()[:, None])


def judge(
    source: Source,
    known: Assessment,
    labeller: Labeller,
    workers: Workers,
    training_means: Floats | None = None,
    confidence: float = USUAL_CONFIDENCE,
) -> HeldOut:
    """`known` assesses the bins on `source`. `training_means` are given for an outcome."""
    task = partial(_sums, known, labeller, training_means)
    count, first, second, excess = source.add_up(task, workers).tolist()
    efficiency = known.efficiency - excess
    error = math.sqrt(max(second - first**2 / count, 0.0) * count / max(count - 1, 1))
    if count < 2 * np.count_nonzero(known.tally.totals[:, COUNT]):  # lone rows show no scatter
        return HeldOut(efficiency, error, (0.0, 1.0))
    return HeldOut(efficiency, error, interval(efficiency, error, confidence))


def interval(efficiency: float, error: float, confidence: float = USUAL_CONFIDENCE) -> tuple[float, float]:
    """What is lost is a positive sum with a long upper tail, so the interval is even in its logarithm."""
    loss = 1 - efficiency
    reach = NormalDist().inv_cdf((1 + confidence) / 2) * error
    if reach < loss:
        return 1 - loss * math.exp(reach / loss), 1 - loss * math.exp(-reach / loss)
    # The loss may be nothing. Only signed weights can make an estimate of it negative.
    return efficiency - reach, 1.0 if loss >= 0 else efficiency + reach


def _sums(known: Assessment, labeller: Labeller, training_means: Floats | None, block: Block) -> Floats:
    effects, excess = Influence(known.space, block).on(known, labeller(block), training_means)
    return np.array([np.count_nonzero(block.all_weights()), effects.sum(), np.square(effects).sum(), excess])


def _squares(columns: Floats) -> Floats:
    return np.asarray(np.einsum("ai,ai->i", columns, columns))
