"""Search small, finish large: many starts run on a coreset, and the best few go on to more rows."""

import math
from typing import NamedTuple

import numpy as np

from suffice.binning.kernels import starts
from suffice.binning.layout import TRACE, Bins, Coordinates, LloydOptions, Rows, empty_bins
from suffice.binning.rows import run_lloyd, unassigned
from suffice.binning.search.coreset import condense, sample
from suffice.core import progress
from suffice.core.arrays import Labels, Singles
from suffice.core.workers import Workers

CELLS_PER_BIN, LEAST_CELLS, USUAL_CELLS, ROWS_PER_CELL = 50, 1200, 2400, 16
SURPLUS: tuple[float, ...] = (2.0, 1.2, 3.0, 1.5)  # a start merges down from this many cells a bin
LEAST_DRAWN, DRAWN_PER_BIN = 400, 24  # cells that a start spreads its centres over
WAVE, MOST_STARTS = 8, 24
START_BINS = 256  # in all starts together
DEAR_START = 1 << 27  # multiply-adds in one step, past which two lean starts must do
MOST_FINALISTS, MOST_FINAL_ROWS = 4, 250_000
START_STEPS, START_GAIN = 20, 2e-5
FINAL_STEPS, FINAL_GAIN = 12, 5e-6
FEW_FINAL_ROWS = 50_000  # on which twice the steps cost little
SAME = 0.9  # starts that agree on this share of the cells have found one optimum
RESOLUTION = 2e-4  # the last comparison should tell efficiencies apart to this share
START_WORK = 1 << 34  # multiply-adds in one start's Lloyd steps, so that Ctrl-C never waits long


class Start(NamedTuple):
    value: float
    planes: Singles
    labels: Labels


class MultiStart:
    """A coreset of one table, made once for any number of bins up to `most_bins`.

    A `fine` one ranks optima that differ by a thousandth, which a coarser one may put in the wrong order.
    """

    def __init__(
        self, rows: Rows, coords: Coordinates, most_bins: int, seed: int, workers: Workers, fine: bool = False
    ) -> None:
        self.rows = rows
        self.coords = coords
        self.workers = workers
        self.seed = seed % (1 << 40) << 20
        n_rows = len(rows.scores)
        usual = USUAL_CELLS if fine else min(max(n_rows // ROWS_PER_CELL, LEAST_CELLS), USUAL_CELLS)
        size = min(max(usual, CELLS_PER_BIN * most_bins), max(n_rows // 6, 600, 8 * most_bins))
        self.cells = rows
        if size < n_rows / 2.5:
            some = sample(rows, ROWS_PER_CELL * size, coords, self.seed, workers)
            self.cells = condense(some, size, coords, self.seed + 1, workers)
        self.scale = coords.scale
        self.plain = empty_bins(coords, 1)
        self.plain.root[:] = np.eye(len(coords.base))

    def run_fresh(self, n_bins: int) -> list[Start]:
        """Run fresh starts on the cells until half of them agree, and return them, best first."""
        # Few bins in few dimensions have few optima, and many bins make each start dear.
        wanted = min(max(n_bins * len(self.coords.base) - 4, WAVE), START_BINS // n_bins, MOST_STARTS)
        n_starts = max(wanted // 4 * 4, 4)
        surpluses = SURPLUS
        if self.cells.tiles.size * n_bins > DEAR_START:
            n_starts = 2
            surpluses = (min(SURPLUS),)
        found: list[Start] = []
        while len(found) < n_starts:
            progress.report("trying starts for {} bins", n_bins)
            numbers = range(len(found), min(len(found) + WAVE, n_starts))
            found += self.run(n_bins, [(self.plain, 0, surpluses[i % len(surpluses)], i) for i in numbers])
            found.sort(key=lambda start: -start.value)
            if found[0].value - found[len(found) // 2 - 1].value < 1e-4 * self.scale:
                break
        return found

    def run(self, n_bins: int, entries: list[tuple[Bins, int, float, int]]) -> list[Start]:
        """Run a start for each entry: bins to begin around, how many to keep, cells a bin, and a number."""
        n_cells = len(self.cells.scores)
        width = len(self.coords.base) + 1
        work = n_cells * n_bins * width
        options = LloydOptions(
            min(START_STEPS, START_WORK // work + 3), 1.6, 0.7, START_GAIN * self.scale, 0.0
        )

        def one(entry: tuple[Bins, int, float, int]) -> Start:
            around, n_kept, surplus, number = entry
            planes = np.empty((n_bins, width), np.float32)
            labels = np.empty(n_cells, np.int32)
            many = int(n_bins * surplus) + 1
            size = max(LEAST_DRAWN, DRAWN_PER_BIN * n_bins)
            seed = self.seed + 8 + 2 * number
            value = starts.start(
                self.cells, self.coords, around, n_kept, many, size, seed, options, planes, labels
            )
            return Start(value, planes, labels)

        return self.workers.map(one, entries, len(entries) * 20 * (work + 64 * n_cells))

    def distinct(self, found: list[Start], most: int, window: float) -> list[Start]:
        """Return the best few different optima that lie within `window` of the first."""
        kept = found[:1]
        n_bins = len(found[0].planes)
        for start in found[1:]:
            if len(kept) >= most or not found[0].value - start.value < window:
                break
            if all(starts.agreement(other.labels, start.labels, n_bins) <= SAME for other in kept):
                kept.append(start)
        return kept

    def best_planes(self, found: list[Start]) -> Singles:
        """Compare the optima whose order the cells may have got wrong on more rows.

        Return the best one's planes.
        """
        window = self.scale * self._noise(found[0].value) / math.sqrt(10 * len(self.cells.scores))
        kept = self.distinct(found, min(MOST_FINALISTS, len(found) // 4), window)
        needed = (self._noise(kept[0].value) / RESOLUTION) ** 2
        size = int(min(max(needed, ROWS_PER_CELL * len(self.cells.scores)), MOST_FINAL_ROWS))
        if self.cells is self.rows or (len(kept) == 1 and len(self.rows.scores) < 4 * size):
            return kept[0].planes
        rows = sample(self.rows, size, self.coords, self.seed + 2, self.workers)
        n_steps = 2 * FINAL_STEPS if len(rows.scores) <= FEW_FINAL_ROWS else FINAL_STEPS
        options = LloydOptions(n_steps, 1.6, 0.7, FINAL_GAIN * self.scale, 0.0)

        def one(start: Start) -> float:
            bins = empty_bins(self.coords, len(start.planes))
            return run_lloyd(rows, self.coords, start.planes, unassigned(rows), bins, options, self.workers)

        values = self.workers.map(one, kept, len(kept) * 10 * len(rows.scores) * kept[0].planes.size)
        return kept[values.index(max(values))].planes

    def _noise(self, value: float) -> float:
        """Return the sampling error of a difference in log efficiency, times the root of the rows."""
        loss = (
            1 / max(value, 0.1) - 1 if self.coords.code == TRACE else math.expm1(min(-value / self.scale, 3))
        )
        return 0.7 * max(loss, 0.0) / math.sqrt(len(self.coords.base) - self.coords.n_nuisance)
