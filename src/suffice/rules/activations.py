"""The steps between a network's matrix products, each in one pass over `[units, events]`."""

import math

from suffice.compiled.compiler import kernel
from suffice.compiled.signatures import FLOAT, MATRIX, READ_VECTOR, VECTOR
from suffice.core.arrays import Floats


@kernel(READ_VECTOR, READ_VECTOR, READ_VECTOR, FLOAT, VECTOR)
def follow_line(values: Floats, knots: Floats, levels: Floats, missing: float, found: Floats) -> None:
    """Do as `numpy.interp` does, without a search, by adding up the part of each piece that is passed."""
    for event in range(len(values)):
        found[event] = levels[0]
    for piece in range(len(knots) - 1):
        start, end = knots[piece], knots[piece + 1]
        slope = (levels[piece + 1] - levels[piece]) / (end - start)
        for event in range(len(values)):
            value = values[event]
            value = value if value > start else start
            found[event] += slope * ((value if value < end else end) - start)
    for event in range(len(values)):
        if math.isnan(values[event]):
            found[event] = missing


@kernel(MATRIX, READ_VECTOR)
def ramp(units: Floats, biases: Floats) -> None:
    """Turn each a = unit + bias into a + √(a² + 1), in place."""
    for unit in range(len(units)):
        row, bias = units[unit], biases[unit]
        for event in range(len(row)):
            a = row[event] + bias
            row[event] = a + math.sqrt(a * a + 1.0)


@kernel(MATRIX, READ_VECTOR)
def step(units: Floats, biases: Floats) -> None:
    """Turn each a = unit + bias into a / √(a² + 1), in place."""
    for unit in range(len(units)):
        row, bias = units[unit], biases[unit]
        for event in range(len(row)):
            a = row[event] + bias
            row[event] = a / math.sqrt(a * a + 1.0)
