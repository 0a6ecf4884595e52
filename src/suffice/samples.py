"""Made-up but lifelike problems, for trying things out.

Each is a mapping of columns, ready for a data frame.
"""

import math
from typing import Any

import numpy as np

from suffice.core.arrays import Floats

LOW, HIGH = 100.0, 160.0  # GeV
PEAK, WIDTH, FALL = 125.0, 2.0, 30.0
SIGNAL, BACKGROUND = 400.0, 10_000.0  # expected events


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
