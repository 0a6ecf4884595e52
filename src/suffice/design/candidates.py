"""The ways of making categories that a design chooses among.

Optimising labelled templates freely chases their noise. Calibrated shares give smooth yields, which are
less noisy but may overpromise, so most candidates aim at those or at a blend of both.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from suffice.binning.cells import (
    FloorError,
    Floors,
    Thresholds,
    TooFewRows,
    best_groups,
    best_planes,
    find_thresholds,
    merge_to_floors,
    voronoi_cells,
)
from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.errors import InputError, listing
from suffice.core.workers import Workers
from suffice.design import grouping
from suffice.design.calibration import calibrate
from suffice.design.events import Events
from suffice.design.model import Ledger, sum_by
from suffice.rules.design import Sorter, discriminant, to_shares
from suffice.rules.edges import EdgeRule
from suffice.rules.quantizer import Quantizer

QUANTILES, EQUAL_WIDTH = "quantiles", "equal widths"
GAPS, CELLS_PER_BIN, LEAST_CELLS = 360, 4, 48
BLEND = 0.3  # of the labelled yields


def check_outputs(events: Events) -> None:
    """Check features that are to be read as a classifier's outputs."""
    values, processes = events.features, events.model.processes
    if values.shape[1] == 1:
        return
    if values.shape[1] != len(processes) or events.names not in (None, processes):
        raise InputError(
            "With classifier=None, features must be one discriminant, or one output for each process, "
            f"named {listing(processes)}. It has {listing(events.names or range(values.shape[1]))}."
        )
    if values.min() < -1e-6:
        row = values.min(axis=1).argmin()
        raise InputError(f"Outputs for each process must be probabilities, but row {row} has a negative one.")


