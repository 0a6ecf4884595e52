"""Every format gives the same rows, and damage gives one message."""

import datetime
import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from tables.table_helpers import index_columns, rows_of, save

from suffice.core.columns import Kind
from suffice.core.errors import InputError
from suffice.tables import ReadOptions, open_table, write_with_column

RANDOM = np.random.default_rng(0)
COLUMNS = {"a": RANDOM.normal(size=50).round(12) * 2.0**-40, "b": RANDOM.integers(-9, 9, 50)}
MATRIX = np.column_stack(list(COLUMNS.values()))


def save_root(kind, tables):
    uproot = pytest.importorskip("uproot")
    with uproot.recreate("t.root") as file:
        for name, columns in tables.items():
            getattr(file, kind)(name, columns)


def save_sheets(**sheets):
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return "t.xlsx"


SAVERS = {
    "t.parquet": lambda: pd.DataFrame(COLUMNS).to_parquet("t.parquet", row_group_size=7),
    "t.feather": lambda: pd.DataFrame(COLUMNS).to_feather("t.feather", chunksize=7),
    "t.json": lambda: save(json.dumps(pd.DataFrame(COLUMNS).to_dict("records"), indent=1), "t.json"),
    "t.jsonl": lambda: pl.DataFrame(COLUMNS).write_ndjson("t.jsonl"),
    "t.xlsx": lambda: save_sheets(data=[["a", "b"], *MATRIX]),
    "t.npy": lambda: np.save("t.npy", MATRIX),
    "t.npy by column": lambda: np.save("t.npy", np.asfortranarray(MATRIX.astype(">f8"))),
    "t.npy of records": lambda: np.save("t.npy", pd.DataFrame(COLUMNS).to_records(index=False)),
    "t.npz": lambda: np.savez("t.npz", **COLUMNS, seed=3),
    "t.npz of a matrix": lambda: np.savez_compressed("t.npz", scores=np.asfortranarray(MATRIX)),
    "t.root tree": lambda: save_root("mktree", {"folder/events": COLUMNS}),
    "t.root rntuple": lambda: save_root("mkrntuple", {"events": COLUMNS}),
}


@pytest.fixture(params=SAVERS)
def saved(request):
    SAVERS[request.param]()
    return request.param.split()[0]


def test_every_format_gives_the_same_rows(saved, small_chunks):
    table = open_table(saved)
    assert table.n_rows == 50
    np.testing.assert_allclose(rows_of(table), MATRIX, rtol=1e-15)
    assert rows_of(table, table.columns[1:]) == MATRIX[:, 1:].tolist()


@pytest.mark.parametrize("share", [0.002, 0.31, 0.9])
def test_a_truncated_file_gets_one_message(saved, share):
    whole = Path(saved).read_bytes()
    save(whole[: 2 + int(share * len(whole))], saved)
    with pytest.raises(InputError, match=f"{saved}.*damaged"):
        rows_of(open_table(saved))


def test_an_option_of_another_format_is_refused():
    SAVERS["t.parquet"]()
    with pytest.raises(InputError, match="--sheet does not apply"):
        open_table("t.parquet", ReadOptions(sheet="a"))


def test_parquet_types():
    frame = pd.DataFrame(
        {
            "when": pd.to_datetime(["2024-01-05 01:00+01:00", None]),
            "process": pd.Categorical(["ttH", None]),
            "passed": [True, False],
            "count": pd.array([None, 3], dtype="Int64"),
            "typed": ["1.5", "oops"],
            "jets": [[1.0], [2.0, 3.0]],
        },
        index=pd.Index([5.5, 3.5], name="key"),
    )
    frame.to_parquet("t.parquet")
    table = open_table("t.parquet")
    assert (table.numeric_columns(), index_columns(table)) == (["count", "typed"], [])
    read = table.read(["when", "process", "passed", "count"])
    np.testing.assert_array_equal(read["when"], np.array(["2024-01-05T00", "NaT"], "datetime64[h]"))
    assert (read["process"].tolist(), read["passed"].tolist()) == (["ttH", ""], [1, 0])
    np.testing.assert_array_equal(read["count"], [np.nan, 3])
    for column, message in [
        ("count", r"row 0 \(from 0\).* empty"),
        ("typed", "row 1 .*'oops'"),
        ("jets", "jagged"),
    ]:
        with pytest.raises(InputError, match=message):
            rows_of(table, [column])


