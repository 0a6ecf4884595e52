"""What a fit is expected to find: each signal's error, interval, significance and limit, on Asimov data."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal

import numpy as np

from suffice.core.checks import one_of
from suffice.display.summary import Grid, Result, Summary, plain
from suffice.likelihood.fitting import Deviance, Minimum
from suffice.likelihood.linear import Linear, floating_parameters
from suffice.likelihood.model import Flags, Model, Prediction, describe_bin

Objective = Literal["error", "discovery", "limit"]
OBJECTIVES: tuple[Objective, ...] = ("error", "discovery", "limit")
FIGURE_OF: Mapping[Objective, str] = {"error": "sigma", "discovery": "significance", "limit": "limit"}

# On background alone the median CLs is 2 (1 − Φ(√q)), which is 5% at this √q.
LIMIT_DEVIATIONS = 1.959964
# Below this much background, the asymptotic formulas are commonly off by over a tenth.
FEW_EVENTS = 3.0
NOTABLE_SHARE = 0.1
NOISE_FLOOR = 1e-60  # a strength of 0 leaves a trace of its signal, far below this


def check_objective(objective: Any) -> Objective | None:
    """Return an objective, or None for the default."""
    if objective is not None:
        one_of("objective", objective, OBJECTIVES)
    checked: Objective | None = objective
    return checked


class Quoting:
    """The figures of the first signal, for anything that has them for all."""

    @property
    @abstractmethod
    def _figures(self) -> "Figures": ...

    @property
    def sigma(self) -> float:
        """The Fisher error on the first signal's strength, at a strength of 1 and with no bounds."""
        return next(iter(self._figures.sigmas.values()))

    @property
    def interval(self) -> tuple[float, float]:
        """The 68% profile likelihood interval of the first signal's strength."""
        return next(iter(self._figures.intervals.values()))

    @property
    def significance(self) -> float:
        """The first signal's expected discovery significance, in standard deviations."""
        return next(iter(self._figures.significances.values()))

    @property
    def limit(self) -> float:
        """The median 95% CLs upper limit on the first signal's strength, if there is no such signal."""
        return next(iter(self._figures.limits.values()))


class Figures(Quoting, Result):
    """The expected results of a fit. Each is computed when it is first read.

    Attributes
    ----------
    sigma, interval, significance, limit
        For the first signal.
    sigmas, intervals, significances, limits : mapping
        For each signal, while the others float about a strength of 1.
    cautions : tuple of str
        Reasons to doubt the asymptotic formulas.
    scatter : mapping
        For figures from held-out events, their relative standard errors.
    sigma_without : mapping
        For templates, `sigma` without finite simulation, the normalisations, or the variations.
    """

    sigmas: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    significances: Mapping[str, float]
    limits: Mapping[str, float]
    cautions: tuple[str, ...]
    scatter: Mapping[str, float] = MappingProxyType({})
    sigma_without: Mapping[str, float] = MappingProxyType({})

    @property
    def limited_by(self) -> str:
        """What contributes over half of the first strength's variance."""
        without = self.sigma_without
        worst = min(without, key=without.__getitem__, default=None)
        is_dominant = worst is not None and without[worst] < self.sigma / math.sqrt(2)
        return str(worst) if is_dominant else "the number of events in the data"

    @property
    def _figures(self) -> "Figures":
        return self

    def losses(self, objective: Objective) -> list[float]:
        """Return the logarithm of each signal's figure, signed so that lower is better."""
        values = getattr(self, f"{FIGURE_OF[objective]}s").values()
        logs = [math.log(value) if value else -math.inf for value in values]
        return [-log for log in logs] if objective == "discovery" else logs

    def grid(self, title: str = "Expected figures") -> Grid:
        rows = [
            [name, sigma, span(self.intervals[name]), self.significances[name], self.limits[name]]
            for name, sigma in self.sigmas.items()
        ]
        return Grid(title, ["signal", "σ(μ)", "68% interval", "significance", "95% limit"], rows)

    def sentence(self) -> str:
        whose = f" for {next(iter(self.sigmas))}" if len(self.sigmas) > 1 else ""
        return (
            f"σ(μ) = {self.sigma:.3g}, an expected significance of {self.significance:.3g} "
            f"and an expected limit of {self.limit:.3g}{whose}"
        )

    def summary(self) -> Summary:
        return Summary(f"The fit gives {self.sentence()}.", grids=[self.grid()], warnings=self.cautions)

    def to_dict(self) -> dict[str, Any]:
        names = [
            name + ending for ending in ("", "s") for name in ("sigma", "interval", "significance", "limit")
        ]
        return {name: plain(getattr(self, name)) for name in names}


