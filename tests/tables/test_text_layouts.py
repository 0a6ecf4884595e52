"""Text files as people save them give the clean file's numbers, or a message with the cure."""

import bz2
import gzip
import lzma
import zipfile
from itertools import product

import numpy as np
import pytest
from tables.table_helpers import rows_of, save, table_of

from suffice.core.columns import Kind
from suffice.core.errors import InputError
from suffice.tables import ReadOptions, open_table

BODY = "1,10.5\n2,-0.25\n3,1234.5\n"
CLEAN = "x,y\n" + BODY
ROWS = [[1, 10.5], [2, -0.25], [3, 1234.5]]
SEMICOLONS = CLEAN.replace(",", ";")

NAMED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": 'x,y\n1,"10,5"\n2,"-0,25"\n3,"1234,5"\n',
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\u00a0234"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "single spaces": CLEAN.replace(",", " "),
    "aligned": "  x       y\n  1    10.5\n  2   -0.25 \n  3  1234.5\n",
    "aligned decimal commas": "x       y\n1    10,5\n2   -0,25\n3  1234,5\n",
    "spaces and tabs mixed": "x y\n1\t10.5\n2 \t-0.25\n3\t\t1234.5\n",
    "aligned with tabs": "x\t\ty\n1\t\t10.5\n2\t\t-0.25\n3\t1234.5\n",
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": '"x", "y"\n1, "10.5"\n2, "-0.25"\n3, "1234.5"\n',
    "markdown": "| x | y |\n|---|--:|\n| 1 | 10.5 |\n| 2 | -0.25 |\n| 3 | 1234.5 |\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "excel hint": "sep=;\n" + SEMICOLONS,
    "title": "Load test\n" + CLEAN,
    "padded title": "Load test,\n,\n" + CLEAN,
    "title with a comma": "Load test, second run\n" + CLEAN,
    "title above spaces": "Load test of 5 March\n" + CLEAN.replace(",", " "),
    "export details": "Operator:,Kim\nRun:,12\nDate,2024-03-01\n\n" + CLEAN,
    "export details without colons": "Operator,Kim\nRun,12\n\n" + CLEAN,
    "comments": '# one, two, "three\n#\nx,y\n1,10.5\n# 9,9\n2,-0.25\n3,1234.5\n# end',
    "many comments": "# note\n" * 3000 + CLEAN,
    "savetxt header": "# made today\n# x y\n" + BODY.replace(",", " "),
    "savetxt header with commas": "# x,y\n" + BODY,
    "units": "x,y\ns,kg\n" + BODY,
    "no units": "x,y\n-,-\n" + BODY,
    "bracketed units": "x,y\n[-],(furlongs)\n" + BODY,
    "empty rows": "\n\nx,y\n\n1,10.5\n   \n,\n2,-0.25\n3,1234.5\n\n,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows only": "x,y\n" + BODY.replace("\n", ",\n"),
    "joined files": "x,y\n1,10.5\nx,y\n2,-0.25\n3,1234.5\n",
    "other case": " X , Y \n" + BODY,
    "pandas index": ",x,y\n0,1,10.5\n1,2,-0.25\n2,3,1234.5\n",
    "pandas index saved twice": ",Unnamed: 0,x,y\n0,7,1,10.5\n1,8,2,-0.25\n2,9,3,1234.5\n",
    "printed data frame": "   x       y\n0  1    10.5\n1  2   -0.25\n2  3  1234.5\n",
    "r row names": '"x" "y"\n"1" 1 10.5\n"2" 2 -0.25\n"3" 3 1234.5\n',
    "other spellings": "x,y\n+1,1.05D+01\n2.,−.25\n3e0,$1234.50\n",
    "labels with marks": 'n,x,y\n#1,1,10.5\n5" disk,2,-0.25\n"a;b\n\nc",3,1234.5\n',
    "labels with spaces": "n,x,y\nrun 12 a,1,10.5\nrun 13 a,2,-0.25\nrun 14 a,3,1234.5\n",
    "aligned labels with spaces": "the run  x  y\nrun 12   1  10.5\nrun 13   2  -0.25\nb   3  1234.5\n",
    "short rows": "x,y,note\n1,10.5\n2,-0.25,odd\n3,1234.5\n",
    "group names above": "Input,,Output\nn,x,y\na,1,10.5\nb,2,-0.25\nc,3,1234.5\n",
}


