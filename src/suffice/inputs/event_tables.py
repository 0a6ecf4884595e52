"""A table of events read into memory, whether it came as an array, a frame, Dask or files."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats
from suffice.core.columns import Kind
from suffice.core.errors import InputError
from suffice.core.expressions import Expression, narrowed
from suffice.core.frames import MemoryColumns, as_matrix
from suffice.core.values import Classes, as_classes, as_vector
from suffice.inputs.tables import open_columns
from suffice.rules.inputs import DATE, NUMBER, InputType, as_levels


class EventTable:
    """`load` reads the columns that will be needed, in one pass.

    Attributes
    ----------
    columns
        The table as it was opened, or None for a bare array.
    unnamed
        What a bare array's columns are called.
    """

    def __init__(self, data: Any, what: str) -> None:
        self.what = what
        self.columns = open_columns(data, what)
        self.unnamed: tuple[str, ...] = ()
        self.where: str | None = getattr(self.columns, "where", None)
        self.is_files = hasattr(self.columns, "batches")
        self.file_name = self.columns.name if self.columns and self.is_files else ""
        self.file_rows: list[tuple[str, int]] = []
        self.held = MemoryColumns({}, what)
        if self.columns is None:
            matrix = as_matrix(data, what)[0]
            self.unnamed = tuple(f"column_{j + 1}" for j in range(matrix.shape[1]))
            self.held = MemoryColumns(dict(zip(self.unnamed, matrix.T, strict=True)), what)

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.held.given.values())))

    def lacks(self, name: str) -> bool:
        return self.columns is None or not self.columns.has(name)

    def load(self, names: Sequence[str], labels: Sequence[str]) -> None:
        """Columns in `labels` are read from files as text."""
        table: Any = self.columns
        if table is None:
            return
        names = list(dict.fromkeys(map(table.find, names)))
        if self.is_files:
            self._read_files(table, names, [table.find(name) for name in labels])
        else:
            given = table.together(names).given
            self.held = MemoryColumns({name: given[name] for name in names}, self.what)
        if not self.n_rows:
            raise InputError(f"{self.what} has no rows.")

    def column(self, given: Any, what: str) -> Any:
        """Return a column that is given by its name or as itself."""
        if name := self.name_of(given, what):
            return self.held.given[name]
        return given

    def name_of(self, given: Any, what: str) -> str | None:
        if self.columns is None and isinstance(given, str) and given not in self.unnamed:
            raise InputError(f"{what} is the name {given!r}, but {self.what} has no named columns.")
        name = (self.columns or self.held).own_name(given)
        return self.held.find(name) if name and (isinstance(given, str) or self.held.has(name)) else None

    def numbers(self, given: Any, what: str) -> Floats:
        name = self.name_of(given, what)
        return as_vector(self.held.matrix([name]) if name else given, what, self.n_rows)

    def all_pass(self, selection: Expression) -> bool:
        columns = {name: self.column(name, name) for name in selection.columns}
        return bool(selection.select(columns, self.n_rows).all())

    def definitions_for(self, names: Sequence[str]) -> dict[str, str]:
        table: Any = self.columns
        return dict(table.definitions_for(names)) if self.is_files else {}

    def locate(self, row: int) -> str:
        return (self.columns or self.held).locate(row)

    def spans(self, is_taken: NDArray[np.bool_]) -> list[tuple[str, int, int]]:
        """Return each file's name, and where its rows start and stop among those that are taken."""
        files = self.file_rows or [("", len(is_taken))]
        ends = is_taken.cumsum()[np.cumsum([size for _, size in files]) - 1].tolist()
        return [(name, start, stop) for (name, _), start, stop in zip(files, [0, *ends], ends, strict=False)]

    def _read_files(self, table: Any, names: list[str], labels: list[str]) -> None:
        import polars as pl

        batches = list(table.batches(names, labels=labels))
        by_file = groupby(batches, lambda batch: batch[0].name)
        self.file_rows = [(file, sum(len(own[names[0]]) for _, own in run)) for file, run in by_file]
        frame = pl.concat(
            [pl.DataFrame({str(j): own[name] for j, name in enumerate(names)}) for _, own in batches],
            how="vertical_relaxed",
        )
        self.held = MemoryColumns(dict(zip(names, map(narrowed, frame), strict=True)), table.name)


def file_processes(table: EventTable) -> Classes:
    """Name each row's process after its file, less the folders and the endings that all files share."""
    if not table.file_rows:
        raise InputError(f"{table.what} has no column 'file', and does not come from files.")
    paths = [PurePath(name) for name, _ in table.file_rows]
    words = [path.name.split(".") for path in paths]
    if len({path.name for path in paths}) == 1 < len(paths):
        words = [[path.parent.name] for path in paths]
    while min(map(len, words)) > 1 and len({own[-1] for own in words}) == 1:
        words = [own[:-1] for own in words]
    names, codes = as_classes([".".join(own) for own in words], "The files' names")
    return Classes(names, np.repeat(codes, [size for _, size in table.file_rows]))


def feature_type(table: EventTable, name: str, rows: NDArray[np.bool_]) -> InputType:
    """A category has a group for each level in these rows, and a last one for any other."""
    [kind] = (table.columns or table.held).kinds([name])
    if kind is not Kind.TEXT:
        return DATE if kind is Kind.DATE else NUMBER
    codes, levels = as_levels(table.held.given[name], f"Column {name!r} of {table.what}")
    present = sorted((levels[code] for code in np.unique(codes[rows]) if code >= 0), key=str)
    return InputType("category", [*([level] for level in present), []], len(present))


def encoded(table: EventTable, given: Any, held: InputType, what: str = "a feature") -> Floats:
    """Return a column, given by its name or as itself, as a rule reads it."""
    if held == NUMBER:
        return table.numbers(given, what)
    return as_vector(held.encode(table.column(given, what), what), what, table.n_rows)
