"""The one search over labels: from any start to exchange-stable ones, working mostly near the borders."""

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.kernels import exchange, lloyd, totals
from suffice.binning.kernels.updates import make_moves_by_updates
from suffice.binning.layout import (
    ALL_PLANES,
    COUNT,
    LOG_DET,
    WEIGHT,
    Bins,
    Coordinates,
    LloydOptions,
    Rows,
    empty_bins,
)
from suffice.core import progress
from suffice.core.arrays import Floats, Labels, Positions, Singles
from suffice.core.workers import Workers

OPTIONS = LloydOptions(50, 1.6, 0.8, 0.0, 0.03)
DRIFT = 30  # with more rows than this on the move, Lloyd steps beat single moves
CROWD = 0.03  # with more than this share flagged, the borders are far from where they will end
LEAST_BORDER, MOST_BORDER, MOST_BORDER_ROWS = 0.03, 0.15, 1 << 19
MANY = 500
STRIP_PER_MOVE, CROSSED = 400, 0.05
FEW_ROWS = 1000  # too few to be worth picking a border from
INNER_ROUNDS = 4
# Only the sweep over all rows vouches for stability, so a border's screen may ignore most rounding.
INNER_CAUTION = 1 / 32
# Totals are kept by adding and subtracting, which swamps a bin this light.
LIGHT = 1e-4
MOST_IDLE_SWEEPS = 50  # that move rows for gains lost in rounding, and so could go round in circles
# Sorting rows by their border pays if it saves this many multiply-adds a step, beyond these few a row.
WORTH_SORTING, FEW_PRODUCTS = 1 << 19, 64
DEAR_METRIC = 1 << 15  # multiply-adds, past which updating it after a move beats deriving it
DEAR_PER_ROW = 256
NO_VALUES = np.empty(0)


