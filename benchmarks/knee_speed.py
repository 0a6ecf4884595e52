"""Time the knee detectors beside elbow-helper, on long curves, and as a whole process.

    python benchmarks/knee_speed.py peer        # needs elbow-helper
    python benchmarks/knee_speed.py length
    python benchmarks/knee_speed.py command

Times are medians, after one call to warm up. Every call gets a curve that it has not seen.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import suffice

SHAPES = {
    "corner": lambda x: np.interp(x, [0, 0.3, 1], [0, 0.9, 1]),
    "saturating": lambda x: 1 - np.exp(-10 * x),
}
# Even grids of one length share their dictionary of shapes. Here, each call must draw its own.
SHAPES["uneven x"] = SHAPES["corner"]


def curve(shape, size, seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(size)) if shape == "uneven x" else np.linspace(0, 1, size)
    return x, SHAPES[shape](x) + rng.normal(0, 0.02, size)


def seconds(function, shape, size, repeats, first_seed=0):
    times = []
    for seed in range(first_seed, first_seed + repeats + 1):
        x, y = curve(shape, size, seed)
        start = time.perf_counter()
        function(x, y)
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def peer():
    import elbow_helper

    print(f"{'100 points':12}{'suffice, ms':>13}{'elbow-helper, ms':>18}{'ratio':>8}")
    for shape in SHAPES:
        # In turns, so that a change in the machine's load falls on both.
        rounds = [
            [
                seconds(module.robust_knee, shape, 100, repeats, seed)
                for module, repeats in ((suffice, 200), (elbow_helper, 1))
            ]
            for seed in range(0, 5000, 1000)
        ]
        ours, theirs = np.median(rounds, axis=0)
        ratio = np.median([slow / quick for quick, slow in rounds])
        print(f"{shape:12}{1e3 * ours:13.2f}{1e3 * theirs:18.0f}{ratio:8.0f}", flush=True)


def length():
    functions = (suffice.robust_knee, suffice.robust_knees, suffice.KneeLocator)
    print(f"{'points':>10}" + "".join(f"{function.__name__ + ', ms':>18}" for function in functions))
    for size in (5, *(10**power for power in range(2, 8))):
        times = [seconds(function, "corner", size, 3 if size > 10**5 else 9) for function in functions]
        print(f"{size:10,}" + "".join(f"{1e3 * each:18.1f}" for each in times), flush=True)


def command():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "curve.csv"

        def run(x, y):
            np.savetxt(path, np.transpose([x, y]), delimiter=",", header="x,y", comments="")
            subprocess.run([sys.executable, "-m", "suffice", "knee", path], check=True, capture_output=True)

        print(f"suffice knee on 100 rows: {seconds(run, 'corner', 100, 7):.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peer, length, command)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
