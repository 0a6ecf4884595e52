"""How much is enough? Bins that keep the most Fisher information, and honest knees.

Names load on first use, so that importing the package, or asking the command for help, stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from suffice.analysis.templates import Templates as Templates
    from suffice.core.errors import InputError as InputError
    from suffice.core.errors import SufficeWarning as SufficeWarning
    from suffice.knees.config import RobustKneeConfig as RobustKneeConfig
    from suffice.knees.confirm import PreparedCurve as PreparedCurve
    from suffice.knees.confirm import SegmentEvidence as SegmentEvidence
    from suffice.knees.confirm import confirm_segmented_model as confirm_segmented_model
    from suffice.knees.kneedle import KneeLocator as KneeLocator
    from suffice.knees.reasons import Reason as Reason
    from suffice.knees.results import Knee as Knee
    from suffice.knees.results import KneeResult as KneeResult
    from suffice.knees.results import KneesResult as KneesResult
    from suffice.knees.several import robust_knees as robust_knees
    from suffice.knees.single import robust_elbow as robust_elbow
    from suffice.knees.single import robust_knee as robust_knee

_PUBLIC = {
    "analysis.templates": ["Templates"],
    "core.errors": ["InputError", "SufficeWarning"],
    "knees.config": ["RobustKneeConfig"],
    "knees.confirm": ["PreparedCurve", "SegmentEvidence", "confirm_segmented_model"],
    "knees.kneedle": ["KneeLocator"],
    "knees.reasons": ["Reason"],
    "knees.results": ["Knee", "KneeResult", "KneesResult"],
    "knees.several": ["robust_knees"],
    "knees.single": ["robust_elbow", "robust_knee"],
}
_HOME = {name: module for module, names in _PUBLIC.items() for name in names}

__all__ = sorted(_HOME)

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOME:
            raise AttributeError(f"module 'suffice' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"suffice.{_HOME[name]}"), name)
        return value

    def __dir__():
        return __all__
