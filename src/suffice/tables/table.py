"""One or more files, of any format, as one table."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike
from suffice.tables.columns import FileColumns, Kind
from suffice.tables.formats import open_source
from suffice.tables.inputs import find_inputs
from suffice.tables.options import ReadOptions
from suffice.tables.source import Chunk, block_rows, matches


def open_table(paths: PathLike | Iterable[PathLike], options: ReadOptions | None = None) -> "Table":
    """Open a path, a glob pattern, "-" for standard input, or a list of those, as one table.

    Only the start of each file is read here. Several files must have the same columns, in any order.
    """
    options = options or ReadOptions()
    return Table([FileColumns(open_source(file, options), options) for file in find_inputs(paths)])


class Table:
    """Rows that stay in their files until they are asked for. Made by `open_table`.

    Attributes
    ----------
    name
        What messages call the input.
    paths
        The input files, not counting pipes.
    columns
        The column names. A column without one is `column_1`, `column_2` and so on, by position.
    n_rows
        The number of rows, or None if only reading them would tell.
    """

    def __init__(self, files: Sequence[FileColumns]) -> None:
        self.files = files
        inputs = [file.source.file for file in files]
        others = len(files) - 1
        self.name = inputs[0].name + (f" and {others} more file{'s' * (others > 1)}" if others else "")
        self.paths: list[Path] = [each.path for each in inputs if not each.is_copy]
        self.columns: list[str] = files[0].names
        self._positions = [_positions(files[0], file) for file in files]
        counts = [file.source.n_rows for file in files]
        self.n_rows: int | None = None if None in counts else sum(count or 0 for count in counts)
        if self.n_rows == 0 or (self.n_rows is None and not any(len(c) for _, _, c in self.chunks([]))):
            raise InputError(f"{self.name} has no rows below the column names ({listing(self.columns)}).")

    def __repr__(self) -> str:
        return f"<Table {self.name}: {listing(self.columns)}>"

    def find(self, name: str) -> str:
        """The column of this name, or the only one that differs from it just in case and spaces."""
        found = matches(name, self.columns) or matches(name.lstrip("#"), self.columns)
        if len(found) > 1:
            raise InputError(f"{name!r} could be {listing(found)} in {self.name}. Give the exact name.")
        if not found:
            raise InputError(
                f"{self.name} has no column {name!r}. Its columns are {listing(self.columns, 40)}."
            )
        return found[0]

    def index_columns(self) -> list[str]:
        """Saved row indices, and identifiers of rows or events."""
        return [name for position, name in enumerate(self.columns) if self.files[0].is_index(position)]

    def numeric_columns(self) -> list[str]:
        """Columns of numbers, even with bad cells among them, other than `index_columns`."""
        indices = set(self.index_columns())
        return [name for name in self.columns_of(Kind.NUMBER) if name not in indices]

    def date_columns(self) -> list[str]:
        return self.columns_of(Kind.DATE)

    def blocks(
        self, columns: Sequence[str], *, missing: Collection[str] = ()
    ) -> Iterator[NDArray[np.float64]]:
        """The columns as new C-contiguous float64 blocks, `[rows, columns]`, in file order.

        All blocks but the last have the same length, wherever the files end. An empty or non-finite
        cell raises, unless its column is in `missing`, where it becomes NaN. Text always raises.
        """
        names = [self.find(name) for name in columns]
        lenient = {self.find(name) for name in missing}
        size = block_rows(len(names))
        block, filled = np.empty((size, len(names))), 0
        for file, positions, chunk in self.chunks(names):
            values = [
                file.numbers(position, cells, chunk, name in lenient)
                for name, position, cells in zip(names, positions, chunk.columns, strict=True)
            ]
            done = 0
            while done < len(chunk):
                # Short runs keep the block's strided writes in the processor's cache.
                count = min(size - filled, len(chunk) - done, 2**13)
                for j, column in enumerate(values):
                    block[filled : filled + count, j] = column[done : done + count]
                done, filled = done + count, filled + count
                if filled == size:
                    yield block
                    block, filled = np.empty_like(block), 0
        if filled:
            yield block[:filled].copy()

    def read(self, columns: Sequence[str], *, labels: Collection[str] = ()) -> dict[str, NDArray[Any]]:
        """Whole columns, under the names given: float64 with NaN, datetime64 with NaT, or text.

        Columns in `labels` are text whatever they hold, so that 007 and 7 stay different groups.
        """
        names = [self.find(name) for name in columns]
        as_text = {self.find(name) for name in labels}
        kinds = [
            Kind.TEXT if name in as_text else kind
            for name, kind in zip(names, self.kinds(names), strict=True)
        ]
        pieces: list[list[NDArray[Any]]] = [[] for _ in names]
        for file, wanted in self.by_file(names):
            dates: dict[int, list[Any]] = {}
            for chunk in _chunks(file, wanted):
                for i, (position, cells) in enumerate(zip(wanted, chunk.columns, strict=True)):
                    if kinds[i] is Kind.DATE:
                        dates.setdefault(i, []).append((cells, chunk))
                    elif kinds[i] is Kind.TEXT:
                        pieces[i].append(file.texts(position, cells))
                    else:
                        pieces[i].append(file.numbers(position, cells, chunk, may_be_missing=True))
            for i, chunks in dates.items():
                pieces[i].append(file.dates(wanted[i], chunks))
        return {name: np.concatenate(piece) for name, piece in zip(columns, pieces, strict=True)}

    def locate(self, row: int) -> str:
        """Where a row of the whole input, counted from 0, is: "b.csv, line 12"."""
        rest = int(row)
        for file in self.files:
            source = file.source
            if source.n_rows is not None and rest >= source.n_rows:
                rest -= source.n_rows
                continue
            for chunk in source.chunks([]):
                if 0 <= rest < len(chunk):
                    return source.place(chunk.places[rest])
                rest -= len(chunk)
        raise IndexError(f"{self.name} has no row {row}.")

    def by_file(self, names: Sequence[str]) -> Iterator[tuple[FileColumns, list[int]]]:
        """Each file, and where it keeps these columns."""
        for file, positions in zip(self.files, self._positions, strict=True):
            yield file, [positions[name] for name in names]

    def chunks(self, names: Sequence[str]) -> Iterator[tuple[FileColumns, list[int], Chunk]]:
        """The cells as they are stored, with their file and their positions in it."""
        for file, wanted in self.by_file(names):
            for chunk in _chunks(file, wanted):
                yield file, wanted, chunk

    def kinds(self, names: Sequence[str]) -> list[Kind]:
        """What each column holds, in the first file where it holds anything."""
        kinds = dict.fromkeys(names, Kind.EMPTY)
        for file, positions in zip(self.files, self._positions, strict=True):
            waiting = [name for name, kind in kinds.items() if kind is Kind.EMPTY]
            kinds.update(zip(waiting, file.kinds([positions[name] for name in waiting]), strict=True))
        return [kinds[name] for name in names]

    def columns_of(self, kind: Kind) -> list[str]:
        return [name for name, its in zip(self.columns, self.kinds(self.columns), strict=True) if its is kind]


def _chunks(file: FileColumns, positions: Sequence[int]) -> Iterator[Chunk]:
    """Read each column once, however often it is asked for."""
    distinct = list(dict.fromkeys(positions))
    file.kinds(distinct)
    for chunk in file.source.chunks(distinct):
        columns = dict(zip(distinct, chunk.columns, strict=True))
        yield Chunk([columns[position] for position in positions], chunk.places)


def _positions(first: FileColumns, file: FileColumns) -> dict[str, int]:
    """Where `file` keeps each column of the first file."""
    own = {name: position for position, name in enumerate(file.names)}
    found = {name: [name] if name in own else matches(name, file.names) for name in first.names}
    positions = {name: own[names[0]] for name, names in found.items() if len(names) == 1}
    used = set(positions.values())
    lacking = [name for name in first.names if name not in positions]
    extra = [name for name, position in own.items() if position not in used]
    if lacking or extra or len(used) < len(positions):
        differences = [
            f"{verb} {listing(names)}" for verb, names in (("lacks", lacking), ("adds", extra)) if names
        ]
        raise InputError(
            f"The columns of {file.source.file.name} differ from those of {first.source.file.name}: "
            f"it {' and '.join(differences) or 'has fewer'}. Give files that have the same columns."
        )
    return positions
