"""Saved rules: versioned JSON with a checksum, written atomically and checked in full when read."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike, write_text

FORMAT, VERSION = "suffice-rule", 1
MOST_BYTES = 1 << 27


def save_document(
    path: PathLike, kind: str, content: Mapping[str, Any], inputs: Iterable[PathLike] = ()
) -> None:
    document = {"format": FORMAT, "version": VERSION, "kind": kind, **content}
    entries = {**document, "checksum": _checksum(document)}
    lines = [f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in entries.items()]
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n", inputs)


@contextmanager
def open_document(path: PathLike) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a file's kind and content. Whatever is found wrong with them is reported under its name."""
    try:
        yield _read(Path(path))
    except InputError as error:
        raise InputError(f"Cannot load the rule {path}: {error}") from None


def entries(content: Any, *keys: str) -> list[Any]:
    """Return these entries of a mapping that must have no others."""
    if not isinstance(content, dict) or set(content) != set(keys):
        found = listing(content) if isinstance(content, dict) else type(content).__name__
        raise InputError(f"expected the entries {listing(keys)}, but found {found}.")
    return [content[key] for key in keys]


def numbers(value: Any, name: str, *shape: int | None) -> Floats:
    """Return finite numbers of this shape, where None allows any length."""
    try:
        cells = np.array(value, dtype=object)
        array = cells.astype(np.float64) if set(map(type, cells.flat)) <= {int, float} else None
    except (ValueError, OverflowError, RuntimeError):
        array = None
    if array is None or not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite numbers.")
    if array.ndim != len(shape) or any(
        n not in (None, got) for n, got in zip(shape, array.shape, strict=True)
    ):
        raise InputError(f"{name} has the shape {array.shape}, which does not fit the rest.")
    return array


def texts(value: Any, name: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise InputError(f"{name} must be a list of names.")
    if len(set(value)) < len(value):
        raise InputError(f"{name} repeats a name.")
    return tuple(value)


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InputError(f"it is larger than any rule ({MOST_BYTES >> 20} MiB).")
        document = json.loads(data)
        is_rule = isinstance(document, dict) and document.get("format") == FORMAT
        intact = is_rule and document.pop("checksum", None) == _checksum(document)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is cut short, damaged or not JSON ({error}). Save it again.") from None
    if not is_rule:
        raise InputError("it is JSON, but not a rule saved by Suffice.")
    version = document.pop("version", None)
    if type(version) is not int or version != VERSION:
        raise InputError(
            f"it has format version {version!r}, and this Suffice reads {VERSION}. Upgrade Suffice."
        )
    if not intact:
        raise InputError("it was changed after it was saved, as its checksum shows. Save it again.")
    del document["format"]
    return str(document.pop("kind", None)), document


def _checksum(document: Mapping[str, Any]) -> str:
    """Hash the content and not the layout, so that a formatter or other line ends do no harm."""
    return hashlib.sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
