"""ROOT trees and RNTuples, through uproot."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl

from suffice.core.errors import require
from suffice.tables.arrays import as_series
from suffice.tables.reader import Chunk, InputFile, Reader, choose, reading, row_ranges

_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
_NUMBER_TYPE = re.compile(r"(?:std::)?u?int\d+_t|float|double|Double32_t|Float16_t|char|std::byte").fullmatch
_TEXT_TYPES = ("char*", "std::string", "TString")


class RootReader(Reader):
    n_rows: int
    place_words = "entry {}"
    options_used = ("tree",)

    def __init__(self, file: InputFile, tree: str | None) -> None:
        self.file = file
        with self._directory() as directory:
            # Without cycles, a tree's automatic backups do not count as further trees.
            classes = directory.classnames(cycle=False)
            self._tree = choose(
                file, "tree", [name for name in classes if classes[name] in _TABLE_CLASSES], tree
            )
            table = directory[self._tree]
            self.n_rows = table.num_entries
            types = _column_types(table)
        self.header = list(types)
        self.dtypes = [_dtype(name) for name in types.values()]

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        with self._directory() as directory:
            table = directory[self._tree]
            # Looked up by name, because uproot's `arrays` would evaluate a name as an expression.
            branches = [table[self.header[position]] for position in positions]
            for rows in row_ranges(self.n_rows, len(positions)):
                arrays = (branch.array(entry_start=rows.start, entry_stop=rows.stop) for branch in branches)
                yield Chunk([_series(array) for array in arrays], rows)

    @contextmanager
    def _directory(self) -> Iterator[Any]:
        uproot = require("uproot", "hep", f"Reading {self.file.name}")
        # uproot reports damage with errors of many types. It gets an open file, so that it never sees a URL.
        with (
            reading(self.file.name, "a ROOT file", Exception),
            self.file.path.open("rb") as stream,
            uproot.open(stream, array_cache=None) as directory,
        ):
            if self.file.path.stat().st_size < directory.file.fEND:
                raise EOFError("its end is missing")
            yield directory


def _column_types(table: Any) -> dict[str, str]:
    """The C++ type of each branch that holds values, looking inside split objects."""
    types: dict[str, str] = {}
    for name, branch in table.items(recursive=False):
        is_record = len(branch.keys()) and not re.search(r"[<\[]", branch.typename)
        if is_record:
            joint = "/" if hasattr(branch, "interpretation") else "."
            types |= {f"{name}{joint}{inner}": kind for inner, kind in _column_types(branch).items()}
        else:
            types[name] = branch.typename
    return types


def _dtype(type_name: str) -> pl.DataType:
    if _NUMBER_TYPE(type_name):
        return pl.Float64()
    if type_name in _TEXT_TYPES:
        return pl.String()
    return pl.Boolean() if type_name == "bool" else pl.List(pl.Float64)


def _series(array: Any) -> pl.Series:
    if array.layout.is_numpy and array.ndim == 1:
        return as_series(array.to_numpy())
    return pl.Series(array.to_list())
