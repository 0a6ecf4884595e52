"""Parquet and Feather files, through Polars."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate, pairwise

import polars as pl

from suffice.tables.reader import Chunk, InputFile, Reader, reading, row_ranges, unnamed

_LEAST_PIECE_ROWS = 2**15


class ScanReader(Reader):
    """A format of which Polars can read any columns and any range of rows."""

    n_rows: int
    format_name: str

    def __init__(self, file: InputFile) -> None:
        self.file = file
        with self._reading():
            self._frame = self._scan()
            schema = self._frame.collect_schema()
            self.n_rows = self._frame.select(pl.len()).collect().item()
        self.header, self.dtypes = schema.names(), schema.dtypes()

    @abstractmethod
    def _scan(self) -> pl.LazyFrame: ...

    def _chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        wanted = self._frame.select(map(pl.nth, positions))
        # A slice opens whole row groups, and 2**20 rows is their usual size.
        for rows in row_ranges(self.n_rows, len(positions), most_rows=2**20):
            if not positions:
                yield Chunk([], rows)
                continue
            with self._reading():
                frame = wanted.slice(rows.start, len(rows)).collect()
            # Each piece that Polars decoded becomes a NumPy array without a copy.
            lengths = frame.to_series().chunk_lengths()
            is_coarse = len(frame) >= _LEAST_PIECE_ROWS * len(lengths)
            for start, stop in pairwise([0, *accumulate(lengths)] if is_coarse else [0, len(frame)]):
                if stop > start:
                    yield Chunk(unnamed(frame[start:stop]), rows[start:stop])

    def _reading(self) -> AbstractContextManager[None]:
        return reading(
            self.file.name, self.format_name, pl.exceptions.PolarsError, pl.exceptions.PanicException
        )


class FeatherReader(ScanReader):
    format_name = "Feather"

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_ipc(self.file.path, glob=False, hive_partitioning=False)


class ParquetReader(ScanReader):
    """A pandas index comes first, as in CSV, and the partition columns that the folders name come last."""

    format_name = "Parquet"

    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        with self._reading(), file.path.open("rb") as stream:
            metadata = pl.read_parquet_metadata(stream)
        with reading(file.name, "Parquet", ValueError, AttributeError, KeyError, TypeError):
            indices = json.loads(metadata.get("pandas", "{}")).get("index_columns", [])
            # pandas stores an evenly spaced index as its start, stop and step alone.
            ranges = {
                str(index["name"]): range(index["start"], index["stop"], index["step"])
                for index in indices
                if isinstance(index, dict) and index["name"] is not None
            }
        self._ranges = {n: r for n, r in ranges.items() if len(r) == self.n_rows and n not in self.header}
        self._partition = {name: value for name, value in file.partition.items() if name not in self.header}
        self._stored = {name: position for position, name in enumerate(self.header)}
        dtypes = dict(zip(self.header, self.dtypes, strict=True))
        dtypes |= dict.fromkeys(self._ranges, pl.Int64())
        dtypes |= {name: value.dtype for name, value in self._partition.items()}
        self.index_names = [*self._ranges, *(name for name in indices if name in self.header)]
        self.header = list(dict.fromkeys([*self.index_names, *dtypes]))
        self.dtypes = [dtypes[name] for name in self.header]

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.file.path, glob=False, hive_partitioning=False)

    def _chunks(self, positions: Sequence[int]) -> Iterator[Chunk]:
        names = [self.header[position] for position in positions]
        stored = [name for name in names if name in self._stored]
        for chunk in super()._chunks([self._stored[name] for name in stored]):
            columns = dict(zip(stored, chunk.columns, strict=True))
            columns |= {
                name: self._implied(name, chunk.places[0], len(chunk))
                for name in names
                if name not in columns
            }
            yield Chunk([columns[name] for name in names], chunk.places)

    def _implied(self, name: str, first_row: int, n_rows: int) -> pl.Series:
        if name in self._partition:
            return self._partition[name].new_from_index(0, n_rows)
        return pl.Series(self._ranges[name][first_row : first_row + n_rows], dtype=pl.Int64)
