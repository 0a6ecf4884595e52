from datetime import datetime

import numpy as np
import polars as pl
import pytest
from tables.table_helpers import rows_of, table_of

from suffice.core.columns import Kind
from suffice.core.errors import InputError
from suffice.tables import open_table

MOMENTS = [datetime(2024, 1, 5, 13, 30), datetime(2024, 2, 25, 9, 0), datetime(2024, 3, 1, 0, 15)]
DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%d %b %Y", "%d-%b-%y"]


def dates_of(cells, **options):
    table = table_of("when,y\n" + "".join(f'"{cell}",1.5\n' for cell in cells), **options)
    assert (table.columns_of(Kind.DATE), table.numeric_columns()) == (["when"], ["y"])
    return table.read(["when"])["when"]


@pytest.mark.parametrize("day", [*DAYS, "%B %d, %Y", "%a, %d %b %Y"])
@pytest.mark.parametrize("time", ["", " %H:%M", " %I:%M:%S %p"])
def test_usual_spellings(day, time):
    expected = np.array(MOMENTS, "datetime64[m]").astype("datetime64[m]" if time else "datetime64[D]")
    np.testing.assert_array_equal(dates_of(moment.strftime(day + time) for moment in MOMENTS), expected)


def test_zones_become_utc_and_gaps_become_nat():
    found = dates_of(["2024-03-31T01:00:00+01:00", "", "2024-03-31T03:00:00+02:00", "2024-03-31T02:00Z"])
    expected = np.array(["2024-03-31T00", "NaT", "2024-03-31T01", "2024-03-31T02"], "datetime64[h]")
    np.testing.assert_array_equal(found, expected)


def test_the_order_of_day_and_month_is_not_guessed():
    cells = ["01/01/2024", "01/02/2024", "01/03/2024"]
    with pytest.raises(InputError, match=r"line 3, column 'when'.*--date-format day-first"):
        dates_of(cells)
    assert dates_of(cells, date_format="day-first")[2] == np.datetime64("2024-03-01")
    assert dates_of(cells, date_format="month-first")[2] == np.datetime64("2024-01-03")


def test_one_late_cell_settles_the_order(small_chunks):
    assert dates_of(["01/02/2024"] * 30 + ["13/02/2024"])[0] == np.datetime64("2024-02-01")


@pytest.mark.parametrize("bad", ["02/13/2024", "31/02/2024", "soon"])
def test_a_cell_unlike_its_column_is_named(bad):
    with pytest.raises(InputError, match=f"line 4, column 'when': '{bad}' is not a date"):
        dates_of(["13/02/2024", "14/02/2024", bad])


def test_months_and_patterns():
    assert dates_of(["2024-01", "Feb 2024"])[1] == np.datetime64("2024-02-01")
    assert dates_of(["20240105", "20240106"], date_format="%Y%m%d")[1] == np.datetime64("2024-01-06")


def test_dates_are_not_numbers():
    with pytest.raises(InputError, match="column 'when' holds dates"):
        rows_of(table_of("when,y\n2024-01-05,1\n"), ["when"])


@pytest.mark.parametrize(
    "years", [range(1960, 2011), range(2010, 1959, -1), range(1930, 1971), [2024, 2025, 2023]]
)
@pytest.mark.parametrize("pattern", [None, "%d/%m/%y"])
def test_the_order_of_the_rows_settles_the_century(years, pattern, small_chunks):
    found = dates_of([f"25/03/{year % 100:02}" for year in years], date_format=pattern)
    assert [moment.year for moment in found.tolist()] == list(years)


@pytest.mark.parametrize("years", [[60, 10], [45, 5, 85, 25, 65]])
def test_a_century_in_doubt_is_not_guessed(years):
    with pytest.raises(InputError, match="Write the years in full"):
        dates_of([f"25/03/{year:02}" for year in years])


def test_nanoseconds_are_kept():
    moments = np.datetime64("2024-01-05T10:00:00", "ns") + np.array([1, 1500, 2_000_000_250])
    np.testing.assert_array_equal(dates_of(moments.astype(str)), moments)
    pl.DataFrame({"when": moments}).write_parquet("t.parquet")
    np.savez("t.npz", when=moments)
    for path in ("t.parquet", "t.npz"):
        np.testing.assert_array_equal(open_table(path).read(["when"])["when"], moments)
