"""A grid over a box, in place of events."""

import math
import warnings
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.checks import whole_number
from suffice.core.errors import InputError, SufficeWarning
from suffice.core.score_table import ScoreTable
from suffice.scores.arguments import interval

MOST_POINTS = 2**22
_DEFAULT_POINTS = (4096, 256, 48, 24)  # along each axis, by the number of dimensions
# Many short Gauss-Legendre panels: accurate for smooth integrals, and even enough to place borders.
_PANEL = 4
_TOLERANCE = 0.01

Scorer = Callable[[Any, Floats], ScoreTable]


def integrate(
    score: Scorer, density: Callable[[Any], Floats], box: Any, n_points: int | None, total: float | None
) -> ScoreTable:
    """Return the weighted scores of the grid. `total` is what the density should integrate to."""
    sides = _sides(box)
    n_points = _DEFAULT_POINTS[len(sides) - 1] if n_points is None else whole_number("n_points", n_points, 1)
    panels = 2 * math.ceil(n_points / (2 * _PANEL))
    if (size := (panels * _PANEL) ** len(sides)) > MOST_POINTS:
        raise InputError(
            f"The grid would have {size:,} points, and the limit is {MOST_POINTS:,}. "
            "Lower n_points, or use simulated events."
        )
    (table, fine), (_, coarse) = (_on_grid(score, density, box, sides, n) for n in (panels, panels // 2))
    if (np.abs(coarse - fine) > _TOLERANCE * fine).any():
        _warn(
            f"The information changes by over {_TOLERANCE:.0%} on a grid half as fine. "
            "Raise n_points, or narrow the box."
        )
    elif total is not None and abs(fine[0] / total - 1) > _TOLERANCE:
        _warn(
            f"The model integrates to {fine[0]:.4g} over the box, not {total:.4g}. "
            "Widen the box, or normalise the densities."
        )
    return table


def _sides(box: Any) -> list[tuple[float, float]]:
    pairs = list(box.values()) if isinstance(box, Mapping) else box if _has_pairs(box) else [box]
    sides = [interval(pair, "Each side of box") for pair in pairs]
    if not 0 < len(sides) <= len(_DEFAULT_POINTS):
        raise InputError(
            f"box has {len(sides)} dimensions, and must have 1 to {len(_DEFAULT_POINTS)}. "
            "Use simulated events for more."
        )
    if not np.isfinite(sides).all():
        raise InputError("box must be finite. Cut it off where the density is negligible.")
    return sides


def _has_pairs(box: Any) -> bool:
    return hasattr(box, "__len__") and any(hasattr(side, "__len__") for side in box)


def _on_grid(
    score: Scorer, density: Callable[[Any], Floats], box: Any, sides: list[tuple[float, float]], panels: int
) -> tuple[ScoreTable, Floats]:
    """Return the table, and its total weight followed by the information on each parameter."""
    nodes, shares = np.polynomial.legendre.leggauss(_PANEL)
    unit = (np.arange(panels)[:, None] + (nodes + 1) / 2).ravel() / panels
    axes = [low + (high - low) * unit for low, high in sides]
    columns = [axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")]
    widths = [np.tile(shares, panels) * (high - low) / (2 * panels) for low, high in sides]
    weights = density(_points(box, columns)) * reduce(np.multiply.outer, widths).ravel()
    if not np.isfinite(weights).all():
        where = ", ".join(f"{column[np.isfinite(weights).argmin()]:g}" for column in columns)
        raise InputError(f"The density is not finite at ({where}). Narrow the box, or return 0 there.")
    if not weights.any():
        raise InputError("The density is zero all over the grid. Put the box closely around the events.")
    # Far enough out, a density has too few digits left to differentiate, and its weight adds nothing.
    kept = weights > 1e-100 * weights.max()
    table = score(_points(box, [column[kept] for column in columns]), weights[kept])
    return table, np.r_[weights.sum(), weights[kept] @ table.values**2]


def _points(box: Any, columns: list[Floats]) -> Any:
    if isinstance(box, Mapping):
        return dict(zip(box, columns, strict=True))
    return np.column_stack(columns) if _has_pairs(box) else columns[0]


def _warn(message: str) -> None:
    warnings.warn(message, SufficeWarning, stacklevel=4)
