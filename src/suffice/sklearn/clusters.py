"""A count of clusters, read from an elbow."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_array
from sklearn.utils.validation import has_fit_parameter

import suffice
from suffice.core.arrays import Floats
from suffice.core.checks import whole_number
from suffice.core.errors import InputError
from suffice.display.summary import Grid, Result, Summary
from suffice.sklearn.arguments import as_input_error, checked_weights, count_distinct

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class ClusterCount(Result):
    """The count at the elbow and the clusterer fitted with it, or None for both and the reason why.

    `inertias` holds the sum of squared distances to the clusters' means, for each of `counts`.
    """

    n_clusters: int | None
    reason: str
    counts: tuple[int, ...]
    inertias: tuple[float, ...]
    elbow: suffice.KneeResult
    _clusterer: Any

    @property
    def clusterer(self) -> Any:
        return self._clusterer

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the inertia curve."""
        from suffice.display.style import headline

        ax = self.elbow.plot(ax)
        headline(ax, self._verdict())
        return ax

    def summary(self) -> Summary:
        rows = list(zip(self.counts, self.inertias, strict=True))
        return Summary(
            f"{self._verdict()} {self.reason}", grids=[Grid("Inertia", ["clusters", "inertia"], rows)]
        )

    def _verdict(self) -> str:
        return f"Use {self.n_clusters} clusters." if self.n_clusters else "No count of clusters stands out."


def choose_n_clusters(
    clusterer: Any, X: Any, counts: Iterable[int] = range(1, 16), *, sample_weight: Any = None
) -> ClusterCount:
    """Fit a copy of `clusterer` for each count, and take the corner of the inertia curve if there is one.

    A smooth bend is not taken: rows with no groups have one too, and it moves with the range of counts.

    Parameters
    ----------
    clusterer : estimator
        It needs `fit_predict`, and `n_clusters` or `n_components`. Seed it to get the same answer every time.
    counts : whole numbers
        They should reach about twice the count expected. Those that would leave no inertia are skipped.
    """
    from polars import Series

    parameters = clusterer.get_params() if hasattr(clusterer, "fit_predict") else {}
    name = next((name for name in ("n_clusters", "n_components") if name in parameters), None)
    if name is None:
        raise InputError(
            f"{type(clusterer).__name__} has no count to choose. Pass a clusterer with fit_predict "
            "and n_clusters or n_components, such as KMeans(). Apply a pipeline's other steps to X first."
        )
    with as_input_error():
        values = check_array(X, dtype=np.float64, input_name="X")
    weights = checked_weights(sample_weight, len(values))
    if weights is not None and (weights.min() < 0 or not has_fit_parameter(clusterer, "sample_weight")):
        raise InputError(
            "sample_weight needs a clusterer that takes it, such as KMeans, and no negative weight."
        )
    if not isinstance(counts, Iterable):
        raise InputError(f"counts must list the counts to try, such as range(1, 16), not {counts!r}.")
    asked = sorted({whole_number("each of counts", count, 1) for count in counts})
    most = count_distinct(values if weights is None else values[weights > 0], max(asked, default=0) + 1)
    if not (tried := tuple(count for count in asked if count < most)):
        raise InputError(
            "counts has no count below the number of distinct rows. Give lower ones, or more rows."
        )
    extra = {} if weights is None else {"sample_weight": weights}
    fitted = {count: clone(clusterer).set_params(**{name: count}) for count in tried}
    inertias = tuple(
        # Some clusterers refuse to make one cluster.
        _inertia(values, own.fit_predict(X, **extra) if count > 1 else np.zeros(len(values)), weights)
        for count, own in fitted.items()
    )
    # On a linear scale the widest gaps between groups hide the others, and a square seems to hold four.
    elbow = suffice.robust_elbow(
        Series("clusters", tried), Series("inertia", inertias), config=suffice.RobustKneeConfig(y_scale="log")
    )
    if elbow.kind == "corner":
        count = int(elbow.knee_x)
        return ClusterCount(count, f"{elbow.headline()}.", tried, inertias, elbow, fitted[count])
    smooth = f"Inertia falls smoothly: it bends near {elbow.knee_x}, but that moves with the range of counts."
    return ClusterCount(None, smooth if elbow.is_clear else elbow.detail, tried, inertias, elbow, None)


def _inertia(values: Floats, labels: Any, weights: Floats | None) -> float:
    weights, total = np.ones(len(values)) if weights is None else weights, 0.0
    for label in np.unique(labels[weights > 0]):
        rows, own = values[labels == label], weights[labels == label]
        total += float(own @ np.square(rows - np.average(rows, 0, own)).sum(axis=1))
    return total
