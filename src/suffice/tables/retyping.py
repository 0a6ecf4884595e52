"""Choosing one type for each column, when a table is written in a format that stores types."""

import polars as pl

from suffice.core.columns import Kind
from suffice.core.errors import InputError, listing
from suffice.tables.cells import FileCells, parse_flags
from suffice.tables.numbers import is_missing, parse_numbers
from suffice.tables.table import Table

# A zero in front marks a code such as 007, and a float would lose the end of a long one.
_CODE = r"^[-+]?(?:0[0-9]|[0-9]{19,}$)"
_WHOLE = r"^(?:0|-?[1-9][0-9]*)$"


def column_types(table: Table) -> list[pl.DataType]:
    """Types that hold every cell of every file. Text files are read through to find them."""
    seen: list[set[pl.DataType]] = [set() for _ in table.columns]
    for file, positions in table.by_file(table.columns):
        kinds = file.kinds(positions)
        for chunk in file.reader.chunks(positions):
            for dtypes, position, kind, cells in zip(seen, positions, kinds, chunk.columns, strict=True):
                dtypes.add(_narrowest(file, position, kind, cells) if file.reader.is_untyped else cells.dtype)
            if not file.reader.is_untyped and Kind.NESTED not in kinds:
                break
    return [_common(table, name, dtypes) for name, dtypes in zip(table.columns, seen, strict=True)]


def as_type(file: FileCells, position: int, cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if not file.reader.is_untyped or dtype == pl.String:
        return cells.cast(dtype)
    cells = cells.str.strip_chars()
    if dtype.is_float():
        cells = parse_numbers(cells, file.spelling(position))
    elif dtype == pl.Boolean:
        cells = parse_flags(cells)
    elif dtype.is_temporal():
        cells = cells.to_frame().select(pl.coalesce(_iso_date(), _iso_moment())).to_series()
    return cells.cast(dtype, strict=False)


def _iso_date() -> pl.Expr:
    return pl.first().str.to_datetime("%Y-%m-%d", strict=False)


def _iso_moment() -> pl.Expr:
    return pl.first().str.replace("T", " ").str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)


def _narrowest(file: FileCells, position: int, kind: Kind, cells: pl.Series) -> pl.DataType:
    if kind is Kind.TEXT:
        return pl.String()
    filled = cells.filter(~is_missing(cells)).str.strip_chars()
    if filled.is_empty():
        return pl.Null() if kind is not Kind.EMPTY else pl.String()
    dtype: pl.DataType
    if kind is Kind.FLAG:
        dtype = pl.Boolean()
    elif kind is Kind.DATE and filled.str.contains(r"^\d{4}-[^.]*(?:\.\d{1,6})?$").all():
        dtype = pl.Datetime("us") if filled.str.contains(":").any() else pl.Date()
    elif filled.str.contains(_WHOLE).all():
        dtype = pl.Int64()
    elif kind is Kind.NUMBER and not filled.str.contains(_CODE).any():
        dtype = pl.Float64()
    else:
        return pl.String()
    return pl.String() if as_type(file, position, filled, dtype).has_nulls() else dtype


def _common(table: Table, name: str, dtypes: set[pl.DataType]) -> pl.DataType:
    if pl.String() in dtypes and not any(dtype.is_nested() for dtype in dtypes):
        return pl.String()
    try:
        empty = [pl.DataFrame(schema={"cells": dtype}) for dtype in sorted(dtypes, key=str)]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        raise InputError(
            f"Column {name!r} of {table.name} has types that cannot be joined: "
            f"{listing(sorted(map(str, dtypes)))}. Write each file on its own."
        ) from None
