"""Planes whose offsets are lifted until their bins meet the floors. `kernels.transport` has the method."""

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.floors import Floors
from suffice.binning.kernels import transport
from suffice.binning.kernels.borders import runners_up
from suffice.binning.layout import COUNT, WEIGHT, Coordinates, Rows, empty_bins
from suffice.compiled.planes import highest_planes
from suffice.compiled.sizes import TILE
from suffice.core import progress
from suffice.core.arrays import Floats, Singles
from suffice.core.lazy_matrix import is_lazy
from suffice.core.workers import Workers

MOST_NEWTON_STEPS, MOST_HALVINGS = 6, 8
# A step is long if it multiplies a bin's rows by the first of these, and too long by the second.
LONG_STEP, MOST_GROWTH = 1.3, 3.0
FEW_ROWS = 4  # that a bin may gain by chance
BALANCED = 0.03  # Newton steps end when the bins that floors hold up are this close to them on average,
PROGRESS = 0.8  # or when a step leaves more than this share of the imbalance
AUCTION_ROUNDS, BIDS_PER_BIN = 12, 8
MOST_SURPLUS = 0.1


class LiftedPlanes:
    """Planes over working coordinates, with the labels and totals that they give some rows.

    `lifts` is the part of each offset that holds up a floor.
    """

    def __init__(
        self, rows: Rows, coords: Coordinates, planes: Singles, lifts: Floats, workers: Workers
    ) -> None:
        self.rows = rows
        self.coords = coords
        self.planes = planes.copy()
        self.lifts = lifts.copy()
        self.workers = workers
        self.labels = passes.unassigned(rows)
        self.bins = empty_bins(coords, len(planes))
        self._borders = np.zeros(planes.shape)  # Σ (x, 1) over the rows along each bin's borders
        self._reassign()

    def meet(self, floors: Floors) -> bool:
        return bool(self.bins.totals[:, COUNT].all() and floors.hold(self.bins.totals).all())

    def needs(self, floors: Floors) -> Floats:
        """Return the weight that each bin lacks, up to its own, or as a negative number what it can spare."""
        weights = np.abs(self.bins.totals[:, WEIGHT])
        return np.asarray(weights / np.maximum(floors.fullness(self.bins.totals), 0.5) - weights)

    def restore(self, planes: Singles, lifts: Floats) -> None:
        if not np.array_equal(planes, self.planes):
            self.planes = planes.copy()
            self._reassign()
        self.lifts = lifts.copy()

    def label_by(self, raw_planes: Floats) -> None:
        """Take the labels that the same planes give over the caller's scores, in float64."""
        self.labels = highest_planes(self.rows.scores, raw_planes, self.workers)[0]
        self._recount()

    def move_to(self, planes: Singles) -> None:
        """Take these planes. A lifted one keeps its mean height along its borders, and so about its rows."""
        if self.lifts.any():
            drops = ((self.planes - planes) * self._borders).sum(axis=1)
            drops /= np.maximum(self._borders[:, -1], 1e-300)
            changes = np.where(self.lifts > 0, np.maximum(drops, -self.lifts), 0.0)
            self.lifts += changes
            planes[:, -1] += changes
        self.planes = planes
        self._reassign()

    def balance(self, floors: Floors) -> None:
        """Solve for all lifts together, which leaves the bins that floors hold up near them."""
        if not self.meet(Floors()):
            # A bin without rows or weight has no borders to measure, so it bids for some.
            self._auction(Floors(), 1.0, len(self.planes))
        if not floors:
            self.lifts[:] = 0.0
            return
        needs = self.needs(floors)
        last = np.inf
        for _ in range(MOST_NEWTON_STEPS):
            counts = self.bins.totals[:, COUNT].copy()
            self._lift_by(self._newton_step(needs), counts)
            needs = self.needs(floors)
            active = (needs > 0) | (self.lifts > 0)
            imbalance = np.abs(needs[active]).sum()
            is_close = imbalance <= BALANCED * self.bins.totals[active, WEIGHT].sum()
            # After a long step, the borders that `move_to` relies on have to be measured again.
            usual = LONG_STEP * counts + np.where(counts > 2 * FEW_ROWS, FEW_ROWS, 0)
            if (is_close or imbalance > PROGRESS * last) and (self.bins.totals[:, COUNT] <= usual).all():
                return
            last = imbalance

    def settle(self, floors: Floors) -> bool:
        """Give the last few rows to the bins that are short of them, and say whether all floors then hold."""
        spare = float(np.minimum(floors.fullness(self.bins.totals), 2.0).mean()) - 1
        for attempt in range(AUCTION_ROUNDS):
            if self.meet(floors):
                return True
            # Neighbours at their floor take rows from each other, so later bids overshoot a little.
            surplus = 1 + np.clip(spare, 0.0, MOST_SURPLUS) * (attempt / AUCTION_ROUNDS) ** 2
            if self._auction(floors, surplus, BIDS_PER_BIN * len(self.planes)) == transport.STUCK:
                return False
        return self.meet(floors)

    def _auction(self, floors: Floors, surplus: float, n_bids: int) -> int:
        # A call begins with a pass over all planes, so it makes at least as many bids as there are.
        size = max(passes.SPAN_WORK // self.rows.tiles.size, len(self.planes))
        for made in range(0, n_bids, size):
            progress.report("giving the last rows to {} bins", len(self.planes))
            ending = transport.auction(
                passes.tiles_only(self.rows),
                self.coords,
                self.planes,
                self.labels,
                self.bins.totals,
                self.lifts,
                floors.weight,
                floors.effective_rows,
                surplus,
                made,
                min(size, n_bids - made),
            )
            if ending != transport.SHORT:
                break
        if is_lazy(self.rows.scores):  # then the auction has kept the weights' totals alone
            self._recount()
        self._reassign()
        return ending

    def _recount(self) -> None:
        self.bins.totals[:] = passes.count_totals(
            self.rows, self.labels, len(self.planes), self.coords, self.workers
        )

    def _reassign(self) -> None:
        change = passes.reassign(self.rows, self.planes, self.labels, self.coords, self.workers)
        np.add(self.bins.totals, change, out=self.bins.totals)

    def _newton_step(self, needs: Floats) -> Floats:
        rivals = np.empty(len(self.rows.tiles) * TILE, np.int32)
        gaps = np.empty(len(rivals), np.float32)

        def find(part: Rows, span: slice) -> None:
            runners_up(part, self.planes, rivals[span], gaps[span])

        passes.over_spans(find, passes.tiles_only(self.rows), 2 * self.planes.size, self.workers)
        lifts = self.lifts.copy()
        weights = np.abs(self.bins.totals[:, WEIGHT])
        self._borders[:] = 0.0
        transport.solve_lifts(
            passes.tiles_only(self.rows), self.labels, rivals, gaps, weights, needs, lifts, self._borders
        )
        return np.asarray(lifts - lifts.min() - self.lifts)

    def _lift_by(self, changes: Floats, counts: Floats) -> None:
        """Change the lifts. A plane far out can swamp its neighbours at a stroke, and then falls back."""
        self._raise(changes)
        for _ in range(MOST_HALVINGS):
            swollen = (self.bins.totals[:, COUNT] > MOST_GROWTH * counts + FEW_ROWS) & (changes > 0)
            if not swollen.any():
                return
            changes = np.where(swollen, changes / 2, changes)
            self._raise(np.where(swollen, -changes, 0.0))

    def _raise(self, changes: Floats) -> None:
        self.lifts += changes
        self.planes[:, -1] += changes
        self._reassign()
