"""Labelled simulation, checked: features, processes, signed weights and their variations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.core.arrays import Floats, Labels
from suffice.core.errors import InputError, listing
from suffice.core.inputs import (
    Names,
    as_matrix,
    as_numbers,
    as_vector,
    named_columns,
    require_columns,
    require_finite,
)
from suffice.core.names import is_about_weights, is_identifier_name, is_weight_name
from suffice.design.model import FitModel, process_name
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
) -> Events:
    """`process`, `weights` and the variations may each name a column of `features`."""
    columns = named_columns(features, "features")
    left_out: dict[str, str] = {}

    def column(given: Any, role: str) -> Any:
        if isinstance(given, str):
            require_columns([given], list(columns or ()), "features")
            left_out[given] = role
            return (columns or {})[given]
        return given

    processes, codes = _processes(column(process, "the process"))
    if weights is None and (name := next(filter(is_weight_name, columns or ()), None)):
        raise InputError(
            f"features has a column {name!r}. Pass weights={name!r} if it holds the weights, or drop it."
        )
    weights = (
        np.ones(len(codes))
        if weights is None
        else _weights(column(weights, "the weight"), "weights", len(codes))
    )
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

    if columns is not None:
        outputs = processes if are_outputs and set(processes) <= set(columns) else None
        for name, values in columns.items():
            if (
                name not in left_out
                and not outputs
                and (reason := _why_no_feature(name, values, codes, weights, varied))
            ):
                left_out[name] = reason
        features = {name: columns[name] for name in outputs or columns if name not in left_out}
        if not features:
            raise InputError(f"No features are left once {listing(left_out)} are set aside.")
    matrix, names = as_matrix(features, "features")
    if len(matrix) != len(codes):
        raise InputError(f"features has {len(matrix):,} rows, but process has {len(codes):,}.")
    require_finite(matrix if are_outputs else np.where(np.isnan(matrix), 0.0, matrix), "features", names)
    return Events(model, matrix, names, codes, weights, varied, left_out)


def _processes(process: Any) -> tuple[list[str], Labels]:
    labels = np.asarray(process, dtype=object if isinstance(process, list | tuple) else None)
    if labels.ndim != 1:
        raise InputError(f"process must hold one label for each event, but has the shape {labels.shape}.")
    numbers: dict[Any, int] = {}
    codes = np.array([numbers.setdefault(label, len(numbers)) for label in labels.tolist()], np.int32)
    for label, number in numbers.items():
        if (
            label is None
            or ((label == label) is not True and not isinstance(label, np.generic | str))
            or not str(label).strip()
            or str(label) == "nan"
        ):
            raise InputError(
                f"The process is missing at row {np.argmax(codes == number)}. Label or remove that event."
            )
    if len(numbers) > MOST_PROCESSES:
        raise InputError(
            f"process has {len(numbers):,} labels, and the limit is {MOST_PROCESSES}. Group them."
        )
    is_text = any(isinstance(label, str | bytes) for label in numbers)
    ordered = list(dict.fromkeys(map(process_name, sorted(numbers, key=str) if is_text else sorted(numbers))))
    return ordered, np.array([ordered.index(process_name(label)) for label in numbers], np.int32)[codes]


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


def _why_no_feature(name: str, column: Any, codes: Labels, weights: Floats, varied: Floats) -> str | None:
    if is_about_weights(name):
        return "a weight"
    raw = np.asarray(column)
    if raw.shape != codes.shape:
        return None
    if raw.dtype.kind in "OUS":
        pairs = set(zip(raw.tolist(), codes.tolist(), strict=True))
        if is_identifier_name(name):
            return "an identifier"
        return "the process" if len(pairs) == len({text for text, _ in pairs}) <= 4 * MOST_PROCESSES else None
    values = as_numbers(column, f"Column {name!r} of features")
    if np.ptp(weights) > 0 and any(
        _in_proportion(values, other) for other in (weights, *varied.reshape(-1, len(codes)))
    ):
        return "a weight"
    distinct, places = np.unique(values, return_inverse=True)
    counts_rows = len(distinct) == len(values) and np.median(np.diff(distinct)) <= 2
    if (is_identifier_name(name) or counts_rows) and (values == np.rint(values)).all():
        return "an identifier"
    if 1 < len(distinct) <= min(4 * MOST_PROCESSES, len(values) // LEAST_EVENTS):
        # Real features never sort the processes perfectly: this is a flag, or a constant of each sample.
        shares = (
            np.bincount(codes * len(distinct) + places, minlength=(codes.max() + 1) * len(distinct)).reshape(
                -1, len(distinct)
            )
            > 0
        )
        if (shares.sum(axis=0) == 1).all() or (shares.sum(axis=1) == 1).all():
            return "the process"
    return None


def _in_proportion(values: Floats, weights: Floats) -> bool:
    row = np.abs(weights).argmax()
    return bool(
        values[row] != 0 and np.allclose(values * weights[row], weights * values[row], rtol=1e-6, atol=0)
    )
