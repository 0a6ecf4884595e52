"""Putting a model together, channel by channel and sample by sample."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from suffice.core.arrays import Floats, Positions
from suffice.core.errors import InputError
from suffice.likelihood.interpolation import ExponentialFactors, PolynomialFactors
from suffice.likelihood.model import CellFactors, Factors, Model, Morphs, Parameters, SampleBins

MOST_BINS = 100_000
MOST_SHARED_PARAMETERS = 5_000
MOST_JACOBIAN_ENTRIES = 50_000_000


@dataclass(eq=False, slots=True)
class Parameter:
    """`width` is the constraint's standard deviation. `bin` is set if it acts in that bin alone."""

    name: str
    nominal: float
    lower: float = -math.inf
    upper: float = math.inf
    width: float = math.inf
    is_poisson: bool = False
    fixed: bool = False
    bin: int | None = None


class ModelBuilder:
    """Modifiers apply to the sample that was added last. Parameters may be changed until `build`."""

    def __init__(self, conventions: Literal["pyhf", "combine"]) -> None:
        self.conventions = conventions
        self.channels: dict[str, slice] = {}
        self.bins = slice(0, 0)
        self._samples: list[tuple[str, slice, Floats, Floats]] = []
        self._cells = slice(0, 0)
        self._powers: list[tuple[int, Parameter, float]] = []
        self._normalisations: list[tuple[int, Parameter, float, float]] = []
        self._morphs: list[tuple[int, Parameter, float, slice, Floats, Floats]] = []
        self._cell_factors: list[tuple[int, Parameter]] = []

    def add_channel(self, name: str, n_bins: int) -> None:
        self.bins = self.channels[name] = slice(self.bins.stop, self.bins.stop + n_bins)
        if self.bins.stop > MOST_BINS:
            raise InputError(f"The model has over {MOST_BINS:,} bins, which is the limit.")

    def add_sample(self, name: str, yields: Floats, variances: Floats) -> None:
        self._samples.append((name, self.bins, yields, variances))
        self._cells = slice(self._cells.stop, self._cells.stop + len(yields))

    def scale(self, parameter: Parameter, power: float = 1.0) -> None:
        self._powers.append((len(self._samples) - 1, parameter, power))

    def normalise(self, parameter: Parameter, up: float, down: float) -> None:
        """Multiply the sample by `up` at +1 and by `down` at −1."""
        self._normalisations.append((len(self._samples) - 1, parameter, math.log(up), math.log(down)))

    def morph(
        self, parameter: Parameter, up: Floats, down: Floats, scale: float = 1.0, region: float = 1.0
    ) -> None:
        """Reach `up` and `down` where `scale` × the parameter is ±1, smoothly within ±`region`."""
        nominal = self._samples[-1][2]
        odd, even = scale * (up - down) / 2, region * ((up + down) / 2 - nominal)
        self._morphs.append((len(self._samples) - 1, parameter, scale / region, self._cells, odd, even))

    def scale_bins(self, parameters: Sequence[Parameter | None]) -> None:
        """Multiply each bin of the sample by its own parameter, if it has one."""
        cells = range(self._cells.start, self._cells.stop)
        self._cell_factors += [(cell, p) for cell, p in zip(cells, parameters, strict=True) if p]

    def build(self, signals: Mapping[str, Parameter]) -> Model:
        modifiers: list[Any] = [*self._powers, *self._normalisations, *self._morphs, *self._cell_factors]
        used = dict.fromkeys([*signals.values(), *(modifier[1] for modifier in modifiers)])
        ordered = sorted(used, key=lambda parameter: parameter.bin is not None)
        self._check_size(sum(parameter.bin is None for parameter in ordered))
        index = {parameter: position for position, parameter in enumerate(ordered)}

        def owners(rows: Sequence[Any]) -> tuple[Positions, Positions]:
            return _positions([row[0] for row in rows]), _positions([index[row[1]] for row in rows])

        interpolation = PolynomialFactors if self.conventions == "pyhf" else ExponentialFactors
        logs = np.array([row[2:] for row in self._normalisations]).reshape(-1, 2).T.copy()
        return Model(
            self.channels,
            {name: index[parameter] for name, parameter in signals.items()},
            tuple(name for name, *_ in self._samples),
            _parameters(ordered),
            self._all_cells(),
            Factors(
                *owners([*self._powers, *self._normalisations]),
                np.array([power for *_, power in self._powers]),
                interpolation(*logs),
            ),
            Morphs(*owners(self._morphs), np.array([row[2] for row in self._morphs]), *self._morph_tables()),
            CellFactors(*owners(self._cell_factors)),
            crops=self.conventions == "combine",
        )

    def _check_size(self, n_shared: int) -> None:
        if n_shared > MOST_SHARED_PARAMETERS or n_shared * self.bins.stop > MOST_JACOBIAN_ENTRIES:
            raise InputError(
                f"The model has {self.bins.stop:,} bins and {n_shared:,} parameters that act on several. "
                f"The limits are {MOST_SHARED_PARAMETERS:,} such parameters, and {MOST_JACOBIAN_ENTRIES:,} "
                "for their product with the bins. Prune the nuisances that do not matter."
            )

    def _all_cells(self) -> SampleBins:
        _, bins, yields, variances = zip(*self._samples, strict=True)
        return SampleBins(
            np.concatenate(yields),
            np.concatenate(variances),
            np.repeat(np.arange(len(yields)), list(map(len, yields))),
            np.concatenate([np.arange(own.start, own.stop) for own in bins]),
        )

    def _morph_tables(self) -> tuple[Any, Any]:
        shape = len(self._morphs), self._cells.stop
        if not self._morphs:
            return csr_array(shape), csr_array(shape)
        *_, cells, odds, evens = zip(*self._morphs, strict=True)
        odd, even = np.concatenate(odds), np.concatenate(evens)
        ends = np.cumsum([0, *map(len, odds)])
        columns = np.arange(ends[-1]) + np.repeat([own.start for own in cells] - ends[:-1], np.diff(ends))
        # Variations that move a single bin are common, so the zeros are worth leaving out.
        kept = np.flatnonzero((odd != 0) | (even != 0))
        pattern = columns[kept], np.searchsorted(kept, ends)
        return csr_array((odd[kept], *pattern), shape), csr_array((even[kept], *pattern), shape)


def _positions(values: Sequence[int]) -> Positions:
    return np.array(values, np.int64)


def _parameters(ordered: Sequence[Parameter]) -> Parameters:
    numbers = np.array([(p.nominal, p.lower, p.upper, p.width) for p in ordered], np.float64)
    nominal, lower, upper, width = numbers.T.copy()
    return Parameters(
        tuple(p.name for p in ordered),
        nominal,
        np.minimum(lower, nominal),
        np.maximum(upper, nominal),
        np.array([p.fixed for p in ordered]) | (width == 0),
        np.where(width > 0, width, np.inf) ** -2.0,
        np.array([p.is_poisson for p in ordered]),
        _positions([p.bin for p in ordered if p.bin is not None]),
    )
