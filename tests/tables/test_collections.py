"""Folders, several files, and files that do not hold still."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables.table_helpers import rows_of, save

from suffice import InputError, open_table
from suffice.core.blocks import join
from suffice.tables.sources import FileSource

FRAME = pd.DataFrame(
    {"x": [0.5, 1.5, 2.5, 3.5], "year": [9, 10, 10, 10], "site": ["007", "007", "a/b c", None]}
)


@pytest.mark.parametrize("writer", ["pandas", "polars"])
@pytest.mark.parametrize("given", ["run=1/data", "run=1/data/**/*.parquet", "expanded by the shell"])
def test_partition_columns_are_kept(writer, given):
    Path("run=1").mkdir()
    if writer == "pandas":
        FRAME.to_parquet("run=1/data", partition_cols=["year", "site"], index=False)
    else:
        pl.from_pandas(FRAME).write_parquet("run=1/data", partition_by=["year", "site"])
    save("", "run=1/data/_SUCCESS")
    table = open_table(list(Path().rglob("*.parquet")) if " " in given else given)
    found = pl.concat(pl.DataFrame(batch) for _, batch in table.batches(table.columns, labels=["site"]))
    assert found.sort("x").equals(pl.from_pandas(FRAME))


def test_the_folder_of_a_lone_file_is_no_partition():
    Path("rate=1").mkdir()
    FRAME.to_parquet("rate=1/t.parquet")
    assert open_table("rate=1/t.parquet").columns == open_table("rate=1").columns == list(FRAME)


@pytest.mark.parametrize("users", [[100, 200, 300], [100, 250, 300]])
def test_a_named_index_is_the_first_column(users, small_chunks):
    pd.DataFrame({"users": users, "ms": [1, 2, 3]}).set_index("users").to_parquet("t.parquet")
    table = open_table("t.parquet")
    assert table.numeric_columns() == ["ms"]
    assert (table.columns, rows_of(table, table.columns)) == (
        ["users", "ms"],
        [[u, m] for m, u in enumerate(users, 1)],
    )


@pytest.mark.parametrize("name", [None, "key"])
@pytest.mark.parametrize("paths", [["a.parquet", "b.parquet"], ["b.parquet", "a.parquet"]])
def test_an_index_in_only_one_file_is_left_out(name, paths):
    FRAME.to_parquet("a.parquet")
    FRAME.iloc[[3, 0, 1]].rename_axis(name).to_parquet("b.parquet")
    table = open_table(paths)
    assert (table.columns, len(rows_of(table, ["x"]))) == (list(FRAME), 7)


@pytest.mark.parametrize("values", [range(50), range(500), range(1, 101)])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
@pytest.mark.parametrize("is_reading", [False, True])
def test_a_file_that_changes_is_refused(values, name, is_reading, small_chunks):
    def write(values):
        frame = pl.DataFrame({"x": values})
        frame.write_csv(name) if name == "t.csv" else frame.write_parquet(name)

    write(range(100))
    os.utime(name, (0, 0))
    table = open_table(name)
    blocks = table.blocks(["x"])
    if is_reading:
        next(blocks)
    write(values)
    with pytest.raises(InputError, match=f"{name} changed after it was opened"):
        list(blocks)
    with pytest.raises(InputError, match="changed"):
        table.parts()[0].open()


FORK = """
import os, suffice
table = suffice.open_table("t.csv")
if os.fork() == 0:
    for read in (lambda: table.read(["x"]), lambda: suffice.open_table("t.csv")):
        try:
            read()
        except suffice.InputError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_is_told_to_spawn():
    save("x\n1\n")
    done = subprocess.run([sys.executable, "-c", FORK], capture_output=True, text=True, timeout=60)
    assert done.stdout.count("get_context('spawn')") == 2


@pytest.mark.parametrize("has_room", [True, False])
def test_streamed_text_is_parsed_once(has_room, small_chunks, monkeypatch):
    monkeypatch.setattr("suffice.tables.sources.MOST_HELD_VALUES", 60)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**9 if has_room else 1000))
    rows = np.arange(300.0).reshape(100, 3)
    np.savetxt("t.csv", rows, "%d", ",", header="s,w,f")
    source = FileSource(open_table("t.csv"), ["s"], "w", ["f"]).loaded_if_small()
    if has_room:
        monkeypatch.setattr("suffice.tables.delimited.DelimitedReader._chunks", None)
    for _ in range(2):
        blocks = list(source.blocks())
        assert [block.start for block in blocks] == list(range(0, 100, 8))
        whole = join(blocks)
        np.testing.assert_array_equal(np.column_stack([whole.scores, whole.weights, whole.features]), rows)
    save("s,w,f\n1,1,1\n")
    with pytest.raises(InputError, match="changed"):
        list(source.blocks())


@pytest.mark.parametrize("column", ["t", "twice"])
def test_files_must_agree_on_a_unit(column):
    paths = [save("n,t\n1,900 ms\n", "a.csv"), save("n,t\n2,1.2 s\n", "b.csv")]
    with pytest.raises(InputError, match=r"'t' has the unit ms in a\.csv, but s in b\.csv"):
        open_table(paths, define={"twice": "2 * t"}).read([column])
