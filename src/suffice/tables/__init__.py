"""Files as tables: one reader for every command, and one streaming writer."""

from importlib import import_module
from typing import TYPE_CHECKING

from suffice.tables.options import ReadOptions

if TYPE_CHECKING:
    from suffice.tables.table import Table, open_table
    from suffice.tables.writing import write_with_column

__all__ = ["ReadOptions", "Table", "open_table", "write_with_column"]

# Imported on first use, because the command line needs ReadOptions long before it needs Polars.
_HOMES = {"Table": "table", "open_table": "table", "write_with_column": "writing"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
