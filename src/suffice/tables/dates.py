"""Dates as people spell them. One column has one order of day and month, which is never guessed."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from suffice.tables.options import DAY_FIRST, MONTH_FIRST, ReadError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:\d{4}|\d\d)"
_YEAR_LAST = rf"(\d{{1,2}})([-/.]) ?(\d{{1,2}})[-/.] ?{_YEAR}"
_DATES = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{4}[-/](?:0[1-9]|1[0-2])",
    _YEAR_LAST,
    rf"{_DAY}[-/ ]?{_MONTH},?[-/ ]?{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
    rf"{_MONTH}[-/ ]\d{{4}}",
    rf"\d{{4}}[-/ ]{_MONTH}[-/ ]{_DAY}",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:T|,?\s+)\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]m)?\s?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
is_date = re.compile(f"{_WEEKDAY}(?:{'|'.join(_DATES)}){_TIME}$", re.IGNORECASE).match
_year_last = re.compile(_WEEKDAY + _YEAR_LAST, re.IGNORECASE).match


def date_pattern(date_format: str | None) -> str | None:
    return date_format if date_format not in (DAY_FIRST, MONTH_FIRST) else None


def parse_date(cell: str, pattern: str | None, day_first: bool = False) -> datetime | None:
    """The moment that a cell names, in UTC if it names a zone, or None."""
    try:
        if pattern:
            moment = datetime.strptime(cell, pattern)
        elif not is_date(cell):
            return None
        else:
            moment = _parse_usual(cell, day_first)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None


def _parse_usual(cell: str, day_first: bool) -> datetime:
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        from dateutil.parser import parse

        numbered = _year_last(cell)
        if numbered and int(numbered[3 if day_first else 1]) > 12:
            # dateutil would quietly swap day and month for this one cell.
            raise
        moment: datetime = parse(cell, default=datetime(2000, 1, 1), dayfirst=day_first and bool(numbered))
        return moment


def is_day_first(cells: Sequence[str | None], date_format: str | None, place: Callable[[int], str]) -> bool:
    if date_format is not None:
        return date_format == DAY_FIRST
    doubtful = None
    for row, cell in enumerate(cells):
        if cell and (numbered := _year_last(cell)):
            first, second = int(numbered[1]), int(numbered[3])
            # Where dates are written with dots, the day comes first.
            if first > 12 or second > 12 or numbered[2] == ".":
                return second <= 12
            if first != second and doubtful is None:
                doubtful = row
    if doubtful is not None:
        raise ReadError(
            f"{place(doubtful)}: {cells[doubtful]!r} could have the day or the month first. "
            f"Give --date-format {DAY_FIRST} or --date-format {MONTH_FIRST}."
        )
    return False
