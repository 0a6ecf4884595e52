"""The least that a bin must hold."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suffice.binning.layout import SQUARES, WEIGHT
from suffice.core.arrays import Floats
from suffice.core.checks import non_negative
from suffice.core.errors import InputError

# With signed weights, a bin's total must lie three of its own standard deviations above zero.
SAFE_EFFECTIVE_ROWS = 9.0
ROUNDING = 1 - 1e-12


class FloorError(InputError):
    """No rule was found whose bins all meet the floors."""

    most_bins: int = 0


@dataclass(frozen=True)
class Floors:
    """Least weight and least effective rows, W² / Σw². The weight must be positive in any case."""

    weight: float = 0.0
    effective_rows: float = 0.0
    column: int = WEIGHT  # of the totals
    share: float = 0.0  # of the total, if that is how `weight` was given

    @classmethod
    def given(cls, min_weight: float | None, min_effective_rows: float | None, signed: bool) -> Self:
        if min_effective_rows is None:
            min_effective_rows = SAFE_EFFECTIVE_ROWS if signed else 0.0
        weight = 0.0 if min_weight is None else non_negative("min_weight", min_weight)
        return cls(weight, non_negative("min_effective_rows", min_effective_rows))

    def __bool__(self) -> bool:
        return bool(self.weight > 0 or self.effective_rows > 0)

    def __str__(self) -> str:
        floors = {"min_share": self.share} if self.share else {"min_weight": self.weight}
        floors["min_effective_rows"] = self.effective_rows
        return (
            " and ".join(f"{name}={value:g}" for name, value in floors.items() if value)
            or "a positive weight"
        )

    def met(self, weight: Floats, squares: Floats) -> NDArray[np.bool_]:
        enough: NDArray[np.bool_] = weight > self.weight * ROUNDING
        return enough & (weight * weight >= self.effective_rows * ROUNDING * squares)

    def hold(self, totals: Floats) -> NDArray[np.bool_]:
        return self.met(totals[..., self.column], totals[..., SQUARES])

    def leave_room(self, n_bins: int, weight: float, n_rows: int) -> bool:
        """Say whether rows with this whole weight could fill so many bins at all."""
        return n_bins * self.weight * ROUNDING <= weight and n_bins * self.effective_rows * ROUNDING <= n_rows

    def times(self, factor: float) -> Self:
        return replace(self, weight=self.weight * factor, effective_rows=self.effective_rows * factor)

    def fullness(self, totals: Floats) -> Any:
        """Return each bin's content as a multiple of the floor that it is nearest to breaking."""
        weight = np.maximum(totals[..., self.column], 0.0)
        full = np.where(weight > 0, np.inf, 0.0)
        if self.weight:
            full = np.minimum(full, weight / self.weight)
        if self.effective_rows:
            full = np.minimum(full, effective_rows(weight, totals[..., SQUARES]) / self.effective_rows)
        return full

    def refuse(self, n_bins: int, most_bins: int) -> FloorError:
        bins = f"{n_bins} bins that each have" if n_bins > 1 else "bin that has"
        fits = (
            f"At most {most_bins} would fit: ask for fewer bins"
            if most_bins
            else "Not even one would fit: add rows"
        )
        if self:
            fits += ", or lower the floor"
        error = FloorError(f"Found no {bins} {self}. {fits}.")
        error.most_bins = most_bins
        return error


def effective_rows(weight: Floats, squares: Floats) -> Floats:
    return np.asarray(np.divide(weight * weight, squares, out=np.zeros_like(weight), where=squares > 0))
