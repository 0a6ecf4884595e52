"""Whether the events that trained the rule fill its categories as new ones do.

A rule that averages K models has, for each learnt event, K − 1 that saw it and one that did not. Sorting the
events by one kind and then by the other shows what having been seen does to the yields. The mean of the
models suffers (K − 1) / K of that.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.workers import Workers
from suffice.design.models import FoldModels
from suffice.design.simulation import N_FOLDS, Batch, Layout
from suffice.likelihood.templates import Templates
from suffice.rules.classifier import Predictions
from suffice.rules.design import CategoryRule, label_channels

# A bias of half the error adds 12% to it in quadrature, which is about what giving up the mean can cost.
TOLERATED = 0.5
DEVIATIONS = 2.0


@dataclass(frozen=True, eq=False)
class Overtraining:
    """What a fit with the templates gets wrong on events that the models never saw.

    Attributes
    ----------
    bias, error : float
        The shift of the first signal's strength, and its standard error, in units of the fit's own error.
        Both are 0 if no event is sorted by a model that learnt from it.
    excess, variances : array, [processes, bins]
        How much more new events would yield than the templates do, and the variance of that estimate.
    """

    bias: float
    error: float
    excess: Floats = field(repr=False)
    variances: Floats = field(repr=False)

    @property
    def is_harmful(self) -> bool:
        return abs(self.bias) > max(TOLERATED, DEVIATIONS * self.error)

    def __str__(self) -> str:
        if not self.variances.any():
            return "none: every event is sorted as by a model that never saw it"
        return f"new events would shift μ by {self.bias:+.2f} ± {self.error:.2f} of its error"


def measure_overtraining(
    rule: CategoryRule, learnt: Batch, layout: Layout, templates: Templates, workers: Workers
) -> Overtraining:
    shape = templates.yields.shape
    if rule.folds or rule.n_folds == 1:
        return Overtraining(0.0, 0.0, np.zeros(shape), np.zeros(shape))

    def sort(predictions: Predictions) -> Floats:
        codes = layout.channel_codes(predictions.values)
        return label_channels(rule.channels, codes, rule.discriminant(predictions)).astype(np.float64)

    models = FoldModels(rule.classifier, None)
    unseen, *seen = (models.held_out(sort, learnt, workers, step).astype(np.int64) for step in range(N_FOLDS))
    response = _response(templates)
    shifts = learnt.weights * sum(response[unseen] - response[own] for own in seen) / N_FOLDS
    excess, variances = np.zeros(shape), np.zeros(shape)
    for number in range(shape[1]):
        changes = learnt.weights * sum(1.0 * (unseen == number) - (own == number) for own in seen) / N_FOLDS
        excess[:, number] = np.bincount(learnt.processes, changes, shape[0])
        variances[:, number] = np.bincount(learnt.processes, changes**2, shape[0])
    return Overtraining(float(shifts.sum()), float(np.linalg.norm(shifts)), excess, variances)


def _response(templates: Templates) -> Floats:
    """Return how far one more event in each bin moves the first strength, in units of its error."""
    linear = templates.linear()
    covariance = linear.full_covariance()[0]
    if not np.isfinite(covariance[0]):
        return np.full(templates.n_bins, math.nan)
    response = np.zeros(templates.n_bins)
    response[linear.usable] = covariance @ linear.slopes[:, linear.usable] / linear.variance[linear.usable]
    return response / math.sqrt(covariance[0])
