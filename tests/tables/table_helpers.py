from pathlib import Path

import numpy as np

from suffice.core.clues import bookkeeping
from suffice.tables import ReadOptions, open_table


def save(content, name="t.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def table_of(content, **options):
    return open_table(save(content), ReadOptions(**options))


def rows_of(table, columns=None, **keywords):
    return np.concatenate(list(table.blocks(columns or table.numeric_columns(), **keywords))).tolist()


def index_columns(table):
    return list(bookkeeping(table, table.columns))
