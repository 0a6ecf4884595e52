"""The ways of making categories that a design chooses among.

Optimising labelled templates freely chases their noise. A classifier's shares give smooth yields that are
less noisy but may overpromise, so the candidates aim at those, at the labelled yields, or halfway.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from suffice.analysis import grouping
from suffice.analysis.categories import Sorter, discriminant, to_shares
from suffice.analysis.events import Events
from suffice.analysis.model import Ledger, sum_by
from suffice.binning.axes import Axis, make_axis
from suffice.binning.criteria import NormalizedTrace
from suffice.binning.edges import EdgeRule
from suffice.binning.floors import Floors
from suffice.binning.race import Race
from suffice.binning.rows import make_rows
from suffice.binning.rules import Quantizer
from suffice.binning.space import make_space
from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.blocks import UNIT_WEIGHTS, MemorySource
from suffice.core.errors import InputError, listing
from suffice.core.workers import Workers

QUANTILES, EQUAL_WIDTH = "quantiles", "equal widths"
GAPS, CELLS_PER_BIN, LEAST_CELLS = 360, 4, 48


class Outputs:
    """A classifier's outputs for all events, and the shares of the expected yield that they imply."""

    def __init__(self, events: Events, values: Floats, are_trained: bool) -> None:
        model, width = events.model, values.shape[1]
        self.values, self.scales, self.signal = values, None, np.ones(1)
        if width > 1:
            if not are_trained and (
                width != len(model.processes) or events.names not in (None, model.processes)
            ):
                raise InputError(
                    "With classifier=None, features must be one discriminant, or one output for each process, "
                    f"named {listing(model.processes)}. It has {listing(events.names or range(width))}."
                )
            if values.min() < -1e-6:
                raise InputError(
                    f"Outputs for each process must be probabilities, but row {values.min(axis=1).argmin()} is negative."
                )
            self.signal, self.scales = model.is_signal.astype(np.float64), _calibrate(events, values)
        self.shares = None if self.scales is None else to_shares(values, self.scales)
        self.discriminant = discriminant(values, self.signal)


