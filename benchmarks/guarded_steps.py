"""Why every step is guarded: what the plain nearest-mean loop does to log det J.

python benchmarks/guarded_steps.py [--tables FOLDER] [--figure FILE]
"""

import argparse
import itertools
import time
import timeit
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import suffice
from suffice.core.arrays import Floats, Positions
from suffice.display import style
from suffice.display.summary import Grid, Summary

PROBLEMS = ("spectral_templates", "spatial_sources", "signal_background")
ROWS, SIZES, COUNTS, STARTS = 4000, (60, 250, 1000), (4, 6), 24
GUARDS = {
    "guard='reject'": suffice.MahalanobisLloydConfig(guard="reject"),
    "guard='exchange'": suffice.MahalanobisLloydConfig(guard="exchange"),
}
ROUNDING = 1e-10


class Table(NamedTuple):
    scores: Floats
    weights: Floats


class Run(NamedTuple):
    labels: list[Positions]
    values: list[float]  # log det J of each
    ending: str

    @property
    def emptied(self) -> bool:
        return self.ending == "empties a bin"

    @property
    def went_downhill(self) -> bool:
        return bool((np.diff(self.values) < -ROUNDING).any())


def binned(table: Table, labels: Positions, n_bins: int) -> tuple[Floats, Floats]:
    """Return the bins' means, and J."""
    totals = np.bincount(labels, table.weights, n_bins)
    sums = np.column_stack([np.bincount(labels, table.weights * column, n_bins) for column in table.scores.T])
    means = sums / totals[:, None]
    return means, means.T @ sums


def distances(table: Table, means: Floats, information: Floats) -> Floats:
    """Return every row's squared distance to every mean, in the metric H = J⁻¹."""
    offsets = table.scores[:, None] - means
    return np.asarray((offsets @ np.linalg.inv(information) * offsets).sum(axis=2))


def log_det(matrix: Floats) -> float:
    return float(np.linalg.slogdet(matrix)[1])


def lloyd(table: Table, start: Positions, n_bins: int, guarded: bool = False) -> Run:
    """Send every row to its nearest mean, again and again. The guard refuses a step that does not gain."""
    path: list[Positions] = []
    values: list[float] = []
    seen, labels = set(), start
    while np.bincount(labels, minlength=n_bins).all():
        means, information = binned(table, labels, n_bins)
        value = log_det(information)
        if guarded and values and value <= values[-1]:
            return Run(path, values, "refused")
        path.append(labels)
        values.append(value)
        if (key := labels.tobytes()) in seen:
            return Run(path, values, "cycles")
        seen.add(key)
        labels = distances(table, means, information).argmin(axis=1)
        if np.array_equal(labels, path[-1]):
            return Run(path, values, "settles")
    return Run(path, values, "empties a bin")


def search(table: Table, start: Positions, n_bins: int, config: Any) -> suffice.PartitionResult:
    return suffice.optimize_partition(
        table.scores, weights=table.weights, n_bins=n_bins, initial_labels=start, config=config, n_threads=1
    )


def find_eight_rows() -> tuple[Table, Positions]:
    """Draw small tables until the first step loses over 0.1 and the loop never empties a bin."""
    generator = np.random.default_rng(0)
    while True:
        table = Table(generator.normal(size=(8, 2)).round(1), np.full(8, 1 / 8))
        start = generator.permutation(8) % 3
        if log_det(binned(table, start, 3)[1]) > -6:
            run = lloyd(table, start, 3)
            if not run.emptied and len(run.values) > 2 and run.values[1] < run.values[0] - 0.1:
                return table, start


def make_problems() -> Iterator[tuple[str, Table]]:
    """Yield three mixtures, sampled evenly and weighted by their rate. The scores are for their yields."""
    generator = np.random.default_rng(0)
    x, y = generator.random((2, ROWS))

    def bump(values: Floats, centre: float, width: float) -> Floats:
        return np.asarray(np.exp(-0.5 * ((values - centre) / width) ** 2))

    mixtures = {
        "two spectral lines": [0.1 + bump(x, 0.35, 0.1), 0.1 + bump(x, 0.6, 0.15)],
        "two sources in an image": [0.05 + bump(x, at, 0.2) * bump(y, at, 0.25) for at in (0.35, 0.65)],
        "a peak on two backgrounds": [bump(x, 0.5, 0.06), np.exp(-3 * x), 0.2 + 0.4 * x],
    }
    for name, components in mixtures.items():
        rates = np.column_stack(components)
        yield name, Table(rates / rates.sum(axis=1, keepdims=True), rates.sum(axis=1))


def read_tables(folder: Path) -> tuple[Table, Positions, dict[str, Table]]:
    def read(name: str) -> tuple[Table, Any]:
        try:
            columns = np.genfromtxt(folder / f"{name}.csv", delimiter=",", names=True)
            scores = [columns[column] for column in columns.dtype.names or () if column.startswith("score")]
            start = columns["start"].astype(int) if name == "eight_rows" else None
            return Table(np.column_stack(scores), columns["weight"]), start
        except (OSError, ValueError) as error:
            raise suffice.InputError(
                f"Cannot read {name}.csv: {error} docs/guarded-steps.md lists the files and their columns."
            ) from None

    return *read("eight_rows"), {name: read(name)[0] for name in PROBLEMS}


