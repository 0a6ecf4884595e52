"""What the columns of one file hold, and their cells as numbers, dates or text."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suffice.core.columns import Kind
from suffice.core.errors import InputError
from suffice.tables.dates import (
    DateSpelling,
    date_pattern,
    find_date_spelling,
    iso_dates,
    with_nanoseconds,
)
from suffice.tables.judging import Judgement, is_text, judge_text, judge_type
from suffice.tables.numbers import (
    Spelling,
    evident_spelling,
    is_missing,
    is_number,
    parse_flags,
    parse_numbers,
)
from suffice.tables.options import ReadError, ReadOptions
from suffice.tables.quantities import durations
from suffice.tables.reader import Chunk, Reader, as_text, check_width

SAMPLE_CELLS = 1000
_is_unnamed_index = re.compile(r"__index_level_\d+__|__null_dask_index__").fullmatch


class FileCells:
    """One file's columns by name. Columns stored as text are judged by their first filled cells."""

    def __init__(self, reader: Reader, options: ReadOptions) -> None:
        check_width(reader.file.name, len(reader.header))
        self.reader, self.options = reader, options
        self.names = _distinct_names(reader.header)
        self._samples: dict[int, pl.Series] = {}
        self._date_spellings: dict[int, DateSpelling] = {}
        self._judgements: dict[int, Judgement] = {}
        self._spellings: dict[int, Spelling] = {}

    def kinds(self, positions: Sequence[int]) -> list[Kind]:
        self._take_samples([j for j in positions if is_text(self.reader.dtypes[j])])
        self._judgements |= {j: self._judge(j) for j in positions if j not in self._judgements}
        return [self._judgements[j].kind for j in positions]

    def units(self, positions: Sequence[int]) -> dict[str, str | None]:
        """The unit, if any, of those of these columns that hold numbers."""
        numeric = [j for j, kind in zip(positions, self.kinds(positions), strict=True) if kind is Kind.NUMBER]
        return {self.names[j]: self._judgements[j].unit for j in numeric}

    def unnamed_indices(self) -> list[str]:
        """The columns that hold a frame's index that had no name. One with a name is an ordinary column."""
        header = self.reader.header
        # pandas and R leave the first cell of the header empty.
        is_first = not header[0].strip() and any(header)
        return [name for j, name in enumerate(self.names) if (is_first and j == 0) or _is_unnamed_index(name)]

    def date_spelling(self, position: int) -> DateSpelling:
        """Judged on the whole column, because any one of its cells may show it."""
        if position not in self._date_spellings:
            places: dict[str, int] = {}
            for chunk in self.reader.chunks([position]):
                cells = as_text(chunk.columns[0]).str.strip_chars()
                rows = (cells.is_first_distinct() & cells.is_not_null()).arg_true()
                for text, number in zip(cells[rows], pl.Series(chunk.places)[rows], strict=True):
                    places.setdefault(text, number)
            place = self.placer(position, list(places.values()))
            self._date_spellings[position] = find_date_spelling(list(places), self.options.date_format, place)
        return self._date_spellings[position]

    def spelling(self, position: int) -> Spelling:
        if position not in self._spellings:
            self._spellings[position] = self._find_spelling(position)
        return self._spellings[position]

    def values(
        self,
        position: int,
        cells: pl.Series,
        chunk: Chunk,
        words: Collection[str] = (),
        is_code: bool = False,
    ) -> pl.Series:
        """One chunk of one column, typed by its kind.

        Text among `words` is never taken for missing, and that of a code, such as 007, never for a number.
        """
        if not is_text(cells.dtype):
            return _seconds(cells)
        [kind] = self.kinds([position])
        cells = as_text(cells).str.strip_chars()
        if is_code and kind is Kind.NUMBER:
            kind = Kind.TEXT
        if kind is Kind.EMPTY and not cells.is_in(words).any():
            return pl.Series([None] * len(cells))
        if kind in (Kind.TEXT, Kind.EMPTY):
            return cells.set(is_missing(cells) & ~cells.is_in(words).fill_null(False), None)
        if kind is Kind.DATE:
            return self._parse_dates(position, cells, chunk.places)
        parsed = self._checked_numbers(position, cells, chunk)
        if kind is Kind.FLAG:
            return parsed.cast(pl.Boolean)
        # A float would lose the last digits of a long event number.
        whole = cells.cast(pl.Int128, strict=False)
        return whole if whole.null_count() == parsed.null_count() else parsed

    def numbers(
        self, position: int, cells: pl.Series, chunk: Chunk, may_be_missing: bool
    ) -> NDArray[np.float64]:
        """One chunk of one column. With `may_be_missing`, an empty cell is NaN and an infinite one stays."""
        [kind] = self.kinds([position])
        place = self.placer(position, chunk.places)
        if kind in (Kind.DATE, Kind.NESTED):
            raise self.unusable(position, "one number in each row")
        if is_text(cells.dtype):
            cells = as_text(cells)
            parsed = self._checked_numbers(position, cells, chunk)
        else:
            parsed = _seconds(cells)
        values = parsed.cast(pl.Float64).to_numpy()
        if may_be_missing or (finite := np.isfinite(values)).all():
            return values
        row = int(finite.argmin())
        found = (
            "the cell is empty"
            if not str(cells[row] or "").strip()
            else f"{_quoted(cells[row])} is not a finite number"
        )
        raise InputError(f"{place(row)}: {found}. Give it a value, or remove the row.")

    def dates(self, position: int, cells: pl.Series, chunk: Chunk) -> NDArray[np.datetime64]:
        if is_text(cells.dtype):
            cells = self._parse_dates(position, as_text(cells).str.strip_chars(), chunk.places)
        is_finer = getattr(cells.dtype, "time_unit", None) == "ns"
        return cells.to_numpy().astype("datetime64[ns]" if is_finer else "datetime64[us]")

    def labels(self, position: int, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_nested():
            raise self.unusable(position, "one value in each row")
        # Only spaces go, as in a rule and in SQL's TRIM, so that a label is the same wherever it is read.
        return as_text(cells).str.strip_chars(" ").replace("", None)

    def texts(self, position: int, cells: pl.Series) -> NDArray[np.str_]:
        return self.labels(position, cells).fill_null("").to_numpy().astype(np.str_)

    def unusable(self, position: int, needed: str) -> InputError:
        [kind] = self.kinds([position])
        return InputError(
            f"{self.reader.file.name}, column {self.names[position]!r} holds {kind.value}, not {needed}. "
            "Choose another column, or save what you need from it as plain columns of numbers."
        )

    def parse_numbers(self, position: int, cells: pl.Series) -> pl.Series:
        """Text as Float64, with null for every cell that is not a number."""
        judgement = self._judgement(position)
        if judgement.kind is Kind.FLAG:
            return parse_flags(cells)
        if judgement.is_duration:
            return durations(cells)
        return parse_numbers(judgement.bare(cells), self.spelling(position))

    def _checked_numbers(self, position: int, cells: pl.Series, chunk: Chunk) -> pl.Series:
        parsed = self.parse_numbers(position, cells)
        if parsed.has_nulls() and len(bad := (parsed.is_null() & ~is_missing(cells)).arg_true()):
            place = self.placer(position, chunk.places)
            raise ReadError(f"{place(bad[0])}: {self._why_not_a_number(position, cells, bad[0], chunk)}")
        return parsed

    def _parse_dates(self, position: int, cells: pl.Series, places: Sequence[int] | pl.Series) -> pl.Series:
        cells = cells.set(is_missing(cells), None)
        moments = iso_dates(cells)
        if moments.null_count() > cells.null_count() or date_pattern(self.options.date_format):
            spelling = self.date_spelling(position)
            texts = cells.drop_nulls().unique(maintain_order=True)
            parsed = pl.Series([spelling.parse(text) for text in texts], dtype=pl.Datetime("us"))
            if len(bad := texts.filter(parsed.is_null())):
                place = self.placer(position, places)((cells == bad[0]).arg_true()[0])
                raise ReadError(
                    f"{place}: {_quoted(bad[0])} is not a date like the rest of its column. "
                    "Correct it, or give --date-format."
                )
            moments = cells.replace_strict(texts, parsed, default=None, return_dtype=parsed.dtype)
        return with_nanoseconds(moments, cells)

    def placer(self, position: int, places: Sequence[int] | pl.Series) -> Callable[[int], str]:
        return lambda row: f"{self.reader.place(places[row])}, column {self.names[position]!r}"

    def _why_not_a_number(self, position: int, cells: pl.Series, row: int, chunk: Chunk) -> str:
        judgement = self._judgement(position)
        cell = cells[row]
        bare = judgement.bare(cells.slice(row, 1))[0]
        if judgement.is_duration:
            return f"{_quoted(cell)} is not a duration like the rest of its column, such as 00:01:40."
        if bare is None:
            return f"{_quoted(cell)} is not in {judgement.unit}, like the rest of its column."
        if is_number(bare.strip()):
            return (
                f"the point or comma in {_quoted(cell)} could mark decimals or thousands. "
                "Give --decimal point or --decimal comma, and use that mark in every row."
            )
        reason = f"{_quoted(cell)} is not a number. Correct it, or remove the row."
        is_near_top = self.reader.is_untyped and row < min(10, len(chunk) / 2) and chunk.places[row] < 100
        if is_near_top and self.options.header is None and cell.strip()[0].isalpha():
            reason += f" If the row holds the column names, give --header {chunk.places[row]}."
        return reason

    def _take_samples(self, positions: Sequence[int]) -> None:
        """Read on until each column has shown something, however late its first value comes."""
        if not (waiting := [j for j in positions if j not in self._samples]):
            return
        samples = {j: pl.Series(dtype=pl.String) for j in waiting}
        for chunk in self.reader.chunks(waiting):
            for j, cells in zip(waiting, chunk.columns, strict=True):
                for piece in (cells.head(SAMPLE_CELLS), cells.slice(SAMPLE_CELLS)):
                    if len(samples[j]) < SAMPLE_CELLS and not piece.dtype.is_nested():
                        samples[j] = pl.concat([samples[j], _filled(piece).head(SAMPLE_CELLS)])
            if all(map(len, samples.values())):
                break
        self._samples |= samples

    def _judge(self, position: int) -> Judgement:
        dtype = self.reader.dtypes[position]
        return (
            judge_text(self._samples[position], self.options.date_format)
            if is_text(dtype)
            else judge_type(dtype)
        )

    def _judgement(self, position: int) -> Judgement:
        self.kinds([position])
        return self._judgements[position]

    def _find_spelling(self, position: int) -> Spelling:
        stated = {".": Spelling.POINT, ",": Spelling.COMMA}.get(self.options.decimal or "")
        # Other formats store numbers as numbers, and those always come out with a point.
        is_text_file = self.reader.separator is not None
        if stated and is_text_file:
            return stated
        self._take_samples([position])
        sample = self._judgement(position).bare(self._samples[position])
        if shown := evident_spelling(sample):
            return shown
        if stated or not self.reader.is_untyped:
            return stated or Spelling.NO_COMMA
        if is_text_file and len(self._shown_spellings) == 1:
            return self._shown_spellings[0]
        # Beside semicolons, or decimal commas typed into a sheet, 1.234 may be a thousand and more.
        is_doubtful = self.reader.separator == ";" or Spelling.COMMA in self._shown_spellings
        has_point = sample.str.contains(".", literal=True).any()
        return Spelling.NO_MARK if is_doubtful and has_point else Spelling.NO_COMMA

    @cached_property
    def _shown_spellings(self) -> list[Spelling]:
        """The spellings that any column of numbers shows beyond doubt."""
        kinds = self.kinds(range(len(self.names)))
        shown = {
            evident_spelling(self._judgements[j].bare(sample))
            for j, sample in self._samples.items()
            if kinds[j] is Kind.NUMBER and is_text(self.reader.dtypes[j])
        }
        return [spelling for spelling in Spelling if spelling in shown]


def _distinct_names(header: Sequence[str]) -> list[str]:
    """Number the unnamed columns, and all that share a name, so that none is picked by accident."""
    counts = Counter(header)
    names = []
    for number, name in enumerate(header, 1):
        if not name or counts[name] > 1:
            name = f"{name or 'column'}_{number}"
            while name in counts:
                name += "_"
        names.append(name)
    return names


def _seconds(cells: pl.Series) -> pl.Series:
    """Durations and times of day as seconds. Other cells stay as they are."""
    if isinstance(cells.dtype, pl.Time):
        cells = cells.cast(pl.Duration("ns"))
    return cells.dt.total_seconds(fractional=True) if isinstance(cells.dtype, pl.Duration) else cells


def _filled(cells: pl.Series) -> pl.Series:
    text = as_text(cells).str.strip_chars()
    return text.filter(~is_missing(text))


def _quoted(cell: object) -> str:
    text = str(cell).strip()
    return repr(text if len(text) <= 40 else text[:40] + "...")