class HasFigures(Quoting):
    """Lends a result the attributes of its `figures`."""

    figures: Figures

    @property
    def _figures(self) -> Figures:
        return self.figures

    @property
    def sigmas(self) -> Mapping[str, float]:
        return self.figures.sigmas

    @property
    def intervals(self) -> Mapping[str, tuple[float, float]]:
        return self.figures.intervals

    @property
    def significances(self) -> Mapping[str, float]:
        return self.figures.significances

    @property
    def limits(self) -> Mapping[str, float]:
        return self.figures.limits


@dataclass(frozen=True)
class Test:
    """Asimov data, and the best fit to them under a hypothesis that they disfavour."""

    fit: Deviance
    minimum: Minimum
    strength: float


class AsimovFigures(Figures):
    """The figures of one model. Observed data play no part."""

    def __init__(self, model: Model, cautions: Sequence[str] = ()) -> None:
        self.model = model
        self._given_cautions = tuple(cautions)

    @cached_property
    def nominal(self) -> Prediction:
        return self.model.at(self.model.point())

    @cached_property
    def filled(self) -> Flags:
        """A bin that expects nothing, or less, is left out."""
        return self.nominal.expected > NOISE_FLOOR

    @cached_property
    def linear(self) -> Linear:
        return Linear.of(self.nominal, self.filled)

    @cached_property
    def sigmas(self) -> Mapping[str, float]:  # type: ignore[override]
        errors = np.sqrt(self.linear.covariance().diagonal())
        return dict(zip(self.model.signals, errors.tolist(), strict=True))

    @cached_property
    def intervals(self) -> Mapping[str, tuple[float, float]]:  # type: ignore[override]
        found = {}
        for name, index in self.model.signals.items():
            fit = Deviance(self.model, self.nominal.expected, self.filled, index)
            low, high = (self._cross(fit, 1.0, side * self.sigmas[name], 1.0).strength for side in (-1, 1))
            found[name] = low, high
        return found

    @cached_property
    def discoveries(self) -> Mapping[str, Test]:
        found = {}
        for name, index in self.model.signals.items():
            # A signal over no background would be infinitely significant.
            used = self.filled & (self._without(index).expected > NOISE_FLOOR)
            fit = Deviance(self.model, self.nominal.expected, used, index)
            found[name] = Test(fit, fit.lowest(fit.minimise(self.nominal.point, 0.0)), 0.0)
        return found

    @cached_property
    def significances(self) -> Mapping[str, float]:  # type: ignore[override]
        return {name: math.sqrt(max(test.minimum.deviance, 0.0)) for name, test in self.discoveries.items()}

    @cached_property
    def exclusions(self) -> Mapping[str, Test]:
        found = {}
        for name, index in self.model.signals.items():
            counts = self._without(index).expected
            used = self.filled & (counts > -NOISE_FLOOR)
            fit = Deviance(self.model, np.where(counts > NOISE_FLOOR, counts, 0.0), used, index)
            found[name] = self._cross(fit, 0.0, LIMIT_DEVIATIONS * self.sigmas[name], LIMIT_DEVIATIONS)
        return found

    @cached_property
    def limits(self) -> Mapping[str, float]:  # type: ignore[override]
        return {name: test.strength for name, test in self.exclusions.items()}

    @cached_property
    def cautions(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(self._find_cautions()))

    def _find_cautions(self) -> list[str]:
        found = [*self._given_cautions]
        for name, index in self.model.signals.items():
            found += self._sparse_bins(name, index)
        if not all(
            test.minimum.converged for test in (*self.discoveries.values(), *self.exclusions.values())
        ):
            found.append("A fit did not converge, so the significance and the limit may be too good.")
        return found

    def impacts(self) -> dict[str, float]:
        """Return how far one fitted standard deviation of each nuisance moves the first strength."""
        covariance = self.linear.full_covariance()
        names = [self.model.parameters.names[index] for index in floating_parameters(self.nominal)]
        shifts = (covariance[0, 1:] / np.sqrt(covariance.diagonal()[1:])).tolist()
        return dict(sorted(zip(names[1:], shifts, strict=True), key=lambda item: -abs(item[1])))

    def _without(self, index: int) -> Prediction:
        return self.model.at(self.model.point({index: 0.0}))

    def _cross(self, fit: Deviance, origin: float, guess: float, deviations: float) -> Test:
        """Find how far from its true value a strength is disfavoured by so many standard deviations.

        The root of the deviance is nearly linear in the strength, so Newton's method needs few fits.
        """
        start = self.model.point({fit.held: origin})
        side, distance = math.copysign(1, guess), abs(guess)
        found = Minimum(0.0, 0.0, self.model.at(start), True)
        near, far = 0.0, math.inf
        is_searched = False
        for _ in range(60):
            if distance > 1e9 * abs(guess) or distance == math.inf:
                return Test(fit, found, side * math.inf)
            trial = fit.minimise(found.prediction.point, origin + side * distance)
            if trial.deviance == math.inf:
                trial = fit.minimise(start, origin + side * distance)
            if self._is_close(trial, deviations):
                lowest = fit.lowest(trial, thorough=not is_searched)
                is_searched = True
                if lowest is not trial:
                    trial, far = lowest, math.inf
            root = math.sqrt(max(trial.deviance, 0.0))
            if root < math.inf:
                found = trial
            if root < deviations:
                near = distance
            else:
                far = distance
            rate = side * trial.slope / (2 * root) if 0 < root < math.inf else 0.0
            aim = distance + (deviations - root) / rate if rate > 0 else math.inf
            if self._is_close(trial, deviations) and abs(aim - distance) < 0.01 * distance:
                distance = aim
                break
            if far - near < 1e-5 * near:
                break
            distance = aim if near < aim < min(far, 4 * distance) else min((near + far) / 2, 4 * distance)
        return Test(fit, found, origin + side * distance)

    @staticmethod
    def _is_close(trial: Minimum, deviations: float) -> bool:
        return abs(trial.deviance / deviations**2 - 1) < 0.01

    def _sparse_bins(self, name: str, index: int) -> list[str]:
        """Name the bins with too little background, if they carry a notable part of the sensitivity."""
        background = self._without(index).expected
        signal = self.nominal.expected - background
        strength = self.limits[name] if self.limits[name] < math.inf else 1.0
        total = background.clip(min=0) + strength * np.abs(signal) + NOISE_FLOOR
        shares = np.where(self.filled, signal**2 / total, 0.0)
        found = []
        if (empty := (shares > 0) & (background <= NOISE_FLOOR) & (signal > 0)).any():
            found.append(
                f"There is signal but no background in {self._bins(empty, shares)}. "
                "The significance leaves such bins out, and pyhf cannot test them."
            )
        few = (background > NOISE_FLOOR) & (background < FEW_EVENTS)
        if shares[few].sum() > NOTABLE_SHARE * shares.sum():
            least = background[np.where(few, shares, 0).argmax()]
            found.append(
                f"Much of the sensitivity comes from {self._bins(few, shares)}, with as little as "
                f"{least:.2g} background events. The asymptotic significance and limit are rough there: "
                f"check them with toys, or pass min_weight={FEW_EVENTS:g}."
            )
        return found

    def _bins(self, chosen: Flags, shares: Any) -> str:
        first = describe_bin(self.model.channels, int(np.where(chosen, shares, -1).argmax()))
        return first + (f" and {chosen.sum() - 1} more" if chosen.sum() > 1 else "")


def span(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.4g} to {interval[1]:.4g}"
