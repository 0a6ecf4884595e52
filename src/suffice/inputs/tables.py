"""Paths, frames and Dask collections as named columns."""

import os
from collections.abc import Iterable
from typing import Any

from suffice.core.arrays import Names
from suffice.core.columns import Columns
from suffice.core.errors import InputError, counted, listing
from suffice.core.frames import memory_columns
from suffice.core.values import is_dask

ColumnNames = str | Iterable[str] | None


def open_columns(data: Any, what: str) -> Columns | None:
    """Open paths, a frame of any kind or a table that is open already. A bare array gives None."""
    if is_dask(data):
        from suffice.tables.dask_columns import dask_columns

        return dask_columns(data, what)
    if is_paths(data):
        from suffice.tables import open_table

        return open_table(data)
    return memory_columns(data, what)


def is_paths(data: Any) -> bool:
    items = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(item, str | os.PathLike) for item in items)


def check_all_taken(names: Names, n_columns: int, what: str) -> None:
    """An array has no names to pick its columns by."""
    if names and len(names) != n_columns:
        raise InputError(
            f"{what} has {counted(n_columns, 'column')} without names, where {listing(names)} are wanted. "
            "Pass just those columns, or a data frame."
        )


def as_names(given: ColumnNames) -> Names:
    """Take one name, or any collection of them, such as a frame's own `columns`."""
    if given is None:
        return None
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return (str(given),) if is_one else tuple(map(str, given)) or None
