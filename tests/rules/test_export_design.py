"""A design's C++ against its Python, for every kind of model, discriminant and fold."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import suffice as sf
from suffice.core.workers import Workers
from suffice.rules.classifier import Classifier
from suffice.rules.design import ChannelBins
from suffice.rules.discriminants import Basis, EfficientScore, Shares, SignalOutput
from suffice.rules.event_folds import IdFolds, SliceFolds
from suffice.rules.forest import Forest
from suffice.rules.network import Network, Scaling
from suffice.samples import collisions

RNG = np.random.default_rng(0)
NAMES = ["a", "b", "c", "channel", "event"]
TYPES = [
    *[sf.InputType()] * 3,
    sf.InputType("category", [["ee"], ["μμ"], ["control"], []], other=3),
    sf.InputType("identifier"),
]
ROWS = pd.DataFrame(RNG.random((600, 3)), columns=NAMES[:3]).assign(
    channel=RNG.choice(["ee", "μμ", "control", "other", None], 600, p=[0.4, 0.4, 0.1, 0.05, 0.05]),
    event=RNG.integers(0, 2**64, 600, np.uint64),
)
ROWS.loc[::11, "a"] = np.nan
ROWS.loc[::37, "b"] = np.inf
SCALINGS = [Scaling(j, [0.1, 0.4, 0.9], RNG.normal(size=3), 0.3) for j in range(3)]


def network():
    shapes = [(5, 3), (4, 5), (3, 4)]
    return Network([RNG.normal(0, 0.5, shape) for shape in shapes], [RNG.normal(size=n) for n, _ in shapes])


def forest():
    links = np.vstack(
        [[[j % 3, 3 * j + 1, 3 * j + 2, 3 * j + 1 + j % 2], [-1] * 4, [-1] * 4] for j in range(12)]
    )
    return Forest(RNG.normal(size=3), np.arange(0, 36, 3), links, RNG.random(36))


def make_rule(make_model, discriminant, folds):
    models = [make_model() for _ in range(4)] if make_model else []
    classifier = Classifier(3, models, 0, SCALINGS, RNG.normal(size=(3, 7)))
    rule = sf.CategoryRule(
        NAMES, classifier, discriminant, [ChannelBins(None, [0])] * 3, 3, folds, types=TYPES
    )
    usual = rule.read(ROWS.replace(np.inf, 0).fillna({"a": 0}))
    numbers = rule.evaluate(discriminant, usual, Workers(1))
    channels = []
    for count in (6, 4):
        if len(numbers) == 1:
            cells = sf.EdgeRule(np.quantile(numbers, np.arange(1, count) / count) + 1e-7)
        else:
            centres = numbers[:, :count].T
            cells = sf.Quantizer(centres, -np.square(centres).sum(axis=1) / 2)
        channels.append(ChannelBins(cells, RNG.permutation(count)))
    channels.append(ChannelBins(None, [0]))
    return sf.CategoryRule(NAMES, classifier, discriminant, channels, 3, folds, types=TYPES)


def in_python(rule, rows):
    def label(row):
        try:
            return rule.assign(rows[row : row + 1])[0]
        except sf.InputError:
            return -1

    is_plain = np.isfinite(rule.read(rows)).all(axis=1) & (rows.get("channel", "") != "other")
    labels = np.zeros(len(rows), int)
    labels[is_plain] = rule.assign(rows[is_plain])
    labels[~is_plain] = [label(row) for row in np.flatnonzero(~is_plain)]
    return labels


def test_every_part_of_a_design_gives_pythons_categories(run_cpp):
    basis = Basis(RNG.normal(size=(2, 3)), RNG.normal(size=2))
    score = EfficientScore(RNG.normal(size=(4, 1, 3, len(basis))), [1, 2, 3], basis)
    two_scores = EfficientScore(RNG.normal(size=(4, 2, 3, 1)), [1, 2, 3], None)
    slices = SliceFolds([300.0, -700.0, 11.0])
    rules = [
        make_rule(network, score, IdFolds()),
        make_rule(network, score, None),
        make_rule(network, Shares(), slices),
        make_rule(forest, SignalOutput([0, 1, 1]), None),
        make_rule(forest, two_scores, slices),
        make_rule(None, score, IdFolds()),
    ]
    calls = [(f"design{k}", rule) for k, rule in enumerate(rules)]
    for rule, found in zip(
        rules, run_cpp([rule.to_cpp(name) for name, rule in calls], calls, ROWS), strict=True
    ):
        assert found.ravel().tolist() == in_python(rule, ROWS).tolist() and len(np.unique(found)) >= 10


def test_fitted_and_version_1_designs_give_pythons_categories(run_cpp):
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression

    events = pd.DataFrame(collisions(2000))
    features, is_signal = events[["mass", "momentum", "jets"]], events["process"] == "signal"
    trees = HistGradientBoostingClassifier(max_iter=5, max_leaf_nodes=4)
    rules = [
        sf.load_rule(Path(__file__).parent / "saved" / "design.json"),
        sf.design_categories(features, events["process"], signal="signal", n_bins=4).rule,
        sf.design_categories(features, is_signal, signal=True, n_bins=3, classifier=trees).rule,
    ]
    rows = features.mask(np.arange(features.size).reshape(-1, 3) % 50 == 0)[:500]
    calls = [(f"design{k}", rule) for k, rule in enumerate(rules)]
    for rule, found in zip(
        rules, run_cpp([rule.to_cpp(name) for name, rule in calls], calls, rows), strict=True
    ):
        assert found.ravel().tolist() == rule.assign(rows).tolist() and len(np.unique(found)) > 2
    foreign = sf.design_categories(
        features, is_signal, signal=True, n_bins=2, classifier=LogisticRegression()
    )
    with pytest.raises(sf.InputError, match="another library's"):
        foreign.rule.to_cpp()


@pytest.mark.parametrize("name", ["events.csv", "events.parquet"])
def test_files_give_the_categories_of_a_frame_by_long_and_negative_identifiers(name, tmp_path):
    rule = make_rule(network, Shares(), IdFolds())
    rows = ROWS.dropna().query("b < 2 and channel != 'other'").astype({"event": np.int64})
    getattr(rows, "to_csv" if name.endswith("csv") else "to_parquet")(tmp_path / name, index=False)
    sf.apply_rule(rule, tmp_path / name, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["bin"].tolist() == rule.assign(rows).tolist()
