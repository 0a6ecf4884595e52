"""However Dask has moved the rows about, each keeps its own weight and label."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import reference

import suffice as sf

N = 4000
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(N, 2)), columns=["a", "b"]).assign(key=RNG.integers(0, 300, N))
FRAME = FRAME.assign(w=np.exp(FRAME["a"]), label=np.digitize(FRAME["a"] + FRAME["b"] ** 2, [0, 1, 2]))
SCORES, WEIGHTS = FRAME[["a", "b"]].to_numpy(), FRAME["w"].to_numpy()
KEYS = pd.DataFrame({"key": range(300), "other": 1.0})
MOVES = {
    "as read": lambda frame: frame,
    "shuffled": lambda frame: frame.shuffle("key"),
    "merged": lambda frame: frame.merge(dd.from_pandas(KEYS, npartitions=3), on="key"),
    "indexed": lambda frame: frame.set_index("key"),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for part in range(8):
        FRAME[part::8].to_parquet(folder / f"{part}.parquet", index=False)
    return dd.read_parquet(folder)


@pytest.mark.parametrize("move", MOVES)
def test_columns_of_one_frame_give_pandas_answer(stored, move):
    frame = MOVES[move](stored)
    scores = frame[["a", "b"]]
    fit = sf.fit_quantizer(scores, weights=2 * frame["w"], n_bins=4)
    assert fit.efficiency == pytest.approx(reference.efficiency(SCORES, fit.assign(SCORES), WEIGHTS))
    assert sf.information_report(scores, frame["label"], frame["w"]).efficiency == pytest.approx(
        reference.efficiency(SCORES, FRAME["label"].to_numpy(), WEIGHTS)
    )
    assert sf.information_report(scores, fit.assign(frame), frame["w"]).efficiency == pytest.approx(
        fit.efficiency
    )


def test_held_out_rows_stay_the_same_in_every_pass_after_a_shuffle(stored):
    frame = stored.shuffle("key")
    fit = sf.fit_edges(frame["a"], frame[["a"]], weights=frame["w"], n_bins=3, validation=0.25)
    sides = 0.75 * fit.report.bin_weights + 0.25 * fit.validation_report.bin_weights
    np.testing.assert_allclose(sides, np.bincount(fit.assign(FRAME), WEIGHTS))


def test_rows_are_paired_by_position_only_where_their_order_is_fixed(stored):
    in_order = stored["w"].compute().to_numpy()
    expected = (SCORES.T * WEIGHTS) @ SCORES
    for weights in (in_order, stored["w"].to_dask_array(), stored["w"].repartition(npartitions=3)):
        np.testing.assert_allclose(sf.fisher_information(stored[["a", "b"]], weights), expected)
    shuffled = stored.shuffle("key")
    for scores, weights in (
        (shuffled[["a", "b"]], in_order),
        (shuffled[["a", "b"]].to_dask_array(), shuffled["w"].to_dask_array()),
    ):
        with pytest.raises(sf.InputError, match=r"shuffled or merged.*one Dask data frame"):
            sf.fisher_information(scores, weights)
    kept = shuffled.persist()
    np.testing.assert_allclose(sf.fisher_information(kept[["a", "b"]].values, kept["w"].values), expected)


def test_an_outcome_keeps_its_rows(stored):
    frame = stored.shuffle("key").assign(high=lambda rows: rows["a"] > 0.5)
    fit = sf.fit_cuts(frame, outcome="high", columns=["a", "b"], weights="w", n_bins=2)
    assert fit.efficiency > 0.98
