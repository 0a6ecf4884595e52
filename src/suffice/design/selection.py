"""Choosing among the candidates by cross-validation, and measuring the choice on other splits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from suffice.binning.cells import FloorError, Floors, TooFewRows
from suffice.budget.fewest import fewest_within
from suffice.core import progress
from suffice.core.arrays import Floats, Labels
from suffice.design.candidates import QUANTILES, Candidate, Sums
from suffice.design.simulation import MOST_CATEGORIES, N_GROUPS
from suffice.design.tally import FilledGrid
from suffice.likelihood.templates import Templates, sum_by

Groups = tuple[int, ...]
ALL: Groups = tuple(range(N_GROUPS))


def _halves(*masks: int) -> list[tuple[Groups, Groups]]:
    """Split the groups by the parity of some bits of their numbers, so that the splits are independent."""
    halves = [
        [tuple(g for g in ALL if (g & mask).bit_count() % 2 == side) for side in (0, 1)] for mask in masks
    ]
    return [pair for even, odd in halves for pair in ((even, odd), (odd, even))]


CHOOSING, QUOTING = _halves(1, 2, 4), _halves(3, 5, 6)
HALF_NOISE = 2.0  # a half, scaled up to the whole, has twice the variance that the whole has
AUTO_COUNTS, AUTO_SLACK = (2, 3, 4, 6, 8, 12, 16, 24), 0.02
MOST_CORRECTION = 2.0
QUANTILE_EDGE = 0.01  # a fitted candidate must beat quantiles by this share, as they cannot overfit


class ChosenCategories(NamedTuple):
    candidate: Candidate
    groups: Labels  # each cell's category


class Selector:
    """`strengths` are those of the signal at which the linear error stands for each figure that matters."""

    def __init__(self, candidates: Sequence[Candidate], strengths: Sequence[float], floors: Floors) -> None:
        self.candidates, self.strengths, self.floors = candidates, strengths, floors
        self._sums: dict[tuple[FilledGrid, Groups], Sums] = {}
        self._trials: dict[tuple[Candidate, int, Groups], tuple[Templates, bool] | None] = {}

    def counts(self) -> list[int]:
        """The numbers of bins that "auto" tries. Each further channel that is cut gets as many again."""
        filled = self.candidates[0].filled
        n_channels = len(filled.grid.channels)
        n_kept = int(np.count_nonzero(~filled.grid.is_cut))
        beyond = [AUTO_COUNTS[-1] * factor for factor in (1.5, 2, 3, 4) if factor <= n_channels - n_kept]
        least = max(filled.fit.least_bins, n_channels)
        return sorted(
            {min(max(int(count) + n_kept, least), MOST_CATEGORIES) for count in (*AUTO_COUNTS, *beyond)}
        )

    def choose(self, n_bins: int) -> ChosenCategories:
        """Return the best candidate that meets the floors on all events."""
        losses = self._losses(n_bins, CHOOSING, HALF_NOISE)
        losses -= QUANTILE_EDGE * np.array([[candidate.name == QUANTILES] for candidate in self.candidates])
        fitting = [0]
        for place in _regrets(losses).argsort(kind="stable"):
            candidate = self.candidates[place]
            try:
                groups = candidate.groups(self.sums(candidate.filled, ALL), n_bins)
            except FloorError as refusal:
                fitting.append(refusal.most_bins + int(np.count_nonzero(~candidate.filled.grid.is_cut)))
                continue
            except TooFewRows:
                continue
            if self._is_allowed(self.sums(candidate.filled, ALL), groups, n_bins):
                return ChosenCategories(candidate, groups)
        raise self.floors.refuse(n_bins, max(fitting))

    def choose_count(self, figures: str) -> tuple[int, str]:
        """Return the fewest bins with which one candidate comes close to the best of every figure."""
        tried: dict[int, Floats] = {}
        for n_bins in self.counts():
            # The correction for noise is itself noisy, so a count that leans on it pays twice.
            losses = self._losses(n_bins, CHOOSING[:4], 2 * HALF_NOISE)
            if np.isinf(losses).all() and tried:
                break
            # Where little but noise is left, that correction stops growing, and more bins would seem to gain.
            is_noise = losses > self._losses(n_bins, CHOOSING[:4], 0.0) + np.log(MOST_CORRECTION)
            tried[n_bins] = np.where(is_noise, np.inf, losses)
        regrets = _regrets(np.concatenate(list(tried.values()))).reshape(len(tried), -1).min(axis=1)
        count = list(tried)[fewest_within(regrets, np.log1p(AUTO_SLACK)) or 0]
        if np.isinf(regrets).all():
            return (
                count,
                f"{count} is the fewest that the fit needs. With any count, noise outweighs the shapes.",
            )
        return count, (
            f"{count} is the fewest that keep {figures} within {AUTO_SLACK:.0%} of the best on held-out "
            f"events, among {', '.join(map(str, tried))}."
        )

    def held_out(self, candidate: Candidate, n_bins: int) -> list[Templates]:
        """Fit the candidate on halves that did not choose it, and return its sums on the other halves."""
        return [test for test, _ in self._run(candidate, n_bins, QUOTING)]

    def sums(self, filled: FilledGrid, groups: Groups) -> Sums:
        if (filled, groups) not in self._sums:
            labelled = filled.held_out(groups)
            counted = filled.applied() if groups == ALL else labelled
            self._sums[filled, groups] = Sums(
                filled.grid, labelled, filled.smooth_yields(groups), counted, groups == ALL
            )
        return self._sums[filled, groups]

    def _losses(self, n_bins: int, splits: Sequence[tuple[Groups, Groups]], noise: float) -> Floats:
        """Return the logarithm of each candidate's mean errors, or infinity unless most splits allow it."""
        losses = np.full((len(self.candidates), len(self.strengths)), np.inf)
        for own, candidate in zip(losses, self.candidates, strict=True):
            progress.report("cross-validating {} for {} bins", candidate.name, n_bins)
            tests = [test for test, is_allowed in self._run(candidate, n_bins, splits) if is_allowed]
            if 2 * len(tests) > len(splits):
                errors = [[test.linear(at).error(noise) for at in self.strengths] for test in tests]
                own[:] = np.log(np.mean(errors, axis=0))
        return losses

    def _run(
        self, candidate: Candidate, n_bins: int, splits: Sequence[tuple[Groups, Groups]]
    ) -> Iterator[tuple[Templates, bool]]:
        for train, test in splits:
            if (candidate, n_bins, train) not in self._trials:
                self._trials[candidate, n_bins, train] = self._trial(candidate, n_bins, train, test)
            if trial := self._trials[candidate, n_bins, train]:
                yield trial

    def _trial(
        self, candidate: Candidate, n_bins: int, train: Groups, test: Groups
    ) -> tuple[Templates, bool] | None:
        sums = self.sums(candidate.filled, train)
        try:
            groups = candidate.groups(sums, n_bins)
        except (FloorError, TooFewRows):
            return None
        held_out = candidate.filled.grouped(self.sums(candidate.filled, test).labelled, groups)
        return held_out, self._is_allowed(sums, groups, n_bins)

    def _is_allowed(self, sums: Sums, groups: Labels, n_bins: int) -> bool:
        weights, squares = (sum_by(groups, own, int(groups.max()) + 1) for own in sums.counted.background)
        is_met = self.floors.met(weights, squares)
        return len(weights) == n_bins and bool(is_met[groups[sums.grid.is_cut]].all())


def _regrets(losses: Floats) -> Floats:
    """Return how far each row falls short of the best, in its worst figure."""
    best = losses.min(axis=0)
    return np.asarray((losses - np.where(np.isfinite(best), best, 0.0)).max(axis=1))
