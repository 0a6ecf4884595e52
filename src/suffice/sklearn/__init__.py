"""Suffice in scikit-learn: transformers that bin rows or features, and a count of clusters."""

from suffice.core.errors import require

require("sklearn", "sklearn", "suffice.sklearn")

from suffice.sklearn.binner import InformationBinner  # noqa: E402
from suffice.sklearn.clusters import ClusterCount, choose_n_clusters  # noqa: E402
from suffice.sklearn.outcome import OutcomeBinner  # noqa: E402

__all__ = ["ClusterCount", "InformationBinner", "OutcomeBinner", "choose_n_clusters"]
