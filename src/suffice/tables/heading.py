"""Where the table is among the first rows of a text file or a sheet: below titles, notes and units.

A row that might be data is never taken for a title. In doubt it stays data, and its text is then reported.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import polars as pl

from suffice.core.errors import InputError
from suffice.tables.dates import is_date
from suffice.tables.numbers import MISSING_WORDS, is_number
from suffice.tables.options import ReadError, is_aligned
from suffice.tables.quantities import is_duration, is_quantity
from suffice.tables.reader import Chunk, Reader, check_width, unnamed

HEAD_ROWS = 1000
_BODY_ROWS = 50
# Nothing, a ruled line or a code fence.
_FILLER = r"^\s*(?:[-=+]{3,}|:-+:?|-+:|```\w*)?\s*$"
_is_filler = re.compile(_FILLER).match
_TOTAL = r"^\s*(?i:(?:grand )?totals?|sum):?\s*$"
_SYMBOL = "[pnuµμmckMGT]?(?:m|s|g|V|A|W|J|N|K|L|B|b|Pa|Hz|eV|Ah|Wh|mol|rad)"
_UNIT = rf"(?:{_SYMBOL}|°[CF]?|%|deg|min|sec|h|a\.u\.|(?i:units?|count)|[$€£]|EUR|USD)[23²³]?"
# A number in brackets is no unit: it may be an accountant's negative.
_BRACKETED = r"[(\[](?![\d.,]{2,}[)\]]|[02-9][)\]]).*[)\]]"
_is_unit = re.compile(rf"(?:{_BRACKETED}|-|(?:1|{_UNIT})/{_UNIT}|{_UNIT})?$").match
# A spreadsheet's error values begin with # too.
is_comment = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])").match
_is_whole = re.compile(r"\d+$").match


def is_value(cell: str) -> bool:
    return bool(is_number(cell) or is_date(cell) or is_duration(cell))


def _is_text(cell: str) -> bool:
    return cell.lower() not in MISSING_WORDS and not is_value(cell)


@dataclass(frozen=True)
class Row:
    line: int
    last_line: int
    spelled: Sequence[str]

    @cached_property
    def cells(self) -> list[str]:
        """Without outer spaces, and without the empty cells at the end."""
        cells = [cell.strip() for cell in self.spelled]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    @property
    def is_blank(self) -> bool:
        return all(map(_is_filler, self.cells))

    @property
    def is_comment(self) -> bool:
        return bool(self.cells and is_comment(self.cells[0]))

    def is_remark(self, width: int, starts_with_label: bool) -> bool:
        """Whether this is a comment, and not a full row with a label such as "#1"."""
        may_be_data = starts_with_label and len(self.spelled) >= width
        return self.is_comment and not (may_be_data and self.cells[0].lstrip("#")[:1].strip())

    def at(self, columns: Sequence[int]) -> list[str]:
        return [self.cells[j] if j < len(self.cells) else "" for j in columns]


@dataclass(frozen=True)
class Heading:
    header: list[str]
    first_line: int
    starts_with_label: bool
    # In a lone column an empty row is a missing value, and the rows below keep their positions.
    keeps_empty_rows: bool


def find_heading(reader: Reader, head: Sequence[Row], header_line: int | None) -> Heading:
    filled = [row for row in head if not row.is_blank]
    if not filled:
        raise InputError(f"{reader.file.name} is empty.")
    body = last_rows(filled)
    width = _usual_width(body)
    check_width(reader.file.name, width)
    valued = [j for j in range(width) if _holds_values([row.at([j])[0] for row in body])]
    labelled = 0 not in valued
    rows = [row for row in filled if not row.is_remark(width, labelled)]

    if header_line is None:
        header = _find_header(reader, filled, rows, valued, width)
        if header and _holds_quantities(header, [row for row in rows if row.line > header.line]):
            header = None
    else:
        header = next((row for row in filled if row.line == header_line), None)
        if header is None and header_line:
            raise ReadError(f"{reader.place(header_line)} holds no column names. Check --header.")

    if header is None:
        # Titles and notes are narrower than the table, and hold no value.
        data = [r for r in rows if len(r.cells) >= width or not any(map(_is_text, r.cells)) or _has_value(r)]
        names: list[str] = []
        first_line = data[0].line if data else filled[-1].last_line + 1
    else:
        data = [row for row in rows if row.line > header.line]
        names = _names(header)
        first_line = header.last_line + 1
        if data and _is_units_row(data[0], valued):
            first_line = data.pop(0).last_line + 1
        if len(names) == width - 1 and _has_row_names(reader, data):
            names.insert(0, "")
    widest = max((len(row.cells) for row in data), default=0)
    room = len(header.spelled) if header else max((len(row.spelled) for row in data[:1]), default=0)
    names += [""] * (max(min(room, widest), 0 if header else width) - len(names))
    check_width(reader.file.name, len(names))
    is_double_spaced = len(data) > 2 and all(b.line > a.last_line + 1 for a, b in pairwise(data))
    return Heading(names, first_line, labelled, keeps_empty_rows=len(names) == 1 and not is_double_spaced)


def last_rows(filled: Sequence[Row]) -> Sequence[Row]:
    """The rows most likely to be data."""
    rows = [row for row in filled if not row.is_comment] or filled
    last = [row for row in rows[-_BODY_ROWS:] if _has_value(row)] or rows[-_BODY_ROWS:]
    return last[len(last) // 3 :]


def _has_value(row: Row) -> bool:
    return any(map(is_value, row.cells))


def _usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def _holds_values(cells: Sequence[str]) -> bool:
    return sum(map(is_value, cells)) >= max(1, sum(map(_is_text, cells)))


def _names(header: Row) -> list[str]:
    names = list(header.cells)
    # In "# of clusters" the sign stands for "number".
    if header.is_comment and not names[0].startswith("# of "):
        names[0] = names[0].lstrip("# ")
        return names if names[0] else names[1:]
    return names


def _find_header(
    reader: Reader, filled: Sequence[Row], rows: Sequence[Row], valued: Sequence[int], width: int
) -> Row | None:
    if not valued:
        return next((row for row in rows if len(row.cells) >= width), None)
    start = next((i for i, row in enumerate(rows) if _is_clean_data(row, valued, width)), len(rows))
    above = [row for row in rows[:start] if _may_be_names(row, valued)]
    wide = [row for row in above if len(row.spelled) >= width and (width == 1 or len(row.cells) > 1)]
    if is_aligned(reader.separator):
        # Every word of a title counts as a cell here.
        wide = [row for row in wide if len(row.cells) == width] or wide
    if wide:
        # A saved index has no name, so the first cell does not count.
        named = [sum(map(bool, row.cells[1:width])) for row in wide]
        fullest = [row for row, count in zip(wide, named, strict=True) if count == max(named)]
        for row, below in pairwise(fullest):
            if _is_units_row(below, valued) or not _is_title(row, below):
                return row
        return fullest[-1]
    data = rows[start:]
    if not data:
        return None
    if above and not _is_title(above[-1], data[0]):
        narrow = above[-1]
        if len(narrow.cells) == width - 1 and _has_row_names(reader, data):
            return narrow
        longer = next((row for row in data if len(row.cells) > len(narrow.cells)), None)
        if longer and len(narrow.cells) > 1 and reader.separator != " ":
            raise too_many_cells(reader, longer, len(narrow.cells))
    if _is_numbered_header(reader, data, valued):
        return data[0]
    comments = [row for row in filled if row.is_comment and row.line < data[0].line and _names(row)]
    if comments and len(_names(comments[-1])) == width and not _has_value(comments[-1]):
        return comments[-1]
    return None


def _holds_quantities(row: Row, below: Sequence[Row]) -> bool:
    """Whether a cell such as 206.9 ms stands above more of its kind, and so is no name."""
    columns = [j for j, cell in enumerate(row.cells) if is_quantity(cell)]
    return any(is_quantity(cell) for other in below[:_BODY_ROWS] for cell in other.at(columns))


def _is_clean_data(row: Row, valued: Sequence[int], width: int) -> bool:
    cells = row.at(valued)
    is_note = _is_text(row.cells[0]) and (len(row.cells) < width or row.cells[0].endswith(":"))
    return any(map(is_value, cells)) and not any(map(_is_text, cells)) and not is_note


def _may_be_names(row: Row, valued: Sequence[int]) -> bool:
    cells = row.at(valued)
    return sum(map(_is_text, cells)) > sum(map(is_value, cells))


def _is_title(row: Row, below: Row) -> bool:
    """Whether a row of text reads as prose, and not as names."""
    if below.line > row.last_line + 1 or row.is_comment:
        return True
    if len(row.spelled) == 1:
        return " " in row.cells[0] and not row.cells[0].endswith((")", "]"))
    spaced = [any(cell.startswith(" ") for cell in each.spelled[1:]) for each in (row, below)]
    return spaced == [True, False] or any(cell.endswith(":") or ": " in cell for cell in row.cells)


def _is_units_row(row: Row, valued: Sequence[int]) -> bool:
    # Dashes alone say that no column has a unit.
    names_a_unit = any(map(_is_text, row.at(valued))) or row.cells.count("-") > 1
    return names_a_unit and all(map(_is_unit, row.cells))


def _has_row_names(reader: Reader, data: Sequence[Row]) -> bool:
    """R and pandas print a counter before each row, and no name above it."""
    firsts = [row.cells[0] for row in data]
    # Between commas, the extra cell is as likely to be the other half of a decimal comma.
    return reader.separator != "," and _counts_up(firsts) and firsts[0] in ("0", "1")


def _counts_up(cells: Sequence[str]) -> bool:
    return (
        bool(cells) and all(map(_is_whole, cells)) and all(int(b) == int(a) + 1 for a, b in pairwise(cells))
    )


def _is_numbered_header(reader: Reader, data: Sequence[Row], valued: Sequence[int]) -> bool:
    """pandas names unnamed columns 0, 1, 2, which stand out above rows of fractions."""
    first, rest = data[0], data[1:]
    has_index = not first.cells[0]
    columns = [j for j in valued if j or not has_index]
    names = first.at(columns)
    if not rest or not _counts_up(names) or (names[0] != "0" and len(names) < 3):
        return False
    if has_index and _counts_up([row.cells[0] for row in rest]):
        return True
    if any(_is_whole(cell.lstrip("-")) for row in rest for cell in row.at(columns)):
        return False
    leading = pl.Series([row.at(columns)[0] for row in data]).str.replace(",", ".").cast(float, strict=False)
    if len(names) < 3 and leading.is_sorted():
        raise ReadError(
            f"{reader.place(first.line)} could hold column names or the first point. "
            f"Give --header {first.line} for names, or --header 0 for data."
        )
    return True


def too_many_cells(reader: Reader, row: Row, width: int) -> InputError:
    cure = {
        ",": "Put quotes around a cell with a decimal comma or a comma in its text, or save with semicolons.",
        " ": "Put quotes around a name or text that has a space in it.",
    }.get(reader.separator or "", "Name every column.")
    return ReadError(
        f"{reader.place(row.line)} has {len(row.cells)} cells, but the table has {width} columns. {cure} "
        "If the column names were missed, give their line with --header, or --header 0 for none."
    )


def data_rows(
    reader: Reader,
    cells: pl.DataFrame,
    places: pl.Series,
    positions: Sequence[int],
    heading: Heading,
    is_last: bool,
) -> Chunk:
    """Leave out empty rows and repeats of the header, as in files joined end to end."""
    first = pl.first().fill_null("").str.strip_chars("\ufeff \t")
    suspects = cells.select(
        (first.str.contains(_FILLER) | (first == reader.header[0])).arg_true()
    ).to_series()
    if len(suspects):
        texts = [pl.nth(j).fill_null("").str.strip_chars("\ufeff \t") for j in range(cells.width)]
        skipped = pl.all_horizontal(text.str.contains(_FILLER) for text in texts)
        if heading.keeps_empty_rows:
            skipped &= texts[0] != ""
        if any(map(_is_text, reader.header)):
            skipped |= pl.all_horizontal(t == name for t, name in zip(texts, reader.header, strict=True))
        kept = pl.repeat(True, len(cells), eager=True)
        kept.scatter(suspects, cells[suspects].select(~skipped).to_series())
        cells, places = cells.filter(kept), places.filter(kept)
    columns = unnamed(cells)
    if is_last and len(cells) > 1:
        _refuse_totals(reader, columns, places)
    return Chunk([columns[j] for j in positions], places)


def _refuse_totals(reader: Reader, columns: Sequence[pl.Series], places: pl.Series) -> None:
    for column in columns[:2]:
        if re.match(_TOTAL, column[-1] or "") and column.str.contains(_TOTAL).sum() == 1:
            raise InputError(
                f"{reader.place(places[-1])} is labelled {column[-1]!r}, so it looks like a row of totals. "
                "Delete it, or change the label if it is data."
            )
