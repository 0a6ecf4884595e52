"""Marginal likelihoods of "these columns, plus one shape", for every shape and noise model at once.

Coefficients have flat priors over about the curve's range, and the noise level has a log-uniform one, so
both integrate out in closed form. Nothing is refitted: a few matrix products give every pair.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from suffice.knees import priors
from suffice.knees.config import Floats, Indices
from suffice.knees.noise import Modes, Noise
from suffice.knees.pooling import Groups
from suffice.knees.shapes import Dictionary, Form, ShapeFamily, tabulate

MOST_REFINEMENTS = 5


def log_sum(values: Floats) -> float:
    top = values.max()
    return float(top + np.log(np.exp(np.maximum(values - top, -100)).sum()))


@dataclass(frozen=True)
class Candidates:
    """Shapes with their evidence. `log_posterior` and the arrays after it are [shapes, noise models]."""

    dictionaries: list[Dictionary]
    form: Indices
    place: Floats
    cell: Floats
    farthest: Floats
    fill: Floats
    log_posterior: Floats  # not normalised
    height: Floats  # the shape's coefficient
    rise: Floats  # the coefficient of x
    error: Floats  # the standard error of the height
    variance: Floats  # the noise level

    def values(self, shape: int) -> Floats:
        """Return one shape at each group."""
        for dictionary in self.dictionaries:
            if shape < dictionary.place.size:
                break
            shape -= dictionary.place.size
        return np.asarray(dictionary.values[shape])


class Regression:
    """A curve regressed on a constant, x and any further columns, under each noise model."""

    def __init__(self, groups: Groups, noise: Noise, further: Floats | None = None) -> None:
        self.groups, self.noise = groups, noise
        self.columns = np.array([np.ones(groups.x.size), groups.x, *(() if further is None else further)])
        columns, y = self.columns @ noise.modes.basis, groups.y @ noise.modes.basis
        weighted = noise.weights[:, None] * columns
        gram = weighted @ columns.T
        # The ridge keeps two shapes that nearly coincide from making the factorisation fail.
        factor = np.linalg.cholesky(gram * (1 + 1e-12 * np.eye(len(columns))))
        self._unmix = np.linalg.inv(factor)
        self._orthonormal = self._unmix @ weighted
        self._coefficients = ((self._orthonormal @ y)[:, None] @ self._unmix)[:, 0]
        residual = y - self._coefficients @ columns
        self._pull = residual * noise.weights
        self._squares = (residual * self._pull).sum(1)
        self._freedom = y.size - len(columns)
        self._constant = noise.log_prior - np.log(factor.diagonal(0, 1, 2)).sum(1)
        self._constant += len(columns) * math.log(priors.COEFFICIENT_DENSITY)
        self.log_evidence = self._constant + self._integrated(self._squares + noise.floor, self._freedom)

    def residual(self, values: Floats, model: int) -> Floats:
        """Return what the columns leave of `values`, under one noise model."""
        coefficients = self._orthonormal[model] @ (values @ self.noise.modes.basis) @ self._unmix[model]
        return np.asarray(values - coefficients @ self.columns)

    @property
    def levels(self) -> Floats:
        """The noise's variance under each model, as the residuals measure it."""
        return np.asarray((self._squares + self.noise.floor) / self._freedom)

    def mode_variances(self) -> Floats:
        """Return the noise's variance under each model, as [models, modes]."""
        level = self.levels
        if repeats := self.groups.repeat_freedom:
            pooled = (level * self._freedom + self.noise.scatter) / (self._freedom + repeats)
            # Twice the spread of a χ² above the repeats' level is more than chance.
            level = np.where(level > pooled * (1 + math.sqrt(8 / self._freedom)), level, pooled)
        return np.asarray(level[:, None] / self.noise.weights)

    def smoothed(self, values: Floats, model: int) -> Floats:
        """Return the fit to `values`, with the drifting part of its residuals, by a Wiener filter."""
        residual, modes = self.residual(values, model), self.noise.modes
        if not self.noise.drifts[model]:
            return values - residual
        return values - residual + (self.noise.slow_share(model) * (residual @ modes.basis)) @ modes.inverse

    def _integrated(self, squares: Floats, freedom: int) -> Floats:
        """Integrate out the noise level. Repeats measure it, unless the groups differ more than they do."""
        evidence = _over_noise_level(squares, freedom)
        if not (repeats := self.groups.repeat_freedom):
            return evidence
        scatter = self.noise.scatter
        pooled = _over_noise_level(squares + scatter, freedom + repeats) - _over_noise_level(scatter, repeats)
        return np.where(squares * repeats > scatter * freedom, np.logaddexp(pooled, evidence - 1), pooled)

    def _evaluate(self, prior: Floats, shapes: Floats, energy: Floats) -> Floats:
        """Add each shape to the columns. Return the five tables of `Candidates`, as [5, models, shapes]."""
        models, size, modes = self._orthonormal.shape
        products = (self._probes.reshape(-1, modes) @ shapes).reshape(size + 1, models, -1)
        shared, pull = products[:-1], products[-1]
        whole = self.noise.weights @ energy
        length = np.maximum(whole - np.einsum("ims,ims->ms", shared, shared), 1e-10 * whole + 1e-300)
        log_posterior, height, rise, error, variance = tables = np.empty((5, *length.shape))
        np.divide(pull, length, out=height)
        squares = np.maximum(self._squares[:, None] - pull * height, 0) + self.noise.floor[:, None]
        np.divide(squares, self._freedom - 1, out=variance)
        # The variance term stops a coefficient from being less well known than its prior.
        occam = np.log(prior * priors.COEFFICIENT_DENSITY) - np.log(length + 2 * variance) / 2
        log_posterior[:] = self._constant[:, None] + occam + self._integrated(squares.T, self._freedom - 1).T
        rise[:] = self._coefficients[:, 1:2] - height * np.einsum("mi,ims->ms", self._unmix[:, :, 1], shared)
        np.sqrt(variance / length, out=error)
        return tables

    @cached_property
    def _probes(self) -> Floats:
        """Each orthonormal column and the residual, weighted, as [rows, models, modes]."""
        return np.concatenate([self._orthonormal.transpose(1, 0, 2), self._pull[None]])

    def with_each(self, dictionary: Dictionary) -> Candidates:
        """Add each shape in turn, with finer grids wherever one point holds most of a contender's weight."""
        tables = [self._evaluate(dictionary.prior, *_remembered_transform(dictionary, self.noise.modes))]
        dictionaries, numbers = [dictionary], [dictionary.family]
        scores = tables[0][0].max(0)
        best = np.maximum.reduceat(scores, dictionary.starts)
        best[dictionary.forms == Form.WILD_END] = -np.inf
        top = best.max()
        # The sharp corners are always tried: between two samples, a coarse grid fits them worst.
        contenders = {number: number for number in [0, *np.argsort(-best)[:2].tolist()]}
        for _ in range(MOST_REFINEMENTS):
            finer = {}
            for number, own in contenders.items():
                family, start = dictionary.families[own], dictionary.starts[own]
                if (at := _unresolved(scores[start : start + family.grid.size], family, top)) is not None:
                    finer[number], cells = family.refined(at)
                    tables[-1][0, :, start : start + family.grid.size][:, cells] = -np.inf
            if not finer:
                break
            dictionary = tabulate(list(finer.values()), self.groups.x, self.groups.is_merged)
            dictionaries.append(dictionary)
            numbers.append(np.array(list(finer))[dictionary.family])
            tables.append(self._evaluate(dictionary.prior, *_transform(dictionary, self.noise.modes)))
            scores = tables[-1][0].max(0)
            top = max(top, scores.max())
            contenders = {number: own for own, number in enumerate(finer)}
        places = np.concatenate(
            [(one.place, one.cell, one.farthest, one.fill) for one in dictionaries], axis=1
        )
        forms = dictionaries[0].forms[np.concatenate(numbers)]
        return Candidates(dictionaries, forms, *places, *np.concatenate(tables, axis=2).transpose(0, 2, 1))


def _unresolved(scores: Floats, family: ShapeFamily, top: float) -> int | None:
    """Return a family's best grid point, if its peak is narrower than the grid and may reach the `top`."""
    at = int(scores.argmax())
    drop = 2 * scores[at] - scores[max(at - 1, 0)] - scores[min(at + 1, scores.size - 1)]
    return None if drop < 2 or family.cell[at] == 0 or scores[at] + 2 * drop + 5 < top else at


def _transform(dictionary: Dictionary, modes: Modes) -> tuple[Floats, Floats]:
    """Return the shapes in the noise's basis, and their squares, as [modes, shapes]."""
    shapes = modes.basis.T @ dictionary.values.T
    return shapes, np.square(shapes)


_remembered_transform = lru_cache(maxsize=4)(_transform)


def _over_noise_level(squares: Floats, freedom: int) -> Floats:
    constant = math.lgamma(freedom / 2) - math.log(2 * priors.NOISE_E_FOLDS)
    return constant - freedom / 2 * np.log(np.pi * squares)
