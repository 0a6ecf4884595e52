"""The curve of information against bins: a rule for each count, with training and held-out figures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from suffice.binning.fitting import Fitted, fit_planes, in_order
from suffice.binning.floors import FloorError
from suffice.binning.layout import COUNT, Coordinates
from suffice.binning.problem import Problem
from suffice.binning.reports.assess import Assessment, Tally, tally_block
from suffice.binning.reports.held_out import interval
from suffice.binning.search.cells import cell_totals
from suffice.binning.search.starting import TooFewRows
from suffice.budget.crossing import Crossing, quick_look
from suffice.budget.warm_starts import WarmStarts, with_one_more
from suffice.core import progress
from suffice.core.arrays import Floats, Positions
from suffice.core.blocks import Block, MemorySource
from suffice.rules.base import Rule
from suffice.rules.quantizer import Quantizer

MOST_ROWS = 60_000
MOST_READABLE_ROWS = 20_000


@dataclass(frozen=True)
class EfficiencyCurve:
    counts: Positions
    training: Floats
    held_out: Floats  # NaN where nothing could be held out
    bands: Floats  # [counts, 2], 95%
    gain_noise: Floats  # [counts, counts] standard error of a difference in held-out efficiency
    ending: str  # "max_bins", "floor" or "rows"


def trace_curve(
    problem: Problem, max_bins: int
) -> tuple[EfficiencyCurve, list[Fitted[Quantizer]], MemorySource]:
    """Return the curve, each count's rule with its exact figures on all rows, and the rows searched."""
    sample = problem.sample(MOST_ROWS)
    smaller, source = problem.on_sample(sample), sample.source
    counts = range(problem.space.least_bins(), max_bins + 1)
    warm_starts = WarmStarts(smaller, source, counts, thorough=True)
    crossing = Crossing(smaller, source, partial(WarmStarts, counts=counts, thorough=False))
    found: list[Fitted[Quantizer]] = []
    ending = "max_bins"
    for n_bins in counts:
        progress.report("fitting {} of up to {} bins", n_bins, max_bins)
        crossing.step(n_bins)
        try:
            found.append(_next_count(smaller, source, warm_starts, n_bins, found[-1] if found else None))
        except (TooFewRows, FloorError) as refusal:
            if not found:
                raise
            ending = "floor" if isinstance(refusal, FloorError) else "rows"
            break
    found, complete = _on_all_rows(problem, found, sample.is_whole)
    training = [fitted.assessment.efficiency for fitted in found]
    curve = _curve(crossing, found[0].rule.n_bins, training, ending if complete else "floor")
    return curve, found, source


def readable_curve(
    problem: Problem, search: Callable[[Problem, MemorySource, int], Rule], max_bins: int
) -> EfficiencyCurve:
    """Return the held-out curve of edges or cuts. It has training figures only if no rows can be held out."""
    sample = problem.sample(MOST_READABLE_ROWS)
    smaller, source = problem.on_sample(sample), sample.source
    crossing = Crossing(smaller, source, lambda half, rows: partial(search, half, rows))
    least, training, ending = max(problem.space.least_bins(), 1), [], "max_bins"
    for n_bins in range(least, max(max_bins, least) + 1):
        if crossing.step(n_bins):
            training.append(np.nan)
            continue
        try:
            training.append(quick_look(smaller, source, search(smaller, source, n_bins))[0].efficiency)
        except (TooFewRows, FloorError) as refusal:
            if not training:
                raise
            ending = "floor" if isinstance(refusal, FloorError) else "rows"
            break
    return _curve(crossing, least, training, ending)


def _next_count(
    problem: Problem,
    source: MemorySource,
    warm_starts: WarmStarts,
    n_bins: int,
    last: Fitted[Quantizer] | None,
) -> Fitted[Quantizer]:
    """Take the first way of fitting that keeps the floors and loses nothing against one bin fewer."""
    ways: list[Callable[[], Quantizer]] = [
        lambda: warm_starts(n_bins),
        lambda: fit_planes(problem, n_bins).rule,
    ]
    if last:
        ways.append(lambda: with_one_more(last.rule, problem, source))
    for way in ways:
        rule = way()
        known = quick_look(problem, source, rule)[0]
        totals, least = known.tally.totals, last.assessment.objective if last else -np.inf
        if known.objective >= least and problem.floors.hold(totals).all():
            return Fitted(rule, known)
    if problem.floors or totals[:, COUNT].all():
        raise problem.floors.refuse(n_bins, n_bins - 1)
    raise TooFewRows(f"The scores have too few distinct rows for {n_bins} bins.")


def _on_all_rows(
    problem: Problem, found: list[Fitted[Quantizer]], is_whole: bool
) -> tuple[list[Fitted[Quantizer]], bool]:
    """Measure every rule in one pass.

    One that breaks a floor on all rows is fitted again, or ends the curve.
    """
    rules = [fitted.rule for fitted in found]
    stacked = problem.source.add_up(
        partial(_tally_all, problem.space.coords, rules[:1] if is_whole else rules), problem.workers
    )
    ends = np.cumsum([rule.n_bins for rule in rules])[:-1]
    tables = (
        [fitted.assessment.tally.totals for fitted in found] if is_whole else np.split(stacked.totals, ends)
    )
    exact = []
    for rule, totals in zip(rules, tables, strict=True):
        fitted = Fitted(rule, Assessment(problem.space, Tally(totals, stacked.concentration)))
        try:
            exact.append(
                in_order(fitted) if problem.floors.hold(totals).all() else fit_planes(problem, rule.n_bins)
            )
        except FloorError:
            if not exact:
                raise
            break
    return exact, len(exact) == len(found)


def _tally_all(coords: Coordinates, rules: list[Quantizer], block: Block) -> Tally:
    first = tally_block(coords, rules[0].label_block, rules[0].n_bins, block)
    others = [cell_totals(block, rule.label_block(block), rule.n_bins, coords) for rule in rules[1:]]
    return Tally(np.vstack([first.totals, *others]), first.concentration)


def _curve(crossing: Crossing, least: int, training: list[float], ending: str) -> EfficiencyCurve:
    size = len(training)
    held_out, covariance = np.array(crossing.figures[:size]), crossing.covariance()[:size, :size]
    variances = covariance.diagonal()
    bands = [
        (np.nan, np.nan) if np.isnan(figure) else interval(figure, variance**0.5)
        for figure, variance in zip(held_out.tolist(), variances.tolist(), strict=True)
    ]
    noise = np.sqrt(np.maximum(variances[:, None] + variances - 2 * covariance, 0.0))
    counts = np.arange(least, least + size)
    return EfficiencyCurve(counts, np.array(training), held_out, np.array(bands), noise, ending)
