"""From what a caller passes to `design_categories` to a checked simulation in memory."""

from collections.abc import Mapping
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
from suffice.core.values import Classes, as_classes, as_numbers, class_name, require_finite
from suffice.design.memory import HeldEvents, Side
from suffice.design.sample import LEAST_EVENTS
from suffice.design.simulation import (
    CHANNEL,
    EVENT_ID,
    IDENTITY,
    MOST_PROCESSES,
    MOST_VARIATIONS,
    NOMINAL,
    OBSERVED,
    Batch,
    Layout,
    Simulation,
    channel_type,
    kept_channels,
    no_changes,
    side_name,
)
from suffice.design.variations import OtherSample, ScaleFactors, Shifted
from suffice.inputs.event_tables import EventTable, encoded, feature_type, file_processes
from suffice.inputs.tables import ColumnNames
from suffice.rules.event_folds import id_draws
from suffice.rules.inputs import IDENTIFIER, InputType

BY_FILE = "file"
DATA_LABELS = ("data", "data_obs")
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


def read_events(given: GivenEvents) -> Simulation:
    return _Reader(given).simulation()


class _Reader:
    def __init__(self, given: GivenEvents) -> None:
        self.given = given
        self.variations = _pairs(given.variations)
        self.sides = [side for pair in self.variations.values() for side in pair]
        shifts = [side.features for side in self.sides if isinstance(side, Shifted)]
        self.shifted = [str(name) for shift in shifts for name, _ in shift.items()]
        self.table = table = EventTable(given.features, "features")
        self.is_by_file = isinstance(given.process, str) and given.process == BY_FILE and table.lacks(BY_FILE)
        self.roles = self._resolve(given.columns)
        self._load()
        labels = file_processes(table) if self.is_by_file else table.column(given.process, "process")
        self._sort_rows(_classes(labels, "process", table))
        self._weed()
        self.layout = self._layout()
        self.values = self._values(table, given.channel, given.event_id)
        weights = self._weights(table, given.weights, "weights", self.is_simulated)
        self.nominal = self._batch(NOMINAL, self.values[self.is_simulated], self.codes, weights, 0)

    def simulation(self) -> Simulation:
        read = [None if side is None else self._side(side, n) for n, side in enumerate(self.sides)]
        observed = self._observed()
        others = {number: side.others for number, side in enumerate(read) if side and side.others}
        pooled = [(number, int(code)) for number, own in others.items() for code in np.unique(own.processes)]
        shifted = [column for side in read if side for column in side.moved]
        return Simulation(
            self.layout,
            self.processes,
            tuple(self.variations),
            [HeldEvents(self.nominal, self.table.spans(self.is_simulated), read, observed)],
            self.roles,
            mirrored=frozenset(number for number, side in enumerate(read) if side is None),
            pooled=frozenset(pooled),
            moving=frozenset(range(self.layout.n_features) if others else shifted),
            has_data=observed is not None,
        )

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
            table.find(name) for side in self.sides for part in _parts(side) if (name := table.own_name(part))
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
        parts = [np.asarray(part) for side in self.sides for part in _parts(side) if np.ndim(part) == 1]
        rows = np.flatnonzero(self.is_simulated)[: clues.HEAD_ROWS]
        return [own[rows] for own in parts if own.dtype.kind == "f" and len(own) == len(self.is_simulated)]

    def _layout(self) -> Layout:
        given, table = self.given, self.table
        features = self.roles.of(FEATURE) or table.unnamed
        types = [feature_type(table, name, self.is_simulated) for name in features]
        names = list(features)
        channels: tuple[str, ...] = ()
        if given.channel is not None:
            classes = _classes(table.column(given.channel, CHANNEL), CHANNEL, table)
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

    def _weights(self, table: EventTable, given: Any, what: str, rows: Any = slice(None)) -> Floats:
        if given is None or given is False:
            return np.asarray(np.ones(table.n_rows)[rows])
        weights = table.numbers(given, what)
        checked = np.zeros_like(weights)
        checked[rows] = weights[rows]
        require_finite(checked, what)
        return np.asarray(weights[rows])

    def _batch(self, side: int, values: Floats, codes: Labels, weights: Floats, repeat: int) -> Batch:
        if self.layout.has_ids:
            draws = id_draws(values[:, -1])
        else:
            draws = folds.draws(len(codes), self.given.seed, repeat=repeat, strata=codes)
        return Batch("", side, values, codes, weights, draws, no_changes(len(codes)))

    def _side(self, given: Any, number: int) -> Side:
        what, nominal = f"the {side_name(list(self.variations), number)}", self.nominal.weights
        if isinstance(given, OtherSample):
            others = self._other_sample(given, number, f"the other sample of {what}")
            return Side(np.where(np.isin(self.codes, others.processes), 0.0, nominal), others=others)
        if isinstance(given, ScaleFactors):
            factors = given.factors
            if np.ndim(factors) == 0 and not isinstance(factors, str):
                factors = np.full(self.table.n_rows, as_numbers(factors, what))
            return Side(nominal * self._varied_weights(factors, np.ones(len(nominal)), what))
        if not isinstance(given, Shifted):
            return Side(self._varied_weights(given, nominal, what))
        weights = nominal if given.weights is None else self._varied_weights(given.weights, nominal, what)
        return Side(weights, dict(self._moved(key, values, what) for key, values in given.features.items()))

    def _varied_weights(self, given: Any, unchanged: Floats, what: str) -> Floats:
        weights = self._filled(self.table.numbers(given, what)[self.is_simulated], unchanged, what)
        if (bad := ~np.isfinite(weights)).any():
            row = int(np.flatnonzero(self.is_simulated)[bad.argmax()])
            raise InputError(
                f"There is {weights[bad.argmax()]} in {what}, at {self.table.locate(row)}, in the process "
                f"{self.processes[self.codes[bad.argmax()]]!r}. Fill it in, or leave the whole process empty."
            )
        return weights

    def _moved(self, key: Any, given: Any, what: str) -> tuple[int, Floats]:
        layout = self.layout
        known = list((layout.names or self.table.unnamed)[: layout.n_inputs])
        if self.table.unnamed and isinstance(key, int | np.integer) and 0 <= key < layout.n_features:
            key = known[key]
        found = matches(str(key), known)
        if len(found) != 1:
            raise InputError(
                f"In {what}, {key!r} is shifted, but it is none of the features {listing(known, 40)}."
            )
        self._refuse_stale(found[0], what)
        column = known.index(found[0])
        values = encoded(self.table, given, layout.types[column], f"{key} in {what}")[self.is_simulated]
        values = self._filled(values, self.nominal.values[:, column], what)
        is_channel = column == layout.channel_column
        if (~(values < len(layout.channels)) if is_channel else np.isinf(values)).any():
            problem = f"must be among {listing(layout.channels)}" if is_channel else "must be finite"
            raise InputError(
                f"In {what}, {key!r} {problem}. Give an event that leaves the selection a weight of 0."
            )
        return column, values

    def _refuse_stale(self, name: str, what: str) -> None:
        """A table's selection and definitions were computed before the shift, and would ignore it."""
        selection = Expression(self.table.where).columns if self.table.where else ()
        others = [other for other in self.layout.names or () if other != name]
        definitions = self.table.definitions_for([*selection, *others])
        read = [*selection, *(column for text in definitions.values() for column in Expression(text).columns)]
        if matches(name, read):
            raise InputError(
                f"In {what}, {name!r} is shifted, but the selection or another feature is computed from it. "
                "Use an analysis file, which computes those again for each shift, or an OtherSample."
            )

    def _filled(self, values: Floats, nominal: Floats, what: str) -> Floats:
        """A process that has none of the values does not have the variation."""
        has_any = np.bincount(self.codes, ~np.isnan(values), len(self.processes)) > 0
        if not has_any.any():
            raise InputError(f"All values of {what} are missing.")
        return values if has_any.all() else np.where(has_any[self.codes], values, nominal)

    def _other_table(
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
        table.load([*names[: layout.n_features], *labels, *others], labels)
        return table, self._values(table, channel, event_id)

    def _other_sample(self, given: OtherSample, number: int, what: str) -> Batch:
        if given.weights is None and self.given.weights is not None and self.given.weights is not False:
            raise InputError(f"The nominal events have weights, so {what} needs its own.")
        process = given.process
        table, values = self._other_table(
            given.features, what, given.channel, given.event_id, process, given.weights
        )
        if np.ndim(process) == 0 and table.lacks(str(process)):
            classes = Classes((class_name(process),), np.zeros(table.n_rows, np.int32))
        else:
            classes = _classes(
                table.column(process, f"the process of {what}"), f"the process of {what}", table
            )
        if unknown := [name for name in classes.names if name not in self.processes]:
            raise InputError(
                f"In {what}, {listing(unknown)} is none of the processes {listing(self.processes, 40)}."
            )
        codes = np.array([self.processes.index(name) for name in classes.names], np.int32)[classes.codes]
        weights = self._weights(table, given.weights, f"the weights of {what}")
        batch = self._batch(number, values, codes, weights, 1 + number)
        if not self.layout.has_ids:
            # As many events as the nominal sample has are most likely the same ones, in the same order.
            for code in np.unique(codes):
                if np.count_nonzero(codes == code) == np.count_nonzero(self.codes == code):
                    batch.draws[codes == code] = self.nominal.draws[self.codes == code]
        return batch._replace(source=table.file_name)

    def _observed(self) -> Batch | None:
        given = self.given
        if self.data_labels:
            values = self.values[~self.is_simulated]
            if given.weights is not None and given.weights is not False:
                weights = self.table.numbers(given.weights, "weights")[~self.is_simulated]
                if len(np.unique(weights)) > 1 or 0 < abs(weights[0]) != 1:
                    raise InputError(
                        f"The process {self.data_labels[0]!r} is taken for the observation, whose events "
                        "count once each, but it has weights. Set those to 1, or rename it if it is "
                        "simulated."
                    )
        elif given.data is not None:
            values = self._other_table(given.data, "data", None, None)[1]
        else:
            return None
        return self._batch(OBSERVED, values, np.zeros(len(values), np.int32), np.ones(len(values)), 0)


def _pairs(variations: Any) -> dict[str, tuple[Any, Any]]:
    if not isinstance(variations or {}, Mapping) or len(variations or {}) > MOST_VARIATIONS:
        raise InputError(
            f"variations must map at most {MOST_VARIATIONS} names to pairs of sides: (up, down)."
        )
    pairs = {}
    for name, pair in (variations or {}).items():
        if isinstance(pair, str | Mapping) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(
                f"The variation {name!r} must be a pair of weights, or of Shifted, ScaleFactors or "
                "OtherSample: (up, down). A down of None mirrors the up."
            )
        up, down = pair
        if up is None and down is None:
            raise InputError(f"The variation {name!r} has neither side.")
        pairs[str(name)] = up, down
    return pairs


def _parts(side: Any) -> list[Any]:
    """Return whatever in a side may name a column of the nominal events."""
    if isinstance(side, Shifted):
        return [*(values for _, values in side.features.items()), side.weights]
    return [side.factors] if isinstance(side, ScaleFactors) else [side]


def _classes(labels: Any, what: str, table: EventTable) -> Classes:
    classes = labels if isinstance(labels, Classes) else as_classes(labels, what)
    if len(classes.codes) != table.n_rows:
        raise InputError(f"{table.what} has {table.n_rows:,} rows, but {what} has {len(classes.codes):,}.")
    if (classes.codes < 0).any():
        place = table.locate(int(classes.codes.argmin()))
        raise InputError(
            f"The {what.removeprefix('the ')} is missing at {place}. Label or remove that event."
        )
    return classes
