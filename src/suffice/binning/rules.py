"""Rules outlive their fits: each is a small predictor that reads columns by name, and saves and loads."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from suffice.binning.kernels import batch
from suffice.binning.layout import TILE, padded
from suffice.core import saved
from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import BLOCK_ROWS, Block
from suffice.core.checks import whole_number
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike
from suffice.core.inputs import MOST_BINS, Names, as_matrix, is_dask, require_finite
from suffice.core.workers import Workers
from suffice.display.summary import Grid, Result, Summary


class Rule(Result):
    """What all rules share. Bins are numbered from 0."""

    kind: ClassVar[str]
    names: Names  # of the columns that it reads, if they had any

    @property
    @abstractmethod
    def n_bins(self) -> int: ...

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @property
    def may_be_missing(self) -> list[int]:
        """The columns in which the rule has a place for missing values."""
        return []

    @abstractmethod
    def label(self, values: Floats, workers: Workers) -> Labels:
        """Label rows whose columns are already in the rule's order."""

    @classmethod
    @abstractmethod
    def from_content(cls, content: Any) -> Self:
        """Check and rebuild what `to_dict` returned."""

    def label_block(self, block: Block) -> Labels:
        return self.label(block.features if len(block.features) else block.scores, Workers(1))

    def assign(self, data: Any, *, n_threads: int | None = None) -> Any:
        """Return each row's bin. Named columns are matched by name, and others are taken in order.

        A Dask array or data frame gives a lazy Dask array.
        """
        if is_dask(data):
            if hasattr(data, "map_partitions"):
                meta = np.empty(0, np.int32)
                return data.map_partitions(self.assign, n_threads=1, meta=meta)
            whole_rows = data.reshape(-1, 1) if data.ndim == 1 else data.rechunk({1: -1})
            return whole_rows.map_blocks(self.assign, n_threads=1, drop_axis=1, meta=np.empty(0, np.int32))
        values, _ = as_matrix(data, "the data", self.names)
        self.check_width(values.shape[1])
        with Workers(n_threads) as workers:
            return self.label(values, workers)

    def check_width(self, n_columns: int) -> None:
        if n_columns != self.n_columns:
            names = f" ({listing(self.names)})" if self.names else ""
            plural = "s" * (self.n_columns != 1)
            raise InputError(
                f"The rule reads {self.n_columns} column{plural}{names}, but the data have {n_columns}."
            )

    def save(self, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
        """Write the rule as JSON, under exactly this name, which must not be one of `inputs`."""
        saved.save_document(path, self.kind, self.to_dict(), inputs)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with saved.open_document(path) as (kind, content):
            if kind != cls.kind:
                raise InputError(f"it is of the kind {kind!r}, not {cls.kind!r}. Use suffice.load_rule.")
            return cls.from_content(content)


def saved_names(value: Any) -> Names:
    return None if value is None else saved.texts(value, "names")


@dataclass(frozen=True, repr=False, eq=False)
class Quantizer(Rule):
    """Free-form bins: a row with scores s goes to `argmax(slopes @ s + offsets)`, the lowest on a tie."""

    slopes: Floats  # [bins, columns]
    offsets: Floats
    names: Names = None

    kind = "planes"

    @classmethod
    def from_planes(cls, planes: Floats, names: Names) -> Self:
        planes = planes.astype(np.float64)
        planes.setflags(write=False)
        return cls(planes[:, :-1], planes[:, -1], names)

    @classmethod
    def from_content(cls, content: Any) -> Self:
        slopes, offsets, names = saved.entries(content, "slopes", "offsets", "names")
        names = saved_names(names)
        slopes = saved.numbers(slopes, "slopes", None, None if names is None else len(names))
        whole_number("the number of bins", len(slopes), 1, MOST_BINS + 1)
        whole_number("the number of columns", slopes.shape[1], 1)
        return cls.from_planes(
            np.column_stack([slopes, saved.numbers(offsets, "offsets", len(slopes))]), names
        )

    @property
    def n_bins(self) -> int:
        return len(self.offsets)

    @property
    def n_columns(self) -> int:
        return int(self.slopes.shape[1])

    @property
    def planes(self) -> Floats:
        """The slopes, with the offsets as a last column."""
        return np.column_stack([self.slopes, self.offsets])

    def predict_scores(self, scores: Any, *, n_threads: int | None = None) -> Any:
        """Return each row's bin, as `assign` does for every kind of rule."""
        return self.assign(scores, n_threads=n_threads)

    def label(self, values: Floats, workers: Workers) -> Labels:
        labels, finite = highest_planes(values, self.planes, workers)
        if not finite:
            require_finite(values, "scores", self.names)
            raise InputError(f"The scores reach {np.abs(values).max():g}, which is too large for this rule.")
        return labels

    def summary(self) -> Summary:
        names = self.names or [f"score_{j}" for j in range(self.n_columns)]
        rows = [[k, *row] for k, row in enumerate(self.planes.tolist())]
        return Summary(
            f"A rule with {self.n_bins} bins. Each row goes to the bin with the highest slopes · scores + offset.",
            grids=[Grid("Slopes and offsets", ["bin", *names, "offset"], rows)],
        )


def highest_planes(values: Floats, planes: Floats, workers: Workers) -> tuple[Labels, bool]:
    """Return each row's highest plane, in float64, and whether all those heights were finite."""
    labels = np.empty(padded(len(values), TILE), np.int32)
    planes, size = np.ascontiguousarray(planes, np.float64), 4 * BLOCK_ROWS

    def predict(start: int) -> bool:
        return batch.predict(values[start : start + size], planes, labels[start:])

    finite = workers.map(predict, range(0, len(values), size), 2 * len(values) * (planes.size + 32))
    return labels[: len(values)], all(finite)
