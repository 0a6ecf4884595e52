"""How many bins a model keeps, and which. The search proposes binnings, and full fits judge them."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from suffice.binning.floors import Floors
from suffice.budget.fewest import fewest_within
from suffice.core.arrays import Floats, Positions
from suffice.core.checks import non_negative
from suffice.core.errors import InputError, listing
from suffice.likelihood.figures import FIGURE_OF, OBJECTIVES, Figures, Objective
from suffice.likelihood.merging.forms import Form, forms_for
from suffice.likelihood.merging.line import Firsts, Line
from suffice.likelihood.merging.search import Descent, Search
from suffice.likelihood.merging.sources import Source

# With ten effective rows a bin's background is known to a third, and other simulation will not find it empty.
SAFE_EFFECTIVE_ROWS = 10.0
GUIDED_TRIALS = 5  # counts that "auto" guesses, before it falls back on bisection
TITLES: Mapping[Objective, str] = {"error": "error", "discovery": "significance", "limit": "limit"}


def background_floors(min_weight: float | None, min_effective_rows: float | None) -> Floors:
    """Return the least background that each bin of a fit must have."""
    rows = SAFE_EFFECTIVE_ROWS if min_effective_rows is None else min_effective_rows
    return Floors(non_negative("min_weight", min_weight or 0.0), non_negative("min_effective_rows", rows))


class Curve(NamedTuple):
    """The first signal's figures against the number of bins, as the search estimates them."""

    counts: Positions
    losses: Mapping[str, Floats]  # by figure: by what share it is worse than the unmerged one


class Candidate(NamedTuple):
    firsts: Firsts
    source: Source

    @property
    def n_bins(self) -> int:
        return sum(map(len, self.firsts.values()))

    def losses(self, objectives: Sequence[Objective]) -> Floats:
        """Figures that cannot be measured all count as equally bad."""
        return np.concatenate([self.source.figures.losses(own) for own in objectives]).clip(max=100)


@dataclass(frozen=True)
class Choice:
    """`floor_cost` says, by figure, by what share the floors make it worse."""

    firsts: Firsts
    source: Source
    reason: str | None
    floor_cost: Mapping[str, float]
    warnings: tuple[str, ...]


