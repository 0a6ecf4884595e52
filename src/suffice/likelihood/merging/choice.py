"""How many bins a model keeps, and which. The search proposes binnings, and full fits judge them."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from suffice.binning.floors import Floors
from suffice.budget.fewest import fewest_within
from suffice.core.arrays import Floats, Positions
from suffice.core.checks import non_negative
from suffice.core.errors import InputError, listing
from suffice.likelihood.figures import FIGURE_OF, OBJECTIVES, Figures, Objective
from suffice.likelihood.merging.forms import Surrogate, forms_for
from suffice.likelihood.merging.line import Firsts, Line
from suffice.likelihood.merging.search import Descent, MergeSearch
from suffice.likelihood.merging.sources import ModelSource
from suffice.likelihood.model import Flags

# With ten effective rows a bin's background is known to a third, and other simulation will not find it empty.
SAFE_EFFECTIVE_ROWS = 10.0
ROUNDING = 1e-6  # of a figure, which its fit cannot resolve
GUIDED_TRIALS = 5  # counts that "auto" guesses, before it falls back on bisection
TITLES: Mapping[Objective, str] = {"error": "error", "discovery": "significance", "limit": "limit"}


def background_floors(min_weight: float | None, min_effective_rows: float | None) -> Floors:
    """Return the least background that each bin of a fit must have."""
    rows = SAFE_EFFECTIVE_ROWS if min_effective_rows is None else min_effective_rows
    return Floors(non_negative("min_weight", min_weight or 0.0), non_negative("min_effective_rows", rows))


class SensitivityCurve(NamedTuple):
    """The first signal's figures against the number of bins, as the search estimates them."""

    counts: Positions
    losses: Mapping[str, Floats]  # by figure: by what share it is worse than the unmerged one


class ProposedBins(NamedTuple):
    points: Positions
    firsts: Firsts
    source: ModelSource

    @property
    def n_bins(self) -> int:
        return sum(map(len, self.firsts.values()))

    def losses(self, objectives: Sequence[Objective]) -> Floats:
        """Figures that cannot be measured all count as equally bad."""
        return np.concatenate([self.source.figures.losses(own) for own in objectives]).clip(max=100)


@dataclass(frozen=True)
class ChosenBins:
    """`floor_cost` says, by figure, by what share the floors make it worse."""

    firsts: Firsts
    source: ModelSource
    reason: str | None
    floor_cost: Mapping[str, float]
    warnings: tuple[str, ...]


