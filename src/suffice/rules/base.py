"""What all rules share."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.core.blocks import Block
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike
from suffice.core.inputs import Names, as_matrix, is_dask
from suffice.core.workers import Workers
from suffice.display.summary import Result
from suffice.rules import saved


class Rule(Result):
    """A predictor. Bins are numbered from 0."""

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
