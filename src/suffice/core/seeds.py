"""Random numbers that stay independent of the caller's own."""

import numpy as np

# Made-up data often come from `default_rng(0)`. With the same stream, a held-out share would follow them.
SALT = 0x5FF1CE


def stream(seed: int, *keys: int) -> np.random.PCG64:
    return np.random.PCG64([SALT, seed, *keys])


def generator(seed: int, *keys: int) -> np.random.Generator:
    return np.random.Generator(stream(seed, *keys))
