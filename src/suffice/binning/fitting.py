"""What every fit of a rule shares: search what can be held, then measure the rule itself on all rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Generic, NamedTuple

from suffice.binning import rows as passes
from suffice.binning import streaming
from suffice.binning.floors import FloorError, Floors
from suffice.binning.problem import Problem
from suffice.binning.reports.assess import Assessment, Tally
from suffice.binning.reports.results import AnyRule
from suffice.binning.sampling import Subsample
from suffice.binning.search.configs import Config
from suffice.binning.search.partition import bin_order, partition
from suffice.binning.search.planes import search_planes
from suffice.core.blocks import MemorySource
from suffice.core.errors import InputError
from suffice.rules.quantizer import Quantizer

MOST_TIGHTENINGS = 6


class Fitted(NamedTuple, Generic[AnyRule]):
    rule: AnyRule
    assessment: Assessment
    stable: bool | None = None  # None unless it was checked on all rows
    history: tuple[float, ...] = ()


def fit_rule(
    problem: Problem, sample: Subsample, search: Callable[[Problem, MemorySource], AnyRule]
) -> Fitted[AnyRule]:
    """Search the sample. Floors may be too tight for that, and then rows in memory are all searched."""
    try:
        return _fit_with_floors(problem, sample, search)
    except FloorError:
        if sample.is_whole or not isinstance(problem.source, MemorySource):
            raise
    return _fit_with_floors(problem, problem.sample(), search)


def _fit_with_floors(
    problem: Problem, sample: Subsample, search: Callable[[Problem, MemorySource], AnyRule]
) -> Fitted[AnyRule]:
    """Search the sample, and again with higher floors if its rule breaks one on all rows."""
    smaller = problem.on_sample(sample)
    floors = problem.floors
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


def check_config(problem: Problem, config: Config) -> None:
    if config and not problem.labels_are_a_rule:
        raise InputError(
            "config names a search over labels, but signed weights, floors and profiled criteria "
            "need the search over rules. Leave config out, and pass seed if you need one."
        )


def fit_planes(problem: Problem, n_bins: int, config: Config = None) -> Fitted[Quantizer]:
    check_config(problem, config)
    problem.space.check_bins(n_bins)
    sample = problem.sample()
    if not problem.labels_are_a_rule:
        return in_order(fit_rule(problem, sample, lambda smaller, rows: _searched(smaller, rows, n_bins)))
    fitted = _compiled(problem.on_sample(sample), sample.source, n_bins, config)
    if sample.is_whole:
        return fitted
    return in_order(Fitted(*streaming.refine(problem, fitted.rule, sample)))


def in_order(fitted: Fitted[Quantizer]) -> Fitted[Quantizer]:
    rule = fitted.rule
    (space, tally) = (fitted.assessment.space, fitted.assessment.tally)
    order = bin_order(tally.totals, space)
    ordered = Quantizer.from_planes(rule.planes[order], rule.names)
    return Fitted(ordered, Assessment(space, Tally(tally.totals[order], tally.concentration)))


def _searched(problem: Problem, source: MemorySource, n_bins: int) -> Quantizer:
    space = problem.space
    workers = problem.workers
    rows = passes.make_rows(source.scores, source.weights, space.coords, workers)
    planes = search_planes(rows, space, n_bins, problem.floors, problem.seed, workers)
    return Quantizer.from_planes(space.raw_planes(planes), source.names)


def _compiled(problem: Problem, source: MemorySource, n_bins: int, config: Config) -> Fitted[Quantizer]:
    space = problem.space
    workers = problem.workers
    rows = passes.make_rows(source.scores, source.weights, space.coords, workers)
    found = partition(rows, space, n_bins, config, None, problem.seed, workers)
    rule = Quantizer.from_planes(found.planes, source.names)
    if found.stable and not found.strays:
        return Fitted(rule, found.assessment(space), True, tuple(found.state.history))
    return Fitted(rule, problem.assess(rule))
