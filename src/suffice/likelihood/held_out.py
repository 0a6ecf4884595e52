"""The figures of bins, from events that had no part in choosing them."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.display.summary import plain
from suffice.likelihood.figures import FIGURE_OF, OBJECTIVES, Figures, Objective
from suffice.likelihood.templates import Templates


def held_out(trials: Sequence[Templates], noise: float = 2.0) -> Figures:
    """Average the figures of held-out sums, less what their noise feigns.

    Parameters
    ----------
    trials : sequence of Templates
        Sums over held-out events, each scaled to stand for all events, variances included.
    noise : float
        Their real variance in units of the stated one: 2 for halves, and 1 for sums over all events.
    """
    return HeldOutFigures(trials, noise)


class HeldOutFigures(Figures):
    """It is the information whose noise averages out, so every mean is of inverse squared errors."""

    def __init__(self, trials: Sequence[Templates], noise: float) -> None:
        self.trials, self.noise = trials, noise
        self._precisions: dict[Objective, Floats] = {}

    def _precision(self, objective: Objective) -> Floats:
        """Return 1/σ, the significance or 1/limit, [trials, signals]."""
        if objective not in self._precisions:
            sharpness = np.exp(-np.array([trial.figures.losses(objective) for trial in self.trials]))
            self._precisions[objective] = sharpness * [self._trust(trial, objective) for trial in self.trials]
        return self._precisions[objective]

    def _trust(self, trial: Templates, objective: Objective) -> Floats:
        """Return the error with the noise left in, over that with it taken out."""
        linear = trial.linear(trial.strength_for(objective))
        raw, clean = linear.covariance().diagonal(), linear.covariance(self.noise).diagonal()
        return np.sqrt(np.divide(raw, clean, out=np.ones_like(raw), where=np.isfinite(clean)))

    def _mean(self, objective: Objective) -> dict[str, float]:
        means = np.sqrt(np.square(self._precision(objective)).mean(axis=0)).tolist()
        if objective != "discovery":
            means = [1 / mean if mean else math.inf for mean in means]
        return dict(zip(self.trials[0].signals, means, strict=True))

    @cached_property
    def sigmas(self) -> Mapping[str, float]:  # type: ignore[override]
        return self._mean("error")

    @cached_property
    def significances(self) -> Mapping[str, float]:  # type: ignore[override]
        return self._mean("discovery")

    @cached_property
    def limits(self) -> Mapping[str, float]:  # type: ignore[override]
        return self._mean("limit")

    @cached_property
    def intervals(self) -> Mapping[str, tuple[float, float]]:  # type: ignore[override]
        """Each side is the trials' median, in units of their own errors."""
        found = {}
        for name, sigma in self.sigmas.items():
            measured = [trial for trial in self.trials if trial.sigmas[name] < math.inf]
            sides = [(np.array(trial.intervals[name]) - 1) / trial.sigmas[name] for trial in measured]
            low, high = (1 + sigma * np.median(sides or [[-1, 1]], axis=0)).tolist()
            found[name] = low, high
        return found

    @cached_property
    def scatter(self) -> Mapping[str, float]:  # type: ignore[override]
        """Random halves scatter about the whole as much as the whole does about the truth."""
        if len(self.trials) < 2:
            return {}
        firsts = {FIGURE_OF[objective]: self._precision(objective)[:, 0] for objective in OBJECTIVES}
        return {name: float(own.std() / own.mean()) for name, own in firsts.items() if own.any()}

    @cached_property
    def sigma_without(self) -> Mapping[str, float]:  # type: ignore[override]
        simplified = [trial.simplified() for trial in self.trials]
        return {name: held_out([own[name] for own in simplified], self.noise).sigma for name in simplified[0]}

    @cached_property
    def cautions(self) -> tuple[str, ...]:  # type: ignore[override]
        """Those of the mean sums, since a single trial's bins may be sparse by chance."""
        mean = self.trials[0]
        for count, trial in enumerate(self.trials[1:], 2):
            if trial.slices == mean.slices:
                mean = mean.blended(trial, 1 / count)
        return mean.figures.cautions

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "scatter": plain(self.scatter)}
