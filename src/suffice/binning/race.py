"""Search small, finish large: many starts race on a sample, and the best go on to larger ones."""
import os
from typing import NamedTuple

import numpy as np

from suffice.binning.kernels import batch, starts, totals
from suffice.binning.layout import Bins, Frame, Rows
from suffice.binning.rows import sample, unassigned
from suffice.core import progress
from suffice.core.arrays import Labels, Singles
from suffice.core.workers import Workers

P = dict(per_bin=80, least=640, starts=12, reach=1.6, mom=0.5, s0=20, t0=2.5e-5, s1=25, t1=5e-6, grow=4, over=2.0, pre=3, keep=0.5, z=2.0, small=1e-4, full=60000, breaths=0)

class Runner(NamedTuple):
    value: float
    planes: Singles
    bins: Bins
    labels: Labels


def run(rows, frame, planes, steps, tolerance):
    bins, labels = Bins.empty(frame, len(planes)), unassigned(rows)
    value = batch.climb(rows, frame, planes, labels, bins, steps, P['reach'], P['mom'], tolerance * len(frame.base))
    return Runner(value, planes, bins, labels)



def start(rows, frame, n_bins, around, n_kept, n_cells, seed):
    rank = len(frame.base)
    planes = np.empty((n_cells, rank + 1), np.float32)
    planes = planes[: starts.spread(rows, frame, around, n_kept, seed, planes)]
    cells = run(rows, frame, planes, P['pre'], 0.0).bins
    planes = np.empty((n_bins, rank + 1), np.float32)
    starts.merge_down(frame, cells, planes)
    return run(rows, frame, planes, P['s0'], P['t0'])

P.update(c0=40, l0=400, c1=8, top=250000, fine=12, starts=16, wave=4, agree=3, tie=1e-4, f1=6, f2=2, breaths=0, s0=12, t0=5e-5, s1=25, t1=1e-5, s2=30, t2=3e-6, win1=6e-3, win2=1e-3, pre=2, finecap=12000)
from suffice.binning.rows import condense


P.update(same=0.9, per_cell=16, res=2e-4, z=1.0, least_starts=8, ks=256, overs=(2,1.2,3,1.5), l0=1300, c0=60, s0=25, t0=2e-5, f2=3, tie=3e-4, agree=4, starts=16, cn=0, rs=0, t2=5e-6)
P.update(l0=2400,rs=400,mom=.7,f2=4,starts=24,ks=288,s0=20,s2=25)
def twin(a, b, rank):
    return abs(a.value - b.value) < P['tie'] * rank and starts.agreement(a.labels, b.labels, len(a.planes)) > P['same']

def race(rows, frame, n_bins, seed, workers):
    n_rows, rank = len(rows.scores), len(frame.base)
    seed *= 1000
    c0 = max(P['l0'], P['c0'] * n_bins)
    c0 = min(c0, max(n_rows // 6, 600))
    base = sample(rows, P['per_cell'] * c0, frame, seed, workers) if n_rows > 1.5 * P['per_cell'] * c0 else rows
    cells = condense(base, c0, frame, seed + 1, workers) if c0 < n_rows / 2.5 else rows
    plain = Bins.empty(frame, 1)
    plain.root[:] = np.eye(rank)
    field = []
    def one(i):
        on = sample(cells, max(P['rs'], 24 * n_bins), frame, seed + i + 5, workers) if P['rs'] else cells
        n_cells = int(n_bins * P['overs'][i % len(P['overs'])]) + 1
        planes = np.empty((n_cells, rank + 1), np.float32)
        planes = planes[: starts.spread(on, frame, plain, 0, seed + 100 + i, planes)]
        c = run(on, frame, planes, P['pre'], 0.0).bins
        planes = np.empty((n_bins, rank + 1), np.float32)
        starts.merge_down(frame, c, planes)
        return run(cells, frame, planes, P['s0'], P['t0'])
    n_starts = max(4, min(P['starts'], P['ks'] // n_bins))
    while len(field) < n_starts:
        field += [one(i) for i in range(len(field), len(field) + P['wave'])]
        field.sort(key=lambda r: -r.value)
        if len(field) >= P['least_starts'] and field[0].value - field[max(P['agree'], len(field) // 2) - 1].value < P['tie'] * rank * P.get('ts', 0.3):
            break
    for i in range(P['breaths']):
        best = max(field, key=lambda r: r.value)
        field.append(start(cells, frame, n_bins, best.bins, n_bins, n_bins + 2 + n_bins // 4, seed + 200 + i))
    field.sort(key=lambda r: -r.value)
    loss = np.expm1(-field[0].value / rank)
    noise = 0.7 * loss / np.sqrt(rank)   # per root row, log efficiency
    window = rank * P['z'] * noise / np.sqrt(10 * c0)
    kept = field[:1]
    for r in field[1:]:
        if len(kept) < min(P['f2'], n_starts // 4) and field[0].value - r.value < window and not any(starts.agreement(o.labels, r.labels, n_bins) > P['same'] for o in kept):
            kept.append(r)
    if len(kept) > 1:
        kept = [run(rows, frame, r.planes, P['s2'], P['t2']) for r in kept]
    return max(kept, key=lambda r: r.value).planes