@pytest.mark.parametrize("kind", ["mktree", "mkrntuple"])
def test_root_branches(kind, small_chunks):
    awkward = pytest.importorskip("awkward")
    jets = [[]] * 20 + [[1.5, 2.5]]
    columns = {"a+b": np.r_[np.ones(20), np.nan], "jets": awkward.Array(jets), "event": np.arange(21)}
    save_root(kind, {"events": columns | {"process": awkward.Array(["ttH"] * 21)}, "other": COLUMNS})
    with pytest.raises(InputError, match=r"several trees.*--tree: 'events', 'other'"):
        open_table("t.root")
    with pytest.raises(InputError, match="no tree 'nominal'"):
        open_table("t.root", ReadOptions(tree="nominal"))
    table = open_table("t.root", ReadOptions(tree="Events"))
    assert [name for name in table.numeric_columns() if name != "njets"] == ["a+b"]
    assert set(table.read(["process"])["process"]) == {"ttH"}
    with pytest.raises(InputError, match=r"t\.root, entry 20, column 'a\+b'"):
        rows_of(table, ["a+b"])
    with pytest.raises(InputError, match=r"'jets'.*jagged"):
        rows_of(table, ["jets"])
    write_with_column(table, "out.parquet", "bin", ["event"], lambda block: block[:, 0].astype(int))
    assert pl.read_parquet("out.parquet")["jets"].to_list() == jets


def test_root_without_uproot_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "uproot", None)
    with pytest.raises(InputError, match=r"\[hep\]"):
        open_table(save(b"root\0" + bytes(99), "t.root"))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.array([{}, 1])}, "never unpickled"),
        ({"a": np.ones(3), "b": np.ones(4)}, "same number of rows"),
        ({"a": np.ones((2, 2, 2))}, "not a table"),
        ({"a": np.ones(3, complex)}, "complex128"),
        ({"a": np.ones((0, 2))}, "no rows"),
    ],
)
def test_arrays_that_are_not_a_table(arrays, message):
    np.savez("t.npz", **arrays)
    with pytest.raises(InputError, match=message):
        open_table("t.npz")


def test_arrays_of_text_and_dates():
    days = np.array(["2024-01-05", "NaT"], "datetime64[D]")
    np.savez("t.npz", s=np.ones((2, 2), "f2"), process=np.array([b"Z", b"tt"]), name=["é", "b"], day=days)
    table = open_table("t.npz")
    assert rows_of(table, ["s_1", "s_2"]) == [[1, 1], [1, 1]]
    read = table.read(["process", "name", "day"])
    assert (read["process"].tolist(), read["name"].tolist()) == (["Z", "tt"], ["é", "b"])
    np.testing.assert_array_equal(read["day"], days)


def test_a_sheet_as_people_lay_it_out():
    day = datetime.date(2024, 1, 5)
    rows = [[], [None, "Fade of cell 4"], [], [None, "day", "y"], [None, day, 1.234], [], [None, day, "n/a"]]
    table = open_table(save_sheets(notes=[["Measured at room temperature"]], data=rows, empty=[]))
    assert (table.columns, table.locate(1)) == (["day", "y"], "t.xlsx, row 7")
    read = table.read(["day", "y"])
    np.testing.assert_array_equal(read["y"], [1.234, np.nan])
    assert read["day"][0] == np.datetime64(day)


def test_a_typed_comma_does_not_change_a_sheets_stored_numbers():
    with pytest.raises(InputError, match="--decimal"):
        rows_of(open_table(save_sheets(data=[["y"], [1.234], ["2,5"]])))


