"""One or more files, of any format, as one table."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suffice.core.columns import Columns, Kind, folded, matches
from suffice.core.errors import InputError, listing
from suffice.core.expressions import Expression
from suffice.core.files import PathLike
from suffice.core.roles import ineligible
from suffice.tables.cells import FileCells
from suffice.tables.derived import DerivedCells
from suffice.tables.formats import open_reader
from suffice.tables.options import ReadOptions
from suffice.tables.paths import find_files
from suffice.tables.reader import Chunk, InputFile, block_rows, check_not_forked


def open_table(
    paths: PathLike | Iterable[PathLike],
    options: ReadOptions | None = None,
    *,
    where: str | None = None,
    define: Mapping[str, str] | None = None,
    **reading: Any,
) -> "Table":
    """Open files as one table, which any verb takes in place of a frame.

    Only the start of each file is read here. The rows stay in their files until they are needed.

    Parameters
    ----------
    paths
        A file, a folder of Parquet files, a glob pattern, "-" for standard input, or a list of those.
        Several files must have the same columns, in any order.
    options
        How to read the files, where that cannot be told from them.
    where
        Keep only the rows for which this SQL expression is true, such as "pt > 30 AND abs(eta) < 2.5".
    define
        More columns, each as a name and an SQL expression. Later ones, and `where`, may use earlier ones.
    **reading
        The fields of `ReadOptions`, one by one: separator, decimal, header, encoding, date_format,
        sheet and tree.

    Returns
    -------
    Table
        With `.columns`, `.where` and `.definitions`. `.read(names)` gives whole columns as arrays.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "events.csv")
    >>> _ = path.write_text("pt;weight\\n12,5;1\\n40,0;2\\n55,5;3\\n")
    >>> table = open_table(path, decimal="comma", where="pt > 30", define={"w": "weight / 2"})
    >>> table.read(["w"])
    {'w': array([1. , 1.5])}
    """
    check_not_forked()
    known = [field.name for field in fields(ReadOptions)]
    if unknown := [name for name in reading if name not in known]:
        raise InputError(f"open_table has no option {unknown[0]!r}. Those for reading are {listing(known)}.")
    if not isinstance(options, ReadOptions | None):
        raise InputError(f"options must be ReadOptions, not {options!r}. Or give each option as a keyword.")
    if not isinstance(define, Mapping | None):
        raise InputError(f"define maps names to expressions, as in {{'w': 'weight * 2'}}. It is {define!r}.")
    options = replace(options or ReadOptions(), **reading)
    selection = None if where is None else Expression(where)
    formulas = {name: Expression(text) for name, text in (define or {}).items()}
    stored = [FileCells(open_reader(file, options), options) for file in find_files(paths)]
    return Table(stored, selection, formulas).checked()


@dataclass(frozen=True)
class TablePart:
    """One file of a table, small enough to send to a worker that can reach the file."""

    file: InputFile
    options: ReadOptions
    where: Expression | None
    define: Mapping[str, Expression]
    n_rows: int | None

    def open(self) -> "Table":
        """Unlike a whole table, a part may have no rows."""
        stored = FileCells(open_reader(self.file, self.options), self.options)
        return Table([stored], self.where, self.define)


class Table(Columns):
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
    where
        The selection, or None.
    definitions
        The expression of each defined column, in order.
    options
        How the files are read.
    """

    is_in_files = True

    def __init__(
        self, stored: Sequence[FileCells], where: Expression | None, define: Mapping[str, Expression]
    ) -> None:
        self._stored, self._where, self._define = stored, where, define
        self.options = stored[0].options
        self.where = where.text if where else None
        self.definitions = {name: expression.text for name, expression in define.items()}
        inputs = [file.reader.file for file in stored]
        self.name = _name(inputs)
        self.paths: list[Path] = [each.path for each in inputs if each.copy is None]
        _check_new_names(self.name, stored[0].names, list(define))
        self.files: Sequence[FileCells] = (
            [DerivedCells(file, where, define) for file in stored] if where or define else stored
        )
        self.columns: list[str] = _shared_columns(self.files)
        self._positions = [_positions(self.columns, self.files[0], file) for file in self.files]
        counts = [file.reader.n_rows for file in self.files]
        self.n_rows: int | None = None if None in counts else sum(count or 0 for count in counts)

    def checked(self) -> "Table":
        """Refuse a table without rows."""
        if self.n_rows or (self.n_rows is None and any(len(chunk) for _, _, chunk in self.chunks([]))):
            return self
        if self.where:
            raise InputError(f"No row of {self.name} passes the selection {self.where!r}.")
        raise InputError(f"{self.name} has no rows below the column names ({listing(self.columns)}).")

    def defining(self, define: Mapping[str, str]) -> "Table":
        """The same table with more defined columns."""
        _check_new_names(self.name, self.columns, list(define))
        formulas = {name: Expression(text) for name, text in define.items()}
        return Table(self._stored, self._where, {**self._define, **formulas})

    def parts(self) -> list[TablePart]:
        """A recipe for each file, to open it again elsewhere."""
        if len(self.paths) < len(self.files):
            raise InputError("Workers cannot read standard input. Give files that they can all reach.")
        return [
            TablePart(file.reader.file, self.options, self._where, self._define, file.reader.n_rows)
            for file in self.files
        ]

    def __repr__(self) -> str:
        return f"<Table {self.name}: {listing(self.columns)}>"

    def saved_indices(self) -> list[str]:
        return [name for name in self._stored[0].unnamed_indices() if name in self.columns]

    def named_indices(self) -> list[str]:
        named = set(self._stored[0].reader.index_names) - set(self.saved_indices())
        return [name for name in self.columns if name in named]

    def numeric_columns(self) -> list[str]:
        """The columns of numbers that a default choice starts from, even with bad cells among them."""
        left_out = ineligible(self, self.columns, {Kind.NUMBER})
        return [name for name in self.columns if name not in left_out]

    def blocks(
        self, columns: Sequence[str], *, missing: Collection[str] = ()
    ) -> Iterator[NDArray[np.float64]]:
        """The columns as new C-contiguous float64 blocks, `[rows, columns]`, in file order.

        All blocks but the last have the same length, wherever the files end. An empty or non-finite
        cell raises, unless its column is in `missing`, where it becomes NaN. Text always raises.
        """
        for [block] in self.split_blocks([columns], missing=missing):
            yield np.where(np.isinf(block), np.nan, block) if missing else block

    def matrix(self, columns: Sequence[str]) -> NDArray[np.float64]:
        return np.concatenate([block for [block] in self.split_blocks([columns], missing=columns)])

    def split_blocks(
        self, groups: Sequence[Sequence[str]], *, missing: Collection[str] = ()
    ) -> Iterator[list[NDArray[np.float64]]]:
        """As `blocks`, with an array of its own for each group of columns. Infinite cells stay so."""
        names = [self.find(name) for group in groups for name in group]
        lenient = {self.find(name) for name in missing}
        self.check_units(names)
        size = block_rows(len(names))
        blocks: list[NDArray[np.float64]] = []
        filled = 0
        for file, positions, chunk in self.chunks(names):
            values = [
                file.numbers(position, cells, chunk, name in lenient)
                for name, position, cells in zip(names, positions, chunk.columns, strict=True)
            ]
            done = 0
            while done < len(chunk):
                if not filled:
                    blocks = [np.empty((size, len(group))) for group in groups]
                    targets = [column for block in blocks for column in block.T]
                # Short runs keep the block's strided writes in the processor's cache.
                count = min(size - filled, len(chunk) - done, 2**13)
                for target, column in zip(targets, values, strict=True):
                    target[filled : filled + count] = column[done : done + count]
                done += count
                filled = (filled + count) % size
                if not filled:
                    yield blocks
        if filled:
            yield [block[:filled].copy() for block in blocks]

    def head(self, columns: Sequence[str], n_rows: int) -> NDArray[np.float64]:
        """Reads no further than it must, where `blocks` would fill a whole block."""
        pieces = [np.empty((0, len(columns)))]
        wanted = n_rows
        for file, positions, chunk in self.chunks([self.find(name) for name in columns]):
            start = chunk.head(wanted)
            values = [
                file.numbers(j, cells, start, True) for j, cells in zip(positions, start.columns, strict=True)
            ]
            pieces.append(np.array(values).reshape(len(columns), len(start)).T)
            if not (wanted := wanted - len(start)):
                break
        return np.concatenate(pieces)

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
        self.check_units([name for name in names if name not in as_text])
        pieces: list[list[NDArray[Any]]] = [[] for _ in names]
        for file, wanted in self.by_file(names):
            for chunk in _chunks(file, wanted):
                for i, (position, cells) in enumerate(zip(wanted, chunk.columns, strict=True)):
                    if kinds[i] is Kind.DATE:
                        pieces[i].append(file.dates(position, cells, chunk))
                    elif kinds[i] is Kind.TEXT:
                        pieces[i].append(file.texts(position, cells))
                    else:
                        pieces[i].append(file.numbers(position, cells, chunk, may_be_missing=True))
        return {name: np.concatenate(piece) for name, piece in zip(columns, pieces, strict=True)}

    def batches(
        self, columns: Sequence[str], *, labels: Collection[str] = ()
    ) -> Iterator[tuple[InputFile, dict[str, pl.Series]]]:
        """Runs of rows from one file each, as typed series under the names given, with null for missing.

        Whole numbers stay exact. Columns in `labels` are text whatever they hold.
        """
        names = [self.find(name) for name in columns]
        self.check_units([self.find(name) for name in columns if name not in labels])
        for file, positions, chunk in self.chunks(names):
            batch = {}
            for name, position, cells in zip(columns, positions, chunk.columns, strict=True):
                is_label = name in labels
                batch[name] = (
                    file.labels(position, cells) if is_label else file.values(position, cells, chunk)
                )
            if len(chunk):
                yield file.reader.file, batch

    def locate(self, row: int) -> str:
        """Where a row of the whole input, counted from 0, is: "b.csv, line 12"."""
        rest = int(row)
        for file in self.files:
            reader = file.reader
            if reader.n_rows is not None and rest >= reader.n_rows:
                rest -= reader.n_rows
                continue
            for chunk in reader.chunks([]):
                if 0 <= rest < len(chunk):
                    return reader.place(chunk.places[rest])
                rest -= len(chunk)
        raise IndexError(f"{self.name} has no row {row}.")

    def check_cell(self, column: str, row: int) -> None:
        """Refuse this cell, by its place and its text, unless it is a finite number."""
        rest = row
        for file, [position], chunk in self.chunks([column]):
            if rest < len(chunk):
                cell = chunk.columns[0].slice(rest, 1)
                file.numbers(position, cell, Chunk([cell], chunk.places[rest : rest + 1]), False)
                return
            rest -= len(chunk)

    def by_file(self, names: Sequence[str]) -> Iterator[tuple[FileCells, list[int]]]:
        """Each file, and where it keeps these columns."""
        for file, positions in zip(self.files, self._positions, strict=True):
            yield file, [positions[name] for name in names]

    def check_units(self, names: Sequence[str]) -> None:
        """Refuse numbers that one file gives in ms and another in s."""
        earlier: dict[str, tuple[str | None, str]] = {}
        for file, positions in self.by_file(names):
            here = file.reader.file.name
            for name, unit in file.units(positions).items():
                first_unit, there = earlier.setdefault(folded(name), (unit, here))
                if unit != first_unit:
                    raise InputError(
                        f"Column {name!r} has the unit {first_unit or '(none)'} in {there}, "
                        f"but {unit or '(none)'} in {here}. Use one unit."
                    )

    def chunks(self, names: Sequence[str]) -> Iterator[tuple[FileCells, list[int], Chunk]]:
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


