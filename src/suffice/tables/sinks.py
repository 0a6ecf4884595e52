"""The formats that a table can be written in. Each takes one frame at a time and keeps none."""

import datetime
import gzip
import io
import math
import queue
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl
from polars.io.plugins import register_io_source

from suffice.core.errors import InputError
from suffice.tables.delimited import COMPRESSIONS
from suffice.tables.reader import MOST_COLUMNS, as_text, block_rows

Frames = Iterator[pl.DataFrame]
MOST_SHEET_ROWS = 2**20 - 1
_LEAST_GROUP_ROWS = 2**10
_POLL_SECONDS = 0.005
_LONGEST_SHEET_TEXT = 32_767
# A spreadsheet keeps 15 digits, and knows no date before 1900.
_LARGEST_SHEET_INTEGER = 10**15
_DATE_FORMATS = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss"}


def write_delimited(frames: Frames, path: Path | None, header: Sequence[str], separator: str) -> None:
    """Write to `path`, compressed as its ending says, or to standard output."""
    if path is None and not hasattr(sys.stdout, "buffer"):
        raise InputError("Standard output is closed, or takes only text as a notebook's does. Name a file.")
    with ExitStack() as stack:
        stream = sys.stdout.buffer if path is None else _open_compressed(path, stack)
        # The first rows are checked before anything is printed.
        for frame in chain([pl.DataFrame([header], orient="row"), next(frames)], frames):
            buffer = io.BytesIO()
            cells = pl.DataFrame([_printable(column) for column in frame.get_columns()])
            cells.write_csv(buffer, include_header=False, separator=separator)
            stream.write(buffer.getbuffer())
        stream.flush()


def _open_compressed(path: Path, stack: ExitStack) -> IO[bytes] | gzip.GzipFile:
    ending = path.suffix.lower()
    if ending == ".gz":
        # With no name or time inside, the same table gives the same bytes.
        return stack.enter_context(gzip.GzipFile("", "wb", 6, stack.enter_context(path.open("wb")), mtime=0))
    stream: IO[bytes] = COMPRESSIONS[ending][1](path, "wb") if ending in COMPRESSIONS else path.open("wb")
    return stack.enter_context(stream)


def _printable(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Binary | pl.Duration):
        column = as_text(column).alias(column.name)
    return column.replace("", None) if column.dtype == pl.String else column


def write_parquet(frames: Frames, path: Path, header: Sequence[str]) -> None:
    """Polars pulls its rows on threads of its own. They are handed over by a queue, so that
    the caller's code, its errors and Ctrl-C all stay on the caller's thread."""
    first = next(frames)
    # Each of Polars's threads holds a few row groups, so on a large machine they must be small.
    n_rows = max(block_rows(4 * first.width * pl.thread_pool_size(), most_rows=2**17), _LEAST_GROUP_ROWS)
    pieces = (piece for frame in chain([first], frames) for piece in frame.iter_slices(n_rows))
    waiting: queue.Queue[pl.DataFrame] = queue.Queue(maxsize=1)
    is_finished = False

    def take(*_: object) -> Frames:
        while not (is_finished and waiting.empty()):
            with suppress(queue.Empty):
                yield waiting.get(timeout=_POLL_SECONDS)

    rows = register_io_source(take, schema=first.schema).rename(dict(zip(first.columns, header, strict=True)))
    with path.open("wb") as stream:
        # A query in the foreground would leave Polars' threads running after Ctrl-C, and abort the exit.
        query = rows.sink_parquet(stream, row_group_size=n_rows, lazy=True).collect(background=True)
        has_ended = False

        def is_writing() -> bool:
            nonlocal has_ended
            try:
                has_ended = has_ended or query.fetch() is not None
            except pl.exceptions.PolarsError as error:
                has_ended = True
                raise OSError(str(error).partition("\n")[0].rpartition("error: ")[2]) from error
            except OSError:
                has_ended = True
                raise
            return not has_ended

        try:
            for piece in pieces:
                while is_writing():
                    with suppress(queue.Full):
                        waiting.put(piece, timeout=_POLL_SECONDS)
                        break
        finally:
            is_finished = True
            _wait_while(is_writing)


def _wait_while(is_busy: Callable[[], bool]) -> None:
    """Ctrl-C takes effect only after the wait, which is short."""
    try:
        while is_busy():
            time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        _wait_while(is_busy)
        raise


def check_sheet_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MOST_SHEET_ROWS or n_columns > MOST_COLUMNS:
        raise InputError(
            f"A sheet holds at most {MOST_SHEET_ROWS:,} rows and {MOST_COLUMNS:,} columns, "
            "and this table has more. Write .csv or .parquet."
        )


def write_workbook(frames: Frames, path: Path, header: Sequence[str]) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="suffice-", ignore_cleanup_errors=True) as folder:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()}
        sheet.set_column(0, len(header) - 1, 18)
        rows = chain.from_iterable(
            zip(*map(_sheet_values, frame.get_columns()), strict=True) for frame in frames
        )
        try:
            for row, values in enumerate(chain([header], rows)):
                for column, value in enumerate(values):
                    if isinstance(value, str) and len(value) > _LONGEST_SHEET_TEXT:
                        raise InputError(
                            f"Column {header[column][:40]!r} has a text of {len(value):,} characters, and a "
                            f"sheet's cell holds {_LONGEST_SHEET_TEXT:,}. Write .csv or .parquet."
                        )
                    _write_cell(sheet, row, column, value, formats)
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        finally:
            sheet.row_data_fh.close()


def _sheet_values(column: pl.Series) -> list[Any]:
    if column.dtype == pl.Float32:
        # By way of its shortest spelling, so that 0.1 is not shown as 0.10000000149.
        column = column.cast(pl.String).cast(pl.Float64)
    has_zone = getattr(column.dtype, "time_zone", None)
    # A sheet keeps times to the millisecond.
    is_finer = isinstance(column.dtype, pl.Datetime) and (column.dt.nanosecond() % 10**6 > 0).any()
    if has_zone or is_finer or isinstance(column.dtype, pl.Binary | pl.Duration | pl.Time):
        column = as_text(column)
    return column.to_list()


class _ExactFloat(float):
    """xlsxwriter formats numbers to 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return repr(self).upper()


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: Mapping[Any, object]) -> None:
    """Each type goes to its own method, because `write` would turn some text into formulas and links."""
    kind = type(value)
    if value is None or value == "" or value != value:
        return
    if kind is bool:
        sheet.write_boolean(row, column, value)
    elif (kind is float and math.isfinite(value)) or (kind is int and abs(value) < _LARGEST_SHEET_INTEGER):
        sheet.write_number(row, column, _ExactFloat(value) if kind is float else value)
    elif kind in formats and value.year > 1900:
        sheet.write_datetime(row, column, value, formats[kind])
    elif kind is str and value.startswith("<r>") and value.endswith("</r>"):
        # Older versions of xlsxwriter would take this for its own markup and write it unescaped.
        sheet.write_rich_string(row, column, value[0], value[1], value[2:])
    else:
        sheet.write_string(row, column, str(value))