class Chooser:
    """Binnings of one model under one set of floors."""

    def __init__(self, source: Source, floors: Floors, keep: Collection[str] = ()) -> None:
        self.source, self.floors = source, floors
        self.line = Line(source.slices, source.tied, keep, source.yields[1:])
        self._forms: dict[Objective, list[Form]] = {}
        self._descents: dict[tuple[Objective, ...], tuple[Search, Descent]] = {}

    def require_floors(self, count: int) -> None:
        """Refuse a count that cannot be had with every bin above the floors."""
        line = self.line
        points = line.tightest(self.floors)
        most = line.count(points) if line.meets(self.floors, points[:-1], points[1:]).all() else 0
        if most < count:
            raise self.floors.refuse(count, most)

    def with_count(self, count: int, objective: Objective) -> Choice:
        line = self.line
        if not line.count(line.coarsest) <= count <= line.count(line.finest):
            raise InputError(
                f"n_bins is {count}, but it counts all channels, and this model can have from "
                f"{line.count(line.coarsest)} to {line.count(line.finest)} bins."
            )
        chosen = self._best(count, objective, self.floors)
        cost = self._floor_cost(chosen, count, objective)
        return Choice(*chosen, None, cost, self._short_channels(chosen))

    def fewest(self, objective: Objective | None, tolerance: float, most: int | None = None) -> Choice:
        """Find the fewest bins whose figures are within `tolerance` of the best that the floors allow."""
        objectives = OBJECTIVES if objective is None else (objective,)
        search, descent = self._descent(objectives)
        top = min(most or math.inf, int(descent.counts[0]))

        def candidate(count: int) -> Candidate:
            return self._candidate(search.polished(search.at_count(descent, count), count).points)

        chosen = best = candidate(int(top)) if top < descent.counts[0] else self._candidate(descent.start)
        reference, slack = best.losses(objectives), math.log1p(tolerance)
        counts = np.arange(descent.counts[-1], best.n_bins + 1)
        estimates = np.array(
            [np.interp(counts, descent.counts[::-1], own[::-1]) for own in descent.losses.T]
        ).T
        estimates = (estimates - estimates[-1]).clip(min=1e-9)
        # Full fits of a large model are dear, and one bin more or less hardly matters there.
        resolution = 0.1 if search.most_passes < 20 else 0.01
        failed, passed, trials, scale = int(counts[0]) - 1, best.n_bins, 0, np.ones(len(reference))
        while passed - failed > max(1, resolution * passed):
            guess = fewest_within(estimates * scale, slack, 0.0)
            count = (failed + passed) // 2
            if guess is not None and trials < GUIDED_TRIALS:
                margin = max(1, int(resolution * counts[guess]))
                count = min(max(int(counts[guess]), failed + margin), max(passed - margin, failed + 1))
            trial = candidate(count)
            losses = trial.losses(objectives)
            if fewest_within([losses], slack, reference) is None:
                failed = count
            else:
                passed, chosen = min(count, trial.n_bins), trial
            scale = (losses - reference).clip(min=0) / estimates[count - counts[0]]
            trials += 1
        cost = self._floor_cost(
            best, min(most or self.line.size**2, self.line.count(self.line.finest)), objective
        )
        return Choice(
            *chosen,
            self._reason(chosen, best, objectives, tolerance, most),
            cost,
            self._short_channels(chosen),
        )

    def curve(self) -> Curve:
        """The edges are taken out one by one and never moved, so good binnings lie a little below it."""
        objectives = next(iter(self._descents), ("error",))
        search, descent = self._descent(objectives)
        counts = np.unique(np.geomspace(descent.counts[-1], descent.counts[0], 40).round().astype(np.int64))
        judge = Search(self.line, [self._forms_for(own)[0] for own in OBJECTIVES], None, worst=False)
        binnings = [judge.binning(search.at_count(descent, count)) for count in counts]
        losses = np.expm1([own.losses - judge.reference for own in binnings])
        columns = dict(zip(FIGURE_OF.values(), losses.T[[0, -2, -1]], strict=True))
        return Curve(np.array([self.line.count(own.points) for own in binnings]), columns)

    def _forms_for(self, objective: Objective) -> list[Form]:
        if objective not in self._forms:
            self._forms[objective] = forms_for(objective, self.source.figures, self.source.model, self.line)
        return self._forms[objective]

    def _search(self, objectives: Sequence[Objective], floors: Floors | None) -> Search:
        forms = [form for objective in objectives for form in self._forms_for(objective)]
        return Search(self.line, forms, floors, worst=len(objectives) > 1)

    def _descent(self, objectives: tuple[Objective, ...]) -> tuple[Search, Descent]:
        if objectives not in self._descents:
            search = self._search(objectives, self.floors)
            start = search.floored()
            if len(start) <= self.line.size:
                finest = search.polished(start, self.line.count(self.line.finest))
                start, search.reference = finest.points, finest.losses
            self._descents[objectives] = search, search.descent(start)
        return self._descents[objectives]

    def _best(self, count: int, objective: Objective, floors: Floors) -> Candidate:
        """A search's stand-in is only approximate, so the bins that are best for the error compete too."""
        if count == self.line.count(self.line.finest):
            return self._candidate(self.line.finest)
        rivals: list[Objective] = list(dict.fromkeys((objective, "error")))
        found = [self._candidate(self._points(count, rival, floors)) for rival in rivals]
        return found[0] if len(found) == 1 else min(found, key=lambda own: own.losses([objective]).mean())

    def _points(self, count: int, objective: Objective, floors: Floors) -> Positions:
        line, search = self.line, self._search([objective], floors)
        start = search.filled(search.floored(), count)
        if line.count(start) <= count - line.bins.shape[1]:
            start = line.tightest(floors)
        if line.count(start) <= count - line.bins.shape[1]:
            if floors:
                raise floors.refuse(count, line.count(start))
            search.floors, start = None, line.finest
        points = search.polished(search.at_count(search.descent(start, count), count), count).points
        return search.filled(points, count)

    def _candidate(self, points: Positions) -> Candidate:
        firsts = self.line.firsts(points)
        return Candidate(firsts, self.source if len(points) > self.line.size else self.source.merged(firsts))

    @cached_property
    def _floors_bind(self) -> bool:
        """Whether some bin has a background, but too little."""
        line, points = self.line, self.line.finest
        short = line.meets(Floors(), points[:-1], points[1:]) & ~line.meets(
            self.floors, points[:-1], points[1:]
        )
        return bool((short & ~(line.is_fixed[:-1] & line.is_fixed[1:])).any())

    def _floor_cost(self, floored: Candidate, count: int, objective: Objective | None) -> dict[str, float]:
        if not self._floors_bind or floored.source is self.source:
            return {}
        if objective is None and count < self.line.count(self.line.finest):
            search = self._search(OBJECTIVES, Floors())
            free = self._candidate(
                search.polished(search.at_count(search.descent(search.floored(), count), count), count).points
            )
        else:
            free = self._best(count, objective or "error", Floors())
        return worsening(floored.source.figures, free.source.figures)

    def _short_channels(self, chosen: Candidate) -> tuple[str, ...]:
        """A channel that is kept, or has too little background in all, breaks the floors."""
        enough = self.floors.met(*chosen.source.yields[1:])
        short = [name for name, bins in chosen.source.slices.items() if not enough[bins].all()]
        return (
            (f"Not every bin of {listing(short)} has a background with {self.floors}.",)
            if short and self.floors
            else ()
        )

    def _reason(
        self,
        chosen: Candidate,
        best: Candidate,
        objectives: Sequence[Objective],
        tolerance: float,
        most: int | None,
    ) -> str:
        kept = "error, significance and limit" if len(objectives) > 1 else TITLES[objectives[0]]
        if best.source is self.source:
            target = "the unmerged model's"
        elif best.n_bins == most:
            target = f"the best with {most} bins"
        else:
            target = f"the best that {self.floors} allows"
        share = f"{100 * tolerance:g}%"
        return f"{chosen.n_bins} is the fewest found that keep the {kept} within {share} of {target}."


def worsening(new: Figures, old: Figures) -> dict[str, float]:
    """Return, by figure, by what share the first signal's has become worse."""
    changes = {FIGURE_OF[own]: new.losses(own)[0] - old.losses(own)[0] for own in OBJECTIVES}
    return {name: math.expm1(min(change, 700)) for name, change in changes.items()}
