"""How much a kernel handles at once. Arrays are padded to these sizes."""

import numpy as np

from suffice.core.arrays import Floats

TILE = 32  # rows
GROUP = 8  # bins
STRIP = 4  # columns


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def zeros(shape: int | tuple[int, ...]) -> Floats:
    """Do as `np.zeros`, for constructors that kernels share with Python. `primitives` compiles it."""
    return np.zeros(shape)
