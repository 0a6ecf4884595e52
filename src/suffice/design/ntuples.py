"""The events of an analysis file, streamed from its ntuples. One read of a tree serves all its sides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suffice.core import folds
from suffice.core.arrays import Floats
from suffice.core.columns import Kind
from suffice.core.errors import InputError, listing
from suffice.core.expressions import needed_definitions
from suffice.core.roles import FEATURE, Roles
from suffice.core.values import as_vector
from suffice.design.analysis import Analysis, EventSpec, SampleSpec, blaming
from suffice.design.formulas import Formulas, LazyColumns
from suffice.design.simulation import (
    CHANNEL,
    IDENTITY,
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
from suffice.design.totals import sum_of_weights
from suffice.rules.event_folds import id_draws
from suffice.rules.inputs import DATE, IDENTIFIER, NUMBER
from suffice.tables.paths import find_files
from suffice.tables.table import Table, open_table

MOST_CHANGES = 1 << 22  # in one batch


@dataclass(frozen=True, eq=False)
class NtupleSettings:
    """What all files of an analysis share."""

    layout: Layout
    formulas: Formulas
    channels: Mapping[str, str]
    variations: tuple[str, ...]
    seed: int

    def reads(self, source: EventSpec) -> list[str]:
        """Return every name that the source needs, stored or defined."""
        layout, names = self.layout, self.layout.names or ()
        texts = [source.weight, *source.where, *self.channels.values(), *source.replace.values()]
        read = [name for text in texts for name in self.formulas.parse(text).columns]
        return self.formulas.reached([*names[: layout.n_features], *names[layout.n_inputs :], *read])

    def open(self, path: str, sources: Sequence[EventSpec]) -> tuple[Table, dict[str, str]]:
        """Return the sources' tree, and its column for each name that they read from it."""
        table = open_table(path, tree=sources[0].tree if _is_root(path) else None)
        if clash := [name for name in table.columns if name.casefold() in self.formulas.defined]:
            raise InputError(f"it already has a column {clash[0]!r}. Define it under another name.")
        wanted = [name for source in sources for name in self.reads(source)]
        stored = [name for name in dict.fromkeys(wanted) if name.casefold() not in self.formulas.defined]
        # Only an expression reaches a record's field, such as Muon.pt.
        fields = {f"{name} field": name for name in stored if "." in name and not table.has(name)}
        table = table.defining(fields) if fields else table
        return table, {
            name: table.find(f"{name} field" if name in fields.values() else name) for name in stored
        }

    def select(self, rows: LazyColumns, source: EventSpec) -> tuple[NDArray[np.int64], Floats]:
        """Return the rows that pass the selection and are in a channel, and their values."""
        layout, passes = self.layout, np.ones(rows.n_rows, bool)
        for condition in source.where:
            passes &= rows.passes(condition)
        if self.channels:
            members = np.array([rows.passes(condition) for condition in self.channels.values()]) & passes
            if (twice := members.sum(axis=0) > 1).any():
                both = np.array(layout.channels)[members[:, twice.argmax()]]
                raise InputError(
                    f"an event is in the channels {listing(both)}. Make their conditions exclusive."
                )
            passes = members.any(axis=0)
        chosen = np.flatnonzero(passes)
        values = np.empty((len(chosen), len(layout.types)))
        for column, (name, held) in enumerate(zip(layout.names or (), layout.types, strict=True)):
            if column == layout.channel_column:
                values[:, column] = np.arange(len(members)) @ members[:, chosen]
                continue
            values[:, column] = held.encode(rows.column(name).gather(chosen), f"The column {name!r}")
            if np.isinf(values[:, column]).any():
                raise InputError(
                    f"the feature {name!r} is infinite in some events. Select them out, or bound it."
                )
        return chosen, values


