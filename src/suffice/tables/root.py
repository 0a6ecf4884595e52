"""ROOT trees and RNTuples, through uproot. Each column's type comes from the file's metadata."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from suffice.core.errors import InputError, require
from suffice.tables.arrays import as_series
from suffice.tables.reader import Chunk, InputFile, Reader, choose, reading, row_ranges

_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
_is_anonymous = re.compile(r"_collection\d+").fullmatch
# A jagged column holds several values in each row, so fewer rows fill a chunk.
_VALUES_IN_A_LIST = 8


class _Column(NamedTuple):
    name: str
    branch: str
    fields: tuple[str, ...]
    dtype: pl.DataType
    counter: str | None = None


class RootReader(Reader):
    n_rows: int
    is_slow = True
    place_words = "entry {}"
    options_used = ("tree",)

    def __init__(self, file: InputFile, tree: str | None) -> None:
        self.file = file
        with self._directory() as directory:
            # Without cycles, a tree's automatic backups do not count as further trees.
            classes = directory.classnames(cycle=False)
            tables = [name for name in classes if classes[name] in _TABLE_CLASSES]
            self.tree = choose(file, "tree", tables, file.tree or tree)
            table = directory[self.tree]
            self.n_rows = int(table.num_entries)
            is_ntuple = classes[self.tree] == "ROOT::RNTuple"
            self._columns = list(_ntuple_columns(table) if is_ntuple else _tree_columns(table))
        self.header = [column.name for column in self._columns]
        self.counters = {column.name: column.counter for column in self._columns if column.counter}
        self.dtypes = [column.dtype for column in self._columns]

    def _chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        wanted = [self._columns[position] for position in positions]
        if unreadable := [column.name for column in wanted if column.dtype == pl.Object]:
            raise InputError(f"{self.file.name}, column {unreadable[0]!r} holds objects that cannot be read.")
        width = sum(_VALUES_IN_A_LIST if column.dtype.is_nested() else 1 for column in wanted)
        with self._directory() as directory:
            table = directory[self.tree]
            # Looked up by name, because uproot's `arrays` would evaluate a name as an expression.
            branches = {column.branch: table[column.branch] for column in wanted}
            for rows in row_ranges(self.n_rows, width):
                arrays = {
                    name: branch.array(entry_start=rows.start, entry_stop=rows.stop)
                    for name, branch in branches.items()
                }
                yield Chunk([_series(_inner(arrays[each.branch], each.fields)) for each in wanted], rows)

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


def _tree_columns(parent: Any, path: str = "", prefix: str = "") -> Iterator[_Column]:
    """The branches that hold values, looking inside split objects and leaf lists."""
    for branch in parent.branches:
        name = prefix + branch.name
        if not branch.branches:
            counter = getattr(branch.count_branch, "name", None)
            for column in _leaves(name, path + branch.name, (), _branch_type(branch)):
                yield column._replace(counter=counter)
            continue
        # The members of a collection already carry its name, as in Jet.PT.
        is_carried = all(member.name.startswith(branch.name.rstrip(".") + ".") for member in branch.branches)
        yield from _tree_columns(branch, f"{path}{branch.name}/", prefix if is_carried else f"{name}/")


def _branch_type(branch: Any) -> Any:
    """The Awkward type of one entry. A branch that uproot cannot read must not block the others."""
    import awkward
    from uproot.interpretation.identify import UnknownInterpretation
    from uproot.interpretation.numerical import AsDtype
    from uproot.interpretation.objects import CannotBeAwkward

    try:
        if isinstance(interpretation := branch.interpretation, AsDtype):
            # uproot can give no form for a leaf list that holds an array.
            return awkward.from_numpy(np.empty(0, interpretation.to_dtype)).type.content
        return interpretation.awkward_form(branch.file).type
    except (CannotBeAwkward, UnknownInterpretation, TypeError, NotImplementedError):
        return awkward.types.UnknownType()


def _ntuple_columns(ntuple: Any) -> Iterator[_Column]:
    record = ntuple.to_akform()[0].type
    for name, held in zip(record.fields, record.contents, strict=True):
        for column in _leaves(name, name, (), held):
            # The members of an anonymous collection are shown again under their own names.
            if not (_is_anonymous(name) and column.fields[:1] and column.fields[0] in record.fields):
                yield column


def _leaves(name: str, branch: str, fields: tuple[str, ...], held: Any, depth: int = 0) -> Iterator[_Column]:
    """One column for each number or text inside an Awkward type. `depth` counts the lists around it."""
    from awkward import types

    dtype: pl.DataType = pl.Object()
    if isinstance(held, types.RecordType):
        for j, inner in enumerate(held.contents):
            # uproot joins the members of members with slashes, and marks its own bookkeeping with @.
            members = held.index_to_field(j).split("/")
            if not members[-1].startswith("@"):
                yield from _leaves(".".join([name, *members]), branch, (*fields, *members), inner, depth)
        return
    if held.parameter("__array__") == "string":
        dtype = pl.String()
    elif isinstance(held, types.NumpyType):
        dtype = as_series(np.empty(0, types.primitive_to_dtype(held.primitive))).dtype
    elif isinstance(held, types.ListType | types.RegularType | types.OptionType):
        is_list = not isinstance(held, types.OptionType)
        yield from _leaves(name, branch, fields, held.content, depth + is_list)
        return
    for _ in range(0 if dtype == pl.Object else depth):
        dtype = pl.List(dtype)
    yield _Column(name, branch, fields, dtype)


def _inner(array: Any, fields: Sequence[str]) -> Any:
    for field in fields:
        array = array[field]
    return array


def _series(array: Any) -> pl.Series:
    """Convert an Awkward array without making a Python object of each number."""
    import awkward

    if array.layout.is_option:
        is_missing = awkward.is_none(array).to_numpy()
        return _spread(_series(awkward.drop_none(array, axis=0)), ~is_missing)
    if array.layout.parameter("__array__") == "string":
        return pl.Series(array.to_list(), dtype=pl.String)
    if array.ndim == 1:
        return as_series(array.to_numpy())
    counts = awkward.num(array).to_numpy()
    values = _series(awkward.flatten(array))
    rows = pl.DataFrame({"row": np.repeat(np.arange(len(counts)), counts), "values": values})
    lists = rows.set_sorted("row").group_by("row", maintain_order=True).agg("values")["values"]
    return _spread(lists, counts > 0).fill_null([]).alias("")


def _spread(values: pl.Series, is_filled: Any) -> pl.Series:
    """Put the values in the filled places, and null in the others."""
    places = pl.Series(np.cumsum(is_filled) - 1).scatter(np.flatnonzero(~is_filled), None)
    return values.gather(places)
