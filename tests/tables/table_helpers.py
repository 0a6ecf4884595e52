from pathlib import Path

import numpy as np

from suffice.core.clues import bookkeeping
from suffice.core.columns import Kind
from suffice.tables import ReadOptions, open_table


def save(content, name="t.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def table_of(content, **options):
    return open_table(save(content), ReadOptions(**options))


def rows_of(table, columns=None, **keywords):
    return np.concatenate(list(table.blocks(columns or numeric_columns(table), **keywords))).tolist()


def index_columns(table):
    return list(bookkeeping(table, table.columns))


def numeric_columns(table):
    return [name for name in table.columns_of(Kind.NUMBER) if name not in index_columns(table)]
