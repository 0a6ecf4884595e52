"""The nominal and the observed events that a caller passes: their columns, processes and weights."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from suffice.core import clues, folds
from suffice.core.arrays import Floats, Labels
from suffice.core.columns import Kind, matches
from suffice.core.errors import InputError, listing
from suffice.core.expressions import Expression
from suffice.core.roles import FEATURE, PROCESS, SIMULATED_FEATURES, Roles, resolve
from suffice.core.values import Classes, as_classes, require_finite
from suffice.design.sample import LEAST_EVENTS
from suffice.design.simulation import (
    CHANNEL,
    EVENT_ID,
    IDENTITY,
    MOST_PROCESSES,
    NOMINAL,
    OBSERVED,
    Batch,
    Layout,
    channel_type,
    kept_channels,
    no_changes,
)
from suffice.design.variations import Shifted, side_pairs, side_parts
from suffice.inputs.event_tables import EventTable, encoded, feature_type, file_processes
from suffice.inputs.tables import ColumnNames
from suffice.rules.event_folds import id_draws
from suffice.rules.inputs import IDENTIFIER, InputType

BY_FILE = "file"
DATA_LABELS = ("data", "data_obs")
LIKE_DATA = re.compile(r"data(?![a-z])", re.IGNORECASE)  # such as data_A or Data2018
VARIATION = "variation"
MOST_LEVELS = 200  # of a text column that is taken for a feature unasked
ANY_FEATURES = SIMULATED_FEATURES._replace(kinds=frozenset([Kind.NUMBER, Kind.FLAG, Kind.TEXT, Kind.DATE]))


@dataclass(frozen=True)
class GivenEvents:
    """The arguments of `design_categories` that describe the events."""

    features: Any
    process: Any
    weights: Any
    variations: Any
    columns: ColumnNames
    channel: Any
    event_id: Any
    keep: Any
    data: Any
    are_outputs: bool
    seed: int

    @property
    def has_weights(self) -> bool:
        return self.weights is not None and self.weights is not False


class NominalEvents:
    """The nominal table, with the layout that any further events must share."""

    def __init__(self, given: GivenEvents) -> None:
        self.given = given
        self.variations = side_pairs(given.variations)
        self.sides = [side for pair in self.variations.values() for side in pair]
        shifts = [side.features for side in self.sides if isinstance(side, Shifted)]
        self.shifted = [str(name) for shift in shifts for name, _ in shift.items()]
        self.table = table = EventTable(given.features, "features")
        self.is_by_file = isinstance(given.process, str) and given.process == BY_FILE and table.lacks(BY_FILE)
        self.roles = self._resolve(given.columns)
        self._load()
        labels = file_processes(table) if self.is_by_file else table.column(given.process, "process")
        self._sort_rows(row_classes(labels, "process", table))
        self._weed()
        self.layout = self._layout()
        self.values = self._values(table, given.channel, given.event_id)
        weights = self.read_weights(table, given.weights, "weights", self.is_simulated)
        self._refuse_likely_data(weights)
        self.nominal = self.batch(NOMINAL, self.values[self.is_simulated], self.codes, weights, 0)

    def _resolve(self, columns: ColumnNames) -> Roles:
        given, table = self.given, self.table.columns
        if table is None:
            if columns is not None:
                raise InputError("columns= names columns, but features has no named ones.")
            return Roles()
        named = {
            PROCESS: None if self.is_by_file else table.own_name(given.process),
            CHANNEL: table.own_name(given.channel),
            IDENTITY: table.own_name(given.event_id),
            # To pass a lone column is to name it.
            FEATURE: columns or (table.columns if len(table.columns) == 1 else None),
        }
        weights = table.own_name(given.weights) or given.weights
        taken = {table.find(name) for name in (weights, *named.values()) if isinstance(name, str)}
        varied = [
            table.find(name)
            for side in self.sides
            for part in side_parts(side)
            if (name := table.own_name(part))
        ]
        # The nominal column itself may stand for the side of a variation that changes nothing.
        named[VARIATION] = [name for name in varied if name not in {*taken, *self.shifted}]
        return resolve(table, named, ANY_FEATURES, weights)

    def _load(self) -> None:
        used = [name for names in self.roles.used.values() for name in names]
        self.table.load(used, labels=[*self.roles.of(PROCESS), *self.roles.of(CHANNEL)])

    def _sort_rows(self, classes: Classes) -> None:
        """Set the observed rows apart, and number the processes of the others."""
        data = self.given.data
        is_label = isinstance(data, str) and data in classes.names
        self.data_labels = [data] if is_label else [n for n in classes.names if n.casefold() in DATA_LABELS]
        if self.data_labels and data is not None and not is_label:
            raise InputError(
                f"There is both data= and a process {self.data_labels[0]!r}. Give the data once."
            )
        is_process = np.array([name not in self.data_labels for name in classes.names])
        self.processes = tuple(name for name in classes.names if name not in self.data_labels)
        if len(self.processes) > MOST_PROCESSES:
            raise InputError(
                f"process has {len(self.processes):,} labels, and the limit is {MOST_PROCESSES}. Group them."
            )
        self.is_simulated = is_process[classes.codes]
        self.codes = (is_process.cumsum() - 1).astype(np.int32)[classes.codes[self.is_simulated]]

    def _refuse_likely_data(self, weights: Floats) -> None:
        """Unweighted events under such a name would be learnt from and shown, if they are observed."""
        for code, name in enumerate(self.processes):
            if LIKE_DATA.match(name) and (weights[self.codes == code] == 1).all():
                raise InputError(
                    f"The process {name!r} looks like observed data. Call all such events 'data', or give "
                    "them apart as data= (--data), so that they stay blind. If it is simulated, rename it."
                )

    def _weed(self) -> None:
        """Take the columns named after the processes as outputs, or leave out the labels in disguise."""
        table, features = self.table, self.roles.of(FEATURE)
        if table.columns is None:
            return
        on_offer = features if self.given.columns else (*features, *self.roles.left_out)
        if self.given.are_outputs and set(self.processes) <= set(on_offer):
            extras = [name for name in features if name not in self.processes] if self.given.columns else []
            self.roles = self._resolve([*self.processes, *extras])
            self._load()
        elif self.given.columns is None and len(table.columns.columns) > 1:
            self.roles = self.roles.without({n: why for n in features if (why := self._why_not(n))})
            if not self.roles.of(FEATURE):
                raise InputError(f"No features are left once {listing(self.roles.left_out)} are set aside.")

    def _why_not(self, name: str) -> str | None:
        held = feature_type(self.table, name, self.is_simulated)
        values = encoded(self.table, name, held)[self.is_simulated]
        if not matches(name, self.shifted) and any(
            clues.in_proportion(values[: len(own)], own) for own in self._side_heads
        ):
            return "a variation"
        if clues.gives_away(values, self.codes, min(MOST_LEVELS, len(values) // LEAST_EVENTS)):
            return "the process"
        return "text with too many values" if held.other > MOST_LEVELS else None

    @cached_property
    def _side_heads(self) -> list[Floats]:
        """The first rows of the numbers that came as arrays, which may be copies of columns."""
        parts = [np.asarray(part) for side in self.sides for part in side_parts(side) if np.ndim(part) == 1]
        rows = np.flatnonzero(self.is_simulated)[: clues.HEAD_ROWS]
        return [own[rows] for own in parts if own.dtype.kind == "f" and len(own) == len(self.is_simulated)]

    def _layout(self) -> Layout:
        given, table = self.given, self.table
        features = self.roles.of(FEATURE) or table.unnamed
        types = [feature_type(table, name, self.is_simulated) for name in features]
        names = list(features)
        channels: tuple[str, ...] = ()
        if given.channel is not None:
            classes = row_classes(table.column(given.channel, CHANNEL), CHANNEL, table)
            channels = tuple(classes.names[code] for code in np.unique(classes.codes[self.is_simulated]))
            names.append(self.roles.one(CHANNEL) or CHANNEL)
            types.append(channel_type(channels))
        if given.event_id is not None:
            names.append(self.roles.one(IDENTITY) or EVENT_ID)
            types.append(IDENTIFIER)
        if len(set(names)) < len(names):
            raise InputError(
                f"A feature is called {names[-1]!r} or 'channel'. Pass that column's name, or rename it."
            )
        return Layout(
            None if table.columns is None and len(names) == len(features) else tuple(names),
            tuple(types),
            len(features),
            channels,
            kept_channels(given.keep, channels),
            table.definitions_for(names),
            table.where,
        )

    def _values(self, table: EventTable, channel: Any, event_id: Any) -> Floats:
        layout = self.layout
        names = list(table.unnamed or layout.names or self.table.unnamed)[: layout.n_features]
        if len(table.unnamed) not in (0, layout.n_features):
            raise InputError(f"{table.what} has {len(table.unnamed)} columns, not {layout.n_features}.")
        extras = [channel] * bool(layout.channels) + [event_id] * layout.has_ids
        values = np.empty((table.n_rows, len(layout.types)))
        for column, (own, held) in enumerate(zip([*names, *extras], layout.types, strict=True)):
            values[:, column] = self._column(table, own, held, column)
        return values

    def _column(self, table: EventTable, given: Any, held: InputType, column: int) -> Floats:
        title = self.layout.names[column] if self.layout.names else f"column {column}"
        values = encoded(table, given, held, title)
        require_finite(np.where(np.isinf(values), values, 0.0), f"{title} of {table.what}")
        if column == self.layout.channel_column and (stray := ~(values < held.other)).any():
            raise InputError(
                f"Row {stray.argmax()} of {table.what} is in none of the simulation's channels, "
                f"{listing(self.layout.channels)}. Remove such rows."
            )
        return values

    def read_weights(self, table: EventTable, given: Any, what: str, rows: Any = slice(None)) -> Floats:
        if given is None or given is False:
            return np.asarray(np.ones(table.n_rows)[rows])
        weights = table.numbers(given, what)
        checked = np.zeros_like(weights)
        checked[rows] = weights[rows]
        require_finite(checked, what)
        return np.asarray(weights[rows])

    def batch(self, side: int, values: Floats, codes: Labels, weights: Floats, repeat: int) -> Batch:
        if self.layout.has_ids:
            draws = id_draws(values[:, -1])
        else:
            draws = folds.draws(len(codes), self.given.seed, repeat=repeat, strata=codes)
        return Batch("", side, values, codes, weights, draws, no_changes(len(codes)))

    def other_table(
        self, data: Any, what: str, channel: Any, event_id: Any, *more: Any
    ) -> tuple[EventTable, Floats]:
        """Open further events, whose channel and identifier are by default called as the nominal ones are."""
        layout, table = self.layout, EventTable(data, what)
        names = layout.names or self.table.unnamed
        if layout.channels and channel is None:
            channel = names[layout.n_features]
        if layout.has_ids and event_id is None:
            event_id = names[-1]
        if layout.names is None and table.columns is not None:
            raise InputError(f"The nominal features have no names, so {what} must be an array too.")
        labels = [name for name in (channel, *more[:1]) if isinstance(name, str) and not table.lacks(name)]
        others = [name for name in (channel, event_id, *more[1:]) if isinstance(name, str)]
        selection = Expression(self.table.where) if self.table.where and not table.where else None
        if selection and any(map(table.lacks, selection.columns)):
            selection = None
        selected_by = selection.columns if selection else ()
        table.load([*names[: layout.n_features], *labels, *others, *selected_by], labels)
        if selection and not table.all_pass(selection):
            raise InputError(
                f"The simulation is selected by {self.table.where!r}, which some rows of {what} fail. "
                "Select those in the same way, as with open_table(path, where=...)."
            )
        return table, self._values(table, channel, event_id)

    def observed(self) -> Batch | None:
        given = self.given
        if self.data_labels:
            values = self.values[~self.is_simulated]
            if given.has_weights:
                weights = self.table.numbers(given.weights, "weights")[~self.is_simulated]
                if len(np.unique(weights)) > 1 or 0 < abs(weights[0]) != 1:
                    raise InputError(
                        f"The process {self.data_labels[0]!r} is taken for the observation, whose events "
                        "count once each, but it has weights. Set those to 1, or rename it if it is "
                        "simulated."
                    )
        elif given.data is not None:
            values = self.other_table(given.data, "data", None, None)[1]
        else:
            return None
        return self.batch(OBSERVED, values, np.zeros(len(values), np.int32), np.ones(len(values)), 0)


def row_classes(labels: Any, what: str, table: EventTable) -> Classes:
    classes = labels if isinstance(labels, Classes) else as_classes(labels, what)
    if len(classes.codes) != table.n_rows:
        raise InputError(f"{table.what} has {table.n_rows:,} rows, but {what} has {len(classes.codes):,}.")
    if (classes.codes < 0).any():
        place = table.locate(int(classes.codes.argmin()))
        raise InputError(
            f"The {what.removeprefix('the ')} is missing at {place}. Label or remove that event."
        )
    return classes
