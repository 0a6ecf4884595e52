"""Ways for a rule to tell an event's fold, so that the event meets the model that never saw it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats, Positions
from suffice.core.errors import InputError
from suffice.rules import saved

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class IdFolds:
    """By the event's identifier, which is the last column. Its shifted copies share its fold."""

    kind = "event"

    def __call__(self, values: Floats, n_folds: int) -> Positions:
        return (id_draws(values[:, -1]) * n_folds).astype(np.int64)

    def content(self) -> dict[str, Any]:
        return {"kind": self.kind}


@dataclass(frozen=True, eq=False)
class SliceFolds:
    """By thin parallel slices of the features: ⌊direction · x⌋, modulo the number of folds.

    Missing values count as 0. Unlike a hash, rounding moves only the few events at a slice's very edge.
    """

    direction: Floats  # over the first columns

    kind = "slices"

    def __post_init__(self) -> None:
        object.__setattr__(self, "direction", saved.numbers(self.direction, "direction", None))

    def __call__(self, values: Floats, n_folds: int) -> Positions:
        heights = np.zeros(len(values))
        # Column by column, so that an event's rounding does not depend on its place among the rows.
        for slope, column in zip(self.direction, values.T, strict=False):
            heights += slope * np.where(np.isnan(column), 0.0, column)
        return (np.floor(np.nan_to_num(heights)) % n_folds).astype(np.int64)

    def content(self) -> dict[str, Any]:
        return {"kind": self.kind, "direction": self.direction.tolist()}


@dataclass(frozen=True)
class HashFolds:
    """By a hash of all features at float32 precision. Only rules saved in format version 1 have this."""

    kind = "hash"

    def __call__(self, values: Floats, n_folds: int) -> Positions:
        state = np.zeros(len(values), np.uint64)
        for column in values.T:
            single = np.nan_to_num(column, nan=1.25e37).clip(-3e38, 3e38).astype(np.float32)
            state = _stirred(state ^ (single + np.float32(0)).view(np.uint32))
        return ((state >> np.uint64(8)) % np.uint64(n_folds)).astype(np.int64)

    def content(self) -> dict[str, Any]:
        return {"kind": self.kind}


Folds = IdFolds | SliceFolds | HashFolds


def folds_from(content: Any) -> Folds | None:
    if content is None:
        return None
    if content in ({"kind": IdFolds.kind}, {"kind": HashFolds.kind}):
        return IdFolds() if content["kind"] == IdFolds.kind else HashFolds()
    kind, direction = saved.entries(content, "kind", "direction")
    if kind != SliceFolds.kind:
        raise InputError(f"The kind of folds, {kind!r}, is unknown.")
    return SliceFolds(direction)


def id_draws(ids: Floats) -> Floats:
    """Spread identifiers evenly between 0 and 1, whatever pattern they follow."""
    state = _stirred(_stirred(_stirred(ids.astype(np.uint64) + np.uint64(1))))
    return np.asarray((state >> np.uint64(11)) / 2.0**53)


def _stirred(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    state = state * GOLDEN
    return state ^ (state >> np.uint64(29))
