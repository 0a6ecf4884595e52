"""What a network reads: each number as its normal score, each category as flags, and flags for gaps."""

from collections.abc import Iterator

import numpy as np

from suffice.core.arrays import Floats, Positions
from suffice.core.errors import InputError
from suffice.design.simulation import Layout
from suffice.rules.network import Scaling
from suffice.rules.ranges import TrainingRange

MOST_INPUTS = 500
MOST_FLAGS = 30  # of one category; its rarer levels share the state with no flag set
DEVIATIONS = np.linspace(-3.5, 3.5, 15)  # at which a number's broken line has its knots
JUDGED_ROWS = 50_000


def fit_scalings(values: Floats, layout: Layout) -> list[Scaling]:
    some = values[:: len(values) // JUDGED_ROWS + 1]
    scalings: list[Scaling] = []
    for column, held in enumerate(layout.types[: layout.n_inputs]):
        is_missing = np.isnan(some[:, column])
        distinct, counts = np.unique(some[~is_missing, column], return_counts=True)
        if len(distinct) > 1:
            scalings += (_flags if held.kind == "category" else _normal_score)(column, distinct, counts)
        if 0 < is_missing.sum() < len(some):
            scalings.append(Scaling(column, np.zeros(1), np.zeros(1), 1.0))
    if not scalings:
        raise InputError("Every feature has the same value in all events, so there is nothing to learn from.")
    if len(scalings) > MOST_INPUTS:
        raise InputError(
            f"The features make {len(scalings):,} inputs, and the limit is {MOST_INPUTS}. "
            "Choose among them with columns= (--features)."
        )
    return scalings


def training_ranges(values: Floats, layout: Layout, outputs: range) -> list[TrainingRange]:
    ranges = []
    for column, held in enumerate(layout.types[: layout.n_features]):
        own = values[~np.isnan(values[:, column]), column]
        if held.kind == "number" and len(own) and own.min() < own.max():
            sizes = np.abs(own[(own != 0) & (own != own.min())])
            # A classifier's output is rightly tiny for a whole process.
            typical = 0.0 if column in outputs or not len(sizes) else float(np.median(sizes))
            ranges.append(TrainingRange(column, float(own.min()), float(own.max()), typical))
    return ranges


def _flags(column: int, codes: Floats, counts: Positions) -> Iterator[Scaling]:
    for code in np.sort(codes[np.argsort(-counts, kind="stable")[:MOST_FLAGS]]):
        yield Scaling(column, code + np.array([-1.0, 0.0, 1.0]), np.array([0.0, 1.0, 0.0]), 0.0)


def _normal_score(column: int, distinct: Floats, counts: Positions) -> Iterator[Scaling]:
    from scipy.special import ndtr, ndtri

    reached = counts.cumsum() / counts.sum()
    places = np.unique(reached.searchsorted(ndtr(DEVIATIONS)).clip(max=len(distinct) - 1))
    places = np.union1d(places, [0, len(distinct) - 1]) if len(places) < 2 else places
    # A value that stands apart, such as −999, must not swallow the start of the range beside it.
    gaps = np.diff(distinct)
    for low, high in zip(places[:-1].tolist(), places[1:].tolist(), strict=True):
        widest = low + int(gaps[low:high].argmax())
        if gaps[widest] > (distinct[high] - distinct[low]) / 2:
            places = np.union1d(places, [widest, widest + 1])
    middles = reached[places] - counts[places] / counts.sum() / 2
    yield Scaling(column, distinct[places], ndtri(middles), 0.0)
