import datetime
import gzip
import re
import signal
import subprocess
import sys
import zipfile
from decimal import Decimal
from pathlib import Path

import awkward
import fastexcel
import numpy as np
import pandas as pd
import polars as pl
import pytest
import uproot
from polars.testing import assert_frame_equal
from pyarrow import parquet
from tables.table_helpers import rows_of, save, table_of

import suffice as sf
from suffice.core.errors import InputError
from suffice.tables import open_table, write_with_column

OUTPUTS = ["out.csv", "out.TSV", "out.csv.gz", "out.tsv.xz", "out.parquet", "out.xlsx", "out.root"]
LONG = "x,n\n" + "".join(f"{row - 20}.5,a\n" for row in range(40))


def add_sign(table, output, column="x", name="bin", **keywords):
    return write_with_column(table, output, name, [column], lambda block: (block[:, 0] > 0) * 1, **keywords)


@pytest.mark.parametrize("output", OUTPUTS)
def test_every_row_comes_back_in_order(output, small_chunks):
    table = table_of(LONG)
    assert add_sign(table, output) == 40
    assert rows_of(open_table(output), ["x", "bin"]) == [[x, x > 0] for [x] in rows_of(table)]


def test_text_cells_keep_their_spelling(capsysbinary):
    text = ',code,x,note\n0,007,1.10,"a, ""b""\r\nc"\n1,NA,-1e0, d \n2,,,\n'
    expected = b',code,x,note,bin\n0,007,1.10,"a, ""b""\r\nc",1\n1,NA,-1e0, d ,0\n2,,,,0\n'
    for output in ("-", "out.csv", "out.csv.gz"):
        add_sign(table_of(text), output, missing=["x"])
    assert capsysbinary.readouterr().out == Path("out.csv").read_bytes() == expected
    assert gzip.decompress(Path("out.csv.gz").read_bytes()) == expected


def test_semicolons_and_decimal_commas_stay():
    add_sign(table_of("x;y\n1,50;2\n"), "out.csv")
    assert Path("out.csv").read_text() == "x;y;bin\n1,50;2;1\n"


def test_text_gets_types_that_hold_every_cell(small_chunks):
    first = "1,1,1,2024-01-05,true,9007199254740993\n"
    add_sign(table_of("x,code,late,day,ok,id\n" + first * 9 + "2.5,007,n.d.,,false,\n"), "out.parquet")
    written = pl.read_parquet("out.parquet")
    assert written.row(0) == (1.0, "1", "1", datetime.date(2024, 1, 5), True, 9007199254740993, 1)
    assert written.row(9) == (2.5, "007", "n.d.", None, False, None, 1)


@pytest.mark.parametrize("output", ["out.parquet", "out.xlsx", "out.root"])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.1"] * 30 + ["1.10"], None),
        (["1E5", "2E3"], None),
        (["12%", "5%"], None),
        (["+49301", "+44201"], None),
        (["0.12345678901234567890123", "1.5"], None),
        (["00:01:40", "00:02:00"], None),
        (["2024-01-05 10:00:00.123456789"], None),
        (["1.10", "2.25"], [1.1, 2.25]),
        (["−1,234.5", "2"], [-1234.5, 2]),
        (["1,5", "2"], [1.5, 2]),
        (["0.30000000000000004", "1e-07", "3"], [0.1 + 0.2, 1e-7, 3]),
    ],
)
def test_untouched_columns_lose_nothing(output, cells, expected, small_chunks):
    add_sign(table_of("x;other\n" + "".join(f"1;{cell}\n" for cell in cells)), output)
    if output == "out.root":
        written = uproot.open(output)["events"]["other"].array().to_list()
    elif output == "out.xlsx":
        written = fastexcel.read_excel(output).load_sheet(0).to_polars()["other"].to_list()
    else:
        written = pl.read_parquet(output)["other"].to_list()
    assert written == (expected or cells)


def test_a_tree_keeps_types_lists_and_its_name(small_chunks):
    frame = pl.DataFrame(
        {
            "x": pl.Series([0.1, -1, None] * 9, dtype=pl.Float32),
            "event": pl.Series([2**64 - 1, 0, 1] * 9),
            "late": [1] * 26 + [None],
            "jets": [[]] * 26 + [[1.5, 2.5]],
            "njets": [7] * 27,
            "process": ["ttH", "é", ""] * 9,
        },
        schema_overrides={"event": pl.UInt64},
    )
    frame.write_parquet("t.parquet")
    add_sign(open_table("t.parquet"), "out.root", missing=["x"])
    tree = uproot.open("out.root")["events"]
    written = pl.DataFrame(
        {name: tree[name].array().to_list() for name in frame.columns}, frame.schema, strict=False
    )
    assert_frame_equal(written.fill_nan(None), frame)
    assert (tree["x"].typename, tree["event"].typename) == ("float", "uint64_t")
    with uproot.recreate("t.root") as file:
        file.mktree("folder/nominal", {"x": np.ones(2), "Jet": awkward.Array([[{"pt": 1.5, "id": 3}], []])})
    add_sign(open_table("t.root"), "out.root")
    assert uproot.open("out.root")["folder/nominal"]["bin"].array().to_list() == [1, 1]
    assert open_table("out.root").columns == [*open_table("t.root").columns, "bin"]


