"""Datacards are read as Combine reads them, and written back whole."""

import json
import sys
from pathlib import Path

import hist
import numpy as np
import pytest
import uproot
from likelihood.fit_helpers import FAULTS, random_templates

from suffice import InputError, Templates, rebin
from suffice.cli import run

MODELS = Path(__file__).parents[3] / "shared" / "data" / "models"
CARD = """\
A card with a title  # and a comment
imax 3
jmax *
kmax *
------------
shapes *    one   ../in/one.root  h_$PROCESS h_$PROCESS_$SYSTEMATIC  # the first
shapes sig  one   ../in/one.root  h_sig$MASS h_sig$MASS_$SYSTEMATIC
shapes *    two   ../in/two.root  h_$PROCESS
shapes data_obs two ../in/two.root h_Data
shapes * count FAKE
bin         one two count
observation -1  -1  7
bin      one one one  two  count count
process  sig top none top  sig   top
process  0   1   2    1    0     1
rate     -1  -1  0    -1   1.5   6
------------
lumi   lnN    1.03 -         - -   1.03 -
cross  lnN    -    0.9/1.15  - -   -    -
scale  shape? 1    0.5       - 1.1 -    -
side   gmN 11 -    -         - -   -    0.5
k rateParam * top 1.02 [0.5,2]
one autoMCStats 0
theory group = cross
"""


def filled(values, flow=(0, 0)):
    histogram = hist.Hist.new.Reg(len(values), 0, 80).Weight()
    contents = np.r_[flow[0], values, flow[1]]
    histogram.view(flow=True)[...] = np.column_stack([contents, 0.05 * np.abs(contents)])
    return histogram


@pytest.fixture
def card(tmp_path):
    x = np.linspace(0, 1, 8)
    shapes = {"h_top": 200 * np.exp(-3 * x), "h_sig125": 9 * x**2 + 0.1, "h_sig200": 5 * x**4 + 0.1}
    for folder in ("in", "cards", "out"):
        (tmp_path / folder).mkdir()
    with uproot.recreate(tmp_path / "in/one.root") as file:
        file["h_data_obs"] = filled(np.arange(8.0))
        for name, values in shapes.items():
            file[name] = filled(values, (3, 4))
            file[f"{name}_scaleUp"], file[f"{name}_scaleDown"] = (
                filled(values * (1 + s * x)) for s in (0.2, -0.1)
            )
    with uproot.recreate(tmp_path / "in/two.root") as file:
        file["h_top"], file["h_Data"] = filled(50 - 20 * x[:4]), filled([5, 6, 7, 8])
    (tmp_path / "cards/card.txt").write_text(CARD)
    return tmp_path / "cards/card.txt"


def with_lines(card, *lines, **swaps):
    text = CARD + "\n".join(lines) + "\n"
    for old, new in swaps.items():
        text = text.replace(old, new)
    card.write_text(text)
    return rebin(card, mass=125, n_bins=13)


def test_only_the_histograms_and_their_lines_change(card):
    found, out = rebin(card, mass=125, n_bins=6), card.parent.parent / "out/merged.txt"
    found.save(out)
    changed = [
        new for old, new in zip(CARD.splitlines(), out.read_text().splitlines(), strict=True) if old != new
    ]
    assert len(changed) == 4
    assert (
        changed[0] == "shapes *    one   merged.shapes.root  "
        "$CHANNEL/h_$PROCESS $CHANNEL/h_$PROCESS_$SYSTEMATIC  # the first"
    )
    firsts = found.firsts["one"]
    with (
        uproot.open(out.with_suffix(".shapes.root")) as new,
        uproot.open(out.parent.parent / "in/one.root") as old,
    ):
        for name, given in old.items(cycle=False):
            merged = new[f"one/{name}"]
            assert merged.values() == pytest.approx(np.add.reduceat(given.values(), firsts))
            assert merged.variances() == pytest.approx(np.add.reduceat(given.variances(), firsts))
            assert (
                merged.axis().edges().tolist()
                == found.edges["one"].tolist()
                == [10 * k for k in [*firsts, 8]]
            )
        assert new["one/h_top"].values(flow=True)[[0, -1]].tolist() == [3, 4]
        assert new["two/h_Data"].values().sum() == 26
    assert rebin(out, mass=125, n_bins=6).figures.to_dict() == found.figures.to_dict()
    assert rebin(out, mass=200, n_bins=6).limit == found.apply(card, mass=200).limit > 1.5 * found.limit


