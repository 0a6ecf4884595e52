"""From whatever a caller passes as scores to a source of row blocks."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from suffice.core import progress
from suffice.core.blocks import MemorySource, Source
from suffice.core.errors import InputError, SufficeWarning
from suffice.core.inputs import Names, is_dask, memory_source
from suffice.core.workers import Workers


def is_paths(data: Any) -> bool:
    items = data if isinstance(data, list | tuple) and data else [data]
    return isinstance(items[0], str | os.PathLike) and all(
        isinstance(item, str | os.PathLike) for item in items
    )


def open_source(
    scores: Any, weights: Any, columns: Sequence[str] | None = None, what: str = "scores"
) -> Source:
    wanted: Names = None if columns is None else (columns,) if isinstance(columns, str) else tuple(columns)
    if hasattr(scores, "add_up"):
        opened: Source = scores
        return opened
    if is_dask(scores):
        from suffice.tables.dask_source import DaskSource

        return DaskSource(scores, weights, wanted)
    if not is_paths(scores):
        return memory_source(scores, weights, wanted, what)
    from suffice.tables import open_table
    from suffice.tables.sources import FileSource, choose_columns, weight_column

    if not isinstance(weights, str | None):
        raise InputError("When the scores are in files, weights must be the name of one of their columns.")
    table = open_table(scores)
    weight = weight_column(table, weights)
    if weight is not None and weights is None:
        raise InputError(f"{table.name} has a column {weight!r}. Pass weights={weight!r} to use it.")
    return FileSource(table, choose_columns(table, wanted, [weight], "scores"), weight).held_if_small()


def in_memory(scores: Any, weights: Any, verb: str) -> MemorySource:
    source = open_source(scores, weights)
    if not isinstance(source, MemorySource):
        raise InputError(
            f"{verb} needs all rows in memory. Load them first, or use fit_quantizer, which streams."
        )
    return source


@contextmanager
def running(n_threads: int | None) -> Iterator[Workers]:
    with progress.watching(), Workers(n_threads) as workers:
        yield workers


def warn(cautions: Iterable[str]) -> None:
    """Raise a result's warnings against the line that called the public verb."""
    for caution in cautions:
        warnings.warn(caution, SufficeWarning, stacklevel=3)
