"""A source is a sequence of row blocks, so that one set of kernels serves memory, files and clusters."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from suffice.core.arrays import Floats, read_only
from suffice.core.errors import InputError
from suffice.core.limits import MOST_PARAMETERS
from suffice.core.workers import Workers

Outcome = TypeVar("Outcome")
Sum = TypeVar("Sum")

BLOCK_ROWS = 1 << 15
UNIT_WEIGHTS = read_only(np.empty(0))
NO_FEATURES = read_only(np.empty((0, 0)))


class Block(NamedTuple):
    """Consecutive rows, float64 and C-contiguous."""

    scores: Floats  # [rows, columns]
    weights: Floats  # [rows]; empty when every weight is 1
    start: int  # how many rows come before
    features: Floats = NO_FEATURES  # [rows, features] that a rule reads in place of the scores

    def all_weights(self) -> Floats:
        return self.weights if len(self.weights) else np.ones(len(self.scores))

    def part(self, rows: Any, start: int = 0) -> "Block":
        """Select rows, by slice, mask or positions."""
        weights, features = (
            _select(array, rows) if len(array) else array for array in (self.weights, self.features)
        )
        return Block(_select(self.scores, rows), weights, start, features)

    def gaps(self) -> "Block":
        """Return, without weight, a row for each feature that is ever missing.

        Added to a part of the rows, they tell a rule that it needs a place for missing values.
        """
        missing = np.isnan(self.features)
        rows = (
            np.unique(missing.argmax(axis=0)[missing.any(axis=0)]) if missing.any() else np.empty(0, np.int64)
        )
        return self.part(rows)._replace(weights=np.zeros(len(rows)))

    def pieces(self) -> list["Block"]:
        if 0 < len(self.scores) <= BLOCK_ROWS:
            return [self]
        starts = range(0, len(self.scores), BLOCK_ROWS)
        return [self.part(slice(at, at + BLOCK_ROWS), self.start + at) for at in starts]


def _select(array: Floats, rows: Any) -> Floats:
    # For short rows, `take` is several times as fast as indexing.
    return (
        array.take(rows, axis=0) if isinstance(rows, np.ndarray) and rows.dtype.kind == "i" else array[rows]
    )


def score_block(scores: Floats, weights: Floats | None, start: int, features: Floats = NO_FEATURES) -> Block:
    """A row without weight may hold anything, so scores that are not finite there are read as zero."""
    if weights is None:
        return Block(scores, UNIT_WEIGHTS, start, features)
    if np.count_nonzero(weights) < len(weights) and not np.isfinite(scores[weights == 0]).all():
        scores = np.where((weights == 0)[:, None] & ~np.isfinite(scores), 0.0, scores)
    return Block(scores, weights, start, features)


def check_parameters(n_columns: int, what: str) -> None:
    if not 0 < n_columns <= MOST_PARAMETERS:
        raise InputError(
            f"{what} has {n_columns:,} columns, and must have 1 to {MOST_PARAMETERS}: "
            "one row for each event and one column for each parameter."
        )


def join(blocks: Sequence[Block]) -> Block:
    scores, weights, _, features = zip(*blocks, strict=True)
    present = [array for array in features if len(array)] or [NO_FEATURES]
    return Block(np.concatenate(scores), np.concatenate(weights), 0, np.concatenate(present))


class Source(Protocol):
    @property
    def names(self) -> tuple[str, ...] | None:
        """The columns' names, if they have any."""

    @property
    def n_columns(self) -> int: ...

    @property
    def estimated_by(self) -> str | None:
        """What estimated the scores, if they are known not to be exact."""

    def map(self, task: Callable[[Block], Outcome], workers: Workers) -> Iterable[Outcome]:
        """Apply `task` to every block, wherever it lives, and give the outcomes in the rows' order."""

    def add_up(self, task: Callable[[Block], Sum], workers: Workers) -> Sum:
        """Add the outcomes of `task`, which has at least one, without holding them all."""

    def locate(self, row: int) -> str:
        """Say where a row is, for a message."""


@dataclass(frozen=True, eq=False)
class MemorySource:
    scores: Floats
    weights: Floats
    names: tuple[str, ...] | None = None
    estimated_by: str | None = None
    features: Floats = field(default_factory=lambda: NO_FEATURES)
    places: Callable[[int], str] = "row {}".format

    def __post_init__(self) -> None:
        if not len(self.scores):
            raise InputError("scores has no rows.")

    @property
    def n_columns(self) -> int:
        return int(self.scores.shape[1])

    @property
    def whole(self) -> Block:
        return Block(self.scores, self.weights, 0, self.features)

    def map(self, task: Callable[[Block], Outcome], workers: Workers) -> list[Outcome]:
        whole = self.whole
        if len(self.scores) <= BLOCK_ROWS:
            return [task(whole)]
        # Each block is cut when its turn comes, as lazy scores are converted then.
        starts = range(0, len(self.scores), BLOCK_ROWS)
        return workers.map(
            lambda at: task(whole.part(slice(at, at + BLOCK_ROWS), at)), starts, 16 * self.scores.size
        )

    def add_up(self, task: Callable[[Block], Sum], workers: Workers) -> Sum:
        return reduce(operator.add, self.map(task, workers))

    def locate(self, row: int) -> str:
        return self.places(row)


def source_like(block: Block, like: Source) -> MemorySource:
    """Make a source of some rows that came from another."""
    return MemorySource(
        block.scores, block.weights, like.names, like.estimated_by, block.features, like.locate
    )


def column_names(source: Source) -> tuple[str, ...]:
    """Name the columns for display, by their position if they have no names."""
    return source.names or tuple(f"score_{index}" for index in range(source.n_columns))
