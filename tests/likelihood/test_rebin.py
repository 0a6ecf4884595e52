"""Merging a workspace's bins: the search against every binning, and what is written back."""

import copy
import dataclasses
import gzip
import itertools
import json
import sys
from pathlib import Path

import numpy as np
import pyhf
import pytest
from likelihood.fit_helpers import FAULTS, PyhfFit, random_templates, random_workspace

from suffice import InputError, SufficeWarning, Templates, rebin
from suffice.cli import run

SPEC = random_workspace(3, (9, 6))
MODELS = Path(__file__).parents[3] / "shared" / "data" / "models"


def every_merge(sizes, count):
    places = [(name, first) for name, size in sizes.items() for first in range(1, size)]
    for chosen in itertools.combinations(places, count - len(sizes)):
        yield {name: [0, *(first for own, first in chosen if own == name)] for name in sizes}


def search(sparse=1.0, scale=1.0):
    """A falling background whose tail has few simulated events."""
    x = np.linspace(0, 1, 30)
    yields = np.array([scale * 0.8 * x**3, 400 * np.exp(-6 * x)])
    return Templates(("s", "b"), ("s",), yields, yields * [[0], [0.05 * sparse]], {"b": 0.1}, edges=x[1:])


@pytest.mark.parametrize(
    ("objective", "figure", "sign"),
    [("error", "sigma", 1), ("discovery", "significance", -1), ("limit", "limit", 1)],
)
def test_each_objective_gets_the_best_of_all_merges(objective, figure, sign):
    spec = random_workspace(1, (6, 4))
    best = min(
        sign * getattr(rebin(spec, firsts=firsts), figure) for firsts in every_merge({"SR": 6, "CR": 4}, 4)
    )
    found = rebin(spec, n_bins=4, objective=objective)
    assert found.n_bins == 4 and sign * getattr(found, figure) == pytest.approx(best, rel=1e-3)


def test_channels_that_share_a_shapefactor_merge_alike_and_best():
    spec = random_workspace(2, (7, 7))
    found = rebin(spec, n_bins=7)
    merges = [dict.fromkeys(("SR", "CR"), own["SR"]) for own in every_merge({"SR": 7}, 3)]
    assert found.sigma == pytest.approx(min(rebin(spec, firsts=firsts).sigma for firsts in merges))
    assert found.firsts["SR"] == found.firsts["CR"] and "fake a gain" in found.warnings[0]
    with pytest.raises(InputError, match="must merge alike"):
        rebin(spec, firsts={"SR": [0, 2], "CR": [0, 3]})


def test_the_merged_workspace_adds_up_and_has_the_quoted_figures():
    given = copy.deepcopy(SPEC)
    found = rebin(given, n_bins=6)
    assert given == SPEC
    old, new = PyhfFit(SPEC), PyhfFit(found.workspace)
    assert (found.before.sigma, found.sigma) == pytest.approx((old.sigma(), new.sigma()), rel=1e-3)
    starts = [*found.firsts["CR"], *(6 + np.array(found.firsts["SR"]))]
    counts = []
    for fit in (old, new):
        point = fit.nominal.copy()
        for name, value in {"shape": -0.7, "rate": 1.4, "k": 0.9, "lumi": 1.02}.items():
            point[fit.model.config.par_slice(name)] = value
        counts.append(fit.model.expected_actualdata(point))
    assert counts[1] == pytest.approx(np.add.reduceat(counts[0], starts))
    seen = [
        pyhf.Workspace(spec).data(fit.model, include_auxdata=False)
        for spec, fit in ((SPEC, old), (found.workspace, new))
    ]
    assert seen[1] == np.add.reduceat(seen[0], starts).tolist()
    errors = [spec["channels"][0]["samples"][1]["modifiers"][-1]["data"] for spec in (SPEC, found.workspace)]
    assert np.square(errors[1]) == pytest.approx(np.add.reduceat(np.square(errors[0]), found.firsts["SR"]))


