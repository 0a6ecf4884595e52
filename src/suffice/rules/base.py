"""What all rules share.

A new kind of rule is a frozen dataclass that extends `Rule`. It checks itself in `__post_init__`, ending with
`check_inputs`, states its saved entries in `content` and `from_content`, and is listed in `kinds.KINDS`.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from suffice.core.arrays import Floats, Labels, Names
from suffice.core.blocks import Block
from suffice.core.checks import one_of
from suffice.core.columns import Columns
from suffice.core.errors import InputError, listing
from suffice.core.expressions import Expression
from suffice.core.files import PathLike
from suffice.core.frames import MemoryColumns, as_matrix, named_columns
from suffice.core.values import as_numbers, is_dask, require_finite
from suffice.core.workers import Workers
from suffice.display.summary import Result
from suffice.rules import saved
from suffice.rules.conditions import Case, describe
from suffice.rules.derived import with_derived
from suffice.rules.export import cpp, sql
from suffice.rules.inputs import NUMBER, InputType


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Keywords:
    """Apart from `Rule`, so that each kind chooses where `names` stands among its own arguments."""

    types: Sequence[InputType] = ()
    definitions: Mapping[str, str] = field(default_factory=dict)
    selection: str | None = None


class Rule(_Keywords, Result):
    """A predictor. Bins are numbered from 0.

    Attributes
    ----------
    names : tuple of str or None
        The columns that it reads, if they had names.
    types : tuple of InputType
        What each of them holds. By default, numbers.
    definitions : mapping
        The expression for each derived feature, in the order of computing. `assign` computes those that
        the data lack.
    selection : str or None
        The condition that chose the rows of the fit. It is shown, and never applied.
    """

    kind: ClassVar[str]
    reads_only_numbers: ClassVar[bool] = False
    names: Names

    @property
    @abstractmethod
    def n_bins(self) -> int: ...

    @property
    def n_columns(self) -> int:
        return len(self.types)

    @property
    def may_be_missing(self) -> list[int]:
        """The columns in which the rule has a place for missing values."""
        return []

    @abstractmethod
    def label(self, values: Floats, workers: Workers) -> Labels:
        """Label rows that `encode` has made."""

    @abstractmethod
    def content(self) -> dict[str, Any]:
        """Return the saved entries that are particular to this kind, in JSON's types."""

    @classmethod
    @abstractmethod
    def from_content(cls, content: Any, **shared: Any) -> Self:
        """Rebuild a rule from `content()` and the keywords that every rule takes."""

    def store(self, **fields: Any) -> None:
        """Replace fields by their checked form, while the rule is being made."""
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def check_inputs(self, n_columns: int) -> None:
        """Check the fields that every rule has."""
        names = None if self.names is None else saved.texts(self.names, "names")
        if names is not None and len(names) != n_columns:
            raise InputError(f"names must hold one name for each input: {n_columns}, not {len(names)}.")
        types = tuple(self.types) or (NUMBER,) * n_columns
        if len(types) != n_columns or not all(isinstance(held, InputType) for held in types):
            raise InputError(f"types must hold one InputType for each of the rule's {n_columns} inputs.")
        if self.reads_only_numbers and any(held != NUMBER for held in types):
            raise InputError(f"A rule of the kind {self.kind!r} reads only numbers.")
        if not isinstance(self.definitions, Mapping) or not all(
            isinstance(text, str) and text for pair in self.definitions.items() for text in pair
        ):
            raise InputError("definitions must map names to expressions, both as text.")
        if not isinstance(self.selection, str | None):
            raise InputError(f"selection must be an expression as text, or None, not {self.selection!r}.")
        for text in self.definitions.values():
            Expression(text)
        self.store(names=names, types=types, definitions=dict(self.definitions))

    def output_names(self, name: str) -> list[str]:
        """Name the columns of bins that `label` gives, when the user asks for `name`."""
        return [name]

    def label_block(self, block: Block) -> Labels:
        return self.label(block.features if len(block.features) else block.scores, Workers(1))

    def assign(self, data: Any, *, n_threads: int | None = None) -> Any:
        """Return each row's bin.

        Parameters
        ----------
        data : array, data frame, mapping, opened table or Dask collection
            Named columns are matched by name, and others are taken in order.
        n_threads : int, optional
            By default, all cores.

        Returns
        -------
        array of int32
            It is a lazy Dask array if the data are Dask's.

        Examples
        --------
        >>> import suffice as sf
        >>> sf.EdgeRule([120, 130], ["mass"]).assign({"mass": [119, 120, 140]}).tolist()
        [0, 1, 2]
        """
        if is_dask(data):
            return self._assign_lazily(data)
        with Workers(n_threads) as workers:
            return self.label(self.read(data), workers)

    def read(self, data: Any) -> Floats:
        """Find the rule's inputs in the data, and encode them."""
        if type(data) is np.ndarray and data.dtype.kind == "f" and set(self.types) == {NUMBER}:
            values = as_matrix(data, "the data")[0]
            self.check_width(values.shape[1])
            return values
        return self.encode(self.find_columns(data))

    def find_columns(self, data: Any) -> list[Any]:
        """Return the rule's inputs in its own order, as the data hold them."""
        named = named_columns(self._read_table(data) if isinstance(data, Columns) else data, "the data")
        if named is not None:
            named = with_derived(named, self.names or (), self.definitions)
            find = MemoryColumns(named, "the data").find
            columns = [named[find(name)] for name in self.names or named]
        elif set(self.types) == {NUMBER}:
            table = as_numbers(data, "the data")
            columns = list(table.T) if table.ndim == 2 else [table]
        else:
            table = np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
            columns = list(table.T) if table.ndim == 2 else [data]
        self.check_width(len(columns))
        return columns

    def encode(self, columns: Sequence[Any]) -> Floats:
        """Turn the inputs, given in the rule's order, into the matrix that `label` takes."""
        self.check_width(len(columns))
        values = np.empty((0, 0))
        for j, (held, column) in enumerate(zip(self.types, columns, strict=True)):
            what = f"Column {self.names[j] if self.names else j!r} of the data"
            encoded = held.encode(column, what)
            if j == 0:
                values = np.empty((len(encoded), len(columns)))
            if len(encoded) != len(values):
                raise InputError(f"{what} has {len(encoded):,} rows, and the first has {len(values):,}.")
            values[:, j] = encoded
        return values

    def check_width(self, n_columns: int) -> None:
        if n_columns != self.n_columns:
            names = f" ({listing(self.names)})" if self.names else ""
            reads = "1 column" if self.n_columns == 1 else f"{self.n_columns} columns"
            raise InputError(f"The rule reads {reads}{names}, but the data have {n_columns}.")

    def refuse_missing(self, values: Floats) -> None:
        """Stop at a missing value for which the rule has no place."""
        missing = np.isnan(values)
        missing[:, self.may_be_missing] = False
        if missing.any():
            require_finite(np.where(missing, np.nan, 0.0), "the data", self.names)

    def origin_facts(self) -> list[tuple[str, object]]:
        """The definitions and the selection, for a summary."""
        facts: list[tuple[str, object]] = [
            ("Defined", f"{name} = {expression}") for name, expression in self.definitions.items()
        ]
        if self.selection:
            facts.append(("Fitted where", f"{self.selection} (the rule does not apply this selection)"))
        return facts

    def column_names(self) -> Sequence[str]:
        """The inputs' names, or if they had none, names to show in their place."""
        return self.names or [f"feature_{j}" for j in range(self.n_columns)]

    def notes(self) -> list[str]:
        """The definitions and the selection, for the comments of an export."""
        return [f"{label}: {text}" for label, text in self.origin_facts()]

    def to_sql(self, *, dialect: str = "standard", columns: Sequence[str] | None = None) -> str:
        """Return one SQL expression that gives each row's bin, or NULL where `assign` would refuse the row.

        Derived features are read as columns, and comments list their definitions. Learnt models are refused.

        Parameters
        ----------
        dialect : "standard", "snowflake", "mysql", "spark" or "bigquery"
            How names and labels are quoted. SQLite, DuckDB and PostgreSQL follow the standard.
        columns : sequence of str, optional
            The database's names for the inputs, if they are not the rule's.

        Returns
        -------
        str

        Examples
        --------
        >>> import sqlite3
        >>> import suffice as sf
        >>> query = f"SELECT {sf.EdgeRule([120, 130], ['mass']).to_sql()} FROM (SELECT 125 AS mass)"
        >>> sqlite3.connect(":memory:").execute(query).fetchall()
        [(1,)]
        """
        return sql.comments(self.notes()) + self.sql_expression(self.sql_writer(dialect, columns))

    def to_cpp(self, name: str = "assign_bin") -> str:
        """Return a C++17 header with `int name(...)`, which gives a row's bin, or −1 where `assign` refuses.

        There is one argument for each of `names`. Numbers, flags and dates (in days since 1970) are double,
        with NaN for missing. Categories are std::string_view, empty for missing. An identifier is uint64_t.

        Parameters
        ----------
        name : str
            The function's name.

        Returns
        -------
        str

        Examples
        --------
        >>> import suffice as sf
        >>> "int mass_bin(double x0_mass)" in sf.EdgeRule([120, 130], ["mass"]).to_cpp("mass_bin")
        True
        """
        function = cpp.Function(self.cpp_statements())
        return cpp.header(name, self.column_names(), self.types, self.notes(), function)

    def sql_writer(self, dialect: str, columns: Sequence[str] | None) -> sql.SqlWriter:
        one_of("dialect", dialect, list(sql.DIALECTS))
        names = self.names if columns is None else saved.texts(columns, "columns")
        if names is None:
            raise InputError("The rule was fitted on columns without names. Name them with columns=.")
        self.check_width(len(names))
        return sql.SqlWriter(names, self.types, sql.DIALECTS[dialect])

    def sql_expression(self, writer: sql.SqlWriter) -> str:
        raise InputError("A learnt model cannot be written in SQL. Export it to C++, or use suffice apply.")

    def cpp_statements(self) -> list[str]:
        """Return statements that read the encoded inputs `x`, and return the bin."""
        raise InputError(f"A rule of the kind {self.kind!r} has no one bin to return.")

    def to_dict(self) -> dict[str, Any]:
        """Return the saved entries, with the inputs' names and number beside them."""
        names = None if self.names is None else list(self.names)
        return {**self.to_entries(), "names": names, "n_features": self.n_columns}

    def to_entries(self) -> dict[str, Any]:
        """Return the rule as it is saved."""
        shared = saved.shared_entries(self.names, self.types, self.definitions, self.selection)
        return {"kind": self.kind, **shared, **self.content()}

    @classmethod
    def from_entries(cls, entries: Any) -> Self:
        """Rebuild a rule from its saved entries, other than its kind."""
        shared, content = saved.split_entries(entries)
        return cls.from_content(content, **shared)

    def save(self, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
        """Write the rule as JSON, under exactly this name, which must not be one of `inputs`."""
        saved.save_document(path, self.to_entries(), inputs)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Load a saved rule of this kind. `suffice.load_rule` loads any."""
        with saved.open_document(path) as (kind, entries):
            if kind != cls.kind:
                raise InputError(f"it is of the kind {kind!r}, not {cls.kind!r}. Use suffice.load_rule.")
            return cls.from_entries(entries)

    def _read_table(self, table: Columns) -> Mapping[str, Any]:
        """Read the rule's inputs from an opened table, or what is needed to derive them."""
        names = self.names or table.columns
        sources = [name for text in self.definitions.values() for name in Expression(text).columns]
        present = [name for name in dict.fromkeys([*names, *sources]) if table.has(name)]
        categories = [name for name, held in zip(names, self.types, strict=False) if held.kind == "category"]
        return table.read(present or names, labels=[name for name in categories if name in present])

    def _assign_column(self, frame: Any) -> Any:
        import pandas

        return pandas.Series(self.assign(frame, n_threads=1), frame.index)

    def _assign_lazily(self, data: Any) -> Any:
        shape = self.label(np.empty((0, self.n_columns)), Workers(1)).shape
        meta = np.empty(shape, np.int32)
        if hasattr(data, "map_partitions"):
            labels = data.map_partitions(self.assign, n_threads=1, meta=meta)
            # An array forgets its frame, and after a shuffle only the frame can pair it with its rows again.
            labels.lazy_column = data.map_partitions(self._assign_column, meta=(None, np.int32))
            return labels
        whole_rows = data.reshape(-1, 1) if data.ndim == 1 else data.rechunk({1: -1})
        return whole_rows.map_blocks(
            self.assign, n_threads=1, drop_axis=1 if len(shape) == 1 else None, meta=meta
        )


class ReadableRule(Rule):
    """A rule whose bins are conditions on single columns."""

    @abstractmethod
    def cases(self) -> list[Case]:
        """Return the conditions as data, in the order in which they are tried."""

    def conditions(self) -> list[str]:
        """Describe each bin."""
        return describe(self.cases(), self.column_names(), self.types)

    def sql_expression(self, writer: sql.SqlWriter) -> str:
        return writer.cases(self.cases(), self.may_be_missing)

    def cpp_statements(self) -> list[str]:
        return cpp.case_statements(self.cases(), self.types, self.may_be_missing)
