"""What reading costs: a pass over files against one plain read, and the start of a small command.

python benchmarks/reading.py [SOURCE]    # SOURCE: another version's src folder, to time its command too
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd
import polars as pl
from measuring import command, heading, seconds, show, table

import suffice as sf
from suffice.samples import resonance
from suffice.tables.sources import FileSource


def passes(folder):
    heading("One pass over 4 columns", "file", "rows", "plain read by Polars, s", "first, s", "each later, s")
    for name, n_rows in [("t.parquet", 20_000_000), ("t.csv", 5_000_000)]:
        path = Path(folder, name)
        frame = pl.DataFrame(table("spectrum", n_rows, 4)[0], list("abcd"))
        is_text = path.suffix == ".csv"
        frame.write_csv(path) if is_text else frame.write_parquet(path)
        del frame
        read = pl.read_csv if is_text else pl.read_parquet

        def first(path=path):
            source = FileSource(sf.open_table(path), list("abc"), "d").loaded_if_small()
            later(source)
            return source

        def later(source):
            return sum(len(block.scores) for block in source.blocks())

        plain = seconds(lambda read=read, path=path: len(read(path)))[0]
        opening, source = seconds(first)
        show(name, f"{n_rows:,}", plain, opening, seconds(lambda source=source: later(source))[0])


def start(folder, other):
    heading("A small suffice bin, with its kernels cached", "version", "s")
    pd.DataFrame(resonance()).to_csv(Path(folder, "events.csv"), index=False)
    line = ["bin", "events.csv", "--scores", "mu", "peak", "background", "--bins", 8]
    for name, source in {"this": Path(sf.__file__).parent.parent, "other": other}.items():
        if source is None:
            continue
        # An installed package has its bytecode.
        settings = {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        with mock.patch.dict(os.environ, settings):
            show(name, min(command(*line, cwd=folder)[0] for _ in range(6)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        passes(scratch)
        start(scratch, Path(sys.argv[1]).resolve() if sys.argv[1:] else None)
