"""A named column has its role. A default choice lists what it leaves out, or asks."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import reference
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st

import suffice as sf
from suffice.cli import run

N = 600
RNG = np.random.default_rng(0)
SCORES = pd.DataFrame(RNG.normal(size=(N, 2)), columns=["a", "b"])
WEIGHTS = RNG.uniform(0.5, 1.5, N)
EXTRAS = {
    "xsec": RNG.normal(size=N),
    "scale": RNG.normal(size=N),
    "run": RNG.normal(size=N),
    "eventNumber": np.arange(N) * 7,
    "pid": RNG.permutation(10**6)[:N],
    "bin": RNG.integers(0, 5, N),
    "weight_up": WEIGHTS * RNG.uniform(1, 1.2, N),
    "lumi_times": 140 * WEIGHTS,
    "passed": RNG.random(N) < 0.5,
}
MEASURED = ("xsec", "scale", "run")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(capsys):
    def call(line):
        code = run([*line.split(), "--json"])
        out, err = capsys.readouterr()
        return json.loads(out) if code == 0 else err

    return call


def every_form(frame):
    frame.to_csv("table.csv", index=False)
    frame.to_parquet("table.parquet", index=False)
    with uproot.recreate("table.root") as file:
        file.mktree("events", frame.dtypes.to_dict()).extend({name: frame[name].to_numpy() for name in frame})
    files = ["table.csv", "table.parquet", "table.root", sf.open_table("table.csv")]
    return [frame, pl.from_pandas(frame), dd.from_pandas(frame, npartitions=3), *files]


@settings(max_examples=8)
@given(
    extras=st.lists(st.sampled_from(sorted(EXTRAS)), unique=True, max_size=5),
    weight=st.sampled_from(["weight", "w", "mass", "id"]),
    order=st.randoms(use_true_random=False),
)
def test_every_form_of_a_table_gives_the_same_roles_and_answer(extras, weight, order):
    frame = SCORES.assign(**{weight: WEIGHTS}, **{name: EXTRAS[name] for name in extras})
    frame = frame[order.sample(list(frame), len(frame.columns))]
    scores = [name for name in frame if name in ("a", "b", *MEASURED)]
    expected = sf.fit_quantizer(frame[scores].to_numpy(), weights=WEIGHTS, n_bins=8)
    fits = [sf.fit_quantizer(form, weights=weight, n_bins=8) for form in every_form(frame)]
    for fit in fits:
        assert dict(fit.roles) == dict(fits[0].roles) and set(fit.roles) == set(frame)
        assert fit.roles.of("score") == tuple(scores) and fit.roles[weight] == "weight"
        assert fit.efficiency == pytest.approx(expected.efficiency, abs=1e-9)


@settings(max_examples=6)
@given(st.permutations(["weight", "bin", "eventNumber", "xsec", "w", "Unnamed_0", "mcWeight", "weight_up"]))
def test_renaming_a_named_column_changes_nothing(names):
    counts = np.arange(N)[::-1]
    plain = SCORES.assign(c=WEIGHTS, d=counts, e=WEIGHTS**2)
    expected = sf.fit_cuts(plain[["d", "e"]].to_numpy(), SCORES.to_numpy(), weights=WEIGHTS, n_bins=4)
    first, second, weight, *features = names[:5]
    for form in every_form(plain.set_axis(names[:5], axis=1)):
        fit = sf.fit_cuts(form, [first, second], columns=features, weights=weight, n_bins=4)
        assert fit.efficiency == pytest.approx(expected.efficiency, abs=1e-9)
        assert fit.rule.cuts == expected.rule.cuts and fit.rule.names == tuple(features)


def test_a_result_prints_what_it_left_out_and_why():
    frame = SCORES.assign(weight=WEIGHTS, note="x", **{k: EXTRAS[k] for k in ("pid", "weight_up")})
    for verb in (sf.fit_quantizer, sf.optimize_partition):
        text = repr(verb(frame, weights="weight", n_bins=4))
        assert "note (text), pid (an identifier), weight_up (weights)" in text
    labels = (frame["a"] > 0).to_numpy()
    for result in (
        sf.choose_n_bins(frame, weights="weight", max_bins=4),
        sf.information_report(frame, labels, "weight"),
        sf.retention_uncertainty(frame, labels, weights="weight"),
        sf.exchange_stability_report(frame, labels, weights="weight"),
        sf.efficient_score_bound(frame, interest="a", n_bins=3, weights="weight"),
        sf.certify_partition(frame[:20], n_bins=3, weights="weight"),
    ):
        assert result.to_dict()["roles"]["weight_up"] == "not used: weights"
        assert "Score columns" in repr(result)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("w", WEIGHTS / 100),
        ("wt", np.where(RNG.random(N) < 0.2, -1, 1) * WEIGHTS),
        ("scale1fb", WEIGHTS / 1e5),
        ("weight_mc", WEIGHTS),
        ("pileupWeight", WEIGHTS),
        ("norm_2018", WEIGHTS),
    ],
)
def test_a_column_that_may_be_the_weights_stops_the_run(name, values, command):
    frame = SCORES.assign(**{name: values})
    frame.to_csv("scores.csv", index=False)
    message = command("bin scores.csv --bins 4")
    assert repr(name) in message and "--weight" in message and "--unweighted" in message
    with pytest.raises(sf.InputError, match=f"weights='{name}'.*columns="):
        sf.fit_quantizer(frame, n_bins=4)
    weighted = sf.fit_quantizer(SCORES, weights=values, n_bins=4).efficiency
    assert command(f"bin scores.csv --bins 4 --weight {name}")["efficiency"] == pytest.approx(weighted)
    plain = sf.fit_quantizer(SCORES, n_bins=4).efficiency
    assert sf.fit_quantizer(frame, columns=["a", "b"], n_bins=4).efficiency == plain
    assert command("bin scores.csv --bins 4 --scores a b --unweighted")["efficiency"] == pytest.approx(plain)


def test_the_command_takes_only_a_lone_documented_name_for_the_weights(command):
    SCORES.assign(mcWeight=WEIGHTS).to_csv("one.csv", index=False)
    assert command("bin one.csv --bins 4")["roles"]["mcWeight"] == "weight"
    assert command("bin one.csv --bins 4 --scores a mcWeight")["roles"]["mcWeight"] == "score"
    SCORES.assign(mcWeight=WEIGHTS, weight=WEIGHTS**2).to_csv("two.csv", index=False)
    assert "'mcWeight', 'weight'" in command("bin two.csv --bins 4")
    SCORES.assign(w=WEIGHTS).to_csv("short.csv", index=False)
    assert "--weight w" in command("budget short.csv --scores a b")


def test_scores_that_only_resemble_weights_stay_scores():
    share = RNG.beta(1, 3, N)
    descending = np.sort(RNG.normal(0, 9, 4000))[::-1]
    for frame in (
        SCORES.assign(w=RNG.normal(size=N)),
        SCORES.assign(xsec=share),
        SCORES.assign(total=1),
        pd.DataFrame({"a": descending, "b": RNG.normal(size=4000)}),
    ):
        assert sf.fit_quantizer(frame, n_bins=5).roles.of("score") == tuple(frame)
    shares = pd.DataFrame({"W": share, "Z": 1 - share, "weight": WEIGHTS})
    assert sf.fit_quantizer(shares, weights="weight", n_bins=3).roles.of("score") == ("W", "Z")


def test_the_bins_of_an_applied_rule_are_no_score(command):
    SCORES.to_csv("scores.csv", index=False)
    first = command("bin scores.csv --bins 5 --output rule.json")
    command("apply rule.json scores.csv --output binned.csv")
    assert command("bin binned.csv --bins 5")["efficiency"] == first["efficiency"]
    command("apply rule.json scores.csv --output other.csv --column category")
    assert (
        "'category'" in (message := command("bin other.csv --bins 5 --unweighted")) and "--scores" in message
    )


@pytest.mark.parametrize("ids", [np.arange(N), RNG.permutation(3 * N)[:N]], ids=["in order", "shuffled"])
def test_a_body_weight_is_a_feature_and_a_patient_number_is_not(ids, command):
    kilograms = RNG.normal(75, 12, N)
    people = pd.DataFrame({"patient": ids, "weight": kilograms, "age": RNG.integers(18, 90, N)})
    people.assign(ill=np.where(kilograms > 80, "yes", "no")).to_csv("people.csv", index=False)
    found = command("bin people.csv --outcome ill --bins 2")
    assert found["efficiency"] > 0.98 and found["conditions"][0].startswith("weight < ")
    assert found["roles"]["patient"] == "not used: an identifier" and found["roles"]["age"] == "feature"
    assert command("bin people.csv --outcome ill --edges patient --bins 2")["roles"]["patient"] == "feature"


def test_distinct_whole_numbers_that_are_sparse_are_a_measurement():
    incomes = np.unique(RNG.lognormal(11, 1, 80).round())
    people = {"income": incomes, "age": RNG.normal(50, 9, len(incomes)), "rich": incomes > 60_000}
    assert sf.fit_cuts(people, outcome="rich", n_bins=2).roles["income"] == "feature"


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_labels_that_differ_in_case_are_named_and_na_is_missing(form):
    with pytest.raises(sf.InputError, match=r"'Yes', 'yes', which differ only in case.*--define"):
        sf.outcome_scores(form(["Yes", "no", "yes", "no"]))
    with pytest.raises(sf.InputError, match="missing or infinite in 1 of 4 rows, first at row 2"):
        sf.outcome_scores(form(["yes", "no", "NA", "no"]))
    assert sf.outcome_scores(form(["none", " mild", "mild ", "none"])).names == ("outcome=none",)


def test_the_advice_for_two_spellings_works(command):
    ill = np.where(SCORES["a"] > 0, np.where(np.arange(N) % 2, "Yes", "yes"), "no")
    SCORES.assign(ill=ill).to_csv("people.csv", index=False)
    assert "'Yes', 'yes'" in command("bin people.csv --outcome ill --bins 2")
    found = command("bin people.csv --define label=lower(ill) --outcome label --cuts a b --bins 2")
    assert found["efficiency"] > 0.98


def test_a_rule_records_its_selection_and_definitions(command):
    frame = SCORES.assign(x=SCORES["a"] + 3, w=WEIGHTS, lumi=2.0)
    frame.to_csv("events.csv", index=False)
    options = "--scores a b --define z=x*x --define both=w*lumi --weight both --where x>2"
    found = command(f"bin events.csv --edges z --bins 4 {options} --output rule.json")
    rule, kept = sf.load_rule("rule.json"), frame[frame["x"] > 2]
    assert (rule.definitions, rule.selection) == ({"z": "x*x"}, "x>2")
    expected = reference.efficiency(kept[["a", "b"]].to_numpy(), rule.assign(kept), kept["w"].to_numpy())
    assert found["efficiency"] == pytest.approx(expected)
    table = sf.open_table("events.csv", where="x > 2")
    assert np.array_equal(rule.assign(table), rule.assign(kept))
    report = sf.information_report(table, rule, "w", columns=["a", "b"])
    assert report.efficiency == pytest.approx(expected)


@pytest.mark.parametrize("verb", [sf.fit_edges, sf.fit_cuts])
def test_a_report_takes_any_rule(verb):
    frame = SCORES.assign(x=SCORES["a"] + RNG.normal(size=N), w=WEIGHTS)
    fit = verb(frame, columns="x", weights="w", n_bins=4)
    expected = reference.efficiency(SCORES.to_numpy(), fit.assign(frame), WEIGHTS)
    for form in every_form(frame):
        assert sf.information_report(form, fit.rule, "w").efficiency == pytest.approx(expected)
    assert sf.information_report(
        frame.assign(k=fit.assign(frame)), "k", "w", columns=["a", "b"]
    ).efficiency == (pytest.approx(expected))
    for scores in (SCORES, SCORES.to_numpy()[:, 0]):
        with pytest.raises(sf.InputError, match="'x'"):
            sf.information_report(scores, fit)
    on_itself = verb(SCORES["a"].to_numpy(), SCORES["a"].to_numpy(), n_bins=3)
    assert sf.information_report(SCORES["a"].to_numpy(), on_itself).efficiency == pytest.approx(
        on_itself.efficiency
    )


def test_every_verb_takes_an_opened_table():
    SCORES.to_csv("de.csv", sep="\t", decimal=",", index=False)
    table = sf.open_table("de.csv", decimal="comma")
    np.testing.assert_allclose(sf.fisher_information(table), sf.fisher_information(SCORES))
    assert (
        sf.optimize_partition(table, n_bins=4).efficiency
        == sf.optimize_partition(SCORES, n_bins=4).efficiency
    )
    weighted = sf.fit_quantizer(table, weights=WEIGHTS, n_bins=4, validation=(table, WEIGHTS))
    assert weighted.efficiency == sf.fit_quantizer(SCORES, weights=WEIGHTS, n_bins=4).efficiency
    apart = sf.fit_edges(SCORES["a"].rename("x"), "de.csv", n_bins=4)
    assert apart.roles.of("score") == ("a", "b") and apart.roles["x"] == "feature"


@pytest.mark.parametrize("index", [np.arange(0, 2 * N, 2), RNG.normal(size=N)], ids=["a range", "stored"])
def test_a_named_index_in_parquet_is_used_only_if_named(index):
    frame = SCORES.set_axis(pd.Index(index, name="t")).assign(ill=(SCORES["a"] > 0).to_numpy())
    frame.to_parquet("t.parquet")
    np.testing.assert_allclose(sf.fisher_information("t.parquet"), sf.fisher_information(frame))
    roles = sf.fit_cuts("t.parquet", outcome="ill", n_bins=2).roles
    assert (roles["t"], roles.of("feature")) == ("not used: a row index", ("a", "b"))
    assert sf.fit_edges("t.parquet", columns="t", n_bins=2).roles["t"] == "feature"


def test_a_lone_column_and_a_measured_level_are_scores():
    assert sf.fisher_information(pd.Series(np.arange(N), name="s")) == np.square(np.arange(N)).sum()
    frame = SCORES.assign(level_0=np.arange(N) % 3, level_1=EXTRAS["scale"])
    assert sf.fit_quantizer(frame, n_bins=4).roles.of("score") == ("a", "b", "level_1")


@pytest.mark.parametrize("is_named", [False, True])
def test_a_copy_of_the_weights_is_known_though_the_first_sample_has_one_weight(is_named):
    weights = np.repeat([0.5, 0.1], 1500)
    frame = pd.DataFrame({"a": RNG.normal(size=3000), "total": 1.5, "norm": 3 * weights})
    for form in every_form(frame.assign(k=weights) if is_named else frame):
        roles = sf.fit_quantizer(form, weights="k" if is_named else weights, n_bins=3).roles
        assert (roles.of("score"), roles["norm"]) == (("a", "total"), "not used: a copy of the weights")


def test_a_factor_of_the_weights_is_not_taken_for_a_score(command):
    with pytest.raises(sf.InputError, match=r"'w'.*a factor in the weights"):
        sf.fisher_information(SCORES.assign(w=WEIGHTS), WEIGHTS * (SCORES["a"] > 0))
    SCORES.assign(weight=WEIGHTS, k=1 + SCORES["b"] ** 2 / 9).to_csv("t.csv", index=False)
    line = "bin t.csv --bins 3 --define w=weight*k"
    assert "'k' of t.csv could be a score, or a factor" in command(f"{line} --weight w")
    assert "--weight w " in command(f"{line} --scores a b")
    assert command(f"{line} --scores a b --weight w")["roles"]["w"] == "weight"


@pytest.mark.parametrize(("cell", "said"), [(np.nan, "the cell is empty"), (np.inf, "'inf' is not a finite")])
def test_a_bad_score_beside_weights_is_named_by_its_cell(cell, said):
    frame = SCORES.assign(w=WEIGHTS)
    frame.loc[[3, 7], "b"] = cell
    frame.loc[3, "w"] = 0
    frame.to_csv("t.csv", index=False)
    with pytest.raises(sf.InputError, match=f"t.csv, line 9, column 'b': {said}"):
        sf.fisher_information(sf.open_table("t.csv", where="w >= 0"), "w")


def test_an_infinite_feature_is_never_taken_for_missing():
    frame = SCORES.assign(x=np.where(np.arange(N) % 9, SCORES["a"], np.nan))
    fit = sf.fit_edges(frame, columns="x", n_bins=3)
    frame.loc[[1, 2], "x"] = np.inf, -np.inf
    for form in every_form(frame):
        with pytest.raises(sf.InputError, match="inf"):
            sf.fit_edges(form, columns="x", n_bins=3)
    sf.apply_rule(fit, "table.csv", "out.csv")
    expected = fit.assign(frame).tolist()
    assert expected[:3] == [3, 2, 0]
    assert pd.read_csv("out.csv")["bin"].tolist() == fit.assign(sf.open_table("out.csv")).tolist() == expected


def test_a_report_takes_rules_on_categories_dates_and_derived_features():
    frame = SCORES.assign(
        group=np.where(SCORES["a"] > 0, "x", "y"),
        code=pd.Categorical(np.digitize(SCORES["b"], [-1, 1]) * 7 % 5),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta((SCORES["b"] * 99).round(), "D"),
    )
    frame.to_csv("t.csv", index=False)
    for features in (["group", "day"], ["code"]):
        fit = sf.fit_cuts(frame, ["a", "b"], columns=features, n_bins=3)
        for form in (frame, "t.csv", dd.from_pandas(frame, npartitions=2)):
            assert sf.information_report(form, fit).efficiency == pytest.approx(fit.efficiency)
    rule = sf.EdgeRule([-1, 1], ["z"], definitions={"t": "a + b", "z": "2 * t"})
    expected = reference.efficiency(SCORES.to_numpy(), rule.assign(SCORES))
    SCORES.to_csv("scores.csv", index=False)
    for form in (SCORES, "scores.csv"):
        report = sf.information_report(form, rule)
        assert report.roles.of("score") == ("a", "b") and report.efficiency == pytest.approx(expected)


def test_a_report_on_a_fit_keeps_its_scores_and_asks_for_its_weights():
    frame = SCORES.assign(weight=WEIGHTS)
    cuts = sf.fit_cuts(frame, ["a", "b"], columns="a", weights="weight", n_bins=3)
    for fit in (cuts, sf.fit_quantizer(frame, weights="weight", n_bins=3)):
        assert sf.information_report(frame, fit, "weight").efficiency == pytest.approx(fit.efficiency)
        with pytest.raises(sf.InputError, match="weights='weight'"):
            sf.information_report(frame, fit)


def test_a_rule_without_names_reads_the_numbers_but_no_weights(command):
    fit = sf.fit_quantizer(SCORES.to_numpy(), n_bins=3)
    fit.save("rule.json")
    frame = SCORES.assign(weight=WEIGHTS, passed=EXTRAS["passed"])
    frame.to_csv("t.csv", index=False)
    assert command("apply rule.json t.csv --output out.csv")["columns"] == ["a", "b"]
    frame.assign(c=EXTRAS["scale"]).to_csv("t.csv", index=False)
    assert "--inputs" in command("apply rule.json t.csv --output out.csv")
    assert sf.apply_rule(fit, "t.csv", "out.csv", inputs=SCORES.columns).columns == ["a", "b"]


def test_slips_in_arguments_are_named(command):
    SCORES.to_csv("t.csv", index=False)
    for slip, said in [
        ({"sep": ";"}, "'separator'"),
        ({"define": "c=a"}, "maps"),
        ({"options": {}}, "keyword"),
    ]:
        with pytest.raises(sf.InputError, match=said):
            sf.open_table("t.csv", **slip)
    for data in (SCORES, 5):
        with pytest.raises(sf.InputError, match="paths of files"):
            sf.open_table(data)
    with pytest.raises(sf.InputError, match="no column '3'"):
        sf.fisher_information(SCORES, columns=3)
    with pytest.raises(sf.InputError, match="2 columns without names"):
        sf.fisher_information(SCORES.to_numpy(), columns=[0])
    with pytest.raises(sf.InputError, match="2 columns without names"):
        sf.fit_cuts(SCORES.to_numpy(), SCORES, columns="a", n_bins=2)
    for other in "aA":
        assert "twice" in command(f"bin t.csv --bins 3 --prior a=0.1 {other}=0.2")
    assert "Cannot write results" in command("knee t.csv --output knees.root")


@pytest.mark.parametrize(("verb", "table"), [(sf.fit_cuts, SCORES), (sf.fit_edges, SCORES["a"])])
def test_one_table_as_both_features_and_scores_is_cut_on_its_scores(verb, table):
    fit = verb(table, table, n_bins=4, validation=(table, table))
    assert fit.roles["a"] == "score and feature"
    assert fit.efficiency == verb(table.to_numpy(), table.to_numpy(), n_bins=4).efficiency


def test_closed_streams_end_in_a_message_or_in_silence(monkeypatch, capsys):
    SCORES.to_csv("t.csv", index=False)
    monkeypatch.setattr("sys.stderr", None)
    assert run(["bin", "absent.csv"]) == 2 and not capsys.readouterr().out
    monkeypatch.setattr("sys.stdout", None)
    with pytest.raises(sf.InputError, match="Standard output is closed"):
        sf.apply_rule(sf.EdgeRule([0], ["a"]), "t.csv", "-")


def test_a_report_takes_a_budget():
    budget = sf.choose_n_bins(SCORES, max_bins=5)
    assert sf.information_report(SCORES, budget).efficiency == pytest.approx(budget.report.efficiency)
