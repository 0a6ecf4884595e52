"""Marginal likelihoods of "these columns, plus one shape", for every shape and noise model at once.

Coefficients have flat priors over about the curve's range, and the noise level has a log-uniform one, so
both integrate out in closed form. Nothing is refitted: a few matrix products give every pair.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from suffice.knees.config import Floats, Indices
from suffice.knees.noise import Modes, Noise
from suffice.knees.pooling import Groups
from suffice.knees.shapes import Drawing, Form, draw

COEFFICIENT_DENSITY = 0.5
NOISE_E_FOLDS = 8.0
MOST_REFINEMENTS = 5


def log_sum(values: Floats) -> float:
    top = values.max()
    return float(top + np.log(np.exp(np.maximum(values - top, -100)).sum()))


@dataclass(frozen=True)
class Candidates:
    """Shapes that were weighed. `log_posterior` and the arrays after it are [shapes, noise models]."""

    drawings: list[Drawing]
    strand: Indices  # into the first drawing's strands
    prior: Floats
    place: Floats
    cell: Floats
    farthest: Floats
    log_posterior: Floats  # not normalised
    height: Floats  # the shape's coefficient
    rise: Floats  # the coefficient of x
    error: Floats  # the standard error of the height
    variance: Floats  # the noise level

    def values(self, shape: int) -> Floats:
        """Return one shape at each group."""
        for drawing in self.drawings:
            if shape < drawing.place.size:
                break
            shape -= drawing.place.size
        return np.asarray(drawing.values[shape])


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
        self._constant += len(columns) * math.log(COEFFICIENT_DENSITY)
        self.log_evidence = self._constant + self._integrated(self._squares + noise.floor, self._freedom)

    def residual(self, values: Floats, model: int) -> Floats:
        """Return what the columns leave of `values`, under one noise model."""
        coefficients = self._orthonormal[model] @ (values @ self.noise.modes.basis) @ self._unmix[model]
        return np.asarray(values - coefficients @ self.columns)

    def _integrated(self, squares: Floats, freedom: int) -> Floats:
        """Integrate out the noise level. Repeats measure it, unless the groups differ more than they do."""
        evidence = _over_noise_level(squares, freedom)
        if not (repeats := self.groups.repeat_freedom):
            return evidence
        scatter = self.noise.scatter
        pooled = _over_noise_level(squares + scatter, freedom + repeats) - _over_noise_level(scatter, repeats)
        return np.where(squares * repeats > scatter * freedom, np.logaddexp(pooled, evidence - 1), pooled)

    def _weigh(self, drawing: Drawing, strand: Indices, shapes: Floats, energy: Floats) -> Candidates:
        models, size, _ = self._orthonormal.shape
        shared = (self._orthonormal.reshape(models * size, -1) @ shapes.T).reshape(models, size, -1)
        whole = self.noise.weights @ energy
        length = np.maximum(whole - np.square(shared).sum(1), 1e-10 * whole + 1e-300).T
        pull = shapes @ self._pull.T
        height = pull / length
        squares = np.maximum(self._squares - pull * height, 0) + self.noise.floor
        variance = squares / (self._freedom - 1)
        # The variance term stops a coefficient from being less well known than its prior.
        occam = drawing.prior[:, None] * COEFFICIENT_DENSITY / np.sqrt(length + 2 * variance)
        log_posterior = self._constant + np.log(occam) + self._integrated(squares, self._freedom - 1)
        rise = self._coefficients[:, 1] - height * (self._unmix[:, None, :, 1] @ shared)[:, 0].T
        error = np.sqrt(variance / length)
        return Candidates(
            [drawing],
            strand,
            drawing.prior,
            drawing.place,
            drawing.cell,
            drawing.farthest,
            log_posterior,
            height,
            rise,
            error,
            variance,
        )

    def weigh(self, drawing: Drawing) -> Candidates:
        """Weigh every shape, on a finer grid wherever one grid point holds most of a contender's weight."""
        strands = drawing.strands
        parts = [self._weigh(drawing, drawing.strand, *_remembered_transform(drawing, self.noise.modes))]
        score = parts[0].log_posterior.max(1)
        ends = np.cumsum([strand.grid.size for strand in strands]).tolist()
        rows = [slice(end - strand.grid.size, end) for end, strand in zip(ends, strands, strict=True)]
        best = np.maximum.reduceat(score, [row.start for row in rows])
        best[[strand.form is Form.WILD_END for strand in strands]] = -np.inf
        # The sharp corners are always tried: between two samples, a coarse grid fits them worst.
        contenders = dict.fromkeys([0, *np.argsort(-best)[:2].tolist()])
        top = best.max()
        for number in contenders:
            strand, scores, table = strands[number], score[rows[number]], parts[0].log_posterior[rows[number]]
            for _ in range(MOST_REFINEMENTS):
                at = int(scores.argmax())
                drop = 2 * scores[at] - scores[max(at - 1, 0)] - scores[min(at + 1, scores.size - 1)]
                if drop < 2 or strand.cell[at] == 0 or scores[at] + 2 * drop + 5 < top:
                    break
                strand, cells = strand.refined(at)
                table[cells] = -np.inf
                finer = draw([strand], self.groups.x, self.groups.is_merged)
                parts.append(self._weigh(finer, finer.strand + number, *_transform(finer, self.noise.modes)))
                table = parts[-1].log_posterior
                scores = table.max(1)
                top = max(top, scores.max())
        _, *columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Candidates([part.drawings[0] for part in parts], *map(np.concatenate, columns))


def _transform(drawing: Drawing, modes: Modes) -> tuple[Floats, Floats]:
    """Return the shapes in the noise's basis, [shapes, modes], and their squares, [modes, shapes]."""
    shapes = drawing.values @ modes.basis
    return shapes, np.square(shapes).T


_remembered_transform = lru_cache(maxsize=8)(_transform)


def _over_noise_level(squares: Floats, freedom: int) -> Floats:
    constant = math.lgamma(freedom / 2) - math.log(2 * NOISE_E_FOLDS)
    return constant - freedom / 2 * np.log(np.pi * squares)
