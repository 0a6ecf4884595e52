"""The expected counts of a binned model, with their analytic derivatives.

A sample is one process in one channel, and a cell is one bin of one sample. A cell expects

    (nominal + morphs) × the sample's factors × the cell's own factors.

Shared parameters come first. After them come the local ones, which each act in a single bin.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats, Positions
from suffice.likelihood.interpolation import ExponentialFactors, PolynomialFactors, smooth_abs

Flags = NDArray[np.bool_]

# Stands for a factor of 0, so that dividing a product by it still gives the product of the others.
_NEARLY_ZERO = 1e-100


class Parameters(NamedTuple):
    """Constraints are centred on the nominal values, as they are on Asimov data."""

    names: tuple[str, ...]
    nominal: Floats
    lower: Floats
    upper: Floats
    fixed: Flags
    precision: Floats  # 1/σ² of the constraint at the nominal value; 0 if there is none
    is_poisson: Flags
    local_bins: Positions  # the bin of each local parameter


class SampleBins(NamedTuple):
    yields: Floats
    variances: Floats  # of the simulation, whether or not the fit allows for them
    samples: Positions
    bins: Positions


class Factors(NamedTuple):
    """Factors on whole samples: first powers of parameters, then interpolated normalisations."""

    samples: Positions
    parameters: Positions
    powers: Floats
    interpolated: PolynomialFactors | ExponentialFactors


class Morphs(NamedTuple):
    """Each adds `θ odd + smooth_abs(sharpness θ) even` to one sample."""

    samples: Positions
    parameters: Positions
    sharpness: Floats
    odd: Any  # sparse, [morphs, cells]
    even: Any  # with the same pattern


class CellFactors(NamedTuple):
    cells: Positions
    parameters: Positions


@dataclass(frozen=True, eq=False)
class Model:
    """Made by `builder.ModelBuilder`."""

    channels: Mapping[str, slice]
    signals: Mapping[str, int]  # the parameter that is each signal's strength
    sample_names: tuple[str, ...]
    parameters: Parameters
    cells: SampleBins
    factors: Factors
    morphs: Morphs
    cell_factors: CellFactors
    crops: bool  # whether a cell that a morph takes below zero stays at zero, as in Combine

    @cached_property
    def n_bins(self) -> int:
        return int(self.cells.bins[-1]) + 1

    @cached_property
    def n_shared(self) -> int:
        return len(self.parameters.names) - len(self.parameters.local_bins)

    @cached_property
    def morph_entries(self) -> tuple[Positions, Positions]:
        """For each stored entry of the morphs, its morph and its place in a flat Jacobian."""
        pattern = self.morphs.odd
        owners = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))
        return owners, self.morphs.parameters[owners] * self.n_bins + self.cells.bins[pattern.indices]

    @cached_property
    def morph_columns(self) -> tuple[Any, Any]:
        return self.morphs.odd.T, self.morphs.even.T

    @cached_property
    def blocks(self) -> list[tuple[slice, slice, slice]]:
        """The bins, samples and cells of each channel. Its cells lie together, sample after sample."""
        found = []
        for bins in self.channels.values():
            cells = np.flatnonzero((self.cells.bins >= bins.start) & (self.cells.bins < bins.stop))
            first, last = self.cells.samples[cells[[0, -1]]]
            found.append((bins, slice(first, last + 1), slice(cells[0], cells[-1] + 1)))
        return found

    def at(self, point: Floats) -> "Prediction":
        return Prediction(self, point)

    def point(self, strengths: Mapping[int, float] | None = None) -> Floats:
        """Return the nominal parameters, with each strength at 1 unless it is given."""
        point = self.parameters.nominal.copy()
        point[list(self.signals.values())] = 1.0
        for index, value in (strengths or {}).items():
            point[index] = value
        return point

    def by_bin(self, values: Floats) -> Floats:
        return _sums(self.cells.bins, values, self.n_bins)

    def by_sample_and_bin(self, values: Floats) -> Floats:
        table = np.zeros((len(self.sample_names), self.n_bins))
        table[self.cells.samples, self.cells.bins] = values
        return table


class Prediction:
    """A model at one point. Derivatives are computed when they are asked for."""

    def __init__(self, model: Model, point: Floats) -> None:
        self.model, self.point = model, point
        cells, factors, morphs = model.cells, model.factors, model.morphs
        values, self._log_slopes, self._curvatures = self._sample_factors()
        by_sample = np.ones(len(model.sample_names))
        np.multiply.at(by_sample, factors.samples, values)
        self.scales = by_sample[cells.samples]
        self._own_factors = _nonzero(point[model.cell_factors.parameters])
        np.multiply.at(self.scales, model.cell_factors.cells, self._own_factors)

        pulls = point[morphs.parameters]
        size, slope, curvature = smooth_abs(morphs.sharpness * pulls)
        self._even_slopes = slope * morphs.sharpness
        self._even_curvatures = curvature * morphs.sharpness**2
        odd, even = model.morph_columns
        shapes = cells.yields + odd @ pulls + even @ size
        self._live_scales = self.scales * (shapes >= 0) if model.crops else self.scales
        self.yields: Floats = shapes * self._live_scales
        self.expected = model.by_bin(self.yields)

    def _sample_factors(self) -> tuple[Floats, Floats, Floats]:
        """Return each factor, and its first and second derivatives divided by it."""
        factors = self.model.factors
        x, powers = self.point[factors.parameters], factors.powers
        bases = _nonzero(x[: len(powers)])
        values, slopes, curvatures = factors.interpolated(x[len(powers) :])
        values = _nonzero(values)
        return (
            np.concatenate([bases**powers, values]),
            np.concatenate([powers / bases, slopes / values]),
            np.concatenate([powers * (powers - 1) / bases**2, curvatures / values]),
        )

    @cached_property
    def loadings(self) -> Floats:
        """The derivative of the logarithm of each sample's factor, [shared parameters, samples]."""
        factors = self.model.factors
        return self._by_parameter_and_sample(factors.parameters, factors.samples, self._log_slopes)

    @cached_property
    def jacobian(self) -> Floats:
        """The derivatives of the expected counts, [shared parameters, bins]."""
        model, morphs = self.model, self.model.morphs
        entries = morphs.odd.data + morphs.even.data * self._even_slopes[model.morph_entries[0]]
        slopes = self._spread(self.loadings, entries)
        cells, parameters = model.cell_factors
        shared = parameters < model.n_shared
        np.add.at(slopes, (parameters[shared], model.cells.bins[cells[shared]]), self._own_slopes[shared])
        return slopes

    @cached_property
    def local_slopes(self) -> Floats:
        """The derivative of its own bin by each local parameter."""
        model = self.model
        return _sums(model.cell_factors.parameters, self._own_slopes, len(self.point))[model.n_shared :]

    def lopsided_parts(self) -> Floats:
        """Return what up and down add alike at one standard deviation, [shared parameters, bins]."""
        factors, morphs = self.model.factors, self.model.morphs
        rest = slice(len(factors.powers), None)
        even = (factors.interpolated.log_up + factors.interpolated.log_down) / 2
        loadings = self._by_parameter_and_sample(factors.parameters[rest], factors.samples[rest], even)
        return self._spread(loadings, morphs.even.data * morphs.sharpness[self.model.morph_entries[0]])

    def curvature(self, weights: Floats) -> Floats:
        """Return the second derivatives of `weights @ expected` by the shared parameters.

        Those by a shared factor on single cells are left out: a fit needs only a good step.
        """
        model, factors, morphs = self.model, self.model.factors, self.model.morphs
        by_cell = weights[model.cells.bins]
        totals = _sums(model.cells.samples, by_cell * self.yields, len(model.sample_names))
        scaled = by_cell * self._live_scales
        even = morphs.even @ scaled
        shifts = self._by_parameter_and_sample(
            morphs.parameters, morphs.samples, morphs.odd @ scaled + even * self._even_slopes
        )
        half = (self.loadings * totals / 2 + shifts) @ self.loadings.T
        matrix = half + half.T
        diagonal = (
            2 * np.einsum("ps,ps->p", shifts, self.loadings)
            + _sums(factors.parameters, self._curvatures * totals[factors.samples], model.n_shared)
            + _sums(morphs.parameters, even * self._even_curvatures, model.n_shared)
        )
        np.fill_diagonal(matrix, diagonal)
        return np.asarray(matrix)

    @cached_property
    def _own_slopes(self) -> Floats:
        return np.asarray(self.yields[self.model.cell_factors.cells] / self._own_factors)

    def _spread(self, loadings: Floats, entries: Floats) -> Floats:
        """Add up, by parameter and bin, relative changes of samples and entries of morphs."""
        model = self.model
        weights = entries * self._live_scales[model.morphs.odd.indices]
        table = _sums(model.morph_entries[1], weights, model.n_shared * model.n_bins).reshape(
            -1, model.n_bins
        )
        for bins, samples, cells in model.blocks:
            table[:, bins] += loadings[:, samples] @ self.yields[cells].reshape(-1, bins.stop - bins.start)
        return table

    def _by_parameter_and_sample(self, parameters: Positions, samples: Positions, values: Floats) -> Floats:
        count = len(self.model.sample_names)
        return _sums(parameters * count + samples, values, self.model.n_shared * count).reshape(-1, count)


def side_by_side(sizes: Mapping[str, int]) -> dict[str, slice]:
    """Return the bins of each channel."""
    stops = accumulate(sizes.values())
    return {name: slice(stop - size, stop) for (name, size), stop in zip(sizes.items(), stops, strict=True)}


def describe_bin(channels: Mapping[str, slice], index: int) -> str:
    name, bins = next((name, bins) for name, bins in channels.items() if index < bins.stop)
    return f"bin {index - bins.start}" + (f" of {name!r}" if len(channels) > 1 else "")


def _sums(places: Positions, values: Floats, size: int) -> Floats:
    return np.bincount(places, values, size).astype(np.float64, copy=False)


def _nonzero(values: Floats) -> Floats:
    return np.where(values == 0, _NEARLY_ZERO, values)
