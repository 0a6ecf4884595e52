"""From what the user typed to local files that can be read more than once."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

import polars as pl

from suffice.core.errors import InputError
from suffice.core.files import PathLike
from suffice.tables.reader import InputFile, Stamp, reading

STANDARD_STREAM = "-"
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_WITH_TREE = re.compile(r"(.*\.root(?:\.\d+)?):(.+)", re.IGNORECASE | re.DOTALL).fullmatch
_PARQUET_ENDINGS = (".parquet", ".parq", ".pq")
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_is_whole = re.compile(r"0|-?[1-9][0-9]{0,17}").fullmatch


class ScratchFile:
    """A temporary file that lives as long as this object."""

    def __init__(self) -> None:
        handle, name = tempfile.mkstemp(prefix="suffice-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: Path, owner: int) -> None:
    # A forked child must not remove what its parent still reads.
    if os.getpid() == owner:
        path.unlink(missing_ok=True)


class _Found(NamedTuple):
    """A file, and the folder that was searched for it."""

    name: str
    folder: Path
    tree: str | None = None


def find_files(paths: PathLike | Iterable[PathLike]) -> list[InputFile]:
    # A frame would iterate over its columns' names.
    is_several = isinstance(paths, Iterable) and not isinstance(paths, str) and not hasattr(paths, "columns")
    given: list[Any] = list(paths) if is_several else [paths]  # type: ignore[arg-type]
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError(
            f"Give the paths of files, not {type(paths).__name__}. "
            "Rows in memory go straight to a verb, or to rule.assign."
        )
    found = [each for path in given for each in _expand(os.fspath(path))]
    if not found:
        raise InputError("No file was given. Name a file, a pattern such as 'events/*.parquet', or -.")
    seen = set()
    for each in found:
        identity = (os.path.realpath(each.name), each.tree)
        if identity in seen:
            raise InputError(f"{each.name} is given twice, so its rows would count twice. Give it once.")
        seen.add(identity)
    return [_open(each, partition) for each, partition in zip(found, _partitions(found), strict=True)]


def _expand(typed: str) -> list[_Found]:
    name = os.path.expanduser(typed)  # noqa: PTH111 (Path would rewrite "./-" and "http://")
    if name != STANDARD_STREAM and os.path.isdir(name):  # noqa: PTH112
        return [_Found(file, Path(name)) for file in _parquet_files(name)]
    if name == STANDARD_STREAM or os.path.lexists(name):
        return [_Found(name, Path(name).parent)]
    if _URL.match(name):
        raise InputError(f"{typed} is a URL, and only local files are read. Download it first.")
    if with_tree := _WITH_TREE(name):
        return [each._replace(tree=with_tree[2]) for each in _expand(with_tree[1])]
    if glob.escape(name) == name:
        raise InputError(f"There is no file {typed!r}. Check the name and the folder.")
    folder = next(parent for parent in Path(name).parents if parent.is_dir() or parent == parent.parent)
    # Brackets are more often part of a folder's name than a set of characters.
    for pattern in (name.replace("[", "[[]"), name):
        if matches := [m for m in glob.glob(pattern, recursive=True) if not Path(m).is_dir()]:  # noqa: PTH207
            return [_Found(match, folder) for match in sorted(matches, key=_natural_order)]
    raise InputError(f"No file matches {typed!r}. Check the pattern and the folder.")


def _parquet_files(folder: str) -> list[str]:
    """Names that begin with _ or a dot are a writer's own notes and unfinished work."""

    def refuse(error: OSError) -> None:
        raise error

    files = []
    with reading(folder):
        if Path(folder, "_delta_log").is_dir():
            raise InputError(f"{folder} is a Delta table, whose files include deleted rows. Export it first.")
        for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
            folders[:] = [name for name in folders if name[0] not in "._" or "=" in name]
            paths = [Path(parent, name) for name in names if name[0] not in "._"]
            files += [str(path) for path in paths if _is_parquet(path)]
    if not files:
        raise InputError(
            f"{folder} is a folder without Parquet files. Name its files, such as '{Path(folder, '*.csv')}'."
        )
    return sorted(files, key=_natural_order)


def _is_parquet(path: Path) -> bool:
    if path.suffix.lower() in _PARQUET_ENDINGS or not path.is_file():
        return path.suffix.lower() in _PARQUET_ENDINGS
    with path.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def _partitions(found: Sequence[_Found]) -> list[dict[str, pl.Series]]:
    """The values in folder names such as year=2024, below the folder that holds all the inputs."""
    folders = [os.path.abspath(each.folder) for each in found]  # noqa: PTH100 (links keep their names)
    levels = zip(*(Path(folder).parts for folder in folders), strict=False)
    n_shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    texts: list[dict[str, str | None]] = []
    for each in found:
        pairs = [part.partition("=") for part in Path(os.path.abspath(each.name)).parts[n_shared:-1]]  # noqa: PTH100
        texts.append(
            {
                unquote(key): None if text == _NO_PARTITION else unquote(text)
                for key, sign, text in pairs
                if key and sign
            }
        )
    partitions: list[dict[str, pl.Series]] = [{} for _ in found]
    for key in dict.fromkeys(key for own in texts for key in own):
        values = pl.Series([own.get(key) for own in texts], dtype=pl.String)
        if all(map(_is_whole, values.drop_nulls())):
            values = values.cast(pl.Int64)
        for j, partition in enumerate(partitions):
            partition[key] = values.gather([j])
    return partitions


def _natural_order(name: str) -> tuple[list[str | int], str]:
    """Put part2 before part10."""
    return [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"(\d+)", name))], name


def _open(found: _Found, partition: dict[str, pl.Series]) -> InputFile:
    name, path = found.name, Path(found.name)
    with reading(name):
        if name == STANDARD_STREAM:
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped to standard input. Name a file, or pipe a table in.")
            return _keep(sys.stdin.buffer, "standard input")
        if path.is_file():
            shown = f"{name}:{found.tree}" if found.tree else name
            return InputFile(shown, path.absolute(), Stamp.of(path), found.tree, partition)
        if not (path.is_fifo() or path.is_socket() or not path.exists()):
            raise InputError(f"{name} is a device, not a file. Name a file, or - for standard input.")
        with path.open("rb") as pipe:
            return _keep(pipe, name)


def _keep(stream: BinaryIO, name: str) -> InputFile:
    """Copy a pipe, because it may be read more than once."""
    scratch = ScratchFile()
    with scratch.path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return InputFile(name, scratch.path, Stamp.of(scratch.path), copy=scratch)
