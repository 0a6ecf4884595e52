"""The best cuts of a curve into separate straight pieces, by dynamic programming."""

import numpy as np

from suffice.knees.config import Floats

SHORTEST_PIECE = 3


def best_cuts(x: Floats, y: Floats, weights: Floats, most: int) -> list[Floats]:
    """Return the places of the best 1, 2, and up to `most` cuts, by weighted least squares."""
    squares = _piece_squares(x, y, weights)
    total, starts, cuts = squares[0], [], []
    for _ in range(min(most, x.size // SHORTEST_PIECE - 1)):
        # One more piece starts at each row, and ends at each column.
        longer = total[:-1, None] + squares[1:]
        total = longer.min(0)
        starts.append(1 + longer.argmin(0))
        firsts = [x.size]
        for start in reversed(starts):
            firsts.append(start[firsts[-1] - 1])
        after = np.array(firsts[:0:-1])
        cuts.append((x[after - 1] + x[after]) / 2)
    return cuts


def _piece_squares(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Return what a line leaves of each piece, as [first point, last point]."""
    # Measured from each piece's own start, so that short pieces lose no digits.
    u, v, w = x - x[:, None], y - y[:, None], np.triu(np.broadcast_to(weights, (x.size, x.size)))
    pieces = np.triu_indices(x.size, SHORTEST_PIECE - 1)
    n, su, sv, uu, uv, vv = ((w * term).cumsum(1)[pieces] for term in (1, u, v, u * u, u * v, v * v))
    squares = np.full(w.shape, np.inf)
    squares[pieces] = vv - sv**2 / n - (uv - su * sv / n) ** 2 / (uu - su**2 / n)
    return squares
