"""The rule of a design: from features, through a classifier and a discriminant, to categories."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from suffice.core.arrays import Floats, Labels, Names
from suffice.core.checks import whole_number
from suffice.core.errors import InputError, SufficeWarning, listing
from suffice.core.values import require_finite
from suffice.core.workers import Workers
from suffice.display.summary import Summary
from suffice.rules import saved
from suffice.rules.base import Rule
from suffice.rules.classifier import Classifier, Predictions
from suffice.rules.discriminants import Discriminant, EfficientScore, discriminant_from
from suffice.rules.edges import EdgeRule
from suffice.rules.event_folds import Folds, IdFolds, SliceFolds, folds_from
from suffice.rules.export.design import design_statements
from suffice.rules.inputs import IDENTIFIER, NUMBER
from suffice.rules.quantizer import Quantizer
from suffice.rules.ranges import TrainingRange, out_of_range


@dataclass(frozen=True, eq=False)
class ChannelBins:
    """The categories of one channel: `cells` cuts the discriminant, and `groups` numbers its cells from 0.

    Without `cells`, the channel is one category whatever its events hold.
    """

    cells: EdgeRule | Quantizer | None
    groups: Labels

    def __post_init__(self) -> None:
        groups = saved.numbers(self.groups, "groups", self.cells.n_bins if self.cells else 1)
        if set(groups) != set(range(len(set(groups)))):
            raise InputError("groups must number the categories from 0, and skip none.")
        object.__setattr__(self, "groups", groups.astype(np.int32))

    @property
    def n_bins(self) -> int:
        return int(self.groups.max()) + 1

    def content(self) -> dict[str, Any]:
        return {"cells": self.cells and self.cells.to_entries(), "groups": self.groups.tolist()}

    @classmethod
    def from_entries(cls, cells: Any, groups: Any) -> Self:
        if cells is None:
            return cls(None, groups)
        if not isinstance(cells, dict) or cells.get("kind") not in ("edges", "planes"):
            raise InputError("cells must be a rule of edges or of planes.")
        entries = dict(cells)
        return cls((EdgeRule if entries.pop("kind") == "edges" else Quantizer).from_entries(entries), groups)


def label_channels(channels: Sequence[ChannelBins], codes: Labels, numbers: Floats) -> Labels:
    """Number the categories through all channels. `numbers` are the discriminant's, `[numbers, events]`."""
    labels = np.empty(len(codes), np.int32)
    first = 0
    for code, channel in enumerate(channels):
        rows = np.flatnonzero(codes == code) if len(channels) > 1 else slice(None)
        if channel.cells is None:
            labels[rows] = first
        else:
            cells = channel.cells.label(np.ascontiguousarray(numbers[:, rows].T), Workers(1))
            labels[rows] = first + channel.groups[cells]
        first += channel.n_bins
    return labels