def test_points_typed_beside_decimal_commas_are_not_guessed():
    path = save_sheets(data=[["x", "y", "z"], ["1.000", "0,5", 0.25], ["2.000", "1,5", 1.125]])
    with pytest.raises(InputError, match=r"row 2, column 'x'.*--decimal"):
        rows_of(open_table(path))
    assert rows_of(open_table(path, ReadOptions(decimal="comma"))) == [[1000, 0.5, 0.25], [2000, 1.5, 1.125]]


def test_several_sheets_need_a_choice():
    path = save_sheets(first=[["y"], [1]], second=[["y"], [2]])
    with pytest.raises(InputError, match=r"several sheets.*--sheet: 'first', 'second'"):
        open_table(path)
    assert rows_of(open_table(path, ReadOptions(sheet="second"))) == [[2]]


def test_a_huge_workbook_is_refused_unread(monkeypatch):
    monkeypatch.setattr("suffice.tables.workbook.MOST_WORKBOOK_BYTES", 1000)
    with pytest.raises(InputError, match="limit for a workbook"):
        open_table(save_sheets(data=[["y"], [1]]))


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table", "values"])
def test_json_as_pandas_writes_it(orient):
    pd.DataFrame({"x": [1, 2, 3], "y": [0.5, 1, 2]}).to_json("t.json", orient=orient)
    assert rows_of(open_table("t.json")) == [[1, 0.5], [2, 1], [3, 2]]


def test_json_lines_as_a_training_loop_writes_them():
    records = [{"step": 1, "loss": 3}] * 200 + [{"step": 2, "loss": float("nan"), "note": "NaN, again"}]
    text = "".join(json.dumps(record) + "\n\n" for record in [*records, {"step": 3, "loss": 0.5}])
    read = open_table(save(gzip.compress(text.encode()), "log.gz")).read(["loss", "note"])
    np.testing.assert_array_equal(read["loss"][-3:], [3, np.nan, 0.5])
    assert read["note"][-2] == "NaN, again"


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize("names", [["μ", "σ"], [f"a_rather_long_name_{j}" for j in range(400)]])
def test_npy_fields(names):
    np.save("t.npy", np.ones(2, [(name, "f8") for name in names]))
    table = open_table("t.npy")
    assert (table.columns, rows_of(table)) == (names, [[1] * len(names)] * 2)


def test_root_types_are_kept_and_a_tree_can_follow_the_name():
    awkward = pytest.importorskip("awkward")
    jets = awkward.values_astype(awkward.Array([[], [1.5, 2.5]]), "float32")
    big = np.uint64([2**64 - 1, 1])
    save_root(
        "mktree", {"one": {"event": big, "jets": jets, "p": np.ones((2, 3))}, "two": COLUMNS, "b/c": COLUMNS}
    )
    [(_, batch)] = open_table("t.root:one").batches(["event", "jets", "p"])
    assert [column.to_list() for column in batch.values()] == [big.tolist(), jets.to_list(), [[1] * 3] * 2]
    assert batch["jets"].dtype == pl.List(pl.Float32)
    both = open_table(["t.root:two", "*.root:b/c"])
    assert (both.n_rows, both.locate(51)) == (100, "t.root:b/c, entry 1")


def public_file(name):
    path = Path(__file__).parents[3] / "shared/data/faults" / name
    if not path.exists():
        pytest.skip("the public ROOT files are not beside the project")
    return path


def test_a_tree_from_geant4():
    assert np.shape(rows_of(open_table(public_file("geant4.root")))) == (1000, 4)


@pytest.mark.parametrize("name", ["cms_muons_rntuple.root", "cms_nanoaod.root"])
def test_cms_files(name, monkeypatch):
    table = open_table(public_file(name), define={"n": "array_length(Muon_pt)"})
    with monkeypatch.context() as patch:
        # Choosing columns must not read a jagged one.
        patch.setattr("suffice.tables.root._spread", None)
        assert "nMuon" in table.numeric_columns()
    assert table.columns_of(Kind.NESTED).count("Muon_pt") == 1
    counts = np.array(rows_of(table, ["nMuon", "n"]))
    assert counts.any() and (counts[:, 0] == counts[:, 1]).all()