@dataclass(frozen=True, eq=False)
class NtupleFile:
    """One file, with the source of the nominal events or of each side that it serves."""

    reader: NtupleSettings
    path: str
    number: int
    process: int
    title: str  # of its process, for messages
    sources: Mapping[int, EventSpec]
    replaced: frozenset[int] = frozenset()  # the sides that other files serve

    def trees(self, only_nominal: bool = False) -> list[dict[int, EventSpec]]:
        by_tree: dict[str | None, dict[int, EventSpec]] = {}
        for side, source in self.sources.items():
            if side == NOMINAL or not only_nominal:
                by_tree.setdefault(source.tree, {})[side] = source
        return list(by_tree.values())

    def check(self) -> None:
        for sources in self.trees():
            if NOMINAL in self.sources and NOMINAL not in sources and not _is_root(self.path):
                raise InputError(
                    f"{self._place(max(sources))}: only ROOT files have trees. Give other files."
                )
            try:
                self.reader.open(self.path, list(sources.values()))
            except InputError:
                # Again one by one, to name the side that is at fault.
                for side, source in sources.items():
                    with blaming(self._place(side)):
                        self.reader.open(self.path, [source])
                raise

    def batches(self, only_nominal: bool) -> Iterator[Batch]:
        n_sides = 0 if only_nominal else 2 * len(self.reader.variations)
        for sources in self.trees(only_nominal):
            with blaming(self._place(min(sources))):
                table, columns = self.reader.open(self.path, list(sources.values()))
            start = 0
            for _, read in table.batches(list(dict.fromkeys(columns.values()))):
                size = MOST_CHANGES // (n_sides + 1)
                for first in range(0, len(next(iter(read.values()))), size):
                    stored = {name: read[column].slice(first, size) for name, column in columns.items()}
                    rows = LazyColumns(self.reader.formulas, stored, len(next(iter(stored.values()))))
                    yield from self._batches(rows, start, sources, n_sides)
                    start += rows.n_rows

    def _batches(
        self, rows: LazyColumns, start: int, sources: Mapping[int, EventSpec], n_sides: int
    ) -> Iterator[Batch]:
        reweighted = {side: own for side, own in sources.items() if side >= 0 and not own.replace}
        for side, source in sources.items():
            if NOMINAL in sources and side in reweighted:
                continue
            with blaming(self._place(side)):
                own = rows.replacing(source.replace)
                chosen, values = self.reader.select(own, source)
                weights = self._weights(own, source, chosen, start)
            changes = np.zeros((n_sides if side == NOMINAL else 0, len(chosen)))
            for varied in range(len(changes)):
                if varied in reweighted:
                    with blaming(self._place(varied)):
                        changes[varied] = self._weights(rows, reweighted[varied], chosen, start) - weights
                elif varied in self.sources or varied in self.replaced:
                    changes[varied] = -weights
            if self.reader.layout.has_ids:
                draws = id_draws(values[:, -1])
            else:
                # By entry, so that an event's copies in other trees match it if those have the same entries.
                draws = folds.draws(rows.n_rows, self.reader.seed, start=start, repeat=self.number)[chosen]
            processes = np.full(len(chosen), self.process, np.int32)
            kept = np.ascontiguousarray(changes.T) if len(changes) else no_changes(len(chosen))
            yield Batch(self.path, side, values, processes, weights, draws, kept)

    def _weights(self, rows: LazyColumns, source: EventSpec, chosen: NDArray[np.int64], start: int) -> Floats:
        weights = as_vector(rows.evaluate(source.weight), f"The weight {source.weight!r}")[chosen]
        if (bad := ~np.isfinite(weights)).any():
            entry = start + chosen[bad.argmax()]
            raise InputError(
                f"the weight {source.weight!r} is missing or infinite in entry {entry} (from 0)."
            )
        return weights * source.scale

    def _place(self, side: int) -> str:
        varied = f", on the {side_name(self.reader.variations, side)}" if side >= 0 else ""
        return f"For {self.title}, in {self.path}{varied}"


def open_ntuples(analysis: Analysis, seed: int, on_cluster: bool, are_outputs: bool) -> Simulation:
    """Every file is opened, and checked for its trees and branches, before any events are read."""
    if are_outputs and set(analysis.processes) <= set(analysis.features):
        analysis = replace(analysis, features=tuple(dict.fromkeys([*analysis.processes, *analysis.features])))
    with blaming(f"In {analysis.path}"):
        reader = _reader(analysis, seed)
    parts: list[NtupleFile] = []
    pooled = set()

    def add(
        source: EventSpec, process: int, title: str, sources: Mapping[int, EventSpec], replaced: Any = ()
    ) -> None:
        with blaming(f"For {title}"):
            paths = [file.name for file in find_files(source.files)]
            scaled = _normalised(sources, paths)
        for path in paths:
            parts.append(NtupleFile(reader, path, len(parts), process, title, scaled, frozenset(replaced)))
            parts[-1].check()

    for sample in analysis.samples:
        process, title = analysis.processes.index(sample.process), f"the process {sample.process!r}"
        elsewhere = {side: own for side, own in sample.sides.items() if own.files != sample.nominal.files}
        here = {side: own for side, own in sample.sides.items() if side not in elsewhere}
        add(sample.nominal, process, title, {NOMINAL: sample.nominal, **here}, elsewhere)
        for side, source in elsewhere.items():
            with blaming(f"For {title}, on the {side_name(analysis.variations, side)}"):
                _refuse_mixing(sample.nominal, source)
            add(source, process, title, {side: source})
            pooled.add((side, process))
    if analysis.data:
        add(analysis.data, 0, "the data", {OBSERVED: analysis.data})
    _refuse_repeats(parts)
    layout = reader.layout
    roles = Roles({FEATURE: analysis.features, IDENTITY: (analysis.event_id,) if analysis.event_id else ()})
    return Simulation(
        layout,
        analysis.processes,
        analysis.variations,
        parts,
        roles,
        mirrored=analysis.mirrored,
        pooled=frozenset(pooled),
        moving=_moving(analysis, reader.formulas),
        has_data=analysis.data is not None,
        paths=[analysis.path, *(Path(part.path) for part in parts)],
        on_cluster=on_cluster,
    )


