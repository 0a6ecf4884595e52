"""The process around a command: its streams, whatever their encoding or width, and its signals."""

import codecs
import gc
import io
import os
import shutil
import signal
import sys
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Help cannot be laid out in fewer.
LEAST_COLUMNS = 40
START_SECONDS = 1.0
_SIGNS = {"−": "-", "≤": "<=", "≥": ">=", "≈": "~", "√": "sqrt", "→": "->", "×": "x", "±": "+-", "…": "..."}


class Terminated(KeyboardInterrupt):
    """Raised by SIGTERM or SIGHUP, so that a run cleans up as it does after Ctrl-C."""

    def __init__(self, number: int) -> None:
        self.number = number


def stop_cleanly_on_signals() -> None:
    def stop(number: int, _: object) -> None:
        raise Terminated(number)

    for name in ("SIGTERM", "SIGHUP"):
        # Under nohup a signal is ignored, and must stay so.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), stop)


@contextmanager
def quick_start_and_exit() -> Iterator[None]:
    """Spare a short run the search for cycles among all that it imports, which is a fifth of its time."""
    gc.disable()
    timer = threading.Timer(START_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        gc.freeze()


def prepare_streams() -> None:
    codecs.register_error("suffice.spell", _spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="suffice.spell")
    if shutil.get_terminal_size().columns < LEAST_COLUMNS or os.environ.get("COLUMNS") == "0":
        os.environ["COLUMNS"] = str(LEAST_COLUMNS)


def discard_output() -> None:
    """After a failed write, Python would try again at exit, and complain."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _spell(error: UnicodeError) -> tuple[str, int]:
    """Write what an encoding lacks in ASCII, such as sigma for σ."""
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_spelled, error.object[error.start : error.end])), error.end


def _spelled(character: str) -> str:
    words = unicodedata.name(character, "").split()
    if words[:1] == ["GREEK"] and words[2:3] == ["LETTER"] and len(words) == 4:
        letter = words[3].replace("LAMDA", "LAMBDA")
        return letter.lower() if words[1] == "SMALL" else letter.title()
    return _SIGNS.get(character) or character.encode("ascii", "backslashreplace").decode()
