"""Exact figures for given labels or a given rule, from passes over any source."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.floors import effective_rows
from suffice.binning.kernels.totals import SINGULAR
from suffice.binning.layout import COUNT, SQUARES, SUMS, WEIGHT, Bins, Frame
from suffice.binning.reports.cautions import find_cautions, measurable, single_bin_share
from suffice.binning.reports.report import InformationReport
from suffice.binning.space import Space
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block, Source
from suffice.core.workers import Workers

Labeller = Callable[[Block], Labels]
Z_95 = 1.959964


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
    standard_error: float | None = None  # of the objective

    @cached_property
    def frame(self) -> Frame:
        """A bin without positive weight keeps nothing, so its part in the mean score is taken out too."""
        frame, totals = self.space.frame, self.tally.totals
        if not self.space.moments.signed:
            return frame
        lost = totals[totals[:, WEIGHT] <= 0].sum(axis=0) * frame.per_weight
        centre, sums = self.space.centre(), frame.whitening @ lost[SUMS : SUMS + len(self.space.names)]
        cross = np.outer(centre, sums + lost[WEIGHT] / 2 * centre)
        return frame._replace(base=frame.base - cross - cross.T)

    @cached_property
    def derived(self) -> tuple[Bins, float]:
        return passes.derive(self.frame, self.tally.totals)

    @property
    def objective(self) -> float:
        return self.derived[1]

    @property
    def efficiency(self) -> float:
        return self.space.efficiency(self.objective)

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        found = find_cautions(self.space, self.tally.totals, self.tally.concentration)
        singular = "These bins keep nothing along some direction, so their efficiency is 0."
        return found if self.objective > -math.inf else (singular, *found)

    @property
    def interval(self) -> tuple[float, float] | None:
        error = self.standard_error
        return None if error is None else efficiency_interval(self.space, self.objective, error)

    @cached_property
    def report(self) -> InformationReport:
        space, totals = self.space, self.tally.totals
        spectrum, axes = np.linalg.eigh(passes.binned(self.frame, self.derived[0]))
        spectrum[spectrum < 10 * SINGULAR] = 0.0
        directions = axes.T @ space.frame.whitening * math.sqrt(space.frame.per_weight)
        before, after = (_covariance(space, directions, kept) for kept in (np.ones(space.rank), spectrum))
        weights = totals[:, WEIGHT]
        means = np.full((len(totals), len(space.names)), np.nan)
        np.divide(
            totals[:, SUMS : SUMS + len(space.names)],
            weights[:, None],
            out=means,
            where=weights[:, None] != 0,
        )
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
                passes.derive(space.frame, totals.sum(0, keepdims=True))[1]
            ),
            single_bin_share=single_bin_share(space),
            carriers=min(space.rank / max(self.tally.concentration, 1e-300), float(totals[:, COUNT].sum())),
            bin_rows=totals[:, COUNT].astype(np.int64),
            bin_weights=weights.copy(),
            bin_effective_rows=effective_rows(weights, totals[:, SQUARES]),
            bin_means=means + space.moments.mean,
            confidence_interval=self.interval,
            estimated_by=space.estimated_by,
            warnings=self.warnings,
        )


def efficiency_interval(space: Space, objective: float, error: float) -> tuple[float, float]:
    """What is lost is a positive sum with a long upper tail, so the interval is even in its logarithm."""
    best = 1.0 if space.goal.is_trace else 0.0
    loss, reach = best - objective, Z_95 * error
    if reach < loss:
        ends = (loss * math.exp(reach / loss), loss * math.exp(-reach / loss))
    else:
        ends = (loss + reach, max(loss - 2 * math.log1p(reach / 2), min(loss, 0.0)))
    low, high = (max(space.efficiency(best - end), 0.0) for end in ends)
    return low, high


def assess(source: Source, space: Space, labeller: Labeller, n_bins: int, workers: Workers) -> Assessment:
    return Assessment(space, source.add_up(partial(tally_block, space.frame, labeller, n_bins), workers))


def with_error(source: Source, known: Assessment, labeller: Labeller, workers: Workers) -> Assessment:
    """Add the sampling error, which is meaningful only if the labels were not fitted on these rows."""
    if known.objective == -math.inf:
        return Assessment(known.space, known.tally, 0.0)
    count, first, second = source.add_up(partial(influence_sums, known, labeller), workers).tolist()
    variance = max(second - first**2 / count, 0.0) * count / max(count - 1, 1)
    return Assessment(known.space, known.tally, math.sqrt(variance))


def tally_block(frame: Frame, labeller: Labeller, n_bins: int, block: Block) -> Tally:
    alone = Workers(1)
    rows = passes.make_rows(block.scores, block.weights, frame, alone)
    totals = passes.count_totals(rows, labeller(block), n_bins, frame, alone)
    return Tally(totals, passes.concentration(rows, frame, alone))


class Influence:
    """Each row's first-order effect on the objective: through J, less that through I."""

    def __init__(self, space: Space, block: Block) -> None:
        self.weights, self.centre = block.all_weights() * space.frame.per_weight, space.centre()
        self.points = (block.scores - space.moments.mean) @ space.frame.whitening.T + self.centre
        self.points[self.weights == 0] = 0.0
        interest = self.points[:, space.frame.n_nuisance :]
        self.full = np.einsum("ia,ia->i", interest, interest)

    def on(self, known: Assessment, labels: Labels) -> Floats:
        frame, bins, full = known.frame, known.derived[0], self.full
        means = bins.means.T + self.centre
        slopes = (means @ passes.gradient(frame, bins)) * (bins.share > 0)[:, None]
        kept = np.einsum("ia,ia->i", (2 * slopes).take(labels, axis=0), self.points)
        kept -= (slopes * means).sum(axis=1).take(labels)
        if known.space.goal.is_trace:
            full = np.einsum("ia,ia->i", self.points @ passes.binned(frame, bins), self.points) / len(
                frame.base
            )
        return np.asarray((kept - full) * self.weights)


def influence_sums(known: Assessment, labeller: Labeller, block: Block) -> Floats:
    effects = Influence(known.space, block).on(known, labeller(block))
    return np.array([np.count_nonzero(block.all_weights()), effects.sum(), np.square(effects).sum()])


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