def test_a_card_merged_to_its_own_bins_keeps_its_histograms(card, tmp_path):
    rebin(card, mass=125, n_bins=13).save(tmp_path / "same.txt")
    with uproot.open(tmp_path / "same.shapes.root") as new, uproot.open(tmp_path / "in/one.root") as old:
        assert all(new[f"one/{name}"].to_hist() == given.to_hist() for name, given in old.items(cycle=False))


@pytest.mark.parametrize("templates", [*FAULTS.values(), random_templates(1), random_templates(2)])
def test_an_exported_card_is_the_same_fit_as_the_workspace(templates, tmp_path):
    templates.save_combine(tmp_path / "card.txt")
    read = rebin(tmp_path / "card.txt", n_bins=templates.n_bins)
    if templates is FAULTS["process removed"]:
        assert read.limit < 0.9 * templates.limit and "'c' turns negative" in templates.figures.cautions[0]
        return
    assert (read.sigma, read.limit) == pytest.approx((templates.sigma, templates.limit), rel=0.02)
    # A huge signal pulls nuisances to their bounds, which the two tools set differently.
    assert read.significance == pytest.approx(
        templates.significance, rel=0.02 if read.significance < 20 else 0.05
    )


def counting(tmp_path, *lines, rates="10 100"):
    head = ["bin a", "observation 3", "bin a a", "process s b", "process 0 1", f"rate {rates}"]
    (tmp_path / "count.txt").write_text("\r\n".join([*head, *lines]))
    return rebin(tmp_path / "count.txt")


@pytest.mark.parametrize(
    ("lines", "spread"),
    [
        (["n lnN - 1.2"], 100 * np.log(1.2)),
        (["n lnN - 0.9/1.3"], 50 * np.log(1.3 / 0.9)),
        (["n gmN 24 - 4"], 20),
        (["n gmM - 0.3"], 30),
        (["n trG - 0.3"], 30),
        (["k rateParam a b 1", "k param 1 0.25"], 25),
        (["k rateParam a b (@0*@0/(2*@1)) x,y", "x extArg 2 [0,9]", "x param 2 0.1", "y extArg 2"], 10),
        (["n lnN - 1.2", "nuisance edit freeze n.*"], 0),
        (["n lnN - 1.2", "nuisance edit drop b * n"], 0),
        (["nuisance edit add b a n lnN 1.2"], 100 * np.log(1.2)),
        (["n lnN - 1.2", "m lnN - 1.0", "nuisance edit rename n o", "nuisance edit freeze o"], 0),
    ],
)
def test_each_kind_of_line_gives_its_error(lines, spread, tmp_path):
    assert counting(tmp_path, *lines).sigma == pytest.approx(np.hypot(110**0.5, spread) / 10)


def test_sparse_bins_get_poisson_errors_from_the_threshold(tmp_path):
    Templates(("s", "b"), ("s",), [[30], [10]], [[0], [10]], {"b": 0}).save_combine(tmp_path / "card.txt")
    text = (tmp_path / "card.txt").read_text()
    (tmp_path / "card.txt").write_text(text.replace("autoMCStats 0", "autoMCStats 10"))
    expected = 2 * (40 * np.log(40 / 25) + 10 * np.log(10 / 25))
    assert rebin(tmp_path / "card.txt").significance == pytest.approx(expected**0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("lines", "swaps", "message"),
    [
        (["index discrete"], {}, "Line 25 of .*'index' is of the kind 'discrete'"),
        (["pull constr @0-1 {k} 0.1"], {}, "'pull' is of the kind 'constr'"),
        (["f rateParam one top __import__('os').mkdir('ran') k"], {}, "the formula"),
        (["f rateParam one top (@0*@1) k,absent"], {}, "needs 'absent'"),
        (["nuisance edit merge top one lumi cross"], {}, "edit merge"),
        (["short lnN 1.1 1.1"], {}, "needs 8 entries"),
        (["odd lnN 1.1 - - - - 1,1"], {}, "'1,1' is not a number"),
        (["tilt shape - 1 - - - -"], {}, "no histogram 'h_top_tiltUp'"),
        ([], {"h_Data": "w:data"}, "RooWorkspace"),
        ([], {"two.root": "three.root"}, "three.root, which is not in"),
        ([], {"process  0   1   2    1    0": "process  3   1   2    1    3"}, "no signal. Give a process"),
        ([], {"rate  ": "rates "}, "no rate line"),
    ],
)
def test_what_cannot_be_merged_is_named(card, lines, swaps, message, monkeypatch):
    monkeypatch.chdir(card.parent)
    with pytest.raises(InputError, match=message):
        with_lines(card, *lines, **swaps)
    assert not Path("ran").exists()


