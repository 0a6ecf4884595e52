"""Older saved rules, brought up to date one format version at a time.

A step only rearranges entries. What it cannot read it leaves for the constructors to refuse.
"""

from collections.abc import Callable
from typing import Any

from suffice.core.checks import whole_number
from suffice.core.errors import InputError

MOST_INPUTS = 1 << 20


def from_version_1(kind: str, entries: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had only numbers for inputs, given by `names` and a count, and no special codes."""
    entries = dict(entries)
    names = entries.pop("names", None)
    count = whole_number("the number of inputs", _count_inputs(kind, entries), 1, MOST_INPUTS)
    entries.pop("n_features", None)
    if names is not None and not (isinstance(names, list) and len(names) == count):
        raise InputError("names must hold one name for each input.")
    if kind == "edges":
        entries["special"] = []
    if kind == "design" and isinstance(cells := entries.get("cells"), dict):
        inner = "edges" if "edges" in cells else "planes"
        entries = _design({**entries, "cells": {"kind": inner, **from_version_1(inner, cells)}})
    inputs = [{"name": name, "type": "number"} for name in names or [None] * count]
    return {"inputs": inputs, "definitions": [], "selection": None, **entries}


def _design(entries: dict[str, Any]) -> dict[str, Any]:
    """A design had one channel, forests picked by a hash, and cut the shares if it had their calibration."""
    rest = dict(entries)
    keys = ("calibration", "signal", "cells", "groups", "classifier")
    calibration, signal, cells, groups, forests = (rest.pop(key, None) for key in keys)
    classifier = {
        "n_outputs": len(signal) if isinstance(signal, list) else None,
        "networks": [],
        "forests": [] if forests is None else forests,
        "first_output": 0,
        "scalings": [],
        "calibration": calibration,
    }
    return {
        **rest,
        "classifier": classifier,
        "discriminant": {"kind": "output", "signal": signal} if calibration is None else {"kind": "shares"},
        "channels": [{"cells": cells, "groups": groups}],
        "channel_column": None,
        "folds": None if forests is None else {"kind": "hash"},
        "ranges": [],
    }


def _count_inputs(kind: str, entries: dict[str, Any]) -> Any:
    if kind == "planes":
        slopes = entries.get("slopes")
        return len(slopes[0]) if isinstance(slopes, list) and slopes and isinstance(slopes[0], list) else None
    return entries.get("n_features", 1)


# Each version's step to the next.
STEPS: dict[int, Callable[[str, dict[str, Any]], dict[str, Any]]] = {1: from_version_1}
