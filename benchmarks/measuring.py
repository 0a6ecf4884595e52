"""Clocks, memory gauges and the made-up tables that every benchmark shares."""

import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np


def seconds(call, repeats=3):
    """Return the median time of `repeats` calls after one to warm up, and the last answer."""
    answer, times = call(), []
    for _ in range(repeats):
        began = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - began)
    return float(np.median(times)), answer


def peak_mib(call):
    """Return the most memory that NumPy and the kernels hold at once during a call."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def command(*arguments, cwd=None):
    """Run `suffice` as a whole process. Return its seconds, peak resident MiB and output."""
    # A small go-between, because a child's peak memory starts from that of the process that forked it.
    launch = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run([sys.executable, '-m', 'suffice', *sys.argv[1:]], check=True);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-c", launch, *map(str, arguments)],
        cwd=cwd,
        capture_output=True,
        text=True,
        check=True,
    )
    *output, last = done.stdout.splitlines()
    taken, resident = map(float, last.split())
    return taken, resident / (2**20 if sys.platform == "darwin" else 2**10), "\n".join(output)


def table(kind, n_rows, n_columns, seed=0):
    """Return scores and weights."""
    rng = np.random.default_rng([seed, n_rows, n_columns])
    weights = np.ones(n_rows)
    if kind == "spectrum":  # shares of overlapping peaks in two observables
        points, rates = rng.random((2, n_rows)), np.empty((n_rows, n_columns))
        for j, (x, y, width) in enumerate(
            np.random.default_rng(seed).uniform([0, 0, 0.1], [1, 1, 0.25], (n_columns, 3))
        ):
            rates[:, j] = 0.03 + 1 / (1 + ((points[0] - x) ** 2 + (points[1] - y) ** 2) / width**2) ** 3
        weights = rates.sum(axis=1)
        return rates / weights[:, None], weights
    scores = rng.standard_normal((n_rows, n_columns))
    if kind == "groups":
        sizes = rng.exponential(size=30) ** 2
        scores = (
            0.15 * scores
            + rng.standard_normal((30, n_columns))[rng.choice(30, n_rows, p=sizes / sizes.sum())]
        )
    elif kind == "tails":
        scores, weights = (
            scores.cumsum(axis=1) / np.sqrt(rng.gamma(2, 0.5, (n_rows, 1))),
            rng.exponential(size=n_rows),
        )
    elif kind == "duplicates":
        scores = np.rint(2 * scores)
    elif kind == "sorted":
        scores = scores[scores[:, 0].argsort()]
    elif kind == "wild weights":
        weights = rng.lognormal(0, 4, n_rows)
    elif kind == "signed":
        weights[rng.random(n_rows) < 0.15] = -1
    else:
        assert kind == "normal"
    return scores, weights


def show(*cells):
    print(
        "| " + " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def heading(title, *columns):
    print(f"\n## {title} ({os.cpu_count()} cores)\n")
    show(*columns)
    show(*["---"] * len(columns))
