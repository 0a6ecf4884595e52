"""Exports are read back by the programs they are for, and the fits are compared with the formula."""

import dataclasses
import json
import re
import sys

import numpy as np
import pyhf
import pytest
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st

from suffice import InputError, SufficeWarning, Templates

YIELDS = np.array([[2.0, 6, 14, 25, 30], [900, 400, 120, 30, 6], [100, 130, 90, 40, 12]])
TILT = np.array([[0.0], [0.1], [0.05]]) * np.linspace(-1, 1, 5)
PLAIN = Templates(("higgs", "top", "zz"), ("higgs",), YIELDS, 0.3 * YIELDS)
FULL = dataclasses.replace(
    PLAIN, priors={"zz": 0.2}, variations={"jes": (YIELDS * (1 + TILT), YIELDS * (1 - TILT))}
)
FAINT = np.array([[0.005], [1], [1]])
SIGNED = np.array([[-0.2, 6, 14, 25, 30], [900, 400, 120, 30, -0.5], [100, 0, 90, 40, 12]])


def changed(**fields):
    return dataclasses.replace(FULL, **fields)


CASES = {
    "free": PLAIN,
    "priors and shapes": FULL,
    "wide priors": changed(priors={"top": 1.0, "zz": 0.5, "higgs": 0.5}),
    "fixed": changed(priors={"top": 0, "zz": 0}),
    "no simulation error": changed(variances=5 * YIELDS, mc_error=False),
    "poor simulation": changed(variances=2 * YIELDS),
    "two signals": changed(signals=("zz", "higgs"), priors={"top": 0.1}),
    "faint signal": changed(yields=YIELDS * FAINT, variances=0.3 * YIELDS * FAINT**2, variations={}),
    "large yields": changed(yields=YIELDS * 1e3, variations={}),
    "negative yields": changed(yields=SIGNED, variations={"jes": (SIGNED * (1 + TILT), SIGNED * (1 - TILT))}),
    "empty bin": changed(yields=YIELDS * [1, 1, 0, 1, 1], variances=YIELDS * [1, 1, 0, 1, 1], variations={}),
    "one bin": Templates(("s", "b"), ("s",), [[30], [100]], [[1], [9]], {"b": 0.1}),
}


def predicted_error(t):
    rows = dict(zip(t.processes, t.yields, strict=True))
    free = [*t.signals, *(p for p in t.processes if p not in t.signals and p not in t.priors)]
    constrained = [rows[p] * prior for p, prior in t.priors.items()]
    constrained += [(up - down).sum(0) / 2 for up, down in t.variations.values()]
    slopes = np.array([rows[p] for p in free] + constrained)
    variance = t.yields.sum(0) + t.mc_error * t.variances.sum(0)
    information = slopes / np.where(variance > 0, variance, 1) @ slopes.T
    return np.linalg.inv(information + np.diag([0] * len(free) + [1] * len(constrained)))[0, 0] ** 0.5


def load(spec):
    workspace = pyhf.Workspace(spec, validate=True)
    model = workspace.model()
    return model, workspace.data(model)


def curvature_error(model, data, best):
    steps = 1e-3 * np.eye(len(best))[~np.array(model.config.suggested_fixed())]

    def second(a, b):
        return sum(-i * j * model.logpdf(best + i * a + j * b, data)[0] for i in (1, -1) for j in (1, -1))

    hessian = np.array([[second(a, b) for b in steps] for a in steps]) / 4e-6
    poi = steps[:, model.config.poi_index].argmax()
    return np.linalg.inv(hessian)[poi, poi] ** 0.5


@pytest.mark.parametrize("case", CASES)
def test_pyhf_fits_the_workspace_with_the_predicted_error(case):
    templates = CASES[case]
    model, data = load(templates.to_pyhf())
    sigma = predicted_error(templates)
    best = pyhf.infer.mle.fit(data, model)
    assert best[model.config.poi_index] == pytest.approx(1, abs=0.02 * sigma)
    assert curvature_error(model, data, best) == pytest.approx(sigma, rel=0.02)
    assert model.config.suggested_bounds()[model.config.poi_index][1] > 1 + 9 * sigma
    assert data[: templates.n_bins] == pytest.approx(templates.yields.sum(0))


