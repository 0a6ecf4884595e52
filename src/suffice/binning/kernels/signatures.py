"""Numba's names for the arrays in `layout`, whose constructors kernels may call too."""

from numba import types

from suffice.binning import layout
from suffice.binning.layout import Bins, Coordinates, LloydOptions, LloydState, Rows
from suffice.compiled.compiler import shared
from suffice.compiled.signatures import FLOAT, INT, MATRIX, READ_MATRIX, READ_VECTOR, VECTOR
from suffice.compiled.sizes import padded

MARGINS = types.float32[::1]
PLANES = types.float32[:, ::1]
CHOICES = types.int32[:, ::1]
TILES = types.float32[:, :, ::1]

COORDINATES = types.NamedTuple([VECTOR, MATRIX, MATRIX, FLOAT, INT, INT], Coordinates)
ROWS = types.NamedTuple([READ_MATRIX, READ_VECTOR, TILES], Rows)
BINS = types.NamedTuple([MATRIX, VECTOR, MATRIX, MATRIX, MATRIX, MATRIX], Bins)
LLOYD_STATE = types.NamedTuple([PLANES, TILES, VECTOR], LloydState)
LLOYD_OPTIONS = types.NamedTuple([INT, FLOAT, FLOAT, FLOAT, FLOAT], LloydOptions)

for _constructor in (padded, layout.blank_totals, layout.empty_bins):
    shared(_constructor)
