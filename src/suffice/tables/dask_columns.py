"""A Dask data frame as named columns. Only a default choice of columns makes it compute any rows."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import dask
from numpy.typing import NDArray

from suffice.core.arrays import Floats
from suffice.core.columns import Columns, Kind
from suffice.core.errors import InputError, listing
from suffice.core.frames import MemoryColumns


def in_fixed_order() -> Any:
    """Dask's other ways of shuffling order the rows anew each time, and held-out rows go by their number."""
    return dask.config.set({"dataframe.shuffle.method": "tasks"})


class DaskColumns(Columns):
    def __init__(self, frame: Any, name: str) -> None:
        self.name = name
        self.columns = [str(column) for column in frame.columns]
        if len(set(self.columns)) < len(self.columns):
            raise InputError(f"{name} repeats a column name: {listing(self.columns)}. Rename one.")
        self.frame = frame if self.columns == list(frame.columns) else frame.rename(columns=str)

    def kinds(self, names: Sequence[str]) -> list[Kind]:
        typed = self._in_memory(self.frame._meta)
        return [
            (typed if self.frame.dtypes[name].kind in "biufmM" else self._first).kinds([name])[0]
            for name in names
        ]

    def blocks(self, columns: Sequence[str], *, missing: Collection[str] = ()) -> Iterator[Floats]:
        for partition in self._partitions(self.frame[list(columns)]):
            yield from partition.blocks(columns, missing=missing)

    def read(self, columns: Sequence[str], *, labels: Collection[str] = ()) -> dict[str, NDArray[Any]]:
        return self.together([self.find(name) for name in columns]).read(columns, labels=labels)

    def is_column(self, name: str, values: Any) -> bool:
        return name in self.columns and getattr(values, "_name", None) == self.frame[name]._name

    def select(self, columns: Sequence[str]) -> Any:
        return self.frame[list(columns)]

    def together(self, columns: Sequence[str]) -> Columns:
        with in_fixed_order():
            return self._in_memory(self.frame[list(dict.fromkeys(columns))].compute())

    @cached_property
    def _first(self) -> MemoryColumns:
        return next(self._partitions(self.frame), self._in_memory(self.frame._meta))

    def _partitions(self, frame: Any) -> Iterator[MemoryColumns]:
        with in_fixed_order():
            parts = frame.to_delayed()
        for part in parts:
            if len(rows := part.compute()):
                yield self._in_memory(rows)

    def _in_memory(self, frame: Any) -> MemoryColumns:
        return MemoryColumns(dict(frame.items()), self.name)


def dask_columns(collection: Any, what: str) -> DaskColumns | None:
    """Return a frame or a named series as columns. An array or an unnamed series gives None."""
    if not hasattr(collection, "ndim"):
        raise InputError(f"{what} is a Dask {type(collection).__name__}. Pass a Dask array or data frame.")
    if hasattr(collection, "chunks"):
        return None
    if collection.ndim == 2:
        return DaskColumns(collection, what)
    return DaskColumns(collection.to_frame(), what) if isinstance(collection.name, str) else None
