import json
import pickle
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import suffice as sf
from suffice.samples import loans

SHARED = Path(__file__).parents[3] / "shared" / "data" / "outcomes"
LOANS = pd.DataFrame(loans(6000, seed=2))
FEATURES, DEFAULTED = LOANS.drop(columns="defaulted"), LOANS["defaulted"]
BINS = sf.bin_features(LOANS, "defaulted", special={"months_since_arrears": -1})


def draw(rates, seed=0):
    return np.random.default_rng(seed).random(len(rates)) < rates


def test_the_made_up_effects_are_found():
    trends = {name: BINS[name].trend for name in ("utilisation", "income", "age")}
    assert trends == {"utilisation": "increasing", "income": "decreasing", "age": "valley"}
    assert [feature.kind for feature in BINS.values()][4:7] == ["category", "date", "flag"]
    assert BINS["income"].conditions[-1] == "income is missing"
    assert BINS["months_since_arrears"].conditions[-1] == "months_since_arrears is -1"
    assert BINS["purpose"].conditions[-1] == "purpose in {business, debts}"
    assert BINS["opened"].edges.dtype == "datetime64[D]"
    assert (BINS.ranking[0], BINS.ranking[-1], BINS["shoe_size"].n_bins) == ("utilisation", "shoe_size", 1)
    assert BINS.table()["feature"].tolist() == list(BINS.ranking)
    assert "rate of defaulted = True" in repr(BINS) and json.dumps(BINS.to_dict(), allow_nan=False)


@pytest.mark.parametrize("name", list(FEATURES))
def test_each_figure_is_that_of_the_rows_which_the_rule_puts_in_the_bin(name):
    feature = BINS[name]
    counts = pd.crosstab(feature.assign(LOANS), DEFAULTED).to_numpy()
    shares = counts / counts.sum(axis=0)
    woe = np.log(shares[:, 1] / shares[:, 0])
    table = feature.table()
    assert table["rows"].tolist() == counts.sum(axis=1).tolist()
    assert np.allclose(table["rate"], counts[:, 1] / counts.sum(axis=1)) and np.allclose(table["woe"], woe)
    assert feature.information_value == pytest.approx((shares[:, 1] - shares[:, 0]) @ woe)
    wilson = [stats.binomtest(k, k + rest).proportion_ci(method="wilson") for rest, k in counts.tolist()]
    assert np.allclose(feature.intervals, wilson)
    assert np.allclose(BINS.transform(LOANS)[name], woe[feature.assign(LOANS[name])])


def test_frames_files_and_the_order_of_rows_give_the_same_rule(tmp_path):
    LOANS.to_csv(tmp_path / "loans.csv", index=False)
    LOANS.to_parquet(tmp_path / "loans.parquet")
    sources = [
        tmp_path / "loans.csv",
        tmp_path / "loans.parquet",
        pl.from_pandas(LOANS),
        loans(6000, seed=2),
        LOANS[::-1],
    ]
    for data in sources:
        found = sf.bin_features(data, "defaulted", special={"months_since_arrears": [-1]})
        assert [own.conditions for own in found.values()] == [own.conditions for own in BINS.values()]
    assert np.array_equal(BINS.assign(sf.open_table(tmp_path / "loans.csv")), BINS.assign(LOANS))


def test_the_rule_survives_saving_pickling_and_sql(tmp_path):
    BINS.save(tmp_path / "bins.json")
    woe = BINS.transform(LOANS).to_numpy()
    assert np.array_equal(sf.load_rule(tmp_path / "bins.json").transform(LOANS), woe)
    assert np.array_equal(pickle.loads(pickle.dumps(BINS)).transform(LOANS), woe)
    database = sqlite3.connect(":memory:")
    LOANS.to_sql("loans", database)
    assert np.allclose(pd.read_sql(f"SELECT {BINS.to_sql(encode='woe')} FROM loans", database), woe, 1e-15, 0)
    database.close()


@pytest.mark.parametrize("monotone", ["increasing", "decreasing", True, "peak", "valley", False])
def test_trends_floors_and_counts_hold(monotone):
    x = np.random.default_rng(1).random(3000)
    y = draw(0.4 + 0.3 * np.sin(14 * x))
    x[:40] = np.nan
    found = sf.bin_features({"x": x}, y, monotone=monotone, min_share=0.06, max_bins=6)["x"]
    turns = np.count_nonzero(np.diff(np.sign(np.diff(found.values))))
    assert 1 < found.n_bins <= 6 and found.shares.min() >= 0.06
    assert turns <= {"peak": 1, "valley": 1, False: 9}.get(monotone, 0)
    assert turns > 1 if monotone is False else found.trend == monotone or monotone is True


