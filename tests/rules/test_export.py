"""Exports are run for real: the SQL in SQLite, and the C++ through a compiler."""

import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import suffice as sf
from suffice.cli import run

LABELS = [
    "it's",
    'say "x"',
    "back\\",
    "*/ -- x",
    "a\nb",
    "??/",
    "東京",
    "é",
    "7",
    "%s {0}",
    "'); DROP TABLE t;",
]
NUMBER, DAY, FLAG, TEXT, CODE = NAMES = ['mass "GeV"\\', "day */ --", "int", "μ's\nlabel??/", "code`"]
TYPES = [
    sf.InputType(),
    sf.InputType("date"),
    sf.InputType("flag"),
    sf.InputType("category", [LABELS[:4], LABELS[4:5], LABELS[5:]], other=1),
    sf.InputType("category", [[1, 2.5], [-3], []], other=2),
]
EDGES = [-1e-7, 0.1, 1 / 3, 120.0, 16777217.0, 1e22]
DAYS = np.array(["1969-07-20T20:17:40", "2021-06-21"], "datetime64[s]")
THRESHOLDS = [EDGES, sf.EdgeRule(DAYS).edges, [0.5], [0.5, 1.5], [0.5, 1.5]]


def make_rows(n_rows=400):
    rng = np.random.default_rng(0)
    near = [np.nextafter(edge, side) for edge in EDGES for side in (-np.inf, edge, np.inf)]
    times = [day + np.timedelta64(step, "us") for day in DAYS for step in (-1, 0, 1)]
    choices = [
        np.array([*near, 0, -999, -998, np.nan, np.inf, -np.inf]),
        np.array([*times, "NaT"], "datetime64[us]"),
        np.array([0, 1, 0, 1, np.nan]),
        np.array([*LABELS, "unseen", "IT'S", " é  ", "NA", " ", "", None], object),
        np.array([1, 2.5, -3, 8, np.nan]),
    ]
    rows = pd.DataFrame(
        {name: rng.choice(values, n_rows) for name, values in zip(NAMES, choices, strict=True)}
    )
    return rows.assign(a=rng.normal(size=n_rows), b=rng.choice([-2, -1, 0, 1, 2, np.nan, np.inf], n_rows))


def random_tree(seed):
    rng, cuts = np.random.default_rng(seed), []
    for number in range(rng.integers(1, 9)):
        feature = rng.integers(len(NAMES))
        side = rng.choice(["low", "high", None], p=[0.45, 0.45, 0.1])
        threshold = None if side == "high" and rng.random() < 0.3 else rng.choice(THRESHOLDS[feature])
        cuts.append((rng.integers(number + 1), feature, threshold, side))
    return sf.CutRule(cuts, NAMES, len(NAMES), types=TYPES)


ROWS = make_rows()
EACH = [
    sf.EdgeRule(edges, [name], missing_bin, types=[held])
    for missing_bin in (None, 0, 1, 2)
    for name, held, edges in zip(NAMES, TYPES, THRESHOLDS, strict=True)
]
RULES = [
    *EACH,
    sf.EdgeRule([], [NUMBER], 0),
    sf.EdgeRule([], [NUMBER], 1),
    sf.EdgeRule(EDGES, [NUMBER], 7, special={-999: 8, -998: 8, 0: 5}),
    sf.EdgeRule([0], ["a"], definitions={"a": "x + length('*/ \\')"}, selection="y = '/*/ */\n\\' ??/"),
    sf.Quantizer([[1, 0], [0, 1], [-1, 0.3], [0, 1], [0, -0.7]], [0, -0.5, 0.1, -0.5, 0], ["a", "b"]),
    *map(random_tree, range(25)),
]
WOE = np.random.default_rng(1).normal(size=(7, 3))
FEATURES = sf.FeatureRules(EACH[5:10], [WOE[: rule.n_bins] for rule in EACH[5:10]], ["x", "y", "z"])


