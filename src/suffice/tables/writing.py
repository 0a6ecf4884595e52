"""Streaming a table to a file with one more column."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike, atomic_path
from suffice.tables.columns import FileColumns, Kind
from suffice.tables.inputs import STANDARD_STREAM
from suffice.tables.numbers import is_missing, parse_numbers
from suffice.tables.sinks import Sink, choose_sink
from suffice.tables.source import matches
from suffice.tables.table import Table

# More digits than this do not survive as a float, and a zero in front marks a code such as 007.
_CODE = r"^[-+]?(?:0[0-9]|[0-9]{16,}$)"
_WHOLE = r"^(?:0|-?[1-9][0-9]*)$"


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
    if clash := matches(name, table.columns):
        raise InputError(
            f"{table.name} already has a column {listing(clash)}. Give the new one another name."
        )
    if not name.strip():
        raise InputError("The new column needs a name.")
    used = [table.columns.index(table.find(column)) for column in columns]
    lenient = {table.columns.index(table.find(column)) for column in missing}
    sink = choose_sink(table, str(output), name)
    n_rows = 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal n_rows
        dtypes = _column_types(table) if sink.is_typed else None
        for file, positions, chunk in table.chunks(table.columns):
            if not len(chunk):
                continue
            block = np.column_stack(
                [file.numbers(positions[j], chunk.columns[j], chunk, j in lenient) for j in used]
            )
            cells = list(chunk.columns)
            if dtypes:
                cells = [_as_type(file, *each) for each in zip(positions, cells, dtypes, strict=True)]
            cells.append(pl.Series(compute(block)).cast(pl.Int64))
            n_rows += len(chunk)
            yield pl.DataFrame({str(j): column for j, column in enumerate(cells)})

    _write(sink, frames(), output, table.paths)
    return n_rows


def _write(sink: Sink, frames: Iterator[pl.DataFrame], output: PathLike, inputs: Sequence[Path]) -> None:
    if str(output) == STANDARD_STREAM:
        sink.write(frames, None)
    else:
        with atomic_path(output, inputs) as scratch:
            sink.write(frames, scratch)


def _column_types(table: Table) -> list[pl.DataType]:
    """One type for each column that holds all its cells, in all files. Text files are read through for it."""
    seen: list[set[pl.DataType]] = [set() for _ in table.columns]
    for file, positions in table.by_file(table.columns):
        for chunk in file.source.chunks(positions):
            for dtypes, position, cells in zip(seen, positions, chunk.columns, strict=True):
                dtypes.add(_narrowest_type(file, position, cells) if file.source.is_untyped else cells.dtype)
            if not file.source.is_untyped:
                break
    return [_common_type(table, name, dtypes) for name, dtypes in zip(table.columns, seen, strict=True)]


def _narrowest_type(file: FileColumns, position: int, cells: pl.Series) -> pl.DataType:
    if file.kinds([position]) == [Kind.TEXT]:
        return pl.String()
    filled = cells.filter(~is_missing(cells)).str.strip_chars()
    if filled.is_empty():
        return pl.Null()
    spelling = file.spelling(position)
    if filled.str.contains(_WHOLE).all() and not filled.cast(pl.Int64, strict=False).has_nulls():
        return pl.Int64()
    if filled.str.contains(_CODE).any() or parse_numbers(filled, spelling).has_nulls():
        return pl.String()
    return pl.Float64()


def _common_type(table: Table, name: str, dtypes: set[pl.DataType]) -> pl.DataType:
    try:
        empty = [pl.DataFrame(schema={"cells": dtype}) for dtype in sorted(dtypes, key=str)]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        raise InputError(
            f"Column {name!r} of {table.name} has types that cannot be joined: {listing(sorted(map(str, dtypes)))}. "
            "Write each file on its own."
        ) from None


def _as_type(file: FileColumns, position: int, cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if not file.source.is_untyped or dtype == pl.String:
        return cells.cast(dtype)
    if dtype.is_float():
        return parse_numbers(cells, file.spelling(position)).cast(dtype)
    return cells.str.strip_chars().cast(dtype, strict=False)
