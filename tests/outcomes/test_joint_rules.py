"""Rules on all features together against an outcome: text, dates, floors and honest figures."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest

import suffice as sf
from suffice.cli import run
from suffice.samples import loans
from suffice.sklearn import InformationBinner


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def passengers(rng):
    n = 1200
    table = pd.DataFrame(
        {
            "sex": rng.choice(["female", "male"], n),
            "age": np.where(rng.random(n) < 0.2, np.nan, rng.integers(1, 80, n)),
            "deck": pd.Categorical(rng.choice([1, 2, 3, 4], n)),
            "sailed": np.datetime64("2021-06-01") + rng.integers(0, 40, n),
            "alone": rng.random(n) < 0.5,
        }
    )
    return table.assign(survived=rng.random(n) < np.where(table["sex"] == "female", 0.75, 0.2))


def command(capsys, *words):
    assert run([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_training_rates_are_judged_on_held_out_rows(rng):
    x = rng.normal(size=2000)
    y = rng.random(2000) < np.where(x > 0, 0.7, 0.3)
    assert sf.fit_edges(x, outcome=y, n_bins=2, validation=(x, ~y)).validation_efficiency < -0.3
    shuffled = [
        sf.fit_edges(x[:330], outcome=rng.permutation(y[:330]), n_bins=8, validation=0.25) for _ in range(8)
    ]
    assert np.mean([fit.validation_efficiency for fit in shuffled]) < 0


def test_text_counts_and_the_saved_rule_is_fitted_on_all_rows(passengers, tmp_path, capsys):
    passengers.to_csv(tmp_path / "ship.csv", index=False)
    words = ["bin", tmp_path / "ship.csv", "--outcome", "survived", "--output", tmp_path / "rule.json"]
    found = command(capsys, *words, "--report", tmp_path / "report.html")
    assert {text.split()[0] for text in found["conditions"]} == {"sex"} and found[
        "validation_efficiency"
    ] > 0.2
    found = command(capsys, *words, "--bins", 5)
    whole = sf.fit_cuts(tmp_path / "ship.csv", outcome="survived", n_bins=5)
    assert tuple(sf.load_rule(tmp_path / "rule.json").conditions()) == whole.conditions
    assert sum(found["report"]["bin_rows"]) == len(passengers)


@pytest.mark.parametrize("round_to", [None, 10, "auto"])
@pytest.mark.parametrize("by", ["outcome", "scores", "score column"])
def test_categories_dates_and_flags_are_cut_in_their_own_terms(passengers, by, round_to):
    features = passengers.drop(columns="survived")
    value = 4.0 * features["deck"].isin([1, 4]) + 2 * (features["sailed"] >= "2021-06-21") + features["alone"]
    options = {"n_bins": 8, "round_to": round_to, "validation": 0.25}
    if by == "outcome":
        fit = sf.fit_cuts(features, outcome=value, **options)
    elif by == "scores":
        fit = sf.fit_cuts(features, (value - 3).to_numpy(), **options)
    else:
        fit = sf.fit_cuts(features.assign(s=value - 3), ["s"], columns=list(features), **options)
    assert fit.conditions[0] == "deck in {2, 3} and sailed < 2021-06-21 and alone is false"
    assert fit.assign(features).tolist() == value.tolist() and fit.validation_efficiency == pytest.approx(1)
    database = sqlite3.connect(":memory:")
    features.to_sql("t", database)
    assert (
        pd.read_sql(f"SELECT {fit.rule.to_sql()} AS bin FROM t", database)["bin"].tolist() == value.tolist()
    )
    database.close()


def test_validation_rows_are_read_with_the_training_rows_labels(passengers):
    later = passengers.sort_values("sex", ascending=False).assign(
        sex=lambda rows: rows["sex"].map({"female": "male", "male": "female"})
    )
    same = sf.fit_edges(passengers, outcome="survived", columns="sex", n_bins=2, validation=passengers[::-1])
    assert same.validation_efficiency == pytest.approx(same.efficiency)
    other = sf.fit_edges(passengers, outcome="survived", columns="sex", n_bins=2, validation=later)
    assert other.validation_efficiency < -0.3


def test_many_labels_of_noise_neither_win_nor_leak_into_the_held_out_figure(rng):
    table = {"shop": rng.integers(0, 200, 3000).astype(str).astype(object) + "x", "x": rng.normal(size=3000)}
    y = rng.random(3000) < np.where(table["x"] > 0, 0.56, 0.44)
    assert sf.fit_cuts(table, outcome=y, n_bins=2).conditions[0].startswith("x <")
    assert sf.fit_edges(table, outcome=y, columns="shop", n_bins=2, validation=0.3).validation_efficiency < 0


def test_default_floors_are_sound_and_give_way(rng):
    x, y = rng.normal(size=330), rng.random(330) < 0.3
    assert sf.fit_edges(x, outcome=y, n_bins=8).report.bin_rows.min() >= 17
    assert sf.fit_edges(x, outcome=y, n_bins=8, min_share=0).report.bin_rows.min() < 10
    assert sf.fit_edges(x, outcome=y, n_bins=8, min_share=0.1).report.bin_rows.min() >= 33
    assert sf.fit_edges(np.arange(330) < 2, outcome=y, n_bins=2).report.bin_rows.tolist() == [328, 2]
    with pytest.raises(sf.InputError, match=r"min_share=0\.2"):
        sf.fit_edges(x, outcome=y, n_bins=8, min_share=0.2)
    assert any(
        "give min_share" in text for text in sf.fit_edges(x, outcome=y, n_bins=3, min_weight=0.05).warnings
    )
    assert "may mean nothing" in sf.fit_edges(x, outcome=y, n_bins="auto").n_bins_reason


def test_the_default_binner_keeps_up_with_quantiles_on_small_tables(rng):
    x = rng.lognormal(size=20_000)
    rates = 1 / (1 + np.exp(1 - np.log(x)))
    excess = []
    for start in range(0, 3000, 300):
        own = slice(start, start + 300)
        y = rng.random(300) < rates[own]
        binned = InformationBinner().fit(x[own, None], y).transform(x[:, None])[:, 0]
        assert np.bincount(binned[own]).min() >= 12
        gains = []
        for bins in (binned, np.digitize(x, np.quantile(x[own], [0.2, 0.4, 0.6, 0.8]))):
            fitted = ((np.bincount(bins[own], y) + y.mean()) / (np.bincount(bins[own]) + 1))[bins]
            gains.append(np.mean(rates * np.log(fitted) + (1 - rates) * np.log1p(-fitted)))
        excess.append(gains[0] - gains[1])
    assert np.mean(excess) > -0.004


def test_the_binner_takes_a_count_for_a_number(rng):
    age = rng.integers(20, 70, (2000, 1))
    binner = InformationBinner(3).fit(age, rng.poisson(age[:, 0] / 10))
    assert binner.report_.rank == 1 and np.diff(binner.rule_.edges) > 8


@pytest.mark.parametrize("n_bins", [None, 2])
@pytest.mark.parametrize("columns", [["sex"], ["sailed"], ["age"], ["sex", "age", "sailed", "deck"]], ids=str)
def test_the_binner_takes_text_and_dates_and_gaps_that_it_never_saw(passengers, columns, n_bins):
    whole = passengers.dropna()
    binner = InformationBinner(n_bins).fit(whole[columns], whole["survived"])
    gaps = passengers[columns].where(passengers["alone"])
    assert np.array_equal(binner.transform(gaps)[:, 0], binner.rule_.assign(gaps))
    assert "sex" not in columns or binner.report_.efficiency > 0.25
    assert binner.n_bins_ == 1 or any("or missing" in text for text in binner.rule_.conditions())


def test_the_command_bins_each_feature_and_its_rule_is_applied(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pl.DataFrame(loans(3000))
    table.write_csv("loans.csv")
    table.with_columns(pl.col("utilisation") * 2).write_parquet("later.parquet")
    words = "bin loans.csv --outcome defaulted --each --output bins.json --later later.parquet --max-bins 3"
    options = ["--special", "-999", "months_since_arrears=-1", "--monotone", "yes", "age=no", "--p-values"]
    found = command(
        capsys, *words.split(), *options, "--cuts", "utilisation,months_since_arrears,purpose,age"
    )
    assert found["features"][0]["name"] == "utilisation" and found["features"][0]["p_value"] == 0.001
    assert found["drift"]["utilisation"]["reading"] == "large"
    assert run(["apply", "bins.json", "loans.csv", "--output", "binned.parquet"]) == 0
    same = sf.bin_features(
        table, "defaulted", max_bins=3, special={"months_since_arrears": -1}, monotone=True
    )
    for name in ("purpose", "months_since_arrears"):
        assert pl.read_parquet("binned.parquet")[f"{name}_bin"].to_list() == same[name].assign(table).tolist()
    assert run(["bin", "loans.csv", "--each"]) == run([*words.split(), "--bins", "3"]) == 2


@pytest.mark.parametrize("outcome", ["survived", "fare", "port"])
def test_a_rule_for_an_outcome_gives_each_bins_rate_or_mean(passengers, rng, outcome):
    n, is_male = len(passengers), passengers["sex"] == "male"
    table = passengers.assign(
        survived=np.where(passengers["survived"], "yes", "no"),
        fare=50 + 9 * is_male + rng.normal(size=n),
        port=np.where(is_male, rng.choice(["a", "b"], n), rng.choice(["a", "b", "c"], n)),
        w=rng.random(n),
    )
    fit = sf.fit_cuts(table, outcome=outcome, columns=["sex", "age"], weights="w", n_bins=3)
    labels = fit.assign(table)
    for name, found in fit.outcomes.values.items():
        label = name.partition("=")[2]
        values = table[outcome].astype(str) == label if label else table[outcome]
        expected = np.bincount(labels, table["w"] * values) / np.bincount(labels, table["w"])
        assert found == pytest.approx(expected)
    if outcome != "port":
        variances = [np.cov(column, aweights=table["w"], ddof=0) for column in (expected[labels], values)]
        assert fit.efficiency == pytest.approx(variances[0] / variances[1])
    text = repr(fit)
    assert "of the variance of" in text and f"{fit.outcomes.measure} of {outcome}" in text
    assert not any(word in text for word in ("optimality", "direction", "scores", "parameter"))


def test_labels_that_are_mostly_numerals_count_in_one_rule(rng, tmp_path, capsys):
    children = rng.choice(["0", "1", "2", "3+"], 400)
    table = pd.DataFrame({"children": children, "x": rng.normal(size=400), "y": children == "3+"})
    table.to_csv(tmp_path / "homes.csv", index=False)
    found = command(capsys, "bin", tmp_path / "homes.csv", "--outcome", "y", "--bins", 2)
    assert "children in {0, 1, 2}" in found["conditions"]
    assert "children in {0, 1, 2}" in sf.fit_cuts(table, outcome="y", n_bins=2).conditions


@pytest.mark.parametrize("codes", [["01234", "1234", "7"], ["250.10", "250.1", "7"], ["00501", "8", "7"]])
def test_codes_in_a_file_keep_their_spelling(rng, tmp_path, codes):
    column = rng.choice(codes, 300)
    table = pd.DataFrame({"code": column, "y": column == codes[0]})
    table.to_csv(tmp_path / "codes.csv", index=False)
    bins = sf.bin_features(tmp_path / "codes.csv", "y", categorical="code")
    assert "Feature column" in repr(bins)
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("codes", database)
        in_sql = [number for (number,) in database.execute(f"SELECT {bins.to_sql()} FROM codes")]
    assert in_sql == bins.assign(table).ravel().tolist() == table["y"].astype(int).tolist()
    with pytest.raises(sf.InputError, match="Read the column as text"):
        bins.assign(pd.read_csv(tmp_path / "codes.csv"))


def test_special_codes_are_used_or_refused(passengers):
    assert "age is 7" in sf.bin_features(passengers, "survived", special={"age": "7"})["age"].conditions
    for special in ({"sailed": "2021-06-01"}, {"age": "unknown"}):
        with pytest.raises(sf.InputError, match="special gives"):
            sf.bin_features(passengers, "survived", special=special)


@pytest.mark.parametrize(
    ("labels", "categorical"),
    [
        (np.array(["a", "a\t", "a\xa0"]), None),
        (np.array(["None", "NAN", "high"]), None),
        (pd.Categorical([True, False, None]), None),
        (np.array([True, False, False]), "x"),
    ],
)
def test_a_frame_its_file_and_sql_agree_on_labels(rng, tmp_path, labels, categorical):
    picks = rng.integers(0, 3, 300)
    table = pd.DataFrame({"x": labels[picks], "y": picks == 0})
    table.to_csv(tmp_path / "table.csv", index=False)
    for source in (table, tmp_path / "table.csv"):
        bins = sf.bin_features(source, "y", categorical=categorical)
        expected = bins.assign(table).ravel().tolist()
        assert not set(np.array(expected)[picks == 0]) & set(np.array(expected)[picks != 0])
        assert bins.assign(sf.open_table(tmp_path / "table.csv")).ravel().tolist() == expected
        with closing(sqlite3.connect(":memory:")) as database:
            table.to_sql("t", database)
            assert [number for (number,) in database.execute(f"SELECT {bins.to_sql()} FROM t")] == expected


def test_too_few_bins_for_the_classes_are_refused_in_those_words(passengers):
    with pytest.raises(sf.InputError, match="2 bins cannot tell 4 classes apart"):
        sf.fit_cuts(passengers, outcome="deck", columns=["age", "sex"], n_bins=2)
