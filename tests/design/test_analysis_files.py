"""Analysis files, against the same ntuples read by uproot."""

import json

import awkward as ak
import numpy as np
import pytest
import uproot

import suffice as sf
from suffice.cli import run
from suffice.design import sample
from suffice.samples import write_ntuples

SECTIONS = {"signal": 1.5, "continuum": 30, "top": 40}
FILE = """
signal = "signal"
bins = 5
features = ["lead_pt"]
classifier = false
tree = "nominal"
weight = "mcWeight * btag_sf"
where = "lead_pt > 40"
luminosity = 100
sum_of_weights = { tree = "sumWeights", branch = "total" }
keep = "control"

[define]
lead_pt = "jet_pt[1]"

[channels]
search = "n_bjets = 0 AND met < 60"
control = "n_bjets > 0"

[processes.signal]
files = "signal.root"
cross_section = 1.5

[processes.continuum]
files = "cont*.root"
cross_section = 30
prior = 0.1
variations.generator.up = { files = "other/continuum.root" }

[processes.top]
cross_section = 40
samples = [
    { files = "top.root", where = "mass < 130", variations.tail.up.factor = 1.1 },
    { files = "top.root", where = "mass >= 130" },
]

[variations]
jes = { up.tree = "jes_up", down.tree = "jes_down" }
btag = { up.weight = "mcWeight * btag_sf_up", down = {}, processes = ["top"] }
scale = { up.replace = { jet_pt = "jet_pt * 1.1", met = "met + 5" }, down.replace.jet_pt = "jet_pt" }

[data]
files = "data.root"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ntuples")
    write_ntuples(folder, 2000)
    write_ntuples(folder / "other", 1000, seed=1)
    (folder / "analysis.toml").write_text(FILE)
    return folder


@pytest.fixture(scope="module")
def streamed(folder):
    return sf.design_analysis(folder / "analysis.toml")


def changed(folder, old, new):
    assert old in FILE
    (folder / "changed.toml").write_text(FILE.replace(old, new, 1))
    return folder / "changed.toml"


def counted(design, path, tree="nominal", weigh=lambda own: own["btag_sf"], scale=1.0, offset=0.0):
    with uproot.open(path) as file:
        events = file[tree].arrays()
        own = {name: ak.to_numpy(events[name]) for name in events.fields if name != "jet_pt"}
        own |= {"lead_pt": scale * ak.to_numpy(events["jet_pt"][:, 0]), "met": own["met"] + offset}
        weights = np.ones(len(events))
        if path.stem in SECTIONS:
            total = file["sumWeights"]["total"].array()[0]
            weights = own["mcWeight"] * weigh(own) * SECTIONS[path.stem] * 100 / total
    passes = (own["lead_pt"] > 40) & ((own["n_bjets"] > 0) | (own["met"] < 60))
    labels = design.assign({name: column[passes] for name, column in own.items()})
    return np.bincount(labels, weights[passes], design.n_bins)


def assert_templates_are_the_rule_on_every_event(design, folder):
    def table(**options):
        return np.array([counted(design, folder / f"{name}.root", **options) for name in SECTIONS])

    nominal, own = table(), design.templates
    generator = np.array([nominal[0], counted(design, folder / "other/continuum.root"), nominal[2]])
    tagged = np.vstack([nominal[:2], table(weigh=lambda own: own["btag_sf_up"])[2]])
    tail = np.vstack(
        [nominal[:2], table(weigh=lambda own: own["btag_sf"] * (1 + 0.1 * (own["mass"] < 130)))[2]]
    )
    expected = {
        "jes": (table(tree="jes_up"), table(tree="jes_down")),
        "btag": (tagged, nominal),
        "scale": (table(scale=1.1, offset=5), nominal),
        "generator": (generator, 2 * nominal - generator),
        "tail": (tail, 2 * nominal - tail),
    }
    np.testing.assert_allclose(own.yields, nominal)
    np.testing.assert_array_equal(own.observed, counted(design, folder / "data.root"))
    assert set(own.variations) == set(expected)
    for name, sides in expected.items():
        np.testing.assert_allclose(own.variations[name], sides, atol=1e-9, err_msg=name)


def test_templates_are_the_rule_on_every_event(streamed, folder):
    assert_templates_are_the_rule_on_every_event(streamed, folder)
    assert streamed.templates.channels == {"search": 4, "control": 1}
    assert np.array_equal(streamed.templates.variations["scale"][1], streamed.templates.yields)
    assert streamed.rule.definitions["lead_pt"] == "jet_pt[1]" and "lead_pt > 40" in streamed.rule.selection


def test_models_learn_from_a_sample_and_all_events_are_added_up_alike_on_dask(folder, monkeypatch):
    monkeypatch.setattr(sample, "MOST_EVENTS", 1500)
    path = changed(folder, '["lead_pt"]\nclassifier = false', '["lead_pt", "mass"]\nevent_id = "eventNumber"')
    local, spread = sf.design_analysis(path), sf.design_analysis(path, scheduler="threads")
    assert_templates_are_the_rule_on_every_event(local, folder)
    np.testing.assert_allclose(spread.templates.varied, local.templates.varied)
    assert spread.sigma == pytest.approx(local.sigma)


def test_a_sum_of_weights_may_be_a_number_or_a_bin(folder, streamed):
    total = float(sf.open_table(folder / "signal.root", tree="sumWeights").read(["total"])["total"][0])
    with uproot.update(folder / "signal.root") as file:
        file["cutflow"] = np.array([1.0, total]), np.arange(3.0)
    for given in (f"{total}", '{ histogram = "cutflow", bin = 2 }'):
        found = sf.design_analysis(changed(folder, "= 1.5", f"= 0.75\nscale = 2\nsum_of_weights = {given}"))
        np.testing.assert_allclose(found.templates.yields, streamed.templates.yields)


def test_the_command(folder, streamed, capsys, tmp_path):
    line = ["design", str(folder / "analysis.toml"), "--json"]
    assert run([*line, "--pyhf", str(tmp_path / "fit.json"), "--report", str(tmp_path / "report.html")]) == 0
    assert json.loads(capsys.readouterr().out)["sigma"] == streamed.sigma
    assert json.loads((tmp_path / "fit.json").read_text()) == streamed.to_pyhf()
    assert (tmp_path / "report.html").read_text().count("<img") == 7
    for extra, message in [
        (["--signal", "top"], "Give it alone"),
        (["--histograms", str(folder / "top.root")], "top.root"),
    ]:
        assert run([*line, *extra]) and message in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("luminosity", "luminosty", "unknown key 'luminosty'. The nearest is 'luminosity'"),
        (
            "prior =",
            "priors =",
            r"\[processes.continuum\] has the unknown key 'priors'. The nearest is 'prior'",
        ),
        ("up.tree", "up.three", "up side of the variation 'jes' has the unknown key 'three'. .* 'tree'"),
        ("[data]", "[data]\nbins = 3", "belongs at the top"),
        ("bins = 5", "bins = 5.5", "bins in the top level must be a whole number or text"),
        ("bins = 5", "bins = ", "not valid TOML.*line 3"),
        ('["top"]', '["tops"]', "names the process 'tops'. The nearest is 'top'"),
        ("luminosity = 100", "", "needs luminosity"),
        ('weight = "mcWeight * btag_sf"', "", "has no weight"),
        (
            "btag_sf_up",
            "btag_up",
            "'top', in .*top.root, on the up side of the variation 'btag': .*no column 'btag_up'",
        ),
        (
            '"jes_down"',
            '"jes_dn"',
            "'signal', in .*signal.root, on the down side .* 'jes': .*no tree 'jes_dn'",
        ),
        ("mcWeight * btag_sf_up", "mcWeight * btag_sf_up * 20", "yield of 'top' in .*top.root from"),
        (
            'continuum.root" }',
            'continuum.root", scale = 9 }',
            "yield of 'continuum' in .*other.continuum.root",
        ),
        ("jet_pt = ", "jet_eta = ", "replaces 'jet_eta', which no feature"),
        ("n_bjets > 0", "n_bjets >= 0", "an event is in the channels 'search', 'control'"),
        ("mass >= 130", "mass < 130", "count twice"),
        ('"signal.root"', '"higgs.root"', "For the process 'signal': There is no file"),
        ('["lead_pt"]', '["jet_pt"]', r"such as jet_pt\[1\]"),
        ('"mcWeight * btag_sf"', '"mcWeight / n_bjets"', "'signal', in .* missing or infinite in entry"),
        ("[processes.top]", "[processes.data]", r"under \[data\]"),
        ('"signal.root"', '"signal.root:nominal"', "names a tree in the file 'signal.root:nominal'"),
        ('"cont*.root"', '"**/cont*.root"', "'generator': .*other.continuum.root is among the nominal files"),
        ('"data.root"', '"signal.root"', "listed for the process 'signal' and for the data"),
        ("variations.tail.up.factor", "scale = 2, variations.tail.up.scale", "Give the change as factor"),
        (
            '{ files = "top.root", where = "mass >= 130" }',
            '{ files = "top_1.root" }, { files = "top_2.root" }',
            r"samples of \[processes.top\] would each get its whole cross_section",
        ),
    ],
)
def test_bad_files_are_named(folder, old, new, message):
    with pytest.raises(sf.InputError, match=message):
        sf.design_analysis(changed(folder, old, new))


def test_a_luminosity_that_would_multiply_nothing_is_refused(tmp_path):
    lines = [line for line in FILE.splitlines() if not line.startswith(("cross_section", "sum_of_weights"))]
    (tmp_path / "analysis.toml").write_text("\n".join(lines))
    with pytest.raises(sf.InputError, match="luminosity multiplies cross sections, and no sample has one"):
        sf.design_analysis(tmp_path / "analysis.toml")
