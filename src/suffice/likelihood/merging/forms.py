"""Quick stand-ins for the three figures, from sums that add up over bins.

Each figure comes from a fit. With the model expanded about that fit's minimum, the figure is a profiled
information, Σ m mᵀ / v + prior, and changing a few bins is an update of low rank.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from suffice.core.arrays import Floats, Positions
from suffice.likelihood.figures import AsimovFigures, Objective, Test
from suffice.likelihood.fitting import poisson
from suffice.likelihood.linear import floating_parameters, information, local_variance
from suffice.likelihood.merging.line import Line
from suffice.likelihood.model import Model, Prediction

RIDGE = 1e-10  # of each parameter's information in the unmerged bins
MOST_NUMBERS = 1 << 22  # in the rows of the changes that are judged at once
COUNTS, EXPECTED, VARIANCE, FREE = range(4)


class Surrogate(NamedTuple):
    """The first `n_targets` parameters are judged, each by `power` × the logarithm of its error."""

    totals: Floats  # running sums of the four columns above, then of the slopes by each shared shapefactor
    slopes: Floats  # running sums, [points, rows, parameters]
    prior: Floats
    n_targets: int
    power: float

    def scores(self, starts: Positions, stops: Positions, slopes: Floats) -> Floats:
        """Divide bins' summed slopes by their standard deviations, [..., rows, parameters]."""
        totals = self.totals[stops] - self.totals[starts]
        scales = _inverse_variance(totals)[..., None] ** 0.5
        scores = slopes * scales
        # A shapefactor takes from its bin whatever it can imitate.
        factors = totals[..., FREE + 1 :] * scales
        if factors.shape[-1]:
            scores -= factors @ (np.linalg.pinv(factors, rcond=1e-9) @ scores)
        return np.asarray(scores)


