"""Choosing one type for each column, when a table is written in a format that stores types."""

from collections.abc import Collection, Sequence

import polars as pl

from suffice.core.columns import Kind
from suffice.core.errors import InputError, listing
from suffice.tables.cells import FileCells
from suffice.tables.dates import iso_dates
from suffice.tables.numbers import Spelling, is_missing, parse_flags
from suffice.tables.table import Table

_WHOLE = r"^(?:0|-?[1-9][0-9]*)$"
# Not 1E5, which may be a code, nor a whole number that is too long to stay exact.
_FLOAT = (
    r"^-?(?:(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]+)?"
    r"|(?:0|[1-9][0-9]{0,14})(?:[eE][-+][0-9]+)?|(?i:inf|infinity))$"
)
_OVER_17_DIGITS = r"[1-9](?:\.?[0-9]){16,}\.?[1-9]0*$"
_PADDED = r"\.[0-9]+0(?:[eE]|$)"


class _Evidence:
    """What the cells of one column in one file have shown so far."""

    def __init__(self) -> None:
        self.dtypes: set[pl.DataType] = set()
        self.n_decimals: set[int] = set()
        self.is_padded = False

    def add_floats(self, cells: pl.Series) -> None:
        self.is_padded = self.is_padded or bool(cells.str.contains(_PADDED).any())
        # The first few cells usually show that the number of decimals varies.
        for part in (cells.head(100), cells):
            if len(self.n_decimals) < 2:
                finite = part.filter(part.str.contains("[0-9]"))
                self.n_decimals.update(
                    finite.str.extract(r"\.([0-9]+)").str.len_bytes().fill_null(0).unique()
                )

    @property
    def has_telling_zeros(self) -> bool:
        """No program writes 1.10 beside 1.1, so there the zero means something."""
        return self.is_padded and len(self.n_decimals) > 1


def column_types(table: Table, columns: Sequence[str], numbers: Collection[str]) -> list[pl.DataType]:
    """Types that hold every cell of every file. Text files are read through to find them.

    Text becomes numbers only where a program could have written it from them, or the column is in `numbers`.
    """
    seen: list[set[pl.DataType]] = [set() for _ in columns]
    for file, positions in table.by_file(columns):
        evidence = [_Evidence() for _ in columns]
        for chunk in file.reader.chunks(positions):
            for name, shown, position, cells in zip(columns, evidence, positions, chunk.columns, strict=True):
                is_text = _is_untyped(file, cells)
                shown.dtypes.add(
                    _narrowest(file, position, cells, None if name in numbers else shown)
                    if is_text
                    else cells.dtype
                )
            if not file.reader.is_untyped and not table.definitions:
                break
        for dtypes, shown in zip(seen, evidence, strict=True):
            dtypes |= {pl.String()} if shown.has_telling_zeros else shown.dtypes
    return [_common(table, name, dtypes) for name, dtypes in zip(columns, seen, strict=True)]


def _is_untyped(file: FileCells, cells: pl.Series) -> bool:
    return file.reader.is_untyped and cells.dtype == pl.String


def as_type(file: FileCells, position: int, cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    if not _is_untyped(file, cells) or dtype == pl.String:
        return cells.cast(dtype)
    cells = cells.str.strip_chars()
    if dtype.is_float():
        cells = file.parse_numbers(position, cells)
    elif dtype == pl.Boolean:
        cells = parse_flags(cells)
    elif dtype.is_temporal():
        cells = iso_dates(cells)
    return cells.cast(dtype, strict=False)


def _narrowest(file: FileCells, position: int, cells: pl.Series, evidence: _Evidence | None) -> pl.DataType:
    [kind] = file.kinds([position])
    if kind is Kind.TEXT:
        return pl.String()
    # Floats as a program writes them need none of the slower tests.
    is_plain = kind is Kind.NUMBER and file.spelling(position) in (Spelling.POINT, Spelling.NO_COMMA)
    if (
        is_plain
        and cells.head(100).str.contains(".", literal=True).any()
        and _are_floats(cells.drop_nulls(), evidence)
    ):
        return pl.Float64()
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
        if evidence:
            evidence.n_decimals.add(0)
    elif kind is Kind.NUMBER and (
        evidence is None or _are_floats(_respelled(filled, file.spelling(position)), evidence)
    ):
        dtype = pl.Float64()
    else:
        return pl.String()
    return pl.String() if as_type(file, position, filled, dtype).has_nulls() else dtype


def _are_floats(cells: pl.Series, evidence: _Evidence | None) -> bool:
    """A float would lose the sign of 12%, the spelling of the code 1E5, and the end of a long number."""
    if not cells.str.contains(_FLOAT).all() or cells.str.contains(_OVER_17_DIGITS).any():
        return False
    if evidence:
        evidence.add_floats(cells)
    return True


def _respelled(cells: pl.Series, spelling: Spelling) -> pl.Series:
    thousands, decimal = (".", ",") if spelling is Spelling.COMMA else (",", ".")
    return cells.str.replace_many({"−": "-", decimal: ".", thousands: "", "\u00a0": "", "\u202f": ""})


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