class Chooser:
    """Binnings of one model under one set of floors."""

    def __init__(self, source: ModelSource, floors: Floors, keep: Collection[str] = ()) -> None:
        self.source, self.floors = source, floors
        self.line = Line(source.slices, source.tied, keep, source.yields[1:])
        self.most_bins = self.line.count(self.line.finest)
        self._forms: dict[Objective, list[Surrogate]] = {}
        self._path: tuple[MergeSearch, Descent] | None = None

    def require_floors(self, count: int) -> None:
        """Refuse a count that cannot be had with every bin above the floors."""
        line = self.line
        points = line.tightest(self.floors, count)
        most = line.count(points) if line.meets(self.floors, points[:-1], points[1:]).all() else 0
        if most < count:
            raise self.floors.refuse(count, most)

    def with_count(self, count: int, objective: Objective) -> ChosenBins:
        least = self.line.count(self.line.coarsest)
        if not least <= count <= self.most_bins:
            raise InputError(
                f"n_bins is {count}, but it counts all channels, and this model can have from "
                f"{least} to {self.most_bins} bins."
            )
        chosen, cost = self._floored(count, (objective,))
        return ChosenBins(chosen.firsts, chosen.source, None, cost, self._short_channels(chosen))

    def fewest(self, objective: Objective | None, tolerance: float, most: int | None = None) -> ChosenBins:
        """Find the fewest bins whose figures are within `tolerance` of the best that the floors allow."""
        objectives = OBJECTIVES if objective is None else (objective,)
        slack = math.log1p(tolerance)
        search, descent = self._path = self._descent(objectives, most)
        unmerged = self._candidate(self.line.finest)
        if most is not None and most < descent.counts[0]:
            best = self._candidate(search.polished(search.at_count(descent, most), most).points)
            reference, target = best.losses(objectives), f"the best with {most} bins"
            free = self._best(most, objectives, Floors()) if self._floors_bind(unmerged) else best
        else:
            best, free = self._candidate(descent.start), unmerged
            reference, target = best.losses(objectives), f"the best that {self.floors} allows"
            # What the floors cost comes out of the tolerance, unless that would leave too little of it.
            if (reference <= unmerged.losses(objectives) + slack / 2).all():
                reference, target = np.minimum(reference, unmerged.losses(objectives)), "the unmerged model's"
        chosen = self._fewest_within(best, objectives, reference, slack)
        kept = "error, significance and limit" if objective is None else TITLES[objective]
        share = f"{100 * tolerance:g}%"
        reason = f"{chosen.n_bins} is the fewest found that keep the {kept} within {share} of {target}."
        cost = worsening(best.source.figures, free.source.figures) if self._floors_bind(free) else {}
        return ChosenBins(chosen.firsts, chosen.source, reason, cost, self._short_channels(chosen))

    def curve(self) -> SensitivityCurve:
        """The edges are taken out in turn and never moved, so good binnings lie a little below it."""
        search, descent = self._path or self._descent(("error",), None)
        counts = np.unique(np.geomspace(descent.counts[-1], descent.counts[0], 40).round().astype(np.int64))
        judge = MergeSearch(self.line, [self._forms_for(own)[0] for own in OBJECTIVES], None, worst=False)
        binnings = [search.at_count(descent, count) for count in counts]
        losses = np.expm1([judge.binning(points).losses - judge.reference for points in binnings])
        # The error has a column for each signal, and the others one for the first.
        columns = dict(zip(FIGURE_OF.values(), losses.T[[0, -2, -1]], strict=True))
        return SensitivityCurve(np.array([self.line.count(points) for points in binnings]), columns)

    def _fewest_within(
        self, best: ProposedBins, objectives: Sequence[Objective], reference: Floats, slack: float
    ) -> ProposedBins:
        """Guess counts from the search's estimates, which each full fit recalibrates."""
        assert self._path is not None
        search, descent = self._path
        counts = np.arange(descent.counts[-1], best.n_bins + 1)
        estimates = np.array(
            [np.interp(counts, descent.counts[::-1], own[::-1]) for own in descent.losses.T]
        ).T
        estimates = (estimates - estimates[-1]).clip(min=1e-9)
        spent, scale = best.losses(objectives) - reference, np.ones(len(reference))
        # Full fits of a large model are dear, and one bin more or less hardly matters there.
        resolution = 0.1 if search.is_large else 0.01
        chosen, failed, trials = best, int(counts[0]) - 1, 0
        while chosen.n_bins - failed > max(1, resolution * chosen.n_bins):
            guess = fewest_within(spent + estimates * scale, slack, 0.0)
            count = (failed + chosen.n_bins) // 2
            if guess is not None and trials < GUIDED_TRIALS:
                margin = max(1, int(resolution * counts[guess]))
                count = min(max(int(counts[guess]), failed + margin), max(chosen.n_bins - margin, failed + 1))
            trial = self._candidate(search.polished(search.at_count(descent, count), count).points)
            excess = trial.losses(objectives) - reference
            if fewest_within([excess], slack + ROUNDING, 0.0) is None:
                failed = count
            else:
                chosen = trial
            scale = (excess - spent).clip(min=0) / estimates[count - counts[0]]
            trials += 1
        return chosen

    def _forms_for(self, objective: Objective) -> list[Surrogate]:
        if objective not in self._forms:
            self._forms[objective] = forms_for(objective, self.source.figures, self.source.model, self.line)
        return self._forms[objective]

    def _search(self, objectives: Sequence[Objective], floors: Floors) -> MergeSearch:
        forms = [form for objective in objectives for form in self._forms_for(objective)]
        return MergeSearch(self.line, forms, floors, worst=len(objectives) > 1)

    def _descent(self, objectives: Sequence[Objective], most: int | None) -> tuple[MergeSearch, Descent]:
        """Start from the finest good binning that meets the floors."""
        search = self._search(objectives, self.floors)
        start = search.floored()
        if len(start) <= self.line.size and self.line.count(start) <= (most or self.most_bins):
            finest = search.polished(start, self.most_bins)
            start, search.reference = finest.points, finest.losses
        return search, search.descent(start, 0, careful=most)

    def _floored(self, count: int, objectives: Sequence[Objective]) -> tuple[ProposedBins, dict[str, float]]:
        """Return the best binning that meets the floors, and what they cost."""
        free = self._best(count, objectives, Floors())
        if count == self.most_bins or not self.floors or not self._breaks_floors(free.points).any():
            return free, {}
        floored = self._best(count, objectives, self.floors)
        return floored, worsening(floored.source.figures, free.source.figures)

    def _best(self, count: int, objectives: Sequence[Objective], floors: Floors) -> ProposedBins:
        """The stand-ins for a significance and a limit are approximate, so the error's bins compete too."""
        if count == self.most_bins:
            return self._candidate(self.line.finest)
        found = self._candidate(self._points(count, objectives, floors))
        if "error" in objectives:
            return found
        rival = self._candidate(self._points(count, ["error"], floors))
        return min(found, rival, key=lambda own: own.losses(objectives).mean())

    def _points(self, count: int, objectives: Sequence[Objective], floors: Floors) -> Positions:
        line, search = self.line, self._search(objectives, floors)
        # Channels that merge alike may leave a few bins over.
        enough = count - line.bins.shape[1] + 1
        start = search.filled(search.floored(), count)
        if line.count(start) < enough:
            start = line.tightest(floors, count)
        if line.count(start) < enough:
            if floors:
                raise floors.refuse(count, line.count(start))
            search.floors, start = None, line.finest
        descent = search.descent(start, count, careful=2 * count)
        return search.filled(search.best(descent, count).points, count)

    def _candidate(self, points: Positions) -> ProposedBins:
        firsts = self.line.firsts(points)
        is_unmerged = len(points) > self.line.size
        return ProposedBins(points, firsts, self.source if is_unmerged else self.source.merged(firsts))

    def _breaks_floors(self, points: Positions) -> Flags:
        """Say which bins have too little background, and could be merged."""
        line, starts, stops = self.line, points[:-1], points[1:]
        return ~line.meets(self.floors, starts, stops) & ~(line.is_fixed[starts] & line.is_fixed[stops])

    def _floors_bind(self, candidate: ProposedBins) -> bool:
        """Whether some bin has a background, but too little."""
        points = candidate.points
        return bool((self._breaks_floors(points) & self.line.meets(Floors(), points[:-1], points[1:])).any())

    def _short_channels(self, chosen: ProposedBins) -> tuple[str, ...]:
        """A channel that is kept, or has too little background in all, breaks the floors."""
        enough = self.floors.met(*chosen.source.yields[1:])
        short = [name for name, bins in chosen.source.slices.items() if not enough[bins].all()]
        if not short or not self.floors:
            return ()
        return (f"Not every bin of {listing(short)} has a background with {self.floors}.",)


def worsening(new: Figures, old: Figures) -> dict[str, float]:
    """Return, by figure, by what share the first signal's has become worse."""
    changes = {FIGURE_OF[own]: new.losses(own)[0] - old.losses(own)[0] for own in OBJECTIVES}
    return {name: math.expm1(min(change, 700)) for name, change in changes.items()}
