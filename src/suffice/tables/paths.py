"""From what the user typed to local files that can be read more than once."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from suffice.core.errors import InputError
from suffice.core.files import PathLike
from suffice.tables.reader import InputFile, reading

STANDARD_STREAM = "-"
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


def find_files(paths: PathLike | Iterable[PathLike]) -> list[InputFile]:
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    names = [name for path in given for name in _expand(os.fspath(path))]
    if not names:
        raise InputError("No file was given. Name a file, a pattern such as 'events/*.parquet', or -.")
    seen = set()
    for name in names:
        identity = os.path.realpath(name)
        if identity in seen:
            raise InputError(f"{name} is given twice, so its rows would count twice. Give it once.")
        seen.add(identity)
    return [_open(name) for name in names]


def _expand(typed: str) -> list[str]:
    name = os.path.expanduser(typed)  # noqa: PTH111 (Path would rewrite "./-" and "http://")
    if name == STANDARD_STREAM or os.path.lexists(name):
        return [name]
    if _URL.match(name):
        raise InputError(f"{typed} is a URL, and only local files are read. Download it first.")
    if glob.escape(name) == name:
        raise InputError(f"There is no file {typed!r}. Check the name and the folder.")
    # Brackets are more often part of a folder's name than a set of characters.
    for pattern in (name.replace("[", "[[]"), name):
        if matches := [m for m in glob.glob(pattern, recursive=True) if not Path(m).is_dir()]:  # noqa: PTH207
            return sorted(matches, key=_natural_order)
    raise InputError(f"No file matches {typed!r}. Check the pattern and the folder.")


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """Put part2 before part10."""
    return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"(\d+)", name))], name


def _open(name: str) -> InputFile:
    path = Path(name)
    with reading(name):
        if name == STANDARD_STREAM:
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped to standard input. Name a file, or pipe a table in.")
            return _keep(sys.stdin.buffer, "standard input")
        if path.is_file():
            return InputFile(name, path.absolute())
        if path.is_dir():
            raise InputError(f"{name} is a folder. Name its files, such as '{path / '*.parquet'}'.")
        if not (path.is_fifo() or path.is_socket() or not path.exists()):
            raise InputError(f"{name} is a device, not a file. Name a file, or - for standard input.")
        with path.open("rb") as pipe:
            return _keep(pipe, name)


def _keep(stream: BinaryIO, name: str) -> InputFile:
    """Copy a pipe to a temporary file that lives as long as its InputFile."""
    with tempfile.NamedTemporaryFile(prefix="suffice-", delete=False) as copy:
        kept = InputFile(name, Path(copy.name), is_copy=True)
        weakref.finalize(kept, kept.path.unlink, missing_ok=True)
        shutil.copyfileobj(stream, copy)
    return kept
