"""The numbers that a design cuts into categories. Each gives `[numbers, events]` from the predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.core.arrays import Floats
from suffice.core.errors import InputError
from suffice.rules import saved
from suffice.rules.activations import step
from suffice.rules.classifier import Classifier, Predictions
from suffice.rules.network import learnt

MISFIT = "The discriminant does not fit the classifier."


@dataclass(frozen=True, eq=False)
class SignalOutput:
    """The sum of the signals' outputs."""

    signal: Floats  # 1 for each output that is a signal's, else 0

    kind = "output"
    title = "signal output"

    def __post_init__(self) -> None:
        signal = saved.numbers(self.signal, "signal", None)
        if not {1} <= set(signal) <= {0, 1}:
            raise InputError("signal must hold 1 for each signal's output, and 0 for the others.")
        object.__setattr__(self, "signal", signal)

    def width(self, classifier: Classifier) -> int:
        if len(self.signal) != classifier.n_outputs:
            raise InputError(MISFIT)
        return 1

    def __call__(self, predictions: Predictions) -> Floats:
        return np.asarray(predictions.outputs[self.signal > 0].sum(axis=0, keepdims=True))

    def content(self) -> dict[str, Any]:
        return {"kind": self.kind, "signal": self.signal.tolist()}


@dataclass(frozen=True)
class Shares:
    """Each process's share of the expected yield."""

    kind = "shares"
    title = "shares"

    def width(self, classifier: Classifier) -> int:
        if classifier.calibration is None:
            raise InputError(MISFIT)
        return classifier.n_outputs

    def __call__(self, predictions: Predictions) -> Floats:
        return predictions.shares

    def content(self) -> dict[str, Any]:
        return {"kind": self.kind}


@dataclass(frozen=True, eq=False)
class Basis:
    """Functions of the scaled inputs z: 1, each z, each (z² − 1) / 2, and some steps a / √(a² + 1).

    A step's a is `directions @ z + offsets`.
    """

    directions: Floats  # [steps, inputs]
    offsets: Floats

    def __post_init__(self) -> None:
        directions = learnt(self.directions, "directions", None, None)
        object.__setattr__(self, "directions", directions)
        object.__setattr__(self, "offsets", learnt(self.offsets, "offsets", len(directions)))

    def __len__(self) -> int:
        n_steps, n_inputs = self.directions.shape
        return int(1 + 2 * n_inputs + n_steps)

    def __call__(self, inputs: Floats) -> Floats:
        terms = np.empty((len(self), inputs.shape[1]))
        one, linear, squares, steps = np.split(terms, 1 + len(inputs) * np.arange(3))
        one[:] = 1.0
        linear[:] = inputs
        squares[:] = (inputs * inputs - 1) / 2
        np.matmul(self.directions, inputs, out=steps)
        step(steps, self.offsets)
        return terms


@dataclass(frozen=True, eq=False)
class EfficientScore:
    """Each signal's score, less what the nuisances can imitate: Σ s (c · b) / Σ s v, summed over processes.

    s is a process's share, c its coefficients, b the basis (or just 1), and v the variance of a unit of its
    yield. There are coefficients for each fold. Events without a fold meet their mean.
    """

    coefficients: Floats  # [folds, signals, processes, basis]
    variances: Floats  # [processes]
    basis: Basis | None

    kind = "score"
    title = "efficient score"

    def __post_init__(self) -> None:
        variances = learnt(self.variances, "variances", None)
        shape = (None, None, len(variances), len(self.basis) if self.basis else 1)
        if not (variances > 0).all():
            raise InputError("variances must be positive.")
        object.__setattr__(self, "variances", variances)
        object.__setattr__(self, "coefficients", learnt(self.coefficients, "coefficients", *shape))

    def width(self, classifier: Classifier) -> int:
        if (
            classifier.calibration is None
            or len(self.variances) != classifier.n_outputs
            or len(classifier.models) not in (0, len(self.coefficients))
            or (self.basis and self.basis.directions.shape[1] != len(classifier.scalings))
        ):
            raise InputError(MISFIT)
        return int(self.coefficients.shape[1])

    def __call__(self, predictions: Predictions) -> Floats:
        shares, folds = predictions.shares, predictions.folds
        terms = self.basis(predictions.inputs) if self.basis else np.ones((1, shares.shape[1]))
        if folds is None:
            sums = (self.coefficients.mean(axis=0) @ terms * shares).sum(axis=1)
        else:
            # One wide product for all folds costs less than gathering each fold's terms.
            products = self.coefficients.reshape(-1, len(terms)) @ terms
            by_fold = np.einsum("kspe,pe->kse", products.reshape(*self.coefficients.shape[:3], -1), shares)
            sums = by_fold[folds, :, np.arange(len(folds))].T
        return np.asarray(sums / (self.variances @ shares))

    def content(self) -> dict[str, Any]:
        basis = self.basis and {
            name: getattr(self.basis, name).tolist() for name in ("directions", "offsets")
        }
        return {
            "kind": self.kind,
            "coefficients": self.coefficients.tolist(),
            "variances": self.variances.tolist(),
            "basis": basis,
        }


Discriminant = SignalOutput | Shares | EfficientScore


def discriminant_from(content: Any) -> Discriminant:
    kind = content.get("kind") if isinstance(content, dict) else None
    if kind == SignalOutput.kind:
        return SignalOutput(saved.entries(content, "kind", "signal")[1])
    if kind == Shares.kind:
        saved.entries(content, "kind")
        return Shares()
    if kind != EfficientScore.kind:
        raise InputError(f"The kind of discriminant, {kind!r}, is unknown.")
    _, coefficients, variances, basis = saved.entries(content, "kind", "coefficients", "variances", "basis")
    basis = None if basis is None else Basis(*saved.entries(basis, "directions", "offsets"))
    return EfficientScore(coefficients, variances, basis)
