"""Labelled simulation, checked: features, processes, signed weights and their variations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.core.arrays import Floats, Labels, Names
from suffice.core.clues import gives_away
from suffice.core.errors import InputError, listing
from suffice.core.frames import as_matrix, memory_columns
from suffice.core.roles import FEATURE, PROCESS, SIMULATED_FEATURES, Roles, resolve
from suffice.core.values import as_classes, as_vector, require_finite
from suffice.design.model import FitModel
from suffice.likelihood.templates import Templates

LEAST_EVENTS = 20  # of a process, so that every training fold has some
MOST_PROCESSES, MOST_VARIATIONS = 50, 200


@dataclass(frozen=True)
class Events:
    model: FitModel
    features: Floats
    names: Names
    codes: Labels  # into the model's processes
    weights: Floats
    varied: Floats  # [variations, 2, rows] up and down weights
    left_out: dict[str, str]  # columns, and why they are not features

    def templates(self, labels: Labels, n_bins: int, edges: Floats | None) -> Templates:
        model, places = self.model, self.codes * n_bins + labels

        def table(weights: Floats) -> Floats:
            return (
                np.bincount(places, weights, len(model.processes) * n_bins)
                .reshape(-1, n_bins)
                .astype(np.float64)
            )

        varied = {
            name: (table(up), table(down))
            for name, (up, down) in zip(model.variations, self.varied, strict=True)
        }
        return Templates(
            model.processes,
            model.signals,
            table(self.weights),
            table(self.weights**2),
            model.priors,
            varied,
            model.mc_error,
            edges,
        )


def read_events(
    features: Any,
    process: Any,
    weights: Any,
    signal: Any,
    priors: Any,
    variations: Any,
    mc_error: bool,
    are_outputs: bool,
    columns: Any = None,
) -> Events:
    """`process`, `weights` and the variations may each name a column of `features`."""
    table = memory_columns(features, "features")
    sides = [
        side
        for pair in (variations.values() if isinstance(variations, Mapping) else ())
        for side in (pair if isinstance(pair, list | tuple) else ())
        if isinstance(side, str)
    ]
    roles = Roles()
    if table is not None:
        named = {PROCESS: table.own_name(process), "variation": sides, FEATURE: columns}
        roles = resolve(table, named, SIMULATED_FEATURES, table.own_name(weights) or weights)

    def column(given: Any, role: str) -> Any:
        if not isinstance(given, str):
            return None if given is False else given
        if table is None:
            raise InputError(f"{role} is the name {given!r}, but features has no named columns.")
        return table.read([given])[given]

    processes, codes = _processes(column(process, "the process"))
    weights = column(weights, "the weight")
    weights = np.ones(len(codes)) if weights is None else _weights(weights, "weights", len(codes))
    variations = {} if variations is None else variations
    if not isinstance(variations, Mapping) or len(variations) > MOST_VARIATIONS:
        raise InputError(
            f"variations must map at most {MOST_VARIATIONS} names to pairs of weights: (up, down)."
        )
    varied = np.empty((len(variations), 2, len(codes)))
    for place, (name, pair) in enumerate(variations.items()):
        if isinstance(pair, str | Mapping) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"The variation {name!r} must be a pair of weights: (up, down).")
        varied[place] = [
            _weights(column(side, "a variation"), f"the variation {name!r}", len(codes)) for side in pair
        ]
        if not all(1 / 3 < side.sum() / (weights.sum() or 1.0) < 3 for side in varied[place]):
            raise InputError(
                f"The variation {name!r} changes the total yield from {weights.sum():g} to "
                f"{varied[place, 0].sum():g} "
                f"and {varied[place, 1].sum():g}. Give whole weights, not factors on the nominal ones."
            )
    model = FitModel.given(processes, signal, priors, map(str, variations), mc_error)
    _check_processes(model, codes, weights)

    wanted = None
    if table is not None:
        if are_outputs and set(processes) <= set(table.columns):
            wanted = tuple(processes)
        elif columns is None:
            most = min(4 * MOST_PROCESSES, len(codes) // LEAST_EVENTS)
            values = table.read(roles.of(FEATURE))
            roles = roles.without({n: "the process" for n, v in values.items() if gives_away(v, codes, most)})
        wanted = wanted or roles.of(FEATURE)
        if not wanted:
            raise InputError(f"No features are left once {listing(roles.left_out)} are set aside.")
    matrix, names = as_matrix(table or features, "features", wanted)
    left_out = {
        name: roles.left_out.get(name, role) for name, role in roles.items() if name not in (names or ())
    }
    if len(matrix) != len(codes):
        raise InputError(f"features has {len(matrix):,} rows, but process has {len(codes):,}.")
    require_finite(matrix if are_outputs else np.where(np.isnan(matrix), 0.0, matrix), "features", names)
    return Events(model, matrix, names, codes, weights, varied, left_out)


def _processes(process: Any) -> tuple[list[str], Labels]:
    names, codes = as_classes(process, "process")
    if (codes < 0).any():
        raise InputError(f"The process is missing at row {codes.argmin()}. Label or remove that event.")
    if len(names) > MOST_PROCESSES:
        raise InputError(f"process has {len(names):,} labels, and the limit is {MOST_PROCESSES}. Group them.")
    return list(names), codes


def _weights(given: Any, what: str, n_rows: int) -> Floats:
    weights = as_vector(given, what, n_rows)
    require_finite(weights, what)
    return weights


def _check_processes(model: FitModel, codes: Labels, weights: Floats) -> None:
    for name, count, total in zip(
        model.processes, np.bincount(codes, weights != 0), np.bincount(codes, weights), strict=True
    ):
        if count < LEAST_EVENTS:
            raise InputError(
                f"The process {name!r} has {count:.0f} events with weight, "
                f"and needs at least {LEAST_EVENTS}. "
                "Merge it with a similar process, or simulate more."
            )
        if total <= 0:
            raise InputError(
                f"The process {name!r} has a yield of {total:g}, which must be positive. "
                "Merge it with a similar process, or simulate more."
            )