def test_a_mass_is_asked_for_and_damage_is_named(card):
    with pytest.raises(InputError, match="Give mass="):
        rebin(card)
    shapes = card.parent.parent / "in/one.root"
    shapes.write_bytes(shapes.read_bytes()[:3000])
    with pytest.raises(InputError, match=r"one\.root, which may be damaged"):
        rebin(card, mass=125)


def test_inputs_are_never_overwritten_and_a_failure_leaves_nothing(tmp_path, monkeypatch):
    FAULTS["two channels"].save_combine(tmp_path / "card.txt")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    found = rebin(tmp_path / "card.txt")
    for name in ("card.txt", "card.dat"):
        with pytest.raises(InputError, match="also an input"):
            found.save(tmp_path / name)
        with pytest.raises(InputError, match="also an input"):
            found.apply(FAULTS["two channels"]).save(tmp_path / "card.txt")
    output = ["--output", str(tmp_path / "new.txt"), "--report", str(tmp_path / "new.shapes.root")]
    assert run(["rebin", str(tmp_path / "card.txt"), *output]) == 2
    monkeypatch.setitem(sys.modules, "uproot", None)
    with pytest.raises(InputError, match=r"\[hep\]"):
        found.save(tmp_path / "new.txt")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(not MODELS.is_dir(), reason="the public models are not here")
@pytest.mark.parametrize(
    ("path", "mass", "limit"),
    [("cms_bbh_tutorial/combined.txt", 200, 0.7988), ("cms_hww_2011/comb_hww.txt", 130, 0.9844)],
)
def test_public_cards_have_combines_limit(path, mass, limit):
    assert rebin(MODELS / path, mass=mass).before.limit == pytest.approx(limit, rel=0.005)


def test_two_shapes_lines_for_one_column_are_refused(card):
    with pytest.raises(InputError, match=r"Line 11 .* line 10 already gives the shapes"):
        with_lines(card, FAKE="FAKE\nshapes * count FAKE")


def test_a_comment_ends_only_with_its_line(card):
    assert with_lines(card, "# was:\f old lnN 2 2 2 2 2 2").sigma == with_lines(card).sigma


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["q rateParam one top 1 [5,0]"], "lower end first"),
        (["q unif 1 0 - 0.1 - - - -"], "lower end first"),
        (["q rateParam one Top 1"], "'Top' matches no process"),
        (["One autoMCStats 0"], "'One' matches no channel"),
        (["q gmN -1 - - - - - 1"], "cannot hold -1 events"),
        (["q rateParam one top (1/@0) z", "z extArg 0"], "divides by 'z'"),
    ],
)
def test_lines_that_make_no_fit_are_refused(card, lines, message):
    with pytest.raises(InputError, match=message):
        with_lines(card, *lines)


def test_data_under_another_name_are_not_left_behind(card):
    with pytest.raises(InputError, match="no histogram 'h_data_obs'"):
        with_lines(card, **{"shapes data_obs two": "shapes Data two"})


def test_a_rate_that_is_not_the_sum_of_its_histogram_is_named(card):
    def is_named(result):
        return any("'top in one' is not its histogram's sum" in warning for warning in result.warnings)

    assert is_named(with_lines(card, **{"-1  -1  0": "-1  99  0"})) and not is_named(with_lines(card))


def test_a_process_cannot_be_both_signal_and_background(card):
    with pytest.raises(InputError, match="'top' is numbered as a signal in one channel"):
        with_lines(card, **{"1    0     1": "1    0    -1"})


def test_a_rate_parameter_is_frozen_by_its_new_name(card):
    renamed = with_lines(card, "nuisance edit rename k q", "nuisance edit freeze q")
    assert renamed.sigma == with_lines(card, "nuisance edit freeze k").sigma < with_lines(card).sigma


def test_a_saved_merge_is_refused_for_other_edges(card, tmp_path, capsys):
    saved, path = rebin(card, mass=125, n_bins=6).to_dict(), tmp_path / "merge.json"
    for last, status in ((80, 0), (90, 2)):
        saved["old_edges"]["one"][-1] = last
        path.write_text(json.dumps(saved))
        assert run(["rebin", str(card), "--mass", "125", "--like", str(path)]) == status
    assert "other edges" in capsys.readouterr().err
