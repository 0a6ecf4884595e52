"""A file as if it held only the selected rows, and held the defined columns too."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from suffice.core.columns import Kind, matches
from suffice.core.errors import listing
from suffice.core.expressions import Expression
from suffice.tables.cells import FileCells
from suffice.tables.dates import DateSpelling
from suffice.tables.numbers import Spelling
from suffice.tables.reader import Chunk, Reader


class _Operand(NamedTuple):
    """What a name in an expression stands for: a column, and perhaps a field of its records."""

    position: int
    fields: Sequence[str] = ()


class _Formula(NamedTuple):
    expression: Expression
    operands: dict[str, _Operand]


class DerivedReader(Reader):
    def __init__(self, stored: FileCells, where: Expression | None, define: Mapping[str, Expression]) -> None:
        self._stored = stored
        reader = stored.reader
        self.file, self.separator, self.is_untyped = reader.file, reader.separator, reader.is_untyped
        self.place_words, self.index_names, self.tree = reader.place_words, reader.index_names, reader.tree
        self.is_slow, self.counters = reader.is_slow, reader.counters
        self.n_rows = reader.n_rows if where is None else None
        self.header = [*reader.header, *define]
        self._names = list(stored.names)
        self._formulas: dict[int, _Formula] = {}
        for name, expression in define.items():
            self._formulas[len(self._names)] = self._bind(expression)
            self._names.append(name)
        self._selection = None if where is None else self._bind(where)
        # Computing on no rows finds each definition's type, and any mistake, before the file is read.
        nothing = {j: pl.Series(dtype=reader.dtypes[j]) for j in self.stored_positions(list(self._formulas))}
        defined = self._selected(nothing, range(0), list(self._formulas)).columns
        self.dtypes = [*reader.dtypes, *(column.dtype for column in defined)]

    def _chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        read = self.stored_positions(positions)
        for chunk in self._stored.reader.chunks(read):
            yield self._selected(dict(zip(read, chunk.columns, strict=True)), chunk.places, positions)

    def _selected(
        self, cells: dict[int, pl.Series], places: Sequence[int] | pl.Series, positions: Sequence[int]
    ) -> Chunk:
        if self._selection:
            expression = self._selection.expression
            passes = expression.select(self._operands(self._selection, cells, places), len(places))
            cells = {j: column.filter(passes) for j, column in cells.items()}
            places = (
                passes.arg_true().cast(pl.Int64) + places.start
                if isinstance(places, range)
                else (pl.Series(places).filter(passes))
            )
        return Chunk([self._column(j, cells, places) for j in positions], places)

    def _column(
        self, position: int, cells: dict[int, pl.Series], places: Sequence[int] | pl.Series
    ) -> pl.Series:
        if position not in cells:
            formula = self._formulas[position]
            cells[position] = formula.expression.evaluate(self._operands(formula, cells, places), len(places))
        return cells[position]

    def _operands(
        self, formula: _Formula, cells: dict[int, pl.Series], places: Sequence[int] | pl.Series
    ) -> dict[str, pl.Series]:
        operands = {}
        for name, (position, fields) in formula.operands.items():
            values = self._column(position, cells, places)
            if position not in self._formulas:
                is_code = name in formula.expression.matched_with_text
                values = self._stored.values(
                    position, values, Chunk([], places), formula.expression.texts, is_code
                )
            for field in fields:
                values = _field(formula.expression, name, values, field)
            operands[name] = values
        return operands

    def stored_positions(self, positions: Sequence[int]) -> list[int]:
        """The file's own columns that are needed for these, and for the selection."""
        needed = set(positions)
        if self._selection:
            needed.update(operand.position for operand in self._selection.operands.values())
        for position, formula in reversed(self._formulas.items()):
            if position in needed:
                needed.update(operand.position for operand in formula.operands.values())
        stored = sorted(needed - set(self._formulas))
        self._stored.kinds(stored)
        return stored

    def _bind(self, expression: Expression) -> _Formula:
        return _Formula(expression, {name: self._find(expression, name) for name in expression.columns})

    def _find(self, expression: Expression, name: str) -> _Operand:
        parts = name.split(".")
        for n_parts in range(len(parts), 0, -1):
            found = matches(".".join(parts[:n_parts]), self._names)
            if len(found) > 1:
                raise expression.error(f"{name!r} could be {listing(found)}. Give the exact name.")
            if found:
                return _Operand(self._names.index(found[0]), parts[n_parts:])
        raise expression.error(
            f"{self.file.name} has no column {name!r}. Its columns are {listing(self._names, 40)}. "
            "Text goes in 'single quotes', and a name with spaces or signs in \"double quotes\"."
        )


class DerivedCells(FileCells):
    """Rows that the selection leaves out still show how a column spells its numbers and dates."""

    def __init__(self, stored: FileCells, where: Expression | None, define: Mapping[str, Expression]) -> None:
        self._derived = DerivedReader(stored, where, define)
        super().__init__(self._derived, stored.options)
        self._stored = stored

    def spelling(self, position: int) -> Spelling:
        is_stored = position < len(self._stored.names)
        if is_stored and self._stored.kinds([position]) == [Kind.NUMBER]:
            return self._stored.spelling(position)
        return super().spelling(position)

    def units(self, positions: Sequence[int]) -> dict[str, str | None]:
        """With those of the columns that the expressions read."""
        return self._stored.units(self._derived.stored_positions(positions)) | super().units(positions)

    def date_spelling(self, position: int) -> DateSpelling:
        is_stored = position < len(self._stored.names)
        return self._stored.date_spelling(position) if is_stored else super().date_spelling(position)


def _field(expression: Expression, name: str, records: pl.Series, field: str) -> pl.Series:
    is_list = isinstance(records.dtype, pl.List)
    dtype = records.dtype.inner if isinstance(records.dtype, pl.List) else records.dtype
    known = [each.name for each in dtype.fields] if isinstance(dtype, pl.Struct) else []
    if len(found := matches(field, known)) != 1:
        raise expression.error(
            f"there is no column {name!r}. The fields there are: {listing(known) or 'none'}."
        )
    return (
        records.list.eval(pl.element().struct.field(found[0])) if is_list else records.struct.field(found[0])
    )
