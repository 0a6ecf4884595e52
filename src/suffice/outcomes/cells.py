"""One pass over a feature's rows, into cells. Everything else is computed from the cells' totals."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from suffice.binning.cells import Thresholds, find_thresholds
from suffice.binning.trends import cells_of
from suffice.core.arrays import Floats, Labels
from suffice.core.errors import InputError
from suffice.core.values import class_name
from suffice.outcomes.families import ROWS
from suffice.outcomes.rows import OutcomeRows
from suffice.outcomes.search import Grouping
from suffice.rules.edges import EdgeRule
from suffice.rules.inputs import (
    DATE,
    NUMBER,
    InputType,
    Level,
    date_between,
    level_text,
    number_or_text,
    whole_seconds,
)

MOST_GAPS = 1023
FEWEST_LEVEL_ROWS = 5  # rarer levels are pooled, and levels never seen go with them


class Measured(NamedTuple):
    """A feature that holds numbers, flags or dates, as its type encodes them."""

    held: InputType
    values: Floats


class Categorical(NamedTuple):
    """A feature that holds categories."""

    codes: Labels  # each row's place among the levels, or −1 if it is missing
    levels: Sequence[Level]
    is_ordered: bool = False


@dataclass(frozen=True, eq=False)
class FeatureCells(ABC):
    """The ordinary cells come first, then one for each special code, and last one for missing values."""

    sums: Floats  # [cells, folds, classes, terms]
    totals: Floats  # [statistics, cells]
    n_ordinary: int
    is_ordered: bool

    @abstractmethod
    def rule(self, grouping: Grouping, name: str | None) -> EdgeRule: ...

    def why_one_bin(self) -> str | None:
        """Return what about the column itself, if anything, leaves nothing to cut."""
        n_filled = np.count_nonzero(self.totals[ROWS, :-1])
        return {0: "It is empty.", 1: "It is constant."}.get(int(n_filled))


@dataclass(frozen=True, eq=False)
class RangeCells(FeatureCells):
    held: InputType
    thresholds: Thresholds
    special: Sequence[float]

    def gaps(self, grouping: Grouping) -> list[int]:
        """Return the gap in which each cut lies."""
        bins = grouping.bins[: self.n_ordinary]
        return list((bins[1:] != bins[:-1]).nonzero()[0].tolist())

    def rule(self, grouping: Grouping, name: str | None) -> EdgeRule:
        edges = [self._edge(gap) for gap in self.gaps(grouping)]
        *special_bins, missing_bin = grouping.bins[self.n_ordinary :].tolist()
        special = dict(zip(self.special, special_bins, strict=True))
        names = None if name is None else (name,)
        return EdgeRule(np.array(edges), names, missing_bin, special=special, types=[self.held])

    def _edge(self, gap: int) -> float:
        if self.held == DATE:
            return date_between(self.thresholds.below[gap], self.thresholds.above[gap])
        return self.thresholds.edge(gap)


@dataclass(frozen=True, eq=False)
class LevelCells(FeatureCells):
    labels: Sequence[Level | None]  # of each cell but the last; None for that of rare and unseen levels
    n_rare: int

    def rule(self, grouping: Grouping, name: str | None) -> EdgeRule:
        *bins, missing_bin = grouping.bins.tolist()
        groups: list[list[Level]] = [[] for _ in range(max(bins) + 1)]
        for label, number in zip(self.labels, bins, strict=True):
            if label is not None and len(groups) > 1:
                groups[number].append(label)
        held = InputType("category", groups, bins[self.labels.index(None)])
        edges = np.arange(1, len(groups), dtype=np.float64) - 0.5
        if len(groups) == 1 and missing_bin:
            # One label shows an export whether the column holds text or numbers.
            held = InputType("category", [[label for label in self.labels if label is not None][:1]])
        return EdgeRule(edges, None if name is None else (name,), missing_bin, types=[held])

    def why_one_bin(self) -> str | None:
        if self.n_rare > 1 and len(self.labels) == 1:
            if self.n_rare == self.totals[ROWS, 0]:
                return "Every label is different, like an identifier."
            return f"No label is in {FEWEST_LEVEL_ROWS} rows or more."
        return super().why_one_bin()


def make_cells(
    feature: Measured | Categorical,
    outcome: OutcomeRows,
    special: Sequence[Any],
    round_to: float | str | None,
) -> FeatureCells:
    if isinstance(feature, Categorical):
        return _level_cells(feature, outcome, special)
    step = round_to if feature.held == NUMBER else None
    return _range_cells(feature, outcome, numeric_codes(feature, special), step)


def numeric_codes(feature: Measured, special: Sequence[Any]) -> list[float]:
    """Return the special codes that this feature could hold. Text such as "-999" is its number."""
    codes = [number_or_text(code) if isinstance(code, str) else code for code in special]
    numbers = [float(code) for code in codes if not isinstance(code, str) and np.isfinite(code)]
    return list(dict.fromkeys(numbers)) if feature.held == NUMBER else []


def _range_cells(
    feature: Measured, outcome: OutcomeRows, special: list[float], round_to: float | str | None
) -> RangeCells:
    values = whole_seconds(feature.values) if feature.held == DATE else np.ascontiguousarray(feature.values)
    ordinary = values[~np.isin(values, special)] if special else values
    thresholds = find_thresholds(_without_infinities(ordinary), MOST_GAPS, round_to)
    cells, n_ordinary = cells_of(values, thresholds), thresholds.n_cells
    if special:
        cells[cells == n_ordinary] += len(special)
    for place, code in enumerate(special):
        cells[values == code] = n_ordinary + place
    sums, totals = outcome.add_up(cells, n_ordinary + len(special) + 1)
    return RangeCells(sums, totals, n_ordinary, True, feature.held, thresholds, special)


def _without_infinities(values: Floats) -> Floats:
    """Let a finite value beyond all others stand in for infinity, so that the edges are finite."""
    if not np.isinf(values).any():
        return values
    largest = float(np.abs(values[np.isfinite(values)]).max(initial=0.0))
    beyond = min(2 * largest + 1, np.finfo(np.float64).max)
    return np.asarray(values.clip(-beyond, beyond))


def _level_cells(feature: Categorical, outcome: OutcomeRows, special: Sequence[Any]) -> LevelCells:
    rows = np.bincount(feature.codes + 1, outcome.terms[:, ROWS], len(feature.levels) + 1)[1:]
    is_listed = np.ones(len(rows), bool) if feature.is_ordered else rows >= FEWEST_LEVEL_ROWS
    wanted = map(class_name, special)
    places = {level_text(level): code for code, level in enumerate(feature.levels)} if special else {}
    special_codes = [places[text] for text in dict.fromkeys(wanted) if text in places]
    is_listed[special_codes] = False
    listed = np.flatnonzero(is_listed).tolist()
    if not feature.is_ordered:  # so that the order of the rows changes nothing
        listed.sort(key=lambda code: (isinstance(feature.levels[code], str), feature.levels[code]))
    labels = [
        *(feature.levels[code] for code in listed),
        None,
        *(feature.levels[code] for code in special_codes),
    ]
    cell_of = np.full(len(rows) + 1, len(listed), np.int32)
    cell_of[listed] = np.arange(len(listed))
    cell_of[-1] = len(labels)
    cell_of[special_codes] = len(listed) + 1 + np.arange(len(special_codes))
    sums, totals = outcome.add_up(cell_of[feature.codes], len(labels) + 1)
    n_rare = int(np.count_nonzero(rows[cell_of[:-1] == len(listed)]))
    # An unseen level has no place in an order, so there its cell is not an ordinary one.
    is_ordered = feature.is_ordered and bool(listed)
    return LevelCells(sums, totals, len(listed) + (0 if is_ordered else 1), is_ordered, labels, n_rare)


def check_special(codes: Any) -> list[Any]:
    listed = [codes] if isinstance(codes, str) or not hasattr(codes, "__iter__") else list(codes)
    listed = [code.item() if isinstance(code, np.generic) else code for code in listed]
    for code in listed:
        is_number = isinstance(code, int | float) and np.isfinite(code)
        if not is_number and not (isinstance(code, str) and code):
            raise InputError(
                f"A special code must be a finite number or a label, not {code!r}. Missing values need none."
            )
    return listed
