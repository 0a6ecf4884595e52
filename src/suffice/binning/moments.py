"""The first pass over a source: its full information, and whether its values can be used at all."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from suffice.binning.kernels.tiles import add_moments
from suffice.core.arrays import Floats
from suffice.core.blocks import Block, Source, column_names
from suffice.core.errors import InputError
from suffice.core.workers import Workers

# Squares of anything beyond these, times a weight, would overflow or vanish.
SMALLEST, LARGEST = 1e-250, 1e250


@dataclass(frozen=True)
class Moments:
    matrix: Floats  # Σ w z zᵀ for z = (s, 1)
    squares: float  # Σw²
    n_rows: int
    signed: bool  # whether any weight is negative

    @property
    def information(self) -> Floats:
        return self.matrix[:-1, :-1]

    @property
    def weight(self) -> float:
        return float(self.matrix[-1, -1])

    @property
    def mean(self) -> Floats:
        return self.matrix[-1, :-1] / self.weight

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.matrix + other.matrix,
            self.squares + other.squares,
            self.n_rows + other.n_rows,
            self.signed or other.signed,
        )


def measure(source: Source, workers: Workers) -> Moments:
    return checked(source, source.add_up(block_moments, workers), workers)


def checked(source: Source, moments: Moments, workers: Workers) -> Moments:
    """Refuse a source's bad values. They show in its moments, so good tables pay nothing for the checks."""
    diagonal = moments.matrix.diagonal().tolist()
    if not all(SMALLEST < abs(entry) < LARGEST for entry in [*diagonal, moments.squares]):
        _explain(source, moments, workers)
    if moments.weight <= 0:
        raise InputError(f"The weights add up to {moments.weight:g}. Their sum must be positive.")
    return moments


def remeasure(source: Source, origin: Floats, whitening: Floats, workers: Workers) -> Moments:
    """Measure again in better coordinates, where rounding swamps no direction."""
    return source.add_up(partial(_moved_moments, origin, whitening), workers)


def block_moments(block: Block) -> Moments:
    size = block.scores.shape[1] + 1
    matrix = np.zeros((size, size))
    squares = np.zeros(1)
    signed = add_moments(block.scores, block.weights, matrix, squares)
    return Moments(matrix, float(squares[0]), len(block.scores), signed)


def _moved_moments(origin: Floats, whitening: Floats, block: Block) -> Moments:
    return block_moments(block._replace(scores=(block.scores - origin) @ whitening.T))


def _explain(source: Source, moments: Moments, workers: Workers) -> None:
    """Raise for a value that is not finite or cannot be squared. A column of zeros is no fault."""
    names = [*(f"column {name!r} of scores" for name in column_names(source)), "weights"]
    largest = np.zeros(len(names))
    for fault, sizes in source.map(_inspect, workers):
        if fault:
            row, column, value = fault
            raise InputError(
                f"There is {value} in {names[column]}, at {source.locate(row)}. "
                "Remove that row or fill it in."
            )
        largest = np.maximum(largest, sizes)
    if largest[-1] == 0:
        raise InputError("Every weight is zero, so there is nothing to bin.")
    sums = [*moments.information.diagonal(), moments.squares]
    for name, size, square in reversed(list(zip(names, largest, sums, strict=True))):
        if size > 0 and not SMALLEST < abs(square) < LARGEST and (square != 0 or not moments.signed):
            raise InputError(
                f"The values in {name} reach {size:g}, which cannot be squared. Change their unit."
            )


def _inspect(block: Block) -> tuple[tuple[int, int, float] | None, Floats]:
    """Find the first value that is not finite, and each column's largest size among weighted rows."""
    values = np.column_stack([block.scores, block.all_weights()])
    sizes = np.abs(values[values[:, -1] != 0]).max(axis=0, initial=0.0)
    for row, column in np.argwhere(~np.isfinite(values))[:1].tolist():
        return (block.start + row, column, float(values[row, column])), sizes
    return None, sizes
