"""Exact figures for given labels or a given rule, from passes over any source."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.floors import effective_rows
from suffice.binning.kernels.totals import SINGULAR
from suffice.binning.layout import COUNT, SQUARES, SUMS, WEIGHT, Bins, Coordinates
from suffice.binning.reports.cautions import find_cautions, measurable, single_bin_share
from suffice.binning.reports.report import InformationReport
from suffice.binning.space import Space
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block, Source
from suffice.core.workers import Workers

Labeller = Callable[[Block], Labels]


@dataclass(frozen=True)
class Tally:
    totals: Floats
    concentration: float

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.totals + other.totals, self.concentration + other.concentration)


@dataclass(frozen=True)
class Assessment:
    """All that is known of some bins once their rows are gone. Figures are worked out on first use."""

    space: Space
    tally: Tally

    @cached_property
    def coords(self) -> Coordinates:
        """A bin without positive weight keeps nothing, so its part in the mean score is taken out too."""
        coords, totals = self.space.coords, self.tally.totals
        if not self.space.moments.signed:
            return coords
        lost = totals[totals[:, WEIGHT] <= 0].sum(axis=0) * coords.per_weight
        centre, sums = self.space.centre(), coords.whitening @ lost[SUMS : SUMS + len(self.space.names)]
        cross = np.outer(centre, sums + lost[WEIGHT] / 2 * centre)
        return coords._replace(base=coords.base - cross - cross.T)

    @cached_property
    def derived(self) -> tuple[Bins, float]:
        return passes.derive(self.coords, self.tally.totals)

    @property
    def objective(self) -> float:
        return self.derived[1]

    @property
    def efficiency(self) -> float:
        return self.space.efficiency(self.objective)

    @property
    def means(self) -> Floats:
        """Each bin's mean scores, or NaN if it has no weight."""
        sums, weights = (
            self.tally.totals[:, SUMS : SUMS + len(self.space.names)],
            self.tally.totals[:, [WEIGHT]],
        )
        means = np.divide(sums, weights, out=np.full(sums.shape, np.nan), where=weights != 0)
        return np.asarray(means + self.space.moments.mean)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        found = find_cautions(self.space, self.tally.totals, self.tally.concentration)
        singular = "These bins keep nothing along some direction, so their efficiency is 0."
        return found if self.objective > -math.inf else (singular, *found)

    @cached_property
    def report(self) -> InformationReport:
        space, totals = self.space, self.tally.totals
        spectrum, axes = np.linalg.eigh(passes.binned(self.coords, self.derived[0]))
        spectrum[spectrum < 10 * SINGULAR] = 0.0
        directions = axes.T @ space.coords.whitening * math.sqrt(space.coords.per_weight)
        before, after = (_covariance(space, directions, kept) for kept in (np.ones(space.rank), spectrum))
        weights = totals[:, WEIGHT]
        return InformationReport(
            efficiency=self.efficiency,
            objective=self.objective,
            criterion=space.goal.name + ("" if space.goal.prior is None else ", with a prior"),
            parameters=space.names,
            rank=space.rank,
            spectrum=spectrum,
            directions=directions,
            covariance_before=before,
            covariance_after=after,
            errors_before=np.sqrt(before.diagonal()),
            errors_after=np.sqrt(after.diagonal()),
            single_bin_efficiency=space.efficiency(
                passes.derive(space.coords, totals.sum(0, keepdims=True))[1]
            ),
            single_bin_share=single_bin_share(space),
            carriers=min(space.rank / max(self.tally.concentration, 1e-300), float(totals[:, COUNT].sum())),
            bin_rows=totals[:, COUNT].astype(np.int64),
            bin_weights=weights.copy(),
            bin_effective_rows=effective_rows(weights, totals[:, SQUARES]),
            bin_means=self.means,
            confidence_interval=None,
            estimated_by=space.estimated_by,
            warnings=self.warnings,
        )


def assess(source: Source, space: Space, labeller: Labeller, n_bins: int, workers: Workers) -> Assessment:
    return Assessment(space, source.add_up(partial(tally_block, space.coords, labeller, n_bins), workers))


def tally_block(coords: Coordinates, labeller: Labeller, n_bins: int, block: Block) -> Tally:
    alone = Workers(1)
    rows = passes.make_rows(block.scores, block.weights, coords, alone)
    totals = passes.count_totals(rows, labeller(block), n_bins, coords, alone)
    return Tally(totals, passes.concentration(rows, coords, alone))


def given_labels(labels: Labels) -> Labeller:
    return lambda block: labels[block.start : block.start + len(block.scores)]


def _covariance(space: Space, directions: Floats, kept: Floats) -> Floats:
    known = kept > 0
    covariance = (directions[known].T / kept[known]) @ directions[known]
    blind = np.sum(directions[~known] ** 2, axis=0) > 1e-10 * np.sum(directions**2, axis=0)
    unknown = np.flatnonzero(blind | ~np.array(measurable(space)))
    covariance[unknown], covariance[:, unknown] = np.nan, np.nan
    covariance[unknown, unknown] = np.inf
    return np.asarray(covariance)
