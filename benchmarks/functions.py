"""Every public binning function, on an input and on ten times as much."""

from functools import partial

import numpy as np
from measuring import heading, peak_mib, seconds, show, table

import suffice as sf
from suffice.samples import collisions
from suffice.sklearn import InformationBinner

ROWS = 100_000


def search(kind, n_columns, n_bins, verb=sf.optimize_partition, **options):
    def prepare(n_rows):
        scores, weights = table(kind, n_rows, n_columns)
        return partial(verb, scores, weights=weights, n_bins=n_bins, **options)

    return prepare


def on_labels(verb):
    def prepare(n_rows):
        scores, weights = table("spectrum", n_rows, 4)
        return partial(
            verb, scores, sf.optimize_partition(scores, weights=weights, n_bins=12).labels, weights=weights
        )

    return prepare


def floored(n_rows):
    scores, weights = table("tails", n_rows, 3)
    return partial(sf.fit_quantizer, scores, weights=weights, n_bins=10, min_weight=0.07 * weights.sum())


def readable(verb, columns):
    def prepare(n_rows):
        features = table("normal", n_rows, 6)[0]
        scores = np.column_stack(
            [
                np.sin(2 * features[:, 0]),
                features[:, 0] * features[:, 1],
                features[:, 2] + features[:, 0] ** 2,
            ]
        )
        return partial(verb, features[:, columns], scores, n_bins=8)

    return prepare


def designed(classifier):
    def prepare(n_rows):
        events = collisions(n_rows)
        features = {name: events[name] for name in ("mass", "momentum", "jets")}
        design = partial(
            sf.design_categories,
            process=events["process"],
            weights=events["weight"],
            signal="signal",
            n_bins=8,
        )
        return partial(
            design, features if classifier else design(features).outputs(features), classifier=classifier
        )

    return prepare


def merged(n_bins):
    places = np.linspace(0, 1, n_bins)
    histograms = {"signal": 50 * places**2 / n_bins, "background": 5000 * np.exp(-5 * places) / n_bins}
    return partial(
        sf.merge_histograms,
        {name: (values, values / 100) for name, values in histograms.items()},
        signal="signal",
        n_bins=8,
    )


PROFILED = sf.ProfiledDOptimality(0)
JOBS = {
    "fisher_information": (ROWS, lambda n: partial(sf.fisher_information, *table("spectrum", n, 4))),
    "binned_fisher_information": (ROWS, on_labels(sf.binned_fisher_information)),
    "information_report": (ROWS, on_labels(sf.information_report)),
    "exchange_stability_report": (ROWS, on_labels(sf.exchange_stability_report)),
    "retention_uncertainty": (ROWS, on_labels(sf.retention_uncertainty)),
    **{
        f"search, {kind}": (ROWS, search(kind, 4, 16))
        for kind in ("spectrum", "normal", "duplicates", "sorted", "wild weights")
    },
    "search, 20 parameters": (20_000, search("groups", 20, 40)),
    "search, 300 bins": (20_000, search("spectrum", 4, 300)),
    "search, one score": (ROWS, search("tails", 1, 12)),
    "search, trace": (ROWS, search("groups", 4, 12, criterion=sf.NormalizedTrace())),
    "search, profiled": (ROWS, search("spectrum", 4, 12, criterion=PROFILED)),
    "search, DExchangeConfig": (ROWS, search("spectrum", 4, 12, config=sf.DExchangeConfig())),
    "search, MahalanobisLloydConfig": (ROWS, search("spectrum", 4, 12, config=sf.MahalanobisLloydConfig())),
    "efficient_score_bound": (ROWS, search("spectrum", 4, 12, sf.efficient_score_bound, interest=0)),
    "fit_quantizer, profiled": (ROWS, search("spectrum", 4, 12, sf.fit_quantizer, criterion=PROFILED)),
    "fit_quantizer, signed": (ROWS, search("signed", 3, 12, sf.fit_quantizer)),
    "fit_quantizer, floors": (ROWS, floored),
    "fit_edges": (ROWS, readable(sf.fit_edges, 0)),
    "fit_cuts": (ROWS, readable(sf.fit_cuts, slice(None))),
    "choose_n_bins": (ROWS, lambda n: partial(sf.choose_n_bins, table("spectrum", n, 4)[0])),
    "design_categories, from outputs": (20_000, designed(None)),
    "design_categories, from features": (20_000, designed("auto")),
    "merge_histograms": (500, merged),
    "InformationBinner": (
        ROWS,
        lambda n: partial(InformationBinner().fit_transform, table("spectrum", n, 4)[0]),
    ),
}


def functions():
    heading(
        "Functions", "job", "rows", "s", "s on ten times the rows", "growth", "peak MiB there", "answer there"
    )
    for name, (n_rows, prepare) in JOBS.items():
        small, large = seconds(prepare(n_rows))[0], prepare(10 * n_rows)
        taken, answer = seconds(large, 1)
        figure = next(
            (getattr(answer, key) for key in ("efficiency", "sigma", "n_bins") if hasattr(answer, key)), ""
        )
        show(name, f"{n_rows:,}", small, taken, taken / small, peak_mib(large), figure)


def promises():
    heading("Single figures", "what", "measured")
    scores, weights = table("spectrum", 10_000_000, 4)
    rule = sf.fit_quantizer(scores[:100_000], n_bins=16).quantizer
    show(
        "assign on 10,000,000 × 4, 16 bins, in copies of the array",
        seconds(partial(rule.assign, scores))[0] / seconds(scores.copy)[0],
    )
    extra = peak_mib(partial(sf.optimize_partition, scores, weights=weights, n_bins=16))
    show(
        "a search's extra memory there, as a share of scores and weights",
        extra * 2**20 / (scores.nbytes + weights.nbytes),
    )
    proofs = [
        seconds(partial(sf.certify_partition, table("normal", 60, 2, seed)[0], n_bins=3), 1)
        for seed in range(5)
    ]
    show(
        "slowest of five certificates for 60 rows into 3 "
        f"({', '.join({proof.status for _, proof in proofs})}), s",
        max(taken for taken, _ in proofs),
    )

    heading(
        "The budget curve, against separate fits",
        "table",
        "share of their time",
        "mean shortfall",
        "greatest",
    )
    for kind, n_rows, n_columns in [
        ("normal", 4000, 2),
        ("spectrum", 20_000, 4),
        ("groups", 20_000, 3),
        ("tails", 200_000, 3),
    ]:
        scores, weights = table(kind, n_rows, n_columns)
        taken, budget = seconds(partial(sf.choose_n_bins, scores, weights=weights))
        fits = [
            seconds(partial(sf.fit_quantizer, scores, weights=weights, n_bins=count), 1)
            for count in budget.counts
        ]
        below = np.array([fit.efficiency for _, fit in fits]) - budget.training_efficiency
        show(
            f"{kind}, {n_rows:,} × {n_columns}",
            taken / sum(own for own, _ in fits),
            float(below.mean()),
            float(below.max()),
        )
