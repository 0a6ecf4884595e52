"""The figures of the workspace that templates export."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from suffice.likelihood.exports import workspace
from suffice.likelihood.exports.model import Export
from suffice.likelihood.figures import AsimovFigures
from suffice.likelihood.model import Model
from suffice.likelihood.workspaces.model import to_model

_NOTABLY_NEGATIVE = 0.02  # of its bin


class TemplateFigures(AsimovFigures):
    """Its cautions say where the export is not the templates' own fit, or not Combine's."""

    def __init__(self, export: Export) -> None:
        cautions = []
        if export.unfit_bins.any():
            place = export.templates.describe_bin(int(export.unfit_bins.argmax()))
            cautions.append(f"The figures leave out bins with no positive background, such as {place}.")
        super().__init__(exported_model(export), cautions)
        self._export = export

    def _find_cautions(self) -> list[str]:
        found = super()._find_cautions()
        spelled = {new: old for old, new in self._export.names.processes.items()}
        for test in (*self.discoveries.values(), *self.exclusions.values()):
            fitted, cells = test.minimum.prediction, self.model.cells
            is_negative = fitted.yields < -_NOTABLY_NEGATIVE * np.abs(fitted.expected[cells.bins])
            if is_negative.any():
                process = spelled[self.model.sample_names[cells.samples[is_negative.argmax()]]]
                found.append(
                    f"A fit pulls a variation so far that {process!r} turns negative. pyhf allows that, as "
                    "these figures do. Combine stops the yield at 0, and finds better figures."
                )
        return found

    @cached_property
    def sigma_without(self) -> Mapping[str, float]:  # type: ignore[override]
        return {name: other.sigma for name, other in self._export.templates.simplified().items()}


def exported_model(export: Export) -> Model:
    strengths = {signal: export.strength(signal) for signal in export.templates.signals}
    return to_model(workspace.build(export), strengths)
