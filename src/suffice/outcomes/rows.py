"""The outcome, row by row: the terms that each row adds to whichever cell a feature puts it in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from suffice.binning.trends import sums_by_cell
from suffice.core import folds, seeds
from suffice.core.arrays import Floats, Labels
from suffice.core.errors import InputError
from suffice.outcomes.families import ROWS, Family, Hazards, Means, Rates

N_FOLDS = 5
MOST_BLOCKS = 8192  # their own variance is then within 2% of the rows'
MOST_REPEATED_ROWS = 1 << 20
TRIMMED = 0.01  # of the rows, at each end of a number


@dataclass(frozen=True, eq=False)
class Weighting:
    """Positive weights, which say either how much each row matters or how many rows it stands for."""

    weights: Floats
    are_counts: bool

    @property
    def rows(self) -> Floats:
        return self.weights if self.are_counts else np.ones(len(self.weights))

    @property
    def effective_rows(self) -> float:
        if self.are_counts:
            return float(self.weights.sum())
        relative = self.weights / self.weights.max()
        return float(relative.sum() ** 2 / (relative @ relative))

    def mean(self, values: Floats) -> float:
        return float(self.weights @ values / self.weights.sum())

    def scaled(self, squared_residuals: Floats) -> tuple[Floats, Floats]:
        """Return w and w², in the unit in which Σw r² = Σw² r², so that Σw r has the variance of Σw rows."""
        if self.are_counts:
            return self.weights, self.weights
        relative = self.weights / self.weights.max()
        weights = relative * ((relative @ squared_residuals) / (relative**2 @ squared_residuals))
        return weights, weights**2


@dataclass(frozen=True, eq=False)
class OutcomeRows:
    family: Family
    terms: Floats  # [rows, terms]
    classes: Labels  # each row's, or 0 throughout
    n_classes: int
    groups: Labels  # each row's fold and class in one number

    @classmethod
    def of_classes(cls, codes: Labels, names: Sequence[str], weighting: Weighting, seed: int) -> Self:
        shares = np.bincount(codes, weighting.weights) / weighting.weights.sum()
        weights, squares = weighting.scaled((1 - 2 * shares + shares @ shares)[codes])
        terms = np.column_stack([weighting.rows, weights, squares])
        groups = folds.folds(len(codes), N_FOLDS, seed, strata=codes) * np.int32(len(names)) + codes
        return cls(Rates(tuple(names), shares), terms, codes, len(names), groups)

    @classmethod
    def of_numbers(cls, values: Floats, weighting: Weighting, seed: int) -> Self:
        unit = float(np.abs(values).max())
        y, centre, spread = _standardised(values / unit, weighting)
        z = _standardised(_drawn_in(y, weighting.rows), weighting)[0]
        w, squares = weighting.scaled(z**2)
        terms = [weighting.rows, w, squares, w * z, w * z**2, w * y, squares * y, w * y**2, squares * y**2]
        return cls._of_one_class(Means(centre * unit, spread * unit), terms, None, seed)

    @classmethod
    def of_survival(cls, times: Floats, events: Floats, weighting: Weighting, seed: int) -> Self:
        places = np.unique(times, return_inverse=True)[1]
        at_risk = np.bincount(places, weighting.weights)[::-1].cumsum()[::-1]
        hazard = (np.bincount(places, weighting.weights * events) / at_risk).cumsum()[places]  # Nelson–Aalen
        if np.allclose(events, hazard, rtol=0, atol=1e-12):
            raise InputError("Every row at risk has its event at the same time, so no bin can differ.")
        z = _standardised(events - hazard, weighting)[0]
        w, squares = weighting.scaled(z**2)
        terms = [weighting.rows, w, squares, w * z, w * z**2, w * events, w * hazard, squares * events]
        return cls._of_one_class(Hazards(), terms, events.astype(np.int32), seed)

    @classmethod
    def _of_one_class(cls, family: Family, terms: list[Floats], strata: Labels | None, seed: int) -> Self:
        n_rows = len(terms[0])
        groups = folds.folds(n_rows, N_FOLDS, seed, strata=strata)
        return cls(family, np.column_stack(terms), np.zeros(n_rows, np.int32), 1, groups)

    def add_up(self, cells: Labels, n_cells: int) -> tuple[Floats, Floats]:
        """Return the sums `[cells, folds, classes, terms]`, and the totals `[statistics, cells]`."""
        sums = sums_by_cell(cells, n_cells, self.groups, N_FOLDS * self.n_classes, self.terms)
        all_folds = np.ones(N_FOLDS) @ sums.reshape(n_cells, N_FOLDS, -1)
        totals = self.family.from_sums(all_folds.reshape(n_cells, self.n_classes, -1))
        return sums.reshape(n_cells, N_FOLDS, self.n_classes, -1), totals

    def blocks(self, seed: int) -> Floats:
        """Return the totals of random blocks of rows, which a permutation test can shuffle in their place.

        In a small table each block is one row.
        """
        rng = seeds.generator(seed, 1)
        terms, classes, counts = self.terms, self.classes, self.terms[:, ROWS]
        if (counts != 1).any():
            if counts.sum() > MOST_REPEATED_ROWS:
                counts = rng.multinomial(MOST_REPEATED_ROWS, counts / counts.sum()).astype(np.float64)
            repeated = np.repeat(np.arange(len(counts)), counts.astype(np.int64))
            terms, classes = (terms / terms[:, ROWS, None])[repeated], classes[repeated]
        blocks = np.arange(len(terms), dtype=np.int32) % MOST_BLOCKS
        if len(terms) > MOST_BLOCKS:
            rng.shuffle(blocks)
        sums = sums_by_cell(blocks, min(len(terms), MOST_BLOCKS), classes, self.n_classes, terms)
        return self.family.from_sums(sums)[: self.family.n_searched]


def _standardised(values: Floats, weighting: Weighting) -> tuple[Floats, float, float]:
    centre = weighting.mean(values)
    spread = float(np.sqrt(weighting.mean((values - centre) ** 2)))
    return (values - centre) / spread, centre, spread


def _drawn_in(y: Floats, rows: Floats) -> Floats:
    """Winsorise, since a few wild values that happen to be neighbours would otherwise earn a bin.

    At most a tenth of the rows on either side of the mean are moved, so that a rare payout keeps its size.
    """
    order = np.argsort(y)
    limits = []
    for inwards, beyond in ((order, y < 0), (order[::-1], y > 0)):
        moved = min(TRIMMED * rows.sum(), 0.1 * rows[beyond].sum())
        limits.append(y[inwards[rows[inwards].cumsum().searchsorted(moved, side="right")]])
    return np.asarray(y.clip(*limits))
