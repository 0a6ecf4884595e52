"""Numbers as people spell them. The patterns serve both Python's and Polars's regular expressions."""

import re
from enum import Enum

import polars as pl

MISSING_WORDS = (
    "",
    "na",
    "n/a",
    "#n/a",
    "<na>",
    "nan",
    "-nan",
    "nat",
    "null",
    "none",
    "-",
    "--",
    "–",
    "—",
    "?",
)
FLAGS = {"true": 1.0, "false": 0.0}
_CURRENCY = "[$€£¥]"
_SPACERS = " \u00a0\u202f\u2009'’"


def _pattern(decimal: str, thousands: str) -> str:
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACERS}][0-9]{{3}})+)"
    digits = f"(?:{whole}?[{decimal}][0-9]+|{whole})" if decimal else whole
    if decimal == ".":
        digits = rf"(?:{digits}|[0-9]+\.)"
    exponent = "(?:[eEdD][-+−]?[0-9]+)?"
    return rf"^(?:{_CURRENCY}\s?)?[-+−]?{_CURRENCY}?{digits}{exponent}(?:\s?(?:%|{_CURRENCY}))?$"


class Spelling(Enum):
    """Which of point and comma a column's numbers may hold, and what each means."""

    POINT = _pattern(".", ",")
    COMMA = _pattern(",", ".")
    # While nothing shows which mark is which, a cell that depends on it is not a number.
    NO_COMMA = _pattern(".", "")
    NO_MARK = _pattern("", "")


_INFINITY = r"^[-+]?(?i:inf|infinity)$"
ANY_NUMBER = "|".join([Spelling.POINT.value, Spelling.COMMA.value, _INFINITY])
is_number = re.compile(ANY_NUMBER).match


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().is_in(MISSING_WORDS).fill_null(True)


def evident_spelling(cells: pl.Series) -> Spelling | None:
    """The spelling shown by cells, such as 0.25 or 1.234,5, that can be read in only one way."""
    point, comma = (int(cells.str.contains(each.value).sum()) for each in (Spelling.POINT, Spelling.COMMA))
    return None if point == comma else Spelling.POINT if point > comma else Spelling.COMMA


def parse_flags(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().replace_strict(FLAGS, default=None)


def parse_numbers(cells: pl.Series, spelling: Spelling) -> pl.Series:
    """Float64, with null for every cell that is not a number."""
    if spelling in (Spelling.POINT, Spelling.NO_COMMA):
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain
    thousands, decimal = (".", ",") if spelling is Spelling.COMMA else (",", ".")
    text = pl.first().str.strip_chars()
    respelled = {"−": "-", "d": "e", "D": "e", decimal: "."} | dict.fromkeys(
        f"{thousands}{_SPACERS}%$€£¥", ""
    )
    value = text.str.replace_many(respelled).cast(pl.Float64, strict=False)
    parsed = (
        pl.when(text.str.contains(spelling.value))
        .then(pl.when(text.str.ends_with("%")).then(value / 100).otherwise(value))
        .when(text.str.contains(_INFINITY))
        .then(text.cast(pl.Float64, strict=False))
    )
    return cells.to_frame().select(parsed).to_series()
