"""The formats that a table can be written in, each a chunk at a time."""

import io
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from suffice.core.errors import InputError
from suffice.tables.delimited import COMPRESSIONS, Opener
from suffice.tables.inputs import STANDARD_STREAM
from suffice.tables.table import Table


class Sink(ABC):
    is_typed = True

    def __init__(self, header: list[str]) -> None:
        self.header = header

    @abstractmethod
    def write(self, frames: Iterator[pl.DataFrame], path: Path | None) -> None: ...


class TextSink(Sink):
    is_typed = False

    def __init__(self, header: list[str], separator: str, opener: Opener) -> None:
        self.header, self.separator, self.opener = header, separator, opener

    def write(self, frames: Iterator[pl.DataFrame], path: Path | None) -> None:
        if path is None:
            sys.stdout.flush()
            sys.stdout.buffer.writelines(self._pieces(frames))
            sys.stdout.buffer.flush()
        else:
            with self.opener(path, "wb") as stream:
                stream.writelines(self._pieces(frames))

    def _pieces(self, frames: Iterator[pl.DataFrame]) -> Iterator[bytes]:
        for frame in chain([pl.DataFrame([self.header], orient="row")], frames):
            buffer = io.BytesIO()
            frame = frame.with_columns(pl.col(pl.String).replace("", None))
            frame.write_csv(buffer, include_header=False, separator=self.separator)
            yield buffer.getvalue()


class ParquetSink(Sink):
    def write(self, frames: Iterator[pl.DataFrame], path: Path | None) -> None:
        first = next(frames)
        failures: list[BaseException] = []

        def feed(*_: object) -> Iterator[pl.DataFrame]:
            # Polars would wrap an error raised here in one of its own.
            try:
                yield from chain([first], frames)
            except BaseException as error:
                failures.append(error)

        names = dict(zip(first.columns, self.header, strict=True))
        register_io_source(feed, schema=first.schema).rename(names).sink_parquet(path)
        if failures:
            raise failures[0]


def choose_sink(table: Table, output: str, name: str) -> Sink:
    source = table.files[0].source
    spelled = [*source.header, name] if any(source.header) else [*table.columns, name]
    path = Path(output.lower())
    opener: Opener = open
    if path.suffix in COMPRESSIONS:
        opener, path = COMPRESSIONS[path.suffix][1], path.with_suffix("")
    if output == STANDARD_STREAM or path.suffix in (".csv", ".txt"):
        return TextSink(spelled, source.separator if source.separator == ";" else ",", opener)
    if path.suffix == ".tsv":
        return TextSink(spelled, "\t", opener)
    if path.suffix == ".parquet" and opener is open:
        return ParquetSink([*table.columns, name])
    raise InputError(
        f"Cannot tell the format of {output}. End its name in .csv, .tsv, .csv.gz, .parquet or .xlsx."
    )
