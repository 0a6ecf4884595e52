"""Each command as a whole process, on small files and on ones that must be streamed."""

import json
import os
import pickle
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from measuring import command, heading, seconds, show, table

import suffice as sf
from suffice.samples import collisions, resonance

N_FILES = 20


def commands():
    heading("Commands", "command", "s", "peak MiB")
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(resonance()).to_csv(f"{folder}/events.csv", index=False)
        pd.DataFrame(collisions()).drop(columns=["weight_up", "weight_down"]).to_parquet(
            f"{folder}/simulation.parquet"
        )
        pd.DataFrame({"k": range(1, 11), "inertia": [90, 52, 25, 9, 8, 7.2, 6.6, 6.1, 5.7, 5.4]}).to_csv(
            f"{folder}/curve.csv", index=False
        )
        for line in [
            "--help",
            "knee curve.csv",
            "bin events.csv --scores mu peak background --bins 8 --output rule.json",
            "bin events.csv --edges mass --bins 8 --report page.html",
            "apply rule.json events.csv --output binned.csv",
            "budget events.csv --scores mu peak background",
            "design simulation.parquet --process process --signal signal --bins 8",
            "demo",
        ]:
            show(f"`suffice {line}`", *min(command(*line.split(), cwd=folder)[:2] for _ in range(3)))
        with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=f"{folder}/cache"):
            show("`suffice demo`, compiling its kernels", *command("demo")[:2])


def write_parts(folder, scores):
    for number, part in enumerate(np.array_split(scores, N_FILES)):
        pd.DataFrame(part, columns=list("abcd")).to_parquet(Path(folder) / f"{number:02}.parquet")


def files():
    heading(
        "Streaming, 4 scores into 12 bins",
        "rows",
        "pandas reads, s",
        "bin, s",
        "peak MiB",
        "below the fit in memory",
        "apply, s",
        "peak MiB",
    )
    for n_rows, is_sorted in [(5_000_000, False), (50_000_000, False), (50_000_000, True)]:
        scores = table("spectrum", n_rows, 4)[0]
        scores = scores[scores[:, 0].argsort()] if is_sorted else scores
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as results:
            write_parts(folder, scores)
            in_memory = sf.fit_quantizer(scores, n_bins=12).efficiency
            del scores
            reading = seconds(lambda: len(pd.read_parquet(folder)), 1)[0]
            *fitting, output = command(
                "bin", f"{folder}/*.parquet", "--bins", 12, "--output", "rule.json", "--json", cwd=results
            )
            applying = command(
                "apply", "rule.json", f"{folder}/*.parquet", "--output", "binned.parquet", cwd=results
            )
            show(
                f"{n_rows:,}{', sorted' * is_sorted}",
                reading,
                *fitting,
                in_memory - json.loads(output)["efficiency"],
                *applying[:2],
            )


def cluster():
    import dask
    import dask.dataframe
    from distributed import Client, LocalCluster

    heading("Dask, two worker processes, 4 scores into 12 bins", "rows", "s", "rounds", "MB returned")
    returned, compute = [], dask.compute

    def counting(*tasks):
        returned.append(len(pickle.dumps(outcomes := compute(*tasks))))
        return outcomes

    with (
        LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as workers,
        Client(workers),
    ):
        for n_rows in (5_000_000, 50_000_000):
            with tempfile.TemporaryDirectory() as folder, mock.patch("dask.compute", counting):
                write_parts(folder, table("spectrum", n_rows, 4)[0])

                def fit():
                    returned.clear()
                    return sf.fit_quantizer(dask.dataframe.read_parquet(folder), n_bins=12)

                show(f"{n_rows:,}", seconds(fit, 1)[0], len(returned), sum(returned) / 1e6)