@pytest.mark.parametrize("case", ["free", "priors and shapes", "negative yields", "two signals"])
def test_the_profile_likelihood_rises_by_one_at_the_predicted_error(case):
    model, data = load(CASES[case].to_pyhf())
    sigma = predicted_error(CASES[case])
    least = pyhf.infer.mle.fit(data, model, return_fitted_val=True)[1]
    rises = [
        pyhf.infer.mle.fixed_poi_fit(1 + d, data, model, return_fitted_val=True)[1] for d in (sigma, -sigma)
    ]
    assert np.sqrt(np.array(rises) - least).mean() == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("case", ["negative yields", "faint signal", "empty bin"])
def test_pyhf_fits_fluctuated_data_and_tests_a_hypothesis(case):
    templates = CASES[case]
    model, data = load(templates.to_pyhf())
    for counts in np.random.default_rng(0).poisson(templates.yields.sum(0), (4, 5)):
        best = pyhf.infer.mle.fit([*counts, *model.config.auxdata], model)
        assert abs(best[model.config.poi_index] - 1) < 4 * predicted_error(templates)
    assert pyhf.infer.hypotest(1 + 4 * predicted_error(templates), data, model) < 0.05


def read_card(path):
    """Read a datacard by the grammar in Combine's manual, and check it against its shapes."""
    lines = [line.split() for line in path.read_text("ascii").splitlines() if line[0] not in "#-"]
    heads = ["imax", "jmax", "kmax", "shapes", "bin", "observation", "bin", "process", "process", "rate"]
    assert [line[0] for line in lines[:10]] == heads
    imax, jmax, kmax, shapes, (channel,), observation, channels, processes, numbers, rates = (
        line[1:] for line in lines[:10]
    )
    assert (imax, jmax, channels) == (["1"], [str(len(processes) - 1)], [channel] * len(processes))
    assert [int(number) <= 0 for number in numbers] == [True] + [False] * (len(processes) - 1)
    rest = {line[0]: line[1:] for line in lines[10:]}
    assert len(rest) == len(lines[10:])
    assert len({*processes, "data_obs"}) == len(processes) + 1
    assert all(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) for name in [*processes, *rest])
    assert int(kmax[0]) == sum(line[0] in ("lnN", "shape") for line in rest.values())
    _, _, file_name, nominal, varied = shapes
    with (path.parent / file_name).open("rb") as stream, uproot.open(stream) as file:
        assert set(file.classnames().values()) == {"TH1D"}
        found = {name: (h.values(), h.variances()) for name, h in file.items(cycle=False)}
    expected = {nominal.replace("$PROCESS", name) for name in [*processes, "data_obs"]}
    for name, (kind, *entries) in rest.items():
        if kind == "rateParam":
            assert entries[0] == channel and entries[1] in processes
            assert re.fullmatch(r"1 \[0,\d+\]", " ".join(entries[2:]))
        elif kind == "autoMCStats":
            assert name == channel
        else:
            affected = [p for p, entry in zip(processes, entries, strict=True) if entry != "-"]
            assert affected and kind in ("lnN", "shape")
            for p in affected * (kind == "shape"):
                stem = varied.replace("$PROCESS", p).replace("$SYSTEMATIC", name)
                expected |= {f"{stem}Up", f"{stem}Down"}
    assert set(found) == expected
    assert all(values.min() >= 0 for values, _ in found.values())
    assert [found[p][0].sum() for p in processes] == pytest.approx([float(rate) for rate in rates])
    assert found["data_obs"][0].sum() == pytest.approx(float(observation[0]))
    return processes, rest, found


