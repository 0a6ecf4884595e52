"""`suffice knee`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from knees.curve_helpers import INERTIA, corner, load_test

from suffice.cli import run
from suffice.tables import open_table

Y = corner(range(40), 14, 0.005)
ROWS = [f"{x},{y:.4f}" for x, y in enumerate(Y)]
TIDY = "\n".join(["load,rate", *ROWS]) + "\n"
COMMAS = TIDY.replace(",", ";").replace(".", ",")
WIDE = "\n".join(["load,rate,cost", *(f"{row},{3 * at}" for at, row in enumerate(ROWS))])
GROUPED = "\n".join(
    ["run,load,rate"]
    + [f"{run},{x},{y}" for x in range(40) for run, y in (("7", Y[x]), ("007", x), ("b", min(x, 25)))]
)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run on a file that holds `text`, and return what is printed."""
    monkeypatch.chdir(tmp_path)

    def call(text, *options, code=0):
        Path("curve.csv").write_text(text, encoding="utf-8")
        assert run(["knee", "curve.csv", *options]) == code
        out, err = capsys.readouterr()
        assert not (out if code else err)
        return json.loads(out) if "--json" in options else out + err

    return call


def test_the_summary_and_the_json(command):
    assert command(TIDY).startswith("Knee at load = 14 (90% interval")
    found = command(TIDY, "--json")
    assert (found["is_clear"], found["knee_x"], found["x_column"], found["y_column"]) == (
        True,
        14,
        "load",
        "rate",
    )


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (TIDY.replace(",", ";"), []),
        ("Load test, March\n" + TIDY, []),
        (TIDY + "\n\n", []),
        (WIDE, ["--x", "Load", "--y", "RATE"]),
        (WIDE, ["--y", "rate"]),
        (COMMAS, []),
        (COMMAS, ["--y", "rate"]),
        ("\ufeff" + "\n".join(ROWS), []),
        ("\ufeff" + "\n".join(row.split(",")[1] for row in ROWS), []),
        ("\n".join([",load,rate", *(f"{at + 100},{row}" for at, row in enumerate(ROWS))]), []),
    ],
)
def test_awkward_files_give_the_tidy_answer(command, text, options):
    found, tidy = command(text, *options, "--json"), command(TIDY, "--json")
    assert (found["n_points"], found["knee_x"], found["knee_y"]) == (40, 14, tidy["knee_y"])


def test_one_column_of_decimal_commas_is_never_split_in_silence(command):
    text = "\n".join(["rate", *(f"{y + 1:.4f}".replace(".", ",") for y in Y)])
    found = command(text, "--y", "rate", "--json")
    assert (found["knee_x"], found["knee_y"]) == (14, pytest.approx(1.9, abs=0.01))


def test_an_empty_cell_is_reported(command):
    found = command(TIDY.replace(f"\n{ROWS[5]}\n", "\n5,\n"), "--json")
    assert (found["knee_x"], found["knee_index"], found["n_missing"]) == (14, 14, 1)


def test_a_saved_index_is_x_when_there_is_no_other(command):
    text = "\n".join([",inertia", *(f"{k},{y}" for k, y in enumerate(INERTIA, 1))])
    assert command(text, "--json")["knee_x"] == 4


@pytest.mark.parametrize("unit", ["D", "h"])
def test_dates_are_x_wherever_they_stand(command, unit):
    times = np.datetime64("2024-01-01", unit) + np.arange(40)
    text = "\n".join(
        ["rate,when", *(f"{y},{time.astype('M8[s]')}" for time, y in zip(times, Y, strict=True))]
    )
    assert np.datetime64(command(text, "--json")["knee_x"]) == times[14]


def test_abstaining_is_no_error(command):
    found = command(WIDE, "--y", "cost", "--json")
    assert (found["is_clear"], found["knee_x"]) == (False, None)
    assert command(TIDY, "--curve", "convex", "--json")["reason"] == "SHAPE_MISMATCH"


def test_all_knees(command):
    text = "\n".join(map(str, np.interp(range(60), [0, 15, 40, 59], [0, 30, 35, 80])))
    assert [knee["knee_x"] for knee in command(text, "--all", "--json")["knees"]] == [15, 40]


def test_log_axes(command):
    text = "\n".join(f"{2**at},{10**y}" for at, y in enumerate(Y))
    assert command(text, "--log-x", "--log-y", "--json")["knee_x"] == 2**14


def test_many_curves_in_one_table(command):
    curves = command(GROUPED, "--by", "run", "--json")["curves"]
    assert [(name, found["knee_x"]) for name, found in curves.items()] == [
        ("7", 14),
        ("007", None),
        ("b", 25),
    ]
    assert command(GROUPED, "--by", "run", "--plot", "runs.svg").startswith(
        "Curves of rate with a knee: 2 of 3."
    )
    assert "run = 007" in Path("runs.svg").read_text()


