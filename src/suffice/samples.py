"""Made-up but lifelike problems, for trying things out.

Each is a mapping of columns, ready for a data frame, except that `write_ntuples` writes ROOT files.
"""

import math
from pathlib import Path
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import require
from suffice.core.files import PathLike, atomic_path

LOW, HIGH = 100.0, 160.0  # GeV
PEAK, WIDTH, FALL = 125.0, 2.0, 30.0
SIGNAL, BACKGROUND = 400.0, 10_000.0  # expected events
JET_SCALES = {"nominal": 1.0, "jes_up": 1.04, "jes_down": 0.96}


def resonance(n_rows: int = 20_000, seed: int = 0) -> dict[str, Floats]:
    """Simulate a narrow mass peak on a falling background.

    The columns are `mass`, `weight`, and the scores of the Poisson likelihood for the signal strength
    (`mu`), the peak's position in GeV (`peak`) and the background's normalisation (`background`).
    """
    generator = np.random.default_rng(seed)
    is_signal = generator.random(n_rows) < SIGNAL / (SIGNAL + BACKGROUND)
    mass = np.where(is_signal, generator.normal(PEAK, WIDTH, n_rows), _falling(generator, n_rows, FALL))
    signal = SIGNAL * np.exp(-0.5 * ((mass - PEAK) / WIDTH) ** 2) / (WIDTH * math.sqrt(2 * math.pi))
    background = BACKGROUND * np.exp((LOW - mass) / FALL) / (-FALL * math.expm1((LOW - HIGH) / FALL))
    share = signal / (signal + background)
    return {
        "mass": mass,
        "mu": share,
        "peak": share * (mass - PEAK) / WIDTH**2,
        "background": 1 - share,
        "weight": np.full(n_rows, (SIGNAL + BACKGROUND) / n_rows),
    }


def collisions(n_rows: int = 20_000, seed: int = 0) -> dict[str, Any]:
    """Simulate labelled events of a `signal`, a `continuum` and `top` pairs.

    The features are `mass`, `momentum` and `jets`. A tenth of the weights are negative, and `weight_up`
    and `weight_down` harden and soften the momenta.
    """
    generator = np.random.default_rng(seed)
    kind = generator.choice(3, n_rows, p=[0.2, 0.5, 0.3])
    masses = [
        generator.normal(PEAK, 2 * WIDTH, n_rows),
        _falling(generator, n_rows, FALL),
        _falling(generator, n_rows, 200.0),
    ]
    momentum = generator.gamma(np.array([3.0, 2.0, 3.0])[kind], np.array([25.0, 18.0, 22.0])[kind])
    weight = np.where(generator.random(n_rows) < 0.1, -1.0, 1.0)
    weight *= (np.array([60.0, 900.0, 400.0]) / np.bincount(kind, weight, 3))[kind]
    tilt = 0.05 * np.tanh(momentum / 60 - 1) * (kind > 0)
    return {
        "mass": np.choose(kind, masses),
        "momentum": momentum,
        "jets": generator.poisson(np.array([1.0, 0.6, 2.8])[kind]),
        "process": np.array(["signal", "continuum", "top"])[kind],
        "weight": weight,
        "weight_up": weight * (1 + tilt),
        "weight_down": weight * (1 - tilt),
    }


def write_ntuples(folder: PathLike, n_rows: int = 10_000, seed: int = 0) -> None:
    """Write `signal.root`, `continuum.root`, `top.root` and `data.root`, as an experiment would.

    The tree `nominal` has `eventNumber`, `mass`, `met`, `n_bjets` and a list `jet_pt`. The simulation adds
    `mcWeight`, the factors `btag_sf`, `btag_sf_up` and `btag_sf_down`, the trees `jes_up` and `jes_down` with
    the jets 4% harder and softer, and `sumWeights`. The data are 100 fb⁻¹ of 1.5, 30 and 40 fb.
    """
    uproot = require("uproot", "hep", "Writing ROOT files")
    generator = np.random.default_rng(seed)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for kind, name in enumerate(("signal", "continuum", "top")):
        events = _jet_events(generator, np.full(n_rows, kind))
        events["mcWeight"] = np.where(generator.random(n_rows) < 0.05, -2.5, 2.5)
        for ending, factor in (("", 1.0), ("_up", 1.05), ("_down", 0.95)):
            events[f"btag_sf{ending}"] = factor ** (events["n_bjets"] - events["n_bjets"].mean())
        trees = {tree: _reconstructed(events, scale) for tree, scale in JET_SCALES.items()}
        trees["sumWeights"] = {"total": events["mcWeight"].sum(keepdims=True)}
        _write_trees(uproot, Path(folder, f"{name}.root"), trees)
    observed = _jet_events(generator, np.repeat(np.arange(3), generator.poisson([150, 3000, 4000])))
    _write_trees(uproot, Path(folder, "data.root"), {"nominal": _reconstructed(observed, 1.0)})