@pytest.mark.parametrize("case", CASES)
def test_the_datacard_is_well_formed_and_keeps_bin_totals(case, tmp_path):
    templates = CASES[case]
    assert templates.save_combine(tmp_path / "card.txt") == tmp_path / "card.shapes.root"
    processes, rest, found = read_card(tmp_path / "card.txt")
    assert processes[0] == templates.signals[0]
    options = ["0" if templates.mc_error else "-1", *(["0", "2"] if templates.variations else [])]
    assert rest["categories"] == ["autoMCStats", *options]
    assert sum(found[p][0] for p in processes) == pytest.approx(templates.yields.sum(0))
    filled = (templates.yields > 0) | ~templates.is_signal[:, None]
    assert np.array([found[p][1] for p in templates.processes]) == pytest.approx(templates.variances * filled)


def test_the_datacard_states_each_kind_of_uncertainty(tmp_path):
    changed(variations={**FULL.variations, "idle": (YIELDS, YIELDS)}).save_combine(tmp_path / "card.txt")
    _, rest, found = read_card(tmp_path / "card.txt")
    assert list(rest) == ["norm_zz", "jes", "mu_top", "categories"]
    assert np.log(float(rest["norm_zz"][3])) == pytest.approx(0.2)
    assert rest["jes"] == ["shape", "-", "1", "1"]
    assert found["top__jesDown"][0] == pytest.approx((YIELDS * (1 - TILT))[1])


def test_a_negative_background_is_taken_from_the_other_backgrounds():
    samples = CASES["negative yields"].to_pyhf()["channels"][0]["samples"]
    assert [sample["data"][-1] for sample in samples] == pytest.approx([30, 0, 11.5])


def test_negative_yields_that_matter_give_a_warning():
    templates = Templates(
        ("s", "a", "b"), ("s",), [[0, 20], [100, -40], [5, 50]], np.zeros((3, 2)), {"a": 0, "b": 1}
    )
    with pytest.warns(SufficeWarning, match="negative yields") as caught:
        templates.to_pyhf()
    assert caught[0].filename == __file__


def test_histograms_keep_signed_yields_and_variances(tmp_path):
    templates = CASES["negative yields"]
    histograms = templates.to_hist()
    assert np.array_equal([histograms[p].values() for p in templates.processes], SIGNED)
    assert np.array_equal([histograms[p].variances() for p in templates.processes], templates.variances)
    templates.save_histograms(tmp_path / "a:b.root")
    with (tmp_path / "a:b.root").open("rb") as stream, uproot.open(stream) as file:
        assert np.array_equal(file["top"].values(), SIGNED[1])
        assert np.array_equal(file["top"].variances(), templates.variances[1])
        assert np.array_equal(file["top__jesUp"].values(), templates.variations["jes"][0][1])


def named(processes, variations):
    yields = 10 + np.random.default_rng(0).random((len(processes), 3))
    shifts = dict.fromkeys(variations, (yields * 1.1, yields * 0.9))
    return Templates(processes, processes[:1], yields, yields, dict.fromkeys(processes[2:], 0.1), shifts)


def check_names(templates, folder):
    templates.save_combine(folder / "card.txt")
    processes, rest, _ = read_card(folder / "card.txt")
    spelled = templates.exported_names()
    assert processes == list(spelled["processes"].values())
    assert [name for name in rest if rest[name][0] == "shape"] == list(spelled["variations"].values())
    model, _ = load(templates.to_pyhf())
    assert sorted(model.config.samples) == sorted(processes)
    assert len(model.config.parameters) == len(processes) + len(templates.variations) + 2


def test_awkward_names_stay_valid_and_distinct(tmp_path):
    processes = (
        "H → μμ",
        "t t",
        "t_t",
        "t/t",
        "data_obs",
        "4l",
        "",
        "W+",
        "W-",
        "信号",
        "a",
        "a__bUp",
        "x\n#",
    )
    variations = ["lumi", "mu", "r", "b", "mu_t_t_2", "norm_a", "1σ", "staterror_categories", "a", "$MASS"]
    templates = named(processes, variations)
    check_names(templates, tmp_path)
    spelled = templates.exported_names()
    assert [spelled["processes"][p] for p in ("H → μμ", "t_t", "W-", "4l")] == [
        "H_mumu",
        "t_t",
        "W_minus",
        "process_4l",
    ]
    assert not {"lumi", "r", "mu"} & set(spelled["variations"].values())
    assert list(templates.to_hist()) == list(processes)


