import _thread
import threading
import tracemalloc

import numpy as np
import pytest
import reference
from criteria_cases import CRITERIA
from hypothesis import given
from hypothesis import strategies as st

import suffice as sf
from suffice.core import progress

CONFIGS = [None, sf.DExchangeConfig(), sf.MahalanobisLloydConfig()]


@pytest.mark.parametrize("config", CONFIGS, ids=["default", "exchange", "lloyd"])
@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.parametrize("kind", reference.KINDS)
def test_every_search_ends_stable_on_every_problem(kind, name, config):
    (criterion, arguments), (scores, weights) = CRITERIA[name], reference.table(kind, 70, 2)
    found = sf.optimize_partition(scores, n_bins=5, weights=weights, criterion=criterion, config=config)
    assert found.exchange_stable and reference.best_gain(scores, found.labels, weights, **arguments) < 1e-10
    assert found.objective == pytest.approx(
        reference.objective(scores, found.labels, weights, **arguments), abs=1e-10
    )
    assert (
        np.all(np.diff(found.objective_history) > -1e-10) and found.objective_history[-1] == found.objective
    )
    assert np.bincount(found.labels, minlength=5).all()


@given(
    kind=st.sampled_from(reference.KINDS),
    n_rows=st.sampled_from([200, 3000, 50_000]),
    n_columns=st.integers(1, 5),
    extra_bins=st.integers(1, 6),
    seed=st.integers(0, 10**6),
)
def test_the_default_gives_a_rule_whatever_the_threads(kind, n_rows, n_columns, extra_bins, seed):
    scores, weights = reference.table(kind, n_rows, n_columns, seed)
    one, many = (
        sf.optimize_partition(scores, n_bins=n_columns + extra_bins, weights=weights, n_threads=n)
        for n in (1, 3)
    )
    assert np.array_equal(one.labels, many.labels) and np.array_equal(
        one.objective_history, many.objective_history
    )
    assert np.array_equal(one.compile_quantizer().predict_scores(scores), one.labels)
    assert one.objective == pytest.approx(reference.objective(scores, one.labels, weights), abs=1e-9)
    assert np.all(np.diff(one.report.bin_means[:, 0]) >= -1e-12)


def test_the_screen_hides_no_gain_from_rows_near_a_border():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(150, 2)), rng.lognormal(0, 3, 150)
    for _ in range(10):
        labels = sf.optimize_partition(scores, n_bins=4, weights=weights).labels
        scores = scores + 0.02 * rng.normal(size=scores.shape)
        gain = sf.exchange_stability_report(scores, labels, weights=weights).best_gain
        assert gain == pytest.approx(reference.best_gain(scores, labels, weights), abs=1e-11)


def test_named_exchange_takes_the_best_move_first():
    scores, weights = reference.table("heavy", 25, 2)
    start = np.arange(25) % 4
    found = sf.optimize_partition(
        scores, n_bins=4, weights=weights, initial_labels=start, config=sf.DExchangeConfig()
    )
    assert found.objective_history[0] == pytest.approx(reference.objective(scores, start, weights))
    assert np.diff(found.objective_history)[0] == pytest.approx(reference.best_gain(scores, start, weights))
    assert found.accepted_moves == len(found.objective_history) - 1 and found.lloyd_iterations == 0


def test_the_rejecting_guard_stops_and_tells_the_truth():
    scores, unstable = reference.table("normal", 40, 2)[0], 0
    for seed in range(20):
        start = np.random.default_rng(seed).permutation(40) % 6
        config = sf.MahalanobisLloydConfig(guard="reject")
        found = sf.optimize_partition(scores, n_bins=6, initial_labels=start, config=config)
        assert found.exchange_stable == (reference.best_gain(scores, found.labels, np.ones(40)) <= 1e-10)
        assert found.accepted_moves == 0 and found.lloyd_iterations == found.accepted_lloyd_steps + 1
        if not found.exchange_stable:
            unstable += 1
            with pytest.raises(ValueError, match="exchange-stable"):
                found.compile_quantizer()
    assert unstable > 10


def test_equal_rows_come_together_from_a_start_that_parts_them():
    scores = np.repeat([[1.0, 0], [0, 1], [1, 1], [-2, 1]], [2, 5, 5, 5], axis=0)
    start = np.repeat([0, 1, 2, 3], [1, 1, 5, 10])
    found = sf.optimize_partition(scores, n_bins=4, initial_labels=start)
    assert found.efficiency == pytest.approx(1.0)


def test_bad_starts_raise():
    scores = reference.table("normal", 30, 2)[0]
    with pytest.raises(ValueError, match="bin 3 empty"):
        sf.optimize_partition(scores, n_bins=4, initial_labels=np.arange(30) % 3)
    with pytest.raises(ValueError, match="singular"):
        sf.optimize_partition(np.repeat(scores, 3, axis=0), n_bins=3, initial_labels=np.arange(90) % 3)


def test_extra_memory_stays_below_the_input():
    scores, weights = reference.table("shares", 1_000_000, 4)
    sf.optimize_partition(scores[:100], n_bins=5)
    tracemalloc.start()
    sf.optimize_partition(scores, n_bins=16, weights=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scores.nbytes + weights.nbytes


def test_a_long_run_shows_progress_and_can_be_interrupted(monkeypatch, capsys):
    scores = reference.table("normal", 200_000, 6)[0]
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    monkeypatch.setenv("SUFFICE_PROGRESS", "1")
    show, threads = progress._Line.show, threading.active_count()
    monkeypatch.setattr(progress._Line, "show", lambda *given: (show(*given), _thread.interrupt_main()))
    with pytest.raises(KeyboardInterrupt):
        sf.optimize_partition(scores, n_bins=64)
    assert "Suffice, 0 s" in capsys.readouterr().err and threading.active_count() == threads
