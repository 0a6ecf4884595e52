import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from suffice.samples import loans
from suffice.sklearn import OutcomeBinner

X = pd.DataFrame(loans(3000))
y = X.pop("defaulted")
BINNERS = [OutcomeBinner(encode) for encode in ("woe", "ordinal", "onehot")]


@estimator_checks.parametrize_with_checks(BINNERS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("binner", BINNERS, ids=str)
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_dataframe_column_names_consistency",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_scikit_learns_checks_of_frames(binner, check):
    getattr(estimator_checks, check)("OutcomeBinner", binner)


def test_a_pipeline_takes_text_dates_and_gaps():
    pipeline = make_pipeline(OutcomeBinner(), LogisticRegression())
    assert cross_val_score(pipeline, X, y, scoring="roc_auc", cv=3).min() > 0.68


def test_the_encodings_and_the_libraries_agree():
    binner = OutcomeBinner("ordinal").set_output(transform="polars")
    bins = binner.fit_transform(pl.from_pandas(X), y)
    assert bins.columns == list(X)
    ones = OutcomeBinner("onehot").set_output(transform="pandas").fit_transform(X, y)
    assert ones.shape[1] == binner.n_bins_.sum() and np.array_equal(ones["age_1"], bins["age"] == 1)
    assert np.array_equal(OutcomeBinner().fit_transform(X, y)[:, 0], binner.bins_["age"].woe[bins["age"]])
