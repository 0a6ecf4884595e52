"""A design's classifier: one model for each fold, and the calibration of their outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from suffice.core.arrays import Floats, Positions
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.core.workers import Outcome, Workers
from suffice.rules import saved
from suffice.rules.forest import Forest
from suffice.rules.network import Network, Scaling, learnt, scaled, softmax

FLOOR = 1e-3  # keeps the logarithm of a tiny output from dominating
MOST_OUTPUTS = 1000
EVENTS_AT_ONCE = 2048  # so that a network's layers stay in the processor's cache
WORK_PER_EVENT = 10_000


@dataclass(frozen=True, eq=False)
class Classifier:
    """Gives one output for each process.

    Attributes
    ----------
    models
        One for each fold: a `Network` on the scaled inputs, or anything with `predict_proba` on the columns.
        Without any, the outputs are given, in the columns from `first_output` on.
    scalings
        The inputs of networks, and of an efficient score.
    calibration : array, [outputs, 2 × outputs + 1], optional
        The softmax of its product with `share_terms` is each process's share of the expected yield.
    """

    n_outputs: int
    models: Sequence[Any] = ()
    first_output: int = 0
    scalings: Sequence[Scaling] = ()
    calibration: Floats | None = None

    def __post_init__(self) -> None:
        count = whole_number("n_outputs", self.n_outputs, 1, MOST_OUTPUTS)
        whole_number("first_output", self.first_output, 0)
        if self.calibration is not None:
            calibration = learnt(self.calibration, "calibration", count, 2 * count + 1)
            object.__setattr__(self, "calibration", calibration)

    @property
    def can_be_saved(self) -> bool:
        return all(isinstance(model, Forest | Network) for model in self.models)

    @property
    def output_columns(self) -> range:
        return range(0) if self.models else range(self.first_output, self.first_output + self.n_outputs)

    def map(self, task: Callable[[slice], Outcome], n_events: int, workers: Workers) -> list[Outcome]:
        """Apply a task that uses the models to blocks of events.

        Another library's models may not be safe in threads, and are slow to call, so they get large blocks.
        """
        size = EVENTS_AT_ONCE if self.can_be_saved else 32 * EVENTS_AT_ONCE
        blocks = [slice(start, start + size) for start in range(0, n_events, size)]
        return workers.map(task, blocks, WORK_PER_EVENT * n_events if self.can_be_saved else 0)

    def check_fits(self, n_columns: int) -> None:
        read = [*self.output_columns[-1:], *(scaling.column for scaling in self.scalings)]
        if max(read, default=0) >= n_columns:
            raise InputError(f"The classifier reads {max(read) + 1} columns, but the rule has {n_columns}.")
        for model in self.models:
            if isinstance(model, Forest):
                model.check_fits(n_columns, self.n_outputs)
            elif isinstance(model, Network):
                model.check_fits(len(self.scalings), self.n_outputs)

    def content(self) -> dict[str, Any]:
        if not self.can_be_saved:
            raise InputError(
                "This classifier cannot be stored without pickle. Save the design, which handles that."
            )
        return {
            "n_outputs": self.n_outputs,
            "networks": [model.content() for model in self.models if isinstance(model, Network)],
            "forests": [model.content() for model in self.models if isinstance(model, Forest)],
            "first_output": self.first_output,
            "scalings": [scaling.content() for scaling in self.scalings],
            "calibration": None if self.calibration is None else self.calibration.tolist(),
        }

    @classmethod
    def from_content(cls, content: Any) -> Self:
        keys = ("n_outputs", "networks", "forests", "first_output", "scalings", "calibration")
        n_outputs, networks, forests, first_output, scalings, calibration = saved.entries(content, *keys)
        networks = saved.records(networks, "networks", "weights", "biases")
        forests = saved.records(forests, "forests", "baseline", "roots", "links", "numbers")
        scalings = saved.records(scalings, "scalings", "column", "knots", "levels", "missing")
        models = [*(Network(*arrays) for arrays in networks), *(Forest(*arrays) for arrays in forests)]
        return cls(n_outputs, models, first_output, [Scaling(*entry) for entry in scalings], calibration)


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a classifier makes of some events, each part computed when first read, with a column an event.

    With `folds`, each event meets the model of its fold. Without, it meets the mean of them all.
    """

    classifier: Classifier
    values: Floats  # [events, columns]
    folds: Positions | None

    @cached_property
    def inputs(self) -> Floats:
        return scaled(self.values, self.classifier.scalings)

    @cached_property
    def outputs(self) -> Floats:
        models = self.classifier.models
        if not models:
            return np.ascontiguousarray(self.values[:, self.classifier.output_columns].T)
        if self.folds is None:
            return np.asarray(self._by_model.mean(axis=0))
        outputs = np.empty((self.classifier.n_outputs, len(self.values)))
        for fold, model in enumerate(models):
            rows = np.flatnonzero(self.folds == fold)
            if len(rows) == len(self.folds):
                return self._predict(model, slice(None))
            if len(rows):
                outputs[:, rows] = self._predict(model, rows)
        return outputs

    def in_folds(self, rows: Positions, folds: Positions) -> "Predictions":
        """Return what single models make of some of the events, from the work that their mean took."""
        other = Predictions(self.classifier, self.values.take(rows, axis=0), folds)
        vars(other)["inputs"] = self.inputs.take(rows, axis=1)
        if self.classifier.models:
            vars(other)["outputs"] = np.ascontiguousarray(self._by_model[folds, :, rows].T)
        return other

    @cached_property
    def _by_model(self) -> Floats:
        return np.array([self._predict(model, slice(None)) for model in self.classifier.models])

    @cached_property
    def shares(self) -> Floats:
        assert self.classifier.calibration is not None
        return softmax(self.classifier.calibration @ share_terms(self.outputs))

    def _predict(self, model: Any, rows: slice | Positions) -> Floats:
        if isinstance(model, Network):
            return model.probabilities(self.inputs[:, rows])
        return np.asarray(model.predict_proba(np.ascontiguousarray(self.values[rows]))).T


def share_terms(outputs: Floats) -> Floats:
    """Return the roots of the normalised outputs, their logarithms, and a row of ones."""
    chances = outputs.clip(min=1e-12)
    chances /= chances.sum(axis=0)
    return np.vstack([np.sqrt(chances), np.log(chances + FLOOR), np.ones(outputs.shape[1])])
