"""In a small table single rows pin the borders short of their best place. A little heat frees them."""

import numpy as np

from suffice.binning import rows as passes
from suffice.binning.kernels import exchange
from suffice.binning.search.settle import NO_VALUES, Labelling

MOST_ROWS = 8192  # the gain falls quickly with the rows
ROWS_PER_BIN = 32
MOST_WORK = 1 << 27
COOLING = np.r_[np.linspace(8.0, 0.0, 10), 0.0]
EXPONENTIALS = -np.log(np.arange(1, 1010) * 0.6180339887498949 % 1)  # evenly spread exponential draws


def anneal(state: Labelling) -> None:
    """Settle, let the rows nearest the borders make small losing moves, and keep the end only if it gains."""
    bins = state.bins
    n_rows = len(state.labels)
    count = min(ROWS_PER_BIN * len(bins.totals), n_rows // 2)
    if n_rows > MOST_ROWS or count * len(COOLING) * bins.means.size * len(bins.root) > MOST_WORK:
        return
    margins = state.settle()
    near = passes.at_most(margins, passes.rough_quantile(margins, count / n_rows), n_rows)[: 2 * count]
    temperatures = COOLING.repeat(len(near)) * EXPONENTIALS.take(
        np.arange(len(COOLING) * len(near)), mode="wrap"
    )
    before = state.value
    old_labels = state.labels.copy()
    exchange.make_moves(
        state.rows, state.coords, bins, state.labels, np.tile(near, len(COOLING)), temperatures, NO_VALUES
    )
    state.recount()
    if state.value > before + 1e-12:
        state.record()
    else:
        state.labels[:] = old_labels
        state.recount()
