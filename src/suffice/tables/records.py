"""JSON and JSON Lines. The records are parsed once, into a temporary Feather file."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import polars as pl

from suffice.core.errors import InputError
from suffice.tables.columnar import ScanReader
from suffice.tables.delimited import COMPRESSION_DAMAGE, Opener
from suffice.tables.paths import ScratchFile
from suffice.tables.reader import InputFile, reading

MOST_DOCUMENT_BYTES = 2**28
# Python writes these words, which are not JSON. Texts are matched too, so that they stay as they are.
_NOT_FINITE = re.compile(r'("(?:[^"\\]|\\.)*")|NaN|-?Infinity')


class JsonReader(ScanReader):
    format_name = "JSON"
    place_words = "record {} (from 0)"

    def __init__(self, file: InputFile, opener: Opener = open) -> None:
        self._opener = opener
        self._parsed = ScratchFile()
        super().__init__(file)

    def _scan(self) -> pl.LazyFrame:
        lines = ScratchFile()
        with (
            reading(self.file.name, "JSON", ValueError, RecursionError, *COMPRESSION_DAMAGE),
            io.TextIOWrapper(self._opener(self.file.path, "rb"), "utf-8-sig") as stream,
            lines.path.open("w", encoding="utf-8") as copy,
        ):
            for line in self._lines(stream):
                is_plain = "NaN" not in line and "Infinity" not in line
                copy.write(line if is_plain else _NOT_FINITE.sub(lambda match: match[1] or "null", line))
        pl.scan_ndjson(lines.path, infer_schema_length=None).sink_ipc(self._parsed.path)
        return pl.scan_ipc(self._parsed.path, glob=False, hive_partitioning=False)

    def _lines(self, stream: TextIO) -> Iterator[str]:
        start = stream.readline(MOST_DOCUMENT_BYTES)
        while start.isspace():
            start = stream.readline(MOST_DOCUMENT_BYTES)
        is_record = start.lstrip().startswith("{") and start.rstrip().endswith("}")
        second = next((line for line in stream if line.strip()), "") if is_record else ""
        if second:
            yield from (start, second)
            yield from (line for line in stream if line.strip())
            return
        document = start + stream.read(MOST_DOCUMENT_BYTES)
        if len(document) >= MOST_DOCUMENT_BYTES:
            raise InputError(
                f"{self.file.name} is one JSON document of over {MOST_DOCUMENT_BYTES >> 20} MiB. "
                "Save it as JSON Lines or Parquet, which can have any length."
            )
        if not (records := _records(json.loads(document))):
            raise InputError(
                f"{self.file.name} is JSON, but not a table. "
                "Give a list of records, one record a line, or an object of equally long columns."
            )
        yield from (json.dumps(record) + "\n" for record in records)


def _records(document: Any) -> list[dict[str, Any]]:
    """The rows of a table in any of the layouts that pandas writes. Other documents have none."""
    if _all(document, dict):
        return list(document)
    if _all(document, list):
        return [{f"column_{j}": cell for j, cell in enumerate(row, 1)} for row in document]
    if not isinstance(document, dict):
        return []
    if document.keys() == {"schema", "data"}:
        return _records(document["data"])
    if document.keys() - {"index"} == {"columns", "data"} and _all(document["data"], list):
        return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
    columns = list(document.values())
    if _all(columns, dict) and all(column.keys() == columns[0].keys() for column in columns):
        is_by_row = all(map(str.isdigit, document)) and not all(map(str.isdigit, columns[0]))
        return (
            columns if is_by_row else [{name: document[name][key] for name in document} for key in columns[0]]
        )
    if _all(columns, list) and len(set(map(len, columns))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    return [] if any(isinstance(cell, list | dict) for cell in columns) else [document]


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(value, kind) for value in values)
