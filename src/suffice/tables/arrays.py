"""NumPy's .npy and .npz files. Pickled objects are never loaded."""

import ast
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.lib import format as npy
from numpy.typing import NDArray

from suffice.core.errors import InputError, listing
from suffice.tables.reader import Chunk, InputFile, Reader, check_width, reading, row_ranges

LONGEST_HEADER = 2**21  # room for the most columns that a table may have
_DAMAGE = (
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class _Array:
    """An .npy file, or one member of an .npz file."""

    member: str
    shape: tuple[int, ...]
    is_by_column: bool
    dtype: np.dtype[Any]
    offset: int


class ArrayReader(Reader):
    """Each array, field or column of a matrix is a column. Rows are read a range at a time."""

    n_rows: int

    def __init__(self, file: InputFile, members: Sequence[str] = ("",)) -> None:
        self.file = file
        with self._reading():
            arrays = [self._describe(member) for member in members]
        # Single numbers saved beside the arrays are notes, not columns.
        arrays = [array for array in arrays if array.shape] or arrays
        self._check_shapes(arrays)
        self.n_rows = arrays[0].shape[0]
        self.header: list[str] = []
        self._columns: list[tuple[_Array, str | None, int]] = []
        dtypes: list[pl.DataType] = []
        for array in arrays:
            for field in array.dtype.names or [None]:
                dtype = array.dtype[field] if field else array.dtype
                name, count = field or array.member.removesuffix(".npy"), prod(array.shape[1:] + dtype.shape)
                check_width(file.name, len(dtypes) + count)
                self.header += [f"{name}_{j + 1}" if name and count > 1 else name for j in range(count)]
                self._columns += [(array, field, j) for j in range(count)]
                dtypes += [self._series(np.empty(0, dtype.base)).dtype] * count
        self.dtypes = dtypes

    def _chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        wanted = [self._columns[position] for position in positions]
        # A matrix stored column by column is read at one place for each column, and any other at one place.
        runs = [(array, j if array.is_by_column else 0) for array, _, j in wanted]
        with self._reading(), ExitStack() as stack:
            streams = {run: stack.enter_context(self._open(run[0].member)) for run in dict.fromkeys(runs)}
            for (array, j), stream in streams.items():
                stream.seek(array.offset + j * self.n_rows * array.dtype.itemsize)
            for rows in row_ranges(self.n_rows, len(self.header)):
                read = {run: _next_rows(stream, run[0], len(rows)) for run, stream in streams.items()}
                columns = []
                for run, (_, field, j) in zip(runs, wanted, strict=True):
                    values = read[run][field] if field else read[run]
                    columns.append(self._series(values.reshape(len(rows), -1)[:, j - run[1]]))
                yield Chunk(columns, rows)

    def _describe(self, member: str) -> _Array:
        with self._open(member) as stream:
            shape, is_by_column, dtype = _read_header(stream)
            offset = stream.tell()
        if dtype.hasobject:
            raise InputError(
                f"{self.file.name} holds Python objects, which are never unpickled. Save numbers or text."
            )
        if not member and self.file.path.stat().st_size < offset + prod(shape) * dtype.itemsize:
            raise EOFError("the last rows are missing")
        return _Array(member, shape, is_by_column, dtype, offset)

    def _check_shapes(self, arrays: Sequence[_Array]) -> None:
        ranks = {len(array.shape) + bool(array.dtype.names) for array in arrays}
        if not ranks <= {1, 2} or len({array.shape[:1] or None for array in arrays} - {None}) != 1:
            shapes = listing(f"{array.member.removesuffix('.npy')} {array.shape}".strip() for array in arrays)
            raise InputError(
                f"{self.file.name} holds {shapes}, which is not a table. "
                "Save arrays of one or two dimensions that all have the same number of rows."
            )

    def _series(self, values: NDArray[Any]) -> pl.Series:
        if values.dtype.kind not in "biufUSMm":
            raise InputError(
                f"{self.file.name} holds {values.dtype} values. Save real numbers, dates or text."
            )
        return as_series(values)

    @contextmanager
    def _open(self, member: str) -> Iterator[IO[bytes]]:
        with open_member(self.file.path, member) if member else self.file.path.open("rb") as stream:
            yield stream

    def _reading(self) -> AbstractContextManager[None]:
        return reading(self.file.name, "a NumPy file", *_DAMAGE)


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """NumPy has no public reader for version 3, whose field names are UTF-8."""
    version = npy.read_magic(stream)
    if version < (3, 0):
        read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        return read(stream, max_header_size=LONGEST_HEADER)
    length = int.from_bytes(stream.read(4), "little")
    header = ast.literal_eval(stream.read(min(length, LONGEST_HEADER)).decode())
    return tuple(header["shape"]), bool(header["fortran_order"]), npy.descr_to_dtype(header["descr"])


def open_member(path: Path, member: str) -> IO[bytes]:
    # The member keeps the archive's file open until it is closed itself.
    with zipfile.ZipFile(path) as archive:
        return archive.open(member)


def _next_rows(stream: IO[bytes], array: _Array, n_rows: int) -> NDArray[Any]:
    count = n_rows * (1 if array.is_by_column else prod(array.shape[1:]))
    return np.frombuffer(stream.read(count * array.dtype.itemsize), array.dtype, count)


def as_series(values: NDArray[Any]) -> pl.Series:
    """Polars takes only the machine's byte order, and fewer types than NumPy has."""
    dtype = values.dtype.newbyteorder("=")
    if dtype.kind == "S":
        return pl.Series(np.char.decode(values, "utf-8", "backslashreplace"), dtype=pl.String)
    if dtype.kind in "Mm":
        dtype = np.dtype(f"{dtype.kind}8[{'ns' if np.datetime_data(dtype)[0] == 'ns' else 'us'}]")
    elif dtype.kind == "f" and dtype.itemsize > 8:
        dtype = np.dtype(np.float64)
    return pl.Series(np.ascontiguousarray(values, dtype), dtype=pl.String if dtype.kind == "U" else None)
