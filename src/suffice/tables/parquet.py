"""Parquet files, through Polars."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import polars as pl

from suffice.tables.source import Input, SlicedSource, reading, unnamed


class ParquetSource(SlicedSource):
    def __init__(self, file: Input) -> None:
        self.file = file
        with self._reading():
            schema = self._scan().collect_schema()
            self.n_rows = self._scan().select(pl.len()).collect().item()
        self.header, self.dtypes = schema.names(), schema.dtypes()

    def slice(self, positions: Sequence[int], rows: range) -> Sequence[pl.Series]:
        with self._reading():
            return unnamed(self._scan().select(map(pl.nth, positions)).slice(rows.start, len(rows)).collect())

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.file.path, glob=False, hive_partitioning=False)

    def _reading(self) -> AbstractContextManager[None]:
        return reading(self.file.name, "Parquet", pl.exceptions.PolarsError, pl.exceptions.PanicException)
