"""The study's claims, and that its page quotes what its script measures."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import suffice

ROOT = Path(__file__).parents[1]
study = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks" / "guarded_steps.py")))
PAGE = (ROOT / "docs" / "guarded-steps.md").read_text(encoding="utf-8").replace("−", "-")


def test_a_step_loses_while_its_distortion_and_tangent_improve():
    table, start = study.find_eight_rows()
    step = study.one_step(table, start)
    assert step["change in log det J"] < 0 < step["tangent"] and step["distortion"][1] < step["distortion"][0]
    assert len(step["guard='reject'"]) == 1 and not step["stable after the refusal"]
    assert (np.diff(step["guard='exchange'"]) > 0).all() and step["stable after the moves"]
    assert step["guard='exchange'"][0] == pytest.approx(step["unguarded"][0])
    assert step["and then it"] == "cycles" and study.lloyd(table, start, 3).went_downhill
    assert study.lloyd(table, start, 3, guarded=True).ending == "refused"
    assert all(f"{value:.6f}" in PAGE for value in [*step["unguarded"], *step["guard='exchange'"]])


def test_the_page_quotes_the_census():
    counted = study.census(dict(study.make_problems()))
    assert f"{sum(row[3] for row in counted)} of {study.STARTS * len(counted)}" in PAGE
    assert not any(row[4] for row in counted)


def test_a_folder_of_tables_replaces_the_made_up_ones(tmp_path, monkeypatch):
    with pytest.raises(suffice.InputError, match=r"eight_rows\.csv"):
        study.read_tables(tmp_path)
    table, start = study.find_eight_rows()
    files = {"eight_rows": np.column_stack([*table, start])}
    files |= dict.fromkeys(study.PROBLEMS, np.column_stack(next(study.make_problems())[1])[:60])
    for name, values in files.items():
        header = ",".join(["score_0", "score_1", "weight", "start"][: values.shape[1]])
        np.savetxt(tmp_path / f"{name}.csv", values, delimiter=",", header=header, comments="")
    monkeypatch.setitem(study.study.__globals__, "STARTS", 2)
    summary = study.study(tmp_path, tmp_path / "figure.png")
    assert f"loses {-study.one_step(table, start)['change in log det J']:.6f}" in summary.verdict
    assert {row[0] for row in summary.grids[0].rows} == set(study.PROBLEMS)
    assert {row[5] for row in summary.grids[1].rows if row[1] == "guard='exchange'"} == {"stable"}
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
