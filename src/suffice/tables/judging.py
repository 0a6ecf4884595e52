"""What a column holds, judged from its stored type or, for text, from its first filled cells."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from suffice.core.columns import Kind
from suffice.tables.dates import DateSpelling, date_pattern, is_date
from suffice.tables.numbers import ANY_NUMBER, FLAGS
from suffice.tables.quantities import common_unit, is_duration, is_quantity, without_unit

_SLOWLY_TESTED_CELLS = 50


class Judgement(NamedTuple):
    kind: Kind
    unit: str | None = None
    is_duration: bool = False

    def bare(self, cells: pl.Series) -> pl.Series:
        return without_unit(cells, self.unit) if self.unit else cells


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum | pl.Binary)


def judge_type(dtype: pl.DataType) -> Judgement:
    if dtype.is_numeric() or isinstance(dtype, pl.Duration | pl.Time):
        return Judgement(Kind.NUMBER)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return Judgement(Kind.DATE)
    return Judgement({pl.Boolean: Kind.FLAG, pl.Null: Kind.EMPTY}.get(dtype.base_type(), Kind.NESTED))


def judge_text(sample: pl.Series, date_format: str | None) -> Judgement:
    """Half of the cells decide, so that the others are reported as bad and cannot hide the column."""
    if sample.is_empty():
        return Judgement(Kind.EMPTY)
    first = sample.head(_SLOWLY_TESTED_CELLS).to_list()

    def most(passes: Callable[[str], object]) -> bool:
        return 2 * sum(bool(passes(cell)) for cell in first) >= len(first)

    pattern = date_pattern(date_format)
    if most(DateSpelling(pattern).parse if pattern else is_date):
        return Judgement(Kind.DATE)
    # Distinct cells are counted too, because a word such as "failed" may be much repeated.
    if any(2 * cells.str.contains(ANY_NUMBER).sum() >= len(cells) for cells in (sample, sample.unique())):
        return Judgement(Kind.NUMBER)
    if most(is_duration):
        return Judgement(Kind.NUMBER, is_duration=True)
    if any(map(is_quantity, first)) and (unit := common_unit(sample)):
        return Judgement(Kind.NUMBER, unit)
    return Judgement(Kind.FLAG if sample.str.to_lowercase().is_in(list(FLAGS)).all() else Kind.TEXT)
