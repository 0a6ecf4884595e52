"""A count of clusters, by comparison with rows of the same spread that have none."""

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

REFERENCES = 6
MOST_REFERENCE_ROWS = 600  # the share of inertia that a count removes hardly changes with more
SIGNIFICANCE = 3.5  # standard deviations of the references; a dozen counts each get a try
# What one more cluster must add to the gap. Real groups are not quite round, so cutting one up gains a few
# per cent. With many columns all gaps are small, and the price is a share of the largest.
PRICE, PRICE_SHARE = 0.08, 0.2


@dataclass(frozen=True, repr=False, eq=False)
class ClusterCount(Result):
    """The chosen count and the clusterer fitted with it, or None for both and the reason why.

    Attributes
    ----------
    inertias : tuple of float
        The sum of squared distances to the clusters' means, for each of `counts`.
    gaps, gap_errors : tuple of float
        The log of how many times more inertia unclustered rows keep, and its standard deviation by chance.
    elbow : KneeResult
        The elbow of the inertias on a log axis, for comparison. It decides nothing.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.datasets import make_blobs
    >>> from suffice.sklearn import choose_n_clusters
    >>> points = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)[0]
    >>> choose_n_clusters(KMeans(random_state=0), points, range(1, 7)).clusterer.cluster_centers_.shape
    (3, 2)
    """

    n_clusters: int | None
    reason: str
    counts: tuple[int, ...]
    inertias: tuple[float, ...]
    gaps: tuple[float, ...]
    gap_errors: tuple[float, ...]
    elbow: suffice.KneeResult
    _clusterer: Any

    @property
    def clusterer(self) -> Any:
        return self._clusterer

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the inertia curve beside that of unclustered rows."""
        from suffice.display.knee_plot import draw_inertias

        unclustered = np.array(self.inertias) * np.exp(self.gaps)
        return draw_inertias(ax, self.counts, self.inertias, unclustered, self.n_clusters, self._verdict())

    def summary(self) -> Summary:
        rows = list(zip(self.counts, self.inertias, self.gaps, self.gap_errors, strict=True))
        grid = Grid("Inertia", ["clusters", "inertia", "gap", "by chance"], rows)
        return Summary(f"{self._verdict()} {self.reason}", grids=[grid])

    def _verdict(self) -> str:
        return f"Use {self.n_clusters} clusters." if self.n_clusters else "No count of clusters stands out."


def choose_n_clusters(
    clusterer: Any, X: Any, counts: Iterable[int] = range(1, 16), *, sample_weight: Any = None
) -> ClusterCount:
    """Choose the count at which the rows gain most over unclustered rows of the same spread, or abstain.

    This is the gap statistic of Tibshirani, Walther and Hastie (2001), with a price for each cluster. The
    unclustered rows are uniform, with the variances of X along its principal axes.

    Parameters
    ----------
    clusterer : estimator
        It needs `fit_predict`, and `n_clusters` or `n_components`. Seed it to get the same answer every time.
    X : array_like
        The rows, in comparable units.
    counts : whole numbers
        They must reach beyond the count expected. Those that would leave no inertia are skipped.
    sample_weight : array_like, optional
        The rows' weights, if the clusterer takes them.

    Returns
    -------
    ClusterCount

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> rows = np.random.default_rng(0).normal(np.repeat([[0, 0], [9, 0], [0, 9]], 40, axis=0))
    >>> choose_n_clusters(KMeans(random_state=0), rows, range(1, 7)).n_clusters
    3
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
    clusterers = {count: clone(clusterer).set_params(**{name: count}) for count in tried}
    inertias = _inertias(clusterers, X, values, weights)
    total = _inertia(values, np.zeros(len(values)), weights)
    references = _reference_shares(clusterers, values, weights)
    gaps = references.mean(0) - np.log(inertias / total)
    errors = _chance_errors(references)
    count, reason = _choice(np.array(tried), gaps, errors)
    elbow = suffice.robust_elbow(Series("clusters", tried), Series("inertia", inertias), y_scale="log")
    return ClusterCount(
        n_clusters=count,
        reason=reason,
        counts=tried,
        inertias=tuple(inertias.tolist()),
        gaps=tuple(gaps.tolist()),
        gap_errors=tuple(errors.tolist()),
        elbow=elbow,
        _clusterer=None if count is None else clusterers[count],
    )


def _choice(counts: Any, gaps: Floats, errors: Floats) -> tuple[int | None, str]:
    gains = gaps - min(PRICE, PRICE_SHARE * max(gaps.max(), 0)) * (counts - 1)
    best = int(gains.argmax())
    if counts[best] == 1 or gains[best] <= 0 or gaps[best] <= SIGNIFICANCE * errors[best]:
        return None, "Inertia falls about as fast for unclustered rows of the same spread."
    if best == counts.size - 1:
        return None, f"The gap to unclustered rows still grows at {counts[best]} clusters. Try higher counts."
    return int(counts[best]), (
        f"They leave {np.exp(-gaps[best]):.0%} of the inertia that unclustered rows of the same spread keep, "
        "and more clusters gain little on that."
    )


def _reference_shares(clusterers: dict[int, Any], values: Floats, weights: Floats | None) -> Floats:
    """Return the log of the share of inertia that uniform rows keep, as [references, counts]."""
    weights = np.ones(len(values)) if weights is None else weights
    centred = (values - np.average(values, 0, weights)) * np.sqrt(weights / weights.sum())[:, None]
    spreads = np.linalg.svd(centred, compute_uv=False)
    effective_rows = round(weights.sum() ** 2 / np.square(weights).sum())
    size = max(min(effective_rows, MOST_REFERENCE_ROWS), max(clusterers) + 1)
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(REFERENCES):
        rows = rng.random((size, spreads.size))
        rows = (rows - rows.mean(0)) / rows.std(0) * spreads
        copies = {count: clone(own) for count, own in clusterers.items()}
        shares.append(_inertias(copies, rows, rows, None) / np.square(rows).sum())
    return np.log(shares)


def _chance_errors(references: Floats) -> Floats:
    """Return a gap's standard deviation without clusters. Neighbouring counts steady the few references."""
    variances = references.var(0, ddof=1)
    places = np.arange(variances.size)
    nearby = np.abs(places - places[:, None]) <= 2
    return np.asarray(np.sqrt(nearby @ variances / nearby.sum(1) * (1 + 1 / len(references))))


def _inertias(clusterers: dict[int, Any], X: Any, values: Floats, weights: Floats | None) -> Floats:
    """Fit each clusterer on `X`, whose numbers are `values`."""
    extra = {} if weights is None else {"sample_weight": weights}
    # Some clusterers refuse to make one cluster.
    labellings = (
        own.fit_predict(X, **extra) if count > 1 else np.zeros(len(values))
        for count, own in clusterers.items()
    )
    return np.array([_inertia(values, labels, weights) for labels in labellings])


def _inertia(values: Floats, labels: Any, weights: Floats | None) -> float:
    weights, total = np.ones(len(values)) if weights is None else weights, 0.0
    for label in np.unique(labels[weights > 0]):
        rows, own = values[labels == label], weights[labels == label]
        total += float(own @ np.square(rows - np.average(rows, 0, own)).sum(axis=1))
    return total
