"""The whole story on one made-up problem: a mass peak, its best bins, and how many of them suffice."""

from typing import Any, NamedTuple

import numpy as np

from suffice.api.budget import choose_n_bins
from suffice.api.information import information_report
from suffice.api.knees import robust_knee
from suffice.api.rules import fit_edges, fit_quantizer
from suffice.binning.reports.report import InformationReport
from suffice.binning.reports.results import EdgesFit
from suffice.budget.choose import BinBudget
from suffice.display.summary import Grid, Summary
from suffice.knees.results import KneeResult
from suffice.samples import HIGH, LOW, resonance

PARAMETERS = ("mu", "peak", "background")


class Story(NamedTuple):
    events: dict[str, Any]
    budget: BinBudget
    edges: EdgesFit
    reports: dict[str, InformationReport]  # on new events
    knee: KneeResult

    def summary(self) -> Summary:
        count, (best, *_, worst) = self.budget.n_bins, self.reports.values()
        rows = [
            [name, f"{found.efficiency:.1%}", *found.errors_after.tolist()]
            for name, found in self.reports.items()
        ]
        rows.insert(0, ["unbinned", "100%", *best.errors_before.tolist()])
        return Summary(
            "A mass peak on a falling background: "
            f"{count} well-placed bins keep {best.efficiency:.1%} of the "
            "information about its size, its position and the background. "
            f"{count} equal ones keep {worst.efficiency:.1%}.",
            [
                ("How many bins?", self.budget.reason),
                ("Best edges, in GeV", ", ".join(f"{edge:g}" for edge in self.edges.edges)),
                ("A knee, in a load test", self.knee.summary().verdict),
            ],
            [
                Grid(
                    f"{count} bins, measured on new events",
                    ["bins", "kept", *(f"σ({name})" for name in PARAMETERS)],
                    rows,
                )
            ],
        )


def tell_story() -> Story:
    events, fresh = resonance(seed=0), resonance(seed=1)
    scores, new_scores = ({name: table[name] for name in PARAMETERS} for table in (events, fresh))
    budget = choose_n_bins(scores, weights=events["weight"], max_bins=20)
    count, masses = budget.n_bins, {"mass": events["mass"]}
    edges = fit_edges(masses, scores, weights=events["weight"], n_bins=count, round_to=0.1)
    labels = {
        "free-form, in score space": fit_quantizer(scores, weights=events["weight"], n_bins=count).assign(
            new_scores
        ),
        "best edges in mass": edges.assign(fresh),
        "quantiles of mass": np.digitize(
            fresh["mass"], np.quantile(events["mass"], np.arange(1, count) / count)
        ),
        "equal widths in mass": np.digitize(fresh["mass"], np.linspace(LOW, HIGH, count + 1)[1:-1]),
    }
    reports = {name: information_report(new_scores, own, fresh["weight"]) for name, own in labels.items()}
    users = np.arange(10, 410, 10)
    latency = (
        40
        + 0.02 * users
        + 0.9 * np.maximum(users - 260, 0)
        + np.random.default_rng(0).normal(0, 3, len(users))
    )
    return Story(events, budget, edges, reports, robust_knee(users, latency))
