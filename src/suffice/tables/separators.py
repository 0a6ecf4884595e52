"""Splitting lines into cells, and finding which separator a text file uses."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from suffice.tables.heading import Row, is_comment, is_value, last_rows
from suffice.tables.numbers import is_number
from suffice.tables.options import SPACES, WIDE_SPACES, ReadError, ReadOptions, is_aligned
from suffice.tables.quantities import is_quantity

# Never found in text, so that each line is one cell.
ONE_COLUMN = "\x1f"
_MARKS = ("\t", ";", "|", ",")
_ALIGNED_CELLS = {
    SPACES: re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\r\n]+)').findall,
    WIDE_SPACES: re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\r\n]+(?: [^ \t\r\n]+)*)').findall,
}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*$').match
_COMMA_NUMBER = re.compile(r"-?\d+(?:,\d+)?$").match


def split_row(number: int, line: str, rest: Iterator[str], separator: str, strict: bool = False) -> Row:
    """The row that begins with `line`. A line break between quotes takes more lines from `rest`."""
    if is_aligned(separator):
        cells = [bare or quoted.replace('""', '"') for quoted, bare in _ALIGNED_CELLS[separator](line)]
        return Row(number, number, cells)
    if '"' not in line or is_comment(line):
        text = line.rstrip("\r\n")
        return Row(number, number, text.split(separator) if text else [])
    padded = f'{separator} "' in line
    reader = csv.reader(chain([line], rest), delimiter=separator, skipinitialspace=padded, strict=strict)
    cells = next(reader)
    return Row(number, number + reader.line_num - 1, cells)


def split_head(lines: Sequence[str], separator: str) -> list[Row]:
    rows: list[Row] = []
    rest = iter(lines)
    for line in rest:
        try:
            rows.append(split_row(rows[-1].last_line + 1 if rows else 1, line, rest, separator))
        except csv.Error:
            # Reading the rows reports this with its line, if the separator turns out to be the right one.
            break
    return [row for row in rows if row.line > 1 or not _EXCEL_HINT(lines[0])]


def find_separator(name: str, lines: Sequence[str], options: ReadOptions) -> str:
    if options.separator not in (None, SPACES):
        return str(options.separator)
    if hint := _EXCEL_HINT(lines[0]):
        return hint[1]
    lines = lines[max((options.header or 0) - 1, 0) :]
    marks = [mark for mark in _MARKS if options.separator is None and any(mark in line for line in lines)]
    split = {mark: _filled(lines, mark) for mark in marks}
    splitting = [mark for mark in marks if _splits(split[mark])]
    mark = max(splitting, key=lambda mark: _value_length(split[mark]), default=None)
    if mark == "\t" and _is_padded_with_tabs(lines):
        mark = None
    if mark not in (None, ","):
        return str(mark)
    words = _filled(lines, SPACES)
    cells = [cell for row in words if not row.is_comment for cell in row.cells]
    if mark == "," and not all(is_number(cell) for cell in cells if "," in cell):
        return ","
    if _splits(words) and not _has_one_unit(words):
        # Single spaces may lie inside names and dates, when wider gaps separate the columns.
        wide = _filled(lines, WIDE_SPACES)
        if _splits(wide) and _fit(wide) >= _fit(words):
            return WIDE_SPACES
        return SPACES if _n_values(words) > _n_values(_filled(lines, ONE_COLUMN)) else ONE_COLUMN
    return "," if mark == "," and not _is_one_column(name, words, options) else ONE_COLUMN


def _filled(lines: Sequence[str], separator: str) -> list[Row]:
    return [row for row in split_head(lines, separator) if not row.is_blank]


def _splits(rows: Sequence[Row]) -> bool:
    body = last_rows(rows)
    several = any(sum(map(bool, row.cells)) > 1 for row in rows)
    return several and 2 * sum(len(row.spelled) > 1 for row in body) > len(body)


def _is_measurement(cell: str) -> bool:
    return is_value(cell) or bool(is_quantity(cell))


def _has_one_unit(words: Sequence[Row]) -> bool:
    """Whether lines such as 206.9 ms are one column, with at most one word above them."""
    units = {tuple(row.cells[1:]) for row in words if len(row.cells) > 1 and not row.is_comment}
    return len(units) == 1 and bool(is_quantity(" ".join(last_rows(words)[-1].cells)))


def _value_length(rows: Sequence[Row]) -> int:
    """How much of the last rows reads as numbers and dates. The right separator leaves most."""
    return sum(len(cell) for row in rows[-20:] for cell in row.cells if _is_measurement(cell))


def _n_values(rows: Sequence[Row]) -> int:
    return sum(is_value(cell) for row in rows[-20:] for cell in row.cells)


def _is_even(rows: Sequence[Row]) -> bool:
    return len({len(row.cells) for row in rows}) == 1


def _fit(rows: Sequence[Row]) -> tuple[bool, int, bool]:
    """Rows of data that are equally wide count most, then their values, then a header as wide as they."""
    n_values = sum(_is_measurement(cell) for row in rows[-20:] for cell in row.cells)
    return _is_even(rows[len(rows) // 2 :]), n_values, _is_even(rows)


def _is_padded_with_tabs(lines: Sequence[str]) -> bool:
    """A program writes as many tabs in every row. A person types as many as make the columns line up."""
    tabbed = [line for line in lines if "\t" in line.strip() and not is_comment(line)]
    return (
        len({line.count("\t") for line in tabbed}) > 1
        and any("\t\t" in line.strip() for line in tabbed)
        and not any('"' in line for line in lines)
        and _is_even(_filled(tabbed, WIDE_SPACES))
    )


def _is_one_column(name: str, rows: Sequence[Row], options: ReadOptions) -> bool:
    """Whether lines such as 12,5 are numbers with decimal commas, and not pairs of whole numbers."""
    if options.decimal is not None:
        return options.decimal == ","
    numbered = [row for row in rows if len(row.cells) == 1 and is_number(row.cells[0])]
    pairs = [row.cells[0].split(",") for row in numbered if _COMMA_NUMBER(row.cells[0])]
    if len(pairs) < len(numbered) or not pairs:
        return False
    if any(len(pair) == 1 or re.match(r"0\d", pair[1]) or pair[0] == "-0" for pair in pairs):
        return True
    is_named = rows[0].line < numbered[0].line and not rows[0].is_comment
    is_rising = all(int(a[0]) < int(b[0]) for a, b in pairwise(pairs))
    if is_named != is_rising:
        return is_named
    raise ReadError(
        f"{name}, line {numbered[0].line}: {numbered[0].cells[0]!r} could be one number or two. "
        "Give --decimal comma for one, or --separator comma for two."
    )
