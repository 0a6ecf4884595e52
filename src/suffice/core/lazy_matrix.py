"""Large tables that stay as the caller holds them, and become float64 rows a block at a time."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats, read_only

LEAST_ROWS = 1 << 18  # fewer are simply copied


class LazyMatrix:
    """Arrays of real numbers side by side. Choosing rows converts them, and `np.asarray` converts all."""

    ndim = 2

    def __init__(self, parts: Sequence[NDArray[Any]]) -> None:
        self.parts = [part[:, None] if part.ndim == 1 else part for part in parts]
        self.shape = (len(parts[0]), sum(part.shape[1] for part in self.parts))
        self.size = self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Floats:
        """Choose rows by slice, mask or positions."""
        chosen = [part[rows] for part in self.parts]
        return read_only(np.concatenate(chosen, axis=1, out=np.empty((len(chosen[0]), self.shape[1]))))

    def take(self, positions: Any, axis: int) -> Floats:
        assert axis == 0
        return self[positions]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self[:].astype(dtype or np.float64, copy=False)


def in_place(parts: Sequence[Any]) -> Floats | None:
    """Return these arrays as scores that need no whole copy, or None if they are better converted at once."""
    is_plain = all(
        type(part) is np.ndarray and part.dtype.kind in "biuf" and part.ndim in (1, 2) for part in parts
    )
    if not is_plain or len(parts[0]) < LEAST_ROWS or len({len(part) for part in parts}) > 1:
        return None
    if len(parts) == 1 and parts[0].dtype == np.float64 and parts[0].flags.c_contiguous:
        return None
    return cast(Floats, LazyMatrix(parts))


def is_lazy(scores: Floats) -> bool:
    return isinstance(scores, LazyMatrix)