class Profile:
    """A form on one binning."""

    def __init__(self, form: Surrogate, points: Positions) -> None:
        self.form = form
        scores = form.scores(points[:-1], points[1:], np.diff(form.slopes[points], axis=0))
        matrix = information(scores.reshape(-1, len(form.prior)).T, form.prior)
        self.root = cholesky(matrix, lower=True, overwrite_a=True, check_finite=False)
        self.targets = self._whitened(np.eye(len(form.prior), form.n_targets))
        self.variances = np.square(self.targets).sum(axis=0)
        self.losses: Floats = form.power / 2 * np.log(self.variances)

    def changed(self, starts: Positions, stops: Positions, signs: Floats) -> Floats:
        """Return the losses after each change, which adds or takes away the bins of one row of `starts`."""
        form = self.form
        needed, places = np.unique([starts, stops], return_inverse=True)
        lower, upper = places.reshape(2, *starts.shape)
        slopes = form.slopes[needed]
        slopes = self._whitened(slopes.reshape(-1, slopes.shape[2]).T).T.reshape(slopes.shape)
        signs = np.diag(np.repeat(signs, slopes.shape[1]))
        variances = np.empty((len(starts), form.n_targets))
        step = max(MOST_NUMBERS // (len(signs) * slopes.shape[2]), 1)
        for first in range(0, len(starts), step):
            part = slice(first, first + step)
            rows = form.scores(starts[part], stops[part], slopes[upper[part]] - slopes[lower[part]])
            rows = rows.reshape(len(rows), len(signs), -1)
            # Woodbury's identity. The small shift keeps a change that loses everything from being singular.
            overlaps = rows @ self.targets
            solved = np.linalg.solve(signs * (1 + 1e-13) + rows @ rows.transpose(0, 2, 1), overlaps)
            variances[part] = self.variances - (overlaps * solved).sum(axis=1)
        return np.asarray(form.power / 2 * np.log(np.where(variances > 0, variances, 1e100)))

    def tangent(self, starts: Positions, stops: Positions) -> Floats:
        """Return how much each bin lowers the losses to first order, [bins, targets]."""
        form = self.form
        directions = solve_triangular(self.root, self.targets, lower=True, trans="T", check_finite=False)
        running = form.slopes @ directions
        scores = form.scores(starts, stops, running[stops] - running[starts])
        return np.asarray(form.power / 2 * np.square(scores).sum(axis=1) / self.variances)

    def _whitened(self, columns: Floats) -> Floats:
        return np.asarray(solve_triangular(self.root, columns, lower=True, check_finite=False))


def forms_for(objective: Objective, figures: AsimovFigures, model: Model, line: Line) -> list[Surrogate]:
    """Return forms with a target for each signal. `model` is that of `figures`, before any repair."""
    if objective == "error":
        here = model.at(model.point())
        floating = _whole(model, floating_parameters(here))
        slopes, prior = here.jacobian[floating], model.parameters.precision[floating]
        return [_form(line, here, here.expected, slopes, prior, len(model.signals), 1.0)]
    tests = figures.discoveries if objective == "discovery" else figures.exclusions
    return [_test_form(line, model, model.signals[name], test) for name, test in tests.items()]


def _test_form(line: Line, model: Model, held: int, test: Test) -> Surrogate:
    """The target is what the hypothesis fails to explain, so its information is the deviance."""
    parameters, minimum = model.parameters, test.minimum
    is_limit = test.strength != 0
    truth = model.point({held: 0.0} if is_limit else None)
    fitted = dict(zip(test.fit.model.parameters.names, minimum.prediction.point, strict=True))
    point = truth.copy()
    shared = _whole(model, list(range(model.n_shared)))
    point[shared] = [fitted.get(parameters.names[index], truth[index]) for index in shared]
    point[held] = test.strength if math.isfinite(test.strength) else 1.0
    here, counts, pulls = model.at(point), model.at(truth).expected, point - truth

    others = [index for index in _whole(model, floating_parameters(here)) if index != held]
    free = [index for index in others if parameters.lower[index] < point[index] < parameters.upper[index]]
    stuck = sorted(set(others) - set(free))
    unexplained = counts - here.expected + pulls[free] @ here.jacobian[free]
    prior = np.append(pulls[stuck] ** 2 @ parameters.precision[stuck], parameters.precision[free])
    # A limit moves by more than the root of the deviance does, if that grows more slowly than the strength.
    growth = (
        point[held] * minimum.slope / (2 * minimum.deviance) if is_limit and minimum.deviance > 0 else 1.0
    )
    power = 1 / growth if 0.1 < growth < 10 else 1.0
    return _form(line, here, counts, np.vstack([unexplained, here.jacobian[free]]), prior, 1, power)


def _whole(model: Model, indices: list[int]) -> list[int]:
    """Leave out the factors on single bins, which merge with their bins."""
    per_bin = set(np.unique(model.cell_factors.parameters).tolist())
    return [index for index in indices if index not in per_bin]


def _form(
    line: Line, here: Prediction, counts: Floats, slopes: Floats, prior: Floats, n_targets: int, power: float
) -> Surrogate:
    model, variance = here.model, local_variance(here)
    is_free = np.isinf(variance)
    if len(model.parameters.local_bins):
        # A bin whose weights cancel has no factor to carry its variance, but passes it on when it merges.
        variance = np.fmax(variance, (variance == 0) * _cancelled_variance(here))
    totals = [counts, here.expected, np.where(is_free, 0.0, variance), is_free, *_shapefactors(here)]
    slopes, prior = _reduced(slopes, prior, n_targets)
    form = Surrogate(line.running(np.array(totals)), line.running(slopes), prior, n_targets, power)
    sizes = np.abs(counts) + np.abs(here.expected) + np.where(is_free, 0.0, variance)
    scale = np.square(slopes) @ np.divide(1.0, sizes, out=np.zeros_like(sizes), where=sizes > 1e-30)
    return form._replace(prior=prior + RIDGE * scale + 1e-30)


def _cancelled_variance(here: Prediction) -> Floats:
    model = here.model
    return (here.expected <= 0) * model.by_bin(model.cells.variances * here.scales**2)


def _shapefactors(here: Prediction) -> list[Floats]:
    """Return the slope of every bin by its own parameter, for each shapefactor that channels share."""
    model, slopes = here.model, dict[str, Floats]()
    for index in np.unique(model.cell_factors.parameters):
        if index < model.n_shared and not model.parameters.fixed[index]:
            name = model.parameters.names[index].rpartition("[")[0]
            slopes[name] = slopes.get(name, 0.0) + here.jacobian[index]
    return list(slopes.values())


def _reduced(slopes: Floats, prior: Floats, n_targets: int) -> tuple[Floats, Floats]:
    """Constrained nuisances matter only by the covariance that they add, which needs one for each bin."""
    constrained = (prior > 0) & (np.arange(len(prior)) >= n_targets)
    if constrained.sum() <= slopes.shape[1]:
        return slopes, prior
    factor = np.linalg.qr(slopes[constrained] / np.sqrt(prior[constrained, None]), mode="r")
    return np.vstack([slopes[~constrained], factor]), np.append(prior[~constrained], np.ones(len(factor)))


def _inverse_variance(totals: Floats) -> Floats:
    """With this variance, a bin's squared residual gives its Poisson deviance exactly."""
    counts, expected = totals[..., COUNTS], totals[..., EXPECTED]
    usable = (expected > 1e-30) & (counts > -1e-30) & (totals[..., FREE] < 0.5)
    variance = (counts + 2 * expected) / 3
    far = usable & (np.abs(counts - expected) > 0.01 * expected)
    variance[far] = np.square(counts[far] - expected[far]) / poisson(counts[far], expected[far])
    usable &= variance > 0
    variance += totals[..., VARIANCE].clip(min=0)
    return np.asarray(np.divide(1.0, variance, out=np.zeros_like(variance), where=usable))