def _jet_events(generator: np.random.Generator, kind: Any) -> dict[str, Any]:
    n_rows = len(kind)
    peak = generator.normal(PEAK, 4 * WIDTH, n_rows)
    masses = [peak, _falling(generator, n_rows, FALL), _falling(generator, n_rows, 200.0)]
    leading = generator.gamma(np.array([4.0, 3.0, 4.0])[kind], np.array([26.0, 20.0, 21.0])[kind])
    return {
        "eventNumber": generator.permutation(n_rows) + 1_000_000 * (kind + 1),
        "mass": np.choose(kind, masses),
        "met": generator.gamma(2.0, np.array([16.0, 12.0, 30.0])[kind]),
        "n_bjets": generator.binomial(2, np.array([0.02, 0.02, 0.45])[kind]),
        "jet_pt": leading[:, None] * np.cumprod(generator.uniform([1, 0.2, 0.2], 1, (n_rows, 3)), axis=1),
    }


def _reconstructed(events: dict[str, Any], scale: float) -> dict[str, Any]:
    """Jets below 25 GeV are dropped, and so are events without any."""
    awkward = require("awkward", "hep", "Writing ROOT files")
    jets = scale * events["jet_pt"]
    is_seen = jets > 25
    columns = {**events, "jet_pt": awkward.unflatten(jets[is_seen], is_seen.sum(axis=1))}
    columns["met"] = np.abs(events["met"] + 0.5 * (scale - 1) * events["jet_pt"][:, 0])
    return {name: column[is_seen[:, 0]] for name, column in columns.items()}


def _write_trees(uproot: Any, path: Path, trees: dict[str, dict[str, Any]]) -> None:
    with atomic_path(path) as scratch, uproot.recreate(scratch) as file:
        for name, columns in trees.items():
            file.mktree(name, columns)


def _falling(generator: np.random.Generator, n_rows: int, scale: float) -> Floats:
    return LOW - scale * np.log1p(generator.random(n_rows) * math.expm1((LOW - HIGH) / scale))


def loans(n_rows: int = 20_000, seed: int = 0) -> dict[str, Any]:
    """Made-up loans, and whether each defaulted.

    The risk rises with `utilisation`, is least in middle `age`, and stepped up for loans `opened` from March
    2022. `income` is often missing, `months_since_arrears` is −1 for never, and `shoe_size` is noise.
    """
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, n_rows)
    income = np.round(rng.lognormal(10.6, 0.5, n_rows), -2)
    is_undeclared = rng.random(n_rows) < 0.1
    utilisation = np.round(rng.beta(1.3, 2.5, n_rows), 2)
    months = np.where(rng.random(n_rows) < 0.7, -1, rng.integers(0, 60, n_rows))
    risks = {"car": -0.3, "home": -0.3, "holiday": 0.1, "wedding": 0.1, "debts": 0.6, "business": 0.6}
    purpose = rng.choice(len(risks), n_rows, p=[0.3, 0.25, 0.1, 0.05, 0.2, 0.1])
    opened = np.datetime64("2020-01-01") + rng.integers(0, 1460, n_rows)
    owns_home = rng.random(n_rows) < 0.45
    log_odds = (
        -3.7
        + 3 * utilisation
        + ((age - 52) / 34) ** 2
        + np.where(is_undeclared, 0.6, -0.6 * (np.log(income) - 10.6))
        + np.where(months < 0, -0.2, 1.3 * np.exp(-months / 20))
        + np.array(list(risks.values()))[purpose]
        + 0.45 * (opened >= np.datetime64("2022-03-01"))
        - 0.4 * owns_home
    )
    return {
        "age": age,
        "income": np.where(is_undeclared, np.nan, income),
        "utilisation": utilisation,
        "months_since_arrears": months,
        "purpose": np.array(list(risks))[purpose],
        "opened": opened,
        "owns_home": owns_home,
        "shoe_size": rng.integers(35, 48, n_rows),
        "defaulted": rng.logistic(size=n_rows) < log_odds,
    }
