"""Choosing among the candidates by cross-validation, and measuring the choice on other splits."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from suffice.binning.cells import FloorError, Floors, TooFewRows
from suffice.core import progress, seeds
from suffice.core.arrays import Floats
from suffice.core.workers import Workers
from suffice.design.candidates import EQUAL_WIDTH, QUANTILES, Part
from suffice.design.events import Events
from suffice.design.model import FitModel, Ledger
from suffice.rules.design import Sorter

CHOOSING_SPLITS, QUOTING_SPLITS = 3, 3
AUTO_COUNTS, AUTO_SLACK = (2, 3, 4, 6, 8, 12, 16, 24), 0.02
QUANTILE_EDGE = 0.01  # a fitted candidate must beat quantiles by this share, as they cannot overfit


class Selection(NamedTuple):
    method: str
    sorter: Sorter
    trials: dict[str, list[Ledger]]  # held-out sums of the choice and of the plain bins
    errors: dict[str, float]  # of every candidate, on the splits that chose


class Selector:
    def __init__(self, events: Events, outputs: Floats, floors: Floors, seed: int, workers: Workers) -> None:
        # A half, scaled up to the whole, has twice the variance that the whole has.
        self.model, self.floors = replace(events.model, noise=2.0), floors
        self.whole = Part(events, outputs, np.arange(len(events.codes)), floors, seed, workers)
        # A half's scaled sums have the effective rows of the whole, so the floors stay as they are.
        generator, self.pairs = seeds.generator(seed), []
        for _ in range(CHOOSING_SPLITS + QUOTING_SPLITS):
            dealt = generator.permutation(len(events.codes))
            dealt = dealt[events.codes[dealt].astype(np.int8).argsort(kind="stable")]
            first, second = (
                Part(events, outputs, np.sort(dealt[side::2]), floors, seed, workers) for side in (0, 1)
            )
            self.pairs += [(first, second), (second, first)]

    def select(self, n_bins: int) -> Selection:
        choosing, quoting = self.pairs[: 2 * CHOOSING_SPLITS], self.pairs[2 * CHOOSING_SPLITS :]
        errors = {
            method: self._error(self.model, method, n_bins, choosing) for method in self.whole.candidates()
        }
        refusals = []
        for method in sorted(
            errors, key=lambda name: errors[name] * (1 - QUANTILE_EDGE * (name == QUANTILES))
        ):
            try:
                sorter = self.whole.candidates()[method](n_bins)
            except FloorError as refusal:
                refusals.append(refusal.most_bins)
                continue
            except TooFewRows:
                continue
            if self.floors.met(*self.model.background(self.whole.measure(sorter))).all():
                trials = {
                    name: self._trials(name, n_bins, quoting) for name in (method, QUANTILES, EQUAL_WIDTH)
                }
                return Selection(method, sorter, trials, errors)
        raise self.floors.refuse(n_bins, max(refusals, default=0))

    def choose_count(self) -> tuple[int, str]:
        """Return the fewest bins whose held-out error is close to the least."""
        # The correction for noise is itself noisy, so a count that leans on it pays twice.
        least, wary = self.model.least_bins, replace(self.model, noise=2 * self.model.noise)
        errors: dict[int, float] = {}
        for n_bins in sorted({max(count, least) for count in AUTO_COUNTS}):
            error = min(
                self._error(wary, method, n_bins, self.pairs[:4]) for method in self.whole.candidates()
            )
            if error == np.inf and errors:
                break
            errors[n_bins] = error
        best = min(errors.values())
        count = next(count for count, error in errors.items() if error <= best * (1 + AUTO_SLACK))
        return count, (
            f"{count} is the fewest whose held-out error is within {AUTO_SLACK:.0%} of the least, "
            f"among {', '.join(map(str, errors))}."
        )

    def _error(self, model: FitModel, method: str, n_bins: int, pairs: list[tuple[Part, Part]]) -> float:
        """Return the mean held-out error, which is infinite unless most of the splits could be fitted."""
        trials = self._trials(method, n_bins, pairs, strict=True)
        return (
            float(np.mean([model.joint_error(trial) for trial in trials]))
            if 2 * len(trials) > len(pairs)
            else np.inf
        )

    def _trials(
        self, method: str, n_bins: int, pairs: Iterable[tuple[Part, Part]], strict: bool = False
    ) -> list[Ledger]:
        progress.report("cross-validating {} for {} bins", method, n_bins)
        trials = []
        for train, test in pairs:
            try:
                sorter = train.candidates()[method](n_bins)
            except (FloorError, TooFewRows):
                continue
            if not strict or self.floors.met(*self.model.background(train.measure(sorter))).all():
                trials.append(test.measure(sorter))
        return trials