def test_per_bin_settings_merge_by_yield():
    spec = random_workspace(0, (2, 1))
    spec["channels"][0]["samples"][1]["data"], spec["channels"][0]["samples"][2]["data"] = [30, 10], [10, 30]
    spec["measurements"][0]["config"]["parameters"][2:] = [
        {
            "name": "stat",
            "sigmas": [0.5, 0.1, 0.3],
            "inits": [1, 1, 2],
            "bounds": [[0, 9], [0.2, 2], [0.5, 3]],
        },
        {"name": "fakes_SR", "factors": [10, 30], "auxdata": [12, 28]},
    ]
    merged = rebin(spec, firsts={"SR": [0], "CR": [0]}).workspace["measurements"][0]["config"]["parameters"]
    assert merged[2] == {
        "name": "stat",
        "sigmas": [0.5, pytest.approx(18**0.5 / 40)],
        "inits": [1, 1.25],
        "bounds": [[0, 9], [0.2, 3]],
    }
    assert merged[3] == {"name": "fakes_SR", "factors": [pytest.approx(40)], "auxdata": [pytest.approx(40)]}


@pytest.mark.parametrize("sizes", [(9, 6), (4, 4)])
def test_a_model_merged_to_its_own_bins_is_unchanged(sizes):
    spec = random_workspace(0, sizes)
    spec["observations"].append({"name": "elsewhere", "data": [1, 2]})
    spec["channels"][0]["samples"][1]["modifiers"][-1]["data"][0] = 500
    same = {name: list(range(size)) for name, size in zip(("SR", "CR"), sizes, strict=True)}
    assert json.dumps(rebin(spec, n_bins=sum(sizes)).workspace) == json.dumps(spec)
    assert rebin(spec, n_bins=sum(sizes)).workspace["channels"] is not spec["channels"]
    assert json.dumps(rebin(spec, firsts=same).workspace) == json.dumps(spec)


def test_auto_keeps_all_three_figures_and_needs_every_bin():
    found = rebin(SPEC)

    def worst(result):
        old = result.before
        return max(result.sigma / old.sigma, old.significance / result.significance, result.limit / old.limit)

    assert found.n_bins < 10 and worst(found) <= 1.02
    assert all(
        worst(rebin(SPEC, n_bins=found.n_bins - 1, objective=own)) > 1.02 for own in ("error", "limit")
    )
    assert rebin(SPEC, tolerance=0.2).n_bins < found.n_bins


def test_the_size_of_a_signal_does_not_spoil_the_limit():
    found = rebin(search(scale=100))
    assert found.limit <= 1.02 * found.before.limit
    assert rebin(search(scale=100), objective="error").limit > 1.1 * found.before.limit


def test_observed_data_play_no_part():
    other = copy.deepcopy(SPEC)
    other["observations"][0]["data"] = [0] * 8 + [9999]
    assert rebin(other).to_dict() == rebin(SPEC).to_dict()


def test_floors_hold_and_their_cost_is_that_of_going_without():
    model = search(sparse=40, scale=10)
    with pytest.warns(SufficeWarning, match="floors on each bin's background make"):
        found = rebin(dataclasses.replace(model, mc_error=False), n_bins=6)
    weight, variance = found.templates.background
    assert found.n_bins == 6 and (weight**2 / variance >= 10).all()
    free = rebin(dataclasses.replace(model, mc_error=False), n_bins=6, min_effective_rows=0)
    assert found.floor_cost["limit"] == pytest.approx(found.limit / free.limit - 1) and not free.floor_cost
    assert rebin(model, n_bins=4, min_weight=150).templates.background[0].min() > 150
    for count in (25, 30):
        with pytest.raises(InputError, match="At most 18 would fit"):
            rebin(model, n_bins=count, min_effective_rows=10)


def test_noise_flatters_fine_bins_more():
    x = np.linspace(0, 1, 40)
    yields = np.array([2 + x, 50 + 0 * x])
    found = rebin(Templates(("s", "b"), ("s",), yields, yields * [[0.01], [0.2]]), n_bins=3)
    assert found.noise["before"] > 10 * found.noise["after"] > 0


def test_kept_channels_stay_and_count():
    found = rebin(SPEC, n_bins=9, keep="CR")
    assert found.firsts["CR"] == list(range(6)) and len(found.firsts["SR"]) == 3


