"""What a user can tell the reader when a file could be read in more than one way."""

import re
from dataclasses import dataclass

from suffice.core.errors import InputError

SPACES = " "
WIDE_SPACES = "  "
DAY_FIRST = "day-first"
MONTH_FIRST = "month-first"
_SEPARATOR_WORDS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": SPACES}
_DECIMAL_WORDS = {"point": ".", "comma": ","}


class ReadError(InputError):
    """Its message may name reading options. As text, it also says how to give those in Python."""

    def __str__(self) -> str:
        message = super().__str__()
        named = re.findall(r"--(separator|decimal|header|encoding|date-format|sheet|tree)\b", message)
        keywords = " or ".join(f"{option.replace('-', '_')}=..." for option in dict.fromkeys(named))
        return f"{message} In Python, that is suffice.open_table(path, {keywords})." if named else message


def is_aligned(separator: str | None) -> bool:
    return separator in (SPACES, WIDE_SPACES)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is left out is worked out from the file itself.

    Parameters
    ----------
    separator
        What separates cells: comma, semicolon, tab, space or any one character.
    decimal
        The decimal mark: point or comma.
    header
        The line that holds the column names, or 0 if there is none.
    encoding
        The encoding of a text file that is not UTF-8, such as cp1252 or utf-16.
    date_format
        day-first, month-first, or a pattern such as %Y%m%d.
    sheet
        The sheet to read from a workbook.
    tree
        The tree or RNTuple to read from a ROOT file.

    Examples
    --------
    >>> import suffice as sf
    >>> sf.ReadOptions(separator="semicolon", decimal="comma").separator
    ';'
    """

    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    encoding: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    tree: str | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATOR_WORDS.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
                raise ReadError(
                    f"--separator must be comma, semicolon, tab, space or one character, not {separator!r}."
                )
            object.__setattr__(self, "separator", separator)
        if self.decimal is not None:
            decimal = _DECIMAL_WORDS.get(self.decimal.lower(), self.decimal)
            if decimal not in _DECIMAL_WORDS.values():
                raise ReadError(f"--decimal must be point or comma, not {decimal!r}.")
            object.__setattr__(self, "decimal", decimal)
        if self.header is not None and self.header < 0:
            raise ReadError(f"--header must be a line number, or 0 for no header, not {self.header}.")
        if self.date_format not in (None, DAY_FIRST, MONTH_FIRST) and "%" not in str(self.date_format):
            raise ReadError(
                f"--date-format must be {DAY_FIRST}, {MONTH_FIRST} or a pattern such as %Y%m%d, "
                f"not {self.date_format!r}."
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise ReadError(
                    f"--encoding must name a text encoding, such as cp1252 or utf-16, not {self.encoding!r}."
                ) from None
