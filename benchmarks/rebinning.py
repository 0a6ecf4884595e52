"""Time and memory of `rebin`, and the time of its figures beside pyhf's. Prints Markdown tables.

python benchmarks/rebinning.py large                          # 5,000 bins and 1,000 nuisances
python benchmarks/rebinning.py models a.json card.txt@125     # your own models; @ gives a card's mass
python benchmarks/rebinning.py pyhf a.json b.json.gz
"""

import argparse
import gzip
import json
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from measuring import command, seconds

import suffice


def large_workspace(n_channels=50, n_bins=100, n_nuisances=1000, per_sample=100):
    """Each of a channel's five samples has `per_sample` of the nuisances, half with a shape."""
    rng, x, channels = np.random.default_rng(0), np.linspace(0, 1, n_bins), []
    for c in range(n_channels):
        samples = []
        for s in range(5):
            peak = 0.2 * np.exp(-30 * (x - rng.uniform(0.5, 1)) ** 2)
            yields = peak if s == 0 else rng.uniform(20, 200) * np.exp(-rng.uniform(1, 4) * x)
            errors = {"name": f"stat{c}", "type": "staterror", "data": (0.2 * yields**0.5).round(5).tolist()}
            modifiers = [errors if s else {"name": "mu", "type": "normfactor", "data": None}]
            for k, j in enumerate(rng.choice(n_nuisances, per_sample, replace=False)):
                if k % 2:
                    tilt = rng.normal(0, 0.01) * np.cos(rng.uniform(1, 8) * x + rng.uniform(0, 6))
                    up, down = yields * (1 + tilt), yields * (1 - rng.uniform(0.7, 1.3) * tilt)
                    data = {"hi_data": up.round(5).tolist(), "lo_data": down.round(5).tolist()}
                else:
                    data = {"hi": 1 + (size := rng.normal(0, 0.02)), "lo": 1 - size}
                modifiers.append({"name": f"n{j}", "type": "histosys" if k % 2 else "normsys", "data": data})
            samples.append({"name": f"sample{s}", "data": yields.round(5).tolist(), "modifiers": modifiers})
        channels.append({"name": f"channel{c}", "samples": samples})
    return {
        "version": "1.0.0",
        "channels": channels,
        "observations": [{"name": c["name"], "data": c["samples"][1]["data"]} for c in channels],
        "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": []}}],
    }


def large(_=None):
    print("| command | seconds | peak MiB | bins |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "large.json").write_text(json.dumps(large_workspace()))
        for options in ([], ["--bins", "500"]):
            words = ["rebin", "large.json", *options, "--output", "merged.json", "--json"]
            taken, resident, output = command(*words, cwd=folder)
            print(f"| {' '.join(words)} | {taken:.1f} | {resident:.0f} | {json.loads(output)['n_bins']} |")


def models(paths):
    print("| model | bins | auto | seconds in Python | the command, with --output |\n|---|---|---|---|---|")
    for given in paths:
        path, _, mass = given.partition("@")
        began = time.perf_counter()
        result = suffice.rebin(path, mass=float(mass) if mass else None)
        verdict = repr(result)
        taken = time.perf_counter() - began
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "merged.json" if result.workspace else "merged.txt")
            whole = command("rebin", path, *(["--mass", mass] if mass else []), "--output", output)[0]
        print(f"| {path} | {verdict.split()[0]} | {result.n_bins} | {taken:.2f} | {whole:.2f} |", flush=True)


def pyhf_figures(spec, guess):
    """Find the significance and the limit with pyhf's own fits. The limit's search starts from ours."""
    import pyhf
    from scipy.optimize import brentq

    model = pyhf.Workspace(spec, validate=False).model(validate=False)
    bounds = model.config.suggested_bounds()
    bounds[model.config.poi_index] = (0, 10 * guess + 10)

    def deviations(true, tested):
        point = model.config.suggested_init()
        point[model.config.poi_index] = true
        data = model.expected_data(point)
        least = pyhf.infer.mle.fixed_poi_fit(tested, data, model, par_bounds=bounds, return_fitted_val=True)[
            1
        ]
        return max(float(least + 2 * model.logpdf(point, data)[0]), 0.0) ** 0.5

    def attempt(call):
        try:
            return call()
        except (pyhf.exceptions.FailedMinimization, ValueError):
            return np.nan

    limit = attempt(lambda: brentq(lambda mu: deviations(0, mu) - 1.96, 0.7 * guess, 1.4 * guess, rtol=0.01))
    return attempt(lambda: deviations(1, 0)), limit


def beside_pyhf(specs):
    """Our time is for reading the model and all three figures, and pyhf's for two of them."""
    print("| model | significance | pyhf | limit | pyhf | seconds | pyhf | ratio |\n" + "|---" * 8 + "|")
    for name, spec in specs.items():
        same = {c["name"]: list(range(len(c["samples"][0]["data"]))) for c in spec["channels"]}

        def figures(spec=spec, same=same):
            result = suffice.rebin(spec, firsts=same)
            return result.sigma, result.significance, result.limit

        own, (_, significance, limit) = seconds(figures)
        began = time.perf_counter()
        other = pyhf_figures(spec, limit)
        theirs = time.perf_counter() - began
        found = f"{significance:.3g} | {other[0]:.3g} | {limit:.3g} | {other[1]:.3g}"
        print(f"| {name} | {found} | {own:.3f} | {theirs:.1f} | {theirs / own:.0f} |", flush=True)


def pyhf(paths):
    specs = {}
    for path in paths:
        with (gzip.open if path.endswith(".gz") else open)(path) as file:
            specs[Path(path).name] = json.load(file)
    beside_pyhf(specs)


def rebinning():
    large()
    print()
    beside_pyhf({"40 bins, 30 nuisances": large_workspace(2, 20, 30, 20)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["large", "models", "pyhf"])
    parser.add_argument("paths", nargs="*")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    {"large": large, "models": models, "pyhf": pyhf}[arguments.part](arguments.paths)