@pytest.mark.parametrize("text", NAMED.values(), ids=NAMED)
def test_same_rows_as_the_clean_file(text):
    table = table_of(text)
    assert table.numeric_columns() == [table.find("x"), table.find("y")]
    assert rows_of(table) == ROWS


@pytest.mark.parametrize(
    ("start", "separator"),
    [
        *product(["", "\ufeff", "Results\n\n", "# one two three\n"], ",;\t "),
        # Between spaces, two words above two columns are their names.
        *product(["A title\n", "Run 5\n\n"], ",;\t"),
    ],
)
def test_no_header_keeps_the_first_row(start, separator):
    table = table_of(start + BODY.replace(",", separator))
    assert table.columns == ["column_1", "column_2"]
    assert rows_of(table) == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("\n5\n3\n2\n\n\n", [[5], [3], [2]]),
        ("y\r\r\n5\r\r\n3\r\r\n2\r\r\n", [[5], [3], [2]]),
        ("y\n10,5\n3,25\n2,5\n", [[10.5], [3.25], [2.5]]),
        ("10,5\n3\n2,05\n", [[10.5], [3], [2.05]]),
        ("peak load\n5.5\n3\n", [[5.5], [3]]),
        ("My results\nload\n5.5\n3\n", [[5.5], [3]]),
        ("y\n12%\n50 %\n", [[0.12], [0.5]]),
        ("1,100\n2,50\n3,40\n", [[1, 100], [2, 50], [3, 40]]),
        ("1 100\n2 200\n3 300\n", [[1, 100], [2, 200], [3, 300]]),
        ("0,1\n1,0.5\n2,0.25\n", [[0, 1], [1, 0.5], [2, 0.25]]),
        ("0,1\n0.5,0.1\n-0.3,0.2\n", [[0.5, 0.1], [-0.3, 0.2]]),
        (",0\n0,9\n1,4\n2,3\n", [[9], [4], [3]]),
        ("name,2019,2020,2021\na,1.5,2.5,3.5\n", [[1.5, 2.5, 3.5]]),
        ("x;y\n0,5;1.234\n1,5;2.345\n", [[0.5, 1234], [1.5, 2345]]),
        ("x,y\n1,1.234\n2,2.345\n", [[1, 1.234], [2, 2.345]]),
    ],
)
def test_readings_that_the_file_itself_settles(text, rows):
    assert rows_of(table_of(text)) == rows


