"""A transformer that bins each column against the target."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

import suffice
from suffice.core.checks import one_of
from suffice.sklearn.arguments import checked_table, checked_target, checked_weights


class OutcomeBinner(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Bin each column on its own against `y`, with `suffice.bin_features`.

    Columns may hold numbers, booleans, dates or text, with missing values. `y` may hold classes, numbers, or
    for survival a time and a status.

    Parameters
    ----------
    encode : {"woe", "ordinal", "onehot"}
        Replace each column by its bin's weight of evidence, by the bin's number, or by a dense column for
        each bin. With more than two classes, "woe" gives each column an output for each class.
    monotone : "auto", bool, "increasing", "decreasing", "peak" or "valley", or a mapping by column
        The trend that the bins must follow. "auto" is monotone unless the data clearly say otherwise.
    special : codes, or a mapping from columns to codes, optional
        Values such as −999, each of which gets a bin of its own.
    min_share : float, optional
        The least share of the weight in a bin. By default 0.75 √rows, within 5 rows and 4%.
    max_bins : int, optional
        The most intervals or groups of a column.
    categorical : names or positions, optional
        Columns whose numbers are labels.
    classes : bool, optional
        Whether `y` names classes. By default text, booleans, categoricals and two distinct numbers do.
    event : label, optional
        The class whose rate is measured, against all others. Of two, by default the later in sorted order.
    counts : bool, optional
        Whether `sample_weight` says how many rows each stands for. By default whole numbers do, as throughout
        scikit-learn, and other weights say how much a row matters. Pass False for whole survey weights.
    round_to : float or "auto", optional
        Allow only multiples of this step as edges of numbers.
    n_threads : int, optional

    Attributes
    ----------
    bins_ : BinnedFeatures
        Each column's bins, with their tables, plots and exports.
    n_bins_ : array
        The number of bins of each column.

    Examples
    --------
    >>> X = [[age, "city" if age % 2 else "farm"] for age in range(20, 80)]
    >>> y = [age >= 60 for age, _ in X]
    >>> OutcomeBinner("ordinal").fit(X, y).transform([[30, "farm"], [70, "town"]]).tolist()
    [[0, 0], [1, 0]]
    """

    def __init__(
        self,
        encode: Literal["woe", "ordinal", "onehot"] = "woe",
        *,
        monotone: Any = "auto",
        special: Any = None,
        min_share: float | None = None,
        max_bins: int | None = None,
        categorical: Any = None,
        classes: bool | None = None,
        event: Any = None,
        counts: bool | None = None,
        round_to: float | Literal["auto"] | None = None,
        n_threads: int | None = None,
    ) -> None:
        self.encode = encode
        self.monotone = monotone
        self.special = special
        self.min_share = min_share
        self.max_bins = max_bins
        self.categorical = categorical
        self.classes = classes
        self.event = event
        self.counts = counts
        self.round_to = round_to
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find each column's bins."""
        one_of("encode", self.encode, ["woe", "ordinal", "onehot"])
        table, names, n_rows = checked_table(self, X, reset=True)
        weights = checked_weights(sample_weight, n_rows)
        options = {name: value for name, value in self.get_params(deep=False).items() if name != "encode"}
        if self.counts is None:
            options["counts"] = weights is not None and not (weights % 1).any()
        self.bins_ = suffice.bin_features(table, checked_target(y), weights=weights, columns=names, **options)
        self.n_bins_ = np.array([rule.n_bins for rule in self.bins_.rule.rules])
        return self

    def transform(self, X: Any) -> Any:
        """Return each column's bins, as `encode` says."""
        check_is_fitted(self)
        table = checked_table(self, X, reset=False)[0]
        encode: Any = "ordinal" if self.encode == "onehot" else self.encode
        found = self.bins_.rule.transform(table, encode, n_threads=self.n_threads)
        if self.encode != "onehot":
            return found
        ones = np.zeros((len(found), self.n_bins_.sum()))
        np.put_along_axis(ones, found + (self.n_bins_.cumsum() - self.n_bins_), 1.0, axis=1)
        return ones

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the columns' names, followed by the bin for "onehot", or by the class if there are many."""
        names = list(super().get_feature_names_out(input_features))
        if self.encode == "onehot":
            names = [
                f"{name}_{k}" for name, count in zip(names, self.n_bins_, strict=True) for k in range(count)
            ]
        return np.array(self.bins_.rule.woe_names(names) if self.encode == "woe" else names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = [] if self.encode == "ordinal" else ["float64"]
        return tags
