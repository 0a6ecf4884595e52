"""Numba's names for the plain numbers and arrays that kernels take. Arrays are C-contiguous."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types

# Numba compiles a function again for each integer type or literal that it is given, so calls widen them.
index = cast(Callable[[Any], int], np.int64)

INT = types.int64
FLOAT = types.float64
VECTOR = types.float64[::1]
MATRIX = types.float64[:, ::1]
STACK = types.float64[:, :, ::1]
LABELS = types.int32[::1]
POSITIONS = types.int64[::1]

# A read-only argument accepts writable arrays too.
READ_VECTOR = VECTOR.copy(readonly=True)
READ_MATRIX = MATRIX.copy(readonly=True)
READ_LABELS = LABELS.copy(readonly=True)