@pytest.mark.parametrize(
    ("text", "message", "options", "rows"),
    [
        ("x;y\n1;1.234\n2;2.345\n", "line 2.*--decimal", {"decimal": "comma"}, [[1, 1234], [2, 2345]]),
        ("x;y\n1;1,234\n2;2,345\n", "line 2.*--decimal", {"decimal": "comma"}, [[1, 1.234], [2, 2.345]]),
        ('x,y\n1,"1,234"\n2,7\n', "line 2.*--decimal", {"decimal": "point"}, [[1, 1234], [2, 7]]),
        ("9,5\n4,2\n", "one number or two.*--decimal", {"decimal": "comma"}, [[9.5], [4.2]]),
        ("9,5\n4,2\n", "--separator comma", {"separator": "comma"}, [[9, 5], [4, 2]]),
        ("0,1\n0.5,0.4\n0.7,0.3\n", "--header 0", {"header": 0}, [[0, 1], [0.5, 0.4], [0.7, 0.3]]),
        ("Site,North\nx,y\n1,2\n3,4\n", "--header 2", {"header": 2}, [[1, 2], [3, 4]]),
        ("k,10,50\n1,2,3\n4,5,6\n", "--header 1", {"header": 1}, [[1, 2, 3], [4, 5, 6]]),
        ("µ,y\n1,2\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [[1, 2]]),
        ("x\ty\n1\t2\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [[1, 2]]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(text, message, options, rows):
    with pytest.raises(InputError, match=message):
        rows_of(table_of(text))
    assert rows_of(table_of(text, **options)) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,oops\n2,3\n", "t.csv, line 2, column 'y': 'oops' is not a number"),
        ("x,y\nbad,oops\n2,3\n4,5\n", "line 2, column 'x'"),
        ("name,y\na,oops\nb,3\n", "line 2, column 'y'"),
        ("y\noops\n2\n3\n", "line 2, column 'y'"),
        ("y\n(0.5)\n2\n3\n", "line 2, column 'y'"),
        ("1,oops\n2,3.5\n", "line 1, column 'column_2'"),
        ("oops,1.5\n2,3.5\n", "line 1, column 'column_1'"),
        ("1\n2,3.5\n3,4.5\n4,5.5\n", "line 1, column 'column_2': the cell is empty"),
        ("x,y\n1,failed\n2,failed\n3,failed\n4,0.5\n", "line 2, column 'y'"),
        ("x,y\nNA,NA\n2,3\n", "line 2, column 'x': 'NA' is not a finite"),
        ("x,y\n1,2\n#N/A,3\n", "line 3, column 'x'"),
        ("x,y\n1,2\n#DIV/0!,3\n", "line 3, column 'x'"),
        ("Title\n\nx,y\n1,2\n\n# note\n3,\n", "line 7, column 'y': the cell is empty"),
        ('n,y\n"a\nb",2\nc,inf\n', "line 4, column 'y': 'inf' is not a finite"),
        ("x,y\n1,10,5\n2,3,25\n", "line 2 has 3 cells.*decimal comma"),
        ("x,y\n1,5,10,5\n2,5,3,25\n", "line 2 has 4 cells.*decimal comma"),
        ("x,y\n1,10\n2,3,25\n3,2\n", "line 3 has 3 cells"),
        ("x,y\n1,2\n3\n4,5,6\n7,8\n", "line 4 has 3 cells"),
        ("x y z\n1 2 3\n4   6\n7 8 9\n", "line 3 has only 2 of 3 cells"),
        ("x,y,z\n1,2,3\n4,5,6\n7,8", "line 4 .* cut short"),
        ('x,y,n\n1,2,a\n3,4,"b\n5,6,c\n', "line 3 has a quotation mark"),
        ("x;y\n1;0,5\n2;0,25\n3;0.5\n", "line 4, column 'y'.*--decimal"),
        ("n,y\na,1\nb,2\nTotal,3\n", "line 4 .* totals"),
        ("x,y\n1,2\n3,4\n\nu,v\n5,6\n", "line 5, column 'x'"),
        ("x,y\n1,2\n3,4\nMean,3\n", r"line 4, column 'x'.* remove the row\.$"),
        ("x,y\n", "no rows"),
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("# only a note\n", "no rows"),
        (",".join(["1.5"] * 20_000), "20,000 columns, and the limit is 16,384"),
        ("1" * 2**22, "a line of over"),
        (bytes(range(256)), "not utf-8 text"),
        ('{"x": 1}\r{"x": null}\r', "record 1 .* empty"),
        ('{"x": [1, 2], "y": 3}', "JSON, but not a table"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_fault_is_named_and_no_row_is_dropped(text, message):
    with pytest.raises(InputError, match=message):
        rows_of(table_of(text))


def test_aligned_names_and_dates_keep_their_single_spaces():
    table = table_of("taken at           load (kN)\n2024-01-05 10:00   1.5\n2024-01-06 10:00   2.5\n")
    assert (table.columns_of(Kind.DATE), table.numeric_columns()) == (["taken at"], ["load (kN)"])


@pytest.mark.parametrize("header", ["", "x\ty\tz\n"])
def test_an_empty_cell_between_tabs_is_not_padding(header):
    table = table_of(header + "1\t\t3\n4\t5\t\n7\t\t9\n")
    np.testing.assert_array_equal(table.read(table.columns)[table.columns[2]], [3, np.nan, 9])


@pytest.mark.parametrize("gap", ['""', "", " "])
@pytest.mark.parametrize("note", ["", "# note\n"])
def test_a_gap_in_a_lone_column_keeps_its_position(gap, note, small_chunks):
    values = [None, *range(30), *[None] * 50, 3]
    text = "y\n" + note + "".join(f"{gap if value is None else value}\n" for value in values) + "\n" * 50
    np.testing.assert_array_equal(table_of(text).read(["y"])["y"], np.array(values, float))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["206.9 ms", "1,250.5 ms", "0", "NA"], [206.9, 1250.5, 0, np.nan]),
        (["206,9ms", "12,5ms"], [206.9, 12.5]),
        (["36 months", "60 months"], [36, 60]),
        (["00:01:40", "1:00:00.5", "-00:00:02", "100:00:00"], [100, 3600.5, -2, 360_000]),
        (["0 days 00:01:40", "1 day, 0:00:01", "-1 days +23:59:58"], [100, 86_401, -2]),
        (["1 days", "0 days", "-2 days", "1.5 days"], [86_400, 0, -172_800, 129_600]),
        (["PT1M40S", "P1DT0.5S", "-PT2S"], [100, 86_400.5, -2]),
    ],
)
@pytest.mark.parametrize("header", ["y\tz\n", ""])
def test_durations_and_one_common_unit_are_numbers(header, cells, expected):
    table = table_of(header + "".join(f"{cell}\t{cell}\n" for cell in [*cells, cells[0]]))
    name = table.numeric_columns()[0]
    np.testing.assert_array_equal(table.read([name])[name][:-1], expected)


@pytest.mark.parametrize(
    "text",
    ["t\n206.9 ms\n12.5 ms\n", "n;t\n1;206,9 ms\n2;12,5 ms\n", "n   t\n1   206.9 ms\n2   12.5 ms\n"],
)
def test_a_unit_is_not_a_column(text):
    assert rows_of(table_of(text), ["t"]) == [[206.9], [12.5]]


def test_mixed_units_are_told_from_labels():
    table = table_of("n,time,lap,region\n1,900 µs,01:40,2b\n2,1.2 ms,01:45,3b\n")
    assert table.numeric_columns() == ["n"]
    with pytest.raises(InputError, match=r"line 2502, column 't': '1\.2 s' is not in ms"):
        rows_of(table_of("n,t\n" + "1,900 ms\n" * 2500 + "2,1.2 s\n"))


def test_a_column_that_starts_late_is_still_numeric(small_chunks):
    table = table_of("x,y,z\n" + "1,,\n" * 60 + "2,5,\n")
    assert table.numeric_columns() == ["x", "y"]


def test_a_late_decimal_comma_is_never_read_as_thousands():
    with pytest.raises(InputError, match=r"line 1502.*--decimal"):
        rows_of(table_of("x;y\n" + "1;2\n" * 1500 + "1;2,500\n"))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_text_whole_and_cut_short(compress):
    packed = compress(NAMED["decimal commas"].encode())
    assert rows_of(table_of(packed)) == ROWS
    with pytest.raises(InputError, match="cut short"):
        rows_of(table_of(packed[:-9]))


def test_a_zip_archive_of_one_table():
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.write(save(CLEAN))
    assert rows_of(open_table("t.zip")) == ROWS


@pytest.mark.parametrize(
    "options",
    [{"separator": "ab"}, {"decimal": ";"}, {"header": -1}, {"encoding": "rot13"}, {"date_format": "dmy"}],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        ReadOptions(**options)
