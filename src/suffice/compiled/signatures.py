"""Numba's names for the plain numbers and arrays that kernels take. Arrays are C-contiguous."""

from numba import types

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
