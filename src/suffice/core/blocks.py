"""A source is a sequence of row blocks, so that one set of kernels serves memory, files and clusters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.workers import Workers

Outcome = TypeVar("Outcome")

BLOCK_ROWS = 1 << 15
UNIT_WEIGHTS = np.empty(0)
UNIT_WEIGHTS.setflags(write=False)


class Block(NamedTuple):
    """Consecutive rows, float64 and C-contiguous."""

    scores: Floats  # [rows, columns]
    weights: Floats  # [rows]; empty when every weight is 1
    start: int  # how many rows come before

    def all_weights(self) -> Floats:
        return self.weights if len(self.weights) else np.ones(len(self.scores))

    def pieces(self) -> list["Block"]:
        return [
            Block(self.scores[at : at + BLOCK_ROWS], self.weights[at : at + BLOCK_ROWS], self.start + at)
            for at in range(0, len(self.scores), BLOCK_ROWS)
        ]


class Source(Protocol):
    @property
    def names(self) -> tuple[str, ...] | None:
        """The columns' names, if they have any."""

    @property
    def n_columns(self) -> int: ...

    def map(self, task: Callable[[Block], Outcome], workers: Workers) -> Iterable[Outcome]:
        """Apply `task` to every block, wherever it lives, and give the outcomes in the rows' order."""

    def locate(self, row: int) -> str:
        """Say where a row is, for a message."""


@dataclass(frozen=True)
class MemorySource:
    scores: Floats
    weights: Floats
    names: tuple[str, ...] | None = None

    @property
    def n_columns(self) -> int:
        return int(self.scores.shape[1])

    @property
    def whole(self) -> Block:
        return Block(self.scores, self.weights, 0)

    def map(self, task: Callable[[Block], Outcome], workers: Workers) -> list[Outcome]:
        return workers.map(task, self.whole.pieces(), 16 * self.scores.size)

    def locate(self, row: int) -> str:
        return f"row {row}"


def column_names(source: Source) -> tuple[str, ...]:
    """Name the columns for display, by their position if they have no names."""
    return source.names or tuple(f"score_{index}" for index in range(source.n_columns))
