"""A line on standard error that appears only when a run is long, and only on a terminal.

SUFFICE_PROGRESS=1 asks for it in a log or a notebook too, and SUFFICE_PROGRESS=0 turns it off.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
        if not _is_wanted():
            self.due = float("inf")
        elif _is_terminal() or "ipykernel" in sys.modules:
            # A line that wraps could not be overwritten.
            text = text[: shutil.get_terminal_size().columns - 1]
            _write(f"\r{text:{self.width}}")
            self.width = len(text)
            self.due = now + TERMINAL_SECONDS
        else:
            _write(text + "\n")
            self.due = now + LOG_SECONDS

    def erase(self) -> None:
        if self.width:
            _write(f"\r{'':{self.width}}\r")


def _is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _is_wanted() -> bool:
    if request := os.environ.get("SUFFICE_PROGRESS"):
        return request != "0"
    # Workers share their parent's terminal.
    multiprocessing = sys.modules.get("multiprocessing")
    is_worker = multiprocessing is not None and multiprocessing.parent_process() is not None
    return _is_terminal() and not is_worker


def _write(text: str) -> None:
    # A full log is no reason to lose the result.
    with suppress(OSError):
        print(text, end="", file=sys.stderr, flush=True)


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
