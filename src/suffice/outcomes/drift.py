"""How far the rows of a later table have moved between the bins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from suffice.core.arrays import Floats, Labels
from suffice.core.errors import counted
from suffice.display.summary import Grid, Result, Summary
from suffice.outcomes.families import divergence
from suffice.outcomes.feature import FeatureBins
from suffice.outcomes.frames import make_frame

MODERATE, LARGE = 0.1, 0.25  # the customary readings of the index
CHANCE = 0.01


class FeatureDrift(NamedTuple):
    psi: float
    p_value: float
    before: Floats
    after: Floats
    largest_move: str

    @property
    def reading(self) -> str:
        if len(self.before) == 1:
            return "one bin"
        if self.psi < MODERATE:
            return "stable"
        return "within noise" if self.p_value > CHANCE else "large" if self.psi >= LARGE else "moderate"


@dataclass(frozen=True, repr=False, eq=False)
class Drift(Result):
    """How the features' bins are filled in a later table, the most changed first.

    Attributes
    ----------
    features : mapping
        For each name: `psi`, the population stability index Σ (after − before) ln(after / before); `p_value`
        of Pearson's test that both tables fill the bins alike; the shares `before` and `after`;
        and `reading`.

    Examples
    --------
    >>> import numpy as np
    >>> import suffice as sf
    >>> age = np.arange(20, 80).repeat(10)
    >>> drift = sf.bin_features({"age": age}, age >= 65).drift({"age": age + 15})
    >>> round(drift["age"].psi, 3), drift["age"].reading
    (0.275, 'large')
    """

    features: Mapping[str, FeatureDrift]
    _library: str

    def __getitem__(self, name: str) -> FeatureDrift:
        return self.features[name]

    def table(self) -> Any:
        """Return a data frame with a row for each feature."""
        return make_frame(self._columns(), self._library)

    def to_dict(self) -> dict[str, Any]:
        return {
            name: {"psi": own.psi, "p_value": own.p_value, "reading": own.reading}
            | {"before": own.before.tolist(), "after": own.after.tolist()}
            for name, own in self.features.items()
        }

    def summary(self) -> Summary:
        moved = [name for name, own in self.features.items() if own.reading in ("moderate", "large")]
        verdict = "No feature's bins have drifted."
        if moved:
            verdict = f"The bins of {counted(len(moved), 'feature')} have drifted, most of all {moved[0]}'s."
        columns = self._columns()
        return Summary(
            verdict, grids=[Grid("Drift", list(columns), list(zip(*columns.values(), strict=True)))]
        )

    def _columns(self) -> dict[str, list[Any]]:
        keys = ("psi", "p_value", "reading", "largest_move")
        figures = {key: [getattr(own, key) for own in self.features.values()] for key in keys}
        return {"feature": list(self.features), **figures}


def feature_drift(feature: FeatureBins, labels: Labels, weights: Floats, later_rows: float) -> FeatureDrift:
    """`later_rows` is the effective number of the later rows."""
    before, rows = feature.shares, feature.effective_rows
    after = np.bincount(labels, weights, feature.n_bins) / weights.sum()
    pooled = (before * rows + after * later_rows) / (rows + later_rows)
    chi_square = ((after - before) ** 2 / pooled).sum() / (1 / rows + 1 / later_rows)
    if feature.n_bins == 1:
        return FeatureDrift(0.0, 1.0, before, after, "")
    most = int(np.abs(after - before).argmax())
    move = f"{feature.conditions[most]}: {before[most]:.1%} to {after[most]:.1%}"
    psi = divergence(after * later_rows, before * rows)
    return FeatureDrift(psi, float(chdtrc(feature.n_bins - 1, chi_square)), before, after, move)
