"""Saved rules: versioned JSON with a checksum, written atomically and checked in full when read.

The schema is set out in docs/deploy.md.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from suffice.core.arrays import Floats, Names, read_only
from suffice.core.errors import InputError, listing
from suffice.core.files import PathLike, write_text
from suffice.rules.inputs import InputType
from suffice.rules.migrations import STEPS

FORMAT, VERSION = "suffice-rule", 2
MOST_BYTES = 1 << 27


def save_document(path: PathLike, rule: Mapping[str, Any], inputs: Iterable[PathLike] = ()) -> None:
    document = {"format": FORMAT, "version": VERSION, **rule}
    entries = {**document, "checksum": _checksum(document)}
    lines = [f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in entries.items()]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if len(text) > MOST_BYTES:
        raise InputError(f"The rule takes {len(text) >> 20} MiB, and the limit is {MOST_BYTES >> 20} MiB.")
    write_text(path, text, inputs)


@contextmanager
def open_document(path: PathLike) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a file's kind and its other entries, in today's format. Errors are reported under its name."""
    try:
        yield _read(Path(path))
    except InputError as error:
        raise InputError(f"Cannot load the rule {path}: {error}") from None


def shared_entries(
    names: Names, types: Sequence[InputType], definitions: Mapping[str, str], selection: str | None
) -> dict[str, Any]:
    """Return the entries that every kind of rule has."""
    inputs = []
    for j, held in enumerate(types):
        entry: dict[str, Any] = {"name": names[j] if names else None, "type": held.kind}
        if held.kind == "category":
            entry |= {"groups": [list(group) for group in held.groups], "other": held.other}
        inputs.append(entry)
    # A list, since the order matters and the checksum ignores that of a mapping.
    defined = [{"name": name, "expression": expression} for name, expression in definitions.items()]
    return {"inputs": inputs, "definitions": defined, "selection": selection}


def split_entries(rule: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the keywords that every rule's constructor takes, and the entries that are left."""
    keys = ("inputs", "definitions", "selection")
    if not isinstance(rule, dict) or not set(keys) <= set(rule):
        raise InputError(f"a rule must have the entries {listing(keys)}.")
    if not isinstance(rule["inputs"], list) or not rule["inputs"]:
        raise InputError("inputs must be a list that is not empty.")
    names, types = zip(*map(_input, rule["inputs"]), strict=True)
    defined = records(rule["definitions"], "definitions", "name", "expression")
    texts([name for name, _ in defined], "definitions")
    shared = {
        "names": None if all(name is None for name in names) else names,
        "types": types,
        "definitions": dict(map(tuple, defined)),
        "selection": rule["selection"],
    }
    return shared, {key: value for key, value in rule.items() if key not in keys}


def _input(entry: Any) -> tuple[Any, InputType]:
    is_category = isinstance(entry, dict) and entry.get("type") == "category"
    name, *held = entries(entry, "name", "type", *(("groups", "other") if is_category else ()))
    return name, InputType(*held)


def records(listed: Any, name: str, *keys: str) -> list[list[Any]]:
    """Return these entries of each mapping in a list."""
    if not isinstance(listed, list):
        raise InputError(f"{name} must be a list.")
    return [entries(record, *keys) for record in listed]


def entries(content: Any, *keys: str) -> list[Any]:
    """Return these entries of a mapping that must have no others."""
    if not isinstance(content, dict) or set(content) != set(keys):
        found = listing(content) if isinstance(content, dict) else type(content).__name__
        raise InputError(f"expected the entries {listing(keys)}, but found {found}.")
    return [content[key] for key in keys]


def numbers(value: Any, name: str, *shape: int | None) -> Floats:
    """Return a read-only copy of finite numbers of this shape, where None allows any length."""
    try:
        cells = np.asarray(value) if hasattr(value, "dtype") else np.array(value, dtype=object)
        is_real = cells.dtype.kind in "iuf"
        if cells.dtype.kind == "O":
            is_real = all(np.dtype(kind).kind in "iuf" for kind in set(map(type, cells.flat)))
        array = np.array(cells, np.float64, order="C") if is_real else None
    except (ValueError, OverflowError, RuntimeError):
        array = None
    if array is None or not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite numbers.")
    if array.ndim != len(shape) or any(
        n not in (None, got) for n, got in zip(shape, array.shape, strict=True)
    ):
        raise InputError(f"{name} has the shape {array.shape}, which does not fit the rest.")
    return read_only(array)


def texts(value: Any, name: str) -> tuple[str, ...]:
    value = value.tolist() if hasattr(value, "tolist") else value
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
    if type(version) is not int or not 1 <= version <= VERSION:
        raise InputError(
            f"it has format version {version!r}, and this Suffice reads up to {VERSION}. Upgrade Suffice."
        )
    if not intact:
        raise InputError("it was changed after it was saved, as its checksum shows. Save it again.")
    del document["format"]
    kind = str(document.pop("kind", None))
    for older in range(version, VERSION):
        document = STEPS[older](kind, document)
    return kind, document


def _checksum(document: Mapping[str, Any]) -> str:
    """Hash the content and not the layout, so that a formatter or other line ends do no harm."""
    return hashlib.sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
