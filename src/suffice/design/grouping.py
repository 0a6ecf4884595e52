"""Cells of simulated events, grouped by the binning engine so that a real fit's error is least."""

from suffice.binning.cells import Cells, Floors, best_intervals
from suffice.core.arrays import Positions
from suffice.core.checks import non_negative
from suffice.design.model import FitModel, Ledger

# With ten effective rows a bin's background is known to a third, and other simulation will not find it empty.
SAFE_EFFECTIVE_ROWS = 10.0


def background_floors(min_weight: float | None, min_effective_rows: float | None) -> Floors:
    rows = SAFE_EFFECTIVE_ROWS if min_effective_rows is None else min_effective_rows
    return Floors(non_negative("min_weight", min_weight or 0.0), non_negative("min_effective_rows", rows))


def as_cells(model: FitModel, aim: Ledger, counted: Ledger) -> Cells:
    """The error is that of `aim`, and floors hold for the background of `counted`."""
    interest = range(len(model.signals))
    return Cells(
        model.spreads(aim), model.derivatives(aim).T, model.prior, interest, *model.background(counted)
    )


def best_edges(model: FitModel, aim: Ledger, counted: Ledger, n_bins: int, floors: Floors) -> Positions:
    """Return the first cell of each bin but the first."""
    return best_intervals(as_cells(model, aim, counted), n_bins, floors)[1:]