def _moving(analysis: Analysis, formulas: Formulas) -> frozenset[int]:
    """Nothing says which features another tree or file shifts, so it may shift any."""
    sides = [(sample.nominal, side) for sample in analysis.samples for side in sample.sides.values()]
    is_open = any((side.tree, side.files) != (nominal.tree, nominal.files) for nominal, side in sides)
    replaced = {name.casefold() for _, side in sides for name in side.replace}
    return frozenset(
        column
        for column, feature in enumerate(analysis.features)
        if is_open or replaced & {name.casefold() for name in formulas.reached([feature])}
    )


def _reader(analysis: Analysis, seed: int) -> NtupleSettings:
    formulas, channels, count = Formulas(analysis.define), tuple(analysis.channels), len(analysis.features)
    plain = Layout(analysis.features, (NUMBER,) * count, count)
    first = analysis.samples[0]
    types, taken = _feature_types(NtupleSettings(plain, formulas, {}, (), seed), first, analysis.define)
    names, define, selection = list(analysis.features), dict(analysis.define), analysis.where
    if channels:
        # A rule takes a column that is there in place of its definition, so the name must be free.
        free = (name for name in (CHANNEL, "analysis_channel") if name not in map(str.casefold, taken))
        names.append(next(free, "suffice_channel"))
        types.append(channel_type(channels))
        cases = (f"WHEN {text} THEN {_quoted(name)}" for name, text in analysis.channels.items())
        define[names[-1]] = f"CASE {' '.join(cases)} END"
        in_any = " OR ".join(f"({text})" for text in analysis.channels.values())
        selection = f"({selection}) AND ({in_any})" if selection else in_any
    if analysis.event_id:
        names.append(analysis.event_id)
        types.append(IDENTIFIER)
    keep = kept_channels(analysis.keep, channels)
    layout = Layout(
        tuple(names), tuple(types), count, channels, keep, needed_definitions(define, names), selection
    )
    reader = NtupleSettings(layout, formulas, analysis.channels, analysis.variations, seed)
    for sample in analysis.samples:
        for side, source in sample.sides.items():
            read = {name.casefold() for name in reader.reads(replace(source, replace={}))}
            if idle := [name for name in source.replace if name.casefold() not in read]:
                raise InputError(
                    f"the {side_name(analysis.variations, side)} replaces {idle[0]!r}, which no feature, "
                    f"selection, channel or weight of {sample.process!r} reads. Check its name, or list the "
                    "processes that have this variation."
                )
    return reader


def _feature_types(
    reader: NtupleSettings, sample: SampleSpec, define: Mapping[str, str]
) -> tuple[list[Any], list[str]]:
    """Return what the features hold in the first file, and the names that are taken there."""
    features = list(reader.layout.names or ())
    with blaming(f"For the process {sample.process!r}"):
        path = find_files(sample.nominal.files)[0].name
    with blaming(f"For the process {sample.process!r}, in {path}"):
        table = reader.open(path, [sample.nominal])[0].defining(needed_definitions(define, features))
        kinds = table.kinds([table.find(name) for name in features])
    for name, kind in zip(features, kinds, strict=True):
        if kind in (Kind.TEXT, Kind.NESTED):
            example = f"{name}[1]" if kind is Kind.NESTED else f"{name} = 'value'"
            raise InputError(
                f"the feature {name!r} holds {kind.value}. Define a number from it, such as {example}."
            )
    return [DATE if kind is Kind.DATE else NUMBER for kind in kinds], [*table.columns, *define]


def _normalised(sources: Mapping[int, EventSpec], paths: Sequence[str]) -> dict[int, EventSpec]:
    """Put each sum of weights into the scale."""
    read = cache(partial(sum_of_weights, paths))
    found = {}
    for side, source in sources.items():
        total = source.sum_of_weights
        total = read(**total) if isinstance(total, Mapping) else total
        found[side] = replace(source, scale=source.scale / total, sum_of_weights=1.0)
    return found


def _refuse_repeats(parts: Sequence[NtupleFile]) -> None:
    """Processes may share a file only if they select or weigh its events differently.

    The data must differ in their selection, or a pattern that caught their file would have them learnt from.
    """
    seen: dict[tuple[Any, ...], dict[str, str]] = {}
    for part in parts:
        if source := part.sources.get(NOMINAL) or part.sources.get(OBSERVED):
            titles = seen.setdefault((Path(part.path).resolve(), source.tree, source.where), {})
            other = next(iter(titles.values()), "") if OBSERVED in part.sources else titles.get(source.weight)
            if other:
                raise InputError(
                    f"{part.path} is listed for {other} and for {part.title}, so its events would count "
                    "twice. Narrow the patterns, or give each a where."
                )
            titles[source.weight] = part.title


def _refuse_mixing(nominal: EventSpec, other: EventSpec) -> None:
    """A pattern such as top*.root also catches top_herwig.root."""
    ours, theirs = ({Path(file.name).resolve() for file in find_files(own.files)} for own in (nominal, other))
    if theirs < ours and other.tree == nominal.tree:
        raise InputError(f"{min(theirs)} is among the nominal files too. Narrow their pattern.")


def _is_root(path: str) -> bool:
    return ".root" in Path(path).name.lower()


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
