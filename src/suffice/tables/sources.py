"""Files as a source of row blocks."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np

from suffice.core import progress
from suffice.core.blocks import (
    NO_FEATURES,
    Block,
    MemorySource,
    Outcome,
    Source,
    Sum,
    join,
    score_block,
    source_like,
)
from suffice.core.workers import Workers
from suffice.tables.table import Table

MOST_HELD_VALUES = 1 << 24  # larger inputs are streamed


class FileSource:
    """Reads its files again for every pass, and holds one block at a time."""

    estimated_by = None

    def __init__(
        self, table: Table, scores: Sequence[str], weight: str | None, features: Sequence[str] = ()
    ) -> None:
        self.table, self.names, self.n_columns = table, tuple(scores), len(scores)
        self.weight, self.features, self.passes = weight, list(features), 0

    def blocks(self) -> Iterator[Block]:
        start, width = 0, self.n_columns
        columns = [*self.names, *([] if self.weight is None else [self.weight]), *self.features]
        # Scores may be missing in rows without weight. The first pass names any others.
        lenient = [*(() if self.weight is None else self.names), *self.features]
        for values in self.table.blocks(columns, missing=lenient):
            scores = np.ascontiguousarray(values[:, :width])
            weights = None if self.weight is None else np.ascontiguousarray(values[:, width])
            features = (
                np.ascontiguousarray(values[:, -len(self.features) :]) if self.features else NO_FEATURES
            )
            yield score_block(scores, weights, start, features)
            start += len(values)

    def map(self, task: Callable[[Block], Outcome], workers: Workers) -> Iterator[Outcome]:
        self.passes += 1
        for block in workers.ahead(self.blocks()):
            progress.report("pass {} over {}, at row {:,}", self.passes, self.table.name, block.start)
            yield from workers.map(task, block.pieces(), 16 * block.scores.size)

    def add_up(self, task: Callable[[Block], Sum], workers: Workers) -> Sum:
        return reduce(operator.add, self.map(task, workers))

    def locate(self, row: int) -> str:
        return self.table.locate(row)

    def loaded(self) -> MemorySource:
        return source_like(join(list(self.blocks())), self)

    def loaded_if_small(self) -> Source:
        most_rows = MOST_HELD_VALUES // (self.n_columns + 1 + len(self.features))
        if (self.table.n_rows or 0) > most_rows:
            return self
        blocks = []
        for block in self.blocks():
            if block.start + len(block.scores) > most_rows:
                return self
            blocks.append(block)
        return source_like(join(blocks), self)