class Labelling:
    """Labels for rows, their exact totals, and a record of how they came about.

    `others` are the totals of rows that are not here, and stay in their bins.
    """

    def __init__(
        self,
        rows: Rows,
        coords: Coordinates,
        labels: Labels,
        n_bins: int,
        workers: Workers,
        others: Floats | float = 0.0,
    ) -> None:
        self.rows = rows
        self.coords = coords
        self.labels = labels
        self.workers = workers
        self.others = others
        self.bins: Bins = empty_bins(coords, n_bins)
        self.value = -np.inf
        self.margins: Singles | None = None  # of the present labels, if the last sweep found nothing to move
        self.history: list[float] = []  # the value after every change of labels that was kept
        self.moves = self.scans = self.proposals = self.steps = 0

    def recount(self) -> None:
        self.margins = None
        n_bins = len(self.bins.totals)
        own = passes.count_totals(self.rows, self.labels, n_bins, self.coords, self.workers)
        np.add(own, self.others, out=self.bins.totals)
        self.evaluate()

    def evaluate(self) -> None:
        self.value = totals.evaluate(self.coords, self.bins)

    def record(self) -> None:
        self.history.append(self.value)

    def relabel(self, order: Labels) -> None:
        """Make bin `order[k]` bin k."""
        totals.renumber(self.labels, order.argsort().astype(np.int32))
        self.bins.totals[:] = self.bins.totals[order]
        self.evaluate()

    def planes(self) -> Floats:
        """Return the planes that send a row to the nearest mean, in the criterion's own metric."""
        return passes.nearest_planes(self.bins, passes.gradient(self.coords, self.bins))

    def move_margins(self) -> Singles:
        self.scans += 1
        return passes.move_margins(self.rows, self.labels, self.bins, self.coords, self.workers)

    def settle(self) -> Singles:
        """Move rows until none gains, and return their margins."""
        idle = 0
        while idle < MOST_IDLE_SWEEPS:
            progress.report("sweep {}, objective {:.8f}", self.scans + 1, self.value)
            before = self.value
            margins = self.move_margins()
            self.margins = None
            if not self._round(self.rows, self.labels, margins):
                self.margins = margins
                break
            if self.bins.totals[:, WEIGHT].min() * self.coords.per_weight < LIGHT:
                self.recount()
            else:
                self.evaluate()
            self.record()
            if not self.value > before + 1e-14:
                idle += 1
        return margins

    def make_moves(self, rows: Rows, labels: Labels, positions: Positions, values: Floats = NO_VALUES) -> int:
        """Make the best move of each listed row that gains. `values` gets the value after each."""
        coords = self.coords
        bins = self.bins
        per_metric = bins.means.size * len(coords.base)
        by_updates = (
            per_metric > DEAR_METRIC and coords.code == LOG_DET and self.value > -np.inf and not len(values)
        )
        moved = 0
        for part in passes.slices(len(positions), bins.means.size if by_updates else per_metric):
            progress.report("{:,} single moves, objective {:.8f}", self.moves + moved, self.value)
            some, own, places = passes.within_reach(rows, labels, positions[part], coords)
            if by_updates:
                moved += make_moves_by_updates(some, coords, bins, own, places)
            else:
                moved += exchange.make_moves(some, coords, bins, own, places, NO_VALUES, values[moved:])
            if own is not labels:
                labels[positions[part]] = own
        self.moves += moved
        return moved

    def _round(self, rows: Rows, labels: Labels, margins: Singles) -> int:
        """Act on one screen of some rows, and return how many moved."""
        flagged = passes.at_most(margins, 0.0, 1024)
        if self.bins.means.size * len(self.coords.base) > max(DEAR_METRIC, len(labels) * DEAR_PER_ROW):
            # Each Lloyd step or border would derive the metric, and with so few rows a bin gain little.
            return self.make_moves(rows, labels, flagged)
        if len(flagged) > max(CROWD * len(labels), DRIFT) and (moved := self._lloyd(rows, labels)):
            return moved
        if len(flagged) > MANY:
            # Single moves are dear, so if most would gain, Lloyd steps near the borders go first.
            some = flagged[:: len(flagged) // 64].copy()
            gaining = np.count_nonzero(
                passes.best_moves(rows, labels, self.bins, self.coords, some)[0]
            ) / len(some)
            if gaining > 0.5 and (moved := self._settle_border(rows, labels, margins, len(flagged))):
                return moved
        moved = self.make_moves(rows, labels, flagged)
        return moved and moved + self._settle_border(rows, labels, margins, moved)

    def _settle_border(self, rows: Rows, labels: Labels, margins: Singles, n_moving: int) -> int:
        """Settle the rows with the least margins by themselves, and return how many moved."""
        n_rows = len(labels)
        share = min(
            max(LEAST_BORDER, STRIP_PER_MOVE * n_moving / n_rows), MOST_BORDER, MOST_BORDER_ROWS / n_rows
        )
        if n_rows <= FEW_ROWS:
            return 0
        limit = max(passes.rough_quantile(margins, share), 0.0)
        near = passes.all_at_most(margins, limit, 1.5 * share, self.workers)
        if len(near) > 4 * share * n_rows:
            return 0
        border = passes.take(rows, near, self.coords, self.workers)
        choices = ALL_PLANES
        if n_moving > DRIFT and len(near) * (self.bins.means.size - FEW_PRODUCTS) > WORTH_SORTING:
            order, choices = passes.along_borders(
                border, labels.take(near), self._float32_planes(), self.workers
            )
            border = passes.take(border, order, self.coords, self.workers)
            near = near.take(order)
        own = labels.take(near)
        moved = self._lloyd(border, own, choices) if n_moving > DRIFT else 0
        # Borders that have crossed much of this strip will soon leave it, so polishing it would be wasted.
        for _ in range(INNER_ROUNDS if moved <= CROSSED * len(own) else 0):
            margins = passes.move_margins(border, own, self.bins, self.coords, self.workers, INNER_CAUTION)
            if not (more := self._round(border, own, margins)):
                break
            moved += more
        labels[near] = own
        return moved

    def _float32_planes(self) -> Singles:
        planes = np.zeros((len(self.bins.totals), len(self.coords.base) + 1), np.float32)
        lloyd.planes_from_means(self.coords, self.bins, planes)
        return planes

    def _lloyd(self, rows: Rows, labels: Labels, choices: Labels = ALL_PLANES) -> int:
        """Propose a run of Lloyd steps, keep it only if it gains and empties no bin, and count the moves."""
        coords = self.coords
        bins = self.bins
        before = totals.evaluate(coords, bins)
        old_labels, old_totals = labels.copy(), bins.totals.copy()
        self.proposals += 1
        value = passes.run_lloyd(
            rows, coords, self._float32_planes(), labels, bins, OPTIONS, self.workers, choices
        )
        # The margin keeps rounding in the totals from passing for a gain, again and again.
        if value > before + 1e-13 and bins.totals[:, COUNT].all():
            self.steps += 1
            return int(np.count_nonzero(old_labels != labels))
        labels[:] = old_labels
        bins.totals[:] = old_totals
        totals.evaluate(coords, bins)
        return 0
