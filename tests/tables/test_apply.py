from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables.table_helpers import save

import suffice as sf
from suffice.rules.features import FeatureRules
from suffice.rules.inputs import DATE, FLAG, InputType


def test_a_partitioned_folder_keeps_its_columns():
    pd.DataFrame({"x": [1.0, 3.0], "year": [2023, 2024]}).to_parquet("data", partition_cols=["year"])
    applied = sf.apply_rule(sf.EdgeRule([2], ["x"]), "data", "out.parquet")
    assert pl.read_parquet("out.parquet").rows() == [(1, 2023, 0), (3, 2024, 1)]
    assert (applied.n_rows, applied.bin_rows) == (2, {"bin": [1, 1]})


def test_derived_features_are_computed_unless_they_are_there():
    definitions = {"unused": "absent", "lead": "jets[1]", "ratio": "LEAD / met"}
    sf.EdgeRule([1.5], ["ratio"], definitions=definitions, selection="met > 0").save("rule.json")
    pl.DataFrame({"jets": [[50.0, 9], [20.0]], "met": [25, 20]}).write_parquet("t.parquet")
    applied = sf.apply_rule("rule.json", "t.parquet", "out.parquet")
    assert pl.read_parquet("out.parquet").rows() == [([50, 9], 25, 1), ([20], 20, 0)]
    assert list(applied.definitions) == ["lead", "ratio"] and "met > 0" in repr(applied)
    assert sf.apply_rule("rule.json", save("lead,met\n1,1\n"), "out.csv").bin_rows == {"bin": [1, 0]}
    with pytest.raises(sf.InputError, match="no column 'jets'"):
        sf.apply_rule("rule.json", save("met\n1\n"), "out.csv")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_categories_dates_and_flags_agree_with_assign(name):
    frame = pl.DataFrame(
        {
            "city": ["Oslo", "None", "Rome", "NA"],
            "grade": [1.0, 2.0, 3.0, None],
            "day": [datetime(1970, 1, day) for day in (1, 20, 30, 2)],
            "ok": [True, False, True, False],
        }
    )
    rules = [
        sf.EdgeRule([0.5], ["city"], missing_bin=2, types=[InputType("category", [["Oslo"], ["None"]])]),
        sf.EdgeRule([0.5], ["grade"], missing_bin=2, types=[InputType("category", [[1, 3], [2]])]),
        sf.EdgeRule([10], ["day"], types=[DATE]),
        sf.EdgeRule([0.5], ["ok"], types=[FLAG]),
    ]
    rule = FeatureRules(rules, [np.zeros((each.n_bins, 1)) for each in rules])
    {"t.csv": frame.write_csv, "t.parquet": frame.write_parquet, "t.xlsx": frame.write_excel}[name](name)
    sf.apply_rule(rule, name, "out.parquet")
    bins = pl.read_parquet("out.parquet").select(rule.output_names("bin")).to_numpy()
    assert (
        bins.tolist()
        == rule.assign(frame).tolist()
        == [[0, 0, 0, 1], [1, 1, 1, 0], [0, 0, 1, 1], [2, 2, 0, 0]]
    )


def test_an_empty_date_is_placed():
    with pytest.raises(sf.InputError, match=r"t\.csv, line 3, column 'day': the cell is empty"):
        sf.apply_rule(sf.EdgeRule([10], ["day"], types=[DATE]), save("day,n\n2024-01-05,1\n,2\n"), "out.csv")


def test_a_frame_is_sent_to_assign():
    with pytest.raises(sf.InputError, match=r"rule\.assign"):
        sf.apply_rule(sf.EdgeRule([2], ["x"]), pd.DataFrame({"x": [1]}), "out.csv")
