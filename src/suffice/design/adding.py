"""The kernel that fills tables of sums."""

from suffice.compiled.compiler import kernel
from suffice.compiled.signatures import MATRIX, POSITIONS, READ_MATRIX
from suffice.core.arrays import Floats, Positions


@kernel(MATRIX, POSITIONS, READ_MATRIX)
def add_rows(table: Floats, places: Positions, rows: Floats) -> None:
    """Add each row to the table's row at its place, as `numpy.add.at` does, but many times faster."""
    for event in range(len(places)):
        target = table[places[event]]
        for column in range(rows.shape[1]):
            target[column] += rows[event, column]
