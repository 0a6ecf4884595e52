"""A transformer that puts each row in one of a few bins."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

import suffice
from suffice.core.arrays import Floats, Positions
from suffice.core.checks import one_of
from suffice.core.errors import InputError
from suffice.core.limits import MOST_BINS
from suffice.sklearn.arguments import as_input_error, checked_weights, comparable, count_distinct

if TYPE_CHECKING:
    from suffice.binning.criteria import Criterion

USUAL_BINS = 8
MOST_CODED_CLASSES = 20
MOST_MERGED_ROWS = 10_000


class InformationBinner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Put each row in one of a few bins that keep the most information.

    Without `y`, the columns are scores and the bins are free-form (`fit_quantizer`). With `y`, they are
    features, and the bins are the edges (one column) or cuts (several) that say most about it.

    Parameters
    ----------
    n_bins : int or "auto", optional
        By default 8, or twice the rank plus 2 if that is more, but no more than the distinct rows.
    columns : {"auto", "scores", "features"}
        What `X` holds. "scores" ignores `y`, for a pipeline whose later steps need one.
    encode : {"ordinal", "onehot", "onehot-dense"}
        One column of bin numbers, or a sparse or dense column for each bin.
    classes : bool, optional
        Whether `y` names classes. By default as for `outcome_scores`, and also if it has up to 20 integers.
    criterion : optional
        `DOptimality()`, or `NormalizedTrace()` when `y` has more classes than there are bins.
    min_weight, min_effective_rows, n_threads : optional
        As for `fit_quantizer`.
    random_state : int, RandomState or None

    Attributes
    ----------
    rule_ : Quantizer, EdgeRule or CutRule
    n_bins_ : int
        It includes the bin that missing values of a lone feature get.
    report_ : InformationReport
        What the bins keep on the training rows.

    Examples
    --------
    >>> binner = InformationBinner(2).fit([[1], [2], [8], [9]], ["no", "no", "yes", "yes"])
    >>> binner.transform([[0], [10]]).tolist()
    [[0], [1]]
    """

    def __init__(
        self,
        n_bins: int | Literal["auto"] | None = None,
        *,
        columns: Literal["auto", "scores", "features"] = "auto",
        encode: Literal["ordinal", "onehot", "onehot-dense"] = "ordinal",
        classes: bool | None = None,
        criterion: "Criterion | None" = None,
        min_weight: float | None = None,
        min_effective_rows: float | None = None,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_bins = n_bins
        self.columns = columns
        self.encode = encode
        self.classes = classes
        self.criterion = criterion
        self.min_weight = min_weight
        self.min_effective_rows = min_effective_rows
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the rule. Weights may be signed, and features may be missing."""
        one_of("columns", self.columns, ["auto", "scores", "features"])
        one_of("encode", self.encode, ["ordinal", "onehot", "onehot-dense"])
        if self.columns == "features" and y is None:
            raise InputError("Binning features requires y to be passed, but the target y is None. Pass y.")
        values = self._values(X, ensure_min_samples=2)
        weights = checked_weights(sample_weight, len(values))
        names = tuple(getattr(self, "feature_names_in_", [f"x{j}" for j in range(values.shape[1])]))
        counted = values if weights is None else values[weights != 0]
        options: dict[str, Any] = {
            "n_bins": self.n_bins,
            "weights": weights,
            "criterion": self.criterion,
            "min_weight": self.min_weight,
            "min_effective_rows": self.min_effective_rows,
            "seed": _seed(self.random_state),
            "n_threads": self.n_threads,
        }
        if y is None or self.columns == "scores":
            table = suffice.ScoreTable(values, names)
            if self.n_bins is None:
                with _quietly():
                    rank = suffice.information_report(table, np.zeros(len(values), int), weights).rank
                options["n_bins"] = _default_count(counted, rank, MOST_BINS)
            fit = suffice.fit_quantizer(table, **options)
            self.rule_, self.report_ = fit.rule, fit.report
        else:
            # Named afterwards, since the verbs would take a feature called "weight" for the weights.
            rule, self.report_ = self._fit_features(values, counted, y, options)
            self.rule_ = replace(rule, names=names)
        self.n_bins_ = self.rule_.n_bins
        self._n_features_out = 1 if self.encode == "ordinal" else self.n_bins_
        return self

    def transform(self, X: Any) -> Any:
        """Return each row's bin, as `encode` says."""
        check_is_fitted(self)
        labels = self.rule_.assign(self._values(X, reset=False), n_threads=self.n_threads)
        if self.encode == "ordinal":
            return labels[:, None]
        starts = np.arange(len(labels) + 1)
        ones = sparse.csr_matrix((np.ones(len(labels)), labels, starts), shape=(len(labels), self.n_bins_))
        return ones if self.encode == "onehot" else ones.toarray()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return "bin", or "bin_0", "bin_1" and so on."""
        width = len(super().get_feature_names_out(input_features))
        return np.array(["bin"] if self.encode == "ordinal" else [f"bin_{k}" for k in range(width)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.columns != "scores"
        tags.target_tags.required = self.columns == "features"
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _values(self, X: Any, **checks: Any) -> Floats:
        finite = True if self.columns == "scores" else "allow-nan"
        with as_input_error():
            return np.asarray(validate_data(self, X, dtype=np.float64, ensure_all_finite=finite, **checks))

    def _fit_features(
        self, values: Floats, counted: Floats, y: Any, options: dict[str, Any]
    ) -> tuple[Any, Any]:
        from suffice.rules.cuts import MOST_LEAVES

        y, classes = y if hasattr(y, "__len__") else np.asarray(y), self.classes
        with as_input_error():
            outcomes = np.asarray(y)
        if classes is None and outcomes.dtype.kind in "iu":
            classes = len(np.unique(outcomes)) <= MOST_CODED_CLASSES or None
        weights = options["weights"]
        scores = suffice.outcome_scores(y, weights, classes=classes)
        if len(scores) != len(values):
            raise InputError(
                f"y has {len(scores):,} rows, but X has {len(values):,}. Give one outcome for each."
            )
        rank, is_lone = len(scores.names), counted.shape[1] == 1
        if self.n_bins is None:
            present = counted[~np.isnan(counted[:, 0])] if is_lone else counted
            options["n_bins"] = _default_count(present, rank, MOST_LEAVES)
        if (
            self.criterion is None
            and isinstance(count := options["n_bins"], int | np.integer)
            and count <= rank
        ):
            options["criterion"] = suffice.NormalizedTrace()  # the determinant would be zero for any bins
        verb = suffice.fit_edges if is_lone else suffice.fit_cuts
        is_signed = weights is not None and weights.min() < 0
        if len(values) > MOST_MERGED_ROWS or is_signed or self.min_effective_rows or self.n_bins == "auto":
            fit = verb(values, scores, **options)
            return fit.rule, fit.report
        # On few rows many cuts tie, and rounding picks among them. Merged and sorted, the rows give one
        # rule however they were ordered, repeated or weighted. Options that count rows forbid merging.
        rows, options["weights"] = _merged(np.column_stack([values, scores.values]), weights)
        merged = suffice.outcome_scores(outcomes[rows], options["weights"], classes=rank > 1 or classes)
        with _quietly():
            rule = verb(values[rows], replace(merged, names=scores.names), **options).rule
        return rule, suffice.information_report(scores, rule.assign(values), criterion=options["criterion"])


def _default_count(rows: Floats, rank: int, limit: int) -> int:
    return max(count_distinct(rows, min(max(USUAL_BINS, 2 * rank + 2), limit)), 1)


def _merged(rows: Floats, weights: Floats | None) -> tuple[Positions, Floats]:
    """Return where each distinct row with weight first occurs, in sorted order, and its total weight."""
    _, first, groups = np.unique(comparable(rows), axis=0, return_index=True, return_inverse=True)
    totals = np.bincount(groups.ravel(), weights).astype(np.float64)
    return first[totals > 0], totals[totals > 0]


def _seed(random_state: Any) -> Any:
    with as_input_error():
        is_number = isinstance(random_state, int | np.integer)
        return random_state if is_number else check_random_state(random_state).randint(2**31 - 1)


def _quietly() -> Any:
    return warnings.catch_warnings(action="ignore", category=suffice.SufficeWarning)