def test_templates_keep_their_edges_channels_and_data(tmp_path):
    given = dataclasses.replace(random_templates(0), edges={"SR": [0.5, 0.9]}, observed=[1, 2, 3, 4, 5])
    found = rebin(given, firsts={"CR": [0], "SR": [0, 2]})
    assert found.templates.observed.tolist() == [3, 7, 5] and found.edges["SR"].tolist() == [
        -np.inf,
        0.9,
        np.inf,
    ]
    found.save(tmp_path / "fit.json")
    assert rebin(tmp_path / "fit.json", n_bins=3).limit == pytest.approx(found.limit)


def background_and_patch(strength=1.0):
    background, signals = copy.deepcopy(SPEC), []
    for index, channel in enumerate(background["channels"]):
        signal = channel["samples"].pop(0)
        signal["data"] = [strength * value for value in signal["data"]]
        signal["modifiers"].pop(0)
        signals.append({"op": "add", "path": f"/channels/{index}/samples/0", "value": signal})
    return background, signals


def test_a_signal_grid_is_patched_and_merged_alike():
    background, patch = background_and_patch()
    grid = {"patches": [{"metadata": {"name": f"x{k}"}, "patch": background_and_patch(k)[1]} for k in (1, 2)]}
    found = rebin(background, patch=patch)
    assert rebin(background, patch=grid, patch_name="x1").workspace == found.workspace
    other = found.apply(background, patch=grid, patch_name="x2")
    assert other.firsts == found.firsts and other.limit == pytest.approx(found.limit / 2, rel=1e-3)
    assert (
        found.apply(background).workspace["channels"][0]["samples"]
        == found.workspace["channels"][0]["samples"][1:]
    )
    with pytest.raises(InputError, match=r"no signal.*patch="):
        rebin(background)
    with pytest.raises(InputError, match="'x1', 'x2'"):
        rebin(background, patch=grid)
    with pytest.raises(InputError, match="'SR' has 4 bins in this model, and 9"):
        found.apply(random_workspace(0, (4, 6)))


def test_another_point_is_fitted_by_the_same_measurement():
    spec = copy.deepcopy(SPEC)
    spec["measurements"].append({"name": "top", "config": {**spec["measurements"][0]["config"], "poi": "k"}})
    found = rebin(spec, n_bins=5, measurement="top")
    assert found.apply(spec).sigmas == found.sigmas and list(found.sigmas) == ["k"]


def spoiled(path, value):
    spec = place = copy.deepcopy(SPEC)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("/"))
    for step in steps:
        place = place[step]
    place[last] = value
    return spec


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (
            spoiled("channels/0/samples/1/modifiers/0/type", "spline"),
            {},
            "'shape' in the sample 'top' of 'SR'.*'spline'",
        ),
        (spoiled("channels/0/samples/1/data", [1, 2]), {}, "'top' of 'SR' must be a list of 9 numbers"),
        (spoiled("channels/0/samples/1/data/2", float("nan")), {}, "must be finite"),
        (spoiled("channels/0/samples/1/modifiers/2/data/lo", 0), {}, "positive factors"),
        (spoiled("observations/1/data", [1]), {}, "observation of 'CR'"),
        (spoiled("measurements/0/config/poi", "rate"), {}, "is a normsys"),
        (spoiled("measurements/0/config/parameters/2/inits", [1]), {}, "inits of the parameter 'stat'"),
        (
            spoiled("measurements/0/config/parameters/2", {"name": "fakes_CR", "auxdata": [9] * 6}),
            {},
            "without factors",
        ),
        ({}, {}, "list of channels"),
        (SPEC, {"n_bins": 1}, "from 2 to 15 bins"),
        (SPEC, {"n_bins": 16}, "from 2 to 15 bins"),
        (SPEC, {"keep": ["VR"]}, "'VR', but the channels are 'SR', 'CR'"),
        (SPEC, {"objective": "best"}, "'error', 'discovery', 'limit'"),
        (SPEC, {"tolerance": 2}, "0.02 for 2%"),
        (SPEC, {"mass": 125}, "no meaning for a workspace"),
        (SPEC, {"measurement": "other"}, "has 'fit'"),
        (SPEC, {"patch": [{"op": "remove", "path": "/channels/7"}]}, "does not fit"),
        (SPEC, {"firsts": {"SR": [0, 9], "CR": [0]}}, "stay below 9"),
        ("absent.json", {}, "Cannot read absent.json"),
        (3, {}, "not int"),
    ],
)
def test_bad_input_is_named(model, options, message):
    with pytest.raises(InputError, match=message):
        rebin(model, **options)


