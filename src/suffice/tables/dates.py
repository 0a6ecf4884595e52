"""Dates as people spell them. One column has one order of day and month, which is never guessed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import polars as pl

from suffice.core.errors import InputError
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
is_date = re.compile(f"{_WEEKDAY}(?P<day>{'|'.join(_DATES)}){_TIME}$", re.IGNORECASE).match
_year_last = re.compile(_WEEKDAY + _YEAR_LAST, re.IGNORECASE).match
_NANOSECONDS = r":\d\d[.,]\d{6}(\d{1,3})"
# The latest of a column's two-digit years is put in the hundred years from this one.
EARLIEST_LAST_YEAR = 1950
_LONGEST_UNORDERED_SPAN = 40


@dataclass(frozen=True)
class DateSpelling:
    """What no single cell shows. Years of two digits end no later than `last_year`."""

    pattern: str | None = None
    day_first: bool = False
    last_year: int = EARLIEST_LAST_YEAR + 99

    def parse(self, cell: str) -> datetime | None:
        """The moment that a cell names, in UTC if it names a zone, or None."""
        try:
            moment = self.as_written(cell)
            if moment and self.has_short_year(cell):
                moment = moment.replace(year=self.last_year - (self.last_year - moment.year) % 100)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment and moment.tzinfo else moment
        except (ValueError, OverflowError):
            return None

    def as_written(self, cell: str) -> datetime | None:
        try:
            if self.pattern:
                return datetime.strptime(cell, self.pattern)
            return _parse_usual(cell, self.day_first) if is_date(cell) else None
        except (ValueError, OverflowError):
            return None

    def has_short_year(self, cell: str) -> bool:
        if self.pattern:
            return "%y" in self.pattern
        found = is_date(cell)
        return found is not None and not re.search(r"\d{4}", found["day"])


def date_pattern(date_format: str | None) -> str | None:
    return date_format if date_format not in (DAY_FIRST, MONTH_FIRST) else None


def iso_dates(cells: pl.Series) -> pl.Series:
    """Parse the one spelling that needs no judgement, quickly. Other cells give null."""
    text = pl.when(pl.first().str.contains(r"^\d{4}-\d\d-\d\d")).then(pl.first().str.replace("T", " "))
    patterns = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f")
    parsed = [text.str.to_datetime(pattern, time_unit="us", strict=False) for pattern in patterns]
    return cells.to_frame().select(pl.coalesce(parsed)).to_series()


def with_nanoseconds(moments: pl.Series, cells: pl.Series) -> pl.Series:
    """Put back the digits after the sixth, if they are not all 0 and 64 bits can hold the dates."""
    digits = cells.str.extract(_NANOSECONDS).str.pad_end(3, "0").cast(pl.Int64).fill_null(0)
    if not digits.sum() or not moments.dt.year().is_between(1678, 2261).all():
        return moments
    return moments.dt.cast_time_unit("ns") + digits.cast(pl.Duration("ns"))


def find_date_spelling(
    cells: Sequence[str], date_format: str | None, place: Callable[[int], str]
) -> DateSpelling:
    """Judge a whole column, from its distinct cells in the order of their rows."""
    spelling = DateSpelling(date_pattern(date_format), _is_day_first(cells, date_format, place))
    first_rows: dict[int, int] = {}
    for row, cell in enumerate(cells):
        if spelling.has_short_year(cell) and (moment := spelling.as_written(cell)):
            first_rows.setdefault(moment.year % 100, row)
    if not first_rows:
        return spelling
    if (last_year := _last_year(list(first_rows))) is None:
        row = first_rows[max(first_rows)]
        raise InputError(
            f"{place(row)}: {cells[row]!r} has a year of two digits, and its column spans too many years "
            "to show the century. Write the years in full."
        )
    return replace(spelling, last_year=last_year)


def _last_year(years: Sequence[int]) -> int | None:
    """The end of the shortest span of years that holds these, if it is short or the rows follow it."""
    spans = {last: max((last - year) % 100 for year in years) for last in years}
    last, *rivals = sorted(spans, key=spans.__getitem__)
    ages = [(last - year) % 100 for year in years]
    is_in_order = len(ages) > 2 and ages in (sorted(ages), sorted(ages, reverse=True))
    is_shortest = not rivals or spans[last] < spans[rivals[0]]
    if not is_shortest or not (is_in_order or spans[last] <= _LONGEST_UNORDERED_SPAN):
        return None
    return EARLIEST_LAST_YEAR + (last - EARLIEST_LAST_YEAR) % 100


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


def _is_day_first(cells: Sequence[str], date_format: str | None, place: Callable[[int], str]) -> bool:
    if date_format is not None:
        return date_format == DAY_FIRST
    doubtful = None
    for row, cell in enumerate(cells):
        if numbered := _year_last(cell):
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
