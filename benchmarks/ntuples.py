"""Time and memory of a design on large ROOT files with 20 variations, beside one read of those files.

python benchmarks/ntuples.py [--events 20000000] [--folder FOLDER]

The files take 270 bytes for each event. In a folder that you name, they are kept for the next run.
"""

import argparse
import json
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import uproot
from measuring import command, heading, show

FEATURES = [f"x{j}" for j in range(8)]
PROCESSES = {"signal": 400, "top": 9000, "bosons": 4000, "fakes": 1500}  # expected events
FILES_EACH, ROWS_AT_ONCE = 2, 250_000
N_FACTORS = 18  # the other two variations are a pair of trees and a replaced column
TREES = {"nominal": 1.0, "jes_up": 1.03, "jes_down": 0.97}


def write(path, kind, n_rows, seed):
    generator = np.random.default_rng(seed)
    means = np.random.default_rng(kind).normal(0, 0.5, 8)
    tilts = np.random.default_rng(99).normal(0, 0.4, (N_FACTORS, 8))
    with uproot.recreate(path, compression=uproot.LZ4(1)) as file:
        for start in range(0, n_rows, ROWS_AT_ONCE):
            size = min(ROWS_AT_ONCE, n_rows - start)
            x = generator.normal(means, 1.0 if kind else 0.8, (size, 8)).T.astype(np.float32, order="C")
            columns = dict(zip(FEATURES, x, strict=True))
            columns["event"] = np.arange(start, start + size) + (seed << 32)
            columns["weight"] = np.where(generator.random(size) < 0.05, -1, 1).astype(np.float32)
            changes = (0.05 * np.tanh(tilts @ x)).astype(np.float32)
            factors = {
                f"sf{j}_{side}": 1 + sign * change
                for j, change in enumerate(changes)
                for side, sign in (("up", 1), ("down", -1))
            }
            for tree, scale in TREES.items():
                own = columns | {"x0": scale * x[0]} | (factors if scale == 1 else {})
                if start:
                    file[tree].extend(own)
                else:
                    file.mktree(tree, own)


def analysis(n_each):
    lines = ['signal = "signal"', "bins = 12", f"features = {json.dumps(FEATURES)}", 'event_id = "event"']
    lines += ['tree = "nominal"', 'weight = "weight"', 'where = "x0 > -2.5"', "[processes]"]
    for name, events in PROCESSES.items():
        lines.append(f'{name} = {{ files = "{name}_*.root", scale = {events / (0.9 * n_each)} }}')
    lines += ["[variations]", 'jes = { up.tree = "jes_up", down.tree = "jes_down" }']
    lines.append('offset = { up.replace.x1 = "x1 + 0.04", down.replace.x1 = "x1 - 0.04" }')
    lines += [f'sf{j} = {{ up.factor = "sf{j}_up", down.factor = "sf{j}_down" }}' for j in range(N_FACTORS)]
    return "\n".join(lines)


def one_read(folder):
    began = time.perf_counter()
    for path in folder.glob("*.root"):
        for tree in TREES:
            for _ in uproot.iterate({path: tree}, step_size=ROWS_AT_ONCE, library="np"):
                pass
    return time.perf_counter() - began


def ntuples(n_events=2_000_000, folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder, n_each = Path(folder or scratch, str(n_events)), n_events // len(PROCESSES)
        if not (folder / "analysis.toml").exists():
            folder.mkdir(parents=True, exist_ok=True)
            for seed, (name, number) in enumerate(product(PROCESSES, range(FILES_EACH))):
                write(folder / f"{name}_{number}.root", seed // FILES_EACH, n_each // FILES_EACH, seed)
            (folder / "analysis.toml").write_text(analysis(n_each))
        heading("A design from ntuples", "events", "one read, s", "design, s", "peak MiB", "σ(μ)")
        read = one_read(folder)
        taken, resident, output = command("design", "analysis.toml", "--json", cwd=folder)
        show(f"{n_events:,}", read, taken, resident, json.loads(output)["sigma"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    ntuples(arguments.events, arguments.folder)
