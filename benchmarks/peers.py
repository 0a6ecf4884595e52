"""Side by side with scorequant, scikit-learn's KMeans and ckmeans-1d-dp.

A peer that is missing is skipped.
"""

import os
from functools import partial
from importlib.util import find_spec

import numpy as np
from measuring import heading, seconds, show, table

import suffice as sf

os.environ["JAX_ENABLE_X64"] = "1"
SMALL = [
    ("normal", 5000, 2, 5),
    ("spectrum", 20_000, 4, 10),
    ("groups", 20_000, 4, 12),
    ("tails", 20_000, 3, 10),
]
MEDIUM = [
    ("normal", 100_000, 3, 10),
    ("spectrum", 200_000, 5, 16),
    ("groups", 200_000, 5, 20),
    ("tails", 100_000, 4, 14),
]
LARGE = [
    ("normal", 1_000_000, 3, 10),
    ("normal", 300_000, 7, 48),
    ("tails", 1_000_000, 4, 20),
    ("spectrum", 10_000_000, 4, 16),
]


def installed(name):
    if not find_spec(name):
        print(f"\n{name} is not installed, so its comparison is skipped.")
    return bool(find_spec(name))


def compare_search(title, cases, theirs):
    heading(title, "table", "ours, s", "theirs, s", "times faster", "our efficiency", "theirs")
    ratios = []
    for kind, n_rows, n_columns, n_bins in cases:
        scores, weights = table(kind, n_rows, n_columns)
        ours, found = seconds(partial(sf.optimize_partition, scores, weights=weights, n_bins=n_bins))
        peer, labels = seconds(partial(theirs, scores, weights, n_bins), 1)
        ratios.append(peer / ours)
        kept = sf.information_report(scores, np.asarray(labels), weights).efficiency
        show(
            f"{kind}, {n_rows:,} × {n_columns} into {n_bins}", ours, peer, peer / ours, found.efficiency, kept
        )
    print(f"\nGeometric mean: {np.exp(np.mean(np.log(ratios))):.4g} times")


def search():
    if installed("scorequant"):
        import scorequant

        def theirs(scores, weights, n_bins):
            return scorequant.optimize_partition(scores, weights=weights, n_bins=n_bins).labels

        compare_search("The search, against scorequant", SMALL + MEDIUM, theirs)


def kmeans():
    from sklearn.cluster import KMeans

    def theirs(scores, weights, n_bins):
        strengths, axes = np.linalg.eigh(sf.fisher_information(scores, weights / weights.sum()))
        return KMeans(n_bins, n_init=1, random_state=0).fit_predict(
            scores @ (axes / strengths**0.5), sample_weight=weights
        )

    compare_search("The search, against KMeans on whitened scores", LARGE, theirs)


def exact():
    from ckmeans_1d_dp import ckmeans

    heading(
        "Exact answers and profiled rules",
        "job",
        "ours, s",
        "theirs, s",
        "times faster",
        "our answer",
        "theirs",
    )

    def row(job, ours, theirs, our_figure, their_figure):
        (own_time, own), (peer_time, peer) = seconds(ours), seconds(theirs, 1)
        show(job, own_time, peer_time, peer_time / own_time, our_figure(own), their_figure(peer))

    def efficiency(scores, labels, **options):
        return sf.information_report(scores, np.asarray(labels), **options).efficiency

    line = table("normal", 1_000_000, 1)[0]
    row(
        "8 intervals of a million values, against ckmeans-1d-dp",
        lambda: sf.optimize_partition(line, n_bins=8),
        lambda: ckmeans(line[:, 0].copy(), 8),
        lambda own: own.efficiency,
        lambda peer: efficiency(line, peer.cluster),
    )
    if not installed("scorequant"):
        return
    import scorequant as sq
    from scorequant.certify import certify_partition

    short = line[:20_000]
    row(
        "8 intervals of 20,000 values",
        lambda: sf.fit_quantizer(short, n_bins=8),
        lambda: sq.fit_quantizer(
            sq.ScoreSample(short), n_bins=8, criterion=sq.DOptimality(), config=sq.ScalarDPConfig()
        ),
        lambda own: own.efficiency,
        lambda peer: efficiency(short, peer.predict_scores(short)),
    )
    for n_rows in (30, 40):
        few = table("normal", n_rows, 2)[0]
        row(
            f"certificate for {n_rows} rows into 3",
            partial(sf.certify_partition, few, n_bins=3),
            partial(certify_partition, few, n_bins=3),
            lambda own: own.status,
            lambda peer: peer.status,
        )
    train, held = np.split(table("spectrum", 20_000, 4)[0], 2)
    profiled = sf.ProfiledDOptimality(0)
    row(
        "profiled rule, 10,000 × 4 into 8, held out",
        lambda: sf.fit_quantizer(train, n_bins=8, criterion=profiled),
        lambda: sq.fit_quantizer(
            sq.ScoreSample(train),
            n_bins=8,
            criterion=sq.ProfiledDOptimality((0,)),
            config=sq.SoftVoronoiConfig(),
        ),
        lambda own: efficiency(held, own.assign(held), criterion=profiled),
        lambda peer: efficiency(held, peer.predict_scores(held), criterion=profiled),
    )
