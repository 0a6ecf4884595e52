"""Sums and errors from their definitions, for the tests of designs."""

import numpy as np

import suffice as sf

FEATURES, PROCESSES = ["mass", "momentum", "jets"], ["continuum", "signal", "top"]
PRIORS = {"continuum": 0.1, "top": 0.2}


def error(yields, variances, priors, shifts=(), signal=0):
    """σ(μ) of one row of yields. A prior of infinity is none."""
    slopes = np.vstack([yields, *shifts])
    prior = np.diag([*(width**-2.0 for width in priors), *[1.0] * len(shifts)])
    information = slopes / (yields.sum(0) + variances.sum(0)) @ slopes.T + prior
    return np.sqrt(np.linalg.inv(information)[signal, signal])


def sums(design, labels, process, weights):
    """The table of the design's processes by its bins."""
    rows = [np.asarray(weights) * (np.asarray(process) == name) for name in design.templates.processes]
    return np.array([np.bincount(labels, row, design.n_bins) for row in rows])


def quickly(table, **options):
    """A design that trains nothing: on one column, or on outputs named after the processes."""
    defaults = {"signal": "signal", "n_bins": 5, "weights": "weight", "classifier": None}
    return sf.design_categories(table, options.pop("process", "process"), **defaults | options)
