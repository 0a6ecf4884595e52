import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference

import suffice as sf

SCORES = np.random.default_rng(0).normal(size=(400, 2))
FRAME = pd.DataFrame(SCORES, columns=["a", "b"])


def search(scores, n_bins=5, **options):
    return sf.optimize_partition(scores, n_bins=n_bins, **options)


@pytest.mark.parametrize(("ratio", "dtype"), [(1e6, float), (1e12, float), (300, np.float32)])
def test_units_never_drop_a_parameter(ratio, dtype):
    scaled = (SCORES * [1, ratio]).astype(dtype)
    assert np.array_equal(search(scaled).labels, search(SCORES).labels)
    for figure in (
        lambda s: sf.certify_partition(s[:12], n_bins=3).efficiency,
        lambda s: search(s, criterion=sf.ProfiledDOptimality(0)).efficiency,
        lambda s: sf.retention_uncertainty(s, np.arange(400) % 5).confidence_interval[1],
    ):
        assert figure(scaled) == pytest.approx(figure(SCORES), rel=1e-5)


@pytest.mark.parametrize(
    "scores",
    [
        FRAME,
        FRAME.astype("Float64"),
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME).lazy(),
        pa.table(FRAME),
        FRAME.to_dict("list"),
        FRAME.to_records(index=False),
    ],
    ids=lambda scores: type(scores).__name__,
)
def test_any_named_table_keeps_its_names(scores):
    found = search(scores)
    assert found.report.parameters == ("a", "b") and np.array_equal(found.labels, search(SCORES).labels)


def test_prediction_matches_columns_by_name():
    rule = sf.fit_quantizer(FRAME, n_bins=5).quantizer
    assert np.array_equal(
        rule.predict_scores(FRAME[["b", "a"]].assign(note="x")), rule.predict_scores(SCORES)
    )
    with pytest.raises(ValueError, match="no column 'b'"):
        rule.predict_scores(FRAME[["a"]])
    with pytest.raises(ValueError, match="reads 2 columns"):
        rule.predict_scores(np.ones((3, 3)))
    with pytest.raises(ValueError, match="column 'b' of scores, at row 1"):
        rule.predict_scores([[0, 0], [1, np.nan]])
    assert rule.predict_scores(np.empty((0, 2))).shape == (0,)


def test_a_weight_column_is_never_a_score():
    table = FRAME.assign(weight=np.linspace(1, 2, 400))
    with pytest.raises(ValueError, match="weights='weight'"):
        search(table)
    for weights in ("weight", table["weight"]):
        assert search(table, weights=weights).efficiency == search(SCORES, weights=table["weight"]).efficiency


def test_a_mask_is_honoured():
    hidden = SCORES.copy()
    hidden[7, 1] = -999
    with pytest.raises(ValueError, match="row 7"):
        search(np.ma.masked_equal(hidden, -999))


def test_as_many_bins_as_parameters():
    noise, shares = reference.table("normal", 400, 3)[0], reference.table("shares", 400, 3)[0]
    with pytest.warns(sf.SufficeWarning, match="at least 4 bins"):
        search(noise, 3)
    with pytest.raises(ValueError, match="at least 4 bins"):
        search(noise - noise.mean(axis=0), 3)
    assert not search(shares, 3).warnings
    with pytest.raises(ValueError, match="2 bins cannot measure 3 independent parameters"):
        search(shares, 2)


@pytest.mark.parametrize("n_bins", [3, 4])
def test_nearly_singular_nuisances_are_flagged(n_bins):
    with pytest.warns(sf.SufficeWarning, match="nearly singular"):
        search(reference.table("normal", 400, 3)[0], n_bins, criterion=sf.ProfiledDOptimality(0))


@pytest.mark.parametrize("extra", [SCORES[:, 1], np.zeros(400)], ids=["repeated", "zero"])
def test_a_redundant_nuisance_is_removed_and_reported(extra):
    criterion = sf.ProfiledDOptimality("a")
    with pytest.warns(sf.SufficeWarning, match="redundant in .*'c'"):
        found = search(FRAME.assign(c=extra), criterion=criterion)
    assert found.objective == pytest.approx(reference.objective(SCORES, found.labels, nuisance=[1]))


def test_heavy_tails_are_flagged_and_floors_tame_them():
    scores = np.random.default_rng(0).standard_cauchy((1000, 2))
    with pytest.warns(sf.SufficeWarning, match="A few rows carry.*min_effective_rows"):
        search(scores, 6)
    assert sf.fit_quantizer(scores, n_bins=6, min_effective_rows=25).report.bin_rows.min() >= 25


def test_one_row_bins_are_flagged():
    with pytest.warns(sf.SufficeWarning, match="just one row.*optimistic"):
        search(reference.table("normal", 60, 3)[0], 30)


