"""Boosted trees as plain arrays, so that a trained classifier can be saved without pickle."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import types

from suffice.compiled.compiler import kernel
from suffice.compiled.signatures import MATRIX, POSITIONS, READ_MATRIX, VECTOR
from suffice.core.arrays import Floats, Positions
from suffice.core.errors import InputError
from suffice.rules import saved

FEATURE, LOW, HIGH, MISSING = range(4)  # a node's links; a leaf's feature is −1
ROWS_AT_ONCE = 1024
LARGEST = float(np.finfo(np.float64).max)


@kernel(READ_MATRIX, POSITIONS, types.int64[:, ::1], VECTOR, MATRIX)
def add_trees(values: Floats, roots: Positions, links: Positions, numbers: Floats, sums: Floats) -> None:
    """Add each tree's leaf to a row's sums. The trees take the sums' columns in turn."""
    for tree in range(len(roots)):
        for row in range(len(values)):
            node = roots[tree]
            while links[node, FEATURE] >= 0:
                value = values[row, links[node, FEATURE]]
                node = links[node, MISSING if math.isnan(value) else LOW + (value > numbers[node])]
            sums[row, tree % sums.shape[1]] += numbers[node]


@dataclass(frozen=True, eq=False)
class Forest:
    baseline: Floats  # one logit for each class, or for two classes only the second's
    roots: Positions
    links: Positions  # [nodes, 4]
    numbers: Floats  # a threshold, or a leaf's value

    def __post_init__(self) -> None:
        links = saved.numbers(self.links, "links", None, 4)
        roots = saved.numbers(self.roots, "roots", None)
        inner = np.flatnonzero(links[:, FEATURE] >= 0)
        onward = links[inner, LOW:]
        # Links that only point onward cannot loop.
        if (
            (links != np.rint(links)).any()
            or (np.abs(links) >= 1 << 31).any()
            or not ((onward > inner[:, None]) & (onward < len(links))).all()
            or not ((roots >= 0) & (roots < len(links)) & (roots == np.rint(roots))).all()
        ):
            raise InputError("The classifier's links do not form trees.")
        object.__setattr__(self, "baseline", saved.numbers(self.baseline, "baseline", None))
        object.__setattr__(self, "roots", roots.astype(np.int64))
        object.__setattr__(self, "links", links.astype(np.int64))
        object.__setattr__(self, "numbers", saved.numbers(self.numbers, "numbers", len(links)).copy())

    @classmethod
    def copy_of(cls, classifier: Any, values: Floats) -> Self | None:
        """Read scikit-learn's histogram boosting. Its fields are private, so the copy must prove itself."""
        try:
            trees = [predictor.nodes for stage in classifier._predictors for predictor in stage]
            sizes, nodes = [len(tree) for tree in trees], np.concatenate(trees)
            roots = np.cumsum([0, *sizes[:-1]])
            low, high = (nodes[side] + np.repeat(roots, sizes) for side in ("left", "right"))
            features = np.where(nodes["is_leaf"], -1, nodes["feature_idx"].astype(np.int64))
            links = np.column_stack([features, low, high, np.where(nodes["missing_go_to_left"], low, high)])
            numbers = np.where(nodes["is_leaf"], nodes["value"], nodes["num_threshold"].clip(max=LARGEST))
            forest = cls(np.ravel(classifier._baseline_prediction).astype(np.float64), roots, links, numbers)
        except (AttributeError, ValueError):
            return None
        some = values[:: len(values) // 500 + 1].copy()
        is_plain = not nodes["is_categorical"].any()
        return (
            forest
            if is_plain and np.allclose(forest.predict_proba(some), classifier.predict_proba(some), 0, 1e-9)
            else None
        )

    def check_fits(self, n_features: int, n_classes: int) -> None:
        n_logits = 1 if n_classes == 2 else n_classes
        if n_classes < 2 or len(self.baseline) != n_logits or (self.links[:, FEATURE] >= n_features).any():
            raise InputError("The classifier does not fit the rule's features and outputs.")

    def content(self) -> dict[str, Any]:
        return {name: getattr(self, name).tolist() for name in ("baseline", "roots", "links", "numbers")}

    def predict_proba(self, values: Floats) -> Floats:
        logits = np.tile(self.baseline, (len(values), 1))
        for at in range(0, len(values), ROWS_AT_ONCE):
            rows = slice(at, at + ROWS_AT_ONCE)
            add_trees(values[rows], self.roots, self.links, self.numbers, logits[rows])
        if len(self.baseline) == 1:
            logits = np.column_stack([np.zeros(len(values)), logits])
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
