"""Whether estimated density ratios agree with labelled rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from suffice.core.arrays import Floats, Positions
from suffice.core.errors import InputError, listing
from suffice.display.summary import Grid, Result, Summary

_GROUPS = 10
_LEVEL = 0.01
_LEAST_EFFECTIVE_ROWS = 50


@dataclass(frozen=True)
class Group:
    """Rows with a similar probability of one component, in a mixture of equal parts."""

    component: str
    predicted: float
    observed: float
    error: float


@dataclass(frozen=True, repr=False, eq=False)
class Closure(Result):
    """The outcome of a closure check.

    Attributes
    ----------
    passes : bool
        False when `p_value` is below 0.01.
    p_value : float
        At most the chance of gaps this large, were every ratio within `tolerance` of the truth.
    tolerance : float
    worst : Group
        The group whose gap is the most significant.
    groups : tuple of Group
        Each has a `component`, its `predicted` and `observed` share, and the `error` of their difference.

    Examples
    --------
    >>> import numpy as np, suffice as sf
    >>> rng = np.random.default_rng(0)
    >>> x, labels = np.r_[rng.normal(1, 1, 2000), rng.normal(0, 1, 2000)], np.repeat(["s", "b"], 2000)
    >>> exact = sf.DensityRatios(lambda x: np.exp(x - 0.5), yields={"s": 5, "b": 100})
    >>> exact.closure(x, labels).passes
    True
    """

    passes: bool
    p_value: float
    tolerance: float
    worst: Group
    groups: tuple[Group, ...]

    def summary(self) -> Summary:
        worst = self.worst
        verdict = (
            f"The ratios pass: these rows show no error of over {100 * self.tolerance:.3g}% in them."
            if self.passes
            else f"The ratios are miscalibrated: where they give {worst.component!r} a share of "
            f"{worst.predicted:.3g}, it has {worst.observed:.3g} ± {worst.error:.2g}. Check the training "
            "priors, or calibrate the estimator on rows that it was not trained on."
        )
        rows = [[g.component, g.predicted, g.observed, g.error] for g in self.groups]
        grid = Grid(
            "Shares in a mixture of equal parts", ["component", "predicted", "observed", "error"], rows
        )
        return Summary(verdict, [("p-value", self.p_value)], [grid])


def check_closure(
    components: Floats, names: tuple[str, ...], labels: Any, weights: Floats, tolerance: float
) -> Closure:
    """Weigh all components equally, and compare each one's predicted and true share in groups of rows."""
    from scipy.special import chdtrc

    totals = components.sum(1)
    if (bad := ~(np.isfinite(totals) & (totals > 0)) & (weights != 0)).any():
        raise InputError(f"The ratios in row {bad.argmax()} are all zero or not finite. Remove that row.")
    used = weights != 0
    codes, shares = _codes(labels, names, len(weights))[used], components[used] / totals[used, None]
    weights = _balanced(weights[used], codes, names)
    groups, pulls, p_values = [], [], []
    # With two components, the second would repeat the first.
    for k in range(len(names) if len(names) > 2 else 1):
        weight, predicted, observed, variance, slack = _sums(shares, codes, weights, k)
        excess = np.maximum(np.abs(observed - predicted) - tolerance * np.abs(slack), 0)
        squares = np.divide(excess**2, variance, out=np.zeros_like(excess), where=variance > 0)
        p_values.append(chdtrc(len(squares), squares.sum()))
        pulls += squares.tolist()
        table = np.array([predicted, observed, np.sqrt(variance)]) / np.where(weight > 0, weight, np.nan)
        groups += [Group(names[k], *row) for row in table.T.tolist()]
    p_value = min(1.0, float(min(p_values)) * len(p_values))
    return Closure(p_value >= _LEVEL, p_value, tolerance, groups[int(np.argmax(pulls))], tuple(groups))


def _codes(labels: Any, names: tuple[str, ...], n_rows: int) -> Positions:
    texts = np.asarray(labels).astype(str)
    if texts.shape != (n_rows,):
        raise InputError(
            f"labels must name a component for each of the {n_rows:,} rows, but has the shape {texts.shape}."
        )
    matches = texts[:, None] == np.array(names)
    if not (known := matches.any(1)).all():
        row = int(known.argmin())
        raise InputError(
            f"labels has {str(texts[row])!r} at row {row}, but the components are {listing(names)}."
        )
    return np.asarray(matches.argmax(1), np.int64)


def _balanced(weights: Floats, codes: Positions, names: tuple[str, ...]) -> Floats:
    sums, squares = (np.bincount(codes, power, len(names)) for power in (weights, weights**2))
    for name, total, square in zip(names, sums, squares, strict=True):
        if (rows := total**2 / square if total > 0 else 0) < _LEAST_EFFECTIVE_ROWS - 1e-6:
            raise InputError(
                f"{name!r} has {rows:.3g} effective rows, and the check needs {_LEAST_EFFECTIVE_ROWS}. "
                "Hold out more of them."
            )
    return np.asarray(weights / sums[codes])


def _sums(shares: Floats, codes: Positions, weights: Floats, k: int) -> Floats:
    """By group: the weight, k's predicted and observed weight, their variance, and the slope in log ratio."""
    share, is_k = shares[:, k], codes == k
    levels = np.arange(1, _GROUPS) / _GROUPS
    edges = np.quantile(share, levels, weights=np.abs(weights), method="inverted_cdf")
    group = np.unique(np.searchsorted(edges, share), return_inverse=True)[1]
    typical = np.bincount(codes, weights**2)
    others = shares @ typical - share * typical[k]
    expected_square = share * typical[k] * (1 - share) ** 2 + others * share**2
    terms = (1, share, is_k, expected_square, weights * (is_k - share) ** 2, share * (1 - share))
    weight, predicted, observed, expected, seen, slack = (
        np.bincount(group, weights * term) for term in terms
    )
    # The scatter that is seen is too small in a group that, by chance, lacks its few rows of one component.
    return np.array([weight, predicted, observed, np.maximum(expected, seen), slack])
