"""Made-up but physical problems, for trying things out.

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
