"""Writing that never leaves half a file and never replaces an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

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


@contextmanager
def atomic_path(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a scratch path with the same ending as `path`, and move it into place only on success."""
    # Resolved, so that a symbolic link is written through and not replaced.
    target = check_output(path, inputs).resolve()
    scratch = target.with_name(f".{secrets.token_hex(4)}.{Path(path).name[-100:]}")
    try:
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, inputs: Iterable[PathLike] = ()) -> None:
    with atomic_path(path, inputs) as scratch:
        scratch.write_text(text, encoding="utf-8")
