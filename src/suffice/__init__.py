"""How much is enough? Bins that keep the most Fisher information, and honest knees.

Names load on first use, so that importing the package, or asking the command for help, stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from suffice.analysis.categories import CategoryRule as CategoryRule
    from suffice.analysis.design import Design as Design
    from suffice.analysis.histograms import MergedHistograms as MergedHistograms
    from suffice.analysis.templates import Templates as Templates
    from suffice.api.budget import choose_n_bins as choose_n_bins
    from suffice.api.design import design_categories as design_categories
    from suffice.api.design import merge_histograms as merge_histograms
    from suffice.api.information import RetentionUncertainty as RetentionUncertainty
    from suffice.api.information import binned_fisher_information as binned_fisher_information
    from suffice.api.information import exchange_stability_report as exchange_stability_report
    from suffice.api.information import fisher_information as fisher_information
    from suffice.api.information import information_report as information_report
    from suffice.api.information import retention_uncertainty as retention_uncertainty
    from suffice.api.labels import certify_partition as certify_partition
    from suffice.api.labels import efficient_score_bound as efficient_score_bound
    from suffice.api.labels import optimize_partition as optimize_partition
    from suffice.api.rules import fit_cuts as fit_cuts
    from suffice.api.rules import fit_edges as fit_edges
    from suffice.api.rules import fit_quantizer as fit_quantizer
    from suffice.api.rules import load_rule as load_rule
    from suffice.binning.criteria import DOptimality as DOptimality
    from suffice.binning.criteria import NormalizedTrace as NormalizedTrace
    from suffice.binning.criteria import ProfiledDOptimality as ProfiledDOptimality
    from suffice.binning.reports.report import InformationReport as InformationReport
    from suffice.binning.reports.results import CutsFit as CutsFit
    from suffice.binning.reports.results import EdgesFit as EdgesFit
    from suffice.binning.reports.results import PartitionResult as PartitionResult
    from suffice.binning.reports.results import QuantizerFit as QuantizerFit
    from suffice.binning.reports.stability import StabilityReport as StabilityReport
    from suffice.binning.rules.cuts import CutRule as CutRule
    from suffice.binning.rules.edges import EdgeRule as EdgeRule
    from suffice.binning.rules.quantizer import Quantizer as Quantizer
    from suffice.binning.search.ceiling import EfficientScoreBound as EfficientScoreBound
    from suffice.binning.search.certify import Certificate as Certificate
    from suffice.binning.search.configs import DExchangeConfig as DExchangeConfig
    from suffice.binning.search.configs import MahalanobisLloydConfig as MahalanobisLloydConfig
    from suffice.budget.choose import BinBudget as BinBudget
    from suffice.core.errors import InputError as InputError
    from suffice.core.errors import SufficeWarning as SufficeWarning
    from suffice.core.inputs import ScoreTable as ScoreTable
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
    from suffice.scores.closure import Closure as Closure
    from suffice.scores.mixtures import Mixture as Mixture
    from suffice.scores.models import LogDensity as LogDensity
    from suffice.scores.models import Rate as Rate
    from suffice.scores.outcome import outcome_scores as outcome_scores
    from suffice.scores.provider import ScoreFunction as ScoreFunction
    from suffice.scores.ratios import ClassifierRatios as ClassifierRatios
    from suffice.scores.ratios import DensityRatios as DensityRatios
    from suffice.scores.reweighting import VariedWeights as VariedWeights

_PUBLIC = {
    "api.design": ["design_categories", "merge_histograms"],
    "analysis.categories": ["CategoryRule"],
    "analysis.design": ["Design"],
    "analysis.histograms": ["MergedHistograms"],
    "api.budget": ["choose_n_bins"],
    "budget.choose": ["BinBudget"],
    "api.information": [
        "RetentionUncertainty",
        "binned_fisher_information",
        "exchange_stability_report",
        "fisher_information",
        "information_report",
        "retention_uncertainty",
    ],
    "api.labels": ["certify_partition", "efficient_score_bound", "optimize_partition"],
    "api.rules": ["fit_cuts", "fit_edges", "fit_quantizer", "load_rule"],
    "binning.search.ceiling": ["EfficientScoreBound"],
    "binning.search.certify": ["Certificate"],
    "binning.search.configs": ["DExchangeConfig", "MahalanobisLloydConfig"],
    "binning.criteria": ["DOptimality", "NormalizedTrace", "ProfiledDOptimality"],
    "binning.rules.cuts": ["CutRule"],
    "binning.rules.edges": ["EdgeRule"],
    "binning.reports.report": ["InformationReport"],
    "binning.reports.results": ["CutsFit", "EdgesFit", "PartitionResult", "QuantizerFit"],
    "binning.rules.quantizer": ["Quantizer"],
    "binning.reports.stability": ["StabilityReport"],
    "core.inputs": ["ScoreTable"],
    "analysis.templates": ["Templates"],
    "core.errors": ["InputError", "SufficeWarning"],
    "knees.config": ["RobustKneeConfig"],
    "knees.confirm": ["PreparedCurve", "SegmentEvidence", "confirm_segmented_model"],
    "knees.kneedle": ["KneeLocator"],
    "knees.reasons": ["Reason"],
    "knees.results": ["Knee", "KneeResult", "KneesResult"],
    "knees.several": ["robust_knees"],
    "knees.single": ["robust_elbow", "robust_knee"],
    "scores.closure": ["Closure"],
    "scores.mixtures": ["Mixture"],
    "scores.models": ["LogDensity", "Rate"],
    "scores.outcome": ["outcome_scores"],
    "scores.provider": ["ScoreFunction"],
    "scores.ratios": ["ClassifierRatios", "DensityRatios"],
    "scores.reweighting": ["VariedWeights"],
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
