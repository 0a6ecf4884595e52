"""What every fit of a rule shares: search what can be held, then measure the rule itself on all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from suffice.binning import rows as passes
from suffice.binning import streaming
from suffice.binning.criteria import Criterion
from suffice.binning.floors import Floors
from suffice.binning.reports.assess import Assessment, Tally, assess
from suffice.binning.search.configs import Config
from suffice.binning.search.partition import bin_order, partition
from suffice.binning.search.planes import search_planes
from suffice.binning.space import Space, make_space
from suffice.core.blocks import MemorySource, Source
from suffice.core.errors import InputError
from suffice.core.workers import Workers
from suffice.rules.base import Rule
from suffice.rules.quantizer import Quantizer

AnyRule = TypeVar("AnyRule", bound=Rule)
MOST_TIGHTENINGS = 6


@dataclass(frozen=True)
class Problem:
    source: Source
    criterion: Criterion | None
    space: Space
    floors: Floors
    seed: int
    workers: Workers

    @property
    def labels_are_a_rule(self) -> bool:
        return not (self.floors or self.space.moments.signed or self.space.coords.n_nuisance)

    def on(self, source: MemorySource, floors: Floors | None = None) -> "Problem":
        """Pose the same problem on other rows."""
        space = self.space if source is self.source else make_space(source, self.criterion, self.workers)
        return replace(self, source=source, space=space, floors=self.floors if floors is None else floors)

    def sample(self, most_rows: int | None = None) -> streaming.Subsample:
        """Return all rows if they are in memory and not above `most_rows`, and otherwise a sample."""
        if isinstance(self.source, MemorySource) and most_rows is None:
            return streaming.Subsample(self.source, np.empty(0))
        evenly = bool(self.floors) or self.space.moments.signed
        most_rows = most_rows or streaming.MOST_SAMPLE_ROWS
        return streaming.draw(self.source, self.space, evenly, self.seed, self.workers, most_rows)

    def on_sample(self, sample: streaming.Subsample) -> "Problem":
        share = 1.0 if sample.is_whole else float(sample.chances.min())
        return self.on(sample.source, replace(self.floors, effective_rows=self.floors.effective_rows * share))

    def assess(self, rule: Rule) -> Assessment:
        return assess(self.source, self.space, rule.label_block, rule.n_bins, self.workers)


class Fitted(NamedTuple, Generic[AnyRule]):
    rule: AnyRule
    assessment: Assessment
    stable: bool | None = None  # None unless it was checked on all rows
    history: tuple[float, ...] = ()


def fit_rule(
    problem: Problem, sample: streaming.Subsample, search: Callable[[Problem, MemorySource], AnyRule]
) -> Fitted[AnyRule]:
    """Search the sample, and again with higher floors if its rule breaks one on all rows."""
    smaller, floors = problem.on_sample(sample), problem.floors
    for attempt in range(MOST_TIGHTENINGS):
        rule = search(smaller, sample.source)
        assessment = problem.assess(rule)
        totals = assessment.tally.totals
        if floors.hold(totals).all():
            return Fitted(rule, assessment)
        shortfall = 1 / max(float(floors.fullness(totals).min()), 0.5)
        raised = smaller.floors.times(shortfall ** (1 + attempt / 2) + 1e-6 * 4**attempt)
        smaller = replace(smaller, floors=raised if floors else Floors(effective_rows=2.0**attempt))
    raise floors.refuse(len(totals), int(floors.hold(totals).sum()))


def fit_planes(problem: Problem, n_bins: int, config: Config = None) -> Fitted[Quantizer]:
    problem.space.check_bins(n_bins)
    sample = problem.sample()
    if not problem.labels_are_a_rule:
        if config:
            raise InputError(
                "config names a search over labels, but signed weights, floors and profiled criteria "
                "need the search over rules. Leave config out, and pass seed if you need one."
            )
        fitted = fit_rule(problem, sample, lambda smaller, rows: _searched(smaller, rows, n_bins))
        return in_order(fitted)
    fitted = _compiled(problem.on_sample(sample), sample.source, n_bins, config)
    if sample.is_whole:
        return fitted
    rule = streaming.refine(problem.source, problem.space, fitted.rule, sample, problem.workers)
    return Fitted(rule, problem.assess(rule))


def in_order(fitted: Fitted[Quantizer]) -> Fitted[Quantizer]:
    rule, (space, tally) = fitted.rule, (fitted.assessment.space, fitted.assessment.tally)
    order = bin_order(tally.totals, space)
    ordered = Quantizer.from_planes(rule.planes[order], rule.names)
    return Fitted(ordered, Assessment(space, Tally(tally.totals[order], tally.concentration)))


def _searched(problem: Problem, source: MemorySource, n_bins: int) -> Quantizer:
    space, workers = problem.space, problem.workers
    rows = passes.make_rows(source.scores, source.weights, space.coords, workers)
    planes = search_planes(rows, space, n_bins, problem.floors, problem.seed, workers)
    return Quantizer.from_planes(space.raw_planes(planes), source.names)


def _compiled(problem: Problem, source: MemorySource, n_bins: int, config: Config) -> Fitted[Quantizer]:
    space, workers = problem.space, problem.workers
    rows = passes.make_rows(source.scores, source.weights, space.coords, workers)
    found = partition(rows, space, n_bins, config, None, problem.seed, workers)
    rule = Quantizer.from_planes(found.planes, source.names)
    if found.stable and not found.strays:
        return Fitted(rule, found.assessment(space), True, tuple(found.state.history))
    return Fitted(rule, problem.assess(rule))