@dataclass(frozen=True, repr=False, eq=False)
class CategoryRule(Rule):
    """The categories of a design, numbered from 0 through all of its channels.

    `design_categories` makes it, and `load_rule` loads it. It reads the features, then the channel if there
    are any, then the event's identifier if that fixes the folds.

    Attributes
    ----------
    classifier, discriminant
        What turns features into the numbers that are cut.
    channels
        The bins of each channel, in the order of the groups of the column `channel_column`.
    folds
        How an event's fold is told. Without it, every event meets the mean of the folds' models.
    ranges
        The values that it was trained on. It warns of data far from them.

    Examples
    --------
    >>> import suffice as sf
    >>> from suffice.samples import collisions
    >>> events = collisions(2000)
    >>> design = sf.design_categories(
    ...     events, "process", signal="signal", weights="weight", n_bins=4, columns="mass", classifier=None
    ... )
    >>> design.rule.names, design.rule.assign({"mass": [1e-3]}).tolist()
    (('mass',), [0])
    """

    names: Names
    classifier: Classifier
    discriminant: Discriminant
    channels: Sequence[ChannelBins]
    channel_column: int | None = None
    folds: Folds | None = None
    ranges: Sequence[TrainingRange] = ()

    kind = "design"

    def __post_init__(self) -> None:
        self.check_inputs(len(self.types))
        self.classifier.check_fits(self.n_columns)
        width = self.discriminant.width(self.classifier)
        if any(channel.cells and channel.cells.n_columns != width for channel in self.channels):
            raise InputError(f"The cells must read the discriminant's {width} numbers.")
        n_channels = 1
        if self.channel_column is not None:
            held = self.types[whole_number("channel_column", self.channel_column, 0, self.n_columns - 1)]
            n_channels = held.other
        if len(self.channels) != n_channels or not n_channels:
            raise InputError("There must be bins for each channel.")
        if isinstance(self.folds, IdFolds) and self.types[-1] != IDENTIFIER:
            raise InputError("Folds by event need an identifier as the last input.")
        if isinstance(self.folds, SliceFolds) and len(self.folds.direction) > self.n_columns:
            raise InputError("The folds read more columns than the rule has.")
        if any(known.column >= self.n_columns for known in self.ranges):
            raise InputError("A range belongs to no column.")

    def content(self) -> dict[str, Any]:
        return {
            "classifier": self.classifier.content(),
            "discriminant": self.discriminant.content(),
            "channels": [channel.content() for channel in self.channels],
            "channel_column": self.channel_column,
            "folds": self.folds and self.folds.content(),
            "ranges": [asdict(known) for known in self.ranges],
        }

    @classmethod
    def from_content(cls, content: Any, **shared: Any) -> Self:
        keys = ("classifier", "discriminant", "channels", "channel_column", "folds", "ranges")
        classifier, discriminant, channels, channel_column, folds, ranges = saved.entries(content, *keys)
        channels = saved.records(channels, "channels", "cells", "groups")
        ranges = saved.records(ranges, "ranges", "column", "least", "most", "typical")
        return cls(
            classifier=Classifier.from_content(classifier),
            discriminant=discriminant_from(discriminant),
            channels=[ChannelBins.from_entries(*entries) for entries in channels],
            channel_column=channel_column,
            folds=folds_from(folds),
            ranges=[TrainingRange(*entries) for entries in ranges],
            **shared,
        )

    @property
    def n_bins(self) -> int:
        return sum(channel.n_bins for channel in self.channels)

    @property
    def n_folds(self) -> int:
        if isinstance(self.discriminant, EfficientScore):
            return len(self.discriminant.coefficients)
        return len(self.classifier.models) or 1

    @property
    def may_be_missing(self) -> list[int]:
        needed = [self.channel_column, self.n_columns - 1 if self.types[-1] == IDENTIFIER else None]
        if all(channel.cells for channel in self.channels):
            needed += self.classifier.output_columns
        return [column for column in range(self.n_columns) if column not in needed]

    def label(self, values: Floats, workers: Workers) -> Labels:
        codes = self._channel_codes(values)
        is_cut = np.array([channel.cells is not None for channel in self.channels])[codes]
        numbers = np.zeros((self.discriminant.width(self.classifier), len(values)))
        if is_cut.any():
            self._check(values, is_cut)
            numbers[:, is_cut] = self.evaluate(self.discriminant, values[is_cut], workers)
        return label_channels(self.channels, codes, numbers)

    def evaluate(self, function: Callable[[Predictions], Floats], values: Floats, workers: Workers) -> Floats:
        """Return a function of the classifier's predictions, with a column for each event."""

        def task(rows: slice) -> Floats:
            folds = self.folds(values[rows], self.n_folds) if self.folds else None
            return function(Predictions(self.classifier, values[rows], folds))

        return np.concatenate(self.classifier.map(task, len(values), workers), axis=-1)

    def on_outputs(self, processes: Sequence[str]) -> Self:
        """Return a rule that reads the classifier's outputs, and the present columns only if it needs any."""
        score = self.discriminant if isinstance(self.discriminant, EfficientScore) else None
        given = Classifier(len(processes), calibration=self.classifier.calibration)
        if self.channel_column is None and not (score and (score.basis or self.folds)):
            types = [NUMBER] * len(processes)
            return type(self)(
                tuple(processes),
                given,
                self.discriminant,
                self.channels,
                types=types,
                selection=self.selection,
            )
        at = self.n_columns - (1 if self.types[-1] == IDENTIFIER else 0)
        names = self.names or [f"column_{j + 1}" for j in range(self.n_columns)]
        return replace(
            self,
            names=(*names[:at], *processes, *names[at:]),
            types=[*self.types[:at], *[NUMBER] * len(processes), *self.types[at:]],
            classifier=replace(given, first_output=at, scalings=self.classifier.scalings),
        )

    def cpp_statements(self) -> list[str]:
        return design_statements(self)

    def summary(self) -> Summary:
        reads = "features, through its own classifier" if self.classifier.models else "a classifier's outputs"
        facts: list[tuple[str, object]] = [
            ("Columns", ", ".join(self.names or ()) or None),
            ("Discriminant", self.discriminant.title),
        ]
        if self.channel_column is not None:
            first = 0
            for group, channel in zip(self.types[self.channel_column].groups, self.channels, strict=False):
                last = first + channel.n_bins - 1
                numbers = f"categories {first} to {last}" if last > first else f"category {first}"
                facts.append((f"Channel {', '.join(map(str, group))}", numbers))
                first = last + 1
        return Summary(
            f"A rule with {self.n_bins} categories. It reads {reads}.", [*facts, *self.origin_facts()]
        )

    def _channel_codes(self, values: Floats) -> Labels:
        if self.channel_column is None:
            return np.zeros(len(values), np.int32)
        codes = values[:, self.channel_column]
        if (unknown := ~(codes < len(self.channels))).any():
            known = [level for group in self.types[self.channel_column].groups for level in group]
            raise InputError(
                f"Row {unknown.argmax()} of the data is in none of the rule's channels, {listing(known)}. "
                "Select the events of those first."
            )
        return codes.astype(np.int32)

    def _check(self, values: Floats, is_cut: Any) -> None:
        is_bad = np.isinf(values)
        given = self.classifier.output_columns
        is_bad[:, given] |= np.isnan(values[:, given])
        is_bad &= is_cut[:, None]
        if is_bad.any():
            require_finite(np.where(is_bad, values, 0.0), "the data", self.names)
        for caution in out_of_range(values[is_cut] if not is_cut.all() else values, self.ranges, self.names):
            warnings.warn(caution, SufficeWarning, stacklevel=4)
