"""A line on standard error that appears only when a run is long."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

QUIET_SECONDS = 2.0
TERMINAL_SECONDS, LOG_SECONDS = 0.2, 10.0  # between updates


class _Line:
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.due = self.began + QUIET_SECONDS
        self.width = 0

    def show(self, stage: str, now: float) -> None:
        text = f"Suffice, {now - self.began:.0f} s: {stage}"
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            print(f"\r{text:{self.width}}", end="", file=sys.stderr, flush=True)
            self.width, self.due = len(text), now + TERMINAL_SECONDS
        else:
            print(text, file=sys.stderr, flush=True)
            self.due = now + LOG_SECONDS

    def erase(self) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)


_line: ContextVar[_Line | None] = ContextVar("progress line", default=None)


@contextmanager
def watching() -> Iterator[None]:
    """Time a run from here. A run inside another shares its line."""
    line = _Line()
    token = _line.set(_line.get() or line)
    try:
        yield
    finally:
        _line.reset(token)
        line.erase()


def report(stage: str, *values: object) -> None:
    """Say what the run is doing. `stage` is formatted with `values` only if it is shown."""
    line = _line.get()
    if line and (now := time.monotonic()) >= line.due:
        line.show(stage.format(*values), now)
