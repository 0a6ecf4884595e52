"""Files as a source of row blocks."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np

from suffice.core import progress
from suffice.core.blocks import NO_FEATURES, UNIT_WEIGHTS, Block, Outcome, Source, Sum, held, join
from suffice.core.errors import InputError, listing
from suffice.core.inputs import blank_unweighted, check_width
from suffice.core.names import is_about_weights, is_weight_name
from suffice.core.workers import Workers
from suffice.tables.cells import Kind
from suffice.tables.table import Table

MOST_HELD_VALUES = 1 << 24  # larger inputs are streamed


def weight_column(table: Table, given: str | None) -> str | None:
    """Return the column that was asked for, or else one that is called "weight"."""
    if given is not None:
        return table.find(given)
    named = [name for name in table.columns if is_weight_name(name)]
    named = [name for name in named if name.strip().casefold() == "weight"] or named
    if len(named) > 1:
        raise InputError(
            f"{table.name} has the columns {listing(named)}. Say which holds the weights, with --weight."
        )
    return named[0] if named else None


def choose_columns(
    table: Table, given: Sequence[str] | None, used: Sequence[str | None], purpose: str
) -> list[str]:
    """Return the columns that were asked for, or else all numeric ones but indices, weights and `used`."""
    if given:
        chosen = [table.find(name) for name in given]
        for name, kind in zip(chosen, table.kinds(chosen), strict=True):
            if kind is Kind.TEXT:
                raise InputError(
                    f"The column {name!r} of {table.name} holds text. To use it as {purpose}, "
                    "code it as numbers."
                )
        if len(set(chosen)) < len(chosen):
            raise InputError(f"The {purpose} name a column twice: {listing(chosen)}.")
        return chosen
    usable = {*table.numeric_columns(), *(table.columns_of(Kind.FLAG) if purpose == "features" else ())}
    chosen = [
        name for name in table.columns if name in usable and name not in used and not is_about_weights(name)
    ]
    if not chosen:
        raise InputError(
            f"{table.name} has no numeric column to use as {purpose}. "
            f"Its columns are {listing(table.columns, 40)}."
        )
    return chosen


class FileSource:
    """Reads its files again for every pass, and holds one block at a time."""

    estimated_by = None

    def __init__(
        self, table: Table, scores: Sequence[str], weight: str | None, features: Sequence[str] = ()
    ) -> None:
        check_width(len(scores), table.name)
        if weight in scores:
            raise InputError(f"The column {weight!r} cannot be both the weights and a score.")
        self.table, self.names, self.n_columns = table, tuple(scores), len(scores)
        self.weight, self.features, self.passes = weight, list(features), 0

    def blocks(self) -> Iterator[Block]:
        start, width = 0, self.n_columns
        columns = [*self.names, *([] if self.weight is None else [self.weight]), *self.features]
        # Scores may be missing in rows without weight. The first pass names any others.
        lenient = [*(() if self.weight is None else self.names), *self.features]
        for values in self.table.blocks(columns, missing=lenient):
            scores, weights = np.ascontiguousarray(values[:, :width]), UNIT_WEIGHTS
            if self.weight is not None:
                weights = np.ascontiguousarray(values[:, width])
                scores = blank_unweighted(scores, weights)
            features = (
                np.ascontiguousarray(values[:, -len(self.features) :]) if self.features else NO_FEATURES
            )
            yield Block(scores, weights, start, features)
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

    def held_if_small(self) -> Source:
        most_rows = MOST_HELD_VALUES // (self.n_columns + 1 + len(self.features))
        if (self.table.n_rows or 0) > most_rows:
            return self
        blocks = []
        for block in self.blocks():
            if block.start + len(block.scores) > most_rows:
                return self
            blocks.append(block)
        return held(join(blocks), self)
