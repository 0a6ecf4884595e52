"""Streaming a table to a file, with one more column."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suffice.core.columns import Kind, matches
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike, atomic_path
from suffice.tables import sinks
from suffice.tables.delimited import COMPRESSIONS
from suffice.tables.paths import STANDARD_STREAM
from suffice.tables.retyping import as_type, column_types
from suffice.tables.table import Table

_TEXT_ENDINGS = (".csv", ".tsv", ".txt")
_TYPED_ENDINGS = (".parquet", ".xlsx")


def write_with_column(
    table: Table,
    output: PathLike,
    name: str,
    columns: Sequence[str],
    compute: Callable[[NDArray[np.float64]], NDArray[np.integer[Any]]],
    *,
    missing: Collection[str] = (),
) -> int:
    """Write every row of `table`, with the integer column `name` added, and return the number of rows.

    `compute` is given blocks of `columns`, checked as by `Table.blocks`, and returns one integer a row.
    The ending of `output` chooses the format, and "-" is CSV on standard output.
    """
    ending = _format_ending(str(output))
    _check_fits(table, name, ending)
    used = [table.columns.index(table.find(column)) for column in columns]
    lenient = {table.columns.index(table.find(column)) for column in missing}
    n_rows = 0

    def frames() -> sinks.Frames:
        nonlocal n_rows
        dtypes = column_types(table) if ending in _TYPED_ENDINGS else None
        for file, positions, chunk in table.chunks(table.columns):
            if not len(chunk):
                continue
            cells = list(chunk.columns)
            block = np.column_stack([file.numbers(positions[j], cells[j], chunk, j in lenient) for j in used])
            if dtypes:
                cells = [as_type(file, *each) for each in zip(positions, cells, dtypes, strict=True)]
            cells.append(pl.Series(compute(np.ascontiguousarray(block)), dtype=pl.Int64))
            n_rows += len(chunk)
            yield pl.DataFrame({str(j): column for j, column in enumerate(cells)})

    reader = table.files[0].reader
    # Text keeps the header as it was spelled, with its saved index unnamed.
    spelled = [*(reader.header if any(reader.header) else table.columns), name]
    separator = "\t" if ending == ".tsv" else ";" if reader.separator == ";" else ","
    if str(output) == STANDARD_STREAM:
        _print(frames(), spelled, reader.separator if reader.separator == "\t" else separator)
        return n_rows
    with atomic_path(output, table.paths) as scratch:
        if ending == ".parquet":
            sinks.write_parquet(frames(), scratch, [*table.columns, name])
        elif ending == ".xlsx":
            sinks.write_workbook(frames(), scratch, spelled)
        else:
            sinks.write_delimited(frames(), scratch, spelled, separator)
    return n_rows


def _format_ending(output: str) -> str:
    if output == STANDARD_STREAM:
        return ".csv"
    path = Path(output.lower())
    if path.suffix in _TYPED_ENDINGS:
        return path.suffix
    ending = Path(path.stem).suffix if path.suffix in COMPRESSIONS else path.suffix
    if ending not in _TEXT_ENDINGS:
        raise InputError(
            f"Cannot tell the format of {output}. End its name in .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )
    return ending


def _check_fits(table: Table, name: str, ending: str) -> None:
    if not name.strip():
        raise InputError("The new column needs a name.")
    if clash := matches(name, table.columns):
        raise InputError(
            f"{table.name} already has a column {listing(clash)}. Give the new one another name."
        )
    if ending != ".parquet" and (nested := table.columns_of(Kind.NESTED)):
        raise InputError(
            f"{table.name} has a list or record in each row of {listing(nested)}, "
            f"which a {ending} file cannot hold. Write .parquet."
        )
    if ending == ".xlsx":
        n_rows = table.n_rows or 0
        for _, _, chunk in table.chunks([]) if table.n_rows is None else ():
            if (n_rows := n_rows + len(chunk)) > sinks.MOST_SHEET_ROWS:
                break
        sinks.check_sheet_size(n_rows, len(table.columns) + 1)


def _print(frames: sinks.Frames, header: Sequence[str], separator: str) -> None:
    try:
        sinks.write_delimited(frames, None, header, separator)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write to standard output: {error.strerror}.") from error
