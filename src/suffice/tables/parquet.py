"""Parquet files, through Polars."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

import polars as pl

from suffice.tables.reader import Chunk, InputFile, Reader, reading, row_ranges, unnamed


class ParquetReader(Reader):
    n_rows: int

    def __init__(self, file: InputFile) -> None:
        self.file = file
        with self._reading():
            schema = self._scan().collect_schema()
            self.n_rows = self._scan().select(pl.len()).collect().item()
            with file.path.open("rb") as stream:
                metadata = pl.read_parquet_metadata(stream)
        self.header, self.dtypes = schema.names(), schema.dtypes()
        with reading(file.name, "Parquet", ValueError, AttributeError):
            indices = json.loads(metadata.get("pandas", "{}")).get("index_columns", [])
        self.saved_indices = [index for index in indices if isinstance(index, str)]

    def chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        wanted = self._scan().select(map(pl.nth, positions))
        # A slice opens whole row groups, and 2**20 rows is their usual size.
        for rows in row_ranges(self.n_rows, len(positions), most_rows=2**20):
            with self._reading():
                columns = unnamed(wanted.slice(rows.start, len(rows)).collect()) if positions else []
            yield Chunk(columns, rows)

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.file.path, glob=False, hive_partitioning=False)

    def _reading(self) -> AbstractContextManager[None]:
        return reading(self.file.name, "Parquet", pl.exceptions.PolarsError, pl.exceptions.PanicException)
