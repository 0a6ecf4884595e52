import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyhf
import pytest
import reference
import uproot

import suffice as sf
from suffice.cli import run
from suffice.samples import collisions, resonance

EVENTS = pd.DataFrame(resonance(3000))
SCORES = EVENTS.drop(columns="mass")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    EVENTS.to_csv("events.csv", index=False)
    SCORES.to_parquet("scores.parquet")


@pytest.fixture
def answer(capsys):
    def call(line):
        assert run([*line.split(), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return call


def test_bin_then_apply(answer):
    found = answer("bin scores.parquet --bins 6 --weight weight --output rule.json")
    assert found["columns"]["scores"] == ["mu", "peak", "background"] and found["exchange_stable"]
    assert answer("apply rule.json events.csv --output binned.parquet")["n_rows"] == 3000
    binned = pd.read_parquet("binned.parquet")
    pd.testing.assert_frame_equal(binned.drop(columns="bin"), EVENTS)
    assert found["efficiency"] == pytest.approx(
        reference.efficiency(SCORES.to_numpy()[:, :3], binned["bin"].to_numpy())
    )


def test_apply_writes_to_standard_output(answer):
    answer("bin scores.parquet --bins 4 --output rule.json")
    done = subprocess.run(
        [sys.executable, "-m", "suffice", "apply", "rule.json", "-"],
        input=EVENTS.to_csv(index=False),
        capture_output=True,
        text=True,
        check=True,
    )
    assert np.array_equal(
        pd.read_csv(io.StringIO(done.stdout))["bin"], sf.load_rule("rule.json").assign(EVENTS)
    )


WRITERS = {
    "index.csv": lambda frame, name: frame.to_csv(name),
    "german.csv": lambda frame, name: frame.to_csv(
        name, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "upper.tsv.gz": lambda frame, name: frame.rename(columns=str.upper).to_csv(name, sep="\t", index=False),
    "numbered.parquet": lambda frame, name: frame.assign(eventNumber=np.arange(len(frame))).to_parquet(name),
    "book.xlsx": lambda frame, name: frame.to_excel(name, index=False, startrow=2, engine="xlsxwriter"),
    "arrays.npz": lambda frame, name: np.savez(name, **frame),
    "tree.root": lambda frame, name: uproot.recreate(name).update(
        {"events": {key: frame[key].to_numpy() for key in frame}}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_files_as_people_save_them(answer, name):
    WRITERS[name](SCORES, name)
    clean = answer("bin scores.parquet --bins 5 --output rule.json")
    assert answer(f"bin {name} --bins 5")["efficiency"] == pytest.approx(clean["efficiency"])
    assert answer(f"apply rule.json {name} --output out.csv")["bin_rows"] == clean["report"]["bin_rows"]
    assert (
        answer(f"budget {name} --max-bins 8")["n_bins"]
        == answer("budget scores.parquet --max-bins 8")["n_bins"]
    )


def test_criteria_floors_and_signed_weights(answer):
    frame = SCORES.assign(weight=np.where(np.arange(3000) % 9 == 0, -1.0, 1.0))
    frame.to_csv("signed.csv", index=False)
    found = answer(
        "bin signed.csv --bins 4 --interest MU --prior background=10% --min-weight 40 --output rule.json"
    )
    labels = sf.load_rule("rule.json").assign(frame)
    expected = reference.objective(
        frame.to_numpy()[:, :3], labels, frame["weight"].to_numpy(), [1, 2], np.diag([0, 0, 100])
    )
    assert found["objective"] == pytest.approx(expected) and np.bincount(labels, frame["weight"]).min() >= 40
    assert (
        answer("bin signed.csv --bins 4 --trace --unweighted --scores mu,peak")["report"]["criterion"]
        == "normalized trace"
    )


@pytest.mark.parametrize("option", ["--edges mass", "--cuts mass"])
def test_readable_rules(answer, option):
    found = answer(f"bin events.csv --bins 5 {option} --round-to 0.5 --output rule.json")
    assert found["conditions"][0].startswith("mass < ") and found["columns"]["scores"] == [
        "mu",
        "peak",
        "background",
    ]
    assert answer("apply rule.json events.csv --output out.csv")["bin_rows"] == found["report"]["bin_rows"]


def test_an_outcome_with_gaps_in_its_features(answer):
    rng = np.random.default_rng(0)
    age = np.where(rng.random(2000) < 0.1, np.nan, rng.integers(18, 80, 2000))
    chance = np.where(np.isnan(age), 0.5, np.where(age < 40, 0.05, 0.95))
    frame = pd.DataFrame(
        {
            "id": range(2000),
            "age": age,
            "weight": rng.normal(70, 9, 2000),
            "ill": np.where(rng.random(2000) < chance, "yes", "no"),
        }
    )
    frame.to_csv("people.csv", index=False)
    assert "age is missing" in answer("bin people.csv --outcome ill --bins 3")["conditions"]
    found = answer("bin people.csv --outcome ill --edges age --bins 2 --output rule.json")
    assert (
        found["conditions"] == ["age < 39.5", "age >= 39.5", "age is missing"]
        and found["validation_efficiency"] > 0.6
    )
    assert answer("apply rule.json people.csv --output out.csv")["bin_rows"][2] == np.isnan(age).sum()


def test_budget_saves_the_rule_that_it_recommends(answer):
    found = answer("budget scores.parquet --target 0.9 --max-bins 10 --output rule.json")
    assert sf.load_rule("rule.json").n_bins == found["n_bins"] == found["counts_for"]["0.9"]
    assert answer("bin scores.parquet --bins auto")["n_bins_reason"]


def test_design_gives_a_workspace_whose_fit_agrees(answer):
    pd.DataFrame(collisions(10_000)).to_csv("simulation.csv", sep=";", decimal=",")
    found = answer(
        "design simulation.csv --process PROCESS --signal signal --bins 5 --prior top=0.2 "
        "--variation scale=weight_up,weight_down "
        "--output design.json --pyhf workspace.json --combine card.txt"
    )
    assert found["features"] == ["mass", "momentum", "jets"]
    with open("workspace.json") as file:  # noqa: PTH123
        workspace = pyhf.Workspace(json.load(file))
    model = workspace.model()
    data = workspace.data(model)
    best = pyhf.infer.mle.fit(data, model, return_fitted_val=True)[1]
    rises = [
        pyhf.infer.mle.fixed_poi_fit(1 + side * found["sigma"], data, model, return_fitted_val=True)[1] - best
        for side in (-1, 1)
    ]
    assert np.mean(rises) ** -0.5 == pytest.approx(1, abs=0.1)
    assert answer("apply design.json simulation.csv --output out.csv")["n_rows"] == 10_000


def test_demo(answer):
    kept = list(answer("demo --save demo.csv")["efficiency"].values())
    assert kept[0] >= kept[1] > 0.9 > max(kept[2:]) and len(pd.read_csv("demo.csv")) == 20_000


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bin absent.csv --bins 4", "absent.csv"),
        ("bin scores.parquet --bins four", "whole number or auto"),
        ("bin scores.parquet --bins 2", "at least 3 bins"),
        ("bin scores.parquet --bins 4 --weight w", "no column 'w'"),
        ("bin scores.parquet --bins 4 --scores mu weight --weight weight", "both the weights and a score"),
        ("bin scores.parquet --bins 4 --prior mu", "NAME=NUMBER"),
        ("bin scores.parquet --bins 4 --output scores.parquet", "also an input"),
        ("bin scores.parquet --bins 4 --output a --report a", "same name"),
        ("bin scores.parquet --bins 4 --round-to 1", "--round-to needs"),
        ("bin scores.parquet --bins", "--bins"),
        ("budget scores.parquet --target 95", "between 0 and 1"),
        ("apply events.csv scores.parquet", "not JSON"),
        ("design events.csv --process mass --signal 1", "limit is 50"),
    ],
)
def test_bad_input_exits_2_with_one_message(line, message, capsys, tmp_path):
    assert run(line.split()) == 2
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["events.csv", "scores.parquet"]


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from suffice.cli import run; run(['--help']); print({'numpy', 'numba', 'polars'} "
        "& set(sys.modules))"
    )
    assert subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.endswith("set()\n")


def test_one_file_for_each_process(answer):
    for name, own in pd.DataFrame(collisions(3000)).groupby("process"):
        own.drop(columns="process").rename(columns={"weight": "mcWeight"}).to_parquet(
            f"{name}.mc.parquet", index=False
        )
    found = answer("design *.mc.parquet --process file --signal signal --bins 4")
    assert found["features"] == ["mass", "momentum", "jets"]
    assert np.sum(found["templates"]["yields"], axis=1) == pytest.approx([900, 60, 400])


def test_knee_report(answer, tmp_path):
    pd.DataFrame({"<script>": range(1, 9), "$x_$": [90, 52, 25, 9, 8, 7.2, 6.6, 6.1]}).to_csv(
        "curve.csv", index=False
    )
    assert answer("knee curve.csv --report page.html")["knee_x"] == 4
    page = (tmp_path / "page.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "data:image" in page
