"""Whether bins are natural groups: their borders then run through nearly empty space."""

import numpy as np

from suffice.binning.reports.assess import Assessment
from suffice.core.blocks import MemorySource
from suffice.rules.quantizer import Quantizer

MOST_ROWS = 20_000
NEAR = 0.25  # of the way from a border to the mean; an even density puts at least this share of a bin there
MOSTLY_EMPTY = 0.05
LEAST_ROWS = 8  # fewer cannot show a gap around them


def lie_apart(rule: Quantizer, known: Assessment, source: MemorySource) -> bool:
    """Say whether a bin has, on average, only a few percent of its weight near any border."""
    rows = source.whole.part(slice(None, None, len(source.scores) // MOST_ROWS + 1))
    rows = rows._replace(scores=np.ascontiguousarray(rows.scores))
    labels, sizes, shares = rule.label_block(rows), np.abs(rows.all_weights()), []
    if known.report.bin_rows.min() < LEAST_ROWS:
        return False
    for which, mean in enumerate(known.report.bin_means):
        leads = np.delete(rule.planes[which] - rule.planes, which, axis=0)
        own = labels == which
        near = rows.scores[own] @ leads[:, :-1].T + leads[:, -1] < NEAR * (
            leads[:, :-1] @ mean + leads[:, -1]
        )
        if sizes[own].any():
            shares.append(np.average(near.any(axis=1), weights=sizes[own]))
    return bool(np.mean(shares) < MOSTLY_EMPTY)
