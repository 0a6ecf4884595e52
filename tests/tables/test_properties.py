"""Seeded properties, with Python's csv module as the independent writer and reader."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tables.table_helpers import rows_of, save, table_of

from suffice.core.errors import InputError
from suffice.tables import open_table, write_with_column

seeded = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
numbers = st.floats(allow_nan=False, allow_infinity=False).map("{:.16e}".format)
labels = st.text("ab ,;|\t\"#\n'é", max_size=6).map("L{}".format)
tables = st.lists(st.tuples(labels, numbers, numbers), min_size=2, max_size=12)
separators = st.sampled_from(",;\t|")


def spell(rows, separator, line_end="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO(newline="")
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(rows)
    return text.getvalue()


@seeded
@given(
    rows=tables,
    separator=separators,
    decimal=st.sampled_from(".,"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    start=st.sampled_from(["", "\ufeff", "A title\n", "# a note, a; b\n\n"]),
    has_header=st.booleans(),
)
def test_any_dialect_gives_the_exact_numbers(
    small_chunks, rows, separator, decimal, line_end, quoting, start, has_header
):
    spelled = [(label, x.replace(".", decimal), y.replace(".", decimal)) for label, x, y in rows]
    table = table_of(start + spell([("n", "x", "y")] * has_header + spelled, separator, line_end, quoting))
    assert rows_of(table) == [[float(x), float(y)] for _, x, y in rows]


@seeded
@given(rows=tables, separator=separators, data=st.data())
def test_a_bad_cell_anywhere_is_found_on_its_line(small_chunks, rows, separator, data):
    row, column = data.draw(st.integers(0, len(rows) - 1)), data.draw(st.integers(1, 2))
    cells = [["n", "x", "y"], *map(list, rows)]
    cells[row + 1][column] = data.draw(st.sampled_from(["", "oops", "NaN", "1..2", "-inf"]))
    place = f"t.csv, line {spell(cells[: row + 1], separator).count(chr(10)) + 1}"
    table = table_of(spell(cells, separator))
    assert table.locate(row) == place
    with pytest.raises(InputError, match=re.escape(f"{place}, column {cells[0][column]!r}")):
        rows_of(table)


@seeded
@given(rows=tables)
def test_writing_changes_no_cell(small_chunks, rows):
    table = table_of(spell([("n", "x", "y"), *rows], ","))
    write_with_column(table, "out.csv", "bin", ["y"], lambda block: np.sign(block[:, 0]).astype(int))
    with Path("out.csv").open(newline="", encoding="utf-8") as written:
        assert list(csv.reader(written))[1:] == [[*row, str(int(np.sign(float(row[2]))))] for row in rows]


@settings(seeded, max_examples=200)
@given(st.lists(st.sampled_from([*'01.,; \t\n\n\n\r"#-e|x', "2.5", "NA", "1/2/2024"]), max_size=30))
def test_any_text_is_read_or_refused_with_a_message(pieces):
    try:
        table = open_table(save("".join(pieces)))
        lengths = {len(column) for column in table.read(table.columns).values()}
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert len(lengths) == 1 and table.locate(lengths.pop() - 1).startswith("t.csv, line")
