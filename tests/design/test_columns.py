"""Which columns a design learns from, in Python and in the command."""

import json
import shlex

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from design_helpers import FEATURES, quickly
from sklearn.linear_model import LogisticRegression

import suffice as sf
from suffice.cli import run
from suffice.samples import collisions

TABLE = pd.DataFrame(collisions(3000))[["mass", "process", "weight"]]
QUICKLY = "--process process --signal signal --bins 4 --no-classifier"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Return the command's JSON, or its message if it fails."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        failed = run(["design", *shlex.split(line), "--json"])
        printed = capsys.readouterr()
        return " ".join(printed.err.split()) if failed else json.loads(printed.out)

    return call


def test_labels_weights_and_identifiers_are_no_features(design):
    assert design.features == tuple(FEATURES)
    assert {"event_id", "is_signal", "scaled"} <= set(design.left_out)
    assert design.roles["is_signal"] == "not used: the process" and design.roles["weight_up"] == "variation"


def test_a_constant_of_each_sample_is_no_feature():
    table = TABLE.assign(sigma_pb=TABLE["process"].map({"signal": 0.013, "continuum": 1.26, "top": 0.5}))
    assert quickly(table, classifier=LogisticRegression(), signal="SIGNAL").features == ("mass",)


def test_a_variation_that_is_passed_as_an_array_leaves_its_column_out():
    table = TABLE.assign(heavier=TABLE["mass"] * 1.01, tilted=TABLE["weight"] * TABLE["mass"] / 125)
    sides = sf.Shifted({"mass": table["heavier"].to_numpy()}), table["tilted"].tolist()
    found = quickly(table, variations={"a": sides})
    assert (
        found.features == ("mass",) and found.left_out["heavier"] == found.left_out["tilted"] == "a variation"
    )


def test_every_holder_gives_the_same_design(tmp_path):
    TABLE.to_csv(tmp_path / "all.csv", index=False)
    TABLE.to_parquet(tmp_path / "all.parquet")
    expected = quickly(TABLE)
    paths = [tmp_path / "all.csv", sf.open_table(tmp_path / "all.parquet")]
    for holder in (pl.from_pandas(TABLE), dd.from_pandas(TABLE, npartitions=3), *paths):
        found = quickly(holder)
        assert dict(found.roles) == dict(expected.roles) and found.sigma == pytest.approx(expected.sigma)


def test_a_named_feature_is_kept_whatever_it_is_called(command):
    TABLE.rename(columns={"mass": "molecular_weight"}).to_csv("all.csv", index=False)
    found = command(f"all.csv {QUICKLY} --features molecular_weight")
    assert found["features"] == ["molecular_weight"]
    assert found["sigma"] == pytest.approx(quickly(TABLE, n_bins=4).sigma)


@pytest.mark.parametrize("name", ["weight_mc", "w", "lumi_times_xsec"])
def test_weights_by_another_name_are_asked_for(command, name):
    TABLE.rename(columns={"weight": name}).to_csv("all.csv", index=False)
    message = command(f"all.csv {QUICKLY}")
    assert "--weight" in message and "--unweighted" in message
    assert command(f"all.csv {QUICKLY} --weight {name}")["roles"][name] == "weight"


@pytest.mark.parametrize("name", ["weight_mc", "w"])
def test_python_asks_too(name):
    with pytest.raises(sf.InputError, match=f"weights='{name}'"):
        quickly(TABLE.rename(columns={"weight": name}), weights=None)


@pytest.mark.parametrize(
    ("label", "message"), [("Signal", "'Signal', 'signal'"), ("NA", "missing at all.csv, line 7")]
)
def test_labels_in_doubt_are_refused(command, label, message):
    TABLE.assign(process=TABLE["process"].mask(np.arange(3000) == 5, label)).to_csv("all.csv", index=False)
    assert message in command(f"all.csv {QUICKLY}")


def test_each_file_is_a_process(command):
    for name, own in TABLE.replace({"process": {"continuum": "ZZ"}}).groupby("process"):
        own.drop(columns="process").to_csv(f"mc.{name}.csv", index=False)
    found = command("mc.top.csv mc.ZZ.csv --process file --signal mc.top --bins 2 --no-classifier")
    assert found["templates"]["processes"] == ["mc.ZZ", "mc.top"]


def test_no_output_overwrites_another(command, tmp_path):
    TABLE.to_csv("all.csv", index=False)
    assert "same name" in command(f"all.csv {QUICKLY} --combine card.txt --histograms card.shapes.root")
    assert "all.csv" in command(f"all.csv {QUICKLY} --output all.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["all.csv"]
    assert command(f"all.csv {QUICKLY} --combine card.txt --histograms card.root")["n_bins"] == 4
    assert {path.name for path in tmp_path.iterdir()} == {
        "all.csv",
        "card.txt",
        "card.root",
        "card.shapes.root",
    }
