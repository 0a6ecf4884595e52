import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import suffice as sf
from suffice.rules import saved
from suffice.samples import collisions

EVENTS = pd.DataFrame(collisions(3000))
FEATURES = EVENTS[["mass", "momentum", "jets"]]
SCORES = (FEATURES - FEATURES.mean()) / FEATURES.std()


@pytest.fixture(scope="module", params=["planes", "edges", "cuts", "design"])
def rule(request):
    from sklearn.ensemble import HistGradientBoostingClassifier

    if request.param == "design":
        small = HistGradientBoostingClassifier(max_iter=2, max_leaf_nodes=3)
        return sf.design_categories(
            FEATURES, EVENTS["process"], signal="signal", n_bins=3, classifier=small
        ).rule
    lead = {"planes": [], "edges": [FEATURES["mass"]], "cuts": [FEATURES]}[request.param]
    verb = {"planes": sf.fit_quantizer, "edges": sf.fit_edges, "cuts": sf.fit_cuts}[request.param]
    return verb(*lead, SCORES, n_bins=5).rule


def test_a_loaded_rule_gives_the_same_labels(rule, tmp_path):
    rule.save(tmp_path / "rule")
    assert [path.name for path in tmp_path.iterdir()] == ["rule"]
    for loaded in (sf.load_rule(tmp_path / "rule"), type(rule).load(tmp_path / "rule")):
        assert np.array_equal(loaded.assign(FEATURES), rule.assign(FEATURES)) and repr(loaded) == repr(rule)


SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("folder", [SAVED, SAVED / "version_2"], ids=["version 1", "version 2"])
@pytest.mark.parametrize("kind", ["planes", "edges", "cuts", "design"])
def test_rules_of_every_format_version_still_give_their_labels(folder, kind):
    rows = pd.read_csv(folder / "rows.csv")
    assert sf.load_rule(folder / f"{kind}.json").assign(rows).tolist() == rows[kind].tolist()


@pytest.mark.parametrize("kind", ["planes", "edges", "cuts", "design"])
def test_the_migration_from_version_1_loses_nothing(kind, tmp_path):
    old = json.loads((SAVED / f"{kind}.json").read_text())
    sf.load_rule(SAVED / f"{kind}.json").save(tmp_path / "new.json")
    new = json.loads((tmp_path / "new.json").read_text())
    assert (old["version"], new["version"]) == (1, 2)
    assert [entry["name"] for entry in new["inputs"]] == old["names"]
    if kind == "design":
        [channel], classifier = new["channels"], new["classifier"]
        assert channel["cells"]["edges"] == old["cells"]["edges"]
        new |= {
            **new["discriminant"],
            **classifier,
            **channel,
            "classifier": classifier["forests"],
            "kind": kind,
        }
    for key in set(old) - {"version", "checksum", "names", "n_features", "cells"}:
        assert new[key] == old[key]


def test_nearly_collinear_columns_survive_saving(tmp_path):
    scores = np.random.default_rng(0).normal(size=(20_000, 2)) @ [[1, 1], [0, 1e-5]]
    found = sf.optimize_partition(scores, n_bins=6)
    found.compile_quantizer().save(tmp_path / "rule.json")
    assert found.report.rank == 2
    assert np.array_equal(sf.Quantizer.load(tmp_path / "rule.json").predict_scores(scores), found.labels)


def test_damaged_bytes_never_load_as_another_rule(rule, tmp_path):
    path, rng = tmp_path / "rule.json", np.random.default_rng(0)
    rule.save(path)
    original = path.read_bytes()
    for trial in range(200):
        data, place = bytearray(original), rng.integers(len(original))
        data[place] ^= 1 << rng.integers(8)
        path.write_bytes(data if trial % 4 else original[:place])
        try:
            assert sf.load_rule(path).to_dict() == rule.to_dict()
        except sf.InputError as error:
            assert "rule.json" in str(error)


def places(value, path=()):
    yield path
    items = (
        value.items() if isinstance(value, dict) else enumerate(value[:3]) if isinstance(value, list) else ()
    )
    for key, item in items:
        yield from places(item, (*path, key))


def check_repacked(rule, rows, tmp_path):
    """With a valid checksum, only the checks on content stand between a file and a crash."""
    junk = ["drop", None, "text", -1, 10**400, 1e300, 0.5, True, [], {}, [[1], [1, 2]], [0.0]]
    refused, rng, everywhere = 0, np.random.default_rng(0), list(places(rule.to_entries()))[1:]
    for _ in range(400):
        content = parent = copy.deepcopy(rule.to_entries())
        *path, last = everywhere[rng.integers(len(everywhere))]
        for key in path:
            parent = parent[key]
        parent[last] = junk[rng.integers(len(junk))]
        if parent[last] == "drop":
            del parent[last]
        saved.save_document(tmp_path / "rule.json", content)
        try:
            loaded = sf.load_rule(tmp_path / "rule.json")
            labels = loaded.assign(rows)
        except sf.InputError:
            refused += 1
            continue
        assert labels.min() >= 0 and labels.max() < loaded.n_bins and repr(loaded)
    assert refused > 200


def test_repacked_content_is_refused_or_works(rule, tmp_path):
    check_repacked(rule, FEATURES[:50], tmp_path)


@pytest.mark.parametrize("folds", ["by_event", "by_slice"])
def test_a_design_with_networks_and_channels_keeps_its_labels_and_its_checks(folds, tmp_path):
    rows = pd.read_csv(SAVED / "version_2" / "design_rows.csv")
    rule = sf.load_rule(SAVED / "version_2" / f"design_{folds}.json")
    assert rule.assign(rows).tolist() == rows[folds].tolist()
    check_repacked(rule, rows, tmp_path)


def test_other_files_are_named_for_what_they_are(tmp_path):
    path = tmp_path / "rule.json"
    sf.fit_edges(FEATURES["mass"], SCORES["mass"], n_bins=3).save(path)
    with pytest.raises(ValueError, match=r"kind 'edges'.*load_rule"):
        sf.Quantizer.load(path)
    document = json.loads(path.read_text())
    for change, message in [
        ({"version": 3}, "version 3"),
        ({"format": "x"}, "not a rule"),
        ({"edges": [float("nan")]}, "changed"),
    ]:
        path.write_text(json.dumps(document | change))
        with pytest.raises(ValueError, match=message):
            sf.load_rule(path)
    with pytest.raises(ValueError, match="No such file"):
        sf.load_rule(tmp_path / "absent.json")
