"""The options of every command that reads a table: declare `reading: Reading = AUTOMATIC`."""

from typing import Annotated

from cyclopts import Parameter

from suffice.tables.options import ReadOptions

Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading files")]
AUTOMATIC = ReadOptions()
