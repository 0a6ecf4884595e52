"""Rows whose columns have their roles, as a source of blocks in memory, in files or on Dask."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from suffice.core.arrays import Floats, Names
from suffice.core.blocks import NO_FEATURES, MemorySource, Source, check_parameters, score_block
from suffice.core.columns import Columns
from suffice.core.errors import InputError
from suffice.core.frames import MemoryColumns, as_matrix
from suffice.core.lazy_matrix import in_place, is_lazy
from suffice.core.roles import FEATURE, LABEL, SCORE, WEIGHT, Roles
from suffice.core.values import as_vector, is_dask, refuse_infinite
from suffice.rules.inputs import InputType


@dataclass(frozen=True)
class Dataset:
    """Rows that are ready for the engine. A rule's features, or given labels, travel as their `features`."""

    source: Source
    roles: Roles
    is_weighted: bool
    n_features: int
    table: Columns | None = field(default=None, repr=False)  # that holds what a rule will read
    feature_types: Sequence[InputType] = ()  # if not all are numbers
    outcome: Literal["classes", "number"] | None = None  # if the scores are those of an observed outcome
    cautions: tuple[str, ...] = ()  # that came with the scores
    outcome_means: Mapping[str, float] | None = None  # that were taken off to make the scores

    @property
    def feature_names(self) -> Names:
        return self.roles.of(FEATURE) or None


def table_dataset(
    table: Columns,
    roles: Roles,
    weights: Any = None,
    features: Any = None,
    on_cluster: bool = False,
    lazily: bool = False,
) -> Dataset:
    """Take the columns that `roles` names. `weights` and `features` are values that come from elsewhere.

    Files are streamed if they are large and hold everything.
    """
    scores, weight, carried = roles.of(SCORE), roles.one(WEIGHT), roles.of(FEATURE) or roles.of(LABEL)
    check_parameters(len(scores), table.name)
    weights = None if weight else given_weights(weights)
    if table.is_in_files and weights is None and features is None:
        source = _file_source(table, scores, weight, carried, on_cluster)
        return Dataset(source, roles, weight is not None, len(carried), table)
    if weight:
        weights = table.select([weight])
    if carried and features is None:
        features = table.select(carried)
    values = in_place(table.views(scores)) if lazily and isinstance(table, MemoryColumns) else None
    dataset = array_dataset(
        table.select(scores) if values is None else values, scores, weights, features, table.name
    )
    return replace(located(dataset, table), roles=roles)


def array_dataset(scores: Any, names: Names, weights: Any, features: Any, what: str) -> Dataset:
    """Take arrays or Dask collections with the same rows."""
    if isinstance(weights, str):
        raise InputError(f"weights is the name {weights!r}, but {what} has no such column. Pass the numbers.")
    weights = given_weights(weights)
    roles = Roles({SCORE: names} if names else {})
    if features is not None and not (is_dask(scores) and is_dask(features)):
        features = _checked_features(features)
    n_features = 0 if features is None else int(features.shape[1]) if features.ndim > 1 else 1
    if is_dask(scores):
        from suffice.tables.dask_source import DaskSource

        return Dataset(DaskSource(scores, names, weights, features), roles, weights is not None, n_features)
    values = scores if is_lazy(scores) else as_matrix(scores, what)[0]
    check_parameters(values.shape[1], what)
    if features is not None and len(features) != len(values):
        raise InputError(
            f"The features or labels have {len(features):,} rows, but {what} has {len(values):,}."
        )
    block = score_block(values, None if weights is None else as_vector(weights, "weights", len(values)), 0)
    source = MemorySource(
        block.scores, block.weights, names, None, NO_FEATURES if features is None else features
    )
    return Dataset(source, roles, weights is not None, n_features)


def located(dataset: Dataset, table: Columns) -> Dataset:
    """Let messages say where in `table` a row is."""
    source = dataset.source
    if isinstance(source, MemorySource):
        source = replace(source, places=table.locate)
    return replace(dataset, source=source, table=table)


def given_weights(weights: Any) -> Any:
    """False says outright that there are none."""
    return None if weights is False else weights


def in_memory(dataset: Dataset, verb: str) -> MemorySource:
    """Hold all rows, for work that cannot be streamed."""
    if isinstance(dataset.source, MemorySource):
        return dataset.source
    from suffice.tables.sources import FileSource

    if not isinstance(dataset.source, FileSource):
        raise InputError(
            f"{verb} needs all rows in memory. Load them first, or use fit_quantizer, which streams."
        )
    return dataset.source.loaded()


def _file_source(
    table: Any, scores: Sequence[str], weight: str | None, carried: Sequence[str], on_cluster: bool
) -> Source:
    from suffice.tables.sources import FileSource

    source = FileSource(table, scores, weight, carried)
    if not on_cluster:
        return source.loaded_if_small()
    from suffice.tables.dask_source import ClusterFiles

    return ClusterFiles(source)


def _checked_features(given: Any) -> Floats:
    features, names = as_matrix(given.compute() if is_dask(given) else given, "the features or labels")
    if not features.shape[1]:
        raise InputError("The features have no columns.")
    refuse_infinite(features, "the features", names)
    return features