def test_plain_kinds_of_argument_are_accepted():
    assert search(SCORES[:, 0], np.int64(3)).labels.shape == (400,)
    assert sf.fit_quantizer(SCORES.tolist(), n_bins=4).n_bins == 4
    assert np.array_equal(search(np.asfortranarray(SCORES)).labels, search(SCORES).labels)


def spoilt(value):
    scores = SCORES.copy()
    scores[11, 0] = value
    return scores


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (spoilt(np.nan), {}, "nan in column 'score_0' of scores, at row 11"),
        (spoilt(np.inf), {}, "inf in column 'score_0' of scores, at row 11"),
        (spoilt(1e200), {}, "cannot be squared"),
        (SCORES, {"weights": np.where(np.arange(400) == 9, -1, 1)}, "row 9 is negative.*fit_quantizer"),
        (SCORES, {"weights": np.where(np.arange(400) == 9, np.nan, 1)}, "weights, at row 9"),
        (SCORES, {"weights": np.zeros(400)}, "Every weight is zero"),
        (SCORES, {"weights": np.ones(3)}, "each of the 400 rows"),
        (np.tile(SCORES[:4], (100, 1)), {"n_bins": 6}, "4 distinct rows"),
        (np.tile(SCORES[:4, 0], 9000), {"n_bins": 6}, "4 distinct rows"),
        (np.zeros((9, 2)), {}, "Every score is zero"),
        (np.empty((0, 2)), {}, "no rows"),
        (np.ones((3, 101)), {}, "1 to 100"),
        (FRAME.assign(c="text"), {"columns": ["a", "c"]}, "column 'c'.*holds text"),
        (SCORES * 1j, {}, "complex"),
        (SCORES, {"n_bins": 2.5}, "whole number"),
        (SCORES, {"n_bins": 1025}, "limit is 1,024"),
        (SCORES, {"config": "fast"}, "config must be"),
        (SCORES, {"initial_labels": np.full(400, 5)}, "0 to 4, but row 0"),
        (FRAME, {"criterion": sf.ProfiledDOptimality("z")}, "'a', 'b'"),
        (SCORES, {"criterion": sf.DOptimality([[1, 2], [0, 1]])}, "symmetric"),
        (SCORES, {"criterion": sf.DOptimality([[1, 2], [2, 1]])}, "positive semi-definite"),
    ],
)
def test_bad_input_names_its_cause(scores, options, message):
    with pytest.raises(sf.InputError, match=message):
        search(scores, **options)


def test_rows_without_weight_are_ignored():
    padded = np.vstack([SCORES, [[np.nan, 0], [1e200, np.inf]], 50 * SCORES[:20]])
    found = search(padded, weights=np.arange(len(padded)) < 400)
    assert found.efficiency == pytest.approx(search(SCORES).efficiency)
    assert np.array_equal(found.compile_quantizer().predict_scores(padded[402:]), found.labels[402:])


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_scale_of_the_weights_is_ignored(scale):
    assert np.array_equal(search(SCORES, weights=np.full(400, scale)).labels, search(SCORES).labels)


@pytest.mark.parametrize("n_columns", [1, 2])
def test_weights_across_24_decades(n_columns):
    scores, weights = SCORES[:, :n_columns], 10 ** np.random.default_rng(1).uniform(-12, 12, 400)
    found = search(scores, weights=weights)
    assert found.efficiency == pytest.approx(reference.efficiency(scores, found.labels, weights))
    assert np.array_equal(found.compile_quantizer().predict_scores(scores), found.labels)


@pytest.mark.parametrize("extra", [SCORES @ [2, -1], np.zeros(400)], ids=["collinear", "zero"])
def test_uninformative_directions_are_left_out(extra):
    found = search(np.column_stack([SCORES, extra]))
    assert found.report.rank == 2
    assert found.efficiency == pytest.approx(reference.efficiency(SCORES, found.labels))


def test_constant_and_integer_columns():
    scores = np.column_stack([np.rint(3 * SCORES), np.ones(400)]).astype(int)
    found = search(scores)
    assert found.efficiency == pytest.approx(reference.efficiency(scores.astype(float), found.labels))


def test_order_and_parametrisation_leave_the_quality():
    best = search(SCORES).efficiency
    for scores in (SCORES[SCORES[:, 0].argsort()], SCORES[::-1], SCORES @ [[2, 1], [-1, 3]]):
        assert search(scores).efficiency == pytest.approx(best, rel=1e-3)


def test_identifiers_and_the_weights_own_column_are_no_scores():
    table = FRAME.reset_index().assign(event_id=np.arange(400) * 3, w=np.linspace(1, 2, 400))
    assert search(table, weights=table["w"]).report.parameters == ("a", "b")
    assert search(FRAME, weights=FRAME["a"] ** 2).report.parameters == ("a", "b")
