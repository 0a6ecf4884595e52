"""Dask collections as a source. Tasks run on whatever scheduler is active, and only their outcomes travel."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import dask
import dask.array
import numpy as np

from suffice.core import progress
from suffice.core.blocks import NO_FEATURES, Block, Outcome, Sum
from suffice.core.errors import InputError
from suffice.core.inputs import Names, as_matrix, is_dask, memory_source
from suffice.core.workers import Workers

FAN_IN = 16


class DaskSource:
    """`companion` is one more column for each row, such as its label. It reaches tasks as the features."""

    estimated_by = None

    def __init__(self, scores: Any, weights: Any, wanted: Names = None, companion: Any = None) -> None:
        self.wanted, self.passes = wanted, 0
        is_frame = not isinstance(scores, dask.array.Array)
        if not is_frame and scores.ndim == 2:
            scores = scores.rechunk({1: -1})
        example = scores._meta_nonempty[:1] if is_frame else np.zeros((1, *scores.shape[1:]))
        probe = memory_source(
            example, weights if weights is None or isinstance(weights, str) else [1.0], wanted
        )
        self.names, self.n_columns = probe.names, probe.n_columns
        parts, lengths = _parts(scores), _lengths(scores)
        if not sum(lengths):
            raise InputError("scores has no rows.")
        starts = [0, *accumulate(lengths)]
        others = (
            _aligned(column, lengths, what) for column, what in ((weights, "weights"), (companion, "labels"))
        )
        self.parts = [
            row
            for row, length in zip(zip(parts, *others, starts, strict=False), lengths, strict=True)
            if length
        ]

    def map(self, task: Callable[[Block], Outcome], workers: Workers) -> list[Outcome]:
        return [outcome for outcomes in self._compute(self._tasks(task)) for outcome in outcomes]

    def add_up(self, task: Callable[[Block], Sum], workers: Workers) -> Sum:
        sums = [dask.delayed(_total)(outcomes) for outcomes in self._tasks(task)]
        while len(sums) > 1:
            sums = [dask.delayed(_total)(sums[at : at + FAN_IN]) for at in range(0, len(sums), FAN_IN)]
        total: Sum = self._compute(sums)[0]
        return total

    def locate(self, row: int) -> str:
        return f"row {row}"

    def _tasks(self, task: Callable[[Block], Any]) -> list[Any]:
        return [
            dask.delayed(_Run(task, self.wanted), name="suffice", pure=False)(*part) for part in self.parts
        ]

    def _compute(self, tasks: Sequence[Any]) -> Any:
        self.passes += 1
        progress.report("pass {} over {:,} partitions", self.passes, len(self.parts))
        return dask.compute(*tasks)


class _Run:
    """A plain object, so that Dask does not take the task's own tuples apart."""

    def __init__(self, task: Callable[[Block], Any], wanted: Names) -> None:
        self.task, self.wanted = task, wanted

    def __call__(self, scores: Any, weights: Any, companion: Any, start: int) -> list[Any]:
        source = memory_source(scores, weights, self.wanted)
        features = NO_FEATURES if companion is None else as_matrix(companion, "labels")[0]
        return [self.task(piece) for piece in Block(source.scores, source.weights, start, features).pieces()]


def _total(items: Sequence[Sum]) -> Sum:
    return reduce(operator.add, items)


def _parts(collection: Any) -> list[Any]:
    parts = collection.to_delayed()
    return list(parts.ravel() if isinstance(parts, np.ndarray) else parts)


def _lengths(collection: Any) -> list[int]:
    chunks = collection.chunks[0] if isinstance(collection, dask.array.Array) else [np.nan]
    if np.isnan(chunks).any():
        chunks = dask.compute(*(dask.delayed(len)(part) for part in _parts(collection)))
    return [int(length) for length in chunks]


def _aligned(column: Any, lengths: list[int], what: str) -> list[Any]:
    """Cut one more column into the same parts as the scores."""
    if column is None or isinstance(column, str):
        return [column] * len(lengths)
    if not is_dask(column):
        column = dask.array.from_array(np.asarray(column))
    if (own := _lengths(column)) == lengths:
        return _parts(column)
    if sum(own) != sum(lengths):
        raise InputError(f"{what} has {sum(own):,} rows, but scores has {sum(lengths):,}.")
    array = (
        column.to_dask_array(lengths=own)
        if hasattr(column, "to_dask_array")
        else column.compute_chunk_sizes()
    )
    return _parts(array.rechunk({0: tuple(lengths)}))
