"""The linear form of a binned fit. Its information, Σ m mᵀ / (ν + V) + prior, adds up over bins.

ν is a bin's expected count, m its derivative by each parameter, and V its variance from finite simulation.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suffice.core.arrays import Floats
from suffice.likelihood.model import Flags, Prediction

MOST_CHANCE = 0.9  # of the information along any direction, that may be put down to noise
# The ridge lets redundant nuisances through, and makes the variance of an unmeasured strength 1 / RIDGE.
RIDGE = 1e-13
UNMEASURED = 0.01 / RIDGE


class TemplateNoise(NamedTuple):
    """What is needed to tell how much of the information is noise in the templates."""

    loadings: Floats  # [parameters, samples] the relative change of each sample
    yields: Floats  # [samples, bins]
    variances: Floats


@dataclass(frozen=True, eq=False)
class Linear:
    """The first `n_signals` parameters are the signal strengths."""

    slopes: Floats  # [parameters, bins]
    variance: Floats  # [bins] ν + V
    prior: Floats  # [parameters] 1/σ², or 0 for a free one
    n_signals: int
    usable: Flags  # [bins]
    simulation: TemplateNoise

    @classmethod
    def of(cls, prediction: Prediction, usable: Flags) -> "Linear":
        """Expand a model about a point. Its local parameters are folded into each bin's variance."""
        model, floating = prediction.model, floating_parameters(prediction)
        simulation = TemplateNoise(
            prediction.loadings[floating],
            model.by_sample_and_bin(prediction.yields),
            model.by_sample_and_bin(model.cells.variances * prediction.scales**2),
        )
        variance = prediction.expected + local_variance(prediction)
        return cls(
            prediction.jacobian[floating],
            variance,
            model.parameters.precision[floating],
            len(model.signals),
            usable & np.isfinite(variance),
            simulation,
        )

    def information(self) -> Floats:
        """Return the Fisher information on all parameters."""
        return information(self.slopes[:, self.usable] / np.sqrt(self.variance[self.usable]), self.prior)

    def covariance(self, noise: float = 0.0) -> Floats:
        """Return the signal strengths' covariance, which is infinite for one that cannot be measured.

        `noise` is the templates' real variance, in units of their stated one. Noise passes for shape, and the
        information that it is expected to feign is taken out.
        """
        return self.full_covariance(noise)[: self.n_signals, : self.n_signals]

    def full_covariance(self, noise: float = 0.0) -> Floats:
        """Return the covariance of all parameters."""
        matrix = self.information()
        scale = np.sqrt(matrix.diagonal()).clip(min=1e-140)
        units = np.outer(scale, scale)
        inverse = np.linalg.inv(matrix / units + RIDGE * np.eye(len(scale)))
        lost = np.flatnonzero(np.abs(inverse.diagonal()) > UNMEASURED)
        if noise:
            sizes, axes = np.linalg.eigh(matrix / units)
            root = axes / np.sqrt(sizes.clip(min=0) + RIDGE)
            shares, axes = np.linalg.eigh(root.T @ (noise * self._chance() / units) @ root)
            root = root @ axes / np.sqrt(1 - shares.clip(0.0, MOST_CHANCE))
            inverse = root @ root.T
        covariance = inverse / units
        covariance[lost, lost] = np.inf
        return np.asarray(covariance)

    def error(self, noise: float = 0.0) -> float:
        """Return σ(μ), or for several signals the geometric mean of their covariance's half axes."""
        covariance = self.covariance(noise)
        if np.isinf(covariance).any():
            return math.inf
        return float(np.exp(np.linalg.slogdet(covariance)[1] / (2 * len(covariance))))

    def _chance(self) -> Floats:
        """Return Σ V d dᵀ / (ν + V) over cells, where d is a sample's loadings less its bin's mean ones."""
        loadings, yields, variances = self.simulation
        variance = self.variance[self.usable]
        # Each free normalisation but the strength in question absorbs one bin's worth of the noise.
        left = max(1 - (np.count_nonzero(self.prior == 0) - 1) / max(len(variance), 1), 0.0)
        sizes = left * variances[:, self.usable] / variance
        means = loadings @ yields[:, self.usable] / variance
        cross = loadings @ (sizes @ means.T)
        own = loadings * sizes.sum(axis=1) @ loadings.T + means * sizes.sum(axis=0) @ means.T
        return np.asarray(own - cross - cross.T)


def information(scores: Floats, prior: Floats) -> Floats:
    """`scores` are slopes divided by their bins' standard deviations, [parameters, bins]."""
    matrix = scores @ scores.T
    matrix[np.diag_indices_from(matrix)] += prior
    return matrix


def floating_parameters(prediction: Prediction) -> list[int]:
    """List the shared parameters that a fit moves, the signal strengths first."""
    model = prediction.model
    signals = list(model.signals.values())
    free = np.flatnonzero(~model.parameters.fixed[: model.n_shared]).tolist()
    return signals + [index for index in free if index not in signals]


def local_variance(prediction: Prediction) -> Floats:
    """Return what its own parameters add to each bin's variance. One without a constraint adds infinity."""
    model, slopes = prediction.model, prediction.local_slopes
    local = slice(model.n_shared, None)
    precision = model.parameters.precision[local]
    added = np.divide(slopes**2, precision, out=np.full_like(slopes, np.inf), where=precision > 0)
    added[model.parameters.fixed[local] | (np.abs(slopes) < 1e-50)] = 0.0
    return np.bincount(model.parameters.local_bins, added, model.n_bins).astype(np.float64)
