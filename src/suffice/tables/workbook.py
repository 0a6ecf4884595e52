"""Excel workbooks, through fastexcel. A sheet is read whole, as text, and then treated like a CSV file."""

import zipfile
from collections.abc import Iterator, Sequence

import fastexcel
import polars as pl

from suffice.core.errors import InputError
from suffice.tables.heading import HEAD_ROWS, Row, data_rows, find_heading
from suffice.tables.numbers import ANY_NUMBER
from suffice.tables.options import ReadOptions
from suffice.tables.reader import Chunk, InputFile, Reader, choose, reading, unnamed

MOST_WORKBOOK_BYTES = 2**28


class WorkbookReader(Reader):
    n_rows: int
    is_untyped = True
    place_words = "row {}"
    options_used = ("sheet", "header")

    def __init__(self, file: InputFile, options: ReadOptions) -> None:
        self.file = file
        with reading(file.name, "a workbook", fastexcel.FastExcelError, pl.exceptions.PanicException):
            _check_size(file)
            book = fastexcel.read_excel(file.path.read_bytes())
            names = book.sheet_names
            if options.sheet is None and len(names) > 1:
                names = [name for name in names if _shows_numbers(book, name)] or names
            sheet = choose(file, "sheet", names, options.sheet)
            texts, numbers = (
                unnamed(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars())
                for dtype in ("string", "float")
            )
        filled = [_spelled(*pair) for pair in zip(texts, numbers, strict=True) if pair[0].count()]
        cells = pl.DataFrame({str(j): column for j, column in enumerate(filled)})
        head = cells.head(HEAD_ROWS + (options.header or 0)).fill_null("").iter_rows()
        heading = find_heading(
            self, [Row(line, line, row) for line, row in enumerate(head, 1)], options.header
        )
        self.header = heading.header + [""] * (cells.width - len(heading.header))
        self.dtypes = [pl.String()] * cells.width
        places = pl.int_range(heading.first_line, len(cells) + 1, eager=True)
        self._rows = data_rows(
            self, cells.slice(heading.first_line - 1), places, range(cells.width), heading, is_last=True
        )
        self.n_rows = len(self._rows)

    def _chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        yield Chunk([self._rows.columns[position] for position in positions], self._rows.places)


def _check_size(file: InputFile) -> None:
    size = file.path.stat().st_size
    if zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MOST_WORKBOOK_BYTES:
        raise InputError(
            f"{file.name} unpacks to {size >> 20:,} MiB, and the limit for a workbook is "
            f"{MOST_WORKBOOK_BYTES >> 20} MiB. Save the sheet as CSV, which can have any length."
        )


def _shows_numbers(book: fastexcel.ExcelReader, name: str) -> bool:
    """Empty sheets, hidden ones and pages of notes are no rivals to the table."""
    sheet = book.load_sheet(name, header_row=None, n_rows=HEAD_ROWS, dtypes="string")
    columns = unnamed(sheet.to_polars())
    return sheet.visible == "visible" and any(column.str.contains(ANY_NUMBER).any() for column in columns)


def _clock_times(texts: pl.Series) -> pl.Series:
    """A sheet stores a time without a date as a moment on its day 0."""
    if not texts.str.starts_with("1899-12-31 ").any():
        return texts
    return texts.str.replace(r"^1899-12-31 ", "").str.replace(r"^1900-01-(\d\d) ", "${1} days ")


def _spelled(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel rounds a number to nine decimals when it makes text of it, so the digits are put back."""
    texts = _clock_times(texts)
    rounded = texts.cast(pl.Float64, strict=False)
    is_rounded = (rounded != numbers).fill_null(False)
    spelled = numbers.cast(pl.String).zip_with(is_rounded, texts)
    if texts.str.contains(r"^[-\d.]+,\d+$").any():
        # Beside a cell typed as 1,5 the number 1.234 would otherwise pass for a thousand and more.
        return spelled.str.replace(r"^(-?\d+\.\d{3})$", "${1}0").zip_with(numbers.is_not_null(), spelled)
    return spelled
