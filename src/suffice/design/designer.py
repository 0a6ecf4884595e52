"""The steps of a design: sample, train, learn the scores, add up all events, choose, and check."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from suffice.binning.cells import Floors
from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.core.workers import Workers
from suffice.design.candidates import BASELINES, list_candidates
from suffice.design.classifier import Trainer
from suffice.design.design import UNSAVED, Design
from suffice.design.grids import CellGrid, GridMaker
from suffice.design.inputs import training_ranges
from suffice.design.models import FoldModels, folds_of, slice_folds
from suffice.design.overtraining import measure_overtraining
from suffice.design.sample import draw_sample
from suffice.design.score import learn_scores
from suffice.design.selection import ChosenCategories, Selector
from suffice.design.simulation import N_GROUPS, Simulation
from suffice.design.tally import tally
from suffice.likelihood.figures import OBJECTIVES, Objective
from suffice.likelihood.held_out import held_out
from suffice.likelihood.roles import fit_roles
from suffice.likelihood.templates import Templates, sum_by
from suffice.rules.design import CategoryRule, label_channels
from suffice.rules.discriminants import Discriminant, Shares, SignalOutput
from suffice.rules.edges import EdgeRule
from suffice.rules.event_folds import Folds, IdFolds

LINE_CELLS, LEAST_CELLS, CELLS_PER_BIN = 360, 48, 4
MOST_SUMS = 1 << 23  # in one grid's table, past which its cells are fewer
# Strengths count as one if no bin's variance differs by more than this, since the best bins hardly move.
ALIKE = 0.2
OPTIMISM = 0.1
FIGURES = {
    None: "the error, the significance and the limit",
    "error": "the error",
    "discovery": "the significance",
    "limit": "the limit",
}


@dataclass(frozen=True)
class DesignRequest:
    """What the user asked for, apart from the events. An `n_bins` of None is "auto"."""

    signal: Any
    priors: Any
    mc_error: bool
    n_bins: int | None
    objective: Objective | None
    classifier: Any
    floors: Floors
    unblind: bool
    seed: int


def make_design(simulation: Simulation, request: DesignRequest, workers: Workers) -> Design:
    designer = _Designer(simulation, request, workers)
    design = designer.design(IdFolds() if simulation.layout.has_ids else None)
    if not design.overtraining.is_harmful:
        return design
    features = designer.trainer.events.values[:, : simulation.layout.n_features]
    if slices := slice_folds(features, simulation.moving, request.seed):
        return designer.design(slices)
    caution = (
        f"The templates are overtrained: {design.overtraining}. Pass event_id, so that each event meets a "
        "model that never saw it."
    )
    return replace(design, warnings=(*design.warnings, caution))


class _Designer:
    def __init__(self, simulation: Simulation, request: DesignRequest, workers: Workers) -> None:
        self.simulation, self.layout = simulation, simulation.layout
        self.request, self.workers = request, workers
        signals, priors = fit_roles(simulation.processes, request.signal, request.priors)
        ones = np.ones((len(simulation.processes), 1))
        variations = dict.fromkeys(simulation.variations, (ones, ones))
        self.fit = Templates(simulation.processes, signals, ones, ones, priors, variations, request.mc_error)
        self._check_count()
        self.sample = draw_sample(simulation)
        events = self.sample.events
        codes = self.layout.channel_codes(events.values)
        is_signal = self.fit.is_signal[events.processes]
        self.grids = GridMaker(self.layout, codes, is_signal, self.sample.weights, self.sample.sizes)
        self._check_channels()
        self.trainer = Trainer(self.sample, self.layout, simulation.processes, request.seed, workers)

    def design(self, folds: Folds | None) -> Design:
        request = self.request
        classifier = self.trainer.cross_fit(request.classifier, folds_of(self.trainer.events, folds))
        models = FoldModels(classifier, folds)
        signal = SignalOutput(
            self.fit.is_signal.astype(np.float64) if classifier.n_outputs > 1 else np.ones(1)
        )
        values = self._held_out(signal, models)[0]
        wanted, aims = self._strengths(signal, values)
        n_cut = len(self.layout.is_kept) - len(self.layout.keep)
        share = ((request.n_bins or 0) - len(self.layout.keep)) / n_cut
        n_even = {math.floor(share), math.ceil(share)} if request.n_bins else {24}
        grids = [self.grids.line(signal, values, self._n_cells(LINE_CELLS), sorted(n_even))]
        if classifier.n_outputs > 1:
            grids += self._further_grids(models, aims)
        filled = tally(self.simulation, grids, models, self.sample.shares, self.fit, self.workers)
        selector = Selector(
            list_candidates(filled, aims, request.floors, request.seed), wanted, request.floors
        )
        n_bins, reason = request.n_bins, None
        if n_bins is None:
            n_bins, reason = selector.choose_count(FIGURES[request.objective])
        return self._result(selector, selector.choose(n_bins), models, reason)

    def _held_out(self, discriminant: Discriminant, models: FoldModels) -> Floats:
        return models.held_out(discriminant, self.sample.events, self.workers)

    def _strengths(self, signal: SignalOutput, values: Floats) -> tuple[list[float], list[float]]:
        """Return the signal strength that stands for each figure that matters, and the distinct ones."""
        request, events = self.request, self.sample.events
        if request.objective is None and request.n_bins is not None:
            return [1.0], [1.0]
        grid = self.grids.line(signal, values, 16)
        cells = (
            label_channels(grid.channels, self.grids.codes, values[None]) + grid.n_cells * events.processes
        )
        shape = len(self.fit.processes), grid.n_cells
        yields, variances = (
            np.bincount(cells, weights, math.prod(shape)).reshape(shape).astype(np.float64)
            for weights in (self.sample.sizes, self.sample.weights * events.weights)
        )
        coarse = self.fit.with_sums(
            yields, variances, np.broadcast_to(yields, (len(self.fit.variations), 2, *shape))
        )
        objectives = [request.objective] if request.objective else OBJECTIVES
        wanted = [coarse.strength_for(objective) for objective in objectives]
        aims: list[float] = []
        for strength in wanted:
            own = coarse.linear(strength).variance
            if not any(np.allclose(own, coarse.linear(aim).variance, ALIKE, 0) for aim in aims):
                aims.append(strength)
        return wanted, aims

    def _further_grids(self, models: FoldModels, strengths: Sequence[float]) -> list[CellGrid]:
        """With two processes and no variation, the signal's output already says all that the shares do."""
        simulation, seed = self.simulation, self.request.seed
        if len(simulation.processes) == 2 and not simulation.variations:
            return []
        n_cells = self._n_cells(max(LEAST_CELLS, CELLS_PER_BIN * (self.request.n_bins or 24)))
        grids = [self.grids.mosaic(Shares(), self._held_out(Shares(), models), n_cells, seed, self.workers)]
        learnt = learn_scores(simulation, self.sample, models, self.fit, strengths, seed, self.workers)
        for strength, scores in zip(strengths, learnt, strict=True):
            for score in scores:
                numbers = self._held_out(score, models)
                grid: CellGrid | None
                if len(numbers) == 1:
                    grid = self.grids.line(score, numbers[0], self._n_cells(LINE_CELLS))
                else:
                    grid = self.grids.mosaic(score, numbers, 2 * n_cells, seed, self.workers)
                grids.append(grid and replace(grid, strength=strength))
        return [grid for grid in grids if grid]

    def _n_cells(self, wanted: int) -> int:
        """Return the number of cells in each channel."""
        n_cut = len(self.layout.is_kept) - len(self.layout.keep)
        per_cell = N_GROUPS * len(self.fit.processes) * (2 + self.simulation.n_sides)
        least = max(LEAST_CELLS, 2 * (self.request.n_bins or 24) // n_cut)
        return max(min(wanted, 2 * LINE_CELLS // n_cut, MOST_SUMS // per_cell // n_cut), least)

    def _result(
        self, selector: Selector, choice: ChosenCategories, models: FoldModels, reason: str | None
    ) -> Design:
        candidate, groups = choice
        filled, n_bins = candidate.filled, int(groups.max()) + 1
        if not (trials := selector.held_out(candidate, n_bins)):
            raise InputError(
                f"Half of the events cannot fill {n_bins} bins with {self.request.floors}, so none can be "
                "held out. Ask for fewer bins."
            )
        figures = held_out(trials)
        rule = self._rule(filled.grid, groups, models)
        observed = sum_by(groups, filled.sums.observed, n_bins) if self.simulation.has_data else None
        templates = replace(
            filled.grouped(filled.applied(), groups), edges=self._edges(rule), observed=observed
        )
        usual = {other.name: other for other in selector.candidates if other.name in BASELINES}
        return Design(
            figures=figures,
            templates=templates,
            n_bins_reason=reason,
            warnings=(
                *_doubts(figures.sigma, templates.sigma),
                *(() if rule.classifier.can_be_saved else [UNSAVED]),
            ),
            method=candidate.name,
            roles=self.simulation.roles,
            overtraining=measure_overtraining(rule, self.sample.events, self.layout, templates, self.workers),
            observed=observed if self.request.unblind else None,
            _baselines={name: held_out(selector.held_out(other, n_bins)) for name, other in usual.items()},
            _rule=rule,
            _choice=choice,
            _floors=self.request.floors,
        )

    def _rule(self, grid: CellGrid, groups: Any, models: FoldModels) -> CategoryRule:
        layout, classifier = self.layout, models.classifier
        return CategoryRule(
            layout.names,
            classifier,
            grid.discriminant,
            grid.merged(groups),
            layout.channel_column,
            models.folds,
            training_ranges(self.sample.events.values, layout, classifier.output_columns),
            types=layout.types,
            definitions=layout.definitions,
            selection=layout.selection,
        )

    def _edges(self, rule: CategoryRule) -> Any:
        """Only edges on the signal's output, which users can compute themselves, are shown as edges."""
        if not isinstance(rule.discriminant, SignalOutput):
            return None
        names = self.layout.channels or [None]
        cells = dict(zip(names, (channel.cells for channel in rule.channels), strict=True))
        edges = {name: own.edges for name, own in cells.items() if isinstance(own, EdgeRule)}
        return edges.get(None, edges)

    def _check_count(self) -> None:
        n_bins, layout = self.request.n_bins, self.layout
        if layout.is_kept.all():
            raise InputError("keep names every channel, so there is nothing to design. Leave one out of it.")
        if n_bins is not None and n_bins < len(layout.channels):
            raise InputError(
                f"n_bins counts the bins of all {len(layout.channels)} channels, so it must be at least that."
            )
        if n_bins is not None and n_bins < self.fit.least_bins:
            raise InputError(
                f"With n_bins={n_bins}, a fit cannot measure {self.fit.least_bins} free normalisations. "
                "Ask for at least that many bins, or give the backgrounds priors."
            )

    def _check_channels(self) -> None:
        """Refuse what no categories could meet, before a classifier is trained."""
        grids, floors, n_kept = self.grids, self.request.floors, len(self.layout.keep)
        is_background = ~grids.is_signal
        squares = grids.weights * self.sample.events.weights * is_background
        sums = sum_by(
            grids.codes, np.array([grids.weights * is_background, squares]), len(self.layout.is_kept)
        )
        for name, total, is_met in zip(self.layout.channels, sums[0], floors.met(*sums), strict=False):
            if total <= 0:
                raise InputError(
                    f"The channel {name!r} has a background of {total:g} in the simulation, and a fit needs "
                    "it positive. Leave that channel out, or merge it with another."
                )
            if not is_met and name not in self.layout.keep:
                raise InputError(
                    f"The channel {name!r} has too little background for even one bin with {floors}. "
                    "Name it in keep, merge it with another, or lower the floor."
                )
        n_events = np.sum(is_background / self.sample.shares[self.sample.events.processes])
        total = self.sample.yields[~self.fit.is_signal].sum()
        most = n_kept + min(total / (floors.weight or 1e-300), n_events / max(floors.effective_rows, 1.0))
        if self.request.n_bins is not None and most < self.request.n_bins:
            raise floors.refuse(self.request.n_bins, int(most))


def _doubts(quoted: float, exported: float) -> list[str]:
    if quoted == math.inf:
        return [
            "These bins cannot tell the signal from a floating background. "
            "Give that a prior, or use other inputs."
        ]
    if abs(exported - quoted) > OPTIMISM * quoted:
        return [
            f"A fit to the exported templates will give σ(μ) = {exported:.3g}, on the events that chose the "
            "bins. The simulation is too small to pin the error down: quote the larger figure, or simulate "
            "more."
        ]
    return []