class Part:
    """Some of the events, standing for all of them."""

    def __init__(
        self, events: Events, outputs: Floats, rows: Positions, floors: Floors, seed: int, workers: Workers
    ) -> None:
        self.model, self.floors, self.seed, self.workers = events.model, floors, seed, workers
        self.factor = len(events.codes) / len(rows)
        self.codes, self.weights, self.outputs = (
            events.codes[rows],
            events.weights[rows],
            outputs.take(rows, axis=0),
        )
        self.shifts = (events.varied[:, 0, rows] - events.varied[:, 1, rows]) / 2
        self.has_shares = outputs.shape[1] > 1
        self.signal = self.model.is_signal.astype(np.float64) if self.has_shares else np.ones(1)
        self.values = discriminant(self.outputs, self.signal)

    def candidates(self) -> dict[str, Callable[[int], Sorter]]:
        """Return each way by name. One raises `FloorError` if it cannot meet the floors."""
        found: dict[str, Callable[[int], Sorter]] = {
            QUANTILES: self.quantiles,
            EQUAL_WIDTH: self.equal_widths,
        }
        if not self.has_shares:
            return found | {"edges on labelled yields": partial(self.edges, 1.0)}
        found["edges on smooth yields"] = partial(self.edges, 0.0)
        found["edges on blended yields"] = partial(self.edges, BLEND)
        if len(self.model.processes) > 2:
            found["planes on smooth yields"] = self.planes
        if len(self.model.processes) > 2 or self.model.variations:
            found["cells grouped on blended yields"] = self.groups
        return found

    def measure(self, sorter: Sorter) -> Ledger:
        return self._counted(sorter.label(self.outputs, self.workers), int(sorter.groups.max()) + 1)

    def quantiles(self, n_bins: int) -> Sorter:
        order = self.values.argsort()
        below = np.maximum.accumulate(self.weights[order].cumsum()) / self.weights.sum()
        return self._along(np.interp(np.arange(1, n_bins) / n_bins, below, self.values[order]))

    def equal_widths(self, n_bins: int) -> Sorter:
        return self._along(np.linspace(self.values.min(), self.values.max(), n_bins + 1)[1:-1])

    def edges(self, labelled: float, n_bins: int) -> Sorter:
        axis, cells, counted = self._grid
        aim = counted if labelled == 1 else self._smooth(cells, counted).blended(counted, labelled)
        firsts = grouping.best_edges(self.model, aim, counted, n_bins, self.floors)
        return self._along(np.array([axis.edge(first - 1) for first in firsts]))

    def planes(self, n_bins: int) -> Sorter:
        """Fit the profiled rule on the shares s.

        Finite simulation turns a row's weight w into w (1 + v·s).
        """
        model, workers = self.model, self.workers
        inflation = 1 + model.mc_error * self._variance_per_yield
        spread, count = self._shares @ inflation, len(model.scaled_processes)
        scores = np.ascontiguousarray(self._shares[:, model.scaled_processes] / spread[:, None])
        try:
            found = best_planes(
                scores,
                self.weights * spread * self.factor,
                n_bins,
                prior=model.prior[:count, :count],
                interest=range(len(model.signals)),
                floors=Floors(effective_rows=self.floors.effective_rows / self.factor),
                most_starts=1 if self.factor > 1 else None,
                seed=self.seed,
                workers=workers,
            )
        except (FloorError, TooFewRows):
            raise
        except InputError:  # outputs that cannot tell the signal apart leave this candidate nothing to fit
            raise self.floors.refuse(n_bins, 0) from None
        # Multiplied by 1 + v·s, the planes are over the shares themselves.
        slopes = found[:, :-1] @ np.eye(len(inflation))[model.scaled_processes] + np.outer(
            found[:, -1], inflation
        )
        cells = Quantizer.from_planes(np.column_stack([slopes, np.zeros(n_bins)]), None)
        return self._by_purity(
            cells, np.arange(n_bins), self._counted(cells.label(self._shares, workers), n_bins)
        )

    def groups(self, n_bins: int) -> Sorter:
        n_cells = max(LEAST_CELLS, CELLS_PER_BIN * n_bins)
        planes, places = voronoi_cells(
            self._shares, self.weights, n_cells, seed=self.seed, workers=self.workers
        )
        cells = Quantizer.from_planes(planes, None)
        labels = cells.label(self._shares, self.workers)
        counted = self._counted(labels, len(planes))
        merged = merge_to_floors(grouping.as_cells(self.model, counted, counted), places, self.floors)
        counted = self._counted(merged[labels], n_merged := int(merged.max()) + 1)
        aim = self._smooth(merged[labels], counted).blended(counted, BLEND)
        if n_merged < n_bins or self.model.spreads(aim).min() <= 0:
            raise self.floors.refuse(n_bins, min(n_merged, n_bins - 1))
        groups = best_groups(
            grouping.as_cells(self.model, aim, counted), n_bins, seed=self.seed, workers=self.workers
        )
        return self._by_purity(cells, groups[merged], counted.grouped(groups, n_bins))

    def _along(self, edges: Floats) -> Sorter:
        return Sorter(None, self.signal, EdgeRule(edges), np.arange(len(edges) + 1, dtype=np.int32))

    def _by_purity(self, cells: Quantizer, groups: Labels | Positions, counted: Ledger) -> Sorter:
        purity = counted.yields[self.model.is_signal].sum(axis=0) / counted.yields.sum(axis=0).clip(
            min=1e-300
        )
        return Sorter(
            self._calibration, self.signal, cells, purity.argsort().argsort()[groups].astype(np.int32)
        )

    def _counted(self, labels: Labels, n_bins: int) -> Ledger:
        n_processes = len(self.model.processes)
        sums = sum_by(
            self.codes * n_bins + labels, np.array([self.weights, self.weights**2]), n_processes * n_bins
        )
        yields, variances = sums.reshape(2, n_processes, n_bins)
        return Ledger(yields, variances, sum_by(labels, self.shifts, n_bins)).scaled(self.factor)

    def _smooth(self, labels: Labels, counted: Ledger) -> Ledger:
        yields = sum_by(labels, self._shares.T * self.weights, counted.yields.shape[1]) * self.factor
        return Ledger(yields, yields * self._variance_per_yield[:, None], counted.shifts)

    @cached_property
    def _variance_per_yield(self) -> Floats:
        sizes = np.abs(np.bincount(self.codes, self.weights)).clip(min=1e-300)
        return np.asarray(np.bincount(self.codes, self.weights**2) / sizes)

    @cached_property
    def _calibration(self) -> Floats:
        return calibrate(self.outputs, self.codes, self.weights)

    @cached_property
    def _shares(self) -> Floats:
        return to_shares(self.outputs, self._calibration)

    @cached_property
    def _grid(self) -> tuple[Thresholds, Labels, Ledger]:
        """The floors are on the background, so the grid is finest where few of its events are left."""
        axis = find_thresholds(self.values[~self.model.is_signal[self.codes]], GAPS)
        cells = axis.cells(self.values)
        return axis, cells, self._counted(cells, axis.n_cells)
