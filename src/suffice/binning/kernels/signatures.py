"""Numba's names for the arrays in `layout`, whose constructors kernels may call too."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import register_jitable

from suffice.binning import layout
from suffice.binning.layout import Bins, Coordinates, LloydOptions, LloydState, Rows

# Numba compiles a function again for each integer type or literal that it is given, so calls widen them.
index = cast(Callable[[Any], int], np.int64)

INT, FLOAT = types.int64, types.float64
VECTOR, MATRIX = types.float64[::1], types.float64[:, ::1]
LABELS, POSITIONS = types.int32[::1], types.int64[::1]
MARGINS, PLANES = types.float32[::1], types.float32[:, ::1]

# A read-only argument accepts writable arrays too.
READ_VECTOR, READ_MATRIX, READ_LABELS = (kind.copy(readonly=True) for kind in (VECTOR, MATRIX, LABELS))

COORDINATES = types.NamedTuple([VECTOR, MATRIX, MATRIX, FLOAT, INT, INT], Coordinates)
ROWS = types.NamedTuple([READ_MATRIX, READ_VECTOR, types.float32[:, :, ::1]], Rows)
BINS = types.NamedTuple([MATRIX, VECTOR, MATRIX, MATRIX, MATRIX, MATRIX], Bins)
LLOYD_STATE = types.NamedTuple([PLANES, types.float32[:, :, ::1], VECTOR], LloydState)
LLOYD_OPTIONS = types.NamedTuple([INT, FLOAT, FLOAT, FLOAT, FLOAT], LloydOptions)
STACK = types.float64[:, :, ::1]

for _constructor in (layout.padded, layout.blank_totals, layout.empty_bins, layout.begin_lloyd):
    register_jitable(_constructor)