def one_step(table: Table, start: Positions) -> dict[str, Any]:
    """Measure the first unguarded step on three bins, and what each guard does in its place."""
    if len((run := lloyd(table, start, 3)).values) < 2:
        raise suffice.InputError(f"From this start the loop {run.ending} at once. Give another start.")
    means, before = binned(table, start, 3)
    frozen, after = distances(table, means, before), binned(table, run.labels[1], 3)[1]
    full = log_det(suffice.fisher_information(table.scores, table.weights))
    refused, recovered = (search(table, start, 3, config) for config in GUARDS.values())
    return {
        "rows moved": int(np.sum(run.labels[1] != start)),
        "distortion": [table.weights @ frozen[np.arange(len(start)), own] for own in run.labels[:2]],
        "tangent": np.trace(np.linalg.solve(before, after - before)),
        "change in log det J": run.values[1] - run.values[0],
        "unguarded": run.values,
        "and then it": run.ending,
        "guard='reject'": refused.objective_history + full,
        "stable after the refusal": refused.exchange_stable,
        "guard='exchange'": recovered.objective_history + full,
        "single moves": recovered.accepted_moves,
        "stable after the moves": recovered.exchange_stable,
    }


def census(problems: dict[str, Table]) -> list[list[Any]]:
    """Count the unguarded runs that empty a bin and those that go downhill, by problem, size and bins."""
    counted = []
    for name, size, n_bins in itertools.product(problems, SIZES, COUNTS):
        table = Table(*(column[:size] for column in problems[name]))
        runs = [lloyd(table, random_start(seed, n_bins, table), n_bins) for seed in range(STARTS)]
        counted.append([name, size, n_bins, sum(r.emptied for r in runs), sum(r.went_downhill for r in runs)])
    return counted


def random_start(seed: int, n_bins: int, table: Table) -> Positions:
    return np.random.default_rng(seed).integers(0, n_bins, len(table.weights))


def costs(table: Table, n_bins: int = 6) -> list[list[Any]]:
    """Time each search from the cells around the first few rows, and from random labels."""
    information, timed = suffice.fisher_information(table.scores, table.weights), []
    cells, full = distances(table, table.scores[:n_bins], information).argmin(axis=1), log_det(information)
    starts = {"cells": cells, "random": random_start(0, n_bins, table)}
    searches: dict[str, Any] = {
        "NumPy loop, unguarded": lloyd,
        "NumPy loop, guarded": partial(lloyd, guarded=True),
        **{name: partial(search, config=config) for name, config in GUARDS.items()},
        "default config": partial(search, config=None),
    }
    for (origin, start), (name, method) in itertools.product(starts.items(), searches.items()):
        call = partial(method, table, start, n_bins)
        if isinstance(found := call(), Run):
            figures = [found.values[-1] - full, len(found.values) - 1, 0, found.ending]
        else:
            ending = "stable" if found.exchange_stable else "not stable"
            figures = [found.objective, found.accepted_lloyd_steps, found.accepted_moves, ending]
        seconds = min(timeit.repeat(call, timer=time.process_time, number=1, repeat=3))
        timed.append([origin, name, f"{figures[0]:.6f}", *figures[1:], round(1e3 * seconds, 1)])
    return timed


def draw(path: Path, table: Table, start: Positions, step: dict[str, Any]) -> None:
    figure = style.detached_figure(figsize=(10, 3.3))
    *sides, last = (style.prepare(figure.add_subplot(1, 3, k + 1)) for k in range(3))
    run = lloyd(table, start, 3)
    for ax, labels, value, when in zip(sides, run.labels, run.values, ("Start", "One step"), strict=False):
        for k, (mean, marker) in enumerate(zip(binned(table, labels, 3)[0], "os^", strict=True)):
            for row in table.scores[labels == k]:
                ax.plot(
                    *np.column_stack([mean, row]),
                    marker=marker,
                    markevery=[1],
                    color=style.PALETTE[k],
                    lw=0.8,
                )
        ax.set(xlabel="first score", ylabel="second score")
        style.headline(ax, f"{when}: log det J = {value:.3f}")
    last.plot(step["unguarded"], "s--", color=style.VERMILION, label=f"unguarded: {run.ending}")
    last.plot(step["guard='exchange'"], "o-", color=style.BLUE, label="guarded")
    last.set(xlabel="step", ylabel="log det J")
    last.locator_params(axis="x", integer=True)
    last.legend(frameon=False, fontsize=9)
    style.headline(last, f"The first step loses {-step['change in log det J']:.3f}")
    style.save_figure(figure, path)


def study(tables: Path | None, figure: Path | None) -> Summary:
    table, start, problems = read_tables(tables) if tables else (*find_eight_rows(), dict(make_problems()))
    step, counted = one_step(table, start), census(problems)
    if figure:
        draw(figure, table, start, step)
    emptied, downhill = (sum(row[k] for row in counted) for k in (3, 4))
    name, large = list(problems.items())[-1]
    return Summary(
        f"One unguarded step on eight rows loses {-step['change in log det J']:.6f}. "
        f"Of {STARTS * len(counted)} random starts, {emptied} empty a bin and {downhill} go downhill.",
        [
            (
                fact,
                value if isinstance(value, int | str) else ", ".join(map("{:.6f}".format, np.ravel(value))),
            )
            for fact, value in step.items()
        ],
        [
            Grid(f"Of {STARTS} unguarded runs", ["problem", "rows", "bins", "emptied", "downhill"], counted),
            Grid(
                f"The guard's cost on {len(large.weights):,} rows ({name})",
                ["start", "search", "objective", "steps", "moves", "ending", "ms"],
                costs(large),
            ),
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, help="a folder of tables to use in place of the made-up ones")
    parser.add_argument("--figure", type=Path, help="draw the eight rows into this file")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", suffice.SufficeWarning)  # eight rows are few on purpose
    try:
        print(study(arguments.tables, arguments.figure).text())
    except suffice.InputError as error:
        parser.error(str(error))
