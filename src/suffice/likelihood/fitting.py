"""The least deviance of a model on given counts, with one strength held: Newton's method within bounds.

Local parameters are eliminated bin by bin, so a step solves only for the shared ones.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.lapack import dpotrf

from suffice.core.arrays import Floats
from suffice.core.blas import one_blas_thread
from suffice.likelihood.interpolation import smooth_abs
from suffice.likelihood.linear import information
from suffice.likelihood.model import Flags, Model, Prediction

MOST_STEPS = 200
TOLERANCE = 1e-6  # of the deviance, that a further step may promise
RIDGE = 1e-11
PLACEHOLDER = 1e-4  # events
# Other minima are looked for at these pulls, in standard deviations.
PULLS = np.linspace(-4, 4, 161)
MOST_DIPS, MOST_SCATTERED = 3, 6
SCATTERING_WORK = 2e8  # multiplications in one step from each of those starts


class Minimum(NamedTuple):
    deviance: float
    slope: float  # of the least deviance, by the held strength
    prediction: Prediction
    converged: bool


class _Quadratic(NamedTuple):
    """Half the deviance about a point, after the local parameters have adapted."""

    gradient: Floats
    matrix: Floats
    residuals: Floats  # the derivative of half the deviance by each expected count
    weights: Floats  # its curvature, lowered by the local parameters
    local_gradient: Floats
    local_freedom: Floats  # the inverse curvature of each constraint, or 0 if it cannot move
    offsets: Floats  # how far the local parameters' own gradients would move each bin down


class Deviance:
    """Twice the negative log likelihood of `counts` in the `used` bins, less that of a perfect fit."""

    def __init__(self, model: Model, counts: Floats, used: Flags, held: int) -> None:
        self.model, self.used, self.held = model, used, held
        counts = np.where(used, counts, 0.0)
        # A placeholder, such as 1e-6 events, would be a wall to every nuisance that takes its bin below zero.
        self.placeholders = np.where(counts < min(PLACEHOLDER, 1e-6 * counts.sum()), counts, 0.0)
        self.counts = counts - self.placeholders
        self.fixed = model.parameters.fixed.copy()
        self.fixed[list(model.signals.values())] = False
        self.fixed[held] = True

    def deviance(self, prediction: Prediction) -> float:
        """Return infinity where a count that was seen is impossible."""
        parameters, point = self.model.parameters, prediction.point
        counted = parameters.is_poisson
        pulls = np.square(point - parameters.nominal)
        pulls[counted] = parameters.nominal[counted] * poisson(parameters.nominal[counted], point[counted])
        total = poisson(self.counts, prediction.expected - self.placeholders)[self.used].sum()
        total += pulls @ parameters.precision
        return float(total) if np.isfinite(total) else math.inf

    @one_blas_thread()
    def minimise(self, start: Floats, strength: float, bar: float = math.inf) -> Minimum:
        """Descend to the nearest minimum, unless it is plainly above `bar`."""
        point = start.clip(self.model.parameters.lower, self.model.parameters.upper)
        point[self.held] = strength
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            return self._descend(self.model.at(point), bar)

    @one_blas_thread()
    def lowest(self, found: Minimum, thorough: bool = True) -> Minimum:
        """Look for lower minima, which variations that move the same way up and down can make."""
        if not math.isfinite(found.deviance):
            return found
        scan = _Scan(self, found)
        starts = [*scan.dips(), *(scan.scattered() if thorough else ())]
        while starts:
            trial = self.minimise(starts.pop(0), found.prediction.point[self.held], found.deviance)
            if trial.deviance < (1 - 100 * TOLERANCE) * found.deviance:
                found = trial
                starts[:0] = _Scan(self, found).dips()
        return found

    def _descend(self, here: Prediction, bar: float) -> Minimum:
        deviance = self.deviance(here)
        if deviance == math.inf:
            return Minimum(deviance, math.nan, here, True)
        is_near = False
        for _ in range(MOST_STEPS):
            quadratic = self.quadratic(here)
            step = self._step(here, quadratic, exact=is_near)
            slope = 2 * float(
                quadratic.gradient[self.held] + quadratic.matrix[self.held] @ step[: self.model.n_shared]
            )
            promise = -float(self._gradient(here, quadratic) @ step)
            if promise <= TOLERANCE * deviance + 1e-14 or (is_near and deviance - 5 * promise > bar):
                return Minimum(deviance, slope, here, True)
            lower = self._line_search(here, deviance, step, promise)
            if lower is None:
                return Minimum(deviance, slope, here, promise < 0.01 * deviance + 1e-9)
            here, deviance = lower
            is_near = promise < deviance
        return Minimum(deviance, slope, here, False)

    def _line_search(
        self, here: Prediction, deviance: float, step: Floats, promise: float
    ) -> tuple[Prediction, float] | None:
        parameters, length = self.model.parameters, 1.0
        while length > 1e-9:
            point = np.where(
                self.fixed, here.point, (here.point + length * step).clip(parameters.lower, parameters.upper)
            )
            there = self.model.at(point)
            trial = self.deviance(there)
            if trial < deviance - 0.1 * length * promise:
                return there, trial
            length *= 0.4
        return None

    def _constraints(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the gradient and the curvature of half their deviance."""
        parameters = self.model.parameters
        ratio = np.divide(parameters.nominal, point, out=np.ones_like(point), where=parameters.is_poisson)
        return parameters.precision * ratio * (point - parameters.nominal), parameters.precision * ratio**2

    def _gradient(self, here: Prediction, quadratic: _Quadratic) -> Floats:
        shared = quadratic.gradient + here.jacobian @ (quadratic.weights * quadratic.offsets)
        return np.concatenate([shared, quadratic.local_gradient])

    def quadratic(self, here: Prediction) -> _Quadratic:
        model, parameters = self.model, self.model.parameters
        local, bins = slice(model.n_shared, None), parameters.local_bins
        means = here.expected - self.placeholders
        expected = np.where(self.counts > 0, means, np.maximum(np.abs(means), PLACEHOLDER))
        residuals = self.used * (np.sign(means) - self.counts / expected)
        # An empty bin has no curvature of its own, and borrows a little to keep the steps short.
        weights = self.used * np.maximum(self.counts / expected, 0.05) / expected
        pull, stiffness = self._constraints(here.point)

        slopes = here.local_slopes
        local_gradient = slopes * residuals[bins] + pull[local]
        bound = np.where(local_gradient > 0, parameters.lower[local], parameters.upper[local])
        is_stuck = self.fixed[local] | (here.point[local] == bound)
        freedom = ~is_stuck / (stiffness[local] + 1e-8 * weights[bins] * slopes**2 + 1e-30)
        weights = weights / (1 + weights * np.bincount(bins, freedom * slopes**2, model.n_bins))
        offsets = np.bincount(bins, freedom * slopes * local_gradient, model.n_bins).astype(np.float64)

        gradient = here.jacobian @ (residuals - weights * offsets) + pull[: model.n_shared]
        matrix = information(here.jacobian * np.sqrt(weights), stiffness[: model.n_shared])
        return _Quadratic(gradient, matrix, residuals, weights, local_gradient, freedom, offsets)

    def _step(self, here: Prediction, quadratic: _Quadratic, exact: bool) -> Floats:
        """Far from the minimum, and wherever they bend the wrong way, second derivatives are left out."""
        shared = None
        if exact:
            curvature = here.curvature(quadratic.residuals)
            shared = self._bounded_step(here.point, quadratic.gradient, quadratic.matrix + curvature)
            if shared is None:
                stiffer = quadratic.matrix + np.diag(curvature.diagonal().clip(min=0))
                shared = self._bounded_step(here.point, quadratic.gradient, stiffer)
        if shared is None:
            shared = self._bounded_step(here.point, quadratic.gradient, quadratic.matrix)
        if shared is None:
            return np.zeros_like(here.point)
        forces = quadratic.weights * (shared @ here.jacobian - quadratic.offsets)
        local = quadratic.local_gradient + here.local_slopes * forces[self.model.parameters.local_bins]
        return np.concatenate([shared, -quadratic.local_freedom * local])

    def _bounded_step(self, point: Floats, gradient: Floats, matrix: Floats) -> Floats | None:
        """Minimise a quadratic, holding each parameter at a bound from when the path meets it."""
        shared, parameters = slice(len(gradient)), self.model.parameters
        least, most = (parameters.lower - point)[shared], (parameters.upper - point)[shared]
        free = ~self.fixed[shared] & (np.where(gradient > 0, least, most) != 0)
        step = np.zeros_like(gradient)
        while free.any():
            move = _solve(matrix[np.ix_(free, free)], -(gradient + matrix @ step)[free])
            if move is None:
                return None
            room = np.where(move < 0, least[free], most[free]) - step[free]
            reach = np.divide(room, move, out=np.full_like(move, np.inf), where=move != 0)
            step[free] += min(reach.min(), 1.0) * move
            if not reach.min() < 1:
                break
            stopped = np.flatnonzero(free)[reach.argmin()]
            # A hair past the bound, so that clipping leaves the parameter exactly on it.
            step[stopped] *= 1 + 1e-12
            free[stopped] = False
        return step


