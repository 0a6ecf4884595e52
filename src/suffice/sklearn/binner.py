"""A transformer that puts each row in one of a few bins."""

from datetime import date
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

import suffice
from suffice.core.arrays import Floats
from suffice.core.checks import one_of, share
from suffice.core.columns import Kind
from suffice.core.errors import InputError
from suffice.core.frames import memory_columns
from suffice.core.limits import MOST_BINS
from suffice.sklearn.arguments import (
    as_input_error,
    checked_table,
    checked_target,
    checked_weights,
    count_distinct,
    quietly,
    usual_count,
)

if TYPE_CHECKING:
    from suffice.binning.criteria import Criterion


class InformationBinner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Put each row in one of a few bins that keep the most information.

    Without `y`, the columns are scores and the bins are free-form (`fit_quantizer`). With `y`, they are
    features, and the bins are the edges (one column) or cuts (several) that say most about it.
    Features may be numbers, booleans, dates or text, and any of them may be missing.

    Parameters
    ----------
    n_bins : int or "auto", optional
        For scores, by default 8, or twice the rank plus 2 if that is more. A lone feature gets the bins that
        `bin_features` gives it, and several get √rows / 4, within 2 and that number.
    columns : {"auto", "scores", "features"}
        What `X` holds. "scores" ignores `y`, for a pipeline whose later steps need one.
    encode : {"ordinal", "onehot", "onehot-dense"}
        One column of bin numbers, or a sparse or dense column for each bin.
    classes : bool, optional
        Whether `y` names classes. By default text, booleans, categoricals and two distinct numbers do.
    criterion : optional
        `DOptimality()`, or `NormalizedTrace()` when `y` has more classes than there are bins.
    min_share : float, optional
        The least share of the weight in a bin of features. Without any other floor, by default up to 5%.
    min_weight, min_effective_rows : float, optional
        The least Σw and (Σw)² / Σw² of every bin.
    n_threads : int, optional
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
        min_share: float | None = None,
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
        self.min_share = min_share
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
        is_scores = y is None or self.columns == "scores"
        if not is_scores and _holds_labels_or_dates(X):
            table, names, n_rows = checked_table(self, X, reset=True)
        else:
            table = self._values(X, ensure_min_samples=2)
            names = list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(table.shape[1])]))
            n_rows = len(table)
        weights = checked_weights(sample_weight, n_rows)
        options: dict[str, Any] = {
            "n_bins": self.n_bins,
            "weights": weights,
            "criterion": self.criterion,
            "min_weight": self.min_weight,
            "min_effective_rows": self.min_effective_rows,
            "seed": _seed(self.random_state),
            "n_threads": self.n_threads,
        }
        if is_scores:
            self.rule_, self.report_ = self._fit_scores(suffice.ScoreTable(table, tuple(names)), options)
        else:
            from suffice.sklearn.features import fit_features

            outcome = checked_target(y)
            options["min_share"] = self.min_share
            self.rule_, self.report_ = fit_features(table, names, n_rows, outcome, self.classes, options)
        self.n_bins_ = self.rule_.n_bins
        self._n_features_out = 1 if self.encode == "ordinal" else self.n_bins_
        return self

    def transform(self, X: Any) -> Any:
        """Return each row's bin, as `encode` says."""
        check_is_fitted(self)
        reads_numbers = all(held.kind == "number" for held in self.rule_.types)
        rows = self._values(X, reset=False) if reads_numbers else checked_table(self, X, reset=False)[0]
        labels = self.rule_.assign(rows, n_threads=self.n_threads)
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

    def _fit_scores(self, scores: Any, options: dict[str, Any]) -> tuple[Any, Any]:
        weights = options["weights"]
        if self.min_share is not None:
            total = len(scores) if weights is None else weights.sum()
            options["min_weight"] = max(self.min_weight or 0.0, share("min_share", self.min_share) * total)
        if self.n_bins is None:
            with quietly():
                rank = suffice.information_report(scores, np.zeros(len(scores), int), weights).rank
            counted = scores.values if weights is None else scores.values[weights != 0]
            options["n_bins"] = max(count_distinct(counted, min(usual_count(rank), MOST_BINS)), 1)
        fit = suffice.fit_quantizer(scores, **options)
        return fit.rule, fit.report


def _holds_labels_or_dates(X: Any) -> bool:
    if (named := memory_columns(X, "X")) is not None:
        return bool({Kind.TEXT, Kind.DATE, Kind.FLAG} & set(named.kinds(named.columns)))
    cells = np.array(X, object) if isinstance(X, list | tuple) else X
    kind = getattr(getattr(cells, "dtype", None), "kind", None)
    return kind in ("U", "M") or (kind == "O" and any(isinstance(cell, str | date) for cell in cells.flat))


def _seed(random_state: Any) -> Any:
    with as_input_error():
        is_number = isinstance(random_state, int | np.integer)
        return random_state if is_number else check_random_state(random_state).randint(2**31 - 1)
