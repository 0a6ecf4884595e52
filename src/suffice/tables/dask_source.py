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

from suffice.core import progress
from suffice.core.arrays import Floats, Names
from suffice.core.blocks import NO_FEATURES, Block, Outcome, Sum, check_parameters, score_block
from suffice.core.errors import InputError, require
from suffice.core.values import as_vector, refuse_infinite
from suffice.core.workers import Workers
from suffice.tables.dask_parts import parts_in_step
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
    """Weights and features are Dask collections or arrays, with the same rows as the scores."""

    def __init__(self, scores: Any, names: Names, weights: Any, features: Any) -> None:
        self.names = names
        self.n_columns = int(scores.shape[1]) if scores.ndim > 1 else 1
        check_parameters(self.n_columns, "scores")
        given = {"scores": scores, "weights": weights, "features or labels": features}
        self.parts = parts_in_step({what: data for what, data in given.items() if data is not None})

    def locate(self, row: int) -> str:
        return f"row {row}"

    def _tasks(self, task: Callable[[Block], Any]) -> list[Any]:
        run = dask.delayed(_Run(task), name=f"suffice-{uuid4().hex}")
        return [run(start, matrices) for start, matrices in self.parts]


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

    def __init__(self, task: Callable[[Block], Any]) -> None:
        self.task = task

    def __call__(self, start: int, matrices: dict[str, Floats]) -> list[Any]:
        weights = as_vector(matrices["weights"], "weights") if "weights" in matrices else None
        features = matrices.get("features or labels", NO_FEATURES)
        refuse_infinite(features, "the features", None, start)
        block = score_block(matrices["scores"], weights, start, features)
        return [self.task(piece) for piece in block.pieces()]


def _total(items: Sequence[Sum]) -> Sum:
    return reduce(operator.add, items)
