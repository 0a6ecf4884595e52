"""The one way that rows are held out.

Each row draws a number between 0 and 1. A held-out share is the rows that drew less than it, and k folds are
k equal slices. The draw depends on the row's number alone, so blocks of any size agree.
"""

import numpy as np
from numpy.typing import NDArray

from suffice.core import seeds
from suffice.core.arrays import Floats, Labels

Strata = NDArray[np.integer] | None


def draws(n_rows: int, seed: int, *, start: int = 0, repeat: int = 0, strata: Strata = None) -> Floats:
    """Return the draws of `n_rows` rows from row `start` on. Each `repeat` is an independent split.

    With `strata`, a whole number for each row of a whole table, the draws of each stratum are spaced evenly.
    Every share and fold then holds its due part of each, to within one row.
    """
    keys = (repeat,) if repeat else ()
    drawn = np.random.Generator(seeds.stream(seed, *keys).advance(start)).random(n_rows)
    if strata is None:
        return drawn
    order = np.lexsort((drawn, strata))
    _, firsts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    ranks = np.arange(n_rows) - np.repeat(firsts, sizes)
    # A random phase for each stratum, or the rows of tiny ones would all fall in the same fold.
    phases = np.repeat(drawn[: len(sizes)], sizes)
    drawn[order] = (ranks + phases) / np.repeat(sizes, sizes)
    return drawn


def folds(
    n_rows: int, n_folds: int, seed: int, *, start: int = 0, repeat: int = 0, strata: Strata = None
) -> Labels:
    """Return each row's fold, from 0."""
    return (draws(n_rows, seed, start=start, repeat=repeat, strata=strata) * n_folds).astype(np.int32)
