"""Files as a source of row blocks."""

import operator
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain

import numpy as np
from numpy.typing import NDArray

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
from suffice.tables.spill import Spill
from suffice.tables.table import Table

MOST_HELD_VALUES = 1 << 24  # larger inputs are streamed


class FileSource:
    """Holds one block at a time. Each pass reads the files again or, if they are slow, a spilled copy."""

    estimated_by = None

    def __init__(
        self, table: Table, scores: Sequence[str], weight: str | None, features: Sequence[str] = ()
    ) -> None:
        self.table, self.names, self.n_columns = table, tuple(scores), len(scores)
        self.weight, self.features, self.passes = weight, list(features), 0
        self._spill: Spill | None = None

    def blocks(self) -> Iterator[Block]:
        if self._spill is None:
            return self._read()
        for file in self.table.files:
            file.reader.file.check_unchanged()
        return self._spill.blocks()

    def _read(self) -> Iterator[Block]:
        weight = [] if self.weight is None else [self.weight]
        # Scores may be missing in rows without weight.
        lenient = [*(self.names if weight else ()), *self.features]
        start = 0
        for scores, weights, features in self.table.split_blocks(
            [self.names, weight, self.features], missing=lenient
        ):
            block = score_block(
                scores, weights[:, 0] if weight else None, start, features if self.features else NO_FEATURES
            )
            if weight or self.features:
                self._refuse(~np.isfinite(block.scores), self.names, start)
                self._refuse(np.isinf(features), self.features, start)
            yield block
            start += len(scores)

    def _refuse(self, is_bad: NDArray[np.bool_], names: Sequence[str], start: int) -> None:
        if is_bad.any():
            row, column = np.argwhere(is_bad)[0].tolist()
            self.table.check_cell(names[column], start + row)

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
        is_slow = any(file.reader.is_slow for file in self.table.files)
        if (self.table.n_rows or 0) > most_rows and not is_slow:
            return self
        held: deque[Block] = deque()
        rest = self._reported(self._read())
        for block in rest:
            held.append(block)
            if block.start + len(block.scores) > most_rows:
                if is_slow:
                    released = (held.popleft() for _ in range(len(held)))
                    self._spill = Spill.of(chain(released, rest))
                return self
        return source_like(join(list(held)), self)

    def _reported(self, blocks: Iterator[Block]) -> Iterator[Block]:
        for block in blocks:
            progress.report("reading {}, at row {:,}", self.table.name, block.start)
            yield block
