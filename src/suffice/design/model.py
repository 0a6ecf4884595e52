"""A binned fit's errors. Its information is Σ m mᵀ / (ν + V) plus the priors.

ν is a bin's yield, m its derivative by each parameter, and V = Σw² its variance from finite simulation.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.core.checks import non_negative
from suffice.core.errors import InputError, listing

MOST_CHANCE = 0.9  # of the information along any direction, that may be put down to noise


class Ledger(NamedTuple):
    """Sums by bin, the last axis."""

    yields: Floats  # [processes, bins]
    variances: Floats
    shifts: Floats  # [variations, bins] half of up less down, over all processes

    def grouped(self, groups: Labels, n_groups: int) -> "Ledger":
        return Ledger(*(sum_by(groups, table, n_groups) for table in self))

    def blended(self, other: "Ledger", share: float) -> "Ledger":
        return Ledger(*((1 - share) * own + share * theirs for own, theirs in zip(self, other, strict=True)))

    def scaled(self, factor: float) -> "Ledger":
        """Stand for a sample that is `factor` times as large, whose variances grow in proportion."""
        return Ledger(*(table * factor for table in self))


def sum_by(groups: Labels, table: Floats, n_groups: int) -> Floats:
    return np.array([np.bincount(groups, row, n_groups) for row in table], np.float64).reshape(-1, n_groups)


@dataclass(frozen=True)
class FitModel:
    """The parameters are the signal strengths, the other normalisations, and then the variations."""

    processes: tuple[str, ...]
    signals: tuple[str, ...]
    priors: Mapping[str, float]
    variations: tuple[str, ...]
    mc_error: bool
    noise: float = (
        0.0  # the templates' own variance, in units of their V, where its effect is to be taken out
    )

    @classmethod
    def given(
        cls, processes: Sequence[str], signal: Any, priors: Any, variations: Any, mc_error: bool
    ) -> Self:
        signals = tuple(
            dict.fromkeys(_find(one, processes) for one in ([signal] if np.ndim(signal) == 0 else signal))
        )
        if not isinstance(priors or {}, Mapping):
            raise InputError("priors must map processes to relative errors, such as {'ZZ': 0.1}.")
        errors = {
            _find(key, processes): non_negative(f"The prior of {key!r}", error)
            for key, error in (priors or {}).items()
        }
        for what, names in (("signal", signals), ("priors", errors)):
            if unknown := [name for name in names if name not in processes]:
                raise InputError(
                    f"{what} names {listing(unknown)}, but the processes are {listing(processes, 40)}."
                )
        if not 0 < len(signals) < len(processes):
            raise InputError(
                f"There must be a signal and a background among the processes {listing(processes)}."
            )
        return cls(tuple(processes), signals, errors, tuple(variations), bool(mc_error))

    @cached_property
    def is_signal(self) -> Any:
        return np.array([process in self.signals for process in self.processes])

    @cached_property
    def scaled_processes(self) -> list[int]:
        """The process that each normalisation scales. A signal with a prior has two."""
        floating = [p for p in self.processes if self.priors.get(p, p not in self.signals) > 0]
        return [self.processes.index(process) for process in (*self.signals, *floating)]

    @cached_property
    def prior(self) -> Floats:
        others = (self.processes[p] for p in self.scaled_processes[len(self.signals) :])
        widths = [math.inf] * len(self.signals) + [self.priors.get(p, math.inf) for p in others]
        return np.diag(np.array(widths + [1.0] * len(self.variations)) ** -2)

    @property
    def least_bins(self) -> int:
        return int(np.sum(self.prior.diagonal() == 0))

    def derivatives(self, ledger: Ledger) -> Floats:
        return np.vstack([ledger.yields[self.scaled_processes], ledger.shifts[: len(self.variations)]])

    def spreads(self, ledger: Ledger) -> Floats:
        return np.asarray(ledger.yields.sum(axis=0) + self.mc_error * ledger.variances.sum(axis=0))

    def background(self, ledger: Ledger) -> tuple[Floats, Floats]:
        return ledger.yields[~self.is_signal].sum(axis=0), ledger.variances[~self.is_signal].sum(axis=0)

    def covariance(self, ledger: Ledger) -> Floats:
        """Return the signal strengths' covariance.

        A bin without background proves nothing, so it is left out.
        """
        usable = (self.background(ledger)[0] > 0) & (self.spreads(ledger) > 0)
        slopes = self.derivatives(ledger)[:, usable]
        information = slopes / self.spreads(ledger)[usable] @ slopes.T + self.prior
        scale = np.sqrt(information.diagonal()).clip(min=1e-150)
        # The ridge lets redundant nuisances through, and makes an unmeasured strength's error vast.
        inverse = np.linalg.inv(information / np.outer(scale, scale) + 1e-13 * np.eye(len(scale)))
        count = len(self.signals)
        if inverse.diagonal()[:count].max() > 1e11:
            return np.diag(np.full(count, np.inf))
        if self.noise:
            root = np.linalg.cholesky((inverse + inverse.T) / 2)
            shares, axes = np.linalg.eigh(
                root.T @ (self._chance(ledger, usable) / np.outer(scale, scale)) @ root
            )
            inverse = root @ (axes / (1 - shares.clip(0.0, MOST_CHANCE))) @ axes.T @ root.T
        return np.asarray((inverse / np.outer(scale, scale))[:count, :count])

    def _chance(self, ledger: Ledger, usable: Any) -> Floats:
        """Return the information that noise in the templates is expected to feign, by looking like shape."""
        spreads = self.spreads(ledger)[usable]
        scales = np.zeros((len(self.prior), len(self.processes)))
        scales[np.arange(len(self.scaled_processes)), self.scaled_processes] = 1.0
        apart = scales[:, :, None] - (self.derivatives(ledger)[:, usable] / spreads)[:, None]
        apart[len(self.scaled_processes) :] = 0.0
        # Each free normalisation absorbs one bin's worth of the noise.
        sizes = (
            self.noise * max(1 - self.least_bins / len(spreads), 0.0) * ledger.variances[:, usable] / spreads
        )
        return np.asarray(np.einsum("apk,bpk,pk->ab", apart, apart, sizes))

    def joint_error(self, ledger: Ledger) -> float:
        """Return σ(μ), or for several signals the geometric mean of their covariance's half axes."""
        covariance = self.covariance(ledger)
        if np.isinf(covariance).any():
            return math.inf
        return float(np.exp(np.linalg.slogdet(covariance)[1] / (2 * len(covariance))))

    def significance(self, ledger: Ledger) -> float:
        """Return the root of the profile likelihood ratio against no signal, on the expected counts."""
        background, variance = self.background(ledger)
        usable = (background > 0) & (ledger.yields.sum(axis=0) > 0)
        seen, nominal = ledger.yields.sum(axis=0)[usable], background[usable]
        nuisances = [
            j
            for j in range(len(self.prior))
            if j >= len(self.scaled_processes) or not self.is_signal[self.scaled_processes[j]]
        ]
        slopes, prior = (
            self.derivatives(ledger)[nuisances][:, usable],
            self.prior[np.ix_(nuisances, nuisances)],
        )
        # The simulation counts as a second measurement of each bin, with this many events.
        simulated = np.minimum(
            nominal**2 / np.maximum(self.mc_error * variance[usable], 1e-300), 1e7 * (1 + seen)
        )

        def deviance(pulls: Floats) -> tuple[float, Floats, Floats]:
            expected = np.maximum(nominal + pulls @ slopes, 1e-9 * nominal)
            factor = (seen + simulated) / (expected + simulated)
            terms = _poisson(seen, factor * expected) + _poisson(simulated, factor * simulated)
            return float(terms.sum() + pulls @ prior @ pulls), expected, factor

        pulls, length = np.zeros(len(nuisances)), 1.0
        least, expected, factor = deviance(pulls)
        for _ in range(60 if nuisances else 0):
            curvature = slopes / (expected + expected**2 / simulated) @ slopes.T + prior
            step = length * np.linalg.lstsq(curvature, slopes @ (seen / expected - factor) - prior @ pulls)[0]
            trial = deviance(pulls + step)
            if abs(trial[0] - least) < 1e-6 * least:
                break
            if trial[0] < least:
                pulls, length, (least, expected, factor) = pulls + step, min(2 * length, 1.0), trial
            else:
                length /= 4
        return math.sqrt(max(least, 0.0))

    def without(self) -> dict[str, "FitModel"]:
        """Return this fit less each of the things that may limit it."""
        found = {"finite simulation": replace(self, mc_error=False)} if self.mc_error else {}
        if len(self.scaled_processes) > len(self.signals):
            found["the normalisations"] = replace(self, priors=dict.fromkeys(self.processes, 0.0))
        if self.variations:
            found["the variations"] = replace(self, variations=())
        return found


def process_name(label: Any) -> str:
    """Spell a label the same way whether it came as 1, 1.0 or "1"."""
    return str(label).removesuffix(".0") if isinstance(label, float | np.floating) else str(label)


def _find(label: Any, processes: Sequence[str]) -> str:
    """Return the process of this name, or the only one that differs from it just in case."""
    name = process_name(label)
    alike = [process for process in processes if process.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def _poisson(count: Floats, mean: Floats) -> Floats:
    excess = mean / count - 1
    return np.asarray(2 * count * (excess - np.log1p(excess)))
