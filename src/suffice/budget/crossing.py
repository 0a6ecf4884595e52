"""Held-out figures for a curve: each half of the rows fits its own rules, and the other measures them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from suffice.binning.floors import FloorError
from suffice.binning.holdout import LEAST_HELD_ROWS, Side, strata_of
from suffice.binning.problem import Problem
from suffice.binning.reports.assess import Assessment, Tally
from suffice.binning.reports.held_out import Influence
from suffice.binning.search.cells import cell_totals
from suffice.binning.search.starting import TooFewRows
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import MemorySource, join, source_like
from suffice.core.errors import InputError
from suffice.rules.base import Rule

Fitter = Callable[[int], Rule]
LEAST_ROWS_PER_BIN = 3  # with fewer, a bin shows too little scatter for its noise to be known


class Half:
    def __init__(self, problem: Problem, source: MemorySource, side: Side) -> None:
        block = source.whole.part(np.flatnonzero(side.has(source.whole) & (source.whole.all_weights() != 0)))
        if len(block.scores) < LEAST_HELD_ROWS:
            raise InputError("Too few rows.")
        # Doubled weights stand for all rows, which priors and floors on weight need.
        self.source = source_like(
            join([block._replace(weights=2 * block.all_weights()), source.whole.gaps()]), source
        )
        floors = replace(problem.floors, effective_rows=problem.floors.effective_rows / 2)
        self.problem = problem.on(self.source, floors)
        if self.problem.space.rank != problem.space.rank:
            raise InputError("Too few rows inform some direction.")
        self.influence = Influence(self.problem.space, self.source.whole)

    def measure(self, rule: Rule, training: "Half") -> tuple[float, Floats]:
        """Return the held-out efficiency of the other half's rule, and each row's centred effect on it."""
        known, labels = quick_look(self.problem, self.source, rule)
        means = quick_look(training.problem, training.source, rule)[0].means if self.problem.outcome else None
        effects, excess = self.influence.on(known, labels, means)
        return known.efficiency - excess, effects - effects.mean()


class Crossing:
    """Call `step` for rising counts. Where a half cannot fit a count, its figure is NaN."""

    def __init__(
        self, problem: Problem, source: MemorySource, make: Callable[[Problem, MemorySource], Fitter]
    ) -> None:
        strata = strata_of(source, problem.outcome)
        try:
            self.halves = [
                Half(problem, source, Side(0.5, side, problem.seed, strata)) for side in (False, True)
            ]
        except InputError:  # all rows together passed the same checks, so a half is too small
            self.halves = []
        self.fitters = [make(half.problem, half.source) for half in self.halves]
        self.figures: list[float] = []
        self.effects: list[np.ndarray] = []

    def step(self, n_bins: int) -> bool:
        """Measure this count, and say whether the halves could fit it."""
        if any(len(half.source.scores) < LEAST_ROWS_PER_BIN * n_bins for half in self.halves):
            self.fitters = []
        try:
            rules = [fit(n_bins) for fit in self.fitters]
        except (TooFewRows, FloorError):
            rules, self.fitters = [], []
        found = [
            half.measure(rule, other)
            for half, rule, other in zip(self.halves[::-1], rules, self.halves, strict=False)
        ]
        self.figures.append(sum(value for value, _ in found) / 2 if found else np.nan)
        if found:
            self.effects.append(np.concatenate([effects for _, effects in found], dtype=np.float32))
        return bool(rules)

    def covariance(self) -> Floats:
        """Return the sampling covariance of the held-out figures. Neighbours share most of their noise."""
        covariance = np.full((len(self.figures),) * 2, np.nan)
        if count := len(self.effects):
            covariance[:count, :count] = 0.0
            for at in range(0, len(self.effects[0]), 1 << 14):
                effects = np.array([row[at : at + (1 << 14)] for row in self.effects], np.float64)
                covariance[:count, :count] += effects @ effects.T / 4
        return covariance


def quick_look(problem: Problem, source: MemorySource, rule: Rule) -> tuple[Assessment, Labels]:
    """Assess a rule without the pass that only the cautions need."""
    labels = rule.label_block(source.whole)
    totals = cell_totals(source.whole, labels, rule.n_bins, problem.space.coords)
    return Assessment(problem.space, Tally(totals, 0.0)), labels
