"""Time the knee detectors beside elbow-helper, and on long curves.

Times are medians, after one call to warm up. Every call gets a curve that it has not seen.
"""

import time

import numpy as np
from measuring import heading, show
from peers import installed

import suffice

SHAPES = {
    "a corner": lambda x: np.interp(x, [0, 0.3, 1], [0, 0.9, 1]),
    "a saturating curve": lambda x: 1 - np.exp(-10 * x),
    "two corners": lambda x: np.interp(x, [0, 0.3, 0.7, 1], [0, 0.5, 0.55, 1]),
    "three corners": lambda x: np.interp(x, [0, 0.25, 0.5, 0.75, 1], [0, 0.5, 0.5, 1, 1]),
}
# Even grids of one length share their dictionary of shapes. Here, each call must make its own.
UNEVEN = "a corner, uneven x"
SHAPES[UNEVEN] = SHAPES["a corner"]


def curve(shape, size, seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(size)) if shape == UNEVEN else np.linspace(0, 1, size)
    return x, SHAPES[shape](x) + rng.normal(0, 0.02, size)


def milliseconds(function, shape, size, repeats):
    function(*curve("a corner", min(size, 10), 0))
    times = []
    for seed in range(1, repeats + 1):
        x, y = curve(shape, size, seed)
        start = time.perf_counter()
        function(x, y)
        times.append(time.perf_counter() - start)
    return 1e3 * float(np.median(times))


def knee_peer():
    if not installed("elbow_helper"):
        return
    import elbow_helper

    heading("Knees on 100 points", "function", "curve", "ours, ms", "elbow-helper, ms", "times faster")
    for name, shapes in (
        ("robust_knee", ("a corner", "a saturating curve", UNEVEN)),
        ("robust_knees", ("a corner", "two corners", "three corners")),
    ):
        for shape in shapes:
            ours = milliseconds(getattr(suffice, name), shape, 100, 200)
            theirs = milliseconds(getattr(elbow_helper, name), shape, 100, 3)
            show(f"`{name}`", shape, round(ours, 1), round(theirs), round(theirs / ours))


def knee_length():
    calls = {"robust_knee": "a corner", "robust_knees": "two corners", "KneeLocator": "a corner"}
    heading("Knees on long curves", "points", *(f"`{name}`, ms" for name in calls))
    for size in (10, 1000, 10**5, 10**6, 10**7):
        repeats = 3 if size > 10**5 else 9
        times = (milliseconds(getattr(suffice, name), shape, size, repeats) for name, shape in calls.items())
        show(f"{size:,}", *(round(each, 1) for each in times))