def test_a_sharp_step_gives_one_cut_at_the_right_place():
    x = np.random.default_rng(2).random(200_000)
    [cut] = sf.bin_features({"x": x}, draw(np.where(x < 0.3371, 0.1, 0.3)))["x"].cut_points
    assert cut.low <= 0.3371 <= cut.high < cut.low + 0.006 and abs(cut.edge - 0.3371) < 0.001


OUTCOMES = {
    "binary": lambda rng, n: rng.random(n) < 0.2,
    "classes": lambda rng, n: rng.choice(list("abc"), n),
    "heavy tails": lambda rng, n: rng.lognormal(0, 2, n),
    "survival": lambda rng, n: (rng.exponential(size=n), rng.random(n) < 0.5),
}


@pytest.mark.parametrize("kind", [*OUTCOMES, "weights"])
def test_noise_gets_one_bin_and_gains_nothing(kind):
    rng, n = np.random.default_rng(3), 4000
    noise = {f"x{j}": rng.normal(size=n) if j % 2 else rng.choice(list("abcdefgh"), n) for j in range(80)}
    weights = 1000 * rng.lognormal(size=n) if kind == "weights" else None
    found = sf.bin_features(noise, OUTCOMES.get(kind, OUTCOMES["binary"])(rng, n), weights=weights)
    assert sum(feature.n_bins > 1 for feature in found.values()) <= 8
    assert -5e-4 < np.mean([feature.held_out_gain for feature in found.values()]) <= 0


def test_p_values_are_calibrated_on_noise():
    rng, p_values = np.random.default_rng(4), []
    for outcome in OUTCOMES.values():
        noise = {
            f"x{j}": rng.normal(size=150) if j % 3 else rng.choice(list("abcde"), 150) for j in range(25)
        }
        p_values += [feature.p_value for feature in sf.bin_features(noise, outcome(rng, 150)).values()]
    assert stats.kstest(p_values, "uniform").pvalue > 0.02 and np.mean(np.less(p_values, 0.1)) < 0.17
    assert BINS["owns_home"].p_value < 0.003


def test_held_out_gain_is_near_the_true_one():
    x = np.random.default_rng(5).random(40_000)
    found = sf.bin_features({"x": x}, draw(np.where(x < 0.5, 0.1, 0.3)))["x"]
    entropy = stats.bernoulli([0.2, 0.1, 0.3]).entropy()
    assert found.held_out_gain == pytest.approx(entropy[0] - entropy[1:].mean(), rel=0.1)


def test_intervals_of_cuts_cover_the_true_step():
    rng, covered = np.random.default_rng(6), []
    for seed in range(60):
        x = rng.random(600)
        [cut] = sf.bin_features({"x": x}, draw(np.where(x < 0.4, 0.15, 0.4), seed), max_bins=2)[
            "x"
        ].cut_points
        covered.append(cut.low <= 0.4 <= cut.high and cut.high - cut.low < 0.5)
    assert np.mean(covered) >= 0.88


@pytest.mark.skipif(not SHARED.exists(), reason="The shared tables of outcomes are absent.")
def test_the_cut_of_dlbcl_is_maxstats():
    found = sf.bin_features(SHARED / "dlbcl_survival.csv", ("time", "cens"))["MGE"]
    [cut] = found.cut_points
    assert round(cut.last_below, 3) == 0.186 and 0.005 < found.p_value < 0.02


def test_hazard_ratios_are_observed_over_expected_events():
    rng = np.random.default_rng(7)
    treated = rng.random(500) < 0.5
    times, died = np.ceil(rng.exponential(np.where(treated, 20, 8))), rng.random(500) < 0.7
    expected = sum(died[times == t].sum() * treated[times >= t].mean() for t in np.unique(times))
    records = np.rec.fromarrays([died, times], names="died,time")
    for outcome in [(times, died), records, pd.DataFrame({"time": times, "died": died})]:
        found = sf.bin_features({"treated": treated}, outcome)["treated"]
        assert found.values[1] == pytest.approx(died[treated].sum() / expected)
    assert found.intervals[1, 1] < 1 < found.intervals[0, 0] and found.held_out_gain > 0.02


def test_a_count_is_a_number_with_students_intervals():
    rng = np.random.default_rng(8)
    x = rng.random(900)
    visits = 10**9 + rng.poisson(1 + 3 * (x > 0.5))
    found = sf.bin_features({"x": x}, visits)["x"]
    for number in range(found.n_bins):
        own = visits[found.assign(x) == number]
        assert found.intervals[number] == pytest.approx(
            stats.ttest_1samp(own, 0).confidence_interval(), abs=1e-5
        )
        assert found.woe[number] == pytest.approx(own.mean() - visits.mean(), abs=1e-5)
    assert "mean" in found.table().columns


