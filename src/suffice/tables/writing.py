"""Streaming a table to a file, with one more column."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suffice.core import progress
from suffice.core.columns import Kind, matches
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike, atomic_path
from suffice.tables import sinks
from suffice.tables.cells import FileCells
from suffice.tables.delimited import COMPRESSIONS
from suffice.tables.paths import STANDARD_STREAM
from suffice.tables.reader import Chunk
from suffice.tables.retyping import as_type, column_types
from suffice.tables.root_sink import root_types, write_tree
from suffice.tables.table import Table

_TEXT_ENDINGS = (".csv", ".tsv", ".txt")
_TYPED_ENDINGS = (".parquet", ".xlsx", ".root")
Integers = NDArray[np.integer[Any]]


class StoredColumn(NamedTuple):
    """One column of one chunk, as it is stored, with all that is needed to read it."""

    file: FileCells
    position: int
    stored: pl.Series
    chunk: Chunk

    def numbers(self, may_be_missing: bool) -> NDArray[np.float64]:
        return self.file.numbers(self.position, self.stored, self.chunk, may_be_missing)

    def place(self, row: int) -> str:
        return self.file.placer(self.position, self.chunk.places)(row)


def write_with_column(
    table: Table,
    output: PathLike,
    name: str,
    columns: Sequence[str],
    compute: Callable[[NDArray[np.float64]], Integers],
    *,
    missing: Collection[str] = (),
) -> int:
    """Write every row of `table`, with the integer column `name` added, and return the number of rows.

    `compute` is given blocks of `columns`, and returns one integer a row. A cell that is not a finite number
    raises, but in the columns `missing` an empty one is NaN and an infinite one stays.
    The ending of `output` chooses the format, and "-" is CSV on standard output.
    """
    read = [table.find(column) for column in columns]
    lenient = {table.find(column) for column in missing}

    def add(cells: Sequence[StoredColumn]) -> Integers:
        numbers = [each.numbers(column in lenient) for column, each in zip(read, cells, strict=True)]
        return compute(np.ascontiguousarray(np.column_stack(numbers)))

    return write_table(table, output, kept=table.columns, added=[name], read=read, numbers=read, compute=add)


def write_table(
    table: Table,
    output: PathLike,
    *,
    kept: Sequence[str],
    added: Sequence[str],
    read: Sequence[str],
    numbers: Collection[str],
    compute: Callable[[Sequence[StoredColumn]], Integers],
) -> int:
    """Write the columns `kept`, then the columns `added`, and return the number of rows.

    `compute` makes those from chunks of the columns `read`, of which `numbers` are read as numbers.
    """
    ending = _format_ending(str(output))
    _check_fits(table, kept, added, ending)
    names = [*kept, *added]
    n_rows = 0

    def frames() -> sinks.Frames:
        nonlocal n_rows
        dtypes = column_types(table, kept, numbers) if ending in _TYPED_ENDINGS else None
        if dtypes and ending == ".root":
            dtypes = root_types(table, kept, dtypes)
        for file, positions, chunk in table.chunks([*kept, *read]):
            if not len(chunk):
                continue
            progress.report("writing {}, at row {:,}", output, n_rows)
            cells = [StoredColumn(file, *each, chunk) for each in zip(positions, chunk.columns, strict=True)]
            new = compute(cells[len(kept) :]).reshape(len(chunk), len(added))
            columns = list(chunk.columns[: len(kept)])
            if dtypes:
                columns = [as_type(file, *each) for each in zip(positions, columns, dtypes, strict=False)]
            columns += [pl.Series(column, dtype=pl.Int64) for column in new.T]
            n_rows += len(chunk)
            yield pl.DataFrame({str(j): column for j, column in enumerate(columns)})

    first, positions = next(table.by_file(kept))
    reader = first.reader
    # Text keeps the header as it was spelled, with its saved index unnamed.
    spelled = [*([reader.header[j] for j in positions] if any(reader.header) else kept), *added]
    separator = "\t" if ending == ".tsv" else ";" if reader.separator == ";" else ","
    if str(output) == STANDARD_STREAM:
        sinks.write_delimited(
            frames(), None, spelled, reader.separator if reader.separator == "\t" else separator
        )
        return n_rows
    with atomic_path(output, table.paths) as scratch:
        if ending == ".parquet":
            sinks.write_parquet(frames(), scratch, names)
        elif ending == ".root":
            write_tree(frames(), scratch, names, table)
        elif ending == ".xlsx":
            sinks.write_workbook(frames(), scratch, spelled)
        else:
            sinks.write_delimited(frames(), scratch, spelled, separator)
    return n_rows


def write_frame(frame: pl.DataFrame, output: PathLike, inputs: Sequence[PathLike] = ()) -> None:
    """Write a small table of results, in the format that the ending of `output` chooses."""
    ending = _format_ending(str(output))
    if str(output) == STANDARD_STREAM:
        raise InputError("The summary is printed on standard output. Give the table a file's name.")
    if ending == ".root":
        raise InputError(f"Cannot write results to {output}. End its name in .csv, .tsv, .parquet or .xlsx.")
    with atomic_path(output, inputs) as scratch:
        if ending == ".parquet":
            frame.write_parquet(scratch)
        elif ending == ".xlsx":
            sinks.check_sheet_size(*frame.shape)
            sinks.write_workbook(iter([frame]), scratch, frame.columns)
        else:
            sinks.write_delimited(iter([frame]), scratch, frame.columns, "\t" if ending == ".tsv" else ",")


def _format_ending(output: str) -> str:
    if output == STANDARD_STREAM:
        return ".csv"
    path = Path(output.lower())
    if path.suffix in _TYPED_ENDINGS:
        return path.suffix
    ending = Path(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix
    if ending not in _TEXT_ENDINGS:
        raise InputError(
            f"Cannot tell the format of {output}. End its name in .csv, .tsv, .csv.gz, .parquet, .root "
            "or .xlsx."
        )
    return ending


def _check_fits(table: Table, kept: Sequence[str], added: Sequence[str], ending: str) -> None:
    for name in added:
        if not name.strip():
            raise InputError("The new column needs a name.")
        if clash := matches(name, kept):
            raise InputError(
                f"{table.name} already has a column {listing(clash)}. Give the new one another name."
            )
    nested = [name for name, kind in zip(kept, table.kinds(kept), strict=True) if kind is Kind.NESTED]
    if nested and ending not in (".parquet", ".root"):
        raise InputError(
            f"{table.name} has a list or record in each row of {listing(nested)}, "
            f"which a {ending} file cannot hold. Write .parquet or .root."
        )
    if ending == ".xlsx":
        n_rows = table.n_rows or 0
        for _, _, chunk in table.chunks([]) if table.n_rows is None else ():
            if (n_rows := n_rows + len(chunk)) > sinks.MOST_SHEET_ROWS:
                break
        sinks.check_sheet_size(n_rows, len(kept) + len(added))
