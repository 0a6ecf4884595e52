"""CSV and its relatives, plain or compressed. Every cell stays text, as it was spelled."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any, TextIO

import polars as pl

from suffice.core.errors import InputError
from suffice.tables.heading import HEAD_ROWS, Row, data_rows, find_heading, too_many_cells
from suffice.tables.options import ReadError, ReadOptions, is_aligned
from suffice.tables.reader import Chunk, InputFile, Reader, reading
from suffice.tables.separators import find_separator, split_head, split_row

CHUNK_CHARACTERS = 2**22
LONGEST_LINE = 2**22
_HEAD_CHARACTERS = 2**17
_LEAST_HEAD_LINES = 20
_GAP_CURE = "Write NA for a missing value, put quotes around a name with a space, or put # before a title."

COMPRESSION_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
Opener = Callable[[Path, str], Any]
COMPRESSIONS: dict[str, tuple[bytes, Opener]] = {
    ".gz": (b"\x1f\x8b", gzip.open),
    ".bz2": (b"BZh", bz2.open),
    ".xz": (b"\xfd7zXZ", lzma.open),
}


class DelimitedReader(Reader):
    separator: str
    is_untyped = True
    is_slow = True
    place_words = "line {}"
    options_used = ("separator", "header", "encoding")

    def __init__(self, file: InputFile, options: ReadOptions, opener: Opener = open) -> None:
        self.file, self._opener, self._encoding = file, opener, options.encoding or "utf-8"
        lines = self._head(options.header or 0)
        self.separator = find_separator(file.name, lines, options)
        self._heading = find_heading(self, split_head(lines, self.separator), options.header)
        self.header = self._heading.header
        self.dtypes = [pl.String()] * len(self.header)

    def _chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        with self._open() as stream:
            line = self._heading.first_line
            for _ in range(line - 1):
                self._line(stream)
            text = self._next_text(stream)
            while text:
                if (cells := self._parse_regular(text)) is not None:
                    places = pl.int_range(line, line + len(cells), eager=True)
                    line += len(cells)
                else:
                    cells, places, line = self._parse_irregular(text, stream, line)
                text = self._next_text(stream)
                yield data_rows(self, cells, places, positions, self._heading, is_last=not text)

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        with reading(self.file.name, "compressed text", *COMPRESSION_DAMAGE):
            binary: IO[bytes] = self._opener(self.file.path, "rb")
            try:
                with io.TextIOWrapper(binary, self._encoding, newline="") as stream:
                    yield stream
            except UnicodeError:
                raise self._not_text() from None

    def _not_text(self) -> InputError:
        return ReadError(
            f"{self.file.name} is not {self._encoding} text. Save it as CSV UTF-8, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16."
        )

    def _line(self, stream: TextIO) -> str:
        line = stream.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise InputError(
                f"{self.file.name} has a line of over {LONGEST_LINE:,} characters. Put each row on a line."
            )
        return line

    def _next_text(self, stream: TextIO) -> str:
        lines = [stream.read(CHUNK_CHARACTERS), self._line(stream)]
        if not self._heading.keeps_empty_rows:
            return "".join(lines)
        # Empty lines are missing values only if a value follows them.
        while lines[-1].isspace():
            lines.append(self._line(stream))
        text = "".join(lines)
        if lines[-1]:
            return text
        return text.rstrip() + "\n" if text.strip() else ""

    def _head(self, header_line: int) -> list[str]:
        lines: list[str] = []
        counted = size = 0
        with self._open() as stream:
            while counted < _LEAST_HEAD_LINES or (counted < HEAD_ROWS and size < _HEAD_CHARACTERS):
                if not (line := self._line(stream)):
                    break
                lines.append(line.removeprefix("\ufeff"))
                if len(lines) >= header_line and line.strip()[:1] not in ("", "#"):
                    counted, size = counted + 1, size + len(line)
        if not any(line.strip() for line in lines):
            raise InputError(f"{self.file.name} is empty.")
        if "\0" in lines[0]:
            raise self._not_text()
        return lines

    def _parse_regular(self, text: str) -> pl.DataFrame | None:
        """Parse with Polars, if every line is one full row. Only then are the rows' lines known."""
        separator, width = self.separator, len(self.header)
        if (
            "#" in text
            or not text.endswith("\n")
            or ("\r" in text and text.count("\r") != text.count("\r\n"))
        ):
            return None
        if is_aligned(separator):
            if '"' in text:
                return None
            gap = rf"[ \t]{{{len(separator)},}}|\t"
            text = (
                pl.Series([text]).str.replace_all(r"(?mR)^[ \t]+|[ \t]+$", "").str.replace_all(gap, "\t")[0]
            )
            separator = "\t"
        n_lines = text.count("\n")
        if text.count(separator) != n_lines * (width - 1):
            return None
        if '"' in text:
            cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"\r\n\x{ord(separator):02x}]*)'
            if not pl.Series([text]).str.contains(rf"^(?:{cell}(?:\x{ord(separator):02x}|\r?\n))*$")[0]:
                return None
        try:
            cells = pl.read_csv(text.encode(), has_header=False, separator=separator, schema=self._schema())
        except pl.exceptions.PolarsError:
            return None
        return cells if len(cells) == n_lines else None

    def _parse_irregular(self, text: str, stream: TextIO, line: int) -> tuple[pl.DataFrame, pl.Series, int]:
        """Parse row by row, among comments, short rows and cells of several lines."""
        width = len(self.header)
        lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
        rest = chain(lines, iter(lambda: self._line(stream), ""))
        rows, places = [], []
        for first in lines:
            try:
                row = split_row(line, first, rest, self.separator, strict=True)
            except csv.Error as error:
                raise InputError(
                    f"{self.place(line)} has a quotation mark that does not enclose a whole cell ({error}). "
                    "Close or remove it. If this is the last row, the file was cut short."
                ) from None
            line = row.last_line + 1
            if not row.spelled and self._heading.keeps_empty_rows:
                row = replace(row, spelled=[""])
            if not row.spelled or ("#" in first and row.is_remark(width, self._heading.starts_with_label)):
                continue
            if len(row.spelled) != width:
                if row.is_blank:
                    continue
                self._check_width(row, is_ended=first.endswith(("\n", "\r")) or row.last_line > row.line)
            rows.append([*row.spelled[:width], *[""] * (width - len(row.spelled))])
            places.append(row.line)
        return pl.DataFrame(rows, self._schema(), orient="row"), pl.Series(places, dtype=pl.Int64), line

    def _check_width(self, row: Row, is_ended: bool) -> None:
        width = len(self.header)
        if len(row.cells) > width:
            raise too_many_cells(self, row, width)
        if len(row.spelled) < width and (is_aligned(self.separator) or not is_ended):
            cause = _GAP_CURE if is_ended else "The file seems to be cut short."
            raise InputError(f"{self.place(row.line)} has only {len(row.spelled)} of {width} cells. {cause}")

    def _schema(self) -> pl.Schema:
        return pl.Schema({str(j): pl.String() for j in range(len(self.header))})
