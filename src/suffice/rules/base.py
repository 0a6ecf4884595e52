"""What all rules share.

A new kind of rule is a frozen dataclass that extends `Rule`. It checks itself in `__post_init__`, ending with
`check_inputs`, states its saved entries in `content` and `from_content`, and is listed in `kinds.KINDS`.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block
from suffice.core.errors import InputError, listing
from suffice.core.expressions import Expression
from suffice.core.files import PathLike
from suffice.core.inputs import (
    Names,
    as_matrix,
    is_dask,
    named_columns,
    require_columns,
    require_finite,
)
from suffice.core.workers import Workers
from suffice.display.summary import Result
from suffice.rules import saved
from suffice.rules.derived import with_derived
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
        data : array, data frame, mapping or Dask collection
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
        columns = named_columns(data, "the data")
        if columns is not None:
            columns = with_derived(columns, self.names or (), self.definitions)
            require_columns(self.names or (), list(columns), "the data")
            return self.encode([columns[name] for name in self.names or columns])
        if all(held == NUMBER for held in self.types):
            values = as_matrix(data, "the data")[0]
            self.check_width(values.shape[1])
            return values
        table = np.array(data, object) if isinstance(data, list | tuple) else np.asanyarray(data)
        return self.encode(list(table.T) if table.ndim == 2 else [data])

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

    def to_dict(self) -> dict[str, Any]:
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
        saved.save_document(path, self.to_dict(), inputs)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Load a saved rule of this kind. `suffice.load_rule` loads any."""
        with saved.open_document(path) as (kind, entries):
            if kind != cls.kind:
                raise InputError(f"it is of the kind {kind!r}, not {cls.kind!r}. Use suffice.load_rule.")
            return cls.from_entries(entries)

    def _assign_lazily(self, data: Any) -> Any:
        shape = self.label(np.empty((0, self.n_columns)), Workers(1)).shape
        meta = np.empty(shape, np.int32)
        if hasattr(data, "map_partitions"):
            return data.map_partitions(self.assign, n_threads=1, meta=meta)
        whole_rows = data.reshape(-1, 1) if data.ndim == 1 else data.rechunk({1: -1})
        return whole_rows.map_blocks(
            self.assign, n_threads=1, drop_axis=1 if len(shape) == 1 else None, meta=meta
        )