NAMES = st.text(max_size=6) | st.text("a_2 ", max_size=4)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.lists(NAMES, min_size=2, max_size=4, unique=True), st.lists(NAMES, max_size=3, unique=True))
def test_any_names_stay_valid_and_distinct(tmp_path_factory, processes, variations):
    check_names(named(tuple(processes), variations), tmp_path_factory.mktemp("names"))


def test_cards_with_awkward_file_names_get_a_shapes_file_each(tmp_path):
    cards = [tmp_path / "my card.txt", tmp_path / "my$card.txt"]
    assert len({FULL.save_combine(card) for card in cards}) == 2
    assert all(read_card(card)[0] == list(FULL.processes) for card in cards)


def test_a_failed_export_changes_no_file(tmp_path, monkeypatch):
    shapes = PLAIN.save_combine(tmp_path / "card.txt")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="also an input"):
        FULL.save_combine(tmp_path / "card.txt", iter([shapes]))
    for save in (FULL.save_pyhf, FULL.save_histograms, FULL.save_combine):
        with pytest.raises(InputError, match="also an input"):
            save(shapes, [shapes])
    monkeypatch.setitem(sys.modules, "hist", None)
    with pytest.raises(InputError, match=r"\[hep\]"):
        FULL.save_combine(tmp_path / "card.txt")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_workspace_needs_no_extra(tmp_path, monkeypatch):
    for module in ("pyhf", "hist", "uproot"):
        monkeypatch.setitem(sys.modules, module, None)
    FULL.save_pyhf(tmp_path / "fit.json")
    assert json.loads((tmp_path / "fit.json").read_text()) == FULL.to_pyhf()


def test_templates_describe_themselves():
    assert "900" in repr(FULL)
    assert json.loads(json.dumps(FULL.to_dict()))["yields"] == YIELDS.tolist()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"signals": ("hggs",)}, "'hggs', but the processes are 'higgs', 'top', 'zz'"),
        ({"signals": ()}, "one name or more"),
        ({"processes": ("higgs", "zz", "zz")}, "each once"),
        ({"priors": {"w": 0.1}}, "priors names 'w'"),
        ({"priors": {"zz": -0.1}}, "prior of 'zz'"),
        ({"priors": {"zz": 20}}, "0.1 for 10%"),
        ({"yields": YIELDS.T}, "one row for each process"),
        ({"yields": YIELDS * [1, np.nan, 1, 1, 1]}, "nan for 'higgs' in bin 1"),
        ({"variances": -YIELDS}, "not negative"),
        ({"variations": {"jes": YIELDS}}, r"\(up, down\)"),
        ({"edges": [1, 2]}, "4 inner edges"),
        ({"yields": YIELDS * [[1], [1], [0]]}, "yield of 'zz' is 0"),
        ({"yields": YIELDS * [[1] * 5, [1, 1, 1, 1, 0], [1, 1, 1, 1, 0]]}, "background in bin 4 is 0"),
        ({"channels": {"SR": 3, "CR": 1}}, "4 bins in all, and yields has 5"),
        ({"channels": {"SR": 3, "CR": 2}, "edges": [1, 2, 3, 4]}, "map some of the channels"),
        ({"observed": [1, 2, 3]}, "5 counts"),
        ({"yields": YIELDS * [1, 0, 1, 1, 1], "observed": [1] * 5}, "data in bin 1, where nothing"),
        ({"yields": YIELDS * [1, 1, 1, 1, -1]}, "background in bin 4 is -18"),
    ],
)
def test_bad_templates_are_named(fields, message):
    with pytest.raises(InputError, match=message):
        changed(**fields).to_pyhf()
