"""Dask collections as a source. Tasks run on whatever scheduler is active, and only their outcomes travel."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any
from uuid import uuid4

import dask
import dask.array
import numpy as np
from dask.base import tokenize

from suffice.core import progress
from suffice.core.blocks import NO_FEATURES, Block, Outcome, Sum
from suffice.core.errors import InputError, require
from suffice.core.inputs import Names, as_matrix, is_dask, memory_source
from suffice.core.workers import Workers
from suffice.tables.sources import FileSource
from suffice.tables.table import TablePart

FAN_IN = 16


class Distributed(ABC):
    estimated_by = None
    passes = 0

    @abstractmethod
    def _tasks(self, task: Callable[[Block], Any]) -> list[Any]:
        """Return one delayed list of outcomes for each part of the rows."""

    def map(self, task: Callable[[Block], Outcome], workers: Workers) -> list[Outcome]:
        return [outcome for outcomes in self._compute(self._tasks(task)) for outcome in outcomes]

    def add_up(self, task: Callable[[Block], Sum], workers: Workers) -> Sum:
        sums = [dask.delayed(_total)(outcomes) for outcomes in self._tasks(task)]
        while len(sums) > 1:
            sums = [dask.delayed(_total)(sums[at : at + FAN_IN]) for at in range(0, len(sums), FAN_IN)]
        total: Sum = self._compute(sums)[0]
        return total

    def _compute(self, tasks: Sequence[Any]) -> Any:
        self.passes += 1
        progress.report("pass {} on the cluster", self.passes)
        return dask.compute(*tasks)


class DaskSource(Distributed):
    """`companion` is one more column for each row, such as its label. It reaches tasks as the features."""

    def __init__(self, scores: Any, weights: Any, wanted: Names = None, companion: Any = None) -> None:
        is_frame = not isinstance(scores, dask.array.Array)
        if is_frame and is_dask(weights) and weights.name in list(getattr(scores, "columns", ())):
            weights = weights.name if tokenize(weights) == tokenize(scores[weights.name]) else weights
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

    def locate(self, row: int) -> str:
        return f"row {row}"

    def _tasks(self, task: Callable[[Block], Any]) -> list[Any]:
        run = dask.delayed(_Run(task, self.names), name=f"suffice-{uuid4().hex}")
        return [run(*part) for part in self.parts]


class ClusterFiles(Distributed):
    """Each file is one task, and is read where that runs."""

    def __init__(self, source: FileSource) -> None:
        self.names, self.n_columns, self.locate = source.names, source.n_columns, source.locate
        self.columns = (source.names, source.weight, source.features)
        self.parts = source.table.parts()
        counts = [
            dask.delayed(partial(_count_rows, part), name=f"suffice-{uuid4().hex}")()
            if part.n_rows is None
            else part.n_rows
            for part in self.parts
        ]
        self.starts = [0, *accumulate(dask.compute(*counts))]

    def _tasks(self, task: Callable[[Block], Any]) -> list[Any]:
        return [
            dask.delayed(_Read(task, part, self.columns), name=f"suffice-{uuid4().hex}")(start)
            for part, (start, stop) in zip(self.parts, pairwise(self.starts), strict=True)
            if stop > start
        ]


@contextmanager
def scheduled(scheduler: str) -> Iterator[None]:
    """Run on the scheduler at an address, or on one of Dask's own."""
    if scheduler in ("threads", "processes", "synchronous"):
        with dask.config.set(scheduler=scheduler):
            yield
        return
    try:
        client = require("distributed", "dask", "--scheduler").Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach the scheduler {scheduler!r} ({error}). Give its address, 'threads' or 'processes'."
        ) from None
    with client:
        yield


class _Read:
    def __init__(self, task: Callable[[Block], Any], part: TablePart, columns: tuple[Any, ...]) -> None:
        self.task, self.part, self.columns = task, part, columns

    def __call__(self, start: int) -> list[Any]:
        blocks = FileSource(self.part.open(), *self.columns).blocks()
        return [
            self.task(piece)
            for block in blocks
            for piece in block._replace(start=start + block.start).pieces()
        ]


def _count_rows(part: TablePart) -> int:
    return sum(len(chunk) for _, _, chunk in part.open().chunks([]))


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
