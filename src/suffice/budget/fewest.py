"""The one meaning of "auto": the fewest bins that come within a slack of the best."""

import numpy as np
from numpy.typing import ArrayLike


def fewest_within(losses: ArrayLike, slack: ArrayLike, best: ArrayLike | None = None) -> int | None:
    """Return the position of the first candidate that loses at most `slack` more than the best, if any does.

    Parameters
    ----------
    losses : array, [candidates] or [candidates, figures]
        In order of rising count. Lower is better, and NaN marks a count that could not be measured. Every
        figure must be within its slack. Pass logarithms for a relative slack.
    slack : float, or an array that broadcasts with `losses`
    best : float or array, optional
        What to compare with. By default each figure's least loss.
    """
    table = np.asarray(losses, np.float64)
    least = np.fmin.reduce(table, axis=0) if best is None else np.asarray(best)
    close = (table <= least + np.asarray(slack)).reshape(len(table), -1).all(axis=1)
    return int(close.argmax()) if close.any() else None
