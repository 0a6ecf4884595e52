"""From what a user passes as a model to its `ModelSource`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from suffice.core.errors import InputError
from suffice.likelihood.datacards.source import Datacard
from suffice.likelihood.merging.sources import ModelSource, TemplateSource
from suffice.likelihood.results import Categories
from suffice.likelihood.templates import Templates
from suffice.likelihood.workspaces.source import Workspace, read_bytes, read_json


def read_model(
    model: Any,
    mass: Any = None,
    patch: Any = None,
    patch_name: str | None = None,
    measurement: str | None = None,
) -> ModelSource:
    if isinstance(model, ModelSource):
        return model
    is_path = isinstance(model, str | os.PathLike)
    content = read_bytes(model) if is_path else b""
    if isinstance(model, Mapping) or content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (b"{", b"["):
        _refuse("a workspace", mass=mass)
        return Workspace.read(model, patch, patch_name, measurement)
    if content.startswith(b"root\0"):
        raise InputError(f"{model} is a ROOT file. Give the datacard that names it, or a pyhf workspace.")
    _refuse(
        "a datacard" if is_path else "templates", patch=patch, patch_name=patch_name, measurement=measurement
    )
    if is_path:
        return Datacard.read(Path(model), content, _spelled(mass))
    if not isinstance(model, Templates | Categories):
        raise InputError(
            "model must be a pyhf workspace, the path of one or of a datacard, or Templates, "
            f"not {type(model).__name__}."
        )
    _refuse("templates", mass=mass)
    return TemplateSource(model if isinstance(model, Templates) else model.templates)


def read_firsts(path: Path, source: ModelSource) -> Any:
    """Read a merge from what `suffice rebin --json` printed, if that was of the same bins as `source` has."""
    saved = read_json(path)
    try:
        firsts, sizes = saved["firsts"], dict(saved["old_bins"])
        edges = {
            name: np.array(own, np.float64).reshape(sizes[name] + 1)
            for name, own in saved["old_edges"].items()
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} must be what an earlier suffice rebin --json printed, with its firsts and old_bins."
        ) from None
    source.require_bins(sizes, edges)
    return firsts


def _refuse(kind: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name} has no meaning for {kind}. Leave it out.")


def _spelled(mass: Any) -> str | None:
    """Write a mass as Combine does in place of $MASS."""
    if mass is None:
        return None
    try:
        return str(float(mass)).removesuffix(".0")
    except (TypeError, ValueError):
        raise InputError(f"mass must be a number, not {mass!r}.") from None
