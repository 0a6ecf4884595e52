"""Whatever holds the values, they are read alike, and a gap stays a gap."""

import datetime
from decimal import Decimal

import awkward as ak
import dask.array as da
import dask.bag
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from scipy import sparse

import suffice as sf
from suffice.core.values import as_column

SCORES = np.random.default_rng(0).normal(size=(200, 2))
FRAME = pd.DataFrame(SCORES, columns=["a", "b"])
RECORDS = FRAME.to_records(index=False)
HOLDERS = {
    "xarray": lambda: xr.DataArray(SCORES),
    "xarray on dask": lambda: xr.DataArray(SCORES).chunk(50),
    "xarray dataset": lambda: xr.Dataset.from_dataframe(FRAME),
    "arrow table": lambda: pa.table(FRAME),
    "arrow with an index": lambda: pa.table(FRAME.set_index(FRAME["a"].rename("time") + 1)),
    "arrow batch": lambda: pa.RecordBatch.from_pandas(FRAME),
    "lazy polars": lambda: pl.from_pandas(FRAME).lazy(),
    "awkward records": lambda: ak.Array(FRAME.to_dict("list")),
    "awkward, optional": lambda: ak.Array([*SCORES.tolist(), None])[:-1],
    "records": lambda: RECORDS,
    "nullable": lambda: FRAME.convert_dtypes(),
    "arrow-backed": lambda: FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "sparse columns": lambda: FRAME.astype(pd.SparseDtype(float, 0)),
    "objects": lambda: FRAME.astype(object),
    "decimals": lambda: FRAME.map(Decimal),
    "numerals": lambda: FRAME.map(repr),
    "numbered columns": lambda: pd.DataFrame(SCORES),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_any_holder_gives_the_same_information(holder):
    np.testing.assert_allclose(sf.fisher_information(HOLDERS[holder]()), SCORES.T @ SCORES)


def test_hdf5(tmp_path):
    with h5py.File(tmp_path / "scores.h5", "w") as file:
        file["matrix"], file["records"], file["w"] = SCORES, RECORDS, np.full(200, 2.0)
        file["group/a"], file["group/b"] = SCORES.T
        for name in ("matrix", "records", "group"):
            np.testing.assert_allclose(sf.fisher_information(file[name], file["w"]), 2 * SCORES.T @ SCORES)


GAP = [1.0, 2.0, None, *np.ones(197)]
GAPS = {
    "list": GAP,
    "awkward": ak.Array(GAP),
    "arrow": pa.array(GAP),
    "polars": pl.Series(GAP),
    "nullable": pd.Series(GAP, dtype="Int64"),
    "masked": np.ma.masked_equal([1, 2, -9, *[1] * 197], -9),
}


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("scores", [SCORES, da.from_array(SCORES, chunks=64)], ids=["memory", "dask"])
def test_a_missing_weight_is_named(gap, scores):
    with pytest.raises(sf.InputError, match="nan in weights, at row 2"):
        sf.fisher_information(scores, GAPS[gap])


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (ak.Array([[1.0], [1.0, 2.0]]), "one value for each row"),
        (ak.Array({"a": [1.0, None, 2.0]}), "nan in column 'a' of scores, at row 1"),
        (sparse.csr_matrix(SCORES), "csr_matrix"),
        (dask.bag.from_sequence([1.0, 2.0]), "Dask array or data frame"),
        (FRAME.map(repr).assign(b=lambda f: f["b"].mask(f.index == 5, "1,5")), "'1,5' at row 5"),
        (pd.DataFrame({"day": pd.date_range("2024", periods=9)}), r"day.*not dates"),
    ],
)
def test_what_cannot_be_read_gets_a_message(scores, message):
    with pytest.raises(sf.InputError, match=message):
        sf.fisher_information(scores)


def test_dates_and_durations_keep_their_kind_and_gaps():
    noon = datetime.datetime(2024, 3, 1, 12, tzinfo=datetime.timezone(datetime.timedelta(hours=2)))
    for column in ([noon, None], pd.Series([noon, pd.NaT]), pl.Series([noon, None])):
        first, second = as_column(column, "when")
        assert first == np.datetime64("2024-03-01T10:00") and np.isnat(second)
    waits = pd.DataFrame({"wait": pd.to_timedelta([1.5, 2], "s")})
    assert sf.fisher_information(waits).item() == pytest.approx(6.25)
    with pytest.raises(sf.InputError, match="mixes dates and numbers"):
        as_column([noon, 3], "when")
