"""The options of every command that reads a table: declare `reading: Reading = AUTOMATIC`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from suffice.tables.options import ReadOptions

if TYPE_CHECKING:
    from suffice.tables import Table


@dataclass(frozen=True, kw_only=True)
class TableOptions(ReadOptions):
    """How to read a file, and which rows and further columns to make of it."""

    where: Annotated[
        list[str] | None,
        Parameter(
            allow_leading_hyphen=True,
            help="Keep only the rows that pass an SQL condition, such as 'pt > 30 AND abs(eta) < 2.5'.",
        ),
    ] = None
    define: Annotated[
        list[str] | None,
        Parameter(help="Add a column, as NAME=EXPRESSION, such as 'w=weight*lumi'. May be repeated."),
    ] = None

    def open(self, files: Sequence[str]) -> "Table":
        from suffice.core.expressions import Expression, parse_definitions
        from suffice.tables import open_table

        conditions = [Expression(condition).text for condition in self.where or ()]
        if len(conditions) > 1:
            conditions = [f"({condition})" for condition in conditions]
        options = ReadOptions(**{field.name: getattr(self, field.name) for field in fields(ReadOptions)})
        return open_table(
            files,
            options,
            where=" AND ".join(conditions) or None,
            define=parse_definitions(self.define or ()),
        )


Reading = Annotated[TableOptions, Parameter(name="*", group="Reading files")]
AUTOMATIC = TableOptions()
