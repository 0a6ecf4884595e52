"""Paths, names, blocks and places."""

import gc
import io
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from tables.table_helpers import index_columns, rows_of, save, table_of

from suffice.core.errors import InputError
from suffice.tables import open_table


def test_files_join_in_natural_order_by_column_name(small_chunks):
    save("x,y\n1,2\n", "run [1]/part2.csv")
    save("Title\nY;X\n4,5;3\n\n6;5\n", "run [1]/part10.csv")
    save("x,y\n", "run [1]/part11.csv")
    pl.DataFrame({"y": [8], "x": [7]}).write_parquet("last[0].parquet")
    table = open_table(["run [1]/*.csv", Path("last[0].parquet")])
    assert rows_of(table) == [[1, 2], [3, 4.5], [5, 6], [7, 8]]
    assert rows_of(pickle.loads(pickle.dumps(table))) == rows_of(table)
    assert table.locate(2) == "run [1]/part10.csv, line 5"
    assert table.locate(3) == "last[0].parquet, row 0 (from 0)"
    assert (table.name, len(table.paths)) == ("run [1]/part2.csv and 3 more files", 4)


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ("*.parquet", "No file matches"),
        ("c.csv", "no file 'c.csv'"),
        ([], "No file was given"),
        (".", "is a folder"),
        ("file:///a.csv", "only local files"),
        (["a.csv", "./a.csv"], "given twice"),
        ("?.csv", "b.csv differ from those of a.csv: it lacks 'y' and adds 'z'"),
    ],
)
def test_paths_that_cannot_be_read(paths, message):
    save("x,y\n1,2\n", "a.csv")
    save("x,z\n1,2\n", "b.csv")
    with pytest.raises(InputError, match=message):
        open_table(paths)


def test_standard_input_can_be_read_again_and_leaves_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"x,y\n1,2\n")))
    table = open_table("-")
    assert rows_of(table) == rows_of(table) == [[1, 2]]
    assert (table.paths, table.locate(0)) == ([], "standard input, line 2")
    del table
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=save, args=("x,y\n1,2\n", "pipe"), daemon=True).start()
    assert rows_of(open_table("pipe")) == [[1, 2]]


def test_finding_a_column():
    table = table_of("pt,Pt,Mass,w,w\n1,2,3,4,5\n")
    assert (table.find("Pt"), table.find(" mass ")) == ("Pt", "Mass")
    with pytest.raises(InputError, match="could be 'pt', 'Pt'"):
        table.find("PT")
    with pytest.raises(InputError, match=r"no column 'w'.* 'pt', 'Pt', 'Mass', 'w_4', 'w_5'"):
        table.find("w")


@pytest.mark.parametrize(("typed", "name"), [("# of bins", "# of bins"), ("#bins", "bins")])
def test_a_name_that_begins_like_a_comment(typed, name):
    table = table_of(f"{typed},y\n2,0.5\n3,0.7\n")
    assert table.find(typed) == table.columns[0] == name


def test_identifiers_are_not_measurements():
    table = table_of(
        "index,eventNumber,run_number,user_id,ID,run,grid,k\n0,7,1,5,a,0.5,3,1\n1,9,1,6,b,0.7,4,2\n"
    )
    assert index_columns(table) == ["index", "eventNumber", "run_number", "user_id", "ID"]
    assert table.numeric_columns() == ["run", "grid", "k"]


def test_missing_cells_become_nan_only_where_allowed():
    table = table_of("x,y,z\n1,,oops\n2,inf,1\n3,NA,2\n")
    np.testing.assert_array_equal(rows_of(table, ["y", "x"], missing=["Y"]), [[np.nan, x] for x in (1, 2, 3)])
    with pytest.raises(InputError, match="line 2, column 'y'"):
        rows_of(table, ["x", "y"], missing=["x"])
    with pytest.raises(InputError, match="'oops' is not a number"):
        rows_of(table, ["z"], missing=["z"])


def test_labels_keep_their_spelling():
    table = table_of("group,country,passed\n007,NA,TRUE\n7, fr ,false\n")
    read = table.read(["group", "country", "passed"], labels=["group"])
    assert [column.tolist() for column in read.values()] == [["007", "7"], ["NA", "fr"], [1, 0]]


def test_blocks_are_equal_fresh_and_contiguous(small_chunks):
    for part in range(3):
        pl.DataFrame({"x": np.arange(10) + 10 * part}).write_parquet(f"{part}.parquet")
    blocks = list(open_table("*.parquet").blocks(["x", "x"]))
    assert [block.shape for block in blocks] == [(12, 2), (12, 2), (6, 2)]
    assert all(block.flags.c_contiguous and block.dtype == np.float64 for block in blocks)
    assert np.concatenate(blocks).tolist() == [[row, row] for row in range(30)]


def test_reading_options_import_nothing_heavy():
    code = "import sys, suffice.cli.reading; print({'numpy', 'polars'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