class _Scan:
    """Where else a fit's minimum may lie. Only nuisances whose two sides have much in common make others."""

    def __init__(self, fit: Deviance, found: Minimum) -> None:
        self.fit, self.found = fit, found
        self.quadratic = fit.quadratic(found.prediction)
        self.even = found.prediction.lopsided_parts() * ~fit.fixed[: fit.model.n_shared, None]
        # The deviance that the common part of each would make by itself.
        self.sizes = np.square(self.even) @ self.quadratic.weights
        precision = fit.model.parameters.precision
        self.widths = np.where(precision > 0, precision, 1.0) ** -0.5

    def dips(self) -> list[Floats]:
        """Move each nuisance while the others follow linearly, and return the best of the other dips."""
        here, parameters, quadratic = self.found.prediction, self.fit.model.parameters, self.quadratic
        inside = (parameters.lower < here.point) & (here.point < parameters.upper)
        free = np.flatnonzero((~self.fit.fixed & inside)[: len(self.sizes)])
        # A dip needs a part that the data can feel.
        rows = np.flatnonzero(self.sizes[free] > 1e-4)
        covariance = _solve(quadratic.matrix[np.ix_(free, free)], np.eye(len(free))) if len(rows) else None
        if covariance is None:
            return []
        scanned = free[rows]
        overlaps = (here.jacobian @ (self.even[scanned] * quadratic.weights).T)[free]
        responses = covariance @ overlaps
        unabsorbed = self.sizes[scanned] - np.einsum("pj,pj->j", overlaps, responses)
        slopes = 2 * self.even[scanned] @ quadratic.residuals

        widths, now = self.widths[scanned, None], here.point[scanned, None]
        places = (widths * PULLS).clip(parameters.lower[scanned, None], parameters.upper[scanned, None])
        size, slope, _ = smooth_abs(now / widths)
        # How far the common part departs from its tangent, and what it takes to hold the nuisance there.
        bends = widths * (smooth_abs(places / widths)[0] - size) - slope * (places - now)
        moves = places - now + bends * responses[rows, np.arange(len(rows)), None]
        forces = moves / covariance[rows, rows, None]
        rises = bends * (slopes[:, None] + bends * unabsorbed[:, None]) + moves * forces

        padded = np.pad(rises, ((0, 0), (1, 1)), constant_values=np.inf)
        is_dip = (rises < padded[:, :-2]) & (rises <= padded[:, 2:]) & (np.abs(places - now) > 0.07 * widths)
        # The scan is only approximate, so dips that seem a little higher are tried too.
        dips = np.argwhere(is_dip & (rises < 0.25 * self.found.deviance)).tolist()
        starts = []
        for row, column in sorted(dips, key=lambda dip: rises[dip[0], dip[1]])[:MOST_DIPS]:
            start = here.point.copy()
            start[free] += (
                covariance[rows[row]] * forces[row, column] - responses[:, row] * bends[row, column]
            )
            starts.append(start)
        return starts

    def scattered(self) -> list[Floats]:
        """One-sided nuisances may do better together, where none does alone, so try them on other sides."""
        model, quadratic = self.fit.model, self.quadratic
        odd = np.square(model.at(model.point()).jacobian) @ quadratic.weights
        one_sided = np.flatnonzero(self.sizes > np.maximum(odd / 4, 0.1))
        if len(one_sided) < 2:
            return []
        count = int(
            min(2 ** len(one_sided), MOST_SCATTERED, SCATTERING_WORK // (model.n_shared**2 * model.n_bins))
        )
        # The constraints alone must not make a start worse than the minimum that it is to beat.
        reach = min(0.6, math.sqrt(self.found.deviance / len(one_sided)))
        generator = np.random.default_rng(0)
        starts = np.tile(self.found.prediction.point, (count, 1))
        for index in one_sided:
            # Each side comes up equally often.
            sides = generator.permutation(np.resize([-1, 1], count))
            starts[:, index] = reach * sides * self.widths[index]
        return list(starts)


def poisson(counts: Floats, means: Floats) -> Floats:
    """Return the deviance of each count. Where nothing was seen, a negative mean counts by its size."""
    seen = counts > 0
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        excess = (means - counts) / np.where(seen, counts, 1.0)
        return np.where(seen, 2 * counts * (excess - np.log1p(excess)), 2 * np.abs(means))


def _solve(matrix: Floats, right: Floats) -> Floats | None:
    """Return None unless the matrix is positive definite."""
    matrix = matrix + np.diag(RIDGE * np.abs(matrix.diagonal()) + 1e-30)
    factor, failed = dpotrf(matrix, lower=True, overwrite_a=True)
    return None if failed else np.asarray(cho_solve((factor, True), right, check_finite=False))
