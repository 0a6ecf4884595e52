"""scikit-learn's classifiers, and those that follow its interface, as the models of a design."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from suffice.core import seeds
from suffice.core.arrays import Floats, Labels
from suffice.core.errors import InputError, require
from suffice.core.values import require_finite
from suffice.design.simulation import Layout
from suffice.rules.forest import Forest

PURPOSE = "Training a classifier"
LEAST_PRESENT = 10  # values of a feature; with fewer it is made constant, as boosting cannot bin it


@dataclass(frozen=True, eq=False)
class ForeignModel:
    """A trained estimator that cannot be saved. It is given the features under any names they have."""

    estimator: Any
    layout: Layout

    def predict_proba(self, values: Floats) -> Floats:
        return np.asarray(self.estimator.predict_proba(self.features(values)))

    def features(self, values: Floats) -> Any:
        layout = self.layout
        if layout.names is None:
            return values[:, : layout.n_features]
        columns: dict[str, Any] = {}
        for name, held, column in zip(
            layout.names[: layout.n_features], layout.types, values.T, strict=False
        ):
            columns[name] = column
            if held.kind == "category":
                levels = np.array([str(group[0]) if group else None for group in held.groups], object)
                columns[name] = levels[np.nan_to_num(column, nan=held.other).astype(np.int64)].tolist()
        library = sys.modules.get("pandas") or require("polars", "sklearn", PURPOSE)
        return library.DataFrame(columns)


def boosting(n_events: int, seed: int, hasty: bool = False) -> Any:
    """Return untrained trees. Hasty ones come near the others in a quarter of the time."""
    return require("sklearn.ensemble", "sklearn", PURPOSE).HistGradientBoostingClassifier(
        learning_rate=0.25 if hasty else 0.1,
        max_iter=100 if hasty else 300,
        n_iter_no_change=3 if hasty else 10,
        max_leaf_nodes=16,
        min_samples_leaf=int(np.clip(n_events // 400, 10, 200)),
        l2_regularization=10.0,
        early_stopping=True,
        validation_fraction=0.2,
        random_state=seed % (1 << 32),
    )


def check_estimator(estimator: Any, values: Floats, layout: Layout) -> None:
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict_proba")):
        raise InputError(
            f"classifier must be 'auto', None, or have fit and predict_proba, not {estimator!r}."
        )
    is_tagged = hasattr(estimator, "__sklearn_tags__") and not hasattr(estimator, "steps")
    if (
        is_tagged
        and not require("sklearn.utils", "sklearn", PURPOSE).get_tags(estimator).input_tags.allow_nan
    ):
        what = "features, which this classifier cannot take"
        require_finite(values[:, : layout.n_features], what, layout.names)


def is_boosting(estimator: Any) -> bool:
    ensemble = require("sklearn.ensemble", "sklearn", PURPOSE)
    return type(estimator) is ensemble.HistGradientBoostingClassifier and (
        estimator.categorical_features is None or isinstance(estimator.categorical_features, str)
    )


def train_estimator(
    estimator: Any, values: Floats, classes: Labels, weights: Floats, layout: Layout, seed: int
) -> Forest | ForeignModel:
    """Train a copy. Boosted trees come back as plain arrays."""
    model = ForeignModel(require("sklearn.base", "sklearn", PURPOSE).clone(estimator, safe=False), layout)
    weights = weights / weights.mean()
    # OpenMP's threads spin while they wait, which is ruinous on a shared machine.
    with threadpool_limits(1, "openmp"):
        if is_boosting(estimator):
            own = np.column_stack(
                [_coarse(column, estimator.max_bins) for column in values.T[: layout.n_inputs]]
            )
            model.estimator.fit(own, classes, sample_weight=weights)
            if forest := Forest.copy_of(model.estimator, own):
                return forest
        _fit(model, values, classes, weights, seed)
    return model


def _coarse(column: Floats, n_values: int) -> Floats:
    """Round to the nearest of some quantiles, so that boosting cuts halfway between those.

    Left to itself it would take weighted quantiles one by one, which takes longer than growing the trees.
    """
    present = np.sort(column[~np.isnan(column)])
    if len(present) < LEAST_PRESENT:
        return np.zeros(len(column))
    if np.count_nonzero(np.diff(present)) < n_values:
        return column
    kept = np.unique(present[(2 * np.arange(n_values) + 1) * len(present) // (2 * n_values)])
    return np.where(np.isnan(column), np.nan, kept[(kept[:-1] / 2 + kept[1:] / 2).searchsorted(column)])


def _fit(model: ForeignModel, values: Floats, classes: Labels, weights: Floats, seed: int) -> None:
    """Pass the weights if the estimator takes them, and otherwise draw its events by weight."""
    import sklearn
    from sklearn.utils.validation import has_fit_parameter

    path, last = [], model.estimator
    while hasattr(last, "steps"):
        name, last = last.steps[-1]
        path.append(name)
    # With metadata routing, a pipeline would refuse the path to its last step.
    with sklearn.config_context(enable_metadata_routing=False):
        if has_fit_parameter(last, "sample_weight"):
            keyword = "__".join([*path, "sample_weight"])
            model.estimator.fit(model.features(values), classes, **{keyword: weights})
        else:
            drawn = seeds.generator(seed).choice(len(values), len(values), p=weights / weights.sum())
            model.estimator.fit(model.features(values[drawn]), classes[drawn])
