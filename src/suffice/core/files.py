"""Writing that never leaves half a file and never replaces an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from suffice.core.errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse a destination that cannot work, before any time is spent on its content."""
    target = Path(path)
    if target.exists():
        if not target.is_file():
            raise InputError(f"Cannot write {target}: it is not a regular file. Give a file name.")
        if any(Path(source).exists() and target.samefile(source) for source in inputs):
            raise InputError(f"Cannot write {target}: it is also an input. Choose another name.")
    elif not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: the folder {target.parent} does not exist.")
    return target


class _Written(NamedTuple):
    scratch: Path
    target: Path


_held_back: ContextVar[list[_Written] | None] = ContextVar("outputs not yet in place", default=None)


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """Hold back everything written through `atomic_path` inside, until all of it is complete."""
    if _held_back.get() is not None:
        yield
        return
    outputs: list[_Written] = []
    token = _held_back.set(outputs)
    try:
        yield
        for scratch, target in outputs:
            with _writing(target):
                scratch.replace(target)
    finally:
        _held_back.reset(token)
        for scratch, _ in outputs:
            scratch.unlink(missing_ok=True)


@contextmanager
def atomic_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch path with the same ending as `path`, and move it into place only on success."""
    # Resolved, so that a symbolic link is written through and not replaced.
    target = check_output(path, inputs).resolve()
    output = _Written(target.with_name(f".{secrets.token_hex(4)}.{Path(path).name[-100:]}"), target)
    with all_or_nothing(), _writing(path):
        outputs = _held_back.get()
        assert outputs is not None
        if any(other.target == target for other in outputs):
            raise InputError(f"Two outputs are both called {path}. Give each its own name.")
        try:
            yield output.scratch
            with output.scratch.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, output.scratch)
            outputs.append(output)
        except BaseException:
            with suppress(OSError):
                output.scratch.unlink()
            raise


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: PathLike, text: str, inputs: Iterable[PathLike] = ()) -> None:
    with atomic_path(path, inputs) as scratch:
        scratch.write_text(text, encoding="utf-8")
