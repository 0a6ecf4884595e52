"""Tables on disk, as the commands use them: which column is what, and a rule applied to every row."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from suffice.binning import sampling
from suffice.binning.space import make_space
from suffice.core.blocks import UNIT_WEIGHTS, Block, MemorySource, Source
from suffice.core.errors import InputError, listing, require
from suffice.core.files import PathLike
from suffice.core.workers import Workers
from suffice.rules.base import Rule
from suffice.tables import Table, write_with_column
from suffice.tables.cells import Kind
from suffice.tables.sources import FileSource, choose_columns


class Roles(NamedTuple):
    """The columns that a command reads, by their names in the table."""

    scores: Sequence[str]
    weight: str | None
    features: Sequence[str] = ()
    outcome: str | None = None

    def facts(self, table: Table) -> list[tuple[str, object]]:
        used = {*self.scores, self.weight, *self.features, self.outcome}
        unused, texts = [name for name in table.columns if name not in used], table.columns_of(Kind.TEXT)
        listed = {
            "Score columns": ", ".join(self.scores),
            "Outcome": self.outcome,
            "Features": ", ".join(self.features),
            "Weights": self.weight or "none",
            "Not used": ", ".join(name + " (text)" * (name in texts) for name in unused[:20])
            + ", …" * (len(unused) > 20),
        }
        return [(name, text) for name, text in listed.items() if text]


@contextmanager
def table_source(table: Table, roles: Roles, scheduler: str | None) -> Iterator[Source]:
    source = FileSource(table, roles.scores, roles.weight, roles.features)
    if scheduler is None:
        yield source.held_if_small()
        return
    require("dask", "dask", "--scheduler")
    from suffice.tables.dask_source import ClusterFiles, scheduled

    with scheduled(scheduler):
        yield ClusterFiles(source)


def outcome_source(table: Table, roles: Roles, classes: bool) -> MemorySource:
    from suffice.scores.outcome import outcome_scores

    assert roles.outcome is not None
    if roles.outcome in (*roles.features, roles.weight):
        raise InputError(f"The outcome {roles.outcome!r} cannot also be a feature or the weights.")
    weights = None if roles.weight is None else _numbers(table, [roles.weight])[:, 0]
    column = table.read([roles.outcome], labels=[roles.outcome] * classes)
    scores = outcome_scores(column, weights, classes=classes or None)
    features = _numbers(table, roles.features, roles.features)
    return MemorySource(
        scores.values,
        UNIT_WEIGHTS if weights is None else weights,
        scores.names,
        None,
        features,
        table.locate,
    )


def event_columns(
    table: Table, process: str, weights: Sequence[str], features: Sequence[str] | None
) -> dict[str, Any]:
    """Read labelled simulation. Only the features may have gaps.

    If `process` is no column, each file is one process, named after it.
    """
    chosen = choose_columns(table, features, [process, *weights], "features")
    if clash := [name for name in chosen if name in (process, *weights)]:
        raise InputError(f"{listing(clash)} cannot be a feature as well as the process or a weight.")
    numeric = [*chosen, *dict.fromkeys(weights)]
    if process in table.columns:
        labels = table.read([process], labels=[process] * (table.kinds([process])[0] is not Kind.NUMBER))
    else:
        stems = [Path(file.reader.file.name).name.partition(".")[0] for file in table.files]
        sizes = [sum(map(len, file.reader.chunks([]))) for file in table.files]
        labels = {process: np.repeat(stems, sizes)}
    return {**dict(zip(numeric, _numbers(table, numeric, chosen).T, strict=True)), **labels}


def rows_to_draw(source: Source) -> Block:
    if isinstance(source, MemorySource):
        return source.whole
    with Workers() as workers:
        return sampling.draw(source, make_space(source, None, workers), True, 0, workers).source.whole


def apply_rule(
    rule: Rule, table: Table, output: PathLike, name: str, columns: Sequence[str] | None
) -> tuple[list[str], list[int]]:
    """Write the table with a column of bins. Return the columns that were read, and the rows in each bin."""
    chosen = choose_columns(table, columns or rule.names, [], "the rule's input")
    rule.check_width(len(chosen))
    counts = np.zeros(rule.n_bins, np.int64)
    with Workers() as workers:

        def label(values: Any) -> Any:
            labels = rule.label(values, workers)
            np.add(counts, np.bincount(labels, minlength=len(counts)), out=counts)
            return labels

        write_with_column(
            table, output, name, chosen, label, missing=[chosen[j] for j in rule.may_be_missing]
        )
    return chosen, counts.tolist()


def _numbers(table: Table, columns: Sequence[str], missing: Sequence[str] = ()) -> Any:
    return np.concatenate(list(table.blocks(columns, missing=missing)))
