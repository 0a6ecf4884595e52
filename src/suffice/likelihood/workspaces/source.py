"""A pyhf workspace, from a dictionary or a file, with its signal patch applied."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from suffice.core.errors import InputError, listing, require
from suffice.core.files import PathLike, atomic_path
from suffice.likelihood.figures import AsimovFigures
from suffice.likelihood.merging.sources import ModelSource
from suffice.likelihood.workspaces.checks import check
from suffice.likelihood.workspaces.merging import merged
from suffice.likelihood.workspaces.model import Spec, per_bin_modifiers, to_model


class Workspace(ModelSource):
    def __init__(self, spec: Spec, measurement: int = 0, paths: tuple[Path, ...] = ()) -> None:
        self.spec, self.measurement, self.paths = spec, measurement, paths

    @classmethod
    def read(cls, given: Any, patch: Any, patch_name: str | None, measurement: str | None) -> Self:
        """`given` and `patch` are paths, or what their JSON holds."""
        paths = tuple(
            Path(own).absolute() for own in (given, patch) if not isinstance(own, Mapping | list | None)
        )
        spec = dict(given) if isinstance(given, Mapping) else read_json(given)
        if isinstance(spec, list) or (isinstance(spec, dict) and "patches" in spec):
            raise InputError(
                "This is a patch. Give the background's workspace as the model, and this as the patch."
            )
        if patch is not None:
            spec = _patched(
                spec, patch if isinstance(patch, Mapping | list) else read_json(patch), patch_name
            )
        elif patch_name is not None:
            raise InputError("patch_name chooses from a patch set, so it needs the patch too.")
        check(spec)
        names = [entry["name"] for entry in spec["measurements"]]
        if measurement is not None and measurement not in names:
            raise InputError(f"There is no measurement {measurement!r}. The workspace has {listing(names)}.")
        return cls(spec, 0 if measurement is None else names.index(measurement), paths)

    def measuring(self, other: "Workspace") -> Self:
        """Fit the measurement that another workspace fits, if this one has it."""
        names = [entry["name"] for entry in self.spec["measurements"]]
        wanted = other.spec["measurements"][other.measurement]["name"]
        return type(self)(self.spec, names.index(wanted) if wanted in names else 0, self.paths)

    @cached_property
    def sizes(self) -> Mapping[str, int]:
        return {channel["name"]: len(channel["samples"][0]["data"]) for channel in self.spec["channels"]}

    @cached_property
    def tied(self) -> list[list[str]]:
        groups = {name: [name] for name in self.sizes}
        for modifier in per_bin_modifiers(self.spec).values():
            if modifier.kind == "shapefactor":
                joined = list(dict.fromkeys(name for own in modifier.yields for name in groups[own]))
                groups |= dict.fromkeys(joined, joined)
        return list({group[0]: group for group in groups.values()}.values())

    @cached_property
    def figures(self) -> AsimovFigures:
        poi = self.spec["measurements"][self.measurement]["config"].get("poi")
        samples = [sample for channel in self.spec["channels"] for sample in channel["samples"]]
        kinds = {m["type"] for s in samples if any(s["data"]) for m in s["modifiers"] if m["name"] == poi}
        if not kinds:
            raise InputError(
                f"The workspace has no signal: its parameter of interest, {poi!r}, scales no sample with "
                "a yield. Give the signal's JSON patch as patch= (--patch), or name a sample's normfactor "
                "as the measurement's poi."
            )
        if kinds != {"normfactor"}:
            raise InputError(
                f"The parameter of interest, {poi!r}, is a {min(kinds)}. It must be a normfactor."
            )
        return AsimovFigures(to_model(self.spec, {poi: poi}, self.measurement))

    def merged(self, firsts: Mapping[str, Sequence[int]]) -> Self:
        return type(self)(merged(self.spec, firsts), self.measurement, self.paths)

    def to_pyhf(self) -> Spec:
        return self.spec

    def save(self, path: PathLike, inputs: Iterable[PathLike]) -> None:
        if Path(path).suffix.lower() == ".root":
            raise InputError(f"Cannot write {path}: a workspace is written as JSON, such as merged.json.")
        text = (json.dumps(self.spec, indent=2, default=_listed) + "\n").encode()
        with atomic_path(path, [*inputs, *self.paths]) as scratch:
            scratch.write_bytes(
                gzip.compress(text, 6, mtime=0) if Path(path).suffix.lower() == ".gz" else text
            )


def read_bytes(path: PathLike) -> bytes:
    """Read a model's file, unpacking it if its name ends in .gz."""
    try:
        content = Path(path).read_bytes()
        return gzip.decompress(content) if Path(path).suffix.lower() == ".gz" else content
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def read_json(path: PathLike) -> Any:
    content = read_bytes(path)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as JSON: {error}.") from None


def _patched(spec: Any, patch: Any, name: str | None) -> Any:
    """`patch` is a list of JSON Patch operations, or a pyhf patch set."""
    jsonpatch = require("jsonpatch", "hep", "Applying a patch")
    if isinstance(patch, Mapping):
        try:
            patches = {entry["metadata"]["name"]: entry["patch"] for entry in patch["patches"]}
            digests = dict(patch.get("metadata", {}).get("digests", {}))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(
                "The patch must be a list of JSON Patch operations, or a pyhf patch set."
            ) from None
        if name is None and len(patches) == 1:
            name = next(iter(patches))
        if name not in patches:
            raise InputError(
                f"Choose one of the patch set's {listing(patches)} as patch_name= (--patch-name)."
            )
        _check_digests(spec, digests)
        patch = patches[name]
    elif name is not None:
        raise InputError("patch_name chooses from a patch set, and this is a single patch.")
    try:
        return jsonpatch.apply_patch(spec, json.loads(json.dumps(patch, default=_listed)))
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError) as error:
        raise InputError(f"The patch does not fit this workspace: {str(error)[:200]}") from None


def _check_digests(spec: Any, digests: Mapping[str, Any]) -> None:
    """Patches address channels by position, so those of another workspace may apply without an error."""
    text = json.dumps(spec, sort_keys=True, ensure_ascii=False, default=_listed).encode()
    for algorithm in sorted(digests.keys() & {"md5", "sha256"}):
        if hashlib.new(algorithm, text, usedforsecurity=False).hexdigest() != digests[algorithm]:
            raise InputError(
                f"The patch set was made for another workspace: its {algorithm} digest is not this one's. "
                "If you edited the workspace and the patch still fits, give that patch alone, "
                "from `pyhf patchset extract`."
            )


def _listed(array: Any) -> Any:
    return array.tolist()
