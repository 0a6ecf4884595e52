"""The one pass that adds up every event in the cells of every grid.

Each event is counted twice. As the rule sorts it, it makes the templates. As the model that never saw it
sorts it, it makes the sums that choose the bins and give the quoted figures.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.workers import Workers
from suffice.design.adding import add_rows
from suffice.design.grids import CellGrid
from suffice.design.models import FoldModels
from suffice.design.simulation import N_FOLDS, N_GROUPS, NOMINAL, OBSERVED, Batch, Layout, Simulation
from suffice.design.yields import SideYields
from suffice.likelihood.templates import Templates
from suffice.rules.classifier import Predictions
from suffice.rules.design import label_channels

EVENTS_AT_ONCE = 65_536
ROUNDING = 1e-9  # of a cell's noise: what is left where a side takes events away and adds the same again


class GridSums:
    """The last axis of `held_out` and `applied` is Σw, Σw², and what each side changes in Σw."""

    def __init__(self, n_cells: int, n_processes: int, n_sides: int) -> None:
        self.held_out = np.zeros((N_GROUPS, n_processes, n_cells, 2 + n_sides))
        self.smooth = np.zeros((N_GROUPS, n_cells, n_processes))  # Σw times each share
        self.applied = np.zeros((n_processes, n_cells, 2 + n_sides))
        self.observed = np.zeros(n_cells)

    def add(self, batch: Batch, columns: Floats, held_out: Labels, applied: Labels, shares: Floats) -> None:
        n_processes, n_cells, _ = self.applied.shape
        if batch.side == OBSERVED:
            self.observed += np.bincount(applied, minlength=n_cells)
            return
        groups = batch.groups
        by_process = batch.processes.astype(np.int64) * n_cells
        by_group = groups * (n_processes * n_cells) + by_process
        if batch.side == NOMINAL:
            _add(self.held_out, by_group + held_out, columns)
            _add(self.applied, by_process + applied, columns)
            _add(self.smooth, groups * n_cells + held_out, shares)
            return
        for table, places in ((self.held_out, by_group + held_out), (self.applied, by_process + applied)):
            _add(table[..., None], places * table.shape[-1] + 2 + batch.side, batch.weights[:, None])

    def merge(self, other: Self) -> None:
        for name, table in vars(self).items():
            table += getattr(other, name)


def _add(table: Floats, places: Positions, rows: Floats) -> None:
    add_rows(table.reshape(-1, table.shape[-1]), places, np.ascontiguousarray(rows))


class Sorted(NamedTuple):
    """Each event's cell in each grid, `[grids, events]`, and its held-out shares times its weight."""

    held_out: Labels
    applied: Labels
    shares: Floats


@dataclass(frozen=True, eq=False)
class _Sorting:
    grids: Sequence[CellGrid]
    layout: Layout
    models: FoldModels
    sampled: Floats  # the share of each process that was learnt from

    def __call__(self, piece: Batch) -> Sorted:
        folds = self.models.folds
        predictions = Predictions(
            self.models.classifier, piece.values, folds(piece.values, N_FOLDS) if folds else None
        )
        applied, shares = self._cells(predictions)
        # An event from outside the learning sample is held out already.
        learnt = np.flatnonzero(piece.is_sampled(self.sampled))
        if folds or piece.side == OBSERVED or not len(learnt):
            return Sorted(applied, applied, shares * piece.weights)
        held_out = applied.copy()
        held_out[:, learnt], shares[:, learnt] = self._cells(
            predictions.in_folds(learnt, piece.folds[learnt])
        )
        return Sorted(held_out, applied, shares * piece.weights)

    def _cells(self, predictions: Predictions) -> tuple[Labels, Floats]:
        codes = self.layout.channel_codes(predictions.values)
        cells = [label_channels(grid.channels, codes, grid.discriminant(predictions)) for grid in self.grids]
        has_shares = predictions.classifier.calibration is not None
        return np.array(cells), predictions.shares if has_shares else np.empty((0, len(codes)))


class _Tally:
    def __init__(self, sorting: _Sorting, n_sides: int, n_threads: int) -> None:
        self.sorting, self.n_threads = sorting, n_threads
        self.sums = [GridSums(grid.n_cells, len(sorting.sampled), n_sides) for grid in sorting.grids]
        self.yields = SideYields(len(sorting.sampled), n_sides)

    def add(self, batch: Batch) -> None:
        self.yields.add(batch)
        with Workers(self.n_threads) as workers:
            for piece in batch.pieces(EVENTS_AT_ONCE):
                blocks = self.sorting.models.map(self.sorting, piece, workers)
                held_out, applied, shares = (np.hstack(own) for own in zip(*blocks, strict=True))
                columns = np.column_stack([piece.weights, piece.weights**2, piece.changes])
                by_event = np.ascontiguousarray(shares.T)
                for j, sums in enumerate(self.sums):
                    sums.add(piece, columns, held_out[j], applied[j], by_event)

    def merge(self, other: Self) -> None:
        self.yields.merge(other.yields)
        for own, theirs in zip(self.sums, other.sums, strict=True):
            own.merge(theirs)


def tally(
    simulation: Simulation,
    grids: Sequence[CellGrid],
    models: FoldModels,
    shares: Floats,
    fit: Templates,
    workers: Workers,
) -> list["FilledGrid"]:
    sorting = _Sorting(grids, simulation.layout, models, shares)
    start = partial(_Tally, sorting, simulation.n_sides, workers.n_threads)
    total = simulation.add_up(start, "filling the templates")
    total.yields.check(simulation)
    # Without its parts, which would keep all events alive for as long as the design.
    described = replace(simulation, parts=())
    return [FilledGrid(grid, sums, fit, described) for grid, sums in zip(grids, total.sums, strict=True)]


@dataclass(frozen=True, eq=False)
class FilledGrid:
    """Templates with one bin for each cell."""

    grid: CellGrid
    sums: GridSums
    fit: Templates
    simulation: Simulation

    def applied(self) -> Templates:
        return self._templates(self.sums.applied)

    def held_out(self, groups: Sequence[int]) -> Templates:
        """Some groups of events, scaled to stand for all, and so with the effective rows of all."""
        return self._templates(self.sums.held_out[list(groups)].sum(axis=0) * (N_GROUPS / len(groups)))

    def smooth_yields(self, groups: Sequence[int]) -> Floats:
        return np.asarray(self.sums.smooth[list(groups)].sum(axis=0).T * (N_GROUPS / len(groups)))

    def grouped(self, templates: Templates, groups: Labels) -> Templates:
        """Add up cells into categories, which keep their channels."""
        n_bins = int(groups.max()) + 1
        channel_of = np.empty(n_bins, np.int32)
        channel_of[groups] = self.grid.channel_of
        sizes = dict(zip(self.simulation.layout.channels, np.bincount(channel_of).tolist(), strict=False))
        return templates.grouped(groups, n_bins, sizes or None)

    def _templates(self, table: Floats) -> Templates:
        columns = np.moveaxis(table, -1, 0)
        yields, variances, changes = columns[0].copy(), columns[1].copy(), columns[2:].copy()
        rounding = ROUNDING * np.sqrt(variances)
        changes[np.abs(changes) < rounding] = 0.0
        varied = yields + self.simulation.with_mirrors(changes)
        varied[np.abs(varied) < rounding] = 0.0
        return self.fit.with_sums(yields, variances, varied.reshape(-1, 2, *yields.shape))
