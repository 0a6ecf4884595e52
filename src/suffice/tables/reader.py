"""What every file format provides: a header, and its cells in chunks of bounded size."""

import os
import platform
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from suffice.core.columns import matches
from suffice.core.errors import InputError, listing
from suffice.tables.options import ReadError

BLOCK_ROWS = 2**18
BLOCK_CELLS = 2**23
MOST_COLUMNS = 16_384


class Stamp(NamedTuple):
    """What shows that a file has changed."""

    size: int
    modified: int
    machine: str

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        return cls(status.st_size, status.st_mtime_ns, platform.node())

    def agrees_with(self, other: "Stamp") -> bool:
        # Another machine may hold its own copy, made at another time.
        return self.size == other.size and (self.modified == other.modified or self.machine != other.machine)


@dataclass(frozen=True)
class InputFile:
    name: str
    path: Path
    stamp: Stamp
    tree: str | None = None
    # One value for each column that the names of its folders give.
    partition: Mapping[str, pl.Series] = field(default_factory=dict)
    # What keeps the temporary copy of a pipe.
    copy: object = None

    def check_unchanged(self) -> None:
        with reading(self.name):
            if not self.stamp.agrees_with(Stamp.of(self.path)):
                raise InputError(
                    f"{self.name} changed after it was opened. Wait until it is complete, and start again."
                )


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows as stored, and each row's number in its file.

    The series are unnamed, because Polars would take a name such as "*" or "^a$" for a pattern.
    """

    columns: Sequence[pl.Series]
    places: Sequence[int] | pl.Series

    def __len__(self) -> int:
        return len(self.places)

    def head(self, n_rows: int) -> "Chunk":
        return Chunk([column.head(n_rows) for column in self.columns], self.places[:n_rows])


class Reader(ABC):
    file: InputFile
    header: Sequence[str]
    dtypes: Sequence[pl.DataType]
    n_rows: int | None = None
    separator: str | None = None
    # Whether the format stores no column types, so that a String column may really hold numbers.
    is_untyped = False
    # Whether a pass takes so long that later ones should read a copy of its numbers.
    is_slow = False
    place_words = "row {} (from 0)"
    # The columns that the format marks as a frame's index, with or without a name.
    index_names: Sequence[str] = ()
    options_used: Sequence[str] = ()
    tree: str | None = None
    # The column that holds the length of each jagged one, where the format says so.
    counters: Mapping[str, str] = {}

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        """Make one pass over these columns."""
        check_not_forked()
        self.file.check_unchanged()
        try:
            for chunk in self._chunks(positions):
                self.file.check_unchanged()
                yield chunk
        except InputError:
            # What looks like damage may be a file that is being written.
            self.file.check_unchanged()
            raise
        self.file.check_unchanged()

    @abstractmethod
    def _chunks(self, positions: Sequence[int]) -> Iterator[Chunk]: ...

    def place(self, number: int) -> str:
        return f"{self.file.name}, {self.place_words.format(number)}"


@cache
def _first_reading_process() -> int:
    return os.getpid()


def check_not_forked() -> None:
    """Polars' threads do not survive a fork, and the child would wait for them for ever."""
    if _first_reading_process() != os.getpid():
        raise InputError(
            "A process that was forked after its parent read a file cannot read one. Start workers by "
            "spawn, as with multiprocessing.get_context('spawn')."
        )


def block_rows(n_columns: int, most_rows: int = BLOCK_ROWS) -> int:
    return min(most_rows, BLOCK_CELLS // max(n_columns, 1))


def row_ranges(n_rows: int, n_columns: int, most_rows: int = BLOCK_ROWS) -> Iterator[range]:
    step = block_rows(n_columns, most_rows)
    return (range(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Binary:
        texts = [None if cell is None else cell.decode(errors="backslashreplace") for cell in cells]
        return pl.Series(texts, dtype=pl.String)
    is_time = isinstance(cells.dtype, pl.Duration | pl.Time)
    return cells.dt.to_string() if is_time else cells.cast(pl.String)


def unnamed(frame: pl.DataFrame) -> list[pl.Series]:
    return [column.alias("") for column in frame.get_columns()]


def check_width(name: str, n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"{name} has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Each event or point needs a row of its own: transpose the table, or save fewer columns."
        )


def choose(file: InputFile, noun: str, names: Sequence[str], wanted: str | None) -> str:
    """Pick the sheet or tree to read."""
    if not names:
        raise InputError(f"{file.name} holds no {noun} to read.")
    found = names if wanted is None else matches(wanted, names)
    if len(found) != 1:
        problem = f"several {noun}s" if wanted is None else f"no {noun} {wanted!r}"
        raise ReadError(f"{file.name} has {problem}. Choose one with --{noun}: {listing(names)}.")
    return found[0]


@contextmanager
def reading(name: str, kind: str = "", *damage: type[BaseException]) -> Iterator[None]:
    """Turn a failure to read, or one of a library's `damage` errors, into one message."""
    failures: tuple[type[BaseException], ...] = (OSError, *damage)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except failures as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        detail = str(error).strip().partition("\n")[0][:120] or type(error).__name__
        raise InputError(
            f"Cannot read {name} as {kind}: it is cut short or damaged ({detail}). Copy or save it again."
        ) from error
