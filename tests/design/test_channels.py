"""Regions that are fitted together, and the observed data."""

import json

import numpy as np
import pandas as pd
import pytest
from design_helpers import quickly, sums
from matplotlib.figure import Figure

import suffice as sf
from suffice.samples import collisions


def regions(table):
    jets = np.asarray(table["jets"])
    return np.select([jets == 0, jets < 3], ["quiet", "busy"], "control")


@pytest.fixture(scope="module")
def table(outputs, events):
    return outputs.assign(region=regions(events))


def test_channels_share_the_bins_and_a_kept_one_stays_whole(table, tmp_path):
    table = table.copy()
    table.loc[table["region"] == "control", ["signal", "top"]] = np.nan
    leaving = table["region"].mask((table["region"] == "quiet") & (table.index % 20 == 0), "busy")
    variations = {"jets": (sf.Shifted({"region": leaving}), None)}
    design = quickly(table, n_bins=7, channel="region", keep="control", variations=variations)
    own = design.templates
    assert list(own.channels) == ["busy", "control", "quiet"] and own.channels["control"] == 1
    assert own.n_bins == 7 and [channel["name"] for channel in design.to_pyhf()["channels"]] == list(
        own.channels
    )
    design.save(tmp_path / "rule.json")
    rule = sf.load_rule(tmp_path / "rule.json")
    labels = rule.assign(table)
    np.testing.assert_allclose(own.yields, sums(design, labels, table["process"], table["weight"]))
    moved = sums(design, rule.assign(table.assign(region=leaving)), table["process"], table["weight"])
    np.testing.assert_allclose(own.variations["jets"][0], moved)
    assert np.array_equal(np.repeat(list(own.channels), list(own.channels.values()))[labels], table["region"])
    with pytest.raises(sf.InputError, match=r"Row 0 .* none of the rule's channels"):
        rule.assign(table.assign(region="elsewhere"))


def test_a_control_region_pins_a_floating_background():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(0.3, 1, 5000), rng.normal(0, 1, 20_000)]
    process, weights = np.repeat(["signal", "b"], [5000, 20_000]), np.repeat([0.02, 0.1], [5000, 20_000])
    is_control = np.arange(25_000) >= 10_000
    options = {"n_bins": 4, "signal": "signal", "classifier": None}
    alone = sf.design_categories(
        values[~is_control], process[~is_control], weights=weights[~is_control], **options
    )
    joint = sf.design_categories(values, process, weights=weights, channel=is_control, keep=[True], **options)
    assert joint.sigma < alone.sigma / 2
    expected = np.where(is_control, 3, np.digitize(values, joint.edges["False"]))
    assert np.array_equal(joint.assign(values, channel=is_control), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "sideband"}, "keep names 'sideband', but the channels are 'busy', 'control', 'quiet'"),
        ({"keep": ["busy", "control", "quiet"]}, "nothing to design"),
        ({"n_bins": 2}, "all 3 channels"),
        ({"channel": np.arange(12_000) < 8}, "channel 'True' has too little background"),
        ({"channel": None, "keep": "control"}, "there are no channels"),
        ({"channel": ["a", None] * 6000}, "channel is missing at row 1"),
        ({"data": {"continuum": [0.3], "signal": [0.3], "top": [0.4], "region": ["x"]}}, "none of the simul"),
    ],
)
def test_bad_channels(table, options, message):
    with pytest.raises(sf.InputError, match=message):
        quickly(table, **{"channel": "region"} | options)


MASSES = pd.DataFrame(collisions(4000))[["mass", "process", "weight"]]
OBSERVED = pd.DataFrame({"mass": np.random.default_rng(0).normal(126, 9, 7919)})


def everything_shown(design):
    axes = [draw(Figure().add_subplot()) for draw in design.plots().values()]
    drawn = [np.ravel(line.get_ydata()).tolist() for ax in axes for line in ax.lines]
    shown = [repr(design), design._repr_html_(), repr(design.templates), design.to_dict(), drawn]
    return json.dumps(shown)


def test_data_fill_the_exports_and_change_nothing_that_is_shown():
    design, other = (quickly(MASSES, data=rows) for rows in (OBSERVED, OBSERVED[:100] + 5))
    counts = np.bincount(design.assign(OBSERVED))
    assert design.to_pyhf()["observations"][0]["data"] == counts.tolist()
    assert everything_shown(design) == everything_shown(other) and "blind" in repr(design)
    unblinded = quickly(MASSES, data=OBSERVED, unblind=True)
    assert f"{counts.max():,}" in repr(unblinded) and unblinded.to_dict()["observed"] == counts.tolist()
    assert counts.tolist() in [
        np.ravel(line.get_ydata()).tolist() for line in unblinded.plot(Figure().gca()).lines
    ]


@pytest.mark.parametrize(("label", "options"), [("data", {}), ("Data", {}), ("run 2", {"data": "run 2"})])
def test_a_process_called_data_is_the_observation(label, options):
    design = quickly(pd.concat([OBSERVED.assign(process=label), MASSES]), **options)
    assert design.templates.processes == ("continuum", "signal", "top")
    assert design.sigma == quickly(MASSES).sigma and design.templates.observed.sum() == len(OBSERVED)


def test_weighted_data_are_refused():
    with pytest.raises(sf.InputError, match=r"taken for the observation.*has weights"):
        quickly(MASSES.replace({"process": {"top": "data"}}))


@pytest.mark.parametrize("label", ["data_A", "Data2018"])
def test_a_period_of_data_is_not_taken_for_a_background(label):
    with pytest.raises(sf.InputError, match=f"'{label}' looks like observed data"):
        quickly(pd.concat([OBSERVED.assign(process=label, weight=1.0), MASSES]))
    assert label in quickly(MASSES.replace({"process": {"top": label}})).templates.processes


def test_further_events_must_pass_the_selection_of_the_simulation(tmp_path):
    MASSES.to_parquet(tmp_path / "simulation.parquet")
    OBSERVED.to_parquet(tmp_path / "data.parquet")
    table = sf.open_table(tmp_path / "simulation.parquet", where="mass > 120")
    other = sf.OtherSample(MASSES, "process", "weight")
    unselected = [
        {"data": OBSERVED},
        {"data": tmp_path / "data.parquet"},
        {"variations": {"v": (other, None)}},
    ]
    for options in unselected:
        with pytest.raises(sf.InputError, match="selected by 'mass > 120', which some rows of"):
            quickly(table, **options)
    selected = OBSERVED[OBSERVED["mass"] > 120]
    for data in (selected, sf.open_table(tmp_path / "data.parquet", where="mass > 120")):
        assert quickly(table, data=data).templates.observed.sum() == len(selected)