class Share:
    """Some of the events, standing for all of them."""

    def __init__(
        self, events: Events, outputs: Outputs, rows: Positions, floors: Floors, seed: int, workers: Workers
    ) -> None:
        self.model, self.outputs, self.seed, self.workers = events.model, outputs, seed, workers
        self.rows, self.factor = rows, len(events.codes) / len(rows)
        self.codes, self.weights, self.values = (
            events.codes[rows],
            events.weights[rows],
            outputs.discriminant[rows],
        )
        self.shifts = (events.varied[:, 0, rows] - events.varied[:, 1, rows]) / 2
        self.shares = None if outputs.shares is None else outputs.shares.take(rows, axis=0)
        self.floors = floors
        self._known_cells: dict[int, tuple[Quantizer, Labels, Ledger, Ledger]] = {}

    def candidates(self) -> dict[str, Callable[[int], Sorter]]:
        """Return each way by name, the plainest first. One raises `FloorError` if it cannot meet the floors."""
        found: dict[str, Callable[[int], Sorter]] = {
            QUANTILES: self.quantiles,
            EQUAL_WIDTH: self.equal_widths,
        }
        blends = (
            {"smooth": 0.0, "blended": 0.5, "labelled": 1.0} if self.shares is not None else {"labelled": 1.0}
        )
        for name, share in blends.items():
            found[f"edges on {name} yields"] = partial(self.edges, share)
        if self.shares is not None and (len(self.model.processes) > 2 or self.model.variations):
            for name, share in blends.items():
                found[f"cells grouped on {name} yields"] = partial(self.groups, share)
        return found

    def counted(self, labels: Labels, n_bins: int) -> Ledger:
        n_processes = len(self.model.processes)
        sums = sum_by(
            self.codes * n_bins + labels, np.array([self.weights, self.weights**2]), n_processes * n_bins
        )
        yields, variances = sums.reshape(2, n_processes, n_bins)
        return Ledger(yields, variances, sum_by(labels, self.shifts, n_bins)).scaled(self.factor)

    def measure(self, sorter: Sorter) -> Ledger:
        if isinstance(sorter.cells, EdgeRule) or self.shares is None:
            cells = sorter.cells.label(self.values[:, None], self.workers)
        else:
            cells = sorter.cells.label(self._roots, self.workers)
        return self.counted(sorter.groups[cells], int(sorter.groups.max()) + 1)

    def quantiles(self, n_bins: int) -> Sorter:
        values, below = self._cumulative
        return self._along(np.interp(np.arange(1, n_bins) / n_bins, below, values))

    def equal_widths(self, n_bins: int) -> Sorter:
        return self._along(np.linspace(self.values.min(), self.values.max(), n_bins + 1)[1:-1])

    def edges(self, labelled: float, n_bins: int) -> Sorter:
        axis, counted, smooth = self._grid
        firsts = grouping.best_edges(
            self.model, smooth.blended(counted, labelled), counted, n_bins, self.floors
        )
        return self._along(np.array([axis.edge(first - 1) for first in firsts]))

    def groups(self, labelled: float, n_bins: int) -> Sorter:
        cells, merged, counted, smooth = self._cells(max(LEAST_CELLS, CELLS_PER_BIN * n_bins))
        if (n_cells := int(merged.max()) + 1) < n_bins or self.model.spreads(smooth).min() <= 0:
            raise self.floors.refuse(n_bins, min(n_cells, n_bins) - 1)
        groups = grouping.best_groups(
            self.model, smooth.blended(counted, labelled), n_bins, self.seed, self.workers
        )
        yields = counted.grouped(groups, n_bins).yields
        ranks = (yields[self.model.is_signal].sum(axis=0) / yields.sum(axis=0)).argsort().argsort()
        return Sorter(self.outputs.scales, self.outputs.signal, cells, ranks[groups[merged]].astype(np.int32))

    def _along(self, edges: Floats) -> Sorter:
        return Sorter(
            self.outputs.scales,
            self.outputs.signal,
            EdgeRule(edges),
            np.arange(len(edges) + 1, dtype=np.int32),
        )

    def _ledgers(self, labels: Labels, n_cells: int) -> tuple[Ledger, Ledger]:
        """Return the labelled sums and the smooth ones, in which each process has its usual variance per yield."""
        counted = self.counted(labels, n_cells)
        if self.shares is None:
            return counted, counted
        yields = sum_by(labels, self.shares.T * self.weights, n_cells) * self.factor
        per_yield = counted.variances.sum(axis=1) / np.abs(counted.yields).sum(axis=1).clip(min=1e-300)
        return counted, Ledger(yields, yields * per_yield[:, None], counted.shifts)

    @cached_property
    def _cumulative(self) -> tuple[Floats, Floats]:
        order = self.values.argsort()
        return self.values[order], np.maximum.accumulate(self.weights[order].cumsum()) / self.weights.sum()

    @cached_property
    def _grid(self) -> tuple[Axis, Ledger, Ledger]:
        """The floors are on the background, so the grid is finest where few of its events are left."""
        axis = make_axis(self.values[~self.model.is_signal[self.codes]], GAPS)
        return axis, *self._ledgers(axis.cells(self.values), axis.n_cells)

    @cached_property
    def _roots(self) -> Floats:
        """Roots of shares spread out the rare processes, as their counting errors do."""
        assert self.shares is not None
        return np.sqrt(self.shares)

    def _cells(self, n_cells: int) -> tuple[Quantizer, Labels, Ledger, Ledger]:
        if n_cells not in self._known_cells:
            source = MemorySource(self._roots, UNIT_WEIGHTS)
            space = make_space(source, NormalizedTrace(), self.workers)
            race = Race(
                make_rows(source.scores, source.weights, space.frame, self.workers),
                space.frame,
                n_cells,
                self.seed,
                self.workers,
            )
            planes = race.run(n_cells, [(race.plain, 0, 1.5, 0)])[0].planes.astype(np.float64)
            planes = planes[planes[:, -1] > -1e29]
            cells = Quantizer.from_planes(space.raw_planes(planes), None)
            counted, smooth = self._ledgers(cells.label(self._roots, self.workers), len(planes))
            merged = grouping.merge_to_floors(self.model, counted, planes[:, :-1], self.floors)
            self._known_cells[n_cells] = (
                cells,
                merged,
                *(ledger.grouped(merged, merged.max() + 1) for ledger in (counted, smooth)),
            )
        return self._known_cells[n_cells]


def _calibrate(events: Events, outputs: Floats) -> Floats:
    """Scale each output until the shares add up to the labelled yields, whatever priors it was trained with."""
    step = len(outputs) // 50_000 + 1
    sizes, some, scales = np.abs(events.weights), outputs[::step], np.ones(outputs.shape[1])
    wanted = np.bincount(events.codes, events.weights) / events.weights.sum()
    for _ in range(50):
        ratios = wanted / (sizes[::step] @ to_shares(some, scales) / sizes[::step].sum())
        scales = (scales * ratios / (scales * ratios).max()).clip(min=1e-30)
        if np.abs(ratios - 1).max() < 0.01:
            break
    return scales
