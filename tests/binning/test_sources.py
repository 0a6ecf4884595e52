"""Memory, streamed files and Dask must agree."""

import json
import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import reference
from distributed import Client, LocalCluster

import suffice as sf
from suffice.binning import sampling, streaming
from suffice.cli import run
from suffice.tables import sources

SCORES, WEIGHTS = reference.table("shares", 120_000, 3)
# Sorted, as files that follow the processes are.
FRAME = pd.DataFrame(SCORES, columns=list("abc")).assign(weight=WEIGHTS).sort_values("a", ignore_index=True)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(sources, "MOST_HELD_VALUES", 1000)
    monkeypatch.setattr(sampling, "SAMPLE_VALUES", 30_000)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    for part in range(4):
        FRAME[part * 30_000 : (part + 1) * 30_000].to_parquet(folder / f"{part}.parquet", index=False)
    return str(folder / "*.parquet")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    cluster = LocalCluster(**options)
    with Client(cluster, set_as_default=False) as client:
        yield client
        client.wait_for_workers(2, timeout=60)  # until a killed one is replaced
    cluster.close(timeout=30)


def in_memory(rule, frame=FRAME, **options):
    return sf.information_report(frame, rule.assign(frame), "weight", **options).efficiency


def test_streamed_files_keep_what_memory_keeps(paths):
    fit, whole = (sf.fit_quantizer(data, n_bins=8, weights="weight") for data in (paths, FRAME))
    assert fit.efficiency == pytest.approx(in_memory(fit.rule), abs=1e-9)
    assert fit.efficiency > whole.efficiency - 0.001
    assert (fit.exchange_stable, whole.exchange_stable) == (None, True) and "not checked" in repr(fit)


def test_floors_and_profiling_hold_on_all_streamed_rows(paths):
    criterion = sf.ProfiledDOptimality("b")
    fit = sf.fit_quantizer(paths, n_bins=6, weights="weight", criterion=criterion, min_effective_rows=12_000)
    assert reference.effective_rows(fit.assign(FRAME), FRAME["weight"]).min() >= 12_000
    assert fit.efficiency == pytest.approx(in_memory(fit.rule, criterion=criterion), abs=1e-9)


def test_a_streamed_budget_and_holdout(paths):
    budget = sf.choose_n_bins(paths, weights="weight", max_bins=6)
    assert budget.training_efficiency[-1] == pytest.approx(in_memory(budget.quantizers[6]), abs=1e-9)
    counts = [
        sf.fit_quantizer(data, n_bins=4, weights="weight", validation=0.2).validation_report.bin_rows.sum()
        for data in (paths, FRAME)
    ]
    assert counts[0] == counts[1] == pytest.approx(24_000, rel=0.05)


def test_a_bad_cell_names_its_file_and_line(tmp_path):
    FRAME[:2000].assign(b=lambda frame: frame["b"].mask(frame.index == 1500)).to_csv(
        tmp_path / "gap.csv", index=False
    )
    with pytest.raises(ValueError, match=r"gap.csv, line 1502, column 'b': the cell is empty"):
        sf.fit_quantizer(tmp_path / "gap.csv", n_bins=4, weights="weight")


def test_dask_arrays_on_the_local_scheduler():
    scores, weights = da.from_array(SCORES, chunks=(25_000, 2)), da.from_array(WEIGHTS, chunks=50_000)
    fit = sf.fit_quantizer(scores, n_bins=6, weights=weights)
    labels = fit.quantizer.predict_scores(scores)
    assert isinstance(labels, da.Array) and np.array_equal(labels.compute(), fit.assign(SCORES))
    assert fit.efficiency == pytest.approx(reference.efficiency(SCORES, labels.compute(), WEIGHTS), abs=1e-9)
    for figure in (
        lambda *data: sf.information_report(*data).efficiency,
        sf.binned_fisher_information,
        lambda s, b, w: sf.retention_uncertainty(s, b, weights=w).confidence_interval,
        lambda s, b, w: sf.exchange_stability_report(s, b, weights=w).best_gain,
    ):
        np.testing.assert_allclose(
            figure(scores, labels, weights), figure(SCORES, labels.compute(), WEIGHTS), 1e-9, 1e-12
        )
    with pytest.raises(ValueError, match="weights has 5 rows"):
        sf.fisher_information(scores, np.ones(5))


def test_dask_frames_on_a_cluster_survive_a_killed_worker(client, monkeypatch):
    frame = dd.from_pandas(FRAME, npartitions=6)
    with Client(client.scheduler.address):
        fit = sf.fit_quantizer(frame, n_bins=6, weights="weight")
        assert fit.efficiency == pytest.approx(in_memory(fit.rule), abs=1e-9)
        labels = fit.assign(frame)
        assert sf.information_report(frame, labels, "weight").efficiency == pytest.approx(
            fit.efficiency, abs=1e-9
        )

        before, refine = client.run(os.getpid), streaming.refine

        def kill_then_refine(*given):
            os.kill(min(before.values()), signal.SIGKILL)
            return refine(*given)

        monkeypatch.setattr(streaming, "refine", kill_then_refine)
        again = sf.fit_quantizer(frame, n_bins=6, weights="weight")
    assert np.array_equal(again.quantizer.planes, fit.quantizer.planes) and again.efficiency == fit.efficiency
    assert min(before.values()) not in client.run(os.getpid).values()


def test_the_command_reads_files_on_a_cluster(client, paths, tmp_path, capsys):
    arguments = ["bin", paths, "--bins", "6", "--scheduler", client.scheduler.address, "--json"]
    assert run([*arguments, "--output", str(tmp_path / "rule.json")]) == 0
    figure = json.loads(capsys.readouterr().out)["efficiency"]
    assert figure == pytest.approx(in_memory(sf.load_rule(tmp_path / "rule.json")), abs=1e-9)
