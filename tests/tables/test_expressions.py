import pickle
import sqlite3
from contextlib import closing
from datetime import datetime

import awkward as ak
import numpy as np
import polars as pl
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st
from tables.table_helpers import rows_of, save

import suffice
from suffice import InputError, open_table
from suffice.cli import run
from suffice.core.expressions import Expression

FRAME = pl.DataFrame(
    {
        "n": pl.Series([7, 0, 3], dtype=pl.UInt8),
        "X": [4.0, -1.0, float("nan")],
        "event": [2**62 + 1, 2**62 + 2, 2**62 + 3],
        "kind": ["top", "-", None],
        "ok": [True, False, True],
        "day": [datetime(2024, 1, d) for d in (1, 2, 3)],
        "p t": [1.0, 2.0, 3.0],
    }
)


@pytest.fixture(params=["t.csv", "t.parquet"])
def path(request):
    FRAME.write_csv("t.csv")
    FRAME.write_parquet("t.parquet")
    return request.param


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n / 2", [3.5, 0, 1.5]),
        ("n - 1", [6, -1, 2]),
        ("n * n * 100", [4900, 0, 900]),
        ("1.0 / 3", [1 / 3] * 3),
        ("pow(10, -2) * pow(2, n * 10)", [0.01 * 2.0**70, 0.01, 0.01 * 2.0**30]),
        ("sqrt(x)", [2, np.nan, np.nan]),
        ("coalesce(ln(x), -1)", [np.log(4), -1, -1]),
        ("cosh(n) - 2 * sinh(n) * tanh(1)", [np.cosh(n) - 2 * np.sinh(n) * np.tanh(1) for n in (7, 0, 3)]),
        ("event % 2", [1, 0, 1]),
        ('2 * CASE WHEN ok THEN "p t" ELSE -1 END', [2, -2, 6]),
        ("CAST(n AS DOUBLE) / 2 + n::double", [10.5, 0, 4.5]),
        ("round(x / 3, 1)", [1.3, -0.3, np.nan]),
        ("date_part('day', day)", [1, 2, 3]),
    ],
)
def test_definitions(path, text, expected):
    np.testing.assert_allclose(open_table(path, define={"y": text}).read(["y"])["y"], expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x > 0", [1]),
        ("NOT x > 0", [2]),
        ("sqrt(x) > 1", [1]),
        ("n / n >= 1", [1, 3]),
        ("x IS NULL", [3]),
        ("kind = '-' OR kind IS NULL", [2, 3]),
        ("kind IN ('top', 'W') and ok", [1]),
        ("n NOT IN (7, -1)", [2, 3]),
        ("3 IN (n, x + 4)", [2, 3]),
        ("n BETWEEN 1 AND 5", [3]),
        ("day >= DATE '2024-01-02'", [2, 3]),
        (f"event == {2**62 + 2}", [2]),
    ],
)
def test_selections(path, text, expected):
    assert open_table(path, where=text).read(["p t"])["p t"].tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n IN (SELECT n FROM read_csv('t.csv'))", "one row"),
        ("n IN (FROM read_csv('t.csv'))", "read_csv cannot be used"),
        ("n > avg(n)", "one row"),
        ("row_number() OVER () > 1", "one row"),
        ("random() > 0.5", "one row"),
        ("1 < n < 5", "chained"),
        ("n > 1 & n < 5", "AND"),
        ("n^2 > 1", "pow"),
        ("n --1 > 0", "comment"),
        ("log(n) > 1", "ln or log10"),
        ("p t > 1", "double quotes"),
        ("n > 1 AS big", "AS belongs"),
        ('kind = "top"', "no column 'top'.*single quotes"),
        ("kind > 1", "cannot compare"),
        ("n", "true or false"),
        ("(n > 1", "closing"),
        ("n >", "not well formed"),
        ("n[0] > 1", "count from 1"),
        ("n > 100", "No row of t.* passes"),
    ],
)
def test_refusals(path, text, cause):
    with pytest.raises(InputError, match=cause):
        open_table(path, where=text)


def test_an_expression_lists_its_columns():
    assert Expression("""sqrt(a) + "b c" * Jet.pt[1] > a AND d = 'e'""").columns == (
        "a",
        "b c",
        "Jet.pt",
        "d",
    )


def test_a_selected_table_is_streamed_and_places_its_rows(small_chunks):
    save("i,x,junk\n" + "".join(f"{i},{'oops' if i % 10 == 9 else i},?!\n" for i in range(100)))
    define = {"half": "i / 2", "unused": "junk", "twice": "2 * x", "z": "twice + HALF"}
    table = open_table("t.csv", where="half % 5 = 0", define=define)
    assert rows_of(table, ["z"]) == [[2.5 * i] for i in range(0, 100, 10)]
    assert table.locate(3) == "t.csv, line 32"
    assert list(table.definitions_for(["z", "i"])) == ["half", "twice", "z"]
    [part] = pickle.loads(pickle.dumps(table.parts()))
    assert rows_of(part.open(), ["z"]) == rows_of(table, ["z"])
    with pytest.raises(InputError, match="line 61, column 'x': 'oops'"):
        rows_of(open_table("t.csv", where="i > 50", define=define), ["z"])