@pytest.mark.parametrize("name", ["knees.csv", "knees.parquet", "knees.xlsx"])
def test_one_table_of_knees_and_a_bad_curve_in_it(command, name):
    text = GROUPED.replace("\n7,0,", "\n7,0.5,").replace("\nb,0,", "\nb,0.5,")
    command(text, "--by", "run", "--log-x", "--output", name)
    table = open_table(name).read(["run", "reason", "detail"], labels=["run"])
    assert table["run"].tolist() == ["7", "007", "b"]
    assert (table["reason"] == "BAD_INPUT").tolist() == [False, True, False]
    assert "positive" in table["detail"][1]


def test_a_forced_count_known_errors_and_a_level(command):
    text = "\n".join(["load,rate,error", *(f"{row},0.005" for row in ROWS)])
    found = command(text, "--sigma", "error", "--knees", "1", "--confidence", "0.99", "--json")
    assert [knee["knee_x"] for knee in found["knees"]] == [14]
    assert found["segments"][0]["interval"][0] < found["segments"][0]["ci90"][0] < 0.9 / 14
    assert command(TIDY, "--sigma", "5", "--json")["reason"] == "WITHIN_NOISE"


def test_a_quantile_of_raw_readings(command):
    users, latency = load_test()
    text = "\n".join(["users,ms", *(f"{x},{y}" for x, y in zip(users, latency, strict=True))])
    out = command(text, "--quantile", "0.95")
    assert out.startswith("Knee at users = 30 ")
    assert "p95 of ms" in out


def test_cells_with_a_unit_are_read_or_named(command):
    text = "\n".join(
        ["load,rate,other", *(f"{row} {'ms' if at % 2 else 's'},{at % 3}" for at, row in enumerate(ROWS))]
    )
    assert "'rate'" in command(text, code=2)


def test_durations_are_x(command):
    text = "\n".join(["elapsed,rate", *(f"00:{at:02}:00,{y}" for at, y in enumerate(Y))])
    found = command(text, "--json")
    assert (found["x_column"], found["knee_index"]) == ("elapsed", 14)


def test_a_gap_in_a_lone_column_keeps_the_positions(command):
    text = "\n".join(["rate", *('""' if at == 5 else str(y) for at, y in enumerate(Y))])
    assert command(text, "--json")["knee_x"] == 14
    assert command(text.replace('""', ""), "--json")["knee_x"] == 14
    assert "positions" in command(text)


def test_a_plot(command):
    command(TIDY, "--plot", "knee.png")
    assert Path("knee.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (TIDY, ["--y", "speed"], "no column 'speed'"),
        (TIDY, ["--x", "rate", "--y", "Rate"], "both y and x"),
        (WIDE, [], "any of 'rate', 'cost' could be y"),
        (WIDE, ["--y", "load"], "could be x"),
        ("users,latency\n1,\n2,\n3,\n", [], "'latency' of curve.csv is empty"),
        ("users,latency\n1,\n2,\n3,\n", ["--x", "users"], "'latency' of curve.csv is empty"),
        ("users,latency\n,1\n,2\n,3\n", ["--y", "latency"], "'users' of curve.csv is empty"),
        ("name\na\nb\n", [], "no column of numbers"),
        (GROUPED.replace("7,", "a,"), ["--x", "run", "--y", "rate"], "text"),
        (TIDY.replace(ROWS[20], "20,oops"), [], "line 22"),
        (TIDY, ["--log-x"], "positive"),
        (GROUPED, ["--by", "run", "--log-x"], "where run is '7'"),
        (TIDY, ["--all", "--curve", "convex"], "--all"),
        (TIDY, ["--min-probability", "2"], "between 0.5"),
        (TIDY, ["--plot", "curve.csv"], "also an input"),
        (TIDY, ["--plot", "knee.doc"], "'png'"),
        (WIDE, ["--by", "cost", "--plot", "knee.png"], "24 curves"),
        (TIDY, ["--knees", "20"], "n_knees=20"),
        (TIDY, ["--sigma", "0"], "sigma must be positive"),
        (TIDY, ["--sigma", "error"], "no column 'error'"),
        (TIDY, ["--quantile", "95"], "quantile"),
        (TIDY, ["--output", "knees.doc"], "format"),
        (TIDY, ["--output", "knees.csv", "--plot", "knee.doc"], "'png'"),
        (TIDY, ["--sharp"], "--sharp"),
    ],
)
def test_bad_input_gives_one_message(command, text, options, message):
    [line] = command(text, *options, code=2).splitlines()
    assert message in line
    assert [path.name for path in Path().iterdir()] == ["curve.csv"]


def test_a_table_over_the_limit_is_refused(command, monkeypatch):
    monkeypatch.setattr("suffice.knees.inputs.MOST_POINTS", 39)
    assert "curve.csv has more than the limit of 39 points" in command(TIDY, code=2)


def test_standard_input_needs_no_heavy_import():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "suffice", "knee", "-", "--json"],
        input=TIDY,
        capture_output=True,
        text=True,
        check=True,
    )
    assert json.loads(process.stdout)["knee_x"] == 14
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "scipy", "matplotlib", "pandas"}
