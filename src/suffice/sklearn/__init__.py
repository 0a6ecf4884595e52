"""Suffice in scikit-learn: a transformer that bins rows, and a count of clusters read from an elbow."""

from suffice.core.errors import require

require("sklearn", "sklearn", "suffice.sklearn")

from suffice.sklearn.binner import InformationBinner  # noqa: E402
from suffice.sklearn.clusters import ClusterCount, choose_n_clusters  # noqa: E402

__all__ = ["ClusterCount", "InformationBinner", "choose_n_clusters"]
