"""Writing a table as a ROOT tree, which has no missing values, dates or records."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from suffice.core.errors import InputError, require
from suffice.core.expressions import LARGEST_EXACT_FLOAT
from suffice.tables.reader import as_text
from suffice.tables.retyping import as_type
from suffice.tables.sinks import Frames
from suffice.tables.table import Table

DEFAULT_TREE = "events"


def root_types(table: Table, columns: Sequence[str], dtypes: Sequence[pl.DataType]) -> list[pl.DataType]:
    """Whole numbers and flags with gaps become floats, whose NaN can stand for a missing value."""
    require("uproot", "hep", "Writing ROOT files")
    types = dict(zip(columns, dtypes, strict=True))
    for name, dtype in types.items():
        if dtype == pl.Object or (dtype.is_nested() and not _is_plain(getattr(dtype, "inner", dtype))):
            raise InputError(
                f"Column {name!r} of {table.name} holds records, or lists of more than numbers, "
                "which a tree cannot hold. Write .parquet."
            )
    exact = [name for name, dtype in types.items() if dtype.is_integer() or dtype == pl.Boolean]
    with_gaps, too_long = set(), set()
    for file, positions, chunk in table.chunks(exact) if exact else ():
        for name, position, cells in zip(exact, positions, chunk.columns, strict=True):
            values = as_type(file, position, cells, types[name]).cast(pl.Float64)
            if values.has_nulls():
                with_gaps.add(name)
            if (values.abs() >= LARGEST_EXACT_FLOAT).any():
                too_long.add(name)
    if lossy := sorted(with_gaps & too_long):
        raise InputError(
            f"Column {lossy[0]!r} of {table.name} has both missing values and very long whole numbers, "
            "which a tree cannot hold. Write .parquet."
        )
    return [pl.Float64() if name in with_gaps or dtype == pl.Null else dtype for name, dtype in types.items()]


def _is_plain(dtype: Any) -> bool:
    return bool(dtype.is_integer() or dtype.is_float() or dtype == pl.Boolean)


def write_tree(frames: Frames, path: Path, header: Sequence[str], table: Table) -> None:
    """The tree keeps the name and the counter branches of `table`, if that is a tree too."""
    uproot = require("uproot", "hep", "Writing ROOT files")
    reader = table.files[0].reader
    is_alike = all(file.reader.counters == reader.counters for file in table.files)
    counters = reader.counters if is_alike else {}
    batches = (dict(zip(header, map(_branch, header, frame.get_columns()), strict=True)) for frame in frames)
    first = next(batches)

    def counter_name(counted: str) -> str:
        if counters.get(counted) in first:
            return counters[counted]
        name = f"n{counted}"
        while name in first:
            name += "_"
        return name

    # uproot gets an open file, so that it never takes the name for a URL.
    with path.open("w+b") as stream, uproot.recreate(stream) as file:
        types = {name: values.type.content for name, values in first.items()}
        written = file.mktree(reader.tree or DEFAULT_TREE, types, counter_name=counter_name)
        for batch in chain([first], batches):
            written.extend(batch)


def _branch(name: str, column: pl.Series) -> Any:
    import awkward

    if isinstance(column.dtype, pl.Array):
        column = column.arr.to_list()
    if isinstance(column.dtype, pl.List):
        counts = column.list.len().fill_null(0)
        values = column.filter(counts > 0).explode()
        if values.has_nulls() and not values.dtype.is_float():
            raise InputError(f"The lists in {name!r} have gaps, which a tree cannot hold. Write .parquet.")
        return awkward.unflatten(values.to_numpy(), counts.cast(pl.Int64).to_numpy())
    if column.dtype == pl.Float16:
        column = column.cast(pl.Float32)
    if _is_plain(column.dtype):
        return awkward.from_numpy(column.to_numpy())
    return awkward.from_iter(as_text(column).fill_null("").to_list())
