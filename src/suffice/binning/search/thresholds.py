"""The places at which one observable may be cut."""

import math
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from suffice.core.arrays import Floats, Labels, Positions
from suffice.core.errors import InputError


@dataclass(frozen=True)
class Thresholds:
    """Gaps between neighbouring values. Cell c lies between gaps c − 1 and c, and one more holds NaN."""

    below: Floats
    above: Floats  # equal to `below` where the edge is already chosen

    @property
    def n_cells(self) -> int:
        return len(self.above) + 1

    def cells(self, values: Floats) -> Labels:
        cells = self.above.searchsorted(values, side="right").astype(np.int32)
        cells[np.isnan(values)] = self.n_cells
        return cells

    def edge(self, gap: int) -> float:
        """Return a number with few digits from the middle half of a gap."""
        low, high = float(self.below[gap]), float(self.above[gap])
        middle = low / 2 + high / 2
        reach = high / 4 - low / 4
        for trial in (0.0, *(float(f"{middle:.{digits}e}") for digits in range(17))):
            if abs(trial - middle) <= reach and low < trial <= high:
                return trial
        return high


def find_thresholds(values: Floats, most_gaps: int, round_to: float | str | None = None) -> Thresholds:
    """Use every gap, or if there are too many, gaps spread by rank that grow denser towards both ends."""
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    step = None if round_to is None or not len(ordered) else _step(ordered, round_to)
    multiples = ordered if step is None else np.floor(ordered / float(step) + 1e-9)
    gaps = np.flatnonzero(multiples[1:] != multiples[:-1])
    if len(gaps) > most_gaps:
        gaps = gaps[thin_places(len(gaps), most_gaps)]
    if step is None:
        return Thresholds(ordered[gaps], ordered[gaps + 1])
    middles = (multiples[gaps] + multiples[gaps + 1] + 1) // 2
    edges = np.unique([float(int(multiple) * step) for multiple in middles.tolist()]).astype(np.float64)
    return Thresholds(edges, edges)


def thin_places(count: int, most: int) -> Positions:
    """Choose at most `most` of `count` places, with both ends. Tails carry information out of proportion."""
    if count <= most:
        return np.arange(count)
    ends = np.geomspace(1, count // 2, most // 8).astype(np.int64) - 1
    even = np.linspace(0, count - 1, most - 2 * len(ends)).astype(np.int64)
    return np.unique(np.concatenate([even, ends, count - 1 - ends]))


def _step(ordered: Floats, round_to: Any) -> Decimal:
    if isinstance(round_to, str) and round_to == "auto":
        width = float(ordered[-1 - len(ordered) // 20] - ordered[len(ordered) // 20]) or float(
            np.ptp(ordered)
        )
        return Decimal(10) ** math.floor(math.log10(width / 20)) if width else Decimal(1)
    if (
        isinstance(round_to, bool | str)
        or not isinstance(round_to, Real)
        or not 0 < float(round_to) < math.inf
    ):
        raise InputError(f"round_to must be a positive step, such as 5 or 0.01, or 'auto', not {round_to!r}.")
    if max(abs(ordered[0]), abs(ordered[-1])) > 1e14 * float(round_to):
        raise InputError(f"round_to={round_to:g} is finer than the values' own digits. Give a larger step.")
    return Decimal(repr(float(round_to)))