def test_unselected_rows_still_show_the_decimal_mark():
    save("i;x\n1;0,5\n2;1,250\n")
    assert rows_of(open_table("t.csv", where="i = 2"), ["x"]) == [[1.25]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("code = 7", [1, 2]),
        ("code = '007' AND i < 9", [1]),
        ("code NOT IN ('7')", [1, 3]),
        ("term LIKE '36%'", [1]),
    ],
)
def test_a_code_is_text_where_it_is_matched_with_text(text, expected):
    save("i,code,term\n1,007,36 months\n2,7,60 months\n3,8,60 months\n")
    assert open_table("t.csv", where=text).read(["i"])["i"].tolist() == expected


def test_a_definition_cannot_hide_a_column(path):
    with pytest.raises(InputError, match="already has a column 'X'"):
        open_table(path, define={"x": "n"})


@pytest.mark.parametrize("name", ["t.root", "t.parquet"])
def test_jagged_columns(name):
    jets = [[50.0, 20.0], [], [35.0]]
    with uproot.recreate("t.root") as file:
        file.mktree("events", {"pt": "var * float32"}).extend({"pt": ak.values_astype(jets, "float32")})
    pl.DataFrame({"pt": jets}).write_parquet("t.parquet")
    define = {"lead": "pt[1]", "second": "pt[2]", "n": "array_length(pt)", "ht": "array_sum(pt)"}
    found = open_table(name, define=define).read(list(define))
    expected = [[50, np.nan, 35], [20, np.nan, np.nan], [2, 0, 1], [70, 0, 35]]
    np.testing.assert_array_equal(list(found.values()), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ids[1] - 2", [-1, 198]),
        ("array_sum(ids * 2)", [2, 800]),
        ("array_sum(tags) - 1", [-1, 1]),
        ("no + no - yes", [-1, -1]),
    ],
)
def test_small_integers_never_wrap_around(text, expected):
    ids = pl.Series([[1], [200, 200]], dtype=pl.List(pl.UInt8))
    columns = {"ids": ids, "tags": [[False], [True, True]], "no": [False] * 2, "yes": [True] * 2}
    assert Expression(text).evaluate(columns, 2).to_list() == expected


def test_fields_of_jagged_records():
    pl.DataFrame({"Jet": [[{"pt": 50.0}], []]}).write_parquet("t.parquet")
    assert rows_of(open_table("t.parquet", where="jet.pt[1] > 30", define={"a": "Jet.pt[1]"})) == [[50]]


def test_python_is_told_how_to_give_a_reading_option():
    save("x;y\n1,234;1\n")
    with pytest.raises(InputError, match=r"--decimal.*open_table\(path, decimal="):
        rows_of(open_table("t.csv"))
    assert rows_of(suffice.open_table("t.csv", decimal="comma")) == [[1.234, 1]]


def test_commands_select_and_define(capsys):
    suffice.EdgeRule(np.array([5.0]), ("y",)).save("rule.json")
    save("x\n1\n2\n3\n4\n")
    selection = ["--where", "x > 1", "--where", "x IN (1, 2) OR x = 3"]
    assert run(["apply", "rule.json", "t.csv", "--define", "y=pow(x, 2)", *selection]) == 0
    assert capsys.readouterr().out == "x,y,bin\n2,4.0,0\n3,9.0,1\n"


def _numbers(inner):
    return st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
        st.builds("{}({})".format, st.sampled_from(["abs", "sqrt", "floor", "- "]), inner),
        st.builds("coalesce({}, {})".format, inner, inner),
        st.builds("CASE WHEN {} > {} THEN {} ELSE {} END".format, inner, inner, inner, inner),
    )


@given(st.recursive(st.sampled_from(["a", "b", "2", "0.5"]), _numbers, max_leaves=8))
def test_values_agree_with_sqlite(text):
    columns = {"a": [4.0, -1.5, None, 0.0], "b": [-3, None, 2, 200]}
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("sqrt", 1, lambda x: None if x is None or x < 0 else x**0.5)
        database.create_function("floor", 1, lambda x: None if x is None else x // 1)
        rows = " UNION ALL ".join(["SELECT ? AS a, ? AS b"] * 4)
        cells = [cell for row in zip(*columns.values(), strict=True) for cell in row]
        expected = [value for (value,) in database.execute(f"SELECT {text} FROM ({rows})", cells)]
    found = Expression(text).evaluate(columns, 4).to_list()
    np.testing.assert_allclose(np.array(found, float), np.array(expected, float), rtol=1e-12)
