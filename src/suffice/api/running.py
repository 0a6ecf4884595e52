"""What surrounds the work of every verb: threads, a cluster, progress and warnings."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from suffice.core import progress
from suffice.core.errors import SufficeWarning, require
from suffice.core.workers import Workers


@contextmanager
def running(n_threads: int | None, scheduler: str | None = None) -> Iterator[Workers]:
    with _scheduled(scheduler), progress.watching(), Workers(n_threads) as workers:
        yield workers


def warn(cautions: Iterable[str]) -> None:
    """Raise a result's warnings against the line that called the public verb."""
    for caution in cautions:
        warnings.warn(caution, SufficeWarning, stacklevel=3)


def _scheduled(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return nullcontext()
    require("dask", "dask", "A scheduler")
    from suffice.tables.dask_source import scheduled

    return scheduled(scheduler)