def test_the_command_writes_reports_and_repeats_a_merge(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("in.json.gz").write_bytes(gzip.compress(json.dumps(SPEC).encode()))
    assert (
        run(["rebin", "in.json.gz", "--bins", "5", "--output", "out.json", "--report", "r.html", "--json"])
        == 0
    )
    printed, expected = capsys.readouterr().out, rebin(SPEC, n_bins=5)
    assert json.loads(printed)["sigma"] == expected.sigma
    assert json.loads(Path("out.json").read_text()) == expected.workspace
    assert Path("r.html").read_text("utf-8").count("<img") == 3
    Path("merge.json").write_text(printed)
    assert run(["rebin", "in.json.gz", "--like", "merge.json", "--output", "again.json"]) == 0
    assert Path("again.json").read_text() == Path("out.json").read_text()
    assert "Old bins of SR" in capsys.readouterr().out
    assert run(["rebin", "out.json", "--output", "out.json"]) == 2
    with pytest.raises(InputError, match="also an input"):
        rebin("out.json").save("out.json")


def test_the_curve_falls_to_nothing_and_passes_near_the_result():
    found = rebin(SPEC, n_bins=5)
    counts, losses = found.curve
    assert counts[[0, -1]].tolist() == [2, 15] and (np.diff(losses["sigma"]) <= 1e-9).all()
    assert losses["limit"][-1] == 0
    assert losses["sigma"][counts == 5] == pytest.approx(found.sigma / found.before.sigma - 1, abs=0.005)


def test_two_signals_are_both_kept():
    found = rebin(FAULTS["two signals"], tolerance=0.05)
    assert all(found.limits[name] <= 1.05 * found.before.limits[name] for name in "sc")


@pytest.mark.skipif(not MODELS.is_dir(), reason="the public models are not here")
def test_a_public_model_with_placeholder_bins():
    found = rebin(MODELS / "agc_ttbar_ml.json.gz", min_effective_rows=0)
    assert found.before.sigma == pytest.approx(0.0550004, rel=1e-5) and found.n_bins < 120


def test_a_saved_merge_is_refused_for_other_bins(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("merge.json").write_text(json.dumps(rebin(SPEC, n_bins=5).to_dict()))
    Path("finer.json").write_text(json.dumps(random_workspace(3, (12, 6))))
    assert run(["rebin", "finer.json", "--like", "merge.json"]) == 2
    assert "12 bins in this model, and 9" in capsys.readouterr().err


def test_a_report_that_fails_leaves_no_model_behind(tmp_path, monkeypatch):
    def fail(*_):
        raise InputError("The disk is full.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys.modules["suffice.cli.rebin"], "write_page", fail)
    Path("in.json").write_text(json.dumps(SPEC))
    assert run(["rebin", "in.json", "--bins", "5", "--output", "out.json", "--report", "r.html"]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["in.json"]


def test_a_patch_set_fits_only_the_workspace_of_its_digest():
    background, patch = background_and_patch()
    digests = {"sha256": pyhf.utils.digest(background)}
    grid = {"metadata": {"digests": digests}, "patches": [{"metadata": {"name": "x"}, "patch": patch}]}
    assert rebin(background, patch=grid, n_bins=5).sigma == rebin(background, patch=patch, n_bins=5).sigma
    background["channels"][0]["samples"][0]["data"][0] += 1
    with pytest.raises(InputError, match="made for another workspace"):
        rebin(background, patch=grid)


def test_a_shapefactor_whose_channels_are_kept_brings_no_warning():
    spec = random_workspace(2, (7, 7))
    plain = copy.deepcopy(SPEC["channels"][0]["samples"][0])
    spec["channels"].append({"name": "other", "samples": [{**plain, "modifiers": []}]})
    firsts = {"SR": list(range(7)), "CR": list(range(7)), "other": [0]}
    assert not any("fake a gain" in warning for warning in rebin(spec, firsts=firsts).warnings)


def test_reversed_bounds_are_refused():
    spec = copy.deepcopy(SPEC)
    spec["measurements"][0]["config"]["parameters"].append({"name": "k", "bounds": [[5, 0]]})
    with pytest.raises(InputError, match="lower one first"):
        rebin(spec)
