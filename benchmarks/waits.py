"""Time the longest waits beside an earlier release, and print Markdown tables.

python benchmarks/waits.py floors --release PATH    # PATH is the folder that holds the release's package

Each job runs in a process of its own, after a small job of the same kind has compiled its kernels.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from measuring import command, heading, peak_mib, seconds, show, table

PRESENT = str(Path(__file__).resolve().parent.parent / "src")
PATIENCE = 60  # seconds


def quantizer(kind, n_rows, n_columns, n_bins, interest=None, **floors):
    import suffice as sf

    scores, weights = table(kind, n_rows, n_columns)
    criterion = None if interest is None else sf.ProfiledDOptimality(interest)
    return lambda: sf.fit_quantizer(scores, weights=weights, n_bins=n_bins, criterion=criterion, **floors)


def edges(n_rows, n_columns, n_bins):
    import suffice as sf

    noise = table("normal", n_rows, n_columns)[0]
    values = np.random.default_rng(0).random(n_rows)
    scores = np.cos(np.pi * np.outer(values, np.arange(1, n_columns + 1))) + 0.5 * noise
    return lambda: sf.fit_edges(values, scores, n_bins=n_bins)


def cuts(n_rows, n_features, n_bins):
    import suffice as sf

    x = table("normal", n_rows, n_features)[0]
    shapes = [np.tanh(x[:, -1]) + x[:, 3] * (x[:, 5] > 0), np.sin(x[:, n_features // 2]), x[:, 2] ** 2 - 1]
    scores = np.column_stack(shapes) + 0.5 * table("normal", n_rows, 3)[0]
    return lambda: sf.fit_cuts(x, scores, n_bins=n_bins)


def work(call):
    """In the child: warm up, on a small table if the job is long, then time the job."""
    warnings.simplefilter("ignore")
    name, options = json.loads(call)
    make = {"quantizer": quantizer, "edges": edges, "cuts": cuts}[name]
    if options.pop("is_long", False):
        small = options | {"n_rows": 8000, "n_bins": 8}
        make(**small | ({"n_features": 40} if name == "cuts" else {"n_columns": 4}))()
        job, began = make(**options), time.perf_counter()
        fit = job()
        taken = time.perf_counter() - began
    else:
        taken, fit = seconds(make(**options))
    print(json.dumps([taken, fit.efficiency]))


def timed(source, name, **options):
    arguments = [sys.executable, __file__, "work", "--call", json.dumps([name, options])]
    try:
        done = subprocess.run(
            arguments,
            env=os.environ | {"PYTHONPATH": source},
            capture_output=True,
            check=True,
            timeout=PATIENCE,
        )
    except subprocess.TimeoutExpired:
        return [np.inf, np.nan]
    return json.loads(done.stdout)


def compare(release, title, name, **options):
    new, old = timed(PRESENT, name, **options), timed(release, name, **options)
    show(title, new[0], old[0], old[0] / new[0], f"{new[1]:.5f}", f"{old[1]:.5f}")


def floors(release):
    heading("Floors, signed weights and profiling", "job", "s", "release, s", "times", "kept", "release")
    usual = {"kind": "normal", "n_rows": 20_000, "n_columns": 3}
    compare(
        release,
        "200 bins, 75 rows each",
        "quantizer",
        **usual,
        n_bins=200,
        min_effective_rows=75,
        is_long=True,
    )
    compare(release, "200 bins, no floor", "quantizer", **usual, n_bins=200)
    taken, kept = timed(PRESENT, "quantizer", **usual, n_bins=1024, min_effective_rows=15, is_long=True)
    show("1,024 bins, 15 rows each", taken, "", "", f"{kept:.5f}", "")
    compare(release, "12 bins", "quantizer", **usual, n_bins=12)
    compare(release, "12 bins, 1,600 rows each", "quantizer", **usual, n_bins=12, min_effective_rows=1600)
    compare(release, "12 bins, signed", "quantizer", **usual | {"kind": "signed"}, n_bins=12)
    compare(release, "12 bins, profiled", "quantizer", **usual, n_bins=12, interest=0)


def corners(_):
    heading("Corners of the limits, on 20,000 rows", "job", "s", "kept")
    widest = {"n_columns": 100, "n_bins": 1024}
    for title, name, options in [
        ("100 parameters, 1,024 bins", "quantizer", widest | {"kind": "normal"}),
        ("the same, profiled", "quantizer", widest | {"kind": "normal", "interest": 0}),
        ("the same, as edges", "edges", widest),
        ("8 leaves on 2,000 features", "cuts", {"n_features": 2000, "n_bins": 8}),
        ("auto on 200 features", "cuts", {"n_features": 200, "n_bins": "auto"}),
    ]:
        show(title, *timed(PRESENT, name, n_rows=20_000, is_long=True, **options))


def start(release):
    import pandas as pd

    heading("A small `suffice bin`", "cache", "s", "release, s", "share")
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(table("spectrum", 5000, 3)[0], columns=list("abc")).to_csv(
            f"{folder}/rows.csv", index=False
        )

        def run(source, cache):
            # Both keep Python's bytecode, as an installed package does.
            bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
            with mock.patch.dict(
                os.environ, bytecode, PYTHONPATH=source, NUMBA_CACHE_DIR=f"{folder}/{cache}"
            ):
                return command("bin", "rows.csv", "--bins", 6, cwd=folder)[0]

        for title, cache, repeats in [("", "first", 1), ("empty", "second", 1), ("warm", "second", 9)]:
            new, old = np.median([[run(PRESENT, cache), run(release, cache)] for _ in range(repeats)], axis=0)
            if title:
                show(title, new, old, new / old)


def files(release):
    import pandas as pd
    from commands import write_parts

    heading(
        "50 million rows of 4 scores in Parquet",
        "version",
        "rows",
        "one read, s",
        "s",
        "reads",
        "GiB",
        "kept",
    )
    scores = table("spectrum", 50_000_000, 4)[0]
    for order in ("as drawn", "sorted"):
        if order == "sorted":
            scores = scores.take(scores[:, 0].astype(np.float32).argsort(), axis=0)
        with tempfile.TemporaryDirectory() as folder:
            write_parts(folder, scores)
            reading = seconds(lambda: len(pd.read_parquet(folder)), 1)[0]
            for version, source, repeats in [("present", PRESENT, 2), ("release", release, 1)]:
                with mock.patch.dict(os.environ, PYTHONPATH=source):
                    runs = [
                        command("bin", f"{folder}/*.parquet", "--bins", 12, "--json") for _ in range(repeats)
                    ]
                taken, resident, output = min(runs)
                kept = json.loads(output)["efficiency"]
                show(version, order, reading, taken, taken / reading, resident / 1024, f"{kept:.6f}")


def growth(_):
    import pandas as pd

    import suffice as sf

    heading("Ten times the rows", "job", "200,000 rows, s", "2,000,000 rows, s", "times")
    jobs = {
        kind: lambda n, kind=kind: quantizer(kind, n, 4, 12)
        for kind in ("normal", "sorted", "spectrum", "tails", "signed")
    }
    jobs["one score"] = lambda n: quantizer("normal", n, 1, 8)
    jobs["profiled"] = lambda n: quantizer("spectrum", n, 4, 12, interest=0)
    jobs["floors"] = lambda n: quantizer("normal", n, 4, 12, min_effective_rows=n / 12.5)
    jobs["edges"] = lambda n: edges(n, 3, 8)
    jobs["cuts"] = lambda n: cuts(n, 8, 8)
    for title, make in jobs.items():
        small, large = (seconds(make(n_rows), 1)[0] for n_rows in (200_000, 2_000_000))
        show(title, small, large, large / small)
    heading("Four million rows of 4 scores into 12 bins", "held as", "s", "its MiB", "extra MiB")
    scores = table("spectrum", 4_000_000, 4)[0]
    frame = pd.DataFrame(scores, columns=list("abcd"), copy=True)
    for title, given in [("float64", scores), ("float32", scores.astype(np.float32)), ("frame", frame)]:

        def search(given=given):
            return sf.optimize_partition(given, n_bins=12)

        show(title, seconds(search)[0], np.asarray(given).nbytes / 2**20, peak_mib(search))


PARTS = {part.__name__: part for part in (floors, corners, start, files, growth)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=[*PARTS, "work"])
    parser.add_argument("--release", default=PRESENT)
    parser.add_argument("--call", help=argparse.SUPPRESS)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.part == "work":
        work(given.call)
    else:
        PARTS[given.part](given.release)
