"""Telling a file's format by its first bytes, so that pipes and odd names work too."""

from suffice.core.errors import InputError
from suffice.tables.delimited import COMPRESSIONS, DelimitedSource
from suffice.tables.options import ReadOptions
from suffice.tables.parquet import ParquetSource
from suffice.tables.source import Input, Source, reading


def open_source(file: Input, options: ReadOptions) -> Source:
    with reading(file.name), file.path.open("rb") as stream:
        start = stream.read(16)
    if not start:
        raise InputError(f"{file.name} is empty.")
    if start.startswith(b"PAR1\x15") or file.path.suffix.lower() == ".parquet":
        return ParquetSource(file)
    for signature, opener in COMPRESSIONS.values():
        if start.startswith(signature):
            return DelimitedSource(file, options, opener)
    return DelimitedSource(file, options)