def test_parquet_keeps_every_column_and_type():
    frame = pd.DataFrame(
        {
            "x": np.float32([0.1, -1]),
            "small": pd.array([None, 3], dtype="Int8"),
            "big": np.uint64([2**64 - 1, 0]),
            "process": pd.Categorical(["b", "a"]),
            "when": pd.to_datetime(["2024-01-05", None]).tz_localize("Europe/Paris"),
            "span": pd.to_timedelta([1, 2], "s").as_unit("ms"),
            "price": [Decimal("1.10"), None],
            "raw": [b"\xff", b""],
            "text": ["", None],
        },
        index=pd.Index([5, 3], name="key"),
    )
    frame.to_parquet("t.parquet")
    for output in OUTPUTS:
        assert add_sign(open_table("t.parquet"), output) == 2
    expected = pl.read_parquet("t.parquet").select("key", pl.exclude("key"), bin=pl.Series([1, 0]))
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)


def test_row_groups_shrink_when_there_are_many_threads(monkeypatch):
    monkeypatch.setattr(pl, "thread_pool_size", lambda: 512)
    pl.DataFrame({"x": np.arange(5000)}).write_parquet("t.parquet")
    add_sign(open_table("t.parquet"), "out.parquet")
    assert parquet.read_metadata("out.parquet").num_row_groups > 1
    assert pl.read_parquet("out.parquet")["x"].to_list() == list(range(5000))


def test_files_of_different_precision_are_widened():
    pl.DataFrame({"x": np.float32([1.5])}).write_parquet("a.parquet")
    pl.DataFrame({"x": [0.1]}).write_parquet("b.parquet")
    add_sign(open_table("?.parquet"), "out.parquet")
    assert pl.read_parquet("out.parquet")["x"].to_list() == [1.5, 0.1]


@pytest.mark.parametrize("output", OUTPUTS)
def test_names_are_never_patterns(output):
    pl.DataFrame({"*": [1.5], "^a.*$": [-2.5], "ab": [3.5]}).write_parquet("t.parquet")
    add_sign(open_table("t.parquet"), output, "^a.*$", name="^.*$")
    written = open_table(output)
    assert (written.columns, rows_of(written)) == (["*", "^a.*$", "ab", "^.*$"], [[1.5, -2.5, 3.5, 0]])


def test_text_never_becomes_a_formula_or_link():
    texts = ["=1+1", "{=A1}", "@SUM(A1)", "mailto:a", "<r></r></is><f>1+1</f><is><r></r>"]
    pl.DataFrame({"x": range(5), "=name": texts}).write_parquet("t.parquet")
    add_sign(open_table("t.parquet"), "out.xlsx")
    with zipfile.ZipFile("out.xlsx") as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert not re.search(b"<f[ >]", sheet) and b"hyperlink" not in sheet
    assert open_table("out.xlsx").read(["=name"])["=name"].tolist() == texts


@pytest.mark.parametrize(
    ("output", "name", "message"),
    [
        ("t.csv", "bin", "also an input"),
        ("out.csv", "X", "already has a column 'x'"),
        ("out.json", "bin", "End its name in"),
        ("nowhere/out.csv", "bin", "does not exist"),
        ("out.xlsx", "bin", "at most 30 rows"),
    ],
)
def test_refusals_write_nothing(output, name, message, monkeypatch):
    monkeypatch.setattr("suffice.tables.sinks.MOST_SHEET_ROWS", 30)
    with pytest.raises(InputError, match=message):
        add_sign(table_of(LONG), output, name=name)
    assert [path.read_text() for path in Path().iterdir()] == [LONG]


def test_lists_need_parquet():
    pl.DataFrame({"x": [1], "jets": [[1, 2]]}).write_parquet("t.parquet")
    with pytest.raises(InputError, match=r"'jets'.*Write \.parquet"):
        add_sign(open_table("t.parquet"), "out.csv")


def assert_only_the_earlier_file_is_left(output):
    assert {path.name for path in Path().iterdir()} == {"t.csv", output}
    assert Path(output).read_text() == "earlier"


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_late_failure_keeps_the_earlier_file(output, small_chunks):
    def interrupt(block):
        if block.max() > 10:
            signal.raise_signal(signal.SIGINT)
        return np.zeros(len(block), int)

    save("earlier", output)
    with pytest.raises(InputError, match="line 42, column 'x'"):
        add_sign(table_of(LONG + "oops,a\n"), output)
    with pytest.raises(KeyboardInterrupt):
        write_with_column(table_of(LONG), output, "bin", ["x"], interrupt)
    assert_only_the_earlier_file_is_left(output)


FULL_DISK = """
import resource, sys
from suffice.core.errors import InputError
from suffice.tables import open_table, write_with_column
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
try:
    write_with_column(open_table("t.csv"), sys.argv[1], "bin", ["x"], lambda block: block[:, 0].astype(int))
except InputError as error:
    print(error)
"""


@pytest.mark.parametrize("output", ["out.csv.gz", "out.parquet", "out.xlsx", "out.root"])
def test_a_full_disk_keeps_the_earlier_file(output):
    pytest.importorskip("resource")
    pl.DataFrame({"x": np.random.default_rng(0).normal(size=5000)}).write_csv("t.csv")
    save("earlier", output)
    run = subprocess.run([sys.executable, "-B", "-c", FULL_DISK, output], capture_output=True, text=True)
    assert (run.stdout.startswith(f"Cannot write {output}"), run.stderr) == (True, "")
    assert_only_the_earlier_file_is_left(output)


def test_writing_root_without_uproot_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "uproot", None)
    with pytest.raises(InputError, match="Writing ROOT files needs the 'uproot' package"):
        sf.apply_rule(sf.EdgeRule([0.0], ["x"]), table_of("x\n1\n2\n"), "out.root")
