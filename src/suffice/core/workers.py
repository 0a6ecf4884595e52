"""Threads for kernels that release the interpreter's lock.

Work is always cut the same way and its results come back in order, so the number of threads changes
nothing but the time taken. Each call has its own pool, which keeps forking and nesting safe.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, Self, TypeVar

from suffice.core.checks import whole_number

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Handing work to a thread costs about as much as this many multiply-adds in a kernel.
WORTH_A_THREAD = 10_000_000


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    def __init__(self, n_threads: int | None = None) -> None:
        cores = available_cores()
        self.n_threads = cores if n_threads is None else whole_number("n_threads", n_threads, 1)
        self._pool: ThreadPoolExecutor | None = None
        self._busy = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown()
            self._pool = None

    def ahead(self, items: Iterator[Item]) -> Iterator[Item]:
        """Yield the items, making each while the one before is in use."""
        if self.n_threads < 2:
            yield from items
            return
        with ThreadPoolExecutor(1) as maker:
            coming: Future[list[Item]] = maker.submit(list, islice(items, 1))
            while made := coming.result():
                coming = maker.submit(list, islice(items, 1))
                yield made[0]

    def map(self, task: Callable[[Item], Outcome], items: Sequence[Item], work: float) -> list[Outcome]:
        """Apply `task` to each item. `work` is a rough count of multiply-adds for them all."""
        n_threads = min(self.n_threads, len(items), int(work / WORTH_A_THREAD))
        # A task that maps in turn finds the threads busy already.
        if n_threads < 2 or self._busy:
            return [task(item) for item in items]
        self._pool = self._pool or ThreadPoolExecutor(self.n_threads - 1)
        outcomes: list[Any] = [None] * len(items)
        waiting = list(range(len(items)))[::-1]

        def drain() -> None:
            try:
                while True:
                    try:
                        index = waiting.pop()
                    except IndexError:
                        return
                    outcomes[index] = task(items[index])
            finally:
                # After an error or Ctrl-C, the other threads stop at the end of their present item.
                waiting.clear()

        self._busy = True
        try:
            others = [self._pool.submit(drain) for _ in range(n_threads - 1)]
            drain()
            for other in others:
                if not other.cancel():
                    other.result()
        finally:
            self._busy = False
        return outcomes
