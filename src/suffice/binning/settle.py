import numpy as np
from suffice.binning.kernels import batch, exchange, totals
from suffice.binning.layout import *
from suffice.binning import rows as R
from collections import Counter
Q = dict(lo=0.03, mult=150, far=0.05, inner=1000, frac=0.15, rounds=4, drift=30, cs=50, reach=1.6, mom=0.8, tol=-0.01, many=0.03, cap=1<<19)
C = Counter()
class Settler:
    def __init__(self, rows, labels, bins, frame, workers):
        self.rows, self.labels, self.bins, self.frame, self.workers = rows, labels, bins, frame, workers
    def climb(self, rows, labels):
        bins, frame = self.bins, self.frame
        before = totals.evaluate(frame, bins)
        saved, old = labels.copy(), bins.totals.copy()
        planes = np.zeros((len(old), len(frame.base) + 1), np.float32)
        batch.aim(frame, bins, planes)
        v = batch.climb(rows, frame, planes, labels, bins, Q['cs'], Q['reach'], Q['mom'], Q['tol'])
        C['climb', len(labels).bit_length()] += 1
        if v > before and bins.totals[:, COUNT].all():
            return np.count_nonzero(saved != labels)
        labels[:] = saved; bins.totals[:] = old; totals.evaluate(frame, bins)
        return 0
    def settle(self, rows, labels, rounds, caution):
        frame, bins, n = self.frame, self.bins, len(labels)
        any_moved = 0
        for _ in range(rounds):
            C['screen', n.bit_length()] += 1
            margins = R.screen(rows, labels, bins, frame, self.workers, caution)
            flagged = R.at_most(margins, 0.0, 1024)
            moved = 0
            if len(flagged) > Q['many'] * n and len(flagged) > Q['drift']:
                moved = self.climb(rows, labels)
                if moved:
                    any_moved = 1
                    continue
            moved = exchange.confirm(rows, frame, bins, labels, flagged)
            C['flag'] += len(flagged); C['moved'] += moved
            if not moved:
                break
            any_moved = 1
            if n > Q['inner']:
                some = margins[:: n // 256 | 1].copy()
                k = int(len(some) * min(Q['frac'], Q['cap'] / n, max(Q['lo'], Q['mult'] * moved / n)))
                some.partition(k)
                near = R.at_most(margins, max(float(some[k]), 0.0), int(n * Q['frac'] * 1.5))
                if len(near) < 0.6 * n:
                    inner, inner_labels = R.take(rows, near, frame, self.workers), labels.take(near)
                    ch = 0
                    if moved > Q['drift']:
                        ch = self.climb(inner, inner_labels)
                    if ch < Q['far'] * len(near):
                        self.settle(inner, inner_labels, Q['rounds'], 1 / 32)
                    labels[near] = inner_labels
        return any_moved
