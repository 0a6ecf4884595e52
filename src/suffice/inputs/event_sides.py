"""The sides of the variations that a caller passes, checked against the nominal events."""

from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.columns import matches
from suffice.core.errors import InputError, listing
from suffice.core.expressions import Expression
from suffice.core.values import Classes, as_numbers, class_name
from suffice.design.memory import VariedEvents
from suffice.design.simulation import (
    Batch,
    side_name,
)
from suffice.design.variations import OtherSample, ScaleFactors, Shifted
from suffice.inputs.event_tables import encoded
from suffice.inputs.nominal_events import NominalEvents, row_classes


class SideReader:
    def __init__(self, events: NominalEvents) -> None:
        self.events = events
        self.table, self.layout = events.table, events.layout
        self.nominal, self.codes = events.nominal, events.codes
        self.processes, self.is_simulated = events.processes, events.is_simulated

    def read(self, given: Any, number: int) -> VariedEvents:
        what, nominal = f"the {side_name(list(self.events.variations), number)}", self.nominal.weights
        if isinstance(given, OtherSample):
            others = self._other_sample(given, number, f"the other sample of {what}")
            return VariedEvents(np.where(np.isin(self.codes, others.processes), 0.0, nominal), others=others)
        if isinstance(given, ScaleFactors):
            factors = given.factors
            if np.ndim(factors) == 0 and not isinstance(factors, str):
                factors = np.full(self.table.n_rows, as_numbers(factors, what))
            return VariedEvents(nominal * self._varied_weights(factors, np.ones(len(nominal)), what))
        if not isinstance(given, Shifted):
            return VariedEvents(self._varied_weights(given, nominal, what))
        weights = nominal if given.weights is None else self._varied_weights(given.weights, nominal, what)
        return VariedEvents(
            weights, dict(self._moved(key, values, what) for key, values in given.features.items())
        )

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

    def _other_sample(self, given: OtherSample, number: int, what: str) -> Batch:
        if given.weights is None and self.events.given.has_weights:
            raise InputError(f"The nominal events have weights, so {what} needs its own.")
        process = given.process
        table, values = self.events.other_table(
            given.features, what, given.channel, given.event_id, process, given.weights
        )
        if np.ndim(process) == 0 and table.lacks(str(process)):
            classes = Classes((class_name(process),), np.zeros(table.n_rows, np.int32))
        else:
            classes = row_classes(
                table.column(process, f"the process of {what}"), f"the process of {what}", table
            )
        if unknown := [name for name in classes.names if name not in self.processes]:
            raise InputError(
                f"In {what}, {listing(unknown)} is none of the processes {listing(self.processes, 40)}."
            )
        codes = np.array([self.processes.index(name) for name in classes.names], np.int32)[classes.codes]
        weights = self.events.read_weights(table, given.weights, f"the weights of {what}")
        batch = self.events.batch(number, values, codes, weights, 1 + number)
        if not self.layout.has_ids:
            # As many events as the nominal sample has are most likely the same ones, in the same order.
            for code in np.unique(codes):
                if np.count_nonzero(codes == code) == np.count_nonzero(self.codes == code):
                    batch.draws[codes == code] = self.nominal.draws[self.codes == code]
        return batch._replace(source=table.file_name)
