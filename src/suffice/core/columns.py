"""Named columns, wherever they are. Frames, files and Dask all show this one face."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from types import MappingProxyType
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, listing
from suffice.core.expressions import needed_definitions


class Kind(Enum):
    NUMBER = "numbers"
    FLAG = "true and false"
    DATE = "dates"
    TEXT = "text"
    NESTED = "a list or record in each row (it is jagged or nested)"
    EMPTY = "nothing"


class Columns(ABC):
    name: str  # what messages call the table
    columns: list[str]
    is_in_files = False  # and so can be streamed
    where: str | None = None  # the selection that chose the rows
    definitions: Mapping[str, str] = MappingProxyType({})  # of derived columns, in order

    @abstractmethod
    def kinds(self, names: Sequence[str]) -> list[Kind]: ...

    @abstractmethod
    def blocks(self, columns: Sequence[str], *, missing: Collection[str] = ()) -> Iterator[Floats]:
        """Yield the columns as C-contiguous blocks of numbers, `[rows, columns]`, in order.

        A cell that is empty or not finite raises, unless its column is in `missing`, where it becomes NaN.
        """

    @abstractmethod
    def read(self, columns: Sequence[str], *, labels: Collection[str] = ()) -> dict[str, NDArray[Any]]:
        """Return whole columns: numbers with NaN, dates with NaT, or text with "" for what is missing.

        Columns in `labels` are text whatever they hold, so that 007 and 7 stay different groups.
        """

    def locate(self, row: int) -> str:
        """Say where a row is, for a message."""
        return f"row {row}"

    def saved_indices(self) -> Collection[str]:
        """Return the columns that the format itself marks as a frame's index, and that had no name."""
        return ()

    def named_indices(self) -> Collection[str]:
        """Return those that had a name. They are no default scores or features, but may be a curve's x."""
        return ()

    def definitions_for(self, columns: Iterable[str]) -> dict[str, str]:
        """Return the definitions that these columns depend on, in order."""
        return needed_definitions(self.definitions, columns)

    def defining(self, define: Mapping[str, str]) -> "Columns":
        """Return the same table with more derived columns."""
        raise InputError(f"{self.name} lacks the derived columns {listing(define)}. Add them first.")

    def own_name(self, given: Any) -> str | None:
        """Return the name of the column that was given, by its name or as itself."""
        if isinstance(given, str):
            return given
        name = getattr(given, "name", None)
        return name if isinstance(name, str) and self.is_column(name, given) else None

    def is_column(self, name: str, values: Any) -> bool:
        """Say whether values that a caller holds are this very column."""
        return False

    def together(self, columns: Sequence[str]) -> "Columns":
        """Return a table from which these columns can be read one by one, with their rows in step."""
        return self

    def find(self, name: str) -> str:
        """Return the column of this name, or the only one that differs from it just in case and spaces."""
        found = matches(name, self.columns) or matches(name.lstrip("#"), self.columns)
        if len(found) > 1:
            raise InputError(f"{name!r} could be {listing(found)} in {self.name}. Give the exact name.")
        if not found:
            raise InputError(
                f"{self.name} has no column {name!r}. Its columns are {listing(self.columns, 40)}."
            )
        return found[0]

    def has(self, name: str) -> bool:
        return bool(matches(name, self.columns))

    def columns_of(self, kind: Kind) -> list[str]:
        return [name for name, its in zip(self.columns, self.kinds(self.columns), strict=True) if its is kind]

    def head(self, columns: Sequence[str], n_rows: int) -> Floats:
        """Return the first rows as numbers, with NaN for what is missing."""
        blocks, wanted = [], n_rows
        for block in self.blocks(columns, missing=columns):
            blocks.append(block[:wanted])
            wanted -= len(block)
            if wanted <= 0:
                break
        return np.concatenate(blocks) if blocks else np.empty((0, len(columns)))

    def matrix(self, columns: Sequence[str]) -> Floats:
        """Return all rows as numbers, with NaN for what is missing."""
        return np.concatenate(list(self.blocks(columns, missing=columns)))

    def select(self, columns: Sequence[str]) -> Any:
        """Return `matrix`, or the columns as they are if they are lazy."""
        return self.matrix(columns)

    def thinned(self, columns: Sequence[str], most_rows: int) -> tuple[Floats, int]:
        """Return every k-th row, and k, which is the least power of two that leaves `most_rows` or fewer."""
        kept, stride, seen = np.empty((0, len(columns))), 1, 0
        for block in self.blocks(columns, missing=columns):
            kept = np.concatenate([kept, block[-seen % stride :: stride]])
            seen += len(block)
            while len(kept) > most_rows:
                kept, stride = kept[::2], 2 * stride
        return kept, stride


def matches(wanted: str, names: Sequence[str]) -> list[str]:
    """Return the exact name, or else those that differ from it only in case and outer spaces."""
    return [wanted] if wanted in names else [name for name in names if folded(name) == folded(wanted)]


def folded(name: str) -> str:
    return " ".join(normalize("NFC", name).casefold().split())
