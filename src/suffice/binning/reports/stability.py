"""Whether any single move would gain."""

import math
from dataclasses import dataclass

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.layout import Bins, Coordinates, Rows
from suffice.binning.reports.base import TableResult
from suffice.core.arrays import Labels
from suffice.core.workers import Workers
from suffice.display.summary import Summary

TOLERANCE = 1e-10


@dataclass(frozen=True, repr=False, eq=False)
class StabilityReport(TableResult):
    """Whether moving one row to another bin would gain.

    Attributes
    ----------
    stable : bool
    best_gain : float
        What the best move adds to the objective: 0 if none gains, and infinite if the labels keep nothing
        along some direction.
    row, to_bin : int or None
        That move.

    Examples
    --------
    >>> import suffice as sf
    >>> sf.exchange_stability_report([-2.0, -1.0, 1.0, 2.0], [0, 0, 1, 1]).stable
    True
    """

    stable: bool
    best_gain: float
    row: int | None = None
    to_bin: int | None = None

    def summary(self) -> Summary:
        if self.stable:
            verdict = f"exchange-stable: no single move gains over {TOLERANCE:g}"
        elif self.row is None:
            verdict = "not exchange-stable: they keep nothing along some direction"
        else:
            verdict = (
                f"not exchange-stable: moving row {self.row} to bin {self.to_bin} gains {self.best_gain:.3g}"
            )
        return Summary(f"The labels are {verdict}.", self.roles.facts())


SINGULAR_LABELS = StabilityReport(False, math.inf)


def best_single_move(
    rows: Rows, coords: Coordinates, labels: Labels, bins: Bins, workers: Workers, signed: bool = False
) -> StabilityReport:
    if signed:  # the screen's bound needs positive weights
        flagged = np.arange(len(labels))
    else:
        flagged = passes.at_most(passes.move_margins(rows, labels, bins, coords, workers), 0.0, 1024)
    gains, targets = passes.best_moves(rows, labels, bins, coords, flagged)
    if not gains.any():
        return StabilityReport(True, 0.0)
    best = int(gains.argmax())
    return StabilityReport(
        bool(gains[best] <= TOLERANCE), float(gains[best]), int(flagged[best]), int(targets[best])
    )