def in_python(rule):
    """Each row's bin, or −1 if it is refused."""
    values = rule.read(ROWS)
    strict = [j for j in range(rule.n_columns) if j not in rule.may_be_missing]
    refused = (~np.isfinite(values) if rule.kind == "planes" else np.isnan(values[:, strict])).any(axis=1)
    for row in np.flatnonzero(refused)[:3]:
        with pytest.raises(sf.InputError):
            rule.assign(ROWS[row : row + 1])
    labels = np.full(len(ROWS), -1)
    labels[~refused] = rule.assign(ROWS[~refused])
    return labels


@pytest.fixture(scope="module")
def database():
    connection = sqlite3.connect(":memory:")
    ROWS.to_sql("t", connection, index=False)
    yield connection
    connection.close()


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.kind)
def test_sql_gives_pythons_bins(rule, database):
    found = database.execute(f"SELECT COALESCE({rule.to_sql()}, -1) FROM t").fetchall()
    assert [label for (label,) in found] == in_python(rule).tolist()


@pytest.mark.parametrize("encode", ["ordinal", "woe"])
def test_sql_gives_a_column_for_each_feature(encode, database):
    found = pd.read_sql(f"SELECT {FEATURES.to_sql(encode=encode)} FROM t", database)
    assert np.allclose(found, FEATURES.transform(ROWS, encode), rtol=1e-15, atol=0)
    assert found.columns[-1] == {"ordinal": "code`_bin", "woe": "code`_woe_z"}[encode]


def test_cpp_gives_pythons_bins(run_cpp):
    headers = [rule.to_cpp(f"rule{k}") for k, rule in enumerate(RULES)]
    headers += [FEATURES.to_cpp("bins"), FEATURES.to_cpp("woe", encode="woe")]
    calls = [(f"rule{k}", rule) for k, rule in enumerate(RULES)] + [("bins", FEATURES), ("woe", FEATURES)]
    *found, bins, woe = run_cpp(headers, calls, ROWS)
    for rule, labels in zip(RULES, found, strict=True):
        assert labels.ravel().tolist() == in_python(rule).tolist()
    assert np.array_equal(bins, FEATURES.assign(ROWS)) and np.array_equal(woe, FEATURES.transform(ROWS))


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        ("standard", r"""TRIM("a""`\") IN ('b''\')"""),
        ("snowflake", r"""TRIM("a""`\") IN ('b\'\\')"""),
        ("mysql", r"""TRIM(`a"``\`) IN ('b\'\\')"""),
        ("bigquery", r"""TRIM(`a"\`\\`) IN ('b\'\\')"""),
    ],
)
def test_each_dialect_keeps_text_as_text(dialect, expected):
    rule = sf.EdgeRule([0.5], ['a"`\\'], 1, types=[sf.InputType("category", [["b'\\"], []], 1)])
    assert f"WHEN {expected} THEN 0" in rule.to_sql(dialect=dialect)


def test_what_cannot_be_exported_is_refused():
    for name in ["int", "2x", "a b", "f(){}", "é", "a\n"]:
        with pytest.raises(sf.InputError, match="cannot name"):
            EACH[0].to_cpp(name)
    with pytest.raises(sf.InputError, match="columns="):
        sf.EdgeRule([1]).to_sql()
    assert '"x" < 1' in sf.EdgeRule([1]).to_sql(columns=["x"])
    with pytest.raises(sf.InputError, match="learnt model"):
        sf.load_rule(Path(__file__).parent / "saved" / "design.json").to_sql()
    with pytest.raises(sf.InputError, match="too many"):
        sf.Quantizer(np.zeros((400, 2)), np.zeros(400), ["a", "b"]).to_sql()


def test_the_command_writes_what_python_does(tmp_path, capsys):
    path, header = str(tmp_path / "rule.json"), tmp_path / "rule.h"
    FEATURES.save(path)
    assert run(["export", path, "--to", "sql", "--woe"]) == 0
    assert capsys.readouterr().out == FEATURES.to_sql(encode="woe") + "\n"
    assert run(["export", path, "--to", "cpp", "--name", "f", "--output", str(header)]) == 0
    assert header.read_text() == FEATURES.to_cpp("f")
    assert run(["export", path, "--to", "cpp", "--output", path]) == 2
    assert run(["export", path, "--to", "sql", "--name", "f"]) == 2