def test_classes_get_a_rate_and_a_weight_of_evidence_each():
    x = np.arange(300.0) // 2
    kind = np.array(["cat", "ant", "bee"])[(x // 50).astype(int)]
    found = sf.bin_features({"x": x}, kind)
    assert found["x"].edges.tolist() == [49.5, 99.5] and found["x"].values.argmax(axis=1).tolist() == [
        2,
        0,
        1,
    ]
    assert list(found.transform(pd.DataFrame({"x": x}))) == ["x_ant", "x_bee", "x_cat"]
    assert sf.bin_features({"x": x}, kind, event="ANT")["x"].values.tolist() == [0, 1, 0]
    with pytest.raises(sf.InputError, match="event="):
        sf.bin_features({"x": x}, kind, monotone=True)


def test_a_bin_without_events_has_a_finite_weight_of_evidence_in_its_place():
    x = np.repeat([0, 1, 2], [300, 3000, 300])
    y = np.r_[np.zeros(300), np.arange(3000) < 30, np.arange(300) < 150]
    woe = sf.bin_features({"x": x}, y)["x"].woe
    assert np.isfinite(woe).all() and woe[0] <= woe[1] < 0 < woe[2]


@pytest.mark.parametrize("outcome", [DEFAULTED, LOANS["utilisation"] + DEFAULTED], ids=["binary", "number"])
def test_the_unit_of_weights_changes_nothing_and_counts_are_repeats(outcome):
    counts = np.random.default_rng(9).integers(0, 4, len(LOANS))
    fits = [
        sf.bin_features(FEATURES, outcome, weights=counts * 1e-3),
        sf.bin_features(FEATURES, outcome, weights=counts * 1e9),
        sf.bin_features(FEATURES, outcome, weights=counts, counts=True),
        sf.bin_features(FEATURES.loc[LOANS.index.repeat(counts)], outcome.repeat(counts)),
    ]
    for first, second in (fits[:2], fits[2:]):
        assert np.allclose(first.transform(LOANS), second.transform(LOANS))
        assert np.allclose(first["age"].intervals, second["age"].intervals)
    labels = fits[0]["age"].assign(LOANS)
    assert np.allclose(
        fits[0]["age"].values, np.bincount(labels, counts * outcome) / np.bincount(labels, counts)
    )


def test_rare_and_unseen_labels_share_a_bin_and_unseen_gaps_are_neutral():
    labels = np.array(["low"] * 300 + ["mid"] * 300 + ["high"] * 300 + [f"rare{k}" for k in range(100)])
    rates = pd.Series(labels).map({"low": 0.05, "mid": 0.4, "high": 0.7}).fillna(0.75)
    found = sf.bin_features({"c": labels}, draw(rates))["c"]
    low, mid, rare, new, gap = found.assign(["low", "mid", "rare3", "new", None])
    assert (low, mid, gap) == (0, 1, 1) and rare == new and found.values[new] > 0.65


def test_one_label_that_stands_out_among_many_is_found():
    shops = np.arange(20_000) % 500
    found = sf.bin_features(
        {"shop": shops}, draw(np.where(shops == 7, 0.8, 0.1)), categorical="shop", min_share=0
    )
    assert found["shop"].conditions[1] == "shop is 7"
    assert found["shop"].assign(["7", "7.0", "8"]).tolist() == [1, 1, 0]


def test_an_ordered_category_keeps_its_order():
    grades = pd.Categorical(np.tile(list("DCBA"), 500), list("ABCDE"), ordered=True)
    y = draw(np.tile([0.7, 0.1, 0.5, 0.1], 500))
    found = sf.bin_features(pd.DataFrame({"grade": grades}), y, monotone=True)["grade"]
    assert found.assign(list("ABCDE")).tolist() == [0, 1, 1, 2, 2]


def test_useless_columns_get_one_bin_and_a_reason():
    n = len(LOANS)
    table = LOANS.assign(
        same="a", nothing=None, gaps=np.nan, id=[f"c{k}" for k in range(n)], row=np.arange(n)
    )
    found = sf.bin_features(table, "defaulted")
    reasons = {"same": "constant", "nothing": "empty", "gaps": "empty", "id": "different"}
    assert all(found[name].n_bins == 1 and word in found[name].reason for name, word in reasons.items())
    assert found["age"].conditions == BINS["age"].conditions and "identifier" in found.roles["row"]
    assert not found.transform(table)[list(reasons)].any(axis=None)


def test_infinities_special_codes_and_gaps_alone_are_handled():
    y = np.arange(400) < 200
    columns = {
        "ends": np.where(y, np.inf, -np.inf),
        "top": np.where(y, np.inf, 1.0),
        "codes": np.where(y, -9.0, np.nan),
        "gaps": np.where(y, 1.0, np.nan),
        "label": np.where(y, "a", None),
    }
    found = sf.bin_features(columns, y, special=[-9, -8])
    assert all(sorted(feature.values) == [0, 1] for feature in found.values())
    assert all(len(set(zip(column, y, strict=True))) == 2 for column in found.assign(columns).T)


def test_drift_is_the_population_stability_index():
    later = pd.DataFrame(loans(3000, seed=1)).eval("utilisation = utilisation * 1.6")
    drift = BINS.drift(later)
    counts = np.array([np.bincount(BINS["age"].assign(rows)) for rows in (LOANS, later)])
    before, after = counts / counts.sum(axis=1, keepdims=True)
    assert drift["age"].psi == pytest.approx((after - before) @ np.log(after / before))
    assert drift["age"].p_value == pytest.approx(stats.chi2_contingency(counts).pvalue)
    assert drift.table()["reading"].tolist()[:2] == ["large", "stable"] and "utilisation's" in repr(drift)


def test_arrays_are_taken_by_position():
    found = sf.bin_features(
        FEATURES[["age", "purpose"]].to_numpy(), DEFAULTED.to_numpy(), monotone={0: "decreasing"}
    )
    assert found[0].trend == "decreasing" and found[1].kind == "category" and found.rule.names is None
    assert np.array_equal(found.assign(FEATURES[["age", "purpose"]])[:, 1], BINS["purpose"].assign(LOANS))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outcome": np.ones(6000)}, "always"),
        ({"outcome": DEFAULTED[:10]}, "6,000 rows"),
        ({"outcome": LOANS["income"]}, "missing"),
        ({"outcome": ("utilisation", "age")}, "status must be 1"),
        ({"weights": -LOANS["utilisation"] + 0.9}, "negative"),
        ({"weights": "utilisation", "counts": True}, "whole numbers"),
        ({"monotone": "up"}, "increasing"),
        ({"monotone": {"defaulted": True}}, "not among the features"),
        ({"special": [np.nan]}, "Missing values need none"),
        ({"min_share": 5}, "between 0 and 1"),
        ({"event": "perhaps"}, "classes are"),
        ({"columns": ["agee"]}, "no column"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(sf.InputError, match=message):
        sf.bin_features(LOANS, **{"outcome": "defaulted", **arguments})


def test_the_report_shows_every_feature_and_keeps_text_as_text(tmp_path):
    table = {"<b>$x$": np.tile(["<i>", "$\\a$"], 50)}
    sf.bin_features(table, np.tile([0, 1], 50)).save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 2 and "&lt;i&gt;" in page and "<b>" not in page


@pytest.mark.parametrize("kind", ["binary", "number"])
def test_noise_is_judged_among_the_rows_that_have_a_value(kind):
    rng = np.random.default_rng(10)
    is_present = np.arange(5000) < 500
    y = draw(np.where(is_present, 0.5, 0.01)) if kind == "binary" else rng.normal(0, 1 + 9 * is_present)
    noise = {f"x{j}": np.where(is_present, rng.normal(size=5000), np.nan) for j in range(60)}
    assert sum(len(feature.edges) > 0 for feature in sf.bin_features(noise, y).values()) <= 12


def test_labels_among_numerals_intervals_and_flags_with_gaps_keep_their_kind(tmp_path):
    y = np.arange(400) % 4 == 3
    table = pd.DataFrame(
        {"children": np.tile(["0", "1", "2", "3+"], 100), "married": [None, False, False, True] * 100}
    )
    table.to_csv(tmp_path / "people.csv", index=False)
    for data in (table, pl.DataFrame(table.to_dict("list")), tmp_path / "people.csv"):
        found = sf.bin_features(data, y)
        assert (found["children"].conditions[1], found["married"].conditions[1]) == (
            "children is 3+",
            "married is true",
        )
    bands = pd.DataFrame({"band": pd.cut(np.arange(400) % 4, [-1, 0, 2, 3])})
    assert sf.bin_features(bands, y)["band"].conditions[1] == "band is '(2, 3]'"
    with pytest.raises(sf.InputError, match="'oops' at row 399"):
        sf.bin_features({"x": [*map(str, range(399)), "oops"]}, y)