def _name(inputs: Sequence[InputFile]) -> str:
    first, n_others = inputs[0].name, len(inputs) - 1
    return {0: first, 1: f"{first} and 1 more file"}.get(n_others, f"{first} and {n_others} more files")


def _check_new_names(table: str, columns: Sequence[str], new: Sequence[str]) -> None:
    for i, name in enumerate(new):
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A defined column needs a name, not {name!r}.")
        if clash := matches(name, [*columns, *new[:i]]):
            raise InputError(f"{table} already has a column {listing(clash)}. Define it under another name.")


def _chunks(file: FileCells, positions: Sequence[int]) -> Iterator[Chunk]:
    """Read each column once, however often it is asked for."""
    distinct = list(dict.fromkeys(positions))
    file.kinds(distinct)
    for chunk in file.reader.chunks(distinct):
        columns = dict(zip(distinct, chunk.columns, strict=True))
        yield Chunk([columns[position] for position in positions], chunk.places)


def _indices(file: FileCells) -> set[str]:
    return {*file.unnamed_indices(), *file.reader.index_names}


def _shared_columns(files: Sequence[FileCells]) -> list[str]:
    """The first file's columns, less any saved index that another file lacks."""
    partial = {name for name in _indices(files[0]) if not all(matches(name, file.names) for file in files)}
    return [name for name in files[0].names if name not in partial]


def _positions(columns: Sequence[str], first: FileCells, file: FileCells) -> dict[str, int]:
    """Where `file` keeps each of the table's columns."""
    own = {name: position for position, name in enumerate(file.names)}
    found = {name: [name] if name in own else matches(name, file.names) for name in columns}
    positions = {name: own[names[0]] for name, names in found.items() if len(names) == 1}
    used, indices = set(positions.values()), _indices(file)
    lacking = [name for name in columns if name not in positions]
    extra = [name for name, position in own.items() if position not in used and name not in indices]
    if lacking or extra or len(used) < len(positions):
        differences = [
            f"{verb} {listing(names)}" for verb, names in (("lacks", lacking), ("adds", extra)) if names
        ]
        raise InputError(
            f"The columns of {file.reader.file.name} differ from those of {first.reader.file.name}: "
            f"it {' and '.join(differences) or 'has fewer'}. Give files that have the same columns."
        )
    return positions
